//! Sets of the bytes of one block of addresses. Most are a single run, and cost no more than its two ends.

use std::ops::Range;

/// No system's pages are smaller, so a page is a whole number of blocks.
pub const BLOCK: u64 = 4096;
const WORDS: usize = BLOCK as usize / 64;

type Bits = [u64; WORDS];

#[derive(Clone, Debug)]
pub enum TouchedBytes {
    Run(Range<u16>),
    Scattered(Box<Bits>),
}

/// The blocks that these addresses lie in, each with its share of them.
pub fn blocks(addresses: Range<u64>) -> impl Iterator<Item = (u64, Range<u16>)> {
    let Range { start, end } = addresses;
    let numbers = if start < end { start / BLOCK..end.div_ceil(BLOCK) } else { 0..0 };
    numbers
        .map(move |block| (block, start.saturating_sub(block * BLOCK) as u16..(end - block * BLOCK).min(BLOCK) as u16))
}

impl TouchedBytes {
    pub const NONE: TouchedBytes = TouchedBytes::Run(0..0);

    #[inline(always)]
    pub fn insert(&mut self, new: Range<u16>) {
        match self {
            TouchedBytes::Scattered(bits) if new.start < new.end && new.start / 64 == (new.end - 1) / 64 => {
                bits[usize::from(new.start / 64) % WORDS] |=
                    u64::MAX >> (64 - (new.end - new.start)) << (new.start % 64);
            }
            TouchedBytes::Run(run) if run.start == run.end => *run = new,
            TouchedBytes::Run(run) if new.start <= run.end && run.start <= new.end => {
                *run = run.start.min(new.start)..run.end.max(new.end);
            }
            _ => self.insert_as_bits(new),
        }
    }

    #[inline(never)]
    fn insert_as_bits(&mut self, new: Range<u16>) {
        let bits = self.scatter();
        words_of(&new).for_each(|word| bits[word] |= mask(&new, word));
    }

    pub fn remove(&mut self, other: &TouchedBytes) {
        if let (TouchedBytes::Scattered(own), TouchedBytes::Scattered(cut)) = (&*self, other)
            && own.iter().zip(cut.iter()).fold(0, |left, (own, cut)| left | own & !cut) == 0
        {
            *self = TouchedBytes::NONE;
        }
        if self.first_shared(other).is_none() {
            return;
        }
        match (&mut *self, other) {
            (TouchedBytes::Run(run), TouchedBytes::Run(cut)) if cut.start <= run.start => {
                run.start = cut.end.min(run.end)
            }
            (TouchedBytes::Run(run), TouchedBytes::Run(cut)) if cut.end >= run.end => run.end = cut.start,
            _ => {
                self.scatter().iter_mut().enumerate().for_each(|(word, bits)| *bits &= !other.word(word));
                self.compact();
            }
        }
    }

    /// Only a set that was compacted since its last change is sure to know.
    pub fn is_empty(&self) -> bool {
        matches!(self, TouchedBytes::Run(run) if run.is_empty())
    }

    pub fn first_shared(&self, other: &TouchedBytes) -> Option<u16> {
        let own = self.bounds();
        let others = other.bounds();
        let both = own.start.max(others.start)..own.end.min(others.end);
        if both.is_empty() {
            return None;
        }
        let shared =
            words_of(&both).map(|word| (word, self.word(word) & other.word(word))).find(|(_, bits)| *bits != 0);
        shared.map(|(word, bits)| word as u16 * 64 + bits.trailing_zeros() as u16)
    }

    /// Becomes a run again, if it is one.
    pub fn compact(&mut self) {
        let TouchedBytes::Scattered(bits) = self else { return };
        let start = bits.iter().position(|bits| *bits != 0).map_or(0, |at| at as u32 * 64 + bits[at].trailing_zeros());
        let run = start as u16..(start + bits.iter().map(|bits| bits.count_ones()).sum::<u32>()) as u16;
        if bits.iter().enumerate().all(|(word, bits)| *bits == mask(&run, word)) {
            *self = TouchedBytes::Run(run);
        }
    }

    fn bounds(&self) -> Range<u16> {
        if let TouchedBytes::Run(run) = self { run.clone() } else { 0..BLOCK as u16 }
    }

    /// One bit for each of 64 bytes.
    #[inline]
    pub fn word(&self, word: usize) -> u64 {
        match self {
            TouchedBytes::Run(run) => mask(run, word),
            TouchedBytes::Scattered(bits) => bits[word],
        }
    }

    #[inline]
    fn scatter(&mut self) -> &mut Bits {
        match self {
            TouchedBytes::Scattered(bits) => bits,
            TouchedBytes::Run(run) => {
                *self = TouchedBytes::Scattered(Box::new(std::array::from_fn(|word| mask(run, word))));
                let TouchedBytes::Scattered(bits) = self else { unreachable!("it was just scattered") };
                bits
            }
        }
    }
}

fn words_of(run: &Range<u16>) -> Range<usize> {
    usize::from(run.start / 64)..usize::from(run.end.div_ceil(64))
}

/// The bits of one word that a run covers.
#[inline]
fn mask(run: &Range<u16>, word: usize) -> u64 {
    let below = |edge: u16| !u64::MAX.unbounded_shl(u32::from(edge).saturating_sub(word as u32 * 64));
    below(run.end) & !below(run.start)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn random(rng: &mut fastrand::Rng) -> (TouchedBytes, BTreeSet<u16>) {
        let mut bytes = TouchedBytes::NONE;
        let mut model = BTreeSet::new();
        let near = [0, 1000, 3900][rng.usize(..3)];
        for _ in 0..rng.usize(..4) {
            let start = near + rng.u16(..196);
            let run = start..(start + rng.u16(1..150)).min(BLOCK as u16);
            model.extend(run.clone());
            bytes.insert(run);
        }
        (bytes, model)
    }

    #[test]
    fn it_agrees_with_a_plain_set() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mut a, model_a) = random(&mut rng);
            let (b, model_b) = random(&mut rng);
            assert_eq!(a.first_shared(&b), model_a.intersection(&model_b).next().copied());
            a.remove(&b);
            let left: Vec<_> =
                (0..BLOCK as u16).filter(|at| a.word(usize::from(at / 64)) >> (at % 64) & 1 != 0).collect();
            assert!(left.iter().eq(model_a.difference(&model_b)));
            assert_eq!(a.is_empty(), left.is_empty());
        }
    }

    #[test]
    fn addresses_split_at_the_edges_of_blocks() {
        assert_eq!(blocks(4090..8200).collect::<Vec<_>>(), [(0, 4090..4096), (1, 0..4096), (2, 0..8)]);
        assert_eq!(blocks(5..5).count(), 0);
    }
}
