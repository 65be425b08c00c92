//! Gives each value a slot. Varying values share slots by liveness, which follows each thread's own path: under a
//! mask, a write leaves the other lanes' values alone. Uniform values have no lanes to hide behind, and each keeps its
//! own slot.

use ir::analysis::{Cfg, Uniformity, UniformityLevel};
use ir::{BlockId, Function, IndexVec, Op, Value, index_vec};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{File, FrameBytes, Slot, SlotForm};

/// Whether a segment ends with this operation.
pub fn is_control(op: &Op) -> bool {
    matches!(op, Op::Barrier { .. } | Op::Collective(_) | Op::Call(_) | Op::CallIndirect | Op::AllocateDynamic { .. })
}

pub struct Slots {
    slots: IndexVec<Value, Option<Slot>>,
    pub frame: FrameBytes,
    pub scratch_bytes: u32,
    /// By each control instruction, the uniform slots that are live after it.
    pub live_scalars: FxHashMap<(BlockId, usize), Box<[Slot]>>,
}

impl Slots {
    /// Invariant values take slots from `invariant_bytes` on, in a file that all functions share.
    pub fn assign(function: &Function, cfg: &Cfg, uniformity: &Uniformity, invariant_bytes: &mut usize) -> Slots {
        let slots = index_vec![None; function.types.len()];
        let result = Slots { slots, frame: [0; 4], scratch_bytes: Slot::SPARE_BYTES, live_scalars: Default::default() };
        let mut assigner = Assigner {
            function,
            uniformity,
            outlives_segment: outliving_values(function),
            partner: partners(function),
            invariant_bytes,
            busy: FxHashSet::default(),
            promised: Vec::new(),
            free_scratch: Default::default(),
            result,
        };
        // In this order a value has its slot before any block that it is live in.
        cfg.order.iter().for_each(|&block| assigner.block(block));
        let slots = assigner.result;
        assert!(slots.slots.iter().flatten().all(|&slot| slots.fits(slot, *invariant_bytes)));
        slots
    }

    /// Whether a slot lies inside its file, aligned for its lanes.
    fn fits(&self, slot: Slot, invariant_bytes: usize) -> bool {
        let file_bytes = match slot.file {
            File::Scratch => self.scratch_bytes as usize,
            File::Invariant => invariant_bytes,
            framed => self.frame[framed as usize],
        };
        let alignment = if matches!(slot.form, SlotForm::Uniform | SlotForm::B64) { 8 } else { 4 };
        (slot.offset + slot.form.bytes()) as usize <= file_bytes && slot.offset.is_multiple_of(alignment)
    }

    pub fn of(&self, value: Value) -> Slot {
        self.slots[value].expect("every value is defined in a reachable block")
    }

    pub fn of_all(&self, values: &[Value]) -> Box<[Slot]> {
        values.iter().map(|&value| self.of(value)).collect()
    }
}

fn outliving_values(function: &Function) -> IndexVec<Value, bool> {
    let mut outlives = index_vec![false; function.types.len()];
    let mut home: IndexVec<Value, u32> = index_vec![0; function.types.len()];
    let mut segment = 0;
    for block in &function.blocks {
        segment += 1;
        block.parameters.iter().for_each(|&parameter| outlives[parameter] = true);
        for instruction in &block.instructions {
            // Lanes may wait at a control instruction while others run, so all of its values must last.
            let is_control = is_control(&instruction.op);
            segment += u32::from(is_control);
            instruction.operands.iter().for_each(|&operand| outlives[operand] |= home[operand] != segment);
            for &result in &instruction.results {
                home[result] = segment;
                outlives[result] |= is_control;
            }
        }
        block.terminator.operands().iter().for_each(|&operand| outlives[operand] |= home[operand] != segment);
        block.terminator.edges().iter().flat_map(|edge| &edge.arguments).for_each(|&value| outlives[value] = true);
    }
    outlives
}

/// For each parameter and argument, one at the other end of an edge. In the same slot, they need no move.
fn partners(function: &Function) -> IndexVec<Value, Option<Value>> {
    let mut partner = index_vec![None; function.types.len()];
    for edge in function.blocks.iter().flat_map(|block| block.terminator.edges()) {
        for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
            partner[parameter].get_or_insert(argument);
            partner[argument].get_or_insert(parameter);
        }
    }
    partner
}

