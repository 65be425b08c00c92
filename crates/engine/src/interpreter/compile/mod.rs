//! Decodes a kernel's IR into segments of steps.

mod exits;

use std::sync::OnceLock;

use ir::analysis::{Cfg, Uniformity, UniformityLevel, endless_waits, polled_values};
use ir::{BarrierKind, BlockId, Function, FunctionId, IndexVec, Instruction, Op, SiteId, Terminator, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::annex::AnnexSlots;
use super::code::Variant;
use super::code::{Control, ControlKind, DecodedKernel, Events, Exit, FunctionCode, Segment, StepSource};
use super::memory::COMMON_MEMO;
use super::step::Step;
use super::steps::{self, Decoded};
use crate::protocol::SegmentId;
use crate::registers::Slot;
use crate::registers::Slots;
use crate::{AccessKind, PointId, PointKind, TracePoint};

pub fn compile(kernel: &ir::Kernel, shared_gap: u32, variant: Variant) -> DecodedKernel {
    let Variant { events, control_flow, has_ranks, .. } = variant;
    let warp = variant.warp();
    let kernel = specialised(kernel, variant);
    let mut output = DecoderOutput::default();
    let mut invariant_bytes = 0;
    let functions = kernel.functions.iter_enumerated().map(|(id, function)| {
        let cfg = Cfg::of(function);
        let uniformity = Uniformity::of(&kernel, id, &cfg, warp);
        let slots = Slots::assign(function, &cfg, &uniformity, &mut invariant_bytes);
        let entry = output.segments.len() as SegmentId;
        let definitions = function.definitions();
        let polled = polled_values(id, function, &cfg);
        let endless = endless_waits(function);
        let output = &mut output;
        let memos = FxHashMap::default();
        let compiler = FunctionDecoder {
            output,
            id,
            function,
            definitions,
            uniformity,
            slots,
            polled,
            endless,
            used: if events == Events::None { FxHashSet::default() } else { used_results_of_atomics(function) },
            memos,
            events: events.of(id),
            records_waits: events == Events::Traced,
            control_flow,
            entry,
        };
        compiler.function(&cfg)
    });
    let functions: IndexVec<FunctionId, FunctionCode> = functions.collect();
    let scratch_bytes = functions.iter().map(|function| function.slots.scratch_bytes as usize).fold(0, usize::max);
    let DecoderOutput { segments, launch_prologue, block_prologue, block_prologue_sources, memos, points } = output;
    let has_cluster_barrier = kernel.functions.iter().flat_map(Function::instructions).any(arrives_in_cluster);
    DecodedKernel {
        has_plain_barrier: segments.iter().any(|segment| segment.after_barrier.is_some()),
        has_cluster_barrier,
        points: points.into(),
        most_records: segments.iter().map(|segment| segment.points.len()).fold(0, usize::max),
        has_ranks,
        kernel,
        origin: None,
        variant,
        warp,
        shared_gap,
        events,
        segments,
        functions,
        launch_prologue,
        block_prologue,
        block_prologue_sources,
        invariant_bytes,
        scratch_bytes,
        memos: memos + 1,
        installed: OnceLock::new(),
        executed: 0.into(),
    }
}

/// Runs the last passes. Steps read registers unchecked, so code that they leave malformed must never run.
fn specialised(kernel: &ir::Kernel, variant: Variant) -> ir::Kernel {
    let Variant { events, control_flow, has_ranks, .. } = variant;
    let warp = variant.warp();
    let mut kernel = kernel.clone();
    ir::passes::order_operands_of_doubles(&mut kernel);
    if events == Events::None {
        ir::passes::forward_locals(&mut kernel, ir::passes::BoundsLimit::Frame);
    }
    if has_ranks {
        ir::passes::add_ranks(&mut kernel);
    }
    // An event has every address and value anyway, and names blocks as they were.
    if events != Events::Announced && !control_flow {
        ir::passes::settle_nans_after_loops(&mut kernel);
        ir::passes::regroup_addresses(&mut kernel, warp);
    }
    ir::passes::fuse_addresses(&mut kernel, warp);
    if let Err(malformed) = kernel.verify() {
        kernel.refuse(&malformed.to_string());
    }
    kernel
}

#[derive(Default)]
struct DecoderOutput {
    segments: Vec<Segment>,
    launch_prologue: Vec<Step>,
    block_prologue: Vec<Step>,
    block_prologue_sources: Vec<(FunctionId, BlockId, usize)>,
    /// The last one given out. They count on from [`COMMON_MEMO`].
    memos: usize,
    points: Vec<TracePoint>,
}

fn used_results_of_atomics(function: &Function) -> FxHashSet<Value> {
    let atomics = function.instructions().filter(|instruction| matches!(instruction.op, Op::Atomic(..)));
    let results: FxHashSet<Value> = atomics.flat_map(|atomic| atomic.own_results()).copied().collect();
    let by_instructions = function.instructions().flat_map(|instruction| instruction.operands.iter().copied());
    let by_terminators = function.blocks.iter().flat_map(|block| block.terminator.used());
    by_instructions.chain(by_terminators).filter(|value| results.contains(value)).collect()
}

/// Of an instruction that traced code writes a record of.
fn point_kind(op: &Op) -> Option<PointKind> {
    Some(match *op {
        Op::Load(access) if access.space == ir::Space::Parameter => return None,
        Op::Load(access) => PointKind::Access { kind: AccessKind::Load, atomic: None, access },
        Op::Store(access) => PointKind::Access { kind: AccessKind::Store, atomic: None, access },
        Op::Atomic(atomic, access) => PointKind::Access { kind: AccessKind::Atomic, atomic: Some(atomic), access },
        Op::Allocate(local) => PointKind::Allocate(local),
        Op::Barrier { kind, .. } => PointKind::Barrier(kind),
        Op::Collective(collective) => PointKind::Collective(collective),
        _ => return None,
    })
}

fn arrives_in_cluster(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::Barrier { kind: BarrierKind::ClusterArrive { .. }, .. })
}

