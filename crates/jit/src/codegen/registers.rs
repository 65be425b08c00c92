//! Where values are kept. Within a segment LLVM holds them. One that outlives it goes at once to its *home*: its
//! heads if it is a ramp, else the interpreter's slot.

use engine::WARP;
use engine::native::{File, Ramp, Ramps, Slot, SlotForm, WarpHeader};
use ir::{FunctionId, Value};
use rustc_hash::FxHashMap;

use super::Translator;
use super::operand::JitOperand;
use super::text::{PointerName, Ty, Val};
use crate::analysis::LaneShape;

pub struct HeldValue {
    pub value: Value,
    pub operand: JitOperand,
    pub is_home: bool,
}

/// Gives ramps their heads as they turn up, and tells the engine of them.
#[derive(Default)]
pub struct RampTable {
    ramps: Ramps,
    numbers: FxHashMap<(FunctionId, Value), usize>,
}

impl RampTable {
    fn number(&mut self, key: (FunctionId, Value), slot: Slot, LaneShape { row, slope, .. }: LaneShape) -> usize {
        *self.numbers.entry(key).or_insert_with(|| {
            let offsets = std::array::from_fn(|lane| ((lane % row) as i64 * slope) as u64);
            self.ramps.all.push(Ramp { slot, row, offsets, first_head: self.ramps.heads });
            self.ramps.heads += WARP / row;
            self.ramps.all.len() - 1
        })
    }

    /// The offset from `%warp` of a head that belongs to no ramp. It may hold anything at first.
    pub fn spare_head(&mut self) -> usize {
        self.ramps.heads += 1;
        WarpHeader::stride(self.ramps.heads - 1)
    }

    pub fn heads(&self) -> usize {
        self.ramps.heads
    }

    pub fn finish(self) -> Ramps {
        self.ramps
    }
}

