//! Decodes a kernel's IR into segments of steps.

use ir::analysis::{Cfg, Shape, Uniformity, WarpShape};
use ir::{BlockId, Edge, Function, FunctionId, Instruction, Op, SiteId, Terminator, Value};

use super::code::{Code, Control, ControlKind, Exit, FunctionCode, NOWHERE, Segment, SegmentId, Step};
use super::registers::Slot;
use super::slots::Slots;
use super::steps::{self, Decoded};
use crate::FaultKind;

/// Which events the code announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Events {
    None,
    Memory,
    MemoryAndControlFlow,
}

pub fn compile(kernel: &ir::Kernel, warp: WarpShape, events: Events) -> Code {
    let mut fused = kernel.clone();
    ir::passes::fuse_addresses(&mut fused, warp);
    let mut code = Code::default();
    for (id, function) in fused.functions.iter_enumerated() {
        let cfg = Cfg::of(function);
        let uniformity = Uniformity::of(&fused, id, &cfg, warp);
        let slots = Slots::assign(function, &cfg, &uniformity, &mut code.invariant_bytes);
        let entry = code.segments.len() as SegmentId;
        code.scratch_bytes = code.scratch_bytes.max(slots.scratch_bytes as usize);
        code.functions.push(FunctionCode {
            entry,
            parameters: slots.of_all(function.parameters()).into(),
            signature: [types(function, function.parameters()), function.results.clone()],
            frame: slots.frame.map(|bytes| bytes.next_multiple_of(8)),
            local_bytes: function.frame_bytes,
            local_align: function.frame_align,
        });
        let mut compiler = Compiler { code: &mut code, id, function, uniformity, slots, events, entry };
        // Each block's first segment has the block's number, counted from the entry.
        for block in &function.blocks {
            compiler.reserve(block.terminator_site);
        }
        for &block in &cfg.order {
            compiler.block(block);
            let is_loop_head = cfg.predecessors[block].iter().any(|&(source, _)| cfg.goes_back(source, block));
            compiler.code.segments[entry as usize + block.index()].is_loop_head = is_loop_head;
        }
    }
    code
}

fn types(function: &Function, values: &[Value]) -> Vec<ir::Type> {
    values.iter().map(|&value| function.types[value]).collect()
}

struct Compiler<'a> {
    code: &'a mut Code,
    id: FunctionId,
    function: &'a Function,
    uniformity: Uniformity,
    slots: Slots,
    events: Events,
    entry: SegmentId,
}

/// A segment that is being filled.
struct Open {
    id: SegmentId,
    steps: Vec<Step>,
    cost: u32,
}

impl Open {
    fn new(id: SegmentId) -> Open {
        Open { id, steps: Vec::new(), cost: 0 }
    }
}

