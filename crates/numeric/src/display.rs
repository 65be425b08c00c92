//! Short names, after PTX's: `add.b32`, `fma.rz.ftz.f32`.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{ApproximateFunction, Arith, Float, FloatMode, FloatRelation, Int, Relation, Rounding, Type};

/// Writes the name of an enum's variant in lower case.
pub(crate) fn lower_case(variant: &impl Debug, f: &mut Formatter) -> fmt::Result {
    f.write_str(&format!("{variant:?}").to_lowercase())
}

macro_rules! display_in_lower_case {
    ($($name:ty),*) => {$(
        impl Display for $name {
            fn fmt(&self, f: &mut Formatter) -> fmt::Result {
                lower_case(self, f)
            }
        }
    )*};
}

display_in_lower_case!(Type, Int, Float, Relation, ApproximateFunction);

/// A modifier that is written only when it is set.
pub(crate) fn flag(set: bool, modifier: &str) -> &str {
    if set { modifier } else { "" }
}

/// The default, to nearest, goes unsaid.
pub(crate) fn rounding_suffix(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::Nearest => "",
        Rounding::Zero => ".rz",
        Rounding::Down => ".rm",
        Rounding::Up => ".rp",
        Rounding::NearestAway => ".rna",
    }
}

fn suffixes(FloatMode { format, rounding, ftz }: FloatMode) -> String {
    format!("{}{}.{format}", rounding_suffix(rounding), flag(ftz, ".ftz"))
}

impl Display for FloatRelation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Ordered(relation) => write!(f, "{relation}"),
            Self::Unordered(relation) => write!(f, "{relation}u"),
            Self::Numbers => f.write_str("num"),
            Self::Nan => f.write_str("nan"),
        }
    }
}

impl Display for Arith {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        use Arith::*;
        match *self {
            Add(ty) => write!(f, "add.{ty}"),
            Sub(ty) => write!(f, "sub.{ty}"),
            Mul(ty) => write!(f, "mul.{ty}"),
            And(ty) => write!(f, "and.{ty}"),
            Or(ty) => write!(f, "or.{ty}"),
            Xor(ty) => write!(f, "xor.{ty}"),
            Shl(ty) => write!(f, "shl.{ty}"),
            Shr(int) => write!(f, "shr.{int}"),
            Select(ty) => write!(f, "select.{ty}"),
            MulHigh(int) => write!(f, "mul.hi.{int}"),
            Div(int) => write!(f, "div.{int}"),
            Rem(int) => write!(f, "rem.{int}"),
            Min(int) => write!(f, "min.{int}"),
            Max(int) => write!(f, "max.{int}"),
            Compare(relation, int) => write!(f, "{relation}.{int}"),
            SignExtend => f.write_str("sext"),
            ZeroExtend => f.write_str("zext"),
            Truncate => f.write_str("trunc"),
            PopCount(ty) => write!(f, "popc.{ty}"),
            LeadingZeros(ty) => write!(f, "clz.{ty}"),
            BitReverse(ty) => write!(f, "brev.{ty}"),
            Permute => f.write_str("prmt"),
            FunnelLeft => f.write_str("shf.l"),
            FunnelRight => f.write_str("shf.r"),
            FAdd(mode) => write!(f, "add{}", suffixes(mode)),
            FSub(mode) => write!(f, "sub{}", suffixes(mode)),
            FMul(mode) => write!(f, "mul{}", suffixes(mode)),
            Fma(mode) => write!(f, "fma{}", suffixes(mode)),
            FDiv(mode) => write!(f, "div{}", suffixes(mode)),
            Sqrt(mode) => write!(f, "sqrt{}", suffixes(mode)),
            FNeg(mode) => write!(f, "neg{}", suffixes(mode)),
            FAbs(mode) => write!(f, "abs{}", suffixes(mode)),
            FmaFactorsFirst => f.write_str("fma.factors_first.f64"),
            AtomicAddF64 { is_shared } => write!(f, "add{}.f64", flag(is_shared, ".shared")),
            FMin { format, ftz, nan } => write!(f, "min{}{}.{format}", flag(ftz, ".ftz"), flag(nan, ".NaN")),
            FMax { format, ftz, nan } => write!(f, "max{}{}.{format}", flag(ftz, ".ftz"), flag(nan, ".NaN")),
            FCompare { relation, format, ftz } => write!(f, "{relation}{}.{format}", flag(ftz, ".ftz")),
            RoundToIntegral(mode) => write!(f, "round{}", suffixes(mode)),
            Saturate(format) => write!(f, "sat.{format}"),
            Approx { function, ftz } => write!(f, "{function}.approx{}.f32", flag(ftz, ".ftz")),
            CoarseRcp => f.write_str("rcp.approx.ftz.f64"),
            CoarseRsqrt => f.write_str("rsqrt.approx.ftz.f64"),
            Convert { from, to, rounding, ftz, satfinite } => {
                write!(
                    f,
                    "cvt{}{}.{from}",
                    flag(satfinite, ".satfinite"),
                    suffixes(FloatMode { format: to, rounding, ftz })
                )
            }
            IntToFloat { from, to, rounding } => write!(f, "cvt{}.{to}.{from}", rounding_suffix(rounding)),
            FloatToInt { from: FloatMode { format, rounding, ftz }, to } => {
                write!(f, "cvt{}{}.{to}.{format}", rounding_suffix(rounding), flag(ftz, ".ftz"))
            }
        }
    }
}
