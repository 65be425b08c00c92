//! Products whose `A` keeps half of its elements, with *metadata* that says where in their rows those lie.
//!
//! A row is cut into chunks of four *units*, of which it keeps two. Four bits of metadata give their places. A unit
//! has 16 bits for elements of 16 bits and more, and 8 bits for the others: so it may be half an element, or two.

use super::fragment::divide;
use super::{Mma, WarpRegister};

/// Says which lanes of each four hold the metadata, where that takes fewer than all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Selector(pub u8);

/// The bits of metadata for one chunk.
const CHUNK_BITS: usize = 4;

impl Mma {
    #[inline]
    fn unit_bits(&self) -> usize {
        if self.a.bits() >= 16 { 16 } else { 8 }
    }

    /// How many lanes of each four hold the metadata of their two rows.
    #[inline]
    pub(super) fn metadata_lanes(&self) -> usize {
        let (chunks, _) = divide(usize::from(self.shape.k) * self.a.bits() as usize, 4 * self.unit_bits());
        2 * chunks * CHUNK_BITS / 32
    }

    /// The lane, and the lowest of the two bits there, that give the place of a kept element's first unit.
    /// None if the product is dense.
    #[inline]
    pub fn metadata_of(&self, row: usize, kept: usize) -> Option<(usize, u32)> {
        let Selector(selector) = self.sparse?;
        let (unit, _) = divide(kept * self.a.bits() as usize, self.unit_bits());
        // Rows `g` and `g + 8` alternate, in pieces of half a register or of a whole one.
        let piece_bits = if self.unit_bits() == 16 { 16 } else { 32 };
        let (piece, within) = divide(2 * unit, piece_bits);
        let position = (2 * piece + row / 8) * piece_bits + within;
        let first_lane = row % 8 * 4 + usize::from(selector) * self.metadata_lanes();
        Some((first_lane + position / 32, position as u32 % 32))
    }

    /// For each kept element of `A`, in row-major order, the row of `B` that it meets.
    pub(super) fn depths(&self, metadata: &[u64; 32]) -> Vec<usize> {
        let element_bits = self.a.bits() as usize;
        let [rows, columns] = self.fragments()[0].size();
        let depth = |index| {
            let (row, kept) = divide(index, columns);
            let place = self.metadata_of(row, kept).map_or(0, |(lane, shift)| metadata[lane] >> shift & 3);
            let (unit, within) = divide(kept * element_bits, self.unit_bits());
            let first_bit = (unit / 2 * 4 + place as usize) * self.unit_bits() + within;
            divide(first_bit, element_bits).0
        };
        (0..rows * columns).map(depth).collect()
    }

    /// Writes the registers of a dense `A` that has zeros where `kept` has nothing. There is none if the metadata puts
    /// two units in one place, or parts the halves of an element.
    #[inline]
    pub fn fill_gaps(&self, kept: &[WarpRegister], metadata: &WarpRegister, dense: &mut [WarpRegister]) -> bool {
        let unit_bits = self.unit_bits() as u32;
        let mut is_sound = true;
        for (register, words) in kept.iter().enumerate() {
            let (tile, half) = divide(register, 2);
            for word in 0..4 {
                let column = 4 * tile + word;
                let Some((lane, shift)) = self.metadata_of(8 * half, column * self.a.per_register()) else {
                    return false;
                };
                // A word of a line becomes two.
                let (dense_tile, dense_word) = divide(2 * column, 4);
                for line in (0..32).step_by(4) {
                    let places = metadata[line + lane] >> shift;
                    let mut spread = 0;
                    for chunk in 0..16 / unit_bits {
                        let [first, second] = [0, 2].map(|bit| places >> (CHUNK_BITS as u32 * chunk + bit) & 3);
                        is_sound &=
                            if self.a.bits() == 32 { first % 2 == 0 && second == first + 1 } else { first != second };
                        for (unit, place) in [(2 * chunk, first), (2 * chunk + 1, second)] {
                            let bits = words[line + word] >> (unit * unit_bits) & ((1 << unit_bits) - 1);
                            spread |= u64::from(bits) << ((4 * chunk + place) * unit_bits);
                        }
                    }
                    dense[2 * dense_tile + half][line + dense_word] = spread as u32;
                    dense[2 * dense_tile + half][line + dense_word + 1] = (spread >> 32) as u32;
                }
            }
        }
        is_sound
    }
}
