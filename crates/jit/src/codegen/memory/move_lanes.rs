//! Moves [`Scattered`] lanes, one by one: that is faster than most CPUs' gather instructions.

use engine::WARP;
use ir::Value;

use super::AccessFamily;
use crate::codegen::Translator;
use crate::codegen::text::{PointerName, StackBuffer, Text, Ty, Val};

/// A lane's item is at `data + offsets[lane] * scale`. An inactive lane's can be read, and means nothing.
#[derive(Clone)]
pub struct Scattered {
    pub data: PointerName,
    pub offsets: Val,
    pub are_signed: bool,
    pub scale: u64,
}

impl Scattered {
    /// Finds the item of a lane that is known only at run time.
    pub(super) fn by_lane(&self, text: &mut Text, distance: i64) -> impl Fn(&mut Text, &Val) -> PointerName + use<'_> {
        let offsets = text.spill(&self.offsets);
        move |text, lane| {
            let offset = offsets.read(text, lane);
            self.at(text, &offset, distance)
        }
    }

    /// Like [`Scattered::gather`], for one word at 32-bit offsets. It is more code, and half the time: nothing goes
    /// through the stack.
    pub fn gather_words(&self, text: &mut Text, distance: i64) -> Val {
        let pairs = text.cast("bitcast", &self.offsets, Ty::I64.times(WARP / 2));
        let mut items = Vec::new();
        for pair in 0..WARP / 2 {
            let both = text.extract(&pairs, pair);
            // Without this, LLVM would take each half from the vector by itself.
            let both = text.value(Ty::I64, format_args!("freeze {both}"));
            let halves =
                [text.resize(&both, 32), text.with_constant(if self.are_signed { "ashr" } else { "lshr" }, &both, 32)];
            items.extend(halves.map(|offset| self.at(text, &offset, distance)));
        }
        let parts: Vec<Val> = items.chunks(8).map(|items| text.load_items(items, Ty::I32, 1).remove(0)).collect();
        text.concatenate(&parts)
    }

    pub(super) fn has_words_at_words(&self, family: AccessFamily) -> bool {
        (self.offsets.ty.bits, family.element_bytes, family.count) == (32, 4, 1)
    }

    pub(super) fn at(&self, text: &mut Text, offset: &Val, distance: i64) -> PointerName {
        let offset = text.widen(offset, self.are_signed);
        let offset = text.with_constant("mul", &offset, self.scale);
        let item = text.offset(&self.data, offset.name);
        text.offset(&item, distance)
    }

    /// One vector for each of the `count` elements of an item. Lanes far from the `wanted` ones are left out.
    pub fn gather(&self, text: &mut Text, wanted: &Val, element: Ty, count: u32, distance: i64) -> Vec<Val> {
        const AT_ONCE: u64 = 8;
        let wide = Ty::int(element.bits.max(32));
        let results: Vec<StackBuffer> = (0..count).map(|_| text.buffer(wide)).collect();
        let [below, above] = ["cttz", "ctlz"].map(|zeros| {
            let lanes = text.intrinsic(zeros, &[wanted, &Val::constant(Ty::I1, 1)]);
            text.resize(&lanes, 64)
        });
        let start = text.with_constant("and", &below, !(AT_ONCE - 1));
        let last = text.with_constant("xor", &above, 31);
        let item_of = self.by_lane(text, distance);
        text.repeat([start], |text, [first]| {
            let item = |within| {
                let lane = text.with_constant("add", &first, within);
                item_of(text, &lane)
            };
            let items: Vec<PointerName> = (0..AT_ONCE).map(item).collect();
            for (result, part) in results.iter().zip(text.load_items(&items, element, count as usize)) {
                let part = text.resize(&part, wide.bits);
                result.write(text, &first, &part);
            }
            let next = text.with_constant("add", &first, AT_ONCE);
            (text.compare("ule", &next, &last), [next])
        });
        results.iter().map(|result| result.read_all(text)).collect()
    }
}

impl Translator<'_> {
    pub(super) fn scatter(&mut self, family: AccessFamily, lanes: &Scattered, distance: i64, values: &[Value]) {
        let values = self.read_all(values);
        let readers: Vec<_> = values.iter().map(|value| self.text.lane_reader(value)).collect();
        let item_of = lanes.by_lane(self.text, distance);
        let active = self.partial_lanes();
        self.text.for_each_lane(active.as_ref(), Val::constant(Ty::I1, 0), |text, lane, nothing| {
            let item = item_of(text, lane);
            for (position, reader) in (0..).zip(&readers) {
                let one = reader.read(text, lane);
                let one = text.resize(&one, family.element().bits);
                text.store(&one, &item, position * family.element_bytes);
            }
            nothing
        });
    }
}
