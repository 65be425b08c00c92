//! Passes over many blocks at nearly the speed of `run`. The code is [traced](engine::Records), so the observer hears of
//! a write only after it: it can neither veto that, nor keep what it has overwritten.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::Mutex;

use engine::{
    AccessKind, At, ClusterObserver, KernelEvent, Lanes, Observer, Operand, PointKind, Records, Request, Schedule,
};
use gpu::sync::{into_inner, lock};
use ir::{HookId, SharedLayout, Space};

use super::listener::{ReplayListener, ReplayRun};
use super::{Happening, Moment, Replay, ReplayEnding, ReplayLimit, Seeker};

/// Fewer clusters are not worth another form of the code.
const SHORTEST: u64 = 16;

pub enum Sighting<'a> {
    /// To global memory.
    Write(Range<u64>),
    /// With the values of the registers that it writes.
    Probe(HookId, Lanes, &'a [Operand<'a>]),
}

/// It is given the block's number, and ends the sprint by breaking.
pub type Lookout<'s> = dyn FnMut(u64, Sighting<'_>) -> ControlFlow<()> + Send + 's;

impl Replay {
    /// From the checkpoint to the cluster `end`, which is then the checkpoint. If the lookout breaks, the ending names
    /// the first cluster that had not finished, and the memory is good for nothing until the next [`Replay::seek`].
    ///
    /// None if it is no way to run this launch, which may stray or have blocks that wait for later ones.
    pub fn sprint(&mut self, code: &engine::Kernel, end: u64, lookout: &mut Lookout<'_>) -> Option<ReplayEnding> {
        let end = end.min(self.clusters());
        if self.has_stumbled || end < self.memory.checkpoint + SHORTEST {
            return None;
        }
        self.runs += 1;
        self.memory.rewind();
        let plan = self.subject.kept.plan();
        let plan = engine::Launch { most_blocks: end * u64::from(plan.cluster_blocks()), ..plan };
        let first = self.memory.checkpoint;
        let nobody: &mut Seeker<'_> = &mut |_, _| ControlFlow::Continue(());
        let run = Mutex::new(ReplayRun::new(&mut self.memory, ReplayLimit::None, nobody));
        let listener = ReplayListener { subject: &self.subject, folder: &self.folder, run: &run };
        let mut sprint = Sprint { listener, first, lookout: Mutex::new(lookout), resident: Mutex::default() };
        let outcome = code.run(&plan, &listener, Some(&mut sprint));
        let oldest = into_inner(sprint.resident).into_values().min().unwrap_or(0);
        let oldest = self.subject.cluster_of(oldest).max(first);
        let ending = match (into_inner(run).ending, outcome) {
            (Some(ReplayEnding::Interrupted(moment)), _) => {
                Some(ReplayEnding::Interrupted(Moment { epoch: oldest, ..moment }))
            }
            (Some(_), _) => Some(ReplayEnding::Next(oldest)),
            (None, outcome) => outcome.ok().map(|_| ReplayEnding::Next(end)),
        };
        self.has_stumbled = ending.is_none();
        self.memory.commit(if ending == Some(ReplayEnding::Next(end)) { end } else { u64::MAX });
        ending
    }
}

struct Sprint<'r, 'a, 's, 'l, 'm> {
    listener: ReplayListener<'r, 'a, 's>,
    first: u64,
    lookout: Mutex<&'l mut Lookout<'m>>,
    /// By seat, the block that was last heard of.
    resident: Mutex<BTreeMap<u32, u64>>,
}

struct SprintSeat<'t, 'r, 'a, 's, 'l, 'm> {
    sprint: &'t Sprint<'r, 'a, 's, 'l, 'm>,
    number: u32,
    block: u64,
}

impl Observer for Sprint<'_, '_, '_, '_, '_> {
    fn begin(&mut self, _: &ir::Kernel, _: &engine::Launch<'_>, _: &SharedLayout) -> Schedule {
        Schedule { resumes_at: Some(self.first), is_traced: true, ..Schedule::SEQUENTIAL }
    }

    fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<dyn ClusterObserver + '_> {
        self.seat(seat, Some(blocks[0]));
        Box::new(SprintSeat { sprint: self, number: seat, block: blocks[0] })
    }
}

impl ClusterObserver for SprintSeat<'_, '_, '_, '_, '_, '_> {
    fn hear(&mut self, event: &mut KernelEvent<'_, '_>) {
        let sprint = self.sprint;
        match event {
            KernelEvent::Traced { block, records, .. } => {
                if std::mem::replace(&mut self.block, *block) != *block {
                    sprint.seat(self.number, Some(*block));
                }
                sprint.read(*block, *records);
            }
            KernelEvent::Hook { at, id, shadows, .. } => {
                let count = sprint.listener.subject.code.probes.points[*id].writes.len();
                sprint.tell(
                    at.block,
                    Sighting::Probe(*id, at.lanes, &shadows.operands[shadows.operands.len() - count..]),
                );
            }
            KernelEvent::Requests { at, request, .. } => sprint.request(at, request),
            KernelEvent::RequestsTexels { at, request, .. } => {
                request.each_request(|lanes, request| sprint.request(&At { lanes, ..**at }, request));
            }
            KernelEvent::Transfers { at, transfer, .. } => sprint.access(at, &Happening::Transfer(transfer)),
            // Nothing else writes to global memory.
            _ => {}
        }
    }

    fn end(self: Box<Self>) {
        self.sprint.seat(self.number, None);
    }
}

impl Sprint<'_, '_, '_, '_, '_> {
    /// The engine takes a while to stop, and what it runs meanwhile does not count.
    fn seat(&self, seat: u32, block: Option<u64>) {
        if lock(self.listener.run).ending.is_none() {
            let mut resident = lock(&self.resident);
            match block {
                Some(block) => resident.insert(seat, block),
                None => resident.remove(&seat),
            };
        }
    }

    fn tell(&self, block: u64, sighting: Sighting<'_>) {
        let run = &mut *lock(self.listener.run);
        if let Sighting::Write(addresses) = &sighting {
            run.memory.note_written(addresses.clone());
        }
        if run.ending.is_none() && lock(&self.lookout)(block, sighting).is_break() {
            run.ending = Some(ReplayEnding::Stopped);
        }
    }

    fn write(&self, block: u64, addresses: Range<u64>) {
        if Space::of_window(addresses.start).is_none() {
            self.tell(block, Sighting::Write(addresses));
        }
    }

    fn read(&self, block: u64, records: Records<'_>) {
        for record in records {
            if let PointKind::Access { kind: AccessKind::Store | AccessKind::Atomic, access, .. } = &record.point.kind
                && access.space.window().is_none()
            {
                record.values.each_span(record.lanes, access.bytes(), |span| self.write(block, span.start..span.end()));
            }
        }
    }

    fn request(&self, at: &At, request: &Request<'_>) {
        self.access(at, &Happening::Request { request, vetoed: Lanes::NONE });
    }

    fn access(&self, at: &At, access: &Happening<'_>) {
        if access.may_write() {
            access.each_touch(at.lanes, |touch| self.write(at.block, touch.addresses));
        }
    }
}
