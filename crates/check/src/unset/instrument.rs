//! Gives a shadow register to each value that may be unset, and adds the hooks that compute and judge those shadows.
//! An access or a warp primitive takes and gives its shadows itself, in its [`ir::Annex`].

use ir::analysis::Cfg;
use ir::{Arith, Collective, Function, HookId, IndexVec, Instruction, Op, SiteId, Sites, Space, Terminator, TextureOp};
use ir::{Async, AsyncGroup, Type, Value, Values, index_vec};
use rustc_hash::FxHashMap;

use super::choices::Choices;
use super::formula::{Formula, FormulaStep};
use super::hooks::{UnsetHook, UnsetUse};
use super::shadow::{Unset, UnsetHistory, UnsetHome, UnsetOrigin, UnsetShadow};
use crate::allowance::{Allowance, Allowances};
use crate::authors::Authors;

/// A formula is cut once it has this many steps.
const LONGEST_FORMULA: u32 = 12;

pub struct Instrumenter<'a> {
    pub sites: &'a Sites,
    pub authors: Authors,
    pub allowances: Allowances,
    pub is_debug: bool,
    /// The number, in the plan, of the function's first local object.
    pub first_local: usize,
    pub hooks: &'a mut IndexVec<HookId, UnsetHook>,
    pub history: &'a mut UnsetHistory,
}

#[derive(Clone)]
enum Tracking {
    AlwaysSet,
    /// In this register.
    Shadowed(Value),
    /// A step of the formulas that use it, with the number of steps that it takes.
    Folded(Arith, Values, SiteId, u32),
    /// A register that nothing writes.
    Undefined(Value, Unset),
}

struct UnsetRewriter<'a> {
    context: Instrumenter<'a>,
    types: IndexVec<Value, Type>,
    may_be_unset: IndexVec<Value, bool>,
    needs_register: IndexVec<Value, bool>,
    tracking: IndexVec<Value, Tracking>,
    constants: FxHashMap<UnsetShadow, Value>,
    prologue: Vec<Instruction>,
    output: Vec<Instruction>,
    site: SiteId,
    /// Of the [`Choices`] around the block, where they may be unset.
    conditions: Values,
}

impl Instrumenter<'_> {
    /// Every parameter and result of a function gets a shadow, so that indirect calls need not know their target.
    pub fn run(self, function: &mut Function, cfg: &Cfg, choices: &Choices) {
        let mut rewriter = UnsetRewriter {
            may_be_unset: self.may_be_unset(function, cfg, choices),
            needs_register: used_outside_formulas(function),
            tracking: index_vec![Tracking::AlwaysSet; function.types.len()],
            types: std::mem::take(&mut function.types),
            context: self,
            constants: FxHashMap::default(),
            prologue: Vec::new(),
            output: Vec::new(),
            site: SiteId::new(0),
            conditions: Values::new(),
        };
        let mut shadowed_parameters = IndexVec::<ir::BlockId, Vec<usize>>::new();
        for block in &mut function.blocks {
            let positions = (0..block.parameters.len()).filter(|&at| rewriter.may_be_unset[block.parameters[at]]);
            let positions: Vec<_> = positions.collect();
            for &position in &positions {
                block.parameters.push(rewriter.new_shadow(block.parameters[position]));
            }
            shadowed_parameters.push(positions);
        }
        for &id in &cfg.order {
            let block = &mut function.blocks[id];
            if let Some(&condition) = choices.joins.get(&id).filter(|&&condition| rewriter.may_be_unset[condition]) {
                for parameter in shadowed_parameters[id].iter().map(|&position| block.parameters[position]) {
                    rewriter.tracking[parameter] = Tracking::Shadowed(rewriter.chosen(&[condition], parameter));
                }
            }
            let conditions = choices.ways.get(&id).into_iter().flatten().copied();
            rewriter.conditions = conditions.filter(|&condition| rewriter.may_be_unset[condition]).collect();
            std::mem::take(&mut block.instructions)
                .into_iter()
                .for_each(|instruction| rewriter.instruction(instruction));
            rewriter.site = block.terminator_site;
            let branch = if choices.forks.contains(&id) { UnsetUse::Choice } else { UnsetUse::Branch };
            rewriter.terminator(&mut block.terminator, branch);
            for edge in block.terminator.edges_mut() {
                for &position in &shadowed_parameters[edge.target] {
                    edge.arguments.push(rewriter.shadow(edge.arguments[position]));
                }
            }
            block.instructions = std::mem::take(&mut rewriter.output);
        }
        function.blocks[Function::ENTRY].instructions.splice(0..0, rewriter.prologue);
        function.results.resize(2 * function.results.len(), Type::B32);
        function.types = rewriter.types;
    }

    /// Whether the site is the user's, or libraries have lost this allowance.
    fn is_judged(&self, site: SiteId, allowance: Allowance) -> bool {
        self.authors.is_user(self.sites, site) || !self.allowances.has(allowance)
    }

    fn may_be_unset(&self, function: &Function, cfg: &Cfg, choices: &Choices) -> IndexVec<Value, bool> {
        let mut unset = index_vec![false; function.types.len()];
        function.parameters().iter().for_each(|&parameter| unset[parameter] = true);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in cfg.order.iter().map(|&id| &function.blocks[id]) {
                for Instruction { op, operands, results, site, .. } in &block.instructions {
                    let may_be = match op {
                        Op::Undefined(_) => self.is_judged(*site, Allowance::LibraryVariables),
                        Op::Arith(_) => operands.iter().any(|&operand| unset[operand]),
                        Op::Collective(Collective::Wgmma(_) | Collective::Shuffle(_)) => true,
                        Op::Collective(_) => operands[1..].iter().any(|&operand| unset[operand]),
                        Op::Load(access) => !matches!(access.space, Space::Constant | Space::Parameter),
                        Op::Texture(op) => !matches!(op, TextureOp::Query(_)),
                        _ => matches!(op, Op::Atomic(..) | Op::Call(_) | Op::CallIndirect),
                    };
                    shadowed_results(op, results).iter().for_each(|&result| unset[result] = may_be);
                }
                for edge in block.terminator.edges() {
                    let is_in_doubt = choices.joins.get(&edge.target).is_some_and(|&condition| unset[condition]);
                    for (&parameter, &argument) in function.blocks[edge.target].parameters.iter().zip(&edge.arguments) {
                        changed |= (is_in_doubt || unset[argument]) && !std::mem::replace(&mut unset[parameter], true);
                    }
                }
            }
        }
        unset
    }
}

