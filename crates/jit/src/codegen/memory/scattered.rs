//! Accesses whose lanes lie anywhere in one region. They are tested as a vector, and carried out one by one: that is
//! faster than most CPUs' gather instructions.

use engine::WARP;
use ir::{Space, Value};

use super::{Family, Region};
use crate::codegen::Segment;
use crate::codegen::text::{Buffer, Pointer, Text, Ty, Val};

/// A lane's item is at `data + offsets[lane] * scale`. An inactive lane's can be read, and means nothing.
#[derive(Clone)]
pub struct Scattered {
    pub data: Pointer,
    pub offsets: Val,
    pub scale: u64,
}

impl Scattered {
    /// Finds the item of a lane that is known only at run time.
    pub(super) fn by_lane(&self, text: &mut Text, distance: i64) -> impl Fn(&mut Text, &Val) -> Pointer + use<'_> {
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
            let halves = [text.with_constant("and", &both, u32::MAX.into()), text.with_constant("lshr", &both, 32)];
            items.extend(halves.map(|offset| self.at(text, &offset, distance)));
        }
        let parts: Vec<Val> = items.chunks(8).map(|items| text.load_items(items, Ty::I32, 1).remove(0)).collect();
        text.concatenate(&parts)
    }

    pub(super) fn has_words_at_words(&self, family: Family) -> bool {
        (self.offsets.ty.bits, family.element_bytes, family.count) == (32, 4, 1)
    }

    fn at(&self, text: &mut Text, offset: &Val, distance: i64) -> Pointer {
        let offset = text.resize(offset, 64);
        let offset = text.with_constant("mul", &offset, self.scale);
        let item = text.offset(&self.data, offset.name);
        text.offset(&item, distance)
    }

    /// One vector for each of the `count` elements of an item. Lanes far from the `wanted` ones are left out.
    pub fn gather(&self, text: &mut Text, wanted: &Val, element: Ty, count: u32, distance: i64) -> Vec<Val> {
        const AT_ONCE: u64 = 8;
        let wide = Ty::int(element.bits.max(32));
        let results: Vec<Buffer> = (0..count).map(|_| text.buffer(wide)).collect();
        let [below, above] = ["cttz", "ctlz"].map(|zeros| {
            let lanes = text.intrinsic(zeros, &[wanted, &Val::constant(Ty::I1, 1)]);
            text.resize(&lanes, 64)
        });
        let (start, last) = (text.with_constant("and", &below, !(AT_ONCE - 1)), text.with_constant("xor", &above, 31));
        let item_of = self.by_lane(text, distance);
        text.repeat([start], |text, [first]| {
            let item = |within| {
                let lane = text.with_constant("add", &first, within);
                item_of(text, &lane)
            };
            let items: Vec<Pointer> = (0..AT_ONCE).map(item).collect();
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

impl Segment<'_> {
    pub(super) fn locate_lanes(&mut self, family: Family, region: &Region) -> Scattered {
        let (least, base) = (self.least_offset(family), self.read(family.address));
        if let (Some((index, stride)), Some(base), None) = (family.index, base.as_uniform(), family.space.window())
            && stride.bytes.is_power_of_two()
            && stride.bytes >= family.bytes()
        {
            let indices = self.read_lanes(index);
            return self.locate_indices(family, region, base, indices, stride.bytes.into());
        }
        let mut addresses = base.lanes(self.text);
        if let Some((index, stride)) = family.index {
            let indices = self.read_lanes(index);
            addresses = self.text.index(&addresses, &indices, stride);
        }
        let (active, text) = (self.active_lanes(), &mut *self.text);
        let bits = if family.space.window().is_some() { 32 } else { 64 };
        let shift = text.binary("sub", &Val::constant(Ty::I64, least), &region.start);
        let limit = text.intrinsic("smax", &[&region.limit, &Val::constant(Ty::I64, 0)]);
        let [addresses, shift, limit] = [addresses, shift, limit].map(|value| {
            let narrow = text.resize(&value, bits);
            text.splat(&narrow, WARP)
        });
        let offsets = text.binary("add", &addresses, &shift);
        let mut offsets = text.select(&active, &offsets, &Val::constant(offsets.ty, 0));
        let is_outside = text.compare("uge", &offsets, &limit);
        let (outside, excess) = (
            text.cast("sext", &is_outside, offsets.ty),
            text.with_constant("and", &offsets, (family.bytes() - 1).into()),
        );
        let faults = text.binary("or", &outside, &excess);
        // An offset is as aligned as its address if the region's start is.
        let of_start = text.with_constant("and", &region.start, (family.bytes() - 1).into());
        let conditions = vec![text.is_all_zero(&faults), text.compare_constant("eq", &of_start, 0)];
        self.require(conditions);

        let text = &mut *self.text;
        if family.space == Space::Local {
            let (word, byte) = (text.with_constant("and", &offsets, !3), text.with_constant("and", &offsets, 3));
            let row = text.with_constant("mul", &word, WARP as u64);
            let within = text.binary("add", &byte, &Val::constants(offsets.ty, |lane| 4 * lane as u64));
            offsets = text.binary("add", &row, &within);
        }
        Scattered { data: region.data.clone(), offsets, scale: 1 }
    }

    /// Turns the region into a number of items from the base on, so that no lane needs a 64-bit address. An index that
    /// goes back from its base is left to the interpreter.
    fn locate_indices(&mut self, family: Family, region: &Region, base: &Val, indices: Val, scale: u64) -> Scattered {
        /// So few that an index means the same with a sign and without.
        const MOST_ITEMS: u64 = 1 << 30;
        // A negative offset goes to the indices, since the base is mostly the region's start.
        let least = self.least_offset(family) as i64;
        let bias = least.div_euclid(scale as i64).clamp(-(MOST_ITEMS as i64), 0);
        let (active, text) = (self.active_lanes(), &mut *self.text);
        let origin = text.with_constant("add", base, (least - bias * scale as i64) as u64);
        let skipped = text.binary("sub", &origin, &region.start);
        let room = text.binary("sub", &region.limit, &skipped);
        let last = text.with_constant("sub", &room, 1);
        let last = text.with_constant("lshr", &last, scale.ilog2().into());
        let last = text.intrinsic("umin", &[&last, &Val::constant(Ty::I64, MOST_ITEMS - 1)]);
        let last = text.resize(&last, 32);
        let last = text.splat(&last, WARP / 4);

        let offsets = text.with_constant("add", &indices, bias as u64);
        let offsets = text.select(&active, &offsets, &Val::constant(offsets.ty, 0));
        let greatest = [WARP / 2, WARP / 4].into_iter().fold(offsets.clone(), |lanes, half| {
            let [low, high] = [0, half].map(|first| text.shuffle(&lanes, &lanes, half, |lane| first + lane));
            text.intrinsic("umax", &[&low, &high])
        });
        let clamped = text.intrinsic("umin", &[&greatest, &last]);
        let (faults, excess) =
            (text.binary("xor", &clamped, &greatest), text.with_constant("and", &origin, (family.bytes() - 1).into()));
        let conditions = vec![
            text.is_all_zero(&faults),
            text.compare_constant("sge", &skipped, 0),
            text.compare("slt", &skipped, &region.limit),
            text.compare_constant("eq", &excess, 0),
        ];
        self.require(conditions);
        Scattered { data: self.text.offset(&region.data, skipped.name), offsets, scale }
    }

    pub(super) fn scatter(&mut self, family: Family, lanes: &Scattered, distance: i64, values: &[Value]) {
        let values = self.read_all(values);
        let readers: Vec<_> = values.iter().map(|value| self.text.lane_reader(value)).collect();
        let item_of = lanes.by_lane(self.text, distance);
        self.text.for_each_lane(&self.active, Val::constant(Ty::I1, 0), |text, lane, nothing| {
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
