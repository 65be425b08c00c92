//! The lines of global memory that one block has touched, in the allocations that its launch may write.

use engine::{AccessKind, Span};
use rustc_hash::FxHashMap;

use super::bitmap::{LINE, lines_of};
use super::cells::{Cell, Visitor};
use super::claims::{Claim, Claims};

const RECENT: usize = 128;

pub struct Ledger<'a> {
    /// By the address of a line's claims, and its number there.
    positions: FxHashMap<(usize, usize), u32>,
    /// Where lines were last found, which spares most look-ups.
    recent: [u32; RECENT],
    lines: Vec<Line<'a>>,
}

impl Default for Ledger<'_> {
    fn default() -> Self {
        Ledger { positions: FxHashMap::default(), recent: [0; RECENT], lines: Vec::new() }
    }
}

struct Line<'a> {
    cells: [Cell; LINE as usize],
    claims: &'a Claims,
    number: usize,
    read: u32,
    written: u32,
    /// Read before it was written.
    needed: u32,
}

impl<'a> Ledger<'a> {
    /// For a load or a store of `lane_bytes` that lies in the claims. Says whether all is well within the block.
    #[inline(always)]
    pub fn visit(
        &mut self,
        claims: &'a Claims,
        kind: AccessKind,
        visitor: Visitor,
        span: Span,
        lane_bytes: u32,
    ) -> bool {
        let log_share = lane_bytes.ilog2().saturating_sub(claims.log_granule);
        let mut skipped = 0;
        let mut is_fine = true;
        for (number, bits) in lines_of(claims.granules(span)) {
            let line = self.line(claims, number);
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
    fn line(&mut self, claims: &'a Claims, number: usize) -> &mut Line<'a> {
        let is_it = |line: &Line<'_>| line.number == number && std::ptr::eq(line.claims, claims);
        let guess = (std::ptr::from_ref(claims).addr() / size_of::<Claims>() * 37 + number + number / RECENT) % RECENT;
        if !self.lines.get(self.recent[guess] as usize).is_some_and(is_it) {
            self.recent[guess] = self.find(claims, number);
        }
        &mut self.lines[self.recent[guess] as usize]
    }

    #[inline(never)]
    fn find(&mut self, claims: &'a Claims, number: usize) -> u32 {
        let next = self.lines.len() as u32;
        let position = *self.positions.entry((std::ptr::from_ref(claims).addr(), number)).or_insert(next);
        if position == next {
            self.lines.push(Line { cells: [0; _], claims, number, read: 0, written: 0, needed: 0 });
        }
        position
    }

    pub fn cells(&mut self) -> impl Iterator<Item = &mut Cell> {
        self.lines.iter_mut().flat_map(|line| &mut line.cells)
    }

    /// Adds what the block has done to the launch's claims, and is then ready for the next.
    pub fn close(&mut self) {
        for &Line { claims, number, read, written, needed, .. } in &self.lines {
            claims.add_block(number, read, written);
            if needed != 0 && !claims.object.is_wholly_set() {
                claims.bitmap(Claim::Needed).add(number, needed);
            }
        }
        self.lines.clear();
        self.positions.clear();
    }
}
