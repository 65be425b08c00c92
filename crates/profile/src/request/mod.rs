//! What one warp request costs, from its addresses alone. Everything here is exact, and knows of no cache.

mod banks;
mod pattern;
mod sectors;

use engine::{Lanes, Texel, WARP};
pub use pattern::{Pattern, row_lanes};
use report::{Counts, Operation, Space};
pub use sectors::{LINE, Piece, SECTOR, spread};

pub type Addresses = [u64; WARP];

/// L1 looks up this many lines a cycle.
const LINES_PER_CYCLE: u32 = 4;

/// One load, store or atomic of one warp.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub space: Space,
    pub op: Operation,
    /// Never empty.
    pub lanes: Lanes,
    pub addresses: &'a Addresses,
    /// What each lane moves.
    pub bytes: u32,
    /// Whether all lanes are known to have one address.
    pub is_uniform: bool,
}

impl Request<'_> {
    pub fn first_address(&self) -> u64 {
        self.addresses[self.lanes.first()]
    }

    pub fn active_addresses(&self) -> impl Iterator<Item = u64> {
        self.lanes.into_iter().map(|lane| self.addresses[lane])
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cost {
    pub counts: Counts,
    /// The cycles for which it holds the banks of L1 and shared memory, or the constant cache.
    pub passes: u32,
    /// The cache lines that it touches, counted from [`Cost::base_line`].
    pub pieces: Vec<Piece>,
    pub base_line: u64,
    /// From the lowest byte to past the highest, relative to the first lane's address.
    pub reach: (i64, i64),
    /// Whether several lanes take part and all have one address.
    pub is_broadcast: bool,
    /// Whether it has more sectors than the ideal, though its lanes are adjacent.
    pub straddles: bool,
}

impl Cost {
    /// The lines by their own numbers.
    pub fn lines(&self) -> impl Iterator<Item = Piece> {
        self.pieces.iter().map(|piece| Piece { line: piece.line.wrapping_add(self.base_line), ..*piece })
    }

    /// `row_lanes` of a warp lie in one row of their block.
    fn compute(&mut self, request: &Request, row_lanes: usize) {
        let first = request.first_address();
        let lanes = request.lanes.len();
        self.counts = Counts { requests: 1, active_lanes: lanes.into(), ..Counts::default() };
        // Lanes on one address cost what one lane does, except where they take turns or have memory of their own.
        let one_will_do = request.is_uniform && request.space == Space::Global && request.bytes <= 4;
        let request = &Request {
            lanes: if one_will_do { Lanes::only(request.lanes.first()) } else { request.lanes },
            ..*request
        };
        let distances = request.active_addresses().map(|address| address.wrapping_sub(first) as i64);
        let (lowest, highest) = distances.fold((0, 0), |(low, high), distance| (distance.min(low), distance.max(high)));
        self.reach = (lowest, highest.saturating_add(request.bytes.into()));
        self.is_broadcast = lanes > 1 && lowest == highest;
        self.pieces.clear();
        self.base_line = first / LINE;

        match request.space {
            Space::Shared => {
                let (wavefronts, ideal) = banks::wavefronts(request);
                (self.counts.wavefronts, self.counts.ideal_wavefronts) = (wavefronts.into(), ideal.into());
                self.passes = if request.op == Operation::Atomic { banks::turns(request) } else { wavefronts };
            }
            Space::Constant => {
                self.passes = banks::distinct_addresses(request);
                (self.counts.wavefronts, self.counts.ideal_wavefronts) = (self.passes.into(), 1);
            }
            Space::Local => {
                self.base_line = 0;
                sectors::of_local(request, &mut self.pieces);
                self.count_pieces(lanes * request.bytes);
                // Each lane keeps to its own bank.
                self.passes = self.passes.max(request.bytes / 4);
            }
            Space::Global | Space::Texture => {
                sectors::of_global(request.active_addresses(), self.base_line, &mut self.pieces);
                self.count_pieces(lanes * request.bytes);
                if self.pieces.len() > 1 {
                    self.passes = self.passes.max(banks::wavefronts(request).0);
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
        sectors::of_global(texels.iter().flat_map(ends), 0, &mut cost.pieces);
        cost.count_pieces(texels.iter().map(|texel| u32::from(texel.bytes)).sum());
        cost
    }

    fn count_pieces(&mut self, wanted_bytes: u32) {
        let sectors: u32 = self.pieces.iter().map(|piece| piece.sectors.count_ones()).sum();
        self.counts.sectors = sectors.into();
        self.counts.ideal_sectors = sectors.min(wanted_bytes.div_ceil(SECTOR as u32)).into();
        self.counts.cache_lines = self.pieces.len() as u64;
        self.passes = (self.pieces.len() as u32).div_ceil(LINES_PER_CYCLE);
    }
}

/// The cost of an instruction's last request. Most instructions repeat one shape at other addresses, and comparing
/// 32 distances is much cheaper than costing them.
#[derive(Clone, Debug, Default)]
pub struct Memo {
    /// The lanes, their width, the part of the first address on which the cost depends, and whether it was uniform.
    key: (Lanes, u32, u64, bool),
    distances: Addresses,
    /// All ones for the active lanes.
    active: Addresses,
    cost: Cost,
}

impl Memo {
    /// All the requests given to one memo must have the same space and operation.
    #[inline]
    pub fn cost(&mut self, request: &Request, row_lanes: usize) -> &Cost {
        let first = request.first_address();
        let phase = match request.space {
            Space::Shared => first % 4,
            Space::Constant => 0,
            Space::Local => first,
            // One address is one sector, wherever in the sector it lies.
            Space::Global | Space::Texture if request.is_uniform => first % LINE / SECTOR,
            Space::Global | Space::Texture => first % LINE,
        };
        let key = (request.lanes, request.bytes, phase, request.is_uniform);
        if key != self.key || !request.is_uniform && self.differs(request.addresses, first) {
            if request.lanes != self.key.0 {
                self.active = std::array::from_fn(|lane| if request.lanes.contains(lane) { u64::MAX } else { 0 });
            }
            if !request.is_uniform {
                self.distances = request.addresses.map(|address| address.wrapping_sub(first));
            }
            self.key = key;
            self.cost.compute(request, row_lanes);
        } else if request.space != Space::Local {
            self.cost.base_line = first / LINE;
        }
        &self.cost
    }

    #[inline]
    fn differs(&self, addresses: &Addresses, first: u64) -> bool {
        let difference = |lane: usize| (addresses[lane].wrapping_sub(first) ^ self.distances[lane]) & self.active[lane];
        (0..WARP).fold(0, |any, lane| any | difference(lane)) != 0
    }
}

#[cfg(test)]
mod tests;
