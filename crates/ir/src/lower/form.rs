//! An instruction's modifiers and operands, as a lowering takes them apart.

use std::borrow::Cow;

use ptx::{Operand, Type};
use smallvec::SmallVec;

/// Why an instruction cannot be lowered.
#[derive(Debug, PartialEq, Eq)]
pub struct LowerRefusal(pub Cow<'static, str>);

pub type LowerResult<T = ()> = Result<T, LowerRefusal>;

pub fn refuse<T>(reason: impl Into<Cow<'static, str>>) -> LowerResult<T> {
    Err(LowerRefusal(reason.into()))
}

/// Modifiers may come in any order, so each is taken out by name. Asking for the operands refuses the instruction if
/// any is left: that way a lowering cannot act on an instruction of which it has understood only a part.
#[derive(Default)]
pub struct Modifiers<'a> {
    pub opcode: &'a str,
    /// Those that have not been taken.
    modifiers: SmallVec<[&'a str; 8]>,
    written: &'a [&'a str],
    operands: &'a [Operand<'a>],
}

impl<'a> Modifiers<'a> {
    pub fn new(instruction: &'a ptx::Instruction<'a>) -> Self {
        let modifiers = SmallVec::from_slice(&instruction.modifiers);
        Modifiers {
            opcode: instruction.opcode,
            modifiers,
            written: &instruction.modifiers,
            operands: &instruction.operands,
        }
    }

    /// Whether the instruction has this modifier, taken or not.
    pub fn names(&self, name: &str) -> bool {
        self.written.contains(&name)
    }

    /// Takes the first modifier that `read` makes something of.
    pub fn take<T>(&mut self, read: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self.modifiers.iter().enumerate().find_map(|(index, name)| Some((index, read(name)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.any_of(&[name]).is_some()
    }

    pub fn any_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|modifier| names.contains(&modifier).then_some(modifier))
    }

    /// Takes a modifier that the instruction cannot do without.
    pub fn one_of(&mut self, names: &[&str]) -> LowerResult<&'a str> {
        self.any_of(names).map_or_else(|| self.lacks(names.iter().copied()), Ok)
    }

    pub fn option<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|modifier| choices.iter().find(|choice| choice.0 == modifier).map(|choice| choice.1))
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> LowerResult<T> {
        self.option(choices).map_or_else(|| self.lacks(choices.iter().map(|choice| choice.0)), Ok)
    }

    /// Takes the next type, which must be one of `allowed`. Types, unlike other modifiers, have an order.
    pub fn ty(&mut self, allowed: &[Type]) -> LowerResult<Type> {
        match self.take(Type::from_name) {
            Some(ty) if allowed.contains(&ty) => Ok(ty),
            Some(ty) => refuse(format!("it is not known for `.{}`", ty.name())),
            None => refuse("a type is missing or unknown"),
        }
    }

    /// The next type, without taking it.
    pub fn next_type(&self) -> Option<Type> {
        self.modifiers.iter().find_map(|name| Type::from_name(name))
    }

    /// The number of elements that `.v2`, `.v4` or `.v8` asks for, or else 1.
    pub fn vector(&mut self) -> u32 {
        self.option(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1)
    }

    /// Forgets the last operand: one that is only a hint.
    pub fn drop_last_operand(&mut self) {
        self.operands = &self.operands[..self.operands.len().saturating_sub(1)];
    }

    pub fn operand_count(&self) -> usize {
        self.operands.len()
    }

    pub fn all_operands(&self) -> LowerResult<&'a [Operand<'a>]> {
        match self.modifiers.first() {
            Some(modifier) => refuse(format!("`.{modifier}` is not understood here")),
            None => Ok(self.operands),
        }
    }

    pub fn operands<const N: usize>(&self) -> LowerResult<&'a [Operand<'a>; N]> {
        self.all_operands()?.try_into().or_else(|_| self.miscounted())
    }

    /// `N` operands, and one more that may be left out.
    pub fn operands_and_optional<const N: usize>(
        &self,
    ) -> LowerResult<(&'a [Operand<'a>; N], Option<&'a Operand<'a>>)> {
        match self.all_operands()?.split_first_chunk() {
            Some((required, rest @ ([] | [_]))) => Ok((required, rest.first())),
            _ => self.miscounted(),
        }
    }

    /// The destination, and `count` sources.
    pub fn destination_and_sources(&self, count: usize) -> LowerResult<(&'a Operand<'a>, &'a [Operand<'a>])> {
        self.all_operands()?.split_first().filter(|split| split.1.len() == count).map_or_else(|| self.miscounted(), Ok)
    }

    pub fn miscounted<T>(&self) -> LowerResult<T> {
        refuse("it has the wrong number of operands")
    }

    fn lacks<'n, T>(&self, names: impl Iterator<Item = &'n str>) -> LowerResult<T> {
        refuse(format!("it is known only with `.{}`", names.collect::<Vec<_>>().join("` or `.")))
    }
}
