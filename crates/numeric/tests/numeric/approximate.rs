use std::f32::consts::PI;

use warpglass_numeric::{ApproximateFunction, Arith};

use crate::{eval, single};

/// Numbers of every magnitude and both signs, and then densely those up to `range`.
fn inputs(range: f32) -> impl Iterator<Item = f32> {
    let sparse = (0..u32::MAX).step_by(40_009).map(f32::from_bits);
    sparse.filter(|x| x.is_finite()).chain((-50_000..50_000).map(move |step| step as f32 / 50_000.0 * range))
}

#[test]
fn ex2_is_within_two_places_of_the_rounded_result() {
    for x in inputs(160.0) {
        assert!(
            ApproximateFunction::Ex2.of(x, false).to_bits().abs_diff((f64::from(x).exp2() as f32).to_bits()) <= 2,
            "{x}"
        );
    }
}

#[test]
fn lg2_rsqrt_and_tanh_keep_within_the_manuals_bounds() {
    for x in inputs(4.0).filter(|&x| x > 0.0) {
        let wide = f64::from(x);
        let error = |got: f32, want: f64| (f64::from(got) - want).abs();
        assert!(
            error(ApproximateFunction::Lg2.of(x, false), wide.log2()) <= 2f64.powi(-22) * wide.log2().abs().max(1.0),
            "lg2 {x}"
        );
        assert!(
            error(ApproximateFunction::Rsqrt.of(x, false), wide.powf(-0.5)) <= 2f64.powf(-22.9) * wide.powf(-0.5),
            "rsqrt {x}"
        );
        assert!(
            error(ApproximateFunction::Tanh.of(-x, false), -wide.tanh()) <= 2f64.powi(-11) * wide.tanh(),
            "tanh {x}"
        );
    }
}

#[test]
fn sine_and_cosine_keep_within_the_manuals_bounds() {
    for x in inputs(100.0 * PI) {
        for (got, want) in [
            (ApproximateFunction::Sin.of(x, false), f64::from(x).sin()),
            (ApproximateFunction::Cos.of(x, false), f64::from(x).cos()),
        ] {
            assert!(got.abs() <= 1.0, "{x}");
            let bound = 2f64.powf(if x.abs() <= PI { -20.5 } else { -14.7 });
            assert!(x.abs() > 100.0 * PI || (f64::from(got) - want).abs() <= bound, "{x}");
        }
    }
}

#[test]
fn special_values_are_the_manuals() {
    const INF: f32 = f32::INFINITY;
    const NAN: f32 = warpglass_numeric::single::NAN;
    for (function, results) in [
        (ApproximateFunction::Rcp, [-0.0, -INF, INF, 0.0]),
        (ApproximateFunction::Rsqrt, [NAN, -INF, INF, 0.0]),
        (ApproximateFunction::Sqrt, [NAN, -0.0, 0.0, INF]),
        (ApproximateFunction::Ex2, [0.0, 1.0, 1.0, INF]),
        (ApproximateFunction::Lg2, [NAN, -INF, -INF, INF]),
        (ApproximateFunction::Sin, [NAN, -0.0, 0.0, NAN]),
        (ApproximateFunction::Cos, [NAN, 1.0, 1.0, NAN]),
        (ApproximateFunction::Tanh, [-1.0, -0.0, 0.0, 1.0]),
    ] {
        for (ftz, tiny) in [(false, 0.0), (true, 1e-40)] {
            let operation = Arith::Approx { function, ftz };
            let tiny = if function == ApproximateFunction::Tanh { 0.0 } else { tiny };
            assert_eq!(
                [-INF, -tiny, tiny, INF].map(|x| eval(operation, &[single(x)])),
                results.map(single),
                "{operation}"
            );
            assert_eq!(eval(operation, &[0xffc1_2345]), single(NAN), "{operation}");
        }
    }
    for power in -126..128 {
        let exact = f64::from(power).exp2() as f32;
        assert_eq!(ApproximateFunction::Ex2.of(power as f32, false), exact);
        assert_eq!(ApproximateFunction::Rcp.of(exact, true), if power == 127 { 0.0 } else { 1.0 / exact });
    }
}

#[test]
fn constants_are_rounded_to_nearest() {
    let sine = Arith::Approx { function: ApproximateFunction::Sin, ftz: false };
    assert_eq!(sine.fold([single(1e-9), 0, 0]), single(1e-9));
    assert_eq!(eval(sine, &[single(1e-9)]), 0);
}

#[test]
fn coarse_doubles_use_only_the_high_word() {
    assert_eq!(eval(Arith::CoarseRcp, &[3f64.to_bits() | 0xffff_ffff]), 0x3fd5_5555_0000_0000);
    assert_eq!(eval(Arith::CoarseRcp, &[1 << 40]), f64::INFINITY.to_bits());
    assert_eq!(eval(Arith::CoarseRsqrt, &[4f64.to_bits()]), 0.5f64.to_bits());
    assert_eq!(eval(Arith::CoarseRsqrt, &[(-4f64).to_bits()]), 0x7fff_ffff_0000_0000);
}
