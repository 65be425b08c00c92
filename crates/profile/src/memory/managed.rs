//! Where the pages of one managed allocation live, and what it takes to move them.
//!
//! This follows the open driver. A page lives where it is first touched. A fault from elsewhere brings its 64 KiB,
//! grown to the largest enclosing power-of-two region of its 2 MiB block that would then be more than half present.

use std::ops::Range;

use gpu::HostAccess;
use report::Side;

const CHUNK: u64 = 64 << 10;
const CHUNKS_PER_BLOCK: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PagePlace {
    Host,
    Device(u32),
}

impl PagePlace {
    pub fn side(self) -> Side {
        if self == PagePlace::Host { Side::Host } else { Side::Device }
    }

    fn bit(self) -> u64 {
        match self {
            PagePlace::Host => 1,
            PagePlace::Device(ordinal) => 2 << (ordinal % 63),
        }
    }

    fn lowest_of(bits: u64) -> PagePlace {
        bits.trailing_zeros().checked_sub(1).map_or(PagePlace::Host, PagePlace::Device)
    }
}

/// `cudaMemAdvise`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageAdvice {
    ReadMostly(bool),
    Preferred(Option<PagePlace>),
    AccessedBy(PagePlace, bool),
}

#[derive(Clone, Copy, Debug, Default)]
struct Chunk {
    /// The places that have a copy: none before the first touch, and several only if it is read mostly.
    holders: u64,
    /// The places that map it where it is, rather than fault.
    mapped_by: u64,
    preferred: Option<PagePlace>,
    read_mostly: bool,
    /// How often a fault has brought it to a device.
    trips: u32,
}

/// Bytes that moved from one place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moved {
    pub from: PagePlace,
    pub bytes: u64,
    /// They all lie within these.
    pub offsets: Range<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PageTouch {
    Present,
    /// Reached across the bus, where it stays.
    Remote,
    /// `trips` counts the faults that have brought the touched page to a device.
    Fault {
        moved: Moved,
        trips: u32,
    },
}

#[derive(Debug)]
pub struct ManagedPages {
    bytes: u64,
    chunks: Vec<Chunk>,
    /// The chunks whose holders have changed since [`ManagedPages::take_changes`] lie within these.
    changed: Range<usize>,
}

impl ManagedPages {
    pub fn new(bytes: u64) -> ManagedPages {
        let chunks = bytes.div_ceil(CHUNK) as usize;
        ManagedPages { bytes, chunks: vec![Chunk::default(); chunks], changed: 0..chunks }
    }

    pub fn touch(&mut self, offset: u64, by: PagePlace, writes: bool) -> PageTouch {
        let index = (offset / CHUNK) as usize;
        let Some(&(mut chunk)) = self.chunks.get(index) else { return PageTouch::Present };
        if chunk.holders == 0 {
            chunk.holders = chunk.preferred.filter(|_| by != PagePlace::Host).unwrap_or(by).bit();
            self.set_holders(index, chunk.holders);
        }
        let from = PagePlace::lowest_of(chunk.holders);
        // The host cannot map a device's memory, and what is read mostly is better copied.
        let stays = chunk.mapped_by & by.bit() != 0 || chunk.preferred == Some(from);
        let touch = if chunk.holders & by.bit() != 0 {
            PageTouch::Present
        } else if stays && by != PagePlace::Host && !chunk.read_mostly {
            return PageTouch::Remote;
        } else {
            self.chunks[index].trips += u32::from(by != PagePlace::Host);
            let region = self.region_around(index, by);
            let bytes = region.clone().map(|other| self.bring(other, from, by)).sum();
            PageTouch::Fault {
                moved: Moved { from, bytes, offsets: self.offsets(region) },
                trips: self.chunks[index].trips,
            }
        };
        if writes {
            self.set_holders(index, by.bit());
        }
        touch
    }

    /// As if each page were touched in turn.
    pub fn touch_all(&mut self, offsets: Range<u64>, by: PagePlace, writes: bool) -> Vec<PageTouch> {
        let indices = self.indices(offsets);
        // Whoever asks has met a protected page, and must not meet it again.
        self.mark_changed(indices.clone());
        indices.map(|index| self.touch(index as u64 * CHUNK, by, writes)).collect()
    }

    /// `cudaMemPrefetchAsync`.
    pub fn prefetch(&mut self, offsets: Range<u64>, to: PagePlace) -> Vec<Moved> {
        self.settle(offsets.clone(), to);
        let mut moves: Vec<Moved> = Vec::new();
        for index in self.indices(offsets.clone()) {
            let from = PagePlace::lowest_of(self.chunks[index].holders);
            let bytes = self.bring(index, from, to);
            match moves.iter_mut().find(|moved| moved.from == from) {
                Some(moved) => moved.bytes += bytes,
                None => moves.push(Moved { from, bytes, offsets: offsets.clone() }),
            }
        }
        moves.retain(|moved| moved.bytes > 0);
        moves
    }

    pub fn advise(&mut self, offsets: Range<u64>, advice: PageAdvice) {
        let indices = self.indices(offsets);
        for chunk in &mut self.chunks[indices] {
            match advice {
                PageAdvice::ReadMostly(set) => chunk.read_mostly = set,
                PageAdvice::Preferred(place) => chunk.preferred = place,
                PageAdvice::AccessedBy(place, true) => chunk.mapped_by |= place.bit(),
                PageAdvice::AccessedBy(place, false) => chunk.mapped_by &= !place.bit(),
            }
        }
    }

