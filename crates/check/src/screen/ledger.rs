//! The lines of global memory that one block has touched, in the allocations that its launch may write.

use engine::{AccessKind, Span, vectorised};
use rustc_hash::FxHashMap;

use super::bitmap::{LINE, lines_of};
use super::cells::{Cell, Visitor};
use super::claims::{Claim, Claims};

#[derive(Default)]
pub struct Ledger<'a> {
    /// By the address of a line's claims, and its number there.
    positions: FxHashMap<(usize, usize), usize>,
    lines: Vec<Line<'a>>,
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
    #[inline(never)]
    pub fn visit(
        &mut self,
        claims: &'a Claims,
        kind: AccessKind,
        visitor: Visitor,
        span: Span,
        lane_bytes: u32,
    ) -> bool {
        vectorised(
            #[inline(always)]
            || {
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
            },
        )
    }

    #[inline(always)]
    fn line(&mut self, claims: &'a Claims, number: usize) -> &mut Line<'a> {
        let next = self.lines.len();
        let position = *self.positions.entry((std::ptr::from_ref(claims).addr(), number)).or_insert(next);
        if position == next {
            self.lines.push(Line { cells: [0; _], claims, number, read: 0, written: 0, needed: 0 });
        }
        &mut self.lines[position]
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
