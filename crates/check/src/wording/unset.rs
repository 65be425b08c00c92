//! A value that was never set, and that something depends on.

use engine::At;
use ir::{SiteId, Space};
use report::{Action, Finding, Kind, Location, Object, ObjectKind, Remedy, Spot};

use crate::element::Touched;
use crate::scene::{Scene, is_same_line};
use crate::tensors::lines_of;
use crate::unset::shadow::{History, Home, Origin, Unset};
use crate::unset::{FirstRead, Use};

pub fn finding(scene: &Scene<'_>, history: &History, at: &At, lane: usize, usage: Use, unset: Unset) -> Finding {
    let origin = history.origin(unset.origin);
    let value = describe(origin);
    let thread = scene.thread(at.thread(lane));
    let (message, action) = match usage {
        Use::Branch | Use::Choice | Use::LibraryBranch => (format!("a branch depends on {value}"), "branches on it"),
        Use::Address => (format!("an address depends on {value}"), "makes an address of it"),
        Use::Result => (format!("a stored result depends on {value}"), "stores the result"),
        Use::AtomicTarget => (format!("an atomic updates {value}"), "updates it"),
        Use::AtomicOperand => (format!("the operand of an atomic depends on {value}"), "passes it to an atomic"),
        Use::Argument => (format!("an argument depends on {value}"), "passes it on"),
    };
    let finding = Finding::new(Kind::UninitializedRead, message)
        .at(scene.labelled(at.user_site, format!("{thread} {action}")))
        .subject(origin.name.clone().unwrap_or_default())
        .context(scene.context())
        .evidence(scene.evidence(Action::Read, at.thread(lane)).on(spot(origin)));
    let mut finding = advise(finding, origin);
    let labelled = |line: Option<&Location>, label: &str| line.map(|line| line.clone().labelled(label));
    let read = match origin.home {
        Home::AbsentLane => "shuffled here from a lane that has ended, does not exist, or is not in the mask",
        _ => "read here before anything wrote it",
    };
    add_line(&mut finding, labelled(origin.read_at.as_ref(), read));
    add_line(&mut finding, labelled(unset.computed_at.and_then(|line| history.line(line)), "computed with here"));
    match &origin.home {
        Home::Allocation(site) | Home::Heap(site) | Home::Array(site) => finding.at(site.labelled("allocated here")),
        Home::Tensor(site, notes) => {
            finding.locations.extend(lines_of(site, "allocated"));
            Finding { notes: notes.clone(), ..finding }
        }
        Home::Region(site) => finding.at(site.labelled("registered here")),
        Home::Register(_) | Home::Local | Home::Shared | Home::AbsentLane | Home::Omitted => finding,
    }
}

/// Adds where the launch first read such a value.
pub fn with_element(mut finding: Finding, scene: &Scene<'_>, origin: &Origin, read: &FirstRead) -> Finding {
    let Touched { thread, space, address, .. } = read.access;
    let (spot, element) = match (&read.local, &origin.name) {
        (Some(extent), Some(name)) => (
            Spot::inside(
                ObjectKind::Local,
                extent.end - extent.start,
                address.wrapping_sub(extent.start) as i64,
                address,
            ),
            scene.element_of_local(read.access, name, extent.clone()),
        ),
        _ if space == Space::Local => return finding,
        // Its notes name the element by the tensor's own shape.
        _ if matches!(origin.home, Home::Tensor(..)) => (scene.spot(space, address), None),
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

fn spot(origin: &Origin) -> Spot {
    let kind = match origin.home {
        Home::Register(_) | Home::AbsentLane | Home::Omitted => ObjectKind::Register,
        Home::Local => ObjectKind::Local,
        Home::Shared => ObjectKind::Shared,
        Home::Allocation(_) | Home::Tensor(..) | Home::Heap(_) => ObjectKind::Global,
        Home::Region(_) => ObjectKind::Region,
        Home::Array(_) => ObjectKind::Array,
    };
    Spot { address: None, object: Some(Object::new(kind, origin.name.clone())) }
}

/// Adds a place unless its line is shown already.
pub(super) fn add_line(finding: &mut Finding, place: Option<Location>) {
    let place = place.filter(|new| !finding.locations.iter().any(|old| is_same_line(old, new)));
    finding.locations.extend(place);
}

fn describe(origin: &Origin) -> String {
    match (&origin.name, &origin.home) {
        (Some(name), Home::Register(_)) => format!("`{name}`, which was never set"),
        (None, Home::Register(_)) => "a variable that was never set".into(),
        (Some(name), Home::Local) => format!("a part of `{name}` that was never set"),
        (Some(name), _) => format!("a part of `{name}` that was never written"),
        (None, Home::Local) => "a part of a local array or struct that was never set".into(),
        (None, Home::Shared) => "shared memory that was never written".into(),
        (None, Home::Allocation(_) | Home::Region(_)) => "device memory that was never written".into(),
        (None, Home::Tensor(..)) => "a part of a tensor that was never written".into(),
        (None, Home::Heap(_)) => "memory from the device heap that was never written".into(),
        (None, Home::AbsentLane) => "a value that was shuffled from an absent lane".into(),
        (None, Home::Omitted) => "an invalid load".into(),
        (None, Home::Array(_)) => "texels that were never written".into(),
    }
}

fn advise(finding: Finding, origin: &Origin) -> Finding {
    let help = match origin.home {
        Home::Register(_) => "give the variable a value where it is declared, such as `= 0`",
        Home::Local => "give every element a value before it is read, such as with `= {}`",
        Home::Shared => {
            "shared memory starts uninitialised in each block: write every cell that is read, also those beyond the end of \
             the data, and then call `__syncthreads()`"
        }
        Home::Allocation(_) => return finding.remedy(Remedy::FillAllocation),
        Home::Tensor(..) => {
            "`torch.empty` and `empty_like` leave a tensor unwritten: use `torch.zeros`, or fill all of it first"
        }
        Home::Region(_) => "a pool's region holds what its last owner left: clear it, or fill all of it first",
        Home::Heap(_) => "`malloc` and `new` do not clear memory: write it before it is read",
        Home::AbsentLane => {
            "such a shuffle gives an undefined value: use it only where the source lane takes part, or let all 32 lanes \
             take part, the spare ones with a neutral value"
        }
        Home::Omitted => "fix that load first",
        Home::Array(_) => "copy data into all of the array before it is sampled",
    };
    finding.help(help)
}
