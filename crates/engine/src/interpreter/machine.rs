//! What a step can see: the running lanes, their registers and memory, and the launch around them.

use ir::cluster::offset_of;
use ir::mbarrier::MbarrierCounts;
use ir::{SharedLayout, SiteId};

use super::code::{DecodedKernel, Events};
use super::memory::MemorySpaces;
use super::texture_unit::TextureUnit;
use crate::journal::Journal;
use crate::protocol::Handover;
use crate::registers::{AlignedBytes, Registers};
use crate::trace::TraceBuffer;
use crate::waiting::PolledWords;
use crate::{Activity, At, ClusterObserver, DeviceServices, Dim, Fault, FaultKind, KernelEvent, Lanes, Launch};
use crate::{LaneRows, PointId, Thread, Trail, WARP};

/// The device clock is not a measurement. It only has to advance, the same way on every run.
const CYCLES_PER_INSTRUCTION: u64 = 4;

pub fn cycles_of(instructions: u64) -> u64 {
    instructions * CYCLES_PER_INSTRUCTION
}

/// All that the CPU threads of a launch share.
pub struct Grid<'a> {
    pub kernel: &'a ir::Kernel,
    pub launch: &'a Launch<'a>,
    pub shared_layout: SharedLayout,
    pub device: &'a dyn DeviceServices,
    /// For each warp of a block and each axis, the lanes' thread indices.
    pub thread_indices: Vec<[[u32; WARP]; 3]>,
}

impl<'a> Grid<'a> {
    pub fn new(
        kernel: &'a ir::Kernel,
        launch: &'a Launch<'a>,
        shared: SharedLayout,
        device: &'a dyn DeviceServices,
    ) -> Self {
        let mut thread_indices = vec![[[0; WARP]; 3]; launch.block_warps() as usize];
        let [width, height, depth] = launch.block;
        let rows = (0..depth).flat_map(|z| (0..height).map(move |y| (y, z)));
        for (thread, index) in rows.flat_map(|(y, z)| (0..width).map(move |x| [x, y, z])).enumerate() {
            for (lanes, coordinate) in thread_indices[thread / WARP].iter_mut().zip(index) {
                lanes[thread % WARP] = coordinate;
            }
        }
        Grid { kernel, launch, shared_layout: shared, device, thread_indices }
    }
}

/// Strong reads since the top of a loop. An iteration that repeats the last one's signature is only waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Poll {
    pub signature: u64,
    pub site: SiteId,
    /// If the last of them was the test of an `mbarrier`.
    pub wait: Option<PhaseWait>,
}

impl Poll {
    pub fn activity(self, shared: &[u8]) -> Activity {
        let stuck =
            |wait: PhaseWait| Some(Activity::AtMbarrier { address: wait.address, counts: wait.pending(shared)? });
        self.wait.and_then(stuck).unwrap_or(Activity::Polling)
    }
}

/// A test that has found a phase still under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PhaseWait {
    pub address: u32,
    pub parity: u32,
    /// The lanes that will do nothing but repeat it, until it is over.
    pub sleepers: Option<Lanes>,
}

impl PhaseWait {
    /// What the object holds now, if the phase is still under way. `shared` is the memory of the block that waits.
    pub fn pending(self, shared: &[u8]) -> Option<MbarrierCounts> {
        let word = shared.get(offset_of(self.address) as usize..)?.first_chunk()?;
        Some(MbarrierCounts::of(u64::from_le_bytes(*word))).filter(|counts| counts.parity == self.parity)
    }
}

