//! Regroups the sum that makes an address into a uniform base and one 32-bit index, for `fuse` to find.
//!
//! nvcc likes each thread to keep a pointer and move it along, which suits a GPU. Here that is 32 pointers to add up and
//! test, where one scalar would do. All the rewrites are identities of wrapping 64-bit arithmetic.

use index_vec::IndexVec;
use numeric::{Arith, Type};
use rustc_hash::FxHashMap;

use super::emitter::Emitter;
use super::fuse::is_at_hand;
use crate::analysis::{Cfg, Uniformity, UniformityLevel, WarpShape};
use crate::{BlockId, Function, Instruction, Kernel, Op, Stride, Value};

const ADD: Arith = Arith::Add(Type::B64);
/// The most operations that are looked through for one address.
const LARGEST_SUM: u32 = 16;

/// It leaves dead values behind, for [`fuse_addresses`](super::fuse_addresses) to drop.
pub fn regroup_addresses(kernel: &mut Kernel, warp: WarpShape) {
    for id in kernel.functions.indices() {
        let cfg = Cfg::of(&kernel.functions[id]);
        let mut uniformity = Uniformity::of(kernel, id, &cfg, warp);
        if split_walks(&mut kernel.functions[id], &cfg, &uniformity) {
            uniformity = Uniformity::of(kernel, id, &cfg, warp);
        }
        regroup_sums(&mut kernel.functions[id], &uniformity);
    }
}

/// A varying parameter of a loop, to which each round adds the same `step` in all threads.
struct Induction {
    head: BlockId,
    position: usize,
    /// Each a block and the number of its edge.
    entry: (BlockId, usize),
    back: (BlockId, usize),
    step: Value,
}

/// Turns each walk into its start plus a uniform distance. Says whether there was one.
fn split_walks(function: &mut Function, cfg: &Cfg, uniformity: &Uniformity) -> bool {
    let walks = find_walks(function, cfg, uniformity);
    for &Induction { head, position, entry, back, step } in &walks {
        let distance = function.types.push(Type::B64);
        let zero = Emitter::at_end(function, entry.0).constant(Type::B64, 0);
        let further = Emitter::at_end(function, back.0).arith(ADD, &[distance, step]);
        let [start, _] = [(entry, zero), (back, further)].map(|((source, edge), argument)| {
            std::mem::replace(&mut function.blocks[source].terminator.edges_mut()[edge].arguments[position], argument)
        });
        let head = &mut function.blocks[head];
        let pointer = std::mem::replace(&mut head.parameters[position], distance);
        let site = head.instructions.first().map_or(head.terminator_site, |first| first.site);
        head.instructions.insert(0, Instruction::new(Op::Arith(ADD), &[start, distance], &[pointer], site));
    }
    !walks.is_empty()
}

fn find_walks(function: &Function, cfg: &Cfg, uniformity: &Uniformity) -> Vec<Induction> {
    let definitions = function.definitions();
    let mut walks = Vec::new();
    for &head in cfg.order.iter().filter(|&&block| cfg.is_loop_head(block)) {
        let [one, other] = cfg.predecessors[head][..] else { continue };
        let (entry, back) = if cfg.goes_back(one.0, head) { (other, one) } else { (one, other) };
        if !cfg.dominates(head, back.0) {
            continue;
        }
        let arguments = &function.blocks[back.0].terminator.edges()[back.1].arguments;
        for (position, (&pointer, &next)) in function.blocks[head].parameters.iter().zip(arguments).enumerate() {
            let Some(Instruction { op: Op::Arith(ADD), operands, .. }) = definitions[next] else { continue };
            let step = operands[usize::from(operands[0] == pointer)];
            if operands.contains(&pointer)
                && uniformity.is_varying(pointer)
                && uniformity.shapes[step] <= UniformityLevel::Block
            {
                walks.push(Induction { head, position, entry, back, step });
            }
        }
    }
    walks
}

/// An address, less its constant part.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct AddressSum {
    /// Each with its factor.
    uniform: Vec<(Value, u64)>,
    index: Option<(Value, Stride)>,
    /// Of the index.
    mask: Option<u32>,
}

/// Takes one address apart.
struct AddressReader<'a> {
    definitions: &'a IndexVec<Value, Option<&'a Instruction>>,
    uniformity: &'a Uniformity,
    block: BlockId,
    sum: AddressSum,
    constant: u64,
    fuel: u32,
}

