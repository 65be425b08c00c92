//! Loads and stores whose lanes lie evenly spaced within each row of the block.
//!
//! [`Facts`](super::facts::Facts) guess the spacing, and the code tests it. All accesses of a segment that differ only
//! in their constant offset form a *family* with one test of pattern, bounds and alignment, which the first of them
//! makes. If that fails, the interpreter finishes the segment, and finds the fault if there is one.

use std::ops::RangeInclusive;

use engine::WARP;
use engine::native::layout;
use ir::{Access, Instruction, Op, Order, Space, Stride, Value};

use super::Segment;
use super::registers::active;
use super::text::{Pointer, Ty, Val};

/// Lanes further apart than this are no longer one row of a tile or an array of structures.
const WIDEST_SPACING: i64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Family {
    address: Value,
    index: Option<(Value, Stride)>,
    space: Space,
    bytes: u32,
    misalignment: i32,
    is_store: bool,
}

pub struct Members {
    offsets: RangeInclusive<i32>,
    /// Once tested: for each row, where its first lane's item is at the least offset.
    rows: Option<Vec<Pointer>>,
}

/// How a family's lanes are expected to lie.
#[derive(Clone, Copy)]
struct Pattern {
    /// The lanes of a row. A uniform address has a single row of one lane.
    row: usize,
    /// From lane to lane: the difference of the varying operand, and the distance in bytes.
    slope: u64,
    spacing: usize,
}

impl Family {
    fn of(instruction: &Instruction) -> Option<(Family, Access)> {
        let (Op::Load(access) | Op::Store(access)) = instruction.op else { return None };
        let (address, bytes) = (instruction.operands[0], access.bytes());
        let index = access.stride.map(|stride| (instruction.operands[1], stride));
        let (misalignment, is_store) = (access.offset.rem_euclid(bytes as i32), matches!(instruction.op, Op::Store(_)));
        let is_plain = matches!(access.order, Order::Plain | Order::Async) && !access.bypasses_l1;
        let is_translated = is_plain && !matches!(access.space, Space::Parameter | Space::Generic);
        is_translated.then_some((Family { address, index, space: access.space, bytes, misalignment, is_store }, access))
    }

    /// The operand that differs between lanes, if any does.
    fn key(&self) -> Value {
        self.index.map_or(self.address, |(index, _)| index)
    }
}

