//! MRG32k3a, from L'Ecuyer's "Good Parameters and Implementations for Combined Multiple Recursive Random Number
//! Generators" (1999): the difference of two linear recurrences of order three.

use std::array;
use std::f32::consts::TAU;
use std::iter::successors;

use crate::interleaved::Interleaved;
use crate::subsequence::Subsequence;

pub const THREADS: usize = 81_920;
pub const LEGACY_THREADS: usize = 4096;
/// Subsequences begin 2^76 steps apart.
const SUBSEQUENCE_STEPS: u128 = 1 << 76;

const M1: u64 = (1 << 32) - 209;
const M2: u64 = (1 << 32) - 22_853;
/// The factors of each recurrence's last three terms, oldest first.
const FIRST_FACTORS: [i64; 3] = [-810_728, 1_403_580, 0];
const SECOND_FACTORS: [i64; 3] = [-1_370_589, 0, 527_612];
/// cuRAND's factors from 1..=M1 to (0, 1], and to 32 bits.
const TO_UNIT: f64 = 2.328_306_549_837_829e-10;
const TO_BITS: f64 = 1.000_000_048_662;

type MrgState = [u32; 3];

/// Some steps of a recurrence modulo `M`, as a matrix.
#[derive(Clone, Copy)]
struct MrgJump<const M: u64>([MrgState; 3]);

impl<const M: u64> MrgJump<M> {
    fn new(factors: [i64; 3], steps: u128) -> MrgJump<M> {
        let one_step = MrgJump([[0, 1, 0], [0, 0, 1], factors.map(|factor| factor.rem_euclid(M as i64) as u32)]);
        let mut jump = MrgJump([[1, 0, 0], [0, 1, 0], [0, 0, 1]]);
        for bit in (0..u128::BITS - steps.leading_zeros()).rev() {
            jump = jump.times(jump);
            if steps >> bit & 1 == 1 {
                jump = jump.times(one_step);
            }
        }
        jump
    }

    fn dot(left: MrgState, right: MrgState) -> u32 {
        let products = left.into_iter().zip(right).map(|(a, b)| u64::from(a) * u64::from(b) % M);
        (products.sum::<u64>() % M) as u32
    }

    fn times(self, other: MrgJump<M>) -> MrgJump<M> {
        MrgJump(self.0.map(|row| array::from_fn(|column| Self::dot(row, other.0.map(|line| line[column])))))
    }

    fn apply(self, terms: MrgState) -> MrgState {
        self.0.map(|row| Self::dot(row, terms))
    }
}

#[inline]
fn stepped<const M: u64>(factors: [i64; 3], terms: MrgState) -> MrgState {
    let sum: i64 = (0..3).map(|index| factors[index] * i64::from(terms[index])).sum();
    [terms[1], terms[2], sum.rem_euclid(M as i64) as u32]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mrg32k3a {
    first: MrgState,
    second: MrgState,
}

impl Mrg32k3a {
    /// L'Ecuyer's starting state, times the seed's halves as cuRAND scrambles them.
    fn new(seed: u64) -> Mrg32k3a {
        let low = if seed == 0 { 1 } else { (seed & 0xffff_ffff) ^ 0x5555_5555 };
        let high = if seed == 0 { 1 } else { (seed >> 32) ^ 0xaaaa_aaaa };
        Mrg32k3a {
            first: [low, high, low].map(|half| (half * 12_345 % M1) as u32),
            second: [high, low, high].map(|half| (half * 12_345 % M2) as u32),
        }
    }

    fn jump(steps: u128) -> impl Fn(&Mrg32k3a) -> Mrg32k3a {
        let first = MrgJump::<M1>::new(FIRST_FACTORS, steps);
        let second = MrgJump::<M2>::new(SECOND_FACTORS, steps);
        move |from| Mrg32k3a { first: first.apply(from.first), second: second.apply(from.second) }
    }

    pub fn by_subsequence(threads: usize, seed: u64, offset: u64) -> Interleaved<Mrg32k3a> {
        Interleaved::new(threads, offset, |rounds| {
            let first = Mrg32k3a::jump(rounds.into())(&Mrg32k3a::new(seed));
            let to_next = Mrg32k3a::jump(SUBSEQUENCE_STEPS);
            successors(Some(first), move |numbers| Some(to_next(numbers)))
        })
    }

    /// A whole number in 1..=M1.
    #[inline]
    fn next(&mut self) -> f64 {
        self.first = stepped::<M1>(FIRST_FACTORS, self.first);
        self.second = stepped::<M2>(SECOND_FACTORS, self.second);
        let difference = i64::from(self.first[2]) - i64::from(self.second[2]);
        (difference + i64::from(difference <= 0) * M1 as i64) as f64
    }
}

impl Subsequence for Mrg32k3a {
    #[inline]
    fn bits(&mut self) -> u32 {
        (self.next() * TO_BITS) as u32
    }

    #[inline]
    fn uniform(&mut self) -> f32 {
        self.uniform_double() as f32
    }

    #[inline]
    fn uniform_double(&mut self) -> f64 {
        self.next() * TO_UNIT
    }

    #[inline]
    fn angle(&mut self) -> f32 {
        self.uniform() * TAU
    }
}

#[test]
fn a_jump_lands_where_the_steps_do() {
    let mut stepped = Mrg32k3a::new(5);
    for steps in 0..300 {
        assert_eq!(Mrg32k3a::jump(steps)(&Mrg32k3a::new(5)), stepped);
        stepped.next();
    }
}
