//! From the command line to a [`Command`].

use std::ffi::OsString;
use std::path::Path;

use clap::{CommandFactory, FromArgMatches, Parser};
use report::{Policy, RunOutcome, Stop};

use crate::commands::{Command, debug, replay};
use crate::files::{ReportFiles, RunFacts};
use crate::{CommandFailure, TOOL_ERROR};

/// A virtual CUDA GPU that shows its memory at work
#[derive(Parser)]
#[command(name = "warpglass", version, args_override_self = true)]
#[command(after_help = "Start with:  warpglass run vector_add.cu")]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// A command line that asks for help, or needs it.
pub struct UsageError {
    error: clap::Error,
    files: ReportFiles,
}

pub fn parse(mut words: Vec<OsString>) -> Result<Command, UsageError> {
    let is_debug_target = words.get(1).is_some_and(|word| word == debug::TARGET);
    if is_debug_target {
        words[1] = "debug".into();
    }
    match read(words.clone())? {
        Command::Debug(mut debug) => {
            debug.words = words.split_off(2);
            Ok(if is_debug_target { Command::DebugTarget(debug) } else { Command::Debug(debug) })
        }
        other => Ok(other),
    }
}

fn read(words: Vec<OsString>) -> Result<Command, UsageError> {
    if let [_, subcommand, program, arguments @ ..] = &words[..]
        && subcommand == toolkit::front_end::SUBCOMMAND
    {
        return Ok(Command::FrontEnd { program: program.clone(), arguments: arguments.to_vec() });
    }
    match &words[..] {
        [_, subcommand, rest @ ..] if subcommand == replay::FILES => return Ok(Command::ReplayFiles(rest.to_vec())),
        [_, subcommand, rest @ ..] if subcommand == replay::CAPTURE => {
            return Ok(Command::ReplayCapture(rest.to_vec()));
        }
        _ => {}
    }
    let words: Vec<OsString> = words.into_iter().map(disarm_dash).collect();
    // nvcc has its own `--help` and `--version`.
    if words.get(1).is_some_and(|word| word == "nvcc") {
        return Ok(Command::Nvcc { arguments: words[2..].to_vec() });
    }
    let mut command = attempt(Cli::command(), &words)?;
    let Some(options) = command.options().filter(|options| options.names_sources() || options.names_launches()) else {
        return Ok(command);
    };

    // All that follows a program is its own, but options may follow sources and launches, up to a `--`.
    let target = &options.target;
    let end = words.len() - target.len() + target.iter().position(|word| word == "--").unwrap_or(target.len());
    let grammar = Cli::command().mut_subcommands(|command| command.mut_args(|arg| arg.trailing_var_arg(false)));
    command = attempt(grammar, &words[..end])?;
    if let Some(options) = command.options() {
        options.arguments = words.into_iter().skip(end + 1).collect();
    }
    Ok(command)
}

/// A source file whose name starts with a dash is not an option.
fn disarm_dash(word: OsString) -> OsString {
    let path = Path::new(&word);
    let looks_like_option = word.as_encoded_bytes().starts_with(b"-") && toolkit::is_source(path) && path.is_file();
    if looks_like_option { Path::new(".").join(path).into() } else { word }
}

fn attempt(grammar: clap::Command, words: &[OsString]) -> Result<Command, UsageError> {
    let parsed = grammar.clone().try_get_matches_from(words).and_then(|matches| Cli::from_arg_matches(&matches));
    parsed.map(|cli| cli.command).map_err(|error| {
        let lenient = grammar.ignore_errors(true).try_get_matches_from(words).ok();
        let files = lenient.and_then(|matches| Some(ReportFiles::salvaged(matches.subcommand()?.1)));
        UsageError { error, files: files.unwrap_or_default() }
    })
}

impl UsageError {
    pub fn into_failure(self) -> CommandFailure {
        let text = self.error.to_string();
        let message = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
        CommandFailure::new(message.split_whitespace().collect::<Vec<_>>().join(" "), "`--help` lists the options")
    }

    /// Prints the help or the error, and returns the exit status.
    pub fn explain(self) -> u8 {
        let _ = self.error.print();
        if !self.error.use_stderr() {
            return 0;
        }
        // A script must not find the report of an earlier run.
        let message = self.error.to_string();
        let stop = Stop::tool_error(message.lines().next().unwrap_or_default().trim_start_matches("error: "));
        let report = report::gather([], RunOutcome { stop: Some(stop), ..RunOutcome::default() }, &Policy::default());
        let _ = self.files.write(&report, &RunFacts::default());
        TOOL_ERROR
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The GPU, the target and the arguments after `--`.
    fn read(line: &str) -> [String; 3] {
        let mut command = parse(line.split(' ').map(OsString::from).collect()).map_err(|misuse| misuse.error).unwrap();
        let options = command.options().unwrap();
        let join = |words: &[OsString]| words.join(" ".as_ref()).into_string().unwrap();
        [options.common.gpu.clone().unwrap_or_default(), join(&options.target), join(&options.arguments)]
    }

    #[test]
    fn options_may_follow_sources_but_not_a_program() {
        assert_eq!(read("warpglass run a.cu --gpu t4 b.cpp -- --gpu 1 --"), ["t4", "a.cu b.cpp", "--gpu 1 --"]);
        assert_eq!(read("warpglass check --gpu t4 ./app --gpu 1 -- a.cu"), ["t4", "./app --gpu 1 -- a.cu", ""]);
        assert_eq!(read("warpglass profile -- a.cu -- 1"), ["", "a.cu", "1"]);
    }
}
