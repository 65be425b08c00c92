//! The device and the observer of a replay. Nothing that it does reaches the program.

use std::sync::{Arc, Mutex};

use engine::{
    At, ClusterObserver, DeviceServices, KernelEvent, Lanes, Observer, OnChip, Region, Request, RuntimeReply, Schedule,
};
use engine::{Texture, Thread, Trail, each_lane};
use gpu::sync::lock;
use ir::cluster::{offset_of, rank_of};
use ir::probes::ProbeKind;
use ir::{Collective, RuntimeCall, SharedLayout, Space};
use remote::Folder;
use rustc_hash::FxHashMap;

use super::vetoes::vetoes;
use super::{Happening, Moment, ReplayEnding, ReplayLimit, Seeker};
use crate::memory::ReplayMemory;
use crate::state::DebuggedBlock;
use crate::view::{DebuggedLaunch, Now};

const NOTHING: OnChip<'static> = OnChip { shared: &[], local: &[] };

pub struct ReplayRun<'a, 's> {
    pub memory: &'a mut ReplayMemory,
    seeker: &'a mut Seeker<'s>,
    limit: ReplayLimit,
    next_cluster: u64,
    resident: u32,
    tick: u64,
    instructions: u64,
    /// What that was when the epoch began.
    instructions_before: u64,
    /// How many blocks of the heap each thread has asked for.
    allocations: FxHashMap<Thread, u32>,
    /// The engine takes a while to stop. From now on it is not heard, and may touch no memory.
    pub ending: Option<ReplayEnding>,
}

impl<'a, 's> ReplayRun<'a, 's> {
    pub fn new(memory: &'a mut ReplayMemory, limit: ReplayLimit, seeker: &'a mut Seeker<'s>) -> Self {
        ReplayRun {
            next_cluster: memory.checkpoint,
            memory,
            seeker,
            limit,
            resident: 0,
            tick: 0,
            instructions: 0,
            instructions_before: 0,
            allocations: FxHashMap::default(),
            ending: None,
        }
    }

    fn begin_cluster(&mut self, cluster: u64) {
        if self.resident == 0 && cluster > self.memory.checkpoint {
            if let ReplayLimit::Epoch = self.limit {
                self.ending = Some(ReplayEnding::Next(cluster));
                return;
            }
            self.memory.commit(cluster);
            self.tick = 0;
            self.instructions_before = self.instructions;
        }
        self.resident += 1;
        if matches!(self.limit, ReplayLimit::Cluster(wanted) if wanted == cluster) {
            self.ending = Some(ReplayEnding::Stopped);
        }
    }
}

#[derive(Clone, Copy)]
pub struct ReplayListener<'r, 'a, 's> {
    pub subject: &'r DebuggedLaunch,
    pub folder: &'r Folder,
    pub run: &'r Mutex<ReplayRun<'a, 's>>,
}

impl DeviceServices for ReplayListener<'_, '_, '_> {
    fn region(&self, address: u64) -> Option<Region> {
        // SAFETY: the memory outlives the run, whose one CPU thread calls it only between two accesses.
        unsafe { lock(self.run).memory.region(address) }
    }

    fn texture(&self, handle: u64) -> Option<Arc<dyn Texture>> {
        // A write to a surface cannot be vetoed.
        self.subject.kept.texture(handle).filter(|_| lock(self.run).ending.is_none())
    }

    fn print(&self, _: &[u8]) {}

    fn allocate(&self, bytes: u64, thread: Thread, _: &Trail) -> u64 {
        let run = &mut *lock(self.run);
        let count = run.allocations.entry(thread).or_default();
        *count += 1;
        run.memory.allocate(bytes, thread, *count).unwrap_or(0)
    }

    fn free(&self, _: u64, _: Thread, _: &Trail) -> bool {
        true
    }

    /// What a kernel enqueues runs after it, so a replay can do without.
    fn call_runtime(
        &self,
        call: RuntimeCall,
        arguments: &[u64],
        thread: Thread,
        trail: &Trail,
    ) -> Option<RuntimeReply> {
        use RuntimeCall::*;
        const PARAMETER_BYTES: u64 = 32 << 10;
        let nobody = Thread { block: u64::MAX, thread: 0 };
        match call {
            GetParameterBuffer | GetParameterBufferV2 => {
                Some(RuntimeReply::of(&[lock(self.run).memory.allocate(PARAMETER_BYTES, nobody, 0)?]))
            }
            Malloc => Some(RuntimeReply::of(&[0, self.allocate(*arguments.last()?, thread, trail)])),
            Free | GetLastError | PeekAtLastError => Some(RuntimeReply::default()),
            StreamCreate | StreamDestroy | StreamWaitEvent | EventCreate | EventRecord | EventDestroy => {
                Some(RuntimeReply::default())
            }
            _ => call.enqueues().then(RuntimeReply::default),
        }
    }

    fn proceed(&self, instructions: u64) -> bool {
        let run = &mut *lock(self.run);
        run.instructions += instructions;
        let in_epoch = run.instructions - run.instructions_before;
        let is_spent =
            matches!(run.limit, ReplayLimit::Instructions(all, each) if run.instructions >= all || in_epoch >= each);
        if run.ending.is_none() && (is_spent || self.folder.take_interrupt()) {
            run.ending = Some(ReplayEnding::Interrupted(Moment { epoch: run.memory.checkpoint, tick: in_epoch }));
        }
        run.ending.is_none()
    }
}

