//! The `warpglass` command: compiles a program, starts it on our library, and gathers what that recorded.
//!
//! It knows nothing of PTX or execution, which happen inside the program's own process, or for `launch` behind the
//! Rust library.

mod arguments;
mod build_tools;
mod capturing;
mod commands;
mod console;
mod diagnostics;
mod executable;
mod files;
mod options;
mod program;
mod quantities;
mod real_gpu;
mod stand_in;
mod supervisor;

use std::process::ExitCode;

use report::Stop;

/// Warpglass could not do its job.
const TOOL_ERROR: u8 = 125;

/// Why a command gave up. Any error converts to it, as a fault of the tool's or of its use.
#[derive(Debug)]
struct CommandFailure(Box<Stop>);

impl CommandFailure {
    fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self(Box::new(Stop::tool_error(message).help(help)))
    }
}

impl<E: std::error::Error> From<E> for CommandFailure {
    fn from(error: E) -> Self {
        Self::new(error.to_string(), "")
    }
}

type Result<T> = std::result::Result<T, CommandFailure>;

fn main() -> ExitCode {
    supervisor::survive_file_limit();
    let status = match arguments::parse(std::env::args_os().collect()) {
        Ok(command) => command.run().unwrap_or_else(|CommandFailure(stop)| {
            console::stop(&stop);
            TOOL_ERROR
        }),
        Err(misuse) => misuse.explain(),
    };
    ExitCode::from(status)
}
