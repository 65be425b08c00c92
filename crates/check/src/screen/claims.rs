//! What the blocks of a launch have done to global memory, for each allocation. None may claim what another writes.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock};

use engine::{AccessKind, Span, vectorised};
use gpu::sync::lock;
use gpu::{Reach, Running};
use rustc_hash::FxHashMap;

use super::bitmap::{Bitmap, CHUNK_LINES, LINE};
use super::{Verdict, require};
use crate::host::sync::{BLOCK, Bytes};
use crate::objects::{Object, Objects};
use crate::race::Targets;

/// The table of a larger one's chunks would cost more than the launch is likely to gain.
const LARGEST_EXTENT: u64 = 1 << 37;

pub struct LaunchClaims<'a> {
    running: &'a Running<'a>,
    objects: &'a Objects,
    targets: Targets,
    /// Of the bytes in a granule.
    log_granule: u32,
    all: boxcar::Vec<Claims>,
    /// By their first address.
    numbers: Mutex<FxHashMap<u64, usize>>,
}

/// Those on one allocation, or on one run of mappings of a reserved range.
pub struct Claims {
    pub object: Arc<Object>,
    pub addresses: Range<u64>,
    /// Whether the code shows that the launch may write here.
    pub(super) is_target: bool,
    /// The address of granule 0, where a block of the footprint starts.
    origin: u64,
    pub(super) log_granule: u32,
    bitmaps: [OnceLock<Bitmap>; 5],
    have_blocks_met: AtomicBool,
}

#[derive(Clone, Copy)]
pub(super) enum Claim {
    /// Read where nobody may write, not even the same thread.
    Fetched,
    /// By a dropped atomic, where nobody may do anything else.
    Updated,
    /// These three are made by a block as a whole, once its own threads have been told apart.
    Read,
    Written,
    /// Read before the block has written it. It is kept only where something is unset.
    Needed,
}

impl<'a> LaunchClaims<'a> {
    pub fn new(running: &'a Running<'a>, objects: &'a Objects, targets: Targets, granule: u32) -> LaunchClaims<'a> {
        let log_granule = granule.ilog2();
        LaunchClaims { running, objects, targets, log_granule, all: boxcar::Vec::new(), numbers: Mutex::default() }
    }

    /// None where the kernel has no business.
    pub fn at(&self, address: u64) -> Option<&Claims> {
        let (allocation, _) = self.running.nearest(address).filter(|(_, is_live)| *is_live)?;
        let Reach { addresses, .. } = self.running.reach(&allocation, address)?;
        let mut numbers = lock(&self.numbers);
        if let Some(&number) = numbers.get(&addresses.start) {
            return Some(&self.all[number]);
        }
        let object = self.objects.get(&allocation).filter(|_| addresses.end - addresses.start <= LARGEST_EXTENT)?;
        self.objects.launch_meets(&object);
        let start = addresses.start;
        let number = self.all.push(Claims {
            object,
            is_target: self.targets.may_include(&addresses),
            origin: start / BLOCK * BLOCK,
            addresses,
            log_granule: self.log_granule,
            bitmaps: Default::default(),
            have_blocks_met: AtomicBool::new(false),
        });
        numbers.insert(start, number);
        Some(&self.all[number])
    }

    pub fn all(&self) -> impl Iterator<Item = &Claims> {
        self.all.iter().map(|(_, claims)| claims)
    }

    /// Once the launch has ended: whether no blocks have met, and nothing was read that is unset.
    pub fn verdict(&self) -> Verdict {
        require(self.all().all(|claims| !claims.overlap() && !claims.need_unset_bytes()))
    }
}

impl Claims {
    #[inline(always)]
    pub(super) fn bitmap(&self, claim: Claim) -> &Bitmap {
        self.bitmaps[claim as usize].get_or_init(|| Bitmap::new(self.lines()))
    }

    fn made(&self, claim: Claim) -> Option<&Bitmap> {
        self.bitmaps[claim as usize].get()
    }

    fn lines(&self) -> usize {
        (((self.addresses.end - self.origin).next_multiple_of(BLOCK) >> self.log_granule) / LINE) as usize
    }

