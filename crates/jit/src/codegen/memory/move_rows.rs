//! Moves [`Regular`] lanes.

use engine::{AccessKind, WARP};
use ir::{Space, Value};

use super::locate_rows::Regular;
use super::{AccessFamily, FamilyMembers};
use crate::codegen::Translator;
use crate::codegen::operand::JitOperand;
use crate::codegen::text::{PointerName, Text, Ty, Val};

const CACHE_LINE: usize = 64;
/// In warps.
const STREAM_LEAD: i64 = 16;
/// In bytes. A narrow block is over before memory has answered for the next one.
const LEAST_LEAD: i64 = 256;
const LARGEST_TILE: i64 = 32 << 10;

impl Regular {
    fn row(&self) -> usize {
        WARP / self.starts.len()
    }

    /// Turns a vector from the order of the lanes to that of their addresses, or back.
    fn reordered(&self, text: &mut Text, lanes: Val) -> Val {
        if self.is_reversed { text.shuffle(&lanes, &lanes, WARP, |lane| lane ^ (self.row() - 1)) } else { lanes }
    }

    /// Whether the items are too far apart for whole vectors to be loaded.
    pub(super) fn is_sparse(&self, family: AccessFamily) -> bool {
        self.spacing > 4 * family.element_bytes as usize || self.row() * self.spacing > 512
    }

    /// The bytes that a row spans, if it is worth fetching ahead.
    fn prefetched_bytes(&self, family: AccessFamily) -> Option<usize> {
        let bytes = self.spacing * self.row();
        (family.is_global() && (CACHE_LINE / 2..=4 * CACHE_LINE).contains(&bytes)).then_some(bytes)
    }
}

