//! An operand that a library's routine could not reach.

use report::text::{counted, number};
use report::{Action, Evidence, Finding, Kind};

use super::evidence::stray_spot;
use super::{verb, with_history};
use crate::findings::{Stray, StrayFlaw};
use crate::{Allocation, ElementStorage, OperandFault, RoutineOperand, StreamOperation};

pub(crate) fn unreachable(operation: &StreamOperation, fault: &OperandFault, stray: &Stray) -> Finding {
    let operand = &*fault.operand;
    let call = operation.task.call;
    let action = format!("`{call}` {} {operand}", verb(fault.is_write));
    let mut finding = match stray {
        Stray::Null if operand.address == 0 => {
            Finding::new(Kind::OutOfBounds, format!("{action} through a null pointer"))
                .help("check that the memory was allocated, and that the allocation succeeded")
        }
        Stray::Pageable => Finding::new(Kind::WrongSpace, format!("{action} in the host's pageable memory")).help(
            "copy it to memory from `cudaMalloc`; that goes for a batch's array of pointers too, \
             and for scalars in the device's pointer mode",
        ),
        Stray::Null | Stray::Window | Stray::Wild => {
            Finding::new(Kind::OutOfBounds, format!("{action} at {:#x}, far from any allocation", operand.address))
                .help("check that the pointer was set")
        }
        Stray::Obstructed(obstacle) => obstacle.finding(&action),
        Stray::At(allocation, flaw) => {
            with_history(flawed(operation, fault, allocation, *flaw, &action), Some(allocation))
        }
    };
    finding.locations.splice(..0, operation.task.site.labelled(format!("{operand} is {}", operand.elements)));
    let spot = match stray {
        Stray::Obstructed(obstacle) => obstacle.reservation.spot(operand.address),
        Stray::At(allocation, _) => allocation.spot(operand.address),
        _ => stray_spot(operand.address),
    };
    let evidence = Evidence::of(Action::of_access(fault.is_write)).call(call).bytes(operand.reach());
    finding.subject(format!("{call} {}", operand.name)).evidence(evidence.on(spot.named(Some(operand.name.to_owned()))))
}

fn flawed(
    operation: &StreamOperation,
    fault: &OperandFault,
    allocation: &Allocation,
    flaw: StrayFlaw,
    action: &str,
) -> Finding {
    let operand = &*fault.operand;
    let place = allocation.relate(operand.address);
    match flaw {
        StrayFlaw::Freed => Finding::new(Kind::UseAfterFree, format!("{action} in {allocation} that has been freed"))
            .help("free it after its last use"),
        StrayFlaw::StartsOutside => Finding::new(Kind::OutOfBounds, format!("{action}, which starts {place}"))
            .help("check the pointer's offset, and a batch's stride and count: they count elements, not bytes"),
        _ if fault.is_misaligned() => {
            let size = operand.element_bytes;
            Finding::new(Kind::Misaligned, format!("{action} {place}, which is not a multiple of {size}"))
                .help("check the pointer's offset, and the type that the call is given")
        }
        StrayFlaw::Overruns => overrun(action, operand, allocation),
        StrayFlaw::OtherDevice => {
            let devices = format!("of device {}, from device {}", allocation.device, operation.device);
            Finding::new(Kind::WrongSpace, format!("{action} in the memory {devices}"))
                .help("use a handle that was created on the memory's device, or call `cudaDeviceEnablePeerAccess`")
        }
        StrayFlaw::WrongUse => Finding::new(Kind::WrongSpace, format!("{action} in {allocation}"))
            .help("the device can only read it; give the call memory from `cudaMalloc`"),
    }
}

fn overrun(action: &str, operand: &RoutineOperand, allocation: &Allocation) -> Finding {
    let room = (allocation.range().end - operand.address) / operand.element_bytes;
    let help = match operand.elements.storage {
        ElementStorage::Vector { .. } => {
            "check the length and the increment against the allocation: they count elements"
        }
        ElementStorage::Columns { .. } => {
            "check the sizes, the transposition and the leading dimension, which is the distance from one column to \
             the next: a row-major matrix is its own transpose here"
        }
        _ => "check the sizes and the leading dimension against the allocation",
    };
    Finding::new(Kind::OutOfBounds, format!("{action} past the end of {allocation}")).help(help).note(format!(
        "that takes {} of {} from its address on, and there is room for {}",
        counted(operand.elements.reach(), "element"),
        counted(operand.element_bytes, "byte"),
        number(room)
    ))
}
