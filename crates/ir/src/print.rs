//! The IR as text, for people: messages and failing tests show it.

use std::fmt::{self, Display, Formatter};

use crate::{Collective, Edge, Function, Kernel, MemoryAccess, MemoryOrder, Op, Terminator, Value};

/// Items with commas between.
struct CommaList<I>(I);

impl<I: IntoIterator<Item: Display> + Clone> Display for CommaList<I> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut items = self.0.clone().into_iter().enumerate();
        items.try_for_each(|(position, item)| write!(f, "{}{item}", if position == 0 { "" } else { ", " }))
    }
}

fn lowercase(item: impl fmt::Debug) -> String {
    format!("{item:?}").to_lowercase()
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.functions.iter_enumerated().try_for_each(|(id, function)| write!(f, "{id} = {function}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let typed = |value: &Value| format!("{value}: {}", lowercase(self.types[*value]));
        writeln!(f, "{}", self.name)?;
        for (id, local) in self.locals.iter_enumerated() {
            writeln!(f, "  {id}: {} bytes at {}", local.bytes, local.offset)?;
        }
        for (id, block) in self.blocks.iter_enumerated() {
            writeln!(f, "  {id}({}):", CommaList(block.parameters.iter().map(typed)))?;
            for instruction in &block.instructions {
                let equals = if instruction.results.is_empty() { "" } else { " = " };
                let results = CommaList(instruction.results.iter().map(typed));
                let line = format!("{results}{equals}{} {}", instruction.op, CommaList(&instruction.operands));
                writeln!(f, "    {}", line.trim_end())?;
            }
            writeln!(f, "    {}", block.terminator)?;
        }
        Ok(())
    }
}

impl Display for Op {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Op::Constant(bits) => write!(f, "{bits:#x}"),
            Op::Arith(op) => write!(f, "{op}"),
            Op::Special(special) => write!(f, "%{}", lowercase(special)),
            Op::GlobalAddress(id) => write!(f, "&{id}"),
            Op::SharedAddress(id) => write!(f, "&{id}"),
            Op::Load(access) => write!(f, "load.{access}"),
            Op::Store(access) => write!(f, "store.{access}"),
            Op::Atomic(atomic, access) => write!(f, "atomic.{}.{access}", lowercase(atomic)),
            Op::Collective(Collective::Matrix(product)) => write!(f, "{product}"),
            Op::Collective(Collective::Tiles(tiles)) => write!(f, "{tiles}"),
            Op::Collective(Collective::Wgmma(product)) => write!(f, "{product}"),
            Op::Fence(fence) => write!(f, "fence.{}.{}", lowercase(fence.kind), lowercase(fence.scope)),
            other => f.write_str(&lowercase(other)),
        }
    }
}

impl Display for MemoryAccess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}x{}", lowercase(self.space), self.count, self.element_bytes)?;
        if self.order != MemoryOrder::Plain {
            write!(f, ".{}", lowercase(self.order))?;
        }
        if self.is_read_only {
            f.write_str(".nc")?;
        }
        if let Some(stride) = self.stride {
            write!(f, " *{}", stride.bytes)?;
        }
        if self.offset != 0 { write!(f, " {:+}", self.offset) } else { Ok(()) }
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.target, CommaList(&self.arguments))
    }
}

impl Display for Terminator {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Terminator::Jump(edge) => write!(f, "jump {edge}"),
            Terminator::Branch { condition, edges, .. } => write!(f, "branch {condition}, {}", CommaList(edges)),
            Terminator::Return(values) => write!(f, "return ({})", CommaList(values)),
            Terminator::Exit => f.write_str("exit"),
            Terminator::Trap => f.write_str("trap"),
            Terminator::Unsupported(what) => write!(f, "unsupported {what:?}"),
        }
    }
}
