//! Control flow: lanes part and rejoin on the handover's stack, exactly as in the interpreter, and a formation goes
//! from warp to warp.

use std::mem::offset_of;

use engine::native::{Exit, File, Handover, Host, NOWHERE, SegmentId, WaitingPath, WarpHeader, layout, stop};

use super::Segment;
use super::registers::file;
use super::text::{Pointer, Text, Ty, Val};
use crate::analysis::Flow;

/// A step has faulted.
pub const FAULT: &str = "fault";
/// Goes on with the waiting path on top, or if there is none with the next warp.
const NEXT_PATH: &str = "next_path";
const NEXT_WARP: &str = "next_warp";

const REJOIN: usize = layout::HANDOVER + offset_of!(Handover, rejoin);
const WAITING: usize = layout::HANDOVER + offset_of!(Handover, waiting);
const FIRST_WARP: usize = layout::HANDOVER + offset_of!(Handover, first);

/// The label through which a segment is reached from another.
pub fn gate(segment: SegmentId) -> String {
    format!("g{segment}")
}

fn body(segment: SegmentId) -> String {
    format!("s{segment}")
}

fn word(bits: u32) -> Val {
    Val::constant(Ty::I32, bits.into())
}

impl Segment<'_> {
    /// Writes the gate, and the start of the body.
    pub fn begin(&mut self) {
        let (text, id) = (&mut *self.text, self.id);
        text.free_buffers();
        text.label(&gate(id));
        if self.flow.is_rejoin_point {
            let [rejoined, others_wait, is_last, passed] = [(); 4].map(|()| text.fresh_label());
            let rejoin = text.load(Ty::I32, "%machine", REJOIN);
            let is_here = text.compare("eq", &rejoin, &word(id));
            text.branch(&is_here, &rejoined, &passed);

            text.label(&rejoined);
            let waiting = text.load(Ty::I32, "%machine", WAITING);
            let is_outermost = text.compare("eq", &waiting, &word(0));
            text.unless(&is_outermost, true, |text| text.stop(stop::REJOINED, id));
            let top = Path::top(text, &waiting);
            let is_whole = text.compare("eq", &top.segment, &word(id));
            text.branch(&is_whole, &is_last, &others_wait);
            text.label(&others_wait);
            text.jump(NEXT_PATH);
            text.label(&is_last);
            top.activate(text);
            text.jump(&gate(id));
            text.label(&passed);
        }
        if self.segment.is_loop_head {
            let (executed, limit) = (text.executed(), text.load(Ty::I64, "%machine", layout::LOOP_LIMIT));
            let is_over = text.compare("uge", &executed, &limit);
            text.unless(&is_over, true, |text| text.stop(stop::LOOP_HEAD, id));
        }
        text.jump(&body(id));
        text.label(&body(id));
        if self.segment.cost > 0 {
            text.count_instructions(self.segment.cost);
        }
        let active = text.offset("%machine", layout::ACTIVE);
        text.line(format_args!("{} = load i32, ptr {active}", self.active.name));
    }

    pub fn exit(&mut self) {
        let is_observed = self.listing.is_observed();
        match self.segment.exit {
            Exit::Jump(next) => self.text.jump(&gate(next)),
            Exit::UniformBranch { targets, .. } => {
                let holds = self.read(self.contents.exit_operands()[0]);
                self.text.branch(
                    holds.as_uniform().expect("the branch is uniform"),
                    &gate(targets[0]),
                    &gate(targets[1]),
                );
            }
            Exit::Fork { targets, first, rejoin, .. } => self.fork(targets, first, rejoin),
            Exit::Then(_, next) if !is_observed && self.segment.after_barrier.is_some() => self.barrier(next),
            Exit::Then(_, next) if !is_observed && self.is_collective() => self.collective(next),
            Exit::End if !is_observed => {
                let live = self.text.load(Ty::I32, "%warp", offset_of!(WarpHeader, live));
                let live = self.text.binary("xor", &live, &self.active);
                self.text.store(&live, "%warp", offset_of!(WarpHeader, live));
                self.text.jump(NEXT_PATH);
            }
            _ => self.leave(stop::EXIT),
        }
    }

    fn fork(&mut self, targets: [SegmentId; 2], first: usize, rejoin: SegmentId) {
        let holds = self.read(self.contents.exit_operands()[0]).bits(self.text);
        let (text, active) = (&mut *self.text, &self.active);
        let taken = text.binary("and", &holds, active);
        let sides = [taken.clone(), text.binary("xor", &taken, active)];
        for side in 0..2 {
            let (is_all, otherwise) = (text.compare("eq", &sides[1 - side], &word(0)), text.fresh_label());
            text.branch(&is_all, &gate(targets[side]), &otherwise);
            text.label(&otherwise);
        }
        if rejoin != NOWHERE {
            // Lanes that leave a loop find the others of earlier iterations waiting already.
            let (outer, [is_new, known]) =
                (text.load(Ty::I32, "%machine", REJOIN), [(); 2].map(|()| text.fresh_label()));
            let is_known = text.compare("eq", &outer, &word(rejoin));
            text.branch(&is_known, &known, &is_new);
            text.label(&is_new);
            push(text, rejoin, active, &outer);
            text.store(&word(rejoin), "%machine", REJOIN);
            text.jump(&known);
            text.label(&known);
        }
        let running = if targets[first] == rejoin { 1 - first } else { first };
        if running == first {
            let rejoin = text.load(Ty::I32, "%machine", REJOIN);
            push(text, targets[1 - first], &sides[1 - first], &rejoin);
        }
        text.store(&sides[running], "%machine", layout::ACTIVE);
        text.jump(&gate(targets[running]));
    }

    /// A whole warp of a formation lets the next one run. When its turn comes again, all have been here.
    fn barrier(&mut self, next: SegmentId) {
        let waiting = self.text.load(Ty::I32, "%machine", WAITING);
        let conditions = vec![self.text.compare("eq", &waiting, &word(0)), can_switch_warps(self.text)];
        let can_switch = self.text.all(conditions).expect("there are some");
        let usual = self.text.begin_rare(&can_switch, false);
        self.leave(stop::EXIT);
        self.text.label(&usual);
        self.text.store(&word(next), "%warp", offset_of!(WarpHeader, next));
        self.text.store(&word(self.id), "%warp", offset_of!(WarpHeader, barrier));
        self.text.jump(NEXT_WARP);
    }
}

