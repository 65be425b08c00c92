//! What `launch` and Python's devices share: kernels run in this process, by host code that the user did not write.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clap::Args;
use report::terminal::{ProgressLine, Terminal};
use report::text::printable;
use report::{Gap, Kind, Mode, Policy, Report, RunOutcome, Settings, Status, Stop, Timeline};
use warpglass::Error;
use warpglass::internal::{self, RecordFile};

use super::compare::CompareVerdict;
use super::job::Done;
use super::refuse;
use crate::build_tools::BuildTools;
use crate::files::RunFacts;
use crate::options::Common;
use crate::{CommandFailure, console, supervisor};

const HOST_HINTS: [Kind; 2] = [Kind::PageableCopy, Kind::SmallCopies];

/// How often to look for Ctrl-C while the kernel runs.
const POLL: Duration = Duration::from_millis(20);

#[derive(Args)]
pub struct Hostless {
    /// Report memory and synchronisation bugs
    #[arg(long, conflicts_with = "profile")]
    check: bool,
    /// Report what each source line costs the memory system
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    pub common: Common,
}

/// What is known of a launch so far.
#[derive(Default)]
pub struct LaunchFacts {
    pub outcome: RunOutcome,
    policy: Policy,
    pub notices: Vec<String>,
}

impl Hostless {
    pub fn checked(self) -> Hostless {
        Hostless { check: true, profile: false, ..self }
    }

    /// Does the work, and reports on it however it has ended. `target` is what the report calls the source.
    pub fn run(
        &self,
        target: &str,
        work: impl FnOnce(&RecordFile, &mut LaunchFacts) -> warpglass::Result<Done>,
    ) -> crate::Result<u8> {
        supervisor::take_charge()?;
        let records = RecordFile::new()?;
        let mode = [(self.check, Mode::Check), (self.profile, Mode::Profile)].into_iter().find(|(asked, _)| *asked);
        let mut known = LaunchFacts::default();
        known.outcome.mode = mode.map_or(Mode::Run, |(_, mode)| mode);
        known.outcome.gpu = self.common.gpu.clone().unwrap_or_else(|| hardware::DEFAULT_DEVICE.to_owned());

        let ending = work(&records, &mut known);
        let LaunchFacts { mut outcome, mut policy, notices } = known;
        let interruption = supervisor::interruption();
        let has_failed = matches!(ending, Err(Error::Failed(_)));
        let mut verdicts = Vec::new();
        let mut measured_seconds = None;
        match ending {
            _ if interruption.is_some() => {
                outcome.stop = Some(Stop::tool_error("interrupted"));
                outcome.cut_short = Some(Gap::Interrupted);
            }
            Ok(done) => {
                outcome.program_exit_code = Some(done.verdicts.iter().any(|verdict| !verdict.agrees()).into());
                verdicts = done.verdicts;
                measured_seconds = done.measured_seconds;
            }
            Err(Error::Failed(_) | Error::Stopped(_)) => outcome.program_exit_code = Some(0),
            Err(Error::Refused(stop)) => outcome.stop = Some(*stop),
            Err(Error::Compile { output, advice }) => {
                console::say(&printable(&output));
                outcome.compiler_output = output;
                outcome.compile_failed = true;
                let stop = Stop::tool_error(format!("{target} did not compile"));
                outcome.stop = Some(Stop { status: Status::CompileError, notes: advice, ..stop });
            }
            Err(other) => outcome.stop = Some(Stop::tool_error(other.to_string())),
        }

        policy.deny.retain(|kind| !HOST_HINTS.contains(kind));
        let mut report = report::gather(records.read(), outcome, &policy);
        drop_host_costs(&mut report);
        report.notices.extend(notices);
        let from_host = report.launches.iter_mut().filter(|launch| launch.parent.is_none());
        from_host.for_each(|launch| launch.measured_seconds = measured_seconds);
        if has_failed {
            internal::mark_failed(&mut report);
        }
        report.exit_code = interruption.map_or(report.exit_code, |signal| 128 + signal);
        tell(&mut report, verdicts);
        let subject = RunFacts { target, baseline: policy.baseline.as_ref() };
        self.common.files.write(&report, &subject)?;
        Ok(report.exit_code as u8)
    }

    /// All that can be refused before anything is compiled.
    pub fn prepare(
        &self,
        gpu: Option<&str>,
        records: &RecordFile,
        known: &mut LaunchFacts,
    ) -> warpglass::Result<(Settings, hardware::DeviceModel)> {
        let refused = |CommandFailure(stop)| Error::Refused(stop);
        let mode = known.outcome.mode;
        let build_tools = BuildTools::open(gpu).map_err(refused)?;
        known.outcome.gpu.clone_from(&build_tools.device.name);
        known.outcome.peaks = Some(internal::peaks(&build_tools.device));
        known.policy = self.common.policy(mode, &build_tools.device.name).map_err(refused)?;
        self.common.require_engine().map_err(refused)?;
        let settings = Settings { gpu: build_tools.gpu, records: Some(records.path()), ..self.common.settings(mode) };
        Ok((settings, build_tools.device))
    }
}

/// The copies are ours, so their costs would only mislead.
fn drop_host_costs(report: &mut Report) {
    report.transfers.clear();
    report.timeline = Timeline::default();
    report.hints.retain(|hint| !HOST_HINTS.contains(&hint.kind));
}

/// Leaves the work behind at a signal to stop, so that the findings so far can still be reported.
pub fn unless_interrupted<T: Send + 'static>(
    work: impl FnOnce() -> warpglass::Result<T> + Send + 'static,
) -> warpglass::Result<T> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || sender.send(work()).is_ok()).map_err(|cause| refuse(cause, ""))?;
    while supervisor::interruption().is_none() {
        match receiver.recv_timeout(POLL) {
            Ok(done) => return done,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Err(refuse("internal error", "please report it")),
        }
    }
    ProgressLine::erase_abandoned();
    Err(refuse("interrupted", ""))
}

/// Prints the report and what `--expect` found, which the report's files then carry too.
fn tell(report: &mut Report, verdicts: Vec<CompareVerdict>) {
    let in_one_line = |message: &str, notes: &[String]| [&[message.to_owned()], notes].concat().join("; ");
    let mut notices = Vec::new();
    for verdict in verdicts {
        match verdict {
            CompareVerdict::Agrees(agreement) => {
                console::note(&agreement);
                notices.push(agreement);
            }
            CompareVerdict::Differs(mismatch) => {
                console::say(&Terminal::for_stderr().mismatch(&mismatch));
                notices.push(in_one_line(&mismatch.message, &mismatch.notes));
                report.mismatches.push(*mismatch);
            }
            CompareVerdict::Failed(failure) => {
                console::stop(&failure);
                notices.push(in_one_line(&failure.message, &failure.notes));
            }
        }
    }
    console::say(&Terminal::for_stderr().report(report));
    report.notices.extend(notices);
}
