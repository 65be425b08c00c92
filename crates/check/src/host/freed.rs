//! `use-after-free` by work whose memory or code was still there when it was asked for, as in a graph.

use gpu::{StreamOperation, Work};
use report::Finding;

use crate::objects::CheckedObjects;
use crate::wording;

pub fn check(objects: &CheckedObjects, operation: &StreamOperation) -> Option<Finding> {
    let spans = match &operation.task.work {
        Work::Memcpy(copy) => [Some(&copy.source), Some(&copy.destination)],
        Work::Memset(fill) => [Some(&fill.destination), None],
        Work::Launch(launch) => {
            let unloaded_at = launch.kernel.module().unloaded_at()?;
            return Some(wording::destruction::unloaded_kernel(operation, &launch.kernel, unloaded_at));
        }
        _ => return None,
    };
    let mut allocations = spans.into_iter().flatten().filter_map(|span| span.allocation());
    let allocation = allocations.find(|allocation| objects.get(allocation).is_none())?;
    Some(wording::memory::used_after_free(operation, allocation, &allocation.freed_at()?))
}
