//! Carries shadows between lanes, through shuffles, votes and matrix products.

use std::rc::Rc;

use engine::{At, Lanes, Operand, WARP};
use ir::Collective;
use numeric::matrix::{Fragment, Mma};
use rustc_hash::FxHashMap;

use super::shadow::{History, LineId, SET, Shadow, Unset};

/// For each operand after the mask, each lane's shadow.
type Offer = Vec<[Shadow; WARP]>;

/// The lanes of a primitive may come by different paths and leave at different times, so what they offer is kept here
/// until the primitive completes, and then until each has received its share. It is empty while all values are set.
#[derive(Default)]
pub struct Exchanges {
    /// By seat and warp.
    warps: FxHashMap<(u32, u32), Exchange>,
}

#[derive(Default)]
struct Exchange {
    offered: Offer,
    offering: Lanes,
    completed: Vec<(Lanes, Rc<Offer>)>,
}

impl Exchanges {
    pub fn offer(&mut self, at: &At, shadows: &[Operand<'_>]) {
        let exchange = self.warps.entry((at.seat, at.warp)).or_default();
        exchange.offered.resize(exchange.offered.len().max(shadows.len()), [SET; WARP]);
        for (offered, shadow) in exchange.offered.iter_mut().zip(shadows) {
            at.lanes.into_iter().for_each(|lane| offered[lane] = shadow.lane(lane) as Shadow);
        }
        exchange.offering |= at.lanes;
    }

    #[inline]
    pub fn complete(&mut self, groups: &[At]) {
        let Some(exchange) = groups.first().and_then(|at| self.warps.get_mut(&(at.seat, at.warp))) else { return };
        let lanes = groups.iter().fold(Lanes::NONE, |lanes, group| lanes | group.lanes);
        exchange.withdraw(lanes);
        if !(exchange.offering & lanes).is_empty() {
            let mut offer = vec![[SET; WARP]; exchange.offered.len()];
            for (taken, offered) in offer.iter_mut().zip(&mut exchange.offered) {
                lanes.into_iter().for_each(|lane| taken[lane] = std::mem::take(&mut offered[lane]));
            }
            exchange.offering -= lanes;
            exchange.completed.push((lanes, Rc::new(offer)));
        }
    }

    /// What was offered in the primitive that these lanes have just left, if anything was unset.
    #[inline]
    pub fn take(&mut self, at: &At) -> Vec<(Lanes, Rc<Offer>)> {
        let Some(exchange) = self.warps.get_mut(&(at.seat, at.warp)) else { return Vec::new() };
        let taken = exchange.completed.iter().map(|(lanes, offer)| (*lanes & at.lanes, offer.clone())).collect();
        exchange.withdraw(at.lanes);
        if exchange.completed.is_empty() && exchange.offering.is_empty() {
            self.warps.remove(&(at.seat, at.warp));
        }
        taken
    }

    pub fn forget_seat(&mut self, seat: u32) {
        self.warps.retain(|&(other, _), _| other != seat);
    }
}

impl Exchange {
    fn withdraw(&mut self, lanes: Lanes) {
        self.completed.iter_mut().for_each(|(waiting, _)| *waiting -= lanes);
        self.completed.retain(|(waiting, _)| !waiting.is_empty());
    }
}

/// One primitive that some lanes receive the results of.
pub struct Receipt<'a> {
    pub offer: &'a [[Shadow; WARP]],
    pub lanes: Lanes,
    pub history: &'a mut History,
    pub line: LineId,
}

impl Receipt<'_> {
    /// `operands` and `results` are those of [`super::Hook::Receives`].
    pub fn deliver(&mut self, collective: Collective, operands: &[Operand<'_>], results: &mut [[Shadow; WARP]]) {
        if let Collective::Matrix(product) = collective {
            return self.multiply(product, results);
        }
        let offered = |operand: usize, lane: usize| self.offer.get(operand).map_or(SET, |shadows| shadows[lane]);
        for lane in self.lanes {
            let operand = |position: usize| operands[position].lane(lane) as u32;
            let unset = Lanes(operand(0)) & Lanes::matching(|other| offered(0, other) != SET);
            let (cause, bits) = match collective {
                Collective::Shuffle(_) if offered(1, lane) != SET => (offered(1, lane), u32::MAX),
                Collective::Shuffle(mode) => {
                    results[0][lane] = offered(0, mode.source(lane, operand(1), operand(2)).unwrap_or(lane));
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

    fn computed(&self, cause: Shadow, bits: u64) -> Option<Unset> {
        let unset = self.history.record(cause)?;
        Unset { computed_at: unset.computed_at.or(Some(self.line)), ..unset }.with_bits(bits)
    }

    /// An element of the result depends on a row of `A`, a column of `B` and an element of `C`.
    fn multiply(&mut self, product: Mma, results: &mut [[Shadow; WARP]]) {
        let [a, b, c, d] = product.fragments();
        let [m, n, k] = [product.shape.m, product.shape.n, product.shape.k].map(usize::from);
        let mut causes = vec![SET; d.size()[0] * n];
        let mut registers = self.offer;
        for (role, fragment) in [a, b, c].into_iter().enumerate() {
            for (register, lane, bits, [row, column]) in elements(fragment) {
                let shadow = registers.get(register).map_or(SET, |shadows| shadows[lane]);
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
        for (register, lane, bits, [row, column]) in elements(d).filter(|element| self.lanes.contains(element.1)) {
            let earlier = self.history.record(results[register][lane]).map_or(0, |unset| unset.bits);
            if let Some(unset) = self.computed(causes[row * n + column], bits | earlier) {
                results[register][lane] = self.history.shadow(Some(unset));
            }
        }
    }
}

/// Each element's register, lane, bits and position in the matrix.
fn elements(fragment: Fragment) -> impl Iterator<Item = (usize, usize, u64, [usize; 2])> {
    let (packed, width) = (fragment.element.per_register(), fragment.element.bits());
    (0..WARP).flat_map(move |lane| {
        (0..fragment.elements()).map(move |index| {
            let ([row, column], [down, across]) = (fragment.lane_origin(lane), fragment.offset(index));
            let bits = (u64::MAX >> (64 - width)) << ((index % packed) as u32 * width);
            (index / packed, lane, bits, [row + down, column + across])
        })
    })
}
