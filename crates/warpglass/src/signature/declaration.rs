//! Reads a kernel's parameters from its source, as far as that can be done without a compiler.
//!
//! Optimised PTX has no names, and an `extern "C"` symbol no types. Macros and `#if` can mislead this reading, so only
//! definitions with as many parameters as the PTX has count, and only where they all agree.

use report::cpp;

use super::{is_word_part, unqualified};
use crate::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub declared: String,
    pub name: Option<String>,
}

/// Empty if the source does not define such a kernel.
pub fn parameters(source: &str, kernel: &str, count: usize) -> Vec<Option<Written>> {
    let lines: Vec<_> = source.lines().collect();
    let tokens = cpp::tokens(&lines);
    let heads = cpp::kernel_heads(&tokens).filter_map(cpp::parameters);
    let lists = heads.filter(|(name, list)| *name == kernel && list.len() == count).map(|(_, list)| list);
    let definitions = lists.map(|list| list.iter().map(|it| Some(written(&cpp::spelling(it)))).collect::<Vec<_>>());
    let agree = |one: Vec<_>, other| one.into_iter().zip(other).map(|(a, b)| if a == b { a } else { None }).collect();
    definitions.reduce(agree).unwrap_or_default()
}

fn written(text: &str) -> Written {
    let (text, is_array) = text.split_once('[').map_or((text, false), |(before, _)| (before, true));
    let text = text.trim_end_matches(|c: char| c == ')' || c.is_whitespace());
    let before = text.trim_end_matches(is_word_part);
    let last = &text[before.len()..];
    let is_named = !unqualified(before).is_empty() && !unqualified(last).is_empty() && Type::named(last).is_none();
    let declared = if is_named { before } else { text }.split_whitespace().collect::<Vec<_>>().join(" ");
    let declared = if is_array && !declared.contains('(') { declared + "*" } else { declared.replace('(', "") };
    Written { declared, name: is_named.then(|| last.to_owned()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(source: &str, count: usize) -> Vec<String> {
        parameters(source, "k", count).into_iter().map(|it| it.and_then(|it| it.name).unwrap_or_default()).collect()
    }

    #[test]
    fn only_the_definition_counts() {
        let source = "// __global__ void k(int old, int older, int oldest) {}
            __global__ void k(float*, int, int); __global__ void kk(int p, int q, int r) { k(1 / 2, 2, 3); }
            __global__ void __launch_bounds__(256, 2)
            k(Pair<int, int> pair /* a, b */, unsigned int, // why
              float (*rows)[4]) {}";
        assert_eq!(names(source, 3), ["pair", "", "rows"]);
        assert_eq!(names(source, 2), [""; 0]);
    }

    #[test]
    fn what_two_definitions_dispute_is_unknown() {
        let source = "#if A\n__global__ void k(float* x, int n) {}\n#else\n__global__ void k(double* x, int n) {}";
        assert_eq!(names(source, 2), ["", "n"]);
    }
}
