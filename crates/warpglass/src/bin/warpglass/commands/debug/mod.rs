//! `warpglass debug`: the front end. It starts this command again as a `check` of the target, whose launches then stop.

mod client;
mod dap;
mod grammar;
mod prompt;
mod shell;

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;
use report::{Mode, Policy};

use super::run::{self, Goal};
use super::{Command, launch};
use crate::options::{Common, ProgramOptions};
use crate::{CommandFailure, Result, arguments};

/// Followed by the words of `debug`, whose target it checks.
pub const TARGET: &str = "debug-target";

const EXAMPLES: &str = "\
TARGET may also be `launch` and its arguments. At the prompt, `help` lists the commands.

Examples:
  warpglass debug softmax.cu
  warpglass debug -e 'break softmax.cu:12 if row == 17' -e run -e 'lanes m' softmax.cu
  warpglass debug -e 'why out[37]' launch scale.cu --block 64 --arg 'f32[64]=count' --arg 'f32[64]=unset'";

#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("target", |target| target.required(false).required_unless_present("dap")))]
pub struct Debug {
    /// Run this command, and exit after the last; may be repeated
    #[arg(short = 'e', long = "execute", value_name = "COMMAND")]
    commands: Vec<String>,
    /// Speak the Debug Adapter Protocol on standard input and output; the editor names the target
    #[arg(long, conflicts_with_all = ["commands", "target"])]
    dap: bool,
    #[command(flatten)]
    pub options: ProgramOptions,
    /// All that follows `debug`.
    #[arg(skip)]
    pub words: Vec<OsString>,
}

/// What the front end needs to know of a target.
struct DebugTarget {
    words: Vec<OsString>,
    /// It counts only while the program runs.
    timeout: Option<Duration>,
    policy: Policy,
}

impl Debug {
    pub fn run(self) -> Result<u8> {
        if self.dap {
            return dap::serve();
        }
        let target = self.target()?;
        if self.commands.is_empty() { prompt::converse(target) } else { prompt::execute(target, &self.commands) }
    }

    /// The other side, under [`TARGET`].
    pub fn run_target(self) -> Result<u8> {
        match self.launch()? {
            Some(launch) => launch.checked().run(),
            None => run::run(Goal::of(Mode::Check), &self.options),
        }
    }

    fn target(&self) -> Result<DebugTarget> {
        let launch = self.launch()?;
        let common: &Common = launch.as_ref().map_or(&self.options.common, |launch| launch.common());
        let policy = common.policy(Mode::Check, "")?;
        Ok(DebugTarget { words: self.words.clone(), timeout: common.timeout(), policy })
    }

    fn launch(&self) -> Result<Option<Box<launch::LaunchCommand>>> {
        let target = &self.options.target;
        if target.first().is_none_or(|first| first != "launch") {
            return Ok(None);
        }
        let mut before = self.words[..self.words.len() - target.len()].iter().map(|word| word.to_string_lossy());
        while let Some(word) = before.next() {
            match &*word {
                "-e" | "--execute" => _ = before.next(),
                _ if word.starts_with("-e") || word.starts_with("--execute=") => {}
                _ => return Err(CommandFailure::new(format!("`{word}` stands before `launch`"), "put it after")),
            }
        }
        match parse(target.iter().cloned())? {
            Command::Launch(launch) => Ok(Some(launch)),
            _ => Ok(None),
        }
    }
}

fn parse(words: impl Iterator<Item = OsString>) -> Result<Command> {
    arguments::parse(["warpglass".into()].into_iter().chain(words).collect())
        .map_err(arguments::UsageError::into_failure)
}
