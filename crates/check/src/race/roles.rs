//! What a kernel does with the values that it reads. The same instruction is an idiom in one use and a bug in another.

use ir::analysis::Cfg;
use ir::{Atomic, BlockId, Function, IndexVec, Instruction, Op, Order, SiteId, Space, Terminator, Value};
use rustc_hash::FxHashMap;

use super::flow::{Flow, Node};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Role {
    /// The value read is used. A thread learns nothing from an `atomicAdd` whose result it drops.
    pub is_heeded: bool,
    /// The value is a guess for a compare-and-swap, which will fail if it is stale.
    pub seeds_exchange: bool,
    /// A `volatile` value is computed with and stored, and no loop waits on it: it is data, not a flag.
    pub trusts_lock_step: bool,
}

pub struct Roles {
    roles: FxHashMap<SiteId, Role>,
    /// Whether any site has that role.
    pub trust_lock_step: bool,
}

impl Roles {
    pub fn of(flow: &Flow<'_>) -> Roles {
        let upstream = |ends: Vec<Node>| flow.upstream(ends, |_| true);
        let operands = |pick: fn(&Instruction) -> &[Value]| {
            let picked =
                flow.instructions().flat_map(|(id, instruction)| pick(instruction).iter().map(move |&v| (id, v)));
            picked.map(|(id, value)| flow.node(id, value)).collect::<Vec<_>>()
        };
        let (mut used, mut waited_on) = (operands(all_operands), Vec::new());
        let has_volatile_load = flow.instructions().any(|(_, instruction)| is_volatile_load(instruction));
        for (id, function) in flow.kernel.functions.iter_enumerated() {
            used.extend(
                function.blocks.iter().flat_map(|block| block.terminator.used()).map(|value| flow.node(id, value)),
            );
            if has_volatile_load {
                waited_on.extend(polling_conditions(function).into_iter().map(|value| flow.node(id, value)));
            }
        }
        let (used, waited_on) = (flow.upstream(used, |_| false), upstream(waited_on));
        let (guessed, stored) = (upstream(operands(expected_operands)), upstream(operands(stored_operands)));

        let mut roles: FxHashMap<SiteId, Role> = FxHashMap::default();
        for (id, instruction) in flow.instructions().filter(|(_, instruction)| instruction.op.access().is_some()) {
            let is = |marks: &[bool]| instruction.results.iter().any(|&result| marks[flow.node(id, result)]);
            let role = Role {
                // Arriving at an `mbarrier` is not waiting for it.
                is_heeded: is(&used) && !matches!(instruction.op, Op::Atomic(Atomic::Arrive, _)),
                seeds_exchange: is(&guessed),
                trusts_lock_step: is_volatile_load(instruction) && is(&stored) && !is(&waited_on),
            };
            if role != Role::default() {
                roles.insert(instruction.site, role);
            }
        }
        Roles { trust_lock_step: roles.values().any(|role| role.trusts_lock_step), roles }
    }

    pub fn at(&self, site: SiteId) -> Role {
        self.roles.get(&site).copied().unwrap_or_default()
    }
}

fn is_volatile_load(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Load(access) if access.order == Order::Volatile)
}

/// Hooks are the checker's own, and no use of a value.
fn all_operands(instruction: &Instruction) -> &[Value] {
    if matches!(instruction.op, Op::Hook { .. }) { &[] } else { &instruction.operands }
}

fn expected_operands(instruction: &Instruction) -> &[Value] {
    match instruction.op {
        Op::Atomic(Atomic::CompareExchange, access) => {
            &instruction.operands[access.address_operands()..][..access.count.into()]
        }
        _ => &[],
    }
}

fn stored_operands(instruction: &Instruction) -> &[Value] {
    match instruction.op {
        Op::Store(access) if access.space != Space::Local => &instruction.operands,
        Op::Atomic(Atomic::Combine(_), _) => &instruction.operands,
        _ => &[],
    }
}

/// The conditions that end a loop in which a strong read, or a call, could see memory change.
fn polling_conditions(function: &Function) -> Vec<Value> {
    let may_poll = |block: BlockId| {
        function.blocks[block].instructions.iter().any(|instruction| match instruction.op {
            Op::Load(access) | Op::Atomic(_, access) => access.order.is_strong(),
            Op::Call(_) | Op::CallIndirect => true,
            _ => false,
        })
    };
    let (cfg, mut conditions) = (Cfg::of(function), Vec::new());
    let mut innermost_head: IndexVec<BlockId, _> = ir::index_vec![None; function.blocks.len()];
    for &head in &cfg.order {
        let sources = |block: BlockId| cfg.predecessors[block].iter().map(|&(source, _)| source);
        let mut rest: Vec<BlockId> = sources(head).filter(|&source| cfg.goes_back(source, head)).collect();
        if rest.is_empty() {
            continue;
        }
        let mut body = vec![head];
        innermost_head[head] = Some(head);
        while let Some(block) = rest.pop() {
            if innermost_head[block].replace(head) != Some(head) {
                body.push(block);
                rest.extend(sources(block));
            }
        }
        if body.iter().copied().any(may_poll) {
            conditions.extend(body.iter().filter_map(|&block| match &function.blocks[block].terminator {
                Terminator::Branch { condition, edges, .. } => {
                    edges.iter().any(|edge| innermost_head[edge.target] != Some(head)).then_some(*condition)
                }
                _ => None,
            }));
        }
    }
    conditions
}
