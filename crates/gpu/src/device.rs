//! What each device keeps for itself: its settings, its peers, and the fault that ended it.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, OnceLock};

use rustc_hash::FxHashMap;

use crate::memory::Account;
use crate::platform::SharedPlatform;
use crate::sync::{lock, read, write};
use crate::{Allocation, Call, Code, DeviceId, Error, MemoryKind, Result};

/// Values of `cudaLimit`.
const STACK_BYTES: u32 = 0;
const PRINTF_BYTES: u32 = 1;
const HEAP_BYTES: u32 = 2;
const PENDING_LAUNCHES: u32 = 4;
const L2_FETCH_BYTES: u32 = 5;
const PERSISTING_L2_BYTES: u32 = 6;
const SHARED_BYTES: u32 = 7;

/// What `cudaDeviceSetLimit` sets. Only the heap's size and the pending launches change what a kernel can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    pub stack_bytes: u64,
    pub printf_bytes: u64,
    pub heap_bytes: u64,
    pub pending_launches: u64,
    pub l2_fetch_bytes: u64,
    pub persisting_l2_bytes: u64,
}

impl Limits {
    /// By its number in `cudaLimit`.
    pub fn numbered(&mut self, which: u32) -> Result<&mut u64> {
        match which {
            STACK_BYTES => Ok(&mut self.stack_bytes),
            PRINTF_BYTES => Ok(&mut self.printf_bytes),
            HEAP_BYTES => Ok(&mut self.heap_bytes),
            PENDING_LAUNCHES => Ok(&mut self.pending_launches),
            L2_FETCH_BYTES => Ok(&mut self.l2_fetch_bytes),
            PERSISTING_L2_BYTES => Ok(&mut self.persisting_l2_bytes),
            _ => Err(Code::UnsupportedLimit.into()),
        }
    }
}

impl Default for Limits {
    fn default() -> Limits {
        Limits {
            stack_bytes: 1 << 10,
            printf_bytes: 1 << 20,
            heap_bytes: 8 << 20,
            pending_launches: 2048,
            l2_fetch_bytes: 64,
            persisting_l2_bytes: 0,
        }
    }
}

/// What a program may set in a context. A reset restores the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceOptions {
    pub limits: Limits,
    pub flags: u32,
    pub cache_preference: u32,
}

/// The options of a device's primary context, and of those that the program has created on it.
#[derive(Default)]
pub(crate) struct Contexts {
    primary: DeviceOptions,
    created: FxHashMap<u64, DeviceOptions>,
}

impl Contexts {
    /// Kernels do not know their context, so they are held to the most generous.
    pub fn greatest(&self, limit: impl Fn(&Limits) -> u64) -> u64 {
        self.created.values().map(|options| limit(&options.limits)).fold(limit(&self.primary.limits), u64::max)
    }
}

impl DeviceOptions {
    fn of(model: &hardware::DeviceModel) -> DeviceOptions {
        let limits = Limits {
            printf_bytes: 32 * u64::from(model.sms) * u64::from(model.threads_per_sm),
            persisting_l2_bytes: if model.sm_version() == 90 { model.l2_bytes() / 16 * 3 } else { 0 },
            ..Limits::default()
        };
        DeviceOptions { limits, ..DeviceOptions::default() }
    }
}

#[derive(Default)]
pub(crate) struct DeviceState {
    pub contexts: Mutex<Contexts>,
    /// The devices whose memory this one's kernels may use.
    peers: Mutex<Vec<DeviceId>>,
    /// Counts resets, after which modules need their variables again.
    pub generation: AtomicU64,
    /// The device clock, which runs only while kernels do.
    pub cycle: AtomicU64,
    /// The addresses of the texts that kernels have had from `cudaGetErrorString` and `cudaGetErrorName`.
    pub texts: Mutex<FxHashMap<&'static CStr, u64>>,
    /// One of its kernels has called `printf`.
    pub has_printed: AtomicBool,
    fault: OnceLock<Code>,
    /// Calls fail only once the host has waited. Whether the next call hears of a fault would otherwise be a race.
    fault_is_revealed: AtomicBool,
}

impl DeviceState {
    pub fn new(model: &hardware::DeviceModel) -> DeviceState {
        let contexts = Contexts { primary: DeviceOptions::of(model), ..Contexts::default() };
        DeviceState { contexts: contexts.into(), ..DeviceState::default() }
    }

    pub fn fail(&self, code: Code) {
        self.fault.get_or_init(|| code);
    }

    pub fn fault(&self) -> Option<Code> {
        self.fault.get().copied()
    }

    pub fn reveal_fault(&self) {
        if self.fault().is_some() {
            self.fault_is_revealed.store(true, Ordering::Relaxed);
        }
    }

    pub fn revealed_fault(&self) -> Option<Code> {
        self.fault().filter(|_| self.fault_is_revealed.load(Ordering::Relaxed))
    }
}

impl SharedPlatform {
    /// Whether work on the device may use the allocation, as far as peer access goes.
    pub(crate) fn may_reach(&self, device: DeviceId, allocation: &Allocation) -> bool {
        match allocation.kind {
            MemoryKind::HostPooled(pool) => lock(&self.pools).admits(pool, device),
            kind if allocation.device == device || kind.is_host_visible() => true,
            // Each mapping has access of its own.
            MemoryKind::Reserved => true,
            MemoryKind::Graph if allocation.accessible_from.contains(&device) => true,
            MemoryKind::Pooled(pool) => lock(&self.pools).admits(pool, device),
            _ => lock(&self.devices[device].peers).contains(&allocation.device),
        }
    }
}

