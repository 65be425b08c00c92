//! What blocks have done to one allocation. None may touch what another writes.

use std::ops::Range;
use std::sync::Arc;

use engine::{AccessKind, LaneSpan, vectorised};

use super::bitmap::{Bitmap, CHUNK_LINES, LINE};
use crate::host::sync::{BLOCK, TouchedBytes};
use crate::objects::CheckedObject;

/// Those of one CPU thread's blocks, until the launch ends.
pub struct Claims {
    pub object: Arc<CheckedObject>,
    /// The allocation's, or those of one run of mappings of a reserved range.
    pub addresses: Range<u64>,
    /// Whether the code shows that the launch may write here.
    pub is_target: bool,
    pub granules: Granules,
    /// Read where nobody may write, not even the same thread.
    pub fetched: Bitmap,
    /// By dropped atomics, where nobody may do anything else.
    pub updated: Bitmap,
    /// These two are claimed by a block as a whole, once its own threads have been told apart.
    read: Bitmap,
    written: Bitmap,
    /// Read before the block has written it. It is kept only where something is unset.
    pub needed: Bitmap,
    have_blocks_met: bool,
}

/// How addresses become the numbers of granules.
#[derive(Clone, Copy, Default)]
pub struct Granules {
    /// The address of number 0, where a block of the footprint starts.
    origin: u64,
    pub log_bytes: u32,
}

impl Granules {
    #[inline(always)]
    pub fn at(self, address: u64) -> u64 {
        address.wrapping_sub(self.origin) >> self.log_bytes
    }

    #[inline(always)]
    pub fn of(self, span: LaneSpan) -> Range<u64> {
        self.at(span.start)..self.at(span.start + u64::from(span.bytes) - 1) + 1
    }
}

impl Claims {
    pub fn new(object: Arc<CheckedObject>, addresses: Range<u64>, is_target: bool, granule: u32) -> Claims {
        let granules = Granules { origin: addresses.start / BLOCK * BLOCK, log_bytes: granule.ilog2() };
        let lines = (granules.at(addresses.end.next_multiple_of(BLOCK)) / LINE) as usize;
        let [fetched, updated, read, written, needed] = [lines; 5].map(Bitmap::new);
        Claims {
            object,
            addresses,
            is_target,
            granules,
            fetched,
            updated,
            read,
            written,
            needed,
            have_blocks_met: false,
        }
    }

    /// Adds all that one block has done to a line.
    #[inline(always)]
    pub fn add_block(&mut self, line: usize, read: u32, written: u32) {
        self.have_blocks_met |= self.written.get(line) & (read | written) | self.read.get(line) & written != 0;
        if read != 0 {
            self.read.add(line, read);
        }
        if written != 0 {
            self.written.add(line, written);
        }
    }

    /// Adds those of other blocks on the same addresses.
    pub fn absorb(&mut self, other: Claims) {
        let pairs = [(&self.written, &other.written), (&self.written, &other.read), (&self.read, &other.written)];
        self.have_blocks_met |= other.have_blocks_met || pairs.iter().any(|(own, others)| own.overlaps(others));
        self.fetched.absorb(&other.fetched);
        self.updated.absorb(&other.updated);
        self.read.absorb(&other.read);
        self.written.absorb(&other.written);
        self.needed.absorb(&other.needed);
    }

    /// Whether no blocks have met, and nothing was read that is unset.
    pub fn are_sound(&self) -> bool {
        let Claims { fetched, updated, read, written, .. } = self;
        let rivals = [(fetched, written), (fetched, updated), (updated, read), (updated, written)];
        !self.have_blocks_met && !rivals.iter().any(|(a, b)| a.overlaps(b)) && !self.need_unset_bytes()
    }

    /// As offsets into the allocation.
    fn each_run(&self, bitmap: &Bitmap, mut visit: impl FnMut(Range<u64>)) {
        let Granules { origin, log_bytes } = self.granules;
        let offset = |granule: u64| origin + (granule << log_bytes) - self.object.allocation.address;
        bitmap.each_run(|run| visit(offset(run.start)..offset(run.end)));
    }

