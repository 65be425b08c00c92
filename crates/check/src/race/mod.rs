//! Finds data races in shared and global memory.
//!
//! # What it follows
//! Two accesses race if they touch the same byte, one writes, they are not both strong in a scope that has both
//! threads, and neither *happens before* the other. That is the PTX memory model's definition, and it does not ask in
//! which order the two ran. Happens-before comes from program order, barriers, `__syncwarp`, and from a strong read
//! that sees a strong write, which brings all that was fenced before the write.
//!
//! The method is that of vector-clock detectors (Flanagan and Freund, "FastTrack", 2009), bent to the shape of a GPU:
//! - The unit of history is a [run](footprint): the lanes of one request that fall evenly into one 128-byte line.
//!   A line keeps a [list](history) of runs, and [drops](prune) one only when another can stand for it.
//! - Whole-block and whole-warp barriers are [one number each](order). [Clocks](clock) exist only where some threads
//!   synchronise and others do not, and they share their structure.
//! - Allocations that a launch [cannot write](targets) have no history at all.
//!
//! An asynchronous operation is made by an [actor](actors) of its own. It comes after what the thread that starts it
//! comes after, and before only those who wait for it. Bulk copies and products also need a proxy fence somewhere on the
//! way from an ordinary store. A block's end is like a write to all of its shared memory: see [visits].
//!
//! Strong accesses carry order by [fences] and [signals]. Two kinds of finding lie outside that model. A load on a
//! [read-only](read_only) path is stale if its launch has written the bytes, in whatever order. And a `volatile` access
//! to data, which is what [no loop waits on](polling), must be ordered with other threads' stores as if it were plain.
//!
//! # Where it departs
//! A false alarm is worse than a miss, so it accepts what NVIDIA's own libraries and manuals rely on. Each such rule is
//! an [`Allowance`](crate::allowance::Allowance). Besides, a [hoisted] load counts only where its value is used, and one
//! warp's `wgmma.wait_group` stands for its warpgroup's.
//!
//! # What it can miss
//! It sees one run. Accesses on paths not taken are unknown, and two threads that happen to take a lock in turn are
//! ordered, even in what they do outside it. Whatever else it leaves out, to bound its time and memory, it reports as a
//! [`Gap`].

pub mod actors;
mod async_judge;
mod by_lane;
pub mod clash;
mod clock;
mod cluster;
mod copies;
mod deferred;
mod fences;
mod flow;
mod footprint;
mod history;
mod hoisted;
mod judge;
mod knowledge;
mod meetings;
mod operations;
mod order;
pub mod origin;
mod past;
mod polling;
mod prune;
pub mod read_only;
mod resident;
mod roles;
mod signals;
mod targets;
#[cfg(test)]
pub mod tests;
pub mod visits;

use std::sync::{Arc, Mutex};

use engine::{Launch, Schedule};
use gpu::sync::lock;
use report::{Finding, Gap};

use self::clash::Clashes;
pub use self::clock::AccessMoment;
pub use self::cluster::ClusterRaces;
use self::flow::DataFlow;
use self::history::AccessHistory;
pub use self::hoisted::mark_hoisted_loads;
use self::order::Reachable;
use self::origin::Origins;
pub use self::past::OrderedAccesses;
use self::roles::Roles;
use self::signals::GridReleases;
pub use self::targets::Targets;
use self::targets::WriteRoots;
use self::visits::Trespasses;
use crate::allowance::Allowances;
use crate::scene::Scene;

/// What the history of global memory may take, beyond a few entries for each line.
const GLOBAL_BUDGET: isize = 32 << 20;
/// A grid that synchronises has a thousand resident blocks, all alike, so only the first few get plenty of memory.
const FAVOURED_SEATS: usize = 4;

/// Where threads wait for each other, they take short turns. Otherwise the first to leave a grid-wide barrier would run
/// on to the next, and those who poll late would acquire that arrival too, which no GPU promises.
const SHORT_TURN: u32 = 16;

/// What the clusters of a launch have in common. It serves one launch after another, and keeps its buffers.
pub struct RaceDetector(Mutex<Detector>);

struct Detector {
    study: Arc<Study>,
    global: AccessHistory,
    /// By the seat that they were made for.
    idle_clusters: Vec<Option<Box<ClusterRaces>>>,
    launch: LaunchState,
}

/// What can be told from a kernel's code.
#[derive(Default)]
pub struct Study {
    allowances: Allowances,
    roles: Roles,
    roots: WriteRoots,
}

impl Study {
    /// Of code that has not been instrumented.
    pub fn of(kernel: &ir::Kernel, allowances: Allowances) -> Study {
        let flow = DataFlow::of(kernel);
        Study { allowances, roles: Roles::of(&flow, allowances), roots: WriteRoots::of(&flow) }
    }

    /// Whether any loop waits on a strong read.
    pub fn polls(&self) -> bool {
        self.roles.poll
    }

    /// Whether anything uses what the instruction reads.
    pub fn heeds(&self, site: ir::SiteId) -> bool {
        self.roles.at(site).is_result_used
    }

    pub fn targets(&self, launch: &Launch<'_>) -> Targets {
        self.roots.in_launch(launch)
    }