struct Assigner<'a> {
    function: &'a Function,
    uniformity: &'a Uniformity,
    outlives_segment: IndexVec<Value, bool>,
    partner: IndexVec<Value, Option<Value>>,
    invariant_bytes: &'a mut usize,
    /// The frame's slots that hold a live varying value.
    busy: FxHashSet<Slot>,
    /// The slots of the block's parameters, kept for the arguments that a loop brings back to them.
    promised: Vec<Slot>,
    /// By form.
    free_scratch: [Vec<Slot>; 4],
    result: Slots,
}

impl Assigner<'_> {
    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let live_in = &self.uniformity.liveness.live_in;

        // Backwards, to find where each value dies.
        let mut live: FxHashSet<Value> = block.terminator.used().collect();
        live.extend(block.terminator.successors().flat_map(|successor| &live_in[successor]));
        let mut dying: Vec<Vec<Value>> = vec![Vec::new(); block.instructions.len()];
        let mut unused = FxHashSet::default();
        let mut after_control = Vec::new();
        for (position, instruction) in block.instructions.iter().enumerate().rev() {
            if is_control(&instruction.op) {
                let scalars =
                    live.iter().copied().filter(|&value| self.uniformity.shapes[value] == UniformityLevel::Warp);
                after_control.push((position, scalars.collect::<Vec<_>>()));
            }
            unused.extend(instruction.results.iter().filter(|result| !live.remove(result)).copied());
            dying[position].extend(instruction.operands.iter().filter(|&&operand| live.insert(operand)));
        }

        self.busy = live_in[id].iter().map(|&value| self.result.of(value)).collect();
        self.promised.clear();
        block.parameters.iter().for_each(|&parameter| self.take(parameter));
        self.promised = self.result.of_all(&block.parameters).into();
        block.parameters.iter().filter(|parameter| !live.contains(parameter)).for_each(|&value| self.release(value));
        for (instruction, dying) in block.instructions.iter().zip(dying) {
            // Arithmetic reads all lanes before it writes any, so it can work in place.
            let in_place = matches!(instruction.op, Op::Arith(_) | Op::Index(_));
            dying.iter().filter(|_| in_place).for_each(|&operand| self.release(operand));
            instruction.results.iter().for_each(|&result| self.take(result));
            dying.iter().filter(|_| !in_place).for_each(|&operand| self.release(operand));
            instruction.results.iter().filter(|result| unused.contains(*result)).for_each(|&value| self.release(value));
        }
        let last_used: FxHashSet<Value> = block.terminator.operands().iter().copied().collect();
        last_used.into_iter().for_each(|operand| self.release(operand));

        for (position, scalars) in after_control {
            self.result.live_scalars.insert((id, position), self.result.of_all(&scalars));
        }
    }

    fn take(&mut self, value: Value) {
        let shape = self.uniformity.shapes[value];
        let form = SlotForm::of(self.function.types[value], shape == UniformityLevel::Varying);
        let append = |file: File, end: &mut usize| {
            *end += form.bytes() as usize;
            Slot { file, form, offset: *end as u32 - form.bytes() }
        };
        let slot = if shape <= UniformityLevel::Block {
            append(File::Invariant, self.invariant_bytes)
        } else if !self.outlives_segment[value] {
            self.free_scratch[form as usize].pop().unwrap_or_else(|| {
                let offset = self.result.scratch_bytes.next_multiple_of(form.bytes().min(64));
                self.result.scratch_bytes = offset + form.bytes();
                Slot { file: File::Scratch, form, offset }
            })
        } else {
            let file = form.file();
            let end = &mut self.result.frame[form.file() as usize];
            let partner = self.partner[value].and_then(|partner| self.result.slots[partner]);
            let existing = (0..*end as u32).step_by(form.bytes() as usize).map(|offset| Slot { file, form, offset });
            let mut candidates = partner
                .filter(|slot| slot.file == file)
                .into_iter()
                .chain(existing.filter(|slot| !self.promised.contains(slot)));
            let free = if form == SlotForm::Uniform { None } else { candidates.find(|slot| !self.busy.contains(slot)) };
            let slot = free.unwrap_or_else(|| append(file, end));
            self.busy.insert(slot);
            slot
        };
        self.result.slots[value] = Some(slot);
    }

    fn release(&mut self, value: Value) {
        match self.result.of(value) {
            slot @ Slot { file: File::Scratch, .. } => self.free_scratch[slot.form as usize].push(slot),
            slot => _ = self.busy.remove(&slot),
        }
    }
}
