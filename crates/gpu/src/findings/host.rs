//! Host code that follows a pointer which it must not.

use std::ops::Range;

use report::{Finding, Kind, Mode};

use super::with_history;
use crate::memory::{AddressSpace, Backed, map_snapshot};
use crate::sync::read;
use crate::{HostFault, Platform, Site, page_size};

impl Platform {
    /// Deals with a segmentation fault of the calling thread. True if the instruction may be tried again.
    pub fn host_fault(&self, address: u64, is_write: bool) -> bool {
        if !AddressSpace::is_ours(address) {
            return false;
        }
        if self.host_access(address..address + 1, is_write) {
            return true;
        }
        let shared = &self.shared;
        let found =
            read(&shared.memory).nearest(address).map(|entry| (entry.allocation.clone(), entry.live, entry.backed()));
        let Some((allocation, live, backed)) = found else { return false };
        let verb = if is_write { "writes" } else { "reads" };
        let finding = if !allocation.kind.is_host_visible() {
            Finding::new(Kind::WrongSpace, format!("the host {verb} device memory, {}", allocation.relate(address)))
                .help("copy the data with `cudaMemcpy`, or allocate it with `cudaMallocManaged`")
        } else if live {
            Finding::new(Kind::OutOfBounds, format!("the host {verb} {}", allocation.relate(address)))
                .help("check the index against the allocation's size")
        } else {
            Finding::new(Kind::UseAfterFree, format!("the host {verb} {allocation} that has been freed"))
                .help("free it after its last use")
        };
        let place = Site::capture(&shared.symbols).labelled("a segmentation fault, on a machine with a GPU too");
        shared.recorder.finding(with_history(finding.at(place), Some(&allocation)));
        shared.record_launches();
        let goes_on = shared.settings.mode == Mode::Check && !allocation.kind.is_host_visible();
        goes_on && backed.is_some_and(|backed| lend_page(&backed, address))
    }

    /// Tells the observer that the host is about to touch these addresses, if they start in memory that it can
    /// protect. A system call fails on a protected page instead of faulting, so its wrapper calls this first.
    pub fn host_access(&self, addresses: Range<u64>, is_write: bool) -> bool {
        let Some(observer) = self.shared.observer.as_ref().filter(|_| AddressSpace::is_ours(addresses.start)) else {
            return false;
        };
        let memory = read(&self.shared.memory);
        let page = addresses.start / page_size() as u64 * page_size() as u64;
        let entry = memory.at(page).filter(|entry| entry.live && entry.allocation.kind.is_host_visible());
        let Some(allocation) = entry.map(|entry| entry.allocation.clone()) else { return false };
        drop(memory);
        let site = Site::capture(&self.shared.symbols);
        observer.host_fault(&HostFault { allocation: &allocation, addresses, is_write, site: &site })
    }

    /// A signal is about to end the program.
    pub fn abandon(&self) {
        self.shared.conclude(false);
    }
}

/// Gives the host a copy of a page of device memory, so that `check` can go on to the program's other bugs.
fn lend_page(backed: &Backed, address: u64) -> bool {
    let size = page_size() as u64;
    let (page, range) = (address / size * size, backed.allocation.range());
    // SAFETY: the bytes lie inside the allocation, whose storage `backed` keeps, and fill a page at most.
    range.contains(&page) && unsafe { map_snapshot(page, backed.pointer(page), (range.end - page).min(size) as usize) }
}
