//! Translates a listing to one LLVM function that follows [`engine::native::Entry`].
//!
//! A varying value is a vector of 32 lanes, which LLVM cuts to the CPU's width, and a uniform one is a scalar. Between
//! segments all values are in the interpreter's slots. That costs little, since four live values would already fill
//! AVX2's registers, and it lets the function be entered and left at any segment.

mod access;
mod arith;
mod exits;
mod facts;
mod registers;
mod sparing;
mod text;

use std::mem::offset_of;

use engine::WARP;
use engine::native::{self, Exit, File, Form, Host, Listing, SegmentId, Slot, Source, layout, stop};
use facts::Facts;
use ir::{Function, FunctionId, IndexVec, Instruction, Op, Special, Stride};
use rustc_hash::{FxHashMap, FxHashSet};
use text::{Text, Ty, Val};

/// The name of the function.
pub const ENTRY: &str = "run";

pub fn translate(listing: &Listing) -> String {
    let functions = &listing.kernel().functions;
    let facts: IndexVec<FunctionId, Facts> = (functions.iter_enumerated())
        .map(|(id, function)| Facts::of(function, listing.warp_shape().row(), |v| listing.slot(id, v).is_uniform()))
        .collect();
    let rejoin_of =
        |segment: &native::Segment| if let Exit::Fork { rejoin, .. } = segment.exit { Some(rejoin) } else { None };
    let mut rejoins: FxHashSet<SegmentId> = listing.segments().iter().filter_map(rejoin_of).collect();
    // Lanes that call different functions through one pointer rejoin after the call.
    rejoins.extend(listing.segments().iter().filter_map(|segment| match &segment.exit {
        Exit::Then(control, next) if matches!(control.kind, native::ControlKind::CallIndirect(_)) => Some(*next),
        _ => None,
    }));

    let mut text = Text::default();
    prologue(&mut text, listing.segments().len());
    for ((id, segment), spared) in (0..).zip(listing.segments()).zip(sparing::spared_slots(listing)) {
        let (function, facts, (held, families)) =
            (&functions[segment.function], &facts[segment.function], Default::default());
        let mut translator =
            Segment { text: &mut text, listing, function, facts, id, segment, spared, step: 0, held, families };
        translator.gate(rejoins.contains(&id));
        translator.body();
    }
    let (declarations, body): (String, _) = (text.declarations.into_iter().collect(), text.body);
    format!(
        "{declarations}\
         define i64 @{ENTRY}(ptr %machine, ptr %host, i32 %start, i32 %rejoin, i32 %active, i32 %is_partial) #0 {{\n{body}}}\n\
         attributes #0 = {{ nounwind \"min-legal-vector-width\"=\"512\" \"prefer-vector-width\"=\"512\" }}\n\
         !0 = !{{!\"branch_weights\", i32 1000, i32 1}}\n"
    )
}

fn prologue(text: &mut Text, segments: usize) {
    use File::*;
    let files = [Scalars, Masks, Words, Doubles, Scratch, Invariant]
        .map(|file| (format!("file{}", file as u8), layout::file(file)));
    let of_host =
        [("lane_words".to_owned(), offset_of!(Host, lane_words)), ("step".to_owned(), offset_of!(Host, step))];
    for (owner, (name, offset)) in
        files.map(|field| ("%machine", field)).into_iter().chain(of_host.map(|field| ("%host", field)))
    {
        let field = text.offset(owner, offset);
        text.line(format_args!("%{name} = load ptr, ptr {field}"));
    }
    text.line(format_args!("%partial = icmp ne i32 %is_partial, 0"));
    let cases: String = (0..segments).map(|id| format!(" i32 {id}, label %s{id}")).collect();
    text.line(format_args!("switch i32 %start, label %nowhere [{cases} ]"));
    text.label("nowhere");
    text.line(format_args!("unreachable"));
    text.label("fault");
    text.line(format_args!("ret i64 {}", u64::from(stop::FAULT) << 32));
}

/// The label through which a segment is reached from another.
fn gate(segment: SegmentId) -> String {
    format!("g{segment}")
}

/// Translates one segment.
struct Segment<'a> {
    text: &'a mut Text,
    listing: &'a Listing,
    function: &'a Function,
    facts: &'a Facts,
    id: SegmentId,
    segment: &'a native::Segment,
    spared: sparing::SlotSet,
    /// The step that is being translated.
    step: u32,
    held: Vec<registers::Held>,
    families: FxHashMap<access::Family, access::Members>,
}

impl<'a> Segment<'a> {
    fn gate(&mut self, is_rejoin_point: bool) {
        self.text.label(&gate(self.id));
        if is_rejoin_point {
            let goes_on = self.text.compare_constant("ne", &Val::named(Ty::I32, "%rejoin"), self.id.into());
            self.leave_unless(&goes_on, stop::REJOINED);
        }
        if self.segment.is_loop_head {
            let [executed, limit] =
                [layout::EXECUTED, layout::LOOP_LIMIT].map(|field| self.text.load(Ty::I64, "%machine", field));
            let goes_on = self.text.compare("ult", &executed, &limit);
            self.leave_unless(&goes_on, stop::LOOP_HEAD);
        }
        self.text.jump(&format!("s{}", self.id));
    }

