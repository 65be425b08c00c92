//! The statements of a function body. A faulty one becomes [`Statement::Malformed`], and parsing goes on.

use super::{ParseResult, Parser, Token};
use crate::module::TextSpan;
use crate::{GuardPredicate, Instruction, LocDirective, SourcePoint, StateSpace, Statement, TextPosition};

pub fn body(text: &str, span: TextSpan) -> Vec<Statement<'_>> {
    let mut parser = Parser::new(&text[..span.end as usize], span.start);
    let mut statements = Vec::new();
    let mut is_in_assembly = false;
    while parser.token != Token::End {
        let position = parser.position;
        is_in_assembly = parser.assembly_mark().unwrap_or(is_in_assembly);
        if let Err(error) = parser.statement(&mut statements, is_in_assembly) {
            let text = parser.skip_statement(position);
            statements.push(Statement::Malformed { text, position, reason: error.message });
        }
    }
    statements
}

impl<'a> Parser<'a> {
    /// Whether inline assembly begins or ends before the current token, if the compiler's comments say either.
    fn assembly_mark(&self) -> Option<bool> {
        let blanks = self.text.get(self.previous_end as usize..self.position.offset as usize)?;
        let mark = |comment: &str| match comment.trim() {
            "begin inline asm" => Some(true),
            "end inline asm" => Some(false),
            _ => None,
        };
        blanks.rsplit('/').find_map(mark)
    }

    fn statement(&mut self, statements: &mut Vec<Statement<'a>>, is_in_assembly: bool) -> ParseResult<()> {
        match self.token {
            Token::Mark(mark @ (b'{' | b'}')) => {
                self.advance();
                statements.push(if mark == b'{' { Statement::Open } else { Statement::Close });
            }
            Token::Mark(b';') => self.expect(b';')?,
            Token::Dotted(name) if name == "extern" || StateSpace::from_name(name).is_some() => {
                let linkage = self.linkage();
                statements.extend(self.variables(linkage)?.into_iter().map(Box::new).map(Statement::Variable));
            }
            Token::Dotted(_) => match self.dotted()? {
                // LLVM counts the lines of inline assembly as further lines of the source, which would put each of
                // Triton's loads on the line after its own. The location before the piece is right for all of it.
                "loc" if is_in_assembly => drop(self.location()?),
                "loc" => statements.push(Statement::Location(self.location()?)),
                "pragma" => statements.extend(self.list_until(b';', Self::quoted)?.into_iter().map(Statement::Pragma)),
                "file" => drop(self.file()?),
                name => return self.error(format!("unknown directive `.{name}`")),
            },
            _ => statements.push(self.instruction_or_label()?),
        }
        Ok(())
    }

    fn instruction_or_label(&mut self) -> ParseResult<Statement<'a>> {
        let mut guard = None;
        if self.eat(b'@') {
            guard = Some(GuardPredicate { negated: self.eat(b'!'), predicate: self.word()? });
        }
        let position = self.position;
        let opcode = self.word()?;
        if guard.is_none() && self.eat(b':') {
            return self.labelled(opcode);
        }
        let mut modifiers = Vec::new();
        while let Token::Dotted(modifier) = self.token {
            modifiers.push(modifier);
            self.advance();
        }
        let operands = match opcode {
            _ if self.at(b';') => Vec::new(),
            "call" => self.separated(Self::call_operand)?,
            _ => self.separated(Self::operand)?,
        };
        let text = self.text_since(position);
        self.expect(b';')?;
        Ok(Statement::Instruction(Instruction { guard, opcode, modifiers, operands, text, position }))
    }

    fn labelled(&mut self, name: &'a str) -> ParseResult<Statement<'a>> {
        if self.eat_token(Token::Dotted("branchtargets")) {
            Ok(Statement::BranchTargets { name, labels: self.list_until(b';', Self::word)? })
        } else if self.eat_token(Token::Dotted("calltargets")) {
            Ok(Statement::CallTargets { name, functions: self.list_until(b';', Self::word)? })
        } else if self.eat_token(Token::Dotted("callprototype")) {
            let (_, signature) = self.signature()?;
            self.function_directives()?;
            Ok(Statement::Prototype { name, signature })
        } else {
            Ok(Statement::Label(name))
        }
    }

    /// What follows `.loc`.
    pub(super) fn location(&mut self) -> ParseResult<LocDirective<'a>> {
        let point = self.source_point()?;
        if !self.eat(b',') {
            return Ok(LocDirective { point, inlined_at: None, function_label: None });
        }
        self.keyword("function_name")?;
        let label = if let Token::Word(label) = self.token { Some(label) } else { None };
        self.advance();
        let displacement = self.displacement()?;
        let function_label = label.filter(|_| displacement == 0);
        self.expect(b',')?;
        self.keyword("inlined_at")?;
        Ok(LocDirective { point, inlined_at: Some(self.source_point()?), function_label })
    }

    fn keyword(&mut self, word: &str) -> ParseResult<()> {
        if self.eat_token(Token::Word(word)) { Ok(()) } else { self.expected(&format!("`{word}`")) }
    }

    fn source_point(&mut self) -> ParseResult<SourcePoint> {
        Ok(SourcePoint { file: self.count()?, line: self.count()?, column: self.count()? })
    }

    fn text_since(&self, start: TextPosition) -> &'a str {
        &self.text[start.offset as usize..self.previous_end as usize]
    }

    /// Skips the statement at `start`: past its `;`, or up to the `}` that closes its scope.
    fn skip_statement(&mut self, start: TextPosition) -> &'a str {
        self.go_to(start);
        let mut depth = 0;
        loop {
            self.advance();
            match self.token {
                Token::End | Token::Mark(b';') => break,
                Token::Mark(b'}') if depth == 0 => break,
                Token::Mark(b'{') => depth += 1,
                Token::Mark(b'}') => depth -= 1,
                _ => {}
            }
        }
        self.text_since(start)
    }
}
