//! Which bits of a result depend on unset bits of the operands. Where that is not known exactly, all of them do.

use numeric::{Arith, Int, Relation, Type};

/// A value in one lane. What it holds in its unset bits is an accident.
#[derive(Clone, Copy, Debug, Default)]
pub struct Partial {
    pub value: u64,
    pub unset: u64,
}

impl Partial {
    fn lowest(self) -> u64 {
        self.value & !self.unset
    }

    fn highest(self) -> u64 {
        self.value | self.unset
    }

    fn is_zero(self) -> bool {
        self.highest() == 0
    }

    /// With the sign flipped, signed numbers compare as unsigned ones do.
    fn ordered(self, int: Int) -> Partial {
        let sign = u64::from(int.is_signed()) << (int.ty().bits() - 1);
        Partial { value: self.value ^ sign, ..self }
    }
}

/// The unset bits of `op`'s result. Operands beyond its own must be set.
pub fn unset_bits(op: Arith, [a, b, c]: [Partial; 3]) -> u64 {
    use Arith::*;
    let any = a.unset | b.unset | c.unset;
    let bits = match op {
        _ if any == 0 => 0,
        And(_) => any & a.highest() & b.highest(),
        Or(_) => any & !a.lowest() & !b.lowest(),
        Xor(_) => any,
        Add(_) => any | a.lowest().wrapping_add(b.lowest()) ^ a.highest().wrapping_add(b.highest()),
        Sub(_) => any | a.lowest().wrapping_sub(b.highest()) ^ a.highest().wrapping_sub(b.lowest()),
        Mul(_) => {
            let lowest_bit = |x: Partial, y: Partial| x.unset.trailing_zeros() + y.highest().trailing_zeros();
            u64::MAX.unbounded_shl(lowest_bit(a, b).min(lowest_bit(b, a)))
        }
        MulHigh(_) if a.is_zero() || b.is_zero() => 0,
        Shl(_) | Shr(_) if b.unset == 0 => op.eval([a.unset, b.value, 0]),
        SignExtend | ZeroExtend | Truncate | BitReverse(_) => op.eval([a.unset, 0, 0]),
        Permute | FunnelLeft | FunnelRight if c.unset == 0 => op.eval([a.unset, b.unset, c.value]),
        Select(_) if a.unset != 0 => b.unset | c.unset | (b.value ^ c.value),
        Select(_) => op.eval([a.value, b.unset, c.unset]),
        Compare(Relation::Eq | Relation::Ne, _) if (a.value ^ b.value) & !any != 0 => 0,
        Compare(relation, int) if !matches!(relation, Relation::Eq | Relation::Ne) => {
            let a = a.ordered(int);
            let b = b.ordered(int);
            let unsigned = Compare(relation, Int::U64);
            unsigned.eval([a.lowest(), b.highest(), 0]) ^ unsigned.eval([a.highest(), b.lowest(), 0])
        }
        Min(int) | Max(int) => {
            let left = a.ordered(int);
            let right = b.ordered(int);
            let (smaller, larger) = if left.highest() <= right.lowest() {
                (a.unset, b.unset)
            } else if right.highest() <= left.lowest() {
                (b.unset, a.unset)
            } else {
                (u64::MAX, u64::MAX)
            };
            if matches!(op, Min(_)) { smaller } else { larger }
        }
        LeadingZeros(_) if a.lowest().leading_zeros() < a.unset.leading_zeros() => 0,
        PopCount(_) | LeadingZeros(_) => 0x7f,
        _ => u64::MAX,
    };
    bits & result_mask(op)
}

/// Narrow floats sit zero-extended in their registers, and are packed side by side on the strength of that.
fn result_mask(op: Arith) -> u64 {
    use Arith::*;
    let format = match op {
        FAdd(mode) | FSub(mode) | FMul(mode) | Fma(mode) | FDiv(mode) | Sqrt(mode) | RoundToIntegral(mode) => {
            mode.format
        }
        FNeg(mode) | FAbs(mode) => mode.format,
        FMin { format, .. } | FMax { format, .. } | Saturate(format) => format,
        Convert { to, .. } | IntToFloat { to, .. } => to,
        _ => return op.result().mask(),
    };
    u64::MAX >> (64 - format.bits())
}

