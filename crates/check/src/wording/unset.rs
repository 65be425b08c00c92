//! A value that was never set, and that something depends on.

use engine::At;
use ir::{SiteId, Space};
use report::{Action, AddressEvidence, Finding, Kind, Location, Object, ObjectKind, Remedy};

use crate::element::Touched;
use crate::scene::{Scene, is_same_line};
use crate::tensors::lines_of;
use crate::unset::shadow::{Unset, UnsetHistory, UnsetHome, UnsetOrigin};
use crate::unset::{FirstRead, UnsetUse};

pub fn finding(
    scene: &Scene<'_>,
    history: &UnsetHistory,
    at: &At,
    lane: usize,
    usage: UnsetUse,
    unset: Unset,
) -> Finding {
    let origin = history.origin(unset.origin);
    let value = describe(origin);
    let thread = scene.thread(at.thread(lane));
    let (message, action) = match usage {
        UnsetUse::Branch | UnsetUse::Choice | UnsetUse::LibraryBranch => {
            (format!("a branch depends on {value}"), "branches on it")
        }
        UnsetUse::Address => (format!("an address depends on {value}"), "makes an address of it"),
        UnsetUse::Result => (format!("a stored result depends on {value}"), "stores the result"),
        UnsetUse::AtomicTarget => (format!("an atomic updates {value}"), "updates it"),
        UnsetUse::AtomicOperand => (format!("the operand of an atomic depends on {value}"), "passes it to an atomic"),
        UnsetUse::Argument => (format!("an argument depends on {value}"), "passes it on"),
    };
    let finding = Finding::new(Kind::UninitializedRead, message)
        .at(scene.labelled(at.user_site, format!("{thread} {action}")))
        .subject(origin.name.clone().unwrap_or_default())
        .context(scene.context())
        .evidence(scene.evidence(Action::Read, at.thread(lane)).on(spot(origin)));
    let mut finding = advise(finding, origin);
    let labelled = |line: Option<&Location>, label: &str| line.map(|line| line.clone().labelled(label));
    let read = match origin.home {
        UnsetHome::AbsentLane => "shuffled here from a lane that has ended, does not exist, or is not in the mask",
        _ => "read here before anything wrote it",
    };
    add_line(&mut finding, labelled(origin.read_at.as_ref(), read));
    add_line(&mut finding, labelled(unset.computed_at.and_then(|line| history.line(line)), "computed with here"));
    match &origin.home {
        UnsetHome::Allocation(site) | UnsetHome::Heap(site) | UnsetHome::Array(site) => {
            finding.at(site.labelled("allocated here"))
        }
        UnsetHome::Tensor(site, notes) => {
            finding.locations.extend(lines_of(site, "allocated"));
            Finding { notes: notes.clone(), ..finding }
        }
        UnsetHome::Region(site) => finding.at(site.labelled("registered here")),
        UnsetHome::Register(_) | UnsetHome::Local | UnsetHome::Shared | UnsetHome::AbsentLane | UnsetHome::Omitted => {
            finding
        }
    }
}

/// Adds where the launch first read such a value.
pub fn with_element(mut finding: Finding, scene: &Scene<'_>, origin: &UnsetOrigin, read: &FirstRead) -> Finding {
    let Touched { thread, space, address, .. } = read.access;
    let (spot, element) = match (&read.local, &origin.name) {
        (Some(extent), Some(name)) => (
            AddressEvidence::inside(
                ObjectKind::Local,
                extent.end - extent.start,
                address.wrapping_sub(extent.start) as i64,
                address,
            ),
            scene.element_of_local(read.access, name, extent.clone()),
        ),
        _ if space == Space::Local => return finding,
        // Its notes name the element by the tensor's own shape.
        _ if matches!(origin.home, UnsetHome::Tensor(..)) => (scene.spot(space, address), None),
        _ => (scene.spot(space, address), scene.element(read.access)),
    };
    if let Some(element) = &element {
        finding.notes.push(format!("the first such read is of `{element}`, by {}", scene.thread(thread)));
    }
    finding.evidence = finding.evidence.map(|evidence| {
        let reader = Some(scene.witness(thread)).filter(|reader| !evidence.threads.contains(reader));
        evidence.by(reader).on(spot.named(origin.name.clone()).element(element))
    });
    finding
}

