//! Loads, stores and atomics.
//!
//! All accesses of a segment that differ only in their constant offset form a *family*. The first of them makes one
//! test of bounds and alignment for all, against the region that the interpreter last found for that pointer
//! (`guards`). If it fails, the interpreter finishes the segment, and finds the right region or the fault.
//!
//! Lanes are [`Regular`] where a shape proves it or a guess suggests it, and then go by rows. Otherwise they are
//! [`Scattered`], and go lane by lane unless they turn out to be the [`Pieces`] of a ragged block's rows.

mod atomic;
mod generic;
mod guards;
mod locate_lanes;
mod locate_rows;
mod move_lanes;
mod move_rows;
mod ragged;
mod record;

use std::ops::RangeInclusive;

use engine::{AccessKind, WARP};
pub use guards::GuardTable;
use ir::{Instruction, MemoryAccess, MemoryOrder, Op, Space, Stride, Value};
use locate_rows::Regular;
pub use move_lanes::Scattered;
use ragged::Pieces;

use super::Translator;
use super::operand::JitOperand;
use super::text::{Ty, Val};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AccessFamily {
    address: Value,
    index: Option<(Value, Stride)>,
    space: Space,
    element_bytes: u32,
    count: u32,
    misalignment: i32,
    kind: AccessKind,
}

pub struct FamilyMembers {
    offsets: RangeInclusive<i32>,
    /// The steps of the first and the last.
    steps: RangeInclusive<u32>,
    /// If they were loaded as one: each element from the least offset on.
    elements: Vec<JitOperand>,
    /// The distances from the least offset at which members have fetched ahead.
    prefetched: Vec<i64>,
    /// Once tested. It is that of the least offset.
    location: Option<LanePlacement>,
}

#[derive(Clone)]
enum LanePlacement {
    Regular(Regular),
    Scattered(Scattered),
    Ragged(Scattered, Box<Pieces>),
    /// Unless the condition holds, each member is left to the interpreter.
    RegularIf(Val, Regular),
}

impl FamilyMembers {
    fn first(step: u32, offset: i32) -> FamilyMembers {
        FamilyMembers {
            offsets: offset..=offset,
            steps: step..=step,
            elements: Vec::new(),
            prefetched: Vec::new(),
            location: None,
        }
    }
}

impl AccessFamily {
    fn bytes(&self) -> u32 {
        self.element_bytes * self.count
    }

    /// Machine code makes a generic access only if it is.
    fn is_global(&self) -> bool {
        matches!(self.space, Space::Global | Space::Generic)
    }

    fn address_bits(&self) -> u32 {
        if self.space.window().is_some() { 32 } else { 64 }
    }

    fn element(&self) -> Ty {
        Ty::int(8 * self.element_bytes)
    }
}

