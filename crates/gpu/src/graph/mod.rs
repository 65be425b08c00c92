//! Graphs: work with explicit dependencies, built by hand or captured from streams, and launched many times.

mod capture;
mod executable;
mod memory;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use capture::CapturePosition;
pub use capture::{CaptureInfo, CaptureMode};
pub use executable::{GraphMismatch, UpdateFailure};

use crate::handle::Handles;
use crate::{AllocationId, Call, Error, ExecutableId, GraphId, HostThread, NodeId, Result, Task, Work, require};

#[derive(Clone, Debug)]
pub enum NodeAction {
    Task(Task),
    /// A node owns its child, which is a clone of the graph that it was given.
    Child(GraphId),
}

/// How much of a kernel another must wait for before it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EdgeKind {
    Full,
    /// Until all its blocks have called `cudaTriggerProgrammaticLaunchCompletion`.
    Programmatic,
    /// Until all its blocks have begun.
    LaunchCompletion,
    /// The same, and the other can wait for the rest as after a programmatic edge.
    ProgrammaticLaunchCompletion,
}

impl EdgeKind {
    /// Whether the later kernel is to call `cudaGridDependencySynchronize`.
    pub(crate) fn overlaps(self) -> bool {
        matches!(self, EdgeKind::Programmatic | EdgeKind::ProgrammaticLaunchCompletion)
    }
}

#[derive(Clone, Debug)]
pub struct GraphNode {
    pub graph: GraphId,
    pub action: NodeAction,
    pub after: Vec<NodeId>,
    /// Of those edges that are not full.
    edge_kinds: Vec<(NodeId, EdgeKind)>,
    /// The node that it was cloned from.
    pub original: Option<NodeId>,
}

impl GraphNode {
    /// Of the edge from one of the nodes that it follows.
    pub fn edge_kind(&self, from: NodeId) -> EdgeKind {
        self.edge_kinds.iter().find(|(earlier, _)| *earlier == from).map_or(EdgeKind::Full, |(_, kind)| *kind)
    }

    fn remove_edge(&mut self, from: NodeId) {
        self.after.retain(|earlier| *earlier != from);
        self.edge_kinds.retain(|(earlier, _)| *earlier != from);
    }
}

#[derive(Default)]
pub(crate) struct Graphs {
    /// The nodes of each graph, in the order in which they were added.
    graphs: FxHashMap<GraphId, Vec<NodeId>>,
    nodes: FxHashMap<NodeId, GraphNode>,
    executables: FxHashMap<ExecutableId, executable::GraphExec>,
    pub captures: BTreeMap<u64, capture::StreamCapture>,
    capture_modes: FxHashMap<HostThread, CaptureMode>,
    /// What launches have allocated, and nothing has been asked to free.
    unfreed: FxHashSet<AllocationId>,
}

impl Graphs {
    fn create(&mut self, handles: &Handles) -> GraphId {
        let graph = GraphId(handles.next());
        self.graphs.insert(graph, Vec::new());
        graph
    }

    fn members(&self, graph: GraphId) -> Result<&Vec<NodeId>> {
        self.graphs.get(&graph).ok_or_else(|| Error::invalid("the graph was never created, or has been destroyed"))
    }

    fn node(&mut self, node: NodeId) -> Result<&mut GraphNode> {
        self.nodes.get_mut(&node).ok_or_else(|| Error::invalid("the node was never created, or has been destroyed"))
    }

    fn is_kernel(&self, node: NodeId) -> bool {
        let work = |node: &GraphNode| matches!(node.action, NodeAction::Task(Task { work: Work::Launch(_), .. }));
        self.nodes.get(&node).is_some_and(work)
    }

    fn require_members(&self, graph: GraphId, nodes: &[NodeId]) -> Result<()> {
        self.members(graph)?;
        let is_member = |node| self.nodes.get(node).is_some_and(|node| node.graph == graph);
        require(nodes.iter().all(is_member), "a dependency is not a node of this graph")
    }

    fn add(&mut self, handles: &Handles, graph: GraphId, action: NodeAction, after: &[NodeId]) -> Result<NodeId> {
        self.require_members(graph, after)?;
        let mut distinct = after.to_vec();
        distinct.sort_unstable();
        distinct.dedup();
        require(distinct.len() == after.len(), "a dependency is listed twice")?;
        Ok(self.insert(
            handles,
            GraphNode { graph, action, after: after.to_vec(), edge_kinds: Vec::new(), original: None },
        ))
    }

    fn insert(&mut self, handles: &Handles, node: GraphNode) -> NodeId {
        let id = NodeId(handles.next());
        self.graphs.entry(node.graph).or_default().push(id);
        self.nodes.insert(id, node);
        id
    }

    fn duplicate(&mut self, handles: &Handles, original: GraphId) -> Result<GraphId> {
        let members = self.members(original)?.clone();
        let graph = self.create(handles);
        let mut twins = FxHashMap::default();
        for id in members {
            let mut node = GraphNode { graph, original: Some(id), ..self.node(id)?.clone() };
            if let NodeAction::Child(child) = &mut node.action {
                *child = self.duplicate(handles, *child)?;
            }
            twins.insert(id, self.insert(handles, node));
        }
        for &twin in twins.values() {
            let node = self.node(twin)?;
            node.after.iter_mut().for_each(|earlier| *earlier = twins[earlier]);
            node.edge_kinds.iter_mut().for_each(|(earlier, _)| *earlier = twins[earlier]);
        }
        Ok(graph)
    }

