//! `--expect`: whether a buffer holds what it should.

use report::text::{counted, number};
use report::{Mismatch, Stop};
use warpglass::{Number, Type};

use super::array::HostArray;
use super::{map, pattern, show};

const SHOWN_DIFFERENCES: usize = 3;

pub enum CompareVerdict {
    /// In a sentence.
    Agrees(String),
    Differs(Box<Mismatch>),
    /// The real GPU gave no results.
    Failed(Box<Stop>),
}

impl CompareVerdict {
    pub fn agrees(&self) -> bool {
        matches!(self, CompareVerdict::Agrees(_))
    }
}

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
pub fn compare(name: &str, got: &HostArray, expected: &HostArray, tolerance: Tolerance) -> CompareVerdict {
    let elements = counted(got.len() as u64, "element");
    let Tolerance { relative, absolute } = tolerance;
    let within =
        if relative + absolute > 0.0 { format!(" (rtol {relative:e}, atol {absolute:e})") } else { String::new() };
    let compared = if got.bytes == expected.bytes { 0..0 } else { 0..got.len() };
    let is_wrong: Vec<bool> = compared.map(|at| !tolerance.accepts(got.get(at), expected.get(at))).collect();
    let wrong = || (0..is_wrong.len()).filter(|&at| is_wrong[at]);
    let Some(first) = wrong().next() else {
        return CompareVerdict::Agrees(format!("`{name}` is as expected in {elements}{within}"));
    };
    let difference = |at: usize| {
        let [is, should_be] = [got, expected].map(|array| show::element(array.element, array.get(at)));
        format!("{name}{} is {is}, not {should_be}", got.index(at))
    };
    let shown: Vec<_> = wrong().take(SHOWN_DIFFERENCES).collect();
    let error_at = |at| error(got.get(at), expected.get(at));
    let worst = wrong().fold(first, |worst, at| if error_at(at) > error_at(worst) { at } else { worst });
    let mut notes: Vec<_> = shown.iter().copied().map(difference).collect();
    notes.extend((!shown.contains(&worst)).then(|| format!("the largest error: {}", difference(worst))));
    let pattern = match is_transposed(got, expected, tolerance) {
        true => Some("it holds the transpose of what is expected".to_owned()),
        false => pattern::describe(&got.shape, &is_wrong),
    };
    let count = wrong().count() as u64;
    CompareVerdict::Differs(Box::new(Mismatch {
        buffer: name.to_owned(),
        shape: got.shape.iter().map(|&side| side as u64).collect(),
        wrong: count,
        first: first as u64,
        message: format!("`{name}` is wrong in {} of {elements}{within}", number(count)),
        notes,
        pattern,
        map: map::of(&got.shape, &is_wrong),
        debug_command: None,
    }))
}

fn is_transposed(got: &HostArray, expected: &HostArray, tolerance: Tolerance) -> bool {
    let [rows, columns] = got.shape[..] else { return false };
    (0..got.len()).all(|at| tolerance.accepts(got.get(at % columns * rows + at / columns), expected.get(at)))
}

#[cfg(test)]
mod tests {
    use super::super::array::tests::array;
    use super::*;

    fn agrees(element: &str, got: &str, expected: &str) -> bool {
        let [got, expected] = [got, expected].map(|value| array(&format!("{element}[2]=0,{value}")));
        compare("x", &got, &expected, Tolerance::of(got.element, None, None)).agrees()
    }

    #[test]
    fn a_transpose_is_seen_by_its_values() {
        let pattern = |got: &str| {
            let [got, expected] = [got, "count"].map(|values| array(&format!("i32[2,3]={values}")));
            let CompareVerdict::Differs(mismatch) =
                compare("x", &got, &expected, Tolerance::of(got.element, None, None))
            else {
                panic!("they differ")
            };
            mismatch.pattern.unwrap_or_default()
        };
        assert!(pattern("0,3,1,4,2,5").contains("transpose") && !pattern("0,3,1,2,4,5").contains("transpose"));
    }

    #[test]
    fn only_like_agrees_with_like() {
        assert!(agrees("f32", "1000.005", "1000") && !agrees("f32", "1000.02", "1000"));
        assert!(agrees("f32", "nan", "-nan") && agrees("f32", "-0.0", "0") && agrees("f32", "inf", "inf"));
        assert!(!agrees("f32", "nan", "1") && !agrees("f32", "1", "nan") && !agrees("f32", "1", "inf"));
        assert!(!agrees("u64", "18446744073709551615", "18446744073709551614"));
    }
}
