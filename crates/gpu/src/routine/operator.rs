//! A framework's operator, which the host computes in the device's own memory as if a stream had.
//!
//! The host first lets the stream's earlier work finish, of which no observer hears: a GPU would not have waited. Once
//! it has computed, it puts a routine in the stream that only declares what was read and written.

use std::ops::Range;
use std::sync::Arc;

use report::Mode;

use super::{ArithmeticUnit, Routine, Tensor};
use crate::sync::read;
use crate::{Call, Error, Result, Return, StreamId, Work};

/// What an operator does with one of its tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TensorUse {
    Computes,
    /// It only copies elements, which may well be uninitialised.
    Moves,
    Writes,
}

pub struct TorchOperator {
    /// Each with the name of its argument, in the order of use.
    pub tensors: Vec<(&'static str, TensorUse, Arc<Tensor>)>,
    pub unit: ArithmeticUnit,
    pub multiply_adds: f64,
    /// A GPU would make the host wait too, because the size of the result depends on the data.
    pub is_awaited: bool,
}

impl Call<'_> {
    pub fn begin_operator(&self, stream: StreamId) -> Result<()> {
        if self.capture_of(stream)?.is_some() {
            return Err(Error::unsupported("capturing PyTorch's own operators in a CUDA graph"));
        }
        let mut ordering = self.ordering();
        let stream = self.resolve(&mut ordering, stream)?;
        let earlier = ordering.predecessors(stream);
        drop(ordering);
        self.shared.queue.wait(&earlier);
        self.shared.devices[self.device].reveal_fault();
        self.ensure_usable()
    }

    /// Only an observer needs this.
    pub fn end_operator(&self, stream: StreamId, operator: TorchOperator) -> Result<()> {
        let TorchOperator { tensors, unit, multiply_adds, is_awaited } = operator;
        let shown = tensors.last().filter(|_| self.shared.settings.mode != Mode::Check);
        let size = shown.map(|(_, _, tensor)| format!("{:?}", tensor.shape)).unwrap_or_default();
        let routine = Routine::new(size, unit, multiply_adds, move |operands| {
            tensors.iter().try_for_each(|(name, usage, tensor)| operands.declare(name, *usage, tensor))
        });
        let returns = if is_awaited { Return::WhenDone } else { Return::AtOnce };
        self.enqueue_returning(stream, Work::Routine(Arc::new(Routine { is_done: true, ..routine })), returns)
    }

    /// Where the host finds the byte at a device address, for as long as its allocation lives.
    pub fn host_view(&self, address: u64) -> Option<*mut u8> {
        let backed = read(&self.shared.memory).at(address).filter(|entry| entry.live)?.backed()?;
        Some(backed.pointer(address))
    }

    /// The parts of these addresses, of one allocation, that an observer knows to be uninitialised.
    pub fn uninitialised(&self, addresses: Range<u64>) -> Vec<Range<u64>> {
        let found = self.allocation_at(addresses.start).zip(self.shared.observer.as_ref());
        found.map(|(allocation, observer)| observer.uninitialised(&allocation, addresses)).unwrap_or_default()
    }

    /// An operator has only moved uninitialised elements to these runs of one allocation.
    pub fn leave_uninitialised(&self, runs: &[Range<u64>]) {
        if let Some(allocation) = runs.first().and_then(|first| self.allocation_at(first.start)) {
            self.shared.observe(|observer| observer.left_uninitialised(&allocation, runs));
        }
    }
}
