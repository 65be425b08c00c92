//! An estimate of the machine instructions behind a basic block, and of how long one warp takes over them.
//!
//! The IR splits some PTX instructions into several operations. They share a site, and count as their costliest.

use std::collections::BTreeMap;

use hardware::{DeviceModel, Timing};
use ir::wgmma::Wgmma;
use ir::{Arith, BasicBlock, Collective, IndexVec, Instruction, Op, SiteId, Space, Terminator, Type, Value};
use numeric::matrix::{Mma, TileMove};
use numeric::{ApproximateFunction, Float};
use report::Operations;
use rustc_hash::FxHashMap;

use super::{BlockPlan, Definitions, Merge, PlacedSpill, SitePlan};

/// The units of an SM that arithmetic can keep busy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Fp32,
    Fp64,
    Integer,
    Special,
    /// Counted in multiply-adds of 16-bit floats, not in instructions.
    Tensor,
    /// Shuffles pass through shared memory's crossbar.
    Shuffle,
}

/// The work of one warp in one pass through a block.
#[derive(Clone, Copy, Debug, Default)]
pub struct Mix {
    pub instructions: f64,
    /// By [`Pipe`].
    pub pipes: [f64; 6],
    /// For one lane. The two instruction counts are left at zero.
    pub operations: Operations,
}

/// Machine instructions in all, and how many of them go to one pipe.
#[derive(Clone, Copy)]
struct Expansion {
    instructions: f32,
    pipe: Option<(Pipe, f32)>,
    /// Its latency, in that of plain arithmetic. Those above one were measured on an H100.
    steps: f32,
}

const FREE: Expansion = Expansion { instructions: 0.0, pipe: None, steps: 0.0 };
const PLAIN: Expansion = Expansion { instructions: 1.0, pipe: None, steps: 1.0 };
const SPECIAL: Expansion = Expansion { steps: 4.5, ..on(Pipe::Special, 1.0) };

const fn on(pipe: Pipe, count: f32) -> Expansion {
    Expansion { instructions: count, pipe: Some((pipe, count)), steps: count }
}

pub fn plan_block(
    block: &BasicBlock,
    definitions: &Definitions,
    spills: Vec<PlacedSpill>,
    sites: &IndexVec<SiteId, SitePlan>,
    table: &ir::Sites,
    device: &DeviceModel,
) -> BlockPlan {
    let timing = &device.timing;
    let mut plan = BlockPlan::default();
    let mut lines = BTreeMap::new();
    let mut count_at = |site, instructions: f32| {
        if let Some(place) = table.shown_place(site) {
            *lines.entry(ir::Place { column: 0, ..place }).or_default() += instructions;
        }
    };
    // For each value of the block, the cycle at which it is ready if the warp never stalls for another reason.
    let mut ready: FxHashMap<Value, f32> = FxHashMap::default();
    let mut fence = 0f32;
    let mut critical_path = 0f32;
    for group in block.instructions.chunk_by(|a, b| a.site == b.site) {
        let site = sites[group[0].site];
        let expansions = group.iter().map(|instruction| match site.merge {
            Merge::Absorbed => on(Pipe::Integer, site.selects.into()),
            _ if site.is_folded => FREE,
            _ if instruction.op == Op::Arith(Arith::Mul(Type::B64)) => expand_product(instruction, definitions),
            _ => expand(&instruction.op, device),
        });
        let is_integer = expansions.clone().any(|expansion| matches!(expansion.pipe, Some((Pipe::Integer, _))));
        // A multiply and an add make a multiply.
        let weight = |e: &Expansion| e.instructions + if matches!(e.pipe, Some((Pipe::Fp32, _))) { 0.25 } else { 0.0 };
        let expansion = expansions.max_by(|a, b| weight(a).total_cmp(&weight(b))).unwrap_or(FREE);
        plan.mix.instructions += f64::from(expansion.instructions);
        if let Some((pipe, count)) = expansion.pipe {
            plan.mix.pipes[pipe as usize] += f64::from(count);
        }
        group.iter().for_each(|instruction| count_operations(&instruction.op, &mut plan.mix.operations));
        if expansion.instructions > 0.0 {
            plan.mix.operations.integer += u64::from(is_integer);
            count_at(group[0].site, expansion.instructions);
        }

        let operands = group.iter().flat_map(|instruction| &instruction.operands);
        let start = operands.filter_map(|operand| ready.get(operand)).fold(fence, |latest, &cycle| latest.max(cycle));
        let end = start + group.iter().map(|instruction| latency(instruction, expansion, timing)).fold(0.0, f32::max);
        ready.extend(group.iter().flat_map(|instruction| &instruction.results).map(|&result| (result, end)));
        critical_path = critical_path.max(end);
        if matches!(group[0].op, Op::Barrier { .. }) {
            fence = critical_path;
        }
    }
    // A guard stands for predication, and a jump forwards mostly falls through.
    if matches!(block.terminator, Terminator::Branch { guard: false, .. } | Terminator::Exit | Terminator::Return(_)) {
        plan.mix.instructions += 1.0;
        count_at(block.terminator_site, 1.0);
        critical_path += 2.0 * timing.arithmetic_latency_cycles as f32;
    }
    for spill in &spills {
        plan.mix.instructions += 1.0 / f64::from(spill.period);
        count_at(spill.site, 1.0 / f32::from(spill.period));
    }
    plan.spills = spills;
    plan.idioms = super::idioms::find(block, definitions);
    plan.lines = lines.into_iter().collect();
    plan.cycles = critical_path.max(plan.mix.instructions as f32);
    plan
}

