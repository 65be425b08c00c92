//! Kernels: what they need, and what the program has set for them.

mod ahead;
mod cluster;
mod kept;
mod launch;
mod lowering;
mod module;
mod printing;
mod rehearsal;
mod rerun;
mod running;
mod snapshot;
mod tensors;
mod waiting;

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, Once, OnceLock, Weak};

use hardware::{BlockResources, MAX_THREADS_PER_BLOCK, Occupancy, WARP_SIZE};

pub use cluster::{ClusterOptions, ClusterRequest};
pub use kept::{Debugger, KeptLaunch, Original, copy_sparingly};
pub use launch::{Launch, LaunchShape};
use lowering::{LoweredKernel, Rewritten};
pub use module::{Module, PtxSource, is_device_runtime};
pub use running::Running;
pub use snapshot::Snapshot;
pub use tensors::{KnownTensor, Language, LaunchTensors};

use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::{Call, Code, Error, Result, require};

/// Without an observer, this many launches of each kernel know their call site.
const LAUNCHES_WITH_SITE: u32 = 256;
/// What a kernel is taken to need when `ptxas` cannot be asked.
const ASSUMED_REGISTERS: u32 = 32;

pub struct Kernel {
    module: Arc<Module>,
    signature: ir::KernelSignature,
    name: String,
    observed: bool,
    architecture: u32,
    /// The module keeps it too.
    lowered: Arc<OnceLock<LoweredKernel>>,
    /// None if no observer rewrites it.
    rewritten: OnceLock<Option<Rewritten>>,
    resources: OnceLock<Result<toolkit::Resources, String>>,
    /// For each device.
    options: Mutex<Vec<KernelOptions>>,
    sites_left: AtomicU32,
    printed_ir: Once,
}

/// What `cudaFuncSetAttribute` sets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelOptions {
    /// By default, what static shared memory leaves of 48 KiB.
    pub max_dynamic_shared_bytes: Option<u32>,
    /// In percent.
    pub preferred_carveout: Option<u32>,
    pub cluster: ClusterOptions,
}

impl Kernel {
    /// As it is launched in the source: `reduce<float>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn signature(&self) -> &ir::KernelSignature {
        &self.signature
    }

    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// The PTX module that defines it.
    pub fn ptx(&self) -> &ptx::Module {
        self.module.program.module_of(&self.signature)
    }

    /// Whether there is an observer, and `--kernel` does not leave this kernel out.
    pub fn is_observed(&self) -> bool {
        self.observed
    }

    /// Registers, stack and spills from the real `ptxas`, or why it cannot be asked. The first call may take a while.
    pub fn resources(&self) -> Result<toolkit::Resources, String> {
        self.resources.get_or_init(|| self.module.resources(&self.signature, self.architecture)).clone()
    }

    /// What `ptxas` makes of it with at most so many registers. Each call may take a second or more.
    pub fn resources_within(&self, registers: u32) -> Option<toolkit::Resources> {
        let name = &*self.signature.name;
        let all = toolkit::kernel_resources_within(&self.ptx().excerpt(name), self.architecture, registers).ok()?;
        all.get(name).copied()
    }

    /// Where its machine code spills, or why that cannot be told. Each call may take a second or more.
    pub fn spills(&self, progress: &dyn toolkit::Progress) -> Result<Vec<toolkit::SpillingBlock>, String> {
        self.module.spills(&self.signature, self.architecture, progress)
    }

    /// The most threads that `__launch_bounds__` allows in a block.
    fn bound_threads(&self) -> u32 {
        let bound = self.signature.bounds.max_block.or(self.signature.bounds.required_block);
        bound.map_or(u32::MAX, |sides| sides.into_iter().fold(1, u32::saturating_mul)).min(MAX_THREADS_PER_BLOCK)
    }

    pub(crate) fn deserves_site(&self) -> bool {
        self.sites_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1)).is_ok()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel({})", self.name)
    }
}

impl SharedPlatform {
    fn new_kernel(&self, module: &Arc<Module>, signature: &ir::KernelSignature) -> Kernel {
        let name = report::kernel_name(&signature.name);
        let wanted = self.observed_kernels.as_ref().is_none_or(|pattern| pattern.is_match(&name));
        Kernel {
            module: module.clone(),
            signature: signature.clone(),
            name,
            observed: wanted && self.observer.is_some(),
            architecture: self.model.sm_version(),
            lowered: lock(&module.lowered).entry(signature.name.clone()).or_default().clone(),
            rewritten: OnceLock::new(),
            printed_ir: Once::new(),
            resources: OnceLock::new(),
            options: Mutex::new(vec![KernelOptions::default(); self.devices.len()]),
            sites_left: AtomicU32::new(LAUNCHES_WITH_SITE),
        }
    }
}

