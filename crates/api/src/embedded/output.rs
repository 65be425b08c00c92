//! Where a session's kernels print to.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use gpu::HostProcess;
use gpu::sync::lock;
use report::Recorder;

/// A kernel that prints in an endless loop must not fill the memory.
const MOST_KEPT: usize = 16 << 20;

/// Straight to the process's standard output and error. If those are closed there is nobody to tell.
pub struct Direct;

impl HostProcess for Direct {
    fn print(&self, text: &[u8]) {
        let mut stdout = io::stdout().lock();
        _ = stdout.write_all(text).and_then(|()| stdout.flush());
    }

    fn complain(&self, text: &[u8]) {
        _ = io::stderr().write_all(text);
    }
}

/// Held until the library takes it.
#[derive(Clone)]
pub struct Kept {
    texts: Arc<Mutex<[Vec<u8>; 2]>>,
    recorder: Arc<Recorder>,
}

impl Kept {
    pub fn new(recorder: &Arc<Recorder>) -> Kept {
        Kept { texts: Arc::default(), recorder: recorder.clone() }
    }

    pub fn take(&self) -> embed::KernelOutput {
        let texts = std::mem::take(&mut *lock(&self.texts));
        let [printed, complaints] = texts.map(|text| String::from_utf8_lossy(&text).into_owned());
        embed::KernelOutput { printed, complaints }
    }

    fn keep(&self, which: usize, text: &[u8]) {
        let kept = &mut lock(&self.texts)[which];
        let room = MOST_KEPT - kept.len();
        if text.len() > room {
            self.recorder
                .notice(format!("a launch printed more than {} MiB, and the rest was dropped", MOST_KEPT >> 20));
        }
        kept.extend(&text[..text.len().min(room)]);
    }
}

impl HostProcess for Kept {
    fn print(&self, text: &[u8]) {
        self.keep(0, text);
    }

    fn complain(&self, text: &[u8]) {
        self.keep(1, text);
    }
}
