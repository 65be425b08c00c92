//! Reads a kernel's parameters from its source, as far as that can be done without a compiler.
//!
//! Optimised PTX has no names, and an `extern "C"` symbol no types. Macros and `#if` can mislead this reading, so only
//! definitions with as many parameters as the PTX has count, and only where they all agree.

use super::{is_word_part, split_list, unqualified};
use crate::Type;

#[derive(Clone, Debug, PartialEq)]
pub struct Written {
    pub declared: String,
    pub name: Option<String>,
}

/// Empty if the source does not define such a kernel.
pub fn parameters(source: &str, kernel: &str, count: usize) -> Vec<Option<Written>> {
    let code = without_comments(source);
    let heads = code.split("__global__").skip(1).filter_map(|rest| {
        rest.find(['{', ';']).filter(|&end| rest[end..].starts_with('{')).map(|end| rest[..end].trim_end())
    });
    let lists = heads.filter_map(|head| list_of(head, kernel)).map(split_list).filter(|list| list.len() == count);
    let definitions = lists.map(|list| list.into_iter().map(|text| Some(written(text))).collect::<Vec<_>>());
    let agree = |one: Vec<_>, other| one.into_iter().zip(other).map(|(a, b)| if a == b { a } else { None }).collect();
    definitions.reduce(agree).unwrap_or_default()
}

/// The parameter list of a definition's head, if it defines `kernel`.
fn list_of<'a>(head: &'a str, kernel: &str) -> Option<&'a str> {
    let list = super::parameter_list(head)?;
    let before = head[..head.len() - list.len() - 2].trim_end();
    let before = if before.ends_with('>') { before.split('<').next()?.trim_end() } else { before };
    (before.rsplit(|c| !is_word_part(c)).next() == Some(kernel)).then_some(list)
}

fn written(text: &str) -> Written {
    let text = text.split('=').next().unwrap_or(text);
    let (text, is_array) = text.split_once('[').map_or((text, false), |(before, _)| (before, true));
    let text = text.trim_end_matches(|c: char| c == ')' || c.is_whitespace());
    let before = text.trim_end_matches(is_word_part);
    let last = &text[before.len()..];
    let is_named = !unqualified(before).is_empty() && !unqualified(last).is_empty() && Type::named(last).is_none();
    let declared = if is_named { before } else { text }.split_whitespace().collect::<Vec<_>>().join(" ");
    let declared = if is_array && !declared.contains('(') { declared + "*" } else { declared.replace('(', "") };
    Written { declared, name: is_named.then(|| last.to_owned()) }
}

fn without_comments(source: &str) -> String {
    let (mut code, mut rest) = (String::new(), source);
    while let Some((before, after)) = rest.split_once('/') {
        code += before;
        let end = match after.chars().next() {
            Some('/') => "\n",
            Some('*') => "*/",
            _ => "",
        };
        code.push(if end.is_empty() { '/' } else { ' ' });
        rest = if end.is_empty() { after } else { after[1..].split_once(end).map_or("", |(_, rest)| rest) };
    }
    code + rest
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
