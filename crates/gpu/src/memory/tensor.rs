//! The storages of a framework's tensors. Its allocator never waits for the device, so these calls do not either.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Allocation, AllocationRequest, MemoryKind};
use crate::queue::Operations;
use crate::sync::{lock, read};
use crate::{AllocationId, Call, HostSite, Result, StreamId};

/// Storages that the framework has given up, oldest first, each with the queued work that may still use it.
pub(crate) type Abandoned = VecDeque<(Arc<Allocation>, HostSite, Operations)>;

/// What the framework's own allocator would know of a storage. Ours never uses the bytes again, but that one does.
#[derive(Clone, Debug)]
pub struct Tenancy {
    /// The stream that was current when it was made. Once it is freed, that stream's next tensor may get its bytes.
    pub home: StreamId,
    /// The streams whose work the allocator has been told to wait for first.
    pub recorded: Vec<StreamId>,
    /// The first allocation after it was freed.
    pub successor: Option<AllocationId>,
}

impl Allocation {
    pub fn tenancy(&self) -> Option<Tenancy> {
        lock(&self.tenancy).clone()
    }
}

impl Call<'_> {
    pub fn allocate_tensor(&self, bytes: u64, stream: StreamId) -> Result<u64> {
        self.release_abandoned();
        let request = AllocationRequest::new(MemoryKind::Tensor, bytes);
        let allocation = self.shared.allocate(request, self.device, self.site())?.allocation;
        if self.shared.observer.is_some() {
            let home = self.resolve(&mut self.ordering(), stream).ok();
            *lock(&allocation.tenancy) =
                home.map(|home| Tenancy { home: home.id, recorded: Vec::new(), successor: None });
        }
        Ok(allocation.address)
    }

    /// `Tensor.record_stream`. The null stream is that of the storage's device.
    pub fn record_tensor_stream(&self, address: u64, stream: StreamId) -> Result<()> {
        let Some(allocation) = self.allocation_at(address) else { return Ok(()) };
        let stream = self.on(allocation.device)?.resolve(&mut self.ordering(), stream)?.id;
        if let Some(tenancy) = lock(&allocation.tenancy).as_mut().filter(|it| !it.recorded.contains(&stream)) {
            tenancy.recorded.push(stream);
        }
        Ok(())
    }

    /// Frees it as soon as all work that is queued now has run.
    pub fn free_tensor(&self, address: u64) {
        let Some(allocation) = self.allocation_at(address) else { return };
        let successor = read(&self.shared.memory).next_id();
        if let Some(tenancy) = lock(&allocation.tenancy).as_mut() {
            tenancy.successor = Some(successor);
        }
        let users = (0..self.device_count()).flat_map(|device| self.ordering().unawaited(device)).collect();
        lock(&self.shared.abandoned).push_back((allocation, self.site(), users));
        self.release_abandoned();
    }

    fn release_abandoned(&self) {
        loop {
            let mut abandoned = lock(&self.shared.abandoned);
            let is_unused = abandoned.front().is_some_and(|(_, _, users)| self.shared.queue.are_finished(users));
            let Some((allocation, site, _)) = is_unused.then(|| abandoned.pop_front()).flatten() else { return };
            drop(abandoned);
            self.shared.release(&allocation, &site);
        }
    }
}
