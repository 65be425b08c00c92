//! The core of a GPU's special function unit, after Oberman and Siu, "A high-performance area-efficient multifunction
//! interpolator" (2005).
//!
//! A *position* is a fixed-point argument. Its bits from 17 up choose a row `[c0, c1, c2]`, and those below are the
//! offset `x` into that row's segment. The unit forms this sum of up to 41 bits, and a result is its leading bits:
//!
//! ```text
//! (c0 << constant_shift) + c1 * x + (c2 << square_shift) * square(x) + bias
//! ```
//!
//! CPUs are quickest with products of 16 bits. So each segment is cut in two, offsets count from the middle of a half,
//! and a straight line is taken out of the function, for the caller to put back. None of that changes the sum.

use crate::{LookupTable, Short, Word};

/// The bits of a [`WideSum`] that lie below its `high` part.
pub const LOW_BITS: usize = 15;
/// The bits of a sum that lie below the constant of an entry.
const FINE_BITS: usize = 11;
const HALF_SEGMENT: i64 = 1 << 16;

pub struct Coefficients {
    pub constant_shift: u32,
    pub square_shift: u32,
    pub bias: i32,
    pub rows: &'static [[i32; 3]],
}

pub struct Interpolator {
    /// For each half of a segment: its constant, and a word whose halves multiply the offset and the square.
    table: LookupTable,
    fine_bias: i32,
}

#[derive(Clone, Copy)]
pub struct WideSum<W> {
    pub high: W,
    pub low: W,
}

impl Interpolator {
    /// The line that is left out adds `slope` times the position to the high part of the sum. Positions wrap round at
    /// the end of the table, whose rows are counted up to a power of two.
    pub const fn new(name: &'static str, coefficients: Coefficients, slope: i64) -> Interpolator {
        let Coefficients { constant_shift, square_shift, bias, rows } = coefficients;
        let mut entries = [[0; 2]; 256];
        let mut index = 0;
        while index < entries.len() {
            let half = index % (2 * rows.len().next_power_of_two());
            if half / 2 < rows.len() {
                let [c0, c1, c2] = rows[half / 2];
                let middle = half as i64 * HALF_SEGMENT + HALF_SEGMENT / 2;
                let tangent = ((c0 as i64) << constant_shift) + c1 as i64 * (middle % (2 * HALF_SEGMENT));
                let constant = (tangent + bias as i64 - ((slope * middle) << LOW_BITS)) >> FINE_BITS;
                let linear = c1 as i64 - (slope << LOW_BITS);
                let quadratic = c2 << square_shift;
                assert!(constant == constant as i32 as i64 && linear == linear as i16 as i64);
                assert!(quadratic == quadratic as i16 as i32);
                entries[index] = [constant as i32, quadratic << 16 | linear as u16 as i32];
            }
            index += 1;
        }
        Interpolator { table: LookupTable { name, entries }, fine_bias: bias % (1 << FINE_BITS) }
    }

    /// The unit's sum, less the line.
    #[inline(always)]
    pub fn at<W: Word>(&'static self, position: W) -> WideSum<W> {
        let index = position.index();
        let offset = position.lower_half();
        let powers = [offset ^ offset.short(0x8000), square(position)];
        let [constant, factors] = W::look_up(&self.table, index);
        let rest = factors.dot(powers) + position.word(self.fine_bias);
        WideSum {
            high: (constant + (rest >> FINE_BITS)) >> (LOW_BITS - FINE_BITS),
            low: ((constant << FINE_BITS) + rest) & position.word((1 << LOW_BITS) - 1),
        }
    }
}

/// About `x² >> 19`, for the offset `x` of a position. The unit adds up only those products of two bits that are worth
/// 2^18 or more, and halves that.
///
/// Those make a staircase, which four products cover. Each of the first three has one pair of bits too many, but that
/// is worth a half, and drops out with the lower half of the product.
#[inline(always)]
fn square<W: Word>(position: W) -> W::Short {
    let x = position.lower_half();
    let quarter = (position >> 2).lower_half();
    let step = |upper, lower| (quarter & x.short(upper)).times_high(x & x.short(lower));
    let top = quarter & x.short(0x7f00);
    let next = quarter & x.short(0x00c0);
    step(0x6000, 0x0c) + step(0x7800, 0x30) + step(0x7e00, 0xc0) + (top + top).times_high(top + next + next)
}

#[cfg(test)]
mod tests {
    use std::num::Wrapping;

    #[test]
    fn the_square_is_a_long_multiplication_without_its_lowest_columns() {
        for x in 0..1 << 17 {
            let rows = (0..17).map(|bit| (x >> bit & 1) * (x >> (18 - bit)));
            assert_eq!(i32::from(super::square(Wrapping(x)).0), rows.sum::<i32>() >> 1, "{x}");
        }
    }
}
