//! Which results get a mark, and whose.

use engine::Thread;
use ir::{Arith, SiteId};
use numeric::ApproximateFunction::{Rcp, Rsqrt, Sqrt};
use numeric::Float;

use super::marks::{ByteMarks, MarkId, NonFiniteMark, NonFiniteMarks, NonFiniteOrigin, OrderedFloat};
use super::operation::{FloatOperation, OperandKind};

/// A finite result is spoilt if a wider type would have changed it by more than this share.
const RELATIVE_HARM: f64 = 1.0 / 16.0;
/// It is reported only if the change is also more than this, which the tail of a sigmoid in half precision is not.
const ABSOLUTE_HARM: f64 = 1.0 / 128.0;

/// One operand in one lane.
#[derive(Clone, Copy, Default)]
pub struct LaneOperand {
    pub value: f64,
    pub mark: Option<NonFiniteMark>,
}

impl LaneOperand {
    /// The element that starts at this byte of a register.
    #[inline]
    pub fn read(
        marks: &NonFiniteMarks,
        number: OperandKind,
        (bits, bytes): (u64, &ByteMarks),
        first_byte: usize,
    ) -> LaneOperand {
        let value = number.decode(bits >> (8 * first_byte));
        let OperandKind::Float(format) = number else { return LaneOperand { value, mark: None } };
        let mark = marks.get(bytes[first_byte + top_byte(format)]).copied();
        // A routine may read a double's upper word as a float.
        LaneOperand { value, mark: mark.filter(|mark| mark.value.get().is_finite() == value.is_finite()) }
    }

    fn unbounded(&self) -> f64 {
        let Some(mark) = self.mark else { return self.value };
        let has_changed_sign = mark.value.get().is_sign_negative() != self.value.is_sign_negative();
        if has_changed_sign { -mark.unbounded.get() } else { mark.unbounded.get() }
    }
}

/// The position of the byte that takes a mark.
pub fn top_byte(format: Float) -> usize {
    format.bits() as usize / 8 - 1
}

/// What some operands hold that could explain a result.
#[derive(Clone, Copy, Default)]
pub struct Causes {
    has_given_nan: bool,
    has_given_infinity: bool,
    /// The earliest of each.
    made_nan: Option<NonFiniteMark>,
    made_other: Option<NonFiniteMark>,
}

enum Blame {
    Nobody,
    Earlier(NonFiniteMark),
    ThisStep,
}

impl Causes {
    #[inline]
    pub fn add(&mut self, term: LaneOperand) {
        match term.mark {
            None => {
                self.has_given_nan |= term.value.is_nan();
                self.has_given_infinity |= term.value.is_infinite();
            }
            mark if term.value.is_nan() => self.made_nan = earlier(self.made_nan, mark),
            mark => self.made_other = earlier(self.made_other, mark),
        }
    }

    pub fn and(self, other: Causes) -> Causes {
        Causes {
            has_given_nan: self.has_given_nan || other.has_given_nan,
            has_given_infinity: self.has_given_infinity || other.has_given_infinity,
            made_nan: earlier(self.made_nan, other.made_nan),
            made_other: earlier(self.made_other, other.made_other),
        }
    }

    /// For a result that is not finite. Nobody is to blame for one that the given operands would have led to anyway.
    fn blame(self, result: f64) -> Blame {
        if self.has_given_nan || self.has_given_infinity && result.is_infinite() {
            return Blame::Nobody;
        }
        self.made_nan.or(self.made_other).map_or(Blame::ThisStep, Blame::Earlier)
    }
}

fn earlier(a: Option<NonFiniteMark>, b: Option<NonFiniteMark>) -> Option<NonFiniteMark> {
    match (a, b) {
        (Some(first), Some(second)) if second.origin < first.origin => b,
        _ => a.or(b),
    }
}

/// One operation of one thread.
#[derive(Clone, Copy)]
pub struct FloatStep {
    pub site: SiteId,
    pub thread: Thread,
    pub operation: FloatOperation,
    /// With the element in the lowest bits.
    pub result: u64,
}

impl FloatStep {
    /// The mark of the result.
    pub fn judge(self, marks: &mut NonFiniteMarks, terms: &[LaneOperand]) -> MarkId {
        let value = self.value();
        let mut causes = Causes::default();
        if let FloatOperation::Arith(Arith::FMin { .. } | Arith::FMax { .. }) = self.operation {
            let is_chosen = |term: &&LaneOperand| term.value == value || term.value.is_nan() && value.is_nan();
            let chosen = terms.iter().filter(is_chosen).min_by_key(|term| term.mark.map(|mark| mark.origin));
            return chosen.and_then(|term| Some(self.pass_on(marks, term.mark?, term.unbounded()))).unwrap_or(0);
        }
        terms.iter().for_each(|&term| causes.add(term));
        if !value.is_finite() {
            return self.judge_non_finite(marks, causes, terms);
        }
        let Some(mark) = causes.made_other else { return 0 };
        let is_spoilt =
            |unbounded: &f64| unbounded.is_finite() && (unbounded - value).abs() > RELATIVE_HARM * value.abs();
        self.unbounded(terms).filter(is_spoilt).map_or(0, |unbounded| self.pass_on(marks, mark, unbounded))
    }

