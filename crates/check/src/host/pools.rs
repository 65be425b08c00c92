//! Holds copies, memsets and library routines to the regions of the program's own pools.

use gpu::{OperandUse, StreamOperation, TransferSpan, Work};
use report::Finding;

use super::Checker;

impl Checker {
    pub(super) fn transfer_in_pools(&self, operation: &StreamOperation) -> Option<Finding> {
        let layout = self.kernels.pools.layout_for(operation.id)?;
        let judge = |span: &TransferSpan, is_write: bool| {
            let addresses = span.rows().next()?.start..span.rows().last()?.end;
            Some(layout.trespass(&addresses)?.by_call(&operation.task, is_write, addresses, None))
        };
        match &operation.task.work {
            Work::Memcpy(copy) => judge(&copy.destination, true).or_else(|| judge(&copy.source, false)),
            Work::Memset(fill) => judge(&fill.destination, true),
            _ => None,
        }
    }

    pub(super) fn operand_in_pools(&self, operation: &StreamOperation, used: &OperandUse) -> Option<Finding> {
        let layout = self.kernels.pools.layout_for(operation.id)?;
        let operand = &used.operand;
        let addresses = operand.address..operand.address + operand.reach();
        Some(layout.trespass(&addresses)?.by_call(&operation.task, used.is_write, addresses, Some(operand)))
    }
}
