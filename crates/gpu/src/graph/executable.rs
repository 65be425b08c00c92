//! An instantiated graph: a snapshot of its nodes in an order in which they can be enqueued.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::{Graphs, NodeAction, same_kind};
use crate::queue::Operations;
use crate::stream::StreamOrder;
use crate::{
    Call, Error, ExecutableId, GraphId, LaunchOverlap, Lease, NodeId, OperationId, Result, Return, StreamId,
    StreamInfo, Task, Work, require,
};

const AUTO_FREE_ON_LAUNCH: u64 = 1;

pub(super) struct GraphExec {
    /// The one that was instantiated.
    graph: GraphId,
    steps: Vec<GraphStep>,
    flags: u64,
    /// Launches of one executable graph never overlap.
    last_launch: Option<OperationId>,
}

struct GraphStep {
    node: NodeId,
    body: ExecutableAction,
    /// Indices of earlier steps.
    after: Vec<usize>,
    /// Those of them that may still run when it starts.
    overlapped: Vec<usize>,
    enabled: bool,
}

enum ExecutableAction {
    Task(Task),
    Child(Vec<GraphStep>),
}

/// Why a graph cannot take the place of the one that was instantiated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphMismatch {
    Topology,
    NodeType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UpdateFailure {
    pub mismatch: GraphMismatch,
    pub node: Option<NodeId>,
}

impl Graphs {
    /// Of the nodes whose dependencies are placed, the oldest goes next: so equal graphs give equal orders.
    /// A cycle, and all that follows it, is left out.
    fn order(&self, graph: GraphId) -> Result<Vec<NodeId>> {
        let members = self.members(graph)?;
        let mut dependents: FxHashMap<NodeId, Vec<NodeId>> = FxHashMap::default();
        let mut unplaced = FxHashMap::default();
        for &id in members {
            unplaced.insert(id, self.nodes[&id].after.len());
            self.nodes[&id].after.iter().for_each(|earlier| dependents.entry(*earlier).or_default().push(id));
        }
        let mut ready: BTreeSet<_> = members.iter().copied().filter(|id| unplaced[id] == 0).collect();
        let mut order = Vec::new();
        while let Some(id) = ready.pop_first() {
            order.push(id);
            for later in dependents.remove(&id).unwrap_or_default() {
                if *unplaced.entry(later).and_modify(|count| *count -= 1).or_default() == 0 {
                    ready.insert(later);
                }
            }
        }
        Ok(order)
    }

    fn steps(&self, graph: GraphId) -> Result<Vec<GraphStep>> {
        let order = self.order(graph)?;
        require(order.len() == self.members(graph)?.len(), "the graph has a cycle")?;
        let index: FxHashMap<NodeId, usize> = order.iter().copied().zip(0..).collect();
        let step = |id: NodeId| {
            let node = &self.nodes[&id];
            let after = node.after.iter().map(|earlier| index[earlier]).collect();
            let overlapped = node.after.iter().filter(|earlier| node.edge_kind(**earlier).overlaps());
            let overlapped = overlapped.map(|earlier| index[earlier]).collect();
            Ok(GraphStep { node: id, body: self.body(&node.action)?, after, overlapped, enabled: true })
        };
        order.into_iter().map(step).collect()
    }

    /// What the steps allocate that is still there from an earlier launch.
    fn unfreed_in(&self, steps: &[GraphStep]) -> Vec<Lease> {
        let of_step = |step: &GraphStep| match &step.body {
            ExecutableAction::Task(Task { work: Work::Allocate(lease), .. })
                if self.unfreed.contains(&lease.allocation().id) =>
            {
                vec![lease.clone()]
            }
            ExecutableAction::Task(_) => Vec::new(),
            ExecutableAction::Child(steps) => self.unfreed_in(steps),
        };
        steps.iter().flat_map(of_step).collect()
    }

    /// What a launch must free before it starts.
    fn leftovers(&mut self, id: ExecutableId) -> Result<Vec<Lease>> {
        let frees = self.executable(id)?.flags & AUTO_FREE_ON_LAUNCH != 0;
        let unfreed = self.unfreed_in(&self.executables[&id].steps);
        match unfreed.first() {
            Some(lease) if !frees => Err(Error::invalid("memory from the graph's last launch has not been freed")
                .help("free it first, or instantiate the graph with `cudaGraphInstantiateFlagAutoFreeOnLaunch`")
                .about(lease.allocation())),
            _ => Ok(unfreed),
        }
    }

