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
pub struct Shape {
    pub m: u16,
    pub n: u16,
    pub k: u16,
}

impl Display for Shape {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "m{}n{}k{}", self.m, self.n, self.k)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Float(Float),
    S32,
    S8,
    U8,
    S4,
    U4,
    B1,
}

impl Element {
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

impl Display for Element {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Float(format) => format.fmt(f),
            _ => lower_case(self, f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    Accumulator,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    RowMajor,
    ColumnMajor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Tiled,
    /// `mma.m8n8k4` on `f16`: four products at once, each among eight lanes. Their matrices count as one, stacked.
    Quads {
        a: Order,
        b: Order,
    },
}

/// One matrix of a product, spread over the registers of a warp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fragment {
    pub role: Role,
    pub shape: Shape,
    pub element: Element,
    pub layout: Layout,
}

/// A row and a column.
pub type Position = [usize; 2];

/// The quotient and the remainder. Every size here is a power of two, which spares a product its divisions.
#[inline(always)]
pub(super) fn divide(index: usize, size: usize) -> (usize, usize) {
    (index >> size.trailing_zeros(), index & (size - 1))
}

impl Fragment {
    /// How many rows and columns the matrix has.
    #[inline]
    pub fn size(self) -> Position {
        let Shape { m, n, k } = self.shape;
        let [rows, columns] = match self.role {
            Role::A => [m, k],
            Role::B => [k, n],
            Role::Accumulator => [m, n],
        };
        let stacked = if self.layout == Layout::Tiled { 1 } else { 4 };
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
        if self.role == Role::Accumulator { 2 } else { self.element.per_register() }
    }

    /// Whether those neighbours share a column, and not a row.
    #[inline]
    pub fn runs_down(self) -> bool {
        self.role == Role::B || (self.role == Role::Accumulator && self.is_wide())
    }

    #[inline]
    fn is_wide(self) -> bool {
        self.shape.m < self.shape.n && self.shape.m == 8
    }

    /// Where a lane's first element lies.
    #[inline(always)]
    pub fn lane_origin(self, lane: usize) -> Position {
        let group = lane / 4;
        let member = lane % 4;
        let Layout::Quads { a, b } = self.layout else {
            return if self.runs_down() { [member * self.run(), group] } else { [group, member * self.run()] };
        };
        let product = group % 4;
        let half = lane / 16 * 4;
        match (self.role, a, b) {
            (Role::A, Order::ColumnMajor, _) => [product * 8 + half, member],
            (Role::B, _, Order::RowMajor) => [product * 4 + member, half],
            (Role::B, _, Order::ColumnMajor) => [product * 4, half + member],
            (Role::Accumulator, ..) if self.element.bits() == 32 => [product * 8 + half + (lane & 1), lane & 2],
            (Role::A | Role::Accumulator, ..) => [product * 8 + half + member, 0],
        }
    }

    /// How far a lane's element number `index` lies from its first. That is the same for all lanes.
    #[inline]
    pub fn offset(self, index: usize) -> Position {
        let Layout::Quads { a, b } = self.layout else {
            return self.tiled_offset(index);
        };
        match (self.role, a, b) {
            (Role::A, Order::ColumnMajor, _) | (Role::B, _, Order::ColumnMajor) => [index, 0],
            (Role::Accumulator, ..) if self.element.bits() == 32 => [index & 2, index & 5],
            _ => [0, index],
        }
    }

    #[inline]
    fn tiled_offset(self, index: usize) -> Position {
        let (tile, within) = divide(index, self.run());
        let Shape { m, n, k } = self.shape;
        let tall = if self.is_wide() { n } else { m };
        let second_factor = if self.is_wide() { Role::A } else { Role::B };
        let tile_length = 4 * self.run();
        // Tiles are numbered across the lines first, but those of a factor by bands of 8 or 16 lines.
        let (line_tile, step) = if self.role == Role::Accumulator {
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
