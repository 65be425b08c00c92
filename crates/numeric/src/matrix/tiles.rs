//! How `ldmatrix`, `stmatrix` and `movmatrix` pass *tiles*, of 8 by 8 elements of 16 bits, between lanes.
//!
//! In a fragment a tile is one register: lane `4 * row + pair` holds two neighbours of that row. On its way from or to
//! memory, row `r` of tile `t` lies in four registers of lane `8 * t + r`.

use std::fmt::{self, Display, Formatter};

use crate::display::flag;
use crate::lane::each_lane;

/// One 32-bit register, across the 32 lanes.
pub type WarpRegister = [u32; 32];

/// The registers of a row, and the most tiles that move at once.
const FOUR: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TileMove {
    /// From rows to fragments.
    Deal { tiles: u8, transposed: bool },
    /// From fragments to rows. Lanes that get no row get zeros.
    Collect { tiles: u8, transposed: bool },
    /// From one fragment to another.
    Transpose,
}

impl TileMove {
    #[inline]
    pub fn operands(self) -> usize {
        match self {
            Self::Deal { .. } => FOUR,
            Self::Collect { tiles, .. } => tiles.into(),
            Self::Transpose => 1,
        }
    }

    #[inline]
    pub fn results(self) -> usize {
        match self {
            Self::Deal { tiles, .. } => tiles.into(),
            Self::Collect { .. } => FOUR,
            Self::Transpose => 1,
        }
    }

    /// Rows take four registers, of which those beyond the operands must be zero. Any number can be transposed.
    pub fn apply(self, registers: &mut [WarpRegister]) {
        match self {
            Self::Deal { tiles, transposed } => {
                let rows = registers.to_vec();
                for (index, tile) in registers.iter_mut().enumerate().take(tiles.into()) {
                    let dealt = each_lane(|lane| rows[lane % FOUR][8 * index + lane / FOUR]);
                    *tile = if transposed { transpose(&dealt) } else { dealt };
                }
            }
            Self::Collect { transposed, .. } => {
                let mut tiles = registers.to_vec();
                for tile in tiles.iter_mut().filter(|_| transposed) {
                    *tile = transpose(tile);
                }
                for (pair, register) in registers.iter_mut().enumerate() {
                    *register = each_lane(|lane| tiles[lane / 8][lane % 8 * FOUR + pair]);
                }
            }
            Self::Transpose => registers.iter_mut().for_each(|tile| *tile = transpose(tile)),
        }
    }
}

fn transpose(tile: &WarpRegister) -> WarpRegister {
    let element = |row: usize, column: usize| tile[FOUR * row + column / 2] >> (column % 2 * 16) & 0xffff;
    each_lane(|lane| {
        let row = lane / FOUR;
        let column = lane % FOUR * 2;
        element(column, row) | element(column + 1, row) << 16
    })
}

impl Display for TileMove {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Deal { tiles, transposed } => write!(f, "tiles.deal.x{tiles}{}", flag(transposed, ".trans")),
            Self::Collect { tiles, transposed } => write!(f, "tiles.collect.x{tiles}{}", flag(transposed, ".trans")),
            Self::Transpose => f.write_str("tiles.transpose"),
        }
    }
}