pub fn add_use(finding: &mut Finding, scene: &Scene<'_>, site: SiteId) {
    add_line(finding, scene.labelled(site, "used here too"));
}

fn spot(origin: &UnsetOrigin) -> AddressEvidence {
    let kind = match origin.home {
        UnsetHome::Register(_) | UnsetHome::AbsentLane | UnsetHome::Omitted => ObjectKind::Register,
        UnsetHome::Local => ObjectKind::Local,
        UnsetHome::Shared => ObjectKind::Shared,
        UnsetHome::Allocation(_) | UnsetHome::Tensor(..) | UnsetHome::Heap(_) => ObjectKind::Global,
        UnsetHome::Region(_) => ObjectKind::Region,
        UnsetHome::Array(_) => ObjectKind::Array,
    };
    AddressEvidence { address: None, object: Some(Object::new(kind, origin.name.clone())) }
}

/// Adds a place unless its line is shown already.
pub(super) fn add_line(finding: &mut Finding, place: Option<Location>) {
    let place = place.filter(|new| !finding.locations.iter().any(|old| is_same_line(old, new)));
    finding.locations.extend(place);
}

fn describe(origin: &UnsetOrigin) -> String {
    match (&origin.name, &origin.home) {
        (Some(name), UnsetHome::Register(_)) => format!("`{name}`, which was never set"),
        (None, UnsetHome::Register(_)) => "a variable that was never set".into(),
        (Some(name), UnsetHome::Local) => format!("a part of `{name}` that was never set"),
        (Some(name), _) => format!("a part of `{name}` that was never written"),
        (None, UnsetHome::Local) => "a part of a local array or struct that was never set".into(),
        (None, UnsetHome::Shared) => "shared memory that was never written".into(),
        (None, UnsetHome::Allocation(_) | UnsetHome::Region(_)) => "device memory that was never written".into(),
        (None, UnsetHome::Tensor(..)) => "a part of a tensor that was never written".into(),
        (None, UnsetHome::Heap(_)) => "memory from the device heap that was never written".into(),
        (None, UnsetHome::AbsentLane) => "a value that was shuffled from an absent lane".into(),
        (None, UnsetHome::Omitted) => "an invalid load".into(),
        (None, UnsetHome::Array(_)) => "texels that were never written".into(),
    }
}

fn advise(finding: Finding, origin: &UnsetOrigin) -> Finding {
    let help = match origin.home {
        UnsetHome::Register(_) => "give the variable a value where it is declared, such as `= 0`",
        UnsetHome::Local => "give every element a value before it is read, such as with `= {}`",
        UnsetHome::Shared => {
            "shared memory starts uninitialised in each block: write every cell that is read, also those beyond the end of \
             the data, and then call `__syncthreads()`"
        }
        UnsetHome::Allocation(_) => return finding.remedy(Remedy::FillAllocation),
        UnsetHome::Tensor(..) => {
            "`torch.empty` and `empty_like` leave a tensor unwritten: use `torch.zeros`, or fill all of it first"
        }
        UnsetHome::Region(_) => "a pool's region holds what its last owner left: clear it, or fill all of it first",
        UnsetHome::Heap(_) => "`malloc` and `new` do not clear memory: write it before it is read",
        UnsetHome::AbsentLane => {
            "such a shuffle gives an undefined value: use it only where the source lane takes part, or let all 32 lanes \
             take part, the spare ones with a neutral value"
        }
        UnsetHome::Omitted => "fix that load first",
        UnsetHome::Array(_) => "copy data into all of the array before it is sampled",
    };
    finding.help(help)
}
