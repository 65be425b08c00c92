//! Keeps values in LLVM's hands for the length of a segment, and moves them to and from the interpreter's slots.

use engine::WARP;
use engine::native::{File, Form, Slot};
use ir::Value;

use super::Segment;
use super::text::{Pointer, Ty, Val};

pub struct Held {
    slot: Slot,
    /// A scalar if it is uniform, whatever the slot's form.
    value: Val,
    /// Not yet in its slot.
    is_dirty: bool,
}

/// The active lanes, as bits.
pub fn active() -> Val {
    Val::named(Ty::I32, "%active")
}

impl Segment<'_> {
    pub fn slot(&self, value: Value) -> Slot {
        self.listing.slot(self.segment.function, value)
    }

    pub fn read(&mut self, value: Value) -> Val {
        let ty = Ty::of(self.function.types[value]);
        match self.facts.constant(value) {
            Some(bits) => Val::constant(ty, bits),
            None => self.read_slot(self.slot(value), ty.bits),
        }
    }

    pub fn read_slot(&mut self, slot: Slot, bits: u32) -> Val {
        let value = match self.held.iter().find(|held| held.slot == slot) {
            Some(held) => held.value.clone(),
            None => {
                let value = self.load_slot(slot);
                self.held.push(Held { slot, value: value.clone(), is_dirty: false });
                value
            }
        };
        self.text.resize(&value, bits)
    }

    pub fn write(&mut self, result: Value, value: Val) {
        self.write_slot(self.slot(result), value);
    }

    pub fn write_slot(&mut self, slot: Slot, value: Val) {
        self.forget(slot);
        self.held.push(Held { slot, value, is_dirty: true });
    }

    /// For a slot that the interpreter has written, or whose value is dead.
    pub fn forget(&mut self, slot: Slot) {
        self.held.retain(|held| held.slot != slot);
    }

    pub fn place(&mut self, slot: Slot) -> Pointer {
        self.text.offset(&format!("%file{}", slot.file as u8), slot.offset)
    }

    fn load_slot(&mut self, slot: Slot) -> Val {
        let place = self.place(slot);
        match slot.form {
            Form::Uniform => self.text.load(Ty::I64, &place, 0),
            Form::Pred => {
                let mask = self.text.load(Ty::I32, &place, 0);
                self.text.cast("bitcast", &mask, Ty::I1.times(WARP))
            }
            Form::B32 => self.text.load(Ty::I32.times(WARP), &place, 0),
            Form::B64 => self.text.load(Ty::I64.times(WARP), &place, 0),
        }
    }

    /// Puts the `wanted` values in their slots, on a side path: they stay dirty for the main one.
    pub fn expose(&mut self, wanted: impl Fn(Slot) -> bool) {
        for (slot, value) in self.dirty(wanted) {
            self.store_slot(slot, &value, self.spared.must_spare(slot));
        }
    }

    /// The same on the main path, where it pays to test whether any lanes need sparing.
    pub fn flush(&mut self, wanted: impl Fn(Slot) -> bool) {
        let spared = self.spared;
        let may_blend = |slot: Slot| matches!(slot.file, File::Words | File::Doubles) && spared.must_spare(slot);
        let (vectors, others): (Vec<_>, Vec<_>) =
            self.dirty(&wanted).into_iter().partition(|&(slot, _)| may_blend(slot));
        others.iter().for_each(|(slot, value)| self.store_slot(*slot, value, slot.file == File::Masks));
        if !vectors.is_empty() {
            self.either(&Val::named(Ty::I1, "%partial"), |this, blend| {
                vectors.iter().for_each(|(slot, value)| this.store_slot(*slot, value, blend));
            });
        }
        self.held.iter_mut().filter(|held| wanted(held.slot)).for_each(|held| held.is_dirty = false);
    }

    fn dirty(&self, wanted: impl Fn(Slot) -> bool) -> Vec<(Slot, Val)> {
        self.held
            .iter()
            .filter(|held| held.is_dirty && wanted(held.slot))
            .map(|held| (held.slot, held.value.clone()))
            .collect()
    }

    fn store_slot(&mut self, slot: Slot, value: &Val, blend: bool) {
        let place = self.place(slot);
        match slot.form {
            Form::Uniform => {
                let bits = self.text.resize(value, 64);
                self.text.store(&bits, &place, 0);
            }
            Form::Pred => {
                let mask = self.text.mask(value);
                self.store_bits(&mask, &place, blend.then(active).as_ref());
            }
            Form::B32 | Form::B64 => {
                let (vector, chosen) = (self.text.splat(value, WARP), blend.then(|| self.active_words(value.ty.bits)));
                self.store_bits(&vector, &place, chosen.as_ref());
            }
        }
    }

    /// Stores all bits, or only the `chosen` ones.
    pub fn store_bits(&mut self, value: &Val, place: &str, chosen: Option<&Val>) {
        let Some(chosen) = chosen else { return self.text.store(value, place, 0) };
        let old = self.text.load(value.ty, place, 0);
        let difference = self.text.binary("xor", &old, value);
        let change = self.text.binary("and", &difference, chosen);
        let merged = self.text.binary("xor", &old, &change);
        self.text.store(&merged, place, 0);
    }

    /// All ones in each active lane. As in the interpreter, the table keeps LLVM from making a masked store of it.
    pub fn active_words(&mut self, bits: u32) -> Val {
        let parts = [0, 8, 16, 24].map(|shift| {
            let shifted = self.text.with_constant("lshr", &active(), shift);
            let byte = self.text.with_constant("and", &shifted, 0xff);
            let row = self.text.resize(&byte, 64);
            let offset = self.text.with_constant("shl", &row, 5);
            self.text.load(Ty::I32.times(8), "%lane_words", offset.name)
        });
        let words = self.text.concatenate(&parts);
        self.text.cast(if bits < 32 { "trunc" } else { "sext" }, &words, words.ty.with_bits(bits))
    }
}
