//! Finds and tests accesses whose lanes lie evenly spaced within each row.

use engine::{AccessKind, WARP};
use ir::Space;

use super::{Family, Region};
use crate::codegen::Segment;
use crate::codegen::text::{Pointer, Ty, Val};

/// Lanes further apart than this are no longer one column of a tile or an array of structures.
const WIDEST_SPACING: i64 = 1 << 16;

/// How a family's lanes are expected to lie.
#[derive(Clone, Copy)]
pub struct Pattern {
    row: usize,
    /// From lane to lane, in bytes.
    spacing: usize,
    is_reversed: bool,
    /// The slope of the operand that varies, if it is only a guess.
    guess: Option<i64>,
    /// Whether only a fault or a new region should make the test fail.
    pub is_dependable: bool,
}

/// The items of all 32 lanes, active or not, are in bounds.
#[derive(Clone)]
pub struct Regular {
    /// Of each row's lowest item.
    pub starts: Vec<Pointer>,
    pub spacing: usize,
    /// Whether that item is the last lane's.
    pub is_reversed: bool,
    /// Whether a store has to mind inactive lanes.
    pub is_masked: bool,
    /// See [`Segment::lead`].
    pub lead: Option<Val>,
}

impl Pattern {
    fn is_uniform(self) -> bool {
        (self.row, self.spacing) == (WARP, 0)
    }

    /// Whether a store can leave out inactive lanes without taking them one by one.
    fn can_mask(self, family: Family) -> bool {
        let is_dense = self.spacing == family.bytes() as usize;
        self.is_uniform() || is_dense && (family.space == Space::Shared || family.element_bytes >= 4)
    }
}

impl Segment<'_> {
    pub(super) fn pattern(&self, family: Family) -> Option<Pattern> {
        let (shapes, (key, scale)) =
            (&self.facts.shapes, family.index.map_or((family.address, 1), |(v, s)| (v, s.bytes)));
        let (row, slope, guess) = match shapes[key] {
            Some(shape) => (shape.row, shape.slope, None),
            None => self.facts.guesses.slope(key).map(|slope| (self.listing.warp_shape().row(), slope, Some(slope)))?,
        };
        let spacing = slope.checked_mul(scale.into())?.checked_abs().filter(|&spacing| spacing < WIDEST_SPACING)?;
        let mut pattern =
            Pattern { row, spacing: spacing as usize, is_reversed: slope < 0, guess, is_dependable: guess.is_none() };
        let is_proved_uniform = pattern.is_uniform() && guess.is_none();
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
    pub(super) fn locate_rows(&mut self, family: Family, pattern: Pattern, region: &Region) -> (Vec<Val>, Regular) {
        let (mut conditions, heads) = self.row_addresses(family, pattern);
        let Pattern { row, spacing, is_reversed, .. } = pattern;
        let span = ((row - 1) * spacing) as u64;
        let least = self.least_offset(family).wrapping_sub(if is_reversed { span } else { 0 });
        let is_masked = self.flow.may_be_partial && pattern.can_mask(family);
        if family.kind == AccessKind::Store && !is_masked {
            conditions.push(self.is_whole());
        }
        let (text, mut starts) = (&mut *self.text, Vec::new());
        let limit = text.with_constant("sub", &region.limit, span);
        let limit = text.intrinsic("smax", &[&limit, &Val::constant(Ty::I64, 0)]);
        let mut all_bits = Val::constant(Ty::I64, 0);
        for head in heads {
            let address = text.with_constant("add", &head, least);
            let distance = text.binary("sub", &address, &region.start);
            conditions.push(text.compare("ult", &distance, &limit));
            all_bits = text.binary("or", &all_bits, &address);
            let distance =
                text.with_constant("mul", &distance, if family.space == Space::Local { WARP as u64 } else { 1 });
            starts.push(text.offset(&region.data, distance.name));
        }
        let excess = text.with_constant("and", &all_bits, u64::from(family.bytes()) - 1);
        conditions.push(text.compare_constant("eq", &excess, 0));
        let rows = Regular { starts, spacing, is_reversed, is_masked, lead: None };
        (conditions, Regular { lead: self.lead(family, &rows), ..rows })
    }

    /// The conditions for the pattern to hold in all 32 lanes, and each row's first address.
    fn row_addresses(&mut self, family: Family, Pattern { row, guess, .. }: Pattern) -> (Vec<Val>, Vec<Val>) {
        let key = family.index.map_or(family.address, |(index, _)| index);
        let (keys, mut conditions) = (self.read(key), Vec::new());
        let mut heads = match (guess, self.likely.get(&key)) {
            (None, _) => keys.heads(self.text, row),
            (Some(slope), Some(likely)) if likely.slope == slope => {
                conditions.extend(likely.conditions.iter().cloned());
                likely.heads.clone()
            }
            (Some(slope), _) => {
                let (keys, text) = (keys.lanes(self.text), &mut *self.text);
                let spread = text.shuffle(&keys, &keys, WARP, |lane| lane / row * row);
                let expected =
                    text.binary("add", &spread, &Val::constants(keys.ty, |lane| ((lane % row) as i64 * slope) as u64));
                let strays = text.binary("xor", &keys, &expected);
                conditions.push(text.is_all_zero(&strays));
                (0..WARP).step_by(row).map(|lane| text.extract(&keys, lane)).collect()
            }
        };
        if let Some((_, stride)) = family.index {
            conditions.extend(match guess {
                None => self.never_wraps(key, &heads, stride.signed),
                Some(slope) => self.text.stay_in_range(&heads, slope, stride.signed),
            });
            let base = self.read(family.address).as_uniform().expect("the pattern needs it").clone();
            heads = heads.iter().map(|head| self.text.index(&base, head, stride)).collect();
        }
        for head in heads.iter_mut().filter(|_| family.space.window().is_some()) {
            // An offset counts modulo 2³², so one that is in bounds once the constant is added may be negative now.
            let offset = self.text.resize(head, 32);
            *head = self.text.cast("sext", &offset, Ty::I64);
        }
        (conditions, heads.iter().map(|head| self.text.resize(head, 64)).collect())
    }
}
