//! The keys that keep a family in bounds. The engine prepares most of them: see [`BoundsGuard`].

use std::mem::offset_of;
use std::ops::{Range, RangeInclusive};

use engine::AccessKind;
use engine::native::{self, BoundsGuard, GuardKey, Guards, WarpHeader, layout};
use ir::{Space, Stride};
use rustc_hash::FxHashMap;

use super::AccessFamily;
use crate::codegen::Translator;
use crate::codegen::text::{PointerName, Text, Ty, Val};

#[derive(Default)]
pub struct GuardTable {
    guards: Guards,
    numbers: FxHashMap<BoundsGuard, usize>,
}

impl GuardTable {
    pub fn finish(self) -> Guards {
        self.guards
    }
}

/// A [`native::Clearance`] as the code holds it, in the width of its keys.
pub struct Cleared {
    pub first: Val,
    pub count: Val,
    pub data: PointerName,
    /// The bytes from one key's item to the next one's.
    pub scale: u64,
}

/// Of the indices from one base. The fields are as in [`native::Clearance`].
pub struct IndexBounds {
    pub clearance: Cleared,
    pub origin: PointerName,
    /// It has a sign, and may be negative where none pass.
    pub from_zero: Val,
}

impl Cleared {
    fn load(text: &mut Text, place: usize, ty: Ty) -> Cleared {
        let mut load = |ty, field| text.load(ty, "%clearances", place + field);
        Cleared {
            first: load(ty, offset_of!(native::Clearance, first)),
            count: load(ty, offset_of!(native::Clearance, count)),
            data: load(Ty::PTR, offset_of!(native::Clearance, data)).name,
            scale: 1,
        }
    }

    /// Whether a key passes, and the first byte that it reaches.
    pub fn admit(&self, text: &mut Text, key: &Val) -> (Val, PointerName) {
        let distance = text.binary("sub", key, &self.first);
        let passes = text.compare("ult", &distance, &self.count);
        let distance = text.resize(&distance, 64);
        let bytes = text.with_constant("mul", &distance, self.scale);
        (passes, text.offset(&self.data, bytes.name))
    }
}

