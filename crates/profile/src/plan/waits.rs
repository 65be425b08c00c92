//! Where a warp must wait for loads from beyond the SM.
//!
//! ptxas issues a basic block's loads as early as it can, so independent ones overlap. A load has to wait only if it
//! needs an earlier one's value, or follows a store or a barrier that does.

use ir::{Async, AsyncGroup, Function, IndexVec, MemoryOrder, Op, SiteId, Space, Value, index_vec};

use super::{BlockPlan, Merge, SitePlan};

pub fn find(function: &Function, sites: &mut IndexVec<SiteId, SitePlan>, plans: &mut [BlockPlan]) {
    // Values that their own block loads and does not use: a prefetch.
    let mut in_flight: IndexVec<Value, bool> = index_vec![false; function.types.len()];
    // For each value, the batch of overlapping loads that it depends on. Batches are numbered over all blocks.
    let mut batch_of: IndexVec<Value, u32> = index_vec![0; function.types.len()];
    let mut batch = 0;
    for (block, plan) in function.blocks.iter().zip(&mut *plans) {
        batch += 1;
        let mut is_used = false;
        let mut blocks_loads = false;
        let mut has_just_stored = false;
        for instruction in &block.instructions {
            if instruction.op.access().is_some_and(|access| is_far(access.space)) {
                let is_store = matches!(instruction.op, Op::Store(_));
                sites[instruction.site].follows_store = is_store && has_just_stored;
                has_just_stored = is_store;
            }
            let depends = instruction.operands.iter().any(|&operand| batch_of[operand] == batch);
            let is_load = is_far_load(&instruction.op) && sites[instruction.site].merge != Merge::Absorbed;
            let is_barrier = matches!(instruction.op, Op::Barrier { .. });
            let awaits_copies =
                matches!(instruction.op, Op::Async(Async::Await { group: AsyncGroup::Copies, pending: 0, .. }));
            if is_load && (depends || blocks_loads) || is_barrier && (is_used || depends) {
                sites[instruction.site].waits = true;
                batch += 1;
                is_used = false;
                blocks_loads = false;
            } else if depends && !is_asynchronous(&instruction.op) || awaits_copies {
                is_used = true;
                blocks_loads |= matches!(instruction.op, Op::Store(access) if is_far(access.space));
            }
            for &result in instruction.results.iter().filter(|_| is_load || depends) {
                batch_of[result] = batch;
                in_flight[result] = is_load;
            }
            instruction.operands.iter().filter(|&&v| batch_of[v] == batch).for_each(|&v| in_flight[v] = false);
        }
        plan.waits_at_end = is_used || block.terminator.operands().iter().any(|&operand| batch_of[operand] == batch);
    }

    for edge in function.blocks.iter().flat_map(|block| block.terminator.edges()) {
        for (&argument, &parameter) in edge.arguments.iter().zip(&function.blocks[edge.target].parameters) {
            in_flight[parameter] |= in_flight[argument];
        }
    }
    for (block, plan) in function.blocks.iter().zip(plans) {
        let own: rustc_hash::FxHashSet<_> =
            block.instructions.iter().flat_map(|instruction| &instruction.results).collect();
        let mut operands = block.instructions.iter().flat_map(|i| &i.operands).chain(block.terminator.operands());
        plan.waits_at_start = operands.any(|operand| in_flight[*operand] && !own.contains(operand));
    }
}

pub fn is_far(space: Space) -> bool {
    matches!(space, Space::Global | Space::Generic | Space::Local)
}

pub fn is_far_load(op: &Op) -> bool {
    match op {
        Op::Load(access) | Op::Atomic(_, access) => is_far(access.space),
        _ => matches!(op, Op::Texture(_)),
    }
}

fn is_asynchronous(op: &Op) -> bool {
    op.access().is_some_and(|access| access.order == MemoryOrder::Async)
}
