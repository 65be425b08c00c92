//! An optimiser hoists loads out of their `if` and drops the value where the condition fails. Such a load races only
//! for the lanes that use it. This pass works out which those will be, and gives the load that as an operand.

use ir::analysis::Cfg;
use ir::{Arith, BlockId, Function, IndexVec, Instruction, Op, SiteId, Space, Terminator, Type, Value, index_vec};
use smallvec::SmallVec;

/// How many uses of one load are followed. A value that gets further counts as used.
const MOST_USES: usize = 32;
/// How many operations deep a condition may be that has to be computed early.
const DEEPEST_CONDITION: usize = 6;

/// For optimised code only: under `-G` each load is one that the source makes.
pub fn mark_hoisted_loads(kernel: &mut ir::Kernel) {
    for function in &mut kernel.functions {
        let survey = HoistSurvey::of(function);
        let mut types = function.types.clone();
        let mut marks = Vec::new();
        for &block in &survey.cfg.order {
            for (index, instruction) in function.blocks[block].instructions.iter().enumerate() {
                let is_shared = |space| matches!(space, Space::Generic | Space::Global | Space::Shared);
                if matches!(instruction.op, Op::Load(access) if is_shared(access.space) && !access.order.is_strong())
                    && let Some(ways) = survey.ways_to_be_used((block, index))
                {
                    let mut mark = HoistPoint {
                        survey: &survey,
                        load: (block, index),
                        site: instruction.site,
                        types: &mut types,
                        code: Vec::new(),
                    };
                    let users = mark.write(&ways);
                    marks.push((block, index, users, mark.code));
                }
            }
        }
        function.types = types;
        for (block, index, users, code) in marks.into_iter().rev() {
            let instructions = &mut function.blocks[block].instructions;
            instructions[index].operands.push(users);
            instructions[index].annex.has_users = true;
            instructions.splice(index..index, code);
        }
    }
}

/// An instruction by its number in a block, or the terminator, which comes last.
type BlockPosition = (BlockId, usize);

/// A predicate, and the value that it must have.
type Condition = (Value, bool);

struct HoistSurvey<'a> {
    function: &'a Function,
    cfg: Cfg,
    /// The parameters of a block have no instruction.
    definitions: IndexVec<Value, (BlockId, Option<usize>)>,
    uses: IndexVec<Value, SmallVec<[BlockPosition; 2]>>,
}

