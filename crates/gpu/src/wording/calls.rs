//! A call that fails. Its [`Error`] brings the reason.

use report::{Audience, Evidence, Finding, Kind, Severity, Stop};

use super::with_history;
use crate::{Call, Code, Error, ErrorCause, Mistake};

pub fn failed(call: &Call<'_>, error: &Error) -> Finding {
    finding(call, error, &format!("`{}` failed", call.name))
}

pub fn failed_launch(call: &Call<'_>, kernel: &str, error: &Error) -> Finding {
    let mut finding = finding(call, error, &format!("the launch of `{kernel}` failed")).subject(kernel);
    // What is not a kernel is named by its address.
    if error.code != Code::InvalidDeviceFunction && !kernel.starts_with("0x") {
        finding.evidence = finding.evidence.map(|evidence| evidence.in_kernel(kernel));
    }
    if call.shared.settings.audience != Audience::Program {
        return finding;
    }
    finding.note("the kernel did not run; only `cudaGetLastError()` or the launch's result tells a program so")
}

/// For a call that succeeds all the same.
pub fn undefined(call: &Call<'_>, error: &Error) -> Finding {
    let mut finding = finding(call, error, &format!("`{}` has undefined behaviour", call.name));
    finding.locations.iter_mut().take(1).for_each(|place| place.label.clear());
    finding
}

pub fn unsupported(call: &Call<'_>, error: &Error, cause: &ErrorCause) -> Stop {
    let place = call.site().labelled(format!("`{}` returns {}", call.name, error.returned()));
    Stop::unsupported(&cause.message).at(place).help(&cause.help)
}

fn finding(call: &Call<'_>, error: &Error, opening: &str) -> Finding {
    let kind = error.mistake().kind();
    let (reason, help, allocation) = match error.cause.as_deref() {
        Some(cause) => (cause.message.as_str().into(), cause.help.as_str(), cause.allocation.as_ref()),
        None => (error.code.description().to_string_lossy(), "", None),
    };
    let address = error.cause.as_ref().and_then(|cause| cause.address);
    let spot = allocation.map(|it| address.map_or_else(|| it.as_a_whole(), |address| it.spot(address)));
    let evidence = Evidence::of(call.kind.action()).call(call.name).on(spot);
    let finding = Finding::new(kind, format!("{opening}: {reason}"))
        .evidence(evidence)
        .at(call.site().labelled(format!("fails with {}", error.returned())))
        .subject(call.name)
        .help(if help.is_empty() { "correct the call, and test what it returns" } else { help });
    let finding = match error.cause.as_ref().and_then(|cause| cause.remedy) {
        Some(remedy) => finding.remedy(remedy),
        None => finding,
    };
    let finding = if is_ordinary_answer(error.code) || error.mistake() == Mistake::NoAlgorithm {
        finding.severity(Severity::Warning)
    } else {
        finding
    };
    with_history(finding, allocation)
}

impl Mistake {
    pub(super) fn kind(self) -> Kind {
        match self {
            Mistake::OutOfBounds => Kind::OutOfBounds,
            Mistake::UseAfterFree => Kind::UseAfterFree,
            Mistake::InvalidFree => Kind::InvalidFree,
            Mistake::WrongSpace => Kind::WrongSpace,
            Mistake::PitchPadding => Kind::PitchPadding,
            _ => Kind::ApiError,
        }
    }
}

/// Correct programs provoke these, and have a way to go on.
fn is_ordinary_answer(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        MemoryAllocation
            | PeerAccessAlreadyEnabled
            | PeerAccessNotEnabled
            | HostMemoryAlreadyRegistered
            | GraphExecUpdateFailure
            | UnsupportedLimit
            | SymbolNotFound
    )
}
