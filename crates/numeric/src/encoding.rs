//! Between numbers and the bits of each floating-point format.

use crate::exact::{Exact, shift_sticky};
use crate::{Float, Rounding, double, half, single};

impl Float {
    /// The stored digits of the significand, and the unused bits below them.
    #[inline]
    const fn fraction_and_padding(self) -> (u32, u32) {
        match self {
            Self::F16 => (10, 0),
            Self::BF16 => (7, 0),
            Self::F32 => (23, 0),
            Self::F64 => (52, 0),
            Self::TF32 => (10, 13),
            Self::E4M3 => (3, 0),
            Self::E5M2 => (2, 0),
        }
    }

    /// The exponent of the least normal number.
    #[inline]
    pub const fn least_exponent(self) -> i32 {
        let (fraction, padding) = self.fraction_and_padding();
        2 - (1 << (self.bits() - 2 - fraction - padding))
    }

    /// The bits of the exponent.
    const fn exponent_field(self) -> u64 {
        let (fraction, padding) = self.fraction_and_padding();
        self.sign_bit() - (1 << (fraction + padding))
    }

    /// What follows the largest finite number: infinity, or NaN in a format that has none.
    const fn beyond_finite(self) -> u64 {
        match self {
            Self::E4M3 => self.nan(),
            _ => self.exponent_field(),
        }
    }

    /// What an invalid operation gives. In all formats but `F64`, so does one on a NaN.
    pub const fn nan(self) -> u64 {
        match self {
            Self::F64 => double::NAN.to_bits(),
            _ => self.sign_bit() - (1 << self.fraction_and_padding().1),
        }
    }

    /// A NaN of another format, made quiet, with its sign and as much of its payload as fits.
    pub(crate) fn nan_from(self, from: Float, bits: u64) -> u64 {
        let fraction = |format: Float| format.exponent_field().trailing_zeros();
        let payload = (bits << (64 - fraction(from)) | 1 << 63) >> (64 - fraction(self));
        let sign = if bits & from.sign_bit() == 0 { 0 } else { self.sign_bit() };
        sign | self.exponent_field() | payload
    }

    /// The number that `bits` stand for. Every format fits exactly.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        let word = bits as u32;
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(word).into(),
            Self::TF32 => f32::from_bits(word & !0x1fff).into(),
            Self::F16 => half::from_f16(word).into(),
            Self::BF16 => half::from_bf16(word).into(),
            Self::E5M2 => half::from_f16(word << 8).into(),
            Self::E4M3 if word & 0x7f == 0x7f => double::NAN,
            // As an `f16`, whose exponent's bias is greater by 8.
            Self::E4M3 => f64::from(half::from_f16((word & 0x80) << 8 | (word & 0x7f) << 7)) * 256.0,
        }
    }

    /// The bits of the nearest number.
    #[inline]
    pub fn encode(self, x: f64) -> u64 {
        self.encode_rounded(x, Rounding::Nearest)
    }

    #[inline]
    pub(crate) fn encode_rounded(self, x: f64, rounding: Rounding) -> u64 {
        let fits_single = f64::from(x as f32) == x;
        match (self, rounding) {
            (Self::F64, _) if !x.is_nan() => x.to_bits(),
            (Self::F32, Rounding::Nearest) => single::canonical(x as f32).to_bits().into(),
            (Self::F16, Rounding::Nearest) if fits_single => half::to_f16(x as f32).into(),
            (Self::BF16, Rounding::Nearest) if fits_single => half::to_bf16(x as f32).into(),
            _ if x.is_nan() => self.nan(),
            _ if x.is_infinite() => self.with_sign(self.beyond_finite(), x < 0.0),
            _ => self.round(Exact::from_finite(x), rounding),
        }
    }

    pub(crate) fn round(self, number: Exact, rounding: Rounding) -> u64 {
        let Exact { negative, significand, exponent } = number.normalised();
        if significand == 0 {
            return self.with_sign(0, negative);
        }
        let (fraction, padding) = self.fraction_and_padding();
        let leading = (exponent + significand.ilog2() as i32).max(self.least_exponent());
        // Two digits beyond the last place: the half, and whether there is more.
        let digits = shift_sticky(significand, (leading - fraction as i32 - 2 - exponent) as u32);
        let kept = digits >> 2;
        let rest = digits & 3;
        let (goes_up, can_overflow) = match (rounding, negative) {
            (Rounding::Nearest, _) => (rest + (kept & 1) > 2, true),
            (Rounding::NearestAway, _) => (rest >= 2, true),
            (Rounding::Up, false) | (Rounding::Down, true) => (rest != 0, true),
            _ => (false, false),
        };
        // The leading digit, and any carry out of the rounding, add to the exponent.
        let magnitude = (((leading - self.least_exponent()) as u128) << fraction) + kept + u128::from(goes_up);
        let limit = if can_overflow { self.beyond_finite() } else { self.largest_finite() };
        self.with_sign((magnitude << padding).min(limit.into()) as u64, negative)
    }

    const fn largest_finite(self) -> u64 {
        self.beyond_finite() - (1 << self.fraction_and_padding().1)
    }

    fn with_sign(self, magnitude: u64, negative: bool) -> u64 {
        if negative && magnitude != self.nan() { magnitude | self.sign_bit() } else { magnitude }
    }

    /// Limits a number to the finite range of the format. NaN stays.
    pub(crate) fn clamp_finite(self, x: f64) -> f64 {
        let largest = self.decode(self.largest_finite());
        x.clamp(-largest, largest)
    }

    /// Flushes a result. For the least normal number, `doubled` is asked for twice the result, which has lost no digit.
    #[inline]
    pub(crate) fn flush_result(self, bits: u64, doubled: impl FnOnce() -> u64) -> u64 {
        let least_normal = 1 << self.exponent_field().trailing_zeros();
        let magnitude = |bits: u64| bits & !self.sign_bit();
        let was_rounded_up = magnitude(bits) == least_normal && magnitude(doubled()) < 2 * least_normal;
        self.flush_if(true, bits - u64::from(was_rounded_up))
    }

    /// With `ftz`, a subnormal number becomes a zero of its sign.
    #[inline]
    pub(crate) fn flush_if(self, ftz: bool, bits: u64) -> u64 {
        if ftz && bits & self.exponent_field() == 0 { bits & self.sign_bit() } else { bits }
    }
}
