//! One CPU thread's accesses to global and constant memory, on their way into its claims.

use std::collections::BTreeMap;
use std::ops::Range;

use engine::{AccessKind, LaneRows, LaneSpan, Lanes, TextureRequest, each_lane, vectorised};
use ir::{MemoryAccess, MemoryOrder, MemoryScope, SiteId};
use rustc_hash::FxHashMap;

use super::bitmap::{LINE, lines_of};
use super::cells::BarrierTimeline;
use super::claims::{Claims, Granules};
use super::ledger::ClaimLedger;
use super::parts::{Parts, ScreenedPart};
use super::territory::{ClaimUse, Territory};
use super::{Doubt, ScreenResult, require};
use crate::host::Stores;

/// In blocks.
const FIRST_JUDGED_AFTER: u64 = 4;

pub struct GlobalScreen<'a> {
    territory: &'a Territory<'a>,
    pub claims: Vec<Claims>,
    /// Their positions, by their first address.
    positions: BTreeMap<u64, usize>,
    /// The first block of the running cluster.
    pub cluster: u64,
    /// Those that have ended.
    blocks: u64,
    /// Each with when it came first: the cluster, and a number that rises within that.
    pub uses: FxHashMap<ClaimUse, (u64, usize)>,
    /// For what is no load, store or atomic.
    others: FxHashMap<(SiteId, AccessKind), GlobalAccess>,
}

/// What is known of the threads of one block.
#[derive(Default)]
pub struct BlockState {
    pub timeline: BarrierTimeline,
    pub ledger: ClaimLedger,
}

impl BlockState {
    /// With time left for one more step. For a screen that has no other cells than the ledger's.
    pub fn timeline_mut(&mut self) -> &mut BarrierTimeline {
        if self.timeline.has_run_out() {
            self.timeline.rewind(self.ledger.cells());
        }
        &mut self.timeline
    }
}

/// One instruction, with the memory that it last reached.
pub struct GlobalAccess {
    site: SiteId,
    kind: AccessKind,
    stores: Stores,
    parts: Parts,
    /// No barrier orders it: it goes through a cache that is not kept coherent, or goes on beside its thread.
    is_unordered: bool,
    /// Of a pitched allocation, one row. The fields below mean nothing while it is empty.
    extent: Range<u64>,
    claims: usize,
    granules: Granules,
    route: ScreenRoute,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ScreenRoute {
    /// These two do not mind who makes the access.
    Fetched,
    Updated,
    ByLedger,
    /// A store that is like a block of its own.
    Alone,
}

impl GlobalAccess {
    /// None for an access by which threads communicate. The engine sees to it that an atomic is one that can wait.
    pub fn of_access(site: SiteId, kind: AccessKind, access: &MemoryAccess) -> Option<GlobalAccess> {
        let is_private = match access.order {
            MemoryOrder::Plain | MemoryOrder::Async => kind != AccessKind::Atomic,
            order => kind == AccessKind::Atomic && order == MemoryOrder::Relaxed(MemoryScope::Device),
        };
        is_private.then(|| GlobalAccess {
            stores: Stores::of(access),
            parts: Parts::of(access),
            is_unordered: access.is_read_only || access.order == MemoryOrder::Async,
            ..GlobalAccess::unordered(site, kind)
        })
    }

    fn unordered(site: SiteId, kind: AccessKind) -> GlobalAccess {
        GlobalAccess {
            site,
            kind,
            stores: Stores::TEXELS,
            parts: Parts::NONE,
            is_unordered: true,
            extent: 0..0,
            claims: usize::MAX,
            granules: Granules::default(),
            route: ScreenRoute::Alone,
        }
    }

    #[inline(always)]
    fn holds(&self, span: LaneSpan) -> bool {
        self.extent.start <= span.start && span.end() <= self.extent.end
    }
}

impl<'a> GlobalScreen<'a> {
    pub fn new(territory: &'a Territory<'a>) -> GlobalScreen<'a> {
        GlobalScreen {
            territory,
            claims: Vec::new(),
            positions: BTreeMap::new(),
            cluster: 0,
            blocks: 0,
            uses: FxHashMap::default(),
            others: FxHashMap::default(),
        }
    }

