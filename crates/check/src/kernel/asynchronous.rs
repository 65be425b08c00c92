//! What bulk copies and products do to the shadows of memory and of registers, and the bounds of products.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use engine::{AsyncTransfer, AsyncTransferKind, At, CopyPiece, SharedStrip, WgmmaProduct};
use gpu::sync::lock;
use ir::Space;
use ir::cluster::{offset_of, rank_of};
use numeric::matrix::MatrixRole;
use report::Kind;

use super::global::with_memory;
use super::inspection::Inspection;
use super::shared::{shared_extent, with_shared};
use crate::unset::accumulators::{Hazard, marks};
use crate::unset::shadow::unset_lanes;
use crate::unset::{ProductDependence, UnsetUse, UnsetWord};
use crate::wording;

fn span(start: u64, bytes: u32) -> Range<u64> {
    start..start + u64::from(bytes)
}

impl Inspection<'_, '_> {
    /// The targets of one that is vetoed count as set where they exist, so that they do not bury the bug.
    pub(super) fn follow_transfer(&mut self, at: &At, transfer: &AsyncTransfer<'_>, is_vetoed: bool) {
        let reduces = transfer.kind == AsyncTransferKind::Reduce;
        let mut words = Vec::new();
        for &CopyPiece { from, to, bytes } in transfer.pieces {
            if reduces && !is_vetoed {
                self.find_unset(at, transfer.to, span(to, bytes), &mut words);
                words
                    .drain(..)
                    .for_each(|word| self.carrier.report(self.scene, at, UnsetUse::AtomicTarget, word.unset));
            }
            self.set(at, transfer.to, span(to, bytes));
            let Some((space, from)) = transfer.from.zip(from).filter(|_| !is_vetoed) else { continue };
            self.find_unset(at, space, span(from, bytes), &mut words);
            for word in words.drain(..) {
                if reduces {
                    self.carrier.report(self.scene, at, UnsetUse::AtomicOperand, word.unset);
                } else if transfer.to == Space::Global && word.unset.computed_at.is_some() {
                    self.carrier.report(self.scene, at, UnsetUse::Result, word.unset);
                } else {
                    self.put_unset(at, transfer.to, UnsetWord { address: word.address - from + to, ..word });
                }
            }
        }
    }

    #[inline]
    fn find_unset(&mut self, at: &At, space: Space, addresses: Range<u64>, found: &mut Vec<UnsetWord>) {
        let scene = self.scene;
        if space == Space::Shared {
            let rank = rank_of(addresses.start as u32);
            let cells = &mut self.seats[rank as usize].shared;
            if !cells.are_all_set(offsets(&addresses)) {
                with_shared(scene, rank, cells, |it| self.carrier.find_unset(scene, at, space, &it, addresses, found));
            }
        } else if let Some(object) = self.object_with_unset_bytes(at, addresses.start) {
            with_memory(scene, at, &object, |it| self.carrier.find_unset(scene, at, space, &it, addresses, found));
        }
    }

    #[inline]
    fn set(&mut self, at: &At, space: Space, addresses: Range<u64>) {
        if space == Space::Shared {
            let owner = self.seats.get_mut(rank_of(addresses.start as u32) as usize);
            if let Some(seat) = owner.filter(|seat| !seat.shared.is_wholly_set()) {
                seat.shared.mark(offsets(&addresses), false);
            }
        } else if let Some(object) = self.object_with_unset_bytes(at, addresses.start) {
            let Range { start, end } = object.allocation.range();
            object.with_pages(|pages| pages.mark(addresses.start - start..addresses.end.min(end) - start, false));
        }
    }

    fn put_unset(&mut self, at: &At, space: Space, word: UnsetWord) {
        if space == Space::Shared {
            let rank = rank_of(word.address as u32);
            let cells = &mut self.seats[rank as usize].shared;
            with_shared(self.scene, rank, cells, |mut memory| self.carrier.put_unset(&mut memory, word));
        } else if let Some(has_stored_unset) = self.screened {
            has_stored_unset.store(true, Relaxed);
        } else if let Some(object) = self.object_at(at, word.address).cloned() {
            self.checker.objects.expect_unset();
            with_memory(self.scene, at, &object, |mut memory| self.carrier.put_unset(&mut memory, word));
        }
    }