/// A product of 64 bits is made of those of its operands' halves.
fn expand_product(instruction: &Instruction, definitions: &Definitions) -> Expansion {
    let is_short = |&operand: &Value| match definitions[operand].map(|found| &found.op) {
        Some(&Op::Constant(bits)) => i32::try_from(bits as i64).is_ok(),
        op => matches!(op, Some(Op::Arith(Arith::SignExtend | Arith::ZeroExtend))),
    };
    match instruction.operands.iter().filter(|operand| !is_short(operand)).count() {
        // A widening multiply, and the addition of a pointer to it, are one instruction.
        0 => on(Pipe::Integer, 0.5),
        long => Expansion { pipe: Some((Pipe::Integer, long as f32)), ..on(Pipe::Integer, 2.0 * long as f32) },
    }
}

/// Loads from beyond the SM are left out: how long they take is known only as they happen.
fn latency(instruction: &Instruction, expansion: Expansion, timing: &Timing) -> f32 {
    let is_near = |space| matches!(space, Space::Shared | Space::Constant);
    match &instruction.op {
        Op::Load(access) | Op::Atomic(_, access) if is_near(access.space) => timing.shared_latency_cycles as f32,
        Op::Collective(collective) if *collective != Collective::Sync => timing.shared_latency_cycles as f32,
        _ => expansion.steps * timing.arithmetic_latency_cycles as f32,
    }
}

fn expand(op: &Op, device: &DeviceModel) -> Expansion {
    match op {
        Op::Arith(arith) => expand_arithmetic(*arith, device),
        // These become operands of other instructions.
        Op::Constant(_) | Op::Undefined(_) | Op::GlobalAddress(_) | Op::SharedAddress(_) | Op::Allocate(_) => FREE,
        Op::Load(access) if access.space == Space::Parameter => FREE,
        Op::Hook { .. } => FREE,
        Op::Collective(Collective::Shuffle(_) | Collective::Tiles(TileMove::Transpose)) => on(Pipe::Shuffle, 1.0),
        Op::Collective(Collective::Matrix(mma)) => {
            let work = tensor_work(mma);
            Expansion { instructions: (work / 2048.0).ceil(), pipe: Some((Pipe::Tensor, work)), ..PLAIN }
        }
        Op::Collective(Collective::Wgmma(wgmma)) => {
            Expansion { pipe: Some((Pipe::Tensor, tensor_work(&wgmma.product))), ..PLAIN }
        }
        _ => PLAIN,
    }
}

/// The multiply-adds that a warp does. A sparse product leaves out half.
fn products(mma: &Mma) -> u64 {
    let [rows, depth] = [mma.shape.m, mma.fragments()[0].shape.k].map(u64::from);
    rows * depth * u64::from(mma.shape.n)
}

/// In the unit of [`Pipe::Tensor`].
fn tensor_work(mma: &Mma) -> f32 {
    products(mma) as f32 * (mma.a.bits() as f32 / 16.0).powi(if mma.a.bits() > 32 { 2 } else { 1 })
}

