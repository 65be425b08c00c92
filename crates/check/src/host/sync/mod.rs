//! `missing-sync`: the host or a stream touches bytes that queued work uses, and nothing orders the two.
//!
//! Operations run as they are enqueued, so what happened says nothing. Instead each one leaves marks on the bytes that
//! it touched ([`history`]), which stay pending until the host has waited for it ([`order`]). A later operation
//! conflicts with a pending mark that it does not follow. So does host code, which is seen because pages with pending
//! marks are protected ([`host`]).
//!
//! Kernels can also synchronise by flags, with each other and with the host. Whoever meets such a flag is taken to have
//! waited for all of the other side: that can miss a bug, but never invents one.

mod bytes;
mod destruction;
mod family;
mod footprint;
pub mod history;
mod host;
mod marks;
mod order;
mod overlap;
mod protection;
mod reuse;
mod verdict;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use gpu::{
    Allocation, AllocationId, HostSite, Memcpy, OperandUse, OperationId, Return, Running, StreamOperation, Work,
};
use report::{Gap, Recorder, Unchecked};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::allowance::{Allowance, Allowances};
use crate::wording;
pub use bytes::{BLOCK, TouchedBytes, blocks};
use destruction::Needs;
use family::Families;
pub use footprint::{AllocationTouch, Gathered, TouchMode};
use history::{Actor, PendingUse, UseHistory, UseRole};
use host::Steps;
use marks::Sort;
use order::HappensBefore;
pub use overlap::LaunchTrigger;
use protection::PageProtection;
use reuse::TensorReuse;
use verdict::{SyncVerdict, verdict};

/// Only recursion makes a program call from this many different stacks.
const MOST_SITES: usize = 4096;

pub struct Synchronisation {
    recorder: Arc<Recorder>,
    allowances: Allowances,
    order: HappensBefore,
    histories: FxHashMap<AllocationId, UseHistory>,
    under_way: Vec<UnderWay>,
    /// Synchronous copies from pageable memory, whose last bytes may still be on their way. They are taken not to
    /// outlast a round trip of later work.
    uploads: Vec<OperationId>,
    protection: PageProtection,
    /// What to look at again when the host has waited for an operation.
    protected_for: FxHashMap<OperationId, Vec<PageRun>>,
    /// Registered memory that was opened for the device, until its work is done.
    lent: Vec<PageRun>,
    steps: Steps,
    reuse: TensorReuse,
    needs: Needs,
    pub families: Families,
    /// Of pending kernels, where it is not the default.
    handovers: FxHashMap<OperationId, LaunchTrigger>,
    /// One copy of each call's stack, for all the operations that a loop enqueues from there.
    sites: FxHashSet<HostSite>,
}

/// Work of the device that has started and not finished.
struct UnderWay {
    id: OperationId,
    gave_way: bool,
}

/// Some pages of an allocation, by number.
type PageRun = (Arc<Allocation>, Range<u64>);

impl Synchronisation {
    pub fn new(recorder: Arc<Recorder>, allowances: Allowances) -> Synchronisation {
        Synchronisation {
            recorder,
            allowances,
            order: HappensBefore::default(),
            histories: FxHashMap::default(),
            under_way: Vec::new(),
            uploads: Vec::new(),
            protection: PageProtection::default(),
            protected_for: FxHashMap::default(),
            lent: Vec::new(),
            steps: Steps::default(),
            reuse: TensorReuse::default(),
            needs: Needs::default(),
            families: Families::default(),
            handovers: FxHashMap::default(),
            sites: FxHashSet::default(),
        }
    }

    pub fn enqueued(&mut self, operation: &StreamOperation) {
        self.order.enqueue(operation.id, &operation.after);
    }

    pub fn started(&mut self, operation: &StreamOperation) {
        self.order.start(operation.id, operation.stream);
        if let Work::Callback(_) = operation.task.work {
            // It is host code that knows of all before it, and may tell the other threads.
            return self.waited(&[operation.id]);
        }
        self.under_way.iter_mut().for_each(|earlier| earlier.gave_way = true);
        self.under_way.push(UnderWay { id: operation.id, gave_way: false });
        if let Work::Free(lease) = &operation.task.work {
            self.about_to_free(operation, lease.allocation());
        }
    }

    /// False for a copy or memset that was found to lack synchronisation.
    pub fn finished(&mut self, operation: &StreamOperation) -> bool {
        let in_order = match &operation.task.work {
            Work::Memcpy(copy) => self.copied(operation, copy),
            Work::Memset(fill) => {
                let touches = AllocationTouch::of_span(&fill.destination, TouchMode::Write).into_iter().collect();
                let role = UseRole::Memset { bytes: fill.destination.extent.bytes() };
                self.commit(operation, role, touches, operation.returns.is_blocking())
            }
            Work::Allocate(lease) => {
                let birth = self
                    .actor(operation, UseRole::Allocation)
                    .map(|actor| PendingUse::new(&actor, TouchMode::Write, None));
                self.histories.entry(lease.allocation().id).or_default().birth = birth;
                true
            }
            _ => true,
        };
        self.under_way.retain(|work| work.id != operation.id);
        if self.under_way.is_empty() {
            std::mem::take(&mut self.lent).into_iter().for_each(|pages| self.protect(pages));
        }
        in_order
    }

