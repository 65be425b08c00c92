//! `wgmma.mma_async`: the product of a warpgroup, of which each warp computes 16 rows.
//!
//! For one warp it is an ordinary [`Mma`] whose `B`, and often whose `A`, comes from shared memory. There a matrix is
//! made of *tiles* of eight *lines* of 16 bytes, and each tile is what one register of a fragment holds.

use std::fmt::{self, Display, Formatter};

use numeric::matrix::Mma;

use crate::Type;

/// The bytes of one line of a tile.
pub const LINE_BYTES: u32 = 16;

/// `(accumulators, A, B: b64, accumulates: pred[, metadata]) -> accumulators`, where `A` is a descriptor like `B`, or
/// four registers. Unless it `accumulates`, the old accumulators are not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Wgmma {
    /// One warp's part.
    pub product: Mma,
    /// None if it is in registers.
    pub a: Option<Major>,
    pub b: Major,
    /// Whether just one of `A` and `B` is negated.
    pub negates: bool,
}

/// The dimension that runs along a line in shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Major {
    K,
    /// `m` for `A`, and `n` for `B`. Only 16-bit elements can lie so.
    Outer,
}

/// Where each of a [`Wgmma`]'s operands starts, if the collective's mask is operand 0.
#[derive(Clone, Copy, Debug)]
pub struct OperandPositions {
    pub accumulators: usize,
    pub a: usize,
    pub b: usize,
    pub accumulates: usize,
    pub metadata: usize,
}

impl Wgmma {
    pub const REGISTERS_OF_A: usize = 4;

    #[inline]
    pub fn accumulators(&self) -> usize {
        usize::from(self.product.shape.n) * self.product.d.bits() as usize / 64
    }

    #[inline]
    pub fn positions(&self) -> OperandPositions {
        let a = 1 + self.accumulators();
        let b = a + if self.a.is_some() { 1 } else { Self::REGISTERS_OF_A };
        OperandPositions { accumulators: 1, a, b, accumulates: b + 1, metadata: b + 2 }
    }

    /// Without the mask.
    pub fn operand_types(&self) -> Vec<Type> {
        let mut types = self.product.result_types();
        match self.a {
            Some(_) => types.push(Type::B64),
            None => types.extend([Type::B32; Self::REGISTERS_OF_A]),
        }
        types.extend([Type::B64, Type::Pred]);
        types.extend(self.product.sparse.map(|_| Type::B32));
        types
    }
}

impl Display for Wgmma {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let major = |major| if major == Major::K { "k" } else { "mn" };
        write!(f, "warpgroup.{}.{}.{}", self.product, self.a.map_or("registers", major), major(self.b))?;
        if self.negates { f.write_str(".negated") } else { Ok(()) }
    }
}

/// Where a matrix lies in the block's shared memory. Any 64 bits are one: an H100 ignores those of no field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MatrixDescriptor {
    start: u32,
    leading: u32,
    stride: u32,
    /// The swizzle's pattern begins this many times 128 bytes after a multiple of 1,024.
    base_offset: u32,
    /// The swizzle permutes 2 to this power of lines, which lie side by side in a *row*. Zero for no swizzle.
    swizzle: u32,
}

impl MatrixDescriptor {
    #[inline]
    pub fn new(bits: u64) -> MatrixDescriptor {
        let bytes = |first_bit: u32| ((bits >> first_bit) as u32 & 0x3fff) * LINE_BYTES;
        MatrixDescriptor {
            start: bytes(0),
            leading: bytes(16),
            stride: bytes(32),
            base_offset: (bits >> 49) as u32 & 7,
            swizzle: [0, 3, 2, 1][(bits >> 62) as usize],
        }
    }

    /// The addresses of the lines of a tile, which is number `outer` along `m` or `n` and number `depth` along `k`.
    #[inline(always)]
    pub fn lines(self, major: Major, outer: u32, depth: u32) -> [u32; 8] {
        let (along_rows, across_rows) =
            if major == Major::Outer && self.swizzle > 0 { (outer, depth) } else { (depth, outer) };
        let within_row = (1 << self.swizzle) - 1;
        let first = self.start
            + across_rows * self.stride
            + (along_rows >> self.swizzle) * self.leading
            + (along_rows & within_row) * LINE_BYTES;
        let mut lines = [0; 8];
        for (line, swizzled) in (0..).zip(&mut lines) {
            let address: u32 = first + ((line * LINE_BYTES) << self.swizzle);
            *swizzled = address ^ (((address / 128).wrapping_sub(self.base_offset) & within_row) * LINE_BYTES);
        }
        lines
    }
}

impl Display for MatrixDescriptor {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { start, leading, stride, .. } = self;
        write!(f, "start {start}, leading byte offset {leading}, stride byte offset {stride}, ")?;
        if self.swizzle == 0 {
            f.write_str("no swizzle")
        } else {
            write!(f, "{}-byte swizzle", LINE_BYTES << self.swizzle)
        }
    }
}
