//! What the names in a function body stand for. Registers get their variables on first use, since a body declares
//! far more of them than any thread needs.

use std::sync::Arc;

use ptx::Statement;
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Expr, FunctionEmitter, holding};
use crate::link::Symbol;
use crate::{BlockId, Space, Type, Variable};

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Register(IrVariables),
    /// A `.param` variable of a call, which is kept in registers too.
    Parameter(IrVariables),
    /// A local variable, a kernel's parameter, or a function's parameter whose address is taken.
    Memory(Space, Expr<'a>),
    Symbol(Symbol),
    /// A label that something branches to.
    Block(BlockId),
    BranchTargets(&'a [&'a str]),
    CallTargets(&'a [&'a str]),
    Prototype(&'a ptx::Signature),
}

/// How a PTX variable is split over IR variables: `count` pieces, of which the lowest `bits` bits are used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct VariableLayout {
    pub ty: Type,
    pub bits: u32,
    pub count: u32,
}

impl VariableLayout {
    /// A vector of `count` registers. 128 bits are two pieces.
    pub fn of_registers(ty: ptx::Type, count: u32) -> VariableLayout {
        match ty {
            ptx::Type::Pred => VariableLayout { ty: Type::Pred, bits: 1, count },
            ptx::Type::B128 => VariableLayout { ty: Type::B64, bits: 64, count: 2 * count },
            _ => VariableLayout { ty: holding(ty.bits()), bits: ty.bits(), count },
        }
    }
}

/// Consecutive IR variables. Bits that the layout does not use are zero.
#[derive(Clone, Copy)]
pub struct IrVariables {
    first: Variable,
    pub layout: VariableLayout,
}

impl IrVariables {
    /// The layout must have at least one piece.
    pub fn new(code: &FunctionEmitter, layout: VariableLayout) -> IrVariables {
        let mut builder = code.builder();
        let first = builder.variable(layout.ty);
        (1..layout.count).for_each(|_| _ = builder.variable(layout.ty));
        IrVariables { first, layout }
    }

    pub fn variable(self, piece: u32) -> Variable {
        self.first + piece as usize
    }

    /// One piece, as a register of its own.
    pub fn piece(self, piece: u32) -> IrVariables {
        IrVariables { first: self.variable(piece), layout: VariableLayout { count: 1, ..self.layout } }
    }

    pub fn pieces(self) -> impl Iterator<Item = IrVariables> {
        (0..self.layout.count).map(move |piece| self.piece(piece))
    }

    /// The value of the first piece.
    pub fn read(self, code: &FunctionEmitter) -> Expr<'_> {
        code.read(self.first).within(self.layout.bits)
    }
}

#[derive(Default)]
struct NameScope<'a> {
    bindings: FxHashMap<&'a str, Binding<'a>>,
    /// Declarations such as `%r<5>`, by their stem.
    families: FxHashMap<&'a str, &'a ptx::Variable>,
}

pub struct NameTable<'a> {
    code: &'a FunctionEmitter,
    open: Vec<NameScope<'a>>,
    /// The scopes not yet entered, last first. They hold their labels already, since branches go forward too.
    ahead: Vec<NameScope<'a>>,
    /// The source variable in each register, under `-G`.
    source_names: FxHashMap<&'a str, &'a str>,
}

impl<'a> NameTable<'a> {
    pub fn new(
        code: &'a FunctionEmitter,
        statements: &'a [Statement<'a>],
        debug: Option<&'a ptx::FunctionInfo>,
    ) -> Self {
        let targets = branch_targets(statements);
        let mut scopes = vec![NameScope::default()];
        let mut open = vec![0];
        for statement in statements {
            match statement {
                Statement::Open => {
                    open.push(scopes.len());
                    scopes.push(NameScope::default());
                }
                Statement::Close if open.len() > 1 => open.truncate(open.len() - 1),
                Statement::Label(label) if targets.contains(label) => {
                    scopes[open[open.len() - 1]].bindings.insert(label, Binding::Block(code.builder().new_block()));
                }
                _ => {}
            }
        }
        scopes.reverse();
        let mut source_names = FxHashMap::default();
        for variable in debug.iter().flat_map(|debug| &debug.variables) {
            if let ptx::VariableHome::Registers(registers) = &variable.home {
                registers.iter().for_each(|register| _ = source_names.entry(&**register).or_insert(&*variable.name));
            }
        }
        let mut names = NameTable { code, open: Vec::new(), ahead: scopes, source_names };
        names.enter();
        names
    }

    pub fn enter(&mut self) {
        self.open.extend(self.ahead.pop());
    }

    pub fn leave(&mut self) {
        self.open.truncate((self.open.len() - 1).max(1));
    }

    fn innermost(&mut self) -> &mut NameScope<'a> {
        self.open.last_mut().expect("the function's own scope is never left")
    }

    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        self.innermost().bindings.insert(name, binding);
    }

    pub fn declare_registers(&mut self, variable: &'a ptx::Variable) {
        if variable.family.is_some() {
            self.innermost().families.insert(&variable.name, variable);
        } else {
            self.bind(&variable.name, self.new_register(&variable.name, variable));
        }
    }

    /// The block that a label of the current scope starts, if anything branches there.
    pub fn block_at(&mut self, label: &str) -> Option<BlockId> {
        if let Some(Binding::Block(block)) = self.innermost().bindings.get(label) { Some(*block) } else { None }
    }

    pub fn find(&mut self, name: &'a str) -> Option<Binding<'a>> {
        for depth in (0..self.open.len()).rev() {
            if let Some(&binding) = self.open[depth].bindings.get(name) {
                return Some(binding);
            }
            if let Some(family) = self.open[depth].family_of(name) {
                let register = self.new_register(name, family);
                self.open[depth].bindings.insert(name, register);
                return Some(register);
            }
        }
        None
    }

    fn new_register(&self, name: &str, declaration: &ptx::Variable) -> Binding<'a> {
        let storage = IrVariables::new(self.code, VariableLayout::of_registers(declaration.ty, declaration.vector));
        self.code.name_storage(storage, name);
        if let Some(&source_name) = self.source_names.get(name) {
            self.code.builder().name_variable(storage.first, Arc::from(source_name));
        }
        Binding::Register(storage)
    }
}

impl<'a> NameScope<'a> {
    fn family_of(&self, name: &str) -> Option<&'a ptx::Variable> {
        let digits = name.bytes().rev().take_while(u8::is_ascii_digit).take(10).count();
        (name.len() - digits..name.len()).find_map(|split| {
            let family = *self.families.get(&name[..split])?;
            (name[split..].parse::<u32>().ok()? < family.family?).then_some(family)
        })
    }
}

/// Most labels under `-G` only mark places for the debug information, and need no block.
fn branch_targets<'a>(statements: &'a [Statement<'a>]) -> FxHashSet<&'a str> {
    let mut targets = FxHashSet::default();
    for statement in statements {
        match statement {
            Statement::Instruction(ptx::Instruction { opcode: "bra", operands, .. }) => {
                if let [ptx::Operand::Name(label)] = operands[..] {
                    targets.insert(label);
                }
            }
            Statement::BranchTargets { labels, .. } => targets.extend(labels),
            _ => {}
        }
    }
    targets
}
