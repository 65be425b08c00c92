//! The top level of a module. Bodies and sections are skipped by counting braces, without making tokens.

use super::{ParseResult, Parser, SyntaxError, Token};
use crate::module::TextSpan;
use crate::{Constant, Function, LaunchBounds, Linkage, Module, TextPosition, Variable, limits};

/// The index of `text`, as a module that does not own the text yet.
pub fn index(text: &str) -> ParseResult<Module> {
    if text.len() > limits::TEXT_BYTES {
        return Err(SyntaxError { line: 1, message: crate::fatbin::Error::TooLarge.to_string(), is_past_limit: true });
    }
    let byte_order_mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let mut parser = Parser::new(text, TextPosition { offset: byte_order_mark as u32, line: 1 });
    parser.version()?;
    let mut module = Module::default();
    while parser.token != Token::End {
        parser.item(&mut module)?;
    }
    Ok(module)
}

impl Parser<'_> {
    /// Any version will do: an instruction that we do not know is refused by itself.
    fn version(&mut self) -> ParseResult<()> {
        if !self.eat_token(Token::Dotted("version")) {
            return self.expected("`.version`, with which all PTX begins");
        }
        self.take("a version such as `8.0`", |token| matches!(token, Token::Number(Constant::Double(_))).then_some(()))
    }

    fn item(&mut self, module: &mut Module) -> ParseResult<()> {
        let linkage = self.linkage();
        match self.token {
            Token::Dotted("entry" | "func") => module.functions.push(self.function(linkage)?),
            Token::Dotted("global" | "const" | "shared" | "local" | "tex") => {
                module.variables.extend(self.variables(linkage)?);
            }
            Token::Mark(b'@') if self.lexer.rest().starts_with(b"@DWARF") => {
                self.lexer.skip_line();
                self.advance();
            }
            Token::Mark(b';') => self.expect(b';')?,
            _ => self.directive(module)?,
        }
        Ok(())
    }

    fn directive(&mut self, module: &mut Module) -> ParseResult<()> {
        match self.dotted()? {
            "target" => {
                for word in self.separated(Self::word)? {
                    module.debug |= word == "debug";
                    let number = word.strip_prefix("sm_").or(word.strip_prefix("compute_"));
                    let number = number.and_then(|number| number.trim_end_matches(['a', 'f']).parse().ok());
                    module.architecture = number.unwrap_or(module.architecture);
                }
            }
            "address_size" => {
                if self.count::<u32>()? != 64 {
                    return self.error("only `.address_size 64` is supported");
                }
            }
            "file" => module.files.push(self.file()?),
            "loc" => drop(self.location()?),
            "section" => module.sections.push((self.dotted()?.to_owned(), self.skip_braces(&mut Vec::new())?)),
            "alias" => {
                let alias = self.word()?.to_owned();
                self.expect(b',')?;
                module.aliases.push((alias, self.word()?.to_owned()));
            }
            "pragma" => drop(self.list_until(b';', Self::quoted)?),
            name => return self.error(format!("unknown directive `.{name}`")),
        }
        Ok(())
    }

    /// What follows `.file`. clang may give the directory as a string of its own.
    pub(super) fn file(&mut self) -> ParseResult<(u32, String)> {
        let number = self.count()?;
        let mut path = unescape(self.quoted()?);
        if let Token::Quoted(_) = self.token {
            let name = unescape(self.quoted()?);
            path = std::path::Path::new(&path).join(name).to_string_lossy().into_owned();
        }
        while self.eat(b',') {
            self.count::<u64>()?;
        }
        Ok((number, path))
    }

    fn function(&mut self, linkage: Linkage) -> ParseResult<Function> {
        let position = self.position;
        let is_kernel = self.dotted()? == "entry";
        if self.eat_token(Token::Dotted("attribute")) {
            self.attributes()?;
        }
        let (name, signature) = self.signature()?;
        let bounds = self.function_directives()?;
        let mut statics = Vec::new();
        let body = if self.at(b'{') { Some(self.skip_braces(&mut statics)?) } else { None };
        Ok(Function { name, position, is_kernel, linkage, signature, bounds, statics, body })
    }

    pub(super) fn function_directives(&mut self) -> ParseResult<LaunchBounds> {
        let mut bounds = LaunchBounds::default();
        while let Token::Dotted(name) = self.token {
            match name {
                "maxntid" => bounds.max_block = Some(self.directive_extents()?),
                "reqntid" => bounds.required_block = Some(self.directive_extents()?),
                "reqnctapercluster" => bounds.required_cluster = Some(self.directive_extents()?),
                "maxclusterrank" => bounds.max_cluster_blocks = Some(self.directive_extents()?[0]),
                "explicitcluster" | "blocksareclusters" => {
                    bounds.needs_cluster |= name == "explicitcluster";
                    bounds.counts_clusters |= name == "blocksareclusters";
                    self.advance();
                }
                "minnctapersm" | "maxnreg" | "maxnctapersm" | "abi_preserve" | "abi_preserve_control" => {
                    self.directive_extents()?;
                }
                "noreturn" => drop(self.advance()),
                "pragma" => {
                    self.advance();
                    self.list_until(b';', Self::quoted)?;
                }
                _ => break,
            }
        }
        Ok(bounds)
    }

    /// A directive and its one to three numbers; those left out are 1.
    fn directive_extents(&mut self) -> ParseResult<[u32; 3]> {
        self.advance();
        let given = self.separated(Self::count)?;
        Ok(std::array::from_fn(|axis| given.get(axis).copied().unwrap_or(1)))
    }

    /// Skips `{ ... }`, parsing only the declarations of variables that outlive a call, which go to `statics`.
    fn skip_braces(&mut self, statics: &mut Vec<Variable>) -> ParseResult<TextSpan> {
        if !self.at(b'{') {
            return self.expected("`{`");
        }
        let start = self.lexer.position();
        let mut depth = 1;
        loop {
            self.lexer.skip_blanks();
            match self.lexer.rest() {
                [] => return self.error("this `{` is never closed"),
                [b'{', ..] if depth == limits::NESTING => return self.too_deep(),
                [b'{', ..] => depth += 1,
                [b'}', ..] => depth -= 1,
                [b';', ..] => {}
                rest => {
                    if !(starts_static(rest) && self.try_statics(statics)) {
                        self.lexer.skip_plain_text();
                    }
                    continue;
                }
            }
            let end = self.lexer.position().offset;
            self.lexer.token();
            if depth == 0 {
                self.advance();
                return Ok(TextSpan { start, end });
            }
        }
    }

    /// A faulty declaration is left for the parser of bodies to report.
    fn try_statics(&mut self, statics: &mut Vec<Variable>) -> bool {
        let mut parser = Parser::new(self.text, self.lexer.position());
        parser.initializer_budget = self.initializer_budget;
        let linkage = parser.linkage();
        let variables = parser.variables(linkage);
        self.initializer_budget = parser.initializer_budget;
        let Ok(variables) = variables else { return false };
        statics.extend(variables);
        self.lexer = super::Lexer::new(self.text, parser.position);
        true
    }
}

fn starts_static(text: &[u8]) -> bool {
    let [b'.', name @ ..] = text else { return false };
    ["shared", "global", "const", "extern"].iter().any(|space| name.starts_with(space.as_bytes()))
}

/// Undoes the escapes of a string: paths that are not ASCII arrive as octal bytes.
fn unescape(text: &str) -> String {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    loop {
        let (byte, after) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, after)
            }
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', byte @ (b'\\' | b'"'), after @ ..] | [byte, after @ ..] => (*byte, after),
        };
        bytes.push(byte);
        rest = after;
    }
}
