//! What to call a place in memory.

use inspect::InspectedValue;
use ir::Space;
use ir::cluster::offset_of;

use crate::view::{Now, ShownFrame};

/// The element at a generic address: in a variable that the lane can see, or else by a pointer into the same object.
/// The launch's own arguments are preferred, since they mean the same in every thread.
pub fn element(now: &Now<'_>, lane: usize, address: u64, bytes: u32) -> Option<InspectedValue> {
    let frames = now.frames(lane);
    let in_variable = |frame: &ShownFrame<'_>| frame.scope().name_of(address, bytes, &frame.view);
    frames.iter().find_map(in_variable).or_else(|| {
        let start = start_of_object(now, address)?;
        now.entry(lane).iter().chain(frames.iter().rev()).find_map(|frame| {
            let scope = frame.scope();
            let parameters = scope.parameters();
            let mut pointers = scope.pointers(&frame.view);
            pointers.retain(|&(_, value)| (start..=address).contains(&value));
            let is_parameter = |name: &str| parameters.iter().any(|it| name.split('.').next() == Some(it));
            let is_shared = Space::of_window(address).is_some();
            // Pointers into one shared array are its parts, and one of them may be running into the next.
            pointers
                .sort_by_key(|(name, value)| if is_shared { (false, *value) } else { (!is_parameter(name), !value) });
            pointers.iter().find_map(|(name, _)| scope.name_through(name, address, bytes, &frame.view))
        })
    })
}

fn start_of_object(now: &Now<'_>, address: u64) -> Option<u64> {
    match Space::of_window(address) {
        Some(Space::Shared) => {
            let offset = offset_of(address as u32);
            let variable = now.subject.shared.variables.iter().find(|variable| variable.contains(&offset))?;
            Some(address - u64::from(offset - variable.start))
        }
        Some(_) => None,
        None => Some(now.subject.kept.original(address)?.addresses.start),
    }
}

/// For an element that has no name.
pub fn anonymous(now: &Now<'_>, address: u64) -> String {
    let offset = start_of_object(now, address).map(|start| address - start);
    match (Space::of_window(address), offset) {
        (Some(Space::Shared), Some(offset)) => format!("byte {offset} of a shared array"),
        (Some(_), _) => format!("byte {} of local memory", address as u32),
        (None, _) => format!("the memory at {address:#x}"),
    }
}

/// For bytes of no known type. Four or eight are most often floats.
pub fn raw(bytes: &[u8]) -> String {
    let digits: String = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
    match bytes.try_into() {
        Ok(word) => format!("0x{digits} ({:?} as a float)", f32::from_le_bytes(word)),
        Err(_) => format!("0x{digits}"),
    }
}
