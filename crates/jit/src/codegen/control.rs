//! The start and the end of a segment. Lanes part and rejoin exactly as in the interpreter.
//!
//! Where all 32 lanes are active, none can be waiting. So a segment that needs them all knows the stack to be empty.

use std::mem::offset_of;

use engine::native::{Exit, NOWHERE, SegmentId, WarpHeader, layout, stop};

use super::Translator;
use super::dispatch::{ENDED, NEXT_PATH, NEXT_WARP, can_switch_warps};
use super::paths::{REJOIN, StackedPath, WAITING, push, word};
use super::text::{Ty, Val};

/// The label through which any lanes reach a segment from another.
pub fn gate(segment: SegmentId) -> String {
    format!("g{segment}")
}

/// The same for lanes that have nobody to rejoin there.
fn inner_gate(segment: SegmentId) -> String {
    format!("i{segment}")
}

pub fn body(segment: SegmentId) -> String {
    format!("s{segment}")
}

impl Translator<'_> {
    /// Writes the gates, and the start of the body.
    pub fn begin(&mut self) {
        let id = self.id;
        self.text.free_buffers();
        self.text.label(&gate(id));
        if self.flow.is_rejoin_point {
            self.rejoin();
        }
        let text = &mut *self.text;
        text.jump(&inner_gate(id));
        text.label(&inner_gate(id));
        if self.segment.is_loop_head {
            let executed = text.executed();
            let limit = text.load(Ty::I64, "%machine", layout::LOOP_LIMIT);
            let is_over = text.compare("uge", &executed, &limit);
            text.unless(&is_over, true, |text| text.stop(stop::LOOP_HEAD, id));
        }
        text.jump(&body(id));
        text.label(&body(id));
        text.count_instructions(self.segment.cost);
        if self.flow.may_be_partial {
            self.active = text.active();
        } else {
            text.activate(&self.active);
        }
    }

    fn rejoin(&mut self) {
        let text = &mut *self.text;
        let id = self.id;
        let [rejoined, is_last, passed] = [(); 3].map(|()| text.fresh_label());
        let rejoin = text.load(Ty::I32, "%machine", REJOIN);
        let is_here = text.compare("eq", &rejoin, &word(id));
        text.branch(&is_here, &rejoined, &passed);

        text.label(&rejoined);
        let waiting = text.load(Ty::I32, "%machine", WAITING);
        let is_outermost = text.compare("eq", &waiting, &word(0));
        text.unless(&is_outermost, true, |text| text.stop(stop::REJOINED, id));
        let top = StackedPath::top(text, &waiting);
        let have_all_come = text.compare("eq", &top.segment, &word(id));
        text.branch(&have_all_come, &is_last, NEXT_PATH);
        text.label(&is_last);
        top.activate(text);
        text.jump(&gate(id));

        text.label(&passed);
        if !self.flow.may_be_partial {
            let active = text.active();
            let is_whole = text.compare("eq", &active, &self.active);
            text.unless(&is_whole, false, |text| {
                text.count_instructions(self.segment.cost);
                text.stop(stop::RESUME, id);
            });
        }
    }

    /// The label for all active lanes to go on at.
    fn way_to(&self, target: SegmentId) -> String {
        if self.flow.may_be_partial { gate(target) } else { inner_gate(target) }
    }

    pub fn go_to(&mut self, target: SegmentId) {
        self.text.jump(&self.way_to(target));
    }

    /// A field of the handover, which is `if_whole` where all 32 lanes are active.
    fn stack_field(&mut self, field: usize, if_whole: u32) -> Val {
        if self.flow.may_be_partial { self.text.load(Ty::I32, "%machine", field) } else { word(if_whole) }
    }

    pub fn exit(&mut self) {
        let is_announced = self.is_announced();
        match self.segment.exit {
            Exit::Jump(next) => self.go_to(next),
            Exit::UniformBranch { targets, .. } => {
                let holds = self.read(self.contents.exit_operands()[0]);
                let [yes, no] = targets.map(|id| self.way_to(id));
                self.text.branch(holds.as_uniform().expect("the branch is uniform"), &yes, &no);
            }
            Exit::Fork { targets, first, rejoin, .. } => self.fork(targets, first, rejoin),
            Exit::Then(_, next) if !is_announced && self.segment.after_barrier.is_some() => self.barrier(next),
            Exit::Then(_, next) if self.is_collective() => self.collective(next),
            Exit::End if !is_announced => self.end(),
            _ => self.leave(stop::EXIT),
        }
    }

    fn fork(&mut self, targets: [SegmentId; 2], first: usize, rejoin: SegmentId) {
        let holds = self.read(self.contents.exit_operands()[0]).bits(self.text);
        let taken = self.text.binary("and", &holds, &self.active);
        let sides = [taken.clone(), self.text.binary("xor", &taken, &self.active)];
        for side in 0..2 {
            let is_all = self.text.compare("eq", &sides[1 - side], &word(0));
            let otherwise = self.text.fresh_label();
            self.text.branch(&is_all, &self.way_to(targets[side]), &otherwise);
            self.text.label(&otherwise);
        }
        let mut waiting = self.stack_field(WAITING, 0);
        let mut outer = self.stack_field(REJOIN, NOWHERE);
        if rejoin != NOWHERE {
            // Lanes that leave a loop find the others of earlier iterations waiting already.
            let is_known = self.text.compare("eq", &outer, &word(rejoin));
            let heights = self.either(&is_known, false, |this, is_known| {
                if is_known {
                    return vec![waiting.clone()];
                }
                this.text.store(&word(rejoin), "%machine", REJOIN);
                vec![push(this.text, &waiting, rejoin, &this.active, &outer)]
            });
            waiting = heights[0].clone();
            outer = word(rejoin);
        }
        let running = if targets[first] == rejoin { 1 - first } else { first };
        if running == first && targets[1 - first] != rejoin {
            push(self.text, &waiting, targets[1 - first], &sides[1 - first], &outer);
        }
        self.text.activate(&sides[running]);
        self.text.jump(&gate(targets[running]));
    }

    /// A whole warp of a formation lets the next one run. When its turn comes again, all have been here.
    fn barrier(&mut self, next: SegmentId) {
        let waiting = self.stack_field(WAITING, 0);
        let conditions = vec![self.text.compare("eq", &waiting, &word(0)), can_switch_warps(self.text, self.listing)];
        let can_switch = self.text.all(conditions).expect("there are some");
        let usual = self.text.begin_rare(&can_switch, false);
        self.leave(stop::EXIT);
        self.text.label(&usual);
        self.text.store(&word(next), "%warp", offset_of!(WarpHeader, next));
        self.text.store(&word(self.id), "%warp", offset_of!(WarpHeader, barrier));
        self.text.jump(NEXT_WARP);
    }

    fn end(&mut self) {
        let live = match self.flow.may_be_partial {
            true => self.text.load(Ty::I32, "%warp", offset_of!(WarpHeader, live)),
            false => self.active.clone(),
        };
        let live = self.text.binary("xor", &live, &self.active);
        self.text.store(&live, "%warp", offset_of!(WarpHeader, live));
        self.text.jump(if self.flow.may_be_partial { NEXT_PATH } else { ENDED });
    }
}
