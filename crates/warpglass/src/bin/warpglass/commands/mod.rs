//! The subcommands, one file each.

mod completions;
pub mod debug;
mod doctor;
mod env;
mod explain;
mod front_end;
mod gpus;
mod launch;
mod nvcc;
mod occupancy;
pub mod replay;
mod run;
mod torch;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Subcommand;
use report::Mode;

use crate::Result;
use crate::options::ProgramOptions;
use run::Goal;

#[derive(Subcommand)]
pub enum Command {
    /// Execute, as fast as possible
    Run(ProgramOptions),
    /// Execute and report memory and synchronisation bugs
    Check(ProgramOptions),
    /// Execute and report what each source line costs the memory system
    Profile(ProgramOptions),
    /// Run on the real GPU, replay its launches here, and say where the results differ
    Compare(ProgramOptions),
    /// Step through kernels, forwards and backwards, and ask where a value came from
    Debug(Box<debug::Debug>),
    /// Run one kernel that has no host code
    Launch(Box<launch::LaunchCommand>),
    /// Compile as nvcc does; the output runs by itself on the virtual GPU
    Nvcc {
        /// Any of nvcc's arguments
        #[arg(allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Print shell settings that make CMake and make build for the virtual GPU
    Env(env::Env),
    /// Show blocks per SM and the limiting resource, for a kernel or for numbers
    Occupancy(occupancy::OccupancyCommand),
    /// Say what a finding or hint means, with a wrong and a right example
    Explain(explain::Explain),
    /// List the device models, or show one's whole memory hierarchy
    Gpus(gpus::Gpus),
    /// Show which compilers are in use, and how to fix what is missing
    Doctor(doctor::Doctor),
    /// Print a completion script for a shell
    Completions(completions::CompletionsCommand),
    /// Keeps a device open for the Python package
    #[command(hide = true)]
    Session(Box<launch::SessionCommand>),
    /// Compiles for the JIT inside a running program
    #[command(name = llvm::server::SUBCOMMAND, hide = true)]
    LlvmServer,
    /// Compiles for GCC, and fetches the library headers that it misses
    #[command(name = toolkit::front_end::SUBCOMMAND, hide = true)]
    FrontEnd { program: OsString, arguments: Vec<OsString> },
    /// Provides what PyTorch needs in order to load
    #[command(name = torch::SUBCOMMAND, hide = true)]
    PrepareTorch { folder: PathBuf },
    #[command(skip)]
    DebugTarget(Box<debug::Debug>),
    #[command(skip)]
    ReplayFiles(Vec<OsString>),
    #[command(skip)]
    ReplayCapture(Vec<OsString>),
}

impl Command {
    /// Returns the exit status.
    pub fn run(self) -> Result<u8> {
        match self {
            Command::Run(options) => run::run(Goal::of(Mode::Run), &options),
            Command::Check(options) => run::run(Goal::of(Mode::Check), &options),
            Command::Profile(options) => run::run(Goal::of(Mode::Profile), &options),
            Command::Compare(options) => run::run(Goal::COMPARE, &options),
            Command::Debug(debug) => debug.run(),
            Command::DebugTarget(debug) => debug.run_target(),
            Command::ReplayFiles(paths) => replay::files(&paths),
            Command::ReplayCapture(words) => replay::capture(&words),
            Command::Launch(launch) => launch.run(),
            Command::Session(session) => session.run(),
            Command::Nvcc { arguments } => nvcc::run(&arguments),
            Command::Env(env) => env.run(),
            Command::Occupancy(occupancy) => occupancy.run(),
            Command::Explain(explain) => explain.run(),
            Command::Gpus(gpus) => gpus.run(),
            Command::Doctor(doctor) => doctor.run(),
            Command::Completions(completions) => completions.run(),
            Command::LlvmServer => Ok(llvm::server::serve().map(|()| 0)?),
            Command::FrontEnd { program, arguments } => front_end::run(&program, &arguments),
            Command::PrepareTorch { folder } => torch::prepare(&folder),
        }
    }

    /// The options of a command that has a target.
    pub fn options(&mut self) -> Option<&mut ProgramOptions> {
        match self {
            Command::Run(options) | Command::Check(options) | Command::Profile(options) | Command::Compare(options) => {
                Some(options)
            }
            Command::Debug(debug) => Some(&mut debug.options),
            _ => None,
        }
    }
}
