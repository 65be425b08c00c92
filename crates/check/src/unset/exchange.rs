//! Carries shadows between lanes, through shuffles, votes, and the tiles and products of matrices.

use engine::{At, Lanes, Operand, WARP};
use ir::Collective;
use numeric::matrix::{Mma, TileMove};

use super::shadow::{LineId, SET, Unset, UnsetHistory, UnsetShadow};
use crate::fragments::{elements, sources_of_halves};

/// The lanes whose source does not exist, has ended, or is not in their mask. PTX leaves their results undefined.
#[inline]
pub fn shuffles_from_absent_lanes(collective: Collective, groups: &[At], operands: &[[u32; WARP]]) -> Lanes {
    let (Collective::Shuffle(mode), [masks, _, picks, clamps]) = (collective, operands) else { return Lanes::NONE };
    let present = groups.iter().fold(Lanes::NONE, |lanes, group| lanes | group.lanes);
    if masks.iter().fold(present.0, |all, mask| all & mask) == u32::MAX {
        return Lanes::NONE;
    }
    let is_stray = |&lane: &usize| {
        let members = present & Lanes(masks[lane]);
        mode.source(lane, picks[lane], clamps[lane]).is_some_and(|source| !members.contains(source))
    };
    present.into_iter().filter(is_stray).collect()
}

/// One primitive that some lanes receive the results of.
pub struct Receipt<'a> {
    /// The shadows of the operands after the mask.
    pub offer: &'a [Operand<'a>],
    pub lanes: Lanes,
    pub history: &'a mut UnsetHistory,
    pub line: LineId,
}

impl Receipt<'_> {
    /// `operands` and `results` are those of [`engine::KernelEvent::Collects`].
    pub fn deliver(&mut self, collective: Collective, operands: &[[u32; WARP]], results: &mut [[UnsetShadow; WARP]]) {
        match collective {
            Collective::Matrix(product) => return self.multiply(product, results),
            Collective::Tiles(tiles) => return self.move_tiles(tiles, results),
            _ => {}
        }
        let offered = |operand: usize, lane: usize| {
            self.offer.get(operand).map_or(SET, |shadows| shadows.lane(lane) as UnsetShadow)
        };
        for lane in self.lanes {
            let operand = |position: usize| operands[position][lane];
            let unset = Lanes(operand(0)) & Lanes::matching(|other| offered(0, other) != SET);
            let (cause, bits) = match collective {
                Collective::Shuffle(_) if offered(1, lane) != SET => (offered(1, lane), u32::MAX),
                Collective::Shuffle(mode) => {
                    results[0][lane] = offered(0, mode.source(lane, operand(2), operand(3)).unwrap_or(lane));
                    continue;
                }
                _ if unset.is_empty() => continue,
                Collective::Ballot => (offered(0, unset.first()), unset.0),
                Collective::Match if !unset.contains(lane) => (offered(0, unset.first()), unset.0),
                _ => (offered(0, unset.first()), u32::MAX),
            };
            let computed = self.computed(cause, bits.into());
            results[0][lane] = self.history.shadow(computed);
        }
    }

    fn computed(&self, cause: UnsetShadow, bits: u64) -> Option<Unset> {
        let unset = self.history.record(cause)?;
        Unset { computed_at: unset.computed_at.or(Some(self.line)), ..unset }.with_bits(bits)
    }

    fn offered(&self, operand: usize, lane: usize) -> UnsetShadow {
        self.offer.get(operand).map_or(SET, |shadows| shadows.lane(lane) as UnsetShadow)
    }

    /// Each half of a word takes its unset bits along.
    fn move_tiles(&mut self, tiles: TileMove, results: &mut [[UnsetShadow; WARP]]) {
        for (result, sources) in results.iter_mut().zip(sources_of_halves(tiles)) {
            for lane in self.lanes {
                let half = |position: usize| {
                    let source = sources[lane][position]?;
                    let unset = self.history.record(self.offered(source.register, source.lane))?;
                    unset.with_bits((unset.bits >> (16 * source.half) & 0xffff) << (16 * position))
                };
                let halves = [half(0), half(1)].into_iter().flatten();
                result[lane] =
                    self.history.shadow(halves.reduce(|low, high| Unset { bits: low.bits | high.bits, ..low }));
            }
        }
    }

    /// An element of the result depends on a row of `A` and its metadata, a column of `B` and an element of `C`.
    fn multiply(&mut self, product: Mma, results: &mut [[UnsetShadow; WARP]]) {
        let [a, b, c, d] = product.fragments();
        let [m, n, k] = [product.shape.m, product.shape.n, product.shape.k].map(usize::from);
        let mut causes = vec![SET; d.size()[0] * n];
        let mut registers = self.offer;
        for (role, fragment) in [a, b, c].into_iter().enumerate() {
            for (register, lane, bits, [row, column]) in elements(fragment) {
                let shadow = registers.get(register).map_or(SET, |shadows| shadows.lane(lane) as UnsetShadow);
                if self.history.record(shadow).is_some_and(|unset| unset.bits & bits != 0) {
                    match role {
                        0 => causes[row * n..][..n].fill(shadow),
                        1 => (0..m).for_each(|line| causes[(row / k * m + line) * n + column] = shadow),
                        _ => causes[row * n + column] = shadow,
                    }
                }
            }
            registers = registers.get(fragment.registers()..).unwrap_or_default();
        }
        for (_, _, _, [row, kept]) in elements(a) {
            let Some((lane, shift)) = product.metadata_of(row, kept) else { break };
            let shadow = registers.first().map_or(SET, |shadows| shadows.lane(lane) as UnsetShadow);
            if self.history.record(shadow).is_some_and(|unset| unset.bits >> shift & 3 != 0) {
                causes[row * n..][..n].fill(shadow);
            }
        }
        for (register, lane, bits, [row, column]) in elements(d).filter(|element| self.lanes.contains(element.1)) {
            let earlier = self.history.record(results[register][lane]).map_or(0, |unset| unset.bits);
            if let Some(unset) = self.computed(causes[row * n + column], bits | earlier) {
                results[register][lane] = self.history.shadow(Some(unset));
            }
        }
    }
}
