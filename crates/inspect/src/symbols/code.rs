//! A function's instructions: how control flows between them, and which of them write each register.
//!
//! A *position* is the index of an instruction, and stands for the moment before it runs.

use std::ops::Range;

use ptx::{Instruction, Operand, SourcePoint, StateSpace, Statement};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct FunctionListing {
    /// The symbols of its parameters.
    pub parameters: Vec<String>,
    steps: Vec<ListedInstruction>,
    labels: FxHashMap<String, usize>,
    /// Basic blocks, in order.
    runs: Vec<InstructionRun>,
    writes: FxHashMap<String, Vec<RegisterWrite>>,
    registers: Vec<ptx::Variable>,
    /// The names that its operands hold, other than those of registers.
    symbols: FxHashSet<String>,
}

struct ListedInstruction {
    ptx_line: u32,
    source: SourcePoint,
    /// The first register that it writes.
    result: Option<String>,
    is_copy: bool,
}

/// Instructions that run one after another.
pub struct InstructionRun {
    pub positions: Range<usize>,
    /// The runs that lead to it.
    pub predecessors: Vec<usize>,
}

pub struct RegisterWrite {
    pub position: usize,
    pub origin: ValueOrigin,
}

/// Where the value that an instruction writes comes from.
pub enum ValueOrigin {
    /// A `mov`, of a register or else of a constant.
    Copy(Option<String>),
    /// A predicate as 1 or 0.
    Truth {
        predicate: String,
        is_narrow: bool,
    },
    Other,
}