    fn copied(&mut self, operation: &StreamOperation, copy: &Memcpy) -> bool {
        let role = || UseRole::Copy { bytes: copy.source.extent.bytes() };
        let sides = [(&copy.source, TouchMode::Read), (&copy.destination, TouchMode::Write)];
        if operation.returns == Return::AfterEarlierWork && self.allowances.has(Allowance::FinishedUpload) {
            self.uploads.push(operation.id);
        }
        if matches!(operation.returns, Return::WhenStaged | Return::AtOnce)
            && !self.allowances.has(Allowance::StagedCopy)
            && let Some(actor) = self.actor(operation, role())
        {
            sides.into_iter().for_each(|(span, mode)| self.used_buffer(&actor, span, mode));
        }
        let touches = sides.into_iter().filter_map(|(span, mode)| AllocationTouch::of_span(span, mode)).collect();
        // From pageable memory, even a call that blocks need only have staged the data.
        let is_awaited = operation.returns.is_blocking() && copy.source.allocation().is_some();
        self.commit(operation, role(), touches, is_awaited)
    }

    pub fn children_finished(&mut self, parent: OperationId, children: &[OperationId]) {
        self.families.remove_parent(parent);
        match self.order.point(parent) {
            Some(_) => self.order.learn_all(parent, children),
            // The host has met a flag of the family's, and no later wait for the parent would reach them.
            None => self.waited(children),
        }
    }

    /// Takes all that a launch has touched, at its end.
    pub fn launched(&mut self, running: &Running<'_>, publishes: bool, touches: Vec<AllocationTouch>) {
        let operation = running.operation;
        let kernel = &running.launch.kernel;
        let was_overtaken = self.under_way.iter().any(|work| work.id == operation.id && work.gave_way);
        if running.has_given_way()
            && (was_overtaken || touches.iter().any(|touch| touch.allocation.kind.is_host_visible()))
        {
            let launched_at = operation.task.site.labelled("launched here");
            self.recorder.unchecked(Unchecked::new(Gap::KernelGaveWay).in_kernel(kernel.name()).at(launched_at));
        }
        self.used_objects(operation, kernel, running.textures_used());
        // The flags of kernels that still run are not on record yet.
        if touches.iter().any(|touch| !touch.mode.is_plain()) {
            self.under_way.iter().for_each(|other| self.order.learn(operation.id, other.id));
        }
        self.commit(operation, UseRole::Kernel { kernel: kernel.clone(), publishes }, touches, false);
    }

    /// Takes all that a library's routine has touched, and says whether it is in order.
    pub fn routine_ran(&mut self, operation: &StreamOperation, uses: &[OperandUse]) -> bool {
        // A batch may use one allocation many thousand times.
        let mut parts = BTreeMap::new();
        for used in uses {
            let key = (used.allocation().id, used.is_write);
            let (_, bytes) = parts.entry(key).or_insert_with(|| (used.allocation(), Gathered::default()));
            used.runs().for_each(|run| bytes.insert(run));
        }
        let touches = parts.into_iter().map(|((_, is_write), (allocation, bytes))| AllocationTouch {
            allocation: allocation.clone(),
            mode: if is_write { TouchMode::Write } else { TouchMode::Read },
            line: None,
            blocks: bytes.finish(),
        });
        self.commit(operation, UseRole::Routine, touches.collect(), operation.returns.is_blocking())
    }

    /// Takes a launch's signal to the host before it is stored, since another thread may be polling already.
    pub fn signals(&mut self, operation: &StreamOperation, kernel: &Arc<gpu::Kernel>, touch: AllocationTouch) {
        if let Some(actor) = self.actor(operation, UseRole::Kernel { kernel: kernel.clone(), publishes: true }) {
            self.leave_marks(PendingUse::new(&actor, touch.mode, None), touch);
        }
    }

    pub fn waited(&mut self, operations: &[OperationId]) {
        let newest = operations.iter().max().copied();
        let uploads = self.uploads.extract_if(.., |upload| Some(*upload) <= newest);
        let operations: Vec<_> = uploads.chain(operations.iter().copied()).collect();
        for finished in self.order.awaited(&operations) {
            self.handovers.remove(&finished);
            self.protected_for.remove(&finished).into_iter().flatten().for_each(|pages| self.protect(pages));
        }
    }