/// After a poll, the interpreter has to see whether the warp only waits.
fn can_switch_warps(text: &mut Text) -> Val {
    let [first, limit] = [FIRST_WARP, layout::LOOP_LIMIT].map(|field| text.load(Ty::I64, "%machine", field));
    let [is_in_formation, has_not_polled] = [first, limit].map(|field| text.compare_constant("ne", &field, 0));
    text.binary("and", &is_in_formation, &has_not_polled)
}

fn path_at(text: &mut Text, position: &Val) -> Pointer {
    let position = text.resize(position, 64);
    let distance = text.with_constant("mul", &position, size_of::<WaitingPath>() as u64);
    let paths = text.offset("%machine", layout::HANDOVER + offset_of!(Handover, paths));
    text.offset(&paths, distance.name)
}

fn push(text: &mut Text, segment: SegmentId, lanes: &Val, rejoin: &Val) {
    let waiting = text.load(Ty::I32, "%machine", WAITING);
    let path = path_at(text, &waiting);
    text.store(&word(segment), &path, offset_of!(WaitingPath, segment));
    text.store(lanes, &path, offset_of!(WaitingPath, lanes));
    text.store(rejoin, &path, offset_of!(WaitingPath, rejoin));
    let waiting = text.with_constant("add", &waiting, 1);
    text.store(&waiting, "%machine", WAITING);
}

/// A path on the stack.
struct Path {
    position: Val,
    place: Pointer,
    segment: Val,
}

impl Path {
    fn top(text: &mut Text, waiting: &Val) -> Path {
        let position = text.with_constant("sub", waiting, 1);
        let place = path_at(text, &position);
        Path { segment: text.load(Ty::I32, &place, offset_of!(WaitingPath, segment)), position, place }
    }

