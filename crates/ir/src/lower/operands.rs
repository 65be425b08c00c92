//! Reading and writing operands, with PTX's rules for registers that are wider than the instruction's type.

use ptx::Operand;

use super::code::{Expr, Exprs};
use super::names::{Binding, IrVariables, VariableLayout};
use super::{LowerResult, Lowering, refuse};
use crate::link::Symbol;
use crate::{Op, Space, Type, Variable};

/// Where an instruction accesses memory.
#[derive(Clone, Copy)]
pub struct AddressOperand<'a> {
    pub space: Space,
    pub base: Expr<'a>,
    pub offset: i32,
}

/// The generic address of an address in `space`.
pub fn to_generic(address: Expr, space: Space) -> Expr {
    let address = address.unsigned().to(Type::B64);
    space.window().map_or(address, |window| address + window)
}

/// The two parts of `value|predicate`. The second is a sink when there is only one.
pub fn pair<'a>(operand: &'a Operand<'a>) -> [&'a Operand<'a>; 2] {
    if let Operand::Pair(parts) = operand { parts.each_ref() } else { [operand, &Operand::Sink] }
}

/// An operand that must be a number in the text.
pub fn immediate(operand: &Operand) -> LowerResult<u64> {
    match operand {
        Operand::Constant(constant) => constant.integer().map_or_else(|| refuse("an operand must be an integer"), Ok),
        _ => refuse("an operand must be a constant"),
    }
}

