//! The arithmetic that vanishes when ptxas unrolls a short loop completely.
//!
//! It does that if constants alone decide when the loop ends. What depends on the counter alone is then a constant in
//! each round, and an address that moves with the counter becomes a fixed one with an offset.

use ir::analysis::Cfg;
use ir::{Arith, BlockId, Function, IndexVec, Op, SiteId, Terminator, Value};
use rustc_hash::FxHashMap;

use super::{Definitions, SitePlan, loops};

/// Beyond this limit of its counter, a loop is taken to be too long.
const HIGHEST_LIMIT: u64 = 64;
/// Of PTX, in its body.
const MOST_INSTRUCTIONS: usize = 128;

/// What a value is in the unrolled loop.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum UnrolledValue {
    Constant,
    /// One that the loop does not change, plus a constant.
    Offset,
    Computed,
}

pub fn find(function: &Function, definitions: &Definitions, sites: &mut IndexVec<SiteId, SitePlan>) {
    let cfg = Cfg::of(function);
    for &head in cfg.order.iter().filter(|&&head| cfg.is_loop_head(head)) {
        let members = loops::members(&cfg, head);
        let groups =
            members.iter().flat_map(|&member| function.blocks[member].instructions.chunk_by(|a, b| a.site == b.site));
        let size = groups.clone().count();
        if !(1..=MOST_INSTRUCTIONS).contains(&size)
            || members.iter().any(|&member| member != head && cfg.is_loop_head(member))
        {
            continue;
        }
        let blocks: Vec<_> = cfg.order.iter().copied().filter(|block| members.contains(block)).collect();
        let forms = Forms::of(function, definitions, &cfg, &blocks);
        if blocks.iter().any(|&block| forms.ends_soon(&function.blocks[block].terminator, &blocks)) {
            for group in groups {
                let vanishes =
                    |results: &[Value]| results.first().is_some_and(|&r| forms.form(r) < UnrolledValue::Computed);
                sites[group[0].site].is_folded = group.iter().all(|instruction| vanishes(&instruction.results));
            }
        }
    }
}

struct Forms<'a> {
    definitions: &'a Definitions<'a>,
    /// Of the loop's own values.
    known: FxHashMap<Value, UnrolledValue>,
}

impl<'a> Forms<'a> {
    /// `blocks` are the loop's, in order.
    fn of(function: &Function, definitions: &'a Definitions<'a>, cfg: &Cfg, blocks: &[BlockId]) -> Forms<'a> {
        // Each value is taken to be a constant until it proves not to be.
        let own = blocks.iter().map(|&block| &function.blocks[block]).flat_map(|block| {
            block.parameters.iter().chain(block.instructions.iter().flat_map(|instruction| &instruction.results))
        });
        let mut forms = Forms { definitions, known: own.map(|&value| (value, UnrolledValue::Constant)).collect() };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &block in blocks {
                for (index, &parameter) in function.blocks[block].parameters.iter().enumerate() {
                    let edges =
                        cfg.predecessors[block].iter().map(|&(from, n)| &function.blocks[from].terminator.edges()[n]);
                    let worst = edges.map(|edge| forms.form(edge.arguments[index])).max();
                    let form = worst.filter(|_| block == blocks[0]).unwrap_or(UnrolledValue::Computed);
                    has_changed |= forms.raise(parameter, form);
                }
                for instruction in &function.blocks[block].instructions {
                    let operands = instruction.operands.iter().map(|&operand| forms.form(operand));
                    let worst = operands.clone().max().unwrap_or(UnrolledValue::Constant);
                    let has_constant = operands.min() == Some(UnrolledValue::Constant);
                    let form = match instruction.op {
                        Op::Constant(_) => UnrolledValue::Constant,
                        Op::SharedAddress(_) | Op::GlobalAddress(_) | Op::Allocate(_) => UnrolledValue::Offset,
                        Op::Arith(_) if worst == UnrolledValue::Constant => worst,
                        Op::Arith(Arith::Add(_) | Arith::Sub(_) | Arith::SignExtend | Arith::Truncate) => worst,
                        Op::Arith(Arith::Mul(_) | Arith::Shl(_)) if has_constant => worst,
                        _ => UnrolledValue::Computed,
                    };
                    instruction.results.iter().for_each(|&result| has_changed |= forms.raise(result, form));
                }
            }
        }
        forms
    }

    /// Whether that is news.
    fn raise(&mut self, value: Value, form: UnrolledValue) -> bool {
        let known = self.known.entry(value).or_insert(form);
        let is_news = *known < form;
        *known = form.max(*known);
        is_news
    }

    fn form(&self, value: Value) -> UnrolledValue {
        let outside = || if self.constant(value).is_some() { UnrolledValue::Constant } else { UnrolledValue::Offset };
        self.known.get(&value).copied().unwrap_or_else(outside)
    }

    fn constant(&self, value: Value) -> Option<u64> {
        if let Op::Constant(bits) = self.definitions[value]?.op { Some(bits) } else { None }
    }

    /// Whether it leaves the loop when a counter of constants reaches a small limit.
    fn ends_soon(&self, terminator: &Terminator, blocks: &[BlockId]) -> bool {
        let Terminator::Branch { condition, edges, .. } = terminator else { return false };
        let operands = self.definitions[*condition].iter().flat_map(|test| &test.operands);
        let mut limits = operands.filter_map(|&operand| self.constant(operand));
        edges.iter().any(|edge| !blocks.contains(&edge.target))
            && self.form(*condition) == UnrolledValue::Constant
            && limits.any(|limit| (1..=HIGHEST_LIMIT).contains(&limit))
    }
}
