//! What a GPU adds to the host's own `f32` and `f64` arithmetic. Nothing here branches, so loops over it vectorise.

macro_rules! common_to_both {
    ($float:ident, $bits:ident) => {
        const SIGN: $bits = !($bits::MAX >> 1);

        /// `.ftz`: a subnormal number becomes a zero of its sign.
        #[inline(always)]
        pub fn flush(x: $float) -> $float {
            let bits = x.to_bits();
            $float::from_bits(if bits & $float::INFINITY.to_bits() == 0 { bits & SIGN } else { bits })
        }

        #[inline(always)]
        pub fn min(a: $float, b: $float) -> $float {
            let lesser = if (a < b) | b.is_nan() { a } else { b };
            or_nan(if a == b { $float::from_bits(a.to_bits() | b.to_bits()) } else { lesser }, b)
        }

        #[inline(always)]
        pub fn max(a: $float, b: $float) -> $float {
            let greater = if (a > b) | b.is_nan() { a } else { b };
            or_nan(if a == b { $float::from_bits(a.to_bits() & b.to_bits()) } else { greater }, b)
        }

        #[inline(always)]
        pub fn negate(x: $float) -> $float {
            or_nan(-x, x)
        }

        #[inline(always)]
        pub fn magnitude(x: $float) -> $float {
            or_nan(x.abs(), x)
        }

        #[inline(always)]
        pub fn saturate(x: $float) -> $float {
            let positive = if x > 0.0 { x } else { 0.0 };
            if positive < 1.0 { positive } else { 1.0 }
        }

        /// The result is not yet canonical.
        #[inline(always)]
        pub fn round(x: $float, rounding: crate::Rounding) -> $float {
            match rounding {
                crate::Rounding::Nearest => x.round_ties_even(),
                crate::Rounding::Zero => x.trunc(),
                crate::Rounding::Down => x.floor(),
                crate::Rounding::Up => x.ceil(),
                crate::Rounding::NearestAway => x.round(),
            }
        }
    };
}

/// Clamps a whole number and gives its low 32 bits. Rust's saturating `as` would not vectorise.
#[inline(always)]
fn clamped_word(whole: f64, least: f64, most: f64) -> u32 {
    /// In a sum with this, the last place of the significand is worth 1.
    const ALIGN: f64 = (3u64 << 51) as f64;
    let whole = if whole > least { whole } else { least };
    let whole = if whole < most { whole } else { most };
    (whole + ALIGN).to_bits() as u32
}

/// A sum, and exactly what its rounding lost (Knuth's TwoSum).
#[inline(always)]
pub(crate) fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let part = sum - a;
    (sum, (a - (sum - part)) + (b - part))
}

/// Operations on `f32`.
pub mod single {
    common_to_both!(f32, u32);

    /// The only NaN that an operation gives: every bit but the sign.
    pub const NAN: f32 = f32::from_bits(!SIGN);

    /// Apply this to every result, since the host makes other NaNs.
    #[inline(always)]
    pub fn canonical(x: f32) -> f32 {
        f32::from_bits(if x.is_nan() { NAN.to_bits() } else { x.to_bits() })
    }

    /// No operand's NaN lives on in a result.
    #[inline(always)]
    fn or_nan(result: f32, _operand: f32) -> f32 {
        canonical(result)
    }

    /// The result is canonical. To LLVM one NaN is as good as another, and it drops a test for them after a plain root.
    #[inline(always)]
    pub fn sqrt(x: f32) -> f32 {
        if x >= 0.0 { x.abs().sqrt().copysign(x) } else { NAN }
    }

    /// `result`, or a zero of its sign if `doubled` shows that it is [subnormal](crate::FloatMode::ftz).
    #[inline(always)]
    pub fn flush_result(result: f32, doubled: f32) -> f32 {
        if doubled.abs() < 2.0 * f32::MIN_POSITIVE { 0f32.copysign(result) } else { result }
    }

    /// `a / b`, flushed. No quotient lies so little below a power of two that rounding all its digits takes it there.
    #[inline(always)]
    pub fn flushed_quotient(a: f32, b: f32) -> f32 {
        if a.abs() / f32::MIN_POSITIVE < b.abs() { 0f32.copysign(a / b) } else { a / b }
    }

    /// `a * b + c`, rounded up, down or towards zero. `expf` and `roundf` use these. The result is not yet canonical.
    #[inline(always)]
    pub fn directed_fma(a: f32, b: f32, c: f32, rounding: crate::Rounding) -> f32 {
        // Rounding down is rounding the negation up, which also gives an exact zero its right sign.
        let flip = |x: f32| f32::from_bits(x.to_bits() ^ if rounding == crate::Rounding::Down { SIGN } else { 0 });
        let (sum, lost) = super::two_sum(f64::from(flip(a)) * f64::from(b), flip(c).into());
        let nearest = sum as f32;
        // How far the true result lies beyond that, away from zero. It is NaN if an operand is not finite.
        let beyond = (sum - f64::from(nearest) + lost) * 1f64.copysign(sum);
        let outwards = (rounding != crate::Rounding::Zero) & sum.is_sign_positive();
        let steps = i32::from(outwards & (beyond > 0.0)) - i32::from(!outwards & (beyond < 0.0));
        flip(f32::from_bits(nearest.to_bits().wrapping_add_signed(steps)))
    }

    /// Towards zero. For another rounding, [`round`] first.
    #[inline(always)]
    pub fn to_s32(x: f32) -> i32 {
        let whole = if x.is_nan() { 0.0 } else { x.trunc() };
        super::clamped_word(whole.into(), i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// Towards zero. For another rounding, [`round`] first.
    #[inline(always)]
    pub fn to_u32(x: f32) -> u32 {
        super::clamped_word(x.trunc().into(), 0.0, u32::MAX.into())
    }
}

/// Operations on `f64`. As on an x86, a NaN operand lives on in the result, made quiet, with its sign and payload.
pub mod double {
    common_to_both!(f64, u64);

    /// What an invalid operation on numbers gives.
    pub const NAN: f64 = f64::from_bits(0xfff8 << 48);
    /// The bit that makes a NaN quiet.
    pub const QUIET: u64 = 1 << 51;

    /// `result`, but if that is a NaN, the one in `operand`.
    #[inline(always)]
    pub fn or_nan(result: f64, operand: f64) -> f64 {
        f64::from_bits(if result.is_nan() { operand.to_bits() | QUIET } else { result.to_bits() })
    }

    /// `result`, unless `operand` is a NaN. Rust leaves open which of two NaNs lives on, so the choice is made in bits.
    #[inline(always)]
    pub fn preferring(operand: f64, result: f64) -> f64 {
        f64::from_bits(if operand.is_nan() { operand.to_bits() | QUIET } else { result.to_bits() })
    }

    /// Towards zero. For another rounding, [`round`] first.
    #[inline(always)]
    pub fn to_s32(x: f64) -> i32 {
        super::clamped_word(x.trunc(), i32::MIN.into(), i32::MAX.into()) as i32
    }

    /// Towards zero. For another rounding, [`round`] first.
    #[inline(always)]
    pub fn to_u32(x: f64) -> u32 {
        if x.is_nan() { 1 << 31 } else { super::clamped_word(x.trunc(), 0.0, u32::MAX.into()) }
    }
}
