//! One walk over a function that folds constants, applies identities, reuses values that were computed before, and
//! moves constant offsets into the accesses that add them.

use index_vec::{IndexVec, index_vec};
use numeric::{Arith, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Aliases;
use crate::analysis::Cfg;
use crate::{BlockId, Function, Instruction, Op, SiteId, Terminator, Value, Values};

/// What is known of a value's origin.
#[derive(Clone, Copy)]
enum KnownOrigin {
    Constant(u64),
    Arith(Arith, [Value; 3]),
    Other,
}

/// The values that one expression has been given, each with its block.
type ExpressionValues = SmallVec<[(BlockId, Value); 1]>;

pub(super) struct Simplifier<'a> {
    cfg: &'a Cfg,
    types: &'a mut IndexVec<Value, Type>,
    origins: IndexVec<Value, KnownOrigin>,
    constants: FxHashMap<(Type, u64), Value>,
    /// All constants go to the top of the function.
    prologue: Vec<Instruction>,
    computed: FxHashMap<(Op, Values), ExpressionValues>,
    aliases: Aliases,
    output: Vec<Instruction>,
    block: BlockId,
    site: SiteId,
}

pub(super) fn simplify(function: &mut Function) {
    let cfg = Cfg::of(function);
    let size = function.size();
    let mut simplifier = Simplifier {
        cfg: &cfg,
        origins: index_vec![KnownOrigin::Other; function.types.len()],
        types: &mut function.types,
        constants: FxHashMap::default(),
        prologue: Vec::new(),
        computed: FxHashMap::with_capacity_and_hasher(size / 2, Default::default()),
        aliases: Aliases::default(),
        output: Vec::new(),
        block: Function::ENTRY,
        site: SiteId::new(0),
    };
    for &id in &cfg.order {
        let block = &mut function.blocks[id];
        simplifier.block = id;
        block.instructions.drain(..).for_each(|instruction| simplifier.instruction(instruction));
        block.instructions.append(&mut simplifier.output);
        simplifier.terminator(&mut block.terminator);
    }
    function.blocks[Function::ENTRY].instructions.splice(0..0, simplifier.prologue);
    super::drop_unreachable_blocks(function);
}

impl Simplifier<'_> {
    fn instruction(&mut self, mut instruction: Instruction) {
        self.site = instruction.site;
        instruction.operands.iter_mut().for_each(|operand| *operand = self.aliases.resolve(*operand));
        self.tidy_address(&mut instruction);
        let value = match (&instruction.op, &instruction.results[..]) {
            (&Op::Constant(bits), &[result]) => self.constant(self.types[result], bits),
            (&Op::Arith(op), _) => self.arith(op, &instruction.operands),
            (op, &[result]) if op.is_pure() => self.number(op.clone(), &instruction.operands, self.types[result]),
            _ => return self.output.push(instruction),
        };
        self.aliases.replace(instruction.results[0], value);
    }

    fn terminator(&mut self, terminator: &mut Terminator) {
        terminator.used_mut().for_each(|value| *value = self.aliases.resolve(*value));
        let Terminator::Branch { condition, edges, .. } = terminator else { return };
        if let Some((negated, 1)) = self.with_constant(Arith::Xor(Type::Pred), *condition) {
            *condition = negated;
            edges.reverse();
        }
        if let Some(bits) = self.as_constant(*condition).or((edges[0] == edges[1]).then_some(1)) {
            *terminator = Terminator::Jump(edges[usize::from(bits == 0)].clone());
        }
    }

    fn tidy_address(&mut self, instruction: &mut Instruction) {
        let Some(access) = instruction.op.access_mut() else { return };
        let address = &mut instruction.operands[0];
        let ty = if access.space.window().is_some() { Type::B32 } else { Type::B64 };
        *address = match (self.types[*address], ty) {
            (Type::B64, Type::B32) => self.narrow(*address, 6),
            (Type::B32, Type::B64) => self.arith(Arith::ZeroExtend, &[*address]),
            _ => *address,
        };
        if let Some((base, bits)) = self.with_constant(Arith::Add(ty), *address) {
            let added = if ty == Type::B32 { Some(bits as i32) } else { i32::try_from(bits as i64).ok() };
            if let Some(offset) = added.and_then(|added| access.offset.checked_add(added)) {
                *address = base;
                access.offset = offset;
            }
        }
    }

    /// The low half of `value`, computed in 32 bits as far as `depth` instructions back.
    fn narrow(&mut self, value: Value, depth: u32) -> Value {
        let (op, [a, b, _]) = match self.as_arith(value).filter(|_| depth > 0) {
            Some((Arith::Add(_), operands)) => (Arith::Add(Type::B32), operands),
            Some((Arith::Sub(_), operands)) => (Arith::Sub(Type::B32), operands),
            Some((Arith::Mul(_), operands)) => (Arith::Mul(Type::B32), operands),
            Some((Arith::Or(_), operands)) => (Arith::Or(Type::B32), operands),
            Some((Arith::Shl(_), operands)) => (Arith::Shl(Type::B32), operands),
            _ => return self.arith(Arith::Truncate, &[value]),
        };
        let operands = [a, b].map(|v| if self.types[v] == Type::B64 { self.narrow(v, depth - 1) } else { v });
        self.arith(op, &operands)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        *self.constants.entry((ty, bits)).or_insert_with(|| {
            let value = self.types.push(ty);
            self.origins.push(KnownOrigin::Constant(bits));
            self.prologue.push(Instruction::new(Op::Constant(bits), &[], &[value], self.site));
            value
        })
    }

    /// A value that equals `op(operands)`, emitted if there is none yet.
    pub fn arith(&mut self, op: Arith, operands: &[Value]) -> Value {
        let mut padded = [0, 1, 2].map(|position| operands[position.min(operands.len() - 1)]);
        if let [Some(a), Some(b), Some(c)] = padded.map(|operand| self.as_constant(operand)) {
            return self.constant(op.result(), op.fold([a, b, c]));
        }
        if op.is_commutative() && self.as_constant(padded[0]).is_some() {
            padded.swap(0, 1);
        }
        if let Some(value) = self.identity(op, padded) {
            return value;
        }
        let value = self.number(Op::Arith(op), &padded[..operands.len()], op.result());
        self.origins[value] = KnownOrigin::Arith(op, padded);
        value
    }

    fn number(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        let earlier = self.computed.entry((op.clone(), operands.into())).or_default();
        // Looking only at the latest few keeps a function with thousands of sibling blocks linear.
        let mut candidates = earlier.iter().rev().take(8);
        if let Some(&(_, value)) = candidates.find(|&&(home, _)| self.cfg.dominates(home, self.block)) {
            return value;
        }
        let value = self.types.push(ty);
        self.origins.push(KnownOrigin::Other);
        earlier.push((self.block, value));
        self.output.push(Instruction::new(op, operands, &[value], self.site));
        value
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        if let KnownOrigin::Constant(bits) = self.origins[value] { Some(bits) } else { None }
    }

    /// Operands beyond the operation's own are to be ignored.
    pub fn as_arith(&self, value: Value) -> Option<(Arith, [Value; 3])> {
        if let KnownOrigin::Arith(op, operands) = self.origins[value] { Some((op, operands)) } else { None }
    }

    /// Reads `value` as `op(other, constant)`.
    pub fn with_constant(&self, op: Arith, value: Value) -> Option<(Value, u64)> {
        let (_, [other, constant, _]) = self.as_arith(value).filter(|&(found, _)| found == op)?;
        Some((other, self.as_constant(constant)?))
    }
}
