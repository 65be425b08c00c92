//! `data-race` between a grid and the work that it, or one of its descendants, has enqueued.
//!
//! The order of whole operations puts a child after its parent. CUDA promises that only for what was ordered before the
//! launching thread, by that thread's own program or by what it had synchronised with. The tail stream does follow all.

use std::sync::Arc;

use gpu::{HostSite, OperationId, StreamOperation};
use report::Finding;
use rustc_hash::{FxHashMap, FxHashSet};

use super::AllocationTouch;
use super::bytes::{BLOCK, TouchedBytes, blocks};
use super::history::PendingUse;
use crate::host::parent::{Launcher, ParentAccess, ParentRecord};
use crate::wording::nested::ChildLaunch;

#[derive(Default)]
pub struct Families {
    /// The grids whose descendants are running, each with the ancestors that it may run beside.
    parents: FxHashMap<OperationId, (Arc<ParentRecord>, Option<Arc<Ancestor>>)>,
}

/// A grid that may still run, as one of its descendants sees it.
struct Ancestor {
    record: Arc<ParentRecord>,
    /// Of the child that the descendant is, or comes from.
    number: u32,
    launched_at: HostSite,
    next: Option<Arc<Ancestor>>,
}

impl Families {
    pub fn add_parent(&mut self, operation: &StreamOperation, record: ParentRecord) {
        self.parents.insert(operation.id, (Arc::new(record), self.nearest_ancestor(operation)));
    }

    pub fn remove_parent(&mut self, id: OperationId) {
        self.parents.remove(&id);
    }

    fn nearest_ancestor(&self, operation: &StreamOperation) -> Option<Arc<Ancestor>> {
        let parent = operation.parent.as_ref()?;
        let (record, next) = self.parents.get(&parent.lineage.operation)?.clone();
        if parent.is_tail {
            return next;
        }
        Some(Arc::new(Ancestor { record, number: parent.number, launched_at: operation.task.site.clone(), next }))
    }

    /// One finding for each of an ancestor's instructions that races with the operation.
    pub fn judge(&self, operation: &StreamOperation, touches: &[(Arc<PendingUse>, AllocationTouch)]) -> Vec<Finding> {
        let nearest = self.nearest_ancestor(operation);
        let ancestors = std::iter::successors(nearest.as_deref(), |ancestor| ancestor.next.as_deref());
        ancestors.flat_map(|ancestor| ancestor.judge(touches)).collect()
    }
}

impl Ancestor {
    fn launcher(&self) -> &Launcher {
        &self.record.launchers[self.number as usize]
    }

    fn judge(&self, touches: &[(Arc<PendingUse>, AllocationTouch)]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut reported = FxHashSet::default();
        for (later, touch) in touches {
            let concerns = |access: &&ParentAccess| access.mode.writes() || later.mode.writes();
            for (block, bytes) in &touch.blocks {
                for access in self.record.accesses.get(block).into_iter().flatten().filter(concerns) {
                    let Some(address) = first_shared(access, *block, bytes) else { continue };
                    let are_strong = !access.mode.is_plain() && !later.mode.is_plain();
                    if are_strong && !later.mode.writes() {
                        // The descendant polls a flag of the ancestor's, and so may have waited for any of it.
                        return Vec::new();
                    }
                    if !are_strong && !access.is_before(self.launcher()) && reported.insert(access.site) {
                        let launch = ChildLaunch {
                            record: &self.record,
                            launcher: self.launcher().thread,
                            site: &self.launched_at,
                        };
                        findings.push(launch.race(access, later, &touch.allocation, address));
                    }
                }
            }
        }
        findings
    }
}

/// The first address that the access has in common with these bytes of a block.
fn first_shared(access: &ParentAccess, block: u64, bytes: &TouchedBytes) -> Option<u64> {
    let (_, run) = blocks(access.start..access.start + u64::from(access.bytes)).find(|(own, _)| *own == block)?;
    Some(block * BLOCK + u64::from(TouchedBytes::Run(run).first_shared(bytes)?))
}
