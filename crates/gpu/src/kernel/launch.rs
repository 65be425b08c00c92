//! A launch, checked against the limits of the device model.

use std::fmt;
use std::sync::Arc;

use engine::Dim;
use hardware::{MAX_BLOCK_DIM, MAX_GRID_DIM, MAX_REGISTERS_PER_BLOCK, MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK};
use report::Remedy;
use report::text::dimensions;

use super::module::Instance;
use crate::{Call, ClusterRequest, Code, DeviceId, Error, Kernel, LaunchTensors, Result, StreamId, Work, require};

/// What stands between `<<<` and `>>>`, but for the stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaunchShape {
    pub grid: Dim,
    pub block: Dim,
    pub dynamic_shared_bytes: u64,
    /// All blocks are resident at once, and may synchronise.
    pub cooperative: bool,
    pub cluster: ClusterRequest,
}

impl LaunchShape {
    pub fn new(grid: Dim, block: Dim) -> LaunchShape {
        LaunchShape { grid, block, dynamic_shared_bytes: 0, cooperative: false, cluster: ClusterRequest::default() }
    }

    pub fn blocks(&self) -> u64 {
        product(self.grid)
    }

    pub fn block_threads(&self) -> u64 {
        product(self.block)
    }

    fn check_sides(&self) -> Result<()> {
        let refuse = |what: &str, asked: u32, limit: u32| {
            Error::limit(Code::InvalidConfiguration, what, asked.into(), limit.into())
        };
        for (name, sides) in [("grid", self.grid), ("block", self.block)] {
            if sides.contains(&0) {
                let error = Code::InvalidConfiguration.because(format!("the {name} {} is empty", dimensions(sides)));
                let help =
                    "round the number of blocks up, as in `(n + 255) / 256`, and skip the launch when there is no work";
                return Err(error.help(help));
            }
        }
        if self.block_threads() > MAX_THREADS_PER_BLOCK.into() {
            let error = Error::limit(
                Code::InvalidConfiguration,
                "threads per block",
                self.block_threads(),
                MAX_THREADS_PER_BLOCK.into(),
            );
            return Err(error.remedy(Remedy::ShrinkBlock));
        }
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            if self.block[axis] > MAX_BLOCK_DIM[axis] {
                return Err(refuse(&format!("threads along {name}"), self.block[axis], MAX_BLOCK_DIM[axis])
                    .help("put the long side of the block in x"));
            }
            if self.grid[axis] > MAX_GRID_DIM[axis] {
                let error = refuse(&format!("blocks along {name}"), self.grid[axis], MAX_GRID_DIM[axis]);
                return Err(error.help("put the long side of the grid in x, or let each block loop over several parts"));
            }
        }
        Ok(())
    }
}

pub(super) fn product(sides: Dim) -> u64 {
    sides.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

#[derive(Debug)]
pub struct Launch {
    pub kernel: Arc<Kernel>,
    pub device: DeviceId,
    /// As it runs, with the grid in blocks.
    pub shape: LaunchShape,
    /// As the program gave it. The two differ only for a kernel with `__block_size__`.
    pub asked: LaunchShape,
    /// In blocks, if the launch or the kernel names a size.
    pub cluster: Option<Dim>,
    /// The kernel's parameter space.
    pub parameters: Vec<u8>,
    pub static_shared_bytes: u32,
    /// In percent.
    pub preferred_carveout: Option<u32>,
    /// Only under `check`, for a launch from PyTorch.
    pub tensors: Option<Box<LaunchTensors>>,
    pub(super) resident_blocks: u32,
    pub(super) instance: Arc<Instance>,
}

impl Launch {
    /// By [`ir::GlobalId`].
    pub(crate) fn variable_addresses(&self) -> &[u64] {
        &self.instance.addresses
    }

    /// Under `--blocks`. The blocks of a cluster, or of a cooperative launch, cannot do without each other.
    pub(crate) fn blocks_to_run(&self, most: Option<u64>) -> u64 {
        let together = self.cluster.map_or(1, product);
        let most = most.filter(|_| !self.shape.cooperative).and_then(|most| most.checked_next_multiple_of(together));
        self.shape.blocks().min(most.unwrap_or(u64::MAX))
    }
}

/// `sum<<<(4,1,1), (256,1,1)>>>`
impl fmt::Display for Launch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LaunchShape { grid, block, dynamic_shared_bytes, .. } = self.shape;
        let shared = if dynamic_shared_bytes > 0 { format!(", {dynamic_shared_bytes}") } else { String::new() };
        write!(formatter, "{}<<<{}, {}{shared}>>>", self.kernel.name(), dimensions(grid), dimensions(block))
    }
}

