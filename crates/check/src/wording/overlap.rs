//! A programmatic dependent launch that touches memory before it has waited.

use gpu::Allocation;
use report::{Finding, Kind};

use super::naming::{name, origin};
use super::sync::{evidence, kernel_line, still, verbs};
use crate::host::sync::TouchMode;
use crate::host::sync::history::PendingUse;

pub struct OverlapMeeting<'a> {
    pub allocation: &'a Allocation,
    pub address: u64,
    /// Some thread of the later kernel does wait.
    pub waits: bool,
    /// Other kernels lie between the two.
    pub is_distant: bool,
}

impl OverlapMeeting<'_> {
    pub fn finding(&self, earlier: &PendingUse, later: &PendingUse) -> Finding {
        let first = &earlier.actor;
        let second = &later.actor;
        let verb = verbs(later).0;
        let message = format!("{} {verb} {} {}", second.subject(), name(self.allocation), still(earlier));
        let byte = self.address - self.allocation.address;
        let label = format!("{verb} byte {byte}, and this thread has not waited for {}", first.subject());
        let mut finding = Finding::new(Kind::MissingSync, message)
            .at(later.line.clone().map(|line| line.labelled(label)))
            .at(kernel_line(earlier))
            .at(second.site.labelled("a programmatic dependent launch, which may start early"))
            .evidence(evidence(later).on(self.allocation.spot(self.address)));
        finding.notes.extend(origin(self.allocation));
        if self.is_distant {
            finding = finding.note("the kernels between the two let their successors start before they have waited");
        }
        if later.mode == TouchMode::Read && self.waits {
            finding =
                finding.note("a wait holds for the thread that makes it, and for those that it then synchronises with");
        }
        finding.help(match self.waits {
            true => "call `cudaGridDependencySynchronize()` before this line, in every thread that gets here",
            false => "the kernel never waits: call `cudaGridDependencySynchronize()` before this line",
        })
    }
}
