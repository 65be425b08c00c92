//! The step for each operation.

mod access;
mod addressing;
mod announce;
#[cfg(target_arch = "x86_64")]
mod approximate;
mod arith;
mod atomic;
mod bulk;
mod lanewise;
mod mbarrier;
mod mover;
#[cfg(target_arch = "x86_64")]
mod quads;
mod quick;
mod service;
pub mod simd;
mod special;
mod speculative;
mod texture;
mod trace;
mod watch;

use std::sync::atomic::{Ordering, fence};

use access::MemoryInstruction;
pub use announce::{announce_block, announce_branch};
use ir::{Function, MemoryScope, Op, SiteId, Space};
use lanewise::Lanewise;
pub use lanewise::copy;
use special::uniform;

use super::annex::AnnexSlots;
use super::machine::Machine;
use super::step::{Step, StepResult};
use crate::registers::Slot;
use crate::{AccessKind, PointId, PointKind};

/// An instruction with slots in place of its values.
#[derive(Clone, Copy)]
pub struct Decoded<'a> {
    pub op: &'a Op,
    /// The operation's own.
    pub operands: &'a [Slot],
    pub results: &'a [Slot],
    pub annex: &'a AnnexSlots,
    pub site: SiteId,
    /// For an access, where to remember its region.
    pub memo: usize,
    /// Whether a thread could be waiting for what it reads to change.
    pub may_poll: bool,
    /// Whether it is one of the [`endless_waits`](ir::analysis::endless_waits).
    pub waits_endlessly: bool,
    /// For an atomic of observed code: whether nothing uses its results.
    pub is_dropped: bool,
    /// For an access of traced code.
    pub point: Option<PointId>,
}

/// The step that writes the record of anything but an access. The `operand` is a condition or a mask.
pub fn record(point: PointId, kind: PointKind, operand: Option<Slot>) -> Step {
    match (kind, operand) {
        (PointKind::Branch, Some(condition)) => trace::branch(point, condition),
        (PointKind::Collective(collective), Some(members)) => trace::collective(point, collective, members),
        _ => trace::passage(point),
    }
}

/// The step of an instruction that does not end its segment, if there is anything to do.
pub fn decode(decoded: Decoded<'_>, function: &Function, is_observed: bool) -> Option<Step> {
    let Decoded { op, operands, results, site, .. } = decoded;
    let lanewise = || Lanewise { result: results[0], operands: [0, 1, 2].map(|n| operands[n.min(operands.len() - 1)]) };
    let access = |kind, access: ir::MemoryAccess, atomic| {
        let transfer = MemoryInstruction::new(kind, access, decoded);
        let step = match atomic {
            Some(atomic) => atomic::atomic(atomic, transfer.clone()),
            None if access.is_mbarrier && kind == AccessKind::Load => {
                mbarrier::test(transfer.clone(), decoded.waits_endlessly)
            }
            None => quick::transfer(transfer.clone()),
        };
        let step = watch::polls(&transfer, atomic, step);
        if !is_observed || access.space == Space::Parameter {
            return step;
        }
        let step = match atomic {
            _ if kind == AccessKind::Load || !matches!(access.space, Space::Global | Space::Generic) => step,
            Some(atomic) => speculative::atomic(atomic, transfer.clone(), decoded.is_dropped, step),
            None if decoded.point.is_some() => step,
            None => speculative::store(transfer.clone(), step),
        };
        match decoded.point {
            Some(point) => trace::access(point, transfer, step),
            None => announce::request(transfer, atomic, decoded.annex.clone(), step),
        }
    };
    Some(match *op {
        Op::Constant(bits) => uniform(results[0], move |_| bits),
        Op::Undefined(_) => uniform(results[0], |_| 0),
        Op::Arith(op) => arith::arith(op, lanewise()),
        Op::Index(stride) => arith::index(stride, lanewise()),
        Op::Special(special) => special::special(special, results[0]),
        Op::GlobalAddress(id) => uniform(results[0], move |machine| machine.grid.launch.globals[id.index()]),
        Op::SharedAddress(id) => {
            uniform(results[0], move |machine| machine.grid.shared_layout.variables[id].start.into())
        }
        Op::Allocate(id) => {
            let offset = function.locals[id].offset;
            uniform(results[0], move |machine| machine.frame_start.wrapping_add(offset).into())
        }
        Op::IsSpace(space) => special::is_space(space, operands[0], results[0]),
        Op::ActiveMask => uniform(results[0], |machine| machine.active.0.into()),
        Op::Sleep => special::sleep(operands[0]),

        Op::Load(load) => access(AccessKind::Load, load, None),
        Op::Store(store) => access(AccessKind::Store, store, None),
        Op::Atomic(atomic, update) => access(AccessKind::Atomic, update, Some(atomic)),
        Op::Bulk(copy) => bulk::bulk(copy, decoded),
        Op::Texture(op) => texture::texture(op, decoded),
        Op::Service(service) => service::service(service, decoded),

        Op::Fence(fence) if is_observed => announce::fence(site, fence),
        // A cluster runs on one CPU thread at a time.
        Op::Fence(fence) if fence.scope < MemoryScope::Device => return None,
        Op::Fence(_) => Step::new(fence_other_cpus),
        Op::Async(op) if is_observed => announce::order_async(op, decoded),
        // Asynchronous work is done when it is issued.
        Op::Async(_) => return None,
        Op::Hook { id, guards } => announce::hook(id, guards.into(), decoded),

        Op::Barrier { .. } | Op::Collective(_) | Op::Call(_) | Op::CallIndirect | Op::AllocateDynamic { .. } => {
            unreachable!("{op} ends its segment")
        }
    })
}

fn fence_other_cpus(_: &mut Machine<'_>) -> StepResult {
    fence(Ordering::SeqCst);
    Ok(())
}
