//! `mov`, and conversions between addresses.

use ptx::Operand;
use ptx::Type::{self, *};

use super::memory::{stays_in_block, take_space};
use crate::cluster::{OFFSET_MASK, RANK_SHIFT};
use crate::lower::code::{Exprs, holding};
use crate::lower::names::Binding;
use crate::lower::operands::to_generic;
use crate::lower::{Expr, LowerResult, Lowering, refuse};
use crate::{Op, Space, Special};

const MOVABLE: &[Type] = &[Pred, B16, B32, B64, B128, U16, U32, U64, S16, S32, S64, F16, F16x2, F32, F64];

pub fn mov<'a>(l: &mut Lowering<'a>) -> LowerResult {
    let count = l.form.vector();
    let ty = l.form.ty(MOVABLE)?;
    let [d, a] = l.form.operands()?;
    let shapes = if count == 1 { (parts(l, d, ty)?, parts(l, a, ty)?) } else { (None, None) };
    match shapes {
        (None, Some((part, count))) => {
            let parts = l.read_vector(a, part, count)?;
            let pieces: Exprs =
                parts.chunks((64 / part.bits()) as usize).map(|parts| l.code.pack(parts, part.bits())).collect();
            l.write_vector(d, ty, &pieces)
        }
        (Some((part, _)), None) => {
            let starts = (0..ty.bits().min(64)).step_by(part.bits() as usize);
            let split = |piece: crate::lower::Expr<'a>| {
                starts.clone().map(move |start| piece.unsigned().field(start, part.bits()).to(holding(part.bits())))
            };
            let parts: Exprs = l.read_vector(a, ty, 1)?.into_iter().flat_map(split).collect();
            l.write_vector(d, part, &parts)
        }
        _ => {
            let values = l.read_vector(a, ty, count)?;
            l.write_vector(d, ty, &values)
        }
    }
}

/// The type and number of the parts that `operand` splits a `whole` into, if it is a vector.
fn parts<'a>(l: &mut Lowering<'a>, operand: &Operand<'a>, whole: Type) -> LowerResult<Option<(Type, u32)>> {
    let count = match *operand {
        Operand::Vector(ref elements) => elements.len() as u32,
        Operand::Name(name) => match l.names.find(name) {
            Some(Binding::Register(register)) if whole != B128 => register.layout.count,
            _ => 1,
        },
        _ => 1,
    };
    match [B8, B16, B32, B64].into_iter().find(|part| Some(whole.bits()) == part.bits().checked_mul(count)) {
        _ if count == 1 => Ok(None),
        Some(part) => Ok(Some((part, count))),
        None => refuse("the parts do not make up the whole"),
    }
}

fn required_space(l: &mut Lowering) -> LowerResult<Space> {
    Some(take_space(l)).filter(|&space| space != Space::Generic).map_or_else(|| refuse("it names no state space"), Ok)
}

/// `cvta`
pub fn convert_address(l: &mut Lowering) -> LowerResult {
    let from_generic = l.form.flag("to");
    let space = required_space(l)?;
    let ty = l.form.ty(&[U64])?;
    let [p, a] = l.form.operands()?;
    let a = l.read(a, ty)?;
    let own = |window: u64| a + window.wrapping_neg();
    l.write(p, ty, if from_generic { space.window().map_or(a, own) } else { to_generic(a, space) })
}

/// `isspacep`. A kernel's parameters count as global memory too.
pub fn is_in_space(l: &mut Lowering) -> LowerResult {
    let space = required_space(l)?;
    let [p, a] = l.form.operands()?;
    let a = l.read(a, U64)?;
    let code = l.code;
    let is_in = |space| code.value(Op::IsSpace(space), &[a], crate::Type::Pred);
    let is_inside = match space {
        Space::Global => is_in(space) | is_in(Space::Parameter),
        Space::Shared if stays_in_block(l) => {
            is_in(space) & rank_of(a).equals(code.value(Op::Special(Special::ClusterRank), &[], crate::Type::B32))
        }
        _ => is_in(space),
    };
    l.write(p, Pred, is_inside)
}

/// Of a shared address, or of a generic one that points into shared memory.
fn rank_of(address: Expr) -> Expr {
    address.to(crate::Type::B32).unsigned() >> RANK_SHIFT
}

/// `mapa`. The new address is written as the old one and a distance, so that analyses can still follow it.
pub fn map_to_block(l: &mut Lowering) -> LowerResult {
    l.form.flag("shared::cluster");
    let ty = l.form.ty(&[U32, U64])?;
    let [d, a, rank] = l.form.operands()?;
    let address = l.read(a, ty)?;
    let old_start = address.to(crate::Type::B32).unsigned() & !OFFSET_MASK;
    let new_start = l.word(rank)?.unsigned() << RANK_SHIFT;
    l.write(d, ty, address - old_start.to(address.ty) + new_start.to(address.ty))
}

/// `getctarank`
pub fn block_of_address(l: &mut Lowering) -> LowerResult {
    l.form.flag("shared::cluster");
    let ty = l.form.ty(&[U32, U64])?;
    let [d, a] = l.form.operands()?;
    let address = l.read(a, ty)?;
    l.write(d, U32, rank_of(address))
}
