//! `mbarrier` objects, as stores, loads and atomics on the layout in [`crate::mbarrier`].

use ptx::Type::{B64, Pred, U32};

use super::memory::{VectorShape, fetch, stays_in_block, take_order, take_space};
use crate::lower::operands::AddressOperand;
use crate::lower::{Expr, LowerResult, Lowering};
use crate::mbarrier::{COUNT_MASK, EXPECTED_SHIFT, INVALIDATED, PHASE_SHIFT, TRANSACTION_MASK, TRANSACTION_SHIFT};
use crate::{Arith, Atomic, MemoryAccess, MemoryOrder, MemoryScope, Op, Type};

const OBJECT: VectorShape = VectorShape { ty: B64, count: 1 };

fn access(object: AddressOperand, order: MemoryOrder, stays_in_block: bool) -> MemoryAccess {
    MemoryAccess { is_mbarrier: true, stays_in_block, ..OBJECT.access(object, order) }
}

fn arrivals(count: Expr) -> Expr {
    count.to(Type::B64) & COUNT_MASK
}

/// The change that says that so many bytes have been moved. Expecting bytes is completing their negative.
pub fn completed(bytes: Expr) -> Expr {
    (bytes.to(Type::B64) & TRANSACTION_MASK) << TRANSACTION_SHIFT
}

/// Takes `change` off an object's counts, and gives the state before.
pub fn count_down<'a>(l: &Lowering<'a>, object: AddressOperand<'a>, change: Expr<'a>, order: MemoryOrder) -> Expr<'a> {
    fetch(l, Op::Atomic(Atomic::Arrive, access(object, order, stays_in_block(l))), &[object.base, change])[0]
}

pub fn mbarrier(l: &mut Lowering) -> LowerResult {
    let arrival = l.form.any_of(&["arrive", "arrive_drop"]);
    let others = ["init", "inval", "expect_tx", "complete_tx", "test_wait", "try_wait", "pending_count"];
    let action = arrival.map_or_else(|| l.form.one_of(&others), Ok)?;
    l.form.ty(&[B64])?;
    match action {
        "arrive" | "arrive_drop" => arrive(l, action == "arrive_drop"),
        "expect_tx" | "complete_tx" => count_bytes(l, action == "expect_tx"),
        "test_wait" | "try_wait" => test(l),
        "init" => initialise(l),
        "inval" => invalidate(l),
        _ => {
            let [count, state] = l.form.operands()?;
            let state = l.read(state, B64)?;
            l.write(count, U32, arrivals(state))
        }
    }
}

fn initialise(l: &mut Lowering) -> LowerResult {
    let space = take_space(l);
    let [object, count] = l.form.operands()?;
    let object = l.address(object, space)?;
    let count = arrivals(l.word(count)?);
    l.code
        .effect(Op::Store(access(object, MemoryOrder::Plain, true)), &[object.base, count | (count << EXPECTED_SHIFT)]);
    Ok(())
}

fn invalidate(l: &mut Lowering) -> LowerResult {
    let space = take_space(l);
    let [object] = l.form.operands()?;
    let object = l.address(object, space)?;
    let mark = Op::Atomic(
        Atomic::Combine(Arith::Or(Type::B64)),
        access(object, MemoryOrder::Relaxed(MemoryScope::Block), true),
    );
    fetch(l, mark, &[object.base, l.code.constant(Type::B64, INVALIDATED)]);
    Ok(())
}

fn arrive(l: &mut Lowering, drops_out: bool) -> LowerResult {
    let expects_bytes = l.form.any_of(&["expect_tx", "noComplete"]) == Some("expect_tx");
    let space = take_space(l);
    let order = take_order(l, Some(MemoryOrder::Release), Some(MemoryScope::Block))?;
    let ([state, object], number) = l.form.operands_and_optional()?;
    let object = l.address(object, space)?;
    let number = number.map(|number| l.word(number)).transpose()?;
    let count = arrivals(number.filter(|_| !expects_bytes).unwrap_or_else(|| l.code.word(1)));
    let mut change = if drops_out { count | (count << EXPECTED_SHIFT) } else { count };
    if expects_bytes {
        let Some(bytes) = number else { return l.form.miscounted() };
        change = change | completed(-bytes);
    }
    l.write(state, B64, count_down(l, object, change, order))
}

fn count_bytes(l: &mut Lowering, expects: bool) -> LowerResult {
    let space = take_space(l);
    let order = take_order(l, Some(MemoryOrder::Relaxed), Some(MemoryScope::Block))?;
    let [object, bytes] = l.form.operands()?;
    let object = l.address(object, space)?;
    let bytes = l.word(bytes)?;
    count_down(l, object, completed(if expects { -bytes } else { bytes }), order);
    Ok(())
}

/// A phase is over when the one under way has the other parity. `try_wait` may give up at once, and does.
fn test(l: &mut Lowering) -> LowerResult {
    let by_parity = l.form.flag("parity");
    let space = take_space(l);
    let order = take_order(l, Some(MemoryOrder::Acquire), Some(MemoryScope::Block))?;
    let ([complete, object, phase], _time_limit) = l.form.operands_and_optional()?;
    let parity = if by_parity { (l.word(phase)? & 1).to(Type::B64) } else { l.read(phase, B64)? >> PHASE_SHIFT };
    let object = l.address(object, space)?;
    let is_over = fetch(l, Op::Load(access(object, order, true)), &[object.base, parity])[0];
    l.write(complete, Pred, is_over.differs(0))
}
