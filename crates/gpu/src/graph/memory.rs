//! The rules for graphs that allocate or free. Their addresses are fixed, so only one copy of each may be in use.

use super::{Graphs, NodeAction};
use crate::{Allocation, Call, Code, GraphId, MemoryKind, Result, Work};

impl Graphs {
    pub(super) fn has_memory_nodes(&self, graph: GraphId) -> bool {
        self.graphs.get(&graph).into_iter().flatten().any(|node| match &self.nodes[node].action {
            NodeAction::Task(task) => matches!(task.work, Work::Allocate(_) | Work::Free(_)),
            NodeAction::Child(child) => self.has_memory_nodes(*child),
        })
    }

    /// `what` completes "a graph cannot".
    pub(super) fn forbid_with_memory_nodes(&self, graph: GraphId, what: &str) -> Result<()> {
        if !self.has_memory_nodes(graph) {
            return Ok(());
        }
        Err(Code::NotSupported
            .because(format!("a graph that allocates or frees memory cannot {what}"))
            .help("allocate the memory outside the graph"))
    }

    /// Notes work that is being enqueued. A launch is judged by what has been asked for, not by what has run.
    pub fn follow_memory(&mut self, work: &Work) {
        match work {
            Work::Allocate(lease) if lease.allocation().kind == MemoryKind::Graph => {
                self.unfreed.insert(lease.allocation().id);
            }
            Work::Free(lease) => self.note_freed(lease.allocation()),
            _ => {}
        }
    }

    pub fn note_freed(&mut self, allocation: &Allocation) {
        self.unfreed.remove(&allocation.id);
    }
}

impl Call<'_> {
    /// What a node holds that gets a copy of `graph`.
    pub fn child_action(&self, graph: GraphId) -> Result<NodeAction> {
        self.ordering().graphs.forbid_with_memory_nodes(graph, "be copied into another")?;
        Ok(NodeAction::Child(graph))
    }
}