    /// Where a copy or a memset finds these bytes. Untouched ones come to live at `default`.
    pub fn settle(&mut self, offsets: Range<u64>, default: PagePlace) -> PagePlace {
        let indices = self.indices(offsets);
        for index in indices.clone() {
            if self.chunks[index].holders == 0 {
                self.set_holders(index, default.bit());
            }
        }
        self.chunks[indices].first().map_or(default, |chunk| PagePlace::lowest_of(chunk.holders))
    }

    pub fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    /// What the host may do without a fault, for runs of pages that cover all changes since the last call.
    pub fn take_changes(&mut self) -> Vec<(Range<u64>, HostAccess)> {
        let access = |chunk: &Chunk| match chunk.holders {
            holders if holders == PagePlace::Host.bit() => HostAccess::ReadWrite,
            holders if holders & PagePlace::Host.bit() != 0 => HostAccess::Read,
            _ => HostAccess::None,
        };
        let changed = std::mem::take(&mut self.changed);
        let mut start = changed.start;
        let run = |chunks: &[Chunk]| {
            start += chunks.len();
            (self.offsets(start - chunks.len()..start), access(&chunks[0]))
        };
        self.chunks[changed].chunk_by(|a, b| access(a) == access(b)).map(run).collect()
    }

    fn set_holders(&mut self, index: usize, holders: u64) {
        if std::mem::replace(&mut self.chunks[index].holders, holders) != holders {
            self.mark_changed(index..index + 1);
        }
    }

    fn mark_changed(&mut self, indices: Range<usize>) {
        let Range { start, end } = if self.changed.is_empty() { indices.clone() } else { self.changed.clone() };
        self.changed = start.min(indices.start)..end.max(indices.end);
    }

    fn offsets(&self, indices: Range<usize>) -> Range<u64> {
        indices.start as u64 * CHUNK..self.bytes.min(indices.end as u64 * CHUNK)
    }

    fn indices(&self, offsets: Range<u64>) -> Range<usize> {
        let end = offsets.end.min(self.bytes).div_ceil(CHUNK);
        (offsets.start / CHUNK).min(end) as usize..end as usize
    }

    fn region_around(&self, index: usize, place: PagePlace) -> Range<usize> {
        let mut region = index..index + 1;
        for size in (1..=CHUNKS_PER_BLOCK.ilog2()).map(|power| 1 << power) {
            let start = index / size * size;
            let wider = start..(start + size).min(self.chunks.len());
            let present = wider.clone().filter(|i| region.contains(i) || self.chunks[*i].holders & place.bit() != 0);
            if 2 * present.count() > wider.len() {
                region = wider;
            }
        }
        region
    }

    /// Moves or copies one chunk, if it is at `from` and not at `to`, and gives its bytes.
    fn bring(&mut self, index: usize, from: PagePlace, to: PagePlace) -> u64 {
        let chunk = self.chunks[index];
        if chunk.holders & from.bit() == 0 || chunk.holders & to.bit() != 0 {
            return 0;
        }
        self.set_holders(index, to.bit() | if chunk.read_mostly { chunk.holders } else { 0 });
        CHUNK.min(self.bytes - index as u64 * CHUNK)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GPU: PagePlace = PagePlace::Device(0);

    /// The KiB that each fault of a sweep moves.
    fn sweep(pages: &mut ManagedPages, by: PagePlace, writes: bool) -> Vec<u64> {
        let moved = |touch| if let PageTouch::Fault { moved, .. } = touch { Some(moved.bytes >> 10) } else { None };
        (0..pages.bytes).step_by(4096).filter_map(|offset| moved(pages.touch(offset, by, writes))).collect()
    }

    #[test]
    fn a_sweep_moves_ever_larger_regions_cut_to_the_allocation() {
        let mut pages = ManagedPages::new((2 << 20) + (16 << 10));
        assert_eq!(sweep(&mut pages, GPU, true), [0; 0]);
        assert_eq!(sweep(&mut pages, PagePlace::Host, false), [64, 64, 128, 256, 512, 1024, 16]);
        assert_eq!(
            pages.prefetch(0..1 << 20, GPU),
            [Moved { from: PagePlace::Host, bytes: 1 << 20, offsets: 0..1 << 20 }]
        );
        assert_eq!(
            pages.take_changes(),
            [(0..1 << 20, HostAccess::None), (1 << 20..pages.bytes, HostAccess::ReadWrite)]
        );
        assert_eq!(sweep(&mut pages, GPU, false), [1024, 16]);
    }

    #[test]
    fn advice_keeps_pages_from_bouncing() {
        let mut pages = ManagedPages::new(4096);
        pages.touch(0, PagePlace::Host, true);
        pages.advise(0..4096, PageAdvice::Preferred(Some(PagePlace::Host)));
        assert_eq!(pages.touch(0, GPU, false), PageTouch::Remote);
        pages.advise(0..4096, PageAdvice::ReadMostly(true));
        let reads = [GPU, PagePlace::Host, GPU].map(|by| sweep(&mut pages, by, false).len());
        assert_eq!(reads, [1, 0, 0]);
        pages.touch(0, PagePlace::Host, true);
        assert!(matches!(pages.touch(0, GPU, false), PageTouch::Fault { trips: 2, .. }));
    }
}
