//! Which global words a block reads again and again: by many of its threads, or by one.
//!
//! Following every word would take memory in step with the data. So this follows two blocks, and the longer they
//! run the fewer of their cache lines. A line that is still followed has been followed from the start.

use engine::{At, Lanes, WARP};
use report::Operation;
use rustc_hash::FxHashMap;

use super::Tally;
use crate::request::{Cost, LINE, Outline, spread};

/// From this many reads on, a word counts as much read.
pub const MANY_READS: u8 = 12;
/// After this many lanes have been followed, half of the lines are dropped.
const LANES_PER_HALVING: u32 = 1 << 15;
const MAX_HALVINGS: u32 = 10;
const MAX_LINES: usize = 4096;

/// Estimates, for the blocks that were followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct RereadEstimate {
    pub reads: u64,
    /// Reads of a word that other threads of the block had read [`MANY_READS`] times, and how many such words.
    pub shared_reads: u64,
    pub shared_words: u64,
    /// Reads by the thread that read the word first, and those of them past its [`MANY_READS`]th.
    pub own_reads: u64,
    pub repeated_reads: u64,
}

/// Since the last store to it.
#[derive(Clone, Copy, Debug, Default)]
struct ReusedWord {
    first_reader: u16,
    /// Narrow loads are judged by the byte of each word that was read first.
    byte: u8,
    own_reads: u8,
    other_reads: u8,
}

#[derive(Debug, Default)]
struct Followed {
    lines: FxHashMap<u64, [ReusedWord; 32]>,
    halvings: u32,
    lanes: u32,
}

#[derive(Debug)]
pub struct ReuseTracker {
    blocks: [u64; 2],
    followed: [Followed; 2],
}

impl ReuseTracker {
    pub fn new(blocks: [u64; 2]) -> ReuseTracker {
        ReuseTracker { blocks, followed: Default::default() }
    }

    #[inline(always)]
    pub fn follows(&self, block: u64) -> bool {
        block == self.blocks[0] || block == self.blocks[1]
    }

    /// For a block that it follows.
    #[inline(always)]
    pub fn add(&mut self, at: &At, request: Outline, cost: &Cost, tally: &mut Tally) {
        let Some(object) = &tally.object else { return };
        let followed = &mut self.followed[usize::from(at.block != self.blocks[0])];
        let shift = object.physical(0);
        if cost.lines(request.base_line().wrapping_add(shift)).any(|piece| is_followed(piece.line, followed.halvings)) {
            followed.add(at.warp, request, cost.is_broadcast, shift, &mut tally.rereads);
        }
    }
}

#[inline(always)]
fn is_followed(line: u64, halvings: u32) -> bool {
    spread(line, 1 << halvings) == 0
}

impl Followed {
    /// The caches know a line by its address's number plus `shift`.
    #[inline(never)]
    fn add(&mut self, warp: u32, request: Outline, is_broadcast: bool, shift: u64, rereads: &mut RereadEstimate) {
        engine::vectorised(
            #[inline(always)]
            || {
                let mut rest = request.lanes;
                while !rest.is_empty() {
                    let line = request.rows.lane(rest.first()) / LINE;
                    rest = self.add_in_line(warp, &request, rest, is_broadcast, (line, shift), rereads);
                }
            },
        );
        if self.lanes >= LANES_PER_HALVING && self.halvings < MAX_HALVINGS {
            self.lanes = 0;
            self.halvings += 1;
            self.lines.retain(|&line, _| is_followed(line, self.halvings));
        }
    }

    /// Takes the lowest of the lanes for as long as they stay in one line, and gives the others.
    #[inline(always)]
    fn add_in_line(
        &mut self,
        warp: u32,
        request: &Outline,
        mut rest: Lanes,
        is_broadcast: bool,
        (line, shift): (u64, u64),
        rereads: &mut RereadEstimate,
    ) -> Lanes {
        let is_load = request.op == Operation::Load;
        let physical = line.wrapping_add(shift);
        let mut words = match is_followed(physical, self.halvings) {
            false => None,
            true if is_load && self.lines.len() < MAX_LINES => Some(self.lines.entry(physical).or_default()),
            true => self.lines.get_mut(&physical),
        };
        while !rest.is_empty() {
            let address = request.rows.lane(rest.first());
            if address / LINE != line {
                break;
            }
            let alike = if is_broadcast { rest } else { Lanes::only(rest.first()) };
            rest -= alike;
            let Some(words) = &mut words else { continue };
            self.lanes += alike.len();
            let offset = (address % LINE) as usize;
            if is_load {
                words[offset / 4].read(offset as u8 % 4, warp, alike, 1 << self.halvings, rereads);
            } else {
                let stored = words[offset / 4..].iter_mut().take(request.bytes.div_ceil(4) as usize);
                stored.for_each(|word| *word = ReusedWord::default());
            }
        }
        rest
    }
}

impl ReusedWord {
    /// By some lanes of a warp, lowest first. `weight` is the number of words that this one stands for.
    #[inline(always)]
    fn read(&mut self, byte: u8, warp: u32, lanes: Lanes, weight: u64, rereads: &mut RereadEstimate) {
        if self.own_reads == 0 {
            self.first_reader = (warp as usize * WARP + lanes.first()) as u16;
            self.byte = byte;
        } else if self.byte != byte {
            return;
        }
        let readers = u64::from(lanes.len());
        let first_reader = usize::from(self.first_reader);
        let is_own = first_reader / WARP == warp as usize && lanes.contains(first_reader % WARP);
        rereads.reads += weight * readers;
        if is_own {
            self.own_reads = self.own_reads.saturating_add(1);
            rereads.own_reads += weight;
            rereads.repeated_reads += if self.own_reads >= MANY_READS { weight } else { 0 };
        }
        // The first reader's counts as one of the many.
        let before = u64::from(self.other_reads);
        let few = u64::from(MANY_READS) - 2;
        let after = before + readers - u64::from(is_own);
        self.other_reads = after.min(u8::MAX.into()) as u8;
        rereads.shared_reads += weight * after.saturating_sub(before.max(few));
        rereads.shared_words += if before <= few && after > few { weight } else { 0 };
    }
}
