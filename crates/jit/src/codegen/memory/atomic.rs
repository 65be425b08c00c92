//! Atomics that combine a word with an operand. Lanes take turns, lowest first.

use ir::{Arith, Atomic, Instruction, MemoryAccess, Op, Space, Value};

use super::{AccessFamily, LanePlacement};
use crate::codegen::Translator;
use crate::codegen::arith::ArithTranslation;
use crate::codegen::operand::JitOperand;
use crate::codegen::text::{Text, Ty, Val};

fn combine(text: &mut Text, op: Arith, old: &Val, operand: &Val) -> Option<Val> {
    let operands = vec![old.clone(), operand.clone()];
    ArithTranslation { text, operands, constant: None, may_be_subnormal: [true; 3], shows_nan_bits: &|_| true }
        .translate(op)
}

pub fn is_translated(atomic: Atomic, access: MemoryAccess) -> bool {
    let Atomic::Combine(op) = atomic else { return false };
    let sample = Val::constant(Ty::int(8 * u32::from(access.element_bytes)), 0);
    access.count == 1 && access.element_bytes >= 4 && combine(&mut Text::default(), op, &sample, &sample).is_some()
}

/// Replaces the `ty` at `item` with `change` of it, and gives the old and the new one. If other CPU threads can reach
/// it, `change` may run several times.
fn update(
    text: &mut Text,
    item: &str,
    ty: Ty,
    is_global: bool,
    change: impl FnOnce(&mut Text, Val) -> Val,
) -> [Val; 2] {
    let align = ty.bits / 8;
    if !is_global {
        let old = text.load(ty, item, 0);
        let new = change(text, old.clone());
        text.store(&new, item, 0);
        return [old, new];
    }
    let guess = text.value(ty, format_args!("load atomic {ty}, ptr {item} monotonic, align {align}"));
    text.repeat([guess.clone(), guess], |text, [old, _]| {
        let new = change(text, old.clone());
        let outcome = text.assign(format_args!("cmpxchg ptr {item}, {old}, {new} acq_rel acquire, align {align}"));
        let found = text.value(ty, format_args!("extractvalue {{{ty}, i1}} {outcome}, 0"));
        (text.compare("ne", &found, &old), [found, new])
    })
}

impl Translator<'_> {
    pub(super) fn atomic(
        &mut self,
        instruction: &Instruction,
        family: AccessFamily,
        location: &LanePlacement,
        distance: i64,
        operand: Value,
    ) -> Vec<JitOperand> {
        let Op::Atomic(Atomic::Combine(op), _) = instruction.op else { unreachable!("no others are translated") };
        let ty = family.element();
        let is_global = family.space != Space::Shared;
        let is_used = self.is_needed(instruction.results[0]);
        let counts = matches!(op, Arith::Add(_)) && self.facts.constants[operand] == Some(1);
        let operand = self.read(operand);
        let active = self.partial_lanes();
        let text = &mut *self.text;
        let active = active.as_ref();
        let operands = text.lane_reader(&operand);
        let found = is_used.then(|| text.buffer(ty));
        let turn = |text: &mut Text, lane: &Val, old: Val| {
            if let Some(found) = &found {
                found.write(text, lane, &old);
            }
            let operand = operands.read(text, lane);
            combine(text, op, &old, &operand).expect("it was tried")
        };
        let changed_bits = match location {
            // All turns at one address are one change of it.
            LanePlacement::Regular(rows) => {
                let item = text.offset(&rows.starts[0], distance);
                let [old, new] = update(text, &item, ty, is_global, |text, old| text.for_each_lane(active, old, turn));
                text.binary("xor", &old, &new)
            }
            LanePlacement::RegularIf(..) | LanePlacement::Ragged(..) => unreachable!("an atomic makes no guess"),
            LanePlacement::Scattered(lanes) => {
                let item_of = lanes.by_lane(text, distance);
                text.for_each_lane(active, Val::constant(ty, 0), |text, lane, changed_bits| {
                    let item = item_of(text, lane);
                    let [old, new] = update(text, &item, ty, is_global, |text, old| turn(text, lane, old));
                    let difference = text.binary("xor", &old, &new);
                    text.binary("or", &changed_bits, &difference)
                })
            }
        };
        // A count always changes, and LLVM then drops the comparing of each lane's old and new word.
        let has_changed = if counts { Val::constant(Ty::I1, 1) } else { text.compare_constant("ne", &changed_bits, 0) };
        let effects = text.resize(&has_changed, 64);
        self.note_effects(&effects);
        found.map(|found| JitOperand::Lanes(found.read_all(self.text))).into_iter().collect()
    }
}
