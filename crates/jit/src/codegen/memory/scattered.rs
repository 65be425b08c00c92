//! Accesses whose lanes lie anywhere in one region. They are tested as a vector, and carried out one by one: that is
//! faster than most CPUs' gather instructions.

use engine::WARP;
use ir::{Space, Stride, Value};

use super::{Family, Region};
use crate::codegen::Segment;
use crate::codegen::text::{Buffer, Pointer, Text, Ty, Val};

/// A lane's item is at `data + offsets[lane] * scale`. An inactive lane's can be read, and means nothing.
#[derive(Clone)]
pub struct Scattered {
    pub data: Pointer,
    pub offsets: Buffer,
    pub scale: u64,
}

impl Scattered {
    pub(super) fn item(&self, text: &mut Text, lane: &Val, distance: i64) -> Pointer {
        let offset = self.offsets.read(text, lane);
        let offset = text.resize(&offset, 64);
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
        text.repeat([start], |text, [first]| {
            let item = |within| {
                let lane = text.with_constant("add", &first, within);
                self.item(text, &lane, distance)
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
            let (indices, origin) = (self.read_lanes(index), self.text.with_constant("add", base, least));
            return self.locate_indices(family, region, &origin, &indices, stride);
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
        Scattered { data: region.data.clone(), offsets: text.spill(&offsets), scale: 1 }
    }

    /// Turns the region into a range of indices, so that no lane needs a 64-bit address.
    fn locate_indices(
        &mut self,
        family: Family,
        region: &Region,
        origin: &Val,
        indices: &Val,
        stride: Stride,
    ) -> Scattered {
        const FAR: u64 = 1 << 60;
        let (active, text) = (self.active_lanes(), &mut *self.text);
        let (least, beyond) = if stride.signed { (i64::from(i32::MIN), 1 << 31) } else { (0, 1i64 << 32) };
        let to_start = text.binary("sub", &region.start, origin);
        let to_limit = text.binary("add", &to_start, &region.limit);
        let [first, end] = [(&to_start, "smax", least), (&to_limit, "smin", beyond)].map(|(distance, clamp, bound)| {
            let rounded_up = text.with_constant("add", distance, u64::from(stride.bytes) - 1);
            let index = text.with_constant("ashr", &rounded_up, stride.bytes.ilog2().into());
            text.intrinsic(clamp, &[&index, &Val::constant(Ty::I64, bound as u64)])
        });
        let span = text.binary("sub", &end, &first);
        let last = text.with_constant("sub", &span, 1);
        let [first_index, last] = [&first, &last].map(|index| {
            let narrow = text.resize(index, 32);
            text.splat(&narrow, WARP)
        });
        let offsets = text.binary("sub", indices, &first_index);
        let offsets = text.select(&active, &offsets, &Val::constant(offsets.ty, 0));
        let clamped = text.intrinsic("umin", &[&offsets, &last]);
        let faults = text.binary("xor", &clamped, &offsets);
        let (nearness, excess) =
            (text.with_constant("add", &to_start, FAR), text.with_constant("and", origin, (family.bytes() - 1).into()));
        let conditions = vec![
            text.is_all_zero(&faults),
            text.compare_constant("sgt", &span, 0),
            text.compare_constant("ult", &nearness, 2 * FAR),
            text.compare_constant("eq", &excess, 0),
        ];
        self.require(conditions);

        let text = &mut *self.text;
        let skipped = text.with_constant("mul", &first, stride.bytes.into());
        let distance = text.binary("sub", &skipped, &to_start);
        Scattered {
            data: text.offset(&region.data, distance.name),
            offsets: text.spill(&offsets),
            scale: stride.bytes.into(),
        }
    }

    pub(super) fn scatter(&mut self, family: Family, lanes: &Scattered, distance: i64, values: &[Value]) {
        let values = self.read_all(values);
        let readers: Vec<_> = values.iter().map(|value| self.text.lane_reader(value)).collect();
        self.text.for_each_lane(&self.active, Val::constant(Ty::I1, 0), |text, lane, nothing| {
            let item = lanes.item(text, lane, distance);
            for (position, reader) in (0..).zip(&readers) {
                let one = reader.read(text, lane);
                let one = text.resize(&one, family.element().bits);
                text.store(&one, &item, position * family.element_bytes);
            }
            nothing
        });
    }
}
