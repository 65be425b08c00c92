//! The functions on a thread's stack, and those values in them that follow from the launch and the thread's index.
//!
//! Unoptimised PTX assigns most registers once, so such a value can be worked out from the text when a finding wants it.
//! What comes from memory or changes in a loop is unknown.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use super::{DebugInfo, SourceVariable};
use crate::{Function, Instruction, Module, Operand, Statement, Type};

/// The instructions that one finding may look at. They also bound the depth of the recursion.
const FUEL: u32 = 400;

/// What a thread's code starts from.
pub trait ThreadFacts {
    /// The address of a variable in shared, global or constant memory, within its space.
    fn symbol(&self, name: &str) -> Option<u64>;
    /// The bytes of the kernel's parameter at this position.
    fn parameter(&self, position: usize) -> Option<&[u8]>;
    /// The three values of `%tid`, `%ntid`, `%ctaid` or `%nctaid`.
    fn dimensions(&self, register: &str) -> Option<[u32; 3]>;
    /// Whether a file is a library's, whose names mean nothing to the user.
    fn is_library(&self, path: &str) -> bool;
}

pub struct DebugFrame<'a> {
    pub function: &'a Function,
    pub variables: &'a [SourceVariable],
    statements: Vec<Statement<'a>>,
    /// The one statement that assigns each register; none if there are several.
    definitions: FxHashMap<&'a str, Option<usize>>,
    /// The access, or the call that is under way.
    current: usize,
}

/// A statement of a frame.
#[derive(Clone, Copy)]
pub struct FramePoint {
    pub depth: usize,
    statement: usize,
}

pub struct DebugFrames<'a> {
    /// Innermost first. The last is the kernel.
    pub all: Vec<DebugFrame<'a>>,
    /// The address of a symbol, as a frame sees it.
    symbol: &'a dyn Fn(&DebugFrame<'a>, &str) -> Option<u64>,
    thread: &'a dyn ThreadFacts,
    fuel: Cell<u32>,
}

impl<'a> DebugFrame<'a> {
    pub fn of(module: &'a Module, debug: &'a DebugInfo, function: &'a Function) -> DebugFrame<'a> {
        let statements = module.body(function);
        let info = statements
            .iter()
            .find_map(|it| if let Statement::Label(label) = it { debug.function(label) } else { None });
        let mut definitions = FxHashMap::default();
        for (index, statement) in statements.iter().enumerate() {
            for register in assigned(statement) {
                definitions.entry(register).and_modify(|only| *only = None).or_insert(Some(index));
            }
        }
        DebugFrame {
            function,
            variables: info.map_or(&[], |info| &info.variables),
            statements,
            definitions,
            current: 0,
        }
    }

    /// The function that holds this line of the PTX, standing at it.
    pub fn at_line(module: &'a Module, debug: &'a DebugInfo, line: u32) -> Option<DebugFrame<'a>> {
        let function = module.functions.iter().rfind(|it| it.is_defined() && it.position.line <= line)?;
        let frame = DebugFrame::of(module, debug, function);
        let is_it =
            |it: &Instruction<'_>| it.position.line == line && (it.opcode == "call" || addresses(it).next().is_some());
        let current = frame.statements.iter().position(|it| matches!(it, Statement::Instruction(it) if is_it(it)))?;
        Some(DebugFrame { current, ..frame })
    }

    fn instruction(&self, index: usize) -> Option<&Instruction<'a>> {
        if let Statement::Instruction(instruction) = self.statements.get(index)? { Some(instruction) } else { None }
    }

    /// Whether its call may be one of `callee`. A call through a register may be one of any.
    pub fn calls(&self, callee: &Function) -> bool {
        let is_callee =
            |it: &Operand<'_>| matches!(it, Operand::Name(name) if *name == callee.name || name.starts_with('%'));
        self.instruction(self.current).is_some_and(|call| call.opcode == "call" && call.operands.iter().any(is_callee))
    }
}

