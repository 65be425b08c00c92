//! The bytes that a copy or a memset touches: rows of equal width, in slices.

use std::ops::Range;
use std::sync::Arc;

use crate::memory::{Backed, MappingObstacle, is_mapped, is_ours};
use crate::platform::SharedPlatform;
use crate::sync::read;
use crate::{Allocation, BufferEnding, Call, Code, Error, HostBuffer, MemoryKind, Mistake, Result, Task};

/// A box of bytes. A linear range is one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub width: u64,
    pub height: u64,
    pub depth: u64,
}

impl Extent {
    pub fn linear(width: u64) -> Extent {
        Extent { width, height: 1, depth: 1 }
    }

    pub fn bytes(self) -> u64 {
        self.width.saturating_mul(self.height).saturating_mul(self.depth)
    }
}

/// Where a box starts, and the bytes from one of its rows, and one of its slices, to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BoxLayout {
    pub address: u64,
    pub pitch: u64,
    pub slice_pitch: u64,
}

impl BoxLayout {
    /// The layout in which nothing lies between the rows of `extent`.
    pub fn packed(address: u64, extent: Extent) -> BoxLayout {
        BoxLayout { address, pitch: extent.width, slice_pitch: extent.width.saturating_mul(extent.height) }
    }

    /// From the first byte to just past the last.
    fn reach(self, extent: Extent) -> Option<u64> {
        if extent.bytes() == 0 {
            return Some(0);
        }
        let last_slice = self.slice_pitch.checked_mul(extent.depth - 1)?;
        last_slice.checked_add(self.pitch.checked_mul(extent.height - 1)?)?.checked_add(extent.width)
    }
}

/// One side of a transfer, known to lie inside a single object.
#[derive(Clone, Debug)]
pub struct TransferSpan {
    pub layout: BoxLayout,
    pub extent: Extent,
    /// Under `check`, for pageable or registered memory: the program's own buffer in which it starts, if that is known.
    /// The span may overrun it.
    pub buffer: Option<Arc<HostBuffer>>,
    /// How that buffer had gone by the time that the transfer was enqueued.
    pub ending: Option<BufferEnding>,
    pub(crate) backed: Option<Backed>,
}

impl TransferSpan {
    /// `None` for the host's pageable memory.
    pub fn allocation(&self) -> Option<&Arc<Allocation>> {
        self.backed.as_ref().map(|backed| &backed.allocation)
    }

    pub fn kind(&self) -> Option<MemoryKind> {
        self.allocation().map(|allocation| allocation.kind)
    }

    /// The addresses of each row. Both sides of a copy have the same number, of the same width.
    pub fn rows(&self) -> impl Iterator<Item = Range<u64>> + use<> {
        let BoxLayout { address, pitch, slice_pitch } = self.layout;
        let Extent { width, height, depth } = self.extent;
        let slices = if width == 0 || height == 0 { 0 } else { depth };
        let starts = (0..slices).flat_map(move |z| (0..height).map(move |y| address + z * slice_pitch + y * pitch));
        starts.map(move |start| start..start + width)
    }

    /// From its first byte to just past its last.
    pub fn bounds(&self) -> Range<u64> {
        let start = self.layout.address;
        start..start.saturating_add(self.layout.reach(self.extent).unwrap_or(u64::MAX))
    }

    /// Whether it lies outside its [`TransferSpan::buffer`], in part or in time. Those bytes are left out of the transfer.
    pub fn strays(&self) -> bool {
        self.usable_end() < self.bounds().end
    }

    pub(super) fn usable_end(&self) -> u64 {
        match (&self.buffer, &self.ending) {
            (_, Some(_)) => 0,
            (Some(buffer), None) => buffer.limit,
            (None, None) => u64::MAX,
        }
    }

    pub(super) fn find_buffer(&mut self, call: &Call<'_>) {
        if self.extent.bytes() > 0 && self.kind().is_none_or(|kind| kind == MemoryKind::Registered) {
            self.buffer = call.host_buffer(self.bounds());
            self.ending = self.buffer.as_ref().and_then(|buffer| buffer.known_ending());
        }
    }

