//! The approximate instructions in AVX2. A compiler does not find good vector code for their tables by itself.

mod vectors;

use ir::Arith;
use numeric::{ApproximateFunction, approx};

use self::vectors::{Reals, WordVector, apply, holds_everywhere};
use super::lanewise::Lanewise;
use super::simd::{has_avx2, simd_step};
use crate::WARP;
use crate::interpreter::step::Step;

pub fn approximate(op: Arith, Lanewise { result, operands: [operand, ..] }: Lanewise) -> Option<Step> {
    if result.is_uniform() || !has_avx2() {
        return None;
    }
    macro_rules! single {
        ($function:ident, $ftz:literal) => {
            simd_step!(|machine| {
                let words = machine.registers.words(operand);
                // SAFETY: the CPU has the features.
                let words = unsafe {
                    apply(
                        words,
                        #[inline(always)]
                        |x| of(ApproximateFunction::$function, x, $ftz),
                    )
                };
                machine.registers.set_words(result, machine.only, words);
                Ok(())
            })
        };
    }
    macro_rules! coarse {
        ($function:ident) => {
            simd_step!(|machine| {
                let doubles = machine.registers.get(operand);
                let words: [u32; WARP] = std::array::from_fn(|lane| (doubles.lane(lane) >> 32) as u32);
                // SAFETY: the CPU has the features.
                let words = unsafe {
                    apply(
                        words,
                        #[inline(always)]
                        |x| approx::$function(x),
                    )
                };
                machine.registers.set(result, machine.active, |lane| u64::from(words[lane]) << 32);
                Ok(())
            })
        };
    }
    Some(match op {
        Arith::Approx { function, ftz } => match (function, ftz) {
            (ApproximateFunction::Rcp, _) => single!(Rcp, true),
            (ApproximateFunction::Rsqrt, false) => single!(Rsqrt, false),
            (ApproximateFunction::Rsqrt, true) => single!(Rsqrt, true),
            (ApproximateFunction::Sqrt, false) => single!(Sqrt, false),
            (ApproximateFunction::Sqrt, true) => single!(Sqrt, true),
            (ApproximateFunction::Ex2, false) => single!(Ex2, false),
            (ApproximateFunction::Ex2, true) => single!(Ex2, true),
            (ApproximateFunction::Lg2, false) => single!(Lg2, false),
            (ApproximateFunction::Lg2, true) => single!(Lg2, true),
            (ApproximateFunction::Sin, _) => single!(Sin, true),
            (ApproximateFunction::Cos, _) => single!(Cos, true),
            (ApproximateFunction::Tanh, _) => single!(Tanh, false),
        },
        Arith::CoarseRcp => coarse!(coarse_rcp),
        Arith::CoarseRsqrt => coarse!(coarse_rsqrt),
        _ => return None,
    })
}

#[inline(always)]
fn of(function: ApproximateFunction, x: WordVector, ftz: bool) -> WordVector {
    if holds_everywhere(function.is_ordinary(x)) {
        return function.of_ordinary::<Reals>(x);
    }
    function.of_any::<Reals>(
        x,
        ftz,
        #[inline(always)]
        |x| function.of_ordinary::<Reals>(x),
    )
}
