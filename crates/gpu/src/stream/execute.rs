//! Carries out one operation, when its time has come.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::event::EventStamp;
use crate::nested::Child;
use crate::platform::SharedPlatform;
use crate::queue::{Job, Turn};
use crate::sync::write;
use crate::{Code, StreamOperation, Work};

pub(crate) struct PreparedOperation {
    pub operation: StreamOperation,
    /// For the recording of an event.
    pub stamp: Option<EventStamp>,
}

impl PreparedOperation {
    pub fn into_job(self, shared: &Arc<SharedPlatform>) -> Job {
        let shared = shared.clone();
        match self.operation.task.work {
            Work::Callback(_) => Job::Callback(Box::new(move || self.execute(&shared, None))),
            _ => Job::Device(Box::new(move |turn| self.execute(&shared, Some(turn)))),
        }
    }

    /// Only a launch needs the turn. A panic fails the device, so that nobody waits for ever or trusts the result.
    pub fn execute(&self, shared: &Arc<SharedPlatform>, turn: Option<&Turn>) {
        if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| self.perform(shared, turn))) {
            shared.report_panic(&*panic);
            shared.devices[self.operation.device].fail(Code::LaunchFailure);
        }
    }

    fn perform(&self, shared: &Arc<SharedPlatform>, turn: Option<&Turn>) {
        if let Some(stamp) = &self.stamp {
            stamp.get_or_init(Instant::now);
        }
        let children = shared.perform(&self.operation, turn);
        shared.run_descendants(&self.operation, children, turn);
    }
}

impl SharedPlatform {
    /// Gives the work that a kernel has enqueued.
    pub(crate) fn perform(self: &Arc<SharedPlatform>, operation: &StreamOperation, turn: Option<&Turn>) -> Vec<Child> {
        let fault = self.devices[operation.device].fault();
        if self.queue.is_stopping() || (fault.is_some() && !matches!(operation.task.work, Work::Callback(_))) {
            return Vec::new();
        }
        self.observe(|observer| observer.started(operation));
        let task = &operation.task;
        let mut children = Vec::new();
        match (&task.work, turn) {
            (Work::Launch(launch), Some(turn)) => {
                let prints = self.output.prints();
                children = self.run_launch(operation, launch, turn);
                self.devices[operation.device].has_printed.fetch_or(self.output.prints() != prints, Relaxed);
            }
            (Work::Memcpy(copy), _) if self.is_still_mapped(task, &copy.destination, Some(&copy.source)) => {
                copy.perform()
            }
            (Work::Memset(fill), _) if self.is_still_mapped(task, &fill.destination, None) => fill.perform(),
            (Work::Routine(routine), _) => self.run_routine(operation, routine),
            (Work::Callback(callback), _) => {
                self.output.flush();
                (callback.function)(fault);
            }
            (Work::Allocate(lease), _) => {
                let revived =
                    lease.allocation().kind == crate::MemoryKind::Graph && write(&self.memory).revive(&lease.0);
                if revived {
                    self.observe(|observer| observer.allocated(lease.allocation()));
                }
            }
            (Work::Free(lease), _) => self.release(lease.allocation(), &task.site),
            _ => {}
        }
        self.observe(|observer| observer.finished(operation));
        children
    }
}