impl Call<'_> {
    /// Reads or changes the context's options.
    pub fn options<T>(&self, with: impl FnOnce(&mut DeviceOptions) -> T) -> T {
        let Contexts { primary, created } = &mut *lock(&self.shared.devices[self.device].contexts);
        with(created.get_mut(&self.context).unwrap_or(primary))
    }

    /// Gives the call's context options of its own.
    pub fn open_context(&self) {
        lock(&self.shared.devices[self.device].contexts).created.insert(self.context, DeviceOptions::of(self.model()));
    }

    pub fn close_context(&self) {
        lock(&self.shared.devices[self.device].contexts).created.remove(&self.context);
    }

    pub(crate) fn pending_launch_limit(&self) -> u64 {
        lock(&self.shared.devices[self.device].contexts).greatest(|limits| limits.pending_launches)
    }

    pub fn limit(&self, which: u32) -> Result<u64> {
        self.ensure_usable()?;
        match which {
            SHARED_BYTES => Ok(self.model().shared_per_block_optin().into()),
            _ => self.options(|options| options.limits.numbered(which).copied()),
        }
    }

    /// Rounds the value up as a GPU does.
    pub fn set_limit(&self, which: u32, value: u64) -> Result<()> {
        self.ensure_usable()?;
        let (code, most) = match which {
            STACK_BYTES => (Code::InvalidValue, hardware::MAX_LOCAL_PER_THREAD.into()),
            L2_FETCH_BYTES => (Code::InvalidValue, 128),
            _ => (Code::MemoryAllocation, self.model().memory_bytes()),
        };
        if value > most {
            return Err(Error::limit(code, "bytes", value, most));
        }
        if matches!(which, PRINTF_BYTES | HEAP_BYTES) && self.has_used_buffer(which)? {
            let error = Error::invalid("a kernel has used the buffer already");
            return Err(error.help("set the limit before the first launch that calls `printf` or `malloc`"));
        }
        let value = match which {
            STACK_BYTES => value.next_multiple_of(16),
            PRINTF_BYTES => value.max(512 << 10),
            HEAP_BYTES => value.next_multiple_of(64 << 10).max(4 << 20),
            _ => value,
        };
        self.options(|options| options.limits.numbered(which).map(|limit| *limit = value))
    }

    fn has_used_buffer(&self, which: u32) -> Result<bool> {
        self.synchronize_implicitly()?;
        Ok(match which {
            PRINTF_BYTES => self.shared.devices[self.device].has_printed.load(Ordering::Relaxed),
            _ => read(&self.shared.memory).accounts.usage(Account::Heap(self.device)).peak > 0,
        })
    }

    /// Lets this device's kernels use the memory of `peer`, or no longer.
    pub fn set_peer_access(&self, peer: DeviceId, enabled: bool) -> Result<()> {
        self.ensure_usable()?;
        if self.on(peer)?.device == self.device {
            let code = if enabled { Code::PeerAccessUnsupported } else { Code::PeerAccessNotEnabled };
            return Err(code.because("a device is not its own peer"));
        }
        if !enabled {
            self.synchronize()?;
        }
        let mut peers = lock(&self.shared.devices[self.device].peers);
        match (peers.contains(&peer), enabled) {
            (true, true) => return Err(Code::PeerAccessAlreadyEnabled.into()),
            (false, false) => return Err(Code::PeerAccessNotEnabled.into()),
            (false, true) => peers.push(peer),
            (true, false) => peers.retain(|other| *other != peer),
        }
        Ok(())
    }

    /// Waits for the device and destroys all that the program made on it. A sticky error stays.
    pub fn reset(&self) -> Result<()> {
        self.ordering().reset(self.device);
        let outcome = self.synchronize();
        // The host keeps pointers to `__managed__` variables, and pools and virtual memory outlive a reset.
        let stays = |kind| {
            use MemoryKind::*;
            matches!(kind, ManagedVariable | Pooled(_) | HostPooled(_) | Reserved | Physical)
        };
        let mut owned: Vec<_> = read(&self.shared.memory).live().cloned().collect();
        owned.retain(|allocation| allocation.device == self.device && !stays(allocation.kind));
        for allocation in &owned {
            self.ordering().graphs.note_freed(allocation);
            self.shared.release(allocation, &self.site());
        }
        write(&self.shared.memory).accounts.reset_peak(Account::Heap(self.device));
        self.shared.devices[self.device].has_printed.store(false, Ordering::Relaxed);
        for device in &self.shared.devices {
            lock(&device.peers).retain(|peer| *peer != self.device);
        }
        lock(&self.shared.devices[self.device].peers).clear();
        lock(&self.shared.devices[self.device].texts).clear();
        lock(&self.shared.textures).reset(self.device);
        lock(&self.shared.devices[self.device].contexts).primary = DeviceOptions::of(self.model());
        self.shared.devices[self.device].generation.fetch_add(1, Ordering::Relaxed);
        outcome
    }
}
