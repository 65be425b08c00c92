//! Listens to one launch, and keeps counts whose size does not depend on how long it runs.

mod asynchronous;
mod contention;
mod demand;
mod divergence;
mod overlap;
mod reuse;
mod staging;
mod summary;
mod tally;
mod visit;
mod warps;

use std::sync::Arc;

use asynchronous::AsyncTallies;
use contention::Contention;
pub use demand::Model;
pub use divergence::BranchTally;
use divergence::Divergence;
use engine::{AccessKind, Arrival, At, Dim, Lanes, Schedule, Spread, TextureRequest};
use hardware::{BlockResources, Device, Occupancy};
use ir::cluster::{offset_of, rank_of};
use ir::{BlockId, FunctionId, Order, Scope, SharedLayout};
pub use overlap::Signals;
use report::{Location, Operation, Space};
use reuse::Reuse;
use staging::Staging;
use tally::Tallies;
pub use tally::Tally;
use visit::MemorySystem;
use warps::Warps;

use crate::memory::{Hierarchy, Objects, Route};
use crate::plan::{Merge, Plan};
use crate::request::{self, Cost, Request};

/// Warp instructions in a turn. Short turns keep the warps of an SM abreast, as its schedulers do, which decides
/// what they find in the caches; long ones run faster.
const TURN: u32 = 256;
const MAX_RESIDENT_LOCAL_BYTES: u32 = 256 << 20;

/// What is known of a launch before it runs.
pub struct Setup<'a> {
    pub device: &'a Device,
    pub ordinal: u32,
    pub kernel: &'a str,
    pub symbol: &'a str,
    pub launched_at: Location,
    /// The kernel that launched it, unless the host did.
    pub parent: Option<&'a str>,
    /// Of this kernel so far, with this one.
    pub launches: u64,
    pub grid: Dim,
    pub block: Dim,
    pub resources: BlockResources,
    /// From `ptxas`, per thread.
    pub stack_bytes: u32,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
    pub shared: SharedLayout,
    pub plan: Arc<Plan>,
}

impl Setup<'_> {
    pub fn blocks(&self) -> u64 {
        self.grid.iter().map(|&side| u64::from(side)).product()
    }

    pub fn block_warps(&self) -> u32 {
        self.resources.threads.div_ceil(hardware::WARP_SIZE)
    }

    /// The name of the shared variable that holds `offset`, and its bytes unless it is dynamic.
    pub fn shared_variable(&self, offset: u64) -> Option<(&str, Option<u32>)> {
        let index = self.shared.variables.iter().position(|range| range.contains(&(offset as u32)))?;
        let range = &self.shared.variables[index];
        Some((&self.plan.shared_names[index], (*range != self.shared.dynamic).then_some(range.end - range.start)))
    }
}

/// How often warps entered a basic block, and with how many lanes in all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Entries {
    pub warps: u64,
    pub lanes: u64,
}

pub struct Counter<'a> {
    pub setup: Setup<'a>,
    pub occupancy: Occupancy,
    pub row_lanes: usize,
    pub tallies: Tallies,
    pub asynchronous: AsyncTallies,
    /// By [`Plan::block_index`].
    pub entries: Vec<Entries>,
    pub divergence: Divergence,
    pub contention: Contention,
    pub staging: Staging,
    pub memory: MemorySystem<'a>,
    pub warps: Warps,
    reuse: Reuse,
}

impl<'a> Counter<'a> {
    pub fn new(setup: Setup<'a>, mut hierarchy: Hierarchy, objects: &'a dyn Objects) -> Self {
        let occupancy = setup.device.occupancy(setup.resources);
        hierarchy.begin_launch(occupancy.l1_bytes);
        let sampled_blocks = [0, setup.blocks() / 2];
        Counter {
            occupancy,
            row_lanes: request::row_lanes(setup.block[0]),
            tallies: Tallies::new(setup.plan.sites.len()),
            asynchronous: AsyncTallies::new(setup.plan.sites.len()),
            entries: vec![Entries::default(); setup.plan.blocks.len()],
            divergence: Divergence::default(),
            contention: Contention::default(),
            staging: Staging::new(sampled_blocks),
            reuse: Reuse::new(sampled_blocks),
            memory: MemorySystem::new(setup.device, setup.ordinal, hierarchy, objects),
            warps: Warps::new(setup.block_warps(), setup.device),
            setup,
        }
    }