impl Call<'_> {
    /// The kernel with this name in the PTX. Keep it: its options go with it.
    pub fn kernel(&self, module: &Arc<Module>, symbol: &str) -> Result<Arc<Kernel>> {
        let mut known = lock(&module.kernels);
        if let Some(kernel) = known.get(symbol).and_then(Weak::upgrade) {
            return Ok(kernel);
        }
        let signature = module.program.find_kernel(symbol);
        let signature = signature
            .ok_or_else(|| Code::SymbolNotFound.because(format!("the device code has no kernel `{symbol}`")))?;
        let kernel = Arc::new(self.shared.new_kernel(module, signature));
        known.insert(kernel.signature.name.clone(), Arc::downgrade(&kernel));
        Ok(kernel)
    }

    /// The kernel that device code means by this address. It is kept until its module is unloaded.
    pub(crate) fn kernel_at(&self, module: &Arc<Module>, pointer: u64) -> Option<Arc<Kernel>> {
        let kernel = self.kernel(module, &module.program.kernel_at(pointer)?.name).ok()?;
        let mut kept = lock(&self.shared.child_kernels);
        if !kept.iter().any(|other| Arc::ptr_eq(other, &kernel)) {
            kept.push(kernel.clone());
        }
        Some(kernel)
    }

    pub fn kernel_options(&self, kernel: &Kernel) -> KernelOptions {
        lock(&kernel.options)[self.device]
    }

    pub fn static_shared_bytes(&self, kernel: &Kernel) -> u32 {
        self.shared.plain(kernel).ir().static_shared_bytes()
    }

    pub fn max_dynamic_shared_bytes(&self, kernel: &Kernel) -> u32 {
        let by_default = hardware::DEFAULT_SHARED_PER_BLOCK.saturating_sub(self.static_shared_bytes(kernel));
        self.kernel_options(kernel).max_dynamic_shared_bytes.unwrap_or(by_default)
    }

    pub fn set_max_dynamic_shared_bytes(&self, kernel: &Kernel, bytes: u32) -> Result<()> {
        let asked = u64::from(bytes) + u64::from(self.static_shared_bytes(kernel));
        let limit = self.model().shared_per_block_optin();
        if asked > limit.into() {
            return Err(Error::limit(
                Code::InvalidValue,
                "bytes of static and dynamic shared memory",
                asked,
                limit.into(),
            )
            .help("`cudaDevAttrMaxSharedMemoryPerBlockOptin` gives the device's limit"));
        }
        lock(&kernel.options)[self.device].max_dynamic_shared_bytes = Some(bytes);
        Ok(())
    }

    pub fn set_preferred_carveout(&self, kernel: &Kernel, percent: Option<u32>) -> Result<()> {
        require(percent.is_none_or(|percent| percent <= 100), "the carve-out is not a percentage")?;
        lock(&kernel.options)[self.device].preferred_carveout = percent;
        Ok(())
    }

    /// Registers per thread. The user is told if that is a guess.
    pub fn registers(&self, kernel: &Kernel) -> u32 {
        kernel.resources().map(|resources| resources.registers).unwrap_or_else(|reason| {
            let notice = format!(
                "kernels are taken to use {ASSUMED_REGISTERS} registers, since `ptxas` could not be asked: {reason}"
            );
            self.shared.assumed_registers.call_once(|| self.shared.recorder.notice(notice));
            ASSUMED_REGISTERS
        })
    }

    /// The largest block that the kernel's bounds and registers allow.
    pub fn max_threads(&self, kernel: &Kernel) -> u32 {
        let registers = self.registers(kernel);
        let fits = |&threads: &u32| {
            self.model().occupancy(BlockResources { threads, registers, ..Default::default() }).blocks_per_sm > 0
        };
        let sizes = (1..=MAX_THREADS_PER_BLOCK / WARP_SIZE).rev().map(|warps| warps * WARP_SIZE);
        sizes.into_iter().find(fits).unwrap_or(0).min(kernel.bound_threads())
    }

    /// How many blocks of this size an SM holds: none if they could not be launched.
    pub fn blocks_per_sm(&self, kernel: &Kernel, threads: u32, dynamic_shared_bytes: u64) -> u32 {
        if threads > kernel.bound_threads() || dynamic_shared_bytes > self.max_dynamic_shared_bytes(kernel).into() {
            return 0;
        }
        self.occupancy(kernel, threads, dynamic_shared_bytes as u32, self.registers(kernel)).blocks_per_sm
    }

    fn occupancy(&self, kernel: &Kernel, threads: u32, dynamic_shared_bytes: u32, registers: u32) -> Occupancy {
        self.model().occupancy(BlockResources {
            threads,
            registers,
            shared_bytes: self.static_shared_bytes(kernel).saturating_add(dynamic_shared_bytes),
            preferred_carveout: self.kernel_options(kernel).preferred_carveout,
        })
    }
}
