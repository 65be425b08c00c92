//! Copies, memsets, prefetches and the host's page faults.

use gpu::{HostFault, Memcpy, Memset, OperationId, Prefetch, StreamOperation};
use report::text::bytes;
use report::{Location, Side, SpanKind, TimelineSpan, Transfer, TransferKind};

use super::objects::place_of;
use super::{Profiler, ProfilerState};
use crate::memory::{Moved, PagePlace, PageTouch};
use crate::time;
use crate::timeline::{HardwareQueue, TimedWork};

type ShownTransfer = (TimedWork, SpanKind, String);

pub fn is_pageable(copy: &Memcpy) -> bool {
    copy.source.allocation().is_none() || copy.destination.allocation().is_none()
}

impl ProfilerState {
    /// Where one side of a transfer is. Managed memory that nobody has touched comes to live at `default`.
    fn place(&self, span: &gpu::TransferSpan, default: PagePlace) -> PagePlace {
        match span.allocation() {
            Some(allocation) if allocation.kind.is_managed() => {
                let settled = self
                    .directory
                    .with_pages(allocation, extent(span), |pages, offsets| pages.settle(offsets, default));
                self.directory.protect(allocation);
                settled.unwrap_or(default)
            }
            Some(allocation) if !allocation.kind.is_host() => PagePlace::Device(allocation.device as u32),
            _ => PagePlace::Host,
        }
    }

    /// A transfer that a kernel or a library call waits for.
    pub(super) fn add_transfer_within(&mut self, operation: OperationId, transfer: Transfer) {
        if transfer.kind == TransferKind::Migration {
            *self.fault_seconds.entry(operation).or_default() += transfer.estimated_seconds;
        }
        self.costs.add_transfer(transfer);
    }

    /// What a copy engine has written is taken to be in DRAM and not in L2, as it is when a profiler measures.
    pub(super) fn overwrite(&mut self, addresses: std::ops::Range<u64>) {
        if let Some(object) = self.directory.object_at(addresses.start) {
            let lines = object.physical_lines(addresses.start - object.start()..addresses.end - object.start());
            self.hierarchies.values_mut().for_each(|hierarchy| hierarchy.l2.invalidate(lines.clone()));
        }
    }
}

/// From the first byte of a span to past its last.
fn extent(span: &gpu::TransferSpan) -> std::ops::Range<u64> {
    span.layout.address..span.rows().last().map_or(span.layout.address, |row| row.end)
}

pub(super) fn location(site: &gpu::HostSite) -> Location {
    site.location().unwrap_or_default()
}

fn name(transfer: &Transfer) -> String {
    format!("{} {}", bytes(transfer.bytes), transfer.from.way_to(transfer.to))
}

/// The engine that moves bytes between two places, and the device that the report names.
fn route(from: PagePlace, to: PagePlace, current: u32) -> (Option<HardwareQueue>, u32) {
    match (from, to) {
        (PagePlace::Host, PagePlace::Host) => (None, current),
        (PagePlace::Device(ordinal), PagePlace::Host) => (Some(HardwareQueue::ToHost(ordinal)), ordinal),
        (_, PagePlace::Device(ordinal)) if from == to => (Some(HardwareQueue::Compute(ordinal)), ordinal),
        (_, PagePlace::Device(ordinal)) => (Some(HardwareQueue::ToDevice(ordinal)), ordinal),
    }
}

impl Profiler {
    pub(super) fn copy(&self, state: &mut ProfilerState, operation: &StreamOperation, copy: &Memcpy) -> ShownTransfer {
        let current = operation.device as u32;
        let said = |side| if side == Some(gpu::Side::Host) { PagePlace::Host } else { PagePlace::Device(current) };
        let from = state.place(&copy.source, said(copy.direction.from));
        let to = state.place(&copy.destination, said(copy.direction.to));
        state.overwrite(extent(&copy.destination));

        let size = copy.source.extent.bytes();
        let pageable = is_pageable(copy);
        let (engine, device) = route(from, to, current);
        let between_devices = from != to && from.side() == to.side();
        let seconds = time::copy_seconds(
            &self.device,
            if between_devices { Side::Host } else { from.side() },
            to.side(),
            size,
            pageable,
        );
        let transfer = Transfer {
            device,
            pageable,
            estimated_seconds: seconds,
            location: location(&operation.task.site),
            ..Transfer::new(TransferKind::Copy, from.side(), to.side(), size)
        };
        if let Some(hint) = state.copies.advise(&self.device, &transfer) {
            state.costs.add_hint(hint);
        }
        let shown = (TimedWork { engine, seconds, exclusive_seconds: seconds }, SpanKind::Copy, name(&transfer));
        state.costs.add_transfer(transfer);
        shown
    }

