//! The inner loop: runs a path's segments for as long as its lanes stay together, or lets machine code do it.

use super::code::{DecodedKernel, Exit, Installed};
use super::machine::Machine;
use crate::protocol::{LoopStop, SegmentId};
use crate::{Fault, Lanes};

/// With `resumed`, that many steps of the first segment have been run.
#[inline(always)]
pub fn run_segments(
    machine: &mut Machine<'_>,
    code: &DecodedKernel,
    mut at: SegmentId,
    rejoin: SegmentId,
    mut resumed: Option<u32>,
) -> Result<(SegmentId, LoopStop), Box<Fault>> {
    loop {
        let segment = code.segment(at);
        if resumed.is_none() {
            if let Some(Installed { native, run_alone }) = code.installed.get().filter(|_| !machine.has_other_strands)
                && let Some(stopped) = run_alone(machine, code, native, at, rejoin)?
            {
                return Ok(stopped);
            }
            machine.executed += u64::from(segment.cost);
        }
        for step in &segment.steps[resumed.take().unwrap_or(0) as usize..] {
            step.run(machine)?;
        }
        at = match segment.exit {
            Exit::Jump(next) => next,
            Exit::UniformBranch { condition, targets } => {
                targets[usize::from(machine.registers.scalar(condition) == 0)]
            }
            Exit::Fork { condition, targets, .. } => match machine.registers.mask(condition) & machine.active {
                Lanes::NONE => targets[1],
                taken if taken == machine.active => targets[0],
                _ => return Ok((at, LoopStop::Exit)),
            },
            _ => return Ok((at, LoopStop::Exit)),
        };
        if at == rejoin {
            return Ok((at, LoopStop::Rejoined));
        }
        if must_give_way(machine, code, at) {
            return Ok((at, LoopStop::LoopHead));
        }
    }
}

#[inline(always)]
pub fn must_give_way(machine: &Machine<'_>, code: &DecodedKernel, at: SegmentId) -> bool {
    machine.executed >= machine.loop_limit && code.segment(at).is_loop_head
}
