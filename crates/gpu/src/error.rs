//! A failed call: the code that the program receives, and the explanation that a report can give.

use std::fmt;
use std::sync::Arc;

use report::{Audience, Remedy};

use crate::{Allocation, Code};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub cause: Option<Box<ErrorCause>>,
    /// What the function of a library returns in place of `code`.
    pub status: Option<&'static LibraryStatus>,
}

/// A result of one of the libraries, which each have codes of their own.
#[derive(Debug, PartialEq, Eq)]
pub struct LibraryStatus {
    pub number: i32,
    /// Such as `CUBLAS_STATUS_INVALID_VALUE`.
    pub name: &'static str,
}

impl LibraryStatus {
    pub fn because(&'static self, message: impl Into<String>) -> Error {
        Error::invalid(message).returning(self)
    }
}

#[derive(Clone, Debug)]
pub struct ErrorCause {
    pub mistake: Mistake,
    /// What was wrong, as a clause that can follow "cudaMemcpy failed: ".
    pub message: String,
    /// What to change, or nothing.
    pub help: String,
    /// What `help` says, where that depends on who reads it.
    pub remedy: Option<Remedy>,
    /// The allocation that the call was about. It knows where it was made and freed.
    pub allocation: Option<Arc<Allocation>>,
    /// The pointer into or near it that the call was given.
    pub address: Option<u64>,
}

/// The sort of mistake behind a failure, which decides the kind of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    Argument,
    Limit {
        asked: u64,
        limit: u64,
    },
    OutOfBounds,
    UseAfterFree,
    InvalidFree,
    WrongSpace,
    PitchPadding,
    /// A library has no kernel for the problem. Correct programs ask, and then try another way.
    NoAlgorithm,
    /// None of this call's: it repeats the fault of an earlier kernel, which has been reported.
    Sticky,
    /// Warpglass's, not the program's.
    Unsupported,
}

impl Error {
    pub fn new(code: Code, mistake: Mistake, message: impl Into<String>) -> Error {
        let cause = ErrorCause {
            mistake,
            message: message.into(),
            help: String::new(),
            remedy: None,
            allocation: None,
            address: None,
        };
        Error { code, cause: Some(Box::new(cause)), status: None }
    }

    /// `cudaErrorInvalidValue`, with a reason.
    pub fn invalid(message: impl Into<String>) -> Error {
        Code::InvalidValue.because(message)
    }

    /// Something that CUDA offers and Warpglass does not. `what` is a noun, such as "a cluster launch".
    pub fn unsupported(what: impl fmt::Display) -> Error {
        Error::new(Code::NotSupported, Mistake::Unsupported, format!("{what} is not supported"))
    }

    /// `what` names the quantity, such as "threads per block".
    pub fn limit(code: Code, what: &str, asked: u64, limit: u64) -> Error {
        let message = format!("it asks for {asked} {what}, {} over the limit of {limit}", asked.saturating_sub(limit));
        Error::new(code, Mistake::Limit { asked, limit }, message)
    }

    pub(crate) fn sticky(code: Code) -> Error {
        Error::new(code, Mistake::Sticky, "an earlier kernel failed")
    }

    pub fn no_context() -> Error {
        Code::DeviceUninitialized.because("the thread has no current context").help("call `cuCtxSetCurrent`")
    }

    pub(crate) fn stale(what: &str) -> Error {
        Code::InvalidResourceHandle.because(format!("the {what} was never created, or has been destroyed"))
    }

    /// The same failure, as one of a call that frees.
    pub(crate) fn in_freeing(mut self) -> Error {
        if let Some(cause) = self.cause.as_mut().filter(|cause| cause.mistake == Mistake::Argument) {
            cause.mistake = Mistake::InvalidFree;
        }
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Error {
        if let Some(cause) = &mut self.cause {
            cause.help = help.into();
            cause.remedy = None;
        }
        self
    }

    /// In place of [`Error::help`].
    pub fn remedy(mut self, remedy: Remedy) -> Error {
        if let Some(cause) = &mut self.cause {
            remedy.help(Audience::Program).clone_into(&mut cause.help);
            cause.remedy = Some(remedy);
        }
        self
    }

    pub fn about(mut self, allocation: &Arc<Allocation>) -> Error {
        if let Some(cause) = &mut self.cause {
            cause.allocation = Some(allocation.clone());
        }
        self
    }

    pub(crate) fn at_address(mut self, address: u64) -> Error {
        if let Some(cause) = &mut self.cause {
            cause.address = Some(address);
        }
        self
    }

    pub fn returning(self, status: &'static LibraryStatus) -> Error {
        Error { status: Some(status), ..self }
    }

    /// The name of what the program receives.
    pub fn returned(&self) -> String {
        self.status.map_or_else(|| self.code.to_string(), |status| status.name.to_owned())
    }

    pub fn mistake(&self) -> Mistake {
        self.cause.as_ref().map_or(Mistake::Argument, |cause| cause.mistake)
    }
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error::new(self, Mistake::Argument, message)
    }
}

impl From<Code> for Error {
    fn from(code: Code) -> Error {
        Error { code, cause: None, status: None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(formatter, "{} ({})", cause.message, self.code),
            None => write!(formatter, "{} ({})", self.code.description().to_string_lossy(), self.code),
        }
    }
}

impl std::error::Error for Error {}

/// Fails with `cudaErrorInvalidValue` and the given reason unless `condition` holds.
pub fn require(condition: bool, otherwise: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid(otherwise)) }
}
