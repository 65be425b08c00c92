//! How findings speak of an allocation or a variable.

use gpu::{Allocation, BufferKind, HostBuffer, MemoryKind, StreamOperation};
use ir::SharedId;
use report::text::counted;
use report::{AddressEvidence, Location, ObjectKind};

use crate::scene::{Scene, variable_name};

/// "`table`", or "pinned memory".
pub fn name(allocation: &Allocation) -> String {
    let sort = match allocation.kind {
        MemoryKind::Managed => "managed memory",
        MemoryKind::Pinned | MemoryKind::HostPooled(_) => "pinned memory",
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

pub struct SharedName {
    /// Empty for dynamic shared memory.
    pub name: String,
    pub title: String,
}

impl SharedName {
    pub fn of(scene: &Scene<'_>, id: Option<SharedId>) -> SharedName {
        let declared = id.map(|id| &scene.code.shared[id]).filter(|declared| declared.bytes.is_some());
        match declared.map(|declared| variable_name(&declared.name)) {
            Some(name) => SharedName { title: format!("`{name}`"), name },
            None => SharedName { name: String::new(), title: "the launch's dynamic shared memory".to_owned() },
        }
    }
}

pub fn graph_launch(operation: &StreamOperation) -> Option<Location> {
    operation.graph_launch.as_ref()?.labelled("the graph is launched here")
}

/// "the local variable `sums`", or "a block of the host's heap".
pub fn buffer_name(buffer: &HostBuffer) -> String {
    match (buffer.kind, &buffer.name) {
        (BufferKind::Heap, _) => "a block of the host's heap".to_owned(),
        (BufferKind::Local, Some(name)) => format!("the local variable `{name}`"),
        (BufferKind::Local | BufferKind::Frame, _) => "a buffer on the host's stack".to_owned(),
        (BufferKind::Static, Some(name)) => format!("the host variable `{name}`"),
        (BufferKind::Static, None) => "a host variable".to_owned(),
    }
}

pub fn buffer_origin(buffer: &HostBuffer) -> Option<Location> {
    let verb = if buffer.kind == BufferKind::Heap { "allocated" } else { "declared" };
    buffer.origin.labelled(format!("{verb} here, with {}", counted(buffer.size(), "byte")))
}

pub fn buffer_spot(buffer: &HostBuffer, address: u64) -> AddressEvidence {
    let kind = match buffer.kind {
        BufferKind::Heap => ObjectKind::HostHeap,
        BufferKind::Local => ObjectKind::HostStack,
        BufferKind::Static => ObjectKind::HostStatic,
        BufferKind::Frame => {
            return AddressEvidence { address: None, object: Some(report::Object::new(ObjectKind::HostStack, None)) };
        }
    };
    AddressEvidence::in_host(kind, buffer.size(), (address - buffer.addresses.start) as i64).named(buffer.name.clone())
}