fn expand_arithmetic(arith: Arith, device: &DeviceModel) -> Expansion {
    let float = |format| match format {
        Float::F64 => Expansion { steps: 2.0, ..on(Pipe::Fp64, 1.0) },
        _ => on(Pipe::Fp32, 1.0),
    };
    match arith {
        // These become parts of operands.
        Arith::SignExtend | Arith::ZeroExtend | Arith::Truncate | Arith::FNeg(_) | Arith::FAbs(_) => FREE,
        // A shift, and the addition of a pointer to it, are one instruction.
        Arith::Shl(Type::B64) => on(Pipe::Integer, 0.5),
        // One for each half.
        Arith::Or(Type::B64) | Arith::Xor(Type::B64) | Arith::Select(Type::B64) => on(Pipe::Integer, 2.0),
        Arith::Shr(int) | Arith::Compare(_, int) if int.ty() == Type::B64 => on(Pipe::Integer, 2.0),
        // ptxas gives these to the multiplier whenever that evens the load.
        Arith::Add(_) | Arith::Sub(_) | Arith::Shl(_) => Expansion { pipe: Some((Pipe::Integer, 0.5)), ..PLAIN },
        Arith::Div(int) | Arith::Rem(int) => on(Pipe::Integer, if int.ty() == Type::B64 { 60.0 } else { 18.0 }),
        Arith::FAdd(mode) | Arith::FSub(mode) | Arith::FMul(mode) | Arith::Fma(mode) => float(mode.format),
        // An approximation, some steps that refine it, and a branch around the rare cases.
        Arith::FDiv(mode) | Arith::Sqrt(mode) => match mode.format {
            Float::F64 => Expansion { instructions: 24.0, steps: 28.0, ..on(Pipe::Fp64, 9.0) },
            _ => Expansion { instructions: 13.0, steps: 14.0, ..on(Pipe::Fp32, 6.0) },
        },
        Arith::FMin { format, .. } | Arith::FMax { format, .. } | Arith::FCompare { format, .. } => float(format),
        Arith::Saturate(format) => float(format),
        Arith::Convert { from: Float::F64, .. } | Arith::Convert { to: Float::F64, .. } => {
            let is_slower = device.timing.fp64_lanes_per_sm < device.timing.special_lanes_per_sm;
            if is_slower { float(Float::F64) } else { SPECIAL }
        }
        Arith::Convert { .. } => on(Pipe::Fp32, 1.0),
        Arith::Approx { function: ApproximateFunction::Sin | ApproximateFunction::Cos, .. } => {
            Expansion { instructions: 2.0, steps: 5.5, ..SPECIAL }
        }
        // The unit flushes subnormals, so to keep them it takes a test, and a scaling before and after.
        Arith::Approx {
            function:
                ApproximateFunction::Rsqrt | ApproximateFunction::Sqrt | ApproximateFunction::Ex2 | ApproximateFunction::Lg2,
            ftz: false,
        } => Expansion { instructions: 4.0, steps: 10.0, ..SPECIAL },
        Arith::Approx { .. } | Arith::CoarseRcp | Arith::CoarseRsqrt => SPECIAL,
        Arith::IntToFloat { from, to: Float::F32, .. } if from.ty() == Type::B32 && device.sm_version() >= 86 => {
            on(Pipe::Fp32, 1.0)
        }
        Arith::IntToFloat { .. } | Arith::FloatToInt { .. } | Arith::RoundToIntegral(_) => SPECIAL,
        Arith::PopCount(_) | Arith::LeadingZeros(_) | Arith::BitReverse(_) => SPECIAL,
        // Multiplies share the floating-point pipe, of which they can use only as much as there is for integers.
        Arith::Mul(_) | Arith::MulHigh(_) => {
            let cycles = (device.timing.fp32_lanes_per_sm / device.timing.integer_lanes_per_sm).max(1.0);
            Expansion { pipe: Some((Pipe::Fp32, cycles as f32)), ..PLAIN }
        }
        _ => on(Pipe::Integer, 1.0),
    }
}

fn count_operations(op: &Op, operations: &mut Operations) {
    let (format, count) = match *op {
        Op::Arith(Arith::Fma(mode)) => (mode.format, 2),
        Op::Arith(Arith::FAdd(mode) | Arith::FSub(mode) | Arith::FMul(mode)) => (mode.format, 1),
        Op::Arith(Arith::FDiv(mode) | Arith::Sqrt(mode)) => (mode.format, 1),
        Op::Collective(Collective::Matrix(product) | Collective::Wgmma(Wgmma { product, .. })) => {
            operations.tensor += 2 * products(&product) / engine::WARP as u64;
            return;
        }
        _ => return,
    };
    *match format {
        Float::F64 => &mut operations.fp64,
        Float::F32 => &mut operations.fp32,
        _ => &mut operations.fp16,
    } += count;
}
