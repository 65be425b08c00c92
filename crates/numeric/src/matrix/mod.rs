//! The product that a warp computes together: `mma`, `wmma.mma`, and a warp's 16 rows of `wgmma`.
//!
//! The results are an H100's, bit for bit: [`fragment`] says where the elements lie, and [`sums`] how they are added.

mod fragment;
mod sparse;
mod sums;
mod tiles;

use std::fmt::{self, Display, Formatter};

pub use fragment::{Fragment, FragmentLayout, MatrixElement, MatrixOrder, MatrixPosition, MatrixRole, MmaShape};
pub use sparse::Selector;
pub use sums::{Adder, Passes};
pub use tiles::{TileMove, WarpRegister};

use self::fragment::divide;
use self::sums::{Matrices, sum_to_f16};
use crate::display::{flag, rounding_suffix};
use crate::lane::each_lane;
use crate::{Float, Rounding, Type, double, half, single};

/// What stands for the product of two single bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitProduct {
    And,
    Xor,
}

/// The instruction that a product is written as. How some types are summed depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MmaFamily {
    Mma,
    Wmma,
    Wgmma,
}

/// `D = A * B + C`. The operands are the registers of `A`, then `B`, then `C`, and then any metadata; the
/// results are those of `D`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mma {
    pub shape: MmaShape,
    pub layout: FragmentLayout,
    pub a: MatrixElement,
    pub b: MatrixElement,
    pub c: MatrixElement,
    pub d: MatrixElement,
    /// Concerns only `f64`.
    pub rounding: Rounding,
    /// An integer result is clamped, where it would otherwise wrap.
    pub satfinite: bool,
    /// Concerns only `b1`.
    pub bit_product: BitProduct,
    /// Present if `A` keeps only half of its elements. The others are left out of the sums, and are not zeros.
    pub sparse: Option<Selector>,
    pub family: MmaFamily,
}

impl Mma {
    /// A dense `mma` in the tiled layout that rounds to nearest and wraps.
    pub const fn new(shape: MmaShape, [d, a, b, c]: [MatrixElement; 4]) -> Self {
        let layout = FragmentLayout::Tiled;
        let rounding = Rounding::Nearest;
        let bit_product = BitProduct::And;
        Self {
            shape,
            layout,
            a,
            b,
            c,
            d,
            rounding,
            satfinite: false,
            bit_product,
            sparse: None,
            family: MmaFamily::Mma,
        }
    }

    /// Whether PTX has this combination of shape and types. The other methods assume that it has, or that it would
    /// with an `n` of 8.
    pub fn exists(&self) -> bool {
        let Some(Selector(selector)) = self.sparse else { return self.exists_when_dense() };
        let MmaShape { m, n, k } = self.shape;
        let kept = Self { shape: MmaShape { m, n, k: k / 2 }, ..*self };
        // What is kept of a row fills one tile or two.
        let has_shape = [m, n] == [16, 8] && matches!(u32::from(k) * self.a.bits(), 256 | 512);
        let has_types = self.a != MatrixElement::B1 && self.a.bits() <= 32 && self.c == self.d;
        has_shape && has_types && kept.exists_when_dense() && usize::from(selector) * self.metadata_lanes() < 4
    }

