//! The lines of global memory that one block has touched, in the allocations that its launch may write.

use engine::{AccessKind, LaneSpan};
use rustc_hash::FxHashMap;

use super::bitmap::{LINE, lines_of};
use super::cells::{ScreenCell, Visitor};
use super::claims::{Claims, Granules};

const RECENT: usize = 128;

/// A line, by the position of its claims among the CPU thread's, and its number there.
type LedgerKey = (u32, u32);

pub struct ClaimLedger {
    positions: FxHashMap<LedgerKey, u32>,
    /// Where lines were last found, which spares most look-ups.
    recent: [u32; RECENT],
    lines: Vec<LedgerLine>,
}

impl Default for ClaimLedger {
    fn default() -> ClaimLedger {
        ClaimLedger { positions: FxHashMap::default(), recent: [0; RECENT], lines: Vec::new() }
    }
}

struct LedgerLine {
    cells: [ScreenCell; LINE as usize],
    key: LedgerKey,
    read: u32,
    written: u32,
    /// Read before it was written.
    needed: u32,
}

impl ClaimLedger {
    /// For a load or a store of `lane_bytes` that lies in those claims. Says whether all is well within the block.
    #[inline(always)]
    pub fn visit(
        &mut self,
        claims: usize,
        granules: Granules,
        kind: AccessKind,
        visitor: Visitor,
        span: LaneSpan,
        lane_bytes: u32,
    ) -> bool {
        let log_share = lane_bytes.ilog2().saturating_sub(granules.log_bytes);
        let mut skipped = 0;
        let mut is_fine = true;
        for (number, bits) in lines_of(granules.of(span)) {
            let line = self.line((claims as u32, number as u32));
            let cells = &mut line.cells[bits.trailing_zeros() as usize..=bits.ilog2() as usize];
            is_fine &= visitor.visit(cells, span, log_share, skipped);
            skipped += bits.count_ones();
            if kind == AccessKind::Load {
                line.read |= bits;
                line.needed |= bits & !line.written;
            } else {
                line.written |= bits;
            }
        }
        is_fine
    }

    #[inline(always)]
    fn line(&mut self, key @ (claims, number): LedgerKey) -> &mut LedgerLine {
        // The rows of a matrix lie a power of two apart.
        let guess = (37 * claims as usize + number as usize + number as usize / RECENT) % RECENT;
        if self.lines.get(self.recent[guess] as usize).is_none_or(|line| line.key != key) {
            self.recent[guess] = self.find(key);
        }
        &mut self.lines[self.recent[guess] as usize]
    }

    #[inline(never)]
    fn find(&mut self, key: LedgerKey) -> u32 {
        let next = self.lines.len() as u32;
        let position = *self.positions.entry(key).or_insert(next);
        if position == next {
            self.lines.push(LedgerLine { cells: [0; _], key, read: 0, written: 0, needed: 0 });
        }
        position
    }

    /// Whether it takes more memory than the lines are worth.
    pub fn is_too_large(&self, granules: Granules) -> bool {
        const MOST_SHORT_LINES: usize = 1 << 18;
        granules.log_bytes < 2 && self.lines.len() > MOST_SHORT_LINES
    }

    pub fn cells(&mut self) -> impl Iterator<Item = &mut ScreenCell> {
        self.lines.iter_mut().flat_map(|line| &mut line.cells)
    }

    /// Adds what the block has done to the CPU thread's claims, and is then ready for the next.
    pub fn close(&mut self, all: &mut [Claims]) {
        for &LedgerLine { key: (claims, number), read, written, needed, .. } in &self.lines {
            let claims = &mut all[claims as usize];
            claims.add_block(number as usize, read, written);
            if needed != 0 && !claims.object.is_wholly_set() {
                claims.needed.add(number as usize, needed);
            }
        }
        self.lines.clear();
        self.positions.clear();
    }
}
