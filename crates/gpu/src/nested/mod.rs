//! Launches from kernels, and the rest of the device runtime.
//!
//! A kernel cannot wait for what it launches, and CUDA does not promise that the two run together. So a grid only
//! collects its [children](children), which run after it, depth first and in the order of their launches. Each is an
//! [`StreamOperation`] to observers, but the queue knows only the one that the host enqueued: that ends with the last of them.
//!
//! A grid that can launch runs on one CPU thread, which makes that order the same in every run.

mod buffers;
mod calls;
mod children;
mod launch;
mod lineage;
mod queries;
mod transfers;

use std::sync::Arc;

pub(crate) use calls::DeviceRuntime;
pub(crate) use children::Child;
pub use lineage::{Lineage, Parent};

use crate::platform::SharedPlatform;
use crate::queue::{Operations, Turn};
use crate::{OperationId, Return, StreamKind, StreamOperation};

/// A grid whose threads have ended, and whose children have not.
struct ParentGrid {
    lineage: Arc<Lineage>,
    waiting: std::vec::IntoIter<Child>,
    /// Of the children that have started, in order.
    started: Vec<OperationId>,
    has_reached_tail: bool,
}

impl ParentGrid {
    fn of(parent: &StreamOperation, children: Vec<Child>) -> Option<ParentGrid> {
        if children.is_empty() {
            return None;
        }
        let lineage = Arc::new(Lineage::of(parent)?);
        Some(ParentGrid { lineage, waiting: children.into_iter(), started: Vec::new(), has_reached_tail: false })
    }

    /// The first of the tail stream follows all its siblings, and each later one the last.
    fn predecessors(&mut self, child: &Child) -> Operations {
        let mut after = Operations::from_slice(&[self.lineage.operation]);
        if !child.is_tail {
            after.extend(child.after.iter().map(|&sibling| self.started[sibling]));
        } else if std::mem::replace(&mut self.has_reached_tail, true) {
            after.extend(self.started.last().copied());
        } else {
            after.extend_from_slice(&self.started);
        }
        after
    }
}

impl SharedPlatform {
    /// Runs a grid's children, theirs, and so on. A chain of tail launches may be of any length, so it does not recurse.
    pub(crate) fn run_descendants(
        self: &Arc<SharedPlatform>,
        root: &StreamOperation,
        children: Vec<Child>,
        turn: Option<&Turn>,
    ) {
        let mut families = Vec::from_iter(ParentGrid::of(root, children));
        while let Some(family) = families.last_mut() {
            let has_failed = self.devices[root.device].fault().is_some() || self.queue.is_stopping();
            let Some(child) = family.waiting.next().filter(|_| !has_failed) else {
                self.observe(|observer| observer.children_finished(family.lineage.operation, &family.started));
                families.pop();
                continue;
            };
            let after = family.predecessors(&child);
            let Child { task, stream, number, is_tail, .. } = child;
            let operation = StreamOperation {
                graph_launch: None,
                id: self.handles.take_operation(),
                device: root.device,
                stream,
                stream_kind: StreamKind::NonBlocking,
                after,
                overlap: None,
                parent: Some(Parent { lineage: family.lineage.clone(), number, is_tail }),
                returns: Return::AtOnce,
                task,
            };
            family.started.push(operation.id);
            self.observe(|observer| observer.enqueued(&operation));
            self.count(&operation.task.work);
            let children = self.perform(&operation, turn);
            families.extend(ParentGrid::of(&operation, children));
        }
    }
}
