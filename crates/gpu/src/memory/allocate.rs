//! The calls that allocate, free and describe memory.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use report::{Gap, Mode};

use super::{ALIGNMENT, Account, Allocation, AllocationRequest, Backed, MemoryKind, PitchedRows, Storage, is_mapped};
use crate::platform::SharedPlatform;
use crate::sync::{lock, read, write};
use crate::{Call, Code, DeviceId, Doomed, Error, HostSite, Mistake, Result, require};

/// Kernels that work on this much will be hot, and the program has yet to fill it.
const BYTES_WORTH_A_COMPILER: u64 = 16 << 20;

/// An estimate of what a context takes of the device's memory, for each thread that can be resident. Half of it is the
/// thread's stack. An H100 loses 527 MiB, and this gives 528.
const CONTEXT_BYTES_PER_THREAD: u64 = 2 << 10;

impl SharedPlatform {
    /// What a context leaves of a device's memory. A made-up device with very little keeps most of it.
    fn usable_memory(&self) -> u64 {
        let threads = u64::from(self.model.sms) * u64::from(self.model.threads_per_sm);
        let total = self.model.memory_bytes();
        total - (threads * CONTEXT_BYTES_PER_THREAD).min(total / 16)
    }

    pub(crate) fn allocate(&self, request: AllocationRequest, device: DeviceId, site: HostSite) -> Result<Backed> {
        let backed = self.allocate_unannounced(None, request, device, site)?;
        self.observe(|observer| observer.allocated(&backed.allocation));
        if let Some(compiler) = self.compiler.as_ref().filter(|_| backed.allocation.size >= BYTES_WORTH_A_COMPILER) {
            compiler.warm_up();
        }
        Ok(backed)
    }

    pub(crate) fn allocate_unannounced(
        &self,
        recycled: Option<Arc<Storage>>,
        request: AllocationRequest,
        device: DeviceId,
        site: HostSite,
    ) -> Result<Backed> {
        let heap = lock(&self.devices[device].contexts).greatest(|limits| limits.heap_bytes);
        let pool_limit = match request.kind {
            MemoryKind::Pooled(pool) | MemoryKind::HostPooled(pool) => lock(&self.pools).limit(pool),
            _ => None,
        };
        let mut memory = write(&self.memory);
        let backed = memory.allocate(request, device, site, recycled, |account| match account {
            Account::Total => self.settings.max_memory,
            Account::Device(_) => Some(self.usable_memory()),
            Account::Heap(_) => Some(heap),
            Account::Pool(_) => pool_limit,
            Account::Graphs(_) => None,
        });
        let has_gone_round = memory.has_just_gone_round();
        drop(memory);
        if has_gone_round {
            self.unchecked(Gap::ReusedAddresses, None);
        }
        backed
    }

    /// Takes back allocations that the observer has not heard of.
    pub(crate) fn withdraw<'a>(&self, all: impl Iterator<Item = &'a Backed>) {
        let mut memory = write(&self.memory);
        for backed in all {
            memory.release(&backed.allocation, &HostSite::default());
        }
    }

    pub(crate) fn release(&self, allocation: &Arc<Allocation>, site: &HostSite) {
        let released = write(&self.memory).release(allocation, site);
        if released {
            lock(&self.hints).forget(allocation);
            self.observe(|observer| observer.freed(allocation));
        }
    }

    /// Checks that `address` starts a live allocation of a kind that the function `name` can free.
    pub(crate) fn to_free(&self, address: u64, name: &str, frees: impl Fn(MemoryKind) -> bool) -> Result<Backed> {
        let refuse = |message: String| Error::new(Code::InvalidValue, Mistake::InvalidFree, message);
        let memory = read(&self.memory);
        let Some(entry) = memory.nearest(address) else {
            let help = "free memory from `malloc` or `new` with `free` or `delete`";
            return Err(refuse("the pointer did not come from a CUDA allocation".to_owned()).help(help));
        };
        let allocation = &entry.allocation;
        let error = if allocation.address != address {
            refuse(format!("the pointer is {}", allocation.relate(address)))
                .help("pass the very pointer that the allocation returned")
        } else if !frees(allocation.kind) {
            let help = match allocation.kind.freed_by() {
                Some("free") => "free it in a kernel".to_owned(),
                Some(function) => format!("use `{function}`"),
                None if allocation.kind == MemoryKind::Tensor => "remove the call: PyTorch frees it".to_owned(),
                None => "remove the call: a variable lasts as long as the program".to_owned(),
            };
            refuse(format!("{allocation} cannot be freed with `{name}`")).help(help)
        } else {
            // The launches of a graph allocate the same memory again and again, later than they are asked for.
            match entry.backed() {
                Some(backed) if allocation.kind == MemoryKind::Graph || allocation.freed_at().is_none() => {
                    return Ok(backed);
                }
                _ => refuse(format!("{allocation} is freed a second time"))
                    .help("free it once, and look for a copy of the pointer or of the object that owns it"),
            }
        };
        Err(error.about(allocation).at_address(address))
    }
}

