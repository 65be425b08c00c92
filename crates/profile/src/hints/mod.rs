//! Advice: which pattern was seen, what to change, and how much modelled time that would save.
//!
//! A message reads "pattern: change". A gain comes from running the time model again without the waste.

mod access;
mod launch;
mod placement;
pub mod transfer;

use std::collections::BTreeMap;

use report::{Hint, Kind, Location};

use crate::launch::{Model, Tally};
use crate::time::Demand;

pub fn for_launch(model: &Model, audience: report::Audience) -> Vec<Hint> {
    let mut adviser = Adviser { model, audience, hints: Vec::new() };
    adviser.uncoalesced();
    adviser.unaligned();
    adviser.bank_conflicts();
    adviser.constant_divergence();
    adviser.atomic_contention();
    adviser.local_arrays();
    adviser.spills();
    adviser.low_occupancy();
    adviser.partial_warp();
    adviser.divergent_branches();
    adviser.reuse_in_shared();
    adviser.shared_no_reuse();
    adviser.redundant_loads();
    adviser.use_constant();
    adviser.zero_copy_reuse();
    adviser.managed_thrash();
    adviser.hints
}

struct Adviser<'a> {
    model: &'a Model<'a>,
    audience: report::Audience,
    hints: Vec<Hint>,
}

impl<'a> Adviser<'a> {
    fn tallies(&self) -> impl Iterator<Item = &'a Tally> + Clone + use<'a> {
        self.model.counter.tallies.iter()
    }

    /// The tallies that pass a test, grouped by source line.
    fn lines(&self, test: impl Fn(&Tally) -> bool) -> Vec<Vec<&'a Tally>> {
        let mut by_line: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for tally in self.tallies().filter(|tally| test(tally)) {
            let Location { file, line, .. } = self.model.location(tally);
            by_line.entry((file, line)).or_default().push(tally);
        }
        by_line.into_values().collect()
    }

    fn demand(&self, tallies: &[&Tally]) -> Demand {
        tallies.iter().map(|tally| self.model.of_tally(tally)).sum()
    }

    /// A hint at the lines of some tallies, in the order given.
    fn advise(&mut self, kind: Kind, tallies: &[&Tally], saved: Demand, message: String) {
        let mut locations: Vec<Location> = Vec::new();
        for place in tallies.iter().map(|tally| self.model.location(tally)) {
            if !locations.iter().any(|known| (&known.file, known.line) == (&place.file, place.line)) {
                locations.push(place);
            }
        }
        self.advise_at(kind, locations, saved, message);
    }

    /// Says nothing of a library's own lines, which the user cannot change.
    fn advise_at(&mut self, kind: Kind, mut locations: Vec<Location>, saved: Demand, message: String) {
        locations.retain(|place| !self.model.counter.setup.plan.table.is_library_file(&place.file));
        if locations.is_empty() {
            return;
        }
        let (kernel, gain_seconds) = (self.model.counter.setup.kernel.clone(), self.model.gain(saved));
        self.hints.push(Hint { kind, message, locations, kernel, count: 1, gain_seconds });
    }

    /// `` `tile` ``, or the given words if the tally's variable has no name.
    fn named(&self, tally: &Tally, otherwise: &str) -> String {
        match self.model.variable(tally) {
            name if name.is_empty() => otherwise.to_owned(),
            name => format!("`{name}`"),
        }
    }
}
