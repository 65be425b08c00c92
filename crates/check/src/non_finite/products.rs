//! Marks for the results of tensor cores. An element depends on a row of `A`, a column of `B` and an element of `C`.

use engine::{At, Operand, WARP, WgmmaProduct};
use numeric::Float;
use numeric::matrix::{Fragment, MatrixElement, MatrixRole, Mma};

use super::marks::{ByteMarks, NonFiniteMarks, NonFiniteShadow};
use super::memory::{OnChipByte, OnChipMarks};
use super::operation::{FloatOperation, OperandKind};
use super::rules::{Causes, FloatStep, LaneOperand, top_byte};
use crate::fragments::elements;

/// What the factors hold, by the rows and columns of the result that it goes into.
pub struct FactorClasses {
    rows: Vec<Causes>,
    /// Where a warp makes several small products, those of each in turn.
    columns: Vec<Causes>,
    accumulates: bool,
}

/// Some of a hook's operands.
#[derive(Clone, Copy)]
pub struct OperandRange<'a> {
    pub shadows: &'a [Operand<'a>],
    pub values: &'a [Operand<'a>],
}

impl OperandRange<'_> {
    /// Reads a fragment off the front, and gives each element with its position in the matrix.
    fn take(&mut self, marks: &NonFiniteMarks, fragment: Fragment, mut note: impl FnMut(LaneOperand, [usize; 2])) {
        let OperandRange { shadows, values } = *self;
        *self = OperandRange { shadows: &shadows[fragment.registers()..], values: &values[fragment.registers()..] };
        let MatrixElement::Float(format) = fragment.element else { return };
        for (register, lane, bits, position) in elements(fragment) {
            let bytes = marks.bytes(shadows[register].lane(lane) as NonFiniteShadow);
            let first_byte = bits.trailing_zeros() as usize / 8;
            note(
                LaneOperand::read(marks, OperandKind::Float(format), (values[register].lane(lane), &bytes), first_byte),
                position,
            );
        }
    }
}

impl FactorClasses {
    pub fn none(product: &Mma) -> FactorClasses {
        let [rows, columns] = product.fragments()[3].size();
        let products = rows / usize::from(product.shape.m);
        let nothing = |count| vec![Causes::default(); count];
        FactorClasses { rows: nothing(rows), columns: nothing(products * columns), accumulates: true }
    }

    /// Those of a `wgmma` that are in shared memory, as it starts.
    pub fn in_shared(marks: &NonFiniteMarks, memory: &OnChipMarks, started: &WgmmaProduct<'_>) -> FactorClasses {
        let mut factors = FactorClasses { accumulates: started.accumulates, ..FactorClasses::none(&started.mma) };
        for strip in started.strips {
            let (lines, element) = match strip.role {
                MatrixRole::A => (&mut factors.rows, started.mma.a),
                _ => (&mut factors.columns, started.mma.b),
            };
            let MatrixElement::Float(format) = element else { continue };
            let mut line = strip.lines.clone().cycle();
            for address in (strip.address..strip.address + strip.bytes).step_by(8) {
                let mut bytes = ByteMarks::default();
                memory.read(OnChipByte::shared(address), &mut bytes);
                let word = started.word_at(address).unwrap_or(0);
                for (first_byte, line) in (0..8).step_by(format.bits() as usize / 8).zip(&mut line) {
                    lines[usize::from(line)].add(LaneOperand::read(
                        marks,
                        OperandKind::Float(format),
                        (word, &bytes),
                        first_byte,
                    ));
                }
            }
        }
        factors
    }
}

/// One warp's product, which has been computed.
pub struct Multiplication<'a> {
    pub at: &'a At,
    pub product: Mma,
    pub is_in_registers: [bool; 2],
    pub operands: OperandRange<'a>,
    pub results: &'a [Operand<'a>],
}

impl Multiplication<'_> {
    /// Gives the shadows of the results. Those that are finite get no mark.
    pub fn judge(
        mut self,
        marks: &mut NonFiniteMarks,
        mut factors: FactorClasses,
        answers: &mut [[NonFiniteShadow; WARP]],
    ) {
        let MatrixElement::Float(format) = self.product.d else { return };
        let [a, b, c, d] = self.product.fragments();
        if factors.accumulates && self.only_keeps_given_nans(format) {
            return;
        }
        let [m, n, k] = [self.product.shape.m, self.product.shape.n, self.product.shape.k].map(usize::from);
        if self.is_in_registers[0] {
            self.operands.take(marks, a, |term, [row, _]| factors.rows[row].add(term));
        }
        if self.is_in_registers[1] {
            self.operands.take(marks, b, |term, [depth, column]| factors.columns[depth / k * n + column].add(term));
        }
        let mut addends = vec![LaneOperand::default(); factors.rows.len() * n];
        if factors.accumulates {
            self.operands.take(marks, c, |term, [row, column]| addends[row * n + column] = term);
        }
        for (register, lane, bits, [row, column]) in elements(d) {
            let first_byte = bits.trailing_zeros() as usize / 8;
            let result = self.results[register].lane(lane) >> (8 * first_byte);
            if format.decode(result).is_finite() {
                continue;
            }
            let mut causes = factors.rows[row].and(factors.columns[row / m * n + column]);
            causes.add(addends[row * n + column]);
            let thread = self.at.thread(lane);
            let step =
                FloatStep { site: self.at.user_site, thread, operation: FloatOperation::Product(format), result };
            let mut bytes = marks.bytes(answers[register][lane]);
            bytes[first_byte + top_byte(format)] = step.judge_non_finite(marks, causes, &[]);
            answers[register][lane] = marks.shadow(bytes);
        }
    }

    /// Whether each result that is not finite had an unmarked NaN in `C`. Then nobody is to blame, whatever the factors
    /// hold. A NaN in the input soon brings a long sum to this state, and the test needs no element's position.
    fn only_keeps_given_nans(&self, format: Float) -> bool {
        if self.product.c != self.product.d {
            return false;
        }
        let first_addend = self.operands.values.len() - self.results.len();
        let addends = self.operands.values[first_addend..].iter().zip(&self.operands.shadows[first_addend..]);
        let width = format.bits() as usize;
        let register_bits = width * self.product.d.per_register();
        self.results.iter().zip(addends).all(|(results, (addends, shadows))| {
            (0..WARP).all(|lane| {
                (0..register_bits).step_by(width).all(|shift| {
                    let was_given = shadows.lane(lane) == 0 && format.decode(addends.lane(lane) >> shift).is_nan();
                    was_given || format.decode(results.lane(lane) >> shift).is_finite()
                })
            })
        })
    }
}