    fn destroy(&mut self, graph: GraphId) {
        for node in self.graphs.remove(&graph).unwrap_or_default() {
            self.discard(node);
        }
    }

    fn discard(&mut self, node: NodeId) {
        if let Some(GraphNode { action: NodeAction::Child(child), .. }) = self.nodes.remove(&node) {
            self.destroy(child);
        }
    }
}

impl NodeAction {
    /// Whether one node could hold either.
    fn is_like(&self, other: &NodeAction) -> bool {
        match (self, other) {
            (NodeAction::Task(one), NodeAction::Task(other)) => same_kind(&one.work, &other.work),
            (NodeAction::Child(_), NodeAction::Child(_)) => true,
            _ => false,
        }
    }
}

fn same_kind(one: &Work, other: &Work) -> bool {
    std::mem::discriminant(one) == std::mem::discriminant(other)
}

impl Call<'_> {
    pub fn create_graph(&self) -> GraphId {
        self.ordering().graphs.create(&self.shared.handles)
    }

    pub fn clone_graph(&self, graph: GraphId) -> Result<GraphId> {
        let graphs = &mut self.ordering().graphs;
        graphs.forbid_with_memory_nodes(graph, "be cloned")?;
        graphs.duplicate(&self.shared.handles, graph)
    }

    pub fn destroy_graph(&self, graph: GraphId) -> Result<()> {
        let graphs = &mut self.ordering().graphs;
        graphs.members(graph)?;
        graphs.destroy(graph);
        Ok(())
    }

    /// What a node that does `work` holds.
    pub fn action(&self, work: Work) -> Result<NodeAction> {
        if let Work::RecordEvent(event) | Work::WaitEvent(event) = work {
            self.ordering().event(event)?;
        }
        Ok(NodeAction::Task(self.task(work)))
    }

    pub fn add_node(&self, graph: GraphId, mut action: NodeAction, after: &[NodeId]) -> Result<NodeId> {
        let graphs = &mut self.ordering().graphs;
        graphs.require_members(graph, after)?;
        if let NodeAction::Child(child) = &mut action {
            *child = graphs.duplicate(&self.shared.handles, *child)?;
        }
        graphs.add(&self.shared.handles, graph, action, after)
    }

    pub fn node(&self, node: NodeId) -> Result<GraphNode> {
        self.ordering().graphs.node(node).cloned()
    }

    /// The nodes of a graph, in the order in which they were added.
    pub fn nodes(&self, graph: GraphId) -> Result<Vec<(NodeId, GraphNode)>> {
        let graphs = &self.ordering().graphs;
        Ok(graphs.members(graph)?.iter().map(|id| (*id, graphs.nodes[id].clone())).collect())
    }

    /// Gives a node new parameters. It keeps its attributes.
    pub fn set_node(&self, node: NodeId, action: NodeAction) -> Result<()> {
        match self.node(node)?.action {
            NodeAction::Task(former) => self.replace_node(node, self.keeping_clusters(&former.work, &action)?),
            NodeAction::Child(_) => self.replace_node(node, action),
        }
    }

    pub fn replace_node(&self, node: NodeId, mut action: NodeAction) -> Result<()> {
        let graphs = &mut self.ordering().graphs;
        require(graphs.node(node)?.action.is_like(&action), "the node is of another type")?;
        if let NodeAction::Child(child) = &mut action {
            *child = graphs.duplicate(&self.shared.handles, *child)?;
        }
        if let NodeAction::Child(former) = std::mem::replace(&mut graphs.node(node)?.action, action) {
            graphs.destroy(former);
        }
        Ok(())
    }

    pub fn destroy_node(&self, node: NodeId) -> Result<()> {
        let graph = self.node(node)?.graph;
        self.ordering().graphs.forbid_with_memory_nodes(graph, "lose a node")?;
        self.withdraw_node(node)
    }

    /// The same for a node that the program has not been given.
    pub fn withdraw_node(&self, node: NodeId) -> Result<()> {
        let graphs = &mut self.ordering().graphs;
        let graph = graphs.node(node)?.graph;
        graphs.discard(node);
        graphs.graphs.entry(graph).or_default().retain(|member| *member != node);
        for member in graphs.members(graph)?.clone() {
            graphs.node(member)?.remove_edge(node);
        }
        Ok(())
    }

    /// Makes `to` follow `from`.
    pub fn add_edge(&self, graph: GraphId, from: NodeId, to: NodeId, kind: EdgeKind) -> Result<()> {
        let graphs = &mut self.ordering().graphs;
        graphs.require_members(graph, &[from, to])?;
        require(from != to, "a node cannot depend on itself")?;
        let joins_kernels = graphs.is_kernel(from) && graphs.is_kernel(to);
        require(kind == EdgeKind::Full || joins_kernels, "an edge of this kind must join two kernels")?;
        let node = graphs.node(to)?;
        require(!node.after.contains(&from), "the edge exists already")?;
        node.after.push(from);
        node.edge_kinds.extend((kind != EdgeKind::Full).then_some((from, kind)));
        Ok(())
    }

    pub fn remove_edge(&self, graph: GraphId, from: NodeId, to: NodeId) -> Result<()> {
        let graphs = &mut self.ordering().graphs;
        graphs.require_members(graph, &[from, to])?;
        graphs.forbid_with_memory_nodes(graph, "lose an edge")?;
        let node = graphs.node(to)?;
        require(node.after.contains(&from), "there is no such edge")?;
        node.remove_edge(from);
        Ok(())
    }
}
