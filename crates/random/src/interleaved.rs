//! The layout of XORWOW and MRG32k3a: a fixed number of threads take turns, one draw each.
//!
//! A draw is a value or a pair of normal values, and takes as many steps of its thread's generator as it needs. So
//! after a mix of calls the threads stand at different places in their subsequences.

use crate::subsequence::{BatchLayout, RandomThread, Subsequence};

pub struct Interleaved<S> {
    width: usize,
    /// Those that have been needed so far, so that a small batch after a new seed is cheap.
    threads: Vec<RandomThread<S>>,
    unstarted: Box<dyn Iterator<Item = S> + Send>,
}

impl<S: Subsequence + 'static> Interleaved<S> {
    /// Starts `offset` steps in. `subsequences` gives each thread's numbers after so many whole rounds.
    pub fn new<I>(width: usize, offset: u64, subsequences: impl FnOnce(u64) -> I) -> Interleaved<S>
    where
        I: Iterator<Item = S> + Send + 'static,
    {
        let ahead = (offset % width as u64) as usize;
        let unstarted = subsequences(offset / width as u64).enumerate().map(move |(thread, mut numbers)| {
            if thread < ahead {
                numbers.bits();
            }
            numbers
        });
        Interleaved { width, threads: Vec::new(), unstarted: Box::new(unstarted) }
    }
}

impl<S: Subsequence> BatchLayout for Interleaved<S> {
    type Numbers = S;

    fn deal<T: Copy, const N: usize>(
        &mut self,
        start: u64,
        values: &mut [T],
        draw: impl Fn(&mut RandomThread<S>) -> [T; N],
    ) {
        let draws = values.as_chunks_mut().0;
        let first = (start % self.width as u64) as usize;
        let missing = (first + draws.len()).min(self.width).saturating_sub(self.threads.len());
        self.threads.extend(self.unstarted.by_ref().take(missing).map(RandomThread::new));

        let take_turns = |threads: &mut [RandomThread<S>], draws: &mut [[T; N]]| {
            draws.iter_mut().zip(threads).for_each(|(place, thread)| *place = draw(thread));
        };
        let (first_round, rest) = draws.split_at_mut(draws.len().min(self.width - first));
        take_turns(&mut self.threads[first..], first_round);
        for round in rest.chunks_mut(self.width) {
            take_turns(&mut self.threads, round);
        }
    }
}
