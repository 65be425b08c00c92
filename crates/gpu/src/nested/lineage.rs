//! The chain of launches that leads from the host to a kernel's child.

use std::fmt;
use std::sync::Arc;

use crate::{HostSite, Launch, OperationId, StreamId, StreamOperation, Work};

/// A longer chain keeps its ends.
const MOST_LAUNCHES: usize = 4;

/// Where an operation that a kernel enqueued comes from.
#[derive(Clone, Debug)]
pub struct Parent {
    pub lineage: Arc<Lineage>,
    /// Counts the operations that the parent enqueued, as [`engine::KernelEvent::Enqueued`] does.
    pub number: u32,
    /// It is in `cudaStreamTailLaunch`, and so follows all of the parent. Any other follows only what was ordered
    /// before the call, although the parent is among its [`StreamOperation::after`].
    pub is_tail: bool,
}

/// A grid that has children, and its ancestors.
#[derive(Debug)]
pub struct Lineage {
    pub operation: OperationId,
    /// The one that the host enqueued, and its stream.
    pub root: OperationId,
    pub stream: StreamId,
    /// The grid's own first, and the host's last.
    launches: Vec<(Arc<Launch>, HostSite)>,
    /// How many are left out before the last.
    omitted: u64,
    depth: u64,
}

impl Lineage {
    pub(super) fn of(operation: &StreamOperation) -> Option<Lineage> {
        let Work::Launch(launch) = &operation.task.work else { return None };
        let mut launches = vec![(launch.clone(), operation.task.site.clone())];
        let mut omitted = 0;
        let mut stream = operation.stream;
        if let Some(Parent { lineage, .. }) = &operation.parent {
            launches.extend_from_slice(&lineage.launches);
            omitted = lineage.omitted;
            stream = lineage.stream;
        }
        if launches.len() > MOST_LAUNCHES {
            launches.remove(MOST_LAUNCHES - 1);
            omitted += 1;
        }
        Some(Lineage {
            operation: operation.id,
            root: operation.root(),
            stream,
            launches,
            omitted,
            depth: operation.depth(),
        })
    }

    /// The name of the grid's kernel.
    pub fn kernel(&self) -> &str {
        self.launches[0].0.kernel.name()
    }
}

/// "kernel sort<<<(1,1,1), (1,1,1)>>>, launched at sort.cu:12 by kernel start<<<(1,1,1), (1,1,1)>>>, launched at ..."
impl fmt::Display for Lineage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (launch, site)) in self.launches.iter().enumerate() {
            let is_last = index + 1 == self.launches.len();
            match index {
                0 => {}
                _ if is_last && self.omitted > 0 => write!(formatter, ", through {} more, from ", self.omitted)?,
                _ => write!(formatter, " by ")?,
            }
            write!(formatter, "kernel {launch}")?;
            if let Some(line) = site.location() {
                write!(formatter, ", launched at {line}")?;
            }
        }
        Ok(())
    }
}

impl StreamOperation {
    /// How many launches from kernels it is nested in, its own included. A tail launch takes its parent's place.
    pub(super) fn depth(&self) -> u64 {
        self.parent.as_ref().map_or(0, |parent| parent.lineage.depth + u64::from(!parent.is_tail))
    }

    /// The operation that the host enqueued: this one, or an ancestor.
    pub fn root(&self) -> OperationId {
        self.parent.as_ref().map_or(self.id, |parent| parent.lineage.root)
    }
}
