//! How values and lanes move between segments.

use engine::native::{ControlKind, Exit, File, Listing, NOWHERE, Segment, SegmentId, Slot, StepSource};
use ir::{Edge, Function, Instruction, Kernel, Value};
use rustc_hash::FxHashSet;

/// Of one segment.
#[derive(Default)]
pub struct SegmentFlow {
    /// In ascending order, and without the values that are computed ahead.
    pub live_in: Vec<Value>,
    pub live_out: Vec<Value>,
    /// The slots in which waiting lanes may hold something, so that a write must be masked.
    spared: SlotSet,
    /// Whether its code allows for fewer than 32 lanes. Else the interpreter runs those that come all the same.
    pub may_be_partial: bool,
    pub may_be_in_a_loop: bool,
    pub is_rejoin_point: bool,
    /// Whether lanes can wait here while the other side of a branch runs.
    pub is_second_side: bool,
}

impl SegmentFlow {
    pub fn of(listing: &Listing) -> Vec<SegmentFlow> {
        let segments = listing.segments();
        let mut predecessors = vec![Vec::new(); segments.len()];
        for (id, segment) in (0..).zip(segments) {
            successors(segment).iter().for_each(|&next| predecessors[next as usize].push(id));
        }
        let mut flows: Vec<SegmentFlow> = segments.iter().map(|_| SegmentFlow::default()).collect();
        find_live_values(listing, &predecessors, &mut flows);
        follow_forks(listing, &mut flows);

        let onward = |id: usize| successors(&segments[id]).iter().map(|&next| next as usize);
        let in_loop = ir::analysis::between(segments.len(), |id| segments[id].is_loop_head, onward);
        for ((segment, flow), in_loop) in segments.iter().zip(&mut flows).zip(in_loop) {
            let is_called = segment.function != Kernel::ENTRY;
            flow.may_be_in_a_loop = in_loop;
            flow.may_be_partial |= is_called || !listing.warp_shape().fills_warps();
        }
        flows
    }

    pub fn must_spare(&self, slot: Slot) -> bool {
        self.spared.contains(slot)
    }
}

/// The parts of the IR that a segment stands for.
#[derive(Clone, Copy)]
pub struct SegmentContents<'a> {
    pub function: &'a Function,
    segment: &'a Segment,
}

impl<'a> SegmentContents<'a> {
    pub fn of(listing: &'a Listing, segment: &'a Segment) -> SegmentContents<'a> {
        SegmentContents { function: &listing.kernel().functions[segment.function], segment }
    }

    /// With the numbers of their steps.
    pub fn instructions(self) -> impl Iterator<Item = (u32, &'a Instruction)> {
        (0..).zip(&self.segment.sources).filter_map(|(step, source)| match *source {
            StepSource::Instruction(block, position) => {
                Some((step, &self.function.blocks[block].instructions[position]))
            }
            _ => None,
        })
    }

    /// The instruction that the exit carries out.
    pub fn control(self) -> Option<&'a Instruction> {
        let Exit::Then(control, _) = &self.segment.exit else { return None };
        Some(&self.function.blocks[control.instruction.0].instructions[control.instruction.1])
    }

    fn edge(self) -> Option<&'a Edge> {
        Some(&self.function.blocks[self.segment.block].terminator.edges()[self.segment.edge?])
    }

    /// The parameters that it sets at its end, each with its argument.
    pub fn moves(self) -> impl Iterator<Item = (Value, Value)> {
        let pairs = |edge: &'a Edge| self.function.blocks[edge.target].parameters.iter().zip(&edge.arguments);
        self.edge().into_iter().flat_map(pairs).map(|(&parameter, &argument)| (parameter, argument))
    }

    pub fn exit_operands(self) -> &'a [Value] {
        match (&self.segment.exit, self.control()) {
            (_, Some(control)) => &control.operands,
            (Exit::UniformBranch { .. } | Exit::Fork { .. } | Exit::Return(_), _) => {
                self.function.blocks[self.segment.block].terminator.operands()
            }
            _ => &[],
        }
    }

    /// The values that it reads at its end.
    pub fn last_uses(self) -> impl Iterator<Item = Value> {
        self.moves().map(|(_, argument)| argument).chain(self.exit_operands().iter().copied())
    }

    /// The values that it sets at its end.
    pub fn last_definitions(self) -> impl Iterator<Item = Value> {
        let results = self.control().into_iter().flat_map(|control| control.results.iter().copied());
        self.moves().map(|(parameter, _)| parameter).chain(results)
    }
}

fn successors(segment: &Segment) -> &[SegmentId] {
    match &segment.exit {
        Exit::Jump(next) | Exit::Then(_, next) => std::slice::from_ref(next),
        Exit::UniformBranch { targets, .. } | Exit::Fork { targets, .. } => targets,
        Exit::Return(_) | Exit::End | Exit::Fail(_) => &[],
    }
}

