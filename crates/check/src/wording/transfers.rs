//! A bulk or tensor copy that leaves its object.

use std::ops::Range;
use std::sync::Arc;

use engine::{AccessKind, At, BadAccess, BulkFault};
use gpu::{Allocation, MemoryKind, Running};
use ir::cluster::{offset_of, rank_of};
use ir::{SharedId, Space, TensorMap};
use report::text::{counted, number};
use report::{Action, AddressEvidence, Evidence, Finding, Kind, Severity};

use super::naming::SharedName;
use super::tensors::{KEEP_THE_TENSOR, on_wrong_device};
use crate::kernel::transfers::TransferSide;
use crate::pools::PoolViolation;
use crate::scene::Scene;

impl TransferSide<'_> {
    /// Such as "a tensor copy writes".
    fn action(self) -> String {
        let subject = match (self.transfer.tensor, self.transfer.from) {
            (Some(_), _) => "a tensor copy",
            (None, Some(_)) => "a bulk copy",
            (None, None) => "an asynchronous store",
        };
        format!("{subject} {}", if self.kind == AccessKind::Load { "reads" } else { "writes" })
    }

    fn place(self, finding: Finding, scene: &Scene<'_>, addresses: &Range<u64>, spot: AddressEvidence) -> Finding {
        let evidence = Evidence::of(gpu::action_of(self.kind)).bytes(addresses.end - addresses.start).on(spot);
        at_issuer(finding, scene, self.at, evidence)
    }

    pub fn in_missing_rank(self, scene: &Scene<'_>, hull: &Range<u64>) -> Finding {
        let rank = rank_of(hull.start as u32);
        let message = format!("{} shared memory of rank {rank}, which the cluster does not have", self.action());
        let finding = Finding::new(Kind::OutOfBounds, message).help("keep the rank below the size of the cluster");
        self.place(finding, scene, hull, scene.spot(Space::Shared, hull.start))
    }

    pub fn outside_variable(self, scene: &Scene<'_>, id: Option<SharedId>, hull: &Range<u64>) -> Finding {
        let start = offset_of(hull.start as u32);
        let extent = id.map_or(0..0, |id| scene.shared.variables[id].clone());
        let SharedName { name, title } = SharedName::of(scene, id);
        let (place, offset) = match start.checked_sub(extent.start) {
            Some(offset) => ("past the end", number(offset.into())),
            None => ("before the start", format!("-{}", number((extent.start - start).into()))),
        };
        let size = counted((extent.end - extent.start).into(), "byte");
        let bytes = counted(hull.end - hull.start, "byte");
        let help = match self.transfer.tensor {
            Some(map) if map.pads_rows() => {
                "each row of a box takes the whole width of its swizzle: widen the box, or narrow the swizzle"
            }
            Some(_) => "make room for the map's whole box: it is all moved, even where it lies outside the tensor",
            None => "give the size in bytes, and make the buffer as large",
        };
        let finding = Finding::new(Kind::OutOfBounds, format!("{} {place} of {title}", self.action()))
            .subject(name)
            .note(format!("it spans {bytes} from offset {offset}, and {title} has {size}"))
            .help(help);
        self.place(finding, scene, hull, scene.spot(Space::Shared, hull.start))
    }

    pub fn outside_allocation(self, scene: &Scene<'_>, running: &Running<'_>, run: &Range<u64>) -> Finding {
        let bytes = (run.end - run.start) as u32;
        let access = BadAccess { kind: self.kind, space: Space::Global, address: run.start, bytes };
        let finding = running.bad_copy(&BulkFault::Stray(access, self.transfer.tensor.copied().map(Box::new)));
        let finding = match running.nearest(run.start) {
            Some((freed, false)) if freed.kind == MemoryKind::Tensor => finding.help(KEEP_THE_TENSOR),
            _ => on_wrong_device(finding, scene, run.start),
        };
        self.place(finding, scene, run, running.spot(Space::Global, run.start))
    }

    pub fn outside_region(self, scene: &Scene<'_>, trespass: PoolViolation<'_>, run: &Range<u64>) -> Finding {
        self.place(trespass.finding(&self.action(), run.start, |_| None), scene, run, trespass.spot(run.start))
    }
}

pub fn oversized_map(scene: &Scene<'_>, at: &At, map: &TensorMap, allocation: &Arc<Allocation>) -> Finding {
    let message = format!("a tensor copy's map describes more memory than {allocation}, where it starts");
    let finding = gpu::tensor_map::oversized(map, allocation, message).severity(Severity::Warning);
    at_issuer(finding, scene, at, Evidence::of(Action::Copy).on(allocation.spot(map.address)))
}

/// Puts the thread that started the copy first.
fn at_issuer(mut finding: Finding, scene: &Scene<'_>, at: &At, evidence: Evidence) -> Finding {
    let thread = at.thread(at.lanes.first());
    finding.locations.splice(..0, scene.labelled(at.user_site, format!("started by {}", scene.thread(thread))));
    finding.context(scene.context()).evidence(evidence.in_kernel(scene.kernel_name()).by(scene.witness(thread)))
}
