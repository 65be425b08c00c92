//! The calling convention. A device function's `.param` variables are no memory but values: one for a scalar, and one
//! for each 32-bit word of an aggregate. So a call that is inlined leaves nothing behind.

use ptx::{Operand, StateSpace};
use rustc_hash::FxHashSet;

use super::code::{Expr, Exprs, FunctionEmitter, holding};
use super::names::{Binding, IrVariables, VariableLayout};
use super::{LowerResult, Lowering, refuse};
use crate::link::moved_names;
use crate::probes::ProbeKind;
use crate::{MemoryAccess, Op, Space, Terminator, Type, Values};

/// The largest parameter or result of a device function. A kernel's parameters together are no larger.
const MOST_BYTES: u64 = 32 << 10;

/// The values that a call passes and gets back.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Convention {
    pub parameters: Vec<Type>,
    pub results: Vec<Type>,
}

impl Convention {
    pub fn of(signature: &ptx::Signature) -> LowerResult<Convention> {
        let types = |variables: &[ptx::Variable]| {
            let layouts = variables.iter().map(layout).collect::<LowerResult<Vec<_>>>()?;
            Ok(layouts.into_iter().flat_map(|layout| std::iter::repeat_n(layout.ty, layout.count as usize)).collect())
        };
        Ok(Convention { parameters: types(&signature.parameters)?, results: types(&signature.results)? })
    }
}

fn layout(variable: &ptx::Variable) -> LowerResult<VariableLayout> {
    if variable.space == StateSpace::Reg {
        return Ok(VariableLayout::of_registers(variable.ty, variable.vector));
    }
    if variable.size > MOST_BYTES {
        return refuse(format!("a parameter is larger than {} KiB; pass a pointer to it", MOST_BYTES >> 10));
    }
    let ty = holding(variable.ty.bits());
    Ok(VariableLayout { ty, bits: ty.bits(), count: (8 * variable.size as u32).div_ceil(ty.bits()).max(1) })
}

/// A `.param` variable seen as the bytes that `ld.param` and `st.param` address.
impl IrVariables {
    fn piece_at(self, offset: i64, bytes: u32) -> LowerResult<(IrVariables, u32)> {
        let piece_bytes = self.layout.bits / 8;
        match u32::try_from(offset) {
            Ok(offset) if u64::from(offset) + u64::from(bytes) <= (self.layout.count * piece_bytes).into() => {
                Ok((self.piece(offset / piece_bytes), offset % piece_bytes * 8))
            }
            _ => refuse("it reaches outside a parameter"),
        }
    }

    pub fn load(self, code: &FunctionEmitter, offset: i64, bytes: u32) -> LowerResult<Expr<'_>> {
        let (piece, start) = self.piece_at(offset, bytes)?;
        if start + 8 * bytes <= self.layout.bits {
            return Ok(piece.read(code).field(start, 8 * bytes).to(holding(8 * bytes)));
        }
        let half = bytes / 2;
        Ok(code.pack(&[self.load(code, offset, half)?, self.load(code, offset + i64::from(half), half)?], 8 * half))
    }

    pub fn store<'a>(self, code: &'a FunctionEmitter, offset: i64, bytes: u32, value: Expr<'a>) -> LowerResult {
        let (piece, start) = self.piece_at(offset, bytes)?;
        if start + 8 * bytes <= self.layout.bits {
            let is_whole = 8 * bytes == self.layout.bits;
            let old = if is_whole { code.peek(piece.variable(0)) } else { piece.read(code) };
            code.write(piece.variable(0), old.with_field(start, 8 * bytes, value));
            return Ok(());
        }
        let half = bytes / 2;
        self.store(code, offset, half, value.to(Type::B32))?;
        self.store(code, offset + i64::from(half), half, (value.unsigned() >> (8 * half)).to(Type::B32))
    }
}

/// The byte offset and size of each piece of a `.param` variable.
fn spans(layout: VariableLayout) -> impl Iterator<Item = (i64, u32)> {
    let bytes = layout.bits / 8;
    (0..layout.count).map(move |piece| (i64::from(piece * bytes), bytes))
}

impl<'a> Lowering<'a> {
    /// Starts out unset, so that padding does not seem to live on from an earlier turn of a loop.
    pub fn new_parameter(&self, variable: &ptx::Variable) -> LowerResult<IrVariables> {
        let storage = IrVariables::new(self.code, layout(variable)?);
        let unset = self.code.value(Op::Undefined(None), &[], storage.layout.ty);
        storage.pieces().for_each(|piece| self.code.builder().write(piece.variable(0), unset.value));
        self.code.name_storage(storage, &variable.name);
        Ok(storage)
    }

