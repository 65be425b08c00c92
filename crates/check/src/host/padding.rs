//! Tells the padding of structs from elements that were skipped. Memory has no types, so this goes by the looks of the
//! holes, and of the stores that left them.

use std::ops::Range;

use ir::MemoryAccess;

/// A pattern with a longer period is rows of an image rather than structs.
const LARGEST_PERIOD: u64 = 128;
/// That of `float4`. A hole of this size is more likely a whole element than the work of a larger `alignas`.
const WIDEST_ALIGNMENT: u64 = 16;

/// What the stores to an allocation say of its type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Stores {
    widest_element: u8,
    /// An element of an array is reached by an index, and a member of a struct by a constant offset. This is where the
    /// furthest store with such an offset ends, or 0.
    members_end: u32,
}

impl Stores {
    /// For memory that no kernel has written, whose members are taken to need 8 bytes' alignment.
    pub const UNKNOWN: Stores = Stores { widest_element: 8, members_end: 0 };
    pub const TEXELS: Stores = Stores { widest_element: 1, members_end: 0 };

    /// For an array of numbers, each of this size.
    pub fn of_elements(bytes: u64) -> Stores {
        Stores { widest_element: bytes as u8, members_end: 0 }
    }

    #[inline]
    pub fn of(access: &MemoryAccess) -> Stores {
        let members_end = if access.offset > 0 { access.offset as u32 + access.bytes() } else { 0 };
        Stores { widest_element: access.element_bytes, members_end }
    }

    pub fn add(&mut self, other: Stores) {
        self.widest_element = self.widest_element.max(other.widest_element);
        self.members_end = self.members_end.max(other.members_end);
    }
}

/// Whether the `holes` of some bytes, which are in order and lie apart, are all padding.
pub fn is_padding(holes: &[Range<u64>], all: &Range<u64>, stores: Stores) -> bool {
    if holes.iter().all(|hole| length(hole) < stores.widest_element.into() && hole.start > all.start) {
        return true;
    }
    let mut sizes = (2..=LARGEST_PERIOD).chain([length(all)]).filter(|size| length(all).is_multiple_of(*size));
    sizes.any(|size| {
        let first = all.start..all.start + size;
        let count = length(all) / size;
        let own = &holes[..holes.partition_point(|hole| hole.start < first.end)];
        let is_minor = count > 1 && 2 * own.iter().map(length).sum::<u64>() < size;
        let repeats = || holes.iter().zip(&holes[own.len()..]).all(|(a, b)| (a.start + size..a.end + size) == *b);
        holes.len() == own.len() * count as usize && (is_minor || is_padded_struct(&first, own, stores)) && repeats()
    })
}

/// Whether all that is written can have been written as members, and each hole only rounds up to an alignment.
fn is_padded_struct(whole: &Range<u64>, holes: &[Range<u64>], stores: Stores) -> bool {
    let written_end = holes.last().filter(|last| last.end == whole.end).map_or(whole.end, |last| last.start);
    let rounds_up = |hole: &Range<u64>| {
        let alignment = (length(hole) + 1).next_power_of_two();
        let is_aligned = |end: u64| (end - whole.start).is_multiple_of(alignment);
        hole.start > whole.start && alignment <= WIDEST_ALIGNMENT && is_aligned(hole.end) && is_aligned(whole.end)
    };
    written_end - whole.start <= stores.members_end.into() && holes.iter().all(rounds_up)
}

fn length(bytes: &Range<u64>) -> u64 {
    bytes.end - bytes.start
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `count` pieces of `size` bytes, each with these holes, after 4-byte stores whose members end at `members_end`.
    fn are_padded(count: u64, size: u64, holes: &[(u64, u64)], members_end: u32) -> bool {
        let all = 512..512 + count * size;
        let each = |at: u64| holes.iter().map(move |(start, end)| at + start..at + end);
        let holes: Vec<_> = all.clone().step_by(size as usize).flat_map(each).collect();
        is_padding(&holes, &all, Stores { widest_element: 4, members_end })
    }

    #[test]
    fn the_padding_of_structs_is_no_element() {
        for count in [1, 60] {
            assert!(are_padded(count, 16, &[], 0));
            assert!(are_padded(count, 8, &[(1, 4)], 0), "a char and an int");
            assert!(are_padded(count, 16, &[(12, 16)], 12), "three floats, aligned to 16");
            assert!(are_padded(count, 32, &[(20, 32)], 20), "a float4 and a float");
            assert!(are_padded(count, 48, &[(4, 16), (36, 48)], 36), "a float4 between two floats");
        }
        assert!(are_padded(1, 336, &[(324, 336)], 324), "twenty float4 and a float");
        assert!(are_padded(60, 16, &[(12, 16)], 0), "an array of three floats, aligned to 16");
    }

    #[test]
    fn skipped_elements_are() {
        assert!(!are_padded(1, 960, &[(956, 960)], 0), "the last");
        assert!(!are_padded(1, 16, &[(12, 16)], 0), "the last of four");
        assert!(!are_padded(120, 8, &[(4, 8)], 0), "every other");
        assert!(!are_padded(4, 240, &[(236, 240)], 0), "the last column");
        assert!(!are_padded(1, 960, &[(0, 960)], 12), "all");
        assert!(!are_padded(1, 64, &[(56, 64)], 8), "the last of eight float2");
        assert!(!are_padded(1, 64, &[(12, 64)], 12), "all structs but the first");
        assert!(!are_padded(1, 12, &[(8, 12)], 8), "the third of three members");
        assert!(!are_padded(1, 16, &[(0, 4)], 16), "the first member");
    }
}
