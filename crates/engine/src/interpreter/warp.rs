//! The state of a warp between instructions.
//!
//! Lanes that part at a branch become *paths* on a stack. The top one runs until it reaches its rejoin point, where a
//! path below waits with all the lanes. That alone would starve a lane that holds a lock while its neighbours spin
//! for it, so a path that has to wait for something leaves the stack and becomes a *strand*, which is scheduled on
//! its own. Strands merge again when a barrier or a warp primitive releases them at the same place.

use std::hash::{Hash, Hasher};

use ir::{BarrierKind, Kernel, SiteId};
use smallvec::SmallVec;

use super::code::DecodedKernel;
use super::machine::{Machine, PhaseWait, Poll};
use super::memory::LocalRow;
use super::run::NUMBERED_BARRIERS;
use crate::protocol::{NOWHERE, SegmentId};
use crate::registers::{AlignedBytes, FrameBytes, Registers};
use crate::{Activity, Arrival, At, Lanes, Standing, Trail, WARP};

#[derive(Default)]
pub struct Warp {
    pub number: u32,
    /// The lanes that exist and have not ended.
    pub live: Lanes,
    /// Masks, words and doubles.
    files: [AlignedBytes; 3],
    local: Vec<LocalRow>,
    /// What most warps need is kept inline, since thousands may be resident and take turns.
    pub strands: SmallVec<[Strand; 1]>,
    pub pace: WarpProgress,
    /// Where the kernel's frame starts in each file, while the warp is whole.
    whole_files: [usize; 4],
}

/// While a warp that announces nothing is whole, this says where it is, and its one path is out of date.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum WarpProgress {
    /// The strands say it all.
    #[default]
    Strands,
    Whole(SegmentId),
    /// Whole, and waiting at a plain `__syncthreads`.
    Parked {
        at: SegmentId,
        next: SegmentId,
    },
}

#[derive(Clone, Default)]
pub struct Strand {
    pub state: StrandState,
    /// Empty once all its lanes have ended.
    pub paths: SmallVec<[WarpPath; 3]>,
    pub frames: SmallVec<[CallFrame; 1]>,
    scalars: AlignedBytes,
    /// The polls of the loop iteration under way, and those of the one before with the machine's count of effects.
    pub poll: Option<Poll>,
    pub last_poll: Option<(Poll, u64)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StrandState {
    #[default]
    Ready,
    /// A barrier counts whole warps, so lanes first wait for the rest of theirs.
    AtBarrier {
        barrier: u32,
        arrival: Arrival,
        votes: Lanes,
        is_counted: bool,
    },
    AtCollective {
        members: Lanes,
    },
    /// Lanes first wait for the rest of their warp here too.
    AtClusterBarrier {
        kind: BarrierKind,
        at: At,
    },
    /// At the head of a loop, until the phase of an `mbarrier` is over.
    Asleep(PhaseWait),
}

#[derive(Clone, Copy, Debug)]
pub struct WarpPath {
    /// Where the lanes go on, or the segment at whose end they wait.
    pub segment: SegmentId,
    pub lanes: Lanes,
    pub rejoin: SegmentId,
    /// The number of frames that it runs in.
    pub depth: u32,
    /// How long it has waited for the paths above, in weighted instructions.
    pub waited: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CallFrame {
    /// The segment that ends with the call.
    pub call: SegmentId,
    pub start: FrameBytes,
    pub end: FrameBytes,
    pub local_start: u32,
    pub local_end: u32,
}

impl Warp {
    /// Makes this a fresh warp at the kernel's start, keeping its allocations.
    #[inline]
    pub fn restart(&mut self, code: &DecodedKernel, number: u32, lanes: Lanes) {
        let kernel = &code.functions[Kernel::ENTRY];
        let path = WarpPath { segment: kernel.entry, lanes, rejoin: NOWHERE, depth: 1, waited: 0 };
        self.number = number;
        self.live = lanes;
        if let WarpProgress::Whole(segment) = &mut self.pace {
            *segment = kernel.entry;
            return;
        }
        self.pace = WarpProgress::Strands;
        self.strands.resize_with(1, Strand::default);
        let strand = &mut self.strands[0];
        strand.state = StrandState::Ready;
        strand.poll = None;
        strand.last_poll = None;
        strand.paths.clear();
        strand.paths.push(path);
        strand.frames.clear();
        let frame = CallFrame {
            call: NOWHERE,
            start: [0; 4],
            end: kernel.frame,
            local_start: 0,
            local_end: kernel.local_bytes,
        };
        self.push_frame(0, frame);
    }

