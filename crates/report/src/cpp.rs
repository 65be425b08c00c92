//! A rough reading of C++, for the few things that PTX does not keep.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
    /// In characters, from 1.
    pub column: u32,
    /// Inside `#if`, so that it may never have been compiled.
    pub is_conditional: bool,
}

/// Words and single signs, without comments, literals and directives.
pub fn tokens(lines: &[impl AsRef<str>]) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut in_comment = false;
    let mut in_directive = false;
    let mut conditions = 0u32;
    for (line, text) in (1..).zip(lines.iter().map(AsRef::as_ref)) {
        let mut rest = text.trim();
        if in_directive || !in_comment && rest.starts_with('#') {
            let directive = rest.trim_start_matches(['#', ' ', '\t']);
            conditions = (conditions + u32::from(directive.starts_with("if")))
                .saturating_sub(directive.starts_with("endif").into());
            in_directive = rest.ends_with('\\');
            in_comment = rest
                .rsplit_once("/*")
                .is_some_and(|(before, after)| !before.contains(['"', '/']) && !after.contains("*/"));
            continue;
        }
        while let Some(first) = rest.chars().next() {
            let is_word = |c: char| c.is_alphanumeric() || c == '_';
            let past = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
            let length = match first {
                _ if in_comment => {
                    in_comment = !rest.contains("*/");
                    past("*/", 0)
                }
                '/' if rest.starts_with("//") => rest.len(),
                '/' if rest.starts_with("/*") => {
                    in_comment = true;
                    2
                }
                '"' | '\'' => literal_length(rest, first),
                _ => {
                    let is_separator = |c: char| c == '\'' && first.is_ascii_digit();
                    let length =
                        rest.find(|c| !is_word(c) && !is_separator(c)).unwrap_or(rest.len()).max(first.len_utf8());
                    let column = 1 + text[..text.trim_end().len() - rest.len()].chars().count() as u32;
                    tokens.push(Token { text: &rest[..length], line, column, is_conditional: conditions > 0 });
                    length
                }
            };
            rest = rest[length..].trim_start();
        }
    }
    tokens
}

/// Of the string or the character at the start of the text. One that is not closed takes the rest of its line.
fn literal_length(text: &str, quote: char) -> usize {
    let mut is_escaped = false;
    let end = text[1..].find(|c| {
        let closes = c == quote && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        closes
    });
    end.map_or(text.len(), |end| end + 2)
}

/// The tokens as they are spelt, with one space wherever the source has any.
pub fn spelling(tokens: &[Token]) -> String {
    let mut text = String::new();
    let mut end = None;
    for token in tokens {
        if end.is_some_and(|end| end != (token.line, token.column)) {
            text.push(' ');
        }
        text += token.text;
        end = Some((token.line, token.column + token.text.chars().count() as u32));
    }
    text
}

/// The head of each kernel that is defined: all between its `__global__` and its body.
pub fn kernel_heads<'a, 'b>(tokens: &'a [Token<'b>]) -> impl Iterator<Item = &'a [Token<'b>]> {
    tokens.split(|token| token.text == "__global__").skip(1).filter_map(|rest| Some(&rest[..body_start(rest)?]))
}

/// Of the function whose head these tokens start in. None if it is only declared.
fn body_start(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth <= 0 && matches!(token.text, "{" | ";")
    })?;
    (tokens[end].text == "{").then_some(end)
}

/// The name in a function's head, and its parameters without their default values.
pub fn parameters<'a, 'b>(head: &'a [Token<'b>]) -> Option<(&'b str, Vec<&'a [Token<'b>]>)> {
    let (before, list) = last_brackets(head, "(", ")")?;
    let name = last_brackets(before, "<", ">").map_or(before, |(name, _)| name).last()?;
    let mut depth = 0;
    let mut angles = 0;
    let mut follows_name = false;
    let mut follows_opening = false;
    let parameters = list.split(|token| {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            // After a number, or inside other brackets, it is an operator.
            "<" if depth == 0 && follows_name => angles += 1,
            ">" if depth == 0 && angles > 0 => angles -= 1,
            // Nor is the first half of `N << 1` a bracket.
            "<" if depth == 0 && angles > 0 && follows_opening => angles -= 1,
            _ => {}
        }
        follows_opening = token.text == "<" && follows_name;
        follows_name = token.text.starts_with(|c: char| c.is_alphabetic() || c == '_');
        token.text == "," && depth == 0 && angles == 0
    });
    let declared = parameters.filter_map(|parameter| parameter.split(|token| token.text == "=").next());
    Some((name.text, declared.filter(|parameter| !parameter.is_empty()).collect()))
}

