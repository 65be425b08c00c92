//! Under `-G`, `*p = make_float4(...)` becomes four narrow stores, which any address allows. An optimised build makes
//! it one store that must be aligned, and so does this pass.

use ir::{BasicBlock, Instruction, MemoryAccess, Op, Sites};
use rustc_hash::FxHashMap;

/// Needs the calls, so it runs before they are inlined.
pub fn rejoin_stores(code: &mut ir::Kernel, module: &ptx::Module) {
    let vector_bytes = |function: &ptx::Function| match &function.signature.results[..] {
        [result] if result.size == u64::from(result.align) && result.size <= 16 => Some(result.align),
        _ => None,
    };
    let vectors: FxHashMap<&str, u32> =
        module.functions.iter().filter_map(|function| Some((&*function.name, vector_bytes(function)?))).collect();
    let returned: ir::IndexVec<ir::FunctionId, _> =
        code.functions.iter().map(|function| vectors.get(&*function.name).copied()).collect();
    for block in code.functions.iter_mut().flat_map(|function| &mut function.blocks) {
        // Backwards, since rejoining removes instructions after the call.
        for call in (0..block.instructions.len()).rev() {
            if let Op::Call(callee) = block.instructions[call].op
                && let Some(bytes) = returned[callee]
            {
                rejoin(block, call, bytes, &code.sites);
            }
        }
    }
}

/// The members of a returned vector are stored last first, by the statement that makes the call.
fn rejoin(block: &mut BasicBlock, call: usize, bytes: u32, sites: &Sites) -> Option<()> {
    let store = |(position, instruction): (usize, &Instruction)| match instruction.op {
        Op::Store(access) if sites[instruction.site].place == sites[block.instructions[call].site].place => {
            Some((position, access, instruction.operands[0]))
        }
        _ => None,
    };
    let mut effects =
        block.instructions.iter().enumerate().skip(call + 1).filter(|(_, later)| !later.op.is_pure()).peekable();
    let (_, highest, base) = store(*effects.peek()?).filter(|(_, access, _)| access.count == 1)?;
    let count = Some(bytes / highest.bytes()).filter(|count| matches!(count, 2 | 4))?;
    let member = |from_last: u32| MemoryAccess {
        offset: highest.offset.wrapping_sub((from_last * highest.bytes()) as i32),
        ..highest
    };
    let position = |from_last| {
        let (position, access, address) = store(effects.next()?)?;
        (access == member(from_last) && address == base).then_some(position)
    };
    let positions: Vec<usize> = (0..count).map(position).collect::<Option<_>>()?;

    let (&first_member, others) = positions.split_last()?;
    let values: Vec<_> = others.iter().rev().map(|&position| block.instructions[position].operands[1]).collect();
    block.instructions[first_member].op = Op::Store(MemoryAccess { count: count as u8, ..member(count - 1) });
    block.instructions[first_member].operands.extend(values);
    others.iter().rev().for_each(|&position| _ = block.instructions.remove(position));
    Some(())
}
