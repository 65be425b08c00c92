//! Adding nodes to graphs, and reading and changing what they do.

use gpu::{Call, Error, EventId, ExecutableId, GraphId, NodeAction, NodeId, Result, Task, Work};

use super::edge::{EdgeData, kinds};
use super::parameters::*;
use crate::abi::{Address, In, Out};
use crate::entry::calls;
use crate::runtime::copy::{CopyKind, VolumeCopy, plan_from_symbol, plan_linear, plan_to_symbol, plan_volume};

pub fn add(
    call: &Call,
    out: Out<NodeId>,
    graph: GraphId,
    after: In<NodeId>,
    count: usize,
    action: NodeAction,
) -> Result<()> {
    out.set_with(|| call.add_node(graph, action, &after.list(count)?))
}

/// What `pick` takes from the node's work, if that is of the right kind.
fn read<T>(call: &Call, node: NodeId, pick: impl FnOnce(Work) -> Option<T>) -> Result<T> {
    let picked = if let NodeAction::Task(task) = call.node(node)?.action { pick(task.work) } else { None };
    picked.ok_or_else(|| Error::invalid("the node is of another type"))
}

/// Each type of node has a call that adds one, one that changes it, and one that changes it once instantiated.
macro_rules! node_calls {
    (
        $($(#[kind($kind:ident)])? $($add:ident)|+, $($set:ident)|+, $($update:ident)|+
            ($call:ident $(, $argument:ident: $type:ty)*) => $action:expr;)*
        {$($rest:tt)*}
    ) => {
        calls! {
            $(
                $(#[kind($kind)])?
                fn $($add)|+ (
                    $call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize $(, $argument: $type)*
                ) {
                    add($call, out, graph, after, count, $action)
                }

                $(#[kind($kind)])?
                fn $($set)|+ ($call, node: NodeId $(, $argument: $type)*) {
                    $call.set_node(node, $action)
                }

                $(#[kind($kind)])?
                fn $($update)|+ ($call, executable: ExecutableId, node: NodeId $(, $argument: $type)*) {
                    $call.set_executable_node(executable, node, &$action)
                }
            )*
            $($rest)*
        }
    };
}

node_calls! {
    cudaGraphAddKernelNode | cuGraphAddKernelNode | cuGraphAddKernelNode_v2,
    cudaGraphKernelNodeSetParams | cuGraphKernelNodeSetParams | cuGraphKernelNodeSetParams_v2,
    cudaGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams_v2
    (call, parameters: In<KernelParameters>) => call.action(parameters.get()?.work(call)?)?;

    #[kind(Transfer)]
    cudaGraphAddMemcpyNode,
    cudaGraphMemcpyNodeSetParams,
    cudaGraphExecMemcpyNodeSetParams
    (call, copy: In<VolumeCopy>) => call.action(copying(plan_volume(call, copy.get()?))?)?;

    #[kind(Transfer)]
    cudaGraphAddMemcpyNode1D,
    cudaGraphMemcpyNodeSetParams1D,
    cudaGraphExecMemcpyNodeSetParams1D
    (call, to: Address, from: Address, size: u64, kind: CopyKind)
        => call.action(copying(plan_linear(call, to, from, size, kind))?)?;

    #[kind(Transfer)]
    cudaGraphAddMemcpyNodeToSymbol,
    cudaGraphMemcpyNodeSetParamsToSymbol,
    cudaGraphExecMemcpyNodeSetParamsToSymbol
    (call, symbol: Address, from: Address, size: u64, offset: u64, kind: CopyKind)
        => call.action(copying(plan_to_symbol(call, symbol, from, size, offset, kind))?)?;

    #[kind(Transfer)]
    cudaGraphAddMemcpyNodeFromSymbol,
    cudaGraphMemcpyNodeSetParamsFromSymbol,
    cudaGraphExecMemcpyNodeSetParamsFromSymbol
    (call, to: Address, symbol: Address, size: u64, offset: u64, kind: CopyKind)
        => call.action(copying(plan_from_symbol(call, to, symbol, size, offset, kind))?)?;

    #[kind(Transfer)]
    cudaGraphAddMemsetNode | cuGraphAddMemsetNode,
    cudaGraphMemsetNodeSetParams | cuGraphMemsetNodeSetParams,
    cudaGraphExecMemsetNodeSetParams | cuGraphExecMemsetNodeSetParams
    (call, parameters: In<FillParameters>) => call.action(parameters.get()?.work(call)?)?;

    cudaGraphAddHostNode | cuGraphAddHostNode,
    cudaGraphHostNodeSetParams | cuGraphHostNodeSetParams,
    cudaGraphExecHostNodeSetParams | cuGraphExecHostNodeSetParams
    (call, parameters: In<HostParameters>) => call.action(parameters.get()?.work()?)?;

    cudaGraphAddEventRecordNode | cuGraphAddEventRecordNode,
    cudaGraphEventRecordNodeSetEvent | cuGraphEventRecordNodeSetEvent,
    cudaGraphExecEventRecordNodeSetEvent | cuGraphExecEventRecordNodeSetEvent
    (call, event: EventId) => call.action(Work::RecordEvent(event))?;

    cudaGraphAddEventWaitNode | cuGraphAddEventWaitNode,
    cudaGraphEventWaitNodeSetEvent | cuGraphEventWaitNodeSetEvent,
    cudaGraphExecEventWaitNodeSetEvent | cuGraphExecEventWaitNodeSetEvent
    (call, event: EventId) => call.action(Work::WaitEvent(event))?;

    {
        fn cudaGraphAddNode_v2(
            call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, data: In<EdgeData>, count: usize,
            parameters: In<AnyParameters>,
        ) {
            let mut edges = after.list(count)?.into_iter().zip(kinds(data, count)?);
            out.set_with(|| {
                let node = call.add_node(graph, AnyParameters::action(call, parameters)?, &[])?;
                let joined = edges.try_for_each(|(from, kind)| call.add_edge(graph, from, node, kind));
                joined.map(|()| node).or_else(|error| call.withdraw_node(node).and(Err(error)))
            })
        }

        fn cudaGraphNodeSetParams(call, node: NodeId, parameters: In<AnyParameters>) {
            call.set_node(node, AnyParameters::action(call, parameters)?)
        }

        fn cudaGraphExecNodeSetParams(call, executable: ExecutableId, node: NodeId, parameters: In<AnyParameters>) {
            call.set_executable_node(executable, node, &AnyParameters::action(call, parameters)?)
        }

        fn cudaGraphAddEmptyNode | cuGraphAddEmptyNode (
            call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize,
        ) {
            add(call, out, graph, after, count, call.action(Work::Nothing)?)
        }

        fn cudaGraphAddChildGraphNode | cuGraphAddChildGraphNode (
            call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, child: GraphId,
        ) {
            add(call, out, graph, after, count, call.child_action(child)?)
        }

        fn cudaGraphExecChildGraphNodeSetParams | cuGraphExecChildGraphNodeSetParams (
            call, executable: ExecutableId, node: NodeId, child: GraphId,
        ) {
            call.set_executable_node(executable, node, &NodeAction::Child(child))
        }

        fn cudaGraphChildGraphNodeGetGraph | cuGraphChildGraphNodeGetGraph (call, node: NodeId, out: Out<GraphId>) {
            let NodeAction::Child(child) = call.node(node)?.action else {
                return Err(Error::invalid("the node holds no graph"));
            };
            out.set(child)
        }

        fn cudaGraphAddMemAllocNode | cuGraphAddMemAllocNode (
            call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize,
            parameters: Out<AllocationParameters>,
        ) {
            add(call, out, graph, after, count, call.action(AllocationParameters::reserve(call, parameters)?)?)
        }

        fn cudaGraphAddMemFreeNode | cuGraphAddMemFreeNode (
            call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, address: Address,
        ) {
            add(call, out, graph, after, count, call.action(Work::Free(call.graph_memory_at(address)?))?)
        }

        fn cudaGraphKernelNodeGetParams | cuGraphKernelNodeGetParams | cuGraphKernelNodeGetParams_v2 (
            call, node: NodeId, out: Out<KernelParameters>,
        ) {
            if let NodeAction::Task(Task { work: Work::Routine(_), call: name, .. }) = call.node(node)?.action {
                return Err(Error::unsupported(format!("reading the kernel parameters of a captured `{name}`")));
            }
            let launch = read(call, node, |work| if let Work::Launch(launch) = work { Some(launch) } else { None })?;
            out.set(KernelParameters::of(node, launch))
        }

        fn cudaGraphMemcpyNodeGetParams(call, node: NodeId, out: Out<VolumeCopy>) {
            let copy = read(call, node, |work| if let Work::Memcpy(copy) = work { Some(copy) } else { None })?;
            out.set(copy_parameters(&copy))
        }

        fn cudaGraphMemsetNodeGetParams | cuGraphMemsetNodeGetParams (call, node: NodeId, out: Out<FillParameters>) {
            let fill = read(call, node, |work| if let Work::Memset(fill) = work { Some(fill) } else { None })?;
            out.set(FillParameters::of(&fill))
        }

        fn cudaGraphHostNodeGetParams | cuGraphHostNodeGetParams (call, node: NodeId, out: Out<[usize; 2]>) {
            out.set(read(call, node, |work| if let Work::Callback(host) = work { Some(host.tag) } else { None })?)
        }

        fn cudaGraphEventRecordNodeGetEvent | cuGraphEventRecordNodeGetEvent (call, node: NodeId, out: Out<EventId>) {
            out.set(read(call, node, |work| if let Work::RecordEvent(event) = work { Some(event) } else { None })?)
        }

        fn cudaGraphEventWaitNodeGetEvent | cuGraphEventWaitNodeGetEvent (call, node: NodeId, out: Out<EventId>) {
            out.set(read(call, node, |work| if let Work::WaitEvent(event) = work { Some(event) } else { None })?)
        }

        fn cudaGraphMemAllocNodeGetParams | cuGraphMemAllocNodeGetParams (
            call, node: NodeId, out: Out<AllocationParameters>,
        ) {
            let lease = read(call, node, |work| if let Work::Allocate(lease) = work { Some(lease) } else { None })?;
            out.set(AllocationParameters::of(lease.allocation()))
        }

        fn cudaGraphMemFreeNodeGetParams | cuGraphMemFreeNodeGetParams (call, node: NodeId, out: Out<Address>) {
            let lease = read(call, node, |work| if let Work::Free(lease) = work { Some(lease) } else { None })?;
            out.set(lease.allocation().address)
        }
    }
}
