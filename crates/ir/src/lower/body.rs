//! The walk over one function's statements: declarations, labels, guards, and what happens to a refusal.

use std::sync::Arc;

use ptx::{Operand, StateSpace, Statement};
use rustc_hash::FxHashMap;

use super::KernelParts;
use super::code::{Expr, Exprs, FunctionEmitter};
use super::form::{LowerRefusal, LowerResult, Modifiers, refuse};
use super::names::{Binding, NameTable};
use super::parameters::Convention;
use super::positions::SourcePositions;
use super::probing::new_registers;
use super::table::{self, Guarding};
use crate::link::{Callee, KernelSignature, Program, Unit};
use crate::probes::ProbedFunction;
use crate::{Builder, Function, LocalVariable, Op, Space, Terminator, Type, Value, Variable};

/// The state of lowering one function, and the instruction at hand.
pub(super) struct Lowering<'a> {
    pub code: &'a FunctionEmitter,
    pub form: Modifiers<'a>,
    /// The instruction's predicate, unless a branch around the instruction has dealt with it.
    pub guard: Option<Expr<'a>>,
    /// What a `used_bytes_mask` pragma said of this instruction.
    pub used_bytes: u32,
    /// The flag of `add.cc` and its kin.
    pub carry: Variable,
    pub names: NameTable<'a>,
    /// The elements of the packed results so far. The next packed instruction takes those, and need not unpack.
    pub packed: FxHashMap<Value, Exprs<'a>>,
    /// Where the function's results are kept until it returns.
    pub results: Vec<(&'a ptx::Variable, Binding<'a>)>,
    pub function: &'a ptx::Function,
    pub statements: &'a [Statement<'a>],
    pub unit: &'a Unit,
    pub program: &'a Program,
    pub assembly: &'a mut KernelParts,
    positions: SourcePositions<'a>,
    debug: Option<&'a ptx::FunctionInfo>,
    locals: FxHashMap<ptx::TextPosition, Expr<'a>>,
}

pub(super) fn function(
    program: &Program,
    assembly: &mut KernelParts,
    callee: Callee,
    kernel: &KernelSignature,
) -> Function {
    let (unit, function) = program.function(callee);
    let statements = unit.module.body(function);
    let debug = statements.iter().find_map(|statement| match statement {
        Statement::Label(label) => unit.debug_info()?.function(label),
        _ => None,
    });
    let mut positions = SourcePositions::new(&unit.module, &function.name, &statements, &mut assembly.sites);
    let site = positions.site(0, function.position, &mut assembly.sites);
    if let Some(debug) = debug.filter(|debug| !debug.inlined.is_empty()) {
        positions.add_inlined_calls(&debug.inlined, &statements, &mut assembly.sites);
    }
    // No call is lowered to a function that has no convention.
    let convention = Convention::of(&function.signature).ok().filter(|_| !function.is_kernel).unwrap_or_default();
    let name: Arc<str> = Arc::from(&*function.name);
    let builder = Builder::new(name.clone(), &convention.parameters, &convention.results, site);
    let code = FunctionEmitter::new(builder, assembly.probes.is_some());
    let carry = code.builder().variable(Type::Pred);
    let mut lowering = Lowering {
        code: &code,
        form: Modifiers::default(),
        guard: None,
        used_bytes: u32::MAX,
        carry,
        names: NameTable::new(&code, &statements, debug),
        packed: FxHashMap::default(),
        results: Vec::new(),
        function,
        statements: &statements,
        unit,
        program,
        assembly,
        positions,
        debug,
        locals: FxHashMap::default(),
    };
    if let Err(refusal) = lowering.body(kernel) {
        lowering.unsupported(&format!("the function `{}`", function.name), refusal);
    }
    drop(lowering);
    if let Some(probes) = &mut assembly.probes {
        let registers = new_registers(probes);
        probes.functions.push(ProbedFunction { name, module: unit.module.clone(), registers });
    }
    code.finish(!unit.module.debug && !unit.module.fusing_is_off)
}

impl<'a> Lowering<'a> {
    fn body(&mut self, kernel: &KernelSignature) -> LowerResult {
        if self.function.is_kernel {
            self.enter_kernel(kernel)?;
        } else {
            self.receive_parameters()?;
        }
        let parameters = self.function.signature.parameters.iter().map(|parameter| &*parameter.name);
        let mut variables: Vec<_> = parameters.filter_map(|name| Some((name, self.names.find(name)?))).collect();
        // All of them now: a declaration need not be on the path to its uses.
        for statement in self.statements {
            if let Statement::Variable(variable) = statement
                && variable.space == StateSpace::Local
            {
                let address = self.allocate(variable);
                self.locals.insert(variable.position, address);
                variables.push((&variable.name, Binding::Memory(Space::Local, address)));
            }
        }
        self.probe_entry(variables);
        self.statements.iter().enumerate().for_each(|(index, statement)| self.statement(index, statement));
        self.leave_function()
    }

    fn enter_kernel(&mut self, kernel: &KernelSignature) -> LowerResult {
        for (parameter, place) in self.function.signature.parameters.iter().zip(&kernel.parameters) {
            self.names.bind(&parameter.name, Binding::Memory(Space::Parameter, self.code.word(place.start)));
        }
        Ok(())
    }