    fn exists_when_dense(&self) -> bool {
        use Float::{BF16, E4M3, E5M2, F16, F32, F64, TF32};
        use MatrixElement::{B1, S4, S8, S32, U4, U8};
        let float = MatrixElement::Float;
        let (accumulators, shapes): (&[MatrixElement], &[[u16; 3]]) = match (self.a, self.b, self.layout) {
            (MatrixElement::Float(F16), MatrixElement::Float(F16), FragmentLayout::Quads { .. }) => {
                (&[float(F16), float(F32)], &[[8, 8, 4]])
            }
            (.., FragmentLayout::Quads { .. }) => return false,
            (MatrixElement::Float(a), MatrixElement::Float(b), _) => match (a, b) {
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
        let MmaShape { m, n, k } = self.shape;
        accumulators.contains(&self.c) && accumulators.contains(&self.d) && shapes.contains(&[m, n, k])
    }

    /// `A`, `B`, `C` and `D`.
    #[inline]
    pub fn fragments(&self) -> [Fragment; 4] {
        let fragment = |role, element| Fragment { role, shape: self.shape, element, layout: self.layout };
        let kept = MmaShape { k: self.shape.k >> u8::from(self.sparse.is_some()), ..self.shape };
        [
            Fragment { shape: kept, ..fragment(MatrixRole::A, self.a) },
            fragment(MatrixRole::B, self.b),
            fragment(MatrixRole::Accumulator, self.c),
            fragment(MatrixRole::Accumulator, self.d),
        ]
    }

    pub fn operand_types(&self) -> Vec<Type> {
        let mut types = register_types(&self.fragments()[..3]);
        types.extend(self.sparse.map(|_| Type::B32));
        types
    }

    pub fn result_types(&self) -> Vec<Type> {
        register_types(&self.fragments()[3..])
    }

    /// Each operand and result is one register, across the 32 lanes. It is inlined so that the caller can have it
    /// compiled for a wider instruction set.
    #[inline(always)]
    pub fn multiply(&self, operands: &[[u64; 32]], results: &mut [[u64; 32]]) {
        // Thirty-two single bits at a time are one element of a narrower product.
        let words = Self::new(MmaShape { k: self.shape.k / 32, ..self.shape }, [MatrixElement::S32; 4]);
        let product = if self.a == MatrixElement::B1 { &words } else { self };
        let fragments = product.fragments();
        let mut matrices = [const { Vec::new() }; 3];
        let mut operands = operands;
        for (matrix, fragment) in matrices.iter_mut().zip(fragments) {
            *matrix = gather(fragment, operands);
            operands = &operands[fragment.registers()..];
        }
        let depths = self.sparse.map(|_| self.depths(&operands[0]));
        let [a, b, mut sums] = matrices;
        self.sum(Matrices { shape: product.shape, a: &a, b: &b, depths: depths.as_deref(), sums: &mut sums });
        scatter(fragments[3], &sums, self.satfinite, results);
    }
}

fn register_types(fragments: &[Fragment]) -> Vec<Type> {
    fragments.iter().flat_map(|fragment| std::iter::repeat_n(fragment.element.ty(), fragment.registers())).collect()
}

/// Where a fragment's elements lie in its matrix, counting along rows.
struct FragmentPlaces {
    fragment: Fragment,
    columns: usize,
    origins: [usize; 32],
}

impl FragmentPlaces {
    #[inline(always)]
    fn of(fragment: Fragment) -> FragmentPlaces {
        let columns = fragment.size()[1];
        let mut origins = [0; 32];
        for (lane, origin) in origins.iter_mut().enumerate() {
            let [row, column] = fragment.lane_origin(lane);
            *origin = row * columns + column;
        }
        FragmentPlaces { fragment, columns, origins }
    }

    /// Each element of a lane: its register, its lowest bit there, and its distance from the lane's origin.
    #[inline(always)]
    fn elements(&self) -> impl Iterator<Item = (usize, u32, usize)> {
        let packed = self.fragment.element.per_register();
        let bits = self.fragment.element.bits();
        (0..self.fragment.elements()).map(move |index| {
            let [row, column] = self.fragment.offset(index);
            let (register, place) = divide(index, packed);
            (register, place as u32 * bits, row * self.columns + column)
        })
    }
}

/// The matrix in row-major order.
#[inline(always)]
fn gather(fragment: Fragment, registers: &[[u64; 32]]) -> Vec<f64> {
    let mut matrix = vec![0.0; 32 * fragment.elements()];
    let places = FragmentPlaces::of(fragment);
    let spare = 32u32.saturating_sub(fragment.element.bits());
    for (register, shift, distance) in places.elements() {
        let word = each_lane(|lane| registers[register][lane] as u32 >> shift);
        let numbers: [f64; 32] = match fragment.element {
            MatrixElement::Float(Float::F16) => each_lane(|lane| half::from_f16(word[lane]).into()),
            MatrixElement::Float(Float::BF16) => each_lane(|lane| half::from_bf16(word[lane]).into()),
            MatrixElement::Float(Float::F32) => each_lane(|lane| f32::from_bits(word[lane]).into()),
            MatrixElement::Float(format) => each_lane(|lane| format.decode(registers[register][lane] >> shift)),
            MatrixElement::S32 | MatrixElement::S8 | MatrixElement::S4 => {
                each_lane(|lane| ((word[lane] as i32) << spare >> spare).into())
            }
            MatrixElement::U8 | MatrixElement::U4 | MatrixElement::B1 => {
                each_lane(|lane| (word[lane] << spare >> spare).into())
            }
        };
        for (origin, number) in places.origins.iter().zip(&numbers) {
            matrix[origin + distance] = *number;
        }
    }
    matrix
}

#[inline(always)]
fn scatter(fragment: Fragment, matrix: &[f64], satfinite: bool, registers: &mut [[u64; 32]]) {
    let places = FragmentPlaces::of(fragment);
    registers.fill([0; 32]);
    for (register, shift, distance) in places.elements() {
        let sums = each_lane(|lane| matrix[places.origins[lane] + distance]);
        let fields: [u64; 32] = match fragment.element {
            MatrixElement::Float(Float::F16) => each_lane(|lane| sum_to_f16(sums[lane]).into()),
            MatrixElement::Float(Float::F32) => each_lane(|lane| single::canonical(sums[lane] as f32).to_bits().into()),
            MatrixElement::Float(_) => each_lane(|lane| sums[lane].to_bits()),
            _ => each_lane(|lane| sum_to_s32(sums[lane], satfinite).into()),
        };
        registers[register] = each_lane(|lane| registers[register][lane] | fields[lane] << shift);
    }
}

#[inline(always)]
fn sum_to_s32(sum: f64, satfinite: bool) -> u32 {
    if satfinite { double::to_s32(sum) as u32 } else { sum as i64 as u32 }
}

impl Display for Mma {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self { shape, a, b, c, d, .. } = self;
        write!(f, "mma.{shape}")?;
        if let Some(Selector(selector)) = self.sparse {
            write!(f, ".sp{selector}")?;
        }
        if let FragmentLayout::Quads { a, b } = self.layout {
            let [a, b] = [a, b].map(|order| if order == MatrixOrder::RowMajor { "row" } else { "col" });
            write!(f, ".{a}.{b}")?;
        }
        let saturating = flag(self.satfinite, ".satfinite");
        let xor = flag(self.bit_product == BitProduct::Xor, ".xor");
        write!(f, "{}{saturating}{xor}.{d}.{a}.{b}.{c}", rounding_suffix(self.rounding))
    }
}