impl<'a> Lowering<'a> {
    pub fn find(&mut self, name: &'a str) -> LowerResult<Binding<'a>> {
        let binding = self.names.find(name).or_else(|| self.unit.symbol(name).map(Binding::Symbol));
        binding.map_or_else(|| refuse(format!("`{name}` is not defined")), Ok)
    }

    /// The value of a scalar operand. A narrow one is extended to 32 bits, by its sign if `ty` is signed.
    pub fn read(&mut self, operand: &Operand<'a>, ty: ptx::Type) -> LowerResult<Expr<'a>> {
        let layout = VariableLayout::of_registers(ty, 1);
        let value = match *operand {
            Operand::Constant(constant) => match constant.bits_as(ty) {
                Some(bits) => self.code.constant(layout.ty, bits),
                None => return refuse(format!("a constant is no `.{}`", ty.name())),
            },
            Operand::Name(name) => self.named_value(name, layout)?,
            Operand::Not(name) if ty == ptx::Type::Pred => !self.named_value(name, layout)?,
            Operand::Offset(name, offset) if ty != ptx::Type::Pred => self.named_value(name, layout)? + offset,
            Operand::Element { .. } => self.element_address(operand)?.1,
            Operand::Part(name, part) => match self.names.find(name) {
                Some(_) => self.register(operand)?.read(self.code),
                None => self.special_register(name, Some(part))?,
            },
            Operand::Vector(ref elements) if elements.len() == 1 => return self.read(&elements[0], ty),
            _ => return refuse("an operand has a form that is not understood here"),
        };
        if (value.ty == Type::Pred) != (ty == ptx::Type::Pred) || layout.count != 1 {
            return refuse(format!("an operand is no `.{}`", ty.name()));
        }
        Ok(value.to(layout.ty).with_sign(ty.is_signed()).field(0, layout.bits))
    }

    pub fn read_each<const N: usize>(
        &mut self,
        operands: [&Operand<'a>; N],
        ty: ptx::Type,
    ) -> LowerResult<[Expr<'a>; N]> {
        let values = operands.iter().map(|operand| self.read(operand, ty)).collect::<LowerResult<Exprs>>()?;
        Ok(std::array::from_fn(|index| values[index]))
    }

    pub fn predicate(&mut self, operand: &Operand<'a>) -> LowerResult<Expr<'a>> {
        self.read(operand, ptx::Type::Pred)
    }

    /// An unsigned 32-bit operand.
    pub fn word(&mut self, operand: &Operand<'a>) -> LowerResult<Expr<'a>> {
        self.read(operand, ptx::Type::U32)
    }

    /// The elements of `{a, b}`, of a vector register, or of a scalar if `count` is 1. A `.b128` counts as two `.b64`.
    pub fn read_vector(&mut self, operand: &Operand<'a>, ty: ptx::Type, count: u32) -> LowerResult<Exprs<'a>> {
        let layout = VariableLayout::of_registers(ty, count);
        match operand {
            _ if layout.count == 1 => Ok(smallvec::smallvec![self.read(operand, ty)?]),
            Operand::Vector(elements) if elements.len() == count as usize => {
                let elements = elements.iter().map(|element| self.read_vector(element, ty, 1));
                Ok(elements.collect::<LowerResult<Vec<_>>>()?.into_iter().flatten().collect())
            }
            _ => Ok(self.whole_register(operand, layout)?.pieces().map(|piece| piece.read(self.code)).collect()),
        }
    }

    /// Writes the bits of `value` that a `ty` has, extended by the sign of `ty` if the register is wider.
    pub fn write(&mut self, operand: &Operand<'a>, ty: ptx::Type, value: Expr<'a>) -> LowerResult {
        let register = match operand {
            Operand::Sink => return Ok(()),
            Operand::Vector(elements) if elements.len() == 1 => return self.write(&elements[0], ty, value),
            _ => self.register(operand)?,
        };
        let from = VariableLayout::of_registers(ty, 1);
        let to = register.layout;
        if (from.ty == Type::Pred) != (to.ty == Type::Pred) || from.bits > to.bits || from.count != to.count {
            return refuse(format!("the destination cannot hold a `.{}`", ty.name()));
        }
        let value = value.to(from.ty).with_sign(ty.is_signed() && to.bits > from.bits).field(0, from.bits);
        self.assign(register.variable(0), value.to(to.ty).unsigned().field(0, to.bits));
        Ok(())
    }

    /// The reverse of [`Lowering::read_vector`].
    pub fn write_vector(&mut self, operand: &Operand<'a>, ty: ptx::Type, values: &[Expr<'a>]) -> LowerResult {
        let element = VariableLayout::of_registers(ty, 1);
        let pieces = element.count as usize;
        match (operand, values) {
            (Operand::Sink, _) => Ok(()),
            (_, &[value]) => self.write(operand, ty, value),
            (Operand::Vector(elements), _) if elements.len() * pieces == values.len() => {
                let mut elements = elements.iter().zip(values.chunks(pieces));
                elements.try_for_each(|(element, values)| self.write_vector(element, ty, values))
            }
            _ => {
                let register =
                    self.whole_register(operand, VariableLayout { count: values.len() as u32, ..element })?;
                for (piece, value) in (0..).zip(values) {
                    self.assign(register.variable(piece), value.unsigned().to(element.ty).field(0, element.bits));
                }
                Ok(())
            }
        }
    }

    /// Lanes that fail the instruction's guard keep the old value.
    pub fn assign(&self, variable: Variable, value: Expr<'a>) {
        self.code.write(variable, self.guard.map_or(value, |guard| guard.select(value, self.code.peek(variable))));
    }

    /// A register, or one component of a vector register.
    fn register(&mut self, operand: &Operand<'a>) -> LowerResult<IrVariables> {
        let (Operand::Name(name) | Operand::Part(name, _)) = *operand else {
            return refuse("an operand must be a register");
        };
        let Binding::Register(register) = self.find(name)? else { return refuse(format!("`{name}` is no register")) };
        let Operand::Part(_, part) = *operand else { return Ok(register) };
        let component = ["x", "y", "z", "w", "r", "g", "b", "a"].iter().position(|&component| component == part);
        match component.map(|index| index as u32 % 4).filter(|&index| index < register.layout.count) {
            Some(index) => Ok(register.piece(index)),
            None => refuse(format!("`{name}` has no component `.{part}`")),
        }
    }

    fn whole_register(&mut self, operand: &Operand<'a>, layout: VariableLayout) -> LowerResult<IrVariables> {
        let register = self.register(operand)?;
        if register.layout == layout { Ok(register) } else { refuse("a vector has the wrong shape") }
    }

    /// The contents of a register, or the address of anything else.
    fn named_value(&mut self, name: &'a str, wanted: VariableLayout) -> LowerResult<Expr<'a>> {
        match self.find(name) {
            Ok(Binding::Register(register)) if register.layout.count == 1 => Ok(register.read(self.code)),
            Ok(binding) => match self.address_of(binding) {
                Some((_, address)) if address.ty.bits() <= wanted.bits => Ok(address),
                Some(_) => refuse(format!("the address of `{name}` does not fit in {} bits", wanted.bits)),
                None => refuse(format!("`{name}` cannot be used as a scalar")),
            },
            Err(_) if name.starts_with('%') => self.special_register(name, None),
            Err(refusal) => Err(refusal),
        }
    }

    /// The space of a variable or function, and its address there.
    pub fn address_of(&mut self, binding: Binding<'a>) -> Option<(Space, Expr<'a>)> {
        Some(match binding {
            Binding::Memory(space, address) => (space, address),
            Binding::Symbol(Symbol::Global(id)) => {
                (self.program.globals()[id].space, self.code.value(Op::GlobalAddress(id), &[], Type::B64))
            }
            Binding::Symbol(Symbol::Shared(index)) => {
                let id = self.assembly.shared_id(Some(index), || self.program.shared(index).clone());
                (Space::Shared, self.code.value(Op::SharedAddress(id), &[], Type::B32))
            }
            Binding::Symbol(Symbol::Function(callee)) => {
                (Space::Generic, self.code.constant(Type::B64, callee.pointer()))
            }
            _ => return None,
        })
    }

    /// `array[index]`, which counts in elements.
    fn element_address(&mut self, operand: &Operand<'a>) -> LowerResult<(Space, Expr<'a>)> {
        let Operand::Element { array, index, offset } = *operand else {
            return refuse("an operand must be an address");
        };
        let binding = self.find(array)?;
        let Some(((space, start), bytes)) = self.address_of(binding).zip(self.element_bytes(array)) else {
            return refuse(format!("`{array}` is no array"));
        };
        let index = match index {
            Some(register) => self.word(&Operand::Name(register))?.signed().to(start.ty) + offset,
            None => start.like(offset),
        };
        Ok((space, start + index * bytes))
    }

    /// The size of an element of the array called `name`. Only hand-written PTX asks, so a search will do.
    fn element_bytes(&self, name: &str) -> Option<u32> {
        let in_body = self.statements.iter().filter_map(|statement| match statement {
            ptx::Statement::Variable(variable) => Some(&**variable),
            _ => None,
        });
        let mut visible = in_body.chain(&self.function.signature.parameters).chain(&self.unit.module.variables);
        visible.find(|variable| variable.name == name).map(|variable| variable.ty.bytes() * variable.vector)
    }

    /// An address operand of an instruction that names `space`.
    pub fn address(&mut self, operand: &Operand<'a>, space: Space) -> LowerResult<AddressOperand<'a>> {
        let (own_space, base, offset) = match *operand {
            Operand::Address { base: None, offset } => (space, self.code.constant(Type::B64, 0), offset),
            Operand::Address { base: Some(name), offset } => match self.find(name)? {
                Binding::Register(register) if register.layout.count == 1 && register.layout.ty != Type::Pred => {
                    (space, self.code.read_address(register), offset)
                }
                binding => match self.address_of(binding) {
                    Some((own_space, base)) => (own_space, base, offset),
                    None => return refuse(format!("`{name}` is no address")),
                },
            },
            _ => self.element_address(operand).map(|(own_space, base)| (own_space, base, 0))?,
        };
        if space != Space::Generic && space != own_space {
            return refuse("the variable is in another state space");
        }
        let base = if own_space.window().is_some() { base } else { base.to(Type::B64) };
        Ok(match i32::try_from(offset) {
            Ok(offset) => AddressOperand { space: own_space, base, offset },
            Err(_) => AddressOperand { space: own_space, base: base + offset, offset: 0 },
        })
    }
}