    /// Whether host code cannot follow a pointer into it.
    pub fn is_device_only(&self) -> bool {
        self.kind().is_some_and(|kind| !kind.is_host_visible())
    }

    pub(crate) fn pointer(&self, address: u64) -> *mut u8 {
        self.backed.as_ref().map_or(address as *mut u8, |backed| backed.pointer(address))
    }
}

impl SharedPlatform {
    /// Checks one side of a transfer.
    pub(crate) fn span(&self, layout: BoxLayout, extent: Extent, is_written: bool) -> Result<TransferSpan> {
        let role = if is_written { "the destination" } else { "the source" };
        if extent.bytes() == 0 {
            return Ok(TransferSpan { layout, extent, buffer: None, ending: None, backed: None });
        }
        if extent.height > 1 && layout.pitch < extent.width {
            let message = format!("rows of {} bytes do not fit {role}'s pitch of {}", extent.width, layout.pitch);
            return Err(Code::InvalidPitchValue.because(message).help("give both width and pitch in bytes"));
        }
        if extent.depth > 1 && layout.slice_pitch < layout.pitch.saturating_mul(extent.height) {
            return Err(Error::invalid(format!("{} rows do not fit a slice of {role}", extent.height)));
        }
        let reach = layout.reach(extent).unwrap_or(u64::MAX);
        let span = TransferSpan {
            layout,
            extent,
            buffer: None,
            ending: None,
            backed: self.locate(layout.address, reach, role)?,
        };
        match self.obstacle_to(&span, is_written) {
            Some(obstacle) => Err(obstacle.error(role)),
            None => Ok(span),
        }
    }

    fn obstacle_to(&self, span: &TransferSpan, is_written: bool) -> Option<MappingObstacle> {
        self.obstacle(span.allocation()?, span.bounds(), None, is_written)
    }

    /// Whether a transfer can go ahead. Memory may have been unmapped since it was asked for, as in a graph.
    pub(crate) fn is_still_mapped(
        &self,
        task: &Task,
        destination: &TransferSpan,
        source: Option<&TransferSpan>,
    ) -> bool {
        let written = self.obstacle_to(destination, true).map(|obstacle| (true, obstacle));
        let read = || Some((false, self.obstacle_to(source?, false)?));
        let Some((is_write, obstacle)) = written.or_else(read) else { return true };
        self.recorder.finding(obstacle.in_the_way_of(task, is_write));
        false
    }

    /// The allocation that holds all these bytes, or `None` if they are pageable host memory.
    pub(crate) fn locate(&self, address: u64, length: u64, role: &str) -> Result<Option<Backed>> {
        let refuse = |mistake, message: String| Error::new(Code::InvalidValue, mistake, message);
        let memory = read(&self.memory);
        let entry = memory.nearest(address);
        let fits = |allocation: &Allocation| {
            address >= allocation.address
                && address.checked_add(length).is_some_and(|end| end <= allocation.range().end)
        };
        let Some(entry) = entry else {
            return match address {
                0 => Err(refuse(Mistake::OutOfBounds, format!("{role} is a null pointer"))
                    .help("check that it was allocated, and that the allocation succeeded")),
                _ if !is_ours(address) && is_mapped(address, length) => Ok(None),
                _ => {
                    Err(refuse(Mistake::OutOfBounds, format!("the {length} bytes of {role} are not all valid memory"))
                        .help("check that the pointer was set, and that the size is right"))
                }
            };
        };
        let allocation = &entry.allocation;
        let error = match entry.backed() {
            Some(backed) if fits(allocation) => return Ok(Some(backed)),
            None => refuse(Mistake::UseAfterFree, format!("{role} is {allocation} that has been freed"))
                .help("free it after its last use"),
            Some(_) if allocation.range().contains(&address) => {
                let excess = length - (allocation.range().end - address);
                let message = format!("{role} takes {length} bytes {}: {excess} too many", allocation.relate(address));
                refuse(Mistake::OutOfBounds, message).help("make the size match the allocation's; both count bytes")
            }
            Some(_) => refuse(Mistake::OutOfBounds, format!("{role} starts {}", allocation.relate(address)))
                .help("check the offset: adding to a typed pointer counts elements, not bytes"),
        };
        Err(error.about(allocation).at_address(address))
    }
}
