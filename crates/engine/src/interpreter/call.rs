//! Calls that were not inlined, and `alloca`.

use ir::{FunctionId, Kernel, SiteId};

use super::code::{CallTypes, Control};
use super::run::{ExitFlow, ExitResult, Runner};
use super::warp::{CallFrame, WarpPath};
use crate::protocol::{NOWHERE, SegmentId};
use crate::registers::{Registers, Slot};
use crate::{Fault, FaultKind, Lanes};

/// The least stack that a call takes on a GPU: its return address.
const CALL_BYTES: u64 = 8;

fn pass(from: &Registers, values: &[Slot], to: &mut Registers, slots: &[Slot], lanes: Lanes) {
    for (&value, &slot) in values.iter().zip(slots) {
        let value = from.get(value).to_array();
        to.set(slot, lanes, |lane| value[lane]);
    }
}

impl Runner<'_, '_> {
    pub(super) fn call(
        &mut self,
        at: SegmentId,
        callee: FunctionId,
        arguments: &[Slot],
        next: SegmentId,
        site: SiteId,
    ) -> ExitResult {
        let function = &self.code.functions[callee];
        let caller = *self.strand().top();
        let below = self.strand().frames[caller.depth as usize - 1];
        let (local_start, local_end) = self.claim_stack(function.local_align, function.local_bytes, site)?;
        let end = std::array::from_fn(|file| below.end[file] + function.frame[file]);
        self.warp.push_frame(self.strand, CallFrame { call: at, start: below.end, end, local_start, local_end });

        let outer = self.warp.registers(self.machine, self.strand, caller.depth);
        self.warp.attach(self.machine, self.code, self.strand);
        pass(&outer, arguments, &mut self.machine.registers, &function.parameters, caller.lanes);
        *self.strand().top_mut() = WarpPath { segment: next, waited: 0, ..caller };
        self.strand().paths.push(WarpPath {
            segment: function.entry,
            rejoin: NOWHERE,
            depth: caller.depth + 1,
            ..caller
        });
        Ok(ExitFlow::Switch)
    }

    /// Calls the function that the first lane points to. Lanes that point elsewhere come back here afterwards.
    pub(super) fn call_indirect(
        &mut self,
        at: SegmentId,
        signature: &CallTypes,
        control: &Control,
        next: SegmentId,
        site: SiteId,
    ) -> ExitResult {
        let pointers = self.machine.registers.get(control.operands[0]);
        let active = self.machine.active;
        let pointer = pointers.lane(active.first());
        let alike = active & Lanes::matching(|lane| pointers.lane(lane) == pointer);
        if alike != active {
            return Ok(self.fork([(at, alike), (at, active - alike)], 0, next));
        }
        let mut known = self.machine.grid.kernel.pointed_to.iter();
        match known
            .find(|&&(address, callee)| address == pointer && self.code.functions[callee].signature == *signature)
        {
            Some(&(_, callee)) => self.call(at, callee, &control.operands[1..], next, site),
            None => Err(self.fault(FaultKind::BadFunctionPointer(pointer), site)),
        }
    }

    pub(super) fn return_from_call(&mut self, values: &[Slot]) -> ExitFlow {
        let path = *self.strand().top();
        if path.depth == 1 {
            self.warp.live -= path.lanes;
        } else {
            let call = self.strand().frames[path.depth as usize - 1].call;
            let mut outer = self.warp.registers(self.machine, self.strand, path.depth - 1);
            pass(&self.machine.registers, values, &mut outer, &self.code.control(call).0.results, path.lanes);
        }
        self.strand().paths.pop();
        ExitFlow::Switch
    }

    /// All lanes get the same address, and so the room that the greediest asks for.
    pub(super) fn allocate(&mut self, align: u32, control: &Control, next: SegmentId, site: SiteId) -> ExitResult {
        let sizes = self.machine.registers.words(control.operands[0]);
        let active = self.machine.active;
        let (start, end) =
            self.claim_stack(align, active.into_iter().map(|lane| sizes[lane]).fold(0, u32::max), site)?;
        self.strand().frames.iter_mut().rev().take(1).for_each(|frame| frame.local_end = end);
        self.warp.reserve_local(end);
        self.warp.attach(self.machine, self.code, self.strand);
        self.machine.registers.set(control.results[0], active, |_| start.into());
        Ok(ExitFlow::Goto(next))
    }

    /// The start and end of the next `bytes` of local memory. As on a GPU, the stack limit binds only recursion and
    /// `alloca`: one frame of each function is always provided for.
    fn claim_stack(&mut self, align: u32, bytes: u32, site: SiteId) -> Result<(u32, u32), Box<Fault>> {
        let frames = &self.warp.strands[self.strand].frames;
        let start = u64::from(frames[frames.len() - 1].local_end).next_multiple_of(align.into());
        let end = start + u64::from(bytes);
        let needed = end + CALL_BYTES * frames.len() as u64;
        let allowed =
            u64::from(self.machine.grid.launch.stack_bytes) + u64::from(self.code.functions[Kernel::ENTRY].local_bytes);
        let static_frames =
            || self.code.functions.iter().skip(1).map(|f| u64::from(f.local_bytes + f.local_align) + CALL_BYTES);
        match u32::try_from(end) {
            Ok(end) if needed <= allowed || needed <= allowed + static_frames().sum::<u64>() => Ok((start as u32, end)),
            _ => Err(self.fault(FaultKind::StackOverflow, site)),
        }
    }
}
