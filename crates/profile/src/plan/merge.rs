//! The shared-memory accesses that ptxas merges into wider ones.
//!
//! Counting the PTX as written would show conflicts that a GPU does not have: `s[2*t]` and `s[2*t+1]` become one
//! conflict-free 64-bit load. ptxas merges the plain accesses of a basic block that go through one base register and
//! fill an aligned 8 or 16 bytes, if it can prove the alignment and nothing between them could tell.

use ir::analysis::Cfg;
use ir::{Arith, Function, IndexVec, Instruction, Op, Order, SharedLayout, SiteId, Space, Value, index_vec};
use rustc_hash::FxHashMap;

use super::SitePlan;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Merge {
    #[default]
    Alone,
    /// Stands for its whole group, which covers `bytes` that start `before` its own address.
    Leads {
        before: u8,
        bytes: u8,
    },
    Absorbed,
}

/// What is known of a value's lowest four bits: it equals `value` modulo `1 << known`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct LowBits {
    known: u32,
    value: u64,
}

impl LowBits {
    const UNKNOWN: LowBits = LowBits { known: 0, value: 0 };

    fn new(known: u32, value: u64) -> LowBits {
        LowBits { known: known.min(4), value: value % (1 << known.min(4)) }
    }

    fn exactly(value: u64) -> LowBits {
        LowBits::new(4, value)
    }

    fn zeros(self) -> u32 {
        self.value.trailing_zeros().min(self.known)
    }

    fn either(self, other: LowBits) -> LowBits {
        LowBits::new(self.known.min(other.known).min((self.value ^ other.value).trailing_zeros()), self.value)
    }

    fn times(self, other: LowBits) -> LowBits {
        LowBits::new((self.known + other.zeros()).min(other.known + self.zeros()), self.value * other.value)
    }
}

struct Candidate {
    site: SiteId,
    base: Value,
    offset: i64,
    bytes: i64,
}

pub fn find(function: &Function, shared: &SharedLayout, sites: &mut IndexVec<SiteId, SitePlan>) {
    if !function.instructions().any(|instruction| instruction.op.access().is_some_and(|a| a.space == Space::Shared)) {
        return;
    }
    let definitions = function.definitions();
    let low_bits = low_bits(function, &definitions, shared);
    for block in &function.blocks {
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for group in block.instructions.chunk_by(|a, b| a.site == b.site) {
            let may_be_shared =
                |i: &&Instruction| i.op.access().is_some_and(|a| matches!(a.space, Space::Shared | Space::Generic));
            let accesses: Vec<_> = group.iter().filter(may_be_shared).collect();
            let orders = |i: &Instruction| {
                matches!(
                    i.op,
                    Op::Barrier { .. }
                        | Op::Fence(_)
                        | Op::Call(_)
                        | Op::CallIndirect
                        | Op::Collective(ir::Collective::Sync)
                )
            };
            if group.iter().any(orders) || accesses.iter().any(|access| !matches!(access.op, Op::Load(_))) {
                settle(&mut loads, true, &low_bits, sites);
            }
            if group.iter().any(orders) || accesses.iter().any(|access| !matches!(access.op, Op::Store(_))) {
                settle(&mut stores, false, &low_bits, sites);
            }
            match accesses[..] {
                [only @ Instruction { op: Op::Load(_), .. }] => loads.extend(candidate(only, &definitions)),
                [only @ Instruction { op: Op::Store(_), .. }] => stores.extend(candidate(only, &definitions)),
                _ => {}
            }
        }
        settle(&mut loads, true, &low_bits, sites);
        settle(&mut stores, false, &low_bits, sites);
    }
}

type Definitions<'a> = IndexVec<Value, Option<&'a Instruction>>;

fn constant(value: Value, definitions: &Definitions) -> Option<u64> {
    if let Op::Constant(bits) = definitions[value]?.op { Some(bits) } else { None }
}

fn candidate(instruction: &Instruction, definitions: &Definitions) -> Option<Candidate> {
    let access = instruction.op.access()?;
    if access.space != Space::Shared || access.order != Order::Plain || access.stride.is_some() || access.bytes() < 4 {
        return None;
    }
    let (mut base, mut offset) = (instruction.operands[0], access.offset);
    while let Some(Instruction { op: Op::Arith(Arith::Add(_)), operands, .. }) = definitions[base] {
        let split = |side: usize| Some((operands[1 - side], constant(operands[side], definitions)?));
        let Some((rest, more)) = split(1).or_else(|| split(0)) else { break };
        (base, offset) = (rest, offset.wrapping_add(more as i32));
    }
    Some(Candidate { site: instruction.site, base, offset: offset.into(), bytes: access.bytes().into() })
}