    /// How many blocks the device holds at once.
    pub fn seats(&self) -> u32 {
        self.occupancy.blocks_per_sm.max(1) * self.setup.device.sms
    }

    fn count(&mut self, at: &At, request: &Request, event: &engine::Request) {
        let index = self.tallies.find(at, request.space, request.op);
        let (tally, memo) = self.tallies.get_mut(index);
        let cost = memo.cost(request, self.row_lanes);
        tally.add(at, request, cost, self.row_lanes);

        let is_float =
            matches!(event.atomic, Some(ir::Atomic::Combine(numeric::Arith::FAdd(_)) | ir::Atomic::CombineHalves(_)));
        let cycles = self.warps.busy_cycles(request, cost, is_float);
        tally.busy_cycles += f64::from(cycles);
        tally.is_float |= is_float;
        let warp = self.warps.get(at);
        if self.setup.plan.sites[at.site].waits {
            warp.await_loads();
        }
        warp.spend(cycles);
        let sm = warp.sm;

        match request.space {
            Space::Shared => {
                if rank_of(event.spread.lowest as u32) == at.rank {
                    self.staging.add(at, request, index);
                } else {
                    self.staging.disprove();
                    tally.counts.remote_requests += 1;
                    tally.remote_bytes += cost.counts.active_lanes * u64::from(request.bytes);
                    if request.op == Operation::Load {
                        let latency = self.setup.device.timing.remote_latency_cycles as f32;
                        tally.stall_cycles += f64::from(warp.load_and_use(latency));
                    }
                }
                if is_float && at.block == 0 {
                    self.contention.add_shared(request, tally);
                }
            }
            Space::Constant => {}
            _ => {
                let route = route_of(request, event.access);
                let latency = self.memory.visit(sm, self.warps.number(at), cost, route, Some(request), tally);
                if request.op != Operation::Store {
                    tally.stall_cycles += f64::from(self.warps.get(at).load(latency));
                }
                if request.op == Operation::Atomic {
                    // ptxas lets one lane do the integer arithmetic of a warp on one address.
                    let is_combined =
                        request.is_broadcast() && !is_float && matches!(event.atomic, Some(ir::Atomic::Combine(_)));
                    self.contention.add(request, cost, is_combined, index, tally);
                }
                if request.space == Space::Global && (request.op != Operation::Load || !event.access.order.is_strong())
                {
                    self.reuse.add(at, request, cost, tally);
                }
            }
        }
    }
}

fn route_of(request: &Request, access: &ir::Access) -> Route {
    let stays_in_block = matches!(
        access.order,
        Order::Plain | Order::Async | Order::Relaxed(Scope::Block) | Order::Acquire(Scope::Block)
    );
    match request.op {
        Operation::Load if request.space == Space::Global && (access.bypasses_l1 || !stays_in_block) => {
            Route::UncachedLoad
        }
        Operation::Load => Route::Load,
        _ if request.space == Space::Local => Route::LocalStore,
        Operation::Store => Route::Store,
        Operation::Atomic => Route::Atomic,
    }
}

fn operation_of(kind: AccessKind) -> Operation {
    match kind {
        AccessKind::Load => Operation::Load,
        AccessKind::Store => Operation::Store,
        AccessKind::Atomic => Operation::Atomic,
    }
}