    /// This may move the files, so registers must be fetched anew.
    pub fn push_frame(&mut self, strand: usize, frame: CallFrame) {
        let [scalars, others @ ..] = frame.end;
        self.strands[strand].frames.push(frame);
        self.strands[strand].scalars.reserve(scalars);
        self.files.iter_mut().zip(others).for_each(|(file, bytes)| file.reserve(bytes));
        self.reserve_local(frame.local_end);
    }

    pub fn clear_local_memory(&mut self) {
        self.local.fill([0; WARP]);
    }

    pub fn reserve_local(&mut self, bytes: u32) {
        let rows = bytes.div_ceil(4) as usize;
        if self.local.is_empty() && rows > 0 {
            // Fresh zeroed memory costs nothing until it is touched.
            self.local = vec![[0; WARP]; rows];
        } else if self.local.len() < rows {
            self.local.resize(rows, [0; WARP]);
        }
    }

    /// The registers of one of a strand's frames, good until a frame is pushed or the strand is dropped.
    #[inline(always)]
    pub fn registers(&mut self, machine: &mut Machine<'_>, strand: usize, depth: u32) -> Registers {
        let Strand { frames, scalars, .. } = &mut self.strands[strand];
        let [masks, words, doubles] = &mut self.files;
        let start = frames[depth as usize - 1].start;
        let scratch = machine.scratch.at(0);
        let invariant = machine.invariant;
        // SAFETY: `push_frame` made room for the frame's slots; the machine and the block did for the other two.
        unsafe {
            Registers::new([
                scalars.at(start[0]),
                masks.at(start[1]),
                words.at(start[2]),
                doubles.at(start[3]),
                scratch,
                invariant,
            ])
        }
    }

    /// Makes the warp whole if all its lanes stand together in the kernel's own frame, ready to run.
    /// Says whether it is whole and ready now.
    pub fn gather(&mut self, code: &DecodedKernel) -> bool {
        if self.pace == WarpProgress::Strands
            && let [Strand { state: StrandState::Ready, poll: None, paths, frames, scalars, .. }] =
                &mut self.strands[..]
            && let ([path], [frame]) = (&paths[..], &frames[..])
            && (path.rejoin, frame.local_end) == (NOWHERE, code.functions[Kernel::ENTRY].local_bytes)
        {
            let [masks, words, doubles] = &mut self.files;
            self.whole_files = [scalars, masks, words, doubles].map(|file| file.at(0).expose_provenance());
            self.pace = WarpProgress::Whole(path.segment);
        }
        matches!(self.pace, WarpProgress::Whole(_))
    }

    /// Brings a whole warp's path up to date.
    #[inline]
    pub fn scatter(&mut self, segment: SegmentId) {
        let path = self.strands[0].top_mut();
        path.segment = segment;
        path.lanes = self.live;
        self.pace = WarpProgress::Strands;
    }

    /// Like [`Warp::begin_turn`], for a whole warp.
    #[inline(always)]
    pub fn begin_whole_turn(&mut self, machine: &mut Machine<'_>, local_bytes: u32, turn: u32) -> u64 {
        let [scalars, masks, words, doubles] = self.whole_files;
        let file = std::ptr::with_exposed_provenance_mut;
        let files = [file(scalars), file(masks), file(words), file(doubles), machine.scratch.at(0), machine.invariant];
        // SAFETY: files and rows move only when a frame is pushed, for which the warp must be scattered.
        unsafe {
            machine.registers = Registers::new(files);
            machine.memory.attach_local(&mut self.local, local_bytes);
        }
        machine.select_warp(self.number);
        machine.select_lanes(self.live, self.live);
        machine.select_outermost_frame();
        machine.begin_turn(turn.into(), None, false)
    }