impl Compiler<'_> {
    fn start_of(&self, block: BlockId) -> SegmentId {
        self.entry + block.raw()
    }

    fn reserve(&mut self, site: SiteId) -> SegmentId {
        let (steps, live_scalars) = Default::default();
        self.code.segments.push(Segment { steps, exit: Exit::End, site, cost: 0, is_loop_head: false, live_scalars });
        self.code.segments.len() as SegmentId - 1
    }

    fn close(&mut self, open: Open, exit: Exit, site: SiteId) {
        let segment = &mut self.code.segments[open.id as usize];
        (segment.steps, segment.cost, segment.exit, segment.site) = (open.steps.into(), open.cost, exit, site);
    }

    /// Closes `open` with an exit to a fresh segment, which it becomes.
    fn cut(&mut self, open: &mut Open, site: SiteId, exit: impl FnOnce(SegmentId) -> Exit) {
        let next = self.reserve(site);
        self.close(std::mem::replace(open, Open::new(next)), exit(next), site);
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let mut open = Open::new(self.start_of(id));
        if self.events == Events::MemoryAndControlFlow {
            let site = block.instructions.first().map_or(block.terminator_site, |first| first.site);
            open.steps.push(steps::announce_block(site, self.id, id));
        }
        for (position, instruction) in block.instructions.iter().enumerate() {
            let (operands, results) =
                (self.slots.of_all(&instruction.operands), self.slots.of_all(&instruction.results));
            let Some(kind) = self.control(instruction) else {
                self.instruction(&mut open, instruction, &operands, &results);
                continue;
            };
            if matches!(kind, ControlKind::CallIndirect(_)) {
                // It runs again for each function that lanes point to, so nothing else may be in its segment.
                self.cut(&mut open, instruction.site, Exit::Jump);
            }
            open.cost += 1;
            self.cut(&mut open, instruction.site, |next| Exit::Then(Control { kind, operands, results }.into(), next));
            let live_scalars = self.slots.live_scalars.remove(&(id, position));
            self.code.segments[open.id as usize].live_scalars = live_scalars.unwrap_or_default();
        }
        open.cost += 1;
        let exit = self.terminator(&mut open.steps, id);
        self.close(open, exit, block.terminator_site);
    }

    fn control(&self, instruction: &Instruction) -> Option<ControlKind> {
        Some(match instruction.op {
            Op::Barrier { kind, aligned } => ControlKind::Barrier { kind, aligned },
            Op::Collective(collective) => ControlKind::Collective(collective),
            Op::Call(callee) => ControlKind::Call(callee),
            Op::CallIndirect => ControlKind::CallIndirect(
                [&instruction.operands[1..], &instruction.results].map(|values| types(self.function, values)),
            ),
            Op::AllocateDynamic { align } => ControlKind::AllocateDynamic { align },
            _ => return None,
        })
    }

    fn instruction(&mut self, open: &mut Open, instruction: &Instruction, operands: &[Slot], results: &[Slot]) {
        let steps = match instruction.results.iter().map(|&result| self.uniformity.shapes[result]).max() {
            Some(Shape::Launch) => &mut self.code.launch_prologue,
            Some(Shape::Block) => &mut self.code.block_prologue,
            _ => {
                open.cost += 1;
                &mut open.steps
            }
        };
        let decoded = Decoded { op: &instruction.op, operands, results, site: instruction.site };
        steps::decode(decoded, self.function, self.events != Events::None, steps);
    }

    fn terminator(&mut self, steps: &mut Vec<Step>, id: BlockId) -> Exit {
        let block = &self.function.blocks[id];
        match &block.terminator {
            Terminator::Jump(edge) => {
                steps.extend(self.moves(edge));
                Exit::Jump(self.start_of(edge.target))
            }
            Terminator::Branch { condition, edges, guard } => {
                let condition = self.slots.of(*condition);
                if self.events == Events::MemoryAndControlFlow && !guard {
                    steps.push(steps::announce_branch(block.terminator_site, condition));
                }
                let targets = edges.each_ref().map(|edge| self.edge(edge, block.terminator_site));
                match self.uniformity.forks[id] {
                    None => Exit::UniformBranch { condition, targets },
                    Some(fork) => {
                        let rejoin = fork.rejoin.map_or(NOWHERE, |block| self.start_of(block));
                        Exit::Fork { condition, targets, first: fork.first, rejoin }
                    }
                }
            }
            Terminator::Return(values) => Exit::Return(self.slots.of_all(values)),
            Terminator::Exit => Exit::End,
            Terminator::Trap => Exit::Fail(FaultKind::Trap.into()),
            Terminator::Unsupported(what) => Exit::Fail(FaultKind::Unsupported(what.clone()).into()),
        }
    }

    /// The segment that a branch's edge starts with: its moves, if it has any.
    fn edge(&mut self, edge: &Edge, site: SiteId) -> SegmentId {
        let (steps, target) = (self.moves(edge), self.start_of(edge.target));
        if steps.is_empty() {
            return target;
        }
        let id = self.reserve(site);
        self.close(Open { id, steps, cost: 0 }, Exit::Jump(target), site);
        id
    }

    /// Copies an edge's arguments to its target's parameters, as if all at once.
    fn moves(&self, edge: &Edge) -> Vec<Step> {
        let pairs = self.function.blocks[edge.target].parameters.iter().zip(&edge.arguments);
        let mut pending: Vec<(Slot, Slot)> =
            pairs.map(|(&to, &from)| (self.slots.of(to), self.slots.of(from))).collect();
        pending.retain(|(to, from)| to != from);
        let mut steps = Vec::new();
        while let Some(&(blocked, _)) = pending.first() {
            match pending.iter().position(|&(to, _)| pending.iter().all(|&(_, from)| from != to)) {
                Some(ready) => {
                    let (to, from) = pending.swap_remove(ready);
                    steps.push(steps::copy(to, from));
                }
                // Only cycles are left. Saving one value unwinds its cycle before the spare slot is needed again.
                None => {
                    let spare = Slot::spare(blocked.form);
                    steps.push(steps::copy(spare, blocked));
                    pending.iter_mut().filter(|(_, from)| *from == blocked).for_each(|(_, from)| *from = spare);
                }
            }
        }
        steps
    }
}
