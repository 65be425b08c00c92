//! Decides which launches are captured, on a virtual GPU or a real one, and writes them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use report::{CaptureSettings, Gap, Recorder, Settings, Unchecked};
use rustc_hash::FxHashMap;

use crate::sync::lock;

pub struct LaunchKeeper {
    capture: CaptureSettings,
    wanted: Option<regex_lite::Regex>,
    /// Of one launch's buffers.
    pub most_bytes: u64,
    recorder: Arc<Recorder>,
    /// By the kernel's name in the PTX.
    counts: Mutex<FxHashMap<String, u32>>,
    has_ended: AtomicBool,
}

impl LaunchKeeper {
    /// None unless the settings ask for a capture.
    pub fn new(settings: &Settings, recorder: &Arc<Recorder>) -> Option<LaunchKeeper> {
        Some(LaunchKeeper {
            capture: settings.capture.clone()?,
            wanted: settings.kernel.as_deref().and_then(|pattern| regex_lite::Regex::new(pattern).ok()),
            most_bytes: settings.max_memory.unwrap_or(saved::MOST_BYTES),
            recorder: recorder.clone(),
            counts: Mutex::default(),
            has_ended: AtomicBool::new(false),
        })
    }

    pub fn wants_results(&self) -> bool {
        self.capture.with_results
    }

    /// Why no more launches of this kernel will be captured, if that is so.
    pub fn refusal(&self, symbol: &str, name: &str) -> Option<Gap> {
        if self.has_ended.load(Relaxed) {
            Some(Gap::CaptureEnded)
        } else if self.wanted.as_ref().is_some_and(|pattern| !pattern.is_match(name)) {
            Some(Gap::KernelFilter)
        } else {
            lock(&self.counts).get(symbol).filter(|&&count| count >= self.capture.launches).map(|_| Gap::LaunchLimit)
        }
    }

    /// Counts a launch against the kernel's limit, whether or not its capture succeeds.
    pub fn count(&self, symbol: &str) {
        *lock(&self.counts).entry(symbol.to_owned()).or_default() += 1;
    }

    /// Says whether it was written. A failure ends the capture.
    pub fn keep(&self, launch: &saved::Launch) -> bool {
        let Err(cause) = saved::keep(launch, &self.capture.folder) else { return true };
        self.has_ended.store(true, Relaxed);
        self.recorder
            .notice(format!("cannot write to {}, so the capture ends: {cause}", self.capture.folder.display()));
        false
    }

    pub fn leave_out(&self, name: &str, reason: Gap) {
        self.recorder.unchecked(Unchecked::new(reason).in_kernel(name));
    }
}
