//! Buffers as text.

use report::text::printable;
use warpglass::{Number, Type};

use super::array::HostArray;

/// A longer side shows only this many elements at each end.
const EDGE: usize = 4;
const LONGEST_ROW: usize = 32;
const LONGEST_SIDE: usize = 8;

/// `y: f32[1000] = [0.0, 2.0, ..., 1998.0]`, with a line for each row if it has several.
pub fn array(name: &str, array: &HostArray, in_full: bool) -> String {
    let longest = match array.shape.len() {
        _ if in_full => usize::MAX,
        1 => LONGEST_ROW,
        _ => LONGEST_SIDE,
    };
    let opening = if array.shape.len() > 1 { "\n" } else { " " };
    format!("{}: {} ={opening}{}\n", printable(name), array.declaration(), part(array, 0, 0, longest))
}

/// What lies under the `index`th position of the first `depth` dimensions.
fn part(array: &HostArray, depth: usize, index: usize, longest: usize) -> String {
    let Some(&side) = array.shape.get(depth) else { return element(array.element, array.get(index)) };
    let shown = |at| part(array, depth + 1, index * side + at, longest);
    let parts: Vec<_> = match side > longest {
        true => (0..EDGE).map(shown).chain(["...".to_owned()]).chain((side - EDGE..side).map(shown)).collect(),
        false => (0..side).map(shown).collect(),
    };
    let separator = if depth + 1 == array.shape.len() { ", ".to_owned() } else { format!(",\n{:1$}", "", depth + 1) };
    format!("[{}]", parts.join(&separator))
}

/// With the fewest digits that tell it from its neighbours in its type.
pub fn element(of: Type, number: Number) -> String {
    match (of, number) {
        (Type::Bool, _) => (number != Number::Integer(0)).to_string(),
        (Type::F32, Number::Float(value)) if !value.is_nan() => format!("{:?}", value as f32),
        (Type::F16 | Type::BF16, Number::Float(value)) if value.is_finite() && value.fract() != 0.0 => {
            let mut roundings =
                (0..5).filter_map(|digits| format!("{value:.digits$e}").parse().ok()).map(Number::Float);
            roundings.find(|short| of.encode(*short) == of.encode(number)).unwrap_or(number).to_string()
        }
        _ => number.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::super::array::tests::array as made;
    use super::*;

    #[test]
    fn long_sides_are_shortened() {
        assert_eq!(array("x", &made("i32[100]=count"), false), "x: i32[100] = [0, 1, 2, 3, ..., 96, 97, 98, 99]\n");
        assert_eq!(array("x", &made("i32[100]=count"), true).matches(',').count(), 99);
        assert_eq!(
            array("m", &made("f16[2,2]=0.1,2,nan,1e-3"), false),
            "m: f16[2,2] =\n[[0.1, 2.0],\n [nan, 0.001]]\n"
        );
    }
}
