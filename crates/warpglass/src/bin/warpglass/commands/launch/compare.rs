//! `--expect`: whether a buffer holds what it should.

use report::Stop;
use report::text::{counted, number};
use warpglass::{Number, Type};

use super::array::Array;
use super::show;

const SHOWN_DIFFERENCES: usize = 3;

/// A sentence on the agreement, or the difference as an error to print.
pub type Verdict = Result<String, Box<Stop>>;

/// An element passes if `|got - expected| <= absolute + relative * |expected|`, as in `numpy.isclose`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    relative: f64,
    absolute: f64,
}

impl Tolerance {
    /// By default there is room for a short sum in another order, and integers are exact.
    pub fn of(element: Type, relative: Option<f64>, absolute: Option<f64>) -> Tolerance {
        let usual = match element {
            Type::F64 => (1e-12, 1e-14),
            Type::F32 => (1e-5, 1e-6),
            Type::F16 => (2e-3, 1e-4),
            Type::BF16 => (2e-2, 1e-3),
            _ => (0.0, 0.0),
        };
        Tolerance { relative: relative.unwrap_or(usual.0), absolute: absolute.unwrap_or(usual.1) }
    }

    fn accepts(self, got: Number, expected: Number) -> bool {
        let error = error(got, expected);
        error == 0.0 || error.is_finite() && error <= self.absolute + self.relative * expected.to_f64().abs()
    }
}

/// A NaN or an infinity agrees only with its like.
fn error(got: Number, expected: Number) -> f64 {
    match (got, expected) {
        (Number::Integer(got), Number::Integer(expected)) => got.abs_diff(expected) as f64,
        _ if got == expected || got.to_f64().is_nan() && expected.to_f64().is_nan() => 0.0,
        _ => Some((got.to_f64() - expected.to_f64()).abs()).filter(|it| !it.is_nan()).unwrap_or(f64::INFINITY),
    }
}

/// The arrays have one type and shape.
pub fn compare(name: &str, got: &Array, expected: &Array, tolerance: Tolerance) -> Verdict {
    let elements = counted(got.len() as u64, "element");
    let Tolerance { relative, absolute } = tolerance;
    let within =
        if relative + absolute > 0.0 { format!(" (rtol {relative:e}, atol {absolute:e})") } else { String::new() };
    let (mut wrong, mut first, mut worst) = (0, Vec::new(), (0.0, 0));
    let suspects = if got.bytes == expected.bytes { 0..0 } else { 0..got.len() };
    for at in suspects.filter(|&at| !tolerance.accepts(got.get(at), expected.get(at))) {
        wrong += 1;
        first.extend((first.len() < SHOWN_DIFFERENCES).then_some(at));
        let error = error(got.get(at), expected.get(at));
        worst = if error > worst.0 { (error, at) } else { worst };
    }
    if wrong == 0 {
        return Ok(format!("`{name}` is as expected in {elements}{within}"));
    }
    let difference = |at: usize| {
        let [is, should_be] = [got, expected].map(|array| show::element(array.element, array.get(at)));
        format!("{name}{} is {is}, not {should_be}", got.index(at))
    };
    let mut stop = Stop::tool_error(format!("`{name}` is wrong in {} of {elements}{within}", number(wrong)));
    stop.notes.extend(first.iter().copied().map(difference));
    stop.notes.extend((!first.contains(&worst.1)).then(|| format!("the largest error: {}", difference(worst.1))));
    Err(Box::new(stop))
}

#[cfg(test)]
mod tests {
    use super::super::array::tests::array;
    use super::*;

    fn agrees(element: &str, got: &str, expected: &str) -> bool {
        let [got, expected] = [got, expected].map(|value| array(&format!("{element}[2]=0,{value}")));
        compare("x", &got, &expected, Tolerance::of(got.element, None, None)).is_ok()
    }

    #[test]
    fn only_like_agrees_with_like() {
        assert!(agrees("f32", "1000.005", "1000") && !agrees("f32", "1000.02", "1000"));
        assert!(agrees("f32", "nan", "-nan") && agrees("f32", "-0.0", "0") && agrees("f32", "inf", "inf"));
        assert!(!agrees("f32", "nan", "1") && !agrees("f32", "1", "nan") && !agrees("f32", "1", "inf"));
        assert!(!agrees("u64", "18446744073709551615", "18446744073709551614"));
    }
}
