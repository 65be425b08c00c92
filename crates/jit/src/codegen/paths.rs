//! The handover's stack of waiting lanes.

use std::mem::offset_of;

use engine::native::{Handover, SegmentId, WaitingPath, WarpHeader, layout};

use super::text::{PointerName, Text, Ty, Val};

/// Of the active lanes.
pub const REJOIN: usize = layout::HANDOVER + offset_of!(Handover, rejoin);
/// The height of the stack.
pub const WAITING: usize = layout::HANDOVER + offset_of!(Handover, waiting);

pub fn word(bits: u32) -> Val {
    Val::constant(Ty::I32, bits.into())
}

fn path_at(text: &mut Text, position: &Val) -> PointerName {
    let position = text.resize(position, 64);
    let distance = text.with_constant("mul", &position, size_of::<WaitingPath>() as u64);
    let paths = text.offset("%machine", layout::HANDOVER + offset_of!(Handover, paths));
    text.offset(&paths, distance.name)
}

/// Takes the height of the stack, and gives the new one.
pub fn push(text: &mut Text, waiting: &Val, segment: SegmentId, lanes: &Val, rejoin: &Val) -> Val {
    let path = path_at(text, waiting);
    text.store(&word(segment), &path, offset_of!(WaitingPath, segment));
    text.store(lanes, &path, offset_of!(WaitingPath, lanes));
    text.store(rejoin, &path, offset_of!(WaitingPath, rejoin));
    let waiting = text.with_constant("add", waiting, 1);
    text.store(&waiting, "%machine", WAITING);
    waiting
}

/// A path on the stack.
pub struct StackedPath {
    position: Val,
    place: PointerName,
    pub segment: Val,
}

impl StackedPath {
    pub fn top(text: &mut Text, waiting: &Val) -> StackedPath {
        let position = text.with_constant("sub", waiting, 1);
        let place = path_at(text, &position);
        StackedPath { segment: text.load(Ty::I32, &place, offset_of!(WaitingPath, segment)), position, place }
    }

    /// Pops it, and gives those of its lanes that have not ended.
    pub fn activate(&self, text: &mut Text) -> Val {
        let [lanes, rejoin] = [offset_of!(WaitingPath, lanes), offset_of!(WaitingPath, rejoin)]
            .map(|field| text.load(Ty::I32, &self.place, field));
        let live = text.load(Ty::I32, "%warp", offset_of!(WarpHeader, live));
        let active = text.binary("and", &lanes, &live);
        text.activate(&active);
        text.store(&rejoin, "%machine", REJOIN);
        text.store(&self.position, "%machine", WAITING);
        active
    }
}
