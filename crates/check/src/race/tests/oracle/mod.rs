//! Happens-before, the slow way. Each thread holds the set of the accesses that come before it, and each access is
//! compared with every earlier one. It shares no code with the detector.

mod news;
mod operations;
mod signals;

use std::collections::{BTreeSet, HashMap};

use engine::{AccessKind, Arrival, At, KernelEvent, Lanes, Launch, Operand, Request, Schedule, Thread, WARP};
use ir::cluster::rank_of;
use ir::{Atomic, Collective, MemoryOrder, MemoryScope, SiteId, Space, mbarrier};
use news::{News, Set};
use operations::Operations;

use super::Listener;

#[derive(Default)]
struct State {
    own: Set,
    heard: News,
    /// Under strict rules, what only its own strong accesses and fences can use.
    private: News,
    has_ended: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Ordinary,
    /// `cp.async`
    Copy,
    Bulk,
    Product,
}

impl Manner {
    fn is_by_proxy(self) -> bool {
        matches!(self, Manner::Bulk | Manner::Product)
    }
}

#[derive(Clone)]
struct Access {
    thread: Thread,
    site: SiteId,
    /// The cluster, for shared memory.
    memory: Option<u64>,
    /// Those that no bulk copy has overwritten since.
    bytes: Vec<u64>,
    writes: bool,
    /// None for a plain access.
    scope: Option<usize>,
    observes: bool,
    order: MemoryOrder,
    is_read_only: bool,
    manner: Manner,
}

impl Access {
    /// The generator polls only above the first kilobyte, and stores no value that it has loaded as `volatile`.
    fn is_wary_of(&self, other: &Access, is_strict: bool) -> bool {
        let is_data = self.order == MemoryOrder::Volatile && self.bytes[0] % 2048 < 1024;
        let fears_it =
            if self.writes { is_strict && !other.observes } else { is_strict || other.order == MemoryOrder::Volatile };
        is_data && other.writes && fears_it
    }

    fn overlaps(&self, other: &Access) -> bool {
        self.memory == other.memory && self.bytes.iter().any(|byte| other.bytes.contains(byte))
    }
}

#[derive(Default)]
pub struct Oracle {
    /// The detector's, so that both see the same run.
    schedule: Option<Schedule>,
    is_strict: bool,
    /// The sites of the strong reads whose values are used.
    heeded: BTreeSet<SiteId>,
    block_threads: u32,
    cluster_blocks: u64,
    accesses: Vec<Access>,
    threads: HashMap<Thread, State>,
    arrived: HashMap<(u64, u32), News>,
    /// By cluster: what has come to its barrier, and what that last passed on.
    cluster_barriers: HashMap<u64, [News; 2]>,
    /// By its scope, the group that it is for, whose memory it is, and the word.
    released: HashMap<(usize, u64, Option<u64>, u64), News>,
    /// By thread, memory and word.
    own_releases: HashMap<(Thread, Option<u64>, u64), News>,
    operations: Operations,
    /// By block: the plain and asynchronous accesses to its shared memory that are not its own threads'.
    visits: HashMap<u64, Vec<usize>>,
    ended_blocks: BTreeSet<u64>,
    /// Earlier and later.
    pub racing_sites: BTreeSet<(SiteId, SiteId)>,
    /// The later sites of the races that came first on their bytes.
    pub first_racers: BTreeSet<SiteId>,
    /// Those of the visits that may come after their block's end.
    pub trespassers: BTreeSet<SiteId>,
    spoilt: Vec<Access>,
}

impl Oracle {
    pub fn new(schedule: Schedule, is_strict: bool) -> Oracle {
        Oracle { schedule: Some(schedule), is_strict, ..Oracle::default() }
    }

    fn state(&mut self, thread: Thread) -> &mut State {
        self.threads.entry(thread).or_default()
    }

    fn level(&self, scope: MemoryScope) -> usize {
        match scope {
            MemoryScope::Block => 0,
            MemoryScope::Cluster => usize::from(self.cluster_blocks > 1),
            _ => 2,
        }
    }

