//! What flows into the end of a wait. The loops, and which of them wait, come from [`ir::analysis::Loop`].

use ir::analysis::{Cfg, Loop, condition};
use ir::{BlockId, Function, FunctionId, IndexVec, Instruction, Kernel, Op, Space, Value};
use rustc_hash::FxHashSet;

use super::flow::{DataFlow, FlowNode};
use crate::kernel::provenance::{Provenance, trace};

/// Those in which a strong access, or a call, could see memory change.
pub struct Loops<'a> {
    flow: &'a DataFlow<'a>,
    functions: Vec<(FunctionId, Cfg, Vec<Loop<'a>>)>,
}

/// A loop that may wait.
struct Wait<'a> {
    flow: &'a DataFlow<'a>,
    id: FunctionId,
    it: &'a Loop<'a>,
}

/// The loads of a loop on which some values depend.
#[derive(Default)]
struct LoadDependence {
    on_strong_load: bool,
    /// Of the loads that may be from shared memory.
    on_addresses: Vec<Value>,
}

impl<'a> Loops<'a> {
    pub fn of(flow: &'a DataFlow<'a>) -> Loops<'a> {
        let may_poll =
            |it: &Loop<'_>| it.instructions().any(|instruction| is_strong(instruction) || is_call(instruction));
        let mut functions = Vec::new();
        if flow.instructions().any(|(_, instruction)| is_strong(instruction)) {
            for (id, function) in flow.kernel.functions.iter_enumerated() {
                let cfg = Cfg::of(function);
                let loops = Loop::all(function, &cfg).filter(may_poll).collect();
                functions.push((id, cfg, loops));
            }
        }
        Loops { flow, functions }
    }

    pub fn exit_conditions(&self) -> Vec<FlowNode> {
        let mut nodes = Vec::new();
        for (id, _, loops) in &self.functions {
            nodes.extend(loops.iter().flat_map(Loop::exit_conditions).map(|value| self.flow.node(*id, value)));
        }
        nodes
    }

    /// All that may tell a loop that it has waited long enough. It errs towards more: a flag can end a loop by way of a
    /// branch or of shared memory, and a compiler moves the first look at it in front of the loop.
    pub fn awaited(&self) -> Vec<FlowNode> {
        let flow = self.flow;
        let mut awaited = Vec::new();
        let mut has_call = false;
        for &(id, ref cfg, ref loops) in &self.functions {
            let mut sources = None;
            for it in loops.iter().filter(|it| it.may_wait()) {
                let sources = sources.get_or_insert_with(|| trace(it.function, cfg));
                let values = guards(it, cfg).chain(Wait { flow, id, it }.signs(sources));
                awaited.extend(values.map(|value| flow.node(id, value)));
                has_call |= it.instructions().any(is_call);
            }
        }
        for (id, callee) in flow.kernel.functions.iter_enumerated() {
            if has_call && id != Kernel::ENTRY {
                let conditions = callee.blocks.indices().filter_map(|block| condition(callee, block));
                awaited.extend(conditions.map(|value| flow.node(id, value)));
            }
        }
        awaited
    }
}

/// The conditions of the branches that every way to the loop passes.
fn guards(it: &Loop<'_>, cfg: &Cfg) -> impl Iterator<Item = Value> {
    let above = |&block: &BlockId| cfg.dominator(block).filter(|_| block != Function::ENTRY);
    std::iter::successors(above(&it.head), above).filter_map(|block| condition(it.function, block))
}

impl Wait<'_> {
    /// The values inside the loop that may end it.
    fn signs(&self, sources: &IndexVec<Value, Provenance>) -> Vec<Value> {
        let end = self.dependence(self.it.exit_conditions());
        let mut values = self.relayed(sources, &end);
        values.extend(self.it.conditions());
        // A loop that only spins may read the data beside the flag, and keep what it read last.
        if end.on_strong_load && !self.it.instructions().any(writes) {
            values.extend(self.it.instructions().flat_map(|instruction| &instruction.results));
        }
        values
    }

    /// One thread may look at the flag and tell the others. These are the operands of the stores that could do that.
    fn relayed(&self, sources: &IndexVec<Value, Provenance>, end: &LoadDependence) -> Vec<Value> {
        let variables = |dependence: &LoadDependence| dependence.on_addresses.iter().map(|&it| sources[it]).collect();
        let mut read: Vec<Provenance> = variables(&self.dependence(self.it.conditions()));
        // Under `-G`, what cannot be traced is mostly global data.
        read.retain(|&variable| variable != Provenance::Elsewhere);
        read.extend(variables(end));
        let mut stores: Vec<_> = self.it.instructions().filter(|it| writes(it)).collect();
        let mut relayed = Vec::new();
        while !read.is_empty() {
            let is_read = |store: &mut &Instruction| read.iter().any(|it| it.may_be(sources[store.operands[0]]));
            let operands: Vec<Value> = stores.extract_if(.., is_read).flat_map(|it| &it.operands).copied().collect();
            read = variables(&self.dependence(operands.iter().copied()));
            relayed.extend(operands);
        }
        relayed
    }

    fn dependence(&self, values: impl Iterator<Item = Value>) -> LoadDependence {
        let node = |value: Value| self.flow.node(self.id, value);
        let parameters = self.it.body.iter().flat_map(|&block| &self.it.function.blocks[block].parameters);
        let results = self.it.instructions().flat_map(|instruction| &instruction.results);
        let inside: FxHashSet<FlowNode> = parameters.chain(results).copied().map(node).collect();
        let mut dependence = LoadDependence::default();
        self.flow.upstream(values.map(node).collect(), |node| {
            let is_inside = inside.contains(&node);
            if is_inside && let Some((_, instruction)) = self.flow.definition(node) {
                dependence.add(instruction);
            }
            is_inside
        });
        dependence
    }
}

impl LoadDependence {
    fn add(&mut self, instruction: &Instruction) {
        if let Op::Load(access) = instruction.op {
            self.on_strong_load |= access.order.is_strong();
            if matches!(access.space, Space::Shared | Space::Generic) {
                self.on_addresses.push(instruction.operands[0]);
            }
        }
    }
}

pub fn is_strong(instruction: &Instruction) -> bool {
    instruction.op.access().is_some_and(|access| access.order.is_strong())
}

fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Call(_) | Op::CallIndirect)
}

fn writes(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Store(access) | Op::Atomic(_, access) if access.space != Space::Local)
}
