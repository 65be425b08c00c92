//! A kernel's access to memory that is not there for it.

use engine::{AccessKind, BadAccess};
use ir::Space;
use report::{Finding, Kind, Remedy};

use super::with_history;
use crate::findings::{Stray, StrayFlaw};
use crate::{Allocation, DeviceId, MemoryKind, Running};

impl Running<'_> {
    /// The finding for an access that no memory of its space allows, with the lines of the allocation concerned.
    /// The caller puts the access's own location in front, and adds its thread's evidence.
    pub fn illegal_address(&self, access: BadAccess) -> Finding {
        self.illegal_action(access, &describe(access))
    }

    /// The same for an access that `action` tells of, such as "a bulk copy reads 64 bytes".
    pub(super) fn illegal_action(&self, access: BadAccess, action: &str) -> Finding {
        let address = access.address;
        let outside = |offset: i32, what: &str| {
            Finding::new(Kind::OutOfBounds, format!("{action} at offset {offset}, outside {what}"))
        };
        match access.space {
            Space::Shared => {
                let help = match self.looks_mapped(address as u32) {
                    true => {
                        "that is an address in another block, and this launch has no clusters: add `__cluster_dims__`"
                    }
                    false => "check the index, and that the launch gives dynamic shared memory in bytes",
                };
                outside(self.shared_offset(address as u32), "the block's shared memory").help(help)
            }
            Space::Local => {
                outside(address as i32, "the thread's local memory").help("check the index of the local array")
            }
            Space::Parameter => {
                outside(address as i32, "the kernel's parameters").help("check the index; parameters are read-only")
            }
            _ => self.in_global(&self.stray(access), address, action),
        }
    }

    fn in_global(&self, stray: &Stray, address: u64, action: &str) -> Finding {
        let finding = |kind, place: &str| Finding::new(kind, format!("{action} {place}"));
        match stray {
            Stray::Pageable => {
                finding(Kind::WrongSpace, "in the host's pageable memory").remedy(Remedy::PassDeviceMemory)
            }
            Stray::Window => {
                finding(Kind::WrongSpace, "through a pointer to shared or local memory, as if that were global")
                    .help("such a pointer means nothing to another kernel: pass it global memory")
            }
            Stray::Null => finding(Kind::OutOfBounds, &format!("at {address:#x}, through a null pointer"))
                .help("check that the memory was allocated, and that the allocation succeeded"),
            Stray::Wild => finding(Kind::OutOfBounds, &format!("at {address:#x}, far from any allocation"))
                .help("check that the pointer and the index were set"),
            Stray::Obstructed(obstacle) => obstacle.finding(action),
            Stray::At(allocation, flaw) => {
                with_history(self.flawed(allocation, *flaw, address, action), Some(allocation))
            }
        }
    }

    fn flawed(&self, allocation: &Allocation, flaw: StrayFlaw, address: u64, action: &str) -> Finding {
        let wrong_space = |place: String| Finding::new(Kind::WrongSpace, format!("{action} {place}"));
        match flaw {
            StrayFlaw::Freed => {
                Finding::new(Kind::UseAfterFree, format!("{action} {} that has been freed", allocation.relate(address)))
                    .help("free it after its last use, and update every copy of the pointer when it is allocated anew")
            }
            StrayFlaw::StartsOutside | StrayFlaw::Overruns => {
                Finding::new(Kind::OutOfBounds, format!("{action}, {}", allocation.relate(address)))
                    .help("check the index against the size: threads beyond the data need a bounds test")
            }
            StrayFlaw::OtherDevice if allocation.kind.is_host() => {
                wrong_space(format!("in {allocation}, whose pool is closed to device {}", self.launch.device))
                    .help("open the pool to the device with `cudaMemPoolSetAccess`")
            }
            StrayFlaw::OtherDevice => wrong_space(format!(
                "in the memory of device {}, from device {}",
                allocation.device, self.launch.device
            ))
            .help(self.how_to_reach(allocation.device)),
            StrayFlaw::WrongUse if allocation.kind == MemoryKind::Constant => {
                wrong_space(format!("in {allocation}")).remedy(Remedy::SetConstantFromHost)
            }
            StrayFlaw::WrongUse => wrong_space(format!("in {allocation}, which is not in that space"))
                .help("check where the pointer comes from"),
        }
    }

    fn how_to_reach(&self, owner: DeviceId) -> String {
        if self.is_meant_for(owner) {
            return format!(
                "call `cudaSetDevice({owner})` before the launch, in the thread that makes it: each host thread has its \
                 own current device, and starts on device 0. To use another device's memory on purpose, call \
                 `cudaDeviceEnablePeerAccess`"
            );
        }
        "call `cudaDeviceEnablePeerAccess` (for a pool, `cudaMemPoolSetAccess`), or copy the data over".to_owned()
    }

    /// As [`Running::illegal_address`], for an address that is not a multiple of the access's size.
    pub(super) fn misaligned(&self, access: BadAccess) -> Finding {
        let in_allocation = matches!(access.space, Space::Global | Space::Constant);
        let allocation = self.nearest(access.address).map(|(allocation, _)| allocation).filter(|_| in_allocation);
        let place =
            allocation.as_ref().map_or_else(|| format!("at {:#x}", access.address), |near| near.relate(access.address));
        let message = format!("{} {place}, which is not a multiple of {}", describe(access), access.bytes);
        let help =
            "cast a pointer to a wider type only where it is aligned for that type; pad rows, or use narrower accesses";
        with_history(Finding::new(Kind::Misaligned, message).help(help), allocation.as_ref())
    }
}

pub(super) fn describe(access: BadAccess) -> String {
    let verb = match access.kind {
        AccessKind::Load => "reads",
        AccessKind::Store => "writes",
        AccessKind::Atomic => "atomically updates",
    };
    format!("a thread {verb} {}", report::text::counted(access.bytes.into(), "byte"))
}
