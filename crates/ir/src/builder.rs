//! Builds a function from code that assigns to variables, in any order of blocks, and puts it in SSA form.

use std::sync::Arc;

use index_vec::IndexVec;
use numeric::{Arith, Type};
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::{BasicBlock, BlockId, Edge, Function, Instruction, Local, LocalId, LocalVariable, Op, SiteId};
use crate::{Terminator, Value, Values};

index_vec::define_index_type! {
    /// A mutable register. It exists only while a function is being built.
    pub struct Variable = u32;
}

struct VariableInfo {
    ty: Type,
    name: Option<Arc<str>>,
    writers: Writers,
}

#[derive(Clone, Copy, PartialEq)]
enum Writers {
    None,
    One(BlockId),
    Several,
}

/// A variable that `block` reads before writing it. `value` stands for whatever comes in.
struct Incoming {
    block: BlockId,
    variable: Variable,
    value: Value,
    site: SiteId,
}

pub struct Builder {
    function: Function,
    variables: IndexVec<Variable, VariableInfo>,
    latest: FxHashMap<(BlockId, Variable), Value>,
    incoming: Vec<Incoming>,
    return_block: Option<BlockId>,
    returned: Vec<Variable>,
    block: BlockId,
    site: SiteId,
}

impl Builder {
    /// Starts in the entry block, which nothing may jump to.
    pub fn new(name: Arc<str>, parameters: &[Type], results: &[Type], site: SiteId) -> Builder {
        let types: IndexVec<Value, Type> = parameters.iter().copied().collect();
        let entry = BasicBlock { parameters: types.indices().collect(), ..BasicBlock::new(Terminator::Trap, site) };
        let blocks = index_vec::index_vec![entry];
        let result_types = results.into();
        let locals = IndexVec::new();
        let function = Function { name, blocks, types, results: result_types, locals, frame_bytes: 0, frame_align: 1 };
        let mut builder = Builder {
            function,
            variables: IndexVec::new(),
            latest: FxHashMap::default(),
            incoming: Vec::new(),
            return_block: None,
            returned: Vec::new(),
            block: Function::ENTRY,
            site,
        };
        builder.returned = results.iter().map(|&ty| builder.variable(ty)).collect();
        builder
    }

    pub fn parameters(&self) -> &[Value] {
        self.function.parameters()
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.types[value]
    }

    /// Sets the site of everything that follows.
    pub fn set_site(&mut self, site: SiteId) {
        self.site = site;
    }

    pub fn site(&self) -> SiteId {
        self.site
    }

    /// Adds an object to the frame. [`Op::Allocate`] gives its address.
    pub fn local(&mut self, name: Arc<str>, bytes: u32, align: u32, variables: Arc<[LocalVariable]>) -> LocalId {
        let align = align.max(1);
        self.function.frame_align = self.function.frame_align.max(align);
        let offset = self.function.frame_bytes.checked_next_multiple_of(align).unwrap_or(u32::MAX);
        self.function.frame_bytes = offset.saturating_add(bytes);
        self.function.locals.push(Local { name, offset, bytes, variables })
    }

    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push(VariableInfo { ty, name: None, writers: Writers::None })
    }

    /// Gives the name to report if the variable is read before any write.
    pub fn name_variable(&mut self, variable: Variable, name: Arc<str>) {
        self.variables[variable].name = Some(name);
    }

    pub fn read(&mut self, variable: Variable) -> Value {
        self.latest_in(self.block, variable, self.site)
    }

    pub fn write(&mut self, variable: Variable, value: Value) {
        let info = &mut self.variables[variable];
        debug_assert_eq!(info.ty, self.function.types[value]);
        let is_only_writer = info.writers == Writers::None || info.writers == Writers::One(self.block);
        info.writers = if is_only_writer { Writers::One(self.block) } else { Writers::Several };
        self.latest.insert((self.block, variable), value);
    }

    pub fn emit(&mut self, op: Op, operands: &[Value], result_types: &[Type]) -> Values {
        let results: Values = result_types.iter().map(|&ty| self.function.types.push(ty)).collect();
        self.function.blocks[self.block].instructions.push(Instruction::new(op, operands, &results, self.site));
        results
    }

    /// Emits an operation that has one result.
    pub fn value(&mut self, op: Op, operands: &[Value], ty: Type) -> Value {
        self.emit(op, operands, &[ty])[0]
    }

    /// Keeps the bits that fit the type.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.value(Op::Constant(bits & ty.mask()), &[], ty)
    }

    pub fn arith(&mut self, op: Arith, operands: &[Value]) -> Value {
        self.value(Op::Arith(op), operands, op.result())
    }

    /// A block traps until it is given a terminator.
    pub fn new_block(&mut self) -> BlockId {
        self.function.blocks.push(BasicBlock::new(Terminator::Trap, self.site))
    }

    pub fn switch_to(&mut self, block: BlockId) {
        self.block = block;
    }

    pub fn jump(&mut self, target: BlockId) {
        self.terminate(Terminator::Jump(Edge::to(target)));
    }

    pub fn branch(&mut self, condition: Value, then: BlockId, otherwise: BlockId, guard: bool) {
        self.terminate(Terminator::Branch { condition, edges: [Edge::to(then), Edge::to(otherwise)], guard });
    }

    /// Returns through the function's one returning block, where lanes rejoin at the latest.
    pub fn return_values(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            self.write(self.returned[index], value);
        }
        let target = self.return_block.unwrap_or_else(|| self.new_block());
        self.return_block = Some(target);
        self.jump(target);
    }

    /// Ends the current block and moves to a fresh one, which stays unreachable unless something jumps to it.
    pub fn terminate(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block];
        block.terminator = terminator;
        block.terminator_site = self.site;
        self.block = self.new_block();
    }

    pub fn finish(mut self) -> Function {
        if let Some(block) = self.return_block {
            let site = self.function.blocks[block].terminator_site;
            let values = self.returned.clone().into_iter().map(|v| self.latest_in(block, v, site)).collect();
            self.function.blocks[block].terminator = Terminator::Return(values);
        }
        let cfg = Cfg::of(&self.function);
        let mut aliases = crate::passes::Aliases::default();
        let mut undefined = Vec::new();
        while let Some(Incoming { block, variable, value, site }) = self.incoming.pop() {
            let info = &self.variables[variable];
            match info.writers {
                _ if !cfg.is_reachable(block) => {}
                Writers::One(writer) if writer != block && cfg.dominates(writer, block) => {
                    aliases.replace(value, self.latest[&(writer, variable)]);
                }
                _ if block == Function::ENTRY => {
                    undefined.push(Instruction::new(Op::Undefined(info.name.clone()), &[], &[value], site));
                }
                _ => {
                    self.function.blocks[block].parameters.push(value);
                    for &(source, edge) in &cfg.predecessors[block] {
                        let argument = self.latest_in(source, variable, site);
                        self.function.blocks[source].terminator.edges_mut()[edge].arguments.push(argument);
                    }
                }
            }
        }
        self.function.blocks[Function::ENTRY].instructions.splice(0..0, undefined);
        crate::passes::drop_unreachable_blocks(&mut self.function);
        aliases.apply(&mut self.function);
        self.function
    }

    fn latest_in(&mut self, block: BlockId, variable: Variable, site: SiteId) -> Value {
        *self.latest.entry((block, variable)).or_insert_with(|| {
            let value = self.function.types.push(self.variables[variable].ty);
            self.incoming.push(Incoming { block, variable, value, site });
            value
        })
    }
}
