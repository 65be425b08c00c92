//! The cheap test that every run of a kernel carries: a hook for the lanes in which a [suspect](super::suspects) value
//! is not finite, where it is stored to global memory or divided by. A false alarm costs only time.
//!
//! What is loaded from on-chip memory has no format. If a kernel puts only one there, every such load is suspect in it.
//! Otherwise values are tested on their way there, as they are where a bulk copy may take them to global memory.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use engine::KernelEvent;
use ir::analysis::{Cfg, Fact};
use ir::passes::Emitter;
use ir::{Arith, BlockId, Function, HookId, Instruction, Op, SiteId, Sites, Space, Value};

use super::formats::{self, Formats};
use super::operation;
use super::patterns::Patterns;
use super::suspects::{self, Suspects};

/// No pass that numbers its hooks gets this far.
const HOOK: HookId = HookId::from_raw_unchecked(u32::MAX);
/// How many choices between a mask and a value are looked through.
const DEEPEST_MASK: u32 = 4;

/// Whether a launch's watch has seen anything.
#[derive(Default)]
pub struct NonFiniteAlarm(AtomicBool);

impl NonFiniteAlarm {
    /// Says whether the event is the watch's, and so nobody else's.
    #[inline]
    pub fn hears(&self, event: &KernelEvent<'_, '_>) -> bool {
        let is_watch = matches!(*event, KernelEvent::Hook { id: HOOK, .. });
        if is_watch && !self.has_rung() {
            self.0.store(true, Relaxed);
        }
        is_watch
    }

    pub fn has_rung(&self) -> bool {
        self.0.load(Relaxed)
    }
}

/// Where to test what: by a block, and the position of the instruction that follows.
type Tests = BTreeMap<(BlockId, usize), Vec<(Value, Formats)>>;

/// The tests for each function of a kernel.
pub struct NonFiniteWatch(Vec<Tests>);

impl NonFiniteWatch {
    /// None if there is nothing to test.
    pub fn plan(code: &ir::Kernel) -> Option<NonFiniteWatch> {
        let ops = || code.functions.iter().flat_map(Function::instructions).map(|instruction| &instruction.op);
        let mut planners: Vec<_> = code.functions.iter().map(|function| Planner::new(function, &code.sites)).collect();
        let put_aside =
            |planners: &[Planner<'_>]| planners.iter().map(Planner::put_aside).fold(Formats::NONE, Fact::either);
        let aside = put_aside(&planners);
        let copies_out = ops().any(|op| matches!(op, Op::Bulk(bulk) if bulk.route.writes_global()));
        let mut follows = aside.len() == 1 && !copies_out;
        if follows {
            planners.iter_mut().for_each(|planner| planner.suppose(aside));
            follows = put_aside(&planners) == aside;
        }
        if !follows && !aside.is_empty() {
            // No test sees what an atomic leaves.
            let sums =
                code.functions.iter().flat_map(Function::instructions).filter_map(suspects::sum_on_chip).collect();
            planners.iter_mut().for_each(|planner| planner.suppose(sums));
        }
        let tests: Vec<_> = planners.into_iter().map(|planner| planner.tests(follows)).collect();
        tests.iter().any(|tests| !tests.is_empty()).then_some(NonFiniteWatch(tests))
    }

    /// To the code that it was planned for.
    pub fn add_to(self, code: &mut ir::Kernel) {
        for (function, tests) in code.functions.iter_mut().zip(self.0) {
            // From the last, so that positions hold.
            for ((id, position), values) in tests.into_iter().rev() {
                let block = &mut function.blocks[id];
                let site = block.instructions.get(position).map_or(block.terminator_site, |next| next.site);
                let mut added = Vec::new();
                emit(&mut Emitter { types: &mut function.types, instructions: &mut added, site }, &values);
                block.instructions.splice(position..position, added);
            }
        }
    }
}

fn emit(code: &mut Emitter<'_>, values: &[(Value, Formats)]) {
    let mut tests = Vec::new();
    for &(value, formats) in values {
        tests.extend(formats.iter().map(|format| formats::emit_test(code, value, format)));
    }
    let guard = formats::emit_any(code, &tests);
    code.instructions.push(Instruction::new(Op::Hook { id: HOOK, guards: 1 }, &[guard], &[], code.site));
}

struct Planner<'a> {
    function: &'a Function,
    sites: &'a Sites,
    cfg: Cfg,
    patterns: Patterns<'a>,
    suspects: Suspects,
    tests: Tests,
}

