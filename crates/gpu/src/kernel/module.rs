//! Linked device code, and its variables on each device.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use ir::{GlobalId, Space};
use rustc_hash::FxHashMap;
use toolkit::CacheKey;

use super::lowering::LoweredKernel;
use crate::sync::lock;
use crate::{
    Allocation, AllocationRequest, Call, Code, DeviceId, Doomed, Error, HostSite, Kernel, MemoryKind, Mistake, Result,
};

/// The oldest architecture that CUDA 13 compiles for. Older devices take its code too.
const OLDEST_ARCHITECTURE: u32 = 75;
/// Under `-G`, a kernel's registers depend on the debug information and on the other callers of its functions, so an
/// excerpt takes fewer. Up to this many bytes, the whole module takes `ptxas` about two seconds.
const SMALL_DEBUG_MODULE: usize = 2 << 20;

/// The PTX of one source file.
#[derive(Clone, Debug)]
pub struct PtxSource {
    pub ptx: String,
    /// The options that it was to be assembled with, which can change its registers.
    pub build_options: String,
}

impl PtxSource {
    /// Takes the best PTX for `architecture` (80 for `sm_80`) from a fat binary, or from text.
    pub fn from_image(image: &[u8], architecture: u32) -> Result<PtxSource> {
        let ptx = ptx::fatbin::extract_ptx(image, architecture).map_err(|error| {
            let code = if error == ptx::fatbin::Error::NoPtx {
                Code::NoKernelImageForDevice
            } else {
                Code::InvalidKernelImage
            };
            let is_ours = !matches!(error, ptx::fatbin::Error::Damaged(_));
            Error::new(code, if is_ours { Mistake::Unsupported } else { Mistake::Argument }, error.to_string())
        })?;
        Ok(PtxSource { ptx, build_options: ptx::fatbin::assembler_options(image, architecture) })
    }
}

pub struct Module {
    pub(super) program: ir::Program,
    units: Vec<ModuleUnit>,
    placed: Mutex<PlacedVariables>,
    /// By their names in the PTX, those that are in use.
    pub(super) kernels: Mutex<FxHashMap<Arc<str>, Weak<Kernel>>>,
    pub(super) lowered: Mutex<FxHashMap<Arc<str>, Arc<OnceLock<LoweredKernel>>>>,
    digest: OnceLock<CacheKey>,
    unloaded_at: OnceLock<HostSite>,
}

struct ModuleUnit {
    ptx: Arc<ptx::Module>,
    build_options: String,
    resources: OnceLock<Result<toolkit::KernelResources, String>>,
}

impl ModuleUnit {
    /// A small module is assembled once for all its kernels. Of a large one, few kernels are ever asked about.
    fn resources(&self, kernel: &str, architecture: u32) -> Result<toolkit::KernelResources, String> {
        let assemble = |ptx: &str| {
            toolkit::kernel_resources(ptx, architecture, &self.build_options).map_err(|error| error.to_string())
        };
        let small = if self.ptx.debug { SMALL_DEBUG_MODULE } else { toolkit::SMALL_MODULE };
        if self.ptx.text().len() > small {
            return assemble(&self.ptx.excerpt(kernel));
        }
        self.resources.get_or_init(|| assemble(self.ptx.text())).clone()
    }
}

#[derive(Default)]
struct PlacedVariables {
    instances: FxHashMap<DeviceId, Arc<Instance>>,
    /// All devices share these.
    managed: FxHashMap<GlobalId, Arc<Allocation>>,
    /// The addresses that a saved launch needs them at.
    pinned: FxHashMap<GlobalId, Range<u64>>,
}

/// A module's variables on one device, by [`GlobalId`].
#[derive(Debug)]
pub(crate) struct Instance {
    generation: u64,
    variables: Vec<Arc<Allocation>>,
    pub addresses: Vec<u64>,
}

impl Module {
    pub fn program(&self) -> &ir::Program {
        &self.program
    }

    /// The call that unloaded it. A graph may still hold its kernels.
    pub fn unloaded_at(&self) -> Option<&HostSite> {
        self.unloaded_at.get()
    }

