use std::f32::consts::PI;

use warpglass_numeric::{Arith, Function, approx};

use crate::{eval, single};

/// Numbers of every magnitude and both signs, and then densely those up to `range`.
fn inputs(range: f32) -> impl Iterator<Item = f32> {
    let sparse = (0..u32::MAX).step_by(40_009).map(f32::from_bits);
    sparse.filter(|x| x.is_finite()).chain((-50_000..50_000).map(move |step| step as f32 / 50_000.0 * range))
}

#[test]
fn ex2_is_within_one_place_of_the_rounded_result() {
    for x in inputs(160.0) {
        assert!(approx::ex2(x).to_bits().abs_diff((f64::from(x).exp2() as f32).to_bits()) <= 1, "{x}");
    }
}

#[test]
fn lg2_rsqrt_and_tanh_keep_within_the_manuals_bounds() {
    for x in inputs(4.0).filter(|&x| x > 0.0) {
        let wide = f64::from(x);
        let error = |got: f32, want: f64| (f64::from(got) - want).abs();
        assert!(error(approx::lg2(x), wide.log2()) <= 2f64.powi(-22) * wide.log2().abs().max(1.0), "lg2 {x}");
        assert!(error(approx::rsqrt(x), wide.powf(-0.5)) <= 2f64.powf(-22.9) * wide.powf(-0.5), "rsqrt {x}");
        assert!(error(approx::tanh(-x), -wide.tanh()) <= 2f64.powi(-19) * wide.tanh(), "tanh {x}");
    }
}

#[test]
fn sine_and_cosine_keep_within_the_manuals_bounds() {
    for x in inputs(100.0 * PI) {
        for (got, want) in [(approx::sin(x), f64::from(x).sin()), (approx::cos(x), f64::from(x).cos())] {
            assert!(got.abs() <= 1.0, "{x}");
            assert!(x.abs() > 100.0 * PI || (f64::from(got) - want).abs() <= 2f64.powf(-20.5), "{x}");
        }
    }
}

#[test]
fn special_values_are_the_manuals() {
    const INF: f32 = f32::INFINITY;
    const NAN: f32 = warpglass_numeric::single::NAN;
    for (function, results) in [
        (Function::Rcp, [-0.0, -INF, INF, 0.0]),
        (Function::Rsqrt, [NAN, -INF, INF, 0.0]),
        (Function::Ex2, [0.0, 1.0, 1.0, INF]),
        (Function::Lg2, [NAN, -INF, -INF, INF]),
        (Function::Sin, [NAN, -0.0, 0.0, NAN]),
        (Function::Cos, [NAN, 1.0, 1.0, NAN]),
        (Function::Tanh, [-1.0, -0.0, 0.0, 1.0]),
    ] {
        for (ftz, tiny) in [(false, 0.0), (true, 1e-40)] {
            let operation = Arith::Approx { function, ftz };
            assert_eq!(
                [-INF, -tiny, tiny, INF].map(|x| eval(operation, &[single(x)])),
                results.map(single),
                "{operation}"
            );
            assert_eq!(eval(operation, &[0xffc1_2345]), single(NAN), "{operation}");
        }
    }
    for power in -149..128 {
        let exact = f64::from(power).exp2() as f32;
        assert_eq!((approx::ex2(power as f32), approx::lg2(exact)), (exact, power as f32));
    }
}

#[test]
fn fast_division_gives_up_on_huge_divisors() {
    assert_eq!(approx::div(3.0, 4.0), 0.75);
    assert_eq!(approx::div(1e38, -2e38).to_bits(), (-0f32).to_bits());
    assert!(approx::div(f32::INFINITY, 2e38).is_nan());
    assert_eq!(approx::div(f32::from_bits(12), f32::from_bits(4)), 3.0);
}

#[test]
fn coarse_doubles_use_only_the_high_word() {
    assert_eq!(eval(Arith::CoarseRcp, &[3f64.to_bits() | 0xffff_ffff]), 0x3fd5_5555_0000_0000);
    assert_eq!(eval(Arith::CoarseRcp, &[1 << 40]), f64::INFINITY.to_bits());
    assert_eq!(eval(Arith::CoarseRsqrt, &[4f64.to_bits()]), 0.5f64.to_bits());
    assert_eq!(eval(Arith::CoarseRsqrt, &[(-4f64).to_bits()]), 0x7fff_ffff_0000_0000);
}
