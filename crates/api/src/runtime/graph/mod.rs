//! Graphs: their shape, their instantiation and their launch.

pub mod capture;
pub mod dot;
pub mod edge;
pub mod node;
pub mod parameters;

use gpu::{Call, Code, ExecutableId, GraphId, GraphMismatch, NodeAction, NodeId, Result, StreamId, Work};

use crate::abi::{Out, known_flags};
use crate::entry::calls;

/// `cudaGraphInstantiateParams`
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: StreamId,
    failed_node: NodeId,
    result: u32,
}

/// `cudaGraphExecUpdateResultInfo`
#[derive(Default)]
#[repr(C)]
pub struct UpdateResult {
    result: u32,
    node: NodeId,
    from_node: NodeId,
}

const INVALID_STRUCTURE: u32 = 2;
const UPLOAD: u64 = 2;
const DEVICE_LAUNCH: u64 = 4;

fn instantiate(call: &Call, out: Out<ExecutableId>, graph: GraphId, flags: u64) -> Result<()> {
    // An upload needs a stream, which only `cudaGraphInstantiateWithParams` is given.
    known_flags(flags, 0x0f & !UPLOAD)?;
    if flags & DEVICE_LAUNCH != 0 {
        return Err(gpu::Error::unsupported("launching a graph from a kernel"));
    }
    out.set_with(|| call.instantiate(graph, flags))
}

fn update(call: &Call, executable: ExecutableId, graph: GraphId, out: Out<UpdateResult>) -> Result<()> {
    let Some(failure) = call.update_executable(executable, graph)? else {
        out.offer(UpdateResult::default());
        return Ok(());
    };
    let (result, what) = match failure.mismatch {
        GraphMismatch::Topology => (2, "the graphs differ in their nodes or edges"),
        GraphMismatch::NodeType => (3, "a node is of another type"),
    };
    out.offer(UpdateResult { result, node: failure.node.unwrap_or_default(), ..UpdateResult::default() });
    Err(Code::GraphExecUpdateFailure.because(what).help("instantiate the new graph instead"))
}

fn nodes_where(call: &Call, graph: GraphId, wanted: impl Fn(&gpu::GraphNode) -> bool) -> Result<Vec<NodeId>> {
    Ok(call.nodes(graph)?.into_iter().filter(|(_, node)| wanted(node)).map(|(id, _)| id).collect())
}

fn node_type(action: &NodeAction) -> u32 {
    let NodeAction::Task(task) = action else { return 4 };
    match task.work {
        Work::Launch(_) | Work::Routine(_) => 0,
        Work::Memcpy(_) => 1,
        Work::Memset(_) => 2,
        Work::Callback(_) => 3,
        Work::Nothing | Work::Prefetch(_) => 5,
        Work::WaitEvent(_) => 6,
        Work::RecordEvent(_) => 7,
        Work::Allocate(_) => 10,
        Work::Free(_) => 11,
    }
}

