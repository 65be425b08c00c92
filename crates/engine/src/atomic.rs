//! The arithmetic of atomics, whether they are done at once, put off, or part of a bulk reduction.

use ir::{Arith, Atomic};

/// What an atomic of one operand makes of an element.
#[inline]
pub fn combine(atomic: Atomic, old: u64, operand: u64) -> u64 {
    let half = |op: Arith, shift: u32| op.eval([old >> shift & 0xffff, operand >> shift & 0xffff, 0]) << shift;
    match atomic {
        Atomic::Combine(op) => op.eval([old, operand, 0]),
        Atomic::CombineHalves(op) => half(op, 0) | half(op, 16),
        Atomic::Increment if old >= operand => 0,
        Atomic::Increment => old + 1,
        Atomic::Decrement if old == 0 || old > operand => operand,
        Atomic::Decrement => old - 1,
        Atomic::Exchange => operand,
        Atomic::CompareExchange | Atomic::Arrive => unreachable!("it has a step of its own"),
    }
}