    /// The first block of the thread's group in that scope.
    fn group(&self, thread: Thread, scope: usize) -> u64 {
        [thread.block, thread.block - thread.block % self.cluster_blocks, 0][scope]
    }

    fn is_strong_for(&self, access: &Access, other: &Access) -> bool {
        access.scope.is_some_and(|scope| self.group(access.thread, scope) == self.group(other.thread, scope))
    }

    /// Gives its number.
    fn access(&mut self, access: Access) -> usize {
        let number = self.accesses.len();
        self.state(access.thread);
        let state = &self.threads[&access.thread];
        let is_past = |earlier: usize| state.own.contains(earlier) || state.heard.past.contains(earlier);
        let is_read = |earlier: usize| is_past(earlier) || state.heard.read.contains(earlier);
        let mut observers = Vec::<&Access>::new();
        let mut rivals = Vec::new();
        for (index, earlier) in self.accesses.iter().enumerate().rev().filter(|(_, it)| it.overlaps(&access)) {
            let was_seen = || observers.iter().any(|later| later.overlaps(earlier));
            let needs_publishing = earlier.writes
                && (self.is_strict || [earlier.manner, access.manner] != [Manner::Copy, Manner::Product]);
            let is_ordered =
                if needs_publishing { is_past(index) || earlier.scope.is_some() && was_seen() } else { is_read(index) };
            let lacks_fence = access.manner.is_by_proxy()
                && if self.is_strict {
                    !earlier.manner.is_by_proxy()
                } else {
                    earlier.manner == Manner::Ordinary && earlier.writes
                }
                && !state.heard.proxied[usize::from(access.memory.is_none())].contains(index);
            let are_strong = self.is_strong_for(earlier, &access) && self.is_strong_for(&access, earlier);
            let follows_own_copy =
                earlier.thread == access.thread && [earlier.manner, access.manner] == [Manner::Copy; 2];
            // The generator uses no read-only value, so each such load could move down to any barrier.
            let is_stale =
                access.is_read_only || earlier.is_read_only && (self.is_strict || earlier.thread != access.thread);
            let are_in_conflict = !are_strong
                || earlier.is_wary_of(&access, self.is_strict)
                || access.is_wary_of(earlier, self.is_strict);
            let is_flawed = !is_ordered || lacks_fence || is_stale;
            if (earlier.writes || access.writes) && are_in_conflict && is_flawed && !follows_own_copy {
                rivals.push(earlier.site);
            }
            observers.extend((earlier.observes && is_read(index)).then_some(earlier));
        }
        if !rivals.is_empty() {
            if !self.spoilt.iter().any(|spoilt| spoilt.overlaps(&access)) {
                self.first_racers.insert(access.site);
            }
            self.racing_sites.extend(rivals.into_iter().map(|rival| (rival, access.site)));
            self.spoilt.push(access.clone());
        }
        if access.manner == Manner::Ordinary {
            self.state(access.thread).own.insert(number);
        }
        self.accesses.push(access);
        number
    }

    fn visit(&mut self, number: usize) {
        let access = &self.accesses[number];
        let Some(owner) = access.memory.map(|first| first + u64::from(rank_of(access.bytes[0] as u32))) else { return };
        if self.ended_blocks.contains(&owner) {
            self.trespassers.insert(access.site);
        } else if owner != access.thread.block || access.manner.is_by_proxy() {
            self.visits.entry(owner).or_default().push(number);
        }
    }

    fn end_block(&mut self, block: u64) {
        self.ended_blocks.insert(block);
        let known = self.gather(&self.threads_of(block), true);
        for number in self.visits.remove(&block).unwrap_or_default() {
            let access = &self.accesses[number];
            if !known.past.contains(number) && (access.writes || !known.read.contains(number)) {
                self.trespassers.insert(access.site);
            }
        }
    }