    pub fn schedule(&self) -> Schedule {
        if self.roles.poll { Schedule { turn: SHORT_TURN, ..Schedule::SEQUENTIAL } } else { Schedule::SEQUENTIAL }
    }
}

#[derive(Default)]
struct LaunchState {
    block_threads: u32,
    targets: Targets,
    origins: Origins,
    reachable: Reachable,
    releases: GridReleases,
    /// Only a scope that is too narrow, or `volatile` data, makes two strong accesses race.
    strong_may_conflict: bool,
    clashes: Clashes,
    /// So many of the first have been found to lead to no finding.
    allowed_clashes: usize,
    trespasses: Trespasses,
    gaps: Gaps,
}

/// What has been left out of a launch.
#[derive(Default)]
struct Gaps(Vec<Gap>);

impl Gaps {
    #[cold]
    fn add(&mut self, gap: Gap) {
        if !self.0.contains(&gap) {
            self.0.push(gap);
        }
    }
}

impl Detector {
    fn roles(&self) -> &Roles {
        &self.study.roles
    }
}

impl Default for RaceDetector {
    fn default() -> RaceDetector {
        RaceDetector::with_budget(GLOBAL_BUDGET)
    }
}

impl RaceDetector {
    fn with_budget(budget: isize) -> RaceDetector {
        RaceDetector(Mutex::new(Detector {
            study: Arc::default(),
            global: AccessHistory::new(budget),
            idle_clusters: Vec::new(),
            launch: LaunchState::default(),
        }))
    }

    pub fn begin(&self, study: Arc<Study>, launch: &Launch<'_>) -> Schedule {
        let detector = &mut *lock(&self.0);
        detector.global.reset();
        detector.launch = LaunchState {
            block_threads: launch.block_threads(),
            targets: study.targets(launch),
            strong_may_conflict: study.roles.have_volatile_data,
            origins: Origins::new(study.roles.have_narrow_scopes),
            ..LaunchState::default()
        };
        detector.study = study;
        detector.study.schedule()
    }

    pub fn cluster_begins(&self, blocks: &[u64], seat: u32) -> Box<ClusterRaces> {
        let Detector { idle_clusters, launch, study, .. } = &mut *lock(&self.0);
        let seat = seat as usize / blocks.len();
        idle_clusters.resize_with(idle_clusters.len().max(seat + 1), || None);
        // What the history of shared memory may take, beyond a few entries for each line.
        let budget = if seat < FAVOURED_SEATS { 4 << 20 } else { 16 << 10 };
        let mut cluster = idle_clusters[seat].take().unwrap_or_else(|| Box::new(ClusterRaces::new(seat, budget)));
        cluster.restart(blocks, launch.block_threads, study.allowances);
        blocks.iter().for_each(|&block| launch.reachable.set(block as u32, true));
        launch.origins.note_barrier();
        cluster
    }

    pub fn cluster_ends(&self, cluster: Box<ClusterRaces>) {
        let Detector { idle_clusters, launch, .. } = &mut *lock(&self.0);
        cluster.blocks.iter().for_each(|block| launch.reachable.set(block.order.number, cluster.has_released));
        let seat = cluster.seat;
        idle_clusters[seat] = Some(cluster);
    }

    /// Any further access to these addresses is a use after free, and never comes here.
    pub fn forget_freed(&self, addresses: std::ops::Range<u64>) {
        lock(&self.0).global.forget(addresses);
    }

    /// For a launch in which something else tells the clusters apart.
    pub fn forget_global_memory(&self) {
        lock(&self.0).global.reset();
    }

    /// Whether the launch has nothing to report so far, and nothing has been left out.
    pub fn is_clean(&self, scene: &Scene<'_>) -> bool {
        let Detector { launch, study, .. } = &mut *lock(&self.0);
        let LaunchState { clashes, allowed_clashes, trespasses, gaps, origins, .. } = launch;
        let is_allowed = |clash: &&_| crate::wording::race::is_allowed(clash, origins, scene, study.allowances);
        *allowed_clashes += clashes.all[*allowed_clashes..].iter().take_while(is_allowed).count();
        *allowed_clashes == clashes.all.len()
            && trespasses.0.is_empty()
            && gaps.0.is_empty()
            && origins.reason_to_give_up.is_none()
    }

    /// What has been left out of the launch so far.
    pub fn gaps(&self) -> Vec<Gap> {
        let LaunchState { gaps, origins, targets, .. } = &lock(&self.0).launch;
        let unforeseen = targets.have_misled().then_some(Gap::UnforeseenWrite);
        gaps.0.iter().copied().chain(origins.reason_to_give_up).chain(unforeseen).collect()
    }

    /// The findings of the launch that has just ended.
    pub fn finish(&self, scene: &Scene<'_>) -> Vec<Finding> {
        let detector = &mut *lock(&self.0);
        let LaunchState { clashes, trespasses, origins, .. } = std::mem::take(&mut detector.launch);
        detector.global.reset();
        detector.idle_clusters.truncate(FAVOURED_SEATS);
        let allowances = detector.study.allowances;
        let races = crate::wording::race::findings(&clashes.all, &origins, scene, allowances);
        [races, trespasses.findings(&origins, scene, allowances)].concat()
    }
}