impl Observer for ReplayListener<'_, '_, '_> {
    fn begin(&mut self, _: &ir::Kernel, _: &engine::Launch<'_>, _: &SharedLayout) -> Schedule {
        Schedule { resumes_at: Some(lock(self.run).next_cluster), ..Schedule::SEQUENTIAL }
    }

    fn cluster_begins(&self, blocks: &[u64], _: u32) -> Box<dyn ClusterObserver + '_> {
        let run = &mut *lock(self.run);
        let number = run.next_cluster;
        run.next_cluster += 1;
        if run.ending.is_none() {
            run.begin_cluster(number);
        }
        let is_written = vec![false; self.subject.shared.bytes as usize];
        let block = |(rank, &number)| DebuggedBlock {
            number,
            rank,
            is_written: is_written.clone(),
            ..DebuggedBlock::default()
        };
        Box::new(ClusterListener { listener: *self, number, blocks: (0..).zip(blocks).map(block).collect() })
    }
}

struct ClusterListener<'r, 'a, 's> {
    listener: ReplayListener<'r, 'a, 's>,
    number: u64,
    blocks: Vec<DebuggedBlock>,
}

impl ClusterObserver for ClusterListener<'_, '_, '_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        let subject = self.listener.subject;
        let run = &mut *lock(self.listener.run);
        match event {
            KernelEvent::Hook { at, id, shadows, memory } if run.ending.is_none() => {
                let probe = &subject.code.probes.points[*id];
                let values = &shadows.operands[shadows.operands.len() - probe.writes.len()..];
                let progress = self.warp(at).pass(&subject.code, *id, at.lanes, run.tick + 1, values);
                self.tell(run, at, *memory, &Happening::Probe(*id, progress));
                if probe.kind == ProbeKind::Leave {
                    self.warp(at).leave(at.lanes);
                }
            }
            KernelEvent::Requests { at, request, vetoed, .. } => **vetoed = self.request(run, at, request),
            KernelEvent::RequestsTexels { at, request, .. } => {
                request.each_request(|lanes, request| _ = self.request(run, &At { lanes, ..**at }, request));
            }
            KernelEvent::Transfers { at, transfer, vetoed } => {
                **vetoed = !self.access(run, at, &Happening::Transfer(transfer))
            }
            KernelEvent::Collects { collective: Collective::Shuffle(shuffle), groups, operands, .. } => {
                let source = |lane| shuffle.source(lane, operands[2][lane], operands[3][lane]).unwrap_or(lane);
                groups.iter().for_each(|at| self.tell(run, at, NOTHING, &Happening::Shuffle(&each_lane(source))));
            }
            KernelEvent::Arrives { arrival, .. } if arrival.waits => {
                self.warp(&arrival.at).at_barrier |= arrival.at.lanes
            }
            KernelEvent::BarrierOpens { arrivals, .. } => {
                arrivals.iter().for_each(|arrival| self.warp(&arrival.at).at_barrier -= arrival.at.lanes);
            }
            KernelEvent::Exits { at } => self.warp(at).ended |= at.lanes,
            // As under `check`.
            KernelEvent::BlockIsStuck { goes_on, .. } => **goes_on = run.ending.is_none(),
            KernelEvent::Hook { .. }
            | KernelEvent::Collects { .. }
            | KernelEvent::Arrives { .. }
            | KernelEvent::Traced { .. }
            | KernelEvent::Enters { .. }
            | KernelEvent::Branches { .. }
            | KernelEvent::BlockEnds { .. }
            | KernelEvent::Updated { .. }
            | KernelEvent::Multiplies { .. }
            | KernelEvent::Fences { .. }
            | KernelEvent::OrdersAsync { .. }
            | KernelEvent::WarpgroupMeets { .. }
            | KernelEvent::ArrivesInCluster { .. }
            | KernelEvent::ClusterBarrierOpens
            | KernelEvent::LeavesClusterBarrier { .. }
            | KernelEvent::Enqueued { .. } => {}
        }
    }

    fn end(self: Box<Self>) {
        let run = &mut *lock(self.listener.run);
        run.resident = run.resident.saturating_sub(1);
    }
}

