//! C's arithmetic. A number travels as the bits that it has in memory, with zeros above them.
//!
//! Where C leaves a result open, it is the GPU's: integers wrap, long shifts empty a word, and floats saturate.

use std::cmp::Ordering;

use numeric::Float;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ScalarType {
    Bool,
    Signed { bytes: u8 },
    Unsigned { bytes: u8 },
    Float(Float),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unary {
    Negate,
    Complement,
    Absolute,
    IsNan,
    IsInfinite,
    IsFinite,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BinaryOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    /// The count is an unsigned number of any width.
    ShiftLeft,
    ShiftRight,
    Minimum,
    Maximum,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ComparisonOperator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

/// The lowest bits of a number.
pub fn low_bits(bits: u128, count: u32) -> u128 {
    bits & u128::MAX.checked_shr(128u32.saturating_sub(count)).unwrap_or(0)
}

/// The number that the lowest bits are in two's complement. `count` is from 1 to 128.
pub fn sign_extend(bits: u128, count: u32) -> i128 {
    let unused = 128 - count;
    (bits << unused) as i128 >> unused
}

impl ScalarType {
    pub const INT: ScalarType = ScalarType::Signed { bytes: 4 };
    pub const UNSIGNED: ScalarType = ScalarType::Unsigned { bytes: 4 };
    pub const LONG: ScalarType = ScalarType::Signed { bytes: 8 };
    pub const SIZE: ScalarType = ScalarType::Unsigned { bytes: 8 };
    pub const FLOAT: ScalarType = ScalarType::Float(Float::F32);
    pub const DOUBLE: ScalarType = ScalarType::Float(Float::F64);

    /// None unless `bytes` is a width that C has.
    pub fn integer(bytes: u64, is_signed: bool) -> Option<ScalarType> {
        let bytes = u8::try_from(bytes).ok().filter(|bytes| bytes.is_power_of_two() && *bytes <= 16)?;
        Some(if is_signed { ScalarType::Signed { bytes } } else { ScalarType::Unsigned { bytes } })
    }

    pub fn width(self) -> u32 {
        match self {
            ScalarType::Bool => 8,
            ScalarType::Signed { bytes } | ScalarType::Unsigned { bytes } => u32::from(bytes) * 8,
            ScalarType::Float(format) => format.bits(),
        }
    }

    pub fn bytes(self) -> u64 {
        (self.width() / 8).into()
    }

    pub fn is_float(self) -> bool {
        matches!(self, ScalarType::Float(_))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, ScalarType::Signed { .. })
    }

    pub fn wrap(self, bits: u128) -> u128 {
        low_bits(bits, self.width())
    }

    /// An integer's bits, with its sign copied into all those above.
    pub fn extend(self, bits: u128) -> u128 {
        if self.is_signed() { sign_extend(bits, self.width()) as u128 } else { bits }
    }

    /// What an operand of this type is computed in. CUDA has no arithmetic on floats of eight bits.
    pub fn promoted(self) -> ScalarType {
        match self {
            ScalarType::Float(Float::E4M3 | Float::E5M2) => ScalarType::FLOAT,
            ScalarType::Float(_) => self,
            _ if self.bytes() < 4 => ScalarType::INT,
            _ => self,
        }
    }

    /// C's usual arithmetic conversions. A half stays one only beside another of its kind.
    pub fn common(self, other: ScalarType) -> ScalarType {
        let pair = [self.promoted(), other.promoted()];
        match pair {
            [first, second] if first == second => first,
            _ if pair.contains(&ScalarType::DOUBLE) => ScalarType::DOUBLE,
            [ScalarType::Float(_), _] | [_, ScalarType::Float(_)] => ScalarType::FLOAT,
            [first, second] => std::cmp::max_by_key(first, second, |it| (it.width(), !it.is_signed())),
        }
    }

    pub fn is_true(self, bits: u128) -> bool {
        match self {
            ScalarType::Float(format) => decode(format, bits) != 0.0,
            _ => bits != 0,
        }
    }

    pub fn convert(self, bits: u128, to: ScalarType) -> u128 {
        match (self, to) {
            (_, ScalarType::Bool) => self.is_true(bits).into(),
            (ScalarType::Float(from), ScalarType::Float(to)) => encode(to, decode(from, bits)),
            (ScalarType::Float(from), _) => to.saturate(decode(from, bits)),
            // By way of a double, a long integer would be rounded twice.
            (ScalarType::Signed { .. }, ScalarType::FLOAT) => (self.extend(bits) as i128 as f32).to_bits().into(),
            (_, ScalarType::FLOAT) => (bits as f32).to_bits().into(),
            (ScalarType::Signed { .. }, ScalarType::Float(to)) => encode(to, self.extend(bits) as i128 as f64),
            (_, ScalarType::Float(to)) => encode(to, bits as f64),
            _ => to.wrap(self.extend(bits)),
        }
    }

    fn saturate(self, number: f64) -> u128 {
        if self.is_signed() {
            let greatest = i128::MAX >> (128 - self.width());
            self.wrap((number as i128).clamp(-greatest - 1, greatest) as u128)
        } else {
            (number as u128).min(self.wrap(u128::MAX))
        }
    }

    pub fn unary(self, operation: Unary, bits: u128) -> u128 {
        match (operation, self) {
            (Unary::Negate, ScalarType::Float(format)) => bits ^ u128::from(format.sign_bit()),
            (Unary::Absolute, ScalarType::Float(format)) => bits & !u128::from(format.sign_bit()),
            (Unary::IsNan, ScalarType::Float(format)) => decode(format, bits).is_nan().into(),
            (Unary::IsInfinite, ScalarType::Float(format)) => decode(format, bits).is_infinite().into(),
            (Unary::IsFinite, ScalarType::Float(format)) => decode(format, bits).is_finite().into(),
            (Unary::Negate, _) => self.wrap(bits.wrapping_neg()),
            (Unary::Complement, _) => self.wrap(!bits),
            (Unary::Absolute, ScalarType::Signed { .. }) => (self.extend(bits) as i128).unsigned_abs(),
            (Unary::Absolute, _) => bits,
            (Unary::IsNan | Unary::IsInfinite, _) => 0,
            (Unary::IsFinite, _) => 1,
        }
    }

    /// None for an integer division by zero, and for an operation on bits that is given floats.
    pub fn binary(self, operation: BinaryOperator, left: u128, right: u128) -> Option<u128> {
        if let ScalarType::Float(format) = self {
            return Some(encode(format, float_result(operation, decode(format, left), decode(format, right))?));
        }
        let signed = |bits| self.extend(bits) as i128;
        let count = right.min(self.width().into()) as u32;
        let result = match operation {
            BinaryOperator::Add => left.wrapping_add(right),
            BinaryOperator::Subtract => left.wrapping_sub(right),
            BinaryOperator::Multiply => left.wrapping_mul(right),
            BinaryOperator::Divide | BinaryOperator::Remainder if right == 0 => return None,
            BinaryOperator::Divide if self.is_signed() => signed(left).wrapping_div(signed(right)) as u128,
            BinaryOperator::Divide => left / right,
            BinaryOperator::Remainder if self.is_signed() => signed(left).wrapping_rem(signed(right)) as u128,
            BinaryOperator::Remainder => left % right,
            BinaryOperator::And => left & right,
            BinaryOperator::Or => left | right,
            BinaryOperator::Xor => left ^ right,
            BinaryOperator::ShiftLeft => left.unbounded_shl(count),
            BinaryOperator::ShiftRight if self.is_signed() => signed(left).unbounded_shr(count) as u128,
            BinaryOperator::ShiftRight => left.unbounded_shr(count),
            BinaryOperator::Minimum if self.compare(ComparisonOperator::Less, left, right) => left,
            BinaryOperator::Maximum if self.compare(ComparisonOperator::Greater, left, right) => left,
            BinaryOperator::Minimum | BinaryOperator::Maximum => right,
        };
        Some(self.wrap(result))
    }

    pub fn compare(self, comparison: ComparisonOperator, left: u128, right: u128) -> bool {
        let order = match self {
            ScalarType::Float(format) => decode(format, left).partial_cmp(&decode(format, right)),
            ScalarType::Signed { .. } => Some((self.extend(left) as i128).cmp(&(self.extend(right) as i128))),
            ScalarType::Bool | ScalarType::Unsigned { .. } => Some(left.cmp(&right)),
        };
        match comparison {
            ComparisonOperator::Equal => order.is_some_and(Ordering::is_eq),
            ComparisonOperator::Unequal => order.is_none_or(Ordering::is_ne),
            ComparisonOperator::Less => order.is_some_and(Ordering::is_lt),
            ComparisonOperator::AtMost => order.is_some_and(Ordering::is_le),
            ComparisonOperator::Greater => order.is_some_and(Ordering::is_gt),
            ComparisonOperator::AtLeast => order.is_some_and(Ordering::is_ge),
        }
    }
}

/// A double has over twice the digits of any other format, so rounding its result once more gives that format's own.
fn float_result(operation: BinaryOperator, left: f64, right: f64) -> Option<f64> {
    match operation {
        BinaryOperator::Add => Some(left + right),
        BinaryOperator::Subtract => Some(left - right),
        BinaryOperator::Multiply => Some(left * right),
        BinaryOperator::Divide => Some(left / right),
        BinaryOperator::Minimum => Some(left.min(right)),
        BinaryOperator::Maximum => Some(left.max(right)),
        _ => None,
    }
}

pub fn decode(format: Float, bits: u128) -> f64 {
    format.decode(bits as u64)
}

pub fn encode(format: Float, number: f64) -> u128 {
    match format {
        Float::F64 => number.to_bits().into(),
        Float::F32 => (number as f32).to_bits().into(),
        _ => format.encode(number).into(),
    }
}
