//! What only the kernel's source tells: its parameters' names, the shapes of its shared arrays, and the column of each
//! subscript. nvcc's line tables give the whole statement's.
//!
//! Whatever cannot be read for sure is left unknown.

use std::collections::BTreeMap;

use report::Operation;

use report::cpp::{KernelExtent, Token, closing, kernel_around, statements};

#[derive(Debug, Default)]
pub struct KernelSource {
    pub parameters: Vec<String>,
    /// By their names.
    pub shared: BTreeMap<String, Declaration>,
    /// By line, in the order in which they are evaluated.
    subscripts: BTreeMap<u32, Vec<Subscript>>,
}

/// An array as it is declared.
#[derive(Clone, Debug, PartialEq)]
pub struct Declaration {
    /// Each as it is spelt, and its value. There is at least one, and none is zero.
    pub extents: Vec<(String, u64)>,
    /// If its type is a basic one.
    element_bytes: Option<u64>,
}

#[derive(Debug)]
struct Subscript {
    name: String,
    column: u32,
    reads: bool,
    writes: bool,
}

impl Declaration {
    /// None unless the declaration agrees with the array's size, as it may not under a `-D`.
    pub fn element_bytes(&self, array_bytes: u64) -> Option<u64> {
        let elements = self.extents.iter().try_fold(1u64, |product, (_, extent)| product.checked_mul(*extent))?;
        let bytes = self.element_bytes.unwrap_or(array_bytes / elements);
        (bytes.checked_mul(elements)? == array_bytes).then_some(bytes)
    }
}

impl KernelSource {
    /// `inside` is a line of the kernel's body, and `name` has its template arguments.
    pub fn read(lines: &[String], tokens: &[Token], inside: u32, name: &str) -> KernelSource {
        let Some(KernelExtent { start, open, end }) = kernel_around(tokens, inside) else {
            return KernelSource::default();
        };
        let names =
            ConstantScope { lines, tokens: &tokens[..end], arguments: template_arguments(&tokens[..start], name) };
        let mut source = KernelSource { parameters: parameters(&tokens[start..open]), ..KernelSource::default() };
        for statement in statements(&tokens[..end]) {
            let is_shared = statement.iter().any(|token| token.text == "__shared__");
            let element_bytes = statement.iter().rev().find_map(|token| type_bytes(names.spelling(token.text)));
            for at in 0..statement.len() {
                let Some((extents, after)) = subscripted(&statement[at..]) else { continue };
                let Token { text, line, column, .. } = statement[at];
                if is_shared {
                    match extents.iter().map(|extent| Some((spelt(extent), names.value(extent, 0)?))).collect() {
                        Some(extents) => source.shared.insert(text.to_owned(), Declaration { extents, element_bytes }),
                        None => source.shared.remove(text),
                    };
                } else {
                    let (reads, writes) = usage(after);
                    let subscript = Subscript { name: text.to_owned(), column, reads, writes };
                    source.subscripts.entry(line).or_default().push(subscript);
                }
            }
        }
        source.subscripts.values_mut().for_each(|line| line.sort_by_key(|subscript| subscript.writes));
        source
    }

    /// Those of a variable's subscripts that may do this, in the order in which they are evaluated.
    pub fn columns(&self, line: u32, variable: &str, op: Operation) -> Vec<u32> {
        let does = |subscript: &&Subscript| if op == Operation::Store { subscript.writes } else { subscript.reads };
        let subscripts = self.subscripts.get(&line).into_iter().flatten().filter(does);
        subscripts.filter(|subscript| subscript.name == variable).map(|subscript| subscript.column).collect()
    }
}

/// Where the constants of an extent may be defined.
struct ConstantScope<'a> {
    lines: &'a [String],
    tokens: &'a [Token<'a>],
    arguments: Vec<(&'a str, &'a str)>,
}

impl<'a> ConstantScope<'a> {
    fn spelling(&self, word: &'a str) -> &'a str {
        self.arguments.iter().find(|(name, _)| *name == word).map_or(word, |(_, argument)| argument)
    }

    /// Of a sum of products.
    fn value(&self, expression: &[Token<'a>], depth: u32) -> Option<u64> {
        let product = |term: &[Token<'a>]| {
            let mut factors = term.split(|token| token.text == "*");
            factors.try_fold(1u64, |product, factor| match factor {
                [word] => product.checked_mul(self.constant(word.text, depth)?),
                _ => None,
            })
        };
        let mut terms = expression.split(|token| token.text == "+");
        terms.try_fold(0u64, |sum, term| sum.checked_add(product(term)?)).filter(|&value| value > 0)
    }

    fn constant(&self, word: &'a str, depth: u32) -> Option<u64> {
        const DEEPEST: u32 = 4;
        let defined = || {
            self.lines.iter().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["#define", name, value] | ["#define", name, value, "//", ..] if name == word => value.parse().ok(),
                _ => None,
            })
        };
        let assigned = || {
            let at = self.tokens.windows(2).rposition(|pair| pair[0].text == word && pair[1].text == "=")?;
            let value = self.tokens[at + 2..].split(|token| matches!(token.text, ";" | ",")).next()?;
            self.value(value, (depth < DEEPEST).then_some(depth + 1)?)
        };
        self.spelling(word).trim_end_matches(['u', 'l']).parse().ok().or_else(defined).or_else(assigned)
    }
}