impl Segment<'_> {
    /// To be called for each instruction before any is translated.
    pub fn enrol(&mut self, instruction: &Instruction) {
        if let Some((family, Access { offset, .. })) = Family::of(instruction) {
            let offsets =
                &mut self.families.entry(family).or_insert(Members { offsets: offset..=offset, rows: None }).offsets;
            *offsets = offset.min(*offsets.start())..=offset.max(*offsets.end());
        }
    }

    /// Gives none, having written nothing, for an access that is better left to the interpreter.
    pub fn access(&mut self, instruction: &Instruction) -> Option<()> {
        let (family, access) = Family::of(instruction).filter(|_| !self.listing.is_observed())?;
        let pattern = self.pattern(family, access)?;
        let rows = match self.families[&family].rows.clone() {
            Some(rows) => rows,
            None => self.locate(family, pattern),
        };
        let distance = i64::from(access.offset) - i64::from(*self.families[&family].offsets.start());
        let distance = if family.space == Space::Local { distance * WARP as i64 } else { distance };
        let rows: Vec<Pointer> = rows.iter().map(|row| self.text.offset(row, distance)).collect();
        let element = Ty::int(8 * u32::from(access.element_bytes));

        if family.is_store {
            let values = instruction.operands[access.address_operands()..].iter().map(|&value| {
                let held = self.read(value);
                self.text.resize(&held, element.bits)
            });
            let values: Vec<Val> = values.collect();
            self.store(instruction, family.space, pattern, &rows, &values);
        } else {
            for (position, &result) in instruction.results.iter().enumerate() {
                let value = self.load(family.space, pattern, &rows, element, (position, access.count.into()));
                let value = self.text.resize(&value, access.element_type().bits());
                self.write(result, value);
            }
        }
        Some(())
    }

    fn pattern(&self, family: Family, access: Access) -> Option<Pattern> {
        let is_uniform = self.slot(family.address).is_uniform();
        if is_uniform && self.slot(family.key()).is_uniform() {
            return (family.space != Space::Local || access.element_bytes >= 4).then_some(Pattern {
                row: 1,
                slope: 0,
                spacing: 0,
            });
        }
        let slope = self.facts.slope(family.key())?;
        let spacing = slope.checked_mul(family.index.map_or(1, |(_, stride)| stride.bytes.into()))?;
        let is_regular =
            (i64::from(family.is_store)..WIDEST_SPACING).contains(&spacing) && spacing % i64::from(family.bytes) == 0;
        (is_regular && family.space != Space::Local && (family.index.is_none() || is_uniform)).then(|| Pattern {
            row: self.listing.warp_shape().row(),
            slope: slope as u64,
            spacing: spacing as usize,
        })
    }

    /// Makes the family's test.
    fn locate(&mut self, family: Family, pattern: Pattern) -> Vec<Pointer> {
        let (mut conditions, heads) = self.row_heads(family, pattern);
        let offsets = self.families[&family].offsets.clone();
        let reach = u64::from(offsets.end().abs_diff(*offsets.start())) + ((pattern.row - 1) * pattern.spacing) as u64;
        let (start, bytes, data) = self.region(family, &mut conditions);
        let limit =
            self.text.intrinsic("usub.sat", &[&bytes, &Val::constant(Ty::I64, reach + u64::from(family.bytes) - 1)]);

        let mut rows = Vec::new();
        for head in heads {
            let address = self.text.with_constant("add", &head, i64::from(*offsets.start()) as u64);
            let distance = self.text.binary("sub", &address, &start);
            let excess = self.text.with_constant("and", &address, u64::from(family.bytes) - 1);
            conditions
                .extend([self.text.compare("ult", &distance, &limit), self.text.compare_constant("eq", &excess, 0)]);
            let distance =
                self.text.with_constant("mul", &distance, if family.space == Space::Local { WARP as u64 } else { 1 });
            rows.push(self.text.offset(&data, distance.name));
        }
        self.require(conditions);
        if family.is_store && family.space.window().is_none() {
            self.raise(layout::EFFECTS, 1);
        }
        self.families.insert(family, Members { offsets, rows: Some(rows.clone()) });
        rows
    }

    /// The conditions for the pattern to hold in all 32 lanes, active or not, and each row's first address.
    fn row_heads(&mut self, family: Family, pattern: Pattern) -> (Vec<Val>, Vec<Val>) {
        let Pattern { row, slope, .. } = pattern;
        let keys = self.read(family.key());
        let (mut conditions, mut heads) = (Vec::new(), vec![keys.clone()]);
        if row > 1 {
            let keys = self.text.splat(&keys, WARP);
            heads = (0..WARP).step_by(row).map(|lane| self.text.extract(&keys, lane)).collect();
            let spread = self.text.shuffle(&keys, &keys, WARP, |lane| lane / row * row);
            let expected =
                self.text.binary("add", &spread, &Val::constants(keys.ty, |lane| (lane % row) as u64 * slope));
            let strays = self.text.binary("xor", &keys, &expected);
            let strays = self.text.intrinsic_to(keys.ty.times(1), "vector.reduce.or", &[&strays]);
            conditions.push(self.text.compare_constant("eq", &strays, 0));
        }
        for head in &mut heads {
            *head = match family.index {
                Some((_, stride)) => {
                    let (test, most) = if stride.signed { ("sle", i32::MAX as u64) } else { ("ule", u32::MAX.into()) };
                    conditions.push(self.text.compare_constant(test, head, most - slope * (row as u64 - 1)));
                    let base = self.read(family.address);
                    self.index(&base, head, stride)
                }
                // An offset counts modulo 2³², so one that is in bounds once the constant is added may be negative now.
                None if family.space.window().is_some() => {
                    let offset = self.text.resize(head, 32);
                    self.text.cast("sext", &offset, Ty::I64)
                }
                None => self.text.resize(head, 64),
            };
        }
        (conditions, heads)
    }

    /// The first address, the size and the bytes of the memory that the family should lie in.
    fn region(&mut self, family: Family, conditions: &mut Vec<Val>) -> (Val, Val, Pointer) {
        let (text, zero) = (&mut *self.text, Val::constant(Ty::I64, 0));
        if family.space == Space::Local {
            let bytes = text.load(Ty::I32, "%machine", layout::LOCAL_BYTES);
            return (zero, text.resize(&bytes, 64), text.load_pointer("%machine", layout::LOCAL_ROWS));
        }
        let is_shared = family.space == Space::Shared;
        let region = if is_shared { layout::SHARED_REGION } else { layout::remembered_region(family.address) };
        if family.is_store && !is_shared {
            let kind = text.load(Ty::int(8), "%machine", region + layout::REGION_KIND);
            conditions.push(text.compare_constant("ne", &kind, layout::READ_ONLY_KIND.into()));
        }
        let start = if is_shared { zero } else { text.load(Ty::I64, "%machine", region + layout::REGION_START) };
        let bytes = text.load(Ty::I64, "%machine", region + layout::REGION_BYTES);
        (start, bytes, text.load_pointer("%machine", region + layout::REGION_DATA))
    }

    /// Element `position` of `count`, in all lanes. Inactive ones read too, which the test has made harmless.
    fn load(
        &mut self,
        space: Space,
        pattern: Pattern,
        rows: &[Pointer],
        element: Ty,
        (position, count): (usize, usize),
    ) -> Val {
        let (text, Pattern { row, spacing, .. }, size) = (&mut *self.text, pattern, element.bits as usize / 8);
        if space == Space::Local {
            let words =
                (0..size / 4).map(|word| text.load(Ty::I32.times(WARP), &rows[0], (position * size + 4 * word) * WARP));
            let words: Vec<Val> = words.collect();
            let joined = text
                .shuffle(&words[0], &words[size / 4 - 1], WARP * size / 4, |n| n / (size / 4) + n % (size / 4) * WARP);
            return text.cast("bitcast", &joined, element.times(WARP));
        }
        let mut load_row = |start: &Pointer| {
            if spacing == 0 {
                let one = text.load(element, start, position * size);
                text.splat(&one, row)
            } else if spacing == size * count {
                let all = text.load(element.times(row * count), start, 0);
                text.shuffle(&all, &all, row, |lane| lane * count + position)
            } else {
                (0..row).fold(Val::named(element.times(row), "poison"), |lanes, lane| {
                    let one = text.load(element, start, lane * spacing + position * size);
                    text.insert(&lanes, &one, lane)
                })
            }
        };
        let parts: Vec<Val> = rows.iter().map(&mut load_row).collect();
        text.concatenate(&parts)
    }

    fn store(&mut self, instruction: &Instruction, space: Space, pattern: Pattern, rows: &[Pointer], values: &[Val]) {
        let size = values[0].ty.bits as usize / 8;
        if space == Space::Local {
            return self.store_local(&rows[0], values);
        }
        if pattern.row == 1 {
            let unused = self.text.intrinsic("ctlz", &[&active(), &Val::constant(Ty::I1, 0)]);
            let last = self.text.with_constant("xor", &unused, 31);
            for (position, value) in values.iter().enumerate() {
                let value = if value.ty.lanes == 1 { value.clone() } else { self.text.extract(value, &last.name) };
                self.text.store(&value, &rows[0], position * size);
            }
            return;
        }
        let values: Vec<Val> = values.iter().map(|value| self.text.splat(value, WARP)).collect();
        // Rewriting what an inactive lane's item holds is safe only where no other CPU thread can write it.
        let can_blend = space == Space::Shared && pattern.spacing == size && values.len() == 1;
        let is_masked = self.text.compare_constant("ne", &active(), u64::MAX);
        self.either(&is_masked, |this, is_masked| match (is_masked, can_blend) {
            (true, false) => this.call_step(instruction.operands.iter().map(|&value| this.slot(value)).collect()),
            _ => this.store_rows(pattern, rows, &values, is_masked),
        });
    }

    fn store_rows(&mut self, Pattern { row, spacing, .. }: Pattern, rows: &[Pointer], values: &[Val], blend: bool) {
        let (count, size) = (values.len(), values[0].ty.bits as usize / 8);
        let (all, chosen) = (self.text.concatenate(values), blend.then(|| self.active_words(values[0].ty.bits)));
        for (first, start) in (0..WARP).step_by(row).zip(rows) {
            if spacing == size * count {
                let part = self.text.shuffle(&all, &all, row * count, |n| n % count * WARP + first + n / count);
                let chosen = chosen.as_ref().map(|chosen| self.text.shuffle(chosen, chosen, row, |lane| first + lane));
                self.store_bits(&part, start, chosen.as_ref());
                continue;
            }
            for (lane, position) in (0..row).flat_map(|lane| (0..count).map(move |position| (lane, position))) {
                let one = self.text.extract(&values[position], first + lane);
                self.text.store(&one, start, lane * spacing + position * size);
            }
        }
    }

    fn store_local(&mut self, start: &str, values: &[Val]) {
        let mut words = Vec::new();
        for value in values {
            let all = self.text.splat(value, WARP);
            for shift in (0..value.ty.bits).step_by(32) {
                let shifted = self.text.with_constant("lshr", &all, shift.into());
                words.push(self.text.resize(&shifted, 32));
            }
        }
        self.either(&Val::named(Ty::I1, "%partial"), |this, blend| {
            let chosen = blend.then(|| this.active_words(32));
            for (position, word) in words.iter().enumerate() {
                let place = this.text.offset(start, position * 4 * WARP);
                this.store_bits(word, &place, chosen.as_ref());
            }
        });
    }
}
