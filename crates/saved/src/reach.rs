//! Finds the memory that a launch can reach. Any aligned word with the value of a pointer is taken for one.

use std::ops::Range;

use crate::{SavedBuffer, SavedMemory};

/// Of one launch's buffers, unless `--max-memory` sets another limit.
pub const MOST_BYTES: u64 = 1 << 30;
/// A parameter may point this far outside its buffer, as for an array that is counted from 1.
const PARAMETER_SLACK: u64 = 1024;

#[derive(Debug, PartialEq, Eq)]
pub struct TooLarge;

pub struct ReachedBuffers {
    pub buffers: Vec<SavedBuffer>,
    /// The addresses of the other live ones.
    pub left_out: Vec<Range<u64>>,
}

/// Picks from `all` the module's variables, and whatever those and the parameters lead to.
///
/// `read` gives a live buffer's contents, with any pointers that they hide from a search. One that cannot be read is
/// left out.
pub fn reachable(
    mut all: Vec<SavedBuffer>,
    parameter_words: impl Iterator<Item = u64>,
    most_bytes: u64,
    mut read: impl FnMut(&SavedBuffer) -> Option<(Vec<u8>, Vec<u64>)>,
) -> Result<ReachedBuffers, TooLarge> {
    all.sort_by_key(|buffer| buffer.address);
    let mut search = Search::new(&all);
    let is_variable = |&position: &usize| matches!(all[position].memory, SavedMemory::Variable(_));
    (0..all.len()).filter(is_variable).for_each(|position| search.reach(position));
    parameter_words.for_each(|word| search.follow(word, PARAMETER_SLACK));

    let mut bytes_left = most_bytes;
    while let Some(position) = search.unread.pop() {
        let buffer = &mut all[position];
        if buffer.is_freed {
            continue;
        }
        bytes_left = bytes_left.checked_sub(buffer.size).ok_or(TooLarge)?;
        let Some((contents, hidden)) = read(buffer) else {
            search.states[position].is_unreadable = true;
            continue;
        };
        words(&contents).chain(hidden).for_each(|word| search.follow(word, 0));
        buffer.before = contents;
    }
    let mut reached = ReachedBuffers { buffers: Vec::new(), left_out: Vec::new() };
    for (buffer, state) in all.into_iter().zip(search.states) {
        if state.is_reached && !state.is_unreadable {
            reached.buffers.push(SavedBuffer { is_pointed_at: state.is_pointed_at, ..buffer });
        } else if !buffer.is_freed {
            reached.left_out.push(buffer.address..buffer.end());
        }
    }
    Ok(reached)
}

pub fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word))
}

struct Search {
    /// Of each buffer.
    addresses: Vec<Range<u64>>,
    states: Vec<ReachState>,
    unread: Vec<usize>,
}

#[derive(Clone, Copy, Default)]
struct ReachState {
    is_reached: bool,
    is_pointed_at: bool,
    is_unreadable: bool,
}

impl Search {
    fn new(all: &[SavedBuffer]) -> Search {
        let addresses = all.iter().map(|buffer| buffer.address..buffer.end()).collect();
        Search { addresses, states: vec![ReachState::default(); all.len()], unread: Vec::new() }
    }

    /// A pointer to a buffer's end counts too, even where the next buffer starts there.
    #[inline]
    fn follow(&mut self, word: u64, slack: u64) {
        let near = word.saturating_sub(slack)..word.saturating_add(slack);
        let (Some(first), Some(last)) = (self.addresses.first(), self.addresses.last()) else { return };
        if near.end < first.start || near.start > last.end {
            return;
        }
        let from = self.addresses.partition_point(|buffer| buffer.end < near.start);
        let to = self.addresses.partition_point(|buffer| buffer.start <= near.end);
        for position in from..to {
            self.states[position].is_pointed_at = true;
            self.reach(position);
        }
    }

    fn reach(&mut self, position: usize) {
        if !std::mem::replace(&mut self.states[position].is_reached, true) {
            self.unread.push(position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Buffer N lies at N MiB and holds the Nth word. Number 1 is a variable.
    fn reached(contents: &[u64], parameter: u64, most_bytes: u64) -> Result<Vec<(u64, bool)>, TooLarge> {
        let memory = |number| if number == 1 { SavedMemory::Variable("v".to_owned()) } else { SavedMemory::Device };
        let all = (1..=contents.len() as u64).rev().map(|number| SavedBuffer::new(number << 20, 8, memory(number)));
        let read =
            |buffer: &SavedBuffer| Some((contents[(buffer.address >> 20) as usize - 1].to_le_bytes().into(), vec![]));
        let found = reachable(all.collect(), [parameter].into_iter(), most_bytes, read)?;
        Ok(found.buffers.iter().map(|buffer| (buffer.address >> 20, buffer.is_pointed_at)).collect())
    }

    #[test]
    fn pointers_are_followed_through_variables_and_buffers_and_round_circles() {
        let contents = [5 << 20, (3 << 20) + 8, 2 << 20, 0, (4 << 20) + 9];
        assert_eq!(reached(&contents, (2 << 20) - 4, 32), Ok(vec![(1, false), (2, true), (3, true), (5, true)]));
        assert_eq!(reached(&contents, 2 << 20, 31), Err(TooLarge));
    }
}
