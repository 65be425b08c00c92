//! Host code that touches a protected page.
//!
//! Marks are exact to the byte and pages are not. To let the host at other bytes of a page, the page is opened for one
//! instruction and closed again. That takes microseconds, so an instruction that has long been harmless is trusted, and
//! its page stays open until other work touches it.

use std::ops::Range;
use std::sync::Arc;

use gpu::{Allocation, HostAccess, HostFault, HostThread, MemoryKind, Resume};
use report::{Gap, Unchecked};
use rustc_hash::FxHashMap;

use super::bytes::{BLOCK, TouchedBytes, blocks};
use super::history::{PendingUse, UseMeeting};
use super::marks::Sort;
use super::{AllocationTouch, PageRun, Synchronisation, TouchMode};
use crate::wording;

/// Enough for a loop to get through a page, byte by byte.
const STEPS_PER_INSTRUCTION: u32 = 4096;
const STEPS_IN_ALL: u32 = 1 << 16;
/// The device's own work is let into registered memory this many pages at a time.
const LENT_PAGES: u64 = 512;

#[derive(Default)]
pub struct Steps {
    by_instruction: FxHashMap<u64, u32>,
    total: u32,
    open: Vec<(HostThread, PageRun)>,
}

impl Steps {
    fn afford(&mut self, instruction: u64) -> bool {
        let taken = self.by_instruction.entry(instruction).or_default();
        let is_affordable = *taken < STEPS_PER_INSTRUCTION && self.total < STEPS_IN_ALL;
        *taken += u32::from(is_affordable);
        self.total += u32::from(is_affordable);
        is_affordable
    }
}

impl Synchronisation {
    /// Records a use, and protects the pages on which the host could meet it.
    pub(super) fn leave_marks(&mut self, by: Arc<PendingUse>, touch: AllocationTouch) {
        let AllocationTouch { allocation, mode, blocks, .. } = touch;
        let Some(point) = self.order.point(by.actor.id) else { return };
        let mut runs: Vec<Range<u64>> = Vec::new();
        let mut is_watched = true;
        let is_in_hosts_reach = allocation.kind.is_host_visible() && !allocation.is_restored;
        for (block, _) in blocks.iter().filter(|_| is_in_hosts_reach && mode != TouchMode::Poll) {
            let pages = self.protection.pages(&allocation, block * BLOCK..(block + 1) * BLOCK);
            match runs.last_mut() {
                _ if pages.is_empty() => is_watched = false,
                Some(run) if run.end >= pages.start => run.end = pages.end,
                _ => runs.push(pages),
            }
        }
        self.histories.entry(allocation.id).or_default().record(&self.order, point, &by, blocks);
        for run in runs {
            self.protect((allocation.clone(), run.clone()));
            is_watched &=
                mode != TouchMode::Signal || run.clone().all(|page| self.protection.of(page) == HostAccess::None);
            self.protected_for.entry(by.actor.id).or_default().push((allocation.clone(), run));
        }
        if !is_watched && allocation.kind == MemoryKind::Registered {
            let registered_at = allocation.site.labelled("registered here");
            self.recorder.unchecked(Unchecked::new(Gap::UnwatchedMemory).at(registered_at));
        }
        // A signal that the host could see without our knowing must count as seen.
        if mode == TouchMode::Signal && (!is_watched || allocation.kind == MemoryKind::Registered) {
            self.waited(&[by.actor.id]);
        }
    }

    /// Makes the protection of these pages fit their marks.
    pub(super) fn protect(&mut self, (allocation, pages): PageRun) {
        let Some(history) = self.histories.get_mut(&allocation.id) else { return };
        self.protection
            .set(&allocation, pages, |at| history.host_access(&self.order, at.start / BLOCK..at.end / BLOCK));
    }

