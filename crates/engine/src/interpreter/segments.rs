//! The inner loop: runs a path's segments for as long as its lanes stay together, by their steps or by machine code.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::code::{Code, Exit, SegmentId};
use super::machine::Machine;
use crate::lanes::LANE_WORDS;
use crate::native::{Host, Native, stop};
use crate::{Fault, FaultKind, Lanes};

/// Why the loop returned, at the segment that it names.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Stop {
    /// The steps have run, and the exit needs the warp's control.
    Exit,
    Rejoined,
    /// At the head of a loop, after a poll or at the end of the turn.
    LoopHead,
}

#[inline(always)]
pub fn run_segments(
    machine: &mut Machine<'_>,
    code: &Code,
    mut at: SegmentId,
    rejoin: SegmentId,
) -> Result<(SegmentId, Stop), Box<Fault>> {
    loop {
        let first_step = match code.native.get().filter(|_| !machine.has_other_strands) {
            None => {
                machine.executed += u64::from(code.segment(at).cost);
                0
            }
            Some(native) => {
                let reason;
                (at, reason) = run_native(machine, code, native, at, rejoin);
                match reason {
                    stop::EXIT => return Ok((at, Stop::Exit)),
                    stop::REJOINED => return Ok((at, Stop::Rejoined)),
                    stop::LOOP_HEAD => return Ok((at, Stop::LoopHead)),
                    stop::FAULT => return Err(machine.pending_fault.take().expect("a step faulted")),
                    _ => (reason - stop::RESUME) as usize,
                }
            }
        };
        let segment = code.segment(at);
        for step in &segment.steps[first_step..] {
            step(machine)?;
        }
        at = match segment.exit {
            Exit::Jump(next) => next,
            Exit::UniformBranch { condition, targets } => {
                targets[usize::from(machine.registers.scalar(condition) == 0)]
            }
            Exit::Fork { condition, targets, .. } => match machine.registers.mask(condition) & machine.active {
                Lanes::NONE => targets[1],
                taken if taken == machine.active => targets[0],
                _ => return Ok((at, Stop::Exit)),
            },
            _ => return Ok((at, Stop::Exit)),
        };
        if at == rejoin {
            return Ok((at, Stop::Rejoined));
        }
        if machine.executed >= machine.loop_limit && code.segment(at).is_loop_head {
            return Ok((at, Stop::LoopHead));
        }
    }
}

#[inline(always)]
fn run_native(
    machine: &mut Machine<'_>,
    code: &Code,
    native: &Native,
    at: SegmentId,
    rejoin: SegmentId,
) -> (SegmentId, u32) {
    let host = Host { step: run_step, lane_words: &LANE_WORDS, code };
    let (active, is_partial) = (machine.active.0, machine.only.is_some().into());
    // SAFETY: whoever installed the code promised that it does what the steps would.
    let outcome = unsafe { (native.entry)(std::ptr::from_mut(machine).cast(), &host, at, rejoin, active, is_partial) };
    (outcome as SegmentId, (outcome >> 32) as u32)
}

unsafe extern "C" fn run_step(machine: *mut u8, host: *const Host, segment: SegmentId, step: u32) -> u32 {
    // SAFETY: machine code passes on what `run_native` gave it.
    let (machine, segment) = unsafe { (&mut *machine.cast::<Machine<'_>>(), (*(*host).code).segment(segment)) };
    // A panic cannot unwind through machine code.
    let outcome = catch_unwind(AssertUnwindSafe(|| segment.steps[step as usize](machine))).unwrap_or_else(|_| {
        Err(machine.fault(FaultKind::Unsupported("an instruction at which Warpglass failed".into()), 0, segment.site))
    });
    let Err(fault) = outcome else { return 0 };
    machine.pending_fault = Some(fault);
    1
}
