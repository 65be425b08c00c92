//! In a block whose width is no multiple of 8, a row may start at any lane. But a group of 8 lanes then mostly has two
//! pieces of rows at most: one that starts with its first lane, and one that ends with its last.

use engine::{AccessKind, WARP};
use ir::{Space, Value};

use super::{AccessFamily, Scattered};
use crate::codegen::Translator;
use crate::codegen::operand::JitOperand;
use crate::codegen::text::{PointerName, Text, Ty, Val};

const GROUP: usize = 8;
/// In bytes. The next blocks go on where the rows stop.
const LEAD: usize = 192;

#[derive(Clone)]
pub struct Pieces {
    /// Whether each active lane is in one of its group's pieces.
    are_all: Val,
    /// Whether all lanes of a piece have the same item. Otherwise their items are adjacent.
    are_flat: bool,
    first: RaggedPiece,
    last: RaggedPiece,
}

/// One in each group.
#[derive(Clone)]
struct RaggedPiece {
    /// Where the item of the group's first lane would be. Only the members' items are known to be in bounds.
    starts: Vec<PointerName>,
    /// The active lanes in it, as words of all ones.
    members: Val,
}

impl RaggedPiece {
    /// That of each group's lane `anchor`, among the `candidates`. Offsets rise by `step` from lane to lane.
    fn around(text: &mut Text, lanes: &Scattered, anchor: usize, step: i64, candidates: &Val) -> RaggedPiece {
        let offsets = &lanes.offsets;
        let anchors = text.shuffle(offsets, offsets, WARP, |lane| lane / GROUP * GROUP + anchor);
        let rise = |lane: usize| ((lane % GROUP) as i64 - anchor as i64) * step;
        let expected = text.binary("add", &anchors, &Val::constants(offsets.ty, |lane| rise(lane) as u64));
        let is_member = text.compare("eq", offsets, &expected);
        let members = text.cast("sext", &is_member, candidates.ty);
        let start = |first: usize| {
            let offset = text.extract(offsets, first + anchor);
            lanes.at(text, &offset, rise(0) * lanes.scale as i64)
        };
        let starts = (0..WARP).step_by(GROUP).map(start).collect();
        RaggedPiece { starts, members: text.binary("and", &members, candidates) }
    }

    fn members_of(&self, text: &mut Text, group: usize) -> Val {
        let words = text.part(&self.members, group * GROUP, GROUP);
        text.compare_constant("slt", &words, 0)
    }
}

impl Pieces {
    fn load(&self, text: &mut Text, element: Ty, distance: i64) -> Val {
        let load_group = |group: usize| {
            let [first, last] = [&self.first, &self.last].map(|piece| {
                let start = text.offset(&piece.starts[group], distance);
                if self.are_flat {
                    let item = text.load(element, &start, 0);
                    return text.splat(&item, GROUP);
                }
                let members = piece.members_of(text, group);
                text.load_masked(element.times(GROUP), &start, &members)
            });
            if !self.are_flat {
                return text.binary("or", &first, &last);
            }
            let is_first = self.first.members_of(text, group);
            text.select(&is_first, &first, &last)
        };
        let groups: Vec<Val> = (0..WARP / GROUP).map(load_group).collect();
        text.concatenate(&groups)
    }

    fn store(&self, text: &mut Text, values: &Val, distance: i64) {
        let in_first = text.signs(&self.first.members);
        for group in 0..WARP / GROUP {
            let items = text.part(values, group * GROUP, GROUP);
            let [whole, broken, after] = [(); 3].map(|()| text.fresh_label());
            let lanes = ((1 << GROUP) - 1) << (group * GROUP);
            let present = text.with_constant("and", &in_first, lanes);
            let is_whole = text.compare_constant("eq", &present, lanes);
            text.branch(&is_whole, &whole, &broken);
            text.label(&whole);
            text.store(&items, &self.first.starts[group], distance);
            text.jump(&after);
            text.label(&broken);
            for piece in [&self.first, &self.last] {
                let members = piece.members_of(text, group);
                let others = text.with_constant("xor", &members, 1);
                let start = text.offset(&piece.starts[group], distance);
                text.store_masked(&items, &start, &others);
            }
            text.jump(&after);
            text.label(&after);
        }
    }
}

impl Translator<'_> {
    /// None unless the block is ragged, and the family is likely to follow its rows.
    pub(super) fn find_pieces(&mut self, family: AccessFamily, lanes: &Scattered) -> Option<Pieces> {
        let has_words = family.count == 1 && family.element_bytes >= 4 && family.space != Space::Local;
        if !self.listing.warp_shape().is_ragged() || !has_words {
            return None;
        }
        let (key, stride) = family.index.map_or((family.address, 1), |(index, stride)| (index, stride.bytes));
        let spacing = self.facts.guesses.slope(key)?.checked_mul(stride.into())?;
        let is_dense = spacing == i64::from(family.element_bytes);
        match family.kind {
            AccessKind::Load if is_dense || spacing == 0 => {}
            AccessKind::Store if is_dense => {}
            _ => return None,
        }
        let words = Ty::I32.times(WARP);
        let idle = self.idle_lanes().map_or(Val::constant(words, 0), |idle| self.text.cast("sext", &idle, words));
        let text = &mut *self.text;
        let step = spacing / lanes.scale as i64;
        let active = text.with_constant("xor", &idle, u64::MAX);
        let first = RaggedPiece::around(text, lanes, 0, step, &active);
        let others = text.binary("xor", &active, &first.members);
        let last = RaggedPiece::around(text, lanes, GROUP - 1, step, &others);
        let strays = text.binary("xor", &others, &last.members);
        if is_dense && family.is_global() && !self.flow.may_be_in_a_loop {
            first.starts.iter().for_each(|start| text.prefetch(start, LEAD));
        }
        Some(Pieces { are_all: text.is_all_zero(&strays), are_flat: !is_dense, first, last })
    }

    /// Loads, or stores `values`.
    pub(super) fn move_pieces(
        &mut self,
        family: AccessFamily,
        lanes: &Scattered,
        pieces: &Pieces,
        distance: i64,
        values: &[Value],
    ) -> Vec<JitOperand> {
        let vectors = self.either(&pieces.are_all, true, |this, are_all| match (family.kind, are_all) {
            (AccessKind::Load, true) => vec![pieces.load(this.text, family.element(), distance)],
            (AccessKind::Load, false) => lanes.gather(this.text, &this.active, family.element(), 1, distance),
            (_, true) => {
                let values = this.read_lanes(values[0]);
                pieces.store(this.text, &values, distance);
                Vec::new()
            }
            (_, false) => {
                this.scatter(family, lanes, distance, values);
                Vec::new()
            }
        });
        vectors.into_iter().map(JitOperand::Lanes).collect()
    }
}