impl Translator<'_> {
    /// How far ahead of a family the CPU should fetch. Its own prefetcher is lost when a warp goes to many places.
    /// A loop mostly steps as it did the last time. Otherwise the next warp, or block, goes on where a row stops.
    pub(super) fn lead(&mut self, family: AccessFamily, rows: &Regular) -> Option<Val> {
        let bytes = rows.prefetched_bytes(family)? as i64;
        if !self.flow.may_be_in_a_loop {
            let reach = self.reach(family);
            let lead = match reach.end - reach.start {
                // Warps of one row follow each other too quickly for the next one to be far enough.
                span if self.facts.has_one_row && span <= CACHE_LINE as i64 => bytes * STREAM_LEAD,
                // A block that takes several items for each thread has a tile to itself, and the next block's follows.
                span if self.facts.has_one_row && span <= LARGEST_TILE => span.max(LEAST_LEAD),
                _ => bytes.max(LEAST_LEAD),
            };
            return Some(Val::constant(Ty::I64, if rows.is_reversed { -lead } else { lead } as u64));
        }
        let note = self.ramps.spare_head();
        let text = &mut *self.text;
        let last = text.load(Ty::I64, "%warp", note);
        let now = text.cast("ptrtoint", &Val::named(Ty::PTR, &rows.starts[0]), Ty::I64);
        text.store(&now, "%warp", note);
        let step = text.binary("sub", &now, &last);
        Some(text.with_constant("shl", &step, 1))
    }

    /// Loads, or stores `values`.
    pub(super) fn move_rows(
        &mut self,
        family: AccessFamily,
        rows: &Regular,
        distance: i64,
        values: &[Value],
    ) -> Vec<JitOperand> {
        let starts = rows.starts.iter().map(|start| self.text.offset(start, distance)).collect();
        let rows = Regular { starts, ..rows.clone() };
        if let Some((lead, bytes)) = rows.lead.as_ref().zip(rows.prefetched_bytes(family))
            && let Some(FamilyMembers { prefetched, .. }) = self.families.get_mut(&family)
            && prefetched.iter().all(|earlier| earlier.abs_diff(distance) >= CACHE_LINE as u64)
        {
            prefetched.push(distance);
            for start in &rows.starts {
                let ahead = self.text.offset(start, &lead.name);
                (0..bytes).step_by(CACHE_LINE).for_each(|offset| self.text.prefetch(&ahead, offset));
            }
        }
        match (family.kind, family.space) {
            (AccessKind::Load, Space::Local) => self.load_local_rows(family, &rows.starts[0]),
            (AccessKind::Load, _) => self.load_rows(family, &rows),
            _ => {
                let values = self.read_all(values);
                self.store_rows(family, &rows, &values);
                Vec::new()
            }
        }
    }

    /// Inactive lanes read too, which the test has made harmless.
    fn load_rows(&mut self, family: AccessFamily, rows: &Regular) -> Vec<JitOperand> {
        let text = &mut *self.text;
        let element = family.element();
        let Regular { starts, spacing, .. } = rows;
        let size = family.element_bytes as usize;
        let count = family.count as usize;
        let row = rows.row();
        let mut load_row = |start: &PointerName| -> Vec<Val> {
            let elements = if *spacing == 0 {
                (0..count).map(|position| text.load(element, start, position * size)).collect()
            } else if rows.is_sparse(family) {
                let items: Vec<PointerName> = (0..row).map(|lane| text.offset(start, lane * spacing)).collect();
                text.load_items(&items, element, count)
            } else {
                let step = spacing / size;
                let all = text.load(element.times((row - 1) * step + count), start, 0);
                (0..count).map(|position| text.shuffle(&all, &all, row, |lane| lane * step + position)).collect()
            };
            elements.iter().map(|lanes| text.resize(lanes, element.bits.max(32))).collect()
        };
        let by_row: Vec<Vec<Val>> = starts.iter().map(&mut load_row).collect();
        let join = |position: usize| {
            let parts: Vec<Val> = by_row.iter().map(|elements| elements[position].clone()).collect();
            if *spacing == 0 {
                return JitOperand::Rows { heads: parts, slope: 0 };
            }
            let all = text.concatenate(&parts);
            JitOperand::Lanes(rows.reordered(text, all))
        };
        (0..count).map(join).collect()
    }

    fn load_local_rows(&mut self, family: AccessFamily, start: &str) -> Vec<JitOperand> {
        let text = &mut *self.text;
        let per_lane = family.element_bytes as usize / 4;
        let load = |position: usize| {
            let rows = (0..per_lane).map(|word| (position * per_lane + word) * 4 * WARP);
            let words: Vec<Val> = rows.map(|row| text.load(Ty::I32.times(WARP), start, row)).collect();
            let joined =
                text.shuffle(&words[0], &words[per_lane - 1], WARP * per_lane, |n| n / per_lane + n % per_lane * WARP);
            JitOperand::Lanes(text.cast("bitcast", &joined, family.element().times(WARP)))
        };
        (0..family.count as usize).map(load).collect()
    }

    fn store_rows(&mut self, family: AccessFamily, rows: &Regular, values: &[JitOperand]) {
        let starts = &rows.starts;
        if family.space == Space::Local {
            return self.store_local_rows(&starts[0], values, rows.is_masked);
        }
        if let ([start], 0) = (&starts[..], rows.spacing) {
            return self.store_last_lane(family, start, values);
        }
        let narrow = |value: &JitOperand| {
            let lanes = value.lanes(self.text);
            let lanes = rows.reordered(self.text, lanes);
            self.text.resize(&lanes, family.element().bits)
        };
        let values: Vec<Val> = values.iter().map(narrow).collect();
        if rows.spacing != family.bytes() as usize {
            return self.store_apart(starts, rows.spacing, &values);
        }
        // Rewriting what an inactive lane's item holds is safe only where no other CPU thread can write it.
        let can_blend = family.space == Space::Shared;
        if !rows.is_masked || can_blend {
            return self.store_dense(rows, &values, rows.is_masked, can_blend);
        }
        let is_whole = self.is_whole();
        self.either(&is_whole, false, |this, is_whole| {
            this.store_dense(rows, &values, !is_whole, false);
            Vec::new()
        });
    }

    fn store_dense(&mut self, rows: &Regular, values: &[Val], is_masked: bool, can_blend: bool) {
        let row = rows.row();
        let count = values.len();
        let idle = is_masked.then(|| self.idle_lanes()).flatten();
        let all = self.text.concatenate(values);
        let text = &mut *self.text;
        let idle = idle.map(|idle| rows.reordered(text, idle));
        for (first, start) in (0..WARP).step_by(row).zip(&rows.starts) {
            let items = text.shuffle(&all, &all, row * count, |n| n % count * WARP + first + n / count);
            match idle.as_ref().map(|idle| text.shuffle(idle, idle, row * count, |n| first + n / count)) {
                Some(idle) if !can_blend => text.store_masked(&items, start, &idle),
                idle => text.store_blended(&items, start, idle.as_ref()),
            }
        }
    }

    /// For all 32 lanes.
    fn store_apart(&mut self, starts: &[PointerName], spacing: usize, values: &[Val]) {
        let row = WARP / starts.len();
        let size = values[0].ty.bits as usize / 8;
        for (lane, (position, value)) in
            (0..WARP).flat_map(|lane| values.iter().enumerate().map(move |value| (lane, value)))
        {
            let one = self.text.extract(value, lane);
            self.text.store(&one, &starts[lane / row], lane % row * spacing + position * size);
        }
    }

    /// Where all lanes store to one address, the highest has the last word.
    fn store_last_lane(&mut self, family: AccessFamily, start: &str, values: &[JitOperand]) {
        let text = &mut *self.text;
        let above = text.intrinsic("ctlz", &[&self.active, &Val::constant(Ty::I1, 0)]);
        let last = text.with_constant("xor", &above, 31);
        for (position, value) in (0..).zip(values) {
            let one = text.lane_reader(value).read(text, &last);
            let one = text.resize(&one, family.element().bits);
            text.store(&one, start, position * family.element_bytes);
        }
    }

    fn store_local_rows(&mut self, start: &str, values: &[JitOperand], is_masked: bool) {
        let idle = is_masked.then(|| self.idle_lanes()).flatten();
        let text = &mut *self.text;
        let mut offset = 0;
        for value in values {
            let lanes = value.lanes(text);
            for shift in (0..lanes.ty.bits).step_by(32) {
                let shifted = text.with_constant("lshr", &lanes, shift.into());
                let words = text.resize(&shifted, 32);
                let place = text.offset(start, offset);
                text.store_blended(&words, &place, idle.as_ref());
                offset += 4 * WARP;
            }
        }
    }
}