    fn body(&mut self) {
        self.text.label(&format!("s{}", self.id));
        self.raise(layout::EXECUTED, self.segment.cost.into());
        let sources = &self.segment.sources;
        for &source in sources {
            if let Source::Instruction(block, position) = source {
                self.enrol(&self.function.blocks[block].instructions[position]);
            }
        }
        for (step, &source) in (0..).zip(sources) {
            self.step = step;
            match source {
                Source::Instruction(block, position) => {
                    self.instruction(&self.function.blocks[block].instructions[position])
                }
                Source::Copy { to, from } => {
                    let bits = match to.form {
                        Form::Pred => 1,
                        Form::B32 => 32,
                        Form::Uniform | Form::B64 => 64,
                    };
                    let value = self.read_slot(from, bits);
                    self.write_slot(to, value);
                }
                Source::Event(slot) => self.interpret(slot.into_iter().collect(), Vec::new()),
            }
        }
        self.exit();
    }

    fn instruction(&mut self, instruction: &'a Instruction) {
        if let Some(value) = self.value(instruction) {
            self.write(instruction.results[0], value);
        } else if self.access(instruction).is_none() {
            let [operands, results] =
                [&instruction.operands, &instruction.results].map(|all| all.iter().map(|&v| self.slot(v)).collect());
            self.interpret(operands, results);
        }
    }

    /// The result of an operation that only computes one.
    fn value(&mut self, instruction: &Instruction) -> Option<Val> {
        let Instruction { op, operands, results, .. } = instruction;
        match *op {
            Op::Arith(op) => {
                let (facts, constant) = (self.facts, operands.get(1).and_then(|&second| self.facts.constant(second)));
                let (operands, shows_nan_bits) =
                    (self.read_alike(operands), &|format| facts.shows_nan_bits(results[0], format));
                arith::Operation { text: self.text, operands, constant, shows_nan_bits }.translate(op)
            }
            Op::Index(stride) => {
                let operands = self.read_alike(operands);
                Some(self.index(&operands[0], &operands[1], stride))
            }
            Op::Special(Special::ThreadIndex(axis)) => {
                let lanes = if self.slot(results[0]).is_uniform() { 1 } else { WARP };
                let indices = self.text.load_pointer("%machine", layout::THREAD_INDICES);
                Some(self.text.load(Ty::I32.times(lanes), &indices, axis as usize * 4 * WARP))
            }
            Op::Special(Special::Lane) => Some(Val::constants(Ty::I32.times(WARP), |lane| lane as u64)),
            Op::ActiveMask => Some(registers::active()),
            _ => None,
        }
    }

    /// All as scalars if they are, else all as vectors.
    fn read_alike(&mut self, operands: &[ir::Value]) -> Vec<Val> {
        let values: Vec<Val> = operands.iter().map(|&operand| self.read(operand)).collect();
        let lanes = values.iter().map(|value| value.ty.lanes).fold(1, usize::max);
        values.iter().map(|value| self.text.splat(value, lanes)).collect()
    }

    fn index(&mut self, base: &Val, index: &Val, stride: Stride) -> Val {
        let wide = self.text.cast(if stride.signed { "sext" } else { "zext" }, index, base.ty);
        let distance = self.text.with_constant("mul", &wide, stride.bytes.into());
        self.text.binary("add", base, &distance)
    }

    /// Leaves this step to the interpreter.
    fn interpret(&mut self, operands: Vec<Slot>, results: Vec<Slot>) {
        self.flush(|slot| operands.contains(&slot));
        self.call_step(Vec::new());
        results.into_iter().for_each(|slot| self.forget(slot));
    }

    /// The same on a side path, for a step without results.
    fn call_step(&mut self, operands: Vec<Slot>) {
        self.expose(|slot| operands.contains(&slot));
        let call = format_args!("call i32 %step(ptr %machine, ptr %host, i32 {}, i32 {})", self.id, self.step);
        let faulted = self.text.value(Ty::I32, call);
        let is_fine = self.text.compare_constant("eq", &faulted, 0);
        let fine = self.text.unless(&is_fine);
        self.text.jump("fault");
        self.text.label(&fine);
    }

    /// Unless all conditions hold, the interpreter does this step and the rest of the segment.
    fn require(&mut self, conditions: Vec<Val>) {
        let Some(all) = conditions.into_iter().reduce(|a, b| self.text.binary("and", &a, &b)) else { return };
        let usual = self.text.unless(&all);
        self.expose(|_| true);
        self.leave(stop::RESUME + self.step);
        self.text.label(&usual);
    }

    /// Writes one side path for each answer to `condition`, and goes on after both.
    fn either(&mut self, condition: &Val, mut side: impl FnMut(&mut Self, bool)) {
        let [yes, no, after] = [(); 3].map(|()| self.text.fresh_label());
        self.text.branch(condition, &yes, &no);
        for (label, holds) in [(no, false), (yes, true)] {
            self.text.label(&label);
            side(self, holds);
            self.text.jump(&after);
        }
        self.text.label(&after);
    }

    fn raise(&mut self, counter: usize, amount: u64) {
        let count = self.text.load(Ty::I64, "%machine", counter);
        let raised = self.text.with_constant("add", &count, amount);
        self.text.store(&raised, "%machine", counter);
    }

    fn leave(&mut self, reason: u32) {
        self.text.line(format_args!("ret i64 {}", u64::from(reason) << 32 | u64::from(self.id)));
    }

    fn leave_unless(&mut self, condition: &Val, reason: u32) {
        let usual = self.text.unless(condition);
        self.leave(reason);
        self.text.label(&usual);
    }
}
