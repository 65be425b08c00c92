use warpglass_numeric::{Arith, Float, FloatMode, FloatRelation, Relation, Rounding};

use crate::{ARITHMETIC_FORMATS, eval, single};

#[test]
fn min_and_max_order_zeros_and_ignore_one_nan() {
    for format in ARITHMETIC_FORMATS {
        let [zero, minus_zero, two, minus_three] = [0.0, -0.0, 2.0, -3.0].map(|x| format.encode(x));
        let other_nan = format.nan() ^ format.sign_bit() ^ 1;
        let given = if format == Float::F64 { other_nan } else { format.nan() };
        for (a, b, nan, least, greatest) in [
            (zero, minus_zero, false, minus_zero, zero),
            (two, minus_three, true, minus_three, two),
            (two, other_nan, false, two, two),
            (two, other_nan, true, given, given),
            (other_nan, other_nan, false, given, given),
        ] {
            for operands in [[a, b], [b, a]] {
                assert_eq!(eval(Arith::FMin { format, ftz: false, nan }, &operands), least);
                assert_eq!(eval(Arith::FMax { format, ftz: false, nan }, &operands), greatest);
            }
        }
    }
}

#[test]
fn comparisons_answer_for_nan_as_their_names_say() {
    use Relation::{Eq, Ge, Gt, Le, Lt, Ne};
    let compare =
        |relation, ftz, a, b| eval(Arith::FCompare { relation, format: Float::F32, ftz }, &[single(a), single(b)]) == 1;
    for (relation, holds) in [(Eq, false), (Ne, true), (Lt, true), (Le, true), (Gt, false), (Ge, false)] {
        assert_eq!(compare(FloatRelation::Ordered(relation), false, -1.0, 2.0), holds);
        assert_eq!(compare(FloatRelation::Unordered(relation), false, -1.0, 2.0), holds);
        assert!(!compare(FloatRelation::Ordered(relation), false, f32::NAN, 2.0));
        assert!(compare(FloatRelation::Unordered(relation), false, 2.0, f32::NAN));
    }
    assert!(
        compare(FloatRelation::Nan, false, 1.0, f32::NAN) && !compare(FloatRelation::Numbers, false, 1.0, f32::NAN)
    );
    assert!(compare(FloatRelation::Ordered(Eq), true, 1e-40, -0.0));
    assert!(!compare(FloatRelation::Ordered(Eq), false, 1e-40, -0.0));
}

#[test]
fn saturation_clamps_to_the_unit_interval() {
    for format in ARITHMETIC_FORMATS {
        for (x, expected) in [(f64::NAN, 0.0), (-0.0, 0.0), (-4.0, 0.0), (0.25, 0.25), (f64::INFINITY, 1.0)] {
            assert_eq!(eval(Arith::Saturate(format), &[format.encode(x)]), format.encode(expected));
        }
    }
}

#[test]
fn conversions_saturate_and_round_to_tf32() {
    let convert = |to, rounding, satfinite, x| {
        eval(Arith::Convert { from: Float::F32, to, rounding, ftz: false, satfinite }, &[single(x)])
    };
    assert_eq!(convert(Float::E4M3, Rounding::Nearest, true, f32::INFINITY), 0x7e);
    assert_eq!(convert(Float::E5M2, Rounding::Nearest, true, -1e9), 0xfb);
    assert_eq!(convert(Float::F16, Rounding::Nearest, true, 65520.0), 0x7bff);
    assert_eq!(convert(Float::F16, Rounding::Nearest, true, f32::NAN), 0x7fff);
    let tie = f32::from_bits(0x3f80_1000);
    assert_eq!(convert(Float::TF32, Rounding::NearestAway, false, tie), 0x3f80_2000);
    assert_eq!(convert(Float::TF32, Rounding::Nearest, false, tie), 0x3f80_0000);
    assert_eq!(convert(Float::TF32, Rounding::NearestAway, false, f32::MAX), 0x7f80_0000);
    assert_eq!(convert(Float::TF32, Rounding::NearestAway, true, f32::MAX), 0x7f7f_e000);
}

#[test]
fn ftz_on_a_conversion_concerns_only_single_precision() {
    let convert = |from, to, bits| {
        eval(Arith::Convert { from, to, rounding: Rounding::Nearest, ftz: true, satfinite: false }, &[bits])
    };
    assert_eq!(convert(Float::F32, Float::F64, single(-1e-40)), (-0f64).to_bits());
    assert_eq!(convert(Float::F64, Float::F32, 1e-40f64.to_bits()), 0);
    assert_eq!(convert(Float::F16, Float::F32, 1), 0x3380_0000);
    assert_eq!(convert(Float::F32, Float::F16, 0x3380_0000), 1);
}

#[test]
fn square_roots_of_negative_numbers_are_the_canonical_nan() {
    for format in ARITHMETIC_FORMATS {
        for rounding in [Rounding::Nearest, Rounding::Up] {
            let root = |x| eval(Arith::Sqrt(FloatMode { format, rounding, ftz: false }), &[format.encode(x)]);
            assert_eq!(root(-1.0), format.nan());
            assert_eq!(root(-0.0), format.sign_bit());
            assert_eq!(root(f64::INFINITY), format.encode(f64::INFINITY));
        }
    }
    assert_eq!(Float::F32.nan(), 0x7fff_ffff);
}

#[test]
fn of_several_nans_in_doubles_a_certain_one_lives_on() {
    let a = 0x7ff0_0000_0000_000a;
    let b = 0xfff0_0000_0000_000b;
    let c = 0x7ff8_0000_0000_000c;
    let one = 1f64.to_bits();
    let quiet = |bits: u64| bits | 1 << 51;
    assert_eq!(eval(Arith::Fma(FloatMode::F64), &[a, b, c]), quiet(b));
    assert_eq!(eval(Arith::Fma(FloatMode::F64), &[a, one, c]), c);
    assert_eq!(eval(Arith::FSub(FloatMode::F64), &[a, b]), quiet(b));
    assert_eq!(eval(Arith::FDiv(FloatMode::F64), &[a, b]), quiet(a));
    assert_eq!(eval(Arith::FNeg(FloatMode::F64), &[b]), quiet(b));
    assert_eq!(eval(Arith::FDiv(FloatMode::F64), &[0, 0]), 0xfff8 << 48);
}

#[test]
fn names_follow_ptx() {
    assert_eq!(Arith::Fma(FloatMode { rounding: Rounding::Zero, ..FloatMode::F32_FTZ }).to_string(), "fma.rz.ftz.f32");
    assert_eq!(Arith::Add(warpglass_numeric::Type::B32).to_string(), "add.b32");
}
