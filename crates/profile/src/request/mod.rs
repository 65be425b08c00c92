//! What one warp request costs, from its addresses alone. Everything here is exact, and knows of no cache.

mod alike;
mod banks;
mod memo;
mod outline;
mod pattern;
mod sectors;

pub use alike::{alike, leaders};
pub use banks::wavefronts;
use engine::{Lanes, Texel, WARP, each_lane};
pub use memo::{Memo, MemoShape, RequestLikeness};
pub use outline::Outline;
pub use pattern::{AddressPattern, row_lanes};
use report::{Counts, Operation, Space};
pub use sectors::{LINE, LineSectors, SECTOR, spread};

pub type Addresses = [u64; WARP];

/// After a request's first line, L1 looks up this many a cycle.
const LINES_PER_CYCLE: f32 = 4.0;

/// One load, store or atomic of one warp.
#[derive(Clone, Copy)]
pub struct WarpRequest<'a> {
    pub space: Space,
    pub op: Operation,
    /// Never empty.
    pub lanes: Lanes,
    pub addresses: &'a Addresses,
    /// What each lane moves.
    pub bytes: u32,
    pub lowest: u64,
    /// The highest address at which a lane's access starts.
    pub highest: u64,
}

impl<'a> WarpRequest<'a> {
    #[inline(always)]
    pub fn new(space: Space, op: Operation, lanes: Lanes, addresses: &'a Addresses, bytes: u32) -> Self {
        let (lowest, highest) = ends(addresses, lanes);
        WarpRequest { space, op, lanes, addresses, bytes, lowest, highest }
    }

    /// Whether several lanes take part and all have one address.
    pub fn is_broadcast(&self) -> bool {
        self.lowest == self.highest && !self.lanes.0.is_power_of_two()
    }

    pub fn first_address(&self) -> u64 {
        self.addresses[self.lanes.first()]
    }

    pub fn active_addresses(&self) -> impl Iterator<Item = u64> {
        self.lanes.into_iter().map(|lane| self.addresses[lane])
    }
}

/// The lowest and the highest.
#[inline(always)]
fn ends(addresses: &Addresses, lanes: Lanes) -> (u64, u64) {
    // Distances from the first lane nearly always fit 32 bits, for which there are vector minima and maxima.
    let first = addresses[lanes.first()];
    let wide = distances(addresses, lanes);
    let near: [i32; WARP] = each_lane(|lane| wide[lane] as i32);
    // Or they would be compared one by one.
    let near = std::hint::black_box(&near);
    let lowest = first.wrapping_add_signed(near.iter().copied().fold(0, i32::min).into());
    let highest = first.wrapping_add_signed(near.iter().copied().fold(0, i32::max).into());
    if wide.iter().fold(0, |bits, distance| bits | distance.wrapping_add(1 << 31)) >> 32 == 0 && lowest <= highest {
        return (lowest, highest);
    }
    lanes.into_iter().fold((first, first), |(low, high), lane| (low.min(addresses[lane]), high.max(addresses[lane])))
}

/// From the first active lane's address, and zero for an idle lane.
#[inline(always)]
fn distances(addresses: &Addresses, lanes: Lanes) -> Addresses {
    let first = addresses[lanes.first()];
    let active = lanes.words();
    // Or its vectors would be put together word by word.
    let active = std::hint::black_box(&active);
    each_lane(|lane| addresses[lane].wrapping_sub(first) & active[lane] as i32 as u64)
}

#[derive(Clone, Debug, Default, PartialEq)]
#[repr(C)]
pub struct Cost {
    /// The cache lines that it touches, counted from [`Outline::base_line`].
    pub pieces: Vec<LineSectors>,
    /// How far its lowest address lies below the first lane's, and its highest above.
    pub below: u64,
    pub above: u64,
    /// Whether it has more sectors than the ideal, though its lanes are adjacent.
    pub straddles: bool,
    pub is_broadcast: bool,
    /// The cycles for which it holds the banks of L1 and shared memory, or the constant cache.
    pub passes: f32,
    pub counts: Counts,
}

