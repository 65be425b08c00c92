//! The bounds of traced accesses to shared and local memory, and whether they read only what has been written.

use std::ops::Range;

use engine::{AccessKind, LaneRows, LaneSpan, Lanes, TraceRecord, WARP, each_lane, vectorised};
use ir::SharedLayout;

use super::cells::{BarrierTimeline, ScreenCell, Visitor};
use super::parts::{Parts, ScreenedPart};
use super::{Doubt, ScreenResult, require};

/// One instruction's access.
pub struct OnChipAccess {
    pub kind: AccessKind,
    pub parts: Parts,
    /// Its variable, if the code shows which.
    pub extent: Option<Range<u32>>,
}

#[inline(always)]
fn granules(span: LaneSpan, log_granule: u32) -> Range<usize> {
    (span.start >> log_granule) as usize..((span.end() - 1) >> log_granule) as usize + 1
}

/// Leaves out the window of a generic address.
#[inline(always)]
fn by_offset(span: LaneSpan, part: ScreenedPart) -> LaneSpan {
    LaneSpan { start: u64::from(span.start as u32) + u64::from(part.offset), ..span }
}

#[inline(always)]
fn holds(extent: &Range<u32>, span: LaneSpan) -> bool {
    u64::from(extent.start) <= span.start && span.end() <= extent.end.into()
}

pub struct SharedMemory<'a> {
    layout: &'a SharedLayout,
    log_granule: u32,
    pub cells: Vec<ScreenCell>,
}

