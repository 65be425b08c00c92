//! The shared-memory accesses that ptxas merges into wider ones.
//!
//! Counting the PTX as written would show conflicts that a GPU does not have: `s[2*t]` and `s[2*t+1]` become one
//! conflict-free 64-bit load. ptxas merges the plain accesses of a basic block that go through one base register and
//! fill an aligned 8 or 16 bytes, if it can prove the alignment and nothing between them could tell.

use ir::analysis::LowBits;
use ir::{Arith, Function, IndexVec, Instruction, MemoryOrder, Op, SharedLayout, SiteId, Space, Value};
use rustc_hash::FxHashMap;

use super::{Definitions, SitePlan};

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

struct MergeCandidate {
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
    let low_bits = LowBits::of_values(function, shared);
    for block in &function.blocks {
        let mut loads = Vec::new();
        let mut stores = Vec::new();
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

fn constant(value: Value, definitions: &Definitions) -> Option<u64> {
    if let Op::Constant(bits) = definitions[value]?.op { Some(bits) } else { None }
}

fn candidate(instruction: &Instruction, definitions: &Definitions) -> Option<MergeCandidate> {
    let access = instruction.op.access()?;
    if access.space != Space::Shared
        || access.order != MemoryOrder::Plain
        || access.stride.is_some()
        || access.bytes() < 4
    {
        return None;
    }
    let mut base = instruction.operands[0];
    let mut offset = access.offset;
    while let Some(Instruction { op: Op::Arith(Arith::Add(_)), operands, .. }) = definitions[base] {
        let split = |side: usize| Some((operands[1 - side], constant(operands[side], definitions)?));
        let Some((rest, more)) = split(1).or_else(|| split(0)) else { break };
        base = rest;
        offset = offset.wrapping_add(more as i32);
    }
    Some(MergeCandidate { site: instruction.site, base, offset: offset.into(), bytes: access.bytes().into() })
}

/// Merges what it can of some accesses that may be reordered freely, widest first, and forgets them all.
fn settle(
    candidates: &mut Vec<MergeCandidate>,
    are_loads: bool,
    low_bits: &IndexVec<Value, LowBits>,
    sites: &mut IndexVec<SiteId, SitePlan>,
) {
    for width in [16i64, 8] {
        let mut groups: FxHashMap<(Value, i64), Vec<(&MergeCandidate, i64)>> = FxHashMap::default();
        for candidate in candidates.iter().filter(|c| c.bytes < width && sites[c.site].merge == Merge::Alone) {
            if let Some(base) = low_bits[candidate.base].modulo(width as u32) {
                let position = i64::from(base) + candidate.offset;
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
