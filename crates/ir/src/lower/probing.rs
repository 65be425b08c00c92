//! Adds [probes](crate::probes) to a function while it is lowered.

use std::ops::Range;
use std::sync::Arc;

use ptx::Instruction;
use rustc_hash::FxHashMap;

use super::Lowering;
use super::code::{Expr, Exprs, FunctionEmitter};
use super::names::{Binding, IrVariables};
use super::operands::to_generic;
use crate::probes::{Probe, ProbeKind, ProbeRole, ProbedRegister, ProbedWork, Probes, RegisterId};
use crate::{BlockId, FunctionId, HookId, Op, Place, SiteId, Type, Variable};

/// What has been read and written since the last probe.
#[derive(Default)]
pub struct Traffic {
    /// The variables that stand for something of the PTX. The others are lowering's own.
    names: FxHashMap<Variable, ProbedRegister>,
    ids: FxHashMap<Variable, RegisterId>,
    reads: Vec<Variable>,
    addresses: Vec<Variable>,
    writes: Vec<Variable>,
    /// Of the last line's probe, unless control may have come from elsewhere since.
    line: Option<(Place, Option<SiteId>)>,
    is_past_prologue: bool,
    /// The first probe after each label that has been passed.
    labels: FxHashMap<BlockId, HookId>,
}

impl Traffic {
    pub fn note_read(&mut self, variable: Variable) {
        self.reads.push(variable);
    }

    pub fn note_write(&mut self, variable: Variable) {
        if !self.writes.contains(&variable) {
            self.writes.push(variable);
        }
    }

    fn id(&mut self, variable: Variable, probes: &mut Probes) -> Option<RegisterId> {
        if let Some(register) = self.names.remove(&variable) {
            self.ids.insert(variable, probes.registers.push(register));
        }
        self.ids.get(&variable).copied()
    }
}

impl FunctionEmitter {
    /// Tells the probes, if there are any, what the PTX calls these variables.
    pub fn name_storage(&self, storage: IrVariables, name: &str) {
        let Some(mut traffic) = self.traffic() else { return };
        let bytes = storage.layout.bits.div_ceil(8);
        for piece in 0..storage.layout.count {
            let role = ProbeRole::Part { offset: piece * bytes, bytes };
            traffic.names.insert(storage.variable(piece), ProbedRegister { name: name.into(), role });
        }
    }

    /// Of an instruction's address.
    pub fn read_address(&self, register: IrVariables) -> Expr<'_> {
        let address = register.read(self);
        if let Some(mut traffic) = self.traffic() {
            let read = traffic.reads.pop();
            traffic.addresses.extend(read);
        }
        address
    }

    /// For a value that goes into no result.
    pub fn peek(&self, variable: Variable) -> Expr<'_> {
        let value = self.builder().read(variable);
        self.expr(value)
    }
}

impl<'a> Lowering<'a> {
    /// Reports the traffic since the last probe, for the lanes that pass the `guard`.
    pub fn probe(&mut self, kind: ProbeKind, guard: Option<Expr<'a>>) {
        let code = self.code;
        let (Some(probes), Some(mut traffic)) = (&mut self.assembly.probes, code.traffic()) else { return };
        let [reads, addresses] = [std::mem::take(&mut traffic.reads), std::mem::take(&mut traffic.addresses)]
            .map(|variables| variables.into_iter().filter_map(|variable| traffic.id(variable, probes)).collect());
        let writes = std::mem::take(&mut traffic.writes);
        let named = |variable| Some((variable, traffic.id(variable, probes)?));
        let (variables, writes): (Vec<_>, Vec<_>) = writes.into_iter().filter_map(named).unzip();
        drop(traffic);
        let function = FunctionId::from_usize(probes.functions.len());
        let site = code.builder().site();
        let id = probes.points.push(Probe { kind, function, site, reads, addresses, writes });
        let mut operands: Exprs = guard.map(|guard| guard.select(code.word(1), 0)).into_iter().collect();
        operands.extend(variables.into_iter().map(|variable| code.peek(variable)));
        code.effect(Op::Hook { id, guards: guard.is_some().into() }, &operands);
    }

