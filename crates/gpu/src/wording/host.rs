//! Host code that follows a pointer which it must not.

use std::sync::Arc;

use report::{Action, Evidence, Finding, Kind};

use super::{verb, with_history};
use crate::findings::Misstep;
use crate::{Allocation, HostSite};

pub(crate) fn segmentation_fault(
    site: &HostSite,
    misstep: Misstep,
    allocation: &Arc<Allocation>,
    address: u64,
    is_write: bool,
) -> Finding {
    let verb = verb(is_write);
    let finding = match misstep {
        Misstep::Frees { right_call } => {
            Finding::new(Kind::InvalidFree, format!("the host passes {allocation} to `free`, `delete` or `realloc`"))
                .help(format!("release it with `{right_call}`"))
        }
        Misstep::OnDevice => {
            Finding::new(Kind::WrongSpace, format!("the host {verb} device memory, {}", allocation.relate(address)))
                .help("copy the data with `cudaMemcpy`, or allocate it with `cudaMallocManaged`")
        }
        Misstep::Outside => Finding::new(Kind::OutOfBounds, format!("the host {verb} {}", allocation.relate(address)))
            .help("check the index against the allocation's size"),
        Misstep::Freed => Finding::new(Kind::UseAfterFree, format!("the host {verb} {allocation} that has been freed"))
            .help("free it after its last use"),
    };
    let action = if let Misstep::Frees { .. } = misstep { Action::Free } else { Action::of_access(is_write) };
    let finding = finding
        .at(site.labelled("a segmentation fault, on a machine with a GPU too"))
        .evidence(Evidence::of(action).on(allocation.spot(address)));
    with_history(finding, Some(allocation))
}
