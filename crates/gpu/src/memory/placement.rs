//! Chooses the address of each new allocation.
//!
//! Device addresses come from a range that Linux does not hand out. Nothing is mapped there, so the host faults on
//! them, they cost nothing under `ulimit -v`, and they are the same in every run. Allocations lie far apart, so that a
//! stray index lands in a gap.

use std::collections::BTreeMap;
use std::ops::Range;

use super::space::AllocationEntry;
use super::storage::{Storage, page_size};
use super::{ALIGNMENT, MemoryKind};

const DEVICE_ADDRESSES: Range<u64> = 0x3800_0000_0000..0x4800_0000_0000;
const HOST_VISIBLE_ADDRESSES: Range<u64> = 0x4800_0000_0000..0x5000_0000_0000;
pub(super) const WIDEST_GAP: u64 = 1 << 30;
/// Linux allows some 65,000 mappings. Beyond this many, host-visible allocations touch, so that their mappings merge.
const MOST_SEPARATE_MAPPINGS: usize = 12_000;
/// How far to move on when host-visible addresses are taken, as by another platform of the same process.
const NEIGHBOURHOOD: u64 = 32 << 30;

/// The allocations that a new one must keep clear of, by address.
type Taken = BTreeMap<u64, AllocationEntry>;

/// Whether the address lies in one of the ranges that allocations come from, where the program has nothing of its own.
pub(crate) fn is_ours(address: u64) -> bool {
    DEVICE_ADDRESSES.contains(&address) || HOST_VISIBLE_ADDRESSES.contains(&address)
}

pub(super) struct Placement {
    device: Arena,
    host_visible: Arena,
    /// The system gave no place in the whole host-visible range, so there is no use in searching it again.
    host_visible_is_taken: bool,
    mappings: usize,
    pub has_gone_round: bool,
}

impl Placement {
    pub fn new() -> Placement {
        let [device, host_visible] = [DEVICE_ADDRESSES, HOST_VISIBLE_ADDRESSES].map(Arena::new);
        Placement { device, host_visible, host_visible_is_taken: false, mappings: 0, has_gone_round: false }
    }

    pub fn device_address(&mut self, taken: &Taken, length: u64, alignment: u64) -> Option<u64> {
        let address = self.device.find_room(taken, length, gap(taken), alignment)?;
        self.has_gone_round |= address < self.device.next;
        self.device.next = address + length;
        Some(address)
    }

    /// Anywhere will do as a last resort, but only in our own range can a stray pointer be traced.
    pub fn map_host_visible(&mut self, taken: &Taken, length: u64, protectable: bool) -> Option<(Storage, u64)> {
        let separate = self.mappings < MOST_SEPARATE_MAPPINGS;
        let gap = if separate { gap(taken) } else { 0 };
        let mut attempts = (HOST_VISIBLE_ADDRESSES.end - HOST_VISIBLE_ADDRESSES.start) / NEIGHBOURHOOD;
        loop {
            let wanted = self.host_visible.find_room(taken, length, gap, page_size() as u64)?;
            let (storage, address) = Storage::host_visible(wanted, length as usize, protectable && separate)?;
            self.has_gone_round |= wanted < self.host_visible.next;
            self.host_visible.next = wanted + length;
            if address == wanted || self.host_visible_is_taken {
                self.mappings += 1;
                return Some((storage, address));
            }
            self.host_visible.next += NEIGHBOURHOOD;
            attempts -= 1;
            self.host_visible_is_taken = attempts == 0;
        }
    }

    /// The storage of an allocation of this kind has gone.
    pub fn vacate(&mut self, kind: MemoryKind) {
        self.mappings -= usize::from(kind.is_host_visible() && kind != MemoryKind::Registered);
    }
}

/// Whether a device allocation may lie at these addresses, which the program has chosen. It may take the place of one
/// that was freed there.
pub(super) fn is_vacant(taken: &Taken, addresses: Range<u64>) -> bool {
    if !DEVICE_ADDRESSES.contains(&addresses.start) || !DEVICE_ADDRESSES.contains(&addresses.end) {
        return false;
    }
    let mut neighbours = taken.range(..=addresses.end).rev().take_while(|(_, entry)| entry.end() >= addresses.start);
    neighbours.all(|(start, entry)| *start == addresses.start && entry.backed().is_none())
}

/// Narrows as allocations grow many, so that millions still fit.
fn gap(taken: &Taken) -> u64 {
    let share = (DEVICE_ADDRESSES.end - DEVICE_ADDRESSES.start) / 64 / (taken.len() as u64 + 1);
    1 << share.clamp(ALIGNMENT, WIDEST_GAP).ilog2()
}

/// A range that is handed out from its start to its end, and then from its start again.
struct Arena {
    addresses: Range<u64>,
    next: u64,
}

impl Arena {
    fn new(addresses: Range<u64>) -> Arena {
        Arena { next: addresses.start, addresses }
    }

    /// The next place with `gap` free bytes on each side, going round once at most.
    fn find_room(&self, taken: &Taken, length: u64, gap: u64, alignment: u64) -> Option<u64> {
        [self.next, self.addresses.start].into_iter().find_map(|mut from| {
            loop {
                let start = (from + gap).next_multiple_of(alignment.max(gap.min(2 << 20)));
                let end = start.checked_add(length)?.checked_add(gap).filter(|end| *end <= self.addresses.end)?;
                match taken.range(..end).next_back().filter(|(_, entry)| entry.end() + gap > start) {
                    Some((_, obstacle)) => from = obstacle.end(),
                    None => return Some(start),
                }
            }
        })
    }
}

#[cfg(test)]
impl Placement {
    /// As after very many allocations.
    pub fn skip_to_the_end(&mut self) {
        self.device.next = DEVICE_ADDRESSES.end - 4096;
    }
}