    pub fn host_fault(&mut self, fault: &HostFault) -> Resume {
        let allocation = fault.allocation;
        let touch = &fault.touch;
        let pages = self.protection.pages(allocation, touch.addresses.clone());
        let is_instruction = touch.addresses.end - touch.addresses.start == 1;
        if allocation.kind == MemoryKind::Registered && !self.under_way.is_empty() && is_instruction {
            return self.lend(allocation, pages);
        }
        self.judge_host(fault);
        if pages.is_empty() || !self.histories.contains_key(&allocation.id) {
            return Resume::No;
        }
        self.protect((allocation.clone(), pages.clone()));
        let needed = if touch.is_write { HostAccess::ReadWrite } else { HostAccess::Read };
        if pages.clone().all(|page| self.protection.of(page) >= needed) {
            return self.retry(allocation, pages);
        }
        let answer = if touch.instruction.is_some_and(|instruction| self.steps.afford(instruction)) {
            self.steps.open.push((HostThread::current(), (allocation.clone(), pages.clone())));
            Resume::ForOneInstruction
        } else {
            self.take_signals(allocation, self.protection.addresses(pages.clone()));
            self.protect((allocation.clone(), pages.clone()));
            if pages.clone().any(|page| self.protection.of(page) < needed) {
                self.recorder.unchecked(Unchecked::new(Gap::OpenedPages).at(fault.site().location()));
            }
            Resume::Freely
        };
        self.protection.loosen(allocation, pages, needed);
        answer
    }

    pub fn host_stepped(&mut self) {
        let own: Vec<_> = self.steps.open.extract_if(.., |(thread, _)| *thread == HostThread::current()).collect();
        own.into_iter().for_each(|(_, pages)| self.protect(pages));
    }

    fn judge_host(&mut self, fault: &HostFault) {
        let allocation = fault.allocation;
        let touch = &fault.touch;
        self.take_signals(allocation, touch.addresses.clone());
        let conflicts = |sort: Sort| sort.mode != TouchMode::Poll && (touch.is_write || sort.mode.writes());
        let meetings = self.meetings(allocation, touch.addresses.clone(), conflicts);
        let latest = meetings.iter().max_by_key(|(by, _)| (by.actor.id, by.mode.writes()));
        let Some((earlier, address)) = latest else { return };
        self.recorder.finding(wording::sync::on_the_host(earlier, fault, *address));
        for (by, _) in &meetings {
            by.mark_reported();
        }
        for (by, _) in &meetings {
            let all = self.protected_for.get(&by.actor.id).into_iter().flatten();
            let own: Vec<_> = all.filter(|(other, _)| other.id == allocation.id).cloned().collect();
            own.into_iter().for_each(|pages| self.protect(pages));
        }
    }

    /// The host sees any flags at these addresses, and so has waited for the kernels that set them.
    fn take_signals(&mut self, allocation: &Allocation, addresses: Range<u64>) {
        let signals = self.meetings(allocation, addresses, |sort| sort.mode == TouchMode::Signal);
        self.waited(&signals.iter().map(|(by, _)| by.actor.id).collect::<Vec<_>>());
    }

    fn meetings(
        &self,
        allocation: &Allocation,
        addresses: Range<u64>,
        wanted: impl Fn(Sort) -> bool,
    ) -> Vec<UseMeeting> {
        let Some(history) = self.histories.get(&allocation.id) else { return Vec::new() };
        let blocks: Vec<_> = blocks(addresses).map(|(block, run)| (block, TouchedBytes::Run(run))).collect();
        history.meetings(&self.order, &blocks, wanted)
    }

    /// The pages are open by now. If that was so before the fault, something else is to blame for it.
    fn retry(&self, allocation: &Allocation, pages: Range<u64>) -> Resume {
        let start = self.protection.addresses(pages.clone()).start - allocation.address;
        if allocation.protect(start..start + 1, self.protection.of(pages.start)) { Resume::Freely } else { Resume::No }
    }

    /// Kernels and copies reach registered memory through the host's own pages, so while they run the fault is theirs.
    fn lend(&mut self, allocation: &Arc<Allocation>, pages: Range<u64>) -> Resume {
        if pages.is_empty() {
            return Resume::No;
        }
        let first = pages.start / LENT_PAGES * LENT_PAGES;
        let window = self.protection.pages(allocation, self.protection.addresses(first..first + LENT_PAGES));
        self.protection.loosen(allocation, window.clone(), HostAccess::ReadWrite);
        self.lent.push((allocation.clone(), window));
        self.retry(allocation, pages)
    }
}
