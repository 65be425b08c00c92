//! Times a launch by an event on each side of it.

use std::ffi::CStr;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use crate::{Driver, DriverHandle};

/// Spins for longer than the driver takes to enqueue a launch and two events. A GPU that had slept through that time
/// would be slow to start.
const DELAY: &CStr = c"
.version 7.0
.target sm_50
.address_size 64
.entry warpglass_delay() {
    .reg .u64 %start, %passed;
    .reg .pred %is_early;
    mov.u64 %start, %clock64;
again:
    mov.u64 %passed, %clock64;
    sub.u64 %passed, %passed, %start;
    setp.lt.u64 %is_early, %passed, 1000000;
    @%is_early bra again;
}";

/// It stays loaded, in no context of its own.
fn delay(driver: &Driver) -> Option<DriverHandle> {
    static KERNEL: OnceLock<Option<DriverHandle>> = OnceLock::new();
    // SAFETY: each pointer leads to room for its answer, and the texts are C strings.
    *KERNEL.get_or_init(|| unsafe {
        let mut library = 0;
        let mut kernel = 0;
        (driver.cuLibraryLoadData)(&mut library, DELAY.as_ptr(), null(), null(), 0, null(), null(), 0).ok()?;
        (driver.cuLibraryGetKernel)(&mut kernel, library, c"warpglass_delay".as_ptr()).ok()?;
        Some(kernel)
    })
}

pub struct Stopwatch<'a> {
    driver: &'a Driver,
    stream: DriverHandle,
    events: [DriverHandle; 2],
    is_valid: bool,
}

impl<'a> Stopwatch<'a> {
    /// The stream is held up until all three are enqueued, or the time would include the driver's own work.
    pub fn start(driver: &'a Driver, kernel: DriverHandle, stream: DriverHandle) -> Option<Stopwatch<'a>> {
        const REGISTERS: u32 = 4;
        let mut stopwatch = Stopwatch { driver, stream, events: [0; 2], is_valid: false };
        // SAFETY: each pointer leads to room for its answer, and the driver checks the handles.
        unsafe {
            // One of these loads the machine code, which a first launch would otherwise wait for.
            if (driver.cuFuncGetAttribute)(&mut 0, REGISTERS, kernel).ok().is_none() {
                (driver.cuKernelGetFunction)(&mut 0, kernel);
            }
            stopwatch.events.iter_mut().try_for_each(|event| (driver.cuEventCreate)(event, 0).ok())?;
            (driver.cuLaunchKernel)(delay(driver)?, 1, 1, 1, 1, 1, 1, 0, stream, null(), null_mut()).ok()?;
            (driver.cuEventRecord)(stopwatch.events[0], stopwatch.stream).ok()?;
        }
        Some(stopwatch)
    }

    pub fn stop(&mut self) {
        // SAFETY: the driver checks the handles.
        unsafe {
            (self.driver.cuEventRecord)(self.events[1], self.stream);
            self.is_valid = (self.driver.cuEventQuery)(self.events[0]).ok().is_none();
        }
    }

    /// None if the launch call outlasted the delay, as the first of a kernel that prints does.
    pub fn seconds(&self) -> Option<f64> {
        self.is_valid.then_some(())?;
        let mut milliseconds = 0.0;
        // SAFETY: the pointer leads to room for the answer, and the driver checks the handles.
        unsafe { (self.driver.cuEventElapsedTime)(&mut milliseconds, self.events[0], self.events[1]) }.ok()?;
        Some(f64::from(milliseconds) / 1e3)
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        for event in self.events.into_iter().filter(|&event| event != 0) {
            // SAFETY: the event is ours.
            unsafe { (self.driver.cuEventDestroy_v2)(event) };
        }
    }
}
