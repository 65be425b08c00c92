//! The tensors of a launch from PyTorch: which of the kernel's parameters points at each, and the words for them.

mod geometry;

use std::ops::Range;

pub use geometry::TensorGeometry;
use gpu::{Allocation, HostSite, KnownTensor, Launch, Tensor};
use report::text::{counted, number};
use report::{AddressEvidence, Location};

/// A tensor as the kernel got it. One that was passed twice is two of these.
pub struct Passed<'a> {
    pub geometry: TensorGeometry,
    /// Where among the kernel's arguments its pointer lies, unless that came by way of memory.
    pub place: Option<u32>,
    /// That pointer is to its first element, and can stand for no other tensor.
    pub is_certain: bool,
    known: &'a KnownTensor,
    launch: &'a Launch,
}

/// Pairs the pointers among a launch's arguments with its tensors.
pub fn of_launch(launch: &Launch) -> Vec<Passed<'_>> {
    let Some(all) = &launch.tensors else { return Vec::new() };
    let all: Vec<_> = all.tensors.iter().filter(|known| known.tensor.count() > 0).collect();
    let mut is_placed = vec![false; all.len()];
    let mut tensors = Vec::new();
    for (place, pointer) in words(launch) {
        let starts_here = |&at: &usize| all[at].tensor.address == pointer;
        let arguments = || (0..all.len()).filter(|&at| all[at].is_argument);
        // Named arguments come in the order of the parameters.
        let named = arguments().filter(starts_here).find(|&at| all[at].parameter.is_some() && !is_placed[at]);
        let widest = arguments().filter(starts_here).max_by_key(|&at| all[at].tensor.reach());
        let Some(at) = named.or(widest).or_else(|| (0..all.len()).find(|&at| holds(all[at], pointer))) else {
            continue;
        };
        let is_only = || arguments().filter(starts_here).all(|other| all[other].tensor == all[at].tensor);
        let is_certain = named.is_some() || (widest.is_some() && is_only());
        tensors.push(Passed::new(launch, all[at], Some(place), is_certain));
        is_placed[at] = true;
    }
    let others = all.iter().zip(is_placed).filter(|(_, is_placed)| !is_placed);
    tensors.extend(others.map(|(known, _)| Passed::new(launch, known, None, false)));
    tensors
}

/// All that could be a pointer among the arguments, structs included, with its place.
fn words(launch: &Launch) -> impl Iterator<Item = (u32, u64)> {
    (0..).step_by(8).zip(launch.parameters.as_chunks().0.iter().copied().map(u64::from_le_bytes))
}

fn holds(known: &KnownTensor, address: u64) -> bool {
    address.wrapping_sub(known.tensor.address) < known.tensor.reach() * known.tensor.element_bytes
}

/// The tensor in this storage that an access to `address` was most likely meant for.
pub fn nearest<'a, 'b>(tensors: &'b [Passed<'a>], storage: &Allocation, address: u64) -> Option<&'b Passed<'a>> {
    let remoteness = |passed: &&Passed<'_>| {
        let span = passed.geometry.span();
        let distance = span.start.saturating_sub(address).max(address.saturating_sub(span.end - 1));
        (!passed.is_argument(), distance, passed.geometry.end_of_run(address).is_none())
    };
    tensors.iter().filter(|passed| passed.is_in(storage)).min_by_key(remoteness)
}

/// Where something was `done` to a storage: the line of Python, after that of C++ if an extension did it.
pub fn lines_of(site: &HostSite, done: &str) -> impl Iterator<Item = Location> + use<> {
    let caller = site.python_caller().map(|line| line.labelled(format!("{done} during this call")));
    site.labelled(format!("{done} here")).into_iter().chain(caller)
}

impl<'a> Passed<'a> {
    fn new(launch: &'a Launch, known: &'a KnownTensor, place: Option<u32>, is_certain: bool) -> Passed<'a> {
        Passed { geometry: TensorGeometry::of(&known.tensor), place, is_certain, known, launch }
    }

    pub fn tensor(&self) -> &'a Tensor {
        &self.known.tensor
    }

    pub fn is_argument(&self) -> bool {
        self.known.is_argument
    }

    pub fn is_in(&self, storage: &Allocation) -> bool {
        storage.range().contains(&self.known.tensor.address)
    }

    pub fn is_same_as(&self, other: &Passed<'_>) -> bool {
        self.known.tensor == other.known.tensor
    }

    /// That of the kernel's parameter.
    pub fn name(&self) -> Option<&'a str> {
        if let Some(name) = &self.known.parameter {
            return Some(name);
        }
        let place = self.place?;
        let signature = self.launch.kernel.signature();
        let position = signature.parameters.iter().position(|parameter| parameter.contains(&place))?;
        // A struct of several tensors is the name of none.
        let is_rival = |other: u32| other != place && signature.parameters[position].contains(&other);
        if of_launch(self.launch).iter().any(|other| other.place.is_some_and(is_rival)) {
            return None;
        }
        self.launch.kernel.module().program().parameter_name(signature, position)
    }

    /// "`x`", or "a tensor".
    pub fn title(&self) -> String {
        self.name().map_or_else(|| "a tensor".to_owned(), |name| format!("`{name}`"))
    }

    /// "`x[36, 100]`". Where no index leads to the address, "byte 12 of `x`".
    pub fn element(&self, address: u64) -> String {
        match self.geometry.indices(address).first() {
            Some(index) => self.indexed(index),
            None => format!("byte {} of {}", address.wrapping_sub(self.known.tensor.address) as i64, self.title()),
        }
    }

    pub fn spot(&self, storage: &Allocation, address: u64) -> AddressEvidence {
        let indices = self.geometry.indices(address);
        let element = indices.first().map(|index| format!("{}{index:?}", self.name().unwrap_or_default()));
        storage.spot(address).named(self.name().map(str::to_owned)).element(element)
    }

    pub fn indexed(&self, index: &[i64]) -> String {
        match self.name() {
            Some(name) if index.is_empty() => format!("`{name}`"),
            Some(name) => format!("`{name}{index:?}`"),
            None => format!("element {index:?}"),
        }
    }

    /// "`x` is float32[37, 100] with strides (100, 1)"
    pub fn layout(&self) -> String {
        let subject = self.name().map_or_else(|| "the tensor".to_owned(), |name| format!("`{name}`"));
        let verb = if self.is_argument() { "is" } else { "was made as" };
        format!("{subject} {verb} {}", self.known.tensor)
    }

    /// The same, and where it lies if it is only a part of its storage.
    pub fn description(&self, storage: &Allocation) -> String {
        let mut description = self.layout();
        let Range { start, end } = self.geometry.span();
        if (start..end) != storage.range() {
            let offset = number(start - storage.address);
            let size = counted(storage.size, "byte");
            description += &format!(", a view from byte {offset} of a storage of {size}");
        }
        description
    }

    /// The same with the line that made it, for findings that do not show that line.
    pub fn description_with_origin(&self, storage: &Allocation) -> String {
        let description = self.description(storage);
        match (storage.site.location(), storage.site.python_caller()) {
            (Some(line), Some(caller)) => format!("{description}, allocated at {line}, called from {caller}"),
            (Some(line), None) => format!("{description}, allocated at {line}"),
            (None, _) => description,
        }
    }
}
