//! Which sectors of which cache lines a request touches.

use engine::{Lanes, WARP, each_lane};

use super::WarpRequest;
use super::alike::{alike, leaders};

pub const SECTOR: u64 = 32;
pub const LINE: u64 = 128;

/// Some of the four sectors of one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineSectors {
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

/// Counted from the first lane's line. An access is aligned to its size, so it never leaves the sector of its first byte.
#[inline(always)]
pub fn of_global(request: &WarpRequest, pieces: &mut Vec<LineSectors>) {
    let start = request.lowest / LINE * LINE;
    if request.highest - start < u64::from(u32::BITS) * SECTOR {
        of_neighbours(request, start, pieces)
    } else {
        of_scattered(request, pieces)
    }
}

/// One word has a bit for each sector from `start` on.
#[inline(always)]
fn of_neighbours(request: &WarpRequest, start: u64, pieces: &mut Vec<LineSectors>) {
    let active = request.lanes.words();
    let sector = |lane: usize| (request.addresses[lane] as u32).wrapping_sub(start as u32) / SECTOR as u32;
    let mut sectors = (0..WARP).fold(0, |bits, lane| bits | 1u32.wrapping_shl(sector(lane)) & active[lane]);
    let mut line = (start / LINE).wrapping_sub(request.first_address() / LINE);
    while sectors != 0 {
        if sectors & 0xf != 0 {
            pieces.push(LineSectors { line, sectors: sectors as u8 & 0xf });
        }
        sectors >>= 4;
        line = line.wrapping_add(1);
    }
}

/// In the order of first touch.
#[inline(always)]
fn of_scattered(request: &WarpRequest, pieces: &mut Vec<LineSectors>) {
    let lines: [u64; WARP] = each_lane(|lane| request.addresses[lane] / LINE);
    let in_line = alike(&lines, request.lanes);
    let own: [u32; WARP] = each_lane(|lane| (request.addresses[lane] % LINE / SECTOR) as u32);
    let mut sectors = [0u32; WARP];
    for sector in 0..(LINE / SECTOR) as u32 {
        let users = Lanes::matching(|lane| own[lane] == sector);
        sectors = each_lane(|lane| sectors[lane] | u32::from(in_line[lane] & users.0 != 0) << sector);
    }
    let base_line = lines[request.lanes.first()];
    let mut rest = leaders(&in_line, request.lanes);
    pieces.extend((0..rest.len()).map(|_| {
        let lane = rest.first();
        rest.0 &= rest.0 - 1;
        LineSectors { line: lines[lane].wrapping_sub(base_line), sectors: sectors[lane] as u8 }
    }));
}

/// For any number of addresses, and counted from line 0.
pub fn of_addresses(addresses: impl Iterator<Item = u64>, pieces: &mut Vec<LineSectors>) {
    collect(addresses.map(|address| (address / LINE, address % LINE / SECTOR)), pieces);
}

/// A warp's frames are interleaved word by word: line `n` holds word `n` of all 32 lanes.
#[inline(always)]
pub fn of_local(request: &WarpRequest, pieces: &mut Vec<LineSectors>) {
    let base_line = request.first_address() / 4;
    let lines: [u64; WARP] = each_lane(|lane| (request.addresses[lane] / 4).wrapping_sub(base_line));
    let in_line = alike(&lines, request.lanes);
    let sectors: [u32; WARP] = each_lane(|lane| {
        (0..4).fold(0, |sectors, sector| sectors | u32::from(in_line[lane] >> (8 * sector) & 0xff != 0) << sector)
    });
    let leaders = leaders(&in_line, request.lanes);
    // Wide accesses are aligned, so no word of one lane is another word of another.
    for word in 0..u64::from(request.bytes.div_ceil(4)) {
        for lane in leaders {
            pieces.push(LineSectors { line: lines[lane].wrapping_add(word), sectors: sectors[lane] as u8 });
        }
    }
}

/// Groups pairs of line and sector by line, in the order of first touch.
#[inline]
fn collect(sectors: impl Iterator<Item = (u64, u64)>, pieces: &mut Vec<LineSectors>) {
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
            None => pieces.push(LineSectors { line, sectors: 1 << sector }),
        }
    }
}
