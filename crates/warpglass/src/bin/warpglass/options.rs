//! The options of `run`, `check` and `profile`, most of which `launch` has too.

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueHint};
use report::{Allow, Baseline, BaselineError, Engine, EventClock, Kind, Mode, Policy, Settings};
use toolkit::Build;

use crate::capturing::CaptureOptions;
use crate::files::ReportFiles;
use crate::quantities::{bytes, count, percent, seconds};
use crate::{CommandFailure, Result};

#[derive(Args)]
pub struct ProgramOptions {
    /// `SOURCE... [-- ARGS]` (.cu, .cpp or .c files, compiled first), `PROGRAM [ARGS]` (any command), or .launch files
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::AnyPath)]
    pub target: Vec<OsString>,
    /// What follows the sources and `--`.
    #[arg(skip)]
    pub arguments: Vec<OsString>,

    #[command(flatten)]
    pub common: Common,

    /// Number of devices
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=64))]
    #[arg(help_heading = "Device")]
    gpus: u32,
    /// What cudaEventElapsedTime measures: this CPU, or the modelled GPU [default: model under `profile`, else wall]
    #[arg(long, value_parser = choice(&[("wall", EventClock::Wall), ("model", EventClock::Model)]), help_heading = "Device")]
    clock: Option<EventClock>,
    /// Check or profile only these kernels; the others run at full speed
    #[arg(long, value_name = "REGEX", help_heading = "Report")]
    kernel: Option<String>,
    /// Link a library
    #[arg(short = 'l', value_name = "NAME", help_heading = "Compiler")]
    libraries: Vec<OsString>,
    /// Look for libraries in this folder
    #[arg(short = 'L', value_name = "FOLDER", help_heading = "Compiler")]
    pub library_folders: Vec<PathBuf>,

    #[command(flatten)]
    pub capturing: CaptureOptions,
}

#[derive(Args)]
pub struct Common {
    /// A model from `warpglass gpus`, or a TOML file that describes another [default: a100]
    #[arg(long, value_name = "NAME", help_heading = "Device")]
    pub gpu: Option<String>,
    /// CPU threads that run blocks [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Device")]
    threads: Option<NonZero<u16>>,
    /// `jit` fails rather than fall back
    #[arg(long, default_value = "auto", help_heading = "Device")]
    #[arg(value_parser = choice(&[("auto", Engine::Auto), ("jit", Engine::Jit), ("interpreter", Engine::Interpreter)]))]
    engine: Engine,
    /// Show each kernel as Warpglass runs it: its IR after lowering, optimising and instrumenting
    #[arg(long, help_heading = "Device")]
    print_ir: bool,

    /// Stop after running this long, and say where each unfinished warp stands
    #[arg(long, value_name = "SECONDS", value_parser = seconds, help_heading = "Budgets")]
    timeout: Option<Duration>,
    /// Stop after this many warp instructions, such as 5000000 or 5e6
    #[arg(long, value_name = "N", value_parser = count, help_heading = "Budgets")]
    max_instructions: Option<u64>,
    /// Device memory to allow, such as 1048576, 512M or 2GiB
    #[arg(long, value_name = "BYTES", value_parser = bytes, help_heading = "Budgets")]
    max_memory: Option<u64>,

    /// Silence a known finding; so does `// warpglass: allow KIND` on its line
    #[arg(long, value_name = "KIND[:FILE[:LINE]]", help_heading = "Report")]
    allow: Vec<Allow>,
    /// Ignore `// warpglass: allow` comments
    #[arg(long, help_heading = "Report")]
    no_allow: bool,
    /// Treat a warning or hint as an error
    #[arg(long, value_name = "KIND", value_delimiter = ',', help_heading = "Report")]
    deny: Vec<Kind>,
    /// `check`: hold the program to the PTX memory model with no allowance; `volatile-race` is then an error
    #[arg(long, help_heading = "Report")]
    strict: bool,
    /// `profile`: compare with an earlier JSON report; a kernel that got worse is a regression
    #[arg(long, value_name = "FILE", help_heading = "Report")]
    baseline: Option<PathBuf>,
    /// How much worse than the baseline a kernel may get [default: 0]
    #[arg(long, value_name = "PERCENT", value_parser = percent, requires = "baseline", help_heading = "Report")]
    tolerance: Option<f64>,
    #[command(flatten)]
    pub files: ReportFiles,

    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", help_heading = "Compiler")]
    defines: Vec<String>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "FOLDER", help_heading = "Compiler")]
    include_folders: Vec<PathBuf>,
    /// Pass one argument to nvcc
    #[arg(long = "nvcc-flag", value_name = "FLAG", allow_hyphen_values = true, help_heading = "Compiler")]
    nvcc_flags: Vec<OsString>,
}

