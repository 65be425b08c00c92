//! The clusters of a launch: which size it gets, and how many fit on the device.
//!
//! A size can come from the kernel's source, from `cudaFuncSetAttribute` or from the launch. All that give one must agree.

use std::sync::Arc;

use engine::Dim;
use hardware::{ClusterPolicy, MAX_CLUSTER_BLOCKS, MAX_THREADS_PER_BLOCK, PORTABLE_CLUSTER_BLOCKS};
use report::text::dimensions;

use super::launch::product;
use crate::sync::lock;
use crate::{Call, Code, Error, Kernel, Launch, LaunchShape, NodeAction, Result, Task, Work, require};

/// What a launch's attributes say of its clusters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterRequest {
    /// In blocks. All zeros if it names none.
    pub size: Dim,
    /// A multiple of that, which the device may use instead. This one never does.
    pub preferred_size: Dim,
    pub policy: ClusterPolicy,
    /// Overrides the kernel's own setting.
    pub allows_non_portable: Option<bool>,
}

/// What `cudaFuncSetAttribute` sets about them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClusterOptions {
    /// All zeros if the kernel requires none.
    pub required_size: Dim,
    pub policy: ClusterPolicy,
    pub allows_non_portable: bool,
}

fn given(size: Dim) -> Option<Dim> {
    (size != [0; 3]).then_some(size)
}

fn misconfigured(message: String, help: impl Into<String>) -> Error {
    Code::InvalidClusterSize.because(message).help(help)
}

fn divides(part: Dim, whole: Dim) -> bool {
    part.into_iter().zip(whole).all(|(part, whole)| part > 0 && whole.is_multiple_of(part))
}

impl Launch {
    /// A graph's node may be given its size after it was made, so this is asked apart from the rest.
    pub(crate) fn require_cluster_if_declared(&self) -> Result<()> {
        if self.cluster.is_some() || !self.kernel.signature.bounds.needs_cluster {
            return Ok(());
        }
        Err(misconfigured(
            format!("`{}` is declared with `__cluster_dims__()`, and is given no cluster size", self.kernel.name()),
            "launch it by `cudaLaunchKernelEx`, with `cudaLaunchAttributeClusterDimension`",
        ))
    }
}