impl ClusterListener<'_, '_, '_> {
    fn warp(&mut self, at: &At) -> &mut crate::state::Warp {
        self.blocks[at.rank as usize].warps.entry(at.warp).or_default()
    }

    fn tell(&self, run: &mut ReplayRun<'_, '_>, at: &At, on_chip: OnChip<'_>, happening: &Happening<'_>) {
        if run.ending.is_some() {
            return;
        }
        run.tick += 1;
        let now = Now {
            subject: self.listener.subject,
            memory: run.memory,
            moment: Moment { epoch: run.memory.checkpoint, tick: run.tick },
            cluster: self.number,
            block: &self.blocks[at.rank as usize],
            warp: at.warp,
            lanes: at.lanes,
            on_chip,
        };
        if (run.seeker)(&now, happening).is_break() {
            run.ending = Some(ReplayEnding::Stopped);
        }
    }

    /// Gives the lanes that are vetoed.
    fn request(&mut self, run: &mut ReplayRun<'_, '_>, at: &At, request: &Request<'_>) -> Lanes {
        let vetoed = vetoes(request, at.lanes, &self.listener.subject.shared, run.memory);
        if self.access(run, at, &Happening::Request { request, vetoed }) { vetoed } else { at.lanes }
    }

    /// False if it must not happen, as the run has ended.
    fn access(&mut self, run: &mut ReplayRun<'_, '_>, at: &At, access: &Happening<'_>) -> bool {
        self.tell(run, at, NOTHING, access);
        if run.ending.is_none() && access.may_write() {
            self.note_writes(run.memory, at, access);
        }
        run.ending.is_none()
    }

    fn note_writes(&mut self, memory: &mut ReplayMemory, at: &At, access: &Happening<'_>) {
        let mut global = smallvec::SmallVec::<[std::ops::Range<u64>; 4]>::new();
        access.each_touch(at.lanes, |touch| {
            let address = touch.addresses.start as u32;
            let bytes = (touch.addresses.end - touch.addresses.start) as usize;
            match Space::of_window(touch.addresses.start) {
                Some(Space::Shared) => {
                    let start = offset_of(address) as usize;
                    let owner = self.blocks.get_mut(rank_of(address) as usize);
                    if let Some(flags) = owner.and_then(|owner| owner.is_written.get_mut(start..start + bytes)) {
                        flags.fill(true);
                    }
                }
                Some(_) => {
                    let written = &mut self.warp(at).written;
                    let end = address as usize + bytes;
                    written.resize(written.len().max(end), Lanes::NONE);
                    written[address as usize..end].iter_mut().for_each(|lanes| *lanes |= Lanes::only(touch.lane));
                }
                None => match global.last_mut().filter(|last| last.end == touch.addresses.start) {
                    Some(last) => last.end = touch.addresses.end,
                    None => global.push(touch.addresses),
                },
            }
        });
        memory.prepare(global.into_iter());
    }
}
