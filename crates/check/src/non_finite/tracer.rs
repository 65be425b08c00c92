//! The observer of the second run. It carries marks along, and reports those that arrive in global memory.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::{AccessKind, AsyncTransfer, At, ClusterObserver, KernelEvent, Lanes, Launch, Observer, Operand, Request};
use engine::{Schedule, Shadows, WARP};
use gpu::sync::{into_inner, lock};
use ir::{Atomic, Collective, HookId, IndexVec, SharedLayout, SiteId, Space};
use numeric::matrix::TileMove;
use report::Finding;
use rustc_hash::FxHashMap;

use super::computation::Computation;
use super::instrument::NonFiniteHook;
use super::marks::{ByteMarks, MarkId, NonFiniteMarks, NonFiniteShadow};
use super::memory::{OnChipByte, OnChipMarks};
use super::operation::{self, FloatOperation};
use super::products::{FactorClasses, Multiplication, OperandRange};
use super::rules::{self, FloatStep, LaneOperand, top_byte};
use crate::allowance::{Allowance, Allowances};
use crate::element::Touched;
use crate::fragments::sources_of_halves;
use crate::scene::Scene;
use crate::tally::FindingTally;
use crate::wording;

pub struct NonFiniteTracer<'a> {
    scene: &'a Scene<'a>,
    hooks: &'a IndexVec<HookId, NonFiniteHook>,
    schedule: Schedule,
    allowances: Allowances,
    findings: Mutex<NonFiniteFindings>,
    has_lost_marks: AtomicBool,
}

#[derive(Default)]
struct NonFiniteFindings {
    tally: FindingTally<LineFindings>,
    /// Of the sites that have been reported.
    lines: FxHashMap<SiteId, LineFindings>,
}

/// All that one line makes is one bug.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum LineFindings {
    OfSource(ir::FileId, u32),
    Unknown(SiteId),
}

impl LineFindings {
    fn of(scene: &Scene<'_>, site: SiteId) -> LineFindings {
        scene
            .code
            .sites
            .shown_place(site)
            .map_or(LineFindings::Unknown(site), |place| LineFindings::OfSource(place.file, place.line))
    }
}

impl<'a> NonFiniteTracer<'a> {
    pub fn new(
        scene: &'a Scene<'a>,
        hooks: &'a IndexVec<HookId, NonFiniteHook>,
        schedule: Schedule,
        allowances: Allowances,
    ) -> NonFiniteTracer<'a> {
        NonFiniteTracer {
            scene,
            hooks,
            schedule,
            allowances,
            findings: Mutex::default(),
            has_lost_marks: AtomicBool::new(false),
        }
    }

    pub fn has_lost_marks(&self) -> bool {
        self.has_lost_marks.load(Relaxed)
    }

    pub fn into_findings(self) -> Vec<Finding> {
        into_inner(self.findings).tally.take()
    }
}

impl Observer for NonFiniteTracer<'_> {
    fn begin(&mut self, _: &ir::Kernel, _: &Launch<'_>, _: &SharedLayout) -> Schedule {
        self.schedule
    }

    fn cluster_begins(&self, _: &[u64], _: u32) -> Box<dyn ClusterObserver + '_> {
        Box::new(TracedCluster {
            tracer: self,
            marks: NonFiniteMarks::new(lock(&self.findings).lines.keys().copied().collect()),
            memory: OnChipMarks::default(),
            atomic_operands: Vec::new(),
            started_products: FxHashMap::default(),
        })
    }
}

struct TracedCluster<'a> {
    tracer: &'a NonFiniteTracer<'a>,
    marks: NonFiniteMarks,
    memory: OnChipMarks,
    /// The shadows of the atomic that is under way.
    atomic_operands: Vec<[NonFiniteShadow; WARP]>,
    /// By rank and warp, from a `wgmma` to its hook.
    started_products: FxHashMap<(u32, u32), FactorClasses>,
}

