//! A thread's access that is invalid: out of bounds, misaligned, after a free, or where it may not go.

use engine::{AccessKind, BadAccess};
use gpu::{Allocation, MemoryKind, PitchedRows, Running};
use ir::Space;
use report::text::{counted, number};
use report::{AddressEvidence, Evidence, Finding, Kind, ObjectKind, Remedy};

use super::tensors::{KEEP_THE_TENSOR, TensorAccess, on_wrong_device};
use crate::kernel::mistakes::{LaneAccess, OnChipVariable, VariableKind};
use crate::scene::{Scene, variable_name};

impl LaneAccess<'_> {
    pub fn verb(self) -> &'static str {
        match self.request.kind {
            AccessKind::Load => "reads",
            AccessKind::Store => "writes",
            AccessKind::Atomic => "updates",
        }
    }

    pub fn evidence(self, scene: &Scene<'_>, spot: AddressEvidence) -> Evidence {
        scene.evidence(gpu::action_of(self.request.kind), self.thread()).bytes(self.bytes()).on(spot)
    }

    /// A finding at the access, whose label ends in `place`.
    pub fn finding(
        self,
        scene: &Scene<'_>,
        kind: Kind,
        message: String,
        place: String,
        spot: AddressEvidence,
    ) -> Finding {
        let bytes = counted(self.bytes(), "byte");
        let label = format!("{} {} {bytes} {place}", scene.thread(self.thread()), self.verb());
        let finding = Finding::new(kind, message).at(scene.labelled(self.at.user_site, label));
        finding.context(scene.context()).evidence(self.evidence(scene, spot))
    }
}

pub fn outside_variable(scene: &Scene<'_>, access: LaneAccess<'_>, variable: &OnChipVariable<'_>) -> Finding {
    ShownAccess::of_variable(scene, access, variable).out_of_bounds(|overrun| match variable.kind {
        VariableKind::DynamicShared => overrun.remedy(Remedy::SizeDynamicShared),
        VariableKind::Shared => {
            overrun.help("make the array large enough for the block and any halo, or keep the index below its length")
        }
        VariableKind::Local => overrun.help("make the array larger, or keep the index below its length"),
    })
}

pub fn misaligned_in_variable(scene: &Scene<'_>, access: LaneAccess<'_>, variable: &OnChipVariable<'_>) -> Finding {
    ShownAccess::of_variable(scene, access, variable).misaligned()
}

pub fn outside(scene: &Scene<'_>, access: LaneAccess<'_>, allocation: &Allocation) -> Finding {
    if let Some(access) = TensorAccess::of(scene, access, allocation) {
        return access.outside_storage();
    }
    let help = match allocation.kind.is_variable() {
        true => "keep the index below the array's length, or make the array larger",
        false => "test the index, as in `if (i < n)`, and see that the allocation's size counts bytes",
    };
    let finding = ShownAccess::of_allocation(scene, access, allocation).out_of_bounds(|overrun| overrun.help(help));
    finding.at(allocation.site.labelled("allocated here"))
}

pub fn misaligned(scene: &Scene<'_>, access: LaneAccess<'_>, allocation: &Allocation) -> Finding {
    match TensorAccess::of(scene, access, allocation) {
        Some(access) => access.misaligned(),
        None => ShownAccess::of_allocation(scene, access, allocation).misaligned(),
    }
}

pub fn after_free(scene: &Scene<'_>, access: LaneAccess<'_>, allocation: &Allocation) -> Finding {
    if let Some(access) = TensorAccess::of(scene, access, allocation) {
        return access.after_free();
    }
    let help = match allocation.kind {
        MemoryKind::Tensor => KEEP_THE_TENSOR,
        _ => "free it after its last use, and update every copy of the pointer when it is allocated anew",
    };
    let shown = ShownAccess::of_allocation(scene, access, allocation);
    shown
        .finding(Kind::UseAfterFree, &format!("{} after it was freed", shown.title()))
        .at(allocation.freed_at().and_then(|site| site.labelled("freed here")))
        .at(allocation.site.labelled("allocated here"))
        .help(help)
}

pub fn in_padding(scene: &Scene<'_>, access: LaneAccess<'_>, allocation: &Allocation, rows: PitchedRows) -> Finding {
    let shown = ShownAccess::of_allocation(scene, access, allocation);
    let offset = shown.offset as u64;
    let [row, column, width, pitch] = [offset / rows.pitch, offset % rows.pitch, rows.width, rows.pitch].map(number);
    shown
        .finding(Kind::PitchPadding, &format!("the padding between the rows of {}", shown.title()))
        .at(allocation.site.labelled("allocated here"))
        .note(format!("this is byte {column} of row {row}; rows are {width} bytes wide and start {pitch} bytes apart"))
        .help(
            "find a row by the pitch, which counts bytes: `(T *)((char *)base + y * pitch)`; a slice of a volume takes \
             `pitch * height` bytes",
        )
}

/// A GPU would stop on such an access too, so the device has words for it.
pub fn forbidden(scene: &Scene<'_>, running: &Running<'_>, access: LaneAccess<'_>) -> Finding {
    let address = access.address();
    let bad =
        BadAccess { kind: access.request.kind, space: Space::Global, address, bytes: access.request.access.bytes() };
    let mut finding =
        running.illegal_address(bad).evidence(access.evidence(scene, running.spot(Space::Global, address)));
    finding.locations.splice(..0, scene.labelled(access.at.user_site, format!("by {}", scene.thread(access.thread()))));
    on_wrong_device(finding, scene, address).context(scene.context())
}