impl Call<'_> {
    /// Makes zeroed memory. Use [`Call::allocate_async`] for a pool's.
    pub fn allocate(&self, request: AllocationRequest) -> Result<Arc<Allocation>> {
        self.ensure_usable()?;
        self.forbid_during_capture()?;
        Ok(self.shared.allocate(request, self.device, self.site())?.allocation)
    }

    /// Makes device memory for `count` rows of `width` bytes, each starting on a multiple of [`ALIGNMENT`].
    pub fn allocate_pitched(&self, width: u64, count: u64) -> Result<Arc<Allocation>> {
        let too_large = |code: Code| code.because(format!("{count} rows of {width} bytes overflow a size"));
        let pitch = self.pitch_for(width).ok_or_else(|| too_large(Code::InvalidValue))?;
        let size = pitch.checked_mul(count).ok_or_else(|| too_large(Code::MemoryAllocation))?;
        self.allocate(AllocationRequest {
            rows: Some(PitchedRows { width, pitch, count }),
            ..AllocationRequest::new(MemoryKind::Device, size)
        })
    }

    /// Under `check` every pitch has padding, so that using the width in its place always shows.
    pub fn pitch_for(&self, width: u64) -> Option<u64> {
        width.checked_add((self.shared.settings.mode == Mode::Check).into())?.checked_next_multiple_of(ALIGNMENT)
    }

    /// Frees the allocation at `address` if `frees` accepts its kind. As on a GPU, that waits for the device unless the
    /// memory is stream-ordered.
    pub fn free(&self, address: u64, frees: impl Fn(MemoryKind) -> bool) -> Result<()> {
        self.ensure_usable()?;
        let allocation = self.shared.to_free(address, self.name, frees)?.allocation;
        self.forbid_during_capture()?;
        if !allocation.kind.is_stream_ordered() {
            // Any device may be using host or managed memory.
            let may_use = |device: &DeviceId| *device == allocation.device || allocation.kind.is_host_visible();
            (0..self.device_count())
                .filter(may_use)
                .try_for_each(|device| self.on(device)?.synchronize_implicitly())?;
        }
        // Of these CUDA promises that `cudaFree` waits if it must.
        if !matches!(allocation.kind, MemoryKind::Device | MemoryKind::Managed) {
            self.announce_destruction(Doomed::Memory(&allocation));
        }
        self.ordering().graphs.note_freed(&allocation);
        self.shared.release(&allocation, &self.site());
        Ok(())
    }

    /// Lets kernels and asynchronous copies use memory that the program owns.
    ///
    /// # Safety
    /// The `size` bytes must stay valid, and free of Rust references, until they are passed to [`Call::unregister`].
    pub unsafe fn register(&self, bytes: *mut u8, size: u64, flags: u32) -> Result<()> {
        self.ensure_usable()?;
        let bytes = NonNull::new(bytes).ok_or_else(|| Error::invalid("the pointer is null"))?;
        require(size > 0, "the size is 0")?;
        require(is_mapped(bytes.as_ptr() as u64, size), "the range is not all in the host's memory")?;
        let request = AllocationRequest { flags, ..AllocationRequest::new(MemoryKind::Registered, size) };
        let backed = write(&self.shared.memory).register(bytes, request, self.device, self.site())?;
        self.shared.has_registered_memory.store(true, Relaxed);
        self.shared.observe(|observer| observer.allocated(&backed.allocation));
        if let Some(buffer) = self.host_buffer(backed.allocation.range()) {
            self.shared.observe(|observer| observer.registered(self.name, &backed.allocation, &buffer));
        }
        Ok(())
    }

    pub fn unregister(&self, address: u64) -> Result<()> {
        let is_pageable = address != 0 && self.allocation_at(address).is_none();
        let code = if is_pageable { Code::HostMemoryNotRegistered } else { Code::InvalidValue };
        self.free(address, |kind| kind == MemoryKind::Registered).map_err(|error| match error.mistake() {
            Mistake::InvalidFree => {
                Error { code, ..error }.help("pass the pointer that was given to `cudaHostRegister`, once")
            }
            _ => error,
        })
    }

    /// The live allocation that holds `address`. A reserved range holds only what is mapped.
    pub fn allocation_at(&self, address: u64) -> Option<Arc<Allocation>> {
        let allocation = read(&self.shared.memory).at(address).filter(|entry| entry.live)?.allocation.clone();
        (allocation.kind != MemoryKind::Reserved || self.mapping_at(address).is_some()).then_some(allocation)
    }

    /// The device's memory in bytes, or `--max-memory` if that is less.
    pub fn total_memory(&self) -> u64 {
        self.model().memory_bytes().min(self.shared.settings.max_memory.unwrap_or(u64::MAX))
    }

    pub fn free_memory(&self) -> Result<u64> {
        self.ensure_usable()?;
        let memory = read(&self.shared.memory);
        let left = |limit: u64, account| limit.saturating_sub(memory.accounts.usage(account).current);
        let in_budget = self.shared.settings.max_memory.map_or(u64::MAX, |budget| left(budget, Account::Total));
        Ok(left(self.shared.usable_memory(), Account::Device(self.device)).min(in_budget))
    }
}