impl AddressReader<'_> {
    fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Constant(bits) = self.definitions[value]?.op { Some(bits) } else { None }
    }

    /// Adds `value * factor` to the sum. None if it does not have the form.
    fn add(&mut self, value: Value, factor: u64) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        if let Some(bits) = self.constant(value) {
            self.constant = self.constant.wrapping_add(bits.wrapping_mul(factor));
            return Some(());
        }
        if !self.uniformity.is_varying(value) {
            // A uniform value could turn varying by living longer.
            let is_live = self.uniformity.liveness.live_in[self.block].binary_search(&value).is_ok();
            return (is_live || is_at_hand(self.uniformity, value, self.block))
                .then(|| self.sum.uniform.push((value, factor)));
        }
        let Instruction { op: Op::Arith(op), operands, .. } = self.definitions[value]? else { return None };
        let first = operands[0];
        let last = operands[operands.len() - 1];
        match *op {
            ADD => self.add(first, factor).and_then(|()| self.add(last, factor)),
            Arith::Sub(_) => self.add(first, factor).and_then(|()| self.add(last, factor.wrapping_neg())),
            Arith::Mul(_) => self.add(first, factor.wrapping_mul(self.constant(last)?)),
            Arith::Shl(_) => self.add(first, factor.checked_shl(self.constant(last)?.try_into().ok()?)?),
            Arith::SignExtend | Arith::ZeroExtend => self.set_index(first, *op == Arith::SignExtend, factor),
            Arith::And(_) => self.add_masked(first, self.constant(last)?.try_into().ok()?, factor),
            _ => None,
        }
    }

    /// nvcc makes `(index << 2) & 0x3fc` of `table[index & 0xff]`.
    fn add_masked(&mut self, value: Value, mask: u32, factor: u64) -> Option<()> {
        let (extension, shift) = match self.definitions[value]? {
            Instruction { op: Op::Arith(Arith::Shl(_)), operands, .. } => {
                (self.definitions[operands[0]]?, self.constant(operands[1]).filter(|&shift| shift < 32)?)
            }
            other => (other, 0),
        };
        matches!(extension.op, Op::Arith(Arith::SignExtend | Arith::ZeroExtend)).then_some(())?;
        self.sum.mask = Some(mask >> shift);
        self.set_index(extension.operands[0], false, factor << shift)
    }

    fn set_index(&mut self, index: Value, signed: bool, factor: u64) -> Option<()> {
        let stride = Stride { signed, bytes: factor.try_into().ok()? };
        self.sum.index.replace((index, stride)).is_none().then_some(())
    }
}

fn regroup_sums(function: &mut Function, uniformity: &Uniformity) {
    let definitions = function.definitions();
    // The sum for an access that gains by it, and its new offset.
    let read = |block: BlockId, instruction: &Instruction| {
        let access = instruction.op.access().filter(|access| access.space.window().is_none())?;
        let definitions = &definitions;
        let sum = AddressSum::default();
        let mut reader = AddressReader { definitions, uniformity, block, sum, constant: 0, fuel: LARGEST_SUM };
        reader.add(instruction.operands[0], 1)?;
        let AddressReader { sum, constant, .. } = reader;
        let is_plain = matches!(sum.uniform[..], [(base, 1)] if is_at_hand(uniformity, base, block));
        let is_as_written = is_plain && constant == 0 && sum.mask.is_none();
        let offset = i32::try_from(constant as i64).ok()?.checked_add(access.offset)?;
        (!is_as_written && !sum.uniform.is_empty() && sum.index.is_some()).then_some((sum, offset))
    };
    let plans: Vec<Vec<_>> = (function.blocks.iter_enumerated())
        .map(|(id, block)| block.instructions.iter().map(|instruction| read(id, instruction)).collect())
        .collect();

    for ((id, block), plans) in function.blocks.iter_mut_enumerated().zip(plans) {
        let mut addresses = FxHashMap::default();
        for (mut instruction, plan) in std::mem::take(&mut block.instructions).into_iter().zip(plans) {
            if let Some(((sum, offset), access)) = plan.zip(instruction.op.access_mut()) {
                let types = &mut function.types;
                let instructions = &mut block.instructions;
                let emitter = Emitter { types, instructions, site: instruction.site };
                let address = addresses.entry(sum).or_insert_with_key(|sum| emit_sum(emitter, sum, uniformity, id));
                instruction.operands[0] = *address;
                access.offset = offset;
            }
            block.instructions.push(instruction);
        }
    }
}

fn emit_sum(mut code: Emitter<'_>, sum: &AddressSum, uniformity: &Uniformity, block: BlockId) -> Value {
    // What is the same for the whole launch comes first, to be added up ahead.
    let mut terms = sum.uniform.clone();
    terms.sort_by_key(|&(value, _)| uniformity.shapes[value]);
    let mut terms: Vec<Value> = terms.into_iter().map(|(value, factor)| code.times(value, factor)).collect();
    if matches!(sum.uniform[..], [(only, 1)] if !is_at_hand(uniformity, only, block)) {
        // Adding nothing gives it a home in this block.
        terms.push(code.constant(Type::B64, 0));
    }
    let base = terms.into_iter().reduce(|base, term| code.arith(ADD, &[base, term])).expect("there are some");

    let (mut index, stride) = sum.index.expect("there is one");
    if let Some(mask) = sum.mask {
        let mask = code.constant(Type::B32, mask.into());
        index = code.arith(Arith::And(Type::B32), &[index, mask]);
    }
    let wide = code.arith(if stride.signed { Arith::SignExtend } else { Arith::ZeroExtend }, &[index]);
    let distance = code.times(wide, stride.bytes.into());
    code.arith(ADD, &[base, distance])
}
