//! When each operation would start and end on the modelled GPU.
//!
//! An operation starts when the host has queued it, what it follows has ended, and its engine is free. The host's
//! clock moves only by its calls and by waiting.

use rustc_hash::FxHashMap;

/// A part of one device that does one thing at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HardwareQueue {
    Compute(u32),
    ToDevice(u32),
    ToHost(u32),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TimedWork {
    /// None for what only marks or joins.
    pub engine: Option<HardwareQueue>,
    pub seconds: f64,
    /// For how long it keeps others from the engine. A kernel that fills few SMs leaves room for another.
    pub exclusive_seconds: f64,
}

impl TimedWork {
    pub fn new(engine: HardwareQueue, seconds: f64) -> TimedWork {
        TimedWork { engine: Some(engine), seconds, exclusive_seconds: seconds }
    }
}

#[derive(Debug, Default)]
pub struct StreamClocks {
    host: f64,
    /// By the number of an operation: when it was queued, and once it is scheduled, when it ends.
    times: Vec<f64>,
    free_at: FxHashMap<HardwareQueue, f64>,
}

impl StreamClocks {
    pub fn enqueue(&mut self, operation: u64, call_seconds: f64) {
        self.times.resize(self.times.len().max(operation as usize + 1), 0.0);
        self.times[operation as usize] = self.host;
        self.host += call_seconds;
    }

    /// A kernel has queued it, which costs the host nothing.
    pub fn enqueue_on_device(&mut self, operation: u64) {
        self.times.resize(self.times.len().max(operation as usize + 1), 0.0);
    }

    /// Makes a scheduled operation last until these have ended.
    pub fn prolong(&mut self, operation: u64, until: impl Iterator<Item = u64>) {
        let end = until.map(|other| self.time(other)).fold(self.time(operation), f64::max);
        if let Some(time) = self.times.get_mut(operation as usize) {
            *time = end;
        }
    }

    /// Gives the start and the end.
    pub fn schedule(&mut self, operation: u64, after: impl Iterator<Item = u64>, job: TimedWork) -> (f64, f64) {
        let mut start = after.map(|earlier| self.time(earlier)).fold(self.time(operation), f64::max);
        if let Some(engine) = job.engine {
            let free_at = self.free_at.entry(engine).or_default();
            start = start.max(*free_at);
            *free_at = start + job.exclusive_seconds;
        }
        if let Some(time) = self.times.get_mut(operation as usize) {
            *time = start + job.seconds;
        }
        (start, start + job.seconds)
    }

    pub fn host(&self) -> f64 {
        self.host
    }

    pub fn time(&self, operation: u64) -> f64 {
        self.times.get(operation as usize).copied().unwrap_or(0.0)
    }

    pub fn wait_for(&mut self, operation: u64) {
        self.host = self.host.max(self.time(operation));
    }

    /// The host is held up. Gives the start and the end.
    pub fn stall_host(&mut self, seconds: f64) -> (f64, f64) {
        let start = self.host;
        self.host += seconds;
        (start, self.host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When four rounds of upload, kernel and download end, each taking 1, dealt out to `streams`.
    fn pipeline(streams: usize) -> f64 {
        let mut clocks = StreamClocks::default();
        let mut tails = vec![None; streams];
        for operation in 0..12 {
            let engine = [HardwareQueue::ToDevice(0), HardwareQueue::Compute(0), HardwareQueue::ToHost(0)]
                [operation as usize % 3];
            let tail = &mut tails[operation as usize / 3 % streams];
            clocks.enqueue(operation, 0.0);
            clocks.schedule(operation, tail.replace(operation).into_iter(), TimedWork::new(engine, 1.0));
        }
        clocks.time(11)
    }

    #[test]
    fn streams_overlap_copies_with_kernels() {
        assert_eq!([pipeline(1), pipeline(2), pipeline(4)], [12.0, 7.0, 6.0]);
    }

    #[test]
    fn nothing_starts_before_the_host_has_queued_it() {
        let mut clocks = StreamClocks::default();
        clocks.enqueue(0, 1.0);
        clocks.schedule(0, [].into_iter(), TimedWork::new(HardwareQueue::Compute(0), 5.0));
        clocks.wait_for(0);
        clocks.enqueue(1, 1.0);
        assert_eq!(clocks.schedule(1, [].into_iter(), TimedWork::new(HardwareQueue::ToHost(0), 2.0)), (5.0, 7.0));
    }
}
