//! Which lane holds which element of a matrix.
//!
//! The manual draws a layout for each shape and type of `mma`, but all save one follow a single rule. A matrix is cut
//! into tiles of eight lines. The four lanes `4g..4g + 4` share line `g` of every tile, and each holds a run of
//! neighbouring elements. The manual leaves the layouts of `wmma` open. On an H100 they follow the same rule, save that
//! `m8n32k16` is the transpose of `m32n8k16`, with `A` and `B` in each other's places.

use std::fmt::{self, Display, Formatter};

use crate::display::lower_case;
use crate::{Float, Type};

/// `A` is `m` by `k`, `B` is `k` by `n`, and the accumulator is `m` by `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MmaShape {
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

impl Display for MmaShape {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "m{}n{}k{}", self.m, self.n, self.k)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixElement {
    Float(Float),
    S32,
    S8,
    U8,
    S4,
    U4,
    B1,
}

impl MatrixElement {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Float(format) => format.bits(),
            Self::S32 => 32,
            Self::S8 | Self::U8 => 8,
            Self::S4 | Self::U4 => 4,
            Self::B1 => 1,
        }
    }

    /// The type of the registers that hold it.
    #[inline]
    pub const fn ty(self) -> Type {
        if self.bits() == 64 { Type::B64 } else { Type::B32 }
    }

    /// How many share a register, the first in its lowest bits.
    #[inline]
    pub const fn per_register(self) -> usize {
        (self.ty().bits() >> self.bits().trailing_zeros()) as usize
    }
}

impl Display for MatrixElement {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Float(format) => format.fmt(f),
            _ => lower_case(self, f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixRole {
    A,
    B,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatrixOrder {
    RowMajor,
    ColumnMajor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FragmentLayout {
    Tiled,
    /// `mma.m8n8k4` on `f16`: four products at once, each among eight lanes. Their matrices count as one, stacked.
    Quads {
        a: MatrixOrder,
        b: MatrixOrder,
    },
}

/// One matrix of a product, spread over the registers of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub role: MatrixRole,
    pub shape: MmaShape,
    pub element: MatrixElement,
    pub layout: FragmentLayout,
}

/// A row and a column.
pub type MatrixPosition = [usize; 2];

/// The quotient and the remainder. Every size here is a power of two, which spares a product its divisions.
#[inline(always)]
pub(super) fn divide(index: usize, size: usize) -> (usize, usize) {
    (index >> size.trailing_zeros(), index & (size - 1))
}

impl Fragment {
    /// How many rows and columns the matrix has.
    #[inline]
    pub fn size(self) -> MatrixPosition {
        let MmaShape { m, n, k } = self.shape;
        let [rows, columns] = match self.role {
            MatrixRole::A => [m, k],
            MatrixRole::B => [k, n],
            MatrixRole::Accumulator => [m, n],
        };
        let stacked = if self.layout == FragmentLayout::Tiled { 1 } else { 4 };
        [usize::from(rows) * stacked, columns.into()]
    }

    /// How many elements each lane holds.
    #[inline]
    pub fn elements(self) -> usize {
        let [rows, columns] = self.size();
        rows * columns / 32
    }

    #[inline]
    pub fn registers(self) -> usize {
        divide(self.elements(), self.element.per_register()).0
    }

    /// How many neighbours a lane holds of each tile.
    #[inline]
    pub fn run(self) -> usize {
        if self.role == MatrixRole::Accumulator { 2 } else { self.element.per_register() }
    }

    /// Whether those neighbours share a column, and not a row.
    #[inline]
    pub fn runs_down(self) -> bool {
        self.role == MatrixRole::B || (self.role == MatrixRole::Accumulator && self.is_wide())
    }

    #[inline]
    fn is_wide(self) -> bool {
        self.shape.m < self.shape.n && self.shape.m == 8
    }

    /// Where a lane's first element lies.
    #[inline(always)]
    pub fn lane_origin(self, lane: usize) -> MatrixPosition {
        let group = lane / 4;
        let member = lane % 4;
        let FragmentLayout::Quads { a, b } = self.layout else {
            return if self.runs_down() { [member * self.run(), group] } else { [group, member * self.run()] };
        };
        let product = group % 4;
        let half = lane / 16 * 4;
        match (self.role, a, b) {
            (MatrixRole::A, MatrixOrder::ColumnMajor, _) => [product * 8 + half, member],
            (MatrixRole::B, _, MatrixOrder::RowMajor) => [product * 4 + member, half],
            (MatrixRole::B, _, MatrixOrder::ColumnMajor) => [product * 4, half + member],
            (MatrixRole::Accumulator, ..) if self.element.bits() == 32 => [product * 8 + half + (lane & 1), lane & 2],
            (MatrixRole::A | MatrixRole::Accumulator, ..) => [product * 8 + half + member, 0],
        }
    }

    /// How far a lane's element number `index` lies from its first. That is the same for all lanes.
    #[inline]
    pub fn offset(self, index: usize) -> MatrixPosition {
        let FragmentLayout::Quads { a, b } = self.layout else {
            return self.tiled_offset(index);
        };
        match (self.role, a, b) {
            (MatrixRole::A, MatrixOrder::ColumnMajor, _) | (MatrixRole::B, _, MatrixOrder::ColumnMajor) => [index, 0],
            (MatrixRole::Accumulator, ..) if self.element.bits() == 32 => [index & 2, index & 5],
            _ => [0, index],
        }
    }

    #[inline]
    fn tiled_offset(self, index: usize) -> MatrixPosition {
        let (tile, within) = divide(index, self.run());
        let MmaShape { m, n, k } = self.shape;
        let tall = if self.is_wide() { n } else { m };
        let second_factor = if self.is_wide() { MatrixRole::A } else { MatrixRole::B };
        let tile_length = 4 * self.run();
        // Tiles are numbered across the lines first, but those of a factor by bands of 8 or 16 lines.
        let (line_tile, step) = if self.role == MatrixRole::Accumulator {
            let (step, line_tile) = divide(tile, usize::from(tall) / 8);
            (line_tile, step)
        } else {
            let band_tiles = if self.role == second_factor || tall == 8 { 1 } else { 2 };
            let (steps, across) = divide(tile, band_tiles);
            let (band, step) = divide(steps, divide(k.into(), tile_length).0);
            (band * band_tiles + across, step)
        };
        let line = 8 * line_tile;
        let along = step * tile_length + within;
        if self.runs_down() { [along, line] } else { [line, along] }
    }
}
