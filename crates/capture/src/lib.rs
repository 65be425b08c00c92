//! Captures launches on a real GPU. NVIDIA's driver loads this library when `CUDA_INJECTION64_PATH` names it, and CUPTI
//! then tells it of the driver's calls, whether they come from a static runtime, a closed library or Python.
//!
//! It only writes `.launch` files, and records what it had to leave out. The command replays them in another process.

mod allocations;
mod calls;
mod code;
mod compiled;
mod cupti;
mod graphs;
mod idle;
mod image;
mod launch;
mod spent;
mod tensor_maps;
mod watcher;

use std::ffi::c_int;
use std::panic;
use std::sync::{Arc, Once, OnceLock};

use report::{Recorder, Settings, Stop};
use watcher::DriverWatcher;

static WATCHER: OnceLock<DriverWatcher> = OnceLock::new();

/// The driver calls this as it starts. Whatever goes wrong here, the program goes on.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> c_int {
    static ONCE: Once = Once::new();
    _ = panic::catch_unwind(|| ONCE.call_once(start));
    1
}

fn start() {
    let Ok(settings) = Settings::from_env() else { return };
    let recorder = Arc::new(Recorder::new(settings.records.as_deref()));
    let subscribe = |watcher| cupti::subscribe(WATCHER.get_or_init(|| watcher), &settings);
    if let Err(reason) = DriverWatcher::new(&settings, &recorder).and_then(subscribe) {
        recorder.stop(Stop::tool_error(format!("launches cannot be captured: {reason}")));
    }
    // SAFETY: the handler is a plain function, and the driver never unloads this library.
    unsafe { libc::atexit(exiting) };
}

extern "C" fn exiting() {
    _ = panic::catch_unwind(|| WATCHER.get().map(DriverWatcher::record_launches));
}
