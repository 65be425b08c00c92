//! Calls of the device runtime. What they read and write through pointers becomes ordinary loads and stores.

use crate::lower::code::{Exprs, FunctionEmitter};
use crate::lower::{Expr, LowerResult, refuse};
use crate::{MemoryAccess, Op, RuntimeCall, Service, Space, Type};

/// `cudaMemcpy3DParms` is this many 64-bit members, and then its kind.
const VOLUME_MEMBERS: usize = 19;

/// The accesses to members of these types that lie side by side.
fn members(types: &[Type]) -> impl Iterator<Item = MemoryAccess> {
    types.iter().scan(0, |offset, ty| {
        let member = MemoryAccess { offset: *offset, ..MemoryAccess::new(Space::Generic, (ty.bits() / 8) as u8, 1) };
        *offset += member.bytes() as i32;
        Some(member)
    })
}

/// Gives what the function returns.
pub fn call<'a>(
    code: &'a FunctionEmitter,
    call: RuntimeCall,
    arguments: &[Expr<'a>],
    returns: &[Type],
) -> LowerResult<Exprs<'a>> {
    let service = Op::Service(Service::Runtime(call));
    let answers = call.answers();
    if answers.is_empty() && call != RuntimeCall::Memcpy3D {
        return Ok(code.emit(service, arguments, returns));
    }
    let ([pointer, rest @ ..], [Type::B32]) = (arguments, returns) else {
        return refuse(format!("`{}` is not declared as in CUDA's header", call.name()));
    };
    if call == RuntimeCall::Memcpy3D {
        let types = [&[Type::B64; VOLUME_MEMBERS][..], &[Type::B32]].concat();
        let load = |member: MemoryAccess| code.value(Op::Load(member), &[*pointer], member.element_type());
        let operands: Exprs = members(&types).map(load).chain(rest.iter().copied()).collect();
        return Ok(code.emit(service, &operands, returns));
    }
    let mut results = code.emit(service, arguments, &[returns, answers].concat());
    code.when(results[0].equals(0), || {
        for (member, answer) in members(answers).zip(&results[1..]) {
            code.effect(Op::Store(member), &[*pointer, *answer]);
        }
    });
    results.truncate(1);
    Ok(results)
}
