//! A replay's private global memory. It can go back to the last checkpoint, or to the start of the launch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use engine::{Region, RegionKind, Thread};
use fixedbitset::FixedBitSet;
use gpu::{KeptLaunch, Original};
use inspect::ReadResult;
use rustc_hash::FxHashMap;

const PAGE: usize = 1024;
/// How many bytes one word of flags tells of.
const FLAGS: usize = fixedbitset::Block::BITS as usize;
/// A region's bytes must be congruent to its addresses modulo this.
const ALIGNMENT: usize = size_of::<u128>();
/// Where `malloc` in a replay takes its blocks: above any address of the host's, and below the windows.
const HEAP: u64 = 0x8000 << 32;
const HEAP_BYTES: u64 = 1 << 31;
const HEAP_GAP: u64 = 256;

pub struct ReplayMemory {
    launch: Arc<KeptLaunch>,
    /// By their first address.
    buffers: BTreeMap<u64, ReplayBuffer>,
    /// The pages that have been written since the checkpoint, as they were then.
    journal: Vec<SavedPage>,
    /// The clusters before this one have run, and no other has begun.
    pub checkpoint: u64,
    /// By the thread, and how many it had asked for before. So a block has the same address in every replay.
    heap: FxHashMap<(Thread, u32), u64>,
    heap_end: u64,
    /// The host had no room for a buffer.
    pub is_exhausted: bool,
}

struct ReplayBuffer {
    addresses: Range<u64>,
    kind: RegionKind,
    /// None for a block of the heap.
    original: Option<Arc<Original>>,
    /// The engine writes it through a pointer.
    storage: Vec<u128>,
    /// A bit for each byte. Empty if all were written before the launch.
    is_unwritten: FixedBitSet,
    /// For each page.
    is_saved: Vec<bool>,
    has_changed: bool,
}

struct SavedPage {
    buffer: u64,
    page: usize,
    bytes: Vec<u8>,
    is_unwritten: Vec<fixedbitset::Block>,
}

impl ReplayMemory {
    pub fn new(launch: &Arc<KeptLaunch>) -> ReplayMemory {
        ReplayMemory {
            launch: launch.clone(),
            buffers: BTreeMap::new(),
            journal: Vec::new(),
            checkpoint: 0,
            heap: FxHashMap::default(),
            heap_end: HEAP + HEAP_GAP,
            is_exhausted: false,
        }
    }

    fn known(&self, address: u64) -> Option<&ReplayBuffer> {
        self.buffers.range(..=address).next_back().map(|(_, it)| it).filter(|it| it.addresses.contains(&address))
    }

    /// Copies it when it is first needed.
    fn buffer(&mut self, address: u64) -> Option<&mut ReplayBuffer> {
        if self.known(address).is_none() {
            let original = self.launch.original(address)?;
            let buffer = ReplayBuffer::new(original.addresses.clone(), original.kind, Some(original));
            self.is_exhausted |= buffer.is_none();
            self.buffers.extend(buffer.map(|buffer| (buffer.addresses.start, buffer)));
        }
        self.buffers.range_mut(..=address).next_back().map(|(_, it)| it).filter(|it| it.addresses.contains(&address))
    }

    /// The addresses of the buffer that holds this one.
    pub fn extent(&mut self, address: u64) -> Option<Range<u64>> {
        self.buffer(address).map(|buffer| buffer.addresses.clone())
    }

    /// Whether any replay since the last reset has written to the buffer that holds this address.
    pub fn has_changed(&self, address: u64) -> bool {
        self.known(address).is_some_and(|buffer| buffer.has_changed)
    }

    /// # Safety
    /// The region must not be used once this has been dropped, nor while any of its methods runs.
    pub unsafe fn region(&mut self, address: u64) -> Option<Region> {
        let buffer = self.buffer(address)?;
        let Range { start, end } = buffer.addresses;
        // SAFETY: the storage has these bytes with the same alignment, and never moves.
        Some(unsafe { Region::new(start, end - start, buffer.start(), buffer.kind) })
    }

    pub fn allocate(&mut self, bytes: u64, thread: Thread, earlier: u32) -> Option<u64> {
        if let Some(&address) = self.heap.get(&(thread, earlier)) {
            return Some(address);
        }
        let address = self.heap_end;
        let end = address.checked_add(bytes.max(1)).filter(|&end| end < HEAP + HEAP_BYTES)?;
        self.buffers.insert(address, ReplayBuffer::new(address..end, RegionKind::Global, None)?);
        self.heap.insert((thread, earlier), address);
        self.heap_end = (end + HEAP_GAP).next_multiple_of(HEAP_GAP);
        Some(address)
    }

    /// Must come before these runs of addresses are written.
    pub fn prepare(&mut self, runs: impl Iterator<Item = Range<u64>>) {
        let mut journal = std::mem::take(&mut self.journal);
        let mut runs = runs.peekable();
        while let Some(first) = runs.next() {
            let Some(buffer) = self.buffer(first.start) else { continue };
            buffer.prepare(first, &mut journal);
            while let Some(run) = runs.next_if(|run| buffer.addresses.contains(&run.start)) {
                buffer.prepare(run, &mut journal);
            }
        }
        self.journal = journal;
    }

