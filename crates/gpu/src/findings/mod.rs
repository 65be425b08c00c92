//! Works out what a real GPU would refuse or stop on, and records it: failed calls here, and faults of kernels and of
//! the host beside. The words are in [`crate::wording`].

mod fault;
mod host;
mod impasse;
mod stray;

use std::any::Any;

pub(crate) use fault::Budget;
pub(crate) use host::Misstep;
pub(crate) use impasse::{Impasse, StuckMbarrier};
use report::{Finding, FindingKey, Mode, Record, Severity, Stop};
use rustc_hash::{FxHashMap, FxHashSet};
pub(crate) use stray::{Stray, StrayFlaw};

use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::wording::calls;
use crate::{Call, CallKind, Code, Error, Mistake, Platform, Work};

/// Launches are recorded one by one up to this many, and then in batches of this many.
const LAUNCH_BATCH: u64 = 256;

/// What has been recorded, and what is yet to be.
#[derive(Default)]
pub(crate) struct FindingLedger {
    launches: u64,
    /// Of kernels that are not observed, and of those that are.
    unrecorded_launches: [u64; 2],
    unrecorded_routines: u64,
    /// How often each failed launch has happened since the program last showed that it knew of the error.
    unfetched: FxHashMap<(Code, FindingKey), u64>,
    stops: FxHashSet<StopKey>,
}

/// A stop's message and places.
type StopKey = (String, Vec<report::Location>);

impl SharedPlatform {
    /// Counts work that has been enqueued, if it is a kernel or a library's routine.
    pub(crate) fn count(&self, work: &Work) {
        let mut ledger = lock(&self.ledger);
        match work {
            Work::Launch(launch) => ledger.unrecorded_launches[usize::from(launch.kernel.is_observed())] += 1,
            Work::Routine(_) => ledger.unrecorded_routines += 1,
            _ => return,
        }
        ledger.launches += 1;
        if ledger.launches <= LAUNCH_BATCH || ledger.launches.is_multiple_of(LAUNCH_BATCH) {
            drop(ledger);
            self.record_launches();
        }
    }

    pub(crate) fn record_launches(&self) {
        let counts = std::mem::take(&mut lock(&self.ledger).unrecorded_launches);
        for (observed, count) in [false, true].into_iter().zip(counts).filter(|(_, count)| *count > 0) {
            self.recorder.launched(observed, count);
        }
        let routines = std::mem::take(&mut lock(&self.ledger).unrecorded_routines);
        if routines > 0 {
            self.recorder.record(&Record::LibraryCalls(routines));
        }
    }

    /// Records a stop, unless the same has been.
    pub(crate) fn stop(&self, stop: Stop) {
        if lock(&self.ledger).stops.insert((stop.message.clone(), stop.locations.clone())) {
            self.recorder.stop(stop);
        }
    }

    pub(crate) fn report_panic(&self, panic: &(dyn Any + Send)) {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let stop = Stop::tool_error(format!("internal error: {}", text.unwrap_or("a panic")));
        self.stop(stop.help("this is a fault in Warpglass, not in your program; please report it"));
    }

    /// Records the finding of a failed launch, which becomes a warning if the program fetches `code`.
    fn failed_launch(&self, code: Code, finding: Finding) {
        let key = self.recorder.finding(finding);
        *lock(&self.ledger).unfetched.entry((code, key)).or_default() += 1;
    }
}

impl Platform {
    /// Whether Warpglass has failed to do its job, so that the program's result means nothing.
    pub fn has_stopped(&self) -> bool {
        !lock(&self.shared.ledger).stops.is_empty()
    }

    /// Records a panic that was caught on its way to the program.
    pub fn report_panic(&self, panic: &(dyn Any + Send)) {
        self.shared.report_panic(panic);
    }
}

impl Call<'_> {
    /// The call is about to return this error to the program.
    pub fn failed(&self, error: &Error) {
        self.report(error, None);
    }

    /// The same for a call that launches the kernel with this name. These are findings in every mode.
    pub fn launch_failed(&self, kernel: &str, error: &Error) {
        self.report(error, Some(kernel));
    }

    /// The program wants something that is not supported, and no error code can tell it so.
    pub fn refused(&self, error: &Error) {
        if let Some(cause) = &error.cause {
            self.shared.stop(Stop::unsupported(&cause.message).at(self.site().location()).help(&cause.help));
        }
        self.shared.observe(|observer| observer.failed(self.kind, error));
    }

    fn report(&self, error: &Error, kernel: Option<&str>) {
        if error.code == Code::NotReady || error.mistake() == Mistake::Sticky {
            return;
        }
        if let Some(cause) = error.cause.as_ref().filter(|cause| cause.mistake == Mistake::Unsupported) {
            self.shared.stop(calls::unsupported(self, error, cause));
        } else if let Some(kernel) = kernel {
            self.shared.failed_launch(error.code, calls::failed_launch(self, kernel, error));
        } else if self.shared.settings.mode == Mode::Check && !self.is_late_cleanup() {
            self.shared.recorder.finding(calls::failed(self, error));
        } else if error.status.is_some() && error.mistake() != Mistake::NoAlgorithm && !self.is_late_cleanup() {
            // cuBLAS itself speaks up about a bad argument, and many programs never look at its status.
            self.shared.recorder.finding(calls::failed(self, error).severity(Severity::Warning));
        }
        self.shared.observe(|observer| observer.failed(self.kind, error));
    }

    /// On a GPU too, what is released while the program ends may be gone already, and no harm is done.
    fn is_late_cleanup(&self) -> bool {
        self.kind == CallKind::Release && self.site().is_during_exit()
    }

    /// A mistake that a GPU lets pass, and that only `check` reports.
    pub fn tolerate(&self, error: &Error) {
        if self.shared.settings.mode == Mode::Check {
            self.shared.recorder.finding(calls::undefined(self, error));
        }
    }

    /// The program shows that it knows of this error.
    pub fn error_fetched(&self, code: Code) {
        let mut ledger = lock(&self.shared.ledger);
        for ((_, key), count) in ledger.unfetched.extract_if(|(unfetched, _), _| *unfetched == code) {
            (0..count).for_each(|_| self.shared.recorder.handled(key));
        }
    }
}