/// The names of the last template's parameters, each with what the kernel's name gives it.
fn template_arguments<'a>(before: &'a [Token<'a>], name: &'a str) -> Vec<(&'a str, &'a str)> {
    let pairs = || {
        let arguments = name.split_once('<')?.1.strip_suffix('>').filter(|list| !list.contains('<'))?;
        let list = before[before.iter().rposition(|token| token.text == "template")?..].get(1..)?;
        let parameters = declared_names(list.get(1..closing(list, "<", ">")?)?);
        // As in `(unsigned int)32`.
        let uncast = |argument: &'a str| argument.rsplit(')').next().unwrap_or(argument).trim();
        Some(parameters.zip(arguments.split(',').map(uncast)).collect())
    };
    pairs().unwrap_or_default()
}

fn parameters(head: &[Token]) -> Vec<String> {
    let (_, parameters) = report::cpp::parameters(head).unwrap_or_default();
    parameters.into_iter().filter_map(declared_name).map(str::to_owned).collect()
}

fn declared_names<'a>(list: &'a [Token<'a>]) -> impl Iterator<Item = &'a str> {
    list.split(|token| token.text == ",").filter_map(declared_name)
}

fn declared_name<'a>(parameter: &'a [Token<'a>]) -> Option<&'a str> {
    Some(parameter.split(|token| matches!(token.text, "=" | "[")).next()?.last()?.text)
}

/// If the tokens start with a name and its subscripts: those, and what follows them.
fn subscripted<'a, 'b>(tokens: &'a [Token<'b>]) -> Option<(Vec<&'a [Token<'b>]>, &'a [Token<'b>])> {
    let (name, mut rest) = tokens.split_first()?;
    let mut subscripts = Vec::new();
    while name.text != "]" && rest.first().is_some_and(|token| token.text == "[") {
        let end = closing(rest, "[", "]")?;
        subscripts.push(&rest[1..end]);
        rest = &rest[end + 1..];
    }
    (!subscripts.is_empty()).then_some((subscripts, rest))
}

/// Whether an element is read, and whether it is written, by what follows it.
fn usage(after: &[Token]) -> (bool, bool) {
    let signs: Vec<_> = after.iter().take(2).map(|token| token.text).collect();
    match signs[..] {
        ["=", "="] => (true, false),
        ["=", ..] => (false, true),
        ["+" | "-" | "*" | "/" | "%" | "&" | "|" | "^", "="] | ["+", "+"] | ["-", "-"] => (true, true),
        _ => (true, false),
    }
}

fn spelt(tokens: &[Token]) -> String {
    tokens.iter().map(|token| token.text).collect::<Vec<_>>().join(" ")
}

fn type_bytes(name: &str) -> Option<u64> {
    match name {
        "char" | "int8_t" | "uint8_t" => Some(1),
        "short" | "half" | "__half" | "__nv_bfloat16" => Some(2),
        "int" | "float" | "uint32_t" | "half2" => Some(4),
        "double" | "float2" | "uint64_t" => Some(8),
        "float4" | "int4" | "uint4" => Some(16),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use report::cpp::tokens;

    const TEXT: &str = "#define DEPTH 3
constexpr int ROWS = 4 * DEPTH, PAD = 1;
template <class T, const int WIDTH = 8>
__global__ void __launch_bounds__(64) k(const T* __restrict__ in, float out[], int n) {
    __shared__ T tile[ROWS][WIDTH + PAD], other[sizeof(T)];
    out[n] += tile[0][n] * in[tile[n][0]];
}";

    fn source() -> KernelSource {
        let lines: Vec<_> = TEXT.lines().map(str::to_owned).collect();
        KernelSource::read(&lines, &tokens(&lines), 6, "k<double, 32>")
    }

    #[test]
    fn extents_come_from_macros_constants_and_template_arguments() {
        let shared = source().shared;
        assert_eq!(Vec::from_iter(shared.keys()), ["tile"]);
        assert_eq!(shared["tile"].extents, [("ROWS".to_owned(), 12), ("WIDTH + PAD".to_owned(), 33)]);
        assert_eq!(shared["tile"].element_bytes(12 * 33 * 8), Some(8));
        assert_eq!(shared["tile"].element_bytes(24 * 33 * 8), None);
    }

    #[test]
    fn parameters_have_names_and_subscripts_have_columns() {
        let source = source();
        assert_eq!(source.parameters, ["in", "out", "n"]);
        assert_eq!(source.columns(6, "tile", Operation::Load), [15, 31]);
        assert_eq!(source.columns(6, "out", Operation::Store), [5]);
        assert!(source.columns(6, "in", Operation::Store).is_empty());
    }
}