/// The shared memory of a block that a cluster of so many `blocks` does not have.
pub fn in_missing_rank(scene: &Scene<'_>, access: LaneAccess<'_>, rank: u32, blocks: usize) -> Finding {
    let blocks = counted(blocks as u64, "block");
    let message = format!("a kernel {} shared memory of rank {rank}, in a cluster of {blocks}", access.verb());
    let spot = scene.spot(Space::Shared, access.address());
    let finding = access.finding(scene, Kind::OutOfBounds, message, format!("in rank {rank}"), spot);
    finding.help("keep the rank that `map_shared_rank` or `mapa` is given below `cluster.num_blocks()`")
}

/// An access, and its object as a finding shows that.
struct ShownAccess<'a> {
    scene: &'a Scene<'a>,
    access: LaneAccess<'a>,
    name: Option<String>,
    /// What to call it when it has no name.
    noun: String,
    /// A sentence on what it is, and how large.
    description: String,
    offset: i64,
    size: u64,
    spot: AddressEvidence,
}

impl<'a> ShownAccess<'a> {
    fn of_allocation(scene: &'a Scene<'a>, access: LaneAccess<'a>, allocation: &Allocation) -> ShownAccess<'a> {
        let name = scene.name_of(allocation);
        let description = match &name {
            Some(name) if allocation.name.is_none() => format!("`{name}` points into {allocation}"),
            Some(_) => format!("this is {allocation}"),
            None => format!("it has {}", counted(allocation.size, "byte")),
        };
        let offset = access.address().wrapping_sub(allocation.address) as i64;
        let spot = allocation.spot(access.address()).element(scene.element(access.touched()));
        ShownAccess {
            scene,
            access,
            name,
            noun: allocation.to_string(),
            description,
            offset,
            size: allocation.size,
            spot,
        }
    }

    fn of_variable(scene: &'a Scene<'a>, access: LaneAccess<'a>, variable: &OnChipVariable<'_>) -> ShownAccess<'a> {
        let name = variable.symbol.map(variable_name);
        let size = variable.extent.end - variable.extent.start;
        let (kind, noun) = match variable.kind {
            VariableKind::Local => (ObjectKind::Local, "its local variables"),
            _ => (ObjectKind::Shared, "its block's shared memory"),
        };
        let bytes = counted(size, "byte");
        let description = match (variable.kind, &name) {
            (VariableKind::DynamicShared, _) => format!("the launch gives {bytes} of dynamic shared memory"),
            (VariableKind::Shared, Some(name)) => format!("`{name}` has {bytes} of shared memory"),
            (_, Some(name)) => format!("`{name}` has {bytes} of local memory"),
            (_, None) => format!("they span {bytes}"),
        };
        let offset = i64::from(access.address().wrapping_sub(variable.extent.start) as i32);
        let element = match variable.shared {
            Some(id) => scene.element_of_shared(access.touched(), id),
            None => {
                variable.symbol.and_then(|name| scene.element_of_local(access.touched(), name, variable.extent.clone()))
            }
        };
        let spot = AddressEvidence::inside(kind, size, offset, access.address()).element(element);
        ShownAccess { scene, access, name, noun: noun.into(), description, offset, size, spot }
    }

    fn title(&self) -> String {
        self.name.as_ref().map_or_else(|| self.noun.clone(), |name| format!("`{name}`"))
    }

    fn finding(&self, kind: Kind, what: &str) -> Finding {
        let ShownAccess { scene, access, .. } = *self;
        let message = format!("a thread {} {what}", access.verb());
        let place = match self.spot.object.as_ref().and_then(|object| object.element.as_deref()) {
            Some(element) => format!("at offset {}: `{element}`", signed(self.offset)),
            None => format!("at offset {}", signed(self.offset)),
        };
        let spot = self.spot.clone().named(self.name.clone());
        access.finding(scene, kind, message, place, spot).subject(self.name.clone().unwrap_or_default())
    }

    /// `advise` adds the help for an access past the end.
    fn out_of_bounds(&self, advise: impl FnOnce(Finding) -> Finding) -> Finding {
        let mut note = self.description.clone();
        let bytes = self.access.bytes();
        if self.size.is_multiple_of(bytes) && self.offset % bytes as i64 == 0 && self.size > 0 {
            let index = signed(self.offset / bytes as i64);
            let last = number(self.size / bytes - 1);
            note += &format!("; counted in {bytes}-byte elements, the index is {index}, and the last is {last}");
        }
        let beyond = |side: &str| self.finding(Kind::OutOfBounds, &format!("{side} of {}", self.title())).note(&note);
        match self.offset {
            ..0 => beyond("before the start")
                .help("keep the index from going below 0: the first threads need a test of their own"),
            _ => advise(beyond("past the end")),
        }
    }

    fn misaligned(&self) -> Finding {
        let bytes = self.access.bytes();
        let help = if self.offset % bytes as i64 == 0 {
            format!("declare it with `alignas({bytes})`: a variable is aligned only for its own type")
        } else {
            format!(
                "cast a pointer to a type of {bytes} bytes only where it is aligned for it: pad each row or part to a \
                 multiple of {bytes} bytes, or use narrower accesses"
            )
        };
        self.finding(Kind::Misaligned, &format!("{} at an address that is not a multiple of {bytes}", self.title()))
            .note(format!("the address is {} past such a multiple", counted(self.access.address() % bytes, "byte")))
            .help(help)
    }
}

fn signed(value: i64) -> String {
    format!("{}{}", if value < 0 { "-" } else { "" }, number(value.unsigned_abs()))
}
