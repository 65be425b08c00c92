//! Where each value of a kernel comes from, across calls. Memory is not followed, except that all of local memory
//! counts as one value: under `-G` any variable whose address is taken lives there.

use ir::{FunctionId, IndexVec, Instruction, Kernel, Op, Space, Terminator, Value};
use smallvec::SmallVec;

/// A value of some function, or local memory.
pub type FlowNode = usize;

const LOCAL_MEMORY: FlowNode = 0;

pub struct DataFlow<'a> {
    pub kernel: &'a Kernel,
    first_nodes: IndexVec<FunctionId, FlowNode>,
    sources: Vec<SmallVec<[u32; 4]>>,
    definitions: Vec<Option<(FunctionId, &'a Instruction)>>,
}

impl<'a> DataFlow<'a> {
    pub fn of(kernel: &'a Kernel) -> DataFlow<'a> {
        let mut nodes = LOCAL_MEMORY + 1;
        let mut place = |values: usize| {
            nodes += values;
            nodes - values
        };
        let first_nodes = kernel.functions.iter().map(|function| place(function.types.len())).collect();
        let mut flow =
            DataFlow { kernel, first_nodes, sources: vec![SmallVec::new(); nodes], definitions: vec![None; nodes] };
        for (id, function) in kernel.functions.iter_enumerated() {
            for edge in function.blocks.iter().flat_map(|block| block.terminator.edges()) {
                flow.pass((id, &edge.arguments), (id, &function.blocks[edge.target].parameters));
            }
            function.instructions().for_each(|instruction| flow.add(id, instruction));
        }
        flow
    }

    fn add(&mut self, id: FunctionId, instruction: &'a Instruction) {
        let first = self.first_nodes[id];
        let Instruction { op, operands, results, .. } = instruction;
        let nodes = |values: &'a [Value]| values.iter().map(move |value| first + value.index());
        nodes(results).for_each(|result| self.definitions[result] = Some((id, instruction)));
        match op {
            Op::Load(access) if access.space == Space::Local => {
                nodes(results).for_each(|result| self.sources[result].push(LOCAL_MEMORY as u32));
            }
            Op::Store(access) if access.space == Space::Local => {
                self.sources[LOCAL_MEMORY]
                    .extend(nodes(&operands[access.address_operands()..]).map(|node| node as u32));
            }
            &Op::Call(callee) => self.call(id, operands, results, callee),
            Op::CallIndirect => {
                self.kernel.pointed_to.iter().for_each(|&(_, callee)| self.call(id, &operands[1..], results, callee));
            }
            Op::Load(_) | Op::Atomic(..) => {}
            _ => nodes(results).for_each(|result| self.sources[result].extend(nodes(operands).map(|node| node as u32))),
        }
    }

    fn call(&mut self, caller: FunctionId, arguments: &[Value], results: &[Value], callee: FunctionId) {
        let function = &self.kernel.functions[callee];
        self.pass((caller, arguments), (callee, function.parameters()));
        for block in &function.blocks {
            if let Terminator::Return(values) = &block.terminator {
                self.pass((callee, values), (caller, results));
            }
        }
    }

    fn pass(&mut self, (giver, given): (FunctionId, &[Value]), (taker, taken): (FunctionId, &[Value])) {
        for (&from, &to) in given.iter().zip(taken) {
            let from = self.node(giver, from);
            let to = self.node(taker, to);
            self.sources[to].push(from as u32);
        }
    }

    pub fn node(&self, function: FunctionId, value: Value) -> FlowNode {
        self.first_nodes[function] + value.index()
    }

    /// None for a parameter of a block or a function.
    pub fn definition(&self, node: FlowNode) -> Option<(FunctionId, &'a Instruction)> {
        self.definitions[node]
    }

    pub fn instructions(&self) -> impl Iterator<Item = (FunctionId, &'a Instruction)> + use<'a> {
        let functions = self.kernel.functions.iter_enumerated();
        functions.flat_map(|(id, function)| function.instructions().map(move |instruction| (id, instruction)))
    }

    /// Marks `ends` and all that flows into them. `passes` hears of each node once, and may end the walk there.
    pub fn upstream(&self, mut ends: Vec<FlowNode>, mut passes: impl FnMut(FlowNode) -> bool) -> Vec<bool> {
        let mut marks = vec![false; self.sources.len()];
        while let Some(node) = ends.pop() {
            if !std::mem::replace(&mut marks[node], true) && passes(node) {
                ends.extend(self.sources[node].iter().map(|&source| source as FlowNode));
            }
        }
        marks
    }
}