impl<'a> Planner<'a> {
    fn new(function: &'a Function, sites: &'a Sites) -> Planner<'a> {
        let cfg = Cfg::of(function);
        let patterns = Patterns::of(function);
        let suspects = suspects::of(function, &cfg, &patterns, Formats::NONE);
        Planner { function, sites, cfg, patterns, suspects, tests: Tests::new() }
    }

    fn suppose(&mut self, aside: Formats) {
        self.suspects = suspects::of(self.function, &self.cfg, &self.patterns, aside);
    }

    fn put_aside(&self) -> Formats {
        suspects::put_aside(self.function, &self.suspects)
    }

    /// If it `follows` values that are put aside, they need no test on their way there.
    fn tests(mut self, follows: bool) -> Tests {
        for (id, block) in self.function.blocks.iter_enumerated() {
            for (position, instruction) in block.instructions.iter().enumerate() {
                let aside = if follows { &[] } else { suspects::values_put_aside(instruction) };
                for &value in stored_or_divided_by(instruction).iter().chain(aside) {
                    self.test(value, (id, position), DEEPEST_MASK);
                }
            }
            for &value in suspects::values_returned(&block.terminator).iter().filter(|_| !follows) {
                self.test(value, (id, block.instructions.len()), DEEPEST_MASK);
            }
        }
        self.tests
    }

    /// Of `is_masked ? -inf : x`, only `x` is tested.
    fn test(&mut self, value: Value, place: (BlockId, usize), depth: u32) {
        let formats = self.suspects[value];
        if formats.is_empty() {
            return;
        }
        let choices = self.choices(value, place);
        if depth > 0 && choices.iter().any(|choice| self.is_mask(choice, formats)) {
            choices.into_iter().for_each(|choice| self.test(choice.value, choice.place, depth - 1));
        } else {
            self.tests.entry(place).or_default().push((value, formats));
        }
    }

    /// What a value may be, unless a loop carries it. It is used at `place`.
    fn choices(&self, value: Value, place: (BlockId, usize)) -> Vec<WatchedValue> {
        let Some(definition) = self.patterns.definition(value) else {
            let arguments = self.patterns.arguments(value);
            let at_end = |&(id, value): &(BlockId, Value)| {
                let block = &self.function.blocks[id];
                let may_loop = block.terminator.successors().any(|target| self.cfg.goes_back(id, target));
                (!may_loop).then_some(WatchedValue {
                    value,
                    place: (id, block.instructions.len()),
                    site: block.terminator_site,
                })
            };
            return arguments.iter().map(at_end).collect::<Option<_>>().unwrap_or_default();
        };
        if !matches!(definition.op, Op::Arith(Arith::Select(_))) || self.patterns.logarithm(definition).is_some() {
            return Vec::new();
        }
        definition.operands[1..].iter().map(|&value| WatchedValue { value, place, site: definition.site }).collect()
    }

    /// A mathematical routine chooses such constants too, but it has no source lines.
    fn is_mask(&self, choice: &WatchedValue, formats: Formats) -> bool {
        let is_non_finite = |bits| formats.iter().any(|format| !format.decode(bits).is_finite());
        self.sites[choice.site].place.is_some() && self.patterns.constant(choice.value).is_some_and(is_non_finite)
    }
}

struct WatchedValue {
    value: Value,
    /// Where it can be tested.
    place: (BlockId, usize),
    /// Of what chooses it.
    site: SiteId,
}

fn stored_or_divided_by(instruction: &Instruction) -> &[Value] {
    let operands = instruction.own_operands();
    match instruction.op {
        Op::Store(access) | Op::Atomic(_, access) if matches!(access.space, Space::Global | Space::Generic) => {
            &operands[access.address_operands()..]
        }
        Op::Arith(op) => operation::divisor(op).map_or(&[], |position| &operands[position..=position]),
        _ => &[],
    }
}
