//! An event's accesses to global memory, thread by thread, for the few launches where it matters who made them.

use std::ops::Range;

use engine::{AccessKind, AsyncTransferKind, At, KernelEvent};
use ir::Space;

use super::gather::asked_for;
use super::sync::TouchMode;

/// Accesses of one sort, each with its lane.
pub struct Accesses<'a> {
    pub at: &'a At,
    pub mode: TouchMode,
    pub each: Vec<(usize, Range<u64>)>,
}

/// The event must have had its answer, since what is vetoed touches nothing.
pub fn of<'a>(event: &KernelEvent<'a, '_>) -> Option<Accesses<'a>> {
    match *event {
        KernelEvent::Requests { at, request, ref vetoed, .. }
            if matches!(request.space, Space::Global | Space::Constant) =>
        {
            let Range { start, end } = asked_for(request.access);
            let lanes = if request.kind == AccessKind::Load { at.lanes & request.users } else { at.lanes };
            let bytes = |lane: usize| (lane, request.addresses[lane] + start..request.addresses[lane] + end);
            let each = (lanes - **vetoed).into_iter().map(bytes).collect();
            Some(Accesses { at, mode: mode(request.kind, request.access.order.is_strong()), each })
        }
        KernelEvent::RequestsTexels { at, request, .. } => {
            let bytes =
                |texel: &engine::Texel| (texel.lane.into(), texel.address..texel.address + u64::from(texel.bytes));
            Some(Accesses { at, mode: mode(request.kind, false), each: request.texels.iter().map(bytes).collect() })
        }
        KernelEvent::Transfers { at, transfer, ref vetoed } if !**vetoed => {
            let mode = match (transfer.from, transfer.to, transfer.kind) {
                (_, Space::Global, AsyncTransferKind::Copy) => TouchMode::Write,
                (_, Space::Global, AsyncTransferKind::Reduce) => TouchMode::Update,
                (Some(Space::Global), ..) => TouchMode::Read,
                _ => return None,
            };
            let each = transfer.pieces.iter().filter_map(|piece| {
                let start = if mode.writes() { piece.to } else { piece.from? };
                Some((at.lanes.first(), start..start + u64::from(piece.bytes)))
            });
            Some(Accesses { at, mode, each: each.collect() })
        }
        _ => None,
    }
}

fn mode(kind: AccessKind, is_strong: bool) -> TouchMode {
    match (kind, is_strong) {
        (AccessKind::Load, false) => TouchMode::Read,
        (AccessKind::Load, true) => TouchMode::Poll,
        (AccessKind::Store, false) => TouchMode::Write,
        (AccessKind::Store, true) => TouchMode::Signal,
        (AccessKind::Atomic, _) => TouchMode::Update,
    }
}
