//! `missing-sync` in a programmatic dependent launch, whose threads start while earlier kernels may still run.
//!
//! The order of whole operations holds for a thread once it has waited. What it touches before that is judged once
//! more, against the kernels that it overlaps: the one before it, and all that this one overlapped when it let it start.

use std::sync::Arc;

use gpu::{OperationId, StreamOperation};

use super::history::{PendingUse, UseRole};
use super::marks::Sort;
use super::verdict::{SyncVerdict, verdict};
use super::{AllocationTouch, Synchronisation};
use crate::allowance::Allowance;
use crate::wording::overlap::OverlapMeeting;

/// A chain of any length may overlap. Measured on an H200, six kernels do and ten do not.
const MOST_OVERLAPPED: usize = 16;

/// How a kernel lets the next one start.
#[derive(Default)]
pub struct LaunchTrigger {
    /// It does so by a trigger. Otherwise its threads have ended, and only their writes may be on their way.
    pub is_triggered: bool,
    /// The earlier kernels that may still run then, nearest first.
    pub overlapped: Vec<OperationId>,
}

impl Synchronisation {
    /// The kernels that may still run when this one starts, nearest first.
    pub fn overlapped(&self, operation: &StreamOperation) -> Vec<OperationId> {
        let Some(overlap) = &operation.overlap else { return Vec::new() };
        let inherited = overlap.kernels.iter().filter_map(|kernel| self.handovers.get(kernel));
        let candidates = overlap.kernels.iter().chain(inherited.flat_map(|handover| &handover.overlapped));
        let finished: Vec<_> = overlap.finished.iter().filter_map(|earlier| self.order.point(*earlier)).collect();
        let may_run = |kernel: &OperationId| {
            self.order.point(*kernel).is_some_and(|own| !finished.iter().any(|point| point.follows(own.stamp)))
        };
        let most = if self.allowances.has(Allowance::ShortOverlap) { MOST_OVERLAPPED } else { usize::MAX };
        candidates.copied().filter(may_run).take(most).collect()
    }

    pub fn hands_over(&mut self, kernel: OperationId, handover: LaunchTrigger) {
        if (handover.is_triggered || !handover.overlapped.is_empty()) && self.order.point(kernel).is_some() {
            self.handovers.insert(kernel, handover);
        }
    }

    /// Takes what a launch's threads touched before their wait. This must come before its own marks are left.
    pub fn started_early(
        &mut self,
        operation: &StreamOperation,
        kernel: &Arc<gpu::Kernel>,
        touches: Vec<AllocationTouch>,
        waits: bool,
    ) {
        let overlapped = self.overlapped(operation);
        let Some(actor) = self.actor(operation, UseRole::Kernel { kernel: kernel.clone(), publishes: false }) else {
            return;
        };
        let mut conflicts = Vec::new();
        for AllocationTouch { allocation, mode, line, blocks } in touches {
            let Some(history) = self.histories.get(&allocation.id) else { continue };
            let later = PendingUse::new(&actor, mode, line);
            let mut meetings = history.meetings(&self.order, &blocks, |sort| sort.concerns(Sort::of(&later)));
            meetings.retain(|(earlier, _)| {
                let still_reads = || self.handovers.get(&earlier.actor.id).is_some_and(|it| it.is_triggered);
                overlapped.contains(&earlier.actor.id) && (earlier.mode.writes() || (mode.writes() && still_reads()))
            });
            let mut nearest = None;
            for (earlier, address) in meetings {
                match verdict(&earlier, &later, self.allowances) {
                    // The two have a way of their own to synchronise.
                    SyncVerdict::Handshake => return,
                    SyncVerdict::Harmless => {}
                    SyncVerdict::Conflict if nearest.as_ref().is_some_and(|(id, _)| *id >= earlier.actor.id) => {}
                    SyncVerdict::Conflict => {
                        let is_distant = operation.overlap.iter().all(|it| !it.kernels.contains(&earlier.actor.id));
                        let meeting = OverlapMeeting { allocation: &allocation, address, waits, is_distant };
                        nearest = Some((earlier.actor.id, meeting.finding(&earlier, &later)));
                    }
                }
            }
            conflicts.extend(nearest.map(|(_, finding)| finding));
        }
        conflicts.into_iter().for_each(|finding| _ = self.recorder.finding(finding));
    }
}
