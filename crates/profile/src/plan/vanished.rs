//! Statements of a kernel that index memory in the source, and for which the compiler left no access.
//!
//! PTX keeps no trace of what was removed, so this reads the source. It is cautious: it looks only at subscripts of
//! the kernel's pointer parameters and of arrays declared in a memory space, and skips whatever might not be an access.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ir::{Op, Space};
use report::Location;

use report::cpp::{KernelExtent, Token, kernel_around, statements};

/// `inside` is any place in the kernel's body, and the tokens are those of its file.
pub fn find(kernel: &ir::Kernel, inside: ir::Place, tokens: &[Token]) -> Vec<Location> {
    let sites = &kernel.sites;
    let touches_memory = |op: &Op| {
        op.access().is_some_and(|access| access.space != Space::Parameter)
            || matches!(op, Op::Call(_) | Op::CallIndirect)
    };
    let accesses =
        kernel.functions.iter().flat_map(|function| function.instructions()).filter(|i| touches_memory(&i.op));
    let places =
        accesses.flat_map(|instruction| sites.places(instruction.site)).filter(|place| place.file == inside.file);
    let kept: BTreeSet<u32> = places.map(|place| place.line).collect();

    let path = &*sites[inside.file].path;
    let statements = indexing_statements(tokens, inside.line);
    let vanished = statements.into_iter().filter(|lines| kept.range(lines.clone()).next().is_none());
    vanished
        .map(|lines| *lines.start())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(|line| Location::new(path, line, 0))
        .collect()
}

/// The lines of each statement that surely indexes memory, in the kernel whose body holds line `inside`.
fn indexing_statements(tokens: &[Token], inside: u32) -> Vec<RangeInclusive<u32>> {
    let Some(KernelExtent { start, open, end }) = kernel_around(tokens, inside) else { return Vec::new() };
    let mut names: Vec<&str> = Vec::new();
    for parameter in tokens[start..open].split(|token| matches!(token.text, "," | ")")) {
        names.extend(
            parameter.last().filter(|_| parameter.iter().any(|token| token.text == "*")).map(|token| token.text),
        );
    }
    let is_declaration =
        |statement: &[Token]| statement.iter().any(|t| matches!(t.text, "__shared__" | "__constant__"));
    for declaration in statements(&tokens[..end]).filter(|statement| is_declaration(statement)) {
        names.extend(
            declaration.windows(2).filter(|pair| pair[1].text == "[" && pair[0].text != "]").map(|pair| pair[0].text),
        );
    }

    let is_sure = |statement: &&[Token]| {
        let doubtful = |token: &Token| token.is_conditional || matches!(token.text, "sizeof" | "decltype" | "auto");
        // `T &r = a[i]` and `T *row = tile[y]` only name a place.
        let binds = statement.windows(4).any(|w| matches!(w[1].text, "&" | "*") && w[3].text == "=");
        !is_declaration(statement) && !binds && !statement.iter().any(doubtful)
    };
    let indexes = |statement: &&[Token]| {
        (0..statement.len().saturating_sub(1)).any(|at| {
            let before = at.checked_sub(1).map_or("", |before| statement[before].text);
            names.contains(&statement[at].text)
                && statement[at + 1].text == "["
                && !matches!(before, "&" | "." | "(" | ",")
        })
    };
    statements(&tokens[open..end]).filter(is_sure).filter(indexes).map(|s| s[0].line..=s[s.len() - 1].line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use report::cpp::tokens;

    #[test]
    fn only_sure_subscripts_of_memory_count() {
        let source = r#"__constant__ int table[4];
            __global__ void other(int *q) { q[0] = 1; }
            __global__ void k(const float *in, float *__restrict__ out, int n) {
                __shared__ float tile[8][8];
                float unused = in[n]; /* in[0]
                   out[1] */ float own[2];
                float *row = tile[n], &first = out[0];
                for (int i = 0; i < n; i++)
                    out[i] = own[0] +
                             table[i];
                update(out[n], "in[0]"); // in[2]
            #if 0
                out[3] = 1;
            #endif
            }
            void host(float *out) { out[0] = 1; }"#;
        let lines: Vec<_> = source.lines().map(str::to_owned).collect();
        assert_eq!(indexing_statements(&tokens(&lines), 15), [5..=5, 9..=10]);
        assert_eq!(indexing_statements(&tokens(&lines), 16), []);
    }
}