    /// `variables` are those in memory, with their names.
    pub fn probe_entry(&mut self, variables: Vec<(&'a str, Binding<'a>)>) {
        let code = self.code;
        if code.traffic().is_none() {
            return;
        }
        for (name, binding) in variables {
            let Binding::Memory(space, address) = binding else { continue };
            let variable = code.builder().variable(Type::B64);
            let register = ProbedRegister { name: Arc::from(name), role: ProbeRole::Address };
            if let Some(mut traffic) = code.traffic() {
                traffic.names.insert(variable, register);
            }
            code.write(variable, to_generic(address, space));
        }
        self.probe(ProbeKind::Enter, None);
    }

    /// Comes before each instruction.
    pub fn probe_line(&mut self) {
        let Some(mut traffic) = self.code.traffic() else { return };
        let site = &self.assembly.sites[self.code.builder().site()];
        let line = site.place.map(|place| (place, site.caller));
        // nvcc gives no column to the code that fetches the parameters, before which they have no values.
        traffic.is_past_prologue |= site.place.is_none_or(|place| place.column > 0);
        let is_new = line.is_none() || std::mem::replace(&mut traffic.line, line) != line;
        let is_wanted = is_new && (traffic.is_past_prologue || !self.unit.module.debug);
        drop(traffic);
        self.forget_traffic();
        if is_wanted {
            self.probe(ProbeKind::Line, None);
        }
    }

    /// Comes after each instruction that has been lowered.
    pub fn probe_result(&mut self, instruction: &Instruction<'_>) {
        if self.code.traffic().is_none() {
            return;
        }
        match instruction.opcode {
            "bra" | "brx" | "ret" | "exit" | "trap" => {}
            "call" => {
                self.probe(ProbeKind::Returned, None);
                self.forget_line();
            }
            _ => self.probe(ProbeKind::Done(work_of(instruction)), self.guard),
        }
    }

    pub fn probe_label(&self, block: BlockId) {
        self.forget_line();
        if let (Some(probes), Some(mut traffic)) = (&self.assembly.probes, self.code.traffic()) {
            traffic.labels.insert(block, probes.points.next_idx());
        }
    }

    pub fn probe_branch(&mut self, target: BlockId) {
        if let (Some(probes), Some(traffic)) = (&mut self.assembly.probes, self.code.traffic()) {
            probes.loops.extend(traffic.labels.get(&target).map(|&head| head..probes.points.next_idx()));
        }
    }

    /// For where control may come from elsewhere.
    fn forget_line(&self) {
        if let Some(mut traffic) = self.code.traffic() {
            traffic.line = None;
        }
    }

    /// For what has been read or written on the way to an instruction's own operands.
    pub fn forget_traffic(&self) {
        if let Some(mut traffic) = self.code.traffic() {
            traffic.reads.clear();
            traffic.addresses.clear();
            traffic.writes.clear();
        }
    }
}

/// The registers that have been given ids since the last function was finished.
pub fn new_registers(probes: &Probes) -> Range<RegisterId> {
    let start = probes.functions.last().map_or(RegisterId::new(0), |function| function.registers.end);
    start..probes.registers.next_idx()
}

fn work_of(instruction: &Instruction<'_>) -> ProbedWork {
    const MATRIX: [&str; 6] = ["mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix"];
    const ONLY_MOVING: [&str; 12] =
        ["ld", "ldu", "st", "mov", "selp", "slct", "setp", "set", "testp", "atom", "red", "tex"];
    if MATRIX.contains(&instruction.opcode) {
        return ProbedWork::Matrix;
    }
    let result = instruction.modifiers.iter().find_map(|modifier| ptx::Type::from_name(modifier));
    result
        .filter(|ty| ty.is_float() && !ONLY_MOVING.contains(&instruction.opcode))
        .map_or(ProbedWork::Other, ProbedWork::Float)
}