    pub fn freed(&mut self, allocation: &Arc<Allocation>) {
        if let Some(history) = self.histories.remove(&allocation.id) {
            if let Some(gap) = self.reuse.freed(allocation, &history, &self.order) {
                self.recorder.unchecked(Unchecked::new(gap));
            }
            self.protection.open(allocation);
        }
        self.unregistered(allocation);
    }

    /// Opens every page, for whatever still runs as the process ends.
    pub fn end(&mut self) {
        let pending: Vec<_> = self.protected_for.keys().copied().collect();
        self.waited(&pending);
        if self.protection.has_run_out {
            self.recorder.unchecked(Unchecked::new(Gap::ManyPages));
        }
    }

    fn shared_site(&mut self, site: &HostSite) -> HostSite {
        if let Some(known) = self.sites.get(site) {
            return known.clone();
        }
        if self.sites.len() < MOST_SITES {
            self.sites.insert(site.clone());
        }
        site.clone()
    }

    fn actor(&mut self, operation: &StreamOperation, role: UseRole) -> Option<Arc<Actor>> {
        Some(Arc::new(Actor {
            id: operation.id,
            stamp: self.order.point(operation.id)?.stamp,
            role,
            call: operation.task.call,
            returns: operation.returns,
            site: self.shared_site(&operation.task.site),
            stream: operation.stream,
            stream_kind: operation.stream_kind,
            lineage: operation.parent.as_ref().map(|parent| parent.lineage.clone()),
            launch: match &operation.task.work {
                Work::Launch(launch) if launch.tensors.is_some() => Some(launch.clone()),
                _ => None,
            },
            gave_way: self.under_way.iter().any(|work| work.id == operation.id && work.gave_way),
        }))
    }

    /// Judges an operation, and says whether it is in order. It leaves no marks if it `is_awaited` as soon as it ends.
    fn commit(
        &mut self,
        operation: &StreamOperation,
        role: UseRole,
        touches: Vec<AllocationTouch>,
        is_awaited: bool,
    ) -> bool {
        let Some(actor) = self.actor(operation, role) else { return true };
        let with_use = |mut touch: AllocationTouch| (PendingUse::new(&actor, touch.mode, touch.line.take()), touch);
        let touches: Vec<_> = touches.into_iter().map(with_use).collect();
        let in_order = self.judge(actor.id, &touches);
        self.families.judge(operation, &touches).into_iter().for_each(|finding| _ = self.recorder.finding(finding));
        if let Some(finding) = self.reuse.judge(&actor, &touches, &self.order) {
            self.recorder.finding(finding);
        }
        if !is_awaited {
            touches.into_iter().for_each(|(by, touch)| self.leave_marks(by, touch));
        }
        in_order
    }

    fn about_to_free(&mut self, operation: &StreamOperation, allocation: &Arc<Allocation>) {
        let blocks = self.histories.get(&allocation.id).map(UseHistory::everything).unwrap_or_default();
        let touch = AllocationTouch { allocation: allocation.clone(), mode: TouchMode::Write, line: None, blocks };
        self.commit(operation, UseRole::Free, vec![touch], true);
    }

    fn judge(&mut self, id: OperationId, touches: &[(Arc<PendingUse>, AllocationTouch)]) -> bool {
        let Some(point) = self.order.point(id) else { return true };
        let mut conflicts = Vec::new();
        let mut partners = Vec::new();
        for (later, touch) in touches {
            let Some(history) = self.histories.get(&touch.allocation.id) else { continue };
            let birth = history.birth.iter().filter(|birth| birth.is_pending(&self.order));
            let birth = birth.map(|birth| (birth.clone(), touch.allocation.address));
            let blocks = if history.is_before(&self.order, point) { &[] } else { &touch.blocks[..] };
            let meetings = history.meetings(&self.order, blocks, |sort| sort.concerns(Sort::of(later)));
            for (earlier, address) in birth.chain(meetings).filter(|(it, _)| !point.follows(it.actor.stamp)) {
                match verdict(&earlier, later, self.allowances) {
                    SyncVerdict::Conflict => conflicts.push((earlier, later, &touch.allocation, address)),
                    SyncVerdict::Handshake => partners.push(earlier.actor.id),
                    SyncVerdict::Harmless => {}
                }
            }
        }
        partners.into_iter().for_each(|partner| self.order.learn(id, partner));
        let Some(point) = self.order.point(id) else { return true };
        conflicts.retain(|(earlier, ..)| !point.follows(earlier.actor.stamp));
        // The last one is nearest to where the synchronisation belongs, which would cover the earlier ones too.
        conflicts.sort_by_key(|(earlier, ..)| (std::cmp::Reverse(earlier.actor.id), !earlier.mode.writes()));
        if let Some((earlier, later, allocation, address)) = conflicts.first() {
            self.recorder.finding(wording::sync::between_streams(earlier, later, allocation, *address));
        }
        conflicts.iter().for_each(|(earlier, ..)| earlier.mark_reported());
        conflicts.is_empty()
    }
}
