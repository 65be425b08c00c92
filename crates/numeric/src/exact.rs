//! Arithmetic with more digits than any format has, so that one rounding at the end gives the IEEE result.
//!
//! Where digits must be dropped on the way, the last one kept is set if any of them was. It lies far below the place
//! of the final rounding, and tells it only that something is there.

use crate::Rounding;

/// The bit at which [`Exact::normalised`] puts the leading digit. There is room above it for a carry.
const TOP: u32 = 125;

/// `significand * 2^exponent`, with a sign even when it is zero.
#[derive(Clone, Copy)]
pub(crate) struct Exact {
    pub negative: bool,
    pub significand: u128,
    pub exponent: i32,
}

/// Shifts right, and sets the last bit if a set bit was lost.
pub(crate) fn shift_sticky(bits: u128, amount: u32) -> u128 {
    let kept = bits.unbounded_shr(amount);
    kept | u128::from(kept.unbounded_shl(amount) != bits)
}

impl Exact {
    pub fn from_integer(value: i128) -> Self {
        Self { negative: value < 0, significand: value.unsigned_abs(), exponent: 0 }
    }

    /// `x` must be finite.
    pub fn from_finite(x: f64) -> Self {
        let field = (x.to_bits() >> 52) as i32 & 0x7ff;
        let fraction = x.to_bits() & ((1 << 52) - 1);
        let significand = u128::from(fraction) | u128::from(field != 0) << 52;
        Self { negative: x.is_sign_negative(), significand, exponent: field.max(1) - 1075 }
    }

    /// The same number, with its leading digit at [`TOP`].
    pub fn normalised(self) -> Self {
        let shift = self.significand.leading_zeros() as i32 - (127 - TOP as i32);
        let significand = match u32::try_from(shift) {
            Ok(left) => self.significand << left,
            Err(_) => shift_sticky(self.significand, shift.unsigned_abs()),
        };
        Self { significand, exponent: self.exponent - shift, ..self }
    }

    /// The rounding decides only the sign of a sum that cancels.
    pub fn plus(self, other: Self, rounding: Rounding) -> Self {
        let order = |x: &Self| (x.significand != 0, x.exponent, x.significand);
        let a = self.normalised();
        let b = other.normalised();
        let (large, small) = if order(&a) >= order(&b) { (a, b) } else { (b, a) };
        let aligned = shift_sticky(small.significand, large.exponent.abs_diff(small.exponent));
        if large.negative == small.negative {
            return Self { significand: large.significand + aligned, ..large };
        }
        let significand = large.significand - aligned;
        let negative = if significand == 0 { rounding == Rounding::Down } else { large.negative };
        Self { negative, significand, ..large }
    }

    /// Both must come from [`Exact::from_finite`].
    pub fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            significand: self.significand * other.significand,
            exponent: self.exponent + other.exponent,
        }
    }

    /// The divisor must come from [`Exact::from_finite`] and not be zero.
    pub fn over(self, divisor: Self) -> Self {
        let dividend = self.normalised();
        let quotient = dividend.significand / divisor.significand;
        Self {
            negative: dividend.negative != divisor.negative,
            significand: quotient | u128::from(quotient * divisor.significand != dividend.significand),
            exponent: dividend.exponent - divisor.exponent,
        }
    }

    /// The root of the magnitude, with the sign kept.
    pub fn sqrt(self) -> Self {
        let Self { negative, significand, exponent } = self.normalised();
        let square = significand << (exponent & 1);
        let root = square.isqrt();
        Self { negative, significand: root | u128::from(root * root != square), exponent: exponent >> 1 }
    }
}
