//! Register types, and the ways in which an operation reads the bits in them.

/// The type of a register. A value travels as its bit pattern, zero-extended to a `u64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    /// 0 or 1.
    Pred,
    B32,
    B64,
}

impl Type {
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::Pred => 1,
            Self::B32 => 32,
            Self::B64 => 64,
        }
    }

    /// The value with every bit set.
    pub const fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

/// A register read as an integer, where the sign matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Int {
    S32,
    U32,
    S64,
    U64,
}

impl Int {
    pub const fn ty(self) -> Type {
        match self {
            Self::S32 | Self::U32 => Type::B32,
            Self::S64 | Self::U64 => Type::B64,
        }
    }

    pub const fn is_signed(self) -> bool {
        matches!(self, Self::S32 | Self::S64)
    }

    /// The number that `bits` stand for.
    pub const fn value(self, bits: u64) -> i128 {
        match self {
            Self::S32 => bits as i32 as i128,
            Self::U32 => bits as u32 as i128,
            Self::S64 => bits as i64 as i128,
            Self::U64 => bits as i128,
        }
    }
}

/// A floating-point format. All but `F64` sit zero-extended in a `B32`.
///
/// PTX computes in the first four and only converts to and from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    F16,
    BF16,
    F32,
    F64,
    /// An `F32` whose low 13 bits are ignored when read and zero when written.
    TF32,
    /// Eight bits, with no infinity: what would be infinite is NaN.
    E4M3,
    E5M2,
}

impl Float {
    pub const fn ty(self) -> Type {
        match self {
            Self::F64 => Type::B64,
            _ => Type::B32,
        }
    }

    /// The width of a value in memory.
    #[inline]
    pub const fn bits(self) -> u32 {
        match self {
            Self::E4M3 | Self::E5M2 => 8,
            Self::F16 | Self::BF16 => 16,
            Self::F32 | Self::TF32 => 32,
            Self::F64 => 64,
        }
    }

    pub const fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rounding {
    /// `.rn`: to nearest, ties to even.
    Nearest,
    /// `.rz`
    Zero,
    /// `.rm`
    Down,
    /// `.rp`
    Up,
    /// `.rna`: to nearest, ties away from zero.
    NearestAway,
}

/// How a floating-point operation works: in which format, and how it rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    pub format: Float,
    pub rounding: Rounding,
    /// Subnormal operands and results count as zeros of the same sign. A result is subnormal if it is so with all its
    /// digits, even where losing one more would round it up to the least normal number.
    pub ftz: bool,
}

impl FloatMode {
    pub const F32: Self = Self::nearest(Float::F32);
    pub const F32_FTZ: Self = Self { ftz: true, ..Self::F32 };
    pub const F64: Self = Self::nearest(Float::F64);

    /// IEEE 754's default: to nearest, with subnormals.
    pub const fn nearest(format: Float) -> Self {
        Self { format, rounding: Rounding::Nearest, ftz: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

impl Relation {
    /// The relation that holds exactly when this one does not.
    pub const fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    /// Whether the relation holds. None does, not even `Ne`, if an operand is NaN.
    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Eq => a == b,
            Self::Ne => (a < b) | (a > b),
            Self::Lt => a < b,
            Self::Le => a <= b,
            Self::Gt => a > b,
            Self::Ge => a >= b,
        }
    }
}

/// A comparison of floats, with its answer for NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatRelation {
    /// False if an operand is NaN: `lt`.
    Ordered(Relation),
    /// True if an operand is NaN: `ltu`.
    Unordered(Relation),
    /// `num`: neither operand is NaN.
    Numbers,
    /// `nan`: at least one is.
    Nan,
}

impl FloatRelation {
    /// The relation that holds exactly when this one does not.
    pub const fn negated(self) -> Self {
        match self {
            Self::Ordered(relation) => Self::Unordered(relation.negated()),
            Self::Unordered(relation) => Self::Ordered(relation.negated()),
            Self::Numbers => Self::Nan,
            Self::Nan => Self::Numbers,
        }
    }

    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        match self {
            Self::Ordered(relation) => relation.holds(a, b),
            Self::Unordered(relation) => !relation.negated().holds(a, b),
            Self::Numbers => a.partial_cmp(&b).is_some(),
            Self::Nan => a.partial_cmp(&b).is_none(),
        }
    }
}
