//! The marks of the bytes of a cluster's shared and local memory.

use engine::At;
use ir::Space;
use ir::cluster::{offset_of, rank_of};
use rustc_hash::FxHashMap;

use super::marks::MarkId;

/// No memory on the chip is this large, and addresses have not been checked yet.
const MOST_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct OwningThread {
    rank: u32,
    /// None for shared memory.
    thread: Option<u32>,
}

/// A byte of shared or local memory.
#[derive(Clone, Copy)]
pub struct OnChipByte {
    owner: OwningThread,
    offset: usize,
}

impl OnChipByte {
    /// None for an address in any other space.
    pub fn of(space: Space, at: &At, lane: usize, address: u64) -> Option<OnChipByte> {
        let owner = OwningThread { rank: at.rank, thread: Some(at.thread(lane).thread) };
        match space {
            Space::Shared => Some(OnChipByte::shared(address as u32)),
            Space::Local => Some(OnChipByte { owner, offset: address as u32 as usize }),
            _ => None,
        }
    }

    pub fn shared(address: u32) -> OnChipByte {
        OnChipByte { owner: OwningThread { rank: rank_of(address), thread: None }, offset: offset_of(address) as usize }
    }
}

/// Each memory is there as far as its last byte that was ever marked.
#[derive(Default)]
pub struct OnChipMarks(FxHashMap<OwningThread, Vec<MarkId>>);

impl OnChipMarks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn read(&self, place: OnChipByte, marks: &mut [MarkId]) {
        let known = self.0.get(&place.owner).and_then(|all| all.get(place.offset..)).unwrap_or_default();
        let length = known.len().min(marks.len());
        marks[..length].copy_from_slice(&known[..length]);
        marks[length..].fill(0);
    }

    pub fn write(&mut self, place: OnChipByte, marks: &[MarkId]) {
        let end = place.offset + marks.len();
        if end <= MOST_BYTES && marks.iter().any(|&mark| mark != 0) {
            let all = self.0.entry(place.owner).or_default();
            all.resize(all.len().max(end), 0);
        }
        let known = self.0.get_mut(&place.owner).and_then(|all| all.get_mut(place.offset..)).unwrap_or_default();
        let length = known.len().min(marks.len());
        known[..length].copy_from_slice(&marks[..length]);
    }
}
