//! The pure operations, and their signatures.

use crate::{Float, FloatMode, FloatRelation, Int, Relation, Rounding, Type};

/// A function of at most three registers, with one result and no effect.
///
/// What is cheaply composed is left out: `mad`, `mul.wide`, `neg`, `not`, `abs`, bit fields, narrow integers, pairs of
/// halves, `rcp.rn` (a division), `div.approx` and `div.full` (products with an approximate reciprocal).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arith {
    Add(Type),
    Sub(Type),
    /// The low half of the product.
    Mul(Type),
    And(Type),
    Or(Type),
    Xor(Type),
    /// The amount is an unsigned `B32`. The width or more gives 0.
    Shl(Type),
    /// The amount is an unsigned `B32`. The width or more gives 0, or the sign in every bit.
    Shr(Int),
    /// `condition ? b : c`, with the condition first.
    Select(Type),
    MulHigh(Int),
    /// Division by zero gives all ones, and the most negative number over -1 gives itself.
    Div(Int),
    /// Has the sign of the dividend. Division by zero gives all ones.
    Rem(Int),
    Min(Int),
    Max(Int),
    Compare(Relation, Int),
    /// `B32` to `B64`.
    SignExtend,
    /// `B32` to `B64`.
    ZeroExtend,
    /// `B64` to `B32`.
    Truncate,
    /// Gives a `B32`.
    PopCount(Type),
    /// Gives a `B32`.
    LeadingZeros(Type),
    BitReverse(Type),
    /// `prmt.b32 low, high, selector` with no mode.
    Permute,
    /// `shf.l.clamp low, high, amount`. For `.wrap`, mask the amount first.
    FunnelLeft,
    /// `shf.r.clamp low, high, amount`. For `.wrap`, mask the amount first.
    FunnelRight,

    FAdd(FloatMode),
    FSub(FloatMode),
    FMul(FloatMode),
    Fma(FloatMode),
    FDiv(FloatMode),
    Sqrt(FloatMode),
    /// Arithmetic, and no mere change of a bit: a NaN comes out as it would from a sum.
    FNeg(FloatMode),
    /// Likewise.
    FAbs(FloatMode),
    /// `Fma` of doubles, to nearest, that prefers either factor's NaN to the addend's. An x86 does so, unlike a GPU.
    FmaFactorsFirst,
    /// `old + operand`, as an atomic adds doubles. In global memory the operand's NaN is preferred, and none is made
    /// quiet. In shared memory the old one is preferred.
    AtomicAddF64 {
        is_shared: bool,
    },
    /// -0 is less than +0. One NaN operand is ignored, unless `nan` is set.
    FMin {
        format: Float,
        ftz: bool,
        nan: bool,
    },
    FMax {
        format: Float,
        ftz: bool,
        nan: bool,
    },
    FCompare {
        relation: FloatRelation,
        format: Float,
        ftz: bool,
    },
    /// `cvt.rni.f32.f32` and its kin.
    RoundToIntegral(FloatMode),
    /// `.sat`: clamps to [+0, 1], and NaN becomes +0.
    Saturate(Float),
    /// An approximate function of an `F32`. Those of halves go through `F32`. `ftz` makes no difference to
    /// `Rcp`, `Sin` and `Cos`, which always flush, or to `Tanh`, which never does.
    Approx {
        function: ApproximateFunction,
        ftz: bool,
    },
    /// `rcp.approx.ftz.f64`, which reads and writes only the high word.
    CoarseRcp,
    /// `rsqrt.approx.ftz.f64`, which reads and writes only the high word.
    CoarseRsqrt,
    /// Float to float. `ftz` concerns only a side that is `F32`. With `satfinite`, what would be infinite is the
    /// largest finite number.
    Convert {
        from: Float,
        to: Float,
        rounding: Rounding,
        ftz: bool,
        satfinite: bool,
    },
    IntToFloat {
        from: Int,
        to: Float,
        rounding: Rounding,
    },
    /// Saturates. NaN gives 0, but only the top bit set if `from` is `F64` or `to` has 64 bits.
    FloatToInt {
        from: FloatMode,
        to: Int,
    },
}

/// The functions that a GPU approximates in one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ApproximateFunction {
    Rcp,
    Rsqrt,
    Sqrt,
    Ex2,
    Lg2,
    Sin,
    Cos,
    Tanh,
}

/// `count` operands of one type.
const fn all(ty: Type, count: usize) -> &'static [Type] {
    let three: &[Type] = match ty {
        Type::Pred => &[Type::Pred; 3],
        Type::B32 => &[Type::B32; 3],
        Type::B64 => &[Type::B64; 3],
    };
    three.split_at(count).0
}

const fn shift_of(ty: Type) -> &'static [Type] {
    match ty {
        Type::Pred => &[Type::Pred, Type::B32],
        Type::B32 => &[Type::B32, Type::B32],
        Type::B64 => &[Type::B64, Type::B32],
    }
}