    #[inline(always)]
    pub fn access(
        &mut self,
        pointer: &mut GlobalAccess,
        block: &mut BlockState,
        warp: u32,
        lanes: Lanes,
        addresses: LaneRows<'_>,
    ) -> ScreenResult {
        let Some(bytes) = pointer.parts.bytes_of_rows(lanes, addresses) else {
            return self.access_anyhow(pointer, block, warp, lanes, addresses);
        };
        for span in addresses.whole_rows(bytes) {
            if !pointer.holds(span) {
                // Doing the earlier rows again is harmless.
                return self.access_anyhow(pointer, block, warp, lanes, addresses);
            }
            self.visit(pointer, block, warp, lanes, span, bytes)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn access_anyhow(
        &mut self,
        pointer: &mut GlobalAccess,
        block: &mut BlockState,
        warp: u32,
        lanes: Lanes,
        addresses: LaneRows<'_>,
    ) -> ScreenResult {
        vectorised(
            #[inline(always)]
            || {
                let mut is_fine = true;
                for part in pointer.parts {
                    if addresses.is_scattered(part.bytes) && self.claim_by_lane(pointer, lanes, addresses, part) {
                        continue;
                    }
                    addresses.each_span(
                        lanes,
                        part.bytes,
                        #[inline(always)]
                        |span| {
                            let span = LaneSpan { start: span.start.wrapping_add(part.offset.into()), ..span };
                            is_fine &= self.aim(pointer, span).is_ok()
                                && self.visit(pointer, block, warp, lanes, span, part.bytes).is_ok();
                        },
                    );
                }
                require(is_fine)
            },
        )
    }

    /// For a span that the pointer holds.
    #[inline(always)]
    fn visit(
        &mut self,
        pointer: &GlobalAccess,
        block: &mut BlockState,
        warp: u32,
        lanes: Lanes,
        span: LaneSpan,
        lane_bytes: u32,
    ) -> ScreenResult {
        if pointer.route != ScreenRoute::ByLedger {
            self.claim(pointer, span);
            return Ok(());
        }
        // The atomics have been put off, so a right kernel could go anywhere on what it has read.
        let updated = &self.claims[pointer.claims].updated;
        require(
            updated.is_empty() || lines_of(pointer.granules.of(span)).all(|(line, bits)| updated.get(line) & bits == 0),
        )?;
        require(!block.ledger.is_too_large(pointer.granules))?;
        let visitor = block.timeline.visitor(warp, lanes, pointer.kind);
        require(block.ledger.visit(pointer.claims, pointer.granules, pointer.kind, visitor, span, lane_bytes))
    }

    /// The same for one that needs no ledger.
    #[inline(always)]
    fn claim(&mut self, pointer: &GlobalAccess, span: LaneSpan) {
        let claims = &mut self.claims[pointer.claims];
        for (line, bits) in lines_of(pointer.granules.of(span)) {
            match pointer.route {
                ScreenRoute::Fetched => claims.fetched.add(line, bits),
                ScreenRoute::Updated => claims.updated.add(line, bits),
                ScreenRoute::ByLedger | ScreenRoute::Alone => claims.add_block(line, 0, bits),
            }
        }
    }

    /// The usual gather, which stays in the memory that it last reached and needs no ledger. False if it is another.
    #[inline(always)]
    fn claim_by_lane(
        &mut self,
        pointer: &GlobalAccess,
        lanes: Lanes,
        addresses: LaneRows<'_>,
        part: ScreenedPart,
    ) -> bool {
        let bitmap = match pointer.route {
            ScreenRoute::Fetched => &mut self.claims[pointer.claims].fetched,
            ScreenRoute::Updated => &mut self.claims[pointer.claims].updated,
            ScreenRoute::ByLedger | ScreenRoute::Alone => return false,
        };
        let addresses = addresses.to_array();
        let starts = each_lane(|lane| addresses[lane].wrapping_add(part.offset.into()));
        let Range { start, end } = pointer.extent;
        let room = (end - start).saturating_sub(u64::from(part.bytes) - 1);
        if !(lanes - Lanes::matching(|lane| starts[lane].wrapping_sub(start) < room)).is_empty() {
            return false;
        }
        // An aligned access lies in one line.
        let granules = each_lane(|lane| pointer.granules.at(starts[lane]));
        let bits = u32::MAX >> (u32::BITS - (part.bytes >> pointer.granules.log_bytes));
        for lane in lanes {
            bitmap.add((granules[lane] / LINE) as usize, bits << (granules[lane] % LINE));
        }
        true
    }

    /// Adds what a block has done to the claims. They are judged when the launch ends, and now and then on the way, so
    /// that one which is wrong from its start is given up early.
    pub fn block_ends(&mut self, block: &mut BlockState) -> ScreenResult {
        block.ledger.close(&mut self.claims);
        self.blocks += 1;
        let is_due =
            self.blocks.is_power_of_two() && self.blocks.ilog2().is_multiple_of(2) && self.blocks >= FIRST_JUDGED_AFTER;
        require(!is_due || self.claims.iter().all(Claims::are_sound))
    }

    /// For a launch that may have been stopped.
    pub fn with_unfinished(mut self, blocks: impl IntoIterator<Item = BlockState>) -> Self {
        blocks.into_iter().for_each(|mut block| block.ledger.close(&mut self.claims));
        self
    }

    pub fn texels(&mut self, site: SiteId, request: &TextureRequest<'_>) -> ScreenResult {
        require(request.kind == AccessKind::Load)?;
        self.unordered(site, request.kind, request.texels.iter().map(|texel| (texel.address, texel.bytes.into())))
    }

    /// For the loads or stores of no thread in particular, each with its address and its bytes.
    pub fn unordered(&mut self, site: SiteId, kind: AccessKind, all: impl Iterator<Item = (u64, u32)>) -> ScreenResult {
        let mut pointer = self.others.remove(&(site, kind)).unwrap_or_else(|| GlobalAccess::unordered(site, kind));
        for span in all.map(|(start, bytes)| LaneSpan::of_lane(0, start, bytes)) {
            self.aim(&mut pointer, span)?;
            self.claim(&pointer, span);
        }
        self.others.insert((site, kind), pointer);
        Ok(())
    }

    /// Makes the pointer hold the span.
    #[inline(always)]
    fn aim(&mut self, pointer: &mut GlobalAccess, span: LaneSpan) -> ScreenResult {
        if !pointer.holds(span) {
            self.look_up(pointer, span.start)?;
        }
        require(pointer.holds(span))
    }

    #[inline(never)]
    fn look_up(&mut self, pointer: &mut GlobalAccess, address: u64) -> ScreenResult {
        if self.claims.get(pointer.claims).is_none_or(|claims| !claims.addresses.contains(&address)) {
            self.turn_to(pointer, address)?;
        }
        let Claims { addresses, object, .. } = &self.claims[pointer.claims];
        pointer.extent = addresses.clone();
        if let Some(rows) = object.allocation.rows.filter(|rows| rows.width < rows.pitch) {
            let row = address - (address - addresses.start) % rows.pitch;
            pointer.extent = row..addresses.end.min(row + rows.width);
        }
        Ok(())
    }

    fn turn_to(&mut self, pointer: &mut GlobalAccess, address: u64) -> ScreenResult {
        let below = self.positions.range(..=address).next_back().map(|(_, &position)| position);
        pointer.claims = match below.filter(|&position| self.claims[position].addresses.contains(&address)) {
            Some(position) => position,
            None => {
                let claims = self.territory.claims_at(address).ok_or(Doubt)?;
                self.positions.insert(claims.addresses.start, self.claims.len());
                self.claims.push(claims);
                self.claims.len() - 1
            }
        };
        let claims = &self.claims[pointer.claims];
        let GlobalAccess { site, kind, stores, is_unordered, .. } = *pointer;
        pointer.granules = claims.granules;
        pointer.route = match kind {
            AccessKind::Load if is_unordered || !claims.is_target => ScreenRoute::Fetched,
            AccessKind::Atomic => ScreenRoute::Updated,
            AccessKind::Store if is_unordered => ScreenRoute::Alone,
            AccessKind::Load | AccessKind::Store => ScreenRoute::ByLedger,
        };
        let when = (self.cluster, self.uses.len());
        self.uses.entry(ClaimUse { site, kind, stores, address: claims.addresses.start }).or_insert(when);
        Ok(())
    }
}
