//! Translates a listing to one LLVM function that follows [`engine::native::NativeEntry`].
//!
//! A varying value is a vector of 32 lanes, which LLVM cuts to the CPU's width. One with a [`LaneShape`] is a scalar for
//! each row. Between segments all values are in memory. That costs little, since four live vectors would already fill
//! AVX2's registers, and it lets the function be entered and left at any segment.
//!
//! [`LaneShape`]: crate::analysis::LaneShape

mod ahead;
mod arith;
mod collective;
mod control;
mod directed;
mod dispatch;
mod doubles;
mod floats;
mod followers;
mod hook;
mod likely;
mod memory;
mod operand;
mod paths;
mod real;
mod registers;
mod runs;
mod text;
mod trace;
mod values;

use std::mem::offset_of;

use engine::native::{Guards, Listing, NativeHost, Ramps, Segment, SegmentId, StepSource, layout, stop};
use ir::{FunctionId, IndexVec, Instruction, Op, Value};
use memory::GuardTable;
use registers::{HeldValue, RampTable};
use rustc_hash::FxHashMap;
use text::{Text, Ty, Val};

use crate::analysis::{SegmentContents, SegmentFlow, ValueFacts};

/// The name of the function.
pub const ENTRY: &str = "run";

pub struct Translation {
    pub text: String,
    pub ramps: Ramps,
    pub guards: Guards,
    pub needs_all_lanes: Vec<bool>,
}

pub fn translate(listing: &Listing) -> Translation {
    let facts: IndexVec<FunctionId, ValueFacts> =
        listing.kernel().functions.indices().map(|id| ValueFacts::of(listing, id)).collect();
    let flows = SegmentFlow::of(listing);
    let mut text = Text::default();
    let mut ramps = RampTable::default();
    let mut guards = GuardTable::default();
    for ((id, segment), flow) in (0..).zip(listing.segments()).zip(&flows) {
        let translator = Translator {
            text: &mut text,
            ramps: &mut ramps,
            guards: &mut guards,
            listing,
            facts: &facts[segment.function],
            flow,
            id,
            segment,
            contents: SegmentContents::of(listing, segment),
            active: Val::constant(Ty::I32, u64::MAX),
            step: 0,
            held: Vec::new(),
            ahead: FxHashMap::default(),
            last_use: FxHashMap::default(),
            likely: FxHashMap::default(),
            families: FxHashMap::default(),
        };
        translator.translate();
    }
    let prologue = followers::BlockPrologue::of(listing, &facts);
    dispatch::shared_blocks(&mut text, listing, &flows, ramps.heads(), prologue.as_ref());
    Translation {
        text: text.into_function(ENTRY),
        ramps: ramps.finish(),
        guards: guards.finish(),
        needs_all_lanes: flows.iter().map(|flow| !flow.may_be_partial).collect(),
    }
}

/// Translates one segment.
struct Translator<'a> {
    text: &'a mut Text,
    ramps: &'a mut RampTable,
    guards: &'a mut GuardTable,
    listing: &'a Listing,
    facts: &'a ValueFacts,
    flow: &'a SegmentFlow,
    id: SegmentId,
    segment: &'a Segment,
    contents: SegmentContents<'a>,
    /// The active lanes, as bits.
    active: Val,
    /// The step that is being translated.
    step: u32,
    /// The values that it has computed and still needs, in order.
    held: Vec<HeldValue>,
    /// Those that it has computed before their steps.
    ahead: FxHashMap<Value, HeldValue>,
    last_use: FxHashMap<Value, u32>,
    likely: FxHashMap<Value, likely::Likely>,
    families: FxHashMap<memory::AccessFamily, memory::FamilyMembers>,
}

