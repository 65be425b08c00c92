//! Which allocations a launch can write. Reads of the others cannot race, and they are most reads of most kernels.

use std::ops::Range;

use engine::Launch;
use ir::{Arith, FunctionId, GlobalId, Instruction, Op, Space, TextureOp, Type};

use super::flow::DataFlow;

/// A pointer this close to an allocation is taken to be meant for it, as in one-based indexing.
const MARGIN: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Root {
    /// The pointer at this offset among the kernel's parameters.
    Parameter(usize),
    Variable(GlobalId),
}

/// The pointers that a kernel's writes to global memory start from. None if some come from anywhere else.
#[derive(Default)]
pub struct WriteRoots(Option<Vec<Root>>);

impl WriteRoots {
    pub fn of(flow: &DataFlow<'_>) -> WriteRoots {
        let address = |(id, instruction): (FunctionId, &Instruction)| match instruction.op {
            Op::Store(access) | Op::Atomic(_, access) if matches!(access.space, Space::Generic | Space::Global) => {
                Some(flow.node(id, instruction.operands[0]))
            }
            _ => None,
        };
        // Tensor maps and surfaces hide their pointers.
        let hides_its_target = |instruction: &Instruction| match instruction.op {
            Op::Bulk(bulk) => bulk.route.writes_global(),
            _ => matches!(instruction.op, Op::Texture(TextureOp::Store(_))),
        };
        if flow.instructions().any(|(_, instruction)| hides_its_target(instruction)) {
            return WriteRoots(None);
        }
        let mut roots = Vec::new();
        let mut are_all = true;
        flow.upstream(flow.instructions().filter_map(address).collect(), |node| {
            let Some((id, instruction)) = flow.definition(node) else { return true };
            let constant = |position: usize| match flow.definition(flow.node(id, instruction.operands[position]))?.1.op
            {
                Op::Constant(bits) => Some(bits),
                _ => None,
            };
            let mut results = instruction.results.iter();
            let Some(element) = results.position(|&result| flow.node(id, result) == node) else { return false };
            if flow.kernel.functions[id].types[instruction.results[element]] != Type::B64 {
                return false;
            }
            match (&instruction.op, instruction.operands.first().and_then(|_| constant(0))) {
                (Op::Arith(Arith::Add(_) | Arith::Sub(_) | Arith::And(_) | Arith::Select(_)), _) => return true,
                (Op::Index(_) | Op::Call(_) | Op::CallIndirect, _) => return true,
                (Op::Arith(Arith::Or(_)), _) if constant(1).is_some() => return true,
                // This may put a pointer together from its halves. Other arithmetic gives distances.
                (Op::Arith(Arith::Or(_) | Arith::Xor(_)), _) => are_all = false,
                (Op::Arith(_) | Op::Constant(_) | Op::Undefined(_), _) => {}
                (&Op::GlobalAddress(variable), _) => roots.push(Root::Variable(variable)),
                (Op::Load(access), Some(base)) if access.space == Space::Parameter => {
                    let offset = (base as u32).wrapping_add_signed(access.offset) as usize;
                    roots.push(Root::Parameter(offset + element * size_of::<u64>()));
                }
                _ => are_all = false,
            }
            false
        });
        WriteRoots(are_all.then_some(roots))
    }

    pub fn in_launch(&self, launch: &Launch<'_>) -> Targets {
        let pointer = |root: &Root| match *root {
            Root::Parameter(offset) => Some(u64::from_le_bytes(*launch.parameters.get(offset..)?.first_chunk()?)),
            Root::Variable(variable) => launch.globals.get(variable.index()).copied(),
        };
        let mut pointers: Option<Vec<u64>> = self.0.as_ref().and_then(|roots| roots.iter().map(pointer).collect());
        if let Some(pointers) = &mut pointers {
            pointers.sort_unstable();
            pointers.dedup();
        }
        Targets { pointers, ..Targets::default() }
    }
}

#[derive(Default)]
pub struct Targets {
    /// To each allocation that the launch may write. None if it may write any.
    pointers: Option<Vec<u64>>,
    has_skipped_reads: bool,
    has_written_elsewhere: bool,
}

impl Targets {
    #[inline]
    pub fn may_include(&self, allocation: &Range<u64>) -> bool {
        let near = allocation.start.saturating_sub(MARGIN)..allocation.end.saturating_add(MARGIN);
        self.pointers.as_ref().is_none_or(|pointers| pointers.iter().any(|pointer| near.contains(pointer)))
    }

    /// Whether to check an access that lies in one allocation, or in several if there is no `extent`.
    #[inline]
    pub fn concern(&mut self, extent: Option<Range<u64>>, writes: bool) -> bool {
        if extent.is_none_or(|extent| self.may_include(&extent)) {
            return true;
        }
        if writes {
            // The kernel has come from one allocation to another by arithmetic.
            self.pointers = None;
            self.has_written_elsewhere = true;
        } else {
            self.has_skipped_reads = true;
        }
        writes
    }

    /// Whether reads were left out that a write may have raced with.
    pub fn have_misled(&self) -> bool {
        self.has_skipped_reads && self.has_written_elsewhere
    }
}
