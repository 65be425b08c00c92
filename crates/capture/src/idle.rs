//! Waits for a context's work, but not for ever: a kernel may be waiting for something that the program has yet to do.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use card::{Driver, DriverHandle};
use saved::LaunchEnding;

const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Waiter {
    /// An earlier wait was given up and is still under way, so another would be too.
    is_waiting: AtomicBool,
}

impl Waiter {
    pub fn wait(&'static self, driver: &'static Driver, context: DriverHandle) -> LaunchEnding {
        if self.is_waiting.swap(true, Relaxed) {
            return LaunchEnding::Unknown;
        }
        let (sender, receiver) = mpsc::channel();
        let wait = move || {
            // SAFETY: the driver checks the handle.
            let status =
                unsafe { (driver.cuCtxSetCurrent)(context).ok().and_then(|()| (driver.cuCtxSynchronize)().ok()) };
            self.is_waiting.store(false, Relaxed);
            _ = sender.send(status.map_or(LaunchEnding::Failed, |()| LaunchEnding::Finished));
        };
        _ = thread::Builder::new().name("warpglass-wait".into()).spawn(wait);
        receiver.recv_timeout(PATIENCE).unwrap_or(LaunchEnding::Unknown)
    }
}
