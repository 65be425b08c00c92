//! How the host's findings speak of an allocation.

use gpu::{Allocation, MemoryKind};

use crate::scene::variable_name;

/// "`table`", or "pinned memory".
pub fn name(allocation: &Allocation) -> String {
    let sort = match allocation.kind {
        MemoryKind::Managed => "managed memory",
        MemoryKind::Pinned => "pinned memory",
        MemoryKind::Registered => "registered memory",
        MemoryKind::Array => "a CUDA array",
        MemoryKind::Heap => "memory of the device heap",
        _ => "device memory",
    };
    allocation.name.as_deref().map_or_else(|| sort.to_owned(), |name| format!("`{}`", variable_name(name)))
}

/// A note that says which allocation is meant. As a location it would make one bug many, and take `allow` comments.
pub fn origin(allocation: &Allocation) -> Option<String> {
    Some(format!("the memory is {allocation}, from {}", allocation.site.location()?))
}