impl Translator<'_> {
    pub fn slot(&self, value: Value) -> Slot {
        self.listing.slot(self.segment.function, value)
    }

    /// The shape of a value that is kept as heads. A uniform one has its slot.
    fn ramp_shape(&self, value: Value) -> Option<LaneShape> {
        self.facts.shapes[value].filter(|_| !self.slot(value).is_uniform())
    }

    fn ramp_number(&mut self, value: Value) -> Option<usize> {
        let shape = self.ramp_shape(value)?;
        Some(self.ramps.number((self.segment.function, value), self.slot(value), shape))
    }

    /// The offset of a ramp's first head from `%warp`.
    fn heads_offset(&mut self, value: Value) -> usize {
        let number = self.ramp_number(value).expect("it is a ramp");
        WarpHeader::stride(self.ramps.ramps.all[number].first_head)
    }

    pub fn find_last_uses(&mut self) {
        for (step, instruction) in self.contents.instructions() {
            self.last_use.extend(instruction.operands.iter().map(|&operand| (operand, step)));
        }
        let set_at_end: Vec<Value> = self.contents.last_definitions().collect();
        let passing = self.flow.live_out.iter().copied().filter(|value| !set_at_end.contains(value));
        let end = self.segment.sources.len() as u32;
        self.last_use.extend(passing.chain(self.contents.last_uses()).map(|value| (value, end)));
    }

    /// Whether anything reads a value that this segment computes.
    pub fn is_needed(&self, value: Value) -> bool {
        self.last_use.contains_key(&value)
    }

    pub fn is_live_out(&self, value: Value) -> bool {
        self.flow.live_out.binary_search(&value).is_ok()
    }

    pub fn advance(&mut self, step: u32) {
        self.step = step;
        self.held.retain(|held| self.last_use.get(&held.value).is_some_and(|&last| last >= step));
    }

    pub fn read(&mut self, value: Value) -> JitOperand {
        let ty = Ty::of(self.contents.function.types[value]);
        if let Some(bits) = self.facts.constants[value] {
            return JitOperand::uniform(Val::constant(ty, bits));
        }
        if let Some(held) = self.held.iter().find(|held| held.value == value).or(self.ahead.get(&value)) {
            return held.operand.clone();
        }
        if let Some(LaneShape { row, slope, .. }) = self.ramp_shape(value) {
            let first = self.heads_offset(value);
            let heads = (0..WARP / row).map(|head| self.load_scalar(ty, "%warp", first + 8 * head)).collect();
            return JitOperand::Rows { heads, slope };
        }
        let slot = self.slot(value);
        let place = self.place(self.slot(value));
        match slot.form() {
            SlotForm::Uniform => JitOperand::uniform(self.load_scalar(ty, &place, 0)),
            SlotForm::Pred => JitOperand::Bits(self.text.load(Ty::I32, &place, 0)),
            SlotForm::B32 | SlotForm::B64 => JitOperand::Lanes(self.text.load(ty.times(WARP), &place, 0)),
        }
    }

    pub fn read_all(&mut self, values: &[Value]) -> Vec<JitOperand> {
        values.iter().map(|&value| self.read(value)).collect()
    }

    pub fn read_lanes(&mut self, value: Value) -> Val {
        self.read(value).lanes(self.text)
    }

    fn load_scalar(&mut self, ty: Ty, pointer: &str, offset: usize) -> Val {
        let bits = self.text.load(Ty::int(ty.bits.max(32)), pointer, offset);
        self.text.resize(&bits, ty.bits)
    }

    fn store_scalar(&mut self, value: &Val, pointer: &str, offset: usize) {
        let bits = self.text.resize(value, 64);
        self.text.store(&bits, pointer, offset);
    }

    pub fn write(&mut self, value: Value, operand: JitOperand) {
        let is_home = self.is_live_out(value)
            || self
                .contents
                .moves()
                .any(|(parameter, argument)| argument == value && self.is_in_place(parameter, value));
        if is_home && !self.ahead.get(&value).is_some_and(|early| early.is_home) {
            self.send_home(value, &operand);
        }
        self.held.push(HeldValue { value, operand, is_home });
    }

    /// Whether an argument that is at home is also where its parameter belongs.
    fn is_in_place(&self, parameter: Value, argument: Value) -> bool {
        let are_ramps = [parameter, argument].map(|value| self.ramp_shape(value).is_some());
        parameter == argument || self.slot(parameter) == self.slot(argument) && are_ramps == [false; 2]
    }

    /// Sets the parameters of the next block, as if all at once.
    pub fn pass_arguments(&mut self) {
        let moves: Vec<_> = self.contents.moves().filter(|&(to, from)| !self.is_in_place(to, from)).collect();
        let operands: Vec<JitOperand> = moves.iter().map(|&(_, argument)| self.read(argument)).collect();
        moves.iter().zip(&operands).for_each(|(&(parameter, _), operand)| self.send_home(parameter, operand));
    }

    pub fn send_home(&mut self, value: Value, operand: &JitOperand) {
        let Some(shape) = self.ramp_shape(value) else { return self.store_slot(self.slot(value), operand) };
        let first = self.heads_offset(value);
        for (number, head) in operand.heads(self.text, shape.row).iter().enumerate() {
            self.store_scalar(head, "%warp", first + 8 * number);
        }
    }

    /// For the interpreter's steps, which know no ramps. It may be done on a side path.
    pub fn put_in_slots(&mut self, values: &[Value]) {
        for &value in values {
            if self.ramp_shape(value).is_some() || self.held.iter().any(|held| held.value == value && !held.is_home) {
                let operand = self.read(value);
                self.store_slot(self.slot(value), &operand);
            }
        }
    }

    /// Sends home all that is still needed, on a path that then returns.
    pub fn expose(&mut self) {
        let away = self.held.iter().filter(|held| !held.is_home);
        let away: Vec<_> = away.map(|held| (held.value, held.operand.clone())).collect();
        away.iter().for_each(|(value, operand)| self.send_home(*value, operand));
        self.note_live_ramps();
    }

    /// Tells the engine which ramps are needed before this step.
    pub fn note_live_ramps(&mut self) {
        let known = self.flow.live_in.iter().copied().chain(self.held.iter().map(|held| held.value));
        let live: Vec<Value> =
            known.filter(|value| self.last_use.get(value).is_some_and(|&last| last >= self.step)).collect();
        let numbers = live.into_iter().filter_map(|value| self.ramp_number(value)).collect();
        let table = &mut self.ramps.ramps.live;
        table.resize_with(self.id as usize + 1, Vec::new);
        if table[self.id as usize].last().is_none_or(|&(step, _)| step != self.step) {
            table[self.id as usize].push((self.step, numbers));
        }
    }

    fn place(&mut self, slot: Slot) -> PointerName {
        self.text.offset(&file(slot.file()), slot.offset())
    }

    fn store_slot(&mut self, slot: Slot, operand: &JitOperand) {
        let place = self.place(slot);
        let must_spare = self.flow.must_spare(slot);
        match slot.form() {
            SlotForm::Uniform => {
                self.store_scalar(operand.as_uniform().expect("a uniform value is a scalar"), &place, 0)
            }
            SlotForm::Pred => {
                let mut bits = operand.bits(self.text);
                if must_spare {
                    let old = self.text.load(Ty::I32, &place, 0);
                    let difference = self.text.binary("xor", &old, &bits);
                    let change = self.text.binary("and", &difference, &self.active);
                    bits = self.text.binary("xor", &old, &change);
                }
                self.text.store(&bits, &place, 0);
            }
            SlotForm::B32 | SlotForm::B64 => {
                let lanes = operand.lanes(self.text);
                let idle = must_spare.then(|| self.idle_lanes()).flatten();
                self.text.store_blended(&lanes, &place, idle.as_ref());
            }
        }
    }

    /// The lanes that are not active, as a vector of `i1`, unless there are known to be none. A blend can take from memory
    /// only the operand that its mask chooses, and that is mostly the old value.
    pub fn idle_lanes(&mut self) -> Option<Val> {
        let idle = self.text.with_constant("xor", &self.partial_lanes()?, u64::MAX);
        Some(JitOperand::Bits(idle).lanes(self.text))
    }
}

/// The name of the pointer to the running warp's file.
pub fn file(file: File) -> PointerName {
    format!("%file{}", file as u8)
}