impl ProgramOptions {
    pub fn names_sources(&self) -> bool {
        self.target.first().is_some_and(|first| toolkit::is_source(Path::new(first)))
    }

    pub fn names_launches(&self) -> bool {
        self.target.first().is_some_and(|first| saved::is_launch_file(Path::new(first)))
    }

    /// What to compile; `None` if the target is a program already.
    pub fn build(&self) -> Result<Option<Build>> {
        let folders = self.library_folders.iter().flat_map(|folder| ["-L".into(), folder.into()]);
        let libraries = self.libraries.iter().flat_map(|name| ["-l".into(), name.clone()]);
        let mut build = Build { sources: self.target.iter().map(PathBuf::from).collect(), ..self.common.build() };
        build.flags.extend(folders.chain(libraries));
        if !self.names_sources() {
            if build.defines.is_empty() && build.include_folders.is_empty() && build.flags.is_empty() {
                return Ok(None);
            }
            let message =
                format!("compiler options were given, but `{}` is not a source file", self.target[0].display());
            return Err(CommandFailure::new(message, "sources end in .cu, .cpp or .c; a program is run as it is"));
        }
        let linkable = |path: &Path| path.extension().is_some_and(|extension| extension == "o" || extension == "a");
        if let Some(stray) = build.sources.iter().find(|path| !toolkit::is_source(path) && !linkable(path)) {
            let help = format!(
                "arguments for the program go after `--`: `{} -- {}`",
                self.target[0].display(),
                stray.display()
            );
            return Err(CommandFailure::new(format!("`{}` is not a source file", stray.display()), help));
        }
        build.validate()?;
        Ok(Some(build))
    }

    /// All but the GPU and what is known only when the program starts.
    pub fn settings(&self, mode: Mode) -> Settings {
        Settings {
            gpus: self.gpus,
            command: std::env::current_exe().ok(),
            kernel: self.kernel.clone(),
            blocks: self.capturing.blocks.map(NonZero::get),
            clock: self.clock.unwrap_or(if mode == Mode::Profile { EventClock::Model } else { EventClock::Wall }),
            ..self.common.settings(mode)
        }
    }
}

impl Common {
    /// Without its sources.
    pub fn build(&self) -> Build {
        let defines = self.defines.clone();
        let include_folders = self.include_folders.clone();
        Build { sources: Vec::new(), defines, include_folders, flags: self.nvcc_flags.clone() }
    }

    pub fn settings(&self, mode: Mode) -> Settings {
        Settings {
            mode,
            threads: self.threads.map(|threads| threads.get().into()),
            engine: self.engine,
            prints_ir: self.print_ir,
            // The debugger keeps the time itself, and stops its clock with the program.
            timeout: self.timeout.filter(|_| remote::Folder::from_env().is_none()),
            max_instructions: self.max_instructions,
            max_memory: self.max_memory,
            strict: self.strict,
            ..Settings::default()
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub fn require_engine(&self) -> Result<()> {
        if self.engine == Engine::Jit {
            llvm::Llvm::find()
                .map_err(|error| CommandFailure::new(format!("`--engine jit` cannot be used: {error}"), ""))?;
        }
        Ok(())
    }

    /// Reads the baseline, so call it before the report is written: they may be the same file.
    pub fn policy(&self, mode: Mode, gpu: &str) -> Result<Policy> {
        if self.baseline.is_some() && mode != Mode::Profile {
            return Err(CommandFailure::new("`--baseline` compares profiles", "use it with `warpglass profile`"));
        }
        if self.strict && mode != Mode::Check {
            let help = "use it with `warpglass check`, or with `launch --check`";
            return Err(CommandFailure::new("`--strict` is a way of checking", help));
        }
        let load = |path| Baseline::load(path, gpu, self.tolerance.unwrap_or(0.0));
        let baseline = self.baseline.as_deref().map(load).transpose();
        let baseline = baseline.map_err(|error| CommandFailure::new(error.to_string(), BaselineError::HELP))?;
        Ok(Policy {
            allow: self.allow.clone(),
            no_allow: self.no_allow,
            deny: self.deny.clone(),
            strict: self.strict,
            baseline,
        })
    }
}

fn choice<T: Copy + Send + Sync>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name)).try_map(|given| {
        choices.iter().find(|(name, _)| *name == given).map(|(_, value)| *value).ok_or("no such choice")
    })
}