    /// Attaches a strand for `turn` instructions, and gives the count at which they end.
    #[inline(always)]
    pub fn begin_turn(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, strand: usize, turn: u32) -> u64 {
        self.attach(machine, code, strand);
        machine.begin_turn(turn.into(), self.strands[strand].poll, self.strands.len() > 1)
    }

    /// Points the machine at a strand's innermost frame.
    #[inline(always)]
    pub fn attach(&mut self, machine: &mut Machine<'_>, code: &DecodedKernel, strand: usize) {
        let frames = &self.strands[strand].frames;
        let frame = frames[frames.len() - 1];
        let depth = frames.len() as u32;
        machine.calls.clear();
        if depth > 1 {
            machine.calls.extend(self.strands[strand].calls(code, depth));
        }
        machine.frame_start = frame.local_start;
        machine.select_warp(self.number);
        machine.registers = self.registers(machine, strand, depth);
        // SAFETY: the rows move only when they grow, after which the machine is attached again.
        unsafe { machine.memory.attach_local(&mut self.local, frame.local_end) };
    }

    /// Leaves a strand with only the lanes of its top path. The lanes that waited below become a new, ready strand.
    #[inline]
    pub fn isolate(&mut self, index: usize) {
        let strand = &mut self.strands[index];
        let lanes = strand.top().lanes;
        let others = self.live - lanes;
        if strand.paths.iter().any(|path| !(path.lanes & others).is_empty()) {
            let mut rest = Strand { state: StrandState::Ready, poll: None, ..strand.clone() };
            rest.keep(others);
            strand.keep(lanes);
            self.strands.push(rest);
        }
    }

    /// Merges those strands of the just `released` lanes that are in the same state.
    #[inline]
    pub fn merge(&mut self, code: &DecodedKernel, released: Lanes) {
        if self.strands.len() > 1 {
            self.merge_several(code, released);
        }
    }

    fn merge_several(&mut self, code: &DecodedKernel, released: Lanes) {
        let mut merged: SmallVec<[Strand; 1]> = SmallVec::new();
        for mut strand in std::mem::take(&mut self.strands) {
            if (strand.top().lanes & released).is_empty() {
                self.strands.push(strand);
                continue;
            }
            strand.forget_rejoins();
            match merged.iter_mut().find(|other| other.agrees_with(&strand, code)) {
                Some(other) => other.paths.iter_mut().for_each(|path| path.lanes |= strand.top().lanes),
                None => merged.push(strand),
            }
        }
        self.strands.append(&mut merged);
    }

    /// Readies the strands whose phase is over. `shared` is the memory of the warp's block.
    pub fn wake(&mut self, shared: &[u8]) {
        for strand in &mut self.strands {
            if matches!(strand.state, StrandState::Asleep(wait) if wait.pending(shared).is_none()) {
                strand.state = StrandState::Ready;
                strand.last_poll = None;
            }
        }
    }

    /// Where all live lanes are. The warp `has_arrived` at its cluster's barrier, or has not.
    pub fn standings(
        &self,
        code: &DecodedKernel,
        block: u64,
        shared: &[u8],
        has_arrived: bool,
        standings: &mut Vec<Standing>,
    ) {
        if let WarpProgress::Whole(at) | WarpProgress::Parked { at, .. } = self.pace {
            let activity =
                if self.pace == WarpProgress::Whole(at) { Activity::Running } else { Activity::AtBarrier(0) };
            let trail = Trail(vec![code.segment(at).site]);
            return standings.push(Standing { block, warp: self.number, lanes: self.live, trail, activity });
        }
        let at_collective =
            self.strands.iter().filter(|strand| matches!(strand.state, StrandState::AtCollective { .. }));
        let collected = at_collective.fold(Lanes::NONE, |lanes, strand| lanes | strand.top().lanes);
        for strand in &self.strands {
            let mut rest = self.live;
            for (from_top, path) in strand.paths.iter().rev().enumerate() {
                let lanes = path.lanes & rest;
                rest -= lanes;
                let site = code.segment(path.segment).site;
                let (activity, site) = match (strand.state, strand.last_poll) {
                    _ if from_top > 0 => (Activity::Rejoining, site),
                    (StrandState::AtBarrier { barrier: NUMBERED_BARRIERS.., .. }, _) => (Activity::AtWarpgroup, site),
                    (StrandState::AtBarrier { barrier, .. }, _) => (Activity::AtBarrier(barrier), site),
                    (StrandState::AtCollective { members }, _) => {
                        (Activity::AtCollective { missing: (members & self.live) - collected }, site)
                    }
                    (StrandState::AtClusterBarrier { .. }, _) => (Activity::AtClusterBarrier { has_arrived }, site),
                    (StrandState::Ready | StrandState::Asleep(_), Some((poll, _))) => {
                        (poll.activity(shared), poll.site)
                    }
                    (StrandState::Ready | StrandState::Asleep(_), None) => (Activity::Running, site),
                };
                let trail = Trail([site].into_iter().chain(strand.calls(code, path.depth).rev()).collect());
                standings.extend((!lanes.is_empty()).then_some(Standing {
                    block,
                    warp: self.number,
                    lanes,
                    trail,
                    activity,
                }));
            }
        }
    }