/// Merges what it can of some accesses that may be reordered freely, widest first, and forgets them all.
fn settle(
    candidates: &mut Vec<Candidate>,
    are_loads: bool,
    low_bits: &IndexVec<Value, Option<LowBits>>,
    sites: &mut IndexVec<SiteId, SitePlan>,
) {
    for width in [16i64, 8] {
        let mut groups: FxHashMap<(Value, i64), Vec<(&Candidate, i64)>> = FxHashMap::default();
        for candidate in candidates.iter().filter(|c| c.bytes < width && sites[c.site].merge == Merge::Alone) {
            if let Some(base) = low_bits[candidate.base].filter(|base| 1 << base.known >= width) {
                let position = base.value as i64 + candidate.offset;
                groups
                    .entry((candidate.base, position.div_euclid(width)))
                    .or_default()
                    .push((candidate, position.rem_euclid(width)));
            }
        }
        for group in groups.into_values() {
            let covered = group.iter().fold(0u32, |bits, (member, within)| bits | ((1 << member.bytes) - 1) << within);
            // A load may fetch one word too many.
            let needed = if are_loads && width == 16 { 12 } else { width as u32 };
            if covered.count_ones() >= needed {
                group.iter().for_each(|(member, _)| sites[member.site].merge = Merge::Absorbed);
                sites[group[0].0.site].merge = Merge::Leads { before: group[0].1 as u8, bytes: width as u8 };
            }
        }
    }
    candidates.clear();
}

/// Starts from hope, and weakens what a loop's later rounds contradict. None for a value that is never reached.
fn low_bits(function: &Function, definitions: &Definitions, shared: &SharedLayout) -> IndexVec<Value, Option<LowBits>> {
    let mut bits: IndexVec<Value, Option<LowBits>> = index_vec![None; function.types.len()];
    function.parameters().iter().for_each(|&parameter| bits[parameter] = Some(LowBits::UNKNOWN));
    let order = Cfg::of(function).order;
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for block in order.iter().map(|&id| &function.blocks[id]) {
            for instruction in &block.instructions {
                let operand = |index: usize| bits[instruction.operands[index]].unwrap_or(LowBits::UNKNOWN);
                let result = match instruction.op {
                    Op::Constant(value) => LowBits::exactly(value),
                    Op::SharedAddress(variable) => LowBits::exactly(shared.variables[variable].start.into()),
                    Op::Arith(Arith::Shl(_)) => match constant(instruction.operands[1], definitions) {
                        Some(amount) => operand(0).times(LowBits::exactly(1 << amount.min(4))),
                        None => LowBits::new(operand(0).zeros(), 0),
                    },
                    Op::Arith(arith) => transfer(arith, operand),
                    _ => LowBits::UNKNOWN,
                };
                instruction.results.iter().for_each(|&value| bits[value] = Some(result));
            }
            for edge in block.terminator.edges() {
                for (&argument, &parameter) in edge.arguments.iter().zip(&function.blocks[edge.target].parameters) {
                    let incoming = bits[argument].unwrap_or(LowBits::UNKNOWN);
                    let joined = Some(bits[parameter].map_or(incoming, |earlier| earlier.either(incoming)));
                    changed |= std::mem::replace(&mut bits[parameter], joined) != joined;
                }
            }
        }
    }
    bits
}

fn transfer(arith: Arith, operand: impl Fn(usize) -> LowBits) -> LowBits {
    let both = |combine: fn(u64, u64) -> u64| {
        LowBits::new(operand(0).known.min(operand(1).known), combine(operand(0).value, operand(1).value))
    };
    match arith {
        Arith::Add(_) => both(u64::wrapping_add),
        Arith::Sub(_) => both(u64::wrapping_sub),
        Arith::Or(_) => both(|a, b| a | b),
        Arith::Xor(_) => both(|a, b| a ^ b),
        Arith::And(_) => LowBits::new(operand(0).zeros().max(operand(1).zeros()), 0),
        Arith::Mul(_) => operand(0).times(operand(1)),
        Arith::Select(_) => operand(1).either(operand(2)),
        Arith::SignExtend | Arith::ZeroExtend | Arith::Truncate => operand(0),
        _ => LowBits::UNKNOWN,
    }
}
