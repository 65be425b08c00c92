//! What is kept beside each register and each word of memory, and the records that it refers to.

use std::hash::Hash;

use engine::{Lanes, Operand};
use gpu::HostSite;
use report::Location;
use rustc_hash::FxHashMap;

/// [`SET`], one bit for each byte of a word that was never written, [`GAP`], the number of an [`Unset`] in the
/// [`UnsetHistory`], or a set value's [mark](super::accumulators). Registers hold neither the second nor the third.
pub type UnsetShadow = u32;

pub const SET: UnsetShadow = 0;
/// A word of which no byte was ever written.
pub const FRESH: UnsetShadow = 0b1111;
/// A word of local memory between two variables.
pub const GAP: UnsetShadow = 16;
const FIRST_RECORD: UnsetShadow = 17;
pub const FIRST_MARK: UnsetShadow = 1 << 31;

/// Beyond this many records, further values count as set: a miss is better than memory without bound.
const MOST_RECORDS: usize = 1 << 18;

/// Whether a shadow says no more than which bytes were never written.
#[inline]
pub fn is_plain(shadow: UnsetShadow) -> bool {
    shadow <= FRESH
}

/// The lanes in which any of these registers' shadows is a record.
#[inline]
pub fn unset_lanes(shadows: &[Operand<'_>]) -> Lanes {
    let is_record = |shadow: UnsetShadow| (FIRST_RECORD..FIRST_MARK).contains(&shadow);
    shadows.iter().fold(Lanes::NONE, |lanes, shadow| match *shadow {
        Operand::B32(words) => lanes | Lanes::matching(|lane| is_record(words[lane])),
        _ if is_record(shadow.lane(0) as UnsetShadow) => Lanes::ALL,
        _ => lanes,
    })
}

/// All eight bits of each byte whose bit is set in `bytes`.
pub fn bits_of_bytes(bytes: u32) -> u64 {
    (0..8).filter(|byte| bytes >> byte & 1 != 0).fold(0, |bits, byte| bits | 0xff << (8 * byte))
}

/// A value of which some bits are unset.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unset {
    pub bits: u64,
    pub origin: UnsetOriginId,
    /// The first line that did more than move the bits around.
    pub computed_at: Option<LineId>,
}

impl Unset {
    /// The same history with other bits; none if that leaves none unset.
    pub fn with_bits(self, bits: u64) -> Option<Unset> {
        (bits != 0).then_some(Unset { bits, ..self })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct UnsetOriginId(pub(super) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LineId(pub(super) u32);

/// Where unset bits first entered a register.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct UnsetOrigin {
    pub home: UnsetHome,
    /// The variable, or the pointer through which it was read.
    pub name: Option<String>,
    pub read_at: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UnsetHome {
    /// With the place that first needs it, which tells it from others.
    Register(Option<Location>),
    Local,
    Shared,
    /// With the call that made it.
    Allocation(HostSite),
    /// With notes on the tensor, where the launch knew it.
    Tensor(HostSite, Vec<String>),
    /// A piece of the program's own pool.
    Region(HostSite),
    Heap(HostSite),
    Array(HostSite),
    /// The source of a shuffle.
    AbsentLane,
    /// An invalid load, which was left out. That has been reported, so no use of its value is.
    Omitted,
}

/// Records last as long as the process, since a kernel may copy unset bits to global memory for the next to use.
#[derive(Default)]
pub struct UnsetHistory {
    records: Interned<Unset>,
    origins: Interned<UnsetOrigin>,
    lines: Interned<Option<Location>>,
    /// Whether a value has counted as set for want of a record.
    pub has_overflowed: bool,
}

impl UnsetHistory {
    pub fn shadow(&mut self, unset: Option<Unset>) -> UnsetShadow {
        let Some(unset) = unset else { return SET };
        let has_room = self.records.items.len() < MOST_RECORDS || self.records.numbers.contains_key(&unset);
        self.has_overflowed |= !has_room;
        if has_room { FIRST_RECORD + self.records.number(unset) } else { SET }
    }

    /// None for a shadow that is no record.
    #[inline]
    pub fn record(&self, shadow: UnsetShadow) -> Option<Unset> {
        self.records.items.get(shadow.checked_sub(FIRST_RECORD)? as usize).copied()
    }

    pub fn add_origin(&mut self, origin: UnsetOrigin) -> UnsetOriginId {
        UnsetOriginId(self.origins.number(origin))
    }

    pub fn origin(&self, id: UnsetOriginId) -> &UnsetOrigin {
        &self.origins.items[id.0 as usize]
    }

    pub fn is_omitted(&self, unset: Unset) -> bool {
        self.origin(unset.origin).home == UnsetHome::Omitted
    }

    pub fn add_line(&mut self, line: Option<Location>) -> LineId {
        LineId(self.lines.number(line))
    }

    pub fn line(&self, id: LineId) -> Option<&Location> {
        self.lines.items[id.0 as usize].as_ref()
    }

    /// The shadow of a word after some of its `bytes` are written. The bits of `new` are in place.
    pub fn overwrite(&mut self, old: UnsetShadow, bytes: u32, new: Option<Unset>) -> UnsetShadow {
        let kept = !bits_of_bytes(bytes);
        let merged = match (self.record(old), new) {
            (None, None) => return old & FRESH & !bytes,
            (None, Some(new)) => new.with_bits(new.bits | bits_of_bytes(old & FRESH) & kept),
            (Some(old), None) => old.with_bits(old.bits & kept),
            (Some(old), Some(new)) => new.with_bits(new.bits | old.bits & kept),
        };
        self.shadow(merged)
    }
}

struct Interned<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Interned { items: Vec::new(), numbers: FxHashMap::default() }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    fn number(&mut self, item: T) -> u32 {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_gets_no_record_is_told_of() {
        let mut history = UnsetHistory::default();
        let origin = history.add_origin(UnsetOrigin { home: UnsetHome::Local, name: None, read_at: None });
        let unset = |bits: usize| Some(Unset { bits: bits as u64, origin, computed_at: None });
        assert!((1..=MOST_RECORDS).chain([1]).all(|bits| history.shadow(unset(bits)) != SET));
        assert!(!history.has_overflowed);
        assert_eq!(history.shadow(unset(MOST_RECORDS + 1)), SET);
        assert!(history.has_overflowed);
    }
}
