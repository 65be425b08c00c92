//! A private copy of a program's graph, which can be run part by part.

use std::collections::{HashMap, HashSet};
use std::ffi::CStr;
use std::ptr::{null, null_mut};

use saved::SavedShape;

use crate::{Driver, DriverHandle};

const KERNEL_NODE: u32 = 0;
const CHILD_GRAPH_NODE: u32 = 4;

/// `CUDA_KERNEL_NODE_PARAMS_v2`. Its pointers lead into the node.
#[repr(C)]
pub struct KernelNode {
    function: DriverHandle,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    pub values: *const *const u8,
    pub extra: *const usize,
    library_kernel: DriverHandle,
    /// Null for the current one.
    pub context: DriverHandle,
}

impl KernelNode {
    pub fn kernel(&self) -> DriverHandle {
        if self.function == 0 { self.library_kernel } else { self.function }
    }
}

pub struct Graph {
    driver: &'static Driver,
    handle: DriverHandle,
}

pub struct CardGraphExec {
    driver: &'static Driver,
    pub handle: DriverHandle,
}

impl Graph {
    /// The driver copies no graph that allocates, frees or has conditions.
    pub fn copy_of(driver: &'static Driver, original: DriverHandle) -> Option<Graph> {
        let mut handle = 0;
        // SAFETY: the pointer leads to room for the answer, and the caller has the original from the driver.
        unsafe { (driver.cuGraphClone)(&mut handle, original) }.ok()?;
        Some(Graph { driver, handle })
    }

    /// Each comes after all that it depends on.
    pub fn nodes_in_order(&self) -> Option<Vec<DriverHandle>> {
        let mut count = 0;
        // SAFETY: each list has room for as many as the driver has just counted.
        unsafe {
            (self.driver.cuGraphGetEdges_v2)(self.handle, null_mut(), null_mut(), null_mut(), &mut count).ok()?;
            let mut sources = vec![0; count];
            let mut targets = vec![0; count];
            let mut kinds = vec![0; count];
            if count > 0 {
                let from = sources.as_mut_ptr();
                let to = targets.as_mut_ptr();
                (self.driver.cuGraphGetEdges_v2)(self.handle, from, to, kinds.as_mut_ptr(), &mut count).ok()?;
            }
            Some(in_order(&self.nodes()?, sources.into_iter().zip(targets)))
        }
    }

    fn nodes(&self) -> Option<Vec<DriverHandle>> {
        let mut count = 0;
        // SAFETY: the list has room for as many as the driver has just counted.
        unsafe {
            (self.driver.cuGraphGetNodes)(self.handle, null_mut(), &mut count).ok()?;
            let mut nodes = vec![0; count];
            if count > 0 {
                (self.driver.cuGraphGetNodes)(self.handle, nodes.as_mut_ptr(), &mut count).ok()?;
            }
            Some(nodes)
        }
    }

    fn kind(&self, node: DriverHandle) -> Option<u32> {
        let mut kind = 0;
        // SAFETY: the pointer leads to room for the answer, and the node is this graph's.
        unsafe { (self.driver.cuGraphNodeGetType)(node, &mut kind) }.ok().map(|()| kind)
    }

    pub fn is_child_graph(&self, node: DriverHandle) -> bool {
        self.kind(node) == Some(CHILD_GRAPH_NODE)
    }

    /// None for any other kind of node.
    pub fn kernel(&self, node: DriverHandle) -> Option<(KernelNode, SavedShape)> {
        const COOPERATIVE: u32 = 2;
        const CLUSTER_SIZE: u32 = 4;
        self.kind(node).filter(|&kind| kind == KERNEL_NODE)?;
        // SAFETY: zeros are a valid node, and each pointer leads to room for its answer.
        unsafe {
            let mut kernel: KernelNode = std::mem::zeroed();
            (self.driver.cuGraphKernelNodeGetParams_v2)(node, &mut kernel).ok()?;
            let attribute = |id| {
                let mut value = [0u64; 8];
                (self.driver.cuGraphKernelNodeGetAttribute)(node, id, &mut value);
                [value[0] as u32, (value[0] >> 32) as u32, value[1] as u32]
            };
            let shape = SavedShape {
                grid: kernel.grid,
                block: kernel.block,
                cluster: attribute(CLUSTER_SIZE),
                dynamic_shared_bytes: kernel.shared_bytes,
                cooperative: attribute(COOPERATIVE)[0] != 0,
            };
            Some((kernel, shape))
        }
    }