impl ClusterObserver for TracedCluster<'_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        match event {
            KernelEvent::Hook { at, id, shadows, .. } => self.hook(at, *id, shadows),
            KernelEvent::Requests { at, request, shadows, .. } => self.request(at, request, shadows),
            KernelEvent::Updated { at, request, found, stored } => self.updated(at, request, found, *stored),
            KernelEvent::Transfers { at, transfer, .. } => self.transfer(at, transfer),
            KernelEvent::Collects { collective, groups, operands, shadows } if !shadows.operands.is_empty() => {
                self.exchange(*collective, groups, operands, shadows);
            }
            KernelEvent::Multiplies { at, product, .. } => {
                let factors = FactorClasses::in_shared(&self.marks, &self.memory, product);
                self.started_products.insert((at.rank, at.warp), factors);
            }
            // The first run has ended, so it went on too.
            KernelEvent::BlockIsStuck { goes_on, .. } => **goes_on = true,
            KernelEvent::Traced { .. }
            | KernelEvent::Enters { .. }
            | KernelEvent::Branches { .. }
            | KernelEvent::Exits { .. }
            | KernelEvent::BlockEnds { .. }
            | KernelEvent::RequestsTexels { .. }
            | KernelEvent::Fences { .. }
            | KernelEvent::OrdersAsync { .. }
            | KernelEvent::Arrives { .. }
            | KernelEvent::BarrierOpens { .. }
            | KernelEvent::WarpgroupMeets { .. }
            | KernelEvent::ArrivesInCluster { .. }
            | KernelEvent::ClusterBarrierOpens
            | KernelEvent::LeavesClusterBarrier { .. }
            | KernelEvent::Collects { .. }
            | KernelEvent::Enqueued { .. } => {}
        }
    }

    fn end(self: Box<Self>) {
        self.tracer.has_lost_marks.fetch_or(self.marks.has_lost_some, Relaxed);
    }
}

