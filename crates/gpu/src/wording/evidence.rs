//! The facts of the platform's own findings, as data.

use engine::{AccessKind, BadAccess, BulkFault, Fault, FaultKind, Thread};
use ir::Space;
use report::{Action, AddressEvidence, Evidence, Object, ObjectKind, Witness, variable_name};

use crate::memory::is_mapped;
use crate::{Allocation, CallKind, MemoryKind, Running};

pub fn action_of(kind: AccessKind) -> Action {
    match kind {
        AccessKind::Load => Action::Read,
        AccessKind::Store => Action::Write,
        AccessKind::Atomic => Action::Atomic,
    }
}

impl CallKind {
    pub(super) fn action(self) -> Action {
        match self {
            CallKind::Launch => Action::Launch,
            CallKind::Transfer => Action::Copy,
            CallKind::Fill => Action::Fill,
            CallKind::Release => Action::Free,
            _ => Action::Call,
        }
    }
}

impl Allocation {
    /// For a finding that knows no address in it.
    pub fn as_a_whole(&self) -> AddressEvidence {
        let mut object = self.spot(self.address).object;
        if let Some(object) = &mut object {
            object.offset = None;
        }
        AddressEvidence { address: None, object }
    }

    /// An address in it or near it.
    pub fn spot(&self, address: u64) -> AddressEvidence {
        let kind = match self.kind {
            MemoryKind::Constant => ObjectKind::Constant,
            MemoryKind::Array => ObjectKind::Array,
            kind if kind.is_managed() => ObjectKind::Managed,
            kind if kind.is_host() => ObjectKind::Pinned,
            _ => ObjectKind::Global,
        };
        let offset = address.wrapping_sub(self.address) as i64;
        let spot = match self.kind {
            MemoryKind::Registered => AddressEvidence::in_host(kind, self.size, offset),
            _ => AddressEvidence::inside(kind, self.size, offset, address),
        };
        spot.named(self.name.as_deref().map(variable_name))
    }
}

/// An address that is near no allocation.
pub(super) fn stray_spot(address: u64) -> AddressEvidence {
    match is_mapped(address, 1) {
        true => AddressEvidence { address: None, object: Some(Object::new(ObjectKind::HostMemory, None)) },
        false => AddressEvidence::stray(address),
    }
}

impl Running<'_> {
    /// Only an allocation is known by name.
    pub fn spot(&self, space: Space, address: u64) -> AddressEvidence {
        let kind = match space {
            Space::Shared => ObjectKind::Shared,
            Space::Local => ObjectKind::Local,
            Space::Parameter => ObjectKind::Constant,
            _ => return self.nearest(address).map_or_else(|| stray_spot(address), |(near, _)| near.spot(address)),
        };
        AddressEvidence { address: Some(address), object: Some(Object::new(kind, None)) }
    }

    pub(crate) fn evidence(&self, action: Action, thread: Thread) -> Evidence {
        let [block, thread] = self.coordinates(thread);
        Evidence::of(action).in_kernel(self.launch.kernel.name()).by(Witness { block, thread: Some(thread) })
    }

    pub(super) fn evidence_of(&self, fault: &Fault) -> Evidence {
        let of = |action| self.evidence(action, fault.thread);
        let of_access = |&BadAccess { kind, space, address, bytes }: &BadAccess| {
            of(action_of(kind)).bytes(bytes.into()).on(self.spot(space, address))
        };
        match &fault.kind {
            FaultKind::IllegalAddress(access) | FaultKind::Misaligned(access) | FaultKind::Remote(_, access) => {
                of_access(access)
            }
            FaultKind::Bulk(BulkFault::Stray(access, _)) => of_access(access),
            FaultKind::Bulk(_) => of(Action::Copy),
            FaultKind::Mbarrier { address, .. } => {
                of(Action::Synchronise).on(self.spot(Space::Shared, (*address).into()))
            }
            FaultKind::InvalidFree(pointer) => of(Action::Free).on(self.spot(Space::Global, *pointer)),
            _ => of(Action::Execute),
        }
    }
}
