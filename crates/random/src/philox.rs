//! Philox4x32-10, from "Parallel Random Numbers: As Easy as 1, 2, 3" by Salmon, Moraes, Dror and Shaw (2011), and its
//! layout: threads take turns, a group of four values each.
//!
//! A batch may end inside a group. That thread's counter then stays, and the next batch makes the whole group again, in
//! its own distribution, and takes the rest.

use crate::subsequence::{BatchLayout, RandomThread, Subsequence};

const THREADS: u64 = 65_536;
pub const GROUP: usize = 4;

const MULTIPLIERS: [u64; 2] = [0xd251_1f53, 0xcd9e_8d57];
const KEY_STEPS: [u32; 2] = [0x9e37_79b9, 0xbb67_ae85];

fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

#[inline]
fn block(key: u64, counter: u64, subsequence: u64) -> [u32; 4] {
    let mut key = halves(key);
    let [mut a, mut b] = halves(counter);
    let [mut c, mut d] = halves(subsequence);
    for _ in 0..10 {
        let [first_low, first_high] = halves(MULTIPLIERS[0] * u64::from(a));
        let [second_low, second_high] = halves(MULTIPLIERS[1] * u64::from(c));
        a = second_high ^ b ^ key[0];
        b = second_low;
        c = first_high ^ d ^ key[1];
        d = first_low;
        key = [key[0].wrapping_add(KEY_STEPS[0]), key[1].wrapping_add(KEY_STEPS[1])];
    }
    [a, b, c, d]
}

/// The words of one thread's blocks, from some counter on.
pub struct PhiloxBlocks {
    key: u64,
    subsequence: u64,
    counter: u64,
    words: [u32; 4],
    taken: usize,
}

impl Subsequence for PhiloxBlocks {
    #[inline(always)]
    fn bits(&mut self) -> u32 {
        if self.taken.is_multiple_of(4) {
            self.words = block(self.key, self.counter, self.subsequence);
            self.counter += 1;
        }
        self.taken += 1;
        self.words[(self.taken - 1) % 4]
    }
}

pub struct Philox {
    key: u64,
    skipped_groups: u64,
    /// Of the threads that have been needed so far.
    counters: Vec<u64>,
}

impl Philox {
    pub fn new(seed: u64, offset: u64) -> Philox {
        Philox { key: seed, skipped_groups: offset / GROUP as u64, counters: Vec::new() }
    }

    fn start_threads(&mut self, count: u64) {
        let rounds = self.skipped_groups / THREADS;
        let ahead = self.skipped_groups % THREADS;
        let threads = self.counters.len() as u64..count.min(THREADS);
        self.counters.extend(threads.map(|thread| rounds + u64::from(thread < ahead)));
    }

    /// A thread's next group, and its counter after that.
    #[inline(always)]
    fn group<T: Copy, const N: usize>(
        &self,
        thread: usize,
        draw: impl Fn(&mut RandomThread<PhiloxBlocks>) -> [T; N],
    ) -> ([T; GROUP], u64) {
        let counter = self.counters[thread];
        let blocks = PhiloxBlocks { key: self.key, subsequence: thread as u64, counter, words: [0; 4], taken: 0 };
        let mut thread = RandomThread::new(blocks);
        let mut drawn = draw(&mut thread);
        let mut group = [drawn[0]; GROUP];
        for index in 1..GROUP {
            if index.is_multiple_of(N) {
                drawn = draw(&mut thread);
            }
            group[index] = drawn[index % N];
        }
        (group, thread.numbers.counter)
    }
}

impl BatchLayout for Philox {
    type Numbers = PhiloxBlocks;

    fn deal<T: Copy, const N: usize>(
        &mut self,
        start: u64,
        mut values: &mut [T],
        draw: impl Fn(&mut RandomThread<PhiloxBlocks>) -> [T; N],
    ) {
        let start = start % (THREADS * GROUP as u64);
        self.start_threads((start + values.len() as u64).div_ceil(GROUP as u64));
        let mut thread = start as usize / GROUP;
        let mut skipped = start as usize % GROUP;
        while !values.is_empty() {
            let (group, counter) = self.group(thread, &draw);
            let wanted = &group[skipped..];
            let Some(places) = values.split_off_mut(..wanted.len()) else { break };
            places.iter_mut().zip(wanted).for_each(|(place, value)| *place = *value);
            self.counters[thread] = counter;
            thread = (thread + 1) % THREADS as usize;
            skipped = 0;
        }
        if !values.is_empty() {
            let (group, _) = self.group(thread, &draw);
            values.copy_from_slice(&group[skipped..][..values.len()]);
        }
    }
}

#[test]
fn blocks_are_the_known_answers_of_its_authors() {
    assert_eq!(block(0, 0, 0), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    assert_eq!(block(u64::MAX, u64::MAX, u64::MAX), [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
}
