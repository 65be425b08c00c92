//! Which sectors of which cache lines a request touches.

use super::Request;

pub const SECTOR: u64 = 32;
pub const LINE: u64 = 128;

/// Some of the four sectors of one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Piece {
    pub line: u64,
    /// One bit each.
    pub sectors: u8,
}

/// Hashes a number to one of `buckets`. Multiplying by the golden ratio scatters strided numbers, and still deals a
/// contiguous range out evenly.
#[inline]
pub fn spread(number: u64, buckets: usize) -> usize {
    (((number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * buckets as u64) >> 32) as usize
}

/// An access is aligned to its size, so it never leaves the sector of its first byte.
pub fn of_global(addresses: impl Iterator<Item = u64>, base_line: u64, pieces: &mut Vec<Piece>) {
    let sector = |address: u64| ((address / LINE).wrapping_sub(base_line), address % LINE / SECTOR);
    collect(addresses.map(sector), pieces);
}

/// Accesses that start at `first` in line 0, and at every sector up to `further` bytes on.
pub fn of_range(first: u64, further: u64, pieces: &mut Vec<Piece>) {
    let (from, to) = (first / SECTOR, (first + further) / SECTOR);
    for line in 0..=to / 4 {
        let (skipped, kept) = (from.saturating_sub(4 * line), (to + 1 - 4 * line).min(4));
        pieces.push(Piece { line, sectors: (1 << kept) - (1 << skipped) });
    }
}

/// A warp's frames are interleaved word by word: line `n` holds word `n` of all 32 lanes.
pub fn of_local(request: &Request, pieces: &mut Vec<Piece>) {
    let words = 0..u64::from(request.bytes.div_ceil(4));
    let sectors =
        |word| request.lanes.into_iter().map(move |lane| (request.addresses[lane] / 4 + word, lane as u64 / 8));
    collect(words.flat_map(sectors), pieces);
}

/// Groups pairs of line and sector by line, in the order of first touch.
#[inline]
fn collect(sectors: impl Iterator<Item = (u64, u64)>, pieces: &mut Vec<Piece>) {
    // For each class of line, the last piece that was of it. That spares nearly every lane a search.
    const UNSEEN: u16 = u16::MAX;
    let mut latest = [UNSEEN; 256];
    for (line, sector) in sectors {
        let guess = &mut latest[spread(line, 256)];
        let known = match *guess {
            UNSEEN => None,
            index if pieces[usize::from(index)].line == line => Some(usize::from(index)),
            _ => pieces.iter().position(|piece| piece.line == line),
        };
        *guess = known.unwrap_or(pieces.len()) as u16;
        match known {
            Some(index) => pieces[index].sectors |= 1 << sector,
            None => pieces.push(Piece { line, sectors: 1 << sector }),
        }
    }
}
