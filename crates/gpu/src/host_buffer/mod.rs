//! The program's own variables and heap blocks, which copies read and write: where each ends, and whether it lives.
//!
//! An answer is certain or there is none. Memory from `mmap` or from an allocator other than the C library's, and the
//! stacks of other threads, are not known, and the report says so when a copy uses them.

mod blocks;
mod doubt;
mod frame_layout;
mod heap;
mod image;
mod quarantine;
mod stack;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

pub(crate) use doubt::Doubts;
pub use heap::{Allocator, HostHeap};
pub(crate) use image::Images;
use report::Gap;

use crate::site::{HostSymbols, StackAddresses};
use crate::{Call, HostSite};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferKind {
    /// From `malloc` or `new`.
    Heap,
    /// A local variable.
    Local,
    /// Some part of a function's frame, of which debug information tells nothing.
    Frame,
    /// A global or `static` variable.
    Static,
}

pub struct HostBuffer {
    pub kind: BufferKind,
    pub addresses: Range<u64>,
    /// What reaches beyond this address has surely left the buffer. It lies past the end of a local variable that may
    /// share its place with a larger one.
    pub limit: u64,
    /// Of a local struct: its last bytes, which belong to no member.
    pub tail_padding: u64,
    pub name: Option<String>,
    /// The line that allocated or declared it, if that is known.
    pub origin: HostSite,
    life: BufferLifetime,
}

enum BufferLifetime {
    Endless,
    /// Until the cell has the stack that freed it.
    Block(Arc<OnceLock<StackAddresses>>, Arc<HostSymbols>),
    Scope(stack::StackScope),
    Over,
}

#[derive(Clone, Debug)]
pub enum BufferEnding {
    Freed(HostSite),
    OutOfScope,
}

impl HostBuffer {
    fn new(kind: BufferKind, addresses: Range<u64>, life: BufferLifetime) -> HostBuffer {
        HostBuffer {
            kind,
            limit: addresses.end,
            addresses,
            tail_padding: 0,
            name: None,
            origin: HostSite::default(),
            life,
        }
    }

    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// [`HostBuffer::ending`] for a buffer that has only just been found, which takes no second look at the stack.
    pub(crate) fn known_ending(&self) -> Option<BufferEnding> {
        if let BufferLifetime::Scope(_) = self.life { None } else { self.ending() }
    }

    /// How its life has ended, if the calling thread can be sure that it has.
    pub fn ending(&self) -> Option<BufferEnding> {
        match &self.life {
            BufferLifetime::Endless => None,
            BufferLifetime::Block(freed_by, symbols) => {
                Some(BufferEnding::Freed(HostSite::of_stack(freed_by.get()?, symbols)))
            }
            BufferLifetime::Scope(scope) => scope.is_left().then_some(BufferEnding::OutOfScope),
            BufferLifetime::Over => Some(BufferEnding::OutOfScope),
        }
    }
}

impl std::fmt::Debug for HostBuffer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "HostBuffer({:?}, {:#x?})", self.kind, self.addresses)
    }
}

impl Call<'_> {
    /// The buffer in which these addresses start. They must have come from the program.
    pub(crate) fn host_buffer(&self, addresses: Range<u64>) -> Option<Arc<HostBuffer>> {
        let shared = self.shared;
        let Some(heap) = shared.output.host.watched_heap() else {
            self.doubt(Gap::UnknownBuffer);
            return None;
        };
        let buffer = heap
            .block_at(addresses.start, &shared.symbols)
            .or_else(|| shared.images.static_at(addresses.start))
            .or_else(|| self.buffer_on_stack(addresses.clone()));
        let has_ended = buffer.as_ref().is_some_and(|buffer| buffer.known_ending().is_some());
        if !has_ended && heap.has_released(&addresses) {
            self.doubt(Gap::ReusedHostMemory);
        } else if buffer.is_none() && !shared.images.is_within_a_literal(&addresses) {
            self.doubt(Gap::UnknownBuffer);
        }
        buffer.map(Arc::new)
    }
}