    /// Of all its `__constant__` variables.
    pub fn constant_bytes(&self) -> u64 {
        self.program.globals().iter().filter(|global| global.space == Space::Constant).map(|global| global.bytes).sum()
    }

    pub(crate) fn sources(&self) -> Vec<saved::SavedSource> {
        let source = |unit: &ModuleUnit| saved::SavedSource {
            ptx: unit.ptx.text().into(),
            build_options: unit.build_options.clone(),
        };
        self.units.iter().map(source).collect()
    }

    /// Must come before its variables are placed.
    pub(crate) fn pin_variable(&self, name: &str, addresses: Range<u64>) {
        lock(&self.placed).pinned.extend(self.program.find_global(name).map(|id| (id, addresses)));
    }

    /// Of its PTX and the options for that.
    pub(super) fn digest(&self) -> CacheKey {
        let texts = self.units.iter().flat_map(|unit| [unit.ptx.text(), &unit.build_options]);
        *self.digest.get_or_init(|| CacheKey::of(texts.collect::<Vec<_>>()))
    }

    pub(super) fn text_bytes(&self) -> usize {
        self.units.iter().map(|unit| unit.ptx.text().len()).sum()
    }

    /// What `ptxas` says of a kernel, or why it cannot be asked.
    pub(super) fn resources(
        &self,
        kernel: &ir::KernelSignature,
        architecture: u32,
    ) -> Result<toolkit::Resources, String> {
        let all = self.unit_of(kernel)?.resources(&kernel.name, architecture)?;
        all.get(&*kernel.name).copied().ok_or_else(|| "`ptxas` does not list the kernel".to_owned())
    }

    pub(super) fn spills(
        &self,
        kernel: &ir::KernelSignature,
        architecture: u32,
        progress: &dyn toolkit::Progress,
    ) -> Result<Vec<toolkit::SpillingBlock>, String> {
        let ModuleUnit { ptx, build_options, .. } = self.unit_of(kernel)?;
        toolkit::kernel_spills(ptx.text(), &kernel.name, architecture, build_options, progress)
            .map_err(|error| error.to_string())
    }

    fn unit_of(&self, kernel: &ir::KernelSignature) -> Result<&ModuleUnit, &'static str> {
        let unit = self.units.iter().find(|unit| Arc::ptr_eq(&unit.ptx, self.program.module_of(kernel)));
        unit.ok_or("the kernel is not of this module")
    }
}

