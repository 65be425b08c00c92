//! One virtual GPU: its session in the carried library, and the records that become its report.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{fmt, panic};

use embed::requests::{Synchronize, TakeOutput};
use embed::{Client, EmbedRequest, Refusal};
use report::{Location, Mode, Policy, RunOutcome, Settings, Status};

use crate::records::RecordFile;
use crate::{Error, Options, Report, Result, carried};

/// One virtual GPU. Devices share nothing, not even a fault, so each test can have its own.
///
/// A call returns when its work is done, unless it is a [`Stream`](crate::Stream)'s. Buffers, modules, kernels and
/// streams borrow their device.
///
/// ```
/// let gpu = warpglass::Device::new()?;
/// assert_eq!(gpu.upload(&[1, 2, 3])?.to_vec()?, [1, 2, 3]);
/// # Ok::<(), warpglass::Error>(())
/// ```
pub struct Device {
    /// None once it is closed.
    client: Option<Client>,
    /// Tells this device's buffers from others', which may have the same addresses.
    pub(crate) id: u64,
    pub(crate) mode: Mode,
    pub(crate) model: hardware::DeviceModel,
    policy: Policy,
    records: PathBuf,
    /// Holds the records, unless the command does.
    own_records: Option<RecordFile>,
    printed: Mutex<String>,
    has_failed: AtomicBool,
    pub(crate) has_had_streams: AtomicBool,
}

impl Device {
    /// An A100 that runs kernels as fast as it can. [`Options`] opens any other.
    pub fn new() -> Result<Device> {
        Options::new().open(Mode::Run)
    }

    /// Settings that name a record file are the command's: kernels then print straight to standard output.
    pub(crate) fn open(mut settings: Settings, policy: Policy) -> Result<Device> {
        settings.deadline = settings.timeout.and_then(|timeout| SystemTime::now().checked_add(timeout));
        let keeps_output = settings.records.is_none();
        Device::open_for(settings, policy, keeps_output)
    }

    pub(crate) fn open_for(mut settings: Settings, policy: Policy, keeps_output: bool) -> Result<Device> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let model =
            hardware::DeviceModel::load(&settings.gpu).map_err(|error| Error::refused(error.to_string(), ""))?;
        let carried::LoadedLibrary { entry, server } = carried::load()?;
        let own_records = settings.records.is_none().then(RecordFile::new).transpose()?;
        let records = own_records.as_ref().map(RecordFile::path).or(settings.records.take());
        settings.records.clone_from(&records);
        settings.command = Some(server);
        let mut device = Device {
            client: None,
            id: NEXT_ID.fetch_add(1, Relaxed),
            mode: settings.mode,
            model,
            policy,
            records: records.unwrap_or_default(),
            own_records,
            printed: Mutex::default(),
            has_failed: AtomicBool::new(false),
            has_had_streams: AtomicBool::new(false),
        };
        // SAFETY: the entry is that of the library which this crate carries.
        let client = unsafe { Client::open(entry, settings, keeps_output) };
        device.client = Some(client.map_err(|refusal| device.error(refusal))?);
        Ok(device)
    }

    /// What kernels have printed since this was last called. It has gone to `print!` too, which tests capture.
    pub fn printed(&self) -> String {
        std::mem::take(&mut lock(&self.printed))
    }

    /// Closes the device and gives its report. That fails with [`Error::Stopped`] if there is no verdict.
    pub fn finish(mut self) -> Result<Report> {
        self.close();
        let report = self.report();
        if report.stops.is_empty() { Ok(report) } else { Err(Error::Stopped(Box::new(report))) }
    }

    /// Waits for all streams, as `cudaDeviceSynchronize` does.
    #[track_caller]
    pub fn synchronize(&self) -> Result<()> {
        self.wait(Synchronize { stream: None })
    }

    /// Unlike a program's exit, this lets the streams finish. A kernel's fault is then in the records.
    fn close(&mut self) {
        if self.has_had_streams.load(Relaxed) {
            _ = self.synchronize();
        }
        self.client = None;
    }

    /// Whether it belongs to a user of the library, rather than to the command.
    fn is_own(&self) -> bool {
        self.own_records.is_some()
    }

    /// Findings will name the line of the first caller that is not itself `#[track_caller]`.
    #[track_caller]
    pub(crate) fn ask<R: EmbedRequest>(&self, request: R) -> Result<R::Reply> {
        let client = self.client.as_ref().ok_or_else(|| Error::refused("the device is closed", ""))?;
        let caller = panic::Location::caller();
        let site = self.is_own().then(|| Location::new(caller.file(), caller.line(), 0));
        client.ask(site, request).map_err(|refusal| self.error(refusal))
    }

    /// For a request that waits for kernels, which may have printed.
    #[track_caller]
    pub(crate) fn wait(&self, request: impl EmbedRequest<Reply = ()>) -> Result<()> {
        let outcome = self.ask(request);
        self.relay_output().and(outcome)
    }

    /// For a destructor. After a kernel's fault this fails as every call does, and the object goes with the device.
    pub(crate) fn release(&self, request: impl EmbedRequest<Reply = ()>) {
        if let Some(client) = &self.client {
            _ = client.ask(None, request);
        }
    }

    /// Passes on what a launch printed, from the caller's thread: only there does a test's harness capture it.
    fn relay_output(&self) -> Result<()> {
        if !self.is_own() {
            return Ok(());
        }
        let embed::KernelOutput { printed, complaints } = self.ask(TakeOutput {})?;
        print!("{printed}");
        eprint!("{complaints}");
        lock(&self.printed).push_str(&printed);
        Ok(())
    }

    fn error(&self, refusal: Refusal) -> Error {
        if let Refusal::Because { message, help } = refusal {
            return Error::refused(message, help);
        }
        self.has_failed.store(true, Relaxed);
        let report = Box::new(self.report());
        if report.stops.is_empty() { Error::Failed(report) } else { Error::Stopped(report) }
    }

    /// Of all that has been recorded so far.
    fn report(&self) -> Report {
        let gpu = self.model.name.clone();
        let peaks = Some(crate::peaks::peaks(&self.model));
        let outcome = RunOutcome { mode: self.mode, gpu, peaks, program_exit_code: Some(0), ..RunOutcome::default() };
        let mut report = report::gather(report::read_records(&self.records), outcome, &self.policy);
        if self.has_failed.load(Relaxed) {
            mark_failed(&mut report);
        }
        Report(report)
    }
}

/// A launch has failed. That must show even if its finding was allowed.
pub fn mark_failed(report: &mut report::Report) {
    if report.status == Status::Ok {
        report.status = Status::ProgramFailed;
        report.exit_code = 1;
        report.notices.push("a launch failed, for a reason that was allowed".to_owned());
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.close();
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Device").field("gpu", &self.model.name).field("mode", &self.mode).finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