impl Call<'_> {
    /// `parameters` is the parameter space, laid out as [`Kernel::signature`] says.
    pub fn launch(
        &self,
        kernel: &Arc<Kernel>,
        shape: LaunchShape,
        parameters: Vec<u8>,
        stream: StreamId,
    ) -> Result<()> {
        self.enqueue(stream, Work::Launch(self.plan_launch(kernel, shape, parameters)?))
    }

    /// Checks a launch.
    pub fn plan_launch(&self, kernel: &Arc<Kernel>, shape: LaunchShape, parameters: Vec<u8>) -> Result<Arc<Launch>> {
        self.plan_launch_on(None, kernel, shape, parameters)
    }

    /// The same with what a framework knows of the memory that the kernel is given.
    pub fn plan_launch_on(
        &self,
        tensors: Option<Box<LaunchTensors>>,
        kernel: &Arc<Kernel>,
        shape: LaunchShape,
        parameters: Vec<u8>,
    ) -> Result<Arc<Launch>> {
        let launch = self.plan_node_launch(tensors, kernel, shape, parameters)?;
        launch.require_cluster_if_declared().map(|()| launch)
    }

    /// The same for a graph's node, which may be given its clusters later.
    pub fn plan_node_launch(
        &self,
        tensors: Option<Box<LaunchTensors>>,
        kernel: &Arc<Kernel>,
        asked: LaunchShape,
        parameters: Vec<u8>,
    ) -> Result<Arc<Launch>> {
        self.ensure_usable()?;
        let shape = self.in_blocks(kernel, asked);
        require(
            parameters.len() == kernel.signature.parameter_bytes as usize,
            "the arguments do not fill the kernel's parameters",
        )?;
        shape.check_sides()?;
        self.check_bounds(kernel, shape)?;
        self.check_shared(kernel, shape)?;
        self.check_local(kernel)?;
        let registers = self.check_registers(kernel, shape)?;
        let occupancy =
            self.occupancy(kernel, shape.block_threads() as u32, shape.dynamic_shared_bytes as u32, registers);
        let cluster = self.cluster_size(kernel, shape)?;
        let resident_blocks = self.resident_blocks(kernel, shape, cluster, occupancy.blocks_per_sm.max(1))?;
        if shape.cooperative && shape.blocks() > resident_blocks.into() {
            let error =
                Error::limit(Code::CooperativeLaunchTooLarge, "blocks at once", shape.blocks(), resident_blocks.into());
            return Err(error.remedy(Remedy::ShrinkCooperativeGrid));
        }
        Ok(Arc::new(Launch {
            kernel: kernel.clone(),
            device: self.device,
            shape,
            asked,
            cluster,
            parameters,
            static_shared_bytes: self.static_shared_bytes(kernel),
            preferred_carveout: self.kernel_options(kernel).preferred_carveout,
            tensors,
            resident_blocks,
            instance: self.instance(&kernel.module)?,
        }))
    }

    /// [`Call::blocks_per_sm`] as CUDA's occupancy calls have it: they overlook `__launch_bounds__`.
    pub fn blocks_per_sm_unbounded(&self, kernel: &Kernel, threads: u32, dynamic_shared_bytes: u64) -> u32 {
        if threads > MAX_THREADS_PER_BLOCK || dynamic_shared_bytes > self.max_dynamic_shared_bytes(kernel).into() {
            return 0;
        }
        self.occupancy(kernel, threads, dynamic_shared_bytes as u32, self.registers(kernel)).blocks_per_sm
    }

    fn check_bounds(&self, kernel: &Kernel, shape: LaunchShape) -> Result<()> {
        let bounds = &kernel.signature.bounds;
        if shape.block_threads() > kernel.bound_threads().into() {
            let error = Error::limit(
                Code::InvalidValue,
                "threads per block",
                shape.block_threads(),
                kernel.bound_threads().into(),
            );
            return Err(error.help("the limit is the kernel's `__launch_bounds__`: raise it, or use smaller blocks"));
        }
        match bounds.required_block.filter(|required| *required != shape.block) {
            Some(required) => Err(Error::invalid(format!("the kernel requires blocks of {}", dimensions(required)))),
            None => Ok(()),
        }
    }

    fn check_shared(&self, kernel: &Kernel, shape: LaunchShape) -> Result<()> {
        let asked = shape.dynamic_shared_bytes;
        let limit = u64::from(match self.shared_limit {
            Some(bytes) => bytes.saturating_sub(self.static_shared_bytes(kernel)),
            None => self.max_dynamic_shared_bytes(kernel),
        });
        if asked <= limit {
            return Ok(());
        }
        let most = self.model().shared_per_block_optin().saturating_sub(self.static_shared_bytes(kernel));
        let help = if asked <= most.into() {
            format!(
                "opt in first: `cudaFuncSetAttribute({}, cudaFuncAttributeMaxDynamicSharedMemorySize, {asked})`",
                kernel.name()
            )
        } else {
            format!("use smaller tiles: even with an opt-in, the {} gives this kernel {most} bytes", self.model().name)
        };
        Err(Error::limit(Code::InvalidValue, "bytes of dynamic shared memory", asked, limit).help(help))
    }

    fn check_local(&self, kernel: &Kernel) -> Result<()> {
        let asked = self.shared.lowered(kernel).largest_frame_bytes;
        let limit = hardware::MAX_LOCAL_PER_THREAD;
        if asked <= limit {
            return Ok(());
        }
        Err(Error::limit(Code::InvalidValue, "bytes of local memory per thread", asked.into(), limit.into())
            .remedy(Remedy::MoveLocalArray))
    }

    /// The registers per thread, or 0 where they cannot matter and `ptxas` need not be asked.
    ///
    /// A `-G` build takes far more than the program would otherwise, and is what `check` runs, so it gets no limit.
    fn check_registers(&self, kernel: &Kernel, shape: LaunchShape) -> Result<u32> {
        let threads = shape.block_threads() as u32;
        let always_fits = threads <= MAX_REGISTERS_PER_BLOCK / (MAX_REGISTERS_PER_THREAD + 1);
        if (always_fits && !shape.cooperative) || kernel.ptx().debug {
            return Ok(0);
        }
        let Ok(toolkit::Resources { registers, .. }) = kernel.resources() else { return Ok(0) };
        if self.occupancy(kernel, threads, 0, registers).blocks_per_sm > 0 {
            return Ok(registers);
        }
        let what = format!("threads per block at {registers} registers each");
        Err(Error::limit(Code::LaunchOutOfResources, &what, threads.into(), self.max_threads(kernel).into())
            .help(format!("use smaller blocks, or declare the kernel with `__launch_bounds__({threads})`")))
    }
}
