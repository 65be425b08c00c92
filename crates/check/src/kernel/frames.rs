//! Spaces a function's local variables apart, so that an overrun of one does not land in the next.
//!
//! Under `-G` all of them share one array, and the compiler reaches each as the array's address plus a constant. That
//! constant says which variable is meant, but only until it is folded with others: so this runs before optimisation.

use std::ops::Range;
use std::sync::Arc;

use ir::{Arith, Function, IndexVec, Instruction, Local, LocalId, LocalVariable, Op, Space, Type, Value, index_vec};

use crate::authors::Authors;

const WIDEST_GAP: u32 = 64;

/// Afterwards an object names at most one variable, and what lies around that variable belongs to nothing.
pub fn separate_variables(code: &mut ir::Kernel) {
    let authors = Authors::of(code);
    for function in code.functions.iter_mut().filter(|function| !function.locals.is_empty()) {
        let is_users = function.instructions().next().is_some_and(|first| authors.is_user(&code.sites, first.site));
        if is_users && function.locals.iter().any(|local| !local.variables.is_empty()) {
            separate(function);
        } else {
            function.locals.iter_mut().for_each(|local| local.variables = Arc::default());
        }
    }
}

/// The address of a whole object, in one of the forms that code holds it in.
#[derive(Clone, Copy)]
struct ObjectAddress {
    local: LocalId,
    /// For a 64-bit form, what is added to the offset.
    window: Option<u64>,
}

/// A part of an old object that becomes an object of its own.
struct FramePiece {
    old: Range<u32>,
    name: Option<Arc<str>>,
}

/// Where a piece now lies.
struct PieceHome {
    /// Its offset in the old object.
    old_start: i64,
    local: LocalId,
    /// Its offset in the new object.
    lead: u32,
}

type Constants = IndexVec<Value, Option<u64>>;
type Bases = IndexVec<Value, Option<ObjectAddress>>;

fn separate(function: &mut Function) {
    let constants = constants(function);
    let bases = bases(function, &constants);
    let pieces = separable_pieces(function, &bases, &constants);
    function.frame_bytes = 0;
    function.frame_align = function.frame_align.max(4);
    let mut homes = IndexVec::new();
    for (local, pieces) in std::mem::take(&mut function.locals).iter().zip(&pieces) {
        homes.push(pieces.iter().map(|piece| place(function, local, piece)).collect());
    }
    redirect(function, &homes, &bases, &constants);
}

/// An object stays in one piece unless each use of its address stays, by a constant, within one of its pieces.
fn separable_pieces(function: &Function, bases: &Bases, constants: &Constants) -> IndexVec<LocalId, Vec<FramePiece>> {
    let mut pieces: IndexVec<LocalId, Vec<FramePiece>> = function.locals.iter().map(pieces_of).collect();
    let mut is_separable = index_vec![true; pieces.len()];
    for block in &function.blocks {
        block.terminator.used().filter_map(|value| bases[value]).for_each(|base| is_separable[base.local] = false);
        for (instruction, position, base) in block.instructions.iter().flat_map(|i| uses_of_bases(i, bases)) {
            let pieces = &pieces[base.local];
            is_separable[base.local] &= match constant_reach(instruction, position, constants) {
                Some(reach) => pieces[1..].iter().all(|piece| !(reach.start + 1..reach.end).contains(&piece.start())),
                None => pieces.len() == 1,
            };
        }
    }
    for (id, local) in function.locals.iter_enumerated().filter(|(id, _)| !is_separable[*id]) {
        pieces[id] = vec![FramePiece { old: 0..local.bytes, name: None }];
    }
    pieces
}

/// Allocates the new objects in place of the old, and points each use of an old address at its piece.
fn redirect(function: &mut Function, homes: &IndexVec<LocalId, Vec<PieceHome>>, bases: &Bases, constants: &Constants) {
    let mut allocated: IndexVec<LocalId, Value> =
        function.locals.iter().map(|_| function.types.push(Type::B32)).collect();
    for block in &mut function.blocks {
        for mut instruction in std::mem::take(&mut block.instructions) {
            let site = instruction.site;
            if let Op::Allocate(old) = instruction.op {
                allocated[homes[old][0].local] = instruction.results[0];
                let allocate =
                    |home: &PieceHome| Instruction::new(Op::Allocate(home.local), &[], &[allocated[home.local]], site);
                block.instructions.extend(homes[old].iter().map(allocate));
                continue;
            }
            let uses: Vec<_> = uses_of_bases(&instruction, bases).map(|(_, position, base)| (position, base)).collect();
            for (position, base) in uses {
                let offset = constant_reach(&instruction, position, constants).map_or(0, |reach| reach.start);
                let homes = &homes[base.local];
                let home = homes.iter().rfind(|home| home.old_start <= offset).unwrap_or(&homes[0]);
                let mut emit = |op, operands: &[Value], ty| {
                    let result = function.types.push(ty);
                    block.instructions.push(Instruction::new(op, operands, &[result], site));
                    result
                };
                let (start, ty) = match base.window {
                    Some(_) => (emit(Op::Arith(Arith::ZeroExtend), &[allocated[home.local]], Type::B64), Type::B64),
                    None => (allocated[home.local], Type::B32),
                };
                let shift = (i64::from(home.lead) - home.old_start) as u64;
                let shift = emit(Op::Constant(shift.wrapping_add(base.window.unwrap_or(0)) & ty.mask()), &[], ty);
                instruction.operands[position] = emit(Op::Arith(Arith::Add(ty)), &[start, shift], ty);
            }
            block.instructions.push(instruction);
        }
    }
}

