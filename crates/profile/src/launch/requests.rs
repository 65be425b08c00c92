//! Counts one load, store or atomic.

use engine::{At, LaneRows, Texel};
use ir::cluster::{offset_of, rank_of};
use report::{Operation, Space};

use super::LaunchCounter;
use super::batch::CountedAccess;
use super::clocks::ClockAction;
use super::tally::TallyAccount;
use super::visit::visit_local;
use crate::memory::{L1Route, Trip};
use crate::plan::{Combining, Merge, PlacedSpill};
use crate::request::{Cost, Outline, RequestLikeness};

/// What all the requests of one tally have in common.
#[derive(Clone, Copy, Debug)]
pub struct RequestTraits {
    tally: u32,
    space: Space,
    route: L1Route,
    access: CountedAccess,
    /// Whether it cannot issue until the loads before it have returned.
    waits: bool,
    /// How far ahead of its own address the access starts, once ptxas has merged others with it.
    before: u8,
    combining: Combining,
}

/// What decides the cycles for which a request holds its SM's path to L1 and shared memory, or its constant cache.
#[derive(Clone, Copy, Debug)]
pub struct Rates {
    /// Of a warp, in one row of their block.
    pub row_lanes: usize,
    /// The least that a request holds the load and store unit.
    pub request_cycles: f32,
}

impl RequestTraits {
    pub fn of_spill(tally: usize, spill: &PlacedSpill) -> RequestTraits {
        let access = CountedAccess::plain(ir::Space::Local, spill.op, 4 * spill.words);
        let route = if spill.op == Operation::Load { L1Route::Load } else { L1Route::Store };
        RequestTraits {
            tally: tally as u32,
            space: Space::Local,
            route,
            access,
            waits: false,
            before: 0,
            combining: Combining::None,
        }
    }

    #[inline(always)]
    fn busy_cycles(&self, &Cost { passes, counts, .. }: &Cost, rates: Rates) -> f32 {
        match (self.space, self.access.op) {
            // One address is an operand like any other. Each further one replays the instruction.
            (Space::Constant, _) => (passes - 1.0) * 2.0,
            // Each round of a load and a compare-and-swap serves one of the lanes at an address, and the rest try again.
            (Space::Shared, Operation::Atomic) if self.access.adds_floats => {
                let rounds = (passes / counts.wavefronts as f32).floor().max(1.0);
                5.0 * passes + 6.0 * (rounds - 1.0)
            }
            (Space::Shared, Operation::Atomic) if self.combining == Combining::None => passes + 1.0,
            (Space::Shared, Operation::Atomic) => counts.wavefronts as f32 + 1.0,
            _ => passes.max(rates.request_cycles),
        }
    }
}

impl TallyAccount {
    /// Counts a request, and gives the place of its shape in the memo.
    #[inline(always)]
    fn count(&mut self, at: &At, instruction: &RequestTraits, request: &Outline, rates: &Rates) -> usize {
        let mut room = None;
        let likeness = RequestLikeness::of(request, &mut room);
        let place = match self.memo.find(request, &likeness) {
            Some(place) => place,
            None => self.learn(*at, instruction, *request, likeness, rates),
        };
        self.memo.shape(place).repeats += 1;
        place
    }

    #[inline(never)]
    fn learn(
        &mut self,
        at: At,
        instruction: &RequestTraits,
        request: Outline,
        likeness: RequestLikeness,
        rates: &Rates,
    ) -> usize {
        engine::vectorised(
            #[inline(always)]
            || {
                let TallyAccount { tally, memo } = self;
                let place = memo.learn(&request, &likeness, rates.row_lanes, |old| tally.add_repeats(old));
                let shape = memo.shape(place);
                shape.busy_cycles = instruction.busy_cycles(&shape.cost, *rates).into();
                tally.meet(&at, &request, &shape.cost, rates.row_lanes);
                place
            },
        )
    }
}

