//! MTGP32 with period 2^11213 - 1, from Saito and Matsumoto's "Variants of Mersenne Twister Suitable for Graphic
//! Processors" (2013), and its layout: twisters with different parameters take turns, a block of 256 words each.

use std::sync::Arc;

use crate::inversion::{RandomWords, TopWord};

const TWISTERS: usize = 192;
const LEGACY_TWISTERS: usize = 64;
const BLOCK: usize = 256;
const EXPONENT: u32 = 11_213;
const STATE_WORDS: usize = EXPONENT as usize / 32 + 1;

/// What makes one twister differ from the others.
#[derive(Debug)]
pub struct Mtgp32Parameters {
    middle: usize,
    left_shift: u32,
    right_shift: u32,
    recursion: [u32; 16],
    tempering: [u32; 16],
    mask: u32,
}

impl Mtgp32Parameters {
    /// The numbers in the authors' `mtgp32_params_fast_t`: four, three tables, the mask and a checksum.
    const FIELDS: usize = 4 + 3 * 16 + 1 + 21;

    /// Reads the C initialiser in which the authors' search wrote its results. They cannot be computed in good time.
    pub fn parse(source: &str) -> Option<Arc<[Mtgp32Parameters]>> {
        let code: String = source.split("/*").map(|part| part.split_once("*/").map_or(part, |it| it.1)).collect();
        let initialiser = code.split_once("= {")?.1.split_once(';')?.0;
        let literals = initialiser.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
        let number = |literal: &str| match literal.strip_prefix("0x") {
            Some(digits) => u32::from_str_radix(digits, 16).ok(),
            None => literal.parse().ok(),
        };
        let numbers: Vec<u32> = literals.map(number).collect::<Option<_>>()?;
        numbers.as_chunks().0.get(..TWISTERS)?.iter().map(Mtgp32Parameters::of).collect()
    }

    fn of(fields: &[u32; Self::FIELDS]) -> Option<Mtgp32Parameters> {
        let [exponent, middle, left_shift, right_shift, ..] = *fields;
        let tables = fields[4..].as_chunks().0;
        let is_valid =
            exponent == EXPONENT && (1..STATE_WORDS as u32).contains(&middle) && left_shift.max(right_shift) < 32;
        is_valid.then(|| Mtgp32Parameters {
            middle: middle as usize,
            left_shift,
            right_shift,
            recursion: tables[0],
            tempering: tables[1],
            mask: fields[4 + 3 * 16],
        })
    }

    fn seeded(&self, seed: u32) -> [u32; STATE_WORDS] {
        let hidden = self.recursion[4] ^ (self.recursion[8] << 16);
        let folded = hidden.wrapping_add(hidden >> 16);
        let filler = folded.wrapping_add(folded >> 8) as u8;
        let mut state = [u32::from_ne_bytes([filler; 4]); STATE_WORDS];
        state[0] = seed;
        state[1] = hidden;
        for index in 1..STATE_WORDS {
            let previous = state[index - 1];
            state[index] ^= (previous ^ (previous >> 30)).wrapping_mul(1_812_433_253).wrapping_add(index as u32);
        }
        state
    }

    fn next_block(&self, state: &mut [u32; STATE_WORDS]) -> [u32; BLOCK] {
        let mut terms = [0; STATE_WORDS + BLOCK];
        terms[..STATE_WORDS].copy_from_slice(state);
        let block = std::array::from_fn(|index| {
            let joined = (terms[index] & self.mask) ^ terms[index + 1];
            let mixed = joined ^ (joined << self.left_shift) ^ (terms[index + self.middle] >> self.right_shift);
            let term = mixed ^ self.recursion[mixed as usize % 16];
            terms[index + STATE_WORDS] = term;
            let helper = terms[index + self.middle - 1];
            let folded = helper ^ (helper >> 16);
            term ^ self.tempering[(folded ^ (folded >> 8)) as usize % 16]
        });
        state.copy_from_slice(&terms[BLOCK..]);
        block
    }
}

pub struct Mtgp32 {
    parameters: Arc<[Mtgp32Parameters]>,
    states: Vec<[u32; STATE_WORDS]>,
    /// The latest block of each twister, from which the next batch takes what is left.
    round: Vec<[u32; BLOCK]>,
}

impl Mtgp32 {
    pub fn new(parameters: Arc<[Mtgp32Parameters]>, is_legacy: bool, seed: u64) -> Mtgp32 {
        let folded = (seed ^ (seed >> 32)) as u32;
        let numbered = parameters[..twisters(is_legacy)].iter().zip(1..);
        let states = numbered.map(|(twister, number)| twister.seeded(folded.wrapping_add(number))).collect();
        Mtgp32 { parameters, states, round: vec![[0; BLOCK]; TWISTERS] }
    }

    pub fn round_words(is_legacy: bool) -> u64 {
        (twisters(is_legacy) * BLOCK) as u64
    }

    /// On a GPU, a new seed takes effect only once the words that were already made have been used up.
    pub fn keep_round_of(&mut self, earlier: &mut Mtgp32) {
        std::mem::swap(&mut self.round, &mut earlier.round);
    }
}

impl RandomWords for Mtgp32 {
    /// `start` counts back from the end of the round: it is the number of words that are left.
    fn deal<T>(&mut self, start: u64, values: &mut [T], convert: impl Fn(TopWord) -> T) {
        let round_words = self.states.len() * BLOCK;
        let copy = |places: &mut [T], words: &[u32]| {
            places.iter_mut().zip(words).for_each(|(place, word)| *place = convert(TopWord::narrow(*word)));
        };
        let (leftovers, rest) = values.split_at_mut(values.len().min(start as usize));
        copy(leftovers, &self.round.as_flattened()[round_words - start as usize..]);
        for places in rest.chunks_mut(round_words) {
            for (twister, state) in self.states.iter_mut().enumerate() {
                self.round[twister] = self.parameters[twister].next_block(state);
            }
            copy(places, self.round.as_flattened());
        }
    }
}

fn twisters(is_legacy: bool) -> usize {
    if is_legacy { LEGACY_TWISTERS } else { TWISTERS }
}

#[test]
fn only_a_whole_table_of_parameters_is_read() {
    let set = |middle: u32| format!("{{ /* No. 1 */ 11213, {middle}, 19, 5, {{{}}} }},", "(0x1f), ".repeat(70));
    let table = |sets: String| format!("/* 2**11213 */ int n = 200; T sets[] = {{ {sets} }};");
    let parameters = Mtgp32Parameters::parse(&table(set(88).repeat(200))).unwrap();
    assert_eq!((parameters.len(), parameters[191].middle, parameters[191].mask), (192, 88, 0x1f));
    assert!(Mtgp32Parameters::parse(&table(set(88).repeat(191))).is_none());
    assert!(Mtgp32Parameters::parse(&table(set(400).repeat(200))).is_none());
    assert!(Mtgp32Parameters::parse("").is_none());
}
