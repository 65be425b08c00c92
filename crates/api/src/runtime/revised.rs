//! Calls whose arguments changed in CUDA 13 while their names stayed.
//!
//! The older form is `NAME_v1` here, and the driver's plain name; the newer is `NAME_v2`, as in CUDA 12's own runtime.
//! The plain name leads to the one that the program was linked for.

use std::ffi::{CStr, OsStr, OsString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use gpu::{GraphId, NodeId, StreamId};

use super::graph::capture::{describe, update_frontier};
use super::graph::node::add;
use super::graph::parameters::AnyParameters;
use super::graph::{list_dependents, list_edges, list_neighbours, set_edges};
use super::managed::{Location, advise, prefetch};
use crate::abi::{Address, In, Out};
use crate::entry::calls;

const NEEDED: u64 = 1;
const RUN_PATHS: [u64; 2] = [15, 29];

static IS_CUDA_12: LazyLock<bool> = LazyLock::new(|| {
    let is_marked = |folder: PathBuf| folder.join(toolkit::CUDA_12_MARK).exists();
    let needs_it = dynamic_strings(&[NEEDED]).iter().any(|library| library == "libcudart.so.12");
    needs_it || dynamic_strings(&RUN_PATHS).iter().flat_map(std::env::split_paths).any(is_marked)
});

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
        advise(call, address, count, advice, Location::numbered(device))
    }

    fn cudaMemPrefetchAsync_v1 | cudaMemPrefetchAsync_v1_ptsz | cuMemPrefetchAsync | cuMemPrefetchAsync_ptsz (
        call, address: Address, count: u64, device: i32, stream: StreamId,
    ) {
        prefetch(call, address, count, Location::numbered(device), 0, stream)
    }

    fn cudaGraphAddNode_v1(
        call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, parameters: In<AnyParameters>,
    ) {
        add(call, out, graph, after, count, AnyParameters::action(call, parameters)?)
    }

    fn cudaGraphAddDependencies_v1 | cuGraphAddDependencies (
        call, graph: GraphId, from: In<NodeId>, to: In<NodeId>, count: usize,
    ) {
        set_edges(call, graph, from, to, count, true)
    }

    fn cudaGraphRemoveDependencies_v1 | cuGraphRemoveDependencies (
        call, graph: GraphId, from: In<NodeId>, to: In<NodeId>, count: usize,
    ) {
        set_edges(call, graph, from, to, count, false)
    }

    fn cudaGraphGetEdges_v1 | cuGraphGetEdges (
        call, graph: GraphId, from: Out<NodeId>, to: Out<NodeId>, count: Out<usize>,
    ) {
        list_edges(call, graph, from, to, Out::NULL, count)
    }

    fn cudaGraphNodeGetDependencies_v1 | cuGraphNodeGetDependencies (
        call, node: NodeId, out: Out<NodeId>, count: Out<usize>,
    ) {
        list_neighbours(call.node(node)?.after, out, Out::NULL, count)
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
        describe(call.capture_of(stream)?, status, id, graph, frontier, Out::NULL, count)
    }
}

/// The strings under these tags in the dynamic sections of the program and of all that it has loaded.
fn dynamic_strings(tags: &[u64]) -> Vec<OsString> {
    type Search<'a> = (&'a [u64], Vec<OsString>);
    const END: u64 = 0;
    const STRING_TABLE: u64 = 5;

    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, whose dynamic section is a list of tags and values with an
        // end mark. It has relocated the string table of every object that needs another.
        unsafe {
            let object = &*object;
            let headers = std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            let Some(dynamic) = headers.iter().find(|header| header.p_type == libc::PT_DYNAMIC) else { return 0 };
            let first = (object.dlpi_addr + dynamic.p_vaddr) as *const [u64; 2];
            let values = |wanted| {
                let entries = (0..).map(|index| *first.add(index)).take_while(|[tag, _]| *tag != END);
                entries.filter(move |[tag, _]| *tag == wanted).map(|[_, value]| value)
            };
            let Some(strings) = values(STRING_TABLE).next() else { return 0 };
            let (tags, found) = &mut *search.cast::<Search<'_>>();
            let text = |offset: u64| OsStr::from_bytes(CStr::from_ptr((strings + offset) as *const c_char).to_bytes());
            found.extend(tags.iter().flat_map(|tag| values(*tag)).map(|offset| text(offset).to_owned()));
            0
        }
    }

    let mut search: Search<'_> = (tags, Vec::new());
    // SAFETY: `visit` uses the pointer as a `Search`, and only during this call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_libraries_that_the_process_needs_are_found() {
        assert!(super::dynamic_strings(&[super::NEEDED]).contains(&"libc.so.6".into()) && !*super::IS_CUDA_12);
    }
}
