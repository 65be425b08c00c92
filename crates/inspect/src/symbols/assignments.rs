//! Finds a variable's latest value among its registers.
//!
//! Under `-G` each assignment writes a register of its own. A location list names them all, but its ranges follow the
//! text and not the flow of control: after a loop or an `else`, the range in force is that of code which may not have
//! run. So the list serves only to find the *assignments*, and those that can reach an instruction are its candidates.
//! Mostly there is one. Where there are more, the one that a thread ran last holds the value.
//!
//! Where paths meet, each copies its value to a *carrier*, which the code after them copies again. A list names the
//! carrier of whatever is copied from its variable, so that of `c ? x : y` is in the lists of both and holds only one.
//! So a carrier counts only between the meeting and that second copy, where a line may well start. A copy that leaves
//! the value as it was is a *relay*. It saves asking the thread for times, but is passed over where the variable may be
//! unassigned, since it would copy rubbish.
//!
//! nvcc may drop an assignment whose result nothing reads. From `sm_100` on the list has a gap there, and the variable
//! counts as optimised away. For older targets it leaves no trace, so the variable seems to keep the value before.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::code::{FunctionListing, RegisterWrite, ValueOrigin};
use super::description::{DescribedVariable, VariableStorage};
use super::holders::{HolderCandidate, Holders, ValueHolder};

pub enum VariableLocation {
    Memory { symbol: String, offset: u64 },
    Held(Holders),
}

pub struct Assignments<'a> {
    code: &'a FunctionListing,
    variable: &'a DescribedVariable,
    is_bool: bool,
    /// The registers that DWARF names, each with its ranges.
    listed: BTreeMap<&'a str, Vec<Range<usize>>>,
    /// In the order of the code.
    events: Vec<HolderChange>,
}

/// A change of holder.
struct HolderChange {
    /// The first position at which it has happened, and the run in which it does.
    position: usize,
    run: usize,
    holder: ValueHolder,
    /// Whether the holder is a register that is written just then.
    is_write: bool,
    is_relay: bool,
}

/// The events that can be the last before some position.
#[derive(Default)]
struct Reaching<'a> {
    events: Vec<&'a HolderChange>,
    /// Whether a path from the function's start meets none.
    includes_start: bool,
}

impl<'a> Assignments<'a> {
    /// `scope` is the code of the braces that declare the variable.
    pub fn of(
        code: &'a FunctionListing,
        variable: &'a DescribedVariable,
        is_bool: bool,
        scope: &[Range<usize>],
    ) -> Self {
        let mut found = Assignments { code, variable, is_bool, listed: BTreeMap::new(), events: Vec::new() };
        for (range, storage) in found.locations() {
            match storage {
                VariableStorage::Register(register) => found.listed.entry(register).or_default().push(range),
                VariableStorage::Constant(bits) => {
                    found.events.push(found.at(range.start, ValueHolder::Constant(*bits)))
                }
                _ => found.events.push(found.at(range.start, ValueHolder::OptimisedAway)),
            }
        }
        let written: Vec<HolderChange> =
            found.listed.iter().flat_map(|(register, ranges)| found.of_register(register, ranges)).collect();
        found.events.extend(written);
        found.sort();
        // A list also has a gap on a path that never assigns the variable, where there is nothing to lose.
        let mut losses = found.gaps();
        losses.retain(|gap| !found.reaching(gap.position, |event| !event.is_relay).events.is_empty());
        found.events.extend(found.entry_to(scope));
        found.events.extend(losses);
        found.sort();
        found
    }

    fn sort(&mut self) {
        self.events.sort_by_key(|event| (event.run, event.position, !event.is_write));
    }

    /// Whether a register is the variable's at any time.
    pub fn uses(&self, register: &str) -> bool {
        self.events.iter().any(|event| event.holder.register() == Some(register))
            || self.listed.contains_key(register) && self.carries_only_ours(register)
    }

    /// Whether an instruction that writes a register thereby gives the variable a new value.
    pub fn is_assigned_in(&self, register: &str) -> bool {
        self.events.iter().any(|event| event.is_write && !event.is_relay && event.holder.register() == Some(register))
    }

