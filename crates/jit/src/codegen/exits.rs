//! The ends of segments. Machine code follows a warp for as long as its lanes stay together.

use engine::WARP;
use engine::native::{Control, ControlKind, Exit, File, SegmentId, Slot, stop};
use ir::{Collective, Instruction, Shuffle};

use super::registers::active;
use super::text::{Ty, Val};
use super::{Segment, gate};

impl Segment<'_> {
    pub fn exit(&mut self) {
        let outlives = |slot: Slot| slot.file != File::Scratch;
        match self.segment.exit {
            Exit::Jump(next) => {
                self.flush(outlives);
                self.text.jump(&gate(next));
            }
            Exit::UniformBranch { condition, targets } => {
                let holds = self.read_slot(condition, 1);
                self.flush(outlives);
                self.text.branch(&holds, &gate(targets[0]), &gate(targets[1]));
            }
            Exit::Fork { condition, targets, .. } => {
                let holds = self.read_slot(condition, 1);
                let holds = self.text.mask(&holds);
                self.flush(outlives);
                let taken = self.text.binary("and", &holds, &active());
                for (lanes, target) in [(active(), targets[0]), (Val::constant(Ty::I32, 0), targets[1])] {
                    let (agree, otherwise) = (self.text.compare("eq", &taken, &lanes), self.text.fresh_label());
                    self.text.branch(&agree, &gate(target), &otherwise);
                    self.text.label(&otherwise);
                }
                self.expose(|slot| slot == condition);
                self.leave(stop::EXIT);
            }
            Exit::Then(ref control, next) => {
                self.flush(outlives);
                if self.collective(control, next).is_none() {
                    self.leave(stop::EXIT);
                }
            }
            Exit::Return(ref values) => {
                self.flush(|slot| values.contains(&slot));
                self.leave(stop::EXIT);
            }
            Exit::End | Exit::Fail(_) => self.leave(stop::EXIT),
        }
    }

    /// The common warp primitives, for when all 32 lanes are here and so none has to wait.
    fn collective(&mut self, control: &Control, next: SegmentId) -> Option<()> {
        let ControlKind::Collective(collective) = control.kind else { return None };
        let (block, position) = control.instruction;
        let Instruction { operands, results, .. } = &self.function.blocks[block].instructions[position];
        let constant = |position: usize| self.facts.constant(operands[position]).map(|bits| bits as u32);
        let values = match collective {
            _ if self.listing.is_observed() => return None,
            Collective::Sync => Vec::new(),
            Collective::Ballot => {
                let (members, votes) = (self.read(operands[0]), self.read(operands[1]));
                let votes = self.text.mask(&votes);
                let votes = self.text.splat(&votes, members.ty.lanes);
                vec![self.text.binary("and", &members, &votes)]
            }
            Collective::Shuffle(mode) => match (constant(2), constant(3)?) {
                (Some(pick), clamp) => {
                    let (value, source) = (self.read(operands[1]), |lane| mode.source(lane, pick, clamp));
                    let value = self.text.splat(&value, WARP);
                    let in_range = Val::constants(Ty::I1.times(WARP), |lane| source(lane).is_some().into());
                    vec![self.text.shuffle(&value, &value, WARP, |lane| source(lane).unwrap_or(lane)), in_range]
                }
                (None, 31) if mode == Shuffle::Index && control.operands[2].is_uniform() => {
                    let (value, pick) = (self.read(operands[1]), self.read(operands[2]));
                    let (value, lane) = (self.text.splat(&value, WARP), self.text.with_constant("and", &pick, 31));
                    vec![self.text.extract(&value, lane.name), Val::constant(Ty::I1, 1)]
                }
                _ => return None,
            },
            _ => return None,
        };
        let is_whole = self.text.compare_constant("eq", &active(), u64::MAX);
        let whole = self.text.unless(&is_whole);
        self.leave(stop::EXIT);
        self.text.label(&whole);
        results.iter().zip(values).for_each(|(&result, value)| self.write(result, value));
        self.flush(|slot| control.results.contains(&slot));
        self.text.jump(&gate(next));
        Some(())
    }
}