impl Cost {
    /// The lines by their own numbers.
    #[inline(always)]
    pub fn lines(&self, base_line: u64) -> impl ExactSizeIterator<Item = LineSectors> {
        self.pieces.iter().map(move |piece| LineSectors { line: piece.line.wrapping_add(base_line), ..*piece })
    }

    /// `row_lanes` of a warp lie in one row of their block.
    #[inline(always)]
    fn compute(&mut self, request: &WarpRequest, row_lanes: usize) {
        let first = request.first_address();
        let lanes = request.lanes.len();
        self.counts = Counts { requests: 1, active_lanes: lanes.into(), ..Counts::default() };
        self.pieces.clear();
        self.below = first - request.lowest;
        self.above = request.highest - first;
        self.straddles = false;
        self.is_broadcast = request.is_broadcast();

        match request.space {
            Space::Shared => {
                let (wavefronts, ideal) = banks::wavefronts(request);
                self.counts.wavefronts = wavefronts.into();
                self.counts.ideal_wavefronts = ideal.into();
                self.passes = if request.op == Operation::Atomic { banks::turns(request) } else { wavefronts } as f32;
            }
            Space::Constant => {
                let addresses = banks::distinct_addresses(request);
                self.counts.wavefronts = addresses.into();
                self.counts.ideal_wavefronts = 1;
                self.passes = addresses as f32;
            }
            Space::Local => {
                sectors::of_local(request, &mut self.pieces);
                self.count_pieces(lanes * request.bytes);
                // A wide access is a request for each word, in which each lane keeps to its own bank.
                let words = request.bytes.div_ceil(4);
                self.counts.requests = words.into();
                self.counts.active_lanes *= u64::from(words);
                self.passes = self.passes.max(words as f32);
            }
            Space::Global | Space::Texture => {
                sectors::of_global(request, &mut self.pieces);
                self.count_pieces(lanes * request.bytes);
                if self.pieces.len() > 1 && banks::may_take_longer(request, self.passes) {
                    self.passes = self.passes.max(banks::wavefronts(request).0 as f32);
                }
                let wasteful = self.counts.sectors > self.counts.ideal_sectors;
                self.straddles = wasteful && pattern::is_adjacent(request, row_lanes);
            }
        }
    }

    /// The cost of one texture or surface instruction.
    pub fn of_texels(lanes: Lanes, texels: &[Texel]) -> Cost {
        let counts = Counts { requests: 1, active_lanes: lanes.len().into(), ..Counts::default() };
        let mut cost = Cost { counts, ..Cost::default() };
        let ends = |texel: &Texel| [texel.cache_address, texel.cache_address + u64::from(texel.bytes.max(1) - 1)];
        sectors::of_addresses(texels.iter().flat_map(ends), &mut cost.pieces);
        cost.count_pieces(texels.iter().map(|texel| u32::from(texel.bytes)).sum());
        cost
    }

    /// The lines of a bulk copy, given its runs of addresses. Nothing else is counted.
    pub fn of_runs(runs: impl Iterator<Item = std::ops::Range<u64>>) -> Cost {
        let mut pieces: Vec<LineSectors> = Vec::new();
        for sector in runs.flat_map(|run| run.start / SECTOR..run.end.div_ceil(SECTOR)) {
            let line = sector * SECTOR / LINE;
            let sectors = 1 << (sector % (LINE / SECTOR));
            match pieces.last_mut().filter(|last| last.line == line) {
                Some(last) => last.sectors |= sectors,
                None => pieces.push(LineSectors { line, sectors }),
            }
        }
        Cost { pieces, ..Cost::default() }
    }

    #[inline(always)]
    fn count_pieces(&mut self, wanted_bytes: u32) {
        let sectors: u32 = self.pieces.iter().map(|piece| piece.sectors.count_ones()).sum();
        self.counts.sectors = sectors.into();
        self.counts.ideal_sectors = sectors.min(wanted_bytes.div_ceil(SECTOR as u32)).into();
        self.counts.cache_lines = self.pieces.len() as u64;
        self.passes = 1.0 + self.pieces.len().saturating_sub(1) as f32 / LINES_PER_CYCLE;
    }
}

#[cfg(test)]
mod tests;
