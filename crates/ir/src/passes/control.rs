//! Tidies the control-flow graph.

use index_vec::{IndexVec, index_vec};

use super::Aliases;
use crate::analysis::Cfg;
use crate::{BasicBlock, BlockId, Function, Terminator, Value};

/// Renumbers the reachable blocks in reverse postorder, and drops the rest.
pub(crate) fn drop_unreachable_blocks(function: &mut Function) {
    let order = Cfg::order_of(function);
    if order.iter().copied().eq(function.blocks.indices()) {
        return;
    }
    let mut renamed: IndexVec<BlockId, BlockId> = index_vec![Function::ENTRY; function.blocks.len()];
    order.iter().enumerate().for_each(|(position, &block)| renamed[block] = position.into());
    function.blocks = order.iter().map(|&block| take(function, block)).collect();
    for edge in function.blocks.iter_mut().flat_map(|block| block.terminator.edges_mut()) {
        edge.target = renamed[edge.target];
    }
}

/// Appends each block to its only predecessor, and lets edges skip blocks that only jump on.
pub(super) fn merge_blocks(function: &mut Function) {
    skip_empty_blocks(function);
    let cfg = Cfg::of(function);
    let mut aliases = Aliases::default();
    for &block in &cfg.order {
        while let Terminator::Jump(edge) = &function.blocks[block].terminator
            && cfg.predecessors[edge.target].len() == 1
        {
            let edge = edge.clone();
            let next = take(function, edge.target);
            next.parameters
                .iter()
                .zip(edge.arguments)
                .for_each(|(&parameter, value)| aliases.replace(parameter, value));
            let merged = &mut function.blocks[block];
            merged.instructions.extend(next.instructions);
            merged.terminator = next.terminator;
            merged.terminator_site = next.terminator_site;
        }
    }
    drop_unreachable_blocks(function);
    aliases.apply(function);
}

/// Only blocks with one predecessor are skipped: where several edges meet, lanes may rejoin.
fn skip_empty_blocks(function: &mut Function) {
    let cfg = Cfg::of(function);
    for &block in cfg.order.iter().rev() {
        let BasicBlock { parameters, instructions, terminator: Terminator::Jump(onward), .. } = &function.blocks[block]
        else {
            continue;
        };
        if let [(source, edge)] = cfg.predecessors[block][..]
            && parameters.is_empty()
            && instructions.is_empty()
        {
            function.blocks[source].terminator.edges_mut()[edge] = onward.clone();
        }
    }
}

/// Removes the block parameters that receive the same value on every edge.
pub(super) fn drop_trivial_parameters(function: &mut Function) {
    let cfg = Cfg::of(function);
    let mut aliases = Aliases::default();
    let mut needed: IndexVec<Value, bool> = index_vec![true; function.types.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order[1..] {
            for (position, &parameter) in function.blocks[block].parameters.iter().enumerate() {
                if !needed[parameter] {
                    continue;
                }
                let edges = cfg.predecessors[block].iter();
                let edges = edges.map(|&(source, edge)| &function.blocks[source].terminator.edges()[edge]);
                let mut others = edges.map(|e| aliases.resolve(e.arguments[position])).filter(|&v| v != parameter);
                if let Some(only) = others.next()
                    && others.all(|other| other == only)
                {
                    aliases.replace(parameter, only);
                    needed[parameter] = false;
                    changed = true;
                }
            }
        }
    }
    retain_parameters(function, &needed);
    aliases.apply(function);
}

/// Drops the other parameters, and their arguments. Those of the entry block stay.
pub(super) fn retain_parameters(function: &mut Function, keep: &IndexVec<Value, bool>) {
    if function.blocks.iter().skip(1).flat_map(|block| &block.parameters).all(|&parameter| keep[parameter]) {
        return;
    }
    let kept: IndexVec<BlockId, Vec<bool>> =
        function.blocks.iter().map(|block| block.parameters.iter().map(|&p| keep[p]).collect()).collect();
    for (id, block) in function.blocks.iter_mut_enumerated() {
        block.parameters.retain(|&parameter| keep[parameter] || id == Function::ENTRY);
        for edge in block.terminator.edges_mut() {
            let mut kept = kept[edge.target].iter();
            edge.arguments.retain(|_| kept.next() == Some(&true));
        }
    }
}

fn take(function: &mut Function, block: BlockId) -> BasicBlock {
    let empty = BasicBlock::new(Terminator::Trap, function.blocks[block].terminator_site);
    std::mem::replace(&mut function.blocks[block], empty)
}