calls! {
    fn cudaGraphCreate | cuGraphCreate (call, out: Out<GraphId>, flags: u32) {
        known_flags(flags, 0)?;
        out.set_with(|| Ok(call.create_graph()))
    }

    fn cudaGraphClone | cuGraphClone (call, out: Out<GraphId>, graph: GraphId) {
        out.set_with(|| call.clone_graph(graph))
    }

    #[kind(Release)]
    fn cudaGraphDestroy | cuGraphDestroy (call, graph: GraphId) {
        call.destroy_graph(graph)
    }

    #[kind(Release)]
    fn cudaGraphDestroyNode | cuGraphDestroyNode (call, node: NodeId) {
        call.destroy_node(node)
    }

    fn cudaGraphGetNodes | cuGraphGetNodes (call, graph: GraphId, out: Out<NodeId>, count: Out<usize>) {
        gpu::require(out.is_null() || count.get()? > 0, "the array has no room")?;
        out.set_list(count, nodes_where(call, graph, |_| true)?.into_iter())
    }

    fn cudaGraphGetRootNodes | cuGraphGetRootNodes (call, graph: GraphId, out: Out<NodeId>, count: Out<usize>) {
        out.set_list(count, nodes_where(call, graph, |node| node.after.is_empty())?.into_iter())
    }

    fn cudaGraphNodeGetType | cuGraphNodeGetType (call, node: NodeId, out: Out<u32>) {
        out.set(node_type(&call.node(node)?.action))
    }

    fn cudaGraphNodeGetContainingGraph | cuGraphNodeGetContainingGraph (call, node: NodeId, out: Out<GraphId>) {
        out.set(call.node(node)?.graph)
    }

    fn cudaGraphNodeFindInClone | cuGraphNodeFindInClone (call, out: Out<NodeId>, original: NodeId, clone: GraphId) {
        let twin = nodes_where(call, clone, |node| node.original == Some(original))?.pop();
        out.set(twin.ok_or_else(|| gpu::Error::invalid("the graph has no clone of this node"))?)
    }

    fn cudaGraphInstantiate(call, out: Out<ExecutableId>, graph: GraphId, flags: u64) {
        instantiate(call, out, graph, flags)
    }

    fn cudaGraphInstantiateWithFlags | cuGraphInstantiateWithFlags (
        call, out: Out<ExecutableId>, graph: GraphId, flags: u64,
    ) {
        instantiate(call, out, graph, flags)
    }

    fn cudaGraphInstantiateWithParams | cudaGraphInstantiateWithParams_ptsz | cuGraphInstantiateWithParams
        | cuGraphInstantiateWithParams_ptsz
    (call, out: Out<ExecutableId>, graph: GraphId, parameters: Out<Instantiation>) {
        let given = parameters.get()?;
        let outcome = instantiate(call, out, graph, given.flags & !UPLOAD);
        let result = match outcome {
            Ok(()) => 0,
            Err(_) if call.has_cycle(graph).unwrap_or(false) => INVALID_STRUCTURE,
            Err(_) => 1,
        };
        parameters.set(Instantiation { failed_node: NodeId(0), result, ..given }).and(outcome)
    }

    fn cudaGraphExecGetFlags | cuGraphExecGetFlags (call, executable: ExecutableId, out: Out<u64>) {
        out.set(call.executable_flags(executable)?)
    }

    fn cudaGraphExecUpdate | cuGraphExecUpdate_v2 (
        call, executable: ExecutableId, graph: GraphId, out: Out<UpdateResult>,
    ) {
        update(call, executable, graph, out)
    }

    fn cudaGraphNodeSetEnabled | cuGraphNodeSetEnabled (call, executable: ExecutableId, node: NodeId, enabled: u32) {
        call.node_enabled(executable, node, Some(enabled != 0)).map(drop)
    }

    fn cudaGraphNodeGetEnabled | cuGraphNodeGetEnabled (call, executable: ExecutableId, node: NodeId, out: Out<u32>) {
        out.set(call.node_enabled(executable, node, None)?.into())
    }

    #[kind(Release)]
    fn cudaGraphExecDestroy | cuGraphExecDestroy (call, executable: ExecutableId) {
        call.destroy_executable(executable)
    }

    // There is nowhere to upload it to.
    fn cudaGraphUpload | cudaGraphUpload_ptsz | cuGraphUpload | cuGraphUpload_ptsz (
        call, executable: ExecutableId, stream: StreamId,
    ) {
        call.executable_flags(executable).and(call.stream(stream)).map(drop)
    }

    #[kind(Launch)]
    fn cudaGraphLaunch | cudaGraphLaunch_ptsz | cuGraphLaunch | cuGraphLaunch_ptsz (
        call, executable: ExecutableId, stream: StreamId,
    ) {
        call.launch_graph(executable, stream)
    }
}
