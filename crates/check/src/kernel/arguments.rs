//! Traces the addresses of global accesses back to the kernel's argument that they were formed from.
//!
//! Allocations lie far apart, so they need none of this. The regions of a pool touch, and only the pointer that an
//! access started from tells an overrun of one from a use of the next.

use ir::analysis::{self, Cfg, Fact};
use ir::{Arith, IndexVec, Instruction, Op, SiteId, Space, Value, index_vec};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
enum ArgumentBase {
    /// A number, or a pointer that came from memory.
    Elsewhere,
    /// The eight bytes at this offset among the arguments, plus or minus some number.
    Argument(u32),
    Mixed,
}

impl Fact for ArgumentBase {
    fn either(self, other: ArgumentBase) -> ArgumentBase {
        if self == other { self } else { ArgumentBase::Mixed }
    }
}

/// For each access of the kernel's own function, the offset of its argument, where the code shows it.
pub fn trace(code: &ir::Kernel) -> IndexVec<SiteId, Option<u32>> {
    let function = &code.functions[ir::Kernel::ENTRY];
    let constant = |instruction: &Instruction| match instruction.op {
        Op::Constant(bits) => Some((instruction.results[0], bits as u32)),
        _ => None,
    };
    let constants: FxHashMap<Value, u32> = function.instructions().filter_map(constant).collect();
    let bases = analysis::trace(function, &Cfg::of(function), ArgumentBase::Elsewhere, |instruction, bases| {
        result_of(instruction, bases, &constants)
    });
    let mut by_site: IndexVec<SiteId, Option<ArgumentBase>> = index_vec![None; code.sites.len()];
    for instruction in function.instructions() {
        if instruction.op.access().is_some_and(|access| matches!(access.space, Space::Global | Space::Generic)) {
            // One instruction of the program may make several accesses.
            let base = bases[instruction.operands[0]];
            let entry = &mut by_site[instruction.site];
            *entry = Some(entry.map_or(base, |other| other.either(base)));
        }
    }
    by_site
        .into_iter()
        .map(|base| if let Some(ArgumentBase::Argument(offset)) = base { Some(offset) } else { None })
        .collect()
}

fn result_of(
    instruction: &Instruction,
    bases: &IndexVec<Value, ArgumentBase>,
    constants: &FxHashMap<Value, u32>,
) -> ArgumentBase {
    let operand = |position: usize| bases[instruction.operands[position]];
    match instruction.op {
        Op::Load(access) if access.space == Space::Parameter && (access.element_bytes, access.count) == (8, 1) => {
            let address = constants.get(&instruction.operands[0]).filter(|_| access.stride.is_none());
            address.map_or(ArgumentBase::Elsewhere, |address| {
                ArgumentBase::Argument(address.wrapping_add_signed(access.offset))
            })
        }
        Op::Arith(Arith::Add(_)) | Op::Index(_) => match (operand(0), operand(1)) {
            (ArgumentBase::Elsewhere, only) | (only, ArgumentBase::Elsewhere) => only,
            _ => ArgumentBase::Mixed,
        },
        // The distance between two pointers leads from one region into the other.
        Op::Arith(Arith::Sub(_)) if operand(1) != ArgumentBase::Elsewhere => ArgumentBase::Mixed,
        Op::Arith(Arith::Sub(_)) => operand(0),
        Op::Arith(Arith::Select(_)) => operand(1).either(operand(2)),
        Op::Arith(_) if instruction.operands.iter().any(|&value| bases[value] == ArgumentBase::Mixed) => {
            ArgumentBase::Mixed
        }
        _ => ArgumentBase::Elsewhere,
    }
}