    /// Binds a device function's parameters and results. One whose address is taken moves to local memory.
    pub fn receive_parameters(&mut self) -> LowerResult {
        let code = self.code;
        let signature = &self.function.signature;
        let address_taken: FxHashSet<&str> = moved_names(self.statements).collect();
        let home = |lowering: &mut Self, variable: &'a ptx::Variable| {
            let binding = match variable.space {
                StateSpace::Reg => {
                    let storage = IrVariables::new(code, layout(variable)?);
                    code.name_storage(storage, &variable.name);
                    Binding::Register(storage)
                }
                _ if address_taken.contains(&*variable.name) => {
                    let size = variable.size.max(1).next_multiple_of(4);
                    let align = variable.align.max(4);
                    Binding::Memory(Space::Local, lowering.allocate(&ptx::Variable { size, align, ..variable.clone() }))
                }
                _ => Binding::Parameter(lowering.new_parameter(variable)?),
            };
            lowering.names.bind(&variable.name, binding);
            Ok(binding)
        };
        let incoming = code.builder().parameters().to_vec();
        let mut incoming = incoming.into_iter().map(|value| code.expr(value));
        for parameter in &signature.parameters {
            let binding = home(self, parameter)?;
            let layout = layout(parameter)?;
            for (piece, value) in (0..layout.count).zip(&mut incoming) {
                match binding {
                    Binding::Memory(_, address) => code.effect(Op::Store(spilled(layout, piece)), &[address, value]),
                    Binding::Register(storage) | Binding::Parameter(storage) => {
                        code.write(storage.variable(piece), value)
                    }
                    _ => unreachable!("a parameter has one of the homes above"),
                }
            }
        }
        for result in &signature.results {
            let binding = home(self, result)?;
            self.results.push((result, binding));
        }
        Ok(())
    }

    /// What `ret` does, and the end of a body.
    pub fn leave_function(&mut self) -> LowerResult {
        if self.function.is_kernel {
            self.code.builder().terminate(Terminator::Exit);
            return Ok(());
        }
        let mut values = Values::new();
        for &(result, binding) in &self.results {
            let layout = layout(result)?;
            values.extend((0..layout.count).map(|piece| match binding {
                Binding::Memory(_, address) => {
                    self.code.value(Op::Load(spilled(layout, piece)), &[address], layout.ty).value
                }
                Binding::Register(storage) | Binding::Parameter(storage) => storage.piece(piece).read(self.code).value,
                _ => unreachable!("a result has one of the homes of a parameter"),
            }));
        }
        self.probe(ProbeKind::Leave, None);
        self.code.builder().return_values(&values);
        Ok(())
    }

    /// The `.param` variable that an operand of a call names, if it names one.
    fn parameter(&mut self, operand: &Operand<'a>) -> Option<IrVariables> {
        let Operand::Name(name) = *operand else { return None };
        if let Binding::Parameter(storage) = self.names.find(name)? { Some(storage) } else { None }
    }

    /// The values that pass `argument` for the parameter `formal`.
    pub fn pass(&mut self, argument: &Operand<'a>, formal: &ptx::Variable) -> LowerResult<Exprs<'a>> {
        let layout = layout(formal)?;
        let values = match self.parameter(argument).filter(|_| layout.ty != Type::Pred) {
            Some(storage) => spans(layout).map(|(offset, bytes)| storage.load(self.code, offset, bytes)).collect(),
            None => self.read_vector(argument, formal.ty, formal.vector),
        }?;
        if values.len() == layout.count as usize { Ok(values) } else { refuse("an argument has the wrong size") }
    }

    /// Takes from `values` those of the result `formal`, and puts them in `destination`.
    pub fn take_result(
        &mut self,
        destination: &Operand<'a>,
        formal: &ptx::Variable,
        values: &mut impl Iterator<Item = Expr<'a>>,
    ) -> LowerResult {
        let layout = layout(formal)?;
        let values: Exprs = values.take(layout.count as usize).collect();
        match self.parameter(destination).filter(|_| layout.ty != Type::Pred) {
            Some(storage) => spans(layout)
                .zip(values)
                .try_for_each(|((offset, bytes), value)| storage.store(self.code, offset, bytes, value)),
            None => self.write_vector(destination, formal.ty, &values),
        }
    }
}

/// The access to one piece of a parameter that lives in local memory.
fn spilled(layout: VariableLayout, piece: u32) -> MemoryAccess {
    let bytes = layout.bits / 8;
    MemoryAccess { offset: (piece * bytes) as i32, ..MemoryAccess::new(Space::Local, bytes as u8, 1) }
}
