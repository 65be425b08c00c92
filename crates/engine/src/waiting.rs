//! The engine's one answer to whether a launch waits, with an observer and without.
//!
//! It is counted in instructions and knows no wall clock. What to do about it is the [device](crate::DeviceServices)'s affair.

use rustc_hash::FxHashMap;

/// A launch that may be waiting for something outside it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiting {
    /// Global addresses. Of a suspicion: the words that a warp keeps reading, and finds unchanged. Otherwise one address
    /// in each region that its threads still use.
    pub on: Vec<u64>,
    pub certainty: Certainty,
    /// Whether it has had an effect since the device last heard of it. Others may be waiting for that.
    pub has_progressed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    /// Its threads work or count, so it may only be long.
    Suspected(Suspicion),
    /// They have done nothing but poll for longer than a timeout is likely to be. But they read the clock.
    Presumed,
    /// Every resident thread repeats itself exactly, so that only a write from outside can help.
    Proved,
}

/// In warp instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Suspicion {
    /// Since the last such news, or the start.
    pub elapsed: u64,
    /// Since the oldest of the words that it waits on last changed.
    pub unchanged_for: u64,
    /// Since its last effect. Zero while more clusters can start.
    pub quiet_for: u64,
    /// Since a cluster last ended.
    pub unfinished_for: u64,
}

/// A launch is suspected when no cluster has ended for this many warp instructions, and again after as many more.
pub(crate) const SUSPICION_INTERVAL: u64 = 1 << 14;
/// A warp that has read the same value this often is taken to be in a loop.
const FEWEST_READS: u32 = 16;
/// Several for each warp that a device can hold. Beyond that they are no flags.
const MOST_READERS: usize = 1 << 16;

/// The polls of global memory on one CPU thread, since a cluster last ended there.
#[derive(Default)]
pub(crate) struct PolledWords {
    /// In warp instructions. It moves only between slices, and so is the same in both engines.
    now: u64,
    words: FxHashMap<u64, PolledValue>,
    /// By block, warp and address.
    reads: FxHashMap<(u64, u32, u64), u32>,
    /// The words that have been read in vain since [`PolledWords::take`].
    in_vain: Vec<u64>,
}

struct PolledValue {
    value: u64,
    since: u64,
    is_in_vain: bool,
}

impl PolledWords {
    /// Most clusters end before that, and pay nothing.
    #[inline]
    pub fn are_watched(&self) -> bool {
        self.now >= SUSPICION_INTERVAL
    }

    pub fn advance(&mut self, instructions: u64) {
        self.now += instructions;
    }

    #[inline]
    pub fn restart(&mut self) {
        if self.are_watched() {
            *self = PolledWords::default();
        }
        self.now = 0;
    }

    pub fn note(&mut self, block: u64, warp: u32, address: u64, value: u64) {
        if self.reads.len() >= MOST_READERS {
            *self = PolledWords { now: self.now, ..PolledWords::default() };
        }
        let reads = self.reads.entry((block, warp, address)).or_default();
        *reads = reads.saturating_add(1);
        let fresh = || PolledValue { value, since: self.now, is_in_vain: false };
        let word = self.words.entry(address).or_insert_with(fresh);
        if word.value != value {
            *word = fresh();
        } else if *reads >= FEWEST_READS && !std::mem::replace(&mut word.is_in_vain, true) {
            self.in_vain.push(address);
        }
    }

    /// The words that have been read in vain since the last call, and the age of the oldest.
    pub fn take(&mut self) -> (Vec<u64>, u64) {
        let mut addresses = std::mem::take(&mut self.in_vain);
        addresses.retain(|address| self.words.get_mut(address).is_some_and(|it| std::mem::take(&mut it.is_in_vain)));
        let age = addresses.iter().map(|address| self.now - self.words[address].since).max();
        (addresses, age.unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `poll` gives the block, the address and the value at each moment.
    fn longest_wait(poll: impl Fn(u64) -> (u64, u64, u64)) -> u64 {
        let mut rereads = PolledWords::default();
        for time in 0..10_000 {
            let (block, address, value) = poll(time);
            rereads.note(block, 0, address, value);
            rereads.advance(1);
        }
        rereads.take().1
    }

    #[test]
    fn only_a_warp_that_rereads_an_unchanged_word_waits() {
        assert_eq!(longest_wait(|time| (time % 500, time % 500, 0)), 10_000, "each block on a flag of its own");
        assert_eq!(longest_wait(|time| (0, time % 3, time % 3 * time)), 10_000, "among counters");
        assert_eq!(longest_wait(|time| (time, 8, 0)), 0, "each block looks once");
        assert_eq!(longest_wait(|time| (time % 4, 8, time / 20 % 2)), 20, "a lock that changes hands");
    }
}
