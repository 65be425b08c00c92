//! The counts of one instruction.

use std::ops::Range;
use std::sync::Arc;

use engine::{At, Lanes, Texel};
use ir::SiteId;
use report::{AsyncCounts, AsyncKind, Counts, Operation, Space};
use rustc_hash::FxHashMap;

use super::reuse::RereadEstimate;
use super::visit::ObjectWindow;
use crate::memory::{MemoryFlow, ProfiledObject};
use crate::request::{Addresses, Cost, Memo, MemoShape, Outline, SECTOR, WarpRequest};

/// One instruction in one space, for one line of the user's.
#[derive(Debug)]
pub struct Tally {
    pub site: SiteId,
    pub user_site: SiteId,
    pub space: Space,
    pub op: Operation,
    /// Of a bulk copy or a `wgmma`, which has the second counts and not the first.
    pub asynchronous: Option<AsyncKind>,
    pub counts: Counts,
    pub async_counts: AsyncCounts,
    /// What the lanes asked for.
    pub lane_bytes: u64,
    /// Those of them in the shared memory of another block.
    pub remote_bytes: u64,
    /// For how long it held an SM's path to memory, and for how long warps waited for its values.
    pub busy_cycles: f64,
    pub stall_cycles: f64,
    pub flow: MemoryFlow,
    /// The first request among those with the most waste.
    pub worst: Example,
    /// The requests whose lanes were adjacent, and took a sector more than needed.
    pub straddling: u64,
    /// A bit for each offset inside a sector at which a row of lanes began.
    pub row_starts: u32,
    /// The requests in which several lanes took part, all with one address.
    pub broadcasts: u64,
    /// All the addresses lie within this.
    pub span: Range<u64>,
    pub pioneer: Pioneer,
    pub is_float: bool,
    /// Whether it counts what `ptxas` spills at its site, and not the instruction there.
    pub is_spill: bool,
    /// The most atomics that have taken turns at one of its addresses; in shared memory, the first block's on floats.
    pub turns: u64,
    /// How often an atomic came to a sector again, for lanes that had one address.
    pub repeated_sectors: u64,
    pub rereads: RereadEstimate,
    /// The allocation that it touched last.
    pub object: Option<Arc<ProfiledObject>>,
    pub window: ObjectWindow,
    pub faults: u64,
    /// The most times that any page which it faulted on had come to the device.
    pub trips: u32,
    /// The one before it of the same site.
    earlier: Option<u32>,
}

/// The first warp to reach an instruction, against which the others are compared.
#[derive(Debug)]
pub struct Pioneer {
    warp: (u64, u32),
    first_address: Option<u64>,
    pub requests: u64,
    /// The requests of any warp for the address that this one began with.
    pub followers: u64,
}

/// A request, kept.
#[derive(Clone, Debug, Default)]
pub struct Example {
    pub block: u64,
    pub warp: u32,
    pub lanes: Lanes,
    pub addresses: Addresses,
    pub bytes: u32,
    pub counts: Counts,
}

impl Example {
    #[inline(always)]
    fn rank(counts: &Counts) -> (u64, u64) {
        (counts.cost() - counts.ideal(), counts.active_lanes)
    }
}

impl Tally {
    /// Takes the first request of a shape, or one that the memo has forgotten.
    #[inline(always)]
    pub fn meet(&mut self, at: &At, request: &Outline, cost: &Cost, row_lanes: usize) {
        if Example::rank(&cost.counts) > Example::rank(&self.worst.counts) {
            request.spelt_out(|request| self.keep(at, request.lanes, *request.addresses, request.bytes, cost));
        }
        if request.space == Space::Global {
            let idle_before = (request.lanes.first() & (row_lanes - 1)) as u64;
            self.row_starts |= 1 << (request.first.wrapping_sub(idle_before * u64::from(request.bytes)) % SECTOR);
            self.pioneer.first_address.get_or_insert(request.first);
        }
    }

