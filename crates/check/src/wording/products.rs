//! A `wgmma` that leaves its tile, or whose registers are used too soon.

use std::ops::Range;

use engine::At;
use ir::{SharedId, SiteId, Space};
use numeric::matrix::MatrixRole;
use report::text::{counted, number};
use report::{Action, AddressEvidence, Finding, Kind, Object, ObjectKind};

use super::naming::SharedName;
use crate::kernel::shared::shared_extent;
use crate::scene::Scene;
use crate::unset::accumulators::Hazard;

pub fn outside_variable(
    scene: &Scene<'_>,
    at: &At,
    role: MatrixRole,
    id: Option<SharedId>,
    hull: &Range<u64>,
) -> Finding {
    let extent = id.map_or(0..0, |id| shared_extent(scene, at.rank, id));
    let SharedName { name, title } = SharedName::of(scene, id);
    let place = if hull.start < extent.start { "before the start" } else { "past the end" };
    let reach = number(hull.end.saturating_sub(extent.start));
    let size = counted(extent.end - extent.start, "byte");
    let thread = at.thread(at.lanes.first());
    let evidence = scene.evidence(Action::Read, thread).bytes(hull.end - hull.start);
    Finding::new(Kind::OutOfBounds, format!("a `wgmma` reads {role:?} {place} of {title}"))
        .at(scene.labelled(at.user_site, format!("started by the warp of {}", scene.thread(thread))))
        .subject(name)
        .note(format!("it reads up to offset {reach}, and {title} has {size}"))
        .context(scene.context())
        .evidence(evidence.on(scene.spot(Space::Shared, hull.start)))
        .help("make the descriptor's start, its two byte offsets and its swizzle those of the tile's layout")
}

/// `latest` is the warp's latest product.
pub fn hazard(scene: &Scene<'_>, at: &At, hazard: Hazard, latest: Option<SiteId>) -> Finding {
    const IN_FLIGHT: &str = "accumulators are used while a `wgmma` may still write them";
    let (message, help) = match hazard {
        Hazard::Uncommitted => {
            (IN_FLIGHT, "it is in no group yet: put `wgmma.commit_group` and `wgmma.wait_group 0` before the use")
        }
        Hazard::Unawaited => (
            IN_FLIGHT,
            "put `wgmma.wait_group 0` before the use; if it is there, the compiler has moved the use above it, \
                 which `asm volatile(\"\" : \"+f\"(d) :: \"memory\")` after the wait prevents",
        ),
        Hazard::NeverFenced => (
            "a warpgroup's first `wgmma` has no `wgmma.fence` before it",
            "put `wgmma.fence` after the accumulators are set up, and before the first `wgmma.mma_async`",
        ),
        Hazard::WrittenSinceFence => (
            "a `wgmma` takes registers that were written since the last `wgmma.fence`",
            "put `wgmma.fence` between the arithmetic on its accumulators or on `A`, and the `wgmma.mma_async`",
        ),
    };
    let thread = at.thread(at.lanes.first());
    let registers = AddressEvidence { address: None, object: Some(Object::new(ObjectKind::Register, None)) };
    let evidence = scene.evidence(Action::Read, thread).on(registers);
    let finding = Finding::new(Kind::DataRace, message).help(help).context(scene.context()).evidence(evidence);
    let thread = scene.thread(thread);
    match hazard {
        Hazard::NeverFenced | Hazard::WrittenSinceFence => {
            finding.at(scene.labelled(at.user_site, format!("started by the warp of {thread}")))
        }
        Hazard::Uncommitted | Hazard::Unawaited => finding
            .at(scene.labelled(at.user_site, format!("used by {thread}")))
            .at(latest.and_then(|site| scene.labelled(site, "the latest `wgmma`"))),
    }
}
