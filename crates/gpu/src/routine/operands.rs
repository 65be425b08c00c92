//! A running routine's only way to device memory.

use std::cell::RefCell;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use report::Mode;
use rustc_hash::FxHashSet;

use super::{Elements, Tensor, TensorUse};
use crate::memory::Backed;
use crate::platform::SharedPlatform;
use crate::sync::read;
use crate::{Allocation, AllocationId, DeviceId, MemoryKind};

/// An array that a library call was given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RoutineOperand {
    /// As the library's manual calls it.
    pub name: &'static str,
    /// Its number in a batch.
    pub item: Option<u64>,
    pub address: u64,
    /// Also the alignment that the address needs.
    pub element_bytes: u64,
    pub elements: Elements,
}

impl RoutineOperand {
    pub fn new(name: &'static str, address: u64, element_bytes: u64, elements: Elements) -> RoutineOperand {
        RoutineOperand { name, item: None, address, element_bytes, elements }
    }

    /// From its address to just past its last element.
    pub fn reach(&self) -> u64 {
        self.elements.reach().saturating_mul(self.element_bytes)
    }
}

impl fmt::Display for RoutineOperand {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.item {
            Some(item) => write!(formatter, "`{}` of item {item} of the batch", self.name),
            None => write!(formatter, "`{}`", self.name),
        }
    }
}

/// An operand that a GPU could not have reached, which ends its routine.
#[derive(Debug)]
pub struct OperandFault {
    pub(crate) operand: Box<RoutineOperand>,
    pub(crate) is_write: bool,
}

impl OperandFault {
    pub(crate) fn is_misaligned(&self) -> bool {
        !self.operand.address.is_multiple_of(self.operand.element_bytes)
    }
}

/// An operand that a routine has read or written.
#[derive(Clone, Debug)]
pub struct OperandUse {
    pub operand: RoutineOperand,
    pub is_write: bool,
    /// See [`Allocation::is_untouched`], which only `check` asks, and only at an allocation's first use.
    pub was_untouched: bool,
    /// For a framework's operator. The operand then only spans the tensor, whose own elements are the ones that count.
    pub tensor: Option<Arc<Tensor>>,
    /// It is only copied.
    pub may_be_uninitialised: bool,
    backed: Backed,
}

impl OperandUse {
    pub fn allocation(&self) -> &Arc<Allocation> {
        &self.backed.allocation
    }

    /// The addresses of its elements.
    pub fn runs(&self) -> Box<dyn Iterator<Item = Range<u64>>> {
        let RoutineOperand { address, element_bytes, elements, .. } = self.operand;
        match &self.tensor {
            Some(tensor) => Box::new(tensor.runs()),
            None => Box::new(
                elements.runs().map(move |run| address + run.start * element_bytes..address + run.end * element_bytes),
            ),
        }
    }
}

/// Lends out the bytes from an operand's address to its last element. Those between its elements must be left alone.
///
/// A borrow for writing excludes all others, so operands may overlap. Work of another stream that touches the same
/// bytes meanwhile is the program's race, as it is for a kernel.
pub struct RoutineOperands<'a> {
    shared: &'a SharedPlatform,
    device: DeviceId,
    /// They keep the bytes alive, whatever is freed meanwhile.
    uses: RefCell<Vec<OperandUse>>,
    used_allocations: RefCell<FxHashSet<AllocationId>>,
}