    pub fn home_at(&self, position: usize) -> VariableLocation {
        if let Some(home) = self.memory_at(position) {
            return home;
        }
        let name = self.variable.name.clone();
        let mut reaching = self.reaching(position, |event| !event.is_relay);
        let has_value =
            |event: &&HolderChange| matches!(event.holder, ValueHolder::Register(_) | ValueHolder::Constant(_));
        let is_assigned = !reaching.includes_start && reaching.events.iter().all(has_value);
        if let Some(carrier) = self.carrier_at(position, is_assigned) {
            let candidates = vec![HolderCandidate { holder: ValueHolder::Register(carrier.to_owned()), clock: None }];
            return VariableLocation::Held(Holders { name, candidates, assigned: self.assigned(), may_be_lost: false });
        }
        if is_assigned && reaching.events.len() > 1 {
            let relayed = self.reaching(position, |_| true);
            if relayed.events.len() == 1 {
                reaching = relayed;
            }
        }
        if reaching.events.is_empty() {
            // A parameter has its value before it is loaded, and nvcc never loads one that is assigned before any use.
            if let Some(symbol) = self.variable.argument.and_then(|index| self.code.parameters.get(index)) {
                return VariableLocation::Memory { symbol: symbol.clone(), offset: 0 };
            }
            if self.events.is_empty() || self.variable.is_parameter {
                return VariableLocation::Held(Holders::only(&name, ValueHolder::OptimisedAway));
            }
        }
        let may_be_lost = reaching.includes_start && self.variable.is_parameter;
        let candidates = self.candidates(reaching, position);
        VariableLocation::Held(Holders { name, candidates, assigned: self.assigned(), may_be_lost })
    }

    fn assigned(&self) -> Vec<String> {
        let mut seen = FxHashSet::default();
        let registers = self.events.iter().filter(|it| !it.is_relay).filter_map(|it| it.holder.register());
        registers.filter(|register| seen.insert(*register)).map(str::to_owned).collect()
    }

