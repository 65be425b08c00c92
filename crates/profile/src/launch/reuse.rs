//! Which global words a block reads again and again: by many of its threads, or by one.
//!
//! Following every word would take memory in step with the data. So this follows two blocks, and the longer they
//! run the fewer of their cache lines. A line that is still followed has been followed from the start.

use engine::At;
use report::Operation;
use rustc_hash::FxHashMap;

use super::Tally;
use crate::request::{Cost, LINE, Request, spread};

/// From this many reads on, a word counts as much read.
pub const MANY_READS: u8 = 12;
/// After this many lanes have been followed, half of the lines are dropped.
const LANES_PER_HALVING: u32 = 1 << 15;
const MAX_HALVINGS: u32 = 10;
const MAX_LINES: usize = 4096;

/// Estimates, for the blocks that were followed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rereads {
    pub reads: u64,
    /// Reads of a word that other threads of the block had read [`MANY_READS`] times, and how many such words.
    pub shared_reads: u64,
    pub shared_words: u64,
    /// Reads by the thread that read the word first, and those of them past its [`MANY_READS`]th.
    pub own_reads: u64,
    pub repeated_reads: u64,
}

/// Since the last store to it.
#[derive(Clone, Copy, Debug, Default)]
struct Word {
    first_reader: u16,
    /// Narrow loads are judged by the byte of each word that was read first.
    byte: u8,
    own_reads: u8,
    other_reads: u8,
}

#[derive(Debug, Default)]
struct Followed {
    lines: FxHashMap<u64, [Word; 32]>,
    halvings: u32,
    lanes: u32,
}

#[derive(Debug)]
pub struct Reuse {
    blocks: [u64; 2],
    followed: [Followed; 2],
}

impl Reuse {
    pub fn new(blocks: [u64; 2]) -> Reuse {
        Reuse { blocks, followed: Default::default() }
    }

    #[inline]
    pub fn add(&mut self, at: &At, request: &Request, cost: &Cost, tally: &mut Tally) {
        if let Some(index) = self.blocks.iter().position(|&block| block == at.block) {
            self.followed[index].add(at, request, cost, tally);
        }
    }
}

fn is_followed(line: u64, halvings: u32) -> bool {
    spread(line, 1 << halvings) == 0
}

impl Followed {
    fn add(&mut self, at: &At, request: &Request, cost: &Cost, tally: &mut Tally) {
        let Some(object) = &tally.object else { return };
        let is_load = request.op == Operation::Load;
        for piece in cost.lines() {
            let line = object.physical(piece.line);
            let has_room = is_load && self.lines.len() < MAX_LINES;
            if !is_followed(line, self.halvings) || !has_room && !self.lines.contains_key(&line) {
                continue;
            }
            let words = self.lines.entry(line).or_default();
            for lane in request.lanes.into_iter().filter(|&lane| request.addresses[lane] / LINE == piece.line) {
                let offset = (request.addresses[lane] % LINE) as usize;
                if !is_load {
                    words[offset / 4..]
                        .iter_mut()
                        .take(request.bytes.div_ceil(4) as usize)
                        .for_each(|word| *word = Word::default());
                } else {
                    let (word, thread) = (&mut words[offset / 4], at.thread(lane).thread as u16);
                    read(word, offset as u8 % 4, thread, 1 << self.halvings, &mut tally.rereads);
                }
                self.lanes += 1;
            }
        }
        if self.lanes >= LANES_PER_HALVING && self.halvings < MAX_HALVINGS {
            (self.lanes, self.halvings) = (0, self.halvings + 1);
            self.lines.retain(|&line, _| is_followed(line, self.halvings));
        }
    }
}

/// `weight` is the number of words that this one stands for.
fn read(word: &mut Word, byte: u8, thread: u16, weight: u64, rereads: &mut Rereads) {
    if word.own_reads > 0 && word.byte != byte {
        return;
    }
    word.byte = byte;
    rereads.reads += weight;
    if word.own_reads == 0 || word.first_reader == thread {
        (word.first_reader, word.own_reads) = (thread, word.own_reads.saturating_add(1));
        rereads.own_reads += weight;
        rereads.repeated_reads += if word.own_reads >= MANY_READS { weight } else { 0 };
    } else {
        word.other_reads = word.other_reads.saturating_add(1);
        rereads.shared_reads += if word.other_reads >= MANY_READS - 1 { weight } else { 0 };
        rereads.shared_words += if word.other_reads == MANY_READS - 1 { weight } else { 0 };
    }
}