impl Counter<'_> {
    /// As many blocks take turns as the device would hold, unless their local memory would swamp this machine.
    pub fn schedule(&self, frame_bytes: u32) -> Schedule {
        let affordable = MAX_RESIDENT_LOCAL_BYTES / frame_bytes.saturating_mul(self.setup.resources.threads).max(1);
        Schedule { interleaved_blocks: self.seats().min(affordable).max(1), turn: TURN, control_flow: true, is_traced: false }
    }

    /// The first wave is dealt out one block at a time. After that, an SM whose blocks end together takes several.
    pub fn block_begins(&mut self, block: u64, seat: u32) {
        let (device, later) = (self.setup.device, block.checked_sub(self.seats().into()));
        let together = (device.timing.refill_blocks as u32).min(self.occupancy.blocks_per_sm).max(1);
        let turn = later.map_or(block, |later| later / u64::from(together));
        self.warps.begin_block(seat, (turn % u64::from(device.sms)) as usize);
    }

    #[inline]
    pub fn enters(&mut self, at: &At, function: FunctionId, block: BlockId) {
        let index = self.setup.plan.block_index(function, block);
        let (plan, entries) = (&self.setup.plan.blocks[index], &mut self.entries[index]);
        entries.warps += 1;
        entries.lanes += u64::from(at.lanes.len());
        let warp = self.warps.get(at);
        warp.enter(plan);
        self.divergence.enters(&mut warp.splits, at.lanes, plan.mix.instructions);
    }

    #[inline]
    pub fn branches(&mut self, at: &At, taken: Lanes) {
        self.divergence.branches(&mut self.warps.get(at).splits, at, taken, self.row_lanes);
    }

    #[inline]
    pub fn requests(&mut self, at: &At, event: &engine::Request, signals: &mut Signals) {
        if event.access.is_mbarrier {
            self.follow_mbarrier(at, event, signals);
        }
        if event.space != ir::Space::Shared || rank_of(event.spread.lowest as u32) == 0 {
            return self.request_at(at, event, event.addresses, event.spread);
        }
        // Banks and variables are the same in every block of a cluster.
        let offset = |address: u64| offset_of(address as u32).into();
        let spread =
            Spread { lowest: offset(event.spread.lowest), highest: offset(event.spread.highest), ..event.spread };
        self.request_at(at, event, &event.addresses.map(offset), spread);
    }

    #[inline]
    fn request_at(&mut self, at: &At, event: &engine::Request, addresses: &request::Addresses, spread: Spread) {
        let space = match event.space {
            ir::Space::Shared => Space::Shared,
            ir::Space::Local => Space::Local,
            ir::Space::Constant => Space::Constant,
            _ => Space::Global,
        };
        let (op, bytes) = (operation_of(event.kind), event.access.bytes());
        let request = Request { space, op, lanes: at.lanes, addresses, bytes, spread };
        match self.setup.plan.sites[at.site].merge {
            _ if at.lanes.is_empty() => {}
            Merge::Absorbed => {}
            Merge::Alone => self.count(at, &request, event),
            Merge::Leads { before, bytes } => {
                let addresses = &std::array::from_fn(|lane| addresses[lane].wrapping_sub(before.into()));
                let [lowest, highest] = [spread.lowest, spread.highest].map(|end| end.saturating_sub(before.into()));
                let spread = Spread { lowest, highest, is_dense: false, ..spread };
                self.count(at, &Request { addresses, bytes: bytes.into(), spread, ..request }, event);
            }
        }
    }

    pub fn requests_texels(&mut self, at: &At, event: &TextureRequest) {
        let op = operation_of(event.kind);
        let index = self.tallies.find(at, Space::Texture, op);
        let (tally, cost) = (self.tallies.get_mut(index).0, Cost::of_texels(at.lanes, event.texels));
        tally.add_texels(at, event.texels, &cost);
        let timing = &self.setup.device.timing;
        let cycles = cost.passes.max((f64::from(hardware::WARP_SIZE) / timing.texture_lanes_per_sm) as f32);
        tally.busy_cycles += f64::from(cycles);
        let route = if op == Operation::Load { Route::Load } else { Route::Store };
        let latency = self.memory.visit(self.warps.get(at).sm, 0, &cost, route, None, tally)
            + timing.texture_latency_cycles as f32;
        let warp = self.warps.get(at);
        if self.setup.plan.sites[at.site].waits {
            warp.await_loads();
        }
        warp.spend(cycles);
        if op == Operation::Load {
            tally.stall_cycles += f64::from(warp.load(latency));
        }
    }

    pub fn arrives(&mut self, arrival: &Arrival) {
        if self.setup.plan.sites[arrival.at.site].waits {
            self.warps.get(&arrival.at).await_loads();
        }
    }
}