impl LaunchCounter {
    /// For an access whose space is not generic. None if ptxas has merged it into another.
    #[inline(always)]
    pub(super) fn instruction(&mut self, at: &At, mut access: CountedAccess) -> Option<RequestTraits> {
        let site = self.setup.plan.sites[at.site];
        let before = match site.merge {
            Merge::Absorbed => return None,
            Merge::Alone => 0,
            Merge::Leads { before, bytes } => {
                access.bytes = bytes;
                before
            }
        };
        let space = match access.space {
            ir::Space::Shared => Space::Shared,
            ir::Space::Local => Space::Local,
            ir::Space::Constant => Space::Constant,
            _ => Space::Global,
        };
        let route = match access.op {
            Operation::Load if space == Space::Global && access.bypasses_l1 => L1Route::UncachedLoad,
            Operation::Load => L1Route::Load,
            _ if space == Space::Local => L1Route::Store,
            Operation::Store => L1Route::Store,
            Operation::Atomic => L1Route::Atomic,
        };
        let combining = match site.combining {
            Combining::Count if space != Space::Shared || self.setup.device.sm_version() < 80 => Combining::None,
            other => other,
        };
        let tally = self.tallies.find(at, space, access.op, None);
        self.tallies.get_mut(tally).is_float |= access.adds_floats;
        Some(RequestTraits { tally: tally as u32, space, route, access, waits: site.waits, before, combining })
    }

    /// Whether a global or generic pointer is to a `__constant__` variable.
    #[inline(always)]
    pub(super) fn is_constant(&self, address: u64) -> bool {
        let constants = &self.setup.constants;
        constants.last().is_some_and(|last| address < last.end) && {
            let after = constants.partition_point(|variable| variable.start <= address);
            after > 0 && address < constants[after - 1].end
        }
    }

    /// The access's space is not generic, and its lanes point into one block if it is shared.
    #[inline(always)]
    pub(super) fn requests(&mut self, at: &At, warp: usize, mut access: CountedAccess, rows: LaneRows<'_>) {
        if access.space == ir::Space::Global && self.is_constant(rows.lane(at.lanes.first())) {
            access.space = ir::Space::Constant;
        }
        if let Some(instruction) = self.instruction(at, access) {
            self.issues(at, warp, &instruction, rows);
        }
    }

    /// The same, once the instruction is known.
    #[inline(always)]
    pub(super) fn issues(&mut self, at: &At, warp: usize, instruction: &RequestTraits, rows: LaneRows<'_>) {
        match rows.heads {
            _ if at.lanes.is_empty() => {}
            // Each gets code that knows its number of rows.
            [_] => self.count_request(at, warp, instruction, rows),
            [_, _] => self.count_request(at, warp, instruction, rows),
            _ => self.count_rows(*at, warp, instruction, rows),
        }
    }

    #[inline(never)]
    pub(super) fn count_rows(&mut self, at: At, warp: usize, instruction: &RequestTraits, rows: LaneRows<'_>) {
        engine::vectorised(
            #[inline(always)]
            || self.count_request(&at, warp, instruction, rows),
        )
    }

    #[inline(always)]
    fn count_request(&mut self, at: &At, warp: usize, instruction: &RequestTraits, rows: LaneRows<'_>) {
        let CountedAccess { op, bytes, .. } = instruction.access;
        let first = rows.lane(at.lanes.first());
        let request = |space| Outline { space, op, lanes: at.lanes, bytes: bytes.into(), first, rows };
        if instruction.waits {
            self.warps[warp].await_loads();
        }
        match instruction.space {
            Space::Global if self.is_constant(first) => self.requests_constant(*at, warp, instruction.access, rows),
            Space::Global => self.count_global(at, warp, instruction, request(Space::Global)),
            Space::Shared => self.count_shared(at, warp, instruction, request(Space::Shared)),
            space => self.count_local_or_constant(at, warp, instruction, request(space)),
        }
    }

    #[cold]
    fn requests_constant(&mut self, at: At, warp: usize, access: CountedAccess, rows: LaneRows<'_>) {
        if let Some(instruction) = self.instruction(&at, CountedAccess { space: ir::Space::Constant, ..access }) {
            self.count_rows(at, warp, &instruction, rows);
        }
    }

