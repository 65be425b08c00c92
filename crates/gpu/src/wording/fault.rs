//! A kernel that a GPU would stop.

use engine::{Assertion, Fault, FaultKind, TextureFaultKind};
use report::{Finding, Kind, Stop};

use super::access::describe;
use super::with_history;
use crate::{Code, ErrorCause, Running};

impl Running<'_> {
    /// Gives a stop if the fault is Warpglass's own. `refusal` tells why the heap has refused a `free`.
    pub(crate) fn fault(&self, fault: &Fault, code: Code, refusal: Option<&ErrorCause>) -> Result<Finding, Stop> {
        let place = self.location(fault.trail.user_site(self.sites()));
        let api_error =
            |what: &str| Finding::new(Kind::ApiError, format!("kernel `{}` {what}", self.launch.kernel.name()));
        let mut finding = match &fault.kind {
            FaultKind::Unsupported(what) => {
                let note =
                    format!("at line {} of the PTX of {}", self.sites()[fault.trail.0[0]].ptx_line, self.context());
                return Err(Stop::unsupported(format!("{what} is not supported")).at(place).note(note));
            }
            FaultKind::Assertions(assertions) => {
                let condition = assertions.first().map_or("", |assertion| &assertion.condition);
                api_error(&format!("failed the assertion `{condition}`"))
                    .help("find out why the condition is false for this thread")
            }
            FaultKind::IllegalAddress(access) => self.illegal_address(*access),
            FaultKind::Misaligned(access) => self.misaligned(*access),
            FaultKind::Bulk(fault) => self.bad_copy(fault),
            FaultKind::Remote(fault, access) => self.remote_fault(*fault, *access, &describe(*access)),
            FaultKind::Mbarrier { misuse, address, counts } => self.misused_mbarrier(*misuse, *address, *counts),
            FaultKind::Trap => {
                api_error("executed a trap").help("`__trap()` ends a kernel; libraries call it when a check fails")
            }
            FaultKind::StackOverflow => {
                api_error("overflowed a thread's stack").help("look for recursion that does not end")
            }
            FaultKind::BadFunctionPointer(pointer) => {
                api_error(&format!("called {pointer:#x}, which is no device function"))
                    .help("take a function's address, and make objects with virtual functions, in device code")
            }
            FaultKind::IllegalOperand(what) => api_error(&format!("executed an illegal instruction: {what}")),
            FaultKind::BadDescriptor(what) => Finding::new(Kind::OutOfBounds, what.clone()).help(
                "check the descriptor, whose fields count units of 16 bytes, and the launch's dynamic shared memory",
            ),
            FaultKind::InvalidFree(pointer) => invalid_free(*pointer, refusal),
            FaultKind::Texture(kind, clause) => {
                let kind = match kind {
                    TextureFaultKind::Freed => Kind::UseAfterFree,
                    TextureFaultKind::Misaligned => Kind::Misaligned,
                    TextureFaultKind::BadHandle | TextureFaultKind::OutOfBounds => Kind::OutOfBounds,
                };
                Finding::new(kind, format!("a thread {clause}"))
                    .help("check the object, its memory and the coordinates")
            }
        };
        finding.locations.splice(..0, place.map(|place| place.labelled(format!("by {}", self.thread(fault.thread)))));
        let note = format!("the kernel stops, and all later calls fail with {code}");
        Ok(self.on_users_line(finding).context(self.placed_context()).note(note).evidence(self.evidence_of(fault)))
    }

    /// In the very form that CUDA prints.
    pub(crate) fn assertion_message(&self, assertion: &Assertion) -> String {
        let Assertion { thread, condition, file, line, function } = assertion;
        let [[bx, by, bz], [tx, ty, tz]] = self.coordinates(*thread);
        format!(
            "{file}:{line}: {function}: block: [{bx},{by},{bz}], thread: [{tx},{ty},{tz}] \
             Assertion `{condition}` failed.\n"
        )
    }
}

fn invalid_free(pointer: u64, refusal: Option<&ErrorCause>) -> Finding {
    let reason = refusal.map_or_else(|| format!("{pointer:#x} is no block of the heap"), |cause| cause.message.clone());
    let finding = Finding::new(Kind::InvalidFree, format!("`free` in a kernel failed: {reason}"))
        .help("free each block from a kernel's `malloc` once, and nothing else");
    with_history(finding, refusal.and_then(|cause| cause.allocation.as_ref()))
}
