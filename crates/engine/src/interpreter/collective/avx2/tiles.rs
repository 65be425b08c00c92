//! The moves of [`TileMove::apply`].

use std::arch::x86_64::*;

use bytemuck::cast;
use numeric::matrix::{TileMove, WarpRegister};

pub type TileVectors = [__m256i; 4];

#[inline]
pub fn move_tiles(tiles: TileMove, registers: &mut [WarpRegister]) -> bool {
    if !super::is_available() {
        return false;
    }
    // SAFETY: the CPU has the features.
    unsafe { apply(tiles, registers) };
    true
}

#[target_feature(enable = "avx2")]
fn apply(tiles: TileMove, registers: &mut [WarpRegister]) {
    match tiles {
        TileMove::Deal { transposed, .. } => {
            let rows: [TileVectors; 4] = cast([registers[0], registers[1], registers[2], registers[3]]);
            for (index, tile) in registers[..4].iter_mut().enumerate() {
                let lines = turn_words([rows[0][index], rows[1][index], rows[2][index], rows[3][index]]);
                *tile = cast(if transposed { transpose(lines) } else { pair_neighbours(lines) });
            }
        }
        TileMove::Collect { transposed, .. } => {
            let tiles: [TileVectors; 4] = cast([registers[0], registers[1], registers[2], registers[3]]);
            for (index, tile) in tiles.into_iter().enumerate() {
                let tile = if transposed { transpose(pair_halves(tile)) } else { tile };
                for (register, words) in registers.iter_mut().zip(turn_words(pair_halves(tile))) {
                    register.as_chunks_mut::<8>().0[index] = cast(words);
                }
            }
        }
        TileMove::Transpose => {
            for tile in registers {
                *tile = cast(transpose(pair_halves(cast(*tile))));
            }
        }
    }
}

/// From lines `2 * i` and `2 * i + 1` in vector `i`, to lines `i` and `i + 4`.
#[inline]
#[target_feature(enable = "avx2")]
fn pair_halves([a, b, c, d]: TileVectors) -> TileVectors {
    [lows(a, c), highs(a, c), lows(b, d), highs(b, d)]
}

/// The reverse.
#[inline]
#[target_feature(enable = "avx2")]
fn pair_neighbours([a, b, c, d]: TileVectors) -> TileVectors {
    [lows(a, b), lows(c, d), highs(a, b), highs(c, d)]
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn lows(first: __m256i, second: __m256i) -> __m256i {
    _mm256_permute2x128_si256::<0x20>(first, second)
}

#[inline]
#[target_feature(enable = "avx2")]
pub fn highs(first: __m256i, second: __m256i) -> __m256i {
    _mm256_permute2x128_si256::<0x31>(first, second)
}

/// Transposes two squares of 4 by 4 words: that of the vectors' low halves, and that of their high ones.
#[inline]
#[target_feature(enable = "avx2")]
pub fn turn_words([a, b, c, d]: TileVectors) -> TileVectors {
    let low = [_mm256_unpacklo_epi32(a, b), _mm256_unpacklo_epi32(c, d)];
    let high = [_mm256_unpackhi_epi32(a, b), _mm256_unpackhi_epi32(c, d)];
    [
        _mm256_unpacklo_epi64(low[0], low[1]),
        _mm256_unpackhi_epi64(low[0], low[1]),
        _mm256_unpacklo_epi64(high[0], high[1]),
        _mm256_unpackhi_epi64(high[0], high[1]),
    ]
}

/// Takes a tile as [`pair_halves`] gives it, and gives its transpose with the lines in order.
#[inline]
#[target_feature(enable = "avx2")]
fn transpose([a, b, c, d]: TileVectors) -> TileVectors {
    let low = [_mm256_unpacklo_epi16(a, b), _mm256_unpacklo_epi16(c, d)];
    let high = [_mm256_unpackhi_epi16(a, b), _mm256_unpackhi_epi16(c, d)];
    // Each half of a vector has half of two columns.
    let join = |columns| _mm256_permute4x64_epi64::<0b11_01_10_00>(columns);
    [
        join(_mm256_unpacklo_epi32(low[0], low[1])),
        join(_mm256_unpackhi_epi32(low[0], low[1])),
        join(_mm256_unpacklo_epi32(high[0], high[1])),
        join(_mm256_unpackhi_epi32(high[0], high[1])),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_moves_are_the_plain_ones() {
        let mut moves = vec![TileMove::Transpose];
        for (tiles, transposed) in [1, 2, 4].into_iter().flat_map(|tiles| [(tiles, false), (tiles, true)]) {
            moves.extend([TileMove::Deal { tiles, transposed }, TileMove::Collect { tiles, transposed }]);
        }
        let mut random = fastrand::Rng::with_seed(3);
        for tiles in moves.into_iter().filter(|_| super::super::is_available()) {
            let mut plain = [[0; 32]; 4];
            plain[..tiles.operands()].as_flattened_mut().fill_with(|| random.u32(..));
            let mut quick = plain;
            tiles.apply(&mut plain);
            assert!(move_tiles(tiles, &mut quick));
            assert_eq!(quick[..tiles.results()], plain[..tiles.results()], "{tiles}");
        }
    }
}