    /// Says whether to veto it.
    pub(super) fn product(&mut self, at: &At, product: &WgmmaProduct<'_>) -> bool {
        let (accumulators, of_a) = {
            let operands = self.carrier.shadows.operands;
            operands.split_at(operands.len().min(product.accumulators.into()))
        };
        let accumulators = if product.accumulates { accumulators } else { &[] };
        self.check_use(at, of_a);
        let products = &mut self.seats[at.rank as usize].products[at.warp as usize];
        let (mark, hazard) = products.start(at.user_site, marks(at, accumulators).chain(marks(at, of_a)));
        hazard.into_iter().for_each(|hazard| self.report_hazard(at, hazard));
        self.carrier.shadows.results().as_flattened_mut().fill(mark.shadow());

        let mut reads_unset = false;
        for strips in product.strips.chunk_by(|a, b| a.role == b.role) {
            let start = strips.iter().map(|strip| strip.address).fold(u32::MAX, u32::min);
            let end = strips.iter().map(|strip| strip.address + strip.bytes).fold(0, u32::max);
            if self.leaves_variable(at, strips[0].role, start.into()..end.into()) {
                return true;
            }
            reads_unset |= !self.seats[at.rank as usize].shared.are_all_set(offsets(&(start.into()..end.into())));
        }
        let dependence = self.dependence(at, product, if reads_unset { product.strips } else { &[] });
        if dependence.is_some() || !(unset_lanes(accumulators) | unset_lanes(of_a)).is_empty() {
            self.carrier.multiply(
                self.scene,
                at,
                product,
                dependence.unwrap_or_else(|| ProductDependence::none(product)),
            );
        }
        false
    }

    /// None if all of these strips are set.
    fn dependence(&mut self, at: &At, product: &WgmmaProduct<'_>, strips: &[SharedStrip]) -> Option<ProductDependence> {
        let mut dependence = None;
        let mut words = Vec::new();
        for strip in strips {
            self.find_unset(at, Space::Shared, span(strip.address.into(), strip.bytes), &mut words);
            let line_bytes = u64::from(strip.bytes) / strip.lines.len() as u64;
            for UnsetWord { address, bytes, unset } in words.drain(..) {
                let dependence = dependence.get_or_insert_with(|| ProductDependence::none(product));
                let causes =
                    if strip.role == MatrixRole::A { &mut dependence.rows[..] } else { &mut dependence.columns };
                for byte in (0..bytes).filter(|byte| unset.bits >> (8 * byte) & 0xff != 0) {
                    let line = (address + byte - u64::from(strip.address)) / line_bytes;
                    causes[usize::from(strip.lines.start) + line as usize] = Some(unset);
                }
            }
        }
        dependence
    }

    fn leaves_variable(&self, at: &At, role: MatrixRole, hull: Range<u64>) -> bool {
        let scene = self.scene;
        let id = scene.nearest_shared(hull.start as u32);
        let extent = id.map_or(0..0, |id| shared_extent(scene, at.rank, id));
        if extent.start <= hull.start && hull.end <= extent.end {
            return false;
        }
        lock(self.mistakes).of_site(at.user_site, Kind::OutOfBounds, offsets(&extent).start, || {
            wording::products::outside_variable(scene, at, role, id, &hull)
        });
        true
    }

    /// Of values that an instruction does more with than keep them in the thread.
    #[inline]
    pub(super) fn check_use(&self, at: &At, shadows: &[engine::Operand<'_>]) {
        let products = &self.seats[at.rank as usize].products[at.warp as usize];
        if let Some(hazard) = marks(at, shadows).find_map(|mark| products.hazard_of_use(mark)) {
            self.report_hazard(at, hazard);
        }
    }

    /// All uses in a launch that lack the same instruction are one bug.
    #[cold]
    fn report_hazard(&self, at: &At, hazard: Hazard) {
        let products = &self.seats[at.rank as usize].products[at.warp as usize];
        let site = products.latest().filter(|_| hazard != Hazard::NeverFenced).unwrap_or(ir::SiteId::new(0));
        lock(self.mistakes).of_site(site, Kind::DataRace, hazard as u64, || {
            wording::products::hazard(self.scene, at, hazard, products.latest())
        });
    }
}

/// Of shared addresses, in their owner's memory.
fn offsets(addresses: &Range<u64>) -> Range<u64> {
    let start = offset_of(addresses.start as u32).into();
    start..start + (addresses.end - addresses.start)
}