    /// Pops it, and gives those of its lanes that have not ended.
    fn activate(&self, text: &mut Text) -> Val {
        let [lanes, rejoin] = [offset_of!(WaitingPath, lanes), offset_of!(WaitingPath, rejoin)]
            .map(|field| text.load(Ty::I32, &self.place, field));
        let live = text.load(Ty::I32, "%warp", offset_of!(WarpHeader, live));
        let active = text.binary("and", &lanes, &live);
        for (value, field) in [(&active, layout::ACTIVE), (&rejoin, REJOIN), (&self.position, WAITING)] {
            text.store(value, "%machine", field);
        }
        active
    }
}

/// Writes the blocks that belong to no segment, the function's first among them.
pub fn shared_blocks(text: &mut Text, flows: &[Flow], heads: usize) {
    text.begin_entry();
    text.load_as(&file(File::Scratch), "%host", offset_of!(Host, scratch));
    text.load_as(&file(File::Invariant), "%host", offset_of!(Host, invariant));
    text.load_as("%step", "%host", offset_of!(Host, step));
    text.load_as("%collective", "%host", offset_of!(Host, collective));
    text.load_as("%given", "%machine", layout::HANDOVER + offset_of!(Handover, warp));
    text.jump("dispatch");

    text.label("dispatch");
    text.line(format_args!("%warp = phi ptr [%given, %entry], [%following, %{NEXT_WARP}]"));
    for own in [File::Scalars, File::Masks, File::Words, File::Doubles] {
        text.load_as(&file(own), "%warp", offset_of!(WarpHeader, files) + own as usize * size_of::<usize>());
    }
    let next = text.load(Ty::I32, "%warp", offset_of!(WarpHeader, next));
    text.switch(&next, NEXT_WARP, (0..flows.len() as SegmentId).map(|id| (id, body(id))));

    text.label(NEXT_WARP);
    let [first, last] =
        [FIRST_WARP, layout::HANDOVER + offset_of!(Handover, last)].map(|field| text.load(Ty::PTR, "%machine", field));
    let (is_last, after) =
        (text.compare("eq", &last, &Val::named(Ty::PTR, "%warp")), text.offset("%warp", WarpHeader::stride(heads)));
    text.line(format_args!("%following = select {is_last}, {first}, ptr {after}"));
    text.store(&Val::named(Ty::PTR, "%following"), "%machine", layout::HANDOVER + offset_of!(Handover, warp));
    let live = text.load(Ty::I32, "%following", offset_of!(WarpHeader, live));
    text.store(&live, "%machine", layout::ACTIVE);
    text.jump("dispatch");

    next_path(text, flows);
    text.label(FAULT);
    text.stop(stop::FAULT, 0);
}

fn next_path(text: &mut Text, flows: &[Flow]) {
    let [some_wait, has_lanes, ended, never] = [(); 4].map(|()| text.fresh_label());
    text.label(NEXT_PATH);
    let waiting = text.load(Ty::I32, "%machine", WAITING);
    let is_empty = text.compare("eq", &waiting, &word(0));
    text.branch(&is_empty, &ended, &some_wait);

    text.label(&some_wait);
    let top = Path::top(text, &waiting);
    let active = top.activate(text);
    let have_ended = text.compare("eq", &active, &word(0));
    text.branch(&have_ended, NEXT_PATH, &has_lanes);
    text.label(&has_lanes);
    let places = (0..).zip(flows).filter(|(_, flow)| flow.is_rejoin_point || flow.is_second_side);
    text.switch(&top.segment, &never, places.map(|(id, _)| (id, gate(id))));
    text.label(&never);
    text.line(format_args!("unreachable"));

    text.label(&ended);
    let can_switch = can_switch_warps(text);
    text.unless(&can_switch, false, |text| text.stop(stop::ENDED, 0));
    text.store(&word(NOWHERE), "%warp", offset_of!(WarpHeader, next));
    const UNFINISHED: usize = layout::HANDOVER + offset_of!(Handover, unfinished);
    let unfinished = text.load(Ty::I32, "%machine", UNFINISHED);
    let unfinished = text.with_constant("sub", &unfinished, 1);
    text.store(&unfinished, "%machine", UNFINISHED);
    let is_finished = text.compare("eq", &unfinished, &word(0));
    text.unless(&is_finished, true, |text| text.stop(stop::FINISHED, 0));
    text.jump(NEXT_WARP);
}
