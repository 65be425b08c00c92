//! Declarations of variables and parameters, and their initialisers.

use super::{ParseResult, Parser, Token};
use crate::{Initializer, Linkage, Relocation, Signature, StateSpace, Type, TypeClass, Variable, limits};

impl Parser<'_> {
    pub(super) fn linkage(&mut self) -> Linkage {
        let linkage = match self.token {
            Token::Dotted("visible") => Linkage::Visible,
            Token::Dotted("extern") => Linkage::Extern,
            Token::Dotted("weak") => Linkage::Weak,
            Token::Dotted("common") => Linkage::Common,
            _ => return Linkage::Private,
        };
        self.advance();
        linkage
    }

    /// `.global .u32 a, b[2] = {1, 2};`
    pub(super) fn variables(&mut self, linkage: Linkage) -> ParseResult<Vec<Variable>> {
        let shape = self.shape(linkage)?;
        self.list_until(b';', |parser| parser.declarator(shape.clone()))
    }

    /// `(results) name (parameters)`, where both lists are optional.
    pub(super) fn signature(&mut self) -> ParseResult<(String, Signature)> {
        let results = self.parameters()?;
        let name = self.word()?.to_owned();
        Ok((name, Signature { results, parameters: self.parameters()? }))
    }

    fn parameters(&mut self) -> ParseResult<Vec<Variable>> {
        if !self.eat(b'(') {
            return Ok(Vec::new());
        }
        self.list_until(b')', |parser| {
            let shape = parser.shape(Linkage::Private)?;
            parser.declarator(shape)
        })
    }

    /// The list after `.attribute`. Says whether it holds `.managed`.
    pub(super) fn attributes(&mut self) -> ParseResult<bool> {
        self.expect(b'(')?;
        let names = self.list_until(b')', |parser| {
            let name = parser.dotted()?;
            if parser.eat(b'(') {
                parser.list_until(b')', Self::expression)?;
            }
            Ok(name)
        })?;
        Ok(names.contains(&"managed"))
    }

    /// All that precedes the first name: a variable that still lacks its name and extent.
    fn shape(&mut self, linkage: Linkage) -> ParseResult<Variable> {
        let position = self.position;
        let space = self.take("a state space such as `.global`", |token| match token {
            Token::Dotted(name) => StateSpace::from_name(name),
            _ => None,
        })?;
        let mut ty = None;
        let mut vector = 1;
        let mut align = 1;
        let mut managed = false;
        let mut pointer = false;
        while let Token::Dotted(name) = self.token {
            self.advance();
            match name {
                "align" => {
                    let bytes: u32 = self.count()?;
                    if !bytes.is_power_of_two() {
                        return self.error("an alignment must be a power of two");
                    }
                    // After `.ptr` it is the alignment of what the parameter points at.
                    align = if pointer { align } else { bytes };
                }
                "attribute" => managed |= self.attributes()?,
                "ptr" if space == StateSpace::Param => pointer = true,
                "v2" => vector = 2,
                "v4" => vector = 4,
                "v8" => vector = 8,
                _ if pointer && StateSpace::from_name(name).is_some() => {}
                _ if ty.is_none() && Type::from_name(name).is_some() => ty = Type::from_name(name),
                _ => return self.error(format!("`.{name}` has no place in a declaration")),
            }
        }
        let Some(ty) = ty else { return self.expected("a type") };
        let size = ty.bytes() * vector;
        Ok(Variable {
            name: String::new(),
            position,
            linkage,
            space,
            ty,
            vector,
            size: size.into(),
            align: align.max(size),
            family: None,
            managed,
            initializer: Initializer::default(),
        })
    }

    fn declarator(&mut self, mut variable: Variable) -> ParseResult<Variable> {
        variable.position = self.position;
        variable.name = self.word()?.to_owned();
        if self.eat(b'<') {
            variable.family = Some(self.count()?);
            self.expect(b'>')?;
        }
        let mut extents = Vec::new();
        while self.eat(b'[') {
            extents.push(if self.at(b']') { 0 } else { self.integer_expression()? as u64 });
            self.expect(b']')?;
        }
        if variable.vector > 1 {
            extents.push(variable.vector.into());
        }
        // The size of the whole, then of one row, and so on down to one element.
        let mut sizes = vec![u64::from(variable.ty.bytes())];
        for extent in extents.iter().rev() {
            match extent.checked_mul(sizes[sizes.len() - 1]).filter(|&size| size <= limits::VARIABLE_BYTES) {
                Some(size) => sizes.push(size),
                None => return self.error(format!("`{}` is larger than the limit of 1 TiB", variable.name)),
            }
        }
        sizes.reverse();
        variable.size = sizes[0];
        if self.eat(b'=') {
            if variable.ty.class() == TypeClass::Opaque {
                return self.error("texture, sampler and surface references cannot be initialised; use objects");
            }
            let end = self.initializer(&mut variable, &sizes, 0)?;
            variable.size = variable.size.max(end);
        }
        Ok(variable)
    }

    /// Reads the value of the part of `variable` at `offset`, and returns where that part ends.
    fn initializer(&mut self, variable: &mut Variable, sizes: &[u64], offset: u64) -> ParseResult<u64> {
        let [size, inner @ ..] = sizes else { return self.expected("a value") };
        if inner.is_empty() {
            self.element(variable, offset)?;
            return Ok(offset + size);
        }
        self.expect(b'{')?;
        let mut end = offset;
        self.list_until(b'}', |parser| {
            if *size != 0 && end >= offset + size {
                return parser.error(format!("too many values for `{}`", variable.name));
            }
            // Braces around the rows are optional.
            let part = if parser.at(b'{') { inner } else { &inner[inner.len() - 1..] };
            end = parser.nested(|parser| parser.initializer(variable, part, end))?;
            if end > limits::VARIABLE_BYTES { parser.error("an initialiser is larger than 1 TiB") } else { Ok(()) }
        })?;
        Ok(end.max(offset + size))
    }

    fn element(&mut self, variable: &mut Variable, offset: u64) -> ParseResult<()> {
        let size = variable.ty.bytes();
        let masked = matches!(self.token, Token::Number(_)) && self.lexer.rest().starts_with(b"(");
        let mut shift = 0;
        if masked {
            shift = self.count::<u64>()?.trailing_zeros() % 64;
            self.expect(b'(')?;
        }
        let bits = if matches!(self.token, Token::Word(word) if word != "WARP_SZ") {
            let generic = self.peek() == Token::Mark(b'(') && self.eat_token(Token::Word("generic")) && self.eat(b'(');
            let symbol = self.word()?.to_owned();
            let mut addend = self.displacement()?;
            if generic {
                self.expect(b')')?;
                addend = addend.wrapping_add(self.displacement()?);
            }
            let size = if masked { 1 } else { size.min(8) };
            variable.initializer.relocations.push(Relocation { offset, size, shift, symbol, addend });
            0
        } else if masked {
            self.integer_expression()? as u64 >> shift & 0xff
        } else {
            let Some(bits) = self.expression()?.bits_as(variable.ty) else {
                return self.error(format!("a value of `{}` is no `.{}`", variable.name, variable.ty.name()));
            };
            bits
        };
        if masked {
            self.expect(b')')?;
        }
        let bytes = &mut variable.initializer.bytes;
        let Some(budget) = self.initializer_budget.checked_sub(offset + u64::from(size) - bytes.len() as u64) else {
            return self.past_limit(format!("initialisers pass the limit of {} MiB", limits::INITIALIZER_BYTES >> 20));
        };
        self.initializer_budget = budget;
        bytes.resize(offset as usize, 0);
        bytes.extend_from_slice(&u128::from(bits).to_le_bytes()[..size as usize]);
        Ok(())
    }
}