impl Translator<'_> {
    /// The bytes that one lane's accesses touch, counted from its address.
    pub(super) fn reach(&self, family: AccessFamily) -> Range<i64> {
        let offsets = &self.families[&family].offsets;
        i64::from(*offsets.start())..i64::from(*offsets.end()) + i64::from(family.bytes())
    }

    /// For a family whose index can be its key, and needs no test of alignment then.
    pub(super) fn clear_indices(
        &mut self,
        family: AccessFamily,
        reach: Range<i64>,
        allowed: RangeInclusive<i64>,
    ) -> Option<IndexBounds> {
        let (_, stride) = family.index.filter(|(_, stride)| stride.bytes > 0 && stride.bytes % family.bytes() == 0)?;
        if family.space.window().is_some() || !self.listing.lasts_the_launch(self.segment.function, family.address) {
            return None;
        }
        let key = GuardKey::Index { base: self.slot(family.address), stride, alignment: family.bytes(), allowed };
        let place = self.guard(family, reach, key);
        Some(IndexBounds {
            clearance: Cleared { scale: stride.bytes.into(), ..Cleared::load(self.text, place, Ty::I32) },
            origin: self.text.load(Ty::PTR, "%clearances", place + offset_of!(native::Clearance, origin)).name,
            from_zero: self.text.load(Ty::I64, "%clearances", place + offset_of!(native::Clearance, from_zero)),
        })
    }

    /// The same for a uniform base that changes during the launch, worked out by the code itself. That leaves the
    /// segment unless the base is aligned and some index passes.
    pub(super) fn clear_indices_from_base(&mut self, family: AccessFamily) -> Option<IndexBounds> {
        /// A base that lies further from its region could make the arithmetic wrap.
        const FARTHEST: u64 = 1 << 60;
        let (_, Stride { signed, bytes }) = family.index?;
        if family.space.window().is_some() || !bytes.is_power_of_two() || bytes < family.bytes() {
            return None;
        }
        let base = self.read(family.address).as_uniform()?.clone();
        let addresses = self.clear_addresses(family, self.reach(family));
        let text = &mut *self.text;
        let shift = u64::from(bytes.ilog2());
        let number = |number: i32| Val::constant(Ty::I64, number as u64);
        // The addresses that pass, counted from the base.
        let start = text.binary("sub", &addresses.first, &base);
        let end = text.binary("add", &start, &addresses.count);
        // The same in indices, as far as those go.
        let [least, beyond] = [(&start, "smax", if signed { i32::MIN } else { 0 }), (&end, "smin", i32::MAX)].map(
            |(distance, clamp, bound)| {
                let rounded_up = text.with_constant("add", distance, u64::from(bytes) - 1);
                let index = text.with_constant("ashr", &rounded_up, shift);
                text.intrinsic(clamp, &[&index, &number(bound)])
            },
        );
        let count = text.binary("sub", &beyond, &least);
        let reached = text.with_constant("shl", &least, shift);
        let skipped = text.binary("sub", &reached, &start);
        let shifted = text.with_constant("add", &start, FARTHEST);
        let mut conditions =
            vec![text.compare_constant("sgt", &count, 0), text.compare_constant("ult", &shifted, 2 * FARTHEST)];
        let first = text.resize(&least, 32);
        let count = text.resize(&count, 32);
        let data = text.offset(&addresses.data, skipped.name);
        let origin = text.binary("sub", &number(0), &start);
        let has_zero = text.compare_constant("sle", &least, 0);
        let origin = text.offset(&addresses.data, origin.name);
        let from_zero = text.select(&has_zero, &beyond, &number(0));
        let lowest = text.with_constant("add", &base, family.misalignment as u64);
        conditions.push(self.is_aligned(family, &lowest));
        self.require(conditions);
        Some(IndexBounds { clearance: Cleared { first, count, data, scale: bytes.into() }, origin, from_zero })
    }

    /// Offsets in shared and local memory have 32 bits.
    pub(super) fn clear_addresses(&mut self, family: AccessFamily, reach: Range<i64>) -> Cleared {
        let mut first = Val::constant(Ty::I32, reach.start.wrapping_neg() as u64);
        match family.space {
            Space::Local => {
                let text = &mut *self.text;
                let bytes = text.load(Ty::I32, "%machine", layout::LOCAL_BYTES);
                let spanned = reach.end - reach.start;
                let beyond = Val::constant(Ty::I32, (spanned - 1).min(u32::MAX.into()) as u64);
                let data = text.load(Ty::PTR, "%warp", offset_of!(WarpHeader, local)).name;
                Cleared { first, count: text.intrinsic("usub.sat", &[&bytes, &beyond]), data, scale: 1 }
            }
            Space::Shared => {
                let data = self.text.load(Ty::PTR, "%machine", layout::SHARED_DATA).name;
                if self.listing.has_ranks() {
                    let start = self.text.load(Ty::I32, "%machine", layout::SHARED_START);
                    first = self.text.binary("add", &start, &first);
                }
                let place = self.guard(family, reach, GuardKey::Address);
                Cleared { first, data, ..Cleared::load(self.text, place, Ty::I32) }
            }
            _ => {
                let place = self.guard(family, reach, GuardKey::Address);
                Cleared::load(self.text, place, Ty::I64)
            }
        }
    }

    /// Gives the offset of its clearance from `%clearances`.
    fn guard(&mut self, family: AccessFamily, reach: Range<i64>, key: GuardKey) -> usize {
        let memo = (family.space != Space::Shared).then(|| self.listing.memo(self.segment.function, family.address));
        let guard = BoundsGuard { memo, writes: family.kind != AccessKind::Load, reach, key };
        let GuardTable { guards, numbers } = &mut *self.guards;
        *numbers.entry(guard).or_insert_with_key(|guard| guards.add(guard.clone())) * size_of::<native::Clearance>()
    }

    /// Whether the analysis spares the test of alignment.
    pub(super) fn is_proved_aligned(&self, family: AccessFamily) -> bool {
        let residue = self.facts.low_bits[family.address].modulo(family.bytes()).filter(|_| family.index.is_none());
        residue.is_some_and(|residue| (residue + family.misalignment as u32).is_multiple_of(family.bytes()))
    }

    /// Whether a number, or each lane of a vector, is a multiple of the size of the family's accesses.
    pub(super) fn is_aligned(&mut self, family: AccessFamily, bytes: &Val) -> Val {
        let excess = self.text.with_constant("and", bytes, u64::from(family.bytes()) - 1);
        self.text.is_all_zero(&excess)
    }
}
