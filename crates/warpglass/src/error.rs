//! Why a call failed.

use std::fmt;

use report::Stop;
use report::terminal::Terminal;
use report::text::printable;

use crate::Report;

/// The result of any call that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed. It prints as the command would print it, with `{:?}` too, so a failed test reads well.
#[non_exhaustive]
pub enum Error {
    /// The source did not compile, or the PTX is not valid.
    Compile {
        /// What the compiler said.
        output: String,
        /// What Warpglass can add to that.
        advice: Vec<String>,
    },
    /// The call was wrong, or a tool is missing. The device is as it was.
    Refused(Box<Stop>),
    /// A launch was refused, or a kernel did what a GPU stops on: the report's findings say which. After a kernel's
    /// fault every later call on its device fails too, as in CUDA.
    Failed(Box<Report>),
    /// There is no verdict: a budget ran out, or a kernel reached something that Warpglass does not support. The
    /// report's `stops` say which.
    Stopped(Box<Report>),
}

impl Error {
    pub(crate) fn refused(message: impl Into<String>, help: impl Into<String>) -> Error {
        Stop::tool_error(message).help(help).into()
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Error {
        Error::Refused(Box::new(stop))
    }
}

impl From<toolkit::Error> for Error {
    fn from(error: toolkit::Error) -> Error {
        match error {
            toolkit::Error::Compile { output, advice } => Error::Compile { output, advice },
            other => Error::refused(other.to_string(), ""),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Error::Compile { output, advice } => {
                write!(f, "the device code did not compile\n{}", printable(output.trim_end()))?;
                advice.iter().try_for_each(|note| write!(f, "\nnote: {}", printable(note)))
            }
            Error::Refused(stop) => {
                let text = Terminal::new(false).stop(stop);
                f.write_str(text.strip_prefix("error: ").unwrap_or(&text).trim_end())
            }
            Error::Failed(report) => write!(f, "a launch failed\n{report}"),
            Error::Stopped(report) => write!(f, "the device was stopped\n{report}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
