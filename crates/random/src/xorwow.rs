//! XORWOW, from Marsaglia's "Xorshift RNGs" (2003): a 160-bit xorshift generator plus a Weyl sequence.

use std::array;
use std::iter::successors;
use std::sync::LazyLock;

use crate::interleaved::Interleaved;
use crate::subsequence::Subsequence;

const THREADS: usize = 4096;
/// Subsequences begin 2^67 steps apart.
const SUBSEQUENCE_LOG2: usize = 67;
const WEYL_STEP: u32 = 362_437;
/// Between the seeds of neighbouring threads, in the ordering that gives each its own.
const SEED_STEP: u64 = 3_133_713;

type XorwowState = [u32; 5];

/// A linear map of the register, as the image of each of its bits.
struct XorwowJump([XorwowState; 160]);

/// The jumps by 1, 2, 4 and so on up to a whole subsequence.
static JUMPS: LazyLock<Vec<XorwowJump>> = LazyLock::new(|| {
    let unit = |bit: usize| array::from_fn(|word| u32::from(word == bit / 32) << (bit % 32));
    let one_step = XorwowJump(array::from_fn(|bit| shifted(unit(bit))));
    let doubled = |jump: &XorwowJump| Some(XorwowJump(jump.0.map(|image| jump.apply(image))));
    successors(Some(one_step), doubled).take(SUBSEQUENCE_LOG2 + 1).collect()
});

impl XorwowJump {
    fn apply(&self, register: XorwowState) -> XorwowState {
        let mut sum = [0; 5];
        for (mut word, images) in register.into_iter().zip(self.0.chunks(32)) {
            while word != 0 {
                let image = images[word.trailing_zeros() as usize];
                sum = array::from_fn(|index| sum[index] ^ image[index]);
                word &= word - 1;
            }
        }
        sum
    }
}

#[inline]
fn shifted([x, y, z, w, v]: XorwowState) -> XorwowState {
    let t = x ^ (x >> 2);
    [y, z, w, v, v ^ (v << 4) ^ t ^ (t << 1)]
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Xorwow {
    register: XorwowState,
    weyl: u32,
}

impl Xorwow {
    /// Marsaglia's starting state, with the seed's halves scrambled into it as cuRAND does.
    fn new(seed: u64) -> Xorwow {
        let low = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
        let high = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
        let register = [
            low.wrapping_add(123_456_789),
            low ^ 362_436_069,
            high.wrapping_add(521_288_629),
            high ^ 88_675_123,
            low.wrapping_add(5_783_321),
        ];
        Xorwow { register, weyl: low.wrapping_add(high).wrapping_add(6_615_241) }
    }

    fn after(self, steps: u64) -> Xorwow {
        let powers = (0..64).filter(|power| steps >> power & 1 == 1);
        Xorwow {
            register: powers.fold(self.register, |register, power| JUMPS[power].apply(register)),
            weyl: self.weyl.wrapping_add(WEYL_STEP.wrapping_mul(steps as u32)),
        }
    }

    /// The Weyl sequence's period divides the jump.
    fn in_next_subsequence(&self) -> Xorwow {
        Xorwow { register: JUMPS[SUBSEQUENCE_LOG2].apply(self.register), weyl: self.weyl }
    }

    /// Each thread has a subsequence of the one seed.
    pub fn by_subsequence(seed: u64, offset: u64) -> Interleaved<Xorwow> {
        Interleaved::new(THREADS, offset, |rounds| {
            successors(Some(Xorwow::new(seed).after(rounds)), |numbers| Some(numbers.in_next_subsequence()))
        })
    }

    /// Each thread has a seed of its own.
    pub fn by_seed(seed: u64, offset: u64) -> Interleaved<Xorwow> {
        Interleaved::new(THREADS, offset, |rounds| {
            (0..).map(move |thread: u64| Xorwow::new(seed.wrapping_add(thread * SEED_STEP)).after(rounds))
        })
    }
}

impl Subsequence for Xorwow {
    #[inline]
    fn bits(&mut self) -> u32 {
        self.register = shifted(self.register);
        self.weyl = self.weyl.wrapping_add(WEYL_STEP);
        self.register[4].wrapping_add(self.weyl)
    }
}

#[test]
fn a_jump_lands_where_the_steps_do() {
    let mut stepped = Xorwow::new(5);
    for steps in 0..300 {
        assert_eq!(Xorwow::new(5).after(steps), stepped);
        stepped.bits();
    }
}