impl Call<'_> {
    /// Parses and links device code. Its kernels are prepared in the background, and its variables placed when they
    /// are first needed.
    pub fn load(&self, sources: Vec<PtxSource>) -> Result<Arc<Module>> {
        let invalid =
            |error: &dyn std::fmt::Display| Code::InvalidPtx.because(format!("the PTX is not valid: {error}"));
        let mut units = Vec::new();
        for PtxSource { ptx, build_options } in sources {
            if is_device_runtime(&ptx) {
                continue;
            }
            let mut ptx = ptx::Module::parse(ptx).map_err(|error| match error.is_past_limit {
                true => Error::new(Code::InvalidPtx, Mistake::Unsupported, error.to_string()),
                false => invalid(&error),
            })?;
            ptx.fusing_is_off = ptx::fatbin::turns_fusing_off(&build_options);
            let wanted = ptx.architecture;
            let present = self.model().sm_version();
            if wanted > present.max(OLDEST_ARCHITECTURE) {
                return Err(Code::NoKernelImageForDevice
                    .because(format!("the code is for sm_{wanted}, and the {} is sm_{present}", self.model().name))
                    .help(format!("compile with `-arch=sm_{present}`, or choose a newer device with `--gpu`")));
            }
            units.push(ModuleUnit { ptx: Arc::new(ptx), build_options, resources: OnceLock::new() });
        }
        let program =
            ir::Program::link(units.iter().map(|unit| unit.ptx.clone()).collect()).map_err(|error| invalid(&error))?;
        let module = Arc::new(Module {
            program,
            units,
            placed: Mutex::default(),
            kernels: Mutex::default(),
            lowered: Mutex::default(),
            digest: OnceLock::new(),
            unloaded_at: OnceLock::new(),
        });
        self.shared.prepare_ahead(&module);
        Ok(module)
    }

    /// The variable with this name in the PTX, on the current device.
    pub fn variable(&self, module: &Module, name: &str) -> Result<Arc<Allocation>> {
        let id = module.program.find_global(name);
        let id = id.ok_or_else(|| Code::SymbolNotFound.because(format!("the device code has no variable `{name}`")))?;
        Ok(self.instance(module)?.variables[id.index()].clone())
    }

    /// Waits for the devices that have the module's variables, and frees those.
    pub fn unload(&self, module: &Module) -> Result<()> {
        lock(&self.shared.child_kernels).retain(|kernel| !std::ptr::eq(&**kernel.module(), module));
        let placed = std::mem::take(&mut *lock(&module.placed));
        placed.instances.keys().try_for_each(|device| self.on(*device)?.synchronize_implicitly())?;
        self.announce_destruction(Doomed::Module(module));
        module.unloaded_at.get_or_init(|| self.site());
        for variable in placed.instances.values().flat_map(|instance| &instance.variables) {
            self.shared.release(variable, &self.site());
        }
        Ok(())
    }

    pub(crate) fn instance(&self, module: &Module) -> Result<Arc<Instance>> {
        let generation = self.shared.devices[self.device].generation.load(Ordering::Relaxed);
        let mut placed = lock(&module.placed);
        if let Some(instance) = placed.instances.get(&self.device).filter(|instance| instance.generation == generation)
        {
            return Ok(instance.clone());
        }
        let mut variables = Vec::new();
        let mut fresh = Vec::new();
        for (id, global) in module.program.globals().iter_enumerated() {
            if let Some(shared) = placed.managed.get(&id) {
                variables.push(shared.clone());
                continue;
            }
            let request = AllocationRequest { restores: placed.pinned.get(&id).cloned(), ..request_for(global) };
            let backed = self.shared.allocate_unannounced(None, request, self.device, HostSite::default());
            let backed = backed.inspect_err(|_| self.shared.withdraw(fresh.iter().map(|(_, backed)| backed)))?;
            variables.push(backed.allocation.clone());
            fresh.push((id, backed));
        }
        let addresses: Vec<_> = variables.iter().map(|variable| variable.address).collect();
        for (id, backed) in fresh {
            let bytes = module.program.initial_bytes(id, |target| addresses[target.index()]);
            let length = bytes.len().min(backed.allocation.size as usize);
            // SAFETY: the storage is new, so nobody else uses it, and holds at least `size` bytes.
            unsafe { backed.storage.bytes().copy_from_nonoverlapping(bytes.as_ptr(), length) };
            self.shared.observe(|observer| observer.allocated(&backed.allocation));
            if backed.allocation.kind == MemoryKind::ManagedVariable {
                placed.managed.insert(id, backed.allocation);
            }
        }
        let instance = Arc::new(Instance { generation, variables, addresses });
        placed.instances.insert(self.device, instance.clone());
        Ok(instance)
    }
}

/// Whether this is the toolkit's `cudadevrt`, which a device link adds and whose place [`crate::nested`] takes.
pub fn is_device_runtime(ptx: &str) -> bool {
    let mut heads = ptx.match_indices(" __cudaCDP2LaunchDeviceV2").filter_map(|(at, _)| ptx[..at].lines().next_back());
    heads.any(|head| head.contains(".func") && !head.contains(".extern"))
}

fn request_for(global: &ir::Global) -> AllocationRequest {
    let kind = match global.space {
        Space::Constant => MemoryKind::Constant,
        _ if global.managed => MemoryKind::ManagedVariable,
        _ => MemoryKind::Variable,
    };
    AllocationRequest { name: Some(report::demangle(&global.name)), ..AllocationRequest::new(kind, global.bytes) }
}
