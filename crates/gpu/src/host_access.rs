//! How an observer sees host code touch managed, pinned and registered memory: it protects pages, and hears of faults.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::memory::{Backed, is_ours};
use crate::site::HostSymbols;
use crate::sync::read;
use crate::{Allocation, HostAccess, HostSite, MemoryKind, Platform, page_size};

/// An access that host code is about to make.
#[derive(Clone, Debug)]
pub struct HostTouch {
    /// One byte for an instruction, whose width is not known; the whole buffer for a system call.
    pub addresses: Range<u64>,
    pub is_write: bool,
    /// The address of the instruction, if it can be run by itself: see [`Resume::ForOneInstruction`].
    pub instruction: Option<u64>,
}

pub struct HostFault<'a> {
    pub allocation: &'a Arc<Allocation>,
    pub touch: HostTouch,
    symbols: &'a Arc<HostSymbols>,
}

impl HostFault<'_> {
    /// Takes the stack, which costs more than the fault did.
    pub fn site(&self) -> HostSite {
        HostSite::capture(self.symbols)
    }
}

/// Whether the host may try its access again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resume {
    /// It would only fault again.
    No,
    Freely,
    /// [`crate::HostObserver::host_stepped`] follows, to protect the page again.
    ForOneInstruction,
}

impl Platform {
    /// Whether any page may ever be protected.
    pub fn is_observed(&self) -> bool {
        self.shared.observer.is_some()
    }

    /// A test that takes no lock. If it fails, nothing is protected at `address`.
    pub fn may_protect(&self, address: u64) -> bool {
        self.is_observed() && (is_ours(address) || self.shared.has_registered_memory.load(Relaxed))
    }

    /// Deals with a segmentation fault of the calling thread.
    pub fn host_fault(&self, touch: HostTouch) -> Resume {
        let address = touch.addresses.start;
        let is_write = touch.is_write;
        match self.protectable(address).map_or(Resume::No, |backed| self.announce(&backed, touch)) {
            Resume::No if self.report_host_fault(address, is_write) => Resume::Freely,
            answer => answer,
        }
    }

    /// The instruction that [`Resume::ForOneInstruction`] let through has run.
    pub fn host_stepped(&self) {
        self.shared.observe(|observer| observer.host_stepped());
    }

    /// A system call fails on a protected page instead of faulting, so its wrapper announces each buffer here.
    ///
    /// Returns an address at which the same bytes can be reached even if another thread has them protected again.
    pub fn host_buffer(&self, addresses: Range<u64>, is_write: bool) -> u64 {
        let Range { start, end } = addresses;
        let found: Vec<_> = read(&self.shared.memory).host_visible_in(addresses).collect();
        if found.is_empty() {
            self.report_host_fault(start, is_write);
        }
        for backed in &found {
            let range = backed.allocation.range();
            let addresses = start.max(range.start)..end.min(range.end);
            self.announce(backed, HostTouch { addresses, is_write, instruction: None });
        }
        let holds_all = |backed: &&Backed| backed.allocation.address <= start && end <= backed.allocation.range().end;
        found.iter().find(holds_all).map_or(start, |backed| backed.pointer(start) as u64)
    }

    /// In a forked child, which has inherited the protection of registered memory but not the work that needed it.
    /// True if something at these addresses is now open. A lock that was held at the fork stays so, hence the attempt.
    pub fn open_inherited(&self, addresses: Range<u64>) -> bool {
        let Ok(memory) = self.shared.memory.try_read() else { return false };
        let registered = memory.host_visible_in(addresses).filter(|it| it.allocation.kind == MemoryKind::Registered);
        registered.filter(|it| it.allocation.protect(0..it.allocation.size, HostAccess::ReadWrite)).count() > 0
    }

    fn protectable(&self, address: u64) -> Option<Backed> {
        if !self.may_protect(address) {
            return None;
        }
        let memory = read(&self.shared.memory);
        // The last page of one of our own mappings reaches beyond its allocation.
        let slack = if is_ours(address) { address % page_size() as u64 } else { 0 };
        memory.host_visible_in(address - slack..address.saturating_add(1)).next()
    }

    fn announce(&self, backed: &Backed, touch: HostTouch) -> Resume {
        let fault = HostFault { allocation: &backed.allocation, touch, symbols: &self.shared.symbols };
        self.shared.observer.as_ref().map_or(Resume::No, |observer| observer.host_fault(&fault))
    }
}
