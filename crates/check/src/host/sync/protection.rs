//! Which pages the host would fault on. Changes are made in runs, and the number of runs is kept within bounds.

use std::ops::Range;

use gpu::{Allocation, AllocationId, HostAccess, MemoryKind, page_size};
use rustc_hash::{FxHashMap, FxHashSet};

/// Each change of protection from one page to the next costs one of the 65,000 mappings that Linux allows a process.
/// The program needs some too, and so do the allocations themselves.
const MOST_EDGES: usize = 16_000;
/// `cudaHostRegisterReadOnly`. Lifting our protection would make such pages writable.
const READ_ONLY: u32 = 8;

pub struct PageProtection {
    page_bytes: u64,
    /// By the page's number. Open pages are left out.
    pages: FxHashMap<u64, HostAccess>,
    edges: usize,
    /// Some page was left open for want of mappings.
    pub has_run_out: bool,
    /// Registered parts of a stack. Once their function has returned, a thread could not even take a fault there.
    pub on_stacks: FxHashSet<AllocationId>,
}

impl Default for PageProtection {
    fn default() -> PageProtection {
        PageProtection {
            page_bytes: page_size() as u64,
            pages: FxHashMap::default(),
            edges: 0,
            has_run_out: false,
            on_stacks: FxHashSet::default(),
        }
    }
}

impl PageProtection {
    /// The pages that hold these addresses and can be protected.
    pub fn pages(&self, allocation: &Allocation, addresses: Range<u64>) -> Range<u64> {
        let page = self.page_bytes;
        let Range { start, end } = allocation.range();
        let all = match allocation.kind {
            MemoryKind::Registered if allocation.flags & READ_ONLY != 0 => 0..0,
            MemoryKind::Registered if self.on_stacks.contains(&allocation.id) => 0..0,
            MemoryKind::Registered => start.div_ceil(page)..end / page,
            kind if kind.is_host_visible() => start / page..end.div_ceil(page),
            _ => 0..0,
        };
        (addresses.start / page).max(all.start)..addresses.end.div_ceil(page).min(all.end)
    }

    pub fn addresses(&self, pages: Range<u64>) -> Range<u64> {
        pages.start * self.page_bytes..pages.end * self.page_bytes
    }

    pub fn of(&self, page: u64) -> HostAccess {
        self.pages.get(&page).copied().unwrap_or(HostAccess::ReadWrite)
    }

    /// Gives each of the pages what `wanted` answers for its addresses, or more.
    pub fn set(
        &mut self,
        allocation: &Allocation,
        pages: Range<u64>,
        mut wanted: impl FnMut(Range<u64>) -> HostAccess,
    ) {
        let mut runs: Vec<(Range<u64>, HostAccess)> = Vec::new();
        for page in pages {
            let access = wanted(self.addresses(page..page + 1));
            match runs.last_mut() {
                _ if access == self.of(page) => {}
                Some((run, same)) if run.end == page && *same == access => run.end += 1,
                _ => runs.push((page..page + 1, access)),
            }
        }
        for (run, access) in runs {
            let has_room = self.edges < MOST_EDGES || self.edges_around(&run, access) <= self.edges_at(&run);
            if has_room && self.change(allocation, run.clone(), access) {
                continue;
            }
            self.has_run_out = true;
            // A page must never stay closed against our will. Opening all of them joins mappings, so it cannot fail.
            if run.into_iter().any(|page| self.of(page) < access) {
                self.open(allocation);
                return;
            }
        }
    }

    /// Lets the host do at least this much.
    pub fn loosen(&mut self, allocation: &Allocation, pages: Range<u64>, needed: HostAccess) {
        let mut present = pages.clone().map(|page| self.of(page)).collect::<Vec<_>>().into_iter();
        self.set(allocation, pages, |_| present.next().map_or(needed, |access| access.max(needed)));
    }

    /// The allocation's mapping may be gone already.
    pub fn open(&mut self, allocation: &Allocation) {
        let pages = self.pages(allocation, allocation.range());
        if !self.pages.is_empty() && pages.clone().any(|page| self.pages.contains_key(&page)) {
            allocation.protect(0..allocation.size, HostAccess::ReadWrite);
            self.note(pages, HostAccess::ReadWrite);
        }
    }

    fn change(&mut self, allocation: &Allocation, run: Range<u64>, access: HostAccess) -> bool {
        let Range { start, end } = self.addresses(run.clone());
        let is_done = allocation.protect(start - allocation.address..end - allocation.address, access);
        if is_done {
            self.note(run, access);
        }
        is_done
    }

    fn note(&mut self, run: Range<u64>, access: HostAccess) {
        self.edges = self.edges + self.edges_around(&run, access) - self.edges_at(&run);
        for page in run {
            match access {
                HostAccess::ReadWrite => self.pages.remove(&page),
                _ => self.pages.insert(page, access),
            };
        }
    }

    /// The edges that there are in and around a run.
    fn edges_at(&self, run: &Range<u64>) -> usize {
        (run.start..=run.end).filter(|page| self.of(page - 1) != self.of(*page)).count()
    }

    /// The edges that there would be if all of the run had one protection.
    fn edges_around(&self, run: &Range<u64>, access: HostAccess) -> usize {
        [run.start - 1, run.end].into_iter().filter(|page| self.of(*page) != access).count()
    }
}
