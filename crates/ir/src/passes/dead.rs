//! Removes what nothing uses.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;

use super::control::retain_parameters;
use crate::{Function, FunctionId, Instruction, Kernel, Op, Site, SiteId, Value, Values};

pub(super) fn drop_dead_values(function: &mut Function) {
    drop_unless(function, |instruction| !instruction.op.is_removable());
}

/// Drops the instructions that need not stay for their own sake, and whose results nothing else that stays needs.
pub(super) fn drop_unless(function: &mut Function, must_stay: impl Fn(&Instruction) -> bool) {
    let used = used_values(function, &must_stay);
    for block in &mut function.blocks {
        block.instructions.retain(|i| must_stay(i) || i.results.iter().any(|&result| used[result]));
    }
    retain_parameters(function, &used);
}

/// Those that the terminators and some instructions depend on.
pub(super) fn used_values(function: &Function, must_stay: impl Fn(&Instruction) -> bool) -> IndexVec<Value, bool> {
    let mut pending: Vec<Value> = Vec::new();
    let mut arguments: FxHashMap<Value, Values> = FxHashMap::default();
    for block in &function.blocks {
        pending.extend(block.instructions.iter().filter(|i| must_stay(i)).flat_map(|i| &i.operands));
        pending.extend(block.terminator.operands());
        for edge in block.terminator.edges() {
            for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                arguments.entry(parameter).or_default().push(argument);
            }
        }
    }
    let definitions = function.definitions();
    let mut used: IndexVec<Value, bool> = index_vec![false; function.types.len()];
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut used[value], true) {
            let operands = definitions[value].map(|instruction| &instruction.operands);
            pending.extend(operands.or_else(|| arguments.get(&value)).into_iter().flatten());
        }
    }
    used
}

/// Numbers the values afresh, so that tables indexed by them have no holes.
pub(super) fn renumber_values(function: &mut Function) {
    let old_types = std::mem::take(&mut function.types);
    let mut renamed: IndexVec<Value, Value> = index_vec![Value::new(0); old_types.len()];
    for block in &mut function.blocks {
        for value in block.parameters.iter_mut().chain(block.instructions.iter_mut().flat_map(|i| &mut i.results)) {
            renamed[*value] = function.types.push(old_types[*value]);
            *value = renamed[*value];
        }
    }
    function.blocks.iter_mut().flat_map(|block| block.used_mut()).for_each(|value| *value = renamed[*value]);
}

pub(super) fn drop_dead_functions(kernel: &mut Kernel) {
    let mut order = super::inline::callers_first(kernel);
    order.sort_unstable();
    let rename = |old: &mut FunctionId| order.binary_search(old).map(|new| *old = new.into()).is_ok();
    let functions = std::mem::take(&mut kernel.functions).into_iter_enumerated();
    kernel.functions = functions.filter_map(|(mut id, function)| rename(&mut id).then_some(function)).collect();
    kernel.pointed_to.retain_mut(|(_, function)| rename(function));
    for instruction in kernel.functions.iter_mut().flat_map(Function::instructions_mut) {
        if let Op::Call(callee) = &mut instruction.op {
            rename(callee);
        }
    }
}

pub(super) fn drop_dead_sites(kernel: &mut Kernel) {
    let old = std::mem::take(&mut kernel.sites.sites);
    let mut renamed: IndexVec<SiteId, Option<SiteId>> = index_vec![None; old.len()];
    let mut chain = Vec::new();
    for site in kernel.functions.iter_mut().flat_map(|f| &mut f.blocks).flat_map(|block| block.sites_mut()) {
        chain.extend(std::iter::successors(Some(*site), |&s| old[s].caller).take_while(|&s| renamed[s].is_none()));
        for link in chain.drain(..).rev() {
            let caller = old[link].caller.and_then(|caller| renamed[caller]);
            renamed[link] = Some(kernel.sites.add(Site { caller, ..old[link] }));
        }
        *site = renamed[*site].unwrap_or(*site);
    }
}
