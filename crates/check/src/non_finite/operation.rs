//! What an instruction computes, as far as NaNs and infinities go.

use ir::{Arith, Atomic, Function, Sites};
use numeric::ApproximateFunction::{Rcp, Rsqrt};
use numeric::{Float, Int};

/// The functions of CUDA's mathematical library that may answer with a NaN or an infinity by choosing a constant, or
/// in whose inside the numbers would mean nothing to the user. Each takes and gives floats of one format.
const ROUTINES: &[&str] = &[
    "acos",
    "acosh",
    "asin",
    "atanh",
    "cos",
    "cosh",
    "cospi",
    "cyl_bessel_i0",
    "cyl_bessel_i1",
    "erfcinv",
    "erfcx",
    "erfinv",
    "exp",
    "exp10",
    "exp2",
    "expm1",
    "fmod",
    "hypot",
    "lgamma",
    "log",
    "log10",
    "log1p",
    "log2",
    "logb",
    "normcdfinv",
    "pow",
    "rcbrt",
    "remainder",
    "rhypot",
    "sin",
    "sinh",
    "sinpi",
    "tan",
    "tgamma",
    "y0",
    "y1",
];

/// The functions that give the bits of a narrow float as an integer.
const REINTERPRETATIONS: [(&str, Float); 4] = [
    ("__half_as_short", Float::F16),
    ("__half_as_ushort", Float::F16),
    ("__bfloat16_as_short", Float::BF16),
    ("__bfloat16_as_ushort", Float::BF16),
];

/// One step from numbers to a float.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatOperation {
    Arith(Arith),
    /// By the name that it has for doubles.
    Routine(&'static str, Float),
    /// An element of a matrix product.
    Product(Float),
    /// The same bits, as an integer.
    Reinterpret(Float),
}

#[derive(Clone, Copy)]
pub enum OperandKind {
    Float(Float),
    Integer(Int),
}

impl OperandKind {
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            OperandKind::Float(format) => format.decode(bits),
            OperandKind::Integer(int) => int.value(bits) as f64,
        }
    }
}

impl FloatOperation {
    /// None unless it gives a float that may not be finite.
    pub fn of(op: Arith) -> Option<FloatOperation> {
        format_given(op).map(|_| FloatOperation::Arith(op))
    }

    /// That of its result.
    pub fn format(self) -> Float {
        match self {
            FloatOperation::Arith(op) => format_given(op).expect("only operations on floats are wrapped"),
            FloatOperation::Routine(_, format)
            | FloatOperation::Product(format)
            | FloatOperation::Reinterpret(format) => format,
        }
    }

    pub fn operands(self) -> OperandKind {
        match self {
            FloatOperation::Arith(Arith::Convert { from, .. }) => OperandKind::Float(from),
            FloatOperation::Arith(Arith::IntToFloat { from, .. }) => OperandKind::Integer(from),
            _ => OperandKind::Float(self.format()),
        }
    }

    /// Whether it can give a NaN or an infinity that it was not given.
    pub fn can_make(self) -> bool {
        match self {
            FloatOperation::Arith(op) => format_made(op).is_some(),
            FloatOperation::Routine(..) | FloatOperation::Product(_) => true,
            FloatOperation::Reinterpret(_) => false,
        }
    }
}

/// Of a result that may not be finite.
pub fn format_given(op: Arith) -> Option<Float> {
    use Arith::*;
    match op {
        FAdd(mode) | FSub(mode) | FMul(mode) | Fma(mode) | FDiv(mode) | Sqrt(mode) => Some(mode.format),
        FNeg(mode) | FAbs(mode) | RoundToIntegral(mode) => Some(mode.format),
        FMin { format, .. } | FMax { format, .. } | Convert { to: format, .. } => Some(format),
        IntToFloat { to: Float::F16, .. } => Some(Float::F16),
        Approx { .. } => Some(Float::F32),
        FmaFactorsFirst | AtomicAddF64 { .. } | CoarseRcp | CoarseRsqrt => Some(Float::F64),
        _ => None,
    }
}

/// The same, unless the operation can only pass such a value on.
pub fn format_made(op: Arith) -> Option<Float> {
    use Arith::*;
    match op {
        FNeg(_) | FAbs(_) | RoundToIntegral(_) | FMin { .. } | FMax { .. } | Convert { satfinite: true, .. } => None,
        Convert { from, to, .. } if to.bits() > from.bits() => None,
        _ => format_given(op),
    }
}

/// The position of the operand that it divides by. An overflow of doubles is left out, as no wider type could tell
/// what the quotient should be.
pub fn divisor(op: Arith) -> Option<usize> {
    match op {
        Arith::FDiv(mode) if mode.format != Float::F64 => Some(1),
        Arith::Approx { function: Rcp | Rsqrt, .. } => Some(0),
        _ => None,
    }
}

/// Whether it may carry the bytes of a float along, as in packing, widening and rounding by hand.
pub fn moves_bytes(op: Arith) -> bool {
    use Arith::*;
    let moves = matches!(op, And(_) | Or(_) | Xor(_) | Add(_) | Sub(_) | Min(_) | Max(_) | Shl(_) | Shr(_))
        || matches!(op, SignExtend | ZeroExtend | Truncate | Permute | FunnelLeft | FunnelRight);
    moves && op.result() != ir::Type::Pred
}

/// What an atomic does to each element, if it combines floats.
pub fn of_atomic(atomic: Atomic) -> Option<Arith> {
    match atomic {
        Atomic::Combine(op) | Atomic::CombineHalves(op) => format_given(op).map(|_| op),
        _ => None,
    }
}

/// What a function of the toolkit's does, if its calls are judged as a whole. Only `-G` leaves such calls.
pub fn routine(function: &Function, sites: &Sites) -> Option<FloatOperation> {
    mathematical(function, sites).or_else(|| reinterpretation(function))
}

fn reinterpretation(function: &Function) -> Option<FloatOperation> {
    let (_, format) = REINTERPRETATIONS.iter().find(|(name, _)| function.name.contains(name))?;
    let takes_a_word = matches!(*function.parameters(), [only] if function.types[only] == ir::Type::B32);
    (takes_a_word && function.results == [ir::Type::B32]).then_some(FloatOperation::Reinterpret(*format))
}

/// These have C's names and no source lines.
fn mathematical(function: &Function, sites: &Sites) -> Option<FloatOperation> {
    let name = function.name.trim_start_matches("__");
    let (stem, format) = match function.results[..] {
        [ir::Type::B32] => (name.strip_suffix('f')?, Float::F32),
        [ir::Type::B64] => (name, Float::F64),
        _ => return None,
    };
    let stem = ROUTINES.iter().find(|&&known| known == stem)?;
    let parameters = function.parameters();
    let takes_floats = parameters.iter().all(|&parameter| function.types[parameter] == format.ty());
    let has_lines = function.instructions().any(|instruction| sites.places(instruction.site).next().is_some());
    (takes_floats && (1..=2).contains(&parameters.len()) && !has_lines).then_some(FloatOperation::Routine(stem, format))
}
