//! What the probes tell of a block: its threads' registers, their calls, and the lines that they visit.

use std::sync::Arc;

use engine::{Lanes, Operand, WARP};
use ir::probes::{ProbeKind, RegisterId};
use ir::{FunctionId, HookId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::code::{DebuggedCode, SourceLine};

#[derive(Clone, Default)]
pub struct DebuggedBlock {
    pub number: u64,
    pub rank: u32,
    /// Those that have started.
    pub warps: FxHashMap<u32, Warp>,
    /// For each byte of shared memory.
    pub is_written: Vec<bool>,
}

#[derive(Clone, Default)]
pub struct Warp {
    pub registers: FxHashMap<RegisterId, RegisterRow>,
    pub strands: Vec<Strand>,
    /// For each byte of local memory, the lanes that have written it.
    pub written: Vec<Lanes>,
    pub at_barrier: Lanes,
    pub ended: Lanes,
}

#[derive(Clone, PartialEq, Eq)]
pub struct RegisterRow {
    pub values: [u64; WARP],
    /// When each lane last wrote it, or 0.
    pub ticks: [u64; WARP],
}

/// Lanes that stand at the same place, and have come there by the same calls.
#[derive(Clone, Default)]
pub struct Strand {
    pub lanes: Lanes,
    /// Outermost first.
    pub calls: SmallVec<[CallState; 2]>,
    /// The line of each frame that is shown.
    visits: SmallVec<[Option<SourceLine>; 2]>,
}

/// A call that is under way, and that the compiler has not inlined.
#[derive(Clone)]
pub struct CallState {
    pub function: FunctionId,
    /// The tick at which it began. A register that was written before that belongs to an earlier call.
    pub entered: u64,
    /// Its latest probe.
    pub at: HookId,
    /// The shown frames outside it.
    depth: usize,
    /// Its registers, while a recursive call uses them.
    pub saved: Option<Arc<FxHashMap<RegisterId, RegisterRow>>>,
}

/// What a probe has meant to the lanes that met it.
#[derive(Clone, Copy, Default)]
pub struct ProbeProgress {
    /// These begin a *visit*: they come to another line, or begin a turn of a loop within one.
    pub visiting: Lanes,
    /// Those of them for which it is the first in its function.
    pub entering: Lanes,
    /// Those of them that were on the line already.
    pub repeating: Lanes,
}

impl Warp {
    pub fn strand(&self, lane: usize) -> Option<&Strand> {
        self.strands.iter().find(|strand| strand.lanes.contains(lane))
    }

    /// All but the end of a call, which is left to [`Warp::leave`]. `values` are those of the registers that it writes.
    pub fn pass(
        &mut self,
        code: &DebuggedCode,
        id: HookId,
        lanes: Lanes,
        tick: u64,
        values: &[Operand<'_>],
    ) -> ProbeProgress {
        let probe = &code.probes.points[id];
        self.at_barrier -= lanes;
        self.split(lanes);
        let mut progress = ProbeProgress::default();
        for strand in self.strands.iter_mut().filter(|strand| !(strand.lanes & lanes).is_empty()) {
            if probe.kind == ProbeKind::Enter {
                strand.enter(code, id, tick, &self.registers);
            }
            strand.calls.last_mut().into_iter().for_each(|call| call.at = id);
            if let Some(line) = code.line(id).filter(|_| probe.kind == ProbeKind::Line) {
                strand.visit(line, code.is_loop_head(id), &mut progress);
            }
        }
        self.merge();
        for (&register, value) in probe.writes.iter().zip(values) {
            let row = self.registers.entry(register).or_insert(RegisterRow { values: [0; WARP], ticks: [0; WARP] });
            row.write(lanes, &RegisterRow { values: value.to_array(), ticks: [tick; WARP] });
        }
        progress
    }

    pub fn leave(&mut self, lanes: Lanes) {
        for strand in self.strands.iter_mut().filter(|strand| !(strand.lanes & lanes).is_empty()) {
            let Some(ended) = strand.calls.pop() else { continue };
            strand.visits.truncate(ended.depth);
            let outer = strand.calls.iter_mut().rfind(|call| call.function == ended.function);
            for (register, row) in outer.and_then(|outer| outer.saved.take()).iter().flat_map(|saved| saved.iter()) {
                self.registers.entry(*register).and_modify(|own| own.write(strand.lanes, row));
            }
        }
    }

    /// Afterwards each strand has only some of these lanes, or none of them.
    fn split(&mut self, lanes: Lanes) {
        let mut unknown = lanes;
        for position in 0..self.strands.len() {
            let strand = &mut self.strands[position];
            let others = strand.lanes - lanes;
            unknown -= strand.lanes;
            if !others.is_empty() && others != strand.lanes {
                strand.lanes -= others;
                let rest = Strand { lanes: others, ..strand.clone() };
                self.strands.push(rest);
            }
        }
        if !unknown.is_empty() {
            self.strands.push(Strand { lanes: unknown, ..Strand::default() });
        }
    }

    fn merge(&mut self) {
        for position in (1..self.strands.len()).rev() {
            if let Some(twin) = self.strands[..position].iter().position(|other| other.is_like(&self.strands[position]))
            {
                let lanes = self.strands.swap_remove(position).lanes;
                self.strands[twin].lanes |= lanes;
            }
        }
    }
}

impl RegisterRow {
    fn write(&mut self, lanes: Lanes, new: &RegisterRow) {
        if lanes == Lanes::ALL {
            return self.clone_from(new);
        }
        for lane in lanes {
            self.values[lane] = new.values[lane];
            self.ticks[lane] = new.ticks[lane];
        }
    }
}

impl Strand {
    fn is_like(&self, other: &Strand) -> bool {
        let key = |call: &CallState| (call.at, call.entered);
        self.calls.iter().rev().map(key).eq(other.calls.iter().rev().map(key)) && self.visits == other.visits
    }

    /// The frames that are shown.
    pub fn depth(&self, code: &DebuggedCode) -> usize {
        self.calls.last().map_or(0, |call| call.depth + code.line(call.at).map_or(0, |line| line.depth))
    }

    /// The innermost call that stands on a line of the user's, and its position.
    pub fn shown_call(&self, code: &DebuggedCode) -> Option<(usize, &CallState)> {
        self.calls.iter().enumerate().rfind(|(_, call)| code.line(call.at).is_some())
    }

    fn enter(&mut self, code: &DebuggedCode, id: HookId, tick: u64, registers: &FxHashMap<RegisterId, RegisterRow>) {
        let function = code.probes.points[id].function;
        let depth = self.depth(code);
        if let Some(outer) = self.calls.iter_mut().rfind(|call| call.function == function) {
            let own = registers.iter().filter(|(id, _)| code.probes.functions[function].registers.contains(*id));
            outer.saved = Some(Arc::new(own.map(|(id, row)| (*id, row.clone())).collect()));
        }
        self.calls.push(CallState { function, entered: tick, at: id, depth, saved: None });
    }

    fn visit(&mut self, line: SourceLine, is_loop_head: bool, progress: &mut ProbeProgress) {
        let depth = self.calls.last().map_or(0, |call| call.depth) + line.depth;
        self.visits.resize(depth, None);
        let last = self.visits[depth - 1].replace(line);
        let is_same_line = last.is_some_and(|last| last.is_same_line(line));
        if is_loop_head || !is_same_line {
            progress.visiting |= self.lanes;
        }
        if is_loop_head && is_same_line {
            progress.repeating |= self.lanes;
        }
        if last.is_none_or(|last| !last.is_in_call_of(line)) {
            progress.entering |= self.lanes;
        }
    }
}
