//! Marks for the results of one operation on floats, lane by lane.

use engine::{At, Operand, WARP};

use super::marks::{ByteMarks, NonFiniteMarks, NonFiniteShadow};
use super::operation::FloatOperation;
use super::products::OperandRange;
use super::rules::{FloatStep, LaneOperand, top_byte};

/// One warp's, which has been computed.
pub struct Computation<'a> {
    pub at: &'a At,
    pub operation: FloatOperation,
    pub operands: OperandRange<'a>,
    pub result: Operand<'a>,
}

/// All that decides the mark of a NaN that is only passed on.
#[derive(Clone, Copy, PartialEq, Eq)]
struct PassedNan {
    /// Of the operands that are NaNs.
    shadows: [Option<NonFiniteShadow>; 3],
    result: u64,
}

impl Computation<'_> {
    /// Once NaNs have spread, most lanes are like the one before.
    pub fn judge(&self, marks: &mut NonFiniteMarks, answers: &mut [NonFiniteShadow; WARP]) {
        let mut last = None;
        for lane in self.at.lanes {
            let passed = self.passed_nan(lane);
            answers[lane] = match last {
                Some((earlier, answer)) if Some(earlier) == passed => answer,
                _ => self.judge_lane(marks, lane),
            };
            last = passed.map(|passed| (passed, answers[lane]));
        }
    }

    fn passed_nan(&self, lane: usize) -> Option<PassedNan> {
        let OperandRange { shadows, values } = self.operands;
        let number = self.operation.operands();
        let result = self.result.lane(lane);
        let mut passed = PassedNan { shadows: [None; 3], result };
        for ((passed, shadow), value) in passed.shadows.iter_mut().zip(shadows).zip(values) {
            *passed = number.decode(value.lane(lane)).is_nan().then(|| shadow.lane(lane) as NonFiniteShadow);
        }
        (passed.shadows != [None; 3] && self.operation.format().decode(result).is_nan()).then_some(passed)
    }

    fn judge_lane(&self, marks: &mut NonFiniteMarks, lane: usize) -> NonFiniteShadow {
        let Computation { at, operation, operands: OperandRange { shadows, values }, result } = *self;
        let mut terms = [LaneOperand::default(); 3];
        for ((term, shadow), value) in terms.iter_mut().zip(shadows).zip(values) {
            let bytes = marks.bytes(shadow.lane(lane) as NonFiniteShadow);
            *term = LaneOperand::read(marks, operation.operands(), (value.lane(lane), &bytes), 0);
        }
        let step = FloatStep { site: at.user_site, thread: at.thread(lane), operation, result: result.lane(lane) };
        let mut bytes = ByteMarks::default();
        bytes[top_byte(operation.format())] = step.judge(marks, &terms[..values.len()]);
        marks.shadow(bytes)
    }
}