impl<'a> DebugFrames<'a> {
    pub fn new(
        all: Vec<DebugFrame<'a>>,
        symbol: &'a dyn Fn(&DebugFrame<'a>, &str) -> Option<u64>,
        thread: &'a dyn ThreadFacts,
    ) -> Self {
        DebugFrames { all, symbol, thread, fuel: Cell::new(FUEL) }
    }

    pub fn access(&self) -> FramePoint {
        FramePoint { depth: 0, statement: self.all[0].current }
    }

    pub fn instruction(&self, point: FramePoint) -> Option<&Instruction<'a>> {
        self.all[point.depth].instruction(point.statement)
    }

    /// The instruction whose result a register has when `user` reads it.
    pub fn definition(&self, register: &str, user: FramePoint) -> Option<(FramePoint, &Instruction<'a>)> {
        self.fuel.set(self.fuel.get().checked_sub(1)?);
        let frame = &self.all[user.depth];
        // A temporary in braces has the name of many others.
        let previous =
            user.statement.checked_sub(1).filter(|&it| assigned(&frame.statements[it]).any(|it| it == register));
        let point = FramePoint { statement: previous.or(*frame.definitions.get(register)?)?, ..user };
        let is_plain = |it: &&Instruction<'_>| it.guard.is_none() && matches!(it.operands[0], Operand::Name(_));
        Some((point, self.instruction(point).filter(is_plain)?))
    }

    /// What the caller has passed for the parameter that an `ld.param` reads.
    pub fn argument(&self, load: FramePoint) -> Option<(FramePoint, &Operand<'a>)> {
        let (position, offset) = self.parameter(load)?;
        let caller = self.all.get(load.depth + 1)?;
        let lists = caller.instruction(caller.current)?.operands.iter();
        let arguments =
            lists.filter_map(|it| if let Operand::List(list) = it { Some(list) } else { None }).next_back()?;
        let &Operand::Name(slot) = arguments.get(position)? else { return None };
        let wanted = Operand::Address { base: Some(slot), offset };
        let own = (0..caller.current).rev().take_while(|&it| caller.statements[it] != Statement::Open);
        own.filter_map(|index| Some((index, caller.instruction(index)?))).find_map(|(statement, store)| {
            match &store.operands[..] {
                [target, value] if *target == wanted => Some((FramePoint { depth: load.depth + 1, statement }, value)),
                _ => None,
            }
        })
    }

    /// The position of the function's own parameter that an instruction loads, and the offset in it.
    pub fn parameter(&self, load: FramePoint) -> Option<(usize, i64)> {
        let (name, offset) = addresses(self.instruction(load).filter(|it| it.opcode == "ld")?).next()?;
        let mut parameters = self.all[load.depth].function.signature.parameters.iter();
        Some((parameters.position(|parameter| parameter.name == name)?, offset))
    }

    pub fn value(&self, operand: &Operand<'_>, user: FramePoint) -> Option<u64> {
        match *operand {
            Operand::Constant(constant) => constant.integer(),
            Operand::Part(register, axis) => Some(self.thread.dimensions(register)?["xyz".find(axis)?].into()),
            Operand::Name(name) => match self.definition(name, user) {
                Some((point, instruction)) => self.result(point, instruction),
                None => (self.symbol)(&self.all[user.depth], name),
            },
            _ => None,
        }
    }

    fn result(&self, point: FramePoint, instruction: &Instruction<'_>) -> Option<u64> {
        let types: Vec<Type> = instruction.modifiers.iter().filter_map(|name| Type::from_name(name)).collect();
        let (&to, &from) = types.first().zip(types.last()).filter(|(to, from)| !to.is_float() && !from.is_float())?;
        let has = |modifier| instruction.modifiers.contains(&modifier);
        let input = |index: usize| Some(extended(self.value(instruction.operands.get(index)?, point)?, from));
        let result = match instruction.opcode {
            _ if has("hi") || has("sat") => return None,
            "mov" | "cvt" | "cvta" => input(1)?,
            "add" => input(1)?.wrapping_add(input(2)?),
            "sub" => input(1)?.wrapping_sub(input(2)?),
            "mul" => input(1)?.wrapping_mul(input(2)?),
            "div" => input(1)?.checked_div(input(2)?)?,
            "rem" => input(1)?.checked_rem(input(2)?)?,
            "shl" => input(1)?.checked_shl(input(2)?.try_into().ok()?)?,
            "shr" => input(1)?.checked_shr(input(2)?.try_into().ok()?)?,
            "and" => input(1)? & input(2)?,
            "or" => input(1)? | input(2)?,
            "xor" => input(1)? ^ input(2)?,
            "ld" => extended(self.loaded(point, to)?, to),
            _ => return None,
        };
        Some(if has("wide") { result } else { extended(result as u64, to) } as u64)
    }

    fn loaded(&self, load: FramePoint, ty: Type) -> Option<u64> {
        if !self.all[load.depth].function.is_kernel {
            let (store, argument) = self.argument(load)?;
            return self.value(argument, store);
        }
        let (position, offset) = self.parameter(load)?;
        crate::fatbin::field(self.thread.parameter(position)?, offset.try_into().ok()?, ty.bytes().min(8) as usize)
    }
}

/// The number that these bits are in an integer type.
fn extended(bits: u64, ty: Type) -> i128 {
    let unused = 64 - ty.bits().clamp(1, 64);
    if ty.is_signed() { ((bits << unused) as i64 >> unused).into() } else { (bits << unused >> unused).into() }
}

/// The base and the offset of each operand in brackets.
pub fn addresses<'i, 'a>(instruction: &'i Instruction<'a>) -> impl Iterator<Item = (&'a str, i64)> + 'i {
    instruction.operands.iter().filter_map(|operand| match *operand {
        Operand::Address { base, offset } => Some((base?, offset)),
        _ => None,
    })
}

/// The registers in a first operand, which is where results go.
fn assigned<'s, 'a>(statement: &'s Statement<'a>) -> impl Iterator<Item = &'a str> + 's {
    let first = if let Statement::Instruction(instruction) = statement { instruction.operands.first() } else { None };
    let parts = match first {
        Some(Operand::Vector(parts) | Operand::List(parts)) => &parts[..],
        Some(Operand::Pair(parts)) => &parts[..],
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    parts.iter().filter_map(|part| if let Operand::Name(name) = part { Some(*name) } else { None })
}
