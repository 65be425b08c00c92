//! `atom` and `red`.

use numeric::FloatMode;
use ptx::Operand;
use ptx::Type::{self, *};

use super::float::format;
use super::memory::{VectorShape, drop_cache_hints, fetch, stays_in_block, take_order, take_space};
use super::{element_bits, int};
use crate::lower::code::{Exprs, holding};
use crate::lower::names::{IrVariables, VariableLayout};
use crate::lower::{LowerResult, Lowering, refuse};
use crate::{Arith, Atomic, MemoryAccess, MemoryOrder, MemoryScope, Op, Space};

const TYPES: &[Type] = &[B16, B32, B64, B128, U32, U64, S32, S64, F16, F16x2, Bf16, Bf16x2, F32, F64];

/// The integer operation that `atom` and `redux` call `name`.
pub fn integer_operation(name: &str, ty: Type) -> Option<Arith> {
    let register = holding(ty.bits());
    Some(match name {
        "add" => Arith::Add(register),
        "and" => Arith::And(register),
        "or" => Arith::Or(register),
        "xor" => Arith::Xor(register),
        "min" => Arith::Min(int(ty)),
        "max" => Arith::Max(int(ty)),
        _ => return None,
    })
}

/// Floats are added differently in shared memory: only in global memory are subnormal singles flushed, for one.
fn operation(name: &str, ty: Type, is_shared: bool, keeps_subnormals: bool) -> Option<Atomic> {
    let format = format(ty);
    let arith = match name {
        "exch" => return Some(Atomic::Exchange),
        "cas" => return Some(Atomic::CompareExchange),
        "inc" if ty == U32 => return Some(Atomic::Increment),
        "dec" if ty == U32 => return Some(Atomic::Decrement),
        "add" if ty == F64 => Arith::AtomicAddF64 { is_shared },
        "add" if ty == F32 && !is_shared && !keeps_subnormals => Arith::FAdd(FloatMode::F32_FTZ),
        "add" if ty.is_float() => Arith::FAdd(FloatMode::nearest(format)),
        "min" if ty.is_float() => Arith::FMin { format, ftz: false, nan: false },
        "max" if ty.is_float() => Arith::FMax { format, ftz: false, nan: false },
        _ if ty.is_float() || matches!(ty, B16 | B128) => return None,
        _ => integer_operation(name, ty)?,
    };
    Some(if element_bits(ty) < ty.bits() { Atomic::CombineHalves(arith) } else { Atomic::Combine(arith) })
}

pub fn atomic(l: &mut Lowering) -> LowerResult {
    let space = take_space(l);
    let order = take_order(l, Some(MemoryOrder::Relaxed), Some(MemoryScope::Device))?;
    let name = l.form.one_of(&["add", "and", "or", "xor", "min", "max", "inc", "dec", "exch", "cas"])?;
    let keeps_subnormals = l.form.flag("noftz");
    drop_cache_hints(l);
    let shape = VectorShape::take(l, TYPES)?;
    let [Some(in_global), Some(in_shared)] =
        [false, true].map(|is_shared| operation(name, shape.ty, is_shared, keeps_subnormals))
    else {
        return refuse(format!("it is not known for `.{}`", shape.ty.name()));
    };
    let (d, a, sources) = match (l.form.opcode, l.form.all_operands()?) {
        ("atom", [d, a, sources @ ..]) => (d, a, sources),
        ("red", [a, sources @ ..]) => (&Operand::Sink, a, sources),
        _ => return l.form.miscounted(),
    };
    if sources.len() != 1 + usize::from(in_global == Atomic::CompareExchange) {
        return l.form.miscounted();
    }
    let address = l.address(a, space)?;
    let mut operands: Exprs = smallvec::smallvec![address.base];
    for source in sources {
        operands.extend(l.read_vector(source, shape.ty, shape.count)?);
    }
    let access = MemoryAccess { stays_in_block: stays_in_block(l), ..shape.access(address, order) };
    let perform = |atomic| fetch(l, Op::Atomic(atomic, access), &operands);

    let old = match address.space {
        Space::Shared => perform(in_shared),
        Space::Generic if in_shared != in_global => {
            let old = IrVariables::new(l.code, VariableLayout::of_registers(shape.ty, shape.count));
            l.code.either(l.code.value(Op::IsSpace(Space::Shared), &[address.base], crate::Type::Pred), |is_shared| {
                let values = perform(if is_shared { in_shared } else { in_global });
                old.pieces().zip(values).for_each(|(piece, value)| l.code.write(piece.variable(0), value));
            });
            old.pieces().map(|piece| piece.read(l.code)).collect()
        }
        _ => perform(in_global),
    };
    l.write_vector(d, shape.ty, &old)
}