    /// Counts all the requests that have had a shape.
    #[inline(always)]
    pub fn add_repeats(&mut self, &MemoShape { repeats, ref cost, busy_cycles, bytes, .. }: &MemoShape) {
        let each = cost.counts;
        self.counts += Counts {
            requests: repeats * each.requests,
            active_lanes: repeats * each.active_lanes,
            sectors: repeats * each.sectors,
            ideal_sectors: repeats * each.ideal_sectors,
            cache_lines: repeats * each.cache_lines,
            wavefronts: repeats * each.wavefronts,
            ideal_wavefronts: repeats * each.ideal_wavefronts,
            remote_requests: 0,
        };
        self.busy_cycles += repeats as f64 * busy_cycles;
        self.lane_bytes += repeats * each.active_lanes / each.requests.max(1) * u64::from(bytes);
        self.broadcasts += repeats * u64::from(cost.is_broadcast);
        self.straddling += repeats * u64::from(cost.straddles);
    }

    /// Notes where a request lies in global memory.
    #[inline(always)]
    pub fn locate(&mut self, at: &At, request: &Outline, cost: &Cost) {
        let lowest = request.first - cost.below;
        let end = (request.first + cost.above).wrapping_add(request.bytes.into());
        if lowest < self.span.start || self.span.end < end {
            self.span = self.span.start.min(lowest)..self.span.end.max(end);
        }
        if self.pioneer.warp == (at.block, at.warp) {
            self.pioneer.requests += 1;
        }
        self.pioneer.followers += u64::from(self.pioneer.first_address.unwrap_or(0) == request.first);
    }

    /// Whether its first, its lowest and its highest address are each less than a sector from the other's.
    pub fn keeps_beside(&self, other: &Tally) -> bool {
        let marks = |tally: &Tally| [tally.pioneer.first_address.unwrap_or(0), tally.span.start, tally.span.end];
        marks(self).into_iter().zip(marks(other)).all(|(own, others)| own.abs_diff(others) < SECTOR)
    }

    pub fn add_texels(&mut self, at: &At, texels: &[Texel], cost: &Cost, busy_cycles: f32) {
        self.counts += cost.counts;
        self.busy_cycles += f64::from(busy_cycles);
        self.lane_bytes += texels.iter().map(|texel| u64::from(texel.bytes)).sum::<u64>();
        if let Some(first) = texels.first().filter(|_| Example::rank(&cost.counts) > Example::rank(&self.worst.counts))
        {
            let mut addresses = Addresses::default();
            texels.iter().rev().for_each(|texel| addresses[usize::from(texel.lane)] = texel.cache_address);
            let lanes = texels.iter().map(|texel| usize::from(texel.lane)).collect();
            self.keep(at, lanes, addresses, first.bytes.into(), cost);
        }
    }

    #[cold]
    fn keep(&mut self, at: &At, lanes: Lanes, addresses: Addresses, bytes: u32, cost: &Cost) {
        self.worst = Example { block: at.block, warp: at.warp, lanes, addresses, bytes, counts: cost.counts };
    }

    pub fn is_twice_ideal(&self) -> bool {
        self.counts.cost() >= 2 * self.counts.ideal()
    }

    pub fn total(tallies: &[&Tally]) -> Counts {
        let mut total = Counts::default();
        tallies.iter().for_each(|tally| total += tally.counts);
        total
    }

    /// The first of some tallies, at least one, among those with the worst request.
    pub fn worst_of<'a>(tallies: &[&'a Tally]) -> &'a Tally {
        tallies.iter().rev().max_by_key(|tally| Example::rank(&tally.worst.counts)).unwrap_or(&tallies[0])
    }

    pub fn worst_request(&self) -> WarpRequest<'_> {
        let Example { lanes, ref addresses, bytes, .. } = self.worst;
        WarpRequest::new(self.space, self.op, lanes, addresses, bytes)
    }
}

/// The tallies of a launch, in the order in which they were first needed.
#[derive(Debug)]
pub struct Tallies {
    all: Vec<TallyAccount>,
    /// By site, its latest. Few sites have more than one.
    latest: Vec<Option<u32>>,
    spills: FxHashMap<(SiteId, Operation), usize>,
}

