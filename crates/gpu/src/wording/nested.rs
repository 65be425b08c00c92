//! Launches from kernels that a GPU lets pass, or may.

use ir::Space;
use report::{Action, Evidence, Finding, Kind, Severity};

use crate::{HostSite, Launch, Running};

pub const RAISE_THE_LIMIT: &str =
    "raise `cudaLimitDevRuntimePendingLaunchCount` with `cudaDeviceSetLimit`, or launch fewer and larger grids";

/// The child's parameter at `position` points into a `space` that is the parent's own.
pub fn private_argument(
    parent: &Running<'_>,
    site: &HostSite,
    child: &Launch,
    position: usize,
    space: Space,
) -> Finding {
    let (memory, owner) = match space {
        Space::Shared => ("shared memory", "block"),
        Space::Local => ("local memory", "thread"),
        _ => ("own parameters", "grid"),
    };
    let name = parent.launch.kernel.name();
    let message = format!("kernel `{name}` passes `{}` a pointer to its {memory}", child.kernel.name());
    by_parent(Finding::new(Kind::WrongSpace, message), parent)
        .at(site.labelled(format!("in argument {}; only this {owner} can follow it", position + 1)))
        .note("`check` has left the launch out")
        .help("pass the values themselves, or put them in global memory, such as a kernel's `malloc` gives")
}

pub fn many_pending(parent: &Running<'_>, site: &HostSite, limit: u64) -> Finding {
    let name = parent.launch.kernel.name();
    let message = format!("kernel `{name}` makes more launches than the {limit} that may be pending");
    by_parent(Finding::new(Kind::ApiError, message), parent)
        .at(site.labelled("on a GPU it fails with cudaErrorLaunchPendingCountExceeded, unless earlier ones have ended"))
        .severity(Severity::Warning)
        .help(RAISE_THE_LIMIT)
}

fn by_parent(finding: Finding, parent: &Running<'_>) -> Finding {
    finding.context(parent.context()).evidence(Evidence::of(Action::Launch).in_kernel(parent.launch.kernel.name()))
}
