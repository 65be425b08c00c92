//! Asynchronous copies. Each is carried out as it is issued; the IR records when its result is promised.

use ptx::Operand;
use ptx::Type::{B8, B32, B64, B128, Pred};

use super::bulk::{self, COMPLETES_ON_MBARRIER};
use super::mbarrier::{completed, count_down};
use super::memory::{VectorShape, drop_cache_hints, fetch, take_space};
use super::synchronise::commit_or_wait;
use crate::lower::code::{Exprs, ones};
use crate::lower::names::Binding;
use crate::lower::operands::{AddressOperand, immediate};
use crate::lower::{Expr, LowerResult, Lowering, refuse};
use crate::{Async, AsyncGroup, MemoryAccess, MemoryOrder, MemoryScope, Op, Space, Type};

/// A copy between two places, by chunks of 4, 8 or 16 bytes.
#[derive(Clone, Copy)]
struct ChunkedCopy<'a> {
    to: AddressOperand<'a>,
    from: AddressOperand<'a>,
    bypasses_l1: bool,
}

impl<'a> ChunkedCopy<'a> {
    fn advanced(self, bytes: Expr<'a>) -> Self {
        let advance =
            |address: AddressOperand<'a>| AddressOperand { base: address.base + bytes.to(address.base.ty), ..address };
        ChunkedCopy { to: advance(self.to), from: advance(self.from), ..self }
    }

    fn store(self, l: &Lowering<'a>, shape: VectorShape, mut values: Exprs<'a>) {
        values.insert(0, self.to.base);
        l.code.effect(Op::Store(shape.access(self.to, MemoryOrder::Async)), &values);
    }

    fn copy(self, l: &Lowering<'a>, shape: VectorShape) {
        let access = MemoryAccess { bypasses_l1: self.bypasses_l1, ..shape.access(self.from, MemoryOrder::Async) };
        self.store(l, shape, fetch(l, Op::Load(access), &[self.from.base]));
    }

    /// Copies the bytes of a chunk whose bits are set in `wanted`, zeroes the rest, and touches no other byte of the source.
    fn copy_some(self, l: &Lowering<'a>, bytes: u32, wanted: Expr<'a>) {
        l.code.either(wanted.equals(ones(bytes)), |is_whole| {
            if is_whole {
                return self.copy(l, words(bytes));
            }
            self.store(l, words(bytes), (0..bytes / 4).map(|_| l.code.word(0)).collect());
            l.code.count_to(wanted.like(32) - wanted.unary(crate::Arith::LeadingZeros(wanted.ty)), 1, |byte| {
                l.code.when(((wanted >> byte) & 1).differs(0), || {
                    self.advanced(byte).copy(l, VectorShape { ty: B8, count: 1 })
                });
            });
        });
    }
}

fn words(bytes: u32) -> VectorShape {
    VectorShape { ty: B32, count: bytes / 4 }
}

/// One bit for each of the first `count` bytes of a chunk.
fn first_bytes(count: Expr, chunk: u32) -> Expr {
    !(count.like(-1) << count) & ones(chunk)
}

/// Everything that starts with `cp`.
pub fn copy(l: &mut Lowering) -> LowerResult {
    l.form.one_of(&["async"])?;
    if l.form.flag("bulk") {
        return commit_or_wait(l, AsyncGroup::Bulk).unwrap_or_else(|| bulk::copy(l));
    }
    if let Some(lowered) = commit_or_wait(l, AsyncGroup::Copies) {
        return lowered;
    }
    match l.form.any_of(&["wait_all", "mbarrier"]) {
        None => start(l),
        Some("mbarrier") => arrive_when_done(l),
        Some(_) => {
            l.code.effect(Op::Async(Async::Commit(AsyncGroup::Copies)), &[]);
            l.code.effect(Op::Async(Async::Await { group: AsyncGroup::Copies, pending: 0, reads_only: false }), &[]);
            l.form.operands::<0>().map(drop)
        }
    }
}

fn start(l: &mut Lowering) -> LowerResult {
    let bypasses_l1 = l.form.one_of(&["ca", "cg"])? == "cg";
    let (Space::Shared, Space::Global) = (take_space(l), take_space(l)) else {
        return refuse("it copies only from global to shared memory");
    };
    drop_cache_hints(l);
    let ([to, from, size], limit) = l.form.operands_and_optional()?;
    let bytes @ (4 | 8 | 16) = immediate(size)? else { return refuse("it copies only 4, 8 or 16 bytes") };
    let to = l.address(to, Space::Shared)?;
    let from = l.address(from, Space::Global)?;
    let transfer = ChunkedCopy { to, from, bypasses_l1 };
    let bytes = bytes as u32;
    match limit.filter(|&limit| limit != size) {
        None => transfer.copy(l, words(bytes)),
        Some(limit) => {
            let count =
                if is_predicate(l, limit) { l.predicate(limit)?.select(l.code.word(0), bytes) } else { l.word(limit)? };
            transfer.copy_some(l, bytes, first_bytes(count, bytes));
        }
    }
    Ok(())
}

fn is_predicate<'a>(l: &mut Lowering<'a>, operand: &Operand<'a>) -> bool {
    let (Operand::Name(name) | Operand::Not(name)) = *operand else { return false };
    matches!(l.names.find(name), Some(Binding::Register(register)) if register.layout.ty == Type::Pred)
}

/// `cp.async.mbarrier.arrive`. Without `.noinc` it adds an arrival to wait for and makes it, which leaves only the order.
fn arrive_when_done(l: &mut Lowering) -> LowerResult {
    l.form.one_of(&["arrive"])?;
    let arrivals = l.form.flag("noinc");
    let space = take_space(l);
    l.form.ty(&[B64])?;
    let [object] = l.form.operands()?;
    let object = l.address(object, space)?;
    l.code.effect(Op::Async(Async::SignalCopies), &[(object.base + object.offset).to(Type::B32)]);
    count_down(l, object, l.code.constant(Type::B64, arrivals.into()), MemoryOrder::Release(MemoryScope::Block));
    Ok(())
}

/// `clusterlaunchcontrol`. An attempt to take over another block's work may always fail, and here always does.
pub fn launch_control(l: &mut Lowering) -> LowerResult {
    if l.form.one_of(&["try_cancel", "query_cancel"])? == "query_cancel" {
        l.form.take(|name| (name == "is_canceled" || name.starts_with("get_first_ctaid")).then_some(()));
        let answer = VectorShape::take(l, &[Pred, B32])?;
        l.form.ty(&[B128])?;
        let [d, _response] = l.form.operands()?;
        let zeros: Exprs = (0..answer.count).map(|_| l.code.word(0)).collect();
        return l.write_vector(d, answer.ty, &zeros);
    }
    let space = take_space(l);
    for required in ["async", COMPLETES_ON_MBARRIER, "b128"] {
        l.form.one_of(&[required])?;
    }
    l.form.flag("multicast::cluster::all");
    let [response, object] = l.form.operands()?;
    let response = l.address(response, space)?;
    let object = l.address(object, space)?;
    let zero = l.code.word(0);
    l.code.effect(Op::Store(words(16).access(response, MemoryOrder::Plain)), &[response.base, zero, zero, zero, zero]);
    count_down(l, object, completed(l.code.word(16)), MemoryOrder::Release(MemoryScope::Cluster));
    Ok(())
}