    /// The same for a result that is known not to be finite. A product has too many `terms` to give them.
    pub fn judge_non_finite(self, marks: &mut NonFiniteMarks, causes: Causes, terms: &[LaneOperand]) -> MarkId {
        let value = self.value();
        let unbounded = || self.unbounded(terms).filter(|it| it.is_finite() && !value.is_nan()).unwrap_or(value);
        match causes.blame(value) {
            Blame::Earlier(mark) => self.pass_on(marks, mark, unbounded()),
            Blame::ThisStep if self.operation.can_make() => {
                let FloatStep { site, thread, operation, .. } = self;
                let operands = terms.iter().map(|term| term.value).collect();
                let origin = marks.add_origin(NonFiniteOrigin { site, thread, operation, operands, result: value });
                marks.add(self.mark(origin, unbounded()))
            }
            Blame::ThisStep | Blame::Nobody => 0,
        }
    }

    fn value(self) -> f64 {
        self.operation.format().decode(self.result)
    }

    fn mark(self, origin: u32, unbounded: f64) -> NonFiniteMark {
        NonFiniteMark {
            origin,
            bytes: (self.operation.format().bits() / 8) as u8,
            top_byte: self.result.to_le_bytes()[top_byte(self.operation.format())],
            value: OrderedFloat::new(self.value()),
            unbounded: OrderedFloat::new(unbounded),
            became_nan_at: None,
            is_reinterpreted: matches!(self.operation, FloatOperation::Reinterpret(_)),
        }
    }

    fn pass_on(self, marks: &mut NonFiniteMarks, cause: NonFiniteMark, unbounded: f64) -> MarkId {
        let becomes_nan = self.value().is_nan() && !cause.value.get().is_nan();
        let became_nan_at = if becomes_nan { Some(self.site) } else { cause.became_nan_at };
        marks.add(NonFiniteMark { became_nan_at, ..self.mark(cause.origin, unbounded) })
    }

    /// The result in double precision, had nothing overflowed. None where an infinity stands for a limit, as in `exp`.
    fn unbounded(self, terms: &[LaneOperand]) -> Option<f64> {
        let FloatOperation::Arith(op) = self.operation else { return None };
        let [a, b, c] = [0, 1, 2].map(|position| terms.get(position).map_or(0.0, LaneOperand::unbounded));
        Some(match op {
            Arith::FAdd(_) => a + b,
            Arith::FSub(_) => a - b,
            Arith::FMul(_) => a * b,
            Arith::Fma(_) => a * b + c,
            Arith::FDiv(_) => a / b,
            Arith::FNeg(_) => -a,
            Arith::FAbs(_) => a.abs(),
            Arith::Sqrt(_) | Arith::Approx { function: Sqrt, .. } => a.sqrt(),
            Arith::Approx { function: Rcp, .. } => 1.0 / a,
            Arith::Approx { function: Rsqrt, .. } => 1.0 / a.sqrt(),
            Arith::Convert { satfinite: false, .. } | Arith::IntToFloat { .. } => a,
            _ => return None,
        })
    }
}

/// Whether it is a finding that a value with this mark reaches global memory.
pub fn does_harm(mark: &NonFiniteMark) -> bool {
    let value = mark.value.get();
    !value.is_finite() || (mark.unbounded.get() - value).abs() > ABSOLUTE_HARM
}

/// The marks of the result of an operation that [moves bytes](super::operation::moves_bytes).
pub fn moved(marks: &NonFiniteMarks, op: Arith, operands: [u64; 3], [a, b]: [ByteMarks; 2]) -> ByteMarks {
    use Arith::*;
    let result = op.eval(operands).to_le_bytes();
    // To learn where bytes go, those of the first two operands are numbered from 1 and moved.
    let numbers =
        |first: u8| u64::from_le_bytes(std::array::from_fn(|byte| first + byte as u8)) & op.operands()[0].mask();
    let sources = match op {
        Shl(_) | Shr(_) if operands[1].is_multiple_of(8) => Some(op.eval([numbers(1), operands[1], 0])),
        FunnelLeft | FunnelRight if operands[2].is_multiple_of(8) => {
            Some(op.eval([numbers(1), numbers(9), operands[2]]))
        }
        Permute | SignExtend | ZeroExtend | Truncate => Some(op.eval([numbers(1), numbers(9), operands[2]])),
        Shl(_) | Shr(_) | FunnelLeft | FunnelRight => Some(0),
        _ => None,
    };
    let is_kept_by =
        |other: usize, byte: usize| !matches!(op, And(_)) || operands[other].to_le_bytes()[byte] & 0x7f == 0x7f;
    std::array::from_fn(|byte| {
        let candidates = match sources.map(|sources| usize::from(sources.to_le_bytes()[byte])) {
            Some(source @ 1..=8) => [a[source - 1], 0],
            Some(source @ 9..=16) => [b[source - 9], 0],
            Some(_) => [0, 0],
            None => [if is_kept_by(1, byte) { a[byte] } else { 0 }, if is_kept_by(0, byte) { b[byte] } else { 0 }],
        };
        candidates.into_iter().find(|&id| marks.get(id).is_some_and(|mark| mark.fits(result[byte]))).unwrap_or(0)
    })
}
