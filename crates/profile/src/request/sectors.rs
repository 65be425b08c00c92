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
    // Spares most new lines the search: one bit for each class of line that has been seen.
    let mut seen = [0u64; 4];
    for (line, sector) in sectors {
        let class = spread(line, 256);
        let (word, bit) = (&mut seen[class / 64], 1 << (class % 64));
        let known = if *word & bit == 0 { None } else { pieces.iter_mut().rev().find(|piece| piece.line == line) };
        match known {
            Some(piece) => piece.sectors |= 1 << sector,
            None => pieces.push(Piece { line, sectors: 1 << sector }),
        }
        *word |= bit;
    }
}