/// If the tokens end with a pair of brackets: what comes before it, and what it holds.
fn last_brackets<'a, 'b>(
    tokens: &'a [Token<'b>],
    open: &str,
    close: &str,
) -> Option<(&'a [Token<'b>], &'a [Token<'b>])> {
    let (last, rest) = tokens.split_last()?;
    let length = closing(tokens.iter().rev(), close, open).filter(|_| last.text == close)?;
    let (before, inside) = rest.split_at(rest.len() - length);
    Some((before, &inside[1..]))
}

/// The positions among the tokens of a kernel's `__global__`, and of the braces around its body.
pub struct KernelExtent {
    pub start: usize,
    pub open: usize,
    pub end: usize,
}

/// None also if a macro declares the kernel that holds this line.
pub fn kernel_around(tokens: &[Token], inside: u32) -> Option<KernelExtent> {
    let start = tokens.iter().rposition(|token| token.text == "__global__" && token.line <= inside)?;
    let open = start + body_start(&tokens[start..])?;
    let end = open + closing(&tokens[open..], "{", "}")?;
    (tokens[end].line >= inside).then_some(KernelExtent { start, open, end })
}

/// The position of the bracket that matches the first token.
pub fn closing<'a, 'b: 'a>(tokens: impl IntoIterator<Item = &'a Token<'b>>, open: &str, close: &str) -> Option<usize> {
    let mut depth = 0;
    tokens.into_iter().position(|token| {
        depth += i32::from(token.text == open) - i32::from(token.text == close);
        depth <= 0
    })
}

/// Splits at braces, at semicolons, and after the head of an `if` or a loop that ends its line.
pub fn statements<'a, 'b>(tokens: &'a [Token<'b>]) -> impl Iterator<Item = &'a [Token<'b>]> {
    let pieces = tokens.split(|token| matches!(token.text, ";" | "{" | "}"));
    pieces.flat_map(|piece| {
        piece.chunk_by(|a, b| a.line == b.line || a.text != ")" || !b.text.starts_with(char::is_alphabetic))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn literals_end_where_a_compiler_ends_them() {
        let lines = [r#"a = "{\"" + '\'' + '\\' + 1'000; b"#];
        assert_eq!(spelling(&tokens(&lines)), "a = + + + 1'000; b");
    }

    #[test]
    fn parameters_are_split_outside_all_brackets() {
        let lines =
            ["template <> __global__ void __launch_bounds__(64, 2) k<int>(Pair<int,int> p, int n = f(1, 2)) {}"];
        let tokens = tokens(&lines);
        let (name, parameters) = parameters(kernel_heads(&tokens).next().unwrap()).unwrap();
        assert_eq!(name, "k");
        assert_eq!(parameters.into_iter().map(spelling).collect::<Vec<_>>(), ["Pair<int,int> p", "int n"]);
    }

    #[test]
    fn operators_and_braces_in_a_head_are_no_brackets_of_its_own() {
        let lines = ["__global__ void k(Tile<(N > 2), 1 << 2> t, int n = N << 4, Opt o = {}, int m = 1 << 2) {}"];
        let tokens = tokens(&lines);
        let (_, parameters) = parameters(kernel_heads(&tokens).next().unwrap()).unwrap();
        assert_eq!(parameters.iter().map(|it| it[it.len() - 1].text).collect::<Vec<_>>(), ["t", "n", "o", "m"]);
    }

    #[test]
    fn neither_a_prototype_nor_a_comment_is_a_kernel() {
        let lines = ["#define N 4 /* not", "__global__ void old() {} */", "__global__ void k();", "void host() {", "}"];
        let tokens = tokens(&lines);
        assert!(kernel_heads(&tokens).next().is_none() && kernel_around(&tokens, 4).is_none());
    }
}