    fn request(&mut self, at: &At, request: &Request<'_>, writing: Lanes, found: &[Operand<'_>]) {
        let is_mbarrier = request.access.is_mbarrier && request.kind != AccessKind::Store;
        let scope = match request.access.order {
            MemoryOrder::Plain | MemoryOrder::Async => None,
            _ if is_mbarrier => Some(2),
            MemoryOrder::Volatile => Some(2),
            MemoryOrder::Relaxed(scope)
            | MemoryOrder::Acquire(scope)
            | MemoryOrder::Release(scope)
            | MemoryOrder::AcquireRelease(scope) => Some(self.level(scope)),
        };
        let first = self.accesses.len();
        let cluster = self.group(at.thread(0), 1);
        for lane in at.lanes {
            let thread = at.thread(lane);
            let start = request.addresses[lane];
            let number = self.access(Access {
                thread,
                site: at.site,
                memory: (request.space == Space::Shared).then_some(cluster),
                bytes: (start..start + u64::from(request.access.bytes())).collect(),
                writes: writing.contains(lane),
                scope,
                observes: scope.is_some() && self.heeded.contains(&at.site),
                order: request.access.order,
                is_read_only: request.access.is_read_only,
                manner: if request.access.order == MemoryOrder::Async { Manner::Copy } else { Manner::Ordinary },
            });
            if request.access.order == MemoryOrder::Async {
                self.start_copy(thread, number);
            } else if request.atomic == Some(Atomic::Arrive) {
                let before = found[0].lane(lane);
                let after = mbarrier::arrive(before, request.values[0].lane(lane));
                self.arrive_at_mbarrier(thread, number, (before ^ after) >> mbarrier::PHASE_SHIFT != 0);
            } else if is_mbarrier {
                self.test_mbarrier(thread, start);
            }
            if scope.is_none() || request.atomic == Some(Atomic::Arrive) {
                self.visit(number);
            }
        }
        if !is_mbarrier {
            self.communicate(first, request.kind == AccessKind::Store);
        }
    }

    fn threads_of(&self, block: u64) -> Vec<Thread> {
        (0..self.block_threads).map(|thread| Thread { block, thread }).collect()
    }

    /// What the threads bring to a meeting.
    fn gather(&mut self, threads: &[Thread], publishes: bool) -> News {
        let mut news = News::default();
        for &thread in threads {
            let state = self.state(thread);
            news.add(&state.heard);
            if publishes {
                news.past.add(&state.own)
            } else {
                news.read.add(&state.own)
            }
            // What a thread has fenced is published by any meeting.
            news.past.add(&state.heard.fenced[0][0]);
        }
        news
    }

    fn tell(&mut self, threads: &[Thread], news: &News) {
        threads.iter().for_each(|&thread| self.state(thread).heard.add(news));
    }

    fn meet(&mut self, threads: &[Thread], publishes: bool) {
        let news = self.gather(threads, publishes);
        self.tell(threads, &news);
    }

    fn open_barrier(&mut self, barrier: u32, arrivals: &[Arrival]) {
        let block = arrivals[0].at.block;
        let mut news = self.arrived.remove(&(block, barrier)).unwrap_or_default();
        if arrivals[0].threads == 0 && !self.is_strict {
            news.add(&self.gather(&self.threads_of(block), true));
        }
        arrivals.iter().filter(|arrival| arrival.waits).for_each(|Arrival { at, .. }| self.tell(&threads(at), &news));
    }

    fn arrive_in_cluster(&mut self, thread: Thread, releases: bool) {
        let level = self.level(MemoryScope::Cluster);
        let mut news = self.carried(thread, releases.then_some(MemoryScope::Cluster)).released(level);
        if !self.is_strict {
            news.read.add(&self.state(thread).own);
        }
        let cluster = self.group(thread, 1);
        self.cluster_barriers.entry(cluster).or_default()[0].add(&news);
    }

    fn open_cluster_barrier(&mut self, cluster: u64) {
        let all: Vec<_> = (cluster..cluster + self.cluster_blocks).flat_map(|block| self.threads_of(block)).collect();
        for thread in all {
            if self.state(thread).has_ended && !self.is_strict {
                self.arrive_in_cluster(thread, true);
            }
        }
        let [arriving, opened] = self.cluster_barriers.entry(cluster).or_default();
        *opened = arriving.clone();
    }
}