impl FunctionListing {
    pub fn of(function: &ptx::Function, statements: &[Statement<'_>]) -> FunctionListing {
        let parameters = function.signature.parameters.iter().map(|parameter| parameter.name.clone()).collect();
        let mut code = FunctionListing { parameters, ..FunctionListing::default() };
        let mut source = SourcePoint::default();
        let mut instructions = Vec::new();
        // Pieces of inline assembly may repeat a label.
        let mut targets: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        let mut tables = FxHashMap::default();
        for statement in statements {
            match statement {
                Statement::Instruction(instruction) => {
                    code.add(instruction, source);
                    instructions.push(instruction);
                }
                Statement::Label(label) => {
                    code.labels.insert((*label).to_owned(), code.steps.len());
                    targets.entry(label).or_default().push(code.steps.len());
                }
                Statement::BranchTargets { name, labels } => drop(tables.insert(*name, &labels[..])),
                Statement::Location(location) if location.point.line != 0 => source = location.point,
                Statement::Variable(it) if it.space == StateSpace::Reg => code.registers.push((**it).clone()),
                _ => {}
            }
        }
        let jumps = |position: usize| {
            let instruction: &Instruction<'_> = instructions[position];
            let labels = match (instruction.opcode, instruction.operands.last()) {
                ("bra", Some(Operand::Name(label))) => std::slice::from_ref(label),
                ("brx", Some(Operand::Name(table))) => tables.get(table).copied().unwrap_or_default(),
                _ => &[],
            };
            labels.iter().filter_map(|label| nearest(targets.get(label)?, position)).collect()
        };
        code.runs = runs(&instructions, jumps);
        code
    }

    fn add(&mut self, instruction: &Instruction<'_>, source: SourcePoint) {
        let position = self.steps.len();
        let results = results(instruction);
        for register in &results {
            let write = RegisterWrite { position, origin: origin(instruction) };
            self.writes.entry((*register).to_owned()).or_default().push(write);
        }
        for operand in &instruction.operands {
            if let Operand::Name(name) | Operand::Offset(name, _) | Operand::Address { base: Some(name), .. } = operand
                && !name.starts_with('%')
            {
                self.symbols.insert((*name).to_owned());
            }
        }
        let result = results.first().map(|register| (*register).to_owned());
        self.steps.push(ListedInstruction {
            ptx_line: instruction.position.line,
            source,
            result,
            is_copy: instruction.opcode == "mov",
        });
    }

    /// Of the first instruction on or after a line of the PTX, or else of the last.
    pub fn position_at(&self, ptx_line: u32) -> usize {
        self.steps.partition_point(|step| step.ptx_line < ptx_line).min(self.steps.len().saturating_sub(1))
    }

    pub fn source_at(&self, position: usize) -> SourcePoint {
        self.steps.get(position).map(|step| step.source).unwrap_or_default()
    }

    pub fn is_copy(&self, position: usize) -> bool {
        self.steps.get(position).is_some_and(|step| step.is_copy)
    }

    pub fn between(&self, (low, high): &(String, String)) -> Option<Range<usize>> {
        Some(*self.labels.get(low)?..*self.labels.get(high)?)
    }

    pub fn runs(&self) -> &[InstructionRun] {
        &self.runs
    }

    /// The index of the run that holds a position.
    pub fn run_at(&self, position: usize) -> usize {
        self.runs.partition_point(|run| run.positions.start <= position).saturating_sub(1)
    }

    pub fn writes(&self, register: &str) -> &[RegisterWrite] {
        self.writes.get(register).map_or(&[], Vec::as_slice)
    }

    pub fn only_write(&self, register: &str) -> Option<&RegisterWrite> {
        if let [write] = self.writes(register) { Some(write) } else { None }
    }

    /// The register that this instruction writes and no other does. So its age tells when the instruction last ran.
    pub fn own_result(&self, position: usize) -> Option<&str> {
        self.steps.get(position)?.result.as_deref().filter(|register| self.only_write(register).is_some())
    }

    pub fn register_type(&self, name: &str) -> Option<ptx::Type> {
        let declares_it = |declared: &&ptx::Variable| match (name.strip_prefix(&declared.name), declared.family) {
            (Some(number), Some(count)) => number.parse().is_ok_and(|number: u32| number < count),
            (rest, _) => rest == Some(""),
        };
        self.registers.iter().find(declares_it).map(|declared| declared.ty)
    }

    pub fn mentions(&self, symbol: &str) -> bool {
        self.symbols.contains(symbol)
    }
}

/// `positions` are in order.
fn nearest(positions: &[usize], position: usize) -> Option<usize> {
    let after = positions.partition_point(|&it| it < position);
    positions[after.saturating_sub(1)..].iter().take(2).copied().min_by_key(|it| it.abs_diff(position))
}

fn runs(instructions: &[&Instruction<'_>], jumps: impl Fn(usize) -> Vec<usize>) -> Vec<InstructionRun> {
    let count = instructions.len();
    let leaves = |position: usize| matches!(instructions[position].opcode, "bra" | "brx" | "ret" | "exit" | "trap");
    let mut starts = vec![0, count];
    for position in (0..count).filter(|&position| leaves(position)) {
        starts.push(position + 1);
        starts.extend(jumps(position));
    }
    starts.sort_unstable();
    starts.dedup();
    let run = |ends: &[usize]| InstructionRun { positions: ends[0]..ends[1], predecessors: Vec::new() };
    let mut runs: Vec<InstructionRun> = starts.windows(2).map(run).collect();
    for index in 0..runs.len() {
        let last = runs[index].positions.end - 1;
        let falls_through = !leaves(last) || instructions[last].guard.is_some();
        for target in jumps(last).into_iter().chain(falls_through.then_some(last + 1)) {
            if let Some(successor) = starts.binary_search(&target).ok().and_then(|it| runs.get_mut(it)) {
                successor.predecessors.push(index);
            }
        }
    }
    runs
}

/// The registers in the first operand, for all but the few instructions that read theirs.
fn results<'a>(instruction: &Instruction<'a>) -> Vec<&'a str> {
    let is_read = match instruction.opcode {
        "bar" | "barrier" => !instruction.modifiers.contains(&"red"),
        "bra" | "brx" | "call" | "nanosleep" | "stackrestore" => true,
        _ => false,
    };
    let parts = match instruction.operands.first().filter(|_| !is_read) {
        Some(Operand::Vector(parts)) => &parts[..],
        Some(Operand::Pair(parts)) => &parts[..],
        other => other.map_or(&[][..], std::slice::from_ref),
    };
    parts.iter().filter_map(|part| if let Operand::Name(name) = part { Some(*name) } else { None }).collect()
}

fn origin(instruction: &Instruction<'_>) -> ValueOrigin {
    match (instruction.opcode, &instruction.operands[..]) {
        ("mov", [Operand::Name(_), Operand::Name(source)]) => ValueOrigin::Copy(Some((*source).to_owned())),
        ("mov", [Operand::Name(_), Operand::Constant(_)]) => ValueOrigin::Copy(None),
        ("selp", [_, Operand::Constant(yes), Operand::Constant(no), Operand::Name(predicate)])
            if yes.integer() == Some(1) && no.integer() == Some(0) =>
        {
            let is_narrow = instruction.modifiers.iter().any(|modifier| modifier.ends_with("16"));
            ValueOrigin::Truth { predicate: (*predicate).to_owned(), is_narrow }
        }
        _ => ValueOrigin::Other,
    }
}
