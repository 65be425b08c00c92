//! Accesses whose lanes lie evenly spaced within each row.

use engine::WARP;
use ir::{Space, Value};

use super::{Family, Kind, Region};
use crate::codegen::Segment;
use crate::codegen::operand::Operand;
use crate::codegen::text::{Pointer, Ty, Val};

/// Lanes further apart than this are no longer one column of a tile or an array of structures.
const WIDEST_SPACING: i64 = 1 << 16;
const CACHE_LINE: usize = 64;

/// How a family's lanes are expected to lie.
#[derive(Clone, Copy)]
pub struct Pattern {
    row: usize,
    /// From lane to lane, in bytes.
    spacing: usize,
    /// The slope of the operand that varies, if it is only a guess.
    guess: Option<i64>,
    /// Whether only a fault or a new region should make the test fail.
    pub is_dependable: bool,
}

/// The items of all 32 lanes, active or not, are in bounds.
#[derive(Clone)]
pub struct Regular {
    /// Of each row's first lane.
    pub starts: Vec<Pointer>,
    spacing: usize,
    /// Whether a store has to mind inactive lanes.
    is_masked: bool,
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
        let spacing = slope.checked_mul(scale.into()).filter(|spacing| (0..WIDEST_SPACING).contains(spacing))?;
        let mut pattern = Pattern { row, spacing: spacing as usize, guess, is_dependable: guess.is_none() };
        let is_proved_uniform = pattern.is_uniform() && guess.is_none();
        let suits = match family.kind {
            _ if family.space == Space::Local => is_proved_uniform && family.element_bytes >= 4,
            Kind::Atomic => is_proved_uniform,
            Kind::Load | Kind::Store => spacing % i64::from(family.bytes()) == 0,
        };
        if self.flow.may_be_partial && (spacing > 0 || family.kind == Kind::Store && !pattern.is_uniform()) {
            // Shared arrays are small, so the lanes that a condition has left out often point outside.
            let needs_all_lanes = family.kind == Kind::Store && !pattern.can_mask(family);
            pattern.is_dependable &= family.space != Space::Shared && !needs_all_lanes;
        }
        let has_uniform_base = family.index.is_none() || self.slot(family.address).is_uniform();
        (suits && has_uniform_base).then_some(pattern)
    }

    /// Gives the conditions under which the result holds.
    pub(super) fn locate_rows(&mut self, family: Family, pattern: Pattern, region: &Region) -> (Vec<Val>, Regular) {
        let (mut conditions, heads) = self.row_addresses(family, pattern);
        let least = self.least_offset(family);
        let is_masked = self.flow.may_be_partial && pattern.can_mask(family);
        if family.kind == Kind::Store && !is_masked {
            conditions.push(self.is_whole());
        }
        let (text, mut starts) = (&mut *self.text, Vec::new());
        let limit = text.with_constant("sub", &region.limit, ((pattern.row - 1) * pattern.spacing) as u64);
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
        (conditions, Regular { starts, spacing: pattern.spacing, is_masked })
    }

    /// The conditions for the pattern to hold in all 32 lanes, and each row's first address.
    fn row_addresses(&mut self, family: Family, Pattern { row, guess, .. }: Pattern) -> (Vec<Val>, Vec<Val>) {
        let key = family.index.map_or(family.address, |(index, _)| index);
        let (keys, mut conditions) = (self.read(key), Vec::new());
        let mut heads = match guess {
            None => keys.heads(self.text, row),
            Some(slope) => {
                let (keys, text) = (keys.lanes(self.text), &mut *self.text);
                let spread = text.shuffle(&keys, &keys, WARP, |lane| lane / row * row);
                let expected =
                    text.binary("add", &spread, &Val::constants(keys.ty, |lane| (lane % row) as u64 * slope as u64));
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

    /// Loads, or stores `values`.
    pub(super) fn move_rows(
        &mut self,
        family: Family,
        rows: &Regular,
        distance: i64,
        values: &[Value],
    ) -> Vec<Operand> {
        let starts: Vec<Pointer> = rows.starts.iter().map(|start| self.text.offset(start, distance)).collect();
        // The next warp, or the next block, mostly goes on where a row stops. By then this warp has been to too many
        // other places for the CPU to see that.
        let span = rows.spacing * WARP / starts.len();
        if family.space == Space::Global && (CACHE_LINE..=4 * CACHE_LINE).contains(&span) {
            for start in &starts {
                (span..2 * span).step_by(CACHE_LINE).for_each(|offset| self.text.prefetch(start, offset));
            }
        }
        if family.kind == Kind::Load {
            return self.load_rows(family, &starts, rows.spacing);
        }
        let values = self.read_all(values);
        self.store_rows(family, &Regular { starts, ..*rows }, &values);
        Vec::new()
    }

    /// Inactive lanes read too, which the test has made harmless.
    fn load_rows(&mut self, family: Family, starts: &[Pointer], spacing: usize) -> Vec<Operand> {
        let (text, element) = (&mut *self.text, family.element());
        let (size, count, row) = (family.element_bytes as usize, family.count as usize, WARP / starts.len());
        let load = |position: usize| {
            if family.space == Space::Local {
                let (per_lane, words) = (size / 4, Ty::I32.times(WARP));
                let words: Vec<Val> = (0..per_lane)
                    .map(|word| text.load(words, &starts[0], (position * size + 4 * word) * WARP))
                    .collect();
                let joined = text
                    .shuffle(&words[0], &words[per_lane - 1], WARP * per_lane, |n| n / per_lane + n % per_lane * WARP);
                return Operand::Lanes(text.cast("bitcast", &joined, element.times(WARP)));
            }
            let mut load_row = |start: &Pointer| {
                let items = if spacing == 0 {
                    text.load(element, start, position * size)
                } else if spacing <= 4 * size && row * spacing <= 512 {
                    let step = spacing / size;
                    let all = text.load(element.times((row - 1) * step + count), start, 0);
                    text.shuffle(&all, &all, row, |lane| lane * step + position)
                } else {
                    (0..row).fold(Val::named(element.times(row), "poison"), |lanes, lane| {
                        let one = text.load(element, start, lane * spacing + position * size);
                        text.insert(&lanes, &one, lane)
                    })
                };
                text.resize(&items, element.bits.max(32))
            };
            let parts: Vec<Val> = starts.iter().map(&mut load_row).collect();
            if spacing == 0 {
                Operand::Rows { heads: parts, slope: 0 }
            } else {
                Operand::Lanes(text.concatenate(&parts))
            }
        };
        (0..count).map(load).collect()
    }

    fn store_rows(&mut self, family: Family, rows: &Regular, values: &[Operand]) {
        let starts = &rows.starts;
        if family.space == Space::Local {
            return self.store_local_rows(&starts[0], values, rows.is_masked);
        }
        if let ([start], 0) = (&starts[..], rows.spacing) {
            return self.store_last_lane(family, start, values);
        }
        let narrow = |value: &Operand| {
            let lanes = value.lanes(self.text);
            self.text.resize(&lanes, family.element().bits)
        };
        let values: Vec<Val> = values.iter().map(narrow).collect();
        if rows.spacing != family.bytes() as usize {
            return self.store_apart(starts, rows.spacing, &values);
        }
        // Rewriting what an inactive lane's item holds is safe only where no other CPU thread can write it.
        let can_blend = family.space == Space::Shared;
        if !rows.is_masked || can_blend {
            return self.store_dense(starts, &values, rows.is_masked, can_blend);
        }
        let is_whole = self.is_whole();
        self.either(&is_whole, false, |this, is_whole| {
            this.store_dense(starts, &values, !is_whole, false);
            Vec::new()
        });
    }

    fn store_dense(&mut self, starts: &[Pointer], values: &[Val], is_masked: bool, can_blend: bool) {
        let (row, count, active) = (WARP / starts.len(), values.len(), is_masked.then(|| self.active_lanes()));
        let (all, text) = (self.text.concatenate(values), &mut *self.text);
        for (first, start) in (0..WARP).step_by(row).zip(starts) {
            let items = text.shuffle(&all, &all, row * count, |n| n % count * WARP + first + n / count);
            match active.as_ref().map(|active| text.shuffle(active, active, row * count, |n| first + n / count)) {
                Some(chosen) if !can_blend => text.store_only(&items, start, &chosen),
                chosen => text.store_chosen(&items, start, chosen.as_ref()),
            }
        }
    }

    /// For all 32 lanes.
    fn store_apart(&mut self, starts: &[Pointer], spacing: usize, values: &[Val]) {
        let (row, size) = (WARP / starts.len(), values[0].ty.bits as usize / 8);
        for (lane, (position, value)) in
            (0..WARP).flat_map(|lane| values.iter().enumerate().map(move |value| (lane, value)))
        {
            let one = self.text.extract(value, lane);
            self.text.store(&one, &starts[lane / row], lane % row * spacing + position * size);
        }
    }

    /// Where all lanes store to one address, the highest has the last word.
    fn store_last_lane(&mut self, family: Family, start: &str, values: &[Operand]) {
        let text = &mut *self.text;
        let above = text.intrinsic("ctlz", &[&self.active, &Val::constant(Ty::I1, 0)]);
        let last = text.with_constant("xor", &above, 31);
        for (position, value) in (0..).zip(values) {
            let one = text.lane_reader(value).read(text, &last);
            let one = text.resize(&one, family.element().bits);
            text.store(&one, start, position * family.element_bytes);
        }
    }

    fn store_local_rows(&mut self, start: &str, values: &[Operand], is_masked: bool) {
        let (chosen, text, mut offset) = (is_masked.then(|| self.active_lanes()), &mut *self.text, 0);
        for value in values {
            let lanes = value.lanes(text);
            for shift in (0..lanes.ty.bits).step_by(32) {
                let shifted = text.with_constant("lshr", &lanes, shift.into());
                let (words, place) = (text.resize(&shifted, 32), text.offset(start, offset));
                text.store_chosen(&words, &place, chosen.as_ref());
                offset += 4 * WARP;
            }
        }
    }
}
