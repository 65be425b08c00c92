//! `use-after-free` by a copy or memset whose memory was still there when it was asked for, as in a graph.

use gpu::{Task, Work};
use report::{Finding, Kind};

use crate::objects::Objects;

pub fn check(objects: &Objects, task: &Task) -> Option<Finding> {
    let spans = match &task.work {
        Work::Memcpy(copy) => [Some(&copy.source), Some(&copy.destination)],
        Work::Memset(fill) => [Some(&fill.destination), None],
        _ => return None,
    };
    let mut allocations = spans.into_iter().flatten().filter_map(|span| span.allocation());
    let allocation = allocations.find(|allocation| objects.get(allocation).is_none())?;
    let freed_at = allocation.freed_at()?;
    let finding = Finding::new(Kind::UseAfterFree, format!("`{}` uses {allocation} that has been freed", task.call))
        .at(task.site.labelled("asked for here, and carried out later"))
        .at(freed_at.labelled("freed here"))
        .at(allocation.site.labelled("allocated here"));
    Some(finding.help("a graph keeps the addresses that it was made with: free them after its last launch"))
}
