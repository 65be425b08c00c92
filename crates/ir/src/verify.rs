//! Checks that a kernel is well formed: values are defined once and before their uses, and types agree.
//! The engines read registers unchecked, on the strength of this.

use index_vec::{IndexVec, index_vec};
use numeric::Type::{self, B32, B64, Pred};
use smallvec::SmallVec;

use crate::analysis::Cfg;
use crate::{
    Annex, Async, Atomic, BarrierKind, BlockId, Collective, Function, Instruction, Kernel, MemoryAccess, Op, Service,
    Special,
};
use crate::{Terminator, Value, Values};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malformed IR in {function}, {block}: {problem}")]
pub struct Malformed {
    function: String,
    block: BlockId,
    problem: String,
}

impl Kernel {
    pub fn verify(&self) -> Result<(), Malformed> {
        self.functions.iter().try_for_each(|function| {
            let malformed = |(block, problem)| Malformed { function: function.name.to_string(), block, problem };
            self.verify_function(function).map_err(malformed)
        })
    }

    fn verify_function(&self, function: &Function) -> Result<(), (BlockId, String)> {
        let cfg = Cfg::of(function);
        let types =
            |values: &[Value]| values.iter().map(|&value| function.types[value]).collect::<SmallVec<[Type; 8]>>();
        let mut home: IndexVec<Value, Option<BlockId>> = index_vec![None; function.types.len()];
        for &id in &cfg.order {
            let block = &function.blocks[id];
            let mut step = |used: &[Value], defined: &[Value]| {
                if let Some(value) = used.iter().find(|&&v| !home[v].is_some_and(|home| cfg.dominates(home, id))) {
                    return Err((id, format!("{value} is used where it is not defined")));
                }
                let twice = defined.iter().find(|&&value| home[value].replace(id).is_some());
                twice.map_or(Ok(()), |value| Err((id, format!("{value} is defined twice"))))
            };
            step(&[], &block.parameters)?;
            for instruction @ Instruction { op, operands, results, .. } in &block.instructions {
                step(operands, results)?;
                let operands = types(operands);
                let results = types(results);
                let (own_operands, added_operands) = operands.split_at(instruction.own_operands().len());
                let (own_results, added_results) = results.split_at(instruction.own_results().len());
                if !self.fits(function, instruction, own_operands, own_results)
                    || !annex_fits(instruction.annex, added_operands, added_results)
                {
                    return Err((id, format!("{op} cannot take {operands:?} and give {results:?}")));
                }
            }
            step(&block.terminator.used().collect::<Values>(), &[])?;

            let operands_fit = match &block.terminator {
                Terminator::Branch { condition, .. } => function.types[*condition] == Pred,
                Terminator::Return(values) => *types(values) == *function.results,
                _ => true,
            };
            let edges_fit = block.terminator.edges().iter().all(|edge| {
                edge.target != Function::ENTRY
                    && types(&edge.arguments) == types(&function.blocks[edge.target].parameters)
            });
            if !(operands_fit && edges_fit) {
                return Err((id, format!("the types of `{}` do not fit", block.terminator)));
            }
        }
        Ok(())
    }

