//! What the engine needs from the device that it runs on.

use std::sync::Arc;

use ir::RuntimeCall;

use crate::{Region, Texture, Thread, Trail, Waiting};

/// The memory and services of one device, for one launch. Several CPU threads call it at once.
pub trait DeviceServices: Sync {
    /// The global or constant memory that holds `address`.
    fn region(&self, address: u64) -> Option<Region>;

    /// The texture or surface object that has this handle.
    fn texture(&self, _handle: u64) -> Option<Arc<dyn Texture>> {
        None
    }

    /// Takes the text of one thread's `printf`.
    fn print(&self, text: &[u8]);

    /// `malloc` in a kernel: null when the heap is full.
    fn allocate(&self, bytes: u64, thread: Thread, trail: &Trail) -> u64;

    /// `free` in a kernel, of a pointer that is not null. False if the launch must fail for it.
    fn free(&self, pointer: u64, thread: Thread, trail: &Trail) -> bool;

    /// One thread's call of the device runtime. None if the device has none.
    fn call_runtime(&self, _: RuntimeCall, _arguments: &[u64], _: Thread, _: &Trail) -> Option<RuntimeReply> {
        None
    }

    /// Called by each CPU thread every few thousand warp instructions, and when it ends, with the number that it
    /// has run since its last call. False stops the launch.
    fn proceed(&self, instructions: u64) -> bool;

    /// Hears, from one CPU thread at a time, that the launch may be waiting. It may block, or give other work a turn.
    /// Unless that is only suspected, false says that nothing outside can help, which makes it a deadlock.
    fn wait(&self, _: &Waiting) -> bool {
        false
    }
}

/// What comes of a [`RuntimeCall`]. The default is plain success.
#[derive(Clone, Copy, Debug, Default)]
pub struct RuntimeReply {
    pub results: [u64; 8],
    /// If it put work in a stream: how often the launch had done so before.
    pub enqueued: Option<u32>,
}

impl RuntimeReply {
    /// Further results are zero.
    pub fn of(results: &[u64]) -> RuntimeReply {
        let mut answer = RuntimeReply::default();
        answer.results[..results.len()].copy_from_slice(results);
        answer
    }
}
