//! All that one thread has done up to some moment, instruction by instruction.

use std::collections::VecDeque;

use engine::{AccessKind, Lanes, Request, Thread};
use inspect::{InspectedValue, ReadResult};
use ir::probes::ProbeKind;
use ir::{HookId, Space};
use smallvec::SmallVec;

use crate::DebugResult;
use crate::replay::{Happening, Moment, Replay, stop_if};
use crate::view::{DebuggedLaunch, Now, lane_of};

/// Older ones are dropped.
const MOST_ENTRIES: usize = 1 << 21;

pub type LoggedBytes = SmallVec<[u8; 16]>;

pub struct LogEntry {
    pub tick: u64,
    pub probe: HookId,
    /// The probe that stands for its line: the user's call, if it is a library's.
    pub shown: HookId,
    /// See [`LaneView::entered`](crate::view::LaneView::entered).
    pub call: u64,
    /// Of the first register that it writes.
    pub value: u64,
    pub accesses: Vec<LoggedAccess>,
    /// The lane that a shuffle has taken its value from, and when.
    pub shuffle: Option<(usize, u64)>,
}

#[derive(Clone)]
pub struct LoggedAccess {
    pub tick: u64,
    pub address: u64,
    pub kind: AccessKind,
    /// What was there before it.
    pub found: LoggedBytes,
    pub is_unwritten: bool,
}

pub struct ReplayLog {
    pub entries: VecDeque<LogEntry>,
    pub is_cut: bool,
}

impl ReplayLog {
    /// Up to the first instruction that ends at or after `until`. Where `is_inclusive` is false, that is left out if it
    /// ends after.
    pub fn of(replay: &mut Replay, thread: Thread, until: Moment, is_inclusive: bool) -> DebugResult<ReplayLog> {
        let lane = lane_of(thread);
        let mut log = ReplayLog { entries: VecDeque::new(), is_cut: false };
        let mut accesses = Vec::new();
        let mut shuffle = None;
        let ending = replay.detail(until.epoch, &mut |now, happening| {
            if now.moment > until && !is_inclusive {
                return stop_if(true);
            }
            if !now.has(thread, now.lanes) {
                return stop_if(false);
            }
            match *happening {
                Happening::Request { request, .. } => happening.each_touch(Lanes::only(lane), |touch| {
                    accesses.push(LoggedAccess::of(now, request, lane, touch.addresses.start));
                }),
                Happening::Shuffle(sources) => shuffle = Some((sources[lane], now.moment.tick)),
                Happening::Probe(probe, _) if now.code().probes.points[probe].kind != ProbeKind::Line => {
                    let Some(view) = now.view(lane) else { return stop_if(false) };
                    let first = now.code().probes.points[probe].writes.first();
                    log.push(LogEntry {
                        tick: now.moment.tick,
                        probe,
                        shown: now.shown_probe(lane).unwrap_or(probe),
                        call: view.entered(),
                        value: first.and_then(|&register| view.value(register)).map_or(0, |(value, _)| value),
                        accesses: std::mem::take(&mut accesses),
                        shuffle: shuffle.take(),
                    });
                    return stop_if(now.moment >= until);
                }
                Happening::Probe(..) | Happening::Transfer(_) => {}
            }
            stop_if(false)
        });
        ending.unless_interrupted().map(|_| log)
    }

    fn push(&mut self, entry: LogEntry) {
        if self.entries.len() == MOST_ENTRIES {
            self.entries.pop_front();
            self.is_cut = true;
        }
        self.entries.push_back(entry);
    }
}

impl LogEntry {
    /// The variable that it sets, with its new value.
    pub fn assigned(&self, subject: &DebuggedLaunch) -> Option<InspectedValue> {
        subject.assigned_by(self.probe, *subject.code.probes.points[self.probe].writes.first()?, self.value)
    }
}

impl LoggedAccess {
    fn of(now: &Now<'_>, request: &Request<'_>, lane: usize, address: u64) -> LoggedAccess {
        let mut found: LoggedBytes = smallvec::smallvec![0; request.access.bytes() as usize];
        let is_unwritten = match request.space {
            Space::Local => false,
            Space::Shared => {
                for (position, element) in found.chunks_mut(request.access.element_bytes.into()).enumerate() {
                    let bits = request.current(lane, position).unwrap_or(0);
                    element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
                }
                now.is_shared_written(address as u32, found.len()) == Some(false)
            }
            _ => now.memory.read(address, &mut found) == ReadResult::Unwritten,
        };
        LoggedAccess { tick: now.moment.tick, address, kind: request.kind, found, is_unwritten }
    }

    pub fn addresses(&self) -> std::ops::Range<u64> {
        self.address..self.address + self.found.len() as u64
    }

    pub fn is_local(&self) -> bool {
        Space::of_window(self.address) == Some(Space::Local)
    }

    /// One of so many equal parts.
    pub fn part(&self, position: usize, parts: usize) -> LoggedAccess {
        let bytes = self.found.len() / parts;
        let found = self.found[position * bytes..][..bytes].into();
        LoggedAccess { address: self.address + (position * bytes) as u64, found, ..self.clone() }
    }
}