impl FramePiece {
    fn start(&self) -> i64 {
        self.old.start.into()
    }
}

/// The named variables, and the compiler's temporaries between them. Never empty.
fn pieces_of(local: &Local) -> Vec<FramePiece> {
    let mut pieces = Vec::new();
    let mut end = 0;
    for variable in local.variables.iter() {
        if variable.offset < end {
            // Variables that share bytes cannot be told apart.
            return vec![FramePiece { old: 0..local.bytes, name: None }];
        }
        pieces.extend((end < variable.offset).then_some(FramePiece { old: end..variable.offset, name: None }));
        end = variable.offset + variable.bytes;
        pieces.push(FramePiece { old: variable.offset..end, name: Some(variable.name.clone()) });
    }
    if end < local.bytes || pieces.is_empty() {
        pieces.push(FramePiece { old: end..local.bytes, name: None });
    }
    pieces
}

/// Adds the piece to the frame with the alignment that it had.
fn place(function: &mut Function, old: &Local, piece: &FramePiece) -> PieceHome {
    let size = piece.old.len() as u32;
    let align = function.frame_align;
    let gap = if piece.name.is_some() { size.min(WIDEST_GAP).next_multiple_of(4) } else { 0 };
    let lead = gap.next_multiple_of(align) + piece.old.start % align;
    let variable = piece.name.clone().map(|name| LocalVariable { name, offset: lead, bytes: size });
    let offset = function.frame_bytes;
    let bytes = size.saturating_add(lead + gap + 3) & !3;
    function.frame_bytes = offset.saturating_add(bytes).checked_next_multiple_of(align).unwrap_or(u32::MAX);
    let local = Local { name: old.name.clone(), offset, bytes, variables: variable.into_iter().collect() };
    PieceHome { old_start: piece.start(), local: function.locals.push(local), lead }
}

fn constants(function: &Function) -> Constants {
    let bits = |definition: &Option<&Instruction>| match definition.as_ref()?.op {
        Op::Constant(bits) => Some(bits),
        _ => None,
    };
    function.definitions().iter().map(bits).collect()
}

fn bases(function: &Function, constants: &Constants) -> Bases {
    let mut bases: Bases = index_vec![None; function.types.len()];
    for Instruction { op, operands, results, .. } in function.instructions() {
        let from = |window| bases[operands[0]].filter(|base| base.window == window);
        let base = match op {
            &Op::Allocate(local) => Some(ObjectAddress { local, window: None }),
            Op::Arith(Arith::ZeroExtend) => from(None).map(|base| ObjectAddress { window: Some(0), ..base }),
            Op::Arith(Arith::Add(_)) if constants[operands[1]] == Space::Local.window() => {
                from(Some(0)).map(|base| ObjectAddress { window: Space::Local.window(), ..base })
            }
            _ => continue,
        };
        bases[results[0]] = base;
    }
    bases
}

/// The operands that are bases, unless the instruction only makes another form of one.
fn uses_of_bases<'a>(
    instruction: &'a Instruction,
    bases: &'a Bases,
) -> impl Iterator<Item = (&'a Instruction, usize, ObjectAddress)> {
    let converts = instruction.results.first().is_some_and(|&result| bases[result].is_some());
    let operands = instruction.operands.iter().enumerate().filter(move |_| !converts);
    operands.filter_map(move |(position, &operand)| Some((instruction, position, bases[operand]?)))
}

/// The offsets from a base that an instruction touches or points at, if they are constant.
fn constant_reach(instruction: &Instruction, position: usize, constants: &Constants) -> Option<Range<i64>> {
    let (start, bytes) = match (&instruction.op, instruction.op.access()) {
        _ if position != 0 => return None,
        (_, Some(access)) => (access.offset, access.bytes()),
        (Op::Arith(Arith::Add(_)), _) => (constants[instruction.operands[1]]? as i32, 1),
        _ => return None,
    };
    Some(start.into()..i64::from(start) + i64::from(bytes))
}