impl<'a> Translator<'a> {
    fn translate(mut self) {
        self.find_last_uses();
        self.note_live_ramps();
        self.contents.instructions().for_each(|(step, instruction)| self.enrol(step, instruction));
        self.begin();
        self.make_room_for_records();
        self.compute_ahead();
        for (step, &source) in (0..).zip(&self.segment.sources) {
            self.advance(step);
            match source {
                StepSource::Instruction(block, position) => {
                    self.instruction(&self.contents.function.blocks[block].instructions[position])
                }
                StepSource::Event(None) => self.interpret(&[]),
                StepSource::Event(Some(_)) => self.interpret(self.contents.exit_operands()),
                StepSource::Record => self.record_alone(),
                StepSource::Copy { .. } => {}
            }
        }
        self.advance(self.segment.sources.len() as u32);
        self.pass_arguments();
        self.exit();
    }

    fn instruction(&mut self, instruction: &'a Instruction) {
        if let Some(value) = self.value(instruction).or_else(|| self.fma_rounded_down(instruction)) {
            self.write(instruction.results[0], value);
        } else if let Op::Hook { guards: guards @ 1.., .. } = instruction.op {
            self.guarded_hook(instruction, guards.into());
        } else if self.access(instruction).is_none() {
            self.interpret(&instruction.operands);
            if matches!(instruction.op, Op::Service(service) if service.frees()) {
                self.forget_locations();
            }
        }
    }

    fn is_announced(&self) -> bool {
        self.listing.is_announced(self.segment.function)
    }

    /// Leaves this step to the interpreter.
    fn interpret(&mut self, operands: &[Value]) {
        self.put_in_slots(operands);
        let faulted = self.help(offset_of!(NativeHost, step));
        self.text.unless(&faulted, true, |text| text.jump(dispatch::FAULT));
    }

    /// Calls a function of the [`NativeHost`], and gives whether it failed.
    fn help(&mut self, field: usize) -> Val {
        self.text.publish();
        let function = self.text.load(Ty::PTR, "%host", field).name;
        let call = format_args!("call i32 {function}(ptr %machine, ptr %host, i32 {}, i32 {})", self.id, self.step);
        let outcome = self.text.value(Ty::I32, call);
        self.text.compare_constant("ne", &outcome, 0)
    }

    /// Unless all conditions hold, the interpreter does this step and the rest of the segment.
    fn require(&mut self, conditions: Vec<Val>) {
        let Some(all) = self.text.all(conditions) else { return };
        let usual = self.text.begin_rare(&all, false);
        self.leave(stop::RESUME + self.step);
        self.text.label(&usual);
    }

    /// Returns to the interpreter, before the step that is being translated.
    fn leave(&mut self, reason: u32) {
        self.expose();
        self.text.stop(reason, self.id);
    }

    /// The active lanes, unless they are known to be all 32.
    fn partial_lanes(&self) -> Option<Val> {
        self.flow.may_be_partial.then(|| self.active.clone())
    }

    fn is_whole(&mut self) -> Val {
        self.text.compare_constant("eq", &self.active, u64::MAX)
    }

    /// Writes one side path for each answer to `condition`, and gives the values of the one that ran.
    /// With `is_likely`, it mostly holds.
    fn either(
        &mut self,
        condition: &Val,
        is_likely: bool,
        mut side: impl FnMut(&mut Self, bool) -> Vec<Val>,
    ) -> Vec<Val> {
        let [yes, no, after] = [(); 3].map(|()| self.text.fresh_label());
        self.text.weighted_branch(condition, &yes, &no, is_likely);
        let sides = [(yes, true), (no, false)].map(|(label, holds)| {
            self.text.label(&label);
            let values = side(self, holds);
            self.text.jump(&after);
            (self.text.current_label(), values)
        });
        self.text.merge(&after, sides)
    }

    fn note_effects(&mut self, amount: &Val) {
        let count = self.text.load(Ty::I64, "%machine", layout::EFFECTS);
        let raised = self.text.binary("add", &count, amount);
        self.text.store(&raised, "%machine", layout::EFFECTS);
    }
}