/// A tally, and the requests that it has not taken yet.
#[derive(Debug)]
pub struct TallyAccount {
    pub tally: Tally,
    pub memo: Memo,
}

impl Tallies {
    pub fn new(sites: usize) -> Tallies {
        Tallies { all: Vec::new(), latest: vec![None; sites], spills: FxHashMap::default() }
    }

    #[inline(always)]
    pub fn find(&mut self, at: &At, space: Space, op: Operation, asynchronous: Option<AsyncKind>) -> usize {
        let mut next = self.latest[at.site.index()];
        while let Some(index) = next {
            let tally = &self.all[index as usize].tally;
            if (tally.user_site, tally.space, tally.op, tally.asynchronous) == (at.user_site, space, op, asynchronous) {
                return index as usize;
            }
            next = tally.earlier;
        }
        self.insert(*at, space, op, asynchronous)
    }

    pub fn find_spill(&mut self, at: At, op: Operation) -> usize {
        if let Some(&index) = self.spills.get(&(at.site, op)) {
            return index;
        }
        let index = self.insert(at, Space::Local, op, None);
        let tally = &mut self.all[index].tally;
        tally.is_spill = true;
        // The instruction's own search must not come upon it.
        self.latest[at.site.index()] = tally.earlier;
        self.spills.insert((at.site, op), index);
        index
    }

    #[cold]
    fn insert(&mut self, at: At, space: Space, op: Operation, asynchronous: Option<AsyncKind>) -> usize {
        let tally = Tally {
            site: at.site,
            user_site: at.user_site,
            space,
            op,
            asynchronous,
            counts: Counts::default(),
            async_counts: AsyncCounts::default(),
            lane_bytes: 0,
            remote_bytes: 0,
            busy_cycles: 0.0,
            stall_cycles: 0.0,
            flow: MemoryFlow::default(),
            worst: Example::default(),
            straddling: 0,
            row_starts: 0,
            broadcasts: 0,
            span: Range { start: u64::MAX, end: 0 },
            pioneer: Pioneer { warp: (at.block, at.warp), first_address: None, requests: 0, followers: 0 },
            is_float: false,
            is_spill: false,
            turns: 0,
            repeated_sectors: 0,
            rereads: RereadEstimate::default(),
            object: None,
            window: ObjectWindow::default(),
            faults: 0,
            trips: 0,
            earlier: self.latest[at.site.index()].replace(self.all.len() as u32),
        };
        self.all.push(TallyAccount { tally, memo: Memo::default() });
        self.all.len() - 1
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    #[inline(always)]
    pub fn get_mut(&mut self, index: usize) -> &mut Tally {
        &mut self.all[index].tally
    }

    #[inline(always)]
    pub fn account(&mut self, index: usize) -> &mut TallyAccount {
        &mut self.all[index]
    }

    /// Must come once, after the last request.
    pub fn close(&mut self) {
        for TallyAccount { tally, memo } in &mut self.all {
            memo.shapes().iter().for_each(|shape| tally.add_repeats(shape));
        }
    }

    pub fn get(&self, index: usize) -> &Tally {
        &self.all[index].tally
    }

    /// Those of requests, which hints look at.
    pub fn iter(&self) -> impl Iterator<Item = &Tally> + Clone {
        self.all.iter().map(|account| &account.tally).filter(|tally| tally.asynchronous.is_none())
    }

    /// The others, with counts that have what reached L2 and DRAM.
    pub fn asynchronous(&self) -> impl Iterator<Item = (AsyncKind, AsyncCounts, &Tally)> {
        self.all.iter().filter_map(|TallyAccount { tally, .. }| {
            let traffic = &tally.flow.traffic;
            let l2_bytes = traffic.l2_read_bytes + traffic.l2_write_bytes;
            let counts = AsyncCounts { l2_bytes, dram_bytes: traffic.dram_bytes(), ..tally.async_counts };
            Some((tally.asynchronous?, counts, tally))
        })
    }
}