/// One CPU thread's interpreter. Steps and machine code read its fields; those that go together are set together, by
/// the `select_` functions and [`Machine::begin_turn`].
pub struct Machine<'a> {
    pub registers: Registers,
    pub active: Lanes,
    /// The warp's lanes that have not ended.
    pub live: Lanes,
    /// The active lanes, if the warp has others whose registers a write must spare.
    pub only: Option<Lanes>,
    /// Whether the warp has other strands, whose lanes may stand anywhere.
    pub has_other_strands: bool,
    pub memory: MemorySpaces<'a>,
    pub grid: &'a Grid<'a>,
    /// That of the running cluster.
    pub observer: Option<Box<dyn ClusterObserver + 'a>>,
    pub is_traced: bool,
    /// See [`Schedule`](crate::Schedule).
    pub turns_per_slice: u64,
    pub clears_blocks: bool,
    pub trace: TraceBuffer,
    /// Only in an [attempt](crate::speculation).
    pub journal: Option<Journal<'a>>,
    pub scratch: AlignedBytes,
    /// The running block's invariant file.
    pub invariant: *mut u8,
    pub textures: TextureUnit,

    pub block: u64,
    /// Set only for the block's prologue, where all that reads it stands.
    pub block_index: Dim,
    pub rank: u32,
    pub seat: u32,
    pub warp: u32,
    pub thread_indices: &'a [[u32; WARP]; 3],
    /// The calls under way, outermost first.
    pub calls: Vec<SiteId>,
    /// Where the running function's frame starts in local memory.
    pub frame_start: u32,

    /// Warp instructions so far.
    pub executed: u64,
    /// Once `executed` is here, lanes stop at the next head of a loop: the end of their turn, or 0 after a poll.
    pub loop_limit: u64,
    /// What that was before the poll.
    limit_before_poll: u64,
    /// The running block's clock, less what `executed` accounts for.
    clock_offset: u64,
    pub clock_reads: u64,
    /// Counts what other blocks or the host could notice: global stores, atomics that change something, services.
    pub effects: u64,
    pub poll: Option<Poll>,
    pub(crate) rereads: PolledWords,
    /// The lanes for which the last atomic stored.
    pub stored: Lanes,
    /// Where an observer leaves the shadows of an instruction's results. All zeros between two instructions.
    pub result_shadows: Vec<[u32; WARP]>,
    pub handover: Handover,
}

