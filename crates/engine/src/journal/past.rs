//! Global memory as it was before a launch, for running that again while the real memory stays as it is.

use std::collections::hash_map::Entry;
use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::Originals;
use crate::sync::lock;
use crate::{Region, RegionKind};

/// A region's bytes must be congruent to its addresses modulo this.
const ALIGNMENT: usize = 16;

/// A region that the launch has written is copied when it is first asked for. Any other is handed out as it is, and
/// cannot be written.
pub struct PastMemory<'a> {
    originals: &'a Originals,
    copies: Mutex<RegionCopies>,
}

struct RegionCopies {
    /// By their first address. None for a region that needs none.
    all: FxHashMap<u64, Option<Vec<u8>>>,
    bytes_left: u64,
}

impl<'a> PastMemory<'a> {
    /// It copies at most so many bytes.
    pub fn new(originals: &'a Originals, most_bytes: u64) -> PastMemory<'a> {
        PastMemory { originals, copies: Mutex::new(RegionCopies { all: FxHashMap::default(), bytes_left: most_bytes }) }
    }

    /// What stands for a region of the launch, for as long as this lives. None if there is no room for it.
    pub fn region(&self, present: Region) -> Option<Region> {
        let RegionCopies { all, bytes_left } = &mut *lock(&self.copies);
        let copy = match all.entry(present.start) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) if !self.originals.has_any_of(present) => place.insert(None),
            Entry::Vacant(place) => {
                *bytes_left = bytes_left.checked_sub(present.bytes)?;
                place.insert(Some(self.copy(present)?))
            }
        };
        let Some(copy) = copy else { return Some(Region { kind: RegionKind::Constant, ..present }) };
        let padding = padding(copy, present);
        let bytes = present.bytes.min((copy.len() - padding) as u64);
        Some(Region { bytes, data: copy.as_mut_ptr().wrapping_add(padding), kind: RegionKind::Global, ..present })
    }

    fn copy(&self, present: Region) -> Option<Vec<u8>> {
        let mut copy = Vec::new();
        copy.try_reserve_exact(present.bytes as usize + ALIGNMENT).ok()?;
        let padding = padding(&copy, present);
        copy.resize(padding, 0);
        // SAFETY: a region's bytes are valid until its launch ends.
        copy.extend_from_slice(unsafe { std::slice::from_raw_parts(present.data, present.bytes as usize) });
        self.originals.lay_over(present, &mut copy[padding..]);
        Some(copy)
    }
}

/// The bytes to skip at the start of a copy.
fn padding(copy: &[u8], region: Region) -> usize {
    (region.start as usize).wrapping_sub(copy.as_ptr() as usize) % ALIGNMENT
}
