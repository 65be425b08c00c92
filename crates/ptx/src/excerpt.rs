//! The part of a module that one kernel needs, as text.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::module::TextSpan;
use crate::{Function, Module};

/// Line numbers name their functions by labels in this section.
const STRINGS: &str = "debug_str";

impl Module {
    /// The text without the functions that `kernel` cannot reach, and without the debug information.
    pub fn excerpt(&self, kernel: &str) -> String {
        let sections = self.sections.iter().filter(|(name, _)| name != STRINGS);
        let mut cuts: Vec<_> = sections.map(|(_, span)| span.start.offset as usize..span.end as usize).collect();
        let unreached = self.unreached(kernel);
        let functions = self.functions.iter().filter(|function| unreached.contains_key(function.name.as_str()));
        cuts.extend(functions.filter_map(|function| self.extent(function)));
        cuts.sort_by_key(|cut| cut.start);
        let mut excerpt = String::new();
        let mut position = 0;
        for cut in cuts {
            // Cuts overlap only where a declaration lacks its semicolon.
            excerpt += self.text.get(position..cut.start).unwrap_or_default();
            position = cut.end.max(position);
        }
        excerpt + &self.text[position..]
    }

    /// The bodies of those functions, by name.
    fn unreached(&self, kernel: &str) -> FxHashMap<&str, TextSpan> {
        let definitions = self.functions.iter().filter_map(|function| Some((function.name.as_str(), function.body?)));
        let mut unreached: FxHashMap<_, _> = definitions.collect();
        let mut pending = vec![kernel];
        // Variables and aliases stay, and so must the functions that they name.
        let relocations = self.variables.iter().flat_map(|variable| &variable.initializer.relocations);
        pending.extend(relocations.map(|relocation| relocation.symbol.as_str()));
        pending.extend(self.aliases.iter().map(|(_, target)| target.as_str()));
        while let Some(name) = pending.pop() {
            let Some(body) = unreached.remove(name) else { continue };
            let body = &self.text[body.start.offset as usize..body.end as usize];
            if body.contains(".callprototype") {
                // A call through a pointer may go to any function whose address is taken anywhere.
                return FxHashMap::default();
            }
            let words = body.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '$');
            pending.extend(words.filter(|word| unreached.contains_key(word)));
        }
        unreached
    }

    /// From the linkage to the closing brace, or to the semicolon of a declaration.
    fn extent(&self, function: &Function) -> Option<Range<usize>> {
        let position = function.position.offset as usize;
        let before = self.text[..position].trim_end();
        let linkage = [".visible", ".weak", ".extern"].iter().find_map(|linkage| before.strip_suffix(linkage));
        let last = match function.body {
            Some(body) => body.end as usize,
            None => position + self.text[position..].find(';')?,
        };
        Some(linkage.map_or(position, str::len)..last + 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "\
.version 8.0
.target sm_80, debug
.weak .func inner();
.func leaf() { ret; }
.weak .func inner() { call leaf; }
.func listed() { ret; }
.global .u64 table[1] = {listed};
.visible .entry calls() { { call inner; } }
.visible .entry alone() { ret; }
.visible .entry indirect() { p: .callprototype ()_ (); }
.section .debug_info { .b8 1 }
.section .debug_str { .b8 2 }
";

    #[test]
    fn an_excerpt_defines_what_the_kernel_can_reach() {
        let module = Module::parse(TEXT.to_owned()).unwrap();
        for (kernel, expected) in [
            ("calls", "inner leaf inner listed calls"),
            ("alone", "listed alone"),
            ("indirect", "inner leaf inner listed calls alone indirect"),
        ] {
            let excerpt = Module::parse(module.excerpt(kernel)).unwrap();
            let names: Vec<_> = excerpt.functions.iter().map(|function| function.name.as_str()).collect();
            assert_eq!(names.join(" "), expected);
            assert!(!excerpt.text().contains(".b8 1") && excerpt.text().contains(".b8 2"));
        }
        assert!(!module.excerpt("alone").contains(".weak"));
    }
}
