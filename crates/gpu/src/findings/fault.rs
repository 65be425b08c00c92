//! What comes of a kernel that a GPU would stop: a finding or a stop, and a sticky error.

use std::sync::atomic::Ordering::Relaxed;

use engine::{BadAccess, BulkFault, Failure, Fault, FaultKind, RemoteFault, Standing, TextureFaultKind};
use ir::Space;
use report::{Gap, Kind, Mode, Unchecked};

use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::{Code, Running};

/// What has run out.
#[derive(Clone, Copy)]
pub(crate) enum Budget {
    Instructions(u64),
    Time(Option<std::time::Duration>),
}

fn sticky_code(failure: &Failure) -> Code {
    let Failure::Fault(fault) = failure else { return Code::LaunchTimeout };
    match fault.kind {
        FaultKind::Misaligned(_) | FaultKind::Texture(TextureFaultKind::Misaligned, _) => Code::MisalignedAddress,
        FaultKind::IllegalAddress(_) | FaultKind::Texture(..) => Code::IllegalAddress,
        FaultKind::Bulk(ref fault) => bulk_code(fault),
        FaultKind::BadDescriptor(_) => Code::IllegalAddress,
        FaultKind::Remote(RemoteFault::OutOfReach, _) => Code::IllegalInstruction,
        FaultKind::Remote(..) | FaultKind::Mbarrier { .. } => Code::LaunchFailure,
        FaultKind::Assertions(_) => Code::Assert,
        FaultKind::Trap | FaultKind::InvalidFree(_) => Code::LaunchFailure,
        FaultKind::StackOverflow => Code::HardwareStackError,
        FaultKind::BadFunctionPointer(_) => Code::InvalidPc,
        FaultKind::IllegalOperand(_) => Code::IllegalInstruction,
        FaultKind::Unsupported(_) => Code::NotSupported,
    }
}

fn bulk_code(fault: &BulkFault) -> Code {
    match fault {
        BulkFault::Stray(..) | BulkFault::MapInSpace(_) | BulkFault::MapOutside(_) => Code::IllegalAddress,
        BulkFault::NoSuchBlock { .. } => Code::LaunchFailure,
        BulkFault::Misaligned { .. } => Code::MisalignedAddress,
        BulkFault::NoMap(_) | BulkFault::BadMap(_) | BulkFault::Illegal(..) => Code::IllegalInstruction,
    }
}

impl Running<'_> {
    /// Fails the device, and makes the finding unless the observer has.
    pub(crate) fn fail(&self, failure: &Failure, is_reported: bool) {
        let lacks_clusters = |fault: &Fault| match fault.kind {
            FaultKind::IllegalAddress(BadAccess { space: Space::Shared, address, .. }) => {
                self.looks_mapped(address as u32)
            }
            _ => false,
        };
        let code = match failure {
            Failure::Fault(fault) if lacks_clusters(fault) => Code::IllegalInstruction,
            _ => sticky_code(failure),
        };
        match failure {
            Failure::Fault(fault) => self.report_fault(fault, code, is_reported),
            Failure::Deadlock(standings) if !is_reported => {
                self.shared.recorder.finding(self.deadlock(standings, &self.impasse(standings)));
            }
            Failure::Deadlock(_) => {}
            Failure::Stopped(standings) => self.report_stop(standings),
        }
        let is_the_programs = match failure {
            Failure::Fault(fault) => !matches!(fault.kind, FaultKind::Unsupported(_)),
            Failure::Deadlock(_) => true,
            Failure::Stopped(_) => false,
        };
        if is_the_programs && self.shared.settings.mode == Mode::Check {
            self.shared.recorder.unchecked(Unchecked::new(Gap::KernelFailed).in_kernel(self.launch.kernel.name()));
        }
        self.shared.record_launches();
        self.shared.devices[self.launch.device].fail(code);
    }

    fn report_fault(&self, fault: &Fault, code: Code, is_reported: bool) {
        if let FaultKind::Assertions(assertions) = &fault.kind {
            assertions.iter().for_each(|assertion| self.shared.output.complain(&self.assertion_message(assertion)));
        }
        let refusal = lock(&self.refused_free).take().and_then(|error| error.cause);
        let finding = match self.fault(fault, code, refusal.as_deref()) {
            Ok(_) if is_reported => return,
            Ok(finding) => finding,
            Err(stop) => return self.shared.stop(stop),
        };
        // A program may expect its kernel to trap, but never to break an instruction's rules.
        let breaks_a_rule =
            matches!(fault.kind, FaultKind::Bulk(_) | FaultKind::Mbarrier { .. } | FaultKind::IllegalOperand(_));
        match finding.kind {
            Kind::ApiError if !breaks_a_rule => self.shared.failed_launch(code, finding),
            _ => _ = self.shared.recorder.finding(finding),
        }
    }

    /// Says nothing if it is only the program's end that stopped the launch.
    fn report_stop(&self, standings: &[Standing]) {
        let shared = self.shared;
        let limit = shared.settings.max_instructions.filter(|limit| shared.instructions.load(Relaxed) > *limit);
        if let Some(limit) = limit {
            shared.stop(self.out_of(Budget::Instructions(limit), standings));
            shared.give_up();
        } else if shared.timed_out.load(Relaxed) {
            shared.stop(self.out_of(Budget::Time(shared.settings.timeout), standings));
        }
    }
}

impl SharedPlatform {
    /// Records the timeout, if no kernel has.
    pub(crate) fn report_idle_timeout(&self) {
        let stop = Budget::Time(self.settings.timeout).stop_while_idle();
        if !lock(&self.ledger).stops.iter().any(|(message, _)| *message == stop.message) {
            self.stop(stop);
        }
    }
}
