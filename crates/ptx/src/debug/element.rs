//! Names the element that an access reaches, as the source does: `tile[3][17]`, `Kj[5]` or `points[2].y`.
//!
//! An address is a base plus indices times strides. Followed back through those sums, it leads to a pointer that the
//! source has named, or to a variable. Where it leads to neither, the byte is named from the object that holds it.

use std::ops::Range;

use super::frames::{DebugFrame, DebugFrames, FramePoint, ThreadFacts, addresses};
use super::types::{DebugTypes, ElementPath, Offset};
use super::{DebugInfo, SourceVariable, VariableHome};
use crate::{Function, Module, Operand};

/// One thread's access.
pub struct ElementAccess<'a> {
    /// The instruction's line in the PTX, and then that of each `call` that leads to it.
    pub ptx_lines: &'a [u32],
    /// Within its space.
    pub address: u64,
    pub bytes: u32,
    /// The addresses of the object that it was meant for.
    pub object: Range<u64>,
    pub holder: ObjectHolder<'a>,
    pub thread: &'a dyn ThreadFacts,
}

/// What the object is.
#[derive(Clone, Copy)]
pub enum ObjectHolder<'a> {
    /// A variable in shared, global or constant memory, by its symbol.
    Static(&'a str),
    /// A variable in a frame, by its name in the source.
    Local(&'a str),
    Allocation,
}

impl Module {
    /// None if the types do not tell, or if the element is a whole variable.
    pub fn element(&self, debug: &DebugInfo, kernel: &Function, access: &ElementAccess<'_>) -> Option<String> {
        let stack: Option<Vec<_>> =
            access.ptx_lines.iter().map(|&line| DebugFrame::at_line(self, debug, line)).collect();
        // Lines of other modules, which a program may link, lead nowhere in this one.
        let is_whole = |stack: &Vec<DebugFrame<'_>>| {
            stack.last().is_some_and(|outermost| outermost.function.name == kernel.name)
                && stack.windows(2).all(|pair| pair[1].calls(pair[0].function))
        };
        let stack = stack.filter(is_whole);
        let can_trace = stack.is_some();
        let stack = stack.unwrap_or_else(|| vec![DebugFrame::of(self, debug, kernel)]);
        let symbol = |frame: &DebugFrame<'_>, name: &str| match access.local_in(frame).map(|local| &local.home) {
            Some(VariableHome::Memory { symbol, offset }) if symbol == name => {
                Some(access.object.start.wrapping_sub(*offset))
            }
            _ => access.thread.symbol(name),
        };
        let frames = DebugFrames::new(stack, &symbol, access.thread);
        let naming = ElementNamer { module: self, types: self.types(), frames: &frames, access };
        let operands = frames.instruction(frames.access()).filter(|_| can_trace).into_iter().flat_map(addresses);
        let mut traced =
            operands.filter_map(|(base, constant)| naming.trace(base, OffsetSum { constant, terms: Vec::new() }));
        traced.next().or_else(|| naming.by_holder())
    }
}

impl ElementAccess<'_> {
    fn local_in<'f>(&self, frame: &DebugFrame<'f>) -> Option<&'f SourceVariable> {
        let ObjectHolder::Local(name) = self.holder else { return None };
        let size = Some(self.object.end - self.object.start);
        frame
            .variables
            .iter()
            .find(|it| it.name == name && it.size == size && matches!(it.home, VariableHome::Memory { .. }))
    }

    /// Whether a pointer leads into the object, or just past it.
    fn is_led_to_by(&self, pointer: u64) -> bool {
        (self.object.start..=self.object.end).contains(&pointer)
    }

    fn offset_from(&self, pointer: u64) -> i64 {
        self.address.wrapping_sub(pointer) as i64
    }
}

/// What has been added to a base, as far as the address has been followed.
struct OffsetSum {
    constant: i64,
    /// Each stride, and its product with the index if that is known.
    terms: Vec<(i64, Option<i64>)>,
}

impl OffsetSum {
    /// With one unknown index, the total tells which it was.
    fn solve(&self, total: i64) -> Option<Offset> {
        let rest =
            self.terms.iter().filter_map(|term| term.1).fold(total.wrapping_sub(self.constant), i64::wrapping_sub);
        let terms: Vec<_> = self.terms.iter().map(|&(stride, bytes)| (stride, bytes.unwrap_or(rest))).collect();
        let is_solved = match self.terms.iter().filter(|term| term.1.is_none()).count() {
            0 => rest == 0,
            unknown => unknown == 1,
        };
        (is_solved && terms.iter().all(|(stride, bytes)| bytes % stride == 0))
            .then_some(Offset { constant: self.constant, terms })
    }
}

struct ElementNamer<'a> {
    module: &'a Module,
    types: &'a DebugTypes,
    frames: &'a DebugFrames<'a>,
    access: &'a ElementAccess<'a>,
}

impl<'a> ElementNamer<'a> {
    fn trace(&self, mut base: &'a str, mut sum: OffsetSum) -> Option<String> {
        let frames = self.frames;
        let mut user = frames.access();
        loop {
            let definition = frames.definition(base, user);
            let parameter = definition.and_then(|(load, _)| frames.parameter(load));
            let is_held = |variable: &&SourceVariable| match &variable.home {
                VariableHome::Registers(registers) => registers.iter().any(|register| register == base),
                VariableHome::Memory { .. } => {
                    parameter.is_some_and(|(position, _)| variable.parameter == Some(position))
                }
            };
            let mut pointers =
                frames.all[user.depth].variables.iter().filter(is_held).filter(|it| self.is_users_pointer(it));
            if let Some(element) = pointers.next().and_then(|pointer| self.by_pointer(pointer, base, user, &sum)) {
                return Some(element);
            }
            let Some((point, instruction)) = definition else { return self.by_variable(base, user, sum) };
            let operand;
            (user, operand) = match (instruction.opcode, &instruction.operands[1..]) {
                ("mov" | "cvt" | "cvta", [source]) => (point, source),
                ("add", [source, addend]) => {
                    self.add(&mut sum, addend, point);
                    (point, source)
                }
                _ => frames.argument(point)?,
            };
            let &Operand::Name(name) = operand else { return None };
            base = name;
        }
    }

