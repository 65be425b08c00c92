//! What kernels print, held back until the host synchronises, as on a GPU.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::HostHeap;
use crate::sync::lock;

/// A GPU would overwrite older output at about this size. We hand it over early instead.
const MOST_HELD: usize = 1 << 20;

/// The process that a platform lives in.
pub trait HostProcess: Send + Sync {
    /// Takes the output of `printf` in kernels.
    fn print(&self, text: &[u8]);

    /// Takes the messages of failed assertions, which belong on standard error.
    fn complain(&self, text: &[u8]);

    /// `--timeout` or `--max-instructions` has run out, and all is recorded. If this returns, every call fails.
    fn out_of_budget(&self) {}

    /// Its blocks from `malloc`. Only with these are copies held to the program's own buffers, of any kind.
    fn watched_heap(&self) -> Option<&HostHeap> {
        None
    }
}

pub(crate) struct DeviceOutput {
    prints: AtomicU64,
    pub host: Box<dyn HostProcess>,
    held: Mutex<HeldOutput>,
}

#[derive(Default)]
struct HeldOutput {
    printed: Vec<u8>,
    complaints: Vec<u8>,
}

impl DeviceOutput {
    pub fn new(host: Box<dyn HostProcess>) -> DeviceOutput {
        DeviceOutput { prints: AtomicU64::new(0), host, held: Mutex::default() }
    }

    /// How often kernels have printed.
    pub fn prints(&self) -> u64 {
        self.prints.load(Relaxed)
    }

    pub fn print(&self, text: &[u8]) {
        self.prints.fetch_add(1, Relaxed);
        let printed = &mut lock(&self.held).printed;
        printed.extend(text);
        if printed.len() > MOST_HELD {
            self.host.print(printed);
            printed.clear();
        }
    }

    pub fn complain(&self, text: &str) {
        lock(&self.held).complaints.extend(text.as_bytes());
    }

    /// The lock is kept meanwhile, so that two threads' flushes keep their order.
    pub fn flush(&self) {
        let held = &mut *lock(&self.held);
        if !held.printed.is_empty() {
            self.host.print(&std::mem::take(&mut held.printed));
        }
        if !held.complaints.is_empty() {
            self.host.complain(&std::mem::take(&mut held.complaints));
        }
    }

    /// Drops what was printed since the last flush, and says whether there was any.
    pub fn discard_printed(&self) -> bool {
        !std::mem::take(&mut lock(&self.held).printed).is_empty()
    }
}
