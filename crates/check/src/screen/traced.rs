//! The screen that reads a trace. It is for kernels that the [survey](super::survey) has found simple.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::{
    ClusterObserver, KernelEvent, Lanes, Launch, Observer, PointId, PointKind, Records, Schedule, TracePoint,
    TraceRecord,
};
use engine::{Screen, WARP, vectorised};
use ir::{Collective, LocalId, SharedLayout, Space};

use super::global::{self, BlockState, GlobalScreen};
use super::on_chip::{self, LocalMemory, SharedMemory};
use super::parts::Parts;
use super::seats::{Seated, Seats};
use super::survey::OnChipSurvey;
use super::territory::{AllClaims, Territory};
use super::{Doubt, ScreenResult, require};
use crate::kernel::IntendedObject;
use crate::non_finite::watch::NonFiniteAlarm;

/// Nothing here waits but at a barrier, so turns only serve to look up now and then.
pub const SCHEDULE: Schedule = Schedule { turn: 1 << 16, is_traced: true, ..Schedule::SEQUENTIAL };

pub struct TracedScreen<'a> {
    survey: &'a OnChipSurvey,
    territory: &'a Territory<'a>,
    layout: &'a SharedLayout,
    alarm: &'a NonFiniteAlarm,
    warps: u32,
    readers: Seats<TraceReader<'a>>,
    has_doubts: AtomicBool,
}

/// One CPU thread's, for one block after the other.
struct TraceReader<'a> {
    /// By point.
    actions: Vec<PointAction>,
    global: GlobalScreen<'a>,
    block: BlockState,
    shared: SharedMemory<'a>,
    local: LocalMemory,
    /// The barrier that threads wait at, and by warp who they are.
    barrier: Option<PointId>,
    arrived: [Lanes; WARP],
}

#[repr(u8)]
enum PointAction {
    Global(global::GlobalAccess),
    Shared(on_chip::OnChipAccess),
    Local(on_chip::OnChipAccess),
    /// What to do in global, shared and local memory.
    Generic(Box<[PointAction; 3]>),
    Begin(LocalId),
    Arrive,
    SynchroniseWarp,
    Doubt,
}

impl<'a> TracedScreen<'a> {
    pub fn new(
        survey: &'a OnChipSurvey,
        territory: &'a Territory<'a>,
        layout: &'a SharedLayout,
        launch: &Launch<'_>,
        alarm: &'a NonFiniteAlarm,
    ) -> Self {
        let readers = Seats::new(launch.cpu_threads);
        TracedScreen {
            survey,
            territory,
            layout,
            alarm,
            warps: launch.block_warps(),
            readers,
            has_doubts: AtomicBool::new(false),
        }
    }

    pub fn into_claims(self) -> AllClaims {
        AllClaims::of(self.readers.into_all().map(|reader| reader.global.with_unfinished([reader.block])))
    }

    fn reader(&self) -> TraceReader<'a> {
        TraceReader {
            actions: Vec::new(),
            global: GlobalScreen::new(self.territory),
            block: BlockState::default(),
            shared: SharedMemory::new(self.layout, self.survey.shared_granule),
            local: LocalMemory::new(self.survey.frame_bytes, self.warps, self.survey.local_granule),
            barrier: None,
            arrived: [Lanes::NONE; WARP],
        }
    }

    fn action(&self, point: &TracePoint) -> PointAction {
        match point.kind {
            PointKind::Access { access, .. } => self.access_in(access.space, point),
            PointKind::Allocate(id) => PointAction::Begin(id),
            PointKind::Barrier(_) => PointAction::Arrive,
            PointKind::Collective(Collective::Sync) => PointAction::SynchroniseWarp,
            // There is a record of the others only if some lanes are absent or unnamed.
            PointKind::Collective(_) | PointKind::Enters { .. } | PointKind::Branch => PointAction::Doubt,
        }
    }

    fn access_in(&self, space: Space, point: &TracePoint) -> PointAction {
        let PointKind::Access { kind, ref access, .. } = point.kind else { return PointAction::Doubt };
        let pointer = |extent| on_chip::OnChipAccess { kind, parts: Parts::of(access), extent };
        match (space, self.survey.intended[point.site]) {
            (Space::Generic, _) => PointAction::Generic(Box::new(
                [Space::Global, Space::Shared, Space::Local].map(|it| self.access_in(it, point)),
            )),
            (Space::Shared, Some(IntendedObject::Shared(id))) => {
                PointAction::Shared(pointer(Some(self.layout.variables[id].clone())))
            }
            (Space::Shared, _) => PointAction::Shared(pointer(None)),
            (Space::Local, Some(IntendedObject::Local(number))) => {
                PointAction::Local(pointer(Some(self.survey.locals[LocalId::new(number)].variable.clone())))
            }
            (Space::Local, _) => PointAction::Local(pointer(None)),
            _ => global::GlobalAccess::of_access(point.site, kind, access)
                .map_or(PointAction::Doubt, PointAction::Global),
        }
    }
}

impl Observer for TracedScreen<'_> {
    fn begin(&mut self, _: &ir::Kernel, _: &Launch<'_>, _: &SharedLayout) -> Schedule {
        SCHEDULE
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        let mut reader = self.readers.take(seat as usize, || self.reader());
        reader.block_begins(blocks[0]);
        Box::new(TracedBlock { screen: self, reader })
    }
}