    /// Makes room for `variable` in the frame, and gives its local address.
    pub fn allocate(&self, variable: &ptx::Variable) -> Expr<'a> {
        let inside = self.debug.iter().flat_map(|debug| &debug.variables).filter_map(|source| {
            let ptx::VariableHome::Memory { symbol, offset } = &source.home else { return None };
            let bytes = source.size.filter(|&bytes| bytes > 0 && *symbol == variable.name)?;
            (offset.checked_add(bytes)? <= variable.size).then_some(())?;
            Some(LocalVariable { name: Arc::from(&*source.name), offset: *offset as u32, bytes: bytes as u32 })
        });
        let mut inside: Vec<_> = inside.collect();
        inside.sort_by_key(|source| (source.offset, std::cmp::Reverse(source.bytes)));
        inside.dedup_by_key(|source| source.offset);
        let bytes = u32::try_from(variable.size).unwrap_or(u32::MAX);
        let id = self.code.builder().local(Arc::from(&*variable.name), bytes, variable.align, inside.into());
        self.code.value(Op::Allocate(id), &[], Type::B32)
    }

    fn statement(&mut self, index: usize, statement: &'a Statement<'a>) {
        match statement {
            Statement::Instruction(instruction) => {
                self.start_site(index, instruction.position);
                self.probe_line();
                self.instruction(instruction);
                self.used_bytes = u32::MAX;
            }
            Statement::Label(label) => {
                if let Some(block) = self.names.block_at(label) {
                    self.code.builder().jump(block);
                    self.code.builder().switch_to(block);
                    self.probe_label(block);
                }
            }
            Statement::Open => self.names.enter(),
            Statement::Close => self.names.leave(),
            Statement::Variable(variable) => {
                if let Err(refusal) = self.declare(variable) {
                    self.unsupported(&format!("the variable `{}`", variable.name), refusal);
                }
            }
            Statement::Location(location) => self.positions.move_to(*location, &mut self.assembly.sites),
            Statement::Pragma(pragma) => self.used_bytes = used_bytes_mask(pragma).unwrap_or(self.used_bytes),
            Statement::BranchTargets { name, labels } => self.names.bind(name, Binding::BranchTargets(labels)),
            Statement::CallTargets { name, functions } => self.names.bind(name, Binding::CallTargets(functions)),
            Statement::Prototype { name, signature } => self.names.bind(name, Binding::Prototype(signature)),
            Statement::Malformed { text, position, reason } => {
                self.start_site(index, *position);
                self.unsupported(&format!("the statement `{}`", one_line(text)), LowerRefusal(reason.clone().into()));
            }
        }
    }

    fn start_site(&mut self, statement: usize, position: ptx::TextPosition) {
        let site = self.positions.site(statement, position, &mut self.assembly.sites);
        self.code.builder().set_site(site);
    }

    fn declare(&mut self, variable: &'a ptx::Variable) -> LowerResult {
        let binding = match variable.space {
            StateSpace::Reg => {
                self.names.declare_registers(variable);
                return Ok(());
            }
            StateSpace::Param => Binding::Parameter(self.new_parameter(variable)?),
            StateSpace::Local => Binding::Memory(Space::Local, self.locals[&variable.position]),
            StateSpace::Shared | StateSpace::Const | StateSpace::Global => match self.unit.static_symbol(variable) {
                Some(symbol) => Binding::Symbol(symbol),
                None => return refuse("no linked module defines it"),
            },
        };
        self.names.bind(&variable.name, binding);
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a ptx::Instruction<'a>) {
        self.form = Modifiers::new(instruction);
        let row = table::find(instruction.opcode);
        let lower = |lowering: &mut Self| {
            lowering.forget_traffic();
            let outcome = row.map_or_else(|| refuse("its opcode is not implemented"), |row| (row.lower)(lowering));
            if let Err(refusal) = outcome.and_then(|()| lowering.form.all_operands()) {
                lowering.refuse_instruction(instruction, refusal);
            }
            lowering.probe_result(instruction);
            lowering.guard = None;
        };
        let Some(ptx::GuardPredicate { predicate, negated }) = instruction.guard else { return lower(self) };
        let predicate = if negated { Operand::Not(predicate) } else { Operand::Name(predicate) };
        match (self.predicate(&predicate), row.map(|row| row.guarding)) {
            (Err(refusal), _) => self.refuse_instruction(instruction, refusal),
            (Ok(guard), Some(Guarding::Itself)) => {
                self.guard = Some(guard);
                lower(self);
            }
            (Ok(guard), _) => self.code.when(guard, || lower(self)),
        }
    }

    fn refuse_instruction(&mut self, instruction: &ptx::Instruction, refusal: LowerRefusal) {
        let what = format!("the instruction `{}`", one_line(instruction.text));
        match self.guard {
            Some(guard) => self.code.when(guard, || self.unsupported(&what, refusal)),
            None => self.unsupported(&what, refusal),
        }
    }

    pub fn unsupported(&self, what: &str, LowerRefusal(reason): LowerRefusal) {
        self.code.builder().terminate(Terminator::Unsupported(format!("{what} ({reason})").into()));
    }
}

fn used_bytes_mask(pragma: &str) -> Option<u32> {
    let mask = pragma.strip_prefix("used_bytes_mask")?.trim();
    mask.strip_prefix("0x").map_or_else(|| mask.parse(), |digits| u32::from_str_radix(digits, 16)).ok()
}

/// PTX text as it goes into a message.
fn one_line(text: &str) -> String {
    const LONGEST: usize = 160;
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}...", &line[..end]),
        None => line,
    }
}
