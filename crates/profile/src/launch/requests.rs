//! Counts one load, store or atomic.

use engine::{At, Rows, Texel};
use ir::cluster::{offset_of, rank_of};
use report::{Operation, Space};

use super::Counter;
use super::batch::Access;
use super::clocks::Action;
use super::visit::Traveller;
use crate::memory::Route;
use crate::plan::Merge;
use crate::request::{Cost, Outline};

impl Counter {
    /// The access's space is not generic, and its lanes point into one block if it is shared.
    #[inline(always)]
    pub(super) fn requests(&mut self, at: &At, warp: usize, access: Access, rows: Rows<'_>) {
        let site = self.setup.plan.sites[at.site];
        if site.merge == Merge::Absorbed || at.lanes.is_empty() {
            return;
        }
        if site.waits {
            self.warps[warp].await_loads();
        }
        let first = rows.lane(at.lanes.first());
        let in_space =
            |space| Outline { space, op: access.op, lanes: at.lanes, bytes: access.bytes.into(), first, rows };
        match access.space {
            ir::Space::Shared => self.count_shared(at, warp, access, in_space(Space::Shared), site.merge),
            ir::Space::Local => self.count_cached(at, warp, access, in_space(Space::Local)),
            ir::Space::Global if !self.is_constant(first) => {
                self.count_cached(at, warp, access, in_space(Space::Global))
            }
            _ => self.count_constant(at, warp, in_space(Space::Constant)),
        }
    }

    #[inline(always)]
    fn is_constant(&self, address: u64) -> bool {
        let constants = &self.setup.constants;
        let after = constants.partition_point(|variable| variable.start <= address);
        after > 0 && address < constants[after - 1].end
    }

    #[inline(always)]
    fn count_shared(&mut self, at: &At, warp: usize, access: Access, mut request: Outline<'_>, merge: Merge) {
        let is_remote = rank_of(request.first as u32) != at.rank;
        // Banks and variables are the same in every block of a cluster.
        request.first = offset_of(request.first as u32).into();
        if let Merge::Leads { before, bytes } = merge {
            request.first = request.first.wrapping_sub(before.into());
            request.bytes = bytes.into();
        }
        let index = self.tallies.find(at, Space::Shared, request.op, None);
        let tally = self.tallies.get_mut(index);
        let cost = self.memo.cost(&request, self.row_lanes);
        let cycles = match request.op {
            // It reads and writes. On floats it is a loop of a load and a compare-and-swap.
            Operation::Atomic => cost.passes * if access.adds_floats { 6.0 } else { 2.0 },
            _ => cost.passes.max(self.request_cycles),
        };
        tally.add(at, &request, cost, cycles);
        self.warps[warp].spend(cycles);

        if is_remote {
            self.staging.disprove();
            tally.counts.remote_requests += 1;
            tally.remote_bytes += cost.counts.active_lanes * u64::from(request.bytes);
            if request.op == Operation::Load {
                // The plan took it to be quick, and so has placed no wait for it.
                self.warps[warp].uses_loads = true;
                self.warps.tick(warp, Action::LoadRemote { tally: index as u32 }, &mut self.work.ticks);
            }
        } else {
            self.staging.add(at, request, index);
        }
        if access.adds_floats {
            tally.is_float = true;
            if at.block == 0 {
                request.spelt_out(|request| self.contention.add_shared(request, tally));
            }
        }
    }

    #[inline(always)]
    fn count_constant(&mut self, at: &At, warp: usize, request: Outline<'_>) {
        let index = self.tallies.find(at, Space::Constant, request.op, None);
        let cost = self.memo.cost(&request, self.row_lanes);
        // One address is an operand like any other. Each further one replays the instruction.
        let cycles = (cost.passes - 1.0) * 2.0;
        self.tallies.get_mut(index).add(at, &request, cost, cycles);
        self.warps[warp].spend(cycles);
    }

    /// In global or local memory.
    #[inline(always)]
    fn count_cached(&mut self, at: &At, warp: usize, access: Access, request: Outline<'_>) {
        let index = self.tallies.find(at, request.space, request.op, None);
        let tally = self.tallies.get_mut(index);
        let cost = self.memo.cost(&request, self.row_lanes);
        let cycles = cost.passes.max(self.request_cycles);
        tally.add(at, &request, cost, cycles);
        self.warps[warp].spend(cycles);

        let is_global = request.space == Space::Global;
        let route = match request.op {
            Operation::Load if is_global && access.bypasses_l1 => Route::UncachedLoad,
            Operation::Load => Route::Load,
            _ if !is_global => Route::LocalStore,
            Operation::Store => Route::Store,
            Operation::Atomic => Route::Atomic,
        };
        let traveller = Traveller::new(index, self.warps[warp].sm, route, &mut self.work);
        if is_global {
            tally.locate(at, &request, cost, self.row_lanes);
            self.memory.visit_global(traveller, &request, cost, tally, &mut self.work);
        } else {
            traveller.visit_local(
                (warp as u32).wrapping_mul(self.local_lines_per_warp),
                &request,
                cost,
                &mut self.work,
            );
        }
        if request.op != Operation::Store {
            self.warps.tick(warp, Action::Load { trip: traveller.trip }, &mut self.work.ticks);
        }
        if request.op == Operation::Atomic {
            tally.is_float |= access.adds_floats;
            // ptxas lets one lane do the integer arithmetic of a warp on one address.
            let is_combined = cost.is_broadcast && access.combines_integers;
            request.spelt_out(|request| self.contention.add(request, cost, is_combined, index, tally));
        }
        if is_global && (request.op != Operation::Load || !access.is_strong) {
            self.reuse.add(at, request, cost, tally);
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
        self.warps[warp].spend(cycles);

        let route = if op == Operation::Load { Route::Load } else { Route::Store };
        let traveller = Traveller::new(index, self.warps[warp].sm, route, &mut self.work);
        self.memory.visit_each(traveller, None, &cost, tally, &mut self.work);
        if op == Operation::Load {
            self.warps.tick(warp, Action::LoadTexels { trip: traveller.trip }, &mut self.work.ticks);
        }
    }
}
