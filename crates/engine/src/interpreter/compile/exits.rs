//! Decodes the terminators of blocks, and the arguments that their edges pass.

use ir::{BlockId, Edge, Terminator};

use super::{FunctionDecoder, Open};
use crate::interpreter::code::{Events, Exit, StepSource};
use crate::interpreter::step::Step;
use crate::interpreter::steps;
use crate::protocol::{NOWHERE, SegmentId};
use crate::registers::Slot;
use crate::{FaultKind, PointKind};

impl FunctionDecoder<'_> {
    pub(super) fn terminator(&mut self, open: &mut Open, id: BlockId) -> Exit {
        let block = &self.function.blocks[id];
        match &block.terminator {
            Terminator::Jump(edge) => {
                open.steps.extend(self.moves(edge));
                Exit::Jump(self.start_of(edge.target))
            }
            Terminator::Branch { condition, edges, guard } => {
                let condition = self.slots.of(*condition);
                let site = block.terminator_site;
                match self.events {
                    _ if !self.control_flow || *guard => {}
                    Events::Traced => self.record(open, site, PointKind::Branch, Some(condition)),
                    _ => open.steps.push((steps::announce_branch(site, condition), StepSource::Event(Some(condition)))),
                }
                let targets = [0, 1].map(|number| self.edge(id, number, &edges[number]));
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

    /// The segment that a branch's edge starts with: one that passes on its arguments, if it has any.
    fn edge(&mut self, block: BlockId, number: usize, edge: &Edge) -> SegmentId {
        let target = self.start_of(edge.target);
        let site = self.function.blocks[block].terminator_site;
        if edge.arguments.is_empty() {
            return target;
        }
        let id = self.reserve(block, site);
        self.output.segments[id as usize].edge = Some(number);
        self.close(Open { steps: self.moves(edge), ..Open::new(id) }, Exit::Jump(target), site);
        id
    }

    /// Copies an edge's arguments to its target's parameters, as if all at once.
    fn moves(&self, edge: &Edge) -> Vec<(Step, StepSource)> {
        let pairs = self.function.blocks[edge.target].parameters.iter().zip(&edge.arguments);
        let mut pending: Vec<(Slot, Slot)> =
            pairs.map(|(&to, &from)| (self.slots.of(to), self.slots.of(from))).collect();
        pending.retain(|(to, from)| to != from);
        let mut moves = Vec::new();
        while let Some(&(blocked, _)) = pending.first() {
            match pending.iter().position(|&(to, _)| pending.iter().all(|&(_, from)| from != to)) {
                Some(ready) => moves.push(pending.swap_remove(ready)),
                // Only cycles are left. Saving one value unwinds its cycle before the spare slot is needed again.
                None => {
                    let spare = Slot::spare(blocked.form());
                    moves.push((spare, blocked));
                    pending.iter_mut().filter(|(_, from)| *from == blocked).for_each(|(_, from)| *from = spare);
                }
            }
        }
        moves.into_iter().map(|(to, from)| (steps::copy(to, from), StepSource::Copy { to, from })).collect()
    }
}