impl Translator<'_> {
    /// None for an instruction that is left to the interpreter.
    fn family(&self, instruction: &Instruction) -> Option<(AccessFamily, MemoryAccess)> {
        let (kind, access) = match instruction.op {
            Op::Load(access) => (AccessKind::Load, access),
            Op::Store(access) => (AccessKind::Store, access),
            Op::Atomic(atomic, access) if atomic::is_translated(atomic, access) => (AccessKind::Atomic, access),
            _ => return None,
        };
        // The interpreter notices when a thread waits for a value to change, and keeps the order of strong accesses
        // between CPU threads. Only one of those reaches shared memory.
        let may_poll = instruction.results.iter().any(|&result| self.listing.is_polled(self.segment.function, result));
        let is_plain =
            access.order == MemoryOrder::Async || (access.order == MemoryOrder::Plain && !access.bypasses_l1);
        let is_translated = match access.space {
            _ if self.is_announced() || access.is_mbarrier => false,
            // It may have to be put off.
            Space::Global | Space::Generic if kind == AccessKind::Atomic && self.listing.is_traced() => false,
            Space::Parameter => false,
            Space::Local => {
                kind != AccessKind::Atomic && (access.bytes() <= 4 || self.is_local_row(instruction, access))
            }
            _ => is_plain || !may_poll && (kind == AccessKind::Atomic || access.space == Space::Shared),
        };
        let address = instruction.operands[0];
        let index = access.stride.map(|stride| (instruction.operands[1], stride));
        let space = access.space;
        let element_bytes = access.element_bytes.into();
        let count = access.count.into();
        let misalignment =
            access.offset.rem_euclid(access.bytes().max(if space == Space::Local { 4 } else { 1 }) as i32);
        is_translated
            .then_some((AccessFamily { address, index, space, element_bytes, count, misalignment, kind }, access))
    }

    /// Whether all lanes access whole words at the same local address, which then lie side by side.
    fn is_local_row(&self, instruction: &Instruction, access: MemoryAccess) -> bool {
        let is_flat =
            |&value: &Value| self.facts.shapes[value].is_some_and(|shape| (shape.row, shape.slope) == (WARP, 0));
        access.element_bytes >= 4 && instruction.operands[..access.address_operands()].iter().all(is_flat)
    }

    /// To be called for each instruction before any is translated.
    pub fn enrol(&mut self, step: u32, instruction: &Instruction) {
        if let Some((family, MemoryAccess { offset, .. })) = self.family(instruction) {
            let members = self.families.entry(family).or_insert_with(|| FamilyMembers::first(step, offset));
            members.offsets = offset.min(*members.offsets.start())..=offset.max(*members.offsets.end());
            members.steps = *members.steps.start()..=step;
        }
    }

    /// After `free`, every family has to be tested again.
    pub fn forget_locations(&mut self) {
        self.families.values_mut().for_each(|members| members.location = None);
    }

    /// Whether the segment loads from global memory lane by lane.
    pub fn gathers(&self) -> bool {
        let is_global_load = |family: &&AccessFamily| family.kind == AccessKind::Load && family.is_global();
        self.families.keys().filter(is_global_load).any(|&family| self.pattern(family).is_none())
    }

    /// Lanes that go one by one had better take all the fields of a structure, or a few steps along their row, at once.
    fn load_as_one(&mut self, family: AccessFamily, location: &LanePlacement) -> Option<Vec<JitOperand>> {
        const MOST_ELEMENTS: u32 = 4;
        let FamilyMembers { offsets, steps, .. } = &self.families[&family];
        let count = offsets.end().abs_diff(*offsets.start()) / family.element_bytes + 1;
        let suits = family.kind == AccessKind::Load && family.space != Space::Local && family.count == 1;
        let whole = AccessFamily { count, ..family };
        let mut between = self.contents.instructions().filter(|(step, _)| steps.contains(step));
        let changes_nothing = |(_, other): (u32, &Instruction)| {
            other.op.is_pure() || matches!(other.op, Op::Load(load) if load.order == MemoryOrder::Plain)
        };
        if !(suits && (2..=MOST_ELEMENTS).contains(&count) && between.all(changes_nothing)) {
            return None;
        }
        match location {
            LanePlacement::Scattered(lanes) => Some(self.gather(whole, lanes, 0)),
            LanePlacement::Regular(rows) if rows.is_sparse(family) => Some(self.move_rows(whole, rows, 0, &[])),
            _ => None,
        }
    }

    fn gather(&mut self, family: AccessFamily, lanes: &Scattered, distance: i64) -> Vec<JitOperand> {
        // Unrolled sorts and scans have dozens of gathers from shared memory, where compiling would cost more.
        if lanes.has_words_at_words(family) && (self.flow.may_be_in_a_loop || family.is_global()) {
            return vec![JitOperand::Lanes(lanes.gather_words(self.text, distance))];
        }
        let vectors = lanes.gather(self.text, &self.active, family.element(), family.count, distance);
        vectors.into_iter().map(JitOperand::Lanes).collect()
    }

    /// Gives none, having written nothing, for an access that is left to the interpreter.
    pub fn access(&mut self, instruction: &Instruction) -> Option<()> {
        let (family, access) = self.family(instruction)?;
        let results = match family.space {
            Space::Generic => self.generic_access(instruction, family, access),
            _ => self.member(instruction, family, access),
        };
        instruction.results.iter().zip(results).for_each(|(&result, value)| self.write(result, value));
        Some(())
    }

    /// Leaves an access to the interpreter on a side path, and gives its results.
    fn interpret_access(&mut self, instruction: &Instruction) -> Vec<Val> {
        self.interpret(&instruction.operands);
        instruction.results.iter().map(|&result| self.read_lanes(result)).collect()
    }

    /// Makes one access of a family, and gives its results.
    fn member(&mut self, instruction: &Instruction, family: AccessFamily, access: MemoryAccess) -> Vec<JitOperand> {
        if self.families[&family].location.is_none() {
            let location = self.locate(family);
            let elements = self.load_as_one(family, &location).unwrap_or_default();
            let members = self.families.get_mut(&family).expect("it is enrolled");
            members.location = Some(location);
            members.elements = elements;
        }
        let members = &self.families[&family];
        let location = members.location.clone().expect("it has been tested");
        let distance = i64::from(access.offset) - i64::from(*members.offsets.start());
        let element = members.elements.get(distance as usize / family.element_bytes as usize).cloned();
        match &location {
            LanePlacement::Regular(rows) => self.record_access(family, access, Some(rows)),
            LanePlacement::Scattered(_) | LanePlacement::Ragged(..) => self.record_access(family, access, None),
            LanePlacement::RegularIf(..) => {}
        }
        if let Some(element) = element {
            return vec![element];
        }
        let distance = if family.space == Space::Local { distance * WARP as i64 } else { distance };
        let values = &instruction.operands[access.address_operands()..];

        match (family.kind, &location) {
            (AccessKind::Atomic, _) => self.atomic(instruction, family, &location, distance, values[0]),
            (AccessKind::Load, LanePlacement::Scattered(lanes)) => self.gather(family, lanes, distance),
            (AccessKind::Store, LanePlacement::Scattered(lanes)) => {
                self.scatter(family, lanes, distance, values);
                Vec::new()
            }
            (_, LanePlacement::Ragged(lanes, pieces)) => self.move_pieces(family, lanes, pieces, distance, values),
            (_, LanePlacement::Regular(rows)) => self.move_rows(family, rows, distance, values),
            (_, LanePlacement::RegularIf(is_regular, rows)) => {
                let vectors = self.either(is_regular, true, |this, is_regular| {
                    if is_regular {
                        this.record_access(family, access, Some(rows));
                        let loaded = this.move_rows(family, rows, distance, values);
                        return loaded.iter().map(|value| value.lanes(this.text)).collect();
                    }
                    this.interpret_access(instruction)
                });
                vectors.into_iter().map(JitOperand::Lanes).collect()
            }
        }
    }

    /// Makes the family's test.
    fn locate(&mut self, family: AccessFamily) -> LanePlacement {
        let location = match self.pattern(family) {
            None => {
                let lanes = self.locate_lanes(family);
                match self.find_pieces(family, &lanes) {
                    Some(pieces) => LanePlacement::Ragged(lanes, pieces.into()),
                    None => LanePlacement::Scattered(lanes),
                }
            }
            Some(pattern) => {
                let (conditions, rows) = self.locate_rows(family, pattern);
                if pattern.is_dependable {
                    self.require(conditions);
                    LanePlacement::Regular(rows)
                } else {
                    LanePlacement::RegularIf(self.text.all(conditions).expect("there are some"), rows)
                }
            }
        };
        if family.kind == AccessKind::Store && family.space.window().is_none() {
            self.note_effects(&Val::constant(Ty::I64, 1));
        }
        location
    }
}
