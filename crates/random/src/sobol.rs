//! Sobol's quasirandom sequence in Gray code order. A batch holds all its points' first coordinates, then all their
//! second ones, and so on.
//!
//! The direction numbers are those of Joe and Kuo, "Constructing Sobol sequences with better two-dimensional
//! projections" (2008), which the `sobol` crate carries.

use std::sync::LazyLock;

use ::sobol::params::JoeKuoD6;

use crate::inversion::{RandomWords, TopWord};

pub const MOST_DIMENSIONS: usize = 20_000;
/// Most programs need no more, and these are ready much sooner.
const FEW_DIMENSIONS: usize = 100;

/// The 64 direction vectors of each of the first dimensions. The top halves of the first 32 are the 32-bit ones.
pub fn direction_vectors(dimensions: usize) -> &'static [Vec<u64>] {
    fn expand(dimensions: usize, numbers: JoeKuoD6) -> Vec<Vec<u64>> {
        ::sobol::Sobol::<u64>::init_direction_vals::<u32>(dimensions, 64, &numbers)
    }
    static FEW: LazyLock<Vec<Vec<u64>>> = LazyLock::new(|| expand(FEW_DIMENSIONS, JoeKuoD6::minimal()));
    static ALL: LazyLock<Vec<Vec<u64>>> = LazyLock::new(|| expand(MOST_DIMENSIONS, JoeKuoD6::extended()));
    if dimensions <= FEW_DIMENSIONS { &FEW[..dimensions] } else { &ALL[..dimensions] }
}

#[derive(Clone, Copy)]
pub struct Sobol {
    pub dimensions: usize,
    pub is_wide: bool,
}

impl RandomWords for Sobol {
    fn deal<T>(&mut self, start: u64, values: &mut [T], convert: impl Fn(TopWord) -> T) {
        let width = if self.is_wide { 64 } else { 32 };
        let first = start & (u64::MAX >> (64 - width));
        let gray_code = first ^ (first >> 1);
        let points = values.len() / self.dimensions;
        for (coordinates, vectors) in values.chunks_mut(points.max(1)).zip(direction_vectors(self.dimensions)) {
            let mut bits = (0..width).filter(|bit| gray_code >> bit & 1 == 1).fold(0, |sum, bit| sum ^ vectors[bit]);
            for (step, place) in coordinates.iter_mut().enumerate() {
                *place = convert(if self.is_wide { TopWord::wide(bits) } else { TopWord::narrow((bits >> 32) as u32) });
                // After its last point the sequence begins again.
                bits ^= vectors[(first.wrapping_add(step as u64).trailing_ones() as usize).min(width - 1)];
            }
        }
    }
}
