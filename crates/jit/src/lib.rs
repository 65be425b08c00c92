//! Compiles kernels to machine code for this CPU.
//!
//! This crate knows the engine's [`native`](engine::native) interface and LLVM. It knows nothing of scheduling, of
//! faults or of CUDA's API: what it cannot do quickly it hands back to the interpreter, step by step.

mod analysis;
mod caching;
mod codegen;
mod image;
mod leftovers;
mod notes;
mod queue;
mod store;
pub mod testing;

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex, Once};

pub use caching::Backend;
use caching::CachingCompiler;
use engine::native::{JitCompiler, Listing, Variant};
use engine::sync::lock;
pub use llvm::Llvm;
use notes::CompileStatus;
use queue::CompileQueue;
use store::Store;
use toolkit::Cache;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Llvm(#[from] llvm::Error),
    #[error("LLVM's object file cannot be loaded, which is a bug in Warpglass")]
    Object,
    #[error("the system does not allow generated code to run: {0}")]
    Mapping(std::io::Error),
}

/// When kernels are compiled.
pub enum JitPolicy {
    /// Each before it first runs. A failure ends the launch.
    Always,
    /// In the background, once they are hot. The first failure is told to this function, and the interpreter goes on.
    WhenHot(Arc<dyn Fn(&Error) + Send + Sync>),
}

/// From this many steps on, LLVM takes some tenths of a second.
const LARGE: usize = 300;
/// Up to here, a launch waits for the few milliseconds that cached code takes to load.
const MOST_STEPS_AWAITED: usize = 1000;
/// A kernel that may never run gets no more than a second or two.
const MOST_STEPS_EXPECTED: usize = 2000;
/// LLVM would take minutes over more steps than this, and hold up the kernels behind.
const MOST_STEPS_UNASKED: usize = 20_000;

/// A program may load modules without end.
const MOST_LAUNCHED: usize = 256;

pub struct Jit {
    policy: JitPolicy,
    store: Arc<Store>,
    /// Small kernels never wait behind large ones.
    small: CompileQueue,
    large: CompileQueue,
    has_failed: Arc<Once>,
    /// The first of those that have started without machine code from an earlier run.
    launched: Mutex<Vec<Listing>>,
}

impl Jit {
    /// Nothing is set up until there is work: most programs are over before anything is hot.
    pub fn new(policy: JitPolicy, backend: Backend, open_cache: fn() -> Option<Cache>) -> Jit {
        let store = Arc::new(Store::new(open_cache));
        let queue = || CompileQueue::new(CachingCompiler::new(backend.clone(), store.clone()));
        Jit {
            policy,
            small: queue(),
            large: queue(),
            store,
            has_failed: Arc::new(Once::new()),
            launched: Mutex::default(),
        }
    }

    fn queue_for(&self, listing: &Listing) -> &CompileQueue {
        if listing.steps() < LARGE { &self.small } else { &self.large }
    }

    fn compile_at_once(&self, listing: Listing) -> Receiver<Result<(), Error>> {
        let (answer, outcome) = channel();
        let queue = self.queue_for(&listing);
        queue.hurry();
        queue.submit(move |compiler| _ = answer.send(compiler.install_and_remember(&listing)));
        outcome
    }

    fn is_cached(&self, listing: &Listing) -> bool {
        self.store.notes().standing(listing) == Some(CompileStatus::Cached)
    }

    fn prepare_or_fail(&self, listing: Listing) -> Result<(), String> {
        if listing.is_installed() || self.is_cached(&listing) && self.store.recall(&listing) {
            return Ok(());
        }
        let outcome = self.compile_at_once(listing).recv().map_err(|_| "its thread has ended")?;
        outcome.map_err(|error| error.to_string())
    }

    fn prepare_if_cached(&self, listing: Listing) {
        if self.is_cached(&listing) {
            if listing.steps() > MOST_STEPS_AWAITED {
                let store = self.store.clone();
                return self.large.submit(move |_| _ = store.recall(&listing));
            }
            if self.store.recall(&listing) {
                return;
            }
        }
        let mut launched = lock(&self.launched);
        if launched.len() < MOST_LAUNCHED {
            launched.push(listing);
        }
    }
}

impl JitCompiler for Jit {
    fn prepare(&self, listing: Listing) -> Result<(), String> {
        if let JitPolicy::Always = self.policy {
            return self.prepare_or_fail(listing).map_err(|reason| format!("`--engine jit`, because {reason}"));
        }
        self.prepare_if_cached(listing);
        Ok(())
    }

    fn is_hot(&self, listing: Listing) {
        let JitPolicy::WhenHot(tell) = &self.policy else { return };
        if listing.steps() > MOST_STEPS_UNASKED || listing.is_installed() && self.is_cached(&listing) {
            return;
        }
        let tell = tell.clone();
        let has_failed = self.has_failed.clone();
        self.queue_for(&listing).submit(move |compiler| {
            if let Err(error) = compiler.install_and_remember(&listing) {
                has_failed.call_once(|| tell(&error));
            }
        });
    }

    fn expect(&self, listing: Listing) {
        if matches!(self.policy, JitPolicy::WhenHot(_)) && listing.steps() <= MOST_STEPS_EXPECTED {
            // A failure is met again if the kernel gets hot, and told then.
            self.queue_for(&listing).offer(move |compiler| _ = compiler.install(&listing));
        }
    }

    fn warm_up(&self) {
        self.small.hurry();
        self.large.hurry();
    }

    fn remembered(&self, origin: &str) -> Vec<(String, Variant)> {
        self.store.notes().cached(origin)
    }

    fn finish(&self) {
        let launched = std::mem::take(&mut *lock(&self.launched));
        if !launched.is_empty() {
            self.settle(launched);
        }
    }
}
