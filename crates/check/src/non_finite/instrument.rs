//! Gives a shadow register to each value that may be marked, and adds the hooks that compute those shadows. An access, a
//! shuffle or a move of tiles takes and gives its shadows itself, in its [`ir::Annex`].

use ir::analysis::{Cfg, trace};
use ir::passes::Emitter;
use ir::{Arith, Collective, Function, FunctionId, HookId, IndexVec, Instruction, Op, Terminator, Type, Value, Values};
use numeric::matrix::{MatrixElement, Mma};
use rustc_hash::FxHashMap;

use super::formats::{emit_any, emit_test};
use super::operation::{self, FloatOperation};
use super::patterns::Patterns;
use super::suspects::may_be_on_chip;

/// Each is `(guard, the operands' shadows, the operands, the results) -> the results' shadows`.
pub enum NonFiniteHook {
    Computes(FloatOperation),
    Moves(Arith),
    /// The operands are the registers of `A`, `B` and `C`, without a factor that is in shared memory.
    Multiplies {
        product: Mma,
        is_in_registers: [bool; 2],
    },
}

/// The kernel's mathematical routines must not have been inlined.
pub fn run(code: &mut ir::Kernel) -> IndexVec<HookId, NonFiniteHook> {
    let routines: IndexVec<FunctionId, _> =
        code.functions.iter().map(|function| operation::routine(function, &code.sites)).collect();
    let mut hooks = IndexVec::new();
    for function in &mut code.functions {
        let cfg = Cfg::of(function);
        let computations = computations(function, &routines);
        let may_be_marked = may_be_marked(function, &cfg, &computations);
        let nothing = function.types.push(Type::B32);
        let rewriter = NonFiniteRewriter {
            computations,
            may_be_marked,
            shadows: FxHashMap::default(),
            nothing,
            hooks: &mut hooks,
        };
        rewriter.function(function, &cfg);
    }
    hooks
}

/// By the value that each gives.
type ComputationMap = FxHashMap<Value, (FloatOperation, Values)>;

/// What is computed from constants alone is a way to spell a constant, and is listed without operands.
fn computations(function: &Function, routines: &IndexVec<FunctionId, Option<FloatOperation>>) -> ComputationMap {
    let patterns = Patterns::of(function);
    let computation = |instruction: &Instruction| {
        let (operation, operands) = match instruction.op {
            Op::Call(callee) => (routines[callee]?, instruction.operands.clone()),
            _ => patterns.computation(instruction)?,
        };
        let is_constant = operands.iter().all(|&operand| patterns.constant(operand).is_some());
        Some((instruction.results[0], (operation, if is_constant { Values::new() } else { operands })))
    };
    function.instructions().filter_map(computation).collect()
}

fn may_be_marked(function: &Function, cfg: &Cfg, computations: &ComputationMap) -> IndexVec<Value, bool> {
    trace(function, cfg, true, |Instruction { op, operands, results, .. }, known| {
        let any = |operands: &[Value]| operands.iter().any(|&operand| known[operand]);
        match (results.first().and_then(|result| computations.get(result)), op) {
            (Some((operation, operands)), _) => !operands.is_empty() && operation.can_make() || any(operands),
            (_, Op::Arith(Arith::Select(ty))) => *ty != Type::Pred && any(&operands[1..]),
            (_, Op::Arith(op)) => operation::moves_bytes(*op) && any(operands),
            (_, Op::Load(access) | Op::Atomic(_, access)) => may_be_on_chip(access.space) && !access.is_mbarrier,
            (_, Op::Collective(Collective::Shuffle(_))) => known[operands[1]],
            (_, Op::Collective(Collective::Tiles(_))) => any(&operands[1..]),
            (_, Op::Collective(Collective::Matrix(product))) => matches!(product.d, MatrixElement::Float(_)),
            (_, Op::Collective(Collective::Wgmma(wgmma))) => matches!(wgmma.product.d, MatrixElement::Float(_)),
            _ => matches!(op, Op::Call(_) | Op::CallIndirect),
        }
    })
}

struct NonFiniteRewriter<'a> {
    computations: ComputationMap,
    may_be_marked: IndexVec<Value, bool>,
    shadows: FxHashMap<Value, Value>,
    /// The shadow of all other values.
    nothing: Value,
    hooks: &'a mut IndexVec<HookId, NonFiniteHook>,
}

