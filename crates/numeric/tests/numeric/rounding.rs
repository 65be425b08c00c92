use fastrand::Rng;
use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Quad, Single};
use rustc_apfloat::{Float as Oracle, FloatConvert, Round};
use warpglass_numeric::{Arith, Float, FloatMode, Int, Rounding};

use crate::{ARITHMETIC_FORMATS, eval};

const ROUNDINGS: [(Rounding, Round); 5] = [
    (Rounding::Nearest, Round::NearestTiesToEven),
    (Rounding::Zero, Round::TowardZero),
    (Rounding::Down, Round::TowardNegative),
    (Rounding::Up, Round::TowardPositive),
    (Rounding::NearestAway, Round::NearestTiesToAway),
];
const TRIALS: usize = 4000;

/// Bits that are mostly long runs of zeros and ones, which is where ties and carries are.
fn runs(random: &mut Rng) -> u64 {
    let run = |random: &mut Rng| u64::MAX.unbounded_shr(random.u32(0..=64));
    match random.u8(0..5) {
        0 => random.u64(..),
        1 => random.u64(..) << random.u32(0..64),
        2 => [0, 1, !0][random.usize(0..3)],
        _ => run(random) ^ run(random) ^ random.u64(0..2),
    }
}

/// A number that is often at an end of the range, or close enough to 1 to interact with the next.
fn edgy<F: Oracle>(random: &mut Rng) -> u64 {
    let fraction = F::PRECISION as u32 - 1;
    let top = (1 << (F::BITS as u32 - 1 - fraction)) - 1;
    let exponent: u64 = match random.u8(0..8) {
        0 => random.u64(0..3),
        1 => top - random.u64(0..3),
        2 => random.u64(0..=top),
        3 => top / 2 + random.u64(0..2),
        _ => (top / 2 + random.u64(0..66)).saturating_sub(random.u64(0..66)).min(top - 1),
    };
    random.u64(0..2) << (F::BITS - 1) | exponent << fraction | runs(random) >> (64 - fraction)
}

fn bits<F: Oracle>(format: Float, x: F) -> u64 {
    if x.is_nan() { format.nan() } else { x.to_bits() as u64 }
}

#[track_caller]
fn check(operation: Arith, operands: &[u64], expected: u64) {
    let got = eval(operation, operands);
    // Which NaN comes of a double is the GPU's own affair.
    let (format, is_of_doubles) = match operation {
        Arith::Convert { from, to, .. } => (to, [from, to].contains(&Float::F64)),
        _ => (Float::F64, !operation.nan_sources().is_empty()),
    };
    let got = if is_of_doubles && format.decode(got).is_nan() { format.nan() } else { got };
    assert!(got == expected, "{operation} of {operands:#x?} gave {got:#x}, not {expected:#x}");
}

fn arithmetic<F: Oracle>(format: Float) {
    let mut random = Rng::with_seed(1);
    for trial in 0..TRIALS {
        let [a, b, mut c] = [(); 3].map(|()| edgy::<F>(&mut random));
        let ftz = trial % 4 == 0;
        let flush = |x: F| if ftz && x.is_denormal() { F::ZERO.copy_sign(x) } else { x };
        let read = |bits: u64| flush(F::from_bits(bits.into()));
        if trial % 3 == 0 {
            c = (-(read(a) * read(b)).value).to_bits() as u64 ^ random.u64(0..2);
        }
        let x = read(a);
        let y = read(b);
        let z = read(c);
        for (rounding, round) in ROUNDINGS {
            let mode = FloatMode { format, rounding, ftz };
            let written = |x| bits(format, flush(x));
            check(Arith::FAdd(mode), &[a, b], written(x.add_r(y, round).value));
            check(Arith::FSub(mode), &[a, b], written(x.sub_r(y, round).value));
            // A result that only the loss of a digit takes to the least normal number is flushed too.
            let scaled = |by: &dyn Fn(i32) -> F| {
                let is_tiny =
                    ftz && by(0).abs() == F::smallest_normalized() && by(1).abs() < F::smallest_normalized().scalbn(1);
                written(if is_tiny { F::ZERO.copy_sign(by(0)) } else { by(0) })
            };
            check(Arith::FMul(mode), &[a, b], scaled(&|n| x.scalbn(n).mul_r(y, round).value));
            check(Arith::FDiv(mode), &[a, b], scaled(&|n| x.scalbn(n).div_r(y, round).value));
            check(Arith::Fma(mode), &[a, b, c], scaled(&|n| x.scalbn(n).mul_add_r(y, z.scalbn(n), round).value));
            check(Arith::RoundToIntegral(mode), &[a], written(x.round_to_integral(round).value));
        }
    }
}

