//! A launch with all that it takes to run it again: its code, shape and parameters, and memory as it was before.
//!
//! Taking one costs nothing. The launch holds on to each allocation that it touches, and a page is copied when it is
//! first written.

use engine::{DeviceServices, Failure, Originals, Screen};

use super::Running;
use super::rehearsal::{Printing, Rehearsal};

pub struct Snapshot<'a> {
    running: &'a Running<'a>,
    launch: &'a engine::Launch<'a>,
    originals: &'a Originals,
}

impl<'a> Snapshot<'a> {
    /// A platform has one at a time.
    pub(super) fn take(running: &'a Running<'a>, launch: &'a engine::Launch<'a>) -> Snapshot<'a> {
        Snapshot { running, launch, originals: &running.shared.originals }
    }

    pub fn launch(&self) -> &'a engine::Launch<'a> {
        self.launch
    }

    /// Of the attempt that was made last.
    pub fn originals(&self) -> &'a Originals {
        self.originals
    }

    /// See [`engine::Kernel::attempt`]. `meet` hears of an address in each allocation, before the launch touches that.
    pub fn attempt(
        &self,
        code: &engine::Kernel,
        screen: &mut dyn Screen,
        meet: &(dyn Fn(u64) + Sync),
    ) -> Option<Result<u64, Failure>> {
        let region = |address| {
            meet(address);
            self.running.region(address)
        };
        let device = Rehearsal::new(self.running, region, Printing::Refused);
        code.attempt(self.launch, &device, screen, self.originals).filter(|_| !device.has_refused())
    }

    /// Makes memory as it was before the launch.
    pub fn restore(&self) {
        // SAFETY: an attempt has ended when it returns, and the launch holds every region that it has handed out.
        unsafe { self.originals.restore() }
    }
}

impl Drop for Snapshot<'_> {
    fn drop(&mut self) {
        self.originals.forget();
    }
}
