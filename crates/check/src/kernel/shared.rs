//! Accesses to shared memory, a block's own or that of another in its cluster.

use std::ops::Range;

use engine::{AccessKind, At, Lanes, Request};
use gpu::sync::lock;
use ir::SharedId;
use ir::cluster::{address_in, rank_of};
use report::Kind;

use super::inspection::Inspection;
use super::mistakes::{LaneAccess, OnChipVariable, VariableKind, fits};
use super::plan::IntendedObject;
use crate::scene::{Scene, variable_name};
use crate::unset::TouchedMemory;
use crate::unset::cells::ShadowWords;
use crate::unset::shadow::{UnsetHome, UnsetOrigin};
use crate::wording::access::in_missing_rank;

/// The variable's addresses in the block of that rank.
#[inline]
pub fn shared_extent(scene: &Scene<'_>, rank: u32, id: SharedId) -> Range<u64> {
    let range = &scene.shared.variables[id];
    address_in(rank, range.start).into()..address_in(rank, range.end).into()
}

/// `cells` are those of the block of that rank.
#[inline]
pub fn with_shared<T>(
    scene: &Scene<'_>,
    rank: u32,
    cells: &mut ShadowWords,
    visit: impl FnOnce(TouchedMemory<'_, ShadowWords>) -> T,
) -> T {
    let variable = |address: u64| scene.nearest_shared(address as u32);
    let name = |address| variable(address).map(|id| variable_name(&scene.code.shared[id].name));
    let origin = &|address| UnsetOrigin { home: UnsetHome::Shared, name: name(address), read_at: None };
    let identity = &|address| variable(address).map_or(0, |id| id.raw().into());
    visit(TouchedMemory {
        cells,
        start: address_in(rank, 0).into(),
        keeps_unset_bits: true,
        rows: None,
        origin,
        identity,
        local: &|_| None,
    })
}

impl Inspection<'_, '_> {
    /// Gives the lanes to veto. All point into the same block.
    #[inline]
    pub(super) fn shared_request(&mut self, at: &At, request: &Request<'_>) -> Lanes {
        let rank = self.owner(at, request.spread.lowest);
        let variable = self.shared_variable(at, request.spread.lowest);
        if variable.is_some_and(|id| fits(request, shared_extent(self.scene, rank, id))) {
            self.follow_shared(rank, at, request);
            return Lanes::NONE;
        }
        let may_access = |&lane: &usize| self.may_access_shared(rank, LaneAccess { at, request, lane });
        let lanes: Lanes = at.lanes.into_iter().filter(may_access).collect();
        if !lanes.is_empty() {
            self.follow_shared(rank, &At { lanes, ..*at }, &request.of_lanes(lanes));
        }
        at.lanes - lanes
    }

    /// The rank of the block whose memory is nearest, or else the thread's own.
    #[inline]
    fn owner(&self, at: &At, address: u64) -> u32 {
        Some(nearest_rank(address)).filter(|&rank| (rank as usize) < self.seats.len()).unwrap_or(at.rank)
    }

    #[inline]
    fn shared_variable(&self, at: &At, address: u64) -> Option<SharedId> {
        match self.plan.intended[at.site] {
            Some(IntendedObject::Shared(id)) => Some(id),
            _ => self.scene.nearest_shared(address as u32),
        }
    }

    #[inline(never)]
    fn may_access_shared(&mut self, rank: u32, access: LaneAccess<'_>) -> bool {
        let scene = self.scene;
        let address = access.address();
        let id = self.shared_variable(access.at, address);
        let lies_in = |rank| id.is_some_and(|id| access.is_within(scene, shared_extent(scene, rank, id)));
        if lies_in(rank) && access.is_aligned() {
            return true;
        }
        if lies_in(rank) && access.request.kind == AccessKind::Store {
            let offset = address - u64::from(address_in(rank, 0));
            self.seats[rank as usize].shared.mark(offset..offset + access.bytes(), false);
        }
        if self.carrier.excused().contains(access.lane) {
            return false;
        }
        if !lies_in(rank) && !access.request.access.stays_in_block && lies_in(nearest_rank(address)) {
            self.report_missing_rank(access);
            return false;
        }
        let declared = id.map(|id| &scene.code.shared[id]);
        let is_static = declared.is_some_and(|declared| declared.bytes.is_some());
        let variable = OnChipVariable {
            kind: if is_static { VariableKind::Shared } else { VariableKind::DynamicShared },
            symbol: declared.map(|declared| &*declared.name),
            shared: id,
            extent: id.map_or(0..0, |id| shared_extent(scene, rank, id)),
        };
        lock(self.mistakes).in_variable(scene, access, &variable);
        false
    }

    fn report_missing_rank(&self, access: LaneAccess<'_>) {
        let rank = nearest_rank(access.address());
        lock(self.mistakes).of_site(access.at.user_site, Kind::OutOfBounds, u64::MAX, || {
            in_missing_rank(self.scene, access, rank, self.seats.len())
        });
    }

    #[inline]
    fn follow_shared(&mut self, rank: u32, at: &At, request: &Request<'_>) {
        // Whether an mbarrier is initialised has a check of its own.
        if request.access.is_mbarrier && request.kind != AccessKind::Store {
            return;
        }
        let cells = &mut self.seats[rank as usize].shared;
        if !cells.is_wholly_set() || self.carrier.stores_unset(at.lanes) {
            with_shared(self.scene, rank, cells, |memory| self.carrier.access(self.scene, at, request, memory));
        }
    }
}

/// An address just before a block's memory is an overrun of that block's.
#[inline]
fn nearest_rank(address: u64) -> u32 {
    rank_of((address as u32).wrapping_add(address_in(1, 0) / 2))
}
