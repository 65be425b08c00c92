//! The global memory in which a thread lays out a child's arguments.

use rustc_hash::FxHashMap;

use crate::memory::Backed;
use crate::platform::SharedPlatform;
use crate::{AllocationRequest, Call, Error, HostSite, LaunchShape, MemoryKind, Result};

/// Buffers are cut from allocations of at least this size.
const CHUNK_BYTES: u64 = 4096;
/// What CUDA promises, whatever is asked for.
const ALIGNMENT: u64 = 64;

pub(super) struct ParameterBuffer {
    chunk: usize,
    address: u64,
    bytes: u64,
    /// The kernel's address and the shape, if they were given with it.
    pub launch: Option<(u64, LaunchShape)>,
}

#[derive(Default)]
pub(super) struct Buffers {
    chunks: Vec<Backed>,
    /// The first free address of the last chunk.
    next: u64,
    /// By address, those that have not been launched.
    open: FxHashMap<u64, ParameterBuffer>,
}

impl Buffers {
    pub fn open(&mut self, call: &Call, bytes: u64, launch: Option<(u64, LaunchShape)>) -> Result<u64> {
        let room = bytes.max(1).checked_next_multiple_of(ALIGNMENT).unwrap_or(u64::MAX);
        if self.chunks.last().is_none_or(|last| room > last.allocation.range().end - self.next) {
            let request = AllocationRequest::new(MemoryKind::Internal, room.max(CHUNK_BYTES));
            let chunk = call.shared.allocate(request, call.device, HostSite::default())?;
            self.next = chunk.allocation.address;
            self.chunks.push(chunk);
        }
        let address = self.next;
        self.next += room;
        self.open.insert(address, ParameterBuffer { chunk: self.chunks.len() - 1, address, bytes, launch });
        Ok(address)
    }

    pub fn close(&mut self, address: u64) -> Result<ParameterBuffer> {
        self.open.remove(&address).ok_or_else(|| {
            Error::invalid("the arguments are not in a parameter buffer that is yet to be launched")
                .help("call `cudaGetParameterBuffer` once for each launch")
        })
    }

    pub fn contents(&self, buffer: &ParameterBuffer) -> Vec<u8> {
        let start = self.chunks[buffer.chunk].pointer(buffer.address);
        // SAFETY: the buffer lies in its chunk, and the one CPU thread that runs the grid is the one that is here.
        unsafe { std::slice::from_raw_parts(start, buffer.bytes as usize) }.to_vec()
    }

    pub fn release(&mut self, shared: &SharedPlatform) {
        self.chunks.drain(..).for_each(|chunk| shared.release(&chunk.allocation, &HostSite::default()));
    }
}
