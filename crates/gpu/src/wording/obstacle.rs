//! Addresses of a reserved range that cannot be used, in the same words for kernels, copies and libraries.

use report::{Action, Evidence, Finding, Location};

use super::verb;
use crate::memory::{Barred, MappingObstacle};
use crate::{Code, Error, Mistake, Task};

impl MappingObstacle {
    /// `action` is such as "a thread reads 4 bytes". The caller puts its own location in front.
    pub(super) fn finding(&self, action: &str) -> Finding {
        Finding::new(self.mistake().kind(), format!("{action} {}", self.place()))
            .at(self.origin())
            .at(self.reservation.site.labelled("reserved here"))
            .help(self.help())
    }

    /// For a transfer that meets it when its time has come.
    pub fn in_the_way_of(&self, task: &Task, is_write: bool) -> Finding {
        let mut finding = self.finding(&format!("`{}` {}", task.call, verb(is_write)));
        finding.locations.splice(..0, task.site.labelled("asked for here, and carried out later"));
        let spot = self.reservation.spot(self.address);
        finding.evidence(Evidence::of(Action::of_access(is_write)).call(task.call).on(spot))
    }

    /// `role` is such as "the source".
    pub fn error(&self, role: &str) -> Error {
        Error::new(Code::InvalidValue, self.mistake(), format!("{role} has bytes {}", self.place()))
            .help(self.help())
            .about(&self.reservation)
            .at_address(self.address)
    }

    fn mistake(&self) -> Mistake {
        match self.cause {
            Barred::ReadOnly(_) | Barred::NoAccess(_) => Mistake::WrongSpace,
            Barred::Unmapped(_) => Mistake::UseAfterFree,
            Barred::NeverMapped => Mistake::OutOfBounds,
        }
    }

    /// "at byte 8 of a reserved range of 2097152 bytes, where nothing is mapped"
    fn place(&self) -> String {
        let reason = match self.cause {
            Barred::ReadOnly(_) => "which is mapped for reading only",
            Barred::NoAccess(_) => "to which the device has no access",
            Barred::Unmapped(_) => "which has been unmapped",
            Barred::NeverMapped => "where nothing is mapped",
        };
        format!("{}, {reason}", self.reservation.relate(self.address))
    }

    fn help(&self) -> &'static str {
        match self.cause {
            Barred::ReadOnly(_) => "give the device `CU_MEM_ACCESS_FLAGS_PROT_READWRITE` with `cuMemSetAccess`",
            Barred::NoAccess(_) => "call `cuMemSetAccess` after each `cuMemMap`, for each device that uses the memory",
            Barred::Unmapped(_) => "unmap it after its last use has ended: `cuMemUnmap` does not wait for the device",
            Barred::NeverMapped => "keep to the mapped part, or map more with `cuMemMap` and `cuMemSetAccess`",
        }
    }

    fn origin(&self) -> Option<Location> {
        match &self.cause {
            Barred::ReadOnly(site) | Barred::NoAccess(site) => site.labelled("mapped here"),
            Barred::Unmapped(site) => site.labelled("unmapped here"),
            Barred::NeverMapped => None,
        }
    }
}