fn threads(at: &At) -> Vec<Thread> {
    at.lanes.into_iter().map(|lane| at.thread(lane)).collect()
}

impl Listener for Oracle {
    fn begin(&mut self, kernel: &ir::Kernel, launch: &Launch<'_>) -> Schedule {
        let function = &kernel.functions[ir::Kernel::ENTRY];
        let used: BTreeSet<_> = function.blocks.iter().flat_map(ir::BasicBlock::used).collect();
        let accesses = function.instructions().filter(|instruction| instruction.op.access().is_some());
        let heeded = accesses.filter(|instruction| instruction.results.iter().any(|result| used.contains(result)));
        self.heeded = heeded.map(|instruction| instruction.site).collect();
        self.block_threads = launch.block_threads();
        self.cluster_blocks = launch.cluster_blocks().into();
        self.schedule.unwrap_or(Schedule::SEQUENTIAL)
    }

    fn hear(&mut self, cluster: u64, event: &mut KernelEvent<'_, '_>) {
        match *event {
            KernelEvent::Requests { at, request, .. } => match request.kind {
                AccessKind::Load => self.request(at, request, Lanes::NONE, &[]),
                AccessKind::Store => self.request(at, request, Lanes::ALL, &[]),
                AccessKind::Atomic => {}
            },
            KernelEvent::Updated { at, request, found, stored } => self.request(at, request, stored, found),
            KernelEvent::Transfers { at, transfer, .. } => self.transfer(at, transfer),
            KernelEvent::Multiplies { at, product, .. } => self.multiply(at, product),
            KernelEvent::OrdersAsync { at, op, operands } => self.order_async(at, op, operands),
            KernelEvent::Fences { at, fence } => threads(at).into_iter().for_each(|thread| self.fence(thread, fence)),
            KernelEvent::Arrives { barrier, arrival: Arrival { at, .. } } => {
                let news = self.gather(&threads(at), true);
                self.arrived.entry((at.block, barrier)).or_default().add(&news);
            }
            KernelEvent::BarrierOpens { barrier, arrivals } => self.open_barrier(barrier, arrivals),
            KernelEvent::WarpgroupMeets { arrivals } if !self.is_strict => {
                self.meet(&arrivals.iter().flat_map(|arrival| threads(&arrival.at)).collect::<Vec<_>>(), false);
            }
            KernelEvent::Collects { collective, groups, operands, .. }
                if collective == Collective::Sync || !self.is_strict =>
            {
                let members: &[u32; WARP] = &operands[0];
                for mask in groups.iter().flat_map(|at| at.lanes).map(|lane| members[lane]).collect::<BTreeSet<_>>() {
                    let mut members = threads(&At { lanes: Lanes(mask), ..groups[0] });
                    members.retain(|&thread| !self.is_strict || !self.state(thread).has_ended);
                    self.meet(&members, collective == Collective::Sync);
                }
            }
            KernelEvent::ArrivesInCluster { at, releases } => {
                threads(at).into_iter().for_each(|thread| self.arrive_in_cluster(thread, releases));
            }
            KernelEvent::ClusterBarrierOpens => self.open_cluster_barrier(cluster),
            KernelEvent::LeavesClusterBarrier { at } => {
                let news = self.cluster_barriers[&cluster][1].clone();
                threads(at).into_iter().for_each(|thread| self.acquire(thread, &news));
            }
            KernelEvent::Exits { at } => threads(at).into_iter().for_each(|thread| self.state(thread).has_ended = true),
            KernelEvent::BlockEnds { rank } => self.end_block(cluster + u64::from(rank)),
            _ => {}
        }
    }
}