    fn need_unset_bytes(&self) -> bool {
        let mut is_unset = false;
        if !self.object.is_wholly_set() {
            self.object.with_pages(|pages| {
                for bitmap in [&self.fetched, &self.updated, &self.needed] {
                    self.each_run(bitmap, |run| is_unset = is_unset || !pages.unset_runs(run).is_empty());
                }
            });
        }
        is_unset
    }

    pub fn define_written_bytes(&self) {
        if !self.object.is_wholly_set() {
            self.object.with_pages(|pages| self.each_run(&self.written, |run| pages.mark(run, false)));
        }
    }

    /// The bytes that accesses of one kind have touched, by the number of their block of addresses.
    pub fn footprint(&self, kind: AccessKind) -> Vec<(u64, TouchedBytes)> {
        let bitmap = match kind {
            AccessKind::Load if self.read.is_empty() => &self.fetched,
            AccessKind::Load => &{
                let mut all = self.fetched.clone();
                all.absorb(&self.read);
                all
            },
            AccessKind::Store => &self.written,
            AccessKind::Atomic => &self.updated,
        };
        let Granules { origin, log_bytes } = self.granules;
        let block_lines = ((BLOCK >> log_bytes) / LINE) as usize;
        let mut blocks = Vec::new();
        for (number, words) in bitmap.chunks() {
            let first_block = origin / BLOCK + (number * CHUNK_LINES / block_lines) as u64;
            vectorised(
                #[inline(always)]
                || {
                    for (block, words) in (first_block..).zip(words.chunks(block_lines)) {
                        blocks.extend(bytes_of(words, log_bytes).map(|bytes| (block, bytes)));
                    }
                },
            );
        }
        blocks
    }
}

/// Of the words of one block of addresses. None if they are zero.
#[inline(always)]
fn bytes_of(words: &[u32], log_granule: u32) -> Option<TouchedBytes> {
    let first = words.iter().position(|&word| word != 0)?;
    let last = words.iter().rposition(|&word| word != 0)?;
    let hull = 32 * first as u32 + words[first].trailing_zeros()..32 * (last as u32 + 1) - words[last].leading_zeros();
    if words.iter().map(|word| word.count_ones()).sum::<u32>() as usize == hull.len() {
        return Some(TouchedBytes::Run((hull.start << log_granule) as u16..(hull.end << log_granule) as u16));
    }
    let mut bits = Box::new([0; BLOCK as usize / 64]);
    let count = 64 >> log_granule;
    for (position, bits) in bits.iter_mut().enumerate() {
        let word = position * count / 32;
        let pair = u64::from(words[word]) | u64::from(words[word | 1]) << 32;
        *bits = pair >> (position * count % 32) & u64::MAX >> (64 - count);
    }
    for _ in 0..log_granule {
        bits.iter_mut().for_each(|bits| *bits = doubled(*bits));
    }
    Some(TouchedBytes::Scattered(bits))
}

/// Each of the lower 32 bits, twice.
#[inline(always)]
fn doubled(bits: u64) -> u64 {
    const EVERY_OTHER: [(u32, u64); 5] = [
        (16, 0x0000_ffff_0000_ffff),
        (8, 0x00ff_00ff_00ff_00ff),
        (4, 0x0f0f_0f0f_0f0f_0f0f),
        (2, 0x3333_3333_3333_3333),
        (1, 0x5555_5555_5555_5555),
    ];
    let apart = EVERY_OTHER.iter().fold(bits, |bits, (shift, mask)| (bits | bits << shift) & mask);
    apart | apart << 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn granules_of_every_size_become_their_bytes() {
        let mut rng = fastrand::Rng::with_seed(1);
        for log_granule in 0..=4 {
            let words: Vec<u32> = (0..(BLOCK >> log_granule) / LINE).map(|_| rng.u32(..)).collect();
            let bytes = bytes_of(&words, log_granule).unwrap();
            for byte in 0..BLOCK as usize {
                let granule = byte >> log_granule;
                assert_eq!(
                    bytes.word(byte / 64) >> (byte % 64) & 1,
                    u64::from(words[granule / 32] >> (granule % 32) & 1)
                );
            }
            assert!(bytes_of(&vec![0; words.len()], log_granule).is_none());
        }
    }
}