/// Whether a shuffle's source is in range has nothing to do with the value.
fn shadowed_results<'a>(op: &Op, results: &'a [Value]) -> &'a [Value] {
    if matches!(op, Op::Collective(Collective::Shuffle(_))) { &results[..1] } else { results }
}

/// The values that anything uses but the arithmetic of their own stretch of code. A stretch ends with its block, or at a
/// wait for products, since it matters on which side of that an accumulator is used.
fn used_outside_formulas(function: &Function) -> IndexVec<Value, bool> {
    let mut outside = index_vec![false; function.types.len()];
    let mut home = index_vec![0; function.types.len()];
    let mut stretch = 0;
    for block in &function.blocks {
        stretch += 1;
        for instruction in &block.instructions {
            stretch +=
                usize::from(matches!(instruction.op, Op::Async(Async::Await { group: AsyncGroup::Products, .. })));
            let is_arithmetic = matches!(instruction.op, Op::Arith(_));
            instruction.operands.iter().for_each(|&value| outside[value] |= !is_arithmetic || home[value] != stretch);
            instruction.results.iter().for_each(|&result| home[result] = stretch);
        }
        block.terminator.used().for_each(|value| outside[value] = true);
    }
    outside
}

impl UnsetRewriter<'_> {
    fn instruction(&mut self, mut instruction: Instruction) {
        self.site = instruction.site;
        self.before(&mut instruction);
        let results = shadowed_results(&instruction.op, &instruction.results);
        let unset_results: Values = results.iter().copied().filter(|&result| self.may_be_unset[result]).collect();
        let op = instruction.op.clone();
        let operands = Values::from(instruction.own_operands());
        let first_result = instruction.results.first().copied();
        if !matches!(op, Op::Arith(_) | Op::Undefined(_)) {
            instruction.results.extend(unset_results.iter().map(|&result| self.new_shadow(result)));
            // A function returns its shadows like any other value.
            if !matches!(op, Op::Call(_) | Op::CallIndirect) {
                instruction.annex.result_shadows = unset_results.len() as u16;
            }
        }
        self.output.push(instruction);
        match (op, first_result) {
            (Op::Allocate(id), Some(start)) => {
                self.hook(UnsetHook::Begins(self.context.first_local + id.index()), 0, &[start], &[])
            }
            (Op::AllocateDynamic { .. }, Some(start)) => {
                self.hook(UnsetHook::BeginsDynamic, 0, &[start, operands[0]], &[])
            }
            _ if unset_results.is_empty() => {}
            (Op::Arith(op), Some(result)) => self.arithmetic(op, operands, result),
            (Op::Undefined(name), Some(result)) => {
                let home = UnsetHome::Register(gpu::device_location(self.context.sites, self.site));
                let origin = UnsetOrigin { home, name: name.map(|name| name.to_string()), read_at: None };
                let origin = self.context.history.add_origin(origin);
                let unset = Unset { bits: self.types[result].mask(), origin, computed_at: None };
                self.tracking[result] = Tracking::Undefined(self.constant(Some(unset)), unset);
            }
            _ => {}
        }
    }

    /// Judges or hands over the operands.
    fn before(&mut self, instruction: &mut Instruction) {
        let operands = &Values::from(instruction.own_operands())[..];
        match instruction.op {
            // The observer does not hear of these.
            Op::Load(access) if access.space == Space::Parameter => {
                self.guarded(UnsetHook::Uses(UnsetUse::Address), operands)
            }
            Op::Load(_) => self.annex(instruction, operands),
            Op::Store(access) | Op::Atomic(_, access) => {
                if access.space != Space::Local && access.element_bytes >= 4 {
                    operands[1..].iter().for_each(|&value| self.suspect_folding(value));
                }
                self.annex_to_write(instruction, operands, access.address_operands());
            }
            Op::Texture(TextureOp::Store(access)) => {
                let (place, values) = operands.split_at(operands.len() - usize::from(access.count));
                self.guarded(UnsetHook::Uses(UnsetUse::Address), place);
                self.guarded(UnsetHook::Uses(UnsetUse::Result), values);
            }
            Op::Texture(_) => self.guarded(UnsetHook::Uses(UnsetUse::Address), operands),
            Op::Bulk(bulk) => {
                self.guarded(UnsetHook::Uses(UnsetUse::Address), &operands[..operands.len() - bulk.values()])
            }
            Op::Collective(Collective::Wgmma(wgmma)) => {
                let positions = wgmma.positions();
                let descriptors = if wgmma.a.is_some() { positions.a } else { positions.b };
                self.guarded(UnsetHook::Uses(UnsetUse::Argument), &operands[descriptors..positions.metadata]);
                self.annex(instruction, &operands[positions.accumulators..descriptors]);
            }
            Op::Collective(_) => {
                self.guarded(UnsetHook::Uses(UnsetUse::Argument), &operands[..1]);
                self.annex(instruction, &operands[1..]);
            }
            Op::Barrier { .. } | Op::Service(_) | Op::AllocateDynamic { .. } => {
                self.guarded(UnsetHook::Uses(UnsetUse::Argument), operands)
            }
            Op::Call(_) => instruction.operands.extend(operands.iter().map(|&argument| self.shadow(argument))),
            Op::CallIndirect => {
                self.guarded(UnsetHook::Uses(UnsetUse::Address), &operands[..1]);
                instruction.operands.extend(operands[1..].iter().map(|&argument| self.shadow(argument)));
            }
            _ => {}
        }
    }

    /// Even under `-G`, `sum + x` with an unset `sum` compiles to a register that nothing writes. An optimiser makes
    /// such registers for a struct's padding too.
    fn suspect_folding(&mut self, stored: Value) {
        if let Tracking::Undefined(_, unset) = self.tracking[stored]
            && self.context.is_debug
        {
            let line = self.context.history.add_line(gpu::device_location(self.context.sites, self.site));
            let unset = Unset { computed_at: Some(line), ..unset };
            self.tracking[stored] = Tracking::Undefined(self.constant(Some(unset)), unset);
        }
    }

    /// The shadow of `value`, where these conditions have chosen it.
    fn chosen(&mut self, conditions: &[Value], value: Value) -> Value {
        let mut shadow = self.shadow(value);
        for &condition in conditions {
            let op = Op::Hook { id: self.context.hooks.push(UnsetHook::Chosen(self.types[value].mask())), guards: 2 };
            let operands = [self.shadow(condition), shadow];
            shadow = self.types.push(Type::B32);
            self.output.push(Instruction::new(op, &operands, &[shadow], self.site));
        }
        shadow
    }

    fn terminator(&mut self, terminator: &mut Terminator, branch: UnsetUse) {
        match terminator {
            Terminator::Branch { condition, .. } if self.context.is_judged(self.site, Allowance::LibraryBranches) => {
                self.guarded(UnsetHook::Uses(branch), &[*condition]);
            }
            Terminator::Branch { condition, .. } if self.context.authors.is_library_kernel => {
                self.guarded(UnsetHook::Uses(UnsetUse::LibraryBranch), &[*condition]);
            }
            Terminator::Return(values) => {
                let shadows: Values = values.iter().map(|&value| self.shadow(value)).collect();
                values.extend(shadows);
            }
            _ => {}
        }
    }

    fn arithmetic(&mut self, op: Arith, operands: Values, result: Value) {
        let length =
            |&operand: &Value| if let Tracking::Folded(.., length) = self.tracking[operand] { length } else { 0 };
        let length = 1 + operands.iter().map(length).sum::<u32>();
        self.tracking[result] = Tracking::Folded(op, operands, self.site, length);
        if !self.needs_register[result] && length < LONGEST_FORMULA {
            return;
        }
        let mut inputs = Vec::new();
        let mut folded = Vec::new();
        self.gather(result, &mut inputs, &mut folded);
        inputs.sort_by_key(|&input| !self.may_be_unset[input]);
        let shadowed = inputs.iter().filter(|&&input| self.may_be_unset[input]).count();
        let position = |value: &Value| inputs.iter().chain(&folded).position(|known| known == value);
        let steps = folded.iter().filter_map(|&value| match self.tracking[value] {
            Tracking::Folded(op, ref operands, site, _) => {
                Some(FormulaStep { op, operands: operands.iter().filter_map(position).collect(), site })
            }
            _ => None,
        });
        let terms_cancel = self.context.allowances.has(Allowance::ScanDifference);
        let formula = Formula { shadowed, steps: steps.collect(), terms_cancel };
        let shadows: Vec<_> = inputs[..shadowed].iter().map(|&input| self.shadow(input)).collect();
        self.hook(UnsetHook::Formula(formula), shadowed, &[shadows, inputs].concat(), &[result]);
    }

    /// Lists what `value` is computed from: the inputs, and the folded values in an order in which they can be computed.
    fn gather(&self, value: Value, inputs: &mut Vec<Value>, folded: &mut Vec<Value>) {
        match &self.tracking[value] {
            _ if inputs.contains(&value) || folded.contains(&value) => {}
            Tracking::Folded(_, operands, ..) => {
                operands.iter().for_each(|&operand| self.gather(operand, inputs, folded));
                folded.push(value);
            }
            _ => inputs.push(value),
        }
    }

    /// Gives the instruction the shadows of these values, unless all are always set.
    fn annex(&mut self, instruction: &mut Instruction, values: &[Value]) {
        if values.iter().any(|&value| self.may_be_unset[value]) {
            instruction.operands.extend(values.iter().map(|&value| self.shadow(value)));
            instruction.annex.operand_shadows = values.len() as u16;
        }
    }

    /// The same for a write, whose values follow this many operands of its address.
    fn annex_to_write(&mut self, instruction: &mut Instruction, operands: &[Value], address: usize) {
        let conditions = self.conditions.clone();
        if conditions.is_empty() {
            return self.annex(instruction, operands);
        }
        instruction.operands.extend(operands[..address].iter().map(|&value| self.shadow(value)));
        instruction.operands.extend(operands[address..].iter().map(|&value| self.chosen(&conditions, value)));
        instruction.annex.operand_shadows = operands.len() as u16;
    }

    /// A hook for the lanes in which any of the values is unset.
    fn guarded(&mut self, hook: UnsetHook, values: &[Value]) {
        if values.iter().any(|&value| self.may_be_unset[value]) {
            let shadows: Values = values.iter().map(|&value| self.shadow(value)).collect();
            self.hook(hook, shadows.len(), &shadows, &[]);
        }
    }

    /// The hook's results are the shadows of `values`.
    fn hook(&mut self, hook: UnsetHook, guards: usize, operands: &[Value], values: &[Value]) {
        let op = Op::Hook { id: self.context.hooks.push(hook), guards: guards as u8 };
        let results: Values = values.iter().map(|&value| self.new_shadow(value)).collect();
        self.output.push(Instruction::new(op, operands, &results, self.site));
    }

    fn new_shadow(&mut self, value: Value) -> Value {
        let shadow = self.types.push(Type::B32);
        self.tracking[value] = Tracking::Shadowed(shadow);
        shadow
    }

    fn shadow(&mut self, value: Value) -> Value {
        match self.tracking[value] {
            Tracking::Shadowed(shadow) | Tracking::Undefined(shadow, _) => shadow,
            Tracking::AlwaysSet | Tracking::Folded(..) => self.constant(None),
        }
    }

    fn constant(&mut self, unset: Option<Unset>) -> Value {
        let shadow = self.context.history.shadow(unset);
        *self.constants.entry(shadow).or_insert_with(|| {
            let value = self.types.push(Type::B32);
            self.prologue.push(Instruction::new(Op::Constant(shadow.into()), &[], &[value], self.site));
            value
        })
    }
}