    /// The kernel's name in the PTX.
    pub fn symbol(&self, node: &KernelNode) -> Option<String> {
        let mut name = null();
        // SAFETY: the pointer leads to room for the answer, which is a C string.
        unsafe {
            let of_function = (self.driver.cuFuncGetName)(&mut name, node.kernel()).ok();
            of_function.or_else(|| (self.driver.cuKernelGetName)(&mut name, node.kernel()).ok())?;
            Some(CStr::from_ptr(name.as_ref()?).to_str().ok()?.to_owned())
        }
    }

    fn twin_of(&self, original: DriverHandle) -> Option<DriverHandle> {
        let mut twin = 0;
        // SAFETY: the pointer leads to room for the answer, and the node is of the graph that this one was copied from.
        unsafe { (self.driver.cuGraphNodeFindInClone)(&mut twin, original, self.handle) }.ok().map(|()| twin)
    }

    /// Changes the copy of the node `original`.
    ///
    /// # Safety
    /// The driver must have just accepted these parameters for it.
    pub unsafe fn set_kernel(&mut self, original: DriverHandle, parameters: *const KernelNode) -> Option<()> {
        // SAFETY: as the caller promises.
        unsafe { (self.driver.cuGraphKernelNodeSetParams_v2)(self.twin_of(original)?, parameters) }.ok()
    }

    /// Only these nodes. If they stand together in [`Graph::nodes_in_order`], no dependency among them is lost.
    pub fn part(&self, kept: &[DriverHandle]) -> Option<CardGraphExec> {
        let kept: HashSet<DriverHandle> = kept.iter().copied().collect();
        let part = Graph::copy_of(self.driver, self.handle)?;
        let mut handle = 0;
        // SAFETY: the handles are ours, and the pointer leads to room for the answer.
        unsafe {
            for node in self.nodes()?.into_iter().filter(|node| !kept.contains(node)) {
                (self.driver.cuGraphDestroyNode)(part.twin_of(node)?).ok()?;
            }
            (self.driver.cuGraphInstantiateWithFlags)(&mut handle, part.handle, 0).ok()?;
        }
        Some(CardGraphExec { driver: self.driver, handle })
    }
}

impl CardGraphExec {
    /// Spares its first launch that work.
    pub fn upload(&self, stream: DriverHandle) {
        // SAFETY: the executable is ours, and the driver checks the stream.
        unsafe { (self.driver.cuGraphUpload)(self.handle, stream) };
    }

    pub fn launch(&self, stream: DriverHandle) -> Option<()> {
        // SAFETY: as above.
        unsafe { (self.driver.cuGraphLaunch)(self.handle, stream) }.ok()
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours.
        unsafe { (self.driver.cuGraphDestroy)(self.handle) };
    }
}

impl Drop for CardGraphExec {
    fn drop(&mut self) {
        // SAFETY: it is ours, and the driver keeps it until its launches have ended.
        unsafe { (self.driver.cuGraphExecDestroy)(self.handle) };
    }
}

fn in_order(nodes: &[DriverHandle], edges: impl Iterator<Item = (DriverHandle, DriverHandle)>) -> Vec<DriverHandle> {
    let mut followers: HashMap<DriverHandle, Vec<DriverHandle>> = HashMap::new();
    let mut awaited: HashMap<DriverHandle, usize> = HashMap::new();
    for (source, target) in edges {
        followers.entry(source).or_default().push(target);
        *awaited.entry(target).or_default() += 1;
    }
    let mut order: Vec<DriverHandle> = nodes.iter().copied().filter(|node| !awaited.contains_key(node)).collect();
    let mut done = 0;
    while let Some(node) = order.get(done) {
        for follower in followers.remove(node).unwrap_or_default() {
            let left = awaited.entry(follower).or_default();
            *left -= 1;
            if *left == 0 {
                order.push(follower);
            }
        }
        done += 1;
    }
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_comes_after_the_longer_branch() {
        let edges = [(5, 1), (5, 4), (4, 3), (3, 1), (1, 2)];
        assert_eq!(in_order(&[1, 2, 3, 4, 5, 6], edges.into_iter()), [5, 6, 4, 3, 1, 2]);
    }
}