impl Screen for TracedScreen<'_> {
    fn has_doubts(&self) -> bool {
        self.has_doubts.load(Relaxed)
    }
}

struct TracedBlock<'s, 'a> {
    screen: &'s TracedScreen<'a>,
    reader: Seated<'s, TraceReader<'a>>,
}

impl TracedBlock<'_, '_> {
    fn note(&self, verdict: ScreenResult) {
        if verdict.is_err() {
            self.screen.has_doubts.store(true, Relaxed);
        }
    }
}

impl ClusterObserver for TracedBlock<'_, '_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        let verdict = match event {
            KernelEvent::Traced { records, .. } => self.reader.read(self.screen, *records),
            KernelEvent::RequestsTexels { at, request, .. } if at.site == at.user_site => {
                self.reader.global.texels(at.site, request)
            }
            // A fence could only add to the order that is known.
            KernelEvent::BlockEnds { .. } | KernelEvent::Fences { .. } => Ok(()),
            KernelEvent::Hook { .. } => require(self.screen.alarm.hears(event)),
            // Whatever else there is, or may come to be.
            _ => Err(Doubt),
        };
        self.note(verdict);
    }

    fn end(mut self: Box<Self>) {
        let TraceReader { global, block, .. } = &mut *self.reader;
        let verdict = global.block_ends(block);
        self.note(verdict);
    }
}

impl<'a> TraceReader<'a> {
    fn block_begins(&mut self, number: u64) {
        self.global.cluster = number;
        self.make_time();
        self.block.timeline.block_begins();
        self.local.block_begins();
        if self.barrier.take().is_some() {
            self.arrived = [Lanes::NONE; WARP];
        }
    }

    #[inline(always)]
    fn make_time(&mut self) {
        let BlockState { timeline, ledger } = &mut self.block;
        if timeline.has_run_out() {
            timeline.rewind(self.shared.cells.iter_mut().chain(ledger.cells()));
        }
    }

    fn read(&mut self, screen: &TracedScreen<'a>, records: Records<'_>) -> ScreenResult {
        if self.actions.is_empty() {
            self.actions.extend(records.points.iter().map(|point| screen.action(point)));
        }
        vectorised(
            #[inline(always)]
            || {
                for record in records {
                    self.follow(screen, &record)?;
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn follow(&mut self, screen: &TracedScreen<'a>, record: &TraceRecord<'_>) -> ScreenResult {
        let warp = record.warp as usize % WARP;
        if !(self.arrived[warp] & record.lanes).is_empty() {
            self.make_time();
            self.block.timeline.barrier_opens(&self.arrived);
            self.arrived = [Lanes::NONE; WARP];
            self.barrier = None;
        }
        // A table of jumps would cost more than most of these.
        match &mut self.actions[record.id as usize] {
            PointAction::Global(pointer) => {
                self.global.access(pointer, &mut self.block, record.warp, record.lanes, record.values)
            }
            PointAction::Shared(pointer) => self.shared.access(pointer, &mut self.block.timeline, record),
            PointAction::Arrive => {
                self.arrived[warp] |= record.lanes;
                require(*self.barrier.get_or_insert(record.id) == record.id)
            }
            _ => self.follow_the_rest(screen, *record),
        }
    }

    #[inline(never)]
    fn follow_the_rest(&mut self, screen: &TracedScreen<'a>, record: TraceRecord<'_>) -> ScreenResult {
        let record = &record;
        let mut action = &mut self.actions[record.id as usize];
        if let PointAction::Generic(by_space) = action {
            action = &mut by_space[common_space(record)?];
        }
        match action {
            PointAction::Global(pointer) => {
                self.global.access(pointer, &mut self.block, record.warp, record.lanes, record.values)
            }
            PointAction::Shared(pointer) => self.shared.access(pointer, &mut self.block.timeline, record),
            PointAction::Local(pointer) => self.local.access(pointer, record),
            &mut PointAction::Begin(id) => {
                let object = &screen.survey.locals[id];
                self.local.object_begins(record, &object.whole, &object.variable);
                Ok(())
            }
            PointAction::SynchroniseWarp => {
                let names_all = record.values.spacing == 0 && record.values.heads == [u64::from(Lanes::ALL.0)];
                require(record.lanes == Lanes::ALL && names_all)?;
                self.make_time();
                self.block.timeline.warp_synchronises(record.warp);
                Ok(())
            }
            PointAction::Generic(_) | PointAction::Arrive | PointAction::Doubt => Err(Doubt),
        }
    }
}

/// The position in [`PointAction::Generic`] of the space that all lanes point into.
#[inline(always)]
fn common_space(record: &TraceRecord<'_>) -> Result<usize, Doubt> {
    let addresses = record.values.to_array();
    let first = addresses[record.lanes.first()];
    let is_alike = || (record.lanes - Lanes::matching(|lane| addresses[lane] >> 32 == first >> 32)).is_empty();
    match Space::of_window(first) {
        // A lane that points elsewhere is in no allocation.
        None => Ok(0),
        Some(Space::Shared) if is_alike() => Ok(1),
        Some(Space::Local) if is_alike() => Ok(2),
        Some(_) => Err(Doubt),
    }
}
