//! IEEE 754's operations in every format and rounding: by the host where it has them, and otherwise in [`Exact`].

use crate::exact::Exact;
use crate::native::two_sum;
use crate::{Float, FloatMode, Rounding, half, single};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RoundedOperation {
    Add,
    Mul,
    Fma,
    Div,
    Sqrt,
}

macro_rules! on_host {
    ($operation:expr, $operands:expr) => {{
        let [a, b, c] = $operands;
        match $operation {
            RoundedOperation::Add => a + b,
            RoundedOperation::Mul => a * b,
            RoundedOperation::Fma => a.mul_add(b, c),
            RoundedOperation::Div => a / b,
            RoundedOperation::Sqrt => a.sqrt(),
        }
    }};
}

impl RoundedOperation {
    #[inline(always)]
    pub fn apply(self, FloatMode { format, rounding, ftz }: FloatMode, operands: [u64; 3]) -> u64 {
        if !ftz {
            return self.unflushed(format, rounding, operands);
        }
        let operands @ [a, b, c] = operands.map(|bits| format.flush_if(true, bits));
        let twice = |bits| format.encode(2.0 * format.decode(bits));
        let doubled =
            || self.unflushed(format, rounding, [twice(a), if self == Self::Add { twice(b) } else { b }, twice(c)]);
        format.flush_result(self.unflushed(format, rounding, operands), doubled)
    }

    #[inline]
    fn unflushed(self, format: Float, rounding: Rounding, operands: [u64; 3]) -> u64 {
        let words = operands.map(|bits| bits as u32);
        let on_halves = matches!(self, Self::Add | Self::Mul | Self::Fma);
        match (format, rounding) {
            (Float::F32, Rounding::Nearest) if self == Self::Sqrt => {
                single::sqrt(f32::from_bits(words[0])).to_bits().into()
            }
            (Float::F32, Rounding::Nearest) => {
                single::canonical(on_host!(self, words.map(f32::from_bits))).to_bits().into()
            }
            (Float::F64, Rounding::Nearest) => format.encode(on_host!(self, operands.map(f64::from_bits))),
            (Float::F16, Rounding::Nearest) if on_halves => {
                half::to_f16(self.for_half(words.map(half::from_f16))).into()
            }
            (Float::BF16, Rounding::Nearest) if on_halves => {
                half::to_bf16(self.for_half(words.map(half::from_bf16))).into()
            }
            (Float::F32, Rounding::Zero | Rounding::Down | Rounding::Up) if matches!(self, Self::Add | Self::Fma) => {
                let [a, b, c] = words.map(f32::from_bits);
                let (b, c) = if self == Self::Add { (1.0, b) } else { (b, c) };
                single::canonical(single::directed_fma(a, b, c, rounding)).to_bits().into()
            }
            (Float::F64, Rounding::Zero | Rounding::Down | Rounding::Up) => self
                .directed_on_host(rounding, operands.map(f64::from_bits))
                .map_or_else(|| self.in_software(format, rounding, operands), f64::to_bits),
            _ => self.in_software(format, rounding, operands),
        }
    }

    /// A result that can be rounded once more, to a half, and be right.
    #[inline(always)]
    fn for_half(self, [a, b, c]: [f32; 3]) -> f32 {
        if self == Self::Fma { half::fma_to_odd(a, b, c) } else { on_host!(self, [a, b, c]) }
    }

    /// Corrects the nearest result by the sign of its error, which is exact away from the ends of the range.
    #[inline(always)]
    fn directed_on_host(self, rounding: Rounding, [a, b, _]: [f64; 3]) -> Option<f64> {
        let (nearest, shortfall) = match self {
            Self::Add => two_sum(a, b),
            Self::Mul => (a * b, a.mul_add(b, -(a * b))),
            Self::Div => (a / b, (-(a / b)).mul_add(b, a) * b.signum()),
            Self::Fma | Self::Sqrt => return None,
        };
        let is_up = rounding == Rounding::Up || rounding == Rounding::Zero && nearest < 0.0;
        let is_ordinary = |x: f64| (1e-120..1e120).contains(&x.abs());
        [a, b, nearest].into_iter().all(is_ordinary).then(|| match is_up {
            true if shortfall > 0.0 => nearest.next_up(),
            false if shortfall < 0.0 => nearest.next_down(),
            _ => nearest,
        })
    }

    fn in_software(self, format: Float, rounding: Rounding, operands: [u64; 3]) -> u64 {
        let numbers @ [x, y, z] = operands.map(|bits| format.decode(bits));
        let all_finite = match self {
            Self::Add | Self::Mul => x.is_finite() && y.is_finite(),
            Self::Fma => x.is_finite() && y.is_finite() && z.is_finite(),
            Self::Div => x.is_finite() && y.is_finite() && y != 0.0,
            Self::Sqrt => x.is_finite() && x >= 0.0,
        };
        if !all_finite {
            // The result is NaN, an infinity or a zero, whatever the rounding.
            return format.encode(on_host!(self, numbers));
        }
        let [a, b, c] = numbers.map(Exact::from_finite);
        let exact = match self {
            Self::Add => a.plus(b, rounding),
            Self::Mul => a.times(b),
            Self::Fma => a.times(b).plus(c, rounding),
            Self::Div => a.over(b),
            Self::Sqrt => a.sqrt(),
        };
        format.round(exact, rounding)
    }
}
