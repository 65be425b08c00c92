//! The product that a warp computes together: `mma.sync` and `wmma.mma`.
//!
//! Products of narrow elements are exact. They are summed in `f64`, in the order of `k`, and rounded once to the
//! result's type; the manual leaves the order and the rounding open. `f64` elements are a chain of fused multiply-adds.

mod fragment;

use std::fmt::{self, Display, Formatter};

pub use fragment::{Element, Fragment, Layout, Order, Position, Role, Shape};

use crate::display::{flag, rounding_suffix};
use crate::{Arith, Float, Mode, Rounding, Type};

/// What stands for the product of two single bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitProduct {
    And,
    Xor,
}

/// `D = A * B + C`. The operands are the registers of `A`, then `B`, then `C`; the results are those of `D`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    pub shape: Shape,
    pub layout: Layout,
    pub a: Element,
    pub b: Element,
    pub c: Element,
    pub d: Element,
    /// Concerns only `f64`.
    pub rounding: Rounding,
    /// An integer result is clamped, where it would otherwise wrap.
    pub satfinite: bool,
    /// Concerns only `b1`.
    pub bit_product: BitProduct,
}

/// The columns that are summed side by side. Every `n` is a multiple of it.
const STRIP: usize = 8;

impl Mma {
    /// A product in the tiled layout that rounds to nearest and wraps.
    pub const fn new(shape: Shape, [d, a, b, c]: [Element; 4]) -> Self {
        let (layout, rounding, bit_product) = (Layout::Tiled, Rounding::Nearest, BitProduct::And);
        Self { shape, layout, a, b, c, d, rounding, satfinite: false, bit_product }
    }

    /// Whether PTX has this combination of shape and types. The other methods assume that it has.
    pub fn exists(&self) -> bool {
        use Element::{B1, S4, S8, S32, U4, U8};
        use Float::{BF16, E4M3, E5M2, F16, F32, F64, TF32};
        let float = Element::Float;
        let (accumulators, shapes): (&[Element], &[[u16; 3]]) = match (self.a, self.b, self.layout) {
            (Element::Float(F16), Element::Float(F16), Layout::Quads { .. }) => {
                (&[float(F16), float(F32)], &[[8, 8, 4]])
            }
            (.., Layout::Quads { .. }) => return false,
            (Element::Float(a), Element::Float(b), _) => match (a, b) {
                (F16, F16) => {
                    (&[float(F16), float(F32)], &[[16, 8, 8], [16, 8, 16], [16, 16, 16], [8, 32, 16], [32, 8, 16]])
                }
                (BF16, BF16) => (&[float(F32)], &[[16, 8, 8], [16, 8, 16], [16, 16, 16], [8, 32, 16], [32, 8, 16]]),
                (TF32, TF32) => (&[float(F32)], &[[16, 8, 4], [16, 8, 8], [16, 16, 8]]),
                (F64, F64) => (&[float(F64)], &[[8, 8, 4], [16, 8, 4], [16, 8, 8], [16, 8, 16]]),
                (E4M3 | E5M2, E4M3 | E5M2) => (&[float(F16), float(F32)], &[[16, 8, 16], [16, 8, 32]]),
                _ => return false,
            },
            (S8 | U8, S8 | U8, _) => {
                (&[S32], &[[8, 8, 16], [16, 8, 16], [16, 8, 32], [16, 16, 16], [8, 32, 16], [32, 8, 16]])
            }
            (S4 | U4, S4 | U4, _) => (&[S32], &[[8, 8, 32], [16, 8, 32], [16, 8, 64]]),
            (B1, B1, _) => (&[S32], &[[8, 8, 128], [16, 8, 128], [16, 8, 256]]),
            _ => return false,
        };
        let Shape { m, n, k } = self.shape;
        accumulators.contains(&self.c) && accumulators.contains(&self.d) && shapes.contains(&[m, n, k])
    }

    /// `A`, `B`, `C` and `D`.
    pub fn fragments(&self) -> [Fragment; 4] {
        [(Role::A, self.a), (Role::B, self.b), (Role::Accumulator, self.c), (Role::Accumulator, self.d)]
            .map(|(role, element)| Fragment { role, shape: self.shape, element, layout: self.layout })
    }

    pub fn operand_types(&self) -> Vec<Type> {
        register_types(&self.fragments()[..3])
    }

    pub fn result_types(&self) -> Vec<Type> {
        register_types(&self.fragments()[3..])
    }

    /// Each operand and result is one register, across the 32 lanes.
    pub fn multiply(&self, operands: &[[u64; 32]], results: &mut [[u64; 32]]) {
        match self.a {
            Element::B1 => {
                // Thirty-two bits at a time are one element of a narrower product.
                let words = Self::new(Shape { k: self.shape.k / 32, ..self.shape }, [Element::S32; 4]);
                words.accumulate(operands, results, |a, b, sum| {
                    let (a, b) = (a as i32, b as i32);
                    sum + f64::from(if self.bit_product == BitProduct::And { a & b } else { a ^ b }.count_ones())
                });
            }
            Element::Float(Float::F64) => {
                let fma = Arith::Fma(Mode { rounding: self.rounding, ..Mode::F64 });
                self.accumulate(operands, results, |a, b, sum| f64::from_bits(fma.eval([a, b, sum].map(f64::to_bits))));
            }
            _ => self.accumulate(operands, results, |a, b, sum| a * b + sum),
        }
    }

