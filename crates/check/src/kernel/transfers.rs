//! The bounds of bulk copies, and the extents of their tensor maps. The engine has seen to every other rule.

use std::ops::Range;

use engine::{AccessKind, AsyncTransfer, AsyncTransferKind, At};
use gpu::sync::lock;
use gpu::tensor_map::overhang;
use ir::cluster::{offset_of, rank_of};
use ir::{Space, TensorMap};
use report::{Finding, Kind};

use super::launch::CheckedLaunch;
use super::mistakes::identity;
use crate::wording::transfers::oversized_map;

/// A map with a size like this is not meant to clip: Triton builds its ragged tensors so.
const UNBOUNDED: u64 = 1 << 30;

/// What a transfer reads, or what it writes.
#[derive(Clone, Copy)]
pub struct TransferSide<'a> {
    pub at: &'a At,
    pub transfer: &'a AsyncTransfer<'a>,
    pub kind: AccessKind,
}

impl TransferSide<'_> {
    fn runs(self) -> impl Iterator<Item = Range<u64>> {
        self.transfer.pieces.iter().filter_map(move |piece| {
            let start = if self.kind == AccessKind::Load { piece.from? } else { piece.to };
            Some(start..start.saturating_add(piece.bytes.into()))
        })
    }

    fn hull(self) -> Option<Range<u64>> {
        self.runs().reduce(|hull, run| hull.start.min(run.start)..hull.end.max(run.end))
    }
}

impl CheckedLaunch<'_> {
    /// Reports what is wrong with a transfer's addresses, and says whether to veto it.
    pub(super) fn transfer_is_invalid(&self, at: &At, transfer: &AsyncTransfer<'_>) -> bool {
        let writes = if transfer.kind == AsyncTransferKind::Reduce { AccessKind::Atomic } else { AccessKind::Store };
        let mut strays = false;
        for (kind, space) in [(AccessKind::Load, transfer.from), (writes, Some(transfer.to))] {
            let side = TransferSide { at, transfer, kind };
            strays |= match (space, side.hull()) {
                (Some(Space::Shared), Some(hull)) => self.leaves_variable(side, hull),
                (Some(_), Some(hull)) => self.leaves_allocation(side, &hull) || self.leaves_region(side, &hull),
                _ => false,
            };
        }
        if let Some(map) = transfer.tensor.filter(|_| !strays) {
            self.check_extent(at, map);
        }
        strays
    }

    fn report(&self, at: &At, kind: Kind, object: u64, word: impl FnOnce() -> Finding) {
        lock(&self.mistakes).of_site(at.user_site, kind, object, word);
    }

    fn leaves_variable(&self, side: TransferSide<'_>, hull: Range<u64>) -> bool {
        let scene = &self.scene;
        let rank = rank_of(hull.start as u32);
        let start = offset_of(hull.start as u32);
        let bytes = hull.end - hull.start;
        let id = scene.nearest_shared(start);
        let extent = id.map_or(0..0, |id| scene.shared.variables[id].clone());
        let is_inside = extent.start <= start && u64::from(start) + bytes <= extent.end.into();
        let has_block = rank < self.running.launch.cluster.unwrap_or([1; 3]).iter().product();
        if is_inside && has_block {
            return false;
        }
        self.report(side.at, Kind::OutOfBounds, extent.start.into(), || match has_block {
            true => side.outside_variable(scene, id, &hull),
            false => side.in_missing_rank(scene, &hull),
        });
        true
    }

    fn leaves_allocation(&self, side: TransferSide<'_>, hull: &Range<u64>) -> bool {
        let running = self.running;
        let is_allowed = |run: &Range<u64>| {
            let live = running.nearest(run.start).filter(|(_, is_live)| *is_live);
            live.and_then(|(allocation, _)| running.reach(&allocation, run.start)).is_some_and(|reach| {
                let is_inside = reach.addresses.start <= run.start && run.end <= reach.addresses.end;
                is_inside && (reach.is_writable || side.kind == AccessKind::Load)
            })
        };
        if is_allowed(hull) {
            return false;
        }
        // The rows of one tensor may lie in several allocations.
        let Some(run) = side.runs().find(|run| !is_allowed(run)) else { return false };
        let nearest = running.nearest(run.start);
        let kind = if matches!(nearest, Some((_, false))) { Kind::UseAfterFree } else { Kind::OutOfBounds };
        let allocation = nearest.map(|(allocation, _)| allocation);
        self.report(side.at, kind, allocation.as_deref().map_or(0, identity), || {
            side.outside_allocation(&self.scene, running, &run)
        });
        true
    }

    /// Holds a copy to the regions of the program's own pools.
    fn leaves_region(&self, side: TransferSide<'_>, hull: &Range<u64>) -> bool {
        let Some(layout) = self.scene.pools.as_ref().filter(|layout| layout.heap_in(hull).is_some()) else {
            return false;
        };
        let is_held =
            |run: &Range<u64>| layout.region_at(run.start).is_some_and(|region| run.end <= region.addresses.end);
        let mut strays = side.runs().filter(|run| !is_held(run));
        let Some((trespass, run)) = strays.find_map(|run| Some((layout.trespass(&run)?, run))) else { return false };
        self.report(side.at, trespass.kind(), trespass.base(), || side.outside_region(&self.scene, trespass, &run));
        true
    }

    /// A map that claims too much is a bug even before a box gets that far: copies are clipped at the wrong place.
    fn check_extent(&self, at: &At, map: &TensorMap) {
        let Some((allocation, true)) = self.running.nearest(map.address) else { return };
        let is_unbounded = map.sizes[..map.rank].iter().any(|&size| size >= UNBOUNDED);
        if allocation.range().contains(&map.address) && overhang(map, &allocation).is_some() && !is_unbounded {
            self.report(at, Kind::OutOfBounds, !identity(&allocation), || {
                oversized_map(&self.scene, at, map, &allocation)
            });
        }
    }
}
