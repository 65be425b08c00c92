//! `warpglass run`, `check`, `profile` and `compare`: compile, start the program on a GPU, virtual or real, and report.

use std::ffi::{CStr, OsString};
use std::os::unix::process::ExitStatusExt;
use std::time::SystemTime;

use report::terminal::{ProgressLine, Terminal};
use report::text::{counted, printable, seconds};
use report::{CaptureSettings, Gap, Mode, Policy, Record, RunOutcome, Settings, Stop};
use toolkit::{Build, Purpose, Toolkit};
use warpglass::internal::RecordFile;

use super::{launch, replay, torch};
use crate::build_tools::{BuildTools, prepend};
use crate::capturing::Venue;
use crate::console::{self, ShownProgress};
use crate::files::RunFacts;
use crate::options::ProgramOptions;
use crate::program::UserProgram;
use crate::supervisor::{self, ProgramEnding};
use crate::{CommandFailure, Result, diagnostics, executable, real_gpu};

#[derive(Clone, Copy)]
pub struct Goal {
    mode: Mode,
    compares: bool,
}

impl Goal {
    /// The replays are checked, so that a finding can explain a difference.
    pub const COMPARE: Goal = Goal { mode: Mode::Check, compares: true };

    pub fn of(mode: Mode) -> Goal {
        Goal { mode, compares: false }
    }

    /// What is compared is the code that the user would run.
    fn purpose(self) -> Purpose {
        if self.compares { Purpose::Run } else { Purpose::of(self.mode) }
    }
}

pub fn run(goal: Goal, options: &ProgramOptions) -> Result<u8> {
    let mode = goal.mode;
    supervisor::take_charge()?;
    let records = RecordFile::new()?;
    let gpu = options.common.gpu.clone().unwrap_or_else(|| hardware::DEFAULT_DEVICE.to_owned());
    let outcome = RunOutcome { mode, gpu, ..RunOutcome::default() };
    let mut run = ProgramRun { goal, options, outcome, policy: Policy::default(), notices: Vec::new() };
    let executed = run.execute(&records);
    // Whatever an interrupted compiler or installer complained of is beside the point.
    let interruption = supervisor::interruption().filter(|_| run.outcome.program_exit_code.is_none());
    match (interruption, executed) {
        (Some(_), _) => run.outcome.stop = Some(Stop::tool_error("interrupted before the program started")),
        (None, Err(CommandFailure(stop))) => run.outcome.stop = Some(*stop),
        (None, Ok(())) => {}
    }
    if supervisor::interruption().is_some() {
        run.outcome.cut_short = Some(Gap::Interrupted);
    }

    let messages = if mode == Mode::Check { run.outcome.compiler_output.clone() } else { String::new() };
    let from_compiler = diagnostics::findings(&messages).map(|finding| Record::Finding(Box::new(finding)));
    let mut report = report::gather(records.read().chain(from_compiler), run.outcome, &run.policy);
    report.notices.extend(run.notices);
    report.exit_code = interruption.map_or(report.exit_code, |signal| 128 + signal);
    console::say(&Terminal::for_stderr().report(&report));
    let target = options.target.first().map(|target| target.to_string_lossy()).unwrap_or_default();
    let subject = RunFacts { target: &target, baseline: run.policy.baseline.as_ref() };
    options.common.files.write(&report, &subject)?;
    Ok(report.exit_code as u8)
}

/// One run, and what is known of it so far.
struct ProgramRun<'a> {
    goal: Goal,
    options: &'a ProgramOptions,
    outcome: RunOutcome,
    policy: Policy,
    notices: Vec<String>,
}