impl NonFiniteRewriter<'_> {
    /// Every parameter and result of a function gets a shadow, so that indirect calls need not know their target.
    fn function(mut self, function: &mut Function, cfg: &Cfg) {
        let mut shadowed_parameters = IndexVec::<ir::BlockId, Vec<usize>>::new();
        for block in &mut function.blocks {
            let positions = 0..block.parameters.len();
            let positions: Vec<_> =
                positions.filter(|&position| self.may_be_marked[block.parameters[position]]).collect();
            for &position in &positions {
                block.parameters.push(self.new_shadow(&mut function.types, block.parameters[position]));
            }
            shadowed_parameters.push(positions);
        }
        for &id in &cfg.order {
            let block = &mut function.blocks[id];
            for instruction in std::mem::take(&mut block.instructions) {
                let site = instruction.site;
                let code = &mut Emitter { types: &mut function.types, instructions: &mut block.instructions, site };
                self.instruction(code, instruction);
            }
            if let Terminator::Return(values) = &mut block.terminator {
                values.extend(self.shadows_of(values));
            }
            for edge in block.terminator.edges_mut() {
                for &position in &shadowed_parameters[edge.target] {
                    edge.arguments.push(self.shadow(edge.arguments[position]));
                }
            }
        }
        let entry = &mut function.blocks[Function::ENTRY];
        entry.instructions.insert(0, Instruction::new(Op::Constant(0), &[], &[self.nothing], entry.terminator_site));
        function.results.resize(2 * function.results.len(), Type::B32);
    }

    fn instruction(&mut self, code: &mut Emitter<'_>, mut instruction: Instruction) {
        let Instruction { op, operands, results, .. } = instruction.clone();
        let gives_marks = results.first().is_some_and(|&result| self.may_be_marked[result]);
        match op {
            Op::Load(_) if gives_marks => self.annex(code, &mut instruction, &[], &results),
            Op::Store(access) | Op::Atomic(_, access) if !access.is_mbarrier => {
                let given = if gives_marks { &results[..] } else { &[] };
                self.annex(code, &mut instruction, &operands[access.address_operands()..], given);
            }
            Op::Collective(Collective::Shuffle(_)) if gives_marks => {
                self.annex(code, &mut instruction, &operands[1..2], &results[..1]);
            }
            Op::Collective(Collective::Tiles(_)) if gives_marks => {
                self.annex(code, &mut instruction, &operands[1..], &results);
            }
            Op::Call(_) | Op::CallIndirect => {
                instruction.operands.extend(self.shadows_of(&operands[usize::from(op == Op::CallIndirect)..]));
                instruction.results.extend(results.iter().map(|&result| self.new_shadow(code.types, result)));
            }
            _ => {}
        }
        code.instructions.push(instruction);
        match results.first() {
            Some(_) if gives_marks => self.follow(code, &op, &operands, &results),
            // What a routine has marked inside does not count.
            Some(result) => _ = self.shadows.remove(result),
            None => {}
        }
    }

    /// Computes the shadows that the instruction has not given itself.
    fn follow(&mut self, code: &mut Emitter<'_>, op: &Op, operands: &[Value], results: &[Value]) {
        let first = results[0];
        if let Some((operation, operands)) = self.computations.remove(&first) {
            let tested = operation.can_make().then(|| operation.format());
            return self.hook(code, NonFiniteHook::Computes(operation), &operands, results, tested);
        }
        match *op {
            Op::Arith(Arith::Select(_)) => {
                let choice = [operands[0], self.shadow(operands[1]), self.shadow(operands[2])];
                self.shadows.insert(first, code.arith(Arith::Select(Type::B32), &choice));
            }
            Op::Arith(op) => self.hook(code, NonFiniteHook::Moves(op), operands, results, None),
            Op::Collective(Collective::Matrix(product)) => {
                let registers = &operands[1..operands.len() - usize::from(product.sparse.is_some())];
                self.multiplies(code, product, [true, true], registers, results);
            }
            Op::Collective(Collective::Wgmma(wgmma)) => {
                let positions = wgmma.positions();
                let a = if wgmma.a.is_none() { &operands[positions.a..positions.b] } else { &[] };
                let registers = [a, &operands[positions.accumulators..positions.a]].concat();
                self.multiplies(code, wgmma.product, [wgmma.a.is_none(), false], &registers, results);
            }
            _ => {}
        }
    }

    fn multiplies(
        &mut self,
        code: &mut Emitter<'_>,
        product: Mma,
        is_in_registers: [bool; 2],
        operands: &[Value],
        results: &[Value],
    ) {
        let MatrixElement::Float(format) = product.d else { return };
        self.hook(code, NonFiniteHook::Multiplies { product, is_in_registers }, operands, results, Some(format));
    }

    /// For the lanes in which an operand is marked, or a result is not finite in the `tested` format.
    fn hook(
        &mut self,
        code: &mut Emitter<'_>,
        hook: NonFiniteHook,
        operands: &[Value],
        results: &[Value],
        tested: Option<numeric::Float>,
    ) {
        let shadows = self.shadows_of(operands);
        let mut signs: Vec<_> = shadows.iter().copied().filter(|&shadow| shadow != self.nothing).collect();
        if let Some(format) = tested {
            signs.extend(results.iter().map(|&result| emit_test(code, result, format)));
        }
        if signs.is_empty() {
            return;
        }
        let given = [&[emit_any(code, &signs)], &shadows[..], operands, results].concat();
        let answers: Values = results.iter().map(|&result| self.new_shadow(code.types, result)).collect();
        let op = Op::Hook { id: self.hooks.push(hook), guards: 1 };
        code.instructions.push(Instruction::new(op, &given, &answers, code.site));
    }

    fn annex(&mut self, code: &mut Emitter<'_>, instruction: &mut Instruction, taken: &[Value], given: &[Value]) {
        instruction.operands.extend(self.shadows_of(taken));
        instruction.annex.operand_shadows = taken.len() as u16;
        instruction.results.extend(given.iter().map(|&result| self.new_shadow(code.types, result)));
        instruction.annex.result_shadows = given.len() as u16;
    }

    fn new_shadow(&mut self, types: &mut IndexVec<Value, Type>, value: Value) -> Value {
        let shadow = types.push(Type::B32);
        self.shadows.insert(value, shadow);
        shadow
    }

    fn shadow(&self, value: Value) -> Value {
        self.shadows.get(&value).copied().unwrap_or(self.nothing)
    }

    fn shadows_of(&self, values: &[Value]) -> Values {
        values.iter().map(|&value| self.shadow(value)).collect()
    }
}
