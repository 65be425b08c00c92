//! Calls whose arguments changed in CUDA 13 while their names stayed.
//!
//! The older form is `NAME_v1` here, and the driver's plain name; the newer is `NAME_v2`, as in CUDA 12's own runtime.
//! The plain name leads to the one that the program was linked for.

use gpu::{GraphId, NodeId, StreamId};

use super::graph::capture::{describe, update_frontier};
use super::graph::edge::{add_edges, list_dependencies, list_dependents, list_edges, remove_edges};
use super::graph::node::add;
use super::graph::parameters::AnyParameters;
use super::managed::{CudaMemLocation, advise, prefetch};
use crate::abi::{Address, In, Out};
use crate::entry::calls;
use crate::release::IS_CUDA_12;

/// Every argument of these calls travels in one of six integer registers, so it can be passed on unseen.
macro_rules! revised {
    ($($name:ident: $older:ident or $newer:ident;)*) => {
        $(
            #[unsafe(no_mangle)]
            extern "C" fn $name(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> i32 {
                unsafe extern "C" {
                    fn $older(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> i32;
                    fn $newer(a: u64, b: u64, c: u64, d: u64, e: u64, f: u64) -> i32;
                }
                // SAFETY: the program passed the arguments of the form that it was linked for.
                unsafe { if *IS_CUDA_12 { $older(a, b, c, d, e, f) } else { $newer(a, b, c, d, e, f) } }
            }
        )*
    };
}

revised! {
    cudaMemAdvise: cudaMemAdvise_v1 or cudaMemAdvise_v2;
    cudaMemPrefetchAsync: cudaMemPrefetchAsync_v1 or cudaMemPrefetchAsync_v2;
    cudaMemPrefetchAsync_ptsz: cudaMemPrefetchAsync_v1_ptsz or cudaMemPrefetchAsync_v2_ptsz;
    cudaGraphAddNode: cudaGraphAddNode_v1 or cudaGraphAddNode_v2;
    cudaGraphAddDependencies: cudaGraphAddDependencies_v1 or cudaGraphAddDependencies_v2;
    cudaGraphRemoveDependencies: cudaGraphRemoveDependencies_v1 or cudaGraphRemoveDependencies_v2;
    cudaGraphGetEdges: cudaGraphGetEdges_v1 or cudaGraphGetEdges_v2;
    cudaGraphNodeGetDependencies: cudaGraphNodeGetDependencies_v1 or cudaGraphNodeGetDependencies_v2;
    cudaGraphNodeGetDependentNodes: cudaGraphNodeGetDependentNodes_v1 or cudaGraphNodeGetDependentNodes_v2;
    cudaStreamUpdateCaptureDependencies:
        cudaStreamUpdateCaptureDependencies_v1 or cudaStreamUpdateCaptureDependencies_v2;
    cudaStreamUpdateCaptureDependencies_ptsz:
        cudaStreamUpdateCaptureDependencies_v1_ptsz or cudaStreamUpdateCaptureDependencies_v2_ptsz;
}

calls! {
    fn cudaMemAdvise_v1 | cuMemAdvise (call, address: Address, count: u64, advice: u32, device: i32) {
        advise(call, address, count, advice, CudaMemLocation::numbered(device))
    }

    fn cudaMemPrefetchAsync_v1 | cudaMemPrefetchAsync_v1_ptsz | cuMemPrefetchAsync | cuMemPrefetchAsync_ptsz (
        call, address: Address, count: u64, device: i32, stream: StreamId,
    ) {
        prefetch(call, address, count, CudaMemLocation::numbered(device), 0, stream)
    }

    fn cudaGraphAddNode_v1(
        call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, parameters: In<AnyParameters>,
    ) {
        add(call, out, graph, after, count, AnyParameters::action(call, parameters)?)
    }

    fn cudaGraphAddDependencies_v1 | cuGraphAddDependencies (
        call, graph: GraphId, from: In<NodeId>, to: In<NodeId>, count: usize,
    ) {
        add_edges(call, graph, from, to, In::NULL, count)
    }

    fn cudaGraphRemoveDependencies_v1 | cuGraphRemoveDependencies (
        call, graph: GraphId, from: In<NodeId>, to: In<NodeId>, count: usize,
    ) {
        remove_edges(call, graph, from, to, count)
    }

    fn cudaGraphGetEdges_v1 | cuGraphGetEdges (
        call, graph: GraphId, from: Out<NodeId>, to: Out<NodeId>, count: Out<usize>,
    ) {
        list_edges(call, graph, from, to, Out::NULL, count)
    }

    fn cudaGraphNodeGetDependencies_v1 | cuGraphNodeGetDependencies (
        call, node: NodeId, out: Out<NodeId>, count: Out<usize>,
    ) {
        list_dependencies(call, node, out, Out::NULL, count)
    }

    fn cudaGraphNodeGetDependentNodes_v1 | cuGraphNodeGetDependentNodes (
        call, node: NodeId, out: Out<NodeId>, count: Out<usize>,
    ) {
        list_dependents(call, node, out, Out::NULL, count)
    }

    fn cudaStreamUpdateCaptureDependencies_v1 | cudaStreamUpdateCaptureDependencies_v1_ptsz
        | cuStreamUpdateCaptureDependencies | cuStreamUpdateCaptureDependencies_ptsz
    (call, stream: StreamId, nodes: In<NodeId>, count: usize, flags: u32) {
        update_frontier(call, stream, &nodes.list(count)?, flags)
    }

    fn cudaStreamGetCaptureInfo_v2 | cudaStreamGetCaptureInfo_v2_ptsz
        | cuStreamGetCaptureInfo_v2 | cuStreamGetCaptureInfo_v2_ptsz
    (
        call, stream: StreamId, status: Out<u32>, id: Out<u64>, graph: Out<GraphId>, frontier: Out<*const NodeId>,
        count: Out<usize>,
    ) {
        describe(call.capture_status(stream)?, status, id, graph, frontier, Out::NULL, count)
    }
}
