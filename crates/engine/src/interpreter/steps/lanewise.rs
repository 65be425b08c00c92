//! The loop over lanes, written once. An operation gives only its arithmetic on one lane, and gets a step for each
//! mixture of uniform and varying operands.

use std::marker::PhantomData;

use super::simd::simd_step;
use crate::Lanes;
use crate::interpreter::machine::Machine;
use crate::interpreter::step::Step;
use crate::registers::{File, Lane, Registers, Slot, SlotForm};

/// An operand whose form is known at compile time.
trait TypedOperand<T>: Copy + Send + Sync + 'static {
    fn open(self, registers: &Registers) -> impl Fn(usize) -> T + use<Self, T>;
}

#[derive(Clone, Copy)]
struct Varying<T>(Slot, PhantomData<T>);

#[derive(Clone, Copy)]
struct Uniform(Slot);

impl<T: Lane> Varying<T> {
    fn new(slot: Slot) -> Self {
        assert_eq!(slot.form(), T::FORM);
        Varying(slot, PhantomData)
    }

    #[inline(always)]
    fn fill(self, machine: &mut Machine<'_>, value: impl Fn(usize) -> T) {
        let only = machine.only.filter(|_| self.0.file() != File::Scratch);
        // SAFETY: the slot has the form of `T`.
        unsafe { T::store(machine.registers.at(self.0), only, value) }
    }
}

impl<T: Lane> TypedOperand<T> for Varying<T> {
    #[inline(always)]
    fn open(self, registers: &Registers) -> impl Fn(usize) -> T + use<T> {
        let register = registers.at(self.0);
        // SAFETY: the slot has the form of `T`, and `Lane::store` asks only for the warp's lanes.
        move |lane| unsafe { T::load(register, lane) }
    }
}

impl<T: Lane> TypedOperand<T> for Uniform {
    #[inline(always)]
    fn open(self, registers: &Registers) -> impl Fn(usize) -> T + use<T> {
        let value = T::from_bits(registers.scalar(self.0));
        move |_| value
    }
}

/// Runs `$body` with each named slot turned into a [`TypedOperand`].
macro_rules! with_sources {
    (; $body:expr) => { $body };
    ($slot:ident: $ty:ty $(, $rest:ident: $types:ty)*; $body:expr) => {
        if $slot.is_uniform() {
            let $slot = Uniform($slot);
            with_sources!($($rest: $types),*; $body)
        } else {
            let $slot = Varying::<$ty>::new($slot);
            with_sources!($($rest: $types),*; $body)
        }
    };
}

/// The slots of one arithmetic instruction. A uniform result has only uniform operands.
#[derive(Clone, Copy)]
pub struct Lanewise {
    pub result: Slot,
    pub operands: [Slot; 3],
}

macro_rules! arity {
    ($name:ident($($slot:ident: $ty:ident),*)) => {
        pub fn $name<$($ty: Lane,)* R: Lane>(self, op: impl Fn($($ty),*) -> R + Copy + Send + Sync + 'static) -> Step {
            let Lanewise { result, operands: [$($slot,)* ..] } = self;
            if result.is_uniform() {
                return simd_step!(|machine| {
                    let value = op($($ty::from_bits(machine.registers.scalar($slot))),*);
                    machine.registers.set_scalar(result, value.to_bits());
                    Ok(())
                });
            }
            let result = Varying::<R>::new(result);
            with_sources!($($slot: $ty),*; {
                simd_step!(|machine| {
                    $(let $slot = TypedOperand::<$ty>::open($slot, &machine.registers);)*
                    result.fill(machine, #[inline(always)] |lane| op($($slot(lane)),*));
                    Ok(())
                })
            })
        }
    };
}

impl Lanewise {
    arity!(unary(a: A));
    arity!(binary(a: A, b: B));
    arity!(ternary(a: A, b: B, c: C));

    /// A comparison, or with `flip` its opposite.
    pub fn test<T: Lane>(self, flip: bool, op: impl Fn(T, T) -> bool + Copy + Send + Sync + 'static) -> Step {
        let Lanewise { result, operands: [a, b, _] } = self;
        if result.is_uniform() {
            return Step::new(move |machine| {
                let a = T::from_bits(machine.registers.scalar(a));
                let b = T::from_bits(machine.registers.scalar(b));
                machine.registers.set_scalar(result, (op(a, b) != flip).into());
                Ok(())
            });
        }
        let flip = u32::from(flip).wrapping_neg();
        with_sources!(a: T, b: T; simd_step!(|machine| {
            let a = TypedOperand::<T>::open(a, &machine.registers);
            let b = TypedOperand::<T>::open(b, &machine.registers);
            let holds = Lanes::matching(#[inline(always)] |lane| op(a(lane), b(lane)));
            merge_mask(machine, result, holds.0 ^ flip);
            Ok(())
        }))
    }

    /// A bitwise operation on predicates, which is one instruction for all lanes.
    pub fn masks(self, op: impl Fn([u32; 3]) -> u32 + Send + Sync + 'static) -> Step {
        let Lanewise { result, operands: [a, b, c] } = self;
        Step::new(move |machine| {
            let registers = &machine.registers;
            let new = op([registers.mask(a).0, registers.mask(b).0, registers.mask(c).0]);
            if result.is_uniform() {
                machine.registers.set_scalar(result, u64::from(new & 1));
            } else {
                merge_mask(machine, result, new);
            }
            Ok(())
        })
    }
}

#[inline(always)]
fn merge_mask(machine: &mut Machine<'_>, slot: Slot, new: u32) {
    let old = machine.registers.mask(slot).0;
    let active = machine.active.0;
    machine.registers.set_mask(slot, old & !active | new & active);
}

/// Copies a value, spreading it over the lanes if need be.
pub fn copy(to: Slot, from: Slot) -> Step {
    let slots = Lanewise { result: to, operands: [from; 3] };
    match to.form() {
        SlotForm::Pred => slots.masks(|[a, ..]| a),
        SlotForm::B32 => slots.unary(|a: u32| a),
        SlotForm::Uniform | SlotForm::B64 => slots.unary(|a: u64| a),
    }
}