impl Call<'_> {
    /// With the size that the kernel's source requires, if it does.
    pub fn cluster_options(&self, kernel: &Kernel) -> ClusterOptions {
        let options = self.kernel_options(kernel).cluster;
        ClusterOptions {
            required_size: kernel.signature.bounds.required_cluster.unwrap_or(options.required_size),
            ..options
        }
    }

    pub fn change_cluster_options(&self, kernel: &Kernel, change: impl FnOnce(&mut ClusterOptions)) -> Result<()> {
        let mut options = self.cluster_options(kernel);
        change(&mut options);
        let is_kept = kernel.signature.bounds.required_cluster.is_none_or(|size| size == options.required_size);
        require(is_kept, "the kernel's `__cluster_dims__` has fixed another size")?;
        lock(&kernel.options)[self.device].cluster = options;
        Ok(())
    }

    /// The shape in blocks. A kernel with `__block_size__` brings its own block, and may count its grid in clusters.
    pub(super) fn in_blocks(&self, kernel: &Kernel, mut shape: LaunchShape) -> LaunchShape {
        let bounds = &kernel.signature.bounds;
        if let Some(cluster) = bounds.required_cluster.filter(|_| bounds.counts_clusters) {
            shape.grid = [0, 1, 2].map(|axis| shape.grid[axis].saturating_mul(cluster[axis]));
            shape.block = bounds.required_block.filter(|_| shape.block == [1; 3]).unwrap_or(shape.block);
        }
        shape
    }

    /// None if nothing names a size.
    pub(super) fn cluster_size(&self, kernel: &Kernel, shape: LaunchShape) -> Result<Option<Dim>> {
        let asked = given(shape.cluster.size);
        let required = given(self.cluster_options(kernel).required_size);
        if let (Some(asked), Some(required)) = (asked, required)
            && asked != required
        {
            return Err(misconfigured(
                format!(
                    "it asks for clusters of {}, and the kernel requires {}",
                    dimensions(asked),
                    dimensions(required)
                ),
                "leave the size out of the launch, or take `__cluster_dims__` off the kernel",
            ));
        }
        let size = asked.or(required);
        if let Some(preferred) = given(shape.cluster.preferred_size)
            && !(size.is_some_and(|size| divides(size, preferred)) && divides(preferred, shape.grid))
        {
            return Err(misconfigured(
                format!("the preferred cluster of {} does not fit the cluster and the grid", dimensions(preferred)),
                "give a cluster size too, of which it is a multiple; and make the grid a multiple of it",
            ));
        }
        size.map(|size| self.check_cluster(kernel, shape, size).map(|()| size)).transpose()
    }

    fn check_cluster(&self, kernel: &Kernel, shape: LaunchShape, size: Dim) -> Result<()> {
        let blocks = product(size);
        let too_large = |limit: u32| Error::limit(Code::InvalidClusterSize, "blocks per cluster", blocks, limit.into());
        if blocks == 0 {
            let help = "give all three sides, with 1 for those that are not used";
            return Err(misconfigured(format!("the cluster {} is empty", dimensions(size)), help));
        }
        if blocks > 1 && !self.model().has_clusters() {
            let help = "they need compute capability 9.0: try `--gpu h100`";
            return Err(misconfigured(format!("the {} has no clusters", self.model().name), help));
        }
        if !divides(size, shape.grid) {
            return Err(misconfigured(
                format!("the grid {} is no multiple of the cluster {}", dimensions(shape.grid), dimensions(size)),
                "the grid is counted in blocks: round each side up to a multiple of the cluster's",
            ));
        }
        if let Some(limit) = kernel.signature.bounds.max_cluster_blocks.filter(|&limit| blocks > limit.into()) {
            return Err(too_large(limit).help("the limit is the third number of the kernel's `__launch_bounds__`"));
        }
        if blocks > PORTABLE_CLUSTER_BLOCKS.into() && !self.allows_non_portable(kernel, shape) {
            return Err(too_large(PORTABLE_CLUSTER_BLOCKS).help(format!(
                "for up to {MAX_CLUSTER_BLOCKS}, opt in first: \
                 `cudaFuncSetAttribute({}, cudaFuncAttributeNonPortableClusterSizeAllowed, 1)`",
                kernel.name()
            )));
        }
        Ok(())
    }

    fn allows_non_portable(&self, kernel: &Kernel, shape: LaunchShape) -> bool {
        shape.cluster.allows_non_portable.unwrap_or(self.cluster_options(kernel).allows_non_portable)
    }

    fn fitting_clusters(&self, kernel: &Kernel, shape: LaunchShape, blocks: u64, blocks_per_sm: u32) -> u32 {
        let policy = match shape.cluster.policy {
            ClusterPolicy::Default => self.cluster_options(kernel).policy,
            policy => policy,
        };
        self.model().active_clusters(blocks.try_into().unwrap_or(u32::MAX), blocks_per_sm, policy)
    }

    /// How many blocks of a launch can be resident at once.
    pub(super) fn resident_blocks(
        &self,
        kernel: &Kernel,
        shape: LaunchShape,
        size: Option<Dim>,
        per_sm: u32,
    ) -> Result<u32> {
        let Some(blocks) = size.map(product).filter(|&blocks| blocks > 1) else { return Ok(per_sm * self.model().sms) };
        if blocks > MAX_CLUSTER_BLOCKS.into() {
            let error = Error::limit(Code::InvalidClusterSize, "blocks per cluster", blocks, MAX_CLUSTER_BLOCKS.into());
            return Err(error.help("use smaller clusters"));
        }
        match self.fitting_clusters(kernel, shape, blocks, per_sm) {
            0 => Err(misconfigured(format!("no cluster of {blocks} blocks fits on the {}", self.model().name), "")
                .remedy(report::Remedy::ShrinkCluster)),
            clusters => Ok(clusters * blocks as u32),
        }
    }

    /// The blocks that an SM has room for. Unlike a launch, a question about clusters overlooks `__launch_bounds__`.
    fn room_per_sm(&self, kernel: &Kernel, shape: LaunchShape) -> Result<u32> {
        require(shape.blocks() > 0 && shape.block_threads() > 0, "the grid or the block is empty")?;
        let threads = shape.block_threads();
        let shared = shape.dynamic_shared_bytes;
        if threads > MAX_THREADS_PER_BLOCK.into() || shared > self.max_dynamic_shared_bytes(kernel).into() {
            return Ok(0);
        }
        Ok(self.occupancy(kernel, threads as u32, shared as u32, self.registers(kernel)).blocks_per_sm)
    }

    /// `cudaOccupancyMaxActiveClusters`
    pub fn active_clusters(&self, kernel: &Kernel, shape: LaunchShape) -> Result<u32> {
        let shape = self.in_blocks(kernel, shape);
        let per_sm = self.room_per_sm(kernel, shape)?;
        let size = self.cluster_size(kernel, shape)?;
        Ok(size.map_or(0, |size| self.fitting_clusters(kernel, shape, product(size), per_sm)))
    }

    /// `cudaOccupancyMaxPotentialClusterSize`, which overlooks the size that the launch or the kernel names.
    pub fn largest_cluster(&self, kernel: &Kernel, shape: LaunchShape) -> Result<u32> {
        let shape = self.in_blocks(kernel, shape);
        let per_sm = self.room_per_sm(kernel, shape)?;
        let limit = match (self.model().has_clusters(), self.allows_non_portable(kernel, shape)) {
            (false, _) => 1,
            (true, false) => PORTABLE_CLUSTER_BLOCKS,
            (true, true) => MAX_CLUSTER_BLOCKS,
        };
        Ok((1..=limit).rfind(|&blocks| self.fitting_clusters(kernel, shape, blocks.into(), per_sm) > 0).unwrap_or(0))
    }

    /// The same launch with other attributes, for a graph's node.
    pub fn with_clusters(&self, launch: &Launch, cluster: ClusterRequest) -> Result<Arc<Launch>> {
        let shape = LaunchShape { cluster, ..launch.asked };
        self.on(launch.device)?.plan_node_launch(None, &launch.kernel, shape, launch.parameters.clone())
    }

    /// A node keeps its clusters when it is given new parameters.
    pub(crate) fn keeping_clusters(&self, former: &Work, action: &NodeAction) -> Result<NodeAction> {
        if let (Work::Launch(former), NodeAction::Task(task @ Task { work: Work::Launch(launch), .. })) =
            (former, action)
            && former.asked.cluster != ClusterRequest::default()
            && launch.asked.cluster == ClusterRequest::default()
        {
            let work = Work::Launch(self.with_clusters(launch, former.asked.cluster)?);
            return Ok(NodeAction::Task(Task { work, ..task.clone() }));
        }
        Ok(action.clone())
    }
}