impl Arith {
    pub const fn operands(self) -> &'static [Type] {
        use Arith::*;
        match self {
            Add(ty) | Sub(ty) | Mul(ty) | And(ty) | Or(ty) | Xor(ty) => all(ty, 2),
            Shl(ty) => shift_of(ty),
            Shr(int) => shift_of(int.ty()),
            Select(Type::Pred) => all(Type::Pred, 3),
            Select(Type::B32) => &[Type::Pred, Type::B32, Type::B32],
            Select(Type::B64) => &[Type::Pred, Type::B64, Type::B64],
            MulHigh(int) | Div(int) | Rem(int) | Min(int) | Max(int) | Compare(_, int) => all(int.ty(), 2),
            SignExtend | ZeroExtend | Approx { .. } => &[Type::B32],
            Truncate | CoarseRcp | CoarseRsqrt => &[Type::B64],
            PopCount(ty) | LeadingZeros(ty) | BitReverse(ty) => all(ty, 1),
            Permute | FunnelLeft | FunnelRight => all(Type::B32, 3),
            FAdd(mode) | FSub(mode) | FMul(mode) | FDiv(mode) => all(mode.format.ty(), 2),
            Fma(mode) => all(mode.format.ty(), 3),
            Sqrt(mode) | RoundToIntegral(mode) | FloatToInt { from: mode, .. } => all(mode.format.ty(), 1),
            FMin { format, .. } | FMax { format, .. } | FCompare { format, .. } => all(format.ty(), 2),
            Saturate(format) | Convert { from: format, .. } => all(format.ty(), 1),
            FNeg(mode) | FAbs(mode) => all(mode.format.ty(), 1),
            AtomicAddF64 { .. } => all(Type::B64, 2),
            FmaFactorsFirst => all(Type::B64, 3),
            IntToFloat { from, .. } => all(from.ty(), 1),
        }
    }

    pub const fn result(self) -> Type {
        use Arith::*;
        match self {
            Add(ty) | Sub(ty) | Mul(ty) | And(ty) | Or(ty) | Xor(ty) | Shl(ty) | Select(ty) | BitReverse(ty) => ty,
            Shr(int) | MulHigh(int) | Div(int) | Rem(int) | Min(int) | Max(int) | FloatToInt { to: int, .. } => {
                int.ty()
            }
            Compare(..) | FCompare { .. } => Type::Pred,
            SignExtend | ZeroExtend | CoarseRcp | CoarseRsqrt => Type::B64,
            Truncate | PopCount(_) | LeadingZeros(_) | Permute | FunnelLeft | FunnelRight => Type::B32,
            Approx { .. } => Type::B32,
            FAdd(mode) | FSub(mode) | FMul(mode) | Fma(mode) | FDiv(mode) | Sqrt(mode) | RoundToIntegral(mode) => {
                mode.format.ty()
            }
            FMin { format, .. } | FMax { format, .. } | Saturate(format) => format.ty(),
            FNeg(mode) | FAbs(mode) => mode.format.ty(),
            AtomicAddF64 { .. } | FmaFactorsFirst => Type::B64,
            Convert { to, .. } | IntToFloat { to, .. } => to.ty(),
        }
    }

    /// The positions of the operands whose NaN lives on in the result, the preferred one first. Only doubles have any.
    pub const fn nan_sources(self) -> &'static [usize] {
        use Arith::*;
        match self {
            _ if !matches!(self.result(), Type::B64) => &[],
            FAdd(_) | FSub(_) | FMul(_) | FMin { .. } | FMax { .. } | AtomicAddF64 { is_shared: false } => &[1, 0],
            Fma(_) => &[1, 2, 0],
            FmaFactorsFirst => &[1, 0, 2],
            FDiv(_) | AtomicAddF64 { is_shared: true } => &[0, 1],
            Sqrt(_) | RoundToIntegral(_) | FNeg(_) | FAbs(_) => &[0],
            _ => &[],
        }
    }

    /// Whether the first two operands can be swapped with no change to any bit of the result.
    pub const fn is_commutative(self) -> bool {
        use Arith::*;
        use FloatRelation::{Nan, Numbers, Ordered, Unordered};
        match self {
            _ if !self.nan_sources().is_empty() => false,
            Add(_) | Mul(_) | And(_) | Or(_) | Xor(_) | MulHigh(_) | Min(_) | Max(_) => true,
            FAdd(_) | FMul(_) | Fma(_) | FMin { .. } | FMax { .. } | FCompare { relation: Numbers | Nan, .. } => true,
            Compare(relation, _) | FCompare { relation: Ordered(relation) | Unordered(relation), .. } => {
                matches!(relation, Relation::Eq | Relation::Ne)
            }
            _ => false,
        }
    }
}
