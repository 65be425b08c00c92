//! Branches, calls and the ends of threads. `.uni` is a promise that changes nothing.

use ptx::Operand;

use super::runtime;
use crate::link::{Callee, Symbol};
use crate::lower::code::Exprs;
use crate::lower::names::Binding;
use crate::lower::parameters::Convention;
use crate::lower::{Expr, LowerResult, Lowering, refuse};
use crate::probes::ProbeKind;
use crate::{BlockId, Op, RuntimeCall, Service, Terminator, Type};

/// Sends the lanes that pass the instruction's guard to `target`, and goes on with the others.
fn leave_for(l: &Lowering, target: BlockId) {
    let mut builder = l.code.builder();
    let Some(guard) = l.guard else { return builder.jump(target) };
    let next = builder.new_block();
    builder.branch(guard.value, target, next, false);
    builder.switch_to(next);
}

fn label<'a>(l: &mut Lowering<'a>, name: &'a str) -> LowerResult<BlockId> {
    if let Binding::Block(block) = l.find(name)? { Ok(block) } else { refuse(format!("`{name}` is no label")) }
}

fn name_of<'a>(operand: &Operand<'a>) -> LowerResult<&'a str> {
    if let Operand::Name(name) = *operand { Ok(name) } else { refuse("an operand must be a name") }
}

pub fn branch(l: &mut Lowering) -> LowerResult {
    l.form.flag("uni");
    let [target] = l.form.operands()?;
    let target = label(l, name_of(target)?)?;
    l.probe_branch(target);
    leave_for(l, target);
    Ok(())
}

/// `brx.idx`, as a search. An index past the end of the list traps.
pub fn branch_by_index(l: &mut Lowering) -> LowerResult {
    l.form.flag("uni");
    l.form.one_of(&["idx"])?;
    let [index, list] = l.form.operands()?;
    let Binding::BranchTargets(labels) = l.find(name_of(list)?)? else { return refuse("it names no `.branchtargets`") };
    let mut targets = labels.iter().map(|name| label(l, name)).collect::<LowerResult<Vec<_>>>()?;
    targets.push(l.code.builder().new_block());
    let index = l.word(index)?;
    search(l, index, 0, &targets);
    Ok(())
}

fn search<'a>(l: &Lowering<'a>, index: Expr<'a>, first: usize, targets: &[BlockId]) {
    if let [target] = *targets {
        return l.code.builder().jump(target);
    }
    let (lower, upper) = targets.split_at(targets.len() / 2);
    let is_lower = index.below((first + lower.len()) as u32);
    let blocks = [(); 2].map(|()| l.code.builder().new_block());
    l.code.builder().branch(is_lower.value, blocks[0], blocks[1], false);
    for (block, first, targets) in [(blocks[0], first, lower), (blocks[1], first + lower.len(), upper)] {
        l.code.builder().switch_to(block);
        search(l, index, first, targets);
    }
}

pub fn ret(l: &mut Lowering) -> LowerResult {
    l.form.flag("uni");
    let [] = l.form.operands()?;
    l.leave_function()
}

/// `exit`, `trap`, and `brkpt`, which with no debugger is a trap.
pub fn end_thread(l: &mut Lowering) -> LowerResult {
    let [] = l.form.operands()?;
    l.code.builder().terminate(if l.form.opcode == "exit" { Terminator::Exit } else { Terminator::Trap });
    Ok(())
}

/// `pmevent` and `setmaxnreg`, which speak to parts of a GPU that are not here.
pub fn hardware_hint(l: &mut Lowering) -> LowerResult {
    while l.form.any_of(&["mask", "inc", "dec", "sync", "aligned", "u32"]).is_some() {}
    l.form.operands::<1>().map(drop)
}