    fn accumulate(&self, operands: &[[u64; 32]], results: &mut [[u64; 32]], step: impl Fn(f64, f64, f64) -> f64) {
        let [a, b, c, d] = self.fragments();
        let (a_registers, rest) = operands.split_at(a.registers());
        let (b_registers, c_registers) = rest.split_at(b.registers());
        let (left, right, mut sums) = (gather(a, a_registers), gather(b, b_registers), gather(c, c_registers));
        let [m, n, k] = [self.shape.m, self.shape.n, self.shape.k].map(usize::from);
        for (row, (sums, left)) in sums.chunks_exact_mut(n).zip(left.chunks_exact(k)).enumerate() {
            let right = right[row / m * k * n..].as_chunks::<STRIP>().0;
            for (strip, sums) in sums.as_chunks_mut::<STRIP>().0.iter_mut().enumerate() {
                let mut running = *sums;
                for (depth, &factor) in left.iter().enumerate() {
                    let factors = &right[depth * (n / STRIP) + strip];
                    running = std::array::from_fn(|column| step(factor, factors[column], running[column]));
                }
                *sums = running;
            }
        }
        match self.d {
            Element::Float(Float::F32) => scatter(d, &sums, results, |sum| Float::F32.encode(sum)),
            Element::Float(format) => scatter(d, &sums, results, |sum| format.encode(sum)),
            _ if self.satfinite => scatter(d, &sums, results, |sum| (sum as i32 as u32).into()),
            _ => scatter(d, &sums, results, |sum| (sum as i64 as u32).into()),
        }
    }
}

fn register_types(fragments: &[Fragment]) -> Vec<Type> {
    fragments.iter().flat_map(|fragment| std::iter::repeat_n(fragment.element.ty(), fragment.registers())).collect()
}

/// Visits each element of a lane with its register, its lowest bit there, and its row-major index in every lane.
#[inline(always)]
fn for_each_element(fragment: Fragment, mut visit: impl FnMut(usize, u32, [u16; 32])) {
    let columns = fragment.size()[1];
    let flat = |[row, column]: Position| (row * columns + column) as u16;
    let origins: [u16; 32] = std::array::from_fn(|lane| flat(fragment.lane_origin(lane)));
    let packed = fragment.element.per_register();
    for register in 0..fragment.registers() {
        for place in 0..packed {
            let offset = flat(fragment.offset(register * packed + place));
            visit(register, place as u32 * fragment.element.bits(), origins.map(|origin| origin + offset));
        }
    }
}

/// The matrix in row-major order.
fn gather(fragment: Fragment, registers: &[[u64; 32]]) -> Vec<f64> {
    let mut matrix = vec![0.0; 32 * fragment.elements()];
    let spare = 32u32.saturating_sub(fragment.element.bits());
    for_each_element(fragment, |register, shift, indices| {
        let fields = registers[register].map(|bits| bits >> shift);
        let numbers = match fragment.element {
            // The usual formats are named, so that each gets a loop of its own.
            Element::Float(Float::F16) => fields.map(|bits| Float::F16.decode(bits)),
            Element::Float(Float::F32) => fields.map(|bits| Float::F32.decode(bits)),
            Element::Float(format) => fields.map(|bits| format.decode(bits)),
            Element::S32 | Element::S8 | Element::S4 => fields.map(|bits| f64::from((bits as i32) << spare >> spare)),
            Element::U8 | Element::U4 | Element::B1 => fields.map(|bits| f64::from((bits as u32) << spare >> spare)),
        };
        for (index, number) in indices.into_iter().zip(numbers) {
            matrix[usize::from(index)] = number;
        }
    });
    matrix
}

fn scatter(fragment: Fragment, matrix: &[f64], registers: &mut [[u64; 32]], encode: impl Fn(f64) -> u64) {
    registers.fill([0; 32]);
    for_each_element(fragment, |register, shift, indices| {
        for (bits, index) in registers[register].iter_mut().zip(indices) {
            *bits |= encode(matrix[usize::from(index)]) << shift;
        }
    });
}

impl Display for Mma {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { shape, a, b, c, d, .. } = self;
        write!(f, "mma.{shape}")?;
        if let Layout::Quads { a, b } = self.layout {
            let [a, b] = [a, b].map(|order| if order == Order::RowMajor { "row" } else { "col" });
            write!(f, ".{a}.{b}")?;
        }
        let (saturating, xor) = (flag(self.satfinite, ".satfinite"), flag(self.bit_product == BitProduct::Xor, ".xor"));
        write!(f, "{}{saturating}{xor}.{d}.{a}.{b}.{c}", rounding_suffix(self.rounding))
    }
}