/// Whether `op` does no more than compilers do to copy a struct or to fill in a bit field.
pub fn only_moves(op: Arith, [a, b, c]: [Partial; 3]) -> bool {
    use Arith::*;
    match op {
        And(ty) | Or(ty) => ty != Type::Pred,
        SignExtend | ZeroExtend | Truncate => true,
        // Any other shift may well have been a multiplication in the source.
        Shl(_) | Shr(_) => b.unset == 0 && b.value % 8 == 0,
        Permute | FunnelLeft | FunnelRight => c.unset == 0,
        Select(_) => a.unset == 0,
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use numeric::{Float, FloatMode};

    use super::*;

    fn partial(value: u64, unset: u64) -> Partial {
        Partial { value, unset }
    }

    fn of_two(op: Arith, a: Partial, b: Partial) -> u64 {
        unset_bits(op, [a, b, Partial::default()])
    }

    fn operations() -> Vec<Arith> {
        use Arith::*;
        let mut all = vec![SignExtend, ZeroExtend, Truncate, Permute, FunnelLeft, FunnelRight, FAdd(FloatMode::F64)];
        for ty in [Type::B32, Type::B64] {
            all.extend([Add, Sub, Mul, And, Or, Xor, Shl, Select, PopCount, LeadingZeros, BitReverse].map(|op| op(ty)));
        }
        for int in [Int::S32, Int::U32, Int::S64, Int::U64] {
            all.extend([Shr, MulHigh, Div, Min, Max].map(|op| op(int)));
            all.extend([Relation::Eq, Relation::Ne, Relation::Lt, Relation::Ge].map(|relation| Compare(relation, int)));
        }
        all
    }

    #[test]
    fn no_choice_of_the_unset_bits_changes_a_bit_that_counts_as_set() {
        let mut random = fastrand::Rng::with_seed(4);
        for op in operations().into_iter().cycle().take(40_000) {
            let mut operands = [Partial::default(); 3];
            for (operand, ty) in operands.iter_mut().zip(op.operands()) {
                let value = random.u64(..) >> [0, 32, 58, 63][random.usize(..4)];
                let unset = [0, 1, 0xff, random.u64(..)][random.usize(..4)] << random.u32(..64);
                *operand = partial(value & ty.mask(), unset & ty.mask());
            }
            let result = op.eval(operands.map(|operand| operand.value));
            let unset = unset_bits(op, operands);
            for _ in 0..6 {
                let other = op.eval(operands.map(|operand| operand.value ^ random.u64(..) & operand.unset));
                assert_eq!((result ^ other) & !unset, 0, "{op} of {operands:x?}");
            }
        }
    }

    #[test]
    fn bits_that_cannot_matter_are_set() {
        let word = Type::B32;
        let low_byte_set = partial(0x12, 0xffff_ff00);
        assert_eq!(of_two(Arith::And(word), low_byte_set, partial(0xff, 0)), 0);
        assert_eq!(of_two(Arith::Or(Type::Pred), partial(0, 1), partial(1, 0)), 0);
        assert_eq!(of_two(Arith::Add(word), partial(0, 0xff), partial(0x500, 0)), 0xff);
        assert_eq!(of_two(Arith::Mul(word), low_byte_set, partial(0, 0)), 0);
        assert_eq!(of_two(Arith::Compare(Relation::Ne, Int::U32), low_byte_set, partial(0, 0)), 0);
        assert_eq!(of_two(Arith::Compare(Relation::Lt, Int::S32), partial(0, 0xff), partial(256, 0)), 0);
        assert_eq!(of_two(Arith::FAdd(FloatMode::nearest(Float::F16)), partial(0, 1), partial(0, 0)), 0xffff);
        assert_eq!(unset_bits(Arith::Select(word), [partial(1, 0), partial(7, 0), low_byte_set]), 0);
    }
}
