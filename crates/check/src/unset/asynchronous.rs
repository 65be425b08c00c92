//! Moves shadows for bulk copies, and from shared memory into the results of products.

use std::ops::Range;

use engine::{At, WARP, WgmmaProduct};
use ir::Space;

use super::UnsetUse;
use super::cells::ShadowCells;
use super::memory::{Carrier, TouchedMemory, read, write};
use super::shadow::{SET, Unset, UnsetShadow, bits_of_bytes};
use crate::element::Touched;
use crate::scene::Scene;

const WARP_ROWS: usize = 16;

/// A word, or the part of one at the edge of a piece.
#[derive(Clone, Copy)]
pub struct UnsetWord {
    pub address: u64,
    pub bytes: u64,
    pub unset: Unset,
}

/// What makes each row and each column of a warp's product unset.
pub struct ProductDependence {
    pub rows: [Option<Unset>; WARP_ROWS],
    pub columns: Vec<Option<Unset>>,
}

impl ProductDependence {
    pub fn none(product: &WgmmaProduct<'_>) -> ProductDependence {
        ProductDependence { rows: [None; WARP_ROWS], columns: vec![None; product.columns.into()] }
    }
}

impl Carrier<'_, '_> {
    /// Adds the words of these addresses that are not wholly set.
    pub fn find_unset<C: ShadowCells>(
        &self,
        scene: &Scene<'_>,
        at: &At,
        space: Space,
        memory: &TouchedMemory<'_, C>,
        addresses: Range<u64>,
        found: &mut Vec<UnsetWord>,
    ) {
        let mut address = addresses.start;
        while address < addresses.end {
            let offset = address - memory.start;
            let bytes = (4 - address % 4).min(addresses.end - address);
            if memory.cells.get(offset / 4, 0) != SET {
                let (mut history, mut notes) = self.tracker.open();
                let access =
                    Touched { site: at.user_site, thread: at.thread(at.lanes.first()), space, address, bytes: 1 };
                let origin = |history: &mut _| memory.origin_id(&mut notes, history, scene, access);
                let wanted = bits_of_bytes(self.unpadded(memory, offset));
                let unset = read(&*memory.cells, &mut history, 0, offset, bytes, wanted, origin);
                found.extend(unset.map(|unset| UnsetWord { address, bytes, unset }));
            }
            address += bytes;
        }
    }

    pub fn put_unset<C: ShadowCells>(&self, memory: &mut TouchedMemory<'_, C>, word: UnsetWord) {
        if memory.keeps_unset_bits {
            let (mut history, _notes) = self.tracker.open();
            write(memory.cells, &mut history, 0, word.address - memory.start, word.bytes, Some(word.unset));
        }
    }

    pub fn report(&self, scene: &Scene<'_>, at: &At, usage: UnsetUse, unset: Unset) {
        let (history, mut notes) = self.tracker.open();
        notes.findings.add(scene, &history, at, at.lanes.first(), usage, unset);
    }

    /// Gives a product's results the shadows that follow from its registers, and from `dependence` on shared memory.
    /// Those that are set keep what they have.
    pub fn multiply(
        &mut self,
        scene: &Scene<'_>,
        at: &At,
        product: &WgmmaProduct<'_>,
        mut dependence: ProductDependence,
    ) {
        let (mut history, mut notes) = self.tracker.open();
        let line = notes.line(&mut history, scene, at.user_site);
        let operands = self.shadows.operands;
        let accumulators = usize::from(product.accumulators);
        let (old, of_a) = operands.split_at(accumulators.min(operands.len()));
        // Of `A`'s four registers, the odd ones hold the lower eight rows.
        for (register, shadow) in of_a.iter().enumerate() {
            for lane in at.lanes {
                let row = &mut dependence.rows[lane / 4 + 8 * (register % 2)];
                *row = row.or(history.record(shadow.lane(lane) as UnsetShadow));
            }
        }
        let packed = usize::from(product.columns) * WARP_ROWS / WARP / accumulators;
        let width = u32::BITS as usize / packed;
        for (register, result) in self.shadows.results().iter_mut().enumerate() {
            for lane in at.lanes {
                let old = old.get(register).filter(|_| product.accumulates);
                let old = old.and_then(|shadow| history.record(shadow.lane(lane) as UnsetShadow));
                let element = |part: usize| {
                    let index = register * packed + part;
                    let row = dependence.rows[lane / 4 + 8 * (index / 2 % 2)];
                    let column = dependence.columns[8 * (index / 4) + 2 * (lane % 4) + index % 2];
                    let bits = u64::MAX >> (64 - width) << (part * width);
                    let cause = old.filter(|old| old.bits & bits != 0).or(row).or(column)?;
                    Some(Unset { bits, computed_at: cause.computed_at.or(Some(line)), ..cause })
                };
                let unset = (0..packed).filter_map(element).reduce(|a, b| Unset { bits: a.bits | b.bits, ..a });
                if unset.is_some() {
                    result[lane] = history.shadow(unset);
                }
            }
        }
    }
}