    fn body(&self, action: &NodeAction) -> Result<ExecutableAction> {
        if let NodeAction::Task(Task { work: Work::Launch(launch), .. }) = action {
            launch.require_cluster_if_declared()?;
        }
        if let NodeAction::Task(Task { work: Work::Memset(fill), .. }) = action {
            fill.refusal.clone().map_or(Ok(()), Err)?;
        }
        Ok(match action {
            NodeAction::Task(task) => ExecutableAction::Task(task.clone()),
            NodeAction::Child(child) => ExecutableAction::Child(self.steps(*child)?),
        })
    }

    fn executable(&mut self, id: ExecutableId) -> Result<&mut GraphExec> {
        self.executables
            .get_mut(&id)
            .ok_or_else(|| Error::invalid("the graph was never instantiated, or has been destroyed"))
    }

    fn step(&mut self, id: ExecutableId, node: NodeId) -> Result<&mut GraphStep> {
        find(&mut self.executable(id)?.steps, node).ok_or_else(|| Error::invalid("the node is not in this graph"))
    }
}

fn find(steps: &mut [GraphStep], node: NodeId) -> Option<&mut GraphStep> {
    steps.iter_mut().find_map(|step| {
        if step.node == node {
            return Some(step);
        }
        if let ExecutableAction::Child(steps) = &mut step.body { find(steps, node) } else { None }
    })
}

impl ExecutableAction {
    fn mismatch(&self, new: &ExecutableAction, node: Option<NodeId>) -> Option<UpdateFailure> {
        match (self, new) {
            (ExecutableAction::Task(old), ExecutableAction::Task(new)) if same_kind(&old.work, &new.work) => None,
            (ExecutableAction::Child(old), ExecutableAction::Child(new)) => mismatch(old, new),
            _ => Some(UpdateFailure { mismatch: GraphMismatch::NodeType, node }),
        }
    }

    /// Takes the work of `new`, which matches. Nodes keep the names and the switches that they had.
    fn update(&mut self, new: ExecutableAction) {
        match (self, new) {
            (ExecutableAction::Child(old), ExecutableAction::Child(new)) => update(old, new),
            (old, new) => *old = new,
        }
    }
}

fn mismatch(old: &[GraphStep], new: &[GraphStep]) -> Option<UpdateFailure> {
    if old.len() != new.len() {
        return Some(UpdateFailure { mismatch: GraphMismatch::Topology, node: None });
    }
    old.iter().zip(new).find_map(|(old, new)| match old.after == new.after {
        true => old.body.mismatch(&new.body, Some(new.node)),
        false => Some(UpdateFailure { mismatch: GraphMismatch::Topology, node: Some(new.node) }),
    })
}

fn update(old: &mut [GraphStep], new: Vec<GraphStep>) {
    old.iter_mut().zip(new).for_each(|(old, new)| old.body.update(new.body));
}

