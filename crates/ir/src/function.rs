//! Functions: basic blocks with parameters, in static single assignment form.

use std::sync::Arc;

use index_vec::IndexVec;
use numeric::Type;
use smallvec::SmallVec;

use crate::{BlockId, LocalId, Op, SiteId, Value};

pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone, Debug)]
pub struct Function {
    pub name: Arc<str>,
    /// No edge leads to [`Function::ENTRY`], whose parameters are the function's. At most one block returns.
    pub blocks: IndexVec<BlockId, BasicBlock>,
    pub types: IndexVec<Value, Type>,
    pub results: Vec<Type>,
    pub locals: IndexVec<LocalId, Local>,
    /// The bytes of local memory that `locals` span.
    pub frame_bytes: u32,
    pub frame_align: u32,
}

#[derive(Clone, Debug)]
pub struct BasicBlock {
    pub parameters: Vec<Value>,
    pub instructions: Vec<Instruction>,
    pub terminator: Terminator,
    pub terminator_site: SiteId,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub op: Op,
    pub operands: Values,
    pub results: Values,
    pub site: SiteId,
    pub annex: Annex,
}

/// The last operands and results of an instruction, which a pass that instruments the kernel has added. The operation
/// knows nothing of them: they come from its observer, and go to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Annex {
    /// Whether a `pred` follows the operation's own operands, which holds for the lanes that will use its results.
    pub has_users: bool,
    /// Each is a `b32`.
    pub operand_shadows: u16,
    pub result_shadows: u16,
}

impl Annex {
    pub fn operands(self) -> usize {
        usize::from(self.has_users) + usize::from(self.operand_shadows)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edge {
    pub target: BlockId,
    pub arguments: Vec<Value>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Terminator {
    Jump(Edge),
    /// Lanes whose `condition` holds take the first edge. A `guard` stands for the predicate of an instruction
    /// that is no branch in the program.
    Branch {
        condition: Value,
        edges: [Edge; 2],
        guard: bool,
    },
    Return(Vec<Value>),
    /// The threads end. This is how a kernel returns.
    Exit,
    Trap,
    /// What we cannot run, by name. It matters only to a thread that gets here.
    Unsupported(Arc<str>),
}

/// An object in a frame.
#[derive(Clone, Debug)]
pub struct Local {
    pub name: Arc<str>,
    /// From the start of the frame. Objects of inlined calls that never overlap in time may share bytes.
    pub offset: u32,
    pub bytes: u32,
    /// The source variables inside, where debug information names them.
    pub variables: Arc<[LocalVariable]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalVariable {
    pub name: Arc<str>,
    /// From the start of its [`Local`].
    pub offset: u32,
    pub bytes: u32,
}

impl Function {
    pub const ENTRY: BlockId = BlockId::from_raw_unchecked(0);

    pub fn parameters(&self) -> &[Value] {
        &self.blocks[Function::ENTRY].parameters
    }

    pub fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.blocks.iter().flat_map(|block| &block.instructions)
    }

    pub fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.blocks.iter_mut().flat_map(|block| &mut block.instructions)
    }

    /// Replaces the code by an unsupported instruction that gives `reason`.
    pub(crate) fn refuse(&mut self, reason: &str) {
        self.blocks.truncate(1);
        let entry = &mut self.blocks[Function::ENTRY];
        entry.instructions.clear();
        entry.terminator = Terminator::Unsupported(reason.into());
    }

    /// Instructions and terminators.
    pub fn size(&self) -> usize {
        self.blocks.iter().map(|block| block.instructions.len() + 1).sum()
    }

    /// The instruction that defines each value; none for a block's parameter.
    pub fn definitions(&self) -> IndexVec<Value, Option<&Instruction>> {
        let mut definitions = index_vec::index_vec![None; self.types.len()];
        for instruction in self.instructions() {
            instruction.results.iter().for_each(|&result| definitions[result] = Some(instruction));
        }
        definitions
    }
}

impl BasicBlock {
    pub fn new(terminator: Terminator, terminator_site: SiteId) -> BasicBlock {
        BasicBlock { parameters: Vec::new(), instructions: Vec::new(), terminator, terminator_site }
    }

    /// The parameters, then the results of the instructions.
    pub fn defined(&self) -> impl Iterator<Item = Value> + '_ {
        self.parameters.iter().chain(self.instructions.iter().flat_map(|i| &i.results)).copied()
    }

    pub fn used(&self) -> impl Iterator<Item = Value> + '_ {
        self.instructions.iter().flat_map(|i| &i.operands).copied().chain(self.terminator.used())
    }

    pub fn used_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.instructions.iter_mut().flat_map(|i| &mut i.operands).chain(self.terminator.used_mut())
    }

    pub fn sites_mut(&mut self) -> impl Iterator<Item = &mut SiteId> {
        self.instructions.iter_mut().map(|instruction| &mut instruction.site).chain([&mut self.terminator_site])
    }
}

impl Instruction {
    pub fn new(op: Op, operands: &[Value], results: &[Value], site: SiteId) -> Instruction {
        Instruction { op, operands: operands.into(), results: results.into(), site, annex: Annex::default() }
    }

    /// Those of the operation, without the [`Annex`].
    pub fn own_operands(&self) -> &[Value] {
        &self.operands[..self.operands.len().saturating_sub(self.annex.operands())]
    }

    pub fn own_results(&self) -> &[Value] {
        &self.results[..self.results.len().saturating_sub(self.annex.result_shadows.into())]
    }
}

impl Edge {
    pub fn to(target: BlockId) -> Edge {
        Edge { target, arguments: Vec::new() }
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Terminator::Jump(edge) => std::slice::from_ref(edge),
            Terminator::Branch { edges, .. } => edges,
            _ => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        self.parts_mut().1
    }

    pub fn successors(&self) -> impl DoubleEndedIterator<Item = BlockId> + '_ {
        self.edges().iter().map(|edge| edge.target)
    }

    /// The values that it reads itself, without the arguments of its edges.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Branch { condition, .. } => std::slice::from_ref(condition),
            Terminator::Return(values) => values,
            _ => &[],
        }
    }

    pub fn used(&self) -> impl Iterator<Item = Value> + '_ {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.arguments)).copied()
    }

    pub fn used_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let (operands, edges) = self.parts_mut();
        operands.iter_mut().chain(edges.iter_mut().flat_map(|edge| &mut edge.arguments))
    }

    fn parts_mut(&mut self) -> (&mut [Value], &mut [Edge]) {
        match self {
            Terminator::Jump(edge) => (&mut [], std::slice::from_mut(edge)),
            Terminator::Branch { condition, edges, .. } => (std::slice::from_mut(condition), edges),
            Terminator::Return(values) => (values, &mut []),
            _ => (&mut [], &mut []),
        }
    }
}
