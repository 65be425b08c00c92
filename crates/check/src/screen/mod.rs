//! Proves quickly, and on all cores, that a launch has nothing to report. Most launches have not.
//!
//! A screen makes no finding. At its first doubt the launch is undone and run again, in the end on one CPU thread under
//! the full checker. So every finding comes from that one order, and a screen may doubt whatever is hard to judge.
//! It must only never pass what the full checker would report.
//!
//! There are two. The [`traced`] one runs the kernel without instruments, and reads its trace. It knows no order but
//! that of whole barriers and `__syncwarp`, and doubts every read of memory that was not written. The [`announced`] one
//! gives each CPU thread a full checker for registers and on-chip memory. Both leave [`global`] memory to the same
//! method: [`cells`] tell the threads of a block apart, and the blocks' [`claims`] must not overlap.
//!
//! Which of the three ways a launch ends up taking depends on the program alone.

pub mod announced;
mod bitmap;
mod cells;
mod claims;
mod global;
mod ledger;
mod on_chip;
mod parts;
mod seats;
pub mod survey;
pub mod territory;
#[cfg(test)]
pub mod tests;
pub mod traced;

/// A reason to run the launch again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Doubt;

type ScreenResult = Result<(), Doubt>;

#[inline(always)]
fn require(holds: bool) -> ScreenResult {
    if holds { Ok(()) } else { Err(Doubt) }
}