    fn fits(&self, function: &Function, instruction: &Instruction, operands: &[Type], results: &[Type]) -> bool {
        let is = |takes: &[Type], gives: &[Type]| operands == takes && results == gives;
        match &instruction.op {
            Op::Constant(bits) => operands.is_empty() && matches!(results, [ty] if bits & !ty.mask() == 0),
            Op::Undefined(_) => operands.is_empty() && results.len() == 1,
            Op::Arith(op) => is(op.operands(), &[op.result()]),
            Op::Index(_) => is(&[B64, B32], &[B64]),
            Op::Special(Special::GridId | Special::GridWorkspace | Special::Cycles | Special::Nanoseconds) => {
                is(&[], &[B64])
            }
            Op::Special(_) | Op::ActiveMask => is(&[], &[B32]),
            Op::GlobalAddress(_) => is(&[], &[B64]),
            Op::SharedAddress(id) => *id < self.shared.len() && is(&[], &[B32]),
            Op::Allocate(id) => *id < function.locals.len() && is(&[], &[B32]),
            Op::AllocateDynamic { align } => align.is_power_of_two() && is(&[B32], &[B32]),
            Op::IsSpace(_) => is(&[B64], &[Pred]),
            Op::Load(access) => access_fits(access, operands, access.is_mbarrier.into(), results, 1),
            Op::Store(access) => access_fits(access, operands, 1, results, 0),
            Op::Atomic(Atomic::CompareExchange, access) => access_fits(access, operands, 2, results, 1),
            Op::Atomic(_, access) => access_fits(access, operands, 1, results, 1),
            Op::Async(Async::SignalCopies) => is(&[B32], &[]),
            Op::Fence(_) | Op::Async(_) => is(&[], &[]),
            Op::Barrier { kind: BarrierKind::Count, .. } => is(&[B32, B32, Pred], &[B32]),
            Op::Barrier { kind: BarrierKind::All | BarrierKind::Any, .. } => is(&[B32, B32, Pred], &[Pred]),
            Op::Barrier { .. } => is(&[B32, B32], &[]),
            Op::Collective(Collective::Sync) | Op::Sleep => is(&[B32], &[]),
            Op::Collective(Collective::Shuffle(_)) => is(&[B32; 4], &[B32, Pred]),
            Op::Collective(Collective::Ballot) => is(&[B32, Pred], &[B32]),
            Op::Collective(Collective::Match) => is(&[B32, B32], &[B32]) || is(&[B32, B64], &[B32]),
            Op::Collective(Collective::Reduce(_)) => is(&[B32, B32], &[B32]),
            Op::Collective(Collective::Matrix(mma)) => {
                is(&[&[B32], &mma.operand_types()[..]].concat(), &mma.result_types())
            }
            Op::Collective(Collective::Tiles(tiles)) => {
                is(&vec![B32; 1 + tiles.operands()], &vec![B32; tiles.results()])
            }
            Op::Collective(Collective::Wgmma(wgmma)) => {
                is(&[&[B32], &wgmma.operand_types()[..]].concat(), &wgmma.product.result_types())
            }
            Op::Call(callee) => self.functions.get(*callee).is_some_and(|callee| {
                is(&callee.parameters().iter().map(|&p| callee.types[p]).collect::<Vec<_>>(), &callee.results)
            }),
            Op::Bulk(bulk) => bulk.takes(operands) && results.is_empty(),
            Op::CallIndirect | Op::Texture(_) => operands.first() == Some(&B64),
            Op::Service(Service::Printf) => is(&[B64, B64], &[B32]),
            Op::Service(Service::AssertFailed) => is(&[B64, B64, B32, B64], &[]),
            Op::Service(Service::Malloc) => is(&[B64], &[B64]),
            Op::Service(Service::Runtime(_)) => !operands.contains(&Pred) && !results.contains(&Pred),
            Op::Service(Service::Free) => is(&[B64], &[]),
            Op::Hook { guards, .. } => operands
                .get(..usize::from(*guards))
                .is_some_and(|guards| guards.iter().chain(results).all(|&ty| ty == B32)),
        }
    }
}

fn annex_fits(annex: Annex, operands: &[Type], results: &[Type]) -> bool {
    let Some((users, shadows)) = operands.split_at_checked(annex.has_users.into()) else { return false };
    shadows.len() == usize::from(annex.operand_shadows)
        && results.len() == usize::from(annex.result_shadows)
        && users.iter().all(|&ty| ty == Pred)
        && shadows.iter().chain(results).all(|&ty| ty == B32)
}

/// `taken` and `given` count whole vectors of elements.
fn access_fits(access: &MemoryAccess, operands: &[Type], taken: usize, results: &[Type], given: usize) -> bool {
    let Some((address, values)) = operands.split_at_checked(access.address_operands()) else { return false };
    let are_elements = |types: &[Type], vectors: usize| {
        types.len() == vectors * usize::from(access.count) && types.iter().all(|&ty| ty == access.element_type())
    };
    let is_size = |size: u8| matches!(size, 1 | 2 | 4 | 8);
    let sizes_fit = is_size(access.element_bytes) && is_size(access.count) && access.bytes() <= 32;
    sizes_fit
        && matches!(address, [B32] | [B64] | [B64, B32])
        && are_elements(values, taken)
        && are_elements(results, given)
}