impl<'a> HoistSurvey<'a> {
    fn of(function: &'a Function) -> HoistSurvey<'a> {
        let cfg = Cfg::of(function);
        let values = function.types.len();
        let mut definitions = index_vec![(Function::ENTRY, None); values];
        let mut uses: IndexVec<Value, SmallVec<_>> = index_vec![SmallVec::new(); values];
        for &id in &cfg.order {
            let block = &function.blocks[id];
            block.parameters.iter().for_each(|&parameter| definitions[parameter] = (id, None));
            for (index, instruction) in block.instructions.iter().enumerate() {
                instruction.results.iter().for_each(|&result| definitions[result] = (id, Some(index)));
                instruction.operands.iter().for_each(|&operand| uses[operand].push((id, index)));
            }
            block.terminator.used().for_each(|value| uses[value].push((id, block.instructions.len())));
        }
        HoistSurvey { function, cfg, definitions, uses }
    }

    /// The load is used if all the conditions of any way hold. None if it is always used, as far as can be told.
    fn ways_to_be_used(&self, load: BlockPosition) -> Option<Vec<Vec<Condition>>> {
        let loaded = &self.function.blocks[load.0].instructions[load.1].results;
        let mut rest: Vec<_> = loaded.iter().map(|&value| (value, Vec::new())).collect();
        let mut ways = Vec::new();
        let mut followed = 0;
        while let Some((value, so_far)) = rest.pop() {
            for &(block, index) in &self.uses[value] {
                let mut way = so_far.clone();
                let conditions =
                    self.branches_between(self.definitions[value].0, block).chain(self.gate(value, (block, index)));
                way.extend(conditions.filter(|&(condition, _)| self.is_known_at(condition, load, DEEPEST_CONDITION)));
                followed += 1;
                match self.function.blocks[block].instructions.get(index) {
                    Some(user) if user.op.is_pure() && followed < MOST_USES => {
                        rest.extend(user.results.iter().map(|&result| (result, way.clone())));
                    }
                    _ if way.is_empty() || followed > 2 * MOST_USES => return None,
                    _ => ways.push(way),
                }
            }
        }
        ways.sort_unstable();
        ways.dedup();
        Some(ways)
    }

    /// What must hold for a thread to get from a block to one that it dominates.
    fn branches_between(&self, from: BlockId, to: BlockId) -> impl Iterator<Item = Condition> {
        let chain = std::iter::successors(Some(to), |&block| self.cfg.dominator(block));
        chain.take_while(move |&block| block != from).take(MOST_USES).filter_map(|block| {
            let [(source, edge)] = self.cfg.predecessors[block][..] else { return None };
            let Terminator::Branch { condition, .. } = self.function.blocks[source].terminator else { return None };
            Some((condition, edge == 0))
        })
    }

    /// What must hold for one use of a value to matter.
    fn gate(&self, value: Value, (block, index): BlockPosition) -> Option<Condition> {
        let block = &self.function.blocks[block];
        let Some(user) = block.instructions.get(index) else {
            let Terminator::Branch { condition, ref edges, .. } = block.terminator else { return None };
            let [first, second] = edges.each_ref().map(|edge| edge.arguments.contains(&value));
            return (condition != value && first != second).then_some((condition, first));
        };
        match (&user.op, &user.operands[..]) {
            (Op::Arith(Arith::Select(_)), &[condition, a, b]) if condition != value && a != b => {
                Some((condition, value == a))
            }
            (Op::Arith(Arith::And(Type::Pred)), &[a, b]) => Some((if value == a { b } else { a }, true)),
            (Op::Arith(Arith::Or(Type::Pred)), &[a, b]) => Some((if value == a { b } else { a }, false)),
            _ => None,
        }
    }

    fn is_defined_before(&self, value: Value, position: BlockPosition) -> bool {
        let (block, index) = self.definitions[value];
        if block == position.0 { index < Some(position.1) } else { self.cfg.dominates(block, position.0) }
    }

    fn definition(&self, value: Value) -> Option<&'a Instruction> {
        let (block, index) = self.definitions[value];
        Some(&self.function.blocks[block].instructions[index?])
    }

    fn is_known_at(&self, value: Value, position: BlockPosition, depth: usize) -> bool {
        self.is_defined_before(value, position)
            || self.definition(value).is_some_and(|late| {
                let is_known = |&operand: &Value| self.is_known_at(operand, position, depth - 1);
                depth > 0 && late.op.is_pure() && late.results.len() == 1 && late.operands.iter().all(is_known)
            })
    }
}

/// The instructions that go before one load.
struct HoistPoint<'a> {
    survey: &'a HoistSurvey<'a>,
    load: BlockPosition,
    site: SiteId,
    types: &'a mut IndexVec<Value, Type>,
    code: Vec<Instruction>,
}

impl HoistPoint<'_> {
    /// Gives what holds for the lanes that will use the load.
    fn write(&mut self, ways: &[Vec<Condition>]) -> Value {
        let [mut any, always] = [0, 1].map(|bit| self.emit(Op::Constant(bit), &[], Type::Pred));
        for way in ways {
            let mut all = always;
            for &(condition, holds) in way {
                let condition = self.early(condition);
                let condition = if holds { condition } else { self.logic(Arith::Xor, condition, always) };
                all = self.logic(Arith::And, all, condition);
            }
            any = self.logic(Arith::Or, any, all);
        }
        any
    }

    /// A copy of a value that is there in time.
    fn early(&mut self, value: Value) -> Value {
        let late = self.survey.definition(value).filter(|_| !self.survey.is_defined_before(value, self.load));
        let Some(late) = late else { return value };
        let operands: Vec<Value> = late.operands.iter().map(|&operand| self.early(operand)).collect();
        self.emit(late.op.clone(), &operands, self.types[value])
    }

    fn logic(&mut self, op: fn(Type) -> Arith, a: Value, b: Value) -> Value {
        self.emit(Op::Arith(op(Type::Pred)), &[a, b], Type::Pred)
    }

    fn emit(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        let result = self.types.push(ty);
        self.code.push(Instruction::new(op, operands, &[result], self.site));
        result
    }
}