impl<'a> Machine<'a> {
    pub fn new(grid: &'a Grid<'a>, code: &DecodedKernel) -> Machine<'a> {
        let mut scratch = AlignedBytes::default();
        scratch.reserve(code.scratch_bytes);
        Machine {
            // SAFETY: whatever runs a step attaches a warp or a block first, which replaces these.
            registers: unsafe { Registers::new([std::ptr::null_mut(); 6]) },
            active: Lanes::ALL,
            live: Lanes::ALL,
            only: None,
            has_other_strands: false,
            memory: MemorySpaces::new(grid.device, grid.launch.parameters, code.memos),
            grid,
            observer: None,
            is_traced: code.events == Events::Traced,
            turns_per_slice: 1,
            clears_blocks: false,
            trace: TraceBuffer::new(code.points.clone(), code.most_records),
            journal: None,
            scratch,
            invariant: std::ptr::null_mut(),
            textures: TextureUnit::default(),
            block: 0,
            block_index: [0; 3],
            rank: 0,
            seat: 0,
            warp: 0,
            thread_indices: &[[0; WARP]; 3],
            calls: Vec::new(),
            frame_start: 0,
            executed: 0,
            loop_limit: 0,
            limit_before_poll: 0,
            clock_offset: 0,
            clock_reads: 0,
            effects: 0,
            poll: None,
            rereads: PolledWords::default(),
            stored: Lanes::NONE,
            result_shadows: Vec::new(),
            handover: Handover::default(),
        }
    }

    #[inline(always)]
    pub fn select_warp(&mut self, number: u32) {
        self.warp = number;
        self.thread_indices = &self.grid.thread_indices[number as usize];
    }

    #[inline(always)]
    pub fn select_lanes(&mut self, active: Lanes, live: Lanes) {
        self.active = active;
        self.live = live;
        self.only = (active != live).then_some(active);
    }

    /// For lanes that are in the kernel's own function.
    #[inline(always)]
    pub fn select_outermost_frame(&mut self) {
        self.calls.clear();
        self.frame_start = 0;
    }

    /// Gives the count of instructions at which the turn ends.
    #[inline(always)]
    pub fn begin_turn(&mut self, instructions: u64, poll: Option<Poll>, has_other_strands: bool) -> u64 {
        let turn_end = self.executed + instructions;
        self.poll = poll;
        self.has_other_strands = has_other_strands;
        self.loop_limit = if poll.is_some() { 0 } else { turn_end };
        turn_end
    }

    /// Cycles since the running block began.
    pub fn cycles(&self) -> u64 {
        self.clock_offset.wrapping_add(self.executed * CYCLES_PER_INSTRUCTION)
    }

    pub fn set_cycles(&mut self, cycles: u64) {
        self.clock_offset = cycles.wrapping_sub(self.executed * CYCLES_PER_INSTRUCTION);
    }

    #[inline]
    pub fn note_poll(&mut self, site: SiteId, address: u64, value: u64) {
        let earlier = self.poll.map_or(0, |poll| poll.signature);
        let signature = (earlier.rotate_left(5) ^ address ^ value.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.poll = Some(Poll { signature, site, wait: None });
        self.limit_before_poll = self.turn_end();
        self.loop_limit = 0;
    }

    /// Of a turn that began without a poll under way.
    #[inline]
    pub fn turn_end(&self) -> u64 {
        if self.loop_limit == 0 { self.limit_before_poll } else { self.loop_limit }
    }

    pub fn note_failed_wait(&mut self, site: SiteId, wait: PhaseWait) {
        self.note_poll(site, wait.address.into(), wait.parity.into());
        self.poll = self.poll.map(|poll| Poll { wait: Some(wait), ..poll });
    }

    pub fn thread(&self, lane: usize) -> Thread {
        Thread { block: self.block, thread: self.warp * WARP as u32 + lane as u32 }
    }

    pub fn trail(&self, site: SiteId) -> Trail {
        Trail([site].into_iter().chain(self.calls.iter().rev().copied()).collect())
    }

    #[cold]
    pub fn fault(&self, kind: FaultKind, lane: usize, site: SiteId) -> Box<Fault> {
        Box::new(Fault { kind, thread: self.thread(lane), trail: self.trail(site) })
    }

    #[inline]
    pub fn at(&self, site: SiteId) -> At {
        let user_site = if self.calls.is_empty() { site } else { self.user_site(site, self.calls.iter().copied()) };
        At { block: self.block, rank: self.rank, seat: self.seat, warp: self.warp, lanes: self.active, site, user_site }
    }

    /// `calls` go from the outermost to the innermost.
    pub fn user_site(&self, site: SiteId, calls: impl DoubleEndedIterator<Item = SiteId>) -> SiteId {
        let sites = &self.grid.kernel.sites;
        let mut trail = calls.chain([site]);
        match trail.rfind(|&site| sites.user_place(site).is_some()) {
            Some(users) if sites.follows_calls => sites.reached_by(users, trail),
            users => users.unwrap_or(site),
        }
    }

    /// Sends an event, if anyone listens.
    #[inline]
    pub fn announce(&mut self, mut event: KernelEvent<'_, '_>) {
        if self.is_traced && event.is_left_to_the_trace() {
            return;
        }
        self.flush_trace();
        if let Some(observer) = &mut self.observer {
            observer.hear(&mut event);
        }
    }

    /// Of the active lanes.
    #[inline(always)]
    pub fn record(&mut self, point: PointId, values: LaneRows<'_>) {
        if self.trace.is_full() {
            self.flush_trace();
        }
        self.trace.push(point, self.warp, self.active, values);
    }

    /// Must come before any other event, and before another block runs.
    #[inline(always)]
    pub fn flush_trace(&mut self) {
        if self.trace.is_empty() {
            return;
        }
        if let Some(observer) = &mut self.observer {
            let records = self.trace.records();
            observer.hear(&mut KernelEvent::Traced { block: self.block, rank: self.rank, seat: self.seat, records });
        }
        self.trace.clear();
    }
}
