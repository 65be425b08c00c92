//! Draws a graph in Graphviz's language.

use std::ffi::c_char;

use gpu::{Call, Code, GraphId, NodeAction, Result, Work};

use crate::abi::In;
use crate::entry::calls;

fn label(work: &Work) -> String {
    match work {
        Work::Launch(launch) => launch.to_string(),
        Work::Memcpy(copy) => format!("copy {} bytes", copy.source.extent.bytes()),
        Work::Memset(fill) => format!("set {} bytes to {}", fill.destination.extent.bytes(), fill.value),
        Work::Routine(routine) => format!("library call, {}", routine.size),
        Work::Prefetch(prefetch) => format!("prefetch to {:?}", prefetch.to),
        Work::Callback(_) => "host function".to_owned(),
        Work::RecordEvent(event) => format!("record event {:#x}", event.0),
        Work::WaitEvent(event) => format!("wait for event {:#x}", event.0),
        Work::Allocate(lease) => format!("allocate {} bytes", lease.allocation().size),
        Work::Free(lease) => format!("free {} bytes", lease.allocation().size),
        Work::Nothing => "empty".to_owned(),
    }
}

fn statements(call: &Call, graph: GraphId) -> Result<String> {
    let mut text = String::new();
    for (id, node) in call.nodes(graph)? {
        let label = match node.action {
            NodeAction::Task(task) => label(&task.work),
            NodeAction::Child(child) => {
                text += &format!(
                    "subgraph cluster_{0} {{\nlabel=\"graph {0}\";\n{1}}}\n",
                    child.0,
                    statements(call, child)?
                );
                format!("graph {}", child.0)
            }
        };
        text += &format!("{} [label={label:?}];\n", id.0);
        text.extend(node.after.iter().map(|earlier| format!("{} -> {};\n", earlier.0, id.0)));
    }
    Ok(text)
}

calls! {
    // The flags ask for more detail than there is.
    fn cudaGraphDebugDotPrint | cuGraphDebugDotPrint (call, graph: GraphId, path: In<c_char>, _flags: u32) {
        let path = path.path()?;
        let text = format!("digraph {{\n{}}}\n", statements(call, graph)?);
        let unwritable = |error| Code::OperatingSystem.because(format!("cannot write {}: {error}", path.display()));
        std::fs::write(path, text).map_err(unwritable)
    }
}
