//! A bulk or tensor copy that is wrong.

use std::sync::Arc;

use engine::{AccessKind, Aligned, BadAccess, BulkFault};
use ir::{Space, TensorMap};
use report::text::counted;
use report::{Finding, Kind};

use super::with_history;
use crate::tensor_map::overhang;
use crate::{Allocation, Running};

const PASS_A_MAP: &str =
    "pass the map by value as `const __grid_constant__ CUtensorMap`, or copy it to global or `__constant__` memory";

impl Running<'_> {
    /// The caller puts the copy's own location in front.
    pub fn bad_copy(&self, fault: &BulkFault) -> Finding {
        let illegal = |what: String| Finding::new(Kind::ApiError, what);
        match fault {
            BulkFault::Stray(access, None) => self.stray_copy(*access),
            BulkFault::Stray(access, Some(map)) => self.stray_tensor(*access, map),
            BulkFault::Misaligned { what, address, alignment } => self.misaligned_copy(*what, *address, *alignment),
            BulkFault::NoSuchBlock { blocks, rank } => {
                let message =
                    format!("a multicast's mask, {blocks:#x}, names rank {rank}, which the cluster does not have");
                Finding::new(Kind::OutOfBounds, message)
                    .help("set one bit for each rank, and launch with the cluster's size")
            }
            BulkFault::MapInSpace(Space::Local) => {
                Finding::new(Kind::WrongSpace, "a tensor copy's map is in the thread's local memory")
                    .note("a parameter is copied there when its address is taken, unless it is `__grid_constant__`")
                    .help(format!("{PASS_A_MAP}; hand it to device functions by pointer or reference"))
            }
            BulkFault::MapInSpace(_) => Finding::new(Kind::WrongSpace, "a tensor copy's map is in shared memory")
                .help("copy it to global memory with `tensormap.cp_fenceproxy`, and use it from there"),
            BulkFault::MapOutside(address) => {
                let (space, address) = match Space::of_window(*address) {
                    Some(space) => (space, *address as u32 as u64),
                    None => (Space::Global, *address),
                };
                let access = BadAccess { kind: AccessKind::Load, space, address, bytes: TensorMap::BYTES as u32 };
                let finding = self.illegal_action(access, "a tensor copy reads its map");
                if finding.kind == Kind::UseAfterFree { finding } else { finding.help(PASS_A_MAP) }
            }
            BulkFault::NoMap(address) => {
                let place = self.place(*address);
                illegal(format!("a tensor copy's map, {place}, was never encoded or has been overwritten")).help(
                    "test the result of `cuTensorMapEncodeTiled`, and see that all 128 bytes reach the device; a kernel \
                     takes the map by value, or a pointer to a copy of it in device memory",
                )
            }
            BulkFault::BadMap(rule) => illegal(format!("a tensor copy's map is not valid: {rule}"))
                .help("keep to the rules in docs/reference/hopper.md: `tensormap.replace` checks none of them"),
            BulkFault::Illegal(rule, help) => illegal(format!("a bulk copy is illegal: {rule}")).help(*help),
        }
    }

    /// Where a generic address is, as words that can follow a noun.
    fn place(&self, address: u64) -> String {
        match (Space::of_window(address), self.nearest(address)) {
            (Some(_), _) => format!("at byte {} of the kernel's parameters", address as u32),
            (None, Some((allocation, _))) => allocation.relate(address),
            (None, None) => format!("at {address:#x}"),
        }
    }

    fn stray_copy(&self, access: BadAccess) -> Finding {
        let finding = self.illegal_action(access, &action("a bulk copy", access));
        match finding.kind {
            Kind::OutOfBounds if access.space == Space::Shared => finding.help(
                "check the copy's size or the map's box against the buffer, and the launch's dynamic shared memory",
            ),
            Kind::OutOfBounds => {
                finding.help("check the address and the size: only a tensor copy clips at the end of the data")
            }
            _ => finding,
        }
    }

    /// An access that lies inside the tensor, as its map has it, and yet outside its memory.
    fn stray_tensor(&self, access: BadAccess, map: &TensorMap) -> Finding {
        let action = action("a tensor copy", access);
        match self.nearest(map.address).filter(|(allocation, _)| allocation.range().contains(&map.address)) {
            Some((allocation, false)) => {
                let message = format!("{action} by a stale map: its tensor lay in {allocation}, which has been freed");
                let help = "a map keeps the address that it was encoded with: free the tensor after its last use, or \
                            encode the map again, or call `cuTensorMapReplaceAddress`";
                with_history(Finding::new(Kind::UseAfterFree, message).help(help), Some(&allocation))
            }
            Some((allocation, true)) if overhang(map, &allocation).is_some() => {
                oversized(map, &allocation, format!("{action}, {}", allocation.relate(access.address)))
            }
            _ => self
                .illegal_action(access, &action)
                .note(format!("its map describes a tensor of {map}, at {:#x}", map.address)),
        }
    }

    fn misaligned_copy(&self, what: Aligned, address: u64, alignment: u64) -> Finding {
        let in_shared = format!("at offset {} of shared memory", ir::cluster::offset_of(address as u32));
        let declare = format!("declare the buffer `alignas({alignment})`, and keep offsets into it multiples of that");
        let in_global = "start it a multiple of 16 bytes into its allocation; pad rows to that";
        let (subject, place, help) = match what {
            Aligned::Source(Space::Shared) => ("a bulk copy's source", in_shared, &*declare),
            Aligned::Target(Space::Shared) => ("an asynchronous copy's target", in_shared, &*declare),
            Aligned::Box => ("a tensor copy's box", in_shared, &*declare),
            Aligned::Source(_) => ("a bulk copy's source", self.place(address), in_global),
            Aligned::Target(_) => ("a bulk copy's target", self.place(address), in_global),
            Aligned::Tensor => ("the tensor in a copy's map", self.place(address), in_global),
            Aligned::Map => {
                ("a tensor copy's map", self.place(address), "keep it in a `CUtensorMap`, which is aligned")
            }
        };
        Finding::new(Kind::Misaligned, format!("{subject} is {place}, which is not a multiple of {alignment}"))
            .help(help)
    }
}

fn action(subject: &str, access: BadAccess) -> String {
    let verb = match access.kind {
        AccessKind::Load => "reads",
        AccessKind::Store => "writes",
        AccessKind::Atomic => "reduces into",
    };
    format!("{subject} {verb} {}", counted(access.bytes.into(), "byte"))
}

/// The finding for a map with an [`overhang`].
pub fn oversized(map: &TensorMap, allocation: &Arc<Allocation>, message: String) -> Finding {
    let past = counted(overhang(map, allocation).unwrap_or(0), "byte");
    let finding = Finding::new(Kind::OutOfBounds, message)
        .note(format!("the map describes a tensor of {map}, which ends {past} past its allocation"))
        .help("copies are clipped only to the map: give `globalDim` in elements, innermost first, and `globalStrides` in bytes");
    with_history(finding, Some(allocation))
}