    #[inline(always)]
    fn count_global(&mut self, at: &At, warp: usize, instruction: &RequestTraits, request: Outline<'_>) {
        let index = instruction.tally as usize;
        let account = self.tallies.account(index);
        let place = account.count(at, instruction, &request, &self.rates);
        let TallyAccount { tally, memo } = account;
        let shape = memo.shape(place);
        let cost = &shape.cost;
        tally.locate(at, &request, cost);

        let state = &mut self.warps[warp];
        state.spend(shape.busy_cycles);
        let trip = Trip::new(instruction.tally, state.sm, instruction.route);
        let trip = self.memory.visit_global(trip, &request, cost, tally, &mut self.work.itinerary);
        if request.op != Operation::Store {
            self.work.ticks.push(state.tick(warp, ClockAction::Load { trip }));
        }

        if request.op == Operation::Atomic {
            let is_combined = instruction.combining == Combining::Warp;
            request.spelt_out(
                #[inline(always)]
                |request| self.contention.add(request, cost, instruction.access, is_combined, index, tally),
            );
        }
        if self.reuse.follows(at.block) && (request.op != Operation::Load || !instruction.access.is_strong) {
            self.reuse.add(at, request, cost, tally);
        }
    }

    #[inline(always)]
    fn count_shared(&mut self, at: &At, warp: usize, instruction: &RequestTraits, mut request: Outline<'_>) {
        let is_remote = rank_of(request.first as u32) != at.rank;
        // Banks and variables are the same in every block of a cluster.
        request.first = u64::from(offset_of(request.first as u32)).wrapping_sub(instruction.before.into());
        let index = instruction.tally as usize;
        let account = self.tallies.account(index);
        let place = account.count(at, instruction, &request, &self.rates);
        self.warps[warp].spend(account.memo.shape(place).busy_cycles);

        let tally = &mut account.tally;
        if is_remote {
            self.staging.disprove();
            tally.counts.remote_requests += 1;
            tally.remote_bytes += u64::from(request.lanes.len() * request.bytes);
            if request.op == Operation::Load {
                // The plan took it to be quick, and so has placed no wait for it.
                self.warps[warp].uses_loads = true;
                self.warps.tick(warp, ClockAction::LoadRemote { tally: instruction.tally }, &mut self.work.ticks);
            }
        } else {
            self.staging.add(at, request, index);
        }
        if instruction.access.adds_floats && at.block == 0 {
            request.spelt_out(|request| self.contention.add_shared(request, tally));
        }
    }

    #[inline(always)]
    fn count_local_or_constant(&mut self, at: &At, warp: usize, instruction: &RequestTraits, request: Outline<'_>) {
        let index = instruction.tally as usize;
        let account = self.tallies.account(index);
        let place = account.count(at, instruction, &request, &self.rates);
        let shape = account.memo.shape(place);
        let state = &mut self.warps[warp];
        state.spend(shape.busy_cycles);
        if request.space == Space::Local {
            let trip = Trip::new(instruction.tally, state.sm, instruction.route);
            self.frame_use.add(&request, &shape.cost);
            let first_line = state.frame.wrapping_mul(self.local_lines_per_warp);
            let trip = visit_local(trip, first_line, &request, &shape.cost, &mut self.work.itinerary);
            if request.op != Operation::Store {
                self.work.ticks.push(state.tick(warp, ClockAction::Load { trip }));
            }
        }
    }

    pub(super) fn requests_texels(&mut self, at: &At, op: Operation, texels: &[Texel]) {
        let warp = self.warp_of(at);
        let index = self.tallies.find(at, Space::Texture, op, None);
        let tally = self.tallies.get_mut(index);
        let cost = Cost::of_texels(at.lanes, texels);
        let least = f64::from(hardware::WARP_SIZE) / self.setup.device.timing.texture_lanes_per_sm;
        let cycles = cost.passes.max(least as f32);
        tally.add_texels(at, texels, &cost, cycles);
        if self.setup.plan.sites[at.site].waits {
            self.warps[warp].await_loads();
        }
        self.warps[warp].spend(cycles.into());

        let route = if op == Operation::Load { L1Route::Load } else { L1Route::Store };
        let trip = Trip::new(index as u32, self.warps[warp].sm, route);
        let trip = self.memory.visit_each(trip, None, &cost, tally, &mut self.work.itinerary);
        if op == Operation::Load {
            self.warps.tick(warp, ClockAction::LoadTexels { trip }, &mut self.work.ticks);
        }
    }
}
