//! A library's work in a stream, such as a matrix product: native code in the place of closed kernels.
//!
//! A routine reaches device memory only by asking [`RoutineOperands`] for one named operand at a time. So it cannot leave its
//! arrays, and the observer learns exactly what it used. It asks while it runs, since a batch's pointers and a factor of
//! zero, which both decide what is touched, may themselves be in device memory.

mod elements;
mod operands;
mod operator;
mod tensor;

use std::fmt;
use std::sync::Arc;

pub use elements::{Diagonals, ElementStorage, Elements};
pub use operands::{OperandFault, OperandUse, RoutineOperand, RoutineOperands};
pub use operator::{TensorUse, TorchOperator};
pub use tensor::Tensor;

use crate::platform::SharedPlatform;
use crate::{Call, Code, Result, Return, StreamId, StreamOperation, Work};

/// The part of an SM that would do a routine's arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArithmeticUnit {
    Fp32,
    Fp64,
    /// Tensor cores, on inputs of this many bits.
    Tensor(u32),
}

type RoutineBody = dyn Fn(&mut RoutineOperands<'_>) -> Result<(), OperandFault> + Send + Sync;

pub struct Routine {
    /// The problem in a few words, such as "64 × 64 × 32".
    pub size: String,
    pub unit: ArithmeticUnit,
    /// What a GPU would have to do, for the estimate of its time.
    pub multiply_adds: f64,
    body: Box<RoutineBody>,
    /// The host has done the work, and the body only declares it.
    pub(crate) is_done: bool,
}

impl Routine {
    /// A graph runs the `body` again at each launch.
    pub fn new(
        size: String,
        unit: ArithmeticUnit,
        multiply_adds: f64,
        body: impl Fn(&mut RoutineOperands<'_>) -> Result<(), OperandFault> + Send + Sync + 'static,
    ) -> Routine {
        Routine { size, unit, multiply_adds, body: Box::new(body), is_done: false }
    }
}

impl fmt::Debug for Routine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Routine({})", self.size)
    }
}

impl Call<'_> {
    /// Puts a routine in a stream, or in the graph that the stream is being captured into.
    pub fn enqueue_routine(&self, stream: StreamId, routine: Routine) -> Result<()> {
        self.enqueue(stream, Work::Routine(Arc::new(routine)))
    }

    /// Runs a routine in its stream and waits for it, because the host wants its result.
    pub fn await_routine(&self, stream: StreamId, routine: Routine) -> Result<()> {
        let mut ordering = self.ordering();
        let info = self.resolve(&mut ordering, stream)?;
        ordering.forbid_stream_wait(info)?;
        drop(ordering);
        self.enqueue_returning(stream, Work::Routine(Arc::new(routine)), Return::WhenDone)
    }
}

impl SharedPlatform {
    pub(crate) fn run_routine(&self, operation: &StreamOperation, routine: &Routine) {
        let mut operands = RoutineOperands::new(self, operation.device);
        let outcome = (routine.body)(&mut operands);
        let uses = operands.into_uses();
        self.observe(|observer| observer.routine_ran(operation, routine, &uses, outcome.is_ok()));
        let Err(fault) = outcome else { return };
        let start = fault.operand.address;
        let stray = self.stray(start..start.saturating_add(fault.operand.reach()), operation.device, fault.is_write);
        let finding = crate::wording::operand::unreachable(operation, &fault, &stray);
        // `check` goes on to the program's other bugs, as it does after a kernel's bad access.
        if self.settings.mode == report::Mode::Check {
            self.recorder.finding(finding);
            return;
        }
        let code = if fault.is_misaligned() { Code::MisalignedAddress } else { Code::IllegalAddress };
        self.recorder
            .finding(finding.note(format!("the library's kernel stops, and all later calls fail with {code}")));
        self.record_launches();
        self.devices[operation.device].fail(code);
    }
}