pub fn call(l: &mut Lowering) -> LowerResult {
    l.form.flag("uni");
    let (destinations, target, rest) = match l.form.all_operands()? {
        [Operand::List(destinations), target, rest @ ..] => (&destinations[..], target, rest),
        [target, rest @ ..] => (&[][..], target, rest),
        [] => return l.form.miscounted(),
    };
    let (arguments, rest) =
        if let [Operand::List(arguments), rest @ ..] = rest { (&arguments[..], rest) } else { (&[][..], rest) };
    let (callee, signature) = match (l.find(name_of(target)?)?, rest) {
        (Binding::Symbol(Symbol::Function(callee)), []) => (Some(callee), &l.program.function(callee).1.signature),
        (Binding::Register(_), [prototype]) => (None, indirect_signature(l, name_of(prototype)?)?),
        _ => return refuse("it names neither a function nor a pointer with its prototype"),
    };
    if (arguments.len(), destinations.len()) != (signature.parameters.len(), signature.results.len()) {
        return refuse("its arguments or results do not match the function's");
    }
    let convention = Convention::of(signature)?;
    let mut operands = Exprs::new();
    if callee.is_none() {
        operands.push(l.read(target, ptx::Type::U64)?);
    }
    for (argument, formal) in arguments.iter().zip(&signature.parameters) {
        operands.extend(l.pass(argument, formal)?);
    }
    l.probe(ProbeKind::Call, None);
    let code = l.code;
    let returns = &convention.results;
    let results = match callee.map(|callee| (callee, l.program.function(callee).1)) {
        Some((callee, function)) if function.is_defined() => code.emit(direct_call(l, callee)?, &operands, returns),
        Some((_, function)) => match RuntimeCall::of_symbol(&function.name) {
            Some(call) => runtime::call(code, call, &operands, returns)?,
            None => {
                // The last argument of `__assertfail` is the size of a character, which is always 1.
                operands.truncate(4);
                code.emit(Op::Service(service(&function.name, &convention)?), &operands, returns)
            }
        },
        None => {
            l.assembly.expect_indirect_calls(l.program, &convention);
            code.emit(Op::CallIndirect, &operands, returns)
        }
    };
    let mut results = results.into_iter();
    let mut destinations = destinations.iter().zip(&signature.results);
    destinations.try_for_each(|(destination, formal)| l.take_result(destination, formal, &mut results))
}

fn direct_call(l: &mut Lowering, callee: Callee) -> LowerResult<Op> {
    if l.program.function(callee).1.is_kernel {
        return refuse("a kernel cannot be called");
    }
    Ok(Op::Call(l.assembly.function_id(callee)))
}

/// The signature that a prototype gives, or the first function of a list or a table of targets.
fn indirect_signature<'a>(l: &mut Lowering<'a>, name: &'a str) -> LowerResult<&'a ptx::Signature> {
    let first = match l.find(name)? {
        Binding::Prototype(signature) => return Ok(signature),
        Binding::CallTargets(names) => names.first().and_then(|name| l.unit.symbol(name)),
        Binding::Symbol(Symbol::Global(table)) => l.program.globals()[table].targets.first().copied(),
        _ => None,
    };
    match first {
        Some(Symbol::Function(callee)) => Ok(&l.program.function(callee).1.signature),
        _ => refuse(format!("`{name}` is neither a prototype nor a list of functions")),
    }
}

/// The functions that programs declare and the device supplies.
fn service(name: &str, convention: &Convention) -> LowerResult<Service> {
    use Type::{B32, B64};
    match (name, &convention.parameters[..], &convention.results[..]) {
        ("vprintf", [B64, B64], [B32]) => Ok(Service::Printf),
        ("__assertfail", [B64, B64, B32, B64, _], []) => Ok(Service::AssertFailed),
        ("malloc", [B64], [B64]) => Ok(Service::Malloc),
        ("free", [B64], []) => Ok(Service::Free),
        _ if name.starts_with("__cudaCDP") || name.starts_with("cuda") => {
            refuse(format!("`{name}` is a part of the device runtime that is not implemented"))
        }
        _ => refuse(format!("no linked module defines `{name}`")),
    }
}