impl ProgramRun<'_> {
    fn execute(&mut self, records: &RecordFile) -> Result<()> {
        let Goal { mode, compares } = self.goal;
        let venue = match () {
            _ if self.options.names_launches() => Venue::Saved,
            _ if self.options.capturing.hardware || compares => Venue::Real,
            _ => Venue::Virtual,
        };
        self.options.capturing.validate(venue, mode)?;
        let build = self.options.build()?;
        let card = match venue {
            Venue::Virtual => None,
            Venue::Real => Some(real_gpu::find()?),
            Venue::Saved => Some(self.card_of_launches()?),
        };
        let build_tools = self.open_build_tools(card.as_ref())?;
        self.options.common.require_engine()?;
        let mut settings = Settings { gpu: build_tools.gpu.clone(), compares, ..self.options.settings(mode) };
        settings.capture = self.options.capturing.kept()?;
        let mut program = match (venue, build) {
            (Venue::Saved, _) => UserProgram::replayer(replay::FILES, self.options.target.clone())?,
            (_, Some(build)) => self.compile(&build_tools, &build, card.as_ref())?,
            (Venue::Real, None) => self.as_given()?,
            (Venue::Virtual, None) => self.adopt(&build_tools)?,
        };
        let mut _captured = None;
        if venue == Venue::Real && (mode != Mode::Run || settings.capture.is_some()) {
            let staging = _captured.insert(build_tools.cache.staging()?);
            let capture = settings.capture.unwrap_or_else(|| self.options.capturing.capture(staging.path().to_owned()));
            let cupti = Some(toolkit::cupti::find_or_install(&build_tools.cache, &ShownProgress::new())?);
            settings.capture = Some(CaptureSettings { with_results: compares, cupti, ..capture });
            program = program.captured(build_tools.capture_library()?, mode != Mode::Run)?;
        }
        if supervisor::interruption().is_some() {
            return Ok(());
        }
        settings.records = Some(records.path());
        settings.deadline = settings.timeout.map(|timeout| SystemTime::now() + timeout);
        let mut command = program.command();
        command.env(Settings::VARIABLE, settings.to_env()?).env("WARPGLASS_CACHE", build_tools.cache.root());
        if venue == Venue::Virtual && mode != Mode::Run {
            // By its soname, the loader gives NVTX the copy of our library that the program already has.
            command.env("NVTX_INJECTION64_PATH", "libcudart.so.13");
        }
        let ending = supervisor::run(&mut command, settings.timeout).map_err(|cause| {
            CommandFailure::new(format!("cannot start {}: {cause}", command.get_program().display()), "")
        })?;
        if !ending.status.success() && venue == Venue::Virtual {
            ProgressLine::erase_abandoned();
            self.notices.extend(torch::health::isolation_notice(&self.options.target));
            if let Err(missing @ toolkit::Error::NoToolkit) = Toolkit::find(&build_tools.cache) {
                self.notices.push(format!("if the program compiles kernels as it runs, note that {missing}"));
            }
        }
        self.note(&ending, &settings);
        Ok(())
    }

    /// The GPU that the first was saved on. A file that is no launch is refused before any is replayed.
    fn card_of_launches(&self) -> Result<saved::Gpu> {
        if !self.options.arguments.is_empty() {
            return Err(CommandFailure::new("a saved launch takes no arguments", "leave out what follows `--`"));
        }
        let read = |path: &OsString| Ok(saved::Launch::read_heading(path.as_ref())?.gpu);
        Ok(self.options.target.iter().map(read).collect::<Result<Vec<_>>>()?.swap_remove(0))
    }

    fn open_build_tools(&mut self, card: Option<&saved::Gpu>) -> Result<BuildTools> {
        let gpu = real_gpu::model(self.options.common.gpu.clone(), card, &mut self.notices)?;
        let build_tools = BuildTools::open(gpu.as_deref())?;
        self.outcome.gpu.clone_from(&build_tools.device.name);
        self.outcome.peaks = Some(warpglass::internal::peaks(&build_tools.device));
        self.policy = self.options.common.policy(self.outcome.mode, &build_tools.device.name)?;
        Ok(build_tools)
    }

    /// For the real card, if there is one.
    fn compile(&mut self, build_tools: &BuildTools, build: &Build, card: Option<&saved::Gpu>) -> Result<UserProgram> {
        let purpose = self.goal.purpose();
        let compiler =
            card.map_or_else(|| build_tools.compiler(purpose), |card| build_tools.compiler_for_card(card, purpose));
        let compiled = compiler?.program(build, &ShownProgress::new());
        let program = match compiled {
            Err(toolkit::Error::Compile { output, advice }) if supervisor::interruption().is_none() => {
                let help = launch::suggestion(&output, build, self.outcome.mode, &build_tools.device);
                self.show_compiler_output(output);
                self.outcome.compile_failed = true;
                let stop = advice.into_iter().fold(Stop::tool_error("the program did not compile"), Stop::note);
                return Err(CommandFailure(Box::new(Stop { status: report::Status::CompileError, help, ..stop })));
            }
            compiled => compiled?,
        };
        self.show_compiler_output(program.messages);
        program.notes.iter().for_each(|note| console::note(note));

        let mut folders = Vec::from_iter(card.is_none().then(|| build_tools.library.folder().to_owned()));
        folders.extend(self.options.library_folders.iter().flat_map(std::path::absolute));
        let mut variables = vec![(Purpose::VARIABLE, purpose.name().into())];
        variables.extend((!folders.is_empty()).then(|| prepend("LD_LIBRARY_PATH", &folders)));
        // Programs look for their data beside the name that they were called by.
        let name = build.sources[0].with_extension("").into();
        Ok(UserProgram { path: program.path, name, arguments: self.options.arguments.clone(), variables })
    }

    fn show_compiler_output(&mut self, output: String) {
        console::say(&printable(&output));
        self.outcome.compiler_output = output;
    }

    /// A program that exists already.
    fn as_given(&self) -> Result<UserProgram> {
        let name = self.options.target[0].clone();
        let arguments = self.options.target[1..].to_vec();
        Ok(UserProgram { path: executable::resolve(&name)?, name, arguments, variables: Vec::new() })
    }

    /// The same on the virtual GPU, with whatever it starts in turn.
    fn adopt(&self, build_tools: &BuildTools) -> Result<UserProgram> {
        let purpose = if self.outcome.mode == Mode::Check { Purpose::Check } else { Purpose::from_env()? };
        let program = self.as_given()?;
        executable::require_fit_for_virtual_gpu(&program.path)?;
        Ok(UserProgram { variables: build_tools.surroundings(self.outcome.mode, purpose), ..program })
    }

    fn note(&mut self, ending: &ProgramEnding, settings: &Settings) {
        self.outcome.program_exit_code = Some(supervisor::exit_code(ending.status));
        if let Some(timeout) = settings.timeout.filter(|_| ending.timed_out) {
            let message = format!("the program was stopped after {}", seconds(timeout.as_secs_f64()));
            self.outcome.stop = Some(Stop::timeout(message).help("`--timeout` sets the limit"));
        } else if let Some(signal) = ending.status.signal().filter(|_| supervisor::interruption().is_none()) {
            self.outcome.cut_short = Some(Gap::Crashed);
            self.notices.push(format!("the program was ended by signal {signal} ({})", describe_signal(signal)));
        }
        if ending.stragglers > 0 {
            self.notices
                .push(format!("killed {} that the program left running", counted(ending.stragglers as u64, "process")));
        }
    }
}

fn describe_signal(signal: i32) -> String {
    // SAFETY: `strsignal` returns a C string, which is copied before anything else in this process could ask for one.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().to_lowercase()
}