impl<'a> SharedMemory<'a> {
    pub fn new(layout: &'a SharedLayout, granule: u32) -> SharedMemory<'a> {
        SharedMemory { layout, log_granule: granule.ilog2(), cells: vec![0; layout.bytes.div_ceil(granule) as usize] }
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        pointer: &OnChipAccess,
        timeline: &mut BarrierTimeline,
        record: &TraceRecord<'_>,
    ) -> ScreenResult {
        let visitor = timeline.visitor_on_chip(record.warp, record.lanes, pointer.kind);
        let extent = match pointer.extent.clone() {
            Some(extent) => extent,
            None => self.variable_at(record.values.lane(record.lanes.first()) as u32),
        };
        let TraceRecord { lanes, values: addresses, .. } = *record;
        let Some(bytes) = pointer.parts.bytes_of_rows(lanes, addresses) else {
            return require(self.access_anyhow(pointer.parts, visitor, extent, lanes, addresses));
        };
        for span in addresses.whole_rows(bytes) {
            require(self.visit(visitor, &extent, by_offset(span, ScreenedPart { offset: 0, bytes }), bytes))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn visit(&mut self, visitor: Visitor, extent: &Range<u32>, span: LaneSpan, lane_bytes: u32) -> bool {
        match self.cells.get_mut(granules(span, self.log_granule)) {
            Some(cells) if holds(extent, span) => {
                visitor.visit(cells, span, lane_bytes.ilog2().saturating_sub(self.log_granule), 0)
            }
            _ => false,
        }
    }

    #[inline(never)]
    fn access_anyhow(
        &mut self,
        parts: Parts,
        visitor: Visitor,
        extent: Range<u32>,
        lanes: Lanes,
        addresses: LaneRows<'_>,
    ) -> bool {
        vectorised(
            #[inline(always)]
            || {
                let mut is_fine = true;
                for part in parts {
                    if addresses.is_scattered(part.bytes) {
                        is_fine &= self.visit_by_lane(visitor, &extent, part, lanes, &addresses.to_array());
                        continue;
                    }
                    addresses.each_span(
                        lanes,
                        part.bytes,
                        #[inline(always)]
                        |span| is_fine &= self.visit(visitor, &extent, by_offset(span, part), part.bytes),
                    );
                }
                is_fine
            },
        )
    }

    #[inline(always)]
    fn visit_by_lane(
        &mut self,
        visitor: Visitor,
        extent: &Range<u32>,
        part: ScreenedPart,
        lanes: Lanes,
        addresses: &[u64; WARP],
    ) -> bool {
        let starts = each_lane(|lane| (addresses[lane] as u32).wrapping_add(part.offset));
        let room = (extent.len() as u32).saturating_sub(part.bytes - 1);
        if !(lanes - Lanes::matching(|lane| starts[lane].wrapping_sub(extent.start) < room)).is_empty() {
            return false;
        }
        let active = lanes.words();
        let mut is_fine = true;
        for granule in 0..part.bytes >> self.log_granule {
            let positions = each_lane(|lane| (starts[lane] >> self.log_granule).wrapping_add(granule) & active[lane]);
            is_fine &= visitor.visit_by_lane(&mut self.cells, &positions, lanes);
        }
        is_fine
    }

    fn variable_at(&self, offset: u32) -> Range<u32> {
        self.layout.variables.iter().find(|variable| variable.contains(&offset)).cloned().unwrap_or(0..0)
    }
}

/// That of the kernel's own frame.
pub struct LocalMemory {
    log_granule: u32,
    frame_granules: usize,
    /// By warp, and then by granule.
    granules: Vec<Granule>,
}

/// The lanes for which it is part of a variable, and those that have written it since that began.
#[derive(Clone, Copy, Default)]
struct Granule {
    usable: Lanes,
    written: Lanes,
}

impl LocalMemory {
    pub fn new(frame_bytes: u32, warps: u32, granule: u32) -> LocalMemory {
        let frame_granules = frame_bytes.div_ceil(granule) as usize;
        let granules = vec![Granule::default(); frame_granules * warps as usize];
        LocalMemory { log_granule: granule.ilog2(), frame_granules, granules }
    }

    pub fn block_begins(&mut self) {
        self.granules.fill(Granule::default());
    }

    #[inline(always)]
    fn frame(&mut self, warp: u32) -> &mut [Granule] {
        &mut self.granules[warp as usize * self.frame_granules..][..self.frame_granules]
    }

    /// Of the bytes of an `object`, only those of its `variable` may be used.
    pub fn object_begins(&mut self, record: &TraceRecord<'_>, object: &Range<u32>, variable: &Range<u32>) {
        let granule = 1 << self.log_granule;
        let all = (object.start / granule) as usize..object.end.div_ceil(granule) as usize;
        let usable = variable.start.div_ceil(granule) as usize..(variable.end / granule) as usize;
        for (number, granule) in self.frame(record.warp).iter_mut().enumerate().take(all.end).skip(all.start) {
            granule.written -= record.lanes;
            granule.usable -= record.lanes;
            if usable.contains(&number) {
                granule.usable |= record.lanes;
            }
        }
    }

    #[inline(never)]
    pub fn access(&mut self, pointer: &OnChipAccess, record: &TraceRecord<'_>) -> ScreenResult {
        let log_granule = self.log_granule;
        let frame = self.frame(record.warp);
        let mut strays = Lanes::NONE;
        let mut visit = |granule: &mut Granule, lanes: Lanes| {
            if pointer.kind == AccessKind::Store {
                granule.written |= lanes & granule.usable;
            }
            strays |= lanes - granule.written;
        };
        let extent = pointer.extent.clone().unwrap_or(0..u32::MAX);
        for part in pointer.parts {
            let is_uniform = record.values.heads.len() == 1 && record.values.spacing == 0;
            let mut rest = record.lanes;
            while !rest.is_empty() {
                let lane = rest.first();
                let lanes = if is_uniform { rest } else { Lanes::only(lane) };
                let span = by_offset(LaneSpan::of_lane(0, record.values.lane(lane), part.bytes), part);
                let touched =
                    frame.get_mut(granules(span, log_granule)).filter(|_| holds(&extent, span)).ok_or(Doubt)?;
                touched.iter_mut().for_each(|granule| visit(granule, lanes));
                rest -= lanes;
            }
        }
        require(strays.is_empty())
    }
}