    pub(super) fn fill(&self, state: &mut ProfilerState, operation: &StreamOperation, fill: &Memset) -> ShownTransfer {
        let current = operation.device as u32;
        let size = fill.destination.extent.bytes();
        let seconds = match state.place(&fill.destination, PagePlace::Device(current)) {
            PagePlace::Host => time::copy_seconds(&self.device, Side::Device, Side::Host, size, false),
            PagePlace::Device(_) => time::fill_seconds(&self.device, size),
        };
        state.overwrite(extent(&fill.destination));
        (TimedWork::new(HardwareQueue::Compute(current), seconds), SpanKind::Memset, bytes(size))
    }

    /// None if nothing had to move.
    pub(super) fn prefetch(
        &self,
        state: &mut ProfilerState,
        operation: &StreamOperation,
        prefetch: &Prefetch,
    ) -> Option<ShownTransfer> {
        let to = place_of(prefetch.to);
        let addresses = prefetch.addresses.clone();
        let moves = state
            .directory
            .with_pages(&prefetch.allocation, addresses.clone(), |pages, offsets| pages.prefetch(offsets, to))?;
        state.directory.protect(&prefetch.allocation);
        let (engine, _) = route(moves.first()?.from, to, 0);
        state.overwrite(addresses);
        let transfers: Vec<_> = moves.iter().map(|moved| self.migration(moved, to, 0, &operation.task.site)).collect();
        let seconds = self.device.timing.copy_us * 1e-6
            + transfers.iter().map(|transfer| transfer.estimated_seconds).sum::<f64>();
        let shown =
            (TimedWork { engine, seconds, exclusive_seconds: seconds }, SpanKind::Migration, name(&transfers[0]));
        transfers.into_iter().for_each(|transfer| state.costs.add_transfer(transfer));
        Some(shown)
    }

    /// Brings the pages to the host, and lifts their protection. False for memory that the profiler does not know.
    pub(super) fn serve_host_fault(&self, fault: &HostFault) -> bool {
        let state = &mut *self.state();
        let touches = state.directory.with_pages(fault.allocation, fault.touch.addresses.clone(), |pages, offsets| {
            pages.touch_all(offsets, PagePlace::Host, fault.touch.is_write)
        });
        let Some(touches) = touches else { return false };
        state.directory.protect(fault.allocation);
        for touch in touches {
            if let PageTouch::Fault { moved, .. } = touch {
                let transfer = self.migration(&moved, PagePlace::Host, 1, &fault.site());
                let (start, end) = state.clocks.stall_host(transfer.estimated_seconds);
                let name = name(&transfer);
                let device = transfer.device;
                let span = TimelineSpan {
                    kind: SpanKind::Migration,
                    name,
                    device,
                    stream: None,
                    start,
                    end,
                    fault_seconds: 0.0,
                };
                state.costs.timeline.push(span);
                state.costs.add_transfer(transfer);
                self.record_now_and_then(state);
            }
        }
        true
    }

    pub(super) fn migration(&self, moved: &Moved, to: PagePlace, faults: u64, site: &gpu::HostSite) -> Transfer {
        Transfer {
            device: route(moved.from, to, 0).1,
            faults,
            estimated_seconds: time::migration_seconds(&self.device, moved.bytes, faults),
            location: location(site),
            ..Transfer::new(TransferKind::Migration, moved.from.side(), to.side(), moved.bytes)
        }
    }
}