impl<'a> RoutineOperands<'a> {
    pub(super) fn new(shared: &'a SharedPlatform, device: DeviceId) -> RoutineOperands<'a> {
        RoutineOperands { shared, device, uses: RefCell::default(), used_allocations: RefCell::default() }
    }

    pub(super) fn into_uses(self) -> Vec<OperandUse> {
        self.uses.into_inner()
    }

    /// The CPU threads that the routine may use. Its result must not depend on them.
    pub fn threads(&self) -> usize {
        self.shared.cpu_threads
    }

    pub fn read(&self, operand: &RoutineOperand) -> Result<&[u8], OperandFault> {
        let bytes = self.locate(operand, false)?;
        // SAFETY: the bytes lie in storage that `uses` keeps, and no borrow for writing can outlive `&self`.
        Ok(unsafe { &*bytes })
    }

    /// Every element must be written. To change elements, [`RoutineOperands::read`] them first.
    pub fn write(&mut self, operand: &RoutineOperand) -> Result<&mut [u8], OperandFault> {
        let bytes = self.locate(operand, true)?;
        // SAFETY: the bytes lie in storage that `uses` keeps, and `&mut self` ends every other borrow.
        Ok(unsafe { &mut *bytes })
    }

    /// Takes note of a tensor that the host has used already.
    pub(super) fn declare(
        &self,
        name: &'static str,
        usage: TensorUse,
        tensor: &Arc<Tensor>,
    ) -> Result<(), OperandFault> {
        if tensor.count() > 0 {
            let operand =
                RoutineOperand::new(name, tensor.address, tensor.element_bytes, Elements::vector(tensor.reach(), 1));
            self.uses.borrow_mut().push(OperandUse {
                operand,
                is_write: usage == TensorUse::Writes,
                was_untouched: false,
                tensor: Some(tensor.clone()),
                may_be_uninitialised: usage == TensorUse::Moves,
                backed: self.backing(&operand, usage == TensorUse::Writes)?,
            });
        }
        Ok(())
    }

    /// Fails as [`RoutineOperands::write`] would, and uses nothing. A routine asks before it makes room for a result.
    pub fn probe(&self, output: &RoutineOperand) -> Result<(), OperandFault> {
        if output.reach() == 0 { Ok(()) } else { self.backing(output, true).map(drop) }
    }

    fn backing(&self, operand: &RoutineOperand, is_write: bool) -> Result<Backed, OperandFault> {
        let found = read(&self.shared.memory).at(operand.address).filter(|entry| entry.live).and_then(|it| it.backed());
        let allowed = found.filter(|backed| self.allows(&backed.allocation, operand, is_write));
        allowed.ok_or_else(|| OperandFault { operand: Box::new(*operand), is_write })
    }

    fn locate(&self, operand: &RoutineOperand, is_write: bool) -> Result<*mut [u8], OperandFault> {
        let length = operand.reach();
        if length == 0 {
            return Ok(std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut::<u128>().cast(), 0));
        }
        let backed = self.backing(operand, is_write)?;
        let start = backed.pointer(operand.address);
        let bytes = std::ptr::slice_from_raw_parts_mut(start, length as usize);
        let is_first = self.used_allocations.borrow_mut().insert(backed.allocation.id);
        // With no observer a use only keeps its allocation alive, and a batch may have millions.
        if !is_first && self.shared.observer.is_none() {
            return Ok(bytes);
        }
        let was_untouched = is_first
            && self.shared.settings.mode == Mode::Check
            && backed.allocation.kind.is_host_visible()
            && backed.allocation.is_untouched();
        self.uses.borrow_mut().push(OperandUse {
            operand: *operand,
            is_write,
            was_untouched,
            tensor: None,
            may_be_uninitialised: false,
            backed,
        });
        Ok(bytes)
    }

    /// As on a GPU, an overrun into the allocator's rounding goes unnoticed, but for `check`.
    fn allows(&self, allocation: &Arc<Allocation>, operand: &RoutineOperand, is_write: bool) -> bool {
        let room = if self.shared.settings.mode == Mode::Check { allocation.size } else { allocation.capacity };
        let addresses = operand.address..operand.address.saturating_add(operand.reach());
        (operand.address - allocation.address).saturating_add(operand.reach()) <= room
            && operand.address.is_multiple_of(operand.element_bytes)
            && self.shared.may_reach(self.device, allocation)
            && !(is_write && allocation.kind == MemoryKind::Constant)
            && self.shared.obstacle(allocation, addresses, Some(self.device), is_write).is_none()
    }
}