fn types(function: &Function, values: &[Value]) -> Vec<ir::Type> {
    values.iter().map(|&value| function.types[value]).collect()
}

struct FunctionDecoder<'a> {
    output: &'a mut DecoderOutput,
    id: FunctionId,
    function: &'a Function,
    definitions: IndexVec<Value, Option<&'a Instruction>>,
    uniformity: Uniformity,
    slots: Slots,
    polled: FxHashSet<Value>,
    endless: FxHashSet<Value>,
    /// The results of atomics that anything uses. Only observed code needs to know.
    used: FxHashSet<Value>,
    memos: FxHashMap<Value, usize>,
    events: Events,
    /// In a traced launch, even a function that announces its accesses writes records of barriers and warp primitives.
    records_waits: bool,
    control_flow: bool,
    entry: SegmentId,
}

/// A segment that is being filled.
struct Open {
    id: SegmentId,
    steps: Vec<(Step, StepSource)>,
    points: Vec<(u32, PointId)>,
    cost: u32,
}

impl Open {
    fn new(id: SegmentId) -> Open {
        Open { id, steps: Vec::new(), points: Vec::new(), cost: 0 }
    }
}

impl FunctionDecoder<'_> {
    fn function(mut self, cfg: &Cfg) -> FunctionCode {
        let function = self.function;
        // Each block's first segment has the block's number, counted from the entry.
        for (id, block) in function.blocks.iter_enumerated() {
            self.reserve(id, block.terminator_site);
        }
        for &block in &cfg.order {
            self.block(block);
            self.output.segments[self.entry as usize + block.index()].is_loop_head = cfg.is_loop_head(block);
        }
        FunctionCode {
            entry: self.entry,
            parameters: self.slots.of_all(function.parameters()).into(),
            signature: [types(function, function.parameters()), function.results.clone()],
            frame: self.slots.frame.map(|bytes| bytes.next_multiple_of(8)),
            slots: self.slots,
            shapes: self.uniformity.shapes,
            mixed_by: self.uniformity.mixed_by,
            memos: self.memos,
            polled: self.polled,
            local_bytes: function.frame_bytes,
            local_align: function.frame_align,
        }
    }

    fn start_of(&self, block: BlockId) -> SegmentId {
        self.entry + block.raw()
    }

    fn reserve(&mut self, block: BlockId, site: SiteId) -> SegmentId {
        self.output.segments.push(Segment {
            function: self.id,
            block,
            edge: None,
            steps: Box::default(),
            sources: Box::default(),
            points: Box::default(),
            exit: Exit::End,
            site,
            cost: 0,
            is_loop_head: false,
            live_scalars: Box::default(),
            after_barrier: None,
        });
        self.output.segments.len() as SegmentId - 1
    }

    fn close(&mut self, open: Open, exit: Exit, site: SiteId) {
        let segment = &mut self.output.segments[open.id as usize];
        let (steps, sources): (Vec<Step>, Vec<StepSource>) = open.steps.into_iter().unzip();
        segment.steps = steps.into();
        segment.sources = sources.into();
        segment.points = open.points.into();
        segment.cost = open.cost;
        segment.exit = exit;
        segment.site = site;
    }

    /// Closes `open` with an exit to a fresh segment, which it becomes.
    fn cut(&mut self, open: &mut Open, site: SiteId, exit: impl FnOnce(SegmentId) -> Exit) {
        let next = self.reserve(self.output.segments[open.id as usize].block, site);
        self.close(std::mem::replace(open, Open::new(next)), exit(next), site);
    }

    /// For the step that is added next.
    fn point(&mut self, open: &mut Open, site: SiteId, kind: PointKind) -> PointId {
        let id = self.output.points.len() as PointId;
        self.output.points.push(TracePoint { site, kind });
        open.points.push((open.steps.len() as u32, id));
        id
    }

    /// Adds a step that only writes a record.
    fn record(&mut self, open: &mut Open, site: SiteId, kind: PointKind, operand: Option<Slot>) {
        let point = self.point(open, site, kind);
        open.steps.push((steps::record(point, kind, operand), StepSource::Record));
    }

    fn block(&mut self, id: BlockId) {
        let block = &self.function.blocks[id];
        let mut open = Open::new(self.start_of(id));
        let site = block.instructions.first().map_or(block.terminator_site, |first| first.site);
        match self.events {
            _ if !self.control_flow => {}
            Events::Traced => self.record(&mut open, site, PointKind::Enters { function: self.id, block: id }, None),
            _ => open.steps.push((steps::announce_block(site, self.id, id), StepSource::Event(None))),
        }
        for (position, instruction) in block.instructions.iter().enumerate() {
            let operands = self.slots.of_all(instruction.own_operands());
            let results = self.slots.of_all(instruction.own_results());
            let Some(kind) = self.control(instruction) else {
                self.instruction(&mut open, StepSource::Instruction(id, position), instruction, &operands, &results);
                continue;
            };
            if matches!(kind, ControlKind::CallIndirect(_)) {
                // It runs again for each function that lanes point to, so nothing else may be in its segment.
                self.cut(&mut open, instruction.site, Exit::Jump);
            }
            if let Some(point) = point_kind(&instruction.op).filter(|_| self.records_waits) {
                self.record(&mut open, instruction.site, point, operands.first().copied());
            }
            open.cost += 1;
            let before = open.id as usize;
            let annex = self.annex(instruction);
            self.cut(&mut open, instruction.site, |next| {
                Exit::Then(Control { kind, instruction: (id, position), operands, results, annex }.into(), next)
            });
            let live_scalars = self.slots.live_scalars.remove(&(id, position));
            self.output.segments[open.id as usize].live_scalars = live_scalars.unwrap_or_default();
            self.output.segments[before].after_barrier = self.is_plain_barrier(instruction).then_some(open.id);
        }
        open.cost += 1;
        let exit = self.terminator(&mut open, id);
        self.output.segments[open.id as usize].edge = matches!(block.terminator, Terminator::Jump(_)).then_some(0);
        self.close(open, exit, block.terminator_site);
    }

    fn control(&self, instruction: &Instruction) -> Option<ControlKind> {
        Some(match instruction.op {
            Op::Barrier { kind, aligned } => ControlKind::Barrier { kind, aligned },
            Op::Collective(collective) => ControlKind::Collective(collective),
            Op::Call(callee) => ControlKind::Call(callee),
            Op::CallIndirect => ControlKind::CallIndirect(
                [&instruction.operands[1..], &instruction.results].map(|values| types(self.function, values)),
            ),
            Op::AllocateDynamic { align } => ControlKind::AllocateDynamic { align },
            _ => return None,
        })
    }

    fn is_plain_barrier(&self, instruction: &Instruction) -> bool {
        let is_zero = |&operand: &Value| self.definitions[operand].is_some_and(|found| found.op == Op::Constant(0));
        matches!(instruction.op, Op::Barrier { kind: BarrierKind::Wait, .. })
            && instruction.operands.iter().all(is_zero)
    }

    fn instruction(
        &mut self,
        open: &mut Open,
        source: StepSource,
        instruction: &Instruction,
        operands: &[Slot],
        results: &[Slot],
    ) {
        let needs_a_region = instruction.op.access().is_some_and(|access| access.space.window().is_none());
        let memo = if needs_a_region { self.memo(instruction.operands[0]) } else { COMMON_MEMO };
        let may_poll = instruction.results.iter().any(|result| self.polled.contains(result));
        let waits_endlessly = instruction.results.first().is_some_and(|result| self.endless.contains(result));
        let annex = &self.annex(instruction);
        let point = match point_kind(&instruction.op).filter(|_| self.events == Events::Traced) {
            Some(kind @ PointKind::Access { .. }) => Some(self.point(open, instruction.site, kind)),
            // The instruction itself may be done once for the whole launch.
            Some(kind) => {
                self.record(open, instruction.site, kind, None);
                None
            }
            None => None,
        };
        let decoded = Decoded {
            op: &instruction.op,
            operands,
            results,
            annex,
            site: instruction.site,
            memo,
            may_poll,
            waits_endlessly,
            is_dropped: !instruction.results.iter().any(|result| self.used.contains(result)),
            point,
        };
        let step = steps::decode(decoded, self.function, self.events != Events::None);
        match instruction.results.iter().map(|&result| self.uniformity.shapes[result]).max() {
            Some(UniformityLevel::Launch) => self.output.launch_prologue.extend(step),
            Some(UniformityLevel::Block) => {
                self.output.block_prologue.extend(step);
                if let StepSource::Instruction(block, position) = source {
                    self.output.block_prologue_sources.push((self.id, block, position));
                }
            }
            _ => {
                open.cost += 1;
                open.steps.extend(step.map(|step| (step, source)));
            }
        }
    }

    fn annex(&self, instruction: &Instruction) -> AnnexSlots {
        let [operands, results] = [&instruction.operands, &instruction.results].map(|values| self.slots.of_all(values));
        AnnexSlots::of(instruction.annex, &operands, &results)
    }

    fn memo(&mut self, address: Value) -> usize {
        *self.memos.entry(address).or_insert_with(|| {
            self.output.memos += 1;
            self.output.memos
        })
    }
}