    /// Hashes all that decides what the warp does next.
    pub fn fingerprint(&self, hasher: &mut impl Hasher) {
        self.files.iter().for_each(|file| hasher.write(file.bytes()));
        (&self.local, self.pace).hash(hasher);
        for strand in &self.strands {
            hasher.write(strand.scalars.bytes());
            (std::mem::discriminant(&strand.state), &strand.frames).hash(hasher);
            strand.paths.iter().for_each(|path| (path.segment, path.lanes).hash(hasher));
        }
    }
}

impl Strand {
    #[inline]
    pub fn top(&self) -> &WarpPath {
        &self.paths[self.paths.len() - 1]
    }

    #[inline]
    pub fn top_mut(&mut self) -> &mut WarpPath {
        let last = self.paths.len() - 1;
        &mut self.paths[last]
    }

    /// The sites of the calls that lead to a frame, outermost first. Every call and return lists them, so of a deep
    /// recursion only the two ends are given.
    pub fn calls<'a>(&'a self, code: &'a DecodedKernel, depth: u32) -> impl DoubleEndedIterator<Item = SiteId> + 'a {
        const AT_EACH_END: usize = 32;
        let frames = &self.frames[1..depth as usize];
        let (outer, rest) = frames.split_at(frames.len().min(AT_EACH_END));
        let inner = &rest[rest.len().saturating_sub(AT_EACH_END)..];
        outer.iter().chain(inner).map(|frame| code.segment(frame.call).site)
    }

    fn keep(&mut self, lanes: Lanes) {
        self.paths.iter_mut().for_each(|path| (path.lanes, path.waited) = (path.lanes & lanes, 0));
        self.paths.retain(|path| !path.lanes.is_empty());
        self.frames.truncate(self.top().depth as usize);
    }

    /// With all lanes in the top path there is nobody to rejoin: only the places that calls return to matter.
    fn forget_rejoins(&mut self) {
        let lanes = self.top().lanes;
        self.paths.retain(|path| !(path.lanes & lanes).is_empty());
        self.paths.reverse();
        self.paths.dedup_by_key(|path| path.depth);
        self.paths.reverse();
        self.paths.iter_mut().for_each(|path| (path.lanes, path.rejoin) = (lanes, NOWHERE));
    }

    /// Both must have one path per frame.
    fn agrees_with(&self, other: &Strand, code: &DecodedKernel) -> bool {
        let agree_at = |((own, theirs), frame): ((&WarpPath, &WarpPath), &CallFrame)| {
            let scalar =
                |strand: &Strand, offset| strand.scalars.bytes()[frame.start[0] + offset..].first_chunk::<8>().copied();
            let mut live = code.segment(own.segment).live_scalars.iter().map(|slot| slot.offset() as usize);
            own.segment == theirs.segment && live.all(|offset| scalar(self, offset) == scalar(other, offset))
        };
        self.frames == other.frames && self.paths.iter().zip(&other.paths).zip(&self.frames).all(agree_at)
    }
}
