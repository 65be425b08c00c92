//! A launch as a debugger has it: one that can be run again at will, before, during and after its real run.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use engine::{RegionKind, Texture};
use ir::probes::Probes;
use rustc_hash::FxHashMap;

use crate::platform::SharedPlatform;
use crate::sync::{lock, read};
use crate::{Allocation, Launch, OperationId, Reach, Running};

/// Any method may block for as long as the user looks.
pub trait Debugger: Send + Sync {
    /// The launch is about to run.
    fn launching(&self, launch: &Arc<KeptLaunch>);

    /// One of its CPU threads has run so many more warp instructions.
    fn proceeding(&self, launch: &Arc<KeptLaunch>, instructions: u64);

    /// It has ended, and its findings are recorded.
    fn launched(&self, launch: &Arc<KeptLaunch>);

    /// The program is ending.
    fn exiting(&self);
}

pub struct KeptLaunch {
    pub launch: Arc<Launch>,
    /// As [`Running::context`] gives it.
    pub context: String,
    /// Without the parameters and variables, which `launch` has.
    plan: engine::Launch<'static>,
    shared_layout: ir::SharedLayout,
    root: OperationId,
    shared: Weak<SharedPlatform>,
    /// By their first address. Each is copied before the launch first touches it.
    originals: Mutex<BTreeMap<u64, Arc<Original>>>,
    textures: Mutex<FxHashMap<u64, Arc<dyn Texture>>>,
}

/// Memory as it was before the launch.
pub struct Original {
    pub allocation: Arc<Allocation>,
    pub addresses: Range<u64>,
    pub kind: RegionKind,
    /// None if the host had no room for them.
    pub bytes: Option<Vec<u8>>,
    pub uninitialised: Vec<Range<u64>>,
}

impl KeptLaunch {
    pub(super) fn new(running: &Running<'_>, launch: &Arc<Launch>, plan: &engine::Launch<'_>) -> KeptLaunch {
        let kept = KeptLaunch {
            launch: launch.clone(),
            context: running.context(),
            plan: engine::Launch { parameters: &[], globals: &[], ..*plan },
            shared_layout: running.shared_layout(),
            root: running.operation.root(),
            shared: Arc::downgrade(running.shared),
            originals: Mutex::default(),
            textures: Mutex::default(),
        };
        // The user may ask of these when the program has freed them, even if no thread has touched them.
        saved::words(&launch.parameters).for_each(|address| _ = kept.original(address));
        kept
    }

    pub fn plan(&self) -> engine::Launch<'_> {
        engine::Launch { parameters: &self.launch.parameters, globals: self.launch.variable_addresses(), ..self.plan }
    }

    /// The memory that the launch can reach around `address`.
    pub fn original(&self, address: u64) -> Option<Arc<Original>> {
        let mut originals = lock(&self.originals);
        let below = originals.range(..=address).next_back().map(|(_, original)| original);
        if let Some(known) = below.filter(|known| known.addresses.contains(&address)) {
            return Some(known.clone());
        }
        let original = Arc::new(self.copy(address).filter(|original| original.addresses.contains(&address))?);
        originals.insert(original.addresses.start, original.clone());
        Some(original)
    }

    fn copy(&self, address: u64) -> Option<Original> {
        let shared = self.shared.upgrade()?;
        let backed = read(&shared.memory).at(address).filter(|entry| entry.live)?.backed()?;
        let allocation = backed.allocation.clone();
        let Reach { addresses, is_writable } = shared.reach(self.launch.device, &allocation, address)?;
        let kind = if is_writable { RegionKind::Global } else { RegionKind::Constant };
        if !addresses.contains(&address) {
            return None;
        }
        let length = (addresses.end - addresses.start) as usize;
        let mut bytes = bytemuck::allocation::try_zeroed_vec(length).ok();
        if let Some(bytes) = &mut bytes {
            // SAFETY: the storage has these bytes, and `backed` keeps it.
            copy_sparingly(unsafe { std::slice::from_raw_parts(backed.pointer(addresses.start), length) }, bytes);
        }
        let observer = shared.observer.as_ref();
        let uninitialised = observer.map(|it| it.uninitialised(&allocation, addresses.clone())).unwrap_or_default();
        Some(Original { allocation, addresses, kind, bytes, uninitialised })
    }

    pub fn shared_layout(&self) -> ir::SharedLayout {
        self.shared_layout.clone()
    }

    pub fn texture(&self, handle: u64) -> Option<Arc<dyn Texture>> {
        let mut textures = lock(&self.textures);
        if let Some(known) = textures.get(&handle) {
            return Some(known.clone());
        }
        let texture = self.shared.upgrade()?.texture(handle, self.launch.device, self.root)?;
        textures.insert(handle, texture.clone());
        Some(texture)
    }

    /// The kernel before any pass.
    pub fn lower_with_probes(&self) -> (ir::Kernel, Probes) {
        let kernel = &self.launch.kernel;
        let (mut code, probes) = kernel.module().program().lower_with_probes(kernel.signature());
        if let Some(shared) = self.shared.upgrade() {
            code.sites.attribute(|file| shared.symbols.authorship.of(file));
        }
        (code, probes)
    }

    /// Makes that ready to run, with shared memory laid out as in the real run. `form` must tell what has become of
    /// its probes, since machine code is remembered by that.
    pub fn for_engine(&self, mut code: ir::Kernel, form: &str) -> engine::Kernel {
        ir::passes::optimise(&mut code);
        let Some(shared) = self.shared.upgrade() else { return engine::Kernel::new(code, 0) };
        let kernel = &self.launch.kernel;
        shared.for_engine(kernel, code).with_origin(format!("{} probes {form}", kernel.module().digest()).into())
    }
}

/// `to` must be zero. Where `from` is too, its pages are left untouched, and so take neither memory nor time.
pub fn copy_sparingly(from: &[u8], to: &mut [u8]) {
    const PAGE: usize = 4096;
    for (from, to) in from.chunks(PAGE).zip(to.chunks_mut(PAGE)) {
        if from.iter().fold(0, |any, byte| any | byte) != 0 {
            to.copy_from_slice(from);
        }
    }
}
