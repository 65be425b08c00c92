//! Notes who touches what, and when, in a grid that may launch children. They run after it, and are judged by this.

use engine::{At, KernelEvent, Thread};
use gpu::Running;
use ir::SiteId;
use report::Location;
use rustc_hash::FxHashMap;

use super::accesses::{self, Accesses};
use super::sync::{TouchMode, blocks};
use crate::race::{AccessMoment, ClusterRaces, OrderedAccesses};

/// Each takes 40 bytes.
const MOST_ACCESSES: usize = 1 << 22;
/// With no more than this, it pays to find the accesses that all children follow, and to drop them.
const FEW_CHILDREN: usize = 16;

#[derive(Clone)]
pub struct ParentAccess {
    pub start: u64,
    pub bytes: u32,
    pub moment: AccessMoment,
    pub lane: u8,
    pub mode: TouchMode,
    pub site: SiteId,
}

impl ParentAccess {
    pub fn thread(&self) -> Thread {
        let thread = u32::from(self.moment.warp) * engine::WARP as u32 + u32::from(self.lane);
        Thread { block: self.moment.block.into(), thread }
    }

    pub fn is_before(&self, launcher: &Launcher) -> bool {
        launcher.past.includes(self.moment, self.lane.into())
    }
}

/// A thread at the point where it enqueues a child.
#[derive(Clone)]
pub struct Launcher {
    pub thread: Thread,
    past: OrderedAccesses,
}

#[derive(Default)]
pub struct ParentLog {
    accesses: Vec<ParentAccess>,
    /// By the child's number.
    launchers: Vec<Launcher>,
}

/// What is kept of a grid while its descendants run.
pub struct ParentRecord {
    pub kernel: String,
    pub shape: gpu::LaunchShape,
    pub launchers: Vec<Launcher>,
    /// By the number of their block of addresses: its accesses, or at least those that some child does not follow.
    pub accesses: FxHashMap<u64, Vec<ParentAccess>>,
    pub lines: FxHashMap<SiteId, Option<Location>>,
}

impl ParentLog {
    pub fn hear(&mut self, event: &KernelEvent<'_, '_>, races: &mut ClusterRaces) {
        if let KernelEvent::Enqueued { at, .. } = *event {
            self.launchers.push(Launcher { thread: at.thread(at.lanes.first()), past: races.past(at) });
        } else if let Some(accesses) = (!self.is_full()).then(|| accesses::of(event)).flatten() {
            let moment = races.moment(accesses.at, !accesses.mode.writes());
            self.note(accesses, moment);
        }
    }

    fn note(&mut self, Accesses { at: &At { user_site: site, .. }, mode, each }: Accesses<'_>, moment: AccessMoment) {
        self.accesses.extend(each.into_iter().map(|(lane, addresses)| ParentAccess {
            start: addresses.start,
            bytes: (addresses.end - addresses.start) as u32,
            moment,
            lane: lane as u8,
            mode,
            site,
        }));
    }

    /// Whether later accesses have been left out.
    pub fn is_full(&self) -> bool {
        self.accesses.len() >= MOST_ACCESSES
    }

    /// None if the grid has no children.
    pub fn finish(self, running: &Running<'_>) -> Option<ParentRecord> {
        if self.launchers.is_empty() {
            return None;
        }
        let mut accesses: FxHashMap<u64, Vec<ParentAccess>> = FxHashMap::default();
        let mut lines = FxHashMap::default();
        let has_few_children = self.launchers.len() <= FEW_CHILDREN;
        for access in self.accesses {
            if has_few_children && self.launchers.iter().all(|launcher| access.is_before(launcher)) {
                continue;
            }
            lines.entry(access.site).or_insert_with(|| running.location(access.site));
            for (block, _) in blocks(access.start..access.start + u64::from(access.bytes)) {
                accesses.entry(block).or_default().push(access.clone());
            }
        }
        let kernel = running.launch.kernel.name().to_owned();
        Some(ParentRecord { kernel, shape: running.launch.shape, launchers: self.launchers, accesses, lines })
    }
}
