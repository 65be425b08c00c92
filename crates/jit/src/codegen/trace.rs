//! Writes the records of a trace, as the interpreter's steps would.

use std::mem::offset_of;

use engine::native::{Header, NativeHost, WarpHeader, layout};
use engine::{PointId, PointKind};
use ir::Collective;

use super::Translator;
use super::dispatch::FAULT;
use super::text::{PointerName, Ty, Val};

impl Translator<'_> {
    /// To be called before the first step.
    pub fn make_room_for_records(&mut self) {
        if self.segment.points.is_empty() {
            return;
        }
        let cursor = self.text.load(Ty::PTR, "%machine", layout::TRACE_CURSOR);
        let limit = self.text.load(Ty::PTR, "%machine", layout::TRACE_LIMIT);
        let is_full = self.text.compare("ugt", &cursor, &limit);
        let usual = self.text.begin_rare(&is_full, true);
        let has_failed = self.help(offset_of!(NativeHost, flush));
        self.text.branch(&has_failed, FAULT, &usual);
        self.text.label(&usual);
    }

    /// That of the step which is being translated, if it writes a record.
    pub fn point(&self) -> Option<PointId> {
        let points = &self.segment.points;
        points.binary_search_by_key(&self.step, |&(step, _)| step).ok().map(|position| points[position].1)
    }

    /// The heads are 64-bit scalars, or one vector of them. Gives where the record starts.
    pub fn record(&mut self, point: PointId, heads: &[Val], spacing: i64) -> PointerName {
        let text = &mut *self.text;
        let start = text.load(Ty::PTR, "%machine", layout::TRACE_CURSOR).name;
        let count: usize = heads.iter().map(|head| head.ty.lanes).sum();
        // Neighbouring fields are written as one, or the reader's wider loads would have to wait for them.
        let warp = text.load(Ty::I32, "%warp", offset_of!(WarpHeader, number));
        let mut first = Val::constant(Ty::I64, (count as u64) << (8 * offset_of!(Header, heads)));
        for (field, offset) in [(&self.active, offset_of!(Header, lanes)), (&warp, offset_of!(Header, warp))] {
            let wide = text.resize(field, 64);
            let placed = text.with_constant("shl", &wide, 8 * offset as u64);
            first = text.binary("or", &first, &placed);
        }
        text.store(&first, &start, 0);
        text.store(
            &Val::constant(Ty::I64, u64::from(point) | (spacing as u64) << 32),
            &start,
            offset_of!(Header, point),
        );
        for (position, head) in heads.iter().enumerate() {
            text.store(head, &start, size_of::<Header>() + position * size_of::<u64>());
        }
        let end = text.offset(&start, size_of::<Header>() + count * size_of::<u64>());
        text.store(&Val::named(Ty::PTR, &end), "%machine", layout::TRACE_CURSOR);
        start
    }

    /// For a step that does nothing else.
    pub fn record_alone(&mut self) {
        let point = self.point().expect("the step writes a record");
        match self.listing.point(point).kind {
            PointKind::Branch => {
                let holds = self.read(self.contents.exit_operands()[0]).bits(self.text);
                let taken = self.text.binary("and", &holds, &self.active);
                let taken = self.text.resize(&taken, 64);
                self.record(point, &[taken], 0);
            }
            PointKind::Collective(collective) => self.record_collective(point, collective),
            _ => _ = self.record(point, &[], 0),
        }
    }

    fn record_collective(&mut self, point: PointId, collective: Collective) {
        let masks = &self.contents.exit_operands()[..1];
        let Some(mask) = self.read(masks[0]).as_uniform().cloned() else { return self.interpret(masks) };
        let named = self.text.resize(&mask, 32);
        let present = self.text.binary("and", &named, &self.active);
        let is_whole = self.text.compare_constant("eq", &present, u64::MAX);
        let usual = (collective != Collective::Sync).then(|| self.text.begin_rare(&is_whole, false));
        let named = self.text.resize(&named, 64);
        self.record(point, &[named], 0);
        if let Some(usual) = usual {
            self.text.jump(&usual);
            self.text.label(&usual);
        }
    }
}
