//! The lowerings, one file for each family of the PTX manual. Operands have the names that the manual gives them.

pub mod approximate;
pub mod atomic;
pub mod bits;
pub mod bulk;
pub mod collective;
pub mod compare;
pub mod control;
pub mod convert;
pub mod copy;
pub mod float;
pub mod integer;
pub mod matrix;
pub mod mbarrier;
pub mod memory;
pub mod movement;
mod runtime;
pub mod synchronise;
pub mod texture;
pub mod video;
pub mod wgmma;

use numeric::Int;
use ptx::Type::{self, *};

use super::code::Exprs;
use super::{Expr, LowerResult, Lowering};

const BITS: &[Type] = &[B16, B32, B64];
const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
const WORDS: &[Type] = &[U32, S32];
const SCALARS: &[Type] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

/// How a register that holds an integer of type `ty` is read.
fn int(ty: Type) -> Int {
    match (ty.bits(), ty.is_signed()) {
        (64, true) => Int::S64,
        (64, false) => Int::U64,
        (_, true) => Int::S32,
        (_, false) => Int::U32,
    }
}

/// The width of each element of a packed type. Any other type is its own element.
fn element_bits(ty: Type) -> u32 {
    match ty {
        U8x4 | S8x4 => 8,
        U16x2 | S16x2 | F16x2 | Bf16x2 | F32x2 | E4m3x2 | E5m2x2 => ty.bits() / 2,
        _ => ty.bits(),
    }
}

/// The elements of a value of type `ty`, lowest first.
fn elements(value: Expr, ty: Type) -> Exprs {
    let bits = element_bits(ty);
    (0..ty.bits() / bits).map(|index| value.field(index * bits, bits).to(super::code::holding(bits))).collect()
}

/// Lowers `op d, a, b, ...` with `N` sources of type `ty`, by applying `compute` to each element in turn.
fn elementwise<'a, const N: usize>(
    l: &mut Lowering<'a>,
    ty: Type,
    compute: impl Fn([Expr<'a>; N]) -> Expr<'a>,
) -> LowerResult {
    let (d, sources) = l.form.destination_and_sources(N)?;
    let sources: [_; N] = l.read_each(std::array::from_fn(|index| &sources[index]), ty)?;
    if element_bits(ty) == ty.bits() {
        return l.write(d, ty, compute(sources));
    }
    // Those of integers may be wider than an element, or extended by another sign.
    let known = |source: Expr| l.packed.get(&source.value).filter(|_| ty.is_float()).cloned();
    let sources = sources.map(|source| known(source).unwrap_or_else(|| elements(source, ty)));
    let results: Exprs =
        (0..sources[0].len()).map(|index| compute(sources.each_ref().map(|source| source[index]))).collect();
    let packed = l.code.pack(&results, element_bits(ty));
    if ty.is_float() {
        l.packed.insert(packed.value, results);
    }
    l.write(d, ty, packed)
}

/// Lowers an opcode that integers and floats share.
pub fn by_type(l: &mut Lowering, integer: super::table::Lower, float: super::table::Lower) -> LowerResult {
    if l.form.next_type().is_some_and(Type::is_float) { float(l) } else { integer(l) }
}
