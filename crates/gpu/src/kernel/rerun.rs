//! Runs a launch that has ended once more, for an observer that wants a closer look. The program sees nothing of it.

use engine::{DeviceServices, Originals, PastMemory};

use super::Running;
use super::rehearsal::{Printing, Rehearsal};

/// What the allocations that the launch has written may add up to.
const MOST_COPIED_BYTES: u64 = 2 << 30;

impl Running<'_> {
    /// Runs `code` on a copy of memory as it was before the launch, and says whether it got to its end. That it does
    /// not if it allocates, frees, calls the runtime or waits for the host. It must not write to a surface.
    pub fn rerun(
        &self,
        code: &engine::Kernel,
        launch: &engine::Launch<'_>,
        originals: &Originals,
        observer: &mut dyn engine::Observer,
    ) -> bool {
        let past = PastMemory::new(originals, MOST_COPIED_BYTES);
        let device = Rehearsal::new(self, |address| past.region(self.region(address)?), Printing::Dropped);
        code.run(launch, &device, Some(observer)).is_ok() && !device.has_refused()
    }

    /// Whether any page that the launch has written passes a test of its bytes before, and now.
    pub fn any_written_page(&self, originals: &Originals, test: impl Fn(&[u8], &[u8]) -> bool) -> bool {
        // SAFETY: the launch holds every region that it has handed out, and its originals are of no others.
        unsafe { originals.any_page(test) }
    }

    /// The kernel as its observer first saw it, but with the functions that are `kept` not inlined.
    pub fn lower_again(&self, is_kept: impl Fn(&ir::Function, &ir::Sites) -> bool) -> ir::Kernel {
        self.shared.optimised(&self.launch.kernel, &is_kept).code
    }

    /// Makes some form of the kernel ready to run.
    pub fn for_engine(&self, code: ir::Kernel) -> engine::Kernel {
        self.shared.for_engine(&self.launch.kernel, code)
    }
}