    fn is_users(&self, variable: &SourceVariable) -> bool {
        let mut paths = self.module.files.iter().filter(|(number, _)| *number == variable.file);
        !paths.any(|(_, path)| self.access.thread.is_library(path))
    }

    fn is_users_pointer(&self, variable: &SourceVariable) -> bool {
        variable.name != "this"
            && variable.ty.is_some_and(|ty| self.types.stride(ty).is_some())
            && self.is_users(variable)
    }

    fn add(&self, sum: &mut OffsetSum, addend: &Operand<'_>, point: FramePoint) {
        let value = self.frames.value(addend, point).map(|value| value as i64);
        let &Operand::Name(register) = addend else {
            sum.constant = sum.constant.wrapping_add(value.unwrap_or(0));
            return;
        };
        let stride =
            self.frames.definition(register, point).and_then(|(_, it)| match (it.opcode, it.operands.get(2)?) {
                ("mul", Operand::Constant(factor)) => factor.integer(),
                ("shl", Operand::Constant(shift)) => 1u64.checked_shl(shift.integer()?.try_into().ok()?),
                _ => None,
            });
        sum.terms.push((stride.map_or(1, |stride| stride as i64).max(1), value));
    }

    /// None for a plain `*p` or `p->x`, since where `p` came from says more.
    fn by_pointer(
        &self,
        pointer: &SourceVariable,
        register: &str,
        user: FramePoint,
        sum: &OffsetSum,
    ) -> Option<String> {
        let ty = pointer.ty?;
        if sum.terms.is_empty() && (0..self.types.stride(ty)?).contains(&sum.constant) {
            return None;
        }
        let value = self.frames.value(&Operand::Name(register), user).filter(|&it| self.access.is_led_to_by(it))?;
        let path = |offset| self.types.through(ty, offset, self.access.bytes.into());
        spell(&pointer.name, sum, self.access.offset_from(value), path)
    }

    /// For an address that has led to this symbol.
    fn by_variable(&self, symbol: &str, user: FramePoint, mut sum: OffsetSum) -> Option<String> {
        let variable = self.access.local_in(&self.frames.all[user.depth]).or_else(|| self.types.statics.get(symbol))?;
        let VariableHome::Memory { offset, .. } = variable.home else { return None };
        let start = self.frames.value(&Operand::Name(symbol), user)?.wrapping_add(offset);
        sum.constant = sum.constant.wrapping_sub(offset as i64);
        self.inside(variable, &sum).filter(|_| start == self.access.object.start)
    }

    fn inside(&self, variable: &SourceVariable, sum: &OffsetSum) -> Option<String> {
        let offset = self.access.offset_from(self.access.object.start);
        spell(&variable.name, sum, offset, |offset| self.types.inside(variable.ty?, offset, self.access.bytes.into()))
    }

    fn by_holder(&self) -> Option<String> {
        let variable = match self.access.holder {
            ObjectHolder::Static(symbol) => self.types.statics.get(symbol),
            ObjectHolder::Local(_) => self.frames.all.iter().find_map(|frame| self.access.local_in(frame)),
            ObjectHolder::Allocation => return self.by_parameter(),
        };
        self.inside(variable?, &OffsetSum { constant: 0, terms: Vec::new() })
    }

    /// Through the nearest pointer among the kernel's parameters and their members.
    fn by_parameter(&self) -> Option<String> {
        let kernel = self.frames.all.last()?;
        let mut pointers = Vec::new();
        for variable in kernel.variables.iter().filter(|it| self.is_users(it)) {
            let Some(bytes) = variable.parameter.and_then(|it| self.access.thread.parameter(it)) else { continue };
            for (offset, word) in (0..).step_by(8).zip(bytes.as_chunks().0) {
                let value = Some(u64::from_le_bytes(*word)).filter(|&value| self.access.is_led_to_by(value));
                let member = value.and_then(|_| self.types.inside(variable.ty?, Offset::plain(offset), 8));
                pointers.extend(
                    value.zip(member).map(|(value, member)| (self.access.offset_from(value), variable, member)),
                );
            }
        }
        pointers.retain(|(.., member)| self.types.stride(member.ty).is_some());
        let (offset, variable, member) =
            pointers.into_iter().min_by_key(|&(offset, ..)| (offset < 0, offset.unsigned_abs()))?;
        let path = self.types.through(member.ty, Offset::plain(offset), self.access.bytes.into())?;
        Some(format!("{}{}{}", variable.name, member.text, path.text))
    }
}

/// By the code's own indices where those are known, and else by the offset alone.
fn spell(name: &str, sum: &OffsetSum, offset: i64, path: impl Fn(Offset) -> Option<ElementPath>) -> Option<String> {
    let path = sum.solve(offset).and_then(&path).or_else(|| path(Offset::plain(offset)))?;
    (!path.text.is_empty()).then(|| format!("{name}{}", path.text))
}
