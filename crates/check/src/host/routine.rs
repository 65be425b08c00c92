//! Judges what a library's routine has read and written: `uninitialized-read` here, and the rest as for a copy.

use std::ops::Range;

use gpu::sync::lock;
use gpu::{OperandUse, StreamOperation, Task, Tensor};
use report::Finding;

use super::padding::Stores;
use super::{Checker, pitch};
use crate::wording;

impl Checker {
    pub(super) fn judge_routine(&self, operation: &StreamOperation, uses: &[OperandUse], is_complete: bool) {
        let objects = &self.kernels.objects;
        let task = &operation.task;
        // After a finding of another kind, unwritten input may only follow from that.
        let mut is_sound = lock(&self.sync).routine_ran(operation, uses);
        let untouched = uses.iter().filter(|used| used.was_untouched).filter_map(|used| objects.get(used.allocation()));
        let untouched: Vec<_> = untouched.filter(|object| object.unset_at_first_use(|| true)).collect();
        for used in uses {
            let allocation = used.allocation();
            let is_misplaced = self.report(pitch::check_operand(task, used));
            is_sound &= !is_misplaced;
            is_sound &= !self.report(self.operand_in_pools(operation, used));
            if used.is_write {
                offsets(used).for_each(|run| objects.define(allocation, run));
                lock(&self.outputs).stored(allocation, Stores::of_elements(used.operand.element_bytes));
            } else if is_sound && !used.may_be_uninitialised {
                self.report(match &used.tensor {
                    Some(tensor) => self.unwritten_tensor(task, used, tensor),
                    None => self.unwritten_input(task, used),
                });
            }
            if is_misplaced {
                objects.define(allocation, 0..allocation.size);
            }
        }
        untouched.iter().for_each(|object| object.define_all());
        // What it never came to write follows from its fault, and would bury it.
        if !is_complete {
            objects.define_everything();
        }
    }

    fn unwritten_tensor(&self, task: &Task, used: &OperandUse, tensor: &Tensor) -> Option<Finding> {
        let allocation = used.allocation();
        let object = self.kernels.objects.get(allocation).filter(|object| !object.is_wholly_set())?;
        let (first, _) =
            offsets(used).find_map(|run| object.with_pages(|pages| pages.unset_runs(run)).into_iter().next())?;
        Some(wording::routines::unwritten_tensor(task, used, tensor, allocation.address + first.start))
    }

    fn unwritten_input(&self, task: &Task, used: &OperandUse) -> Option<Finding> {
        let operand = &used.operand;
        let allocation = used.allocation();
        let object = self.kernels.objects.get(allocation).filter(|object| !object.is_wholly_set())?;
        let index = |offset: u64| (allocation.address + offset - operand.address) / operand.element_bytes;
        let mut first = None;
        let mut count = 0;
        let mut counted_up_to = 0;
        for run in offsets(used) {
            for (unset, _) in object.with_pages(|pages| pages.unset_runs(run)) {
                let start = index(unset.start).max(counted_up_to);
                counted_up_to = index(unset.end - 1) + 1;
                count += counted_up_to - start;
                first = first.or(Some(start));
            }
        }
        wording::routines::unwritten_input(task, used, first?, count)
    }
}

/// Its runs, counted from the start of its allocation.
fn offsets(used: &OperandUse) -> impl Iterator<Item = Range<u64>> {
    let start = used.allocation().address;
    used.runs().map(move |run| run.start - start..run.end - start)
}
