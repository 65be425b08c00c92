//! The device for a run that may not count. It refuses what could not be undone, and never lets the host go on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::{DeviceServices, Region, RuntimeReply, Texture, Thread, Trail};

use super::Running;

#[derive(PartialEq, Eq)]
pub(super) enum Printing {
    Refused,
    /// The program's own run has printed it.
    Dropped,
}

pub(super) struct Rehearsal<'a, F> {
    running: &'a Running<'a>,
    region: F,
    printing: Printing,
    has_refused: AtomicBool,
}

impl<'a, F> Rehearsal<'a, F> {
    pub fn new(running: &'a Running<'a>, region: F, printing: Printing) -> Self {
        Rehearsal { running, region, printing, has_refused: AtomicBool::new(false) }
    }

    pub fn has_refused(&self) -> bool {
        self.has_refused.load(Relaxed)
    }

    fn refuse<T: Default>(&self) -> T {
        self.has_refused.store(true, Relaxed);
        T::default()
    }
}

impl<F: Fn(u64) -> Option<Region> + Sync> DeviceServices for Rehearsal<'_, F> {
    fn region(&self, address: u64) -> Option<Region> {
        (self.region)(address)
    }

    fn texture(&self, handle: u64) -> Option<Arc<dyn Texture>> {
        self.running.texture(handle)
    }

    fn print(&self, _: &[u8]) {
        if self.printing == Printing::Refused {
            self.refuse()
        }
    }

    fn allocate(&self, _: u64, _: Thread, _: &Trail) -> u64 {
        self.refuse()
    }

    fn free(&self, _: u64, _: Thread, _: &Trail) -> bool {
        self.refuse()
    }

    fn call_runtime(&self, _: ir::RuntimeCall, _: &[u64], _: Thread, _: &Trail) -> Option<RuntimeReply> {
        self.refuse()
    }

    fn proceed(&self, instructions: u64) -> bool {
        self.running.show_progress(instructions);
        !self.running.must_stop() && !self.has_refused()
    }
}