impl TracedCluster<'_> {
    fn hook(&mut self, at: &At, id: HookId, shadows: &mut Shadows<'_>) {
        let given = &shadows.operands[1..];
        let answers = shadows.results();
        let (given, results) = given.split_at(given.len() - answers.len());
        let (shadows, values) = given.split_at(given.len() / 2);
        let marks = &mut self.marks;
        match self.tracer.hooks[id] {
            NonFiniteHook::Computes(operation) => {
                let computation =
                    Computation { at, operation, operands: OperandRange { shadows, values }, result: results[0] };
                computation.judge(marks, &mut answers[0]);
            }
            NonFiniteHook::Moves(op) => {
                for lane in at.lanes {
                    let of = |operands: &[Operand<'_>], position: usize| {
                        operands.get(position).map_or(0, |it| it.lane(lane))
                    };
                    let sources = [0, 1].map(|position| marks.bytes(of(shadows, position) as NonFiniteShadow));
                    let bytes = rules::moved(marks, op, [0, 1, 2].map(|position| of(values, position)), sources);
                    answers[0][lane] = marks.shadow(bytes);
                }
            }
            NonFiniteHook::Multiplies { product, is_in_registers } => {
                let started = self.started_products.remove(&(at.rank, at.warp)).filter(|_| !is_in_registers[1]);
                let operands = OperandRange { shadows, values };
                let multiplication = Multiplication { at, product, is_in_registers, operands, results };
                multiplication.judge(marks, started.unwrap_or_else(|| FactorClasses::none(&product)), answers);
            }
        }
    }

    fn request(&mut self, at: &At, request: &Request<'_>, shadows: &mut Shadows<'_>) {
        let offered = shadows.operands;
        if request.kind == AccessKind::Atomic {
            self.atomic_operands =
                offered.iter().map(|shadow| shadow.to_array().map(|it| it as NonFiniteShadow)).collect();
        }
        let is_on_chip = matches!(request.space, Space::Shared | Space::Local);
        if offered.is_empty() && (!is_on_chip || self.memory.is_empty()) {
            return;
        }
        for lane in at.lanes {
            for element in 0..usize::from(request.access.count) {
                if request.kind == AccessKind::Store {
                    let shadow = offered.get(element).map_or(0, |shadow| shadow.lane(lane) as NonFiniteShadow);
                    self.store(at, request, (lane, element), self.marks.bytes(shadow));
                    continue;
                }
                let loaded = self.load(at, request, (lane, element));
                if loaded != ByteMarks::default()
                    && let Some(answers) = shadows.results().get_mut(element)
                {
                    answers[lane] = self.marks.shadow(loaded);
                }
            }
        }
    }

    /// Lanes have taken turns, lowest first.
    fn updated(&mut self, at: &At, request: &Request<'_>, found: &[Operand<'_>], stored: Lanes) {
        let Some(atomic) = request.atomic.filter(|_| !request.access.is_mbarrier) else { return };
        let sum = operation::of_atomic(atomic).map(FloatOperation::Arith);
        if sum.is_none() && self.atomic_operands.is_empty() && self.memory.is_empty() {
            return;
        }
        // A compare-and-swap takes the expected elements first.
        let first_new = request.values.len() - found.len();
        for lane in stored {
            for (element, found) in found.iter().enumerate() {
                let shadow = self.atomic_operands.get(first_new + element).map_or(0, |shadows| shadows[lane]);
                let old = (found.lane(lane), &self.load(at, request, (lane, element)));
                let new = (request.values[first_new + element].lane(lane), &self.marks.bytes(shadow));
                let bytes = match (atomic, sum) {
                    (_, Some(operation)) => {
                        self.combined(at, lane, operation, request.access.element_bytes, [old, new])
                    }
                    (Atomic::Exchange | Atomic::CompareExchange, _) => *new.1,
                    // As when a float's maximum is taken by its bits.
                    (Atomic::Combine(op), _) => rules::moved(&self.marks, op, [old.0, new.0, 0], [*old.1, *new.1]),
                    _ => ByteMarks::default(),
                };
                self.store(at, request, (lane, element), bytes);
            }
        }
    }

    /// The marks of what an atomic on floats leaves in an element of so many bytes.
    fn combined(
        &mut self,
        at: &At,
        lane: usize,
        operation: FloatOperation,
        size: u8,
        operands: [(u64, &ByteMarks); 2],
    ) -> ByteMarks {
        let mut bytes = ByteMarks::default();
        let FloatOperation::Arith(op) = operation else { return bytes };
        let format = operation.format();
        for first_byte in (0..usize::from(size)).step_by(format.bits() as usize / 8) {
            let terms =
                operands.map(|operand| LaneOperand::read(&self.marks, operation.operands(), operand, first_byte));
            let [old, new] = operands.map(|(bits, _)| bits >> (8 * first_byte) & u64::MAX >> (64 - format.bits()));
            let step =
                FloatStep { site: at.user_site, thread: at.thread(lane), operation, result: op.eval([old, new, 0]) };
            bytes[first_byte + top_byte(format)] = step.judge(&mut self.marks, &terms);
        }
        bytes
    }

    fn load(&self, at: &At, request: &Request<'_>, (lane, element): (usize, usize)) -> ByteMarks {
        let mut bytes = ByteMarks::default();
        if let Some(place) = OnChipByte::of(request.space, at, lane, address_of(request, lane, element)) {
            self.memory.read(place, &mut bytes[..request.access.element_bytes.into()]);
        }
        bytes
    }

    fn store(&mut self, at: &At, request: &Request<'_>, (lane, element): (usize, usize), bytes: ByteMarks) {
        let address = address_of(request, lane, element);
        let size = usize::from(request.access.element_bytes);
        match OnChipByte::of(request.space, at, lane, address) {
            Some(place) => self.memory.write(place, &bytes[..size]),
            // What an atomic swaps in is most likely meant as a float still.
            None if request.kind == AccessKind::Atomic => self.arrive(at, lane, address, &bytes[..size]),
            None => self.arrive(at, lane, address, &bytes.map(|id| self.unless_integer(id))[..size]),
        }
    }

    fn unless_integer(&self, id: MarkId) -> MarkId {
        let is_integer = self.marks.get(id).is_some_and(|mark| mark.is_reinterpreted);
        if is_integer && self.tracer.allowances.has(Allowance::BitsOfAHalf) { 0 } else { id }
    }

    fn transfer(&mut self, at: &At, transfer: &AsyncTransfer<'_>) {
        if self.memory.is_empty() {
            return;
        }
        let mut marks = Vec::new();
        for piece in transfer.pieces {
            marks.clear();
            marks.resize(piece.bytes as usize, 0);
            if let Some(from) = piece.from.filter(|_| transfer.from == Some(Space::Shared)) {
                self.memory.read(OnChipByte::shared(from as u32), &mut marks);
            }
            match transfer.to {
                Space::Shared => self.memory.write(OnChipByte::shared(piece.to as u32), &marks),
                _ => self.arrive(at, at.lanes.first(), piece.to, &marks),
            }
        }
    }

    /// Bytes with these marks are written to global memory, from `address` on.
    fn arrive(&self, at: &At, lane: usize, address: u64, ids: &[MarkId]) {
        let scene = self.tracer.scene;
        for (offset, &id) in (0..).zip(ids) {
            let Some(mark) = self.marks.get(id).filter(|mark| rules::does_harm(mark)) else { continue };
            let origin = self.marks.origin(mark);
            let NonFiniteFindings { tally, lines } = &mut *lock(&self.tracer.findings);
            let line = *lines.entry(origin.site).or_insert_with(|| LineFindings::of(scene, origin.site));
            tally.add(line, 1, || {
                let bytes = u64::from(mark.bytes).min(offset + 1);
                let address = address + offset + 1 - bytes;
                let thread = at.thread(lane);
                let store = Touched { site: at.user_site, thread, space: Space::Global, address, bytes: bytes as u32 };
                wording::non_finite::finding(scene, origin, mark, store)
            });
        }
    }

    fn exchange(&mut self, collective: Collective, groups: &[At], operands: &[[u32; WARP]], shadows: &mut Shadows<'_>) {
        let offered = shadows.operands;
        let lanes = groups.iter().fold(Lanes::NONE, |lanes, group| lanes | group.lanes);
        match (collective, shadows.results()) {
            (Collective::Shuffle(mode), [answers]) => {
                for lane in lanes {
                    let source = mode.source(lane, operands[2][lane], operands[3][lane]).unwrap_or(lane);
                    answers[lane] = offered[0].lane(source) as NonFiniteShadow;
                }
            }
            (Collective::Tiles(tiles), answers) => self.move_tiles(tiles, offered, answers),
            _ => {}
        }
    }

    fn move_tiles(&mut self, tiles: TileMove, offered: &[Operand<'_>], answers: &mut [[NonFiniteShadow; WARP]]) {
        for (answers, sources) in answers.iter_mut().zip(sources_of_halves(tiles)) {
            for (answer, sources) in answers.iter_mut().zip(sources) {
                let mut bytes = ByteMarks::default();
                for (half, source) in bytes.chunks_mut(2).zip(sources) {
                    let Some(source) = source else { continue };
                    let shadow = offered[source.register].lane(source.lane) as NonFiniteShadow;
                    half.copy_from_slice(&self.marks.bytes(shadow)[2 * source.half..][..2]);
                }
                *answer = self.marks.shadow(bytes);
            }
        }
    }
}

fn address_of(request: &Request<'_>, lane: usize, element: usize) -> u64 {
    request.addresses[lane].wrapping_add(element as u64 * u64::from(request.access.element_bytes))
}