impl Call<'_> {
    pub fn instantiate(&self, graph: GraphId, flags: u64) -> Result<ExecutableId> {
        self.ensure_usable()?;
        let graphs = &mut self.ordering().graphs;
        if graphs.has_memory_nodes(graph) && graphs.executables.values().any(|other| other.graph == graph) {
            graphs.forbid_with_memory_nodes(graph, "have two instances at once")?;
        }
        let id = ExecutableId(self.shared.handles.next());
        graphs.executables.insert(id, GraphExec { graph, steps: graphs.steps(graph)?, flags, last_launch: None });
        Ok(id)
    }

    pub fn has_cycle(&self, graph: GraphId) -> Result<bool> {
        let graphs = &self.ordering().graphs;
        Ok(graphs.order(graph)?.len() < graphs.members(graph)?.len())
    }

    pub fn destroy_executable(&self, id: ExecutableId) -> Result<()> {
        let graphs = &mut self.ordering().graphs;
        graphs.executable(id)?;
        graphs.executables.remove(&id);
        Ok(())
    }

    pub fn executable_flags(&self, id: ExecutableId) -> Result<u64> {
        Ok(self.ordering().graphs.executable(id)?.flags)
    }

    /// Changes one node's work, for later launches.
    pub fn set_executable_node(&self, id: ExecutableId, node: NodeId, action: &NodeAction) -> Result<()> {
        let former = match &self.ordering().graphs.step(id, node)?.body {
            ExecutableAction::Task(task) => task.work.clone(),
            ExecutableAction::Child(_) => Work::Nothing,
        };
        let action = self.keeping_clusters(&former, action)?;
        let graphs = &mut self.ordering().graphs;
        let new = graphs.body(&action)?;
        let body = &mut graphs.step(id, node)?.body;
        require(body.mismatch(&new, None).is_none(), "the node is of another type or shape")?;
        body.update(new);
        Ok(())
    }

    /// Reads, and perhaps first sets, whether a node runs. A disabled node still passes its dependencies on.
    pub fn node_enabled(&self, id: ExecutableId, node: NodeId, set: Option<bool>) -> Result<bool> {
        let graphs = &mut self.ordering().graphs;
        let step = graphs.step(id, node)?;
        let has_switch = matches!(
            step.body,
            ExecutableAction::Task(Task {
                work: Work::Launch(_) | Work::Routine(_) | Work::Memcpy(_) | Work::Memset(_),
                ..
            })
        );
        require(has_switch, "only kernel, copy and memset nodes can be disabled")?;
        step.enabled = set.unwrap_or(step.enabled);
        Ok(step.enabled)
    }

    /// Takes over all the work of `graph`, or says why its shape does not allow that.
    pub fn update_executable(&self, id: ExecutableId, graph: GraphId) -> Result<Option<UpdateFailure>> {
        let graphs = &mut self.ordering().graphs;
        let new = graphs.steps(graph)?;
        let old = &mut graphs.executable(id)?.steps;
        let failure = mismatch(old, &new);
        if failure.is_none() {
            update(old, new);
        }
        Ok(failure)
    }

    pub fn launch_graph(&self, id: ExecutableId, stream: StreamId) -> Result<()> {
        self.ensure_usable()?;
        let end = self.task(Work::Nothing);
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        ordering.forbid_stream_wait(stream)?;
        let mut start = ordering.predecessors(stream);
        start.extend(ordering.graphs.executable(id)?.last_launch.filter(|last| !start.contains(last)));
        for lease in ordering.graphs.leftovers(id)? {
            let freed = self.enqueue_step(&mut ordering, stream, self.task(Work::Free(lease)), start, None)?;
            start = Operations::from_slice(&[freed]);
        }
        let executable = ordering.graphs.executable(id)?;
        // The steps are lent out, so that enqueueing them can change the rest of the ordering.
        let steps = std::mem::take(&mut executable.steps);
        let mut launcher = self.clone();
        launcher.launches_graph = true;
        let leaves = launcher.enqueue_steps(&mut ordering, stream, &steps, start);
        ordering.graphs.executable(id)?.steps = steps;
        let last = self.enqueue_step(&mut ordering, stream, end, leaves?, None)?;
        ordering.graphs.executable(id)?.last_launch = Some(last);
        ordering.advance(stream, last, &Work::Nothing);
        drop(ordering);
        self.shared.queue.settle(last);
        Ok(())
    }

    /// Returns the operations that no other of the steps follows.
    fn enqueue_steps(
        &self,
        ordering: &mut StreamOrder,
        stream: StreamInfo,
        steps: &[GraphStep],
        start: Operations,
    ) -> Result<Operations> {
        let mut enqueued: Vec<(OperationId, bool)> = Vec::with_capacity(steps.len());
        for step in steps {
            step.after.iter().for_each(|&earlier| enqueued[earlier].1 = false);
            let mut after: Operations = step.after.iter().map(|&earlier| enqueued[earlier].0).collect();
            if after.is_empty() {
                after.clone_from(&start);
            }
            let task = match &step.body {
                ExecutableAction::Task(task) if step.enabled => task.as_of_now(),
                ExecutableAction::Task(_) => self.task(Work::Nothing),
                ExecutableAction::Child(steps) => {
                    after = self.enqueue_steps(ordering, stream, steps, after)?;
                    self.task(Work::Nothing)
                }
            };
            let kernels: Operations = step.overlapped.iter().map(|&earlier| enqueued[earlier].0).collect();
            let overlap = (!kernels.is_empty()).then(|| {
                let finished = after.iter().copied().filter(|earlier| !kernels.contains(earlier)).collect();
                Box::new(LaunchOverlap { kernels, finished })
            });
            enqueued.push((self.enqueue_step(ordering, stream, task, after, overlap)?, true));
        }
        let leaves = enqueued.into_iter().filter_map(|(operation, is_leaf)| is_leaf.then_some(operation));
        Ok(if steps.is_empty() { start } else { leaves.collect() })
    }

    fn enqueue_step(
        &self,
        ordering: &mut StreamOrder,
        stream: StreamInfo,
        task: Task,
        after: Operations,
        overlap: Option<Box<LaunchOverlap>>,
    ) -> Result<OperationId> {
        let prepared = self.prepare(ordering, stream, task, after, overlap, Return::AtOnce)?;
        let id = prepared.operation.id;
        let after = prepared.operation.after.clone();
        self.shared.queue.submit(id, &after, prepared.into_job(self.shared));
        // Under an observer each step runs before the next is announced, as the operations of a stream do.
        self.shared.queue.settle_serial();
        Ok(id)
    }
}
