//! Vectors on the stack, where a loop can reach their lanes.

use engine::WARP;

use super::{PointerName, Text, Ty, Val};
use crate::codegen::operand::JitOperand;

pub const BUFFER_BYTES: usize = 8 * WARP;

/// It lasts until the end of the segment.
#[derive(Clone)]
pub struct StackBuffer {
    pub start: PointerName,
    element: Ty,
}

pub enum LaneReader {
    Uniform(Val),
    Varying(StackBuffer),
}

impl Text {
    pub fn buffer(&mut self, element: Ty) -> StackBuffer {
        self.buffers_in_use += 1;
        self.buffers = self.buffers.max(self.buffers_in_use);
        StackBuffer { start: format!("%buffer{}", self.buffers_in_use - 1), element }
    }

    pub fn free_buffers(&mut self) {
        self.buffers_in_use = 0;
    }

    pub fn spill(&mut self, lanes: &Val) -> StackBuffer {
        let buffer = self.buffer(lanes.ty.times(1));
        self.store(lanes, &buffer.start, 0);
        buffer
    }

    pub fn lane_reader(&mut self, operand: &JitOperand) -> LaneReader {
        if let Some(value) = operand.as_uniform() {
            return LaneReader::Uniform(value.clone());
        }
        let lanes = operand.lanes(self);
        LaneReader::Varying(self.spill(&lanes))
    }
}

impl StackBuffer {
    fn offset(&self, text: &mut Text, lane: &Val) -> String {
        let lane = text.resize(lane, 64);
        text.with_constant("mul", &lane, u64::from(self.element.bits / 8)).name
    }

    pub fn read(&self, text: &mut Text, lane: &Val) -> Val {
        let offset = self.offset(text, lane);
        text.load(self.element, &self.start, offset)
    }

    pub fn read_all(&self, text: &mut Text) -> Val {
        text.load(self.element.times(WARP), &self.start, 0)
    }

    /// `value` may be a vector, for the lanes from `lane` on.
    pub fn write(&self, text: &mut Text, lane: &Val, value: &Val) {
        let offset = self.offset(text, lane);
        let place = text.offset(&self.start, offset);
        // `volatile` keeps LLVM from storing it in halves, for which a load of the whole would have to wait.
        text.line(format_args!("store volatile {value}, ptr {place}"));
    }
}

impl LaneReader {
    pub fn read(&self, text: &mut Text, lane: &Val) -> Val {
        match self {
            LaneReader::Uniform(value) => value.clone(),
            LaneReader::Varying(buffer) => buffer.read(text, lane),
        }
    }
}
