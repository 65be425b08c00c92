//! Inlines calls. Under `-G` even `atomicAdd` is two calls deep; inlined, it is one instruction whose site leads to
//! the user's line, and uniform values stay uniform across it.

use index_vec::{IndexVec, index_vec};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::analysis::graph;
use crate::{BasicBlock, BlockId, Edge, Function, FunctionId, Instruction, Kernel, Local, Op, Site, SiteId, Sites};
use crate::{Terminator, Value};

/// A function this small costs about as much as a call to it.
const ALWAYS_INLINED_SIZE: usize = 40;
/// Others are inlined until the caller is this large.
const CALLER_SIZE_LIMIT: usize = 30_000;
/// The instructions and sites that may be copied for one kernel: this many, and the second number more for each
/// instruction that it was lowered to. Calls that double at each level would otherwise fill every level to the limit.
const BUDGET: (usize, usize) = (500_000, 16);

/// The functions that the kernel can reach, each before those that it calls, recursion apart.
pub(super) fn callers_first(kernel: &Kernel) -> Vec<FunctionId> {
    graph::reverse_postorder(Kernel::ENTRY, kernel.functions.len(), |id| {
        let instructions = || kernel.functions[id].instructions();
        let direct = instructions().filter_map(|i| if let Op::Call(callee) = i.op { Some(callee) } else { None });
        let calls_indirectly = instructions().any(|i| i.op == Op::CallIndirect);
        direct.chain(kernel.pointed_to.iter().filter(move |_| calls_indirectly).map(|&(_, function)| function))
    })
}

pub(super) struct Inliner {
    /// Of the functions that are finished, and whose copy can stand for a call.
    sizes: IndexVec<FunctionId, Option<usize>>,
    /// What is left of the [`BUDGET`]. Without any, calls stay calls.
    budget: usize,
}

impl Inliner {
    pub fn new(kernel: &Kernel) -> Inliner {
        let size: usize = kernel.functions.iter().map(Function::size).sum();
        Inliner { sizes: index_vec![None; kernel.functions.len()], budget: BUDGET.0 + BUDGET.1 * size }
    }

    /// Lets later callers inline a finished function, unless it is recursive or its `alloca` needs a frame to die with.
    pub fn offer(&mut self, id: FunctionId, function: &Function) {
        if !function.instructions().any(|i| i.op == Op::Call(id) || matches!(i.op, Op::AllocateDynamic { .. })) {
            self.sizes[id] = Some(function.size());
        }
    }

    pub fn inline_calls(&mut self, Kernel { functions, sites, .. }: &mut Kernel, id: FunctionId) {
        let mut size = functions[id].size();
        let own_frame_bytes = functions[id].frame_bytes;
        for mut current in functions[id].blocks.indices() {
            let instructions = &mut functions[id].blocks[current].instructions;
            if instructions.iter().all(|instruction| self.wanted(instruction, size).is_none()) {
                continue;
            }
            for instruction in std::mem::take(instructions) {
                let Some((callee, added)) = self.wanted(&instruction, size) else {
                    functions[id].blocks[current].instructions.push(instruction);
                    continue;
                };
                let pair = functions.raw.get_disjoint_mut([id.index(), callee.index()]);
                let [caller, callee] = pair.expect("a function is offered only after its own turn");
                let earlier_sites = sites.len();
                current = splice(caller, current, instruction, callee, own_frame_bytes, sites);
                size += added;
                self.budget = self.budget.saturating_sub(added + sites.len() - earlier_sites);
            }
        }
    }

    /// The callee and its size, if `instruction` is a call to inline into a function of `caller_size`.
    fn wanted(&self, instruction: &Instruction, caller_size: usize) -> Option<(FunctionId, usize)> {
        let Op::Call(callee) = instruction.op else { return None };
        let size = self.sizes[callee].filter(|&size| size <= self.budget)?;
        (size <= ALWAYS_INLINED_SIZE || caller_size + size <= CALLER_SIZE_LIMIT).then_some((callee, size))
    }
}

/// Ends `block` with a jump into a copy of `callee`, and gives the block that goes on after the call.
fn splice(
    caller: &mut Function,
    block: BlockId,
    call: Instruction,
    callee: &Function,
    frame_start: u32,
    sites: &mut Sites,
) -> BlockId {
    let first_value = caller.types.len();
    let first_local = caller.locals.len();
    let first_block = caller.blocks.len();
    let after = BlockId::new(first_block + callee.blocks.len());
    let rename = |value: &mut Value| *value += first_value;
    caller.types.extend(callee.types.iter().copied());

    let frame_start = frame_start.checked_next_multiple_of(callee.frame_align).unwrap_or(u32::MAX);
    let moved = |local: &Local| Local { offset: frame_start.saturating_add(local.offset), ..local.clone() };
    caller.locals.extend(callee.locals.iter().map(moved));
    caller.frame_bytes = caller.frame_bytes.max(frame_start.saturating_add(callee.frame_bytes));
    caller.frame_align = caller.frame_align.max(callee.frame_align);

    let mut copied_sites = FxHashMap::default();
    for mut copy in callee.blocks.iter().cloned() {
        copy.parameters.iter_mut().for_each(rename);
        copy.used_mut().for_each(rename);
        copy.sites_mut().for_each(|site| *site = called_from(call.site, *site, sites, &mut copied_sites));
        copy.terminator.edges_mut().iter_mut().for_each(|edge| edge.target += first_block);
        for instruction in &mut copy.instructions {
            instruction.results.iter_mut().for_each(rename);
            if let Op::Allocate(local) = &mut instruction.op {
                *local += first_local;
            }
        }
        if let Terminator::Return(values) = copy.terminator {
            copy.terminator = Terminator::Jump(Edge { target: after, arguments: values });
        }
        caller.blocks.push(copy);
    }

    let enter = Terminator::Jump(Edge { target: first_block.into(), arguments: call.operands.into_vec() });
    let before = &mut caller.blocks[block];
    let terminator = std::mem::replace(&mut before.terminator, enter);
    let site = std::mem::replace(&mut before.terminator_site, call.site);
    caller.blocks.push(BasicBlock { parameters: call.results.into_vec(), ..BasicBlock::new(terminator, site) })
}

/// A copy of `site` whose chain of callers ends in `call`.
fn called_from(call: SiteId, site: SiteId, sites: &mut Sites, copies: &mut FxHashMap<SiteId, SiteId>) -> SiteId {
    let chain = std::iter::successors(Some(site), |&link| sites[link].caller);
    let uncopied: SmallVec<[SiteId; 8]> = chain.take_while(|link| !copies.contains_key(link)).collect();
    for link in uncopied.into_iter().rev() {
        let caller = sites[link].caller.map_or(call, |caller| copies[&caller]);
        copies.insert(link, sites.add(Site { caller: Some(caller), ..sites[link] }));
    }
    copies[&site]
}
