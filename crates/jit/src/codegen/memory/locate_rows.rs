//! Finds and tests accesses whose lanes lie evenly spaced within each row.

use engine::{AccessKind, WARP};
use ir::Space;

use super::AccessFamily;
use super::guards::Cleared;
use crate::codegen::Translator;
use crate::codegen::text::{PointerName, Val, unwrapped_heads};

/// Lanes further apart than this are no longer one column of a tile or an array of structures.
const WIDEST_SPACING: i64 = 1 << 16;

/// How a family's lanes are expected to lie.
#[derive(Clone, Copy)]
pub struct LanePattern {
    row: usize,
    /// Of the operand that varies.
    slope: i64,
    /// From lane to lane, in bytes.
    spacing: usize,
    is_guess: bool,
    /// Whether only a fault or a new region should make the test fail.
    pub is_dependable: bool,
}

/// The items of all 32 lanes, active or not, are in bounds.
#[derive(Clone)]
pub struct Regular {
    /// Of each row's lowest item.
    pub starts: Vec<PointerName>,
    /// Of the operand that varies: its value in each row's first lane.
    pub keys: Vec<Val>,
    pub spacing: usize,
    /// Whether that item is the last lane's.
    pub is_reversed: bool,
    /// Whether a store has to mind inactive lanes.
    pub is_masked: bool,
    /// See [`Translator::lead`].
    pub lead: Option<Val>,
}

impl LanePattern {
    fn is_uniform(self) -> bool {
        (self.row, self.spacing) == (WARP, 0)
    }

    /// Whether a store can leave out inactive lanes without taking them one by one.
    fn can_mask(self, family: AccessFamily) -> bool {
        let is_dense = self.spacing == family.bytes() as usize;
        self.is_uniform() || is_dense && (family.space == Space::Shared || family.element_bytes >= 4)
    }
}

impl Translator<'_> {
    pub(super) fn pattern(&self, family: AccessFamily) -> Option<LanePattern> {
        let shapes = &self.facts.shapes;
        let (key, scale) = family.index.map_or((family.address, 1), |(v, s)| (v, s.bytes));
        let (row, slope, is_guess) = match shapes[key] {
            Some(shape) => (shape.row, shape.slope, false),
            None if self.listing.warp_shape().is_ragged() => return None,
            None => (self.listing.warp_shape().row(), self.facts.guesses.slope(key)?, true),
        };
        let spacing = slope.checked_mul(scale.into())?.checked_abs().filter(|&spacing| spacing < WIDEST_SPACING)?;
        let mut pattern = LanePattern { row, slope, spacing: spacing as usize, is_guess, is_dependable: !is_guess };
        let is_proved_uniform = pattern.is_uniform() && !is_guess;
        let suits = match family.kind {
            _ if family.space == Space::Local => is_proved_uniform && family.element_bytes >= 4,
            AccessKind::Atomic => is_proved_uniform,
            AccessKind::Load | AccessKind::Store => spacing % i64::from(family.bytes()) == 0,
        };
        if self.flow.may_be_partial && (spacing > 0 || family.kind == AccessKind::Store && !pattern.is_uniform()) {
            // Shared arrays are small, so the lanes that a condition has left out often point outside.
            let needs_all_lanes = family.kind == AccessKind::Store && !pattern.can_mask(family);
            pattern.is_dependable &= family.space != Space::Shared && !needs_all_lanes;
        }
        let has_uniform_base = family.index.is_none() || self.slot(family.address).is_uniform();
        (suits && has_uniform_base).then_some(pattern)
    }

    /// Gives the conditions under which the result holds.
    pub(super) fn locate_rows(&mut self, family: AccessFamily, pattern: LanePattern) -> (Vec<Val>, Regular) {
        let LanePattern { row, slope, spacing, .. } = pattern;
        let (mut conditions, mut heads) = self.row_keys(family, pattern);
        let keys = heads.clone();
        let mut reach = self.reach(family);
        let span = ((row - 1) * spacing) as i64;
        let is_reversed = slope < 0;
        if is_reversed {
            reach.start -= span;
        } else {
            reach.end += span;
        }
        let allowed = unwrapped_heads(slope * (row as i64 - 1), family.index.is_some_and(|(_, stride)| stride.signed));
        let clearance =
            self.clear_indices(family, reach.clone(), allowed).map(|indices| indices.clearance).unwrap_or_else(|| {
                heads = self.row_addresses(family, pattern, &heads, &mut conditions);
                let scale = if family.space == Space::Local { WARP as u64 } else { 1 };
                Cleared { scale, ..self.clear_addresses(family, reach) }
            });
        let (passes, starts): (Vec<Val>, _) = heads.iter().map(|head| clearance.admit(self.text, head)).unzip();
        conditions.extend(passes);

        let is_masked = self.flow.may_be_partial && pattern.can_mask(family);
        if family.kind == AccessKind::Store && !is_masked {
            conditions.push(self.is_whole());
        }
        let rows = Regular { starts, keys, spacing, is_reversed, is_masked, lead: None };
        (conditions, Regular { lead: self.lead(family, &rows), ..rows })
    }

    /// The conditions for the pattern to hold in all 32 lanes, and the heads of the operand that varies.
    fn row_keys(
        &mut self,
        family: AccessFamily,
        LanePattern { row, slope, is_guess, .. }: LanePattern,
    ) -> (Vec<Val>, Vec<Val>) {
        let key = family.index.map_or(family.address, |(index, _)| index);
        let keys = self.read(key);
        let text = &mut *self.text;
        if !is_guess {
            return (Vec::new(), keys.heads(text, row));
        }
        if let Some(likely) = self.likely.get(&key).filter(|likely| likely.slope == slope) {
            return (likely.conditions.clone(), likely.heads.clone());
        }
        let keys = keys.lanes(text);
        let spread = text.shuffle(&keys, &keys, WARP, |lane| lane / row * row);
        let expected =
            text.binary("add", &spread, &Val::constants(keys.ty, |lane| ((lane % row) as i64 * slope) as u64));
        let strays = text.binary("xor", &keys, &expected);
        (vec![text.is_all_zero(&strays)], (0..WARP).step_by(row).map(|lane| text.extract(&keys, lane)).collect())
    }

    /// Turns the heads into addresses, and adds the conditions for the rows to be unbroken and aligned.
    fn row_addresses(
        &mut self,
        family: AccessFamily,
        pattern: LanePattern,
        heads: &[Val],
        conditions: &mut Vec<Val>,
    ) -> Vec<Val> {
        let mut heads = heads.to_vec();
        if let Some((index, stride)) = family.index {
            conditions.extend(match pattern.is_guess {
                false => self.never_wraps(index, &heads, stride.signed),
                true => self.text.stay_in_range(&heads, pattern.slope, stride.signed),
            });
            let base = self.read(family.address).as_uniform().expect("the pattern needs it").clone();
            heads = heads.iter().map(|head| self.text.index(&base, head, stride)).collect();
        }
        for head in &mut heads {
            *head = self.text.resize(head, family.address_bits());
            if !self.is_proved_aligned(family) {
                let first = self.text.with_constant("add", head, family.misalignment as u64);
                conditions.push(self.is_aligned(family, &first));
            }
        }
        heads
    }
}