fn reached<'a>(
    starts: impl IntoIterator<Item = SegmentId>,
    stop: SegmentId,
    neighbours: impl Fn(SegmentId) -> &'a [SegmentId],
) -> FxHashSet<SegmentId> {
    let mut pending = Vec::from_iter(starts);
    let mut reached = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if id != stop && reached.insert(id) {
            pending.extend(neighbours(id));
        }
    }
    reached
}

/// Walks up from each use to the segments that set the value.
fn find_live_values(listing: &Listing, predecessors: &[Vec<SegmentId>], flows: &mut [SegmentFlow]) {
    let mut uses = Vec::new();
    let mut definitions = FxHashSet::default();
    for (id, segment) in (0..).zip(listing.segments()) {
        let contents = SegmentContents::of(listing, segment);
        let instructions = || contents.instructions().map(|(_, instruction)| instruction);
        definitions.extend(instructions().flat_map(|instruction| &instruction.results).map(|&value| (value, id)));
        let operands = instructions().flat_map(|instruction| instruction.operands.iter().copied());
        let is_from_before = |&value: &Value| {
            !definitions.contains(&(value, id)) && listing.slot(segment.function, value).file() != File::Invariant
        };
        uses.extend(operands.chain(contents.last_uses()).filter(is_from_before).map(|value| (value, id)));
        definitions.extend(contents.last_definitions().map(|value| (value, id)));
    }
    uses.sort_unstable();
    let add = |values: &mut Vec<Value>, value| (values.last() != Some(&value)).then(|| values.push(value)).is_some();
    for (value, user) in uses {
        let mut pending = vec![user];
        while let Some(id) = pending.pop() {
            if add(&mut flows[id as usize].live_in, value) {
                for &before in &predecessors[id as usize] {
                    add(&mut flows[before as usize].live_out, value);
                    pending.extend((!definitions.contains(&(value, before))).then_some(before));
                }
            }
        }
    }
}

/// Machine code runs only warps of one strand. There, the lanes that are not running all wait at the other side or the
/// rejoin point of an enclosing branch, so only the slots that are live in those places hold anything of theirs.
fn follow_forks(listing: &Listing, flows: &mut [SegmentFlow]) {
    let segments = listing.segments();
    let mut after_an_end = Vec::new();
    let following = |id: SegmentId| successors(&segments[id as usize]);
    for segment in segments {
        // Lanes that call different functions through one pointer rejoin after the call.
        if let Exit::Then(control, next) = &segment.exit {
            flows[*next as usize].is_rejoin_point |= matches!(control.kind, ControlKind::CallIndirect(_));
        }
        let Exit::Fork { targets, first, rejoin, .. } = segment.exit else { continue };
        flows[targets[1 - first] as usize].is_second_side = true;
        flows.get_mut(rejoin as usize).into_iter().for_each(|flow| flow.is_rejoin_point = true);
        for (running, waiting) in [(&targets[first..=first], targets[1 - first]), (&targets[..], rejoin)] {
            let live = flows.get(waiting as usize).into_iter().flat_map(|flow| &flow.live_in);
            let held = SlotSet::of(live.map(|&value| listing.slot(segment.function, value)));
            for id in reached(running.iter().copied(), rejoin, following) {
                flows[id as usize].spared.add_all(&held);
                flows[id as usize].may_be_partial = true;
                let ends = matches!(segments[id as usize].exit, Exit::End | Exit::Return(_));
                after_an_end.extend(ends.then_some(rejoin));
            }
        }
    }
    reached(after_an_end, NOWHERE, following).into_iter().for_each(|id| flows[id as usize].may_be_partial = true);
}

/// Of the slots in a frame that have lanes.
#[derive(Default)]
struct SlotSet(Vec<u64>);

impl SlotSet {
    fn bit(slot: Slot) -> Option<usize> {
        let file = [File::Masks, File::Words, File::Doubles].iter().position(|&file| file == slot.file())?;
        Some((slot.offset() / slot.form().bytes()) as usize * 3 + file)
    }

    fn of(slots: impl Iterator<Item = Slot>) -> SlotSet {
        let mut words = Vec::new();
        for bit in slots.filter_map(SlotSet::bit) {
            words.resize(words.len().max(bit / 64 + 1), 0);
            words[bit / 64] |= 1 << (bit % 64);
        }
        SlotSet(words)
    }

    fn add_all(&mut self, other: &SlotSet) {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }

    fn contains(&self, slot: Slot) -> bool {
        SlotSet::bit(slot).is_some_and(|bit| self.0.get(bit / 64).is_some_and(|word| word >> (bit % 64) & 1 == 1))
    }
}