    /// The carrier, if paths have just met and the variable has yet to be copied from it.
    fn carrier_at(&self, position: usize, may_relay: bool) -> Option<&'a str> {
        let run = self.code.run_at(position);
        let first = self.events.iter().find(|event| event.run == run && event.is_write)?;
        let ValueOrigin::Copy(Some(source)) = &self.code.only_write(first.holder.register()?)?.origin else {
            return None;
        };
        let is_pending = position < first.position && (may_relay || !first.is_relay);
        let is_at_meeting = (self.code.runs()[run].positions.start..first.position).all(|it| self.code.is_copy(it));
        (is_pending && is_at_meeting && self.is_carrier(source)).then_some(source)
    }

    fn locations(&self) -> impl Iterator<Item = (Range<usize>, &'a VariableStorage)> + use<'a> {
        let code = self.code;
        self.variable.locations.iter().filter_map(|location| {
            let range = location.range.as_ref().map_or(Some(0..usize::MAX), |labels| code.between(labels))?;
            Some((range, &location.storage))
        })
    }

    fn memory_at(&self, position: usize) -> Option<VariableLocation> {
        let never_moves = self.variable.locations.len() == 1;
        self.locations().find_map(|(range, storage)| match storage {
            VariableStorage::Memory { symbol, offset } if never_moves || range.contains(&position) => {
                Some(VariableLocation::Memory { symbol: symbol.clone(), offset: *offset })
            }
            _ => None,
        })
    }

    fn at(&self, position: usize, holder: ValueHolder) -> HolderChange {
        HolderChange { position, run: self.code.run_at(position), holder, is_write: false, is_relay: false }
    }

    fn after(&self, write: &RegisterWrite, register: &str) -> HolderChange {
        let event = self.at(write.position, ValueHolder::Register(register.to_owned()));
        HolderChange { position: write.position + 1, is_write: true, ..event }
    }

    fn of_register(&self, register: &str, ranges: &[Range<usize>]) -> Vec<HolderChange> {
        if self.is_carrier(register) {
            return Vec::new();
        }
        let writes = self.code.writes(register);
        let mut events = Vec::new();
        for write in writes.iter().filter(|write| ranges.iter().any(|range| self.is_assignment(write, range))) {
            let truths = self.carried_truths(write).into_iter();
            let unlisted = truths.filter(|(source, _)| !self.listed.contains_key(source));
            events.extend(unlisted.map(|(source, write)| self.after(write, source)));
            let event = HolderChange { is_relay: self.is_relay(write), ..self.after(write, register) };
            events.push(self.comparison(write).unwrap_or(event));
        }
        // After such as `x = y + 0` the variable takes over a register that was written for another.
        let is_assigned = !events.is_empty();
        for range in ranges.iter().filter(|range| !writes.iter().any(|write| self.is_assignment(write, range))) {
            let takeover = self.at(range.start, ValueHolder::Register(register.to_owned()));
            let only_repeats = is_assigned && self.code.runs()[takeover.run].positions.start == range.start;
            if !only_repeats {
                events.push(takeover);
            }
        }
        events
    }

    /// Whether a write lies in a range of its register or leads up to it. nvcc starts some a few instructions late.
    fn is_assignment(&self, write: &RegisterWrite, range: &Range<usize>) -> bool {
        let after = write.position + 1;
        if range.start <= after {
            return after <= range.end;
        }
        let is_on_same_line = self.code.source_at(write.position).line == self.code.source_at(range.start).line;
        let is_in_same_run = self.code.run_at(write.position) == self.code.run_at(range.start);
        let is_at_meeting = (write.position..range.start).all(|position| self.code.is_copy(position));
        is_in_same_run && (is_on_same_line || is_at_meeting || self.is_relay(write))
    }

    fn is_carrier(&self, register: &str) -> bool {
        let writes = self.code.writes(register);
        writes.len() > 1 && writes.iter().all(|write| matches!(write.origin, ValueOrigin::Copy(_)))
    }

    fn carries_only_ours(&self, carrier: &str) -> bool {
        let is_ours = |source: &str| self.listed.contains_key(source) || self.truth(source).is_some();
        let copies_ours =
            |write: &RegisterWrite| matches!(&write.origin, ValueOrigin::Copy(Some(source)) if is_ours(source));
        self.is_carrier(carrier) && self.code.writes(carrier).iter().all(copies_ours)
    }

    fn is_relay(&self, write: &RegisterWrite) -> bool {
        match &write.origin {
            ValueOrigin::Copy(Some(source)) if self.is_carrier(source) => self.carries_only_ours(source),
            ValueOrigin::Copy(Some(source)) => self.listed.contains_key(source.as_str()),
            _ => false,
        }
    }

    /// The write that makes a register a `bool`, if the variable is one too.
    fn truth(&self, register: &str) -> Option<&'a RegisterWrite> {
        self.code.only_write(register).filter(|write| self.is_bool && matches!(write.origin, ValueOrigin::Truth { .. }))
    }

    /// nvcc does not list the result of a comparison that is assigned to a `bool` on one of several paths.
    fn carried_truths(&self, write: &RegisterWrite) -> Vec<(&'a str, &'a RegisterWrite)> {
        let ValueOrigin::Copy(Some(carrier)) = &write.origin else { return Vec::new() };
        let truth = |copy: &'a RegisterWrite| match &copy.origin {
            ValueOrigin::Copy(Some(source)) => Some((source.as_str(), self.truth(source)?)),
            _ => None,
        };
        self.code.writes(carrier).iter().filter(|_| self.is_carrier(carrier)).filter_map(truth).collect()
    }

    /// For a `bool`, nvcc may list the integer that a later line makes of it. The assignment is the comparison.
    fn comparison(&self, write: &RegisterWrite) -> Option<HolderChange> {
        let ValueOrigin::Truth { predicate, is_narrow: false } = &write.origin else { return None };
        Some(self.after(self.code.only_write(predicate).filter(|_| self.is_bool)?, predicate))
    }

    fn gaps(&self) -> Vec<HolderChange> {
        let locations: Vec<_> = self.locations().collect();
        let storage_at = |position| locations.iter().find(|(range, _)| range.contains(&position)).map(|it| it.1);
        let runs = self.code.runs();
        let is_gap = |(range, storage): &&(Range<usize>, &VariableStorage)| {
            let Some(run) = runs.get(self.code.run_at(range.end)).filter(|run| range.end < run.positions.end) else {
                return false;
            };
            let is_explained = if range.end == run.positions.start {
                // A range also ends where paths meet that keep the variable in different places.
                let incoming: Vec<_> =
                    run.predecessors.iter().map(|&it| storage_at(runs[it].positions.end - 1)).collect();
                incoming.iter().any(|it| it.is_none() || *it != incoming[0])
            } else {
                // And where its register is written.
                let writes =
                    if let VariableStorage::Register(register) = storage { self.code.writes(register) } else { &[] };
                writes.iter().any(|write| write.position + 1 == range.end)
            };
            !is_explained && storage_at(range.end).is_none()
        };
        locations.iter().filter(is_gap).map(|(range, _)| self.at(range.end, ValueHolder::OptimisedAway)).collect()
    }

    /// A variable in a loop's body starts each round without a value.
    fn entry_to(&self, scope: &[Range<usize>]) -> Option<HolderChange> {
        let [scope] = scope else { return None };
        let runs = self.code.runs();
        let first = runs.get(self.code.run_at(scope.start))?;
        let is_inside = |&run: &usize| scope.contains(&(runs[run].positions.end - 1));
        let starts_with_loop = first.positions.start == scope.start && first.predecessors.iter().any(is_inside);
        let is_assigned_inside = !self.events.is_empty() && self.events.iter().all(|it| it.position > scope.start);
        let is_new = self.variable.block != 0 && !self.variable.is_parameter;
        (is_new && is_assigned_inside && !starts_with_loop).then(|| self.at(scope.start, ValueHolder::Unassigned))
    }

    fn reaching(&self, position: usize, counts: impl Fn(&HolderChange) -> bool) -> Reaching<'_> {
        let mut reaching = Reaching::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![(self.code.run_at(position), position)];
        while let Some((run, end)) = pending.pop() {
            let earlier = &self.events[..self.events.partition_point(|it| (it.run, it.position) <= (run, end))];
            if let Some(event) = earlier.iter().rev().take_while(|it| it.run == run).find(|it| counts(it)) {
                reaching.events.push(event);
                continue;
            }
            reaching.includes_start |= run == 0;
            let predecessors = self.code.runs().get(run).into_iter().flat_map(|run| &run.predecessors);
            pending.extend(predecessors.filter(|&&it| seen.insert(it)).map(|&it| (it, usize::MAX)));
        }
        reaching.events.sort_by_key(|event| event.position);
        reaching
    }

    fn candidates(&self, reaching: Reaching<'_>, position: usize) -> Vec<HolderCandidate> {
        let mut events = reaching.events;
        // Outside loops, a register that has not been written says as much, and needs no clock.
        let is_needless = |event: &HolderChange| event.holder == ValueHolder::Unassigned && !self.is_in_loop(event.run);
        let may_be_unassigned = reaching.includes_start || events.iter().any(|event| is_needless(event));
        events.retain(|event| !is_needless(event));
        let Some(first) = events.first() else {
            return vec![HolderCandidate { holder: ValueHolder::Unassigned, clock: None }];
        };
        if events.iter().all(|event| event.holder == first.holder && (event.is_write || !may_be_unassigned)) {
            return vec![HolderCandidate { holder: first.holder.clone(), clock: None }];
        }
        let candidate = |event: &&HolderChange| HolderCandidate {
            holder: event.holder.clone(),
            clock: self.clock(event, position),
        };
        let mut candidates: Vec<HolderCandidate> = events.iter().map(candidate).collect();
        candidates.retain(|it| it.holder != ValueHolder::Unassigned || it.clock.is_some());
        if let [only] = &candidates[..]
            && !events.iter().any(|event| event.is_write)
        {
            // A sole candidate would be taken without a look at its clock.
            candidates.insert(0, HolderCandidate { holder: ValueHolder::Unassigned, clock: only.clock.clone() });
        }
        candidates
    }

    fn is_in_loop(&self, run: usize) -> bool {
        let mut seen = FxHashSet::default();
        let mut pending = vec![run];
        while let Some(next) = pending.pop() {
            pending.extend(self.code.runs()[next].predecessors.iter().filter(|&&it| seen.insert(it)));
        }
        seen.contains(&run)
    }

    /// For an event that writes nothing, any register of its run will do that the thread cannot have written since.
    fn clock(&self, event: &HolderChange, position: usize) -> Option<String> {
        if event.is_write {
            return event.holder.register().map(str::to_owned);
        }
        let mut run = self.code.runs().get(event.run)?.positions.clone();
        if run.contains(&position) && position < event.position {
            run.start = position;
        }
        run.find_map(|position| self.code.own_result(position)).map(str::to_owned)
    }
}