fn integer_conversions<F: Oracle>(format: Float) {
    let mut random = Rng::with_seed(2);
    for _ in 0..TRIALS / 4 {
        for int in [Int::S32, Int::U32, Int::S64, Int::U64] {
            let whole = runs(&mut random) & int.ty().mask();
            let a = edgy::<F>(&mut random);
            let x = F::from_bits(a.into());
            let width = int.ty().bits() as usize;
            for (rounding, round) in ROUNDINGS {
                let expected = bits(format, F::from_i128_r(int.value(whole), round).value);
                check(Arith::IntToFloat { from: int, to: format, rounding }, &[whole], expected);
                let expected = match (x.is_nan(), int.is_signed()) {
                    (true, _) => u64::from(format == Float::F64 || width == 64) << (width - 1),
                    (false, true) => x.to_i128_r(width, round, &mut false).value as u64 & int.ty().mask(),
                    (false, false) => x.to_u128_r(width, round, &mut false).value as u64,
                };
                check(Arith::FloatToInt { from: FloatMode { format, rounding, ftz: false }, to: int }, &[a], expected);
            }
        }
    }
}

fn conversion<From: FloatConvert<To>, To: Oracle>(from: Float, to: Float) {
    let mut random = Rng::with_seed(3);
    for _ in 0..TRIALS / 2 {
        let a = edgy::<From>(&mut random);
        // No standard says how a format without infinity overflows in the directed roundings, and PTX has none for it.
        for &(rounding, round) in if to == Float::E4M3 { &ROUNDINGS[..1] } else { &ROUNDINGS } {
            let expected = bits(to, From::from_bits(a.into()).convert_r(round, &mut false).value);
            check(Arith::Convert { from, to, rounding, ftz: false, satfinite: false }, &[a], expected);
        }
    }
}

macro_rules! suite {
    ($($name:ident: $oracle:ty = $format:expr;)*) => {$(
        #[test]
        fn $name() {
            arithmetic::<$oracle>($format);
            integer_conversions::<$oracle>($format);
            conversion::<$oracle, Half>($format, Float::F16);
            conversion::<$oracle, BFloat>($format, Float::BF16);
            conversion::<$oracle, Single>($format, Float::F32);
            conversion::<$oracle, Double>($format, Float::F64);
            conversion::<$oracle, Float8E4M3FN>($format, Float::E4M3);
            conversion::<$oracle, Float8E5M2>($format, Float::E5M2);
            conversion::<Float8E4M3FN, $oracle>(Float::E4M3, $format);
            conversion::<Float8E5M2, $oracle>(Float::E5M2, $format);
        }
    )*};
}

suite! {
    f16_agrees_with_llvm: Half = Float::F16;
    bf16_agrees_with_llvm: BFloat = Float::BF16;
    f32_agrees_with_llvm: Single = Float::F32;
    f64_agrees_with_llvm: Double = Float::F64;
}

#[test]
fn directed_square_roots_enclose_the_true_one() {
    let mut random = Rng::with_seed(4);
    for format in ARITHMETIC_FORMATS {
        let wide = |bits| -> Quad { Double::from_bits(format.decode(bits).to_bits().into()).convert(&mut false).value };
        let square = |bits| (wide(bits) * wide(bits)).value;
        for _ in 0..TRIALS {
            let a = runs(&mut random) >> (65 - format.bits());
            if !format.decode(a).is_finite() {
                continue;
            }
            let root = |rounding| eval(Arith::Sqrt(FloatMode { format, rounding, ftz: false }), &[a]);
            let down = root(Rounding::Down);
            let up = root(Rounding::Up);
            assert!(square(down) <= wide(a) && wide(a) <= square(up), "{format} {a:#x}");
            assert_eq!(up - down, u64::from(square(down) != wide(a)), "{format} {a:#x}");
            assert_eq!(root(Rounding::Zero), down);
            assert_eq!(root(Rounding::Nearest), format.encode(format.decode(a).sqrt()));
        }
    }
}

#[test]
fn every_half_survives_a_round_trip() {
    for format in [Float::F16, Float::BF16, Float::E4M3, Float::E5M2] {
        for bits in 0..1 << format.bits() {
            let number = format.decode(bits);
            assert_eq!(format.encode(number), if number.is_nan() { format.nan() } else { bits }, "{format}");
        }
    }
}