    /// Adds all that one block has done to a line. Of two blocks that meet there, one at least sees the other.
    pub(super) fn add_block(&self, line: usize, read: u32, written: u32) {
        let all_read = self.bitmap(Claim::Read).word(line);
        let all_written = self.bitmap(Claim::Written).word(line);
        let add = |word: &AtomicU32, bits| if bits == 0 { word.load(SeqCst) } else { word.fetch_or(bits, SeqCst) };
        let mut shared = add(all_written, written) & written;
        shared |= add(all_read, read) & written;
        shared |= all_written.load(SeqCst) & read & !written;
        if shared != 0 {
            self.have_blocks_met.store(true, Relaxed);
        }
    }

    /// Of a span that lies in its addresses.
    #[inline(always)]
    pub(super) fn granules(&self, span: Span) -> Range<u64> {
        self.granule(span.start)..self.granule(span.start + u64::from(span.bytes) - 1) + 1
    }

    #[inline(always)]
    pub(super) fn granule(&self, address: u64) -> u64 {
        address.wrapping_sub(self.origin) >> self.log_granule
    }

    fn overlap(&self) -> bool {
        use Claim::*;
        let overlap = |(a, b)| self.made(a).zip(self.made(b)).is_some_and(|(a, b)| a.overlaps(b));
        let rivals = [(Fetched, Written), (Fetched, Updated), (Updated, Read), (Updated, Written)];
        self.have_blocks_met.load(Relaxed) || rivals.into_iter().any(overlap)
    }

    /// As offsets into the allocation.
    fn each_run(&self, claim: Claim, mut visit: impl FnMut(Range<u64>)) {
        let offset = |granule: u64| self.origin + (granule << self.log_granule) - self.object.allocation.address;
        self.made(claim).inspect(|bitmap| bitmap.each_run(|run| visit(offset(run.start)..offset(run.end))));
    }

    fn need_unset_bytes(&self) -> bool {
        !self.object.is_wholly_set()
            && self.object.with_pages(|pages| {
                let mut is_unset = false;
                for claim in [Claim::Fetched, Claim::Updated, Claim::Needed] {
                    self.each_run(claim, |run| is_unset = is_unset || !pages.unset_runs(run).is_empty());
                }
                is_unset
            })
    }

    pub fn define_written_bytes(&self) {
        if !self.object.is_wholly_set() {
            self.object.with_pages(|pages| self.each_run(Claim::Written, |run| pages.mark(run, false)));
        }
    }

    /// The bytes that accesses of one kind have touched, by the number of their block of addresses.
    pub fn footprint(&self, kind: AccessKind) -> Vec<(u64, Bytes)> {
        let claims: &[Claim] = match kind {
            AccessKind::Load => &[Claim::Fetched, Claim::Read],
            AccessKind::Store => &[Claim::Written],
            AccessKind::Atomic => &[Claim::Updated],
        };
        let block_lines = ((BLOCK >> self.log_granule) / LINE) as usize;
        let mut blocks = Vec::new();
        let mut words: Vec<u32> = Vec::new();
        for number in 0..self.lines().div_ceil(CHUNK_LINES) {
            words.clear();
            for chunk in claims.iter().filter_map(|&claim| self.made(claim)?.chunk(number)) {
                words.resize(chunk.len(), 0);
                words.iter_mut().zip(chunk).for_each(|(all, word)| *all |= word.load(Relaxed));
            }
            let first_block = self.origin / BLOCK + (number * CHUNK_LINES / block_lines) as u64;
            let touched = (first_block..).zip(words.chunks(block_lines));
            vectorised(
                #[inline(always)]
                || {
                    for (block, words) in touched {
                        blocks.extend(bytes_of(words, self.log_granule).map(|bytes| (block, bytes)));
                    }
                },
            );
        }
        blocks
    }
}

/// Of the words of one block of addresses. None if they are zero.
#[inline(always)]
fn bytes_of(words: &[u32], log_granule: u32) -> Option<Bytes> {
    let first = words.iter().position(|&word| word != 0)?;
    let last = words.iter().rposition(|&word| word != 0)?;
    let hull = 32 * first as u32 + words[first].trailing_zeros()..32 * (last as u32 + 1) - words[last].leading_zeros();
    if words.iter().map(|word| word.count_ones()).sum::<u32>() as usize == hull.len() {
        return Some(Bytes::Run((hull.start << log_granule) as u16..(hull.end << log_granule) as u16));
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
    Some(Bytes::Scattered(bits))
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
