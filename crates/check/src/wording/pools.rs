//! Accesses that a pool does not allow, and annotations that make no sense.

use std::fmt;
use std::ops::Range;

use gpu::{HostSite, RoutineOperand, Task};
use report::text::{counted, number};
use report::{Action, AddressEvidence, Evidence, Finding, Kind, Location, ObjectKind, Severity};

use crate::kernel::mistakes::LaneAccess;
use crate::pools::{Objection, PoolRegion, PoolViolation};
use crate::scene::Scene;

/// "region `weights`", or "a region of 400 bytes".
impl fmt::Display for PoolRegion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(formatter, "region `{name}`"),
            None => write!(formatter, "a region of {}", self.size()),
        }
    }
}

impl PoolRegion {
    pub fn spot(&self, address: u64) -> AddressEvidence {
        spot_in(&self.addresses, self.name.as_deref(), address)
    }

    fn size(&self) -> String {
        counted(self.addresses.end - self.addresses.start, "byte")
    }
}

fn spot_in(addresses: &Range<u64>, name: Option<&str>, address: u64) -> AddressEvidence {
    let offset = address.wrapping_sub(addresses.start) as i64;
    AddressEvidence::inside(ObjectKind::Region, addresses.end - addresses.start, offset, address)
        .named(name.map(str::to_owned))
}

impl PoolViolation<'_> {
    pub fn kind(self) -> Kind {
        if let PoolViolation::Unregistered(..) = self { Kind::UseAfterFree } else { Kind::OutOfBounds }
    }

    /// The first address of the region or the heap.
    pub fn base(self) -> u64 {
        match self {
            PoolViolation::Outside(region) | PoolViolation::Unregistered(region, _) => region.addresses.start,
            PoolViolation::Unassigned(heap) => heap.addresses.start,
        }
    }

    pub fn spot(self, address: u64) -> AddressEvidence {
        match self {
            PoolViolation::Outside(region) | PoolViolation::Unregistered(region, _) => region.spot(address),
            PoolViolation::Unassigned(heap) => spot_in(&heap.addresses, heap.name.as_deref(), address),
        }
    }

    /// The access lands in the region `holder`, if in any.
    pub fn by_thread(
        self,
        scene: &Scene<'_>,
        access: LaneAccess<'_>,
        holder: Option<&PoolRegion>,
        severity: Severity,
    ) -> Finding {
        let thread = scene.thread(access.thread());
        let bytes = counted(access.bytes(), "byte");
        let verb = access.verb();
        let guilty = |place| scene.labelled(access.at.user_site, format!("{thread} {verb} {bytes} {place}"));
        let mut finding = self.finding(&format!("a thread {verb}"), access.address(), guilty);
        if let Some(holder) = holder {
            finding = finding.note(format!("the access lands in {holder}, through a pointer into the other"));
        }
        if severity == Severity::Warning {
            finding = finding.note("if that pointer is meant to reach several regions, this is no bug");
        }
        finding
            .severity(severity)
            .context(scene.context())
            .evidence(access.evidence(scene, self.spot(access.address())))
    }

    /// By a copy, a memset, or an operand of a library's routine.
    pub fn by_call(
        self,
        task: &Task,
        is_write: bool,
        addresses: Range<u64>,
        operand: Option<&RoutineOperand>,
    ) -> Finding {
        let length = addresses.end - addresses.start;
        let subject = operand.map(|operand| format!("{operand} takes ")).unwrap_or_default();
        let guilty = |place| task.site.labelled(format!("{subject}{} {place}", counted(length, "byte")));
        let action = format!("`{}` {}", task.call, if is_write { "writes" } else { "reads" });
        let mut finding = self.finding(&action, addresses.start, guilty);
        finding.notes.extend(operand.map(|operand| format!("{operand} is {}", operand.elements)));
        let evidence = Evidence::of(Action::of_access(is_write)).call(task.call).bytes(length);
        finding.evidence(evidence.on(self.spot(addresses.start)))
    }

    /// `action` is such as "a thread writes". `guilty` labels its line, given such as "at offset 400".
    pub fn finding(self, action: &str, address: u64, guilty: impl FnOnce(String) -> Option<Location>) -> Finding {
        let sign = if address < self.base() { "-" } else { "" };
        let guilty = guilty(format!("at offset {sign}{}", number(address.abs_diff(self.base()))));
        let start = |what: String| Finding::new(self.kind(), format!("{action} {what}")).at(guilty);
        let registered =
            |region: &PoolRegion| region.site.labelled(format!("registered here; it has {}", region.size()));
        match self {
            PoolViolation::Outside(region) => {
                let side = if address < region.addresses.start { "before the start" } else { "past the end" };
                start(format!("{side} of {region}"))
                    .at(registered(region))
                    .subject(region.name.as_deref().unwrap_or_default())
                    .help("stay inside the region, and see that the size that the pool was asked for counts bytes")
            }
            PoolViolation::Unregistered(region, site) => start(format!("{region} after it was unregistered"))
                .at(site.labelled("unregistered here"))
                .at(registered(region))
                .subject(region.name.as_deref().unwrap_or_default())
                .help("give it back to the pool only after the last work that uses it has been enqueued"),
            PoolViolation::Unassigned(heap) => {
                let title = heap.name.as_ref().map_or_else(|| "a heap".to_owned(), |name| format!("heap `{name}`"));
                start(format!("a part of {title} that is in no region"))
                    .at(heap.site.labelled("the heap was registered here"))
                    .help("register each piece with `nvtxMemRegionsRegister` before it is used")
            }
        }
    }
}

impl Objection {
    /// A warning, since the program runs the same without its annotations.
    pub fn finding(&self, call: &str, site: &HostSite) -> Finding {
        const UNCHECKED: &str = "the heap is not checked from here on";
        const IGNORED: &str = "this annotation is ignored";
        let (what, outcome, help, other) = match self {
            Objection::NotCudaMemory => (
                "a heap that does not lie in one CUDA allocation",
                UNCHECKED,
                "give the address and size of device, managed or pinned memory",
                None,
            ),
            Objection::HeapsOverlap(other) => (
                "a heap that overlaps another",
                UNCHECKED,
                "unregister the other first; heaps do not nest",
                Some(other),
            ),
            Objection::RegionsOverlap(other) => (
                "a region that overlaps another",
                UNCHECKED,
                "unregister a region, or reset its heap, before its memory is handed out again",
                Some(other),
            ),
            Objection::OutsideHeap(heap) => {
                ("a region that does not lie in its heap", IGNORED, "check that the pool has room for it", Some(heap))
            }
            Objection::UnknownHeap => {
                ("a heap that is not registered", IGNORED, "pass what `nvtxMemHeapRegister` returned", None)
            }
            Objection::UnknownRegion => (
                "an address at which no region starts",
                IGNORED,
                "pass the address that was registered, and unregister it only once",
                None,
            ),
        };
        Finding::new(Kind::ApiError, format!("`{call}` is given {what}"))
            .severity(Severity::Warning)
            .at(site.labelled(outcome))
            .at(other.and_then(|other| other.labelled("registered here")))
            .subject(call)
            .evidence(Evidence::of(Action::Call).call(call))
            .help(help)
    }
}