    /// For a write that only a reset can undo.
    pub fn note_written(&mut self, addresses: Range<u64>) {
        if let Some(buffer) = self.buffer(addresses.start) {
            buffer.note_written(addresses);
        }
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> ReadResult {
        let Some(buffer) = self.known(address) else { return self.read_original(address, bytes) };
        let start = (address - buffer.addresses.start) as usize;
        let offsets = start..start + bytes.len();
        let Some(found) = buffer.bytes().get(offsets.clone()) else { return ReadResult::Unreadable };
        bytes.copy_from_slice(found);
        let is_unwritten = !buffer.is_unwritten.is_empty() && buffer.is_unwritten.contains_any_in_range(offsets);
        if is_unwritten { ReadResult::Unwritten } else { ReadResult::Written }
    }

    fn read_original(&self, address: u64, bytes: &mut [u8]) -> ReadResult {
        let Some(original) = self.launch.original(address) else { return ReadResult::Unreadable };
        let start = (address - original.addresses.start) as usize;
        let found = original.bytes.as_ref().and_then(|all| all.get(start..start + bytes.len()));
        let Some(found) = found else { return ReadResult::Unreadable };
        bytes.copy_from_slice(found);
        let next = original.uninitialised.partition_point(|run| run.end <= address);
        let is_unwritten = original.uninitialised.get(next).is_some_and(|run| run.start < address + bytes.len() as u64);
        if is_unwritten { ReadResult::Unwritten } else { ReadResult::Written }
    }

    pub fn commit(&mut self, checkpoint: u64) {
        for saved in self.journal.drain(..) {
            self.buffers.entry(saved.buffer).and_modify(|buffer| buffer.is_saved[saved.page] = false);
        }
        self.checkpoint = checkpoint;
    }

    /// Back to the checkpoint.
    pub fn rewind(&mut self) {
        for saved in &self.journal {
            self.buffers.entry(saved.buffer).and_modify(|buffer| {
                let start = saved.page * PAGE;
                buffer.bytes_mut()[start..][..saved.bytes.len()].copy_from_slice(&saved.bytes);
                if let Some(flags) =
                    buffer.is_unwritten.as_mut_slice().get_mut(start / FLAGS..start / FLAGS + saved.is_unwritten.len())
                {
                    flags.copy_from_slice(&saved.is_unwritten);
                }
            });
        }
        self.commit(self.checkpoint);
    }

    /// Back to the start of the launch.
    pub fn reset(&mut self) {
        self.commit(0);
        self.buffers.values_mut().filter(|buffer| buffer.has_changed).for_each(ReplayBuffer::reset);
    }
}

impl ReplayBuffer {
    /// None if the host has no room for it.
    fn new(addresses: Range<u64>, kind: RegionKind, original: Option<Arc<Original>>) -> Option<ReplayBuffer> {
        if original.as_ref().is_some_and(|original| original.bytes.is_none()) {
            return None;
        }
        let length = (addresses.end - addresses.start) as usize;
        let storage = bytemuck::allocation::try_zeroed_vec(length / ALIGNMENT + 2).ok()?;
        let is_saved = vec![false; length.div_ceil(PAGE)];
        let mut buffer = ReplayBuffer {
            addresses,
            kind,
            original,
            storage,
            is_unwritten: FixedBitSet::new(),
            is_saved,
            has_changed: false,
        };
        buffer.reset();
        Some(buffer)
    }

    fn length(&self) -> usize {
        (self.addresses.end - self.addresses.start) as usize
    }

    fn start(&mut self) -> *mut u8 {
        self.storage.as_mut_ptr().cast::<u8>().wrapping_add(self.addresses.start as usize % ALIGNMENT)
    }

    fn bytes(&self) -> &[u8] {
        let start = self.storage.as_ptr().cast::<u8>().wrapping_add(self.addresses.start as usize % ALIGNMENT);
        // SAFETY: the storage has these bytes, and the engine does not write them while a method of ours runs.
        unsafe { std::slice::from_raw_parts(start, self.length()) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.length()) }
    }

    fn reset(&mut self) {
        if std::mem::take(&mut self.has_changed) {
            let pages = self.bytes_mut().chunks_mut(PAGE);
            pages.filter(|page| page.iter().fold(0, |any, byte| any | byte) != 0).for_each(|page| page.fill(0));
        }
        let Some(original) = self.original.clone() else {
            self.is_unwritten.grow(self.length());
            self.is_unwritten.insert_range(..);
            return;
        };
        gpu::copy_sparingly(original.bytes.as_deref().unwrap_or_default(), self.bytes_mut());
        for run in &original.uninitialised {
            let offsets = self.offsets(run.clone());
            self.is_unwritten.grow(self.length());
            self.is_unwritten.insert_range(offsets);
        }
    }

    /// Of those that are its own.
    fn offsets(&self, addresses: Range<u64>) -> Range<usize> {
        let offset = |address: u64| (address.saturating_sub(self.addresses.start) as usize).min(self.length());
        offset(addresses.start)..offset(addresses.end)
    }

    fn prepare(&mut self, addresses: Range<u64>, journal: &mut Vec<SavedPage>) {
        let offsets = self.offsets(addresses.clone());
        for page in offsets.start / PAGE..offsets.end.div_ceil(PAGE) {
            if !std::mem::replace(&mut self.is_saved[page], true) {
                let whole = page * PAGE..self.length().min((page + 1) * PAGE);
                let is_unwritten = self
                    .is_unwritten
                    .as_slice()
                    .get(whole.start / FLAGS..whole.end.div_ceil(FLAGS))
                    .unwrap_or_default()
                    .to_vec();
                let bytes = self.bytes()[whole].to_vec();
                journal.push(SavedPage { buffer: self.addresses.start, page, bytes, is_unwritten });
            }
        }
        self.note_written(addresses);
    }

    fn note_written(&mut self, addresses: Range<u64>) {
        self.has_changed = true;
        if !self.is_unwritten.is_empty() {
            self.is_unwritten.remove_range(self.offsets(addresses));
        }
    }
}
