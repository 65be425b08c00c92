//! One thread from its start to its end: each line that it visits, with what it sets there.

use engine::{AccessKind, Lanes};
use ir::HookId;
use ir::probes::ProbeKind;
use report::text::table;

use crate::examination::Examination;
use crate::replay::{Happening, ReplayEnding, stop_if};
use crate::view::{Now, lane_of};
use crate::{DebugResult, names};

const MOST_VISITS: usize = 2000;
const MOST_VALUES_A_VISIT: usize = 16;

struct LineTracer {
    lane: usize,
    visits: Vec<LineVisit>,
    /// The accesses of the instruction under way: generic address, size, and whether it is a load.
    accesses: Vec<(u64, u32, bool)>,
    /// A function's parameters are set before its first line.
    waiting: Vec<(String, String)>,
}

struct LineVisit {
    probe: HookId,
    depth: usize,
    /// By name.
    values: Vec<(String, String)>,
}

impl Examination {
    pub fn trace(&mut self) -> DebugResult<String> {
        let thread = self.thread;
        let mut tracer =
            LineTracer { lane: lane_of(thread), visits: Vec::new(), accesses: Vec::new(), waiting: Vec::new() };
        let ending = self.replay.detail(self.cluster(), &mut |now, happening| {
            if now.has(thread, now.lanes) {
                tracer.hear(now, happening);
            }
            stop_if(tracer.visits.len() > MOST_VISITS)
        });
        let row = |visit: &LineVisit| {
            let values: Vec<_> = visit.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
            let indent = "  ".repeat(visit.depth.saturating_sub(1));
            vec![format!("{indent}{}", self.subject().code.place(visit.probe)), values.join(", ")]
        };
        let rows: Vec<_> = tracer.visits.iter().take(MOST_VISITS).map(row).collect();
        let last_words = match ending {
            ReplayEnding::Next(_) => String::new(),
            ReplayEnding::Stopped => {
                format!("These are its first {MOST_VISITS} lines. A watchpoint finds a later one.\n")
            }
            other => other.obstacle() + "\n",
        };
        Ok(format!("Trace of {}\n{}{last_words}", self.subject().describe(thread), table("  ", "<<", &rows)))
    }
}

impl LineTracer {
    fn hear(&mut self, now: &Now<'_>, happening: &Happening<'_>) {
        let &Happening::Probe(id, progress) = happening else {
            return happening.each_touch(Lanes::only(self.lane), |touch| {
                let bytes = (touch.addresses.end - touch.addresses.start) as u32;
                self.accesses.push((touch.addresses.start, bytes, touch.kind == AccessKind::Load));
            });
        };
        let depth = now.depth(self.lane);
        // The rest of a line comes after the lines of a function that it calls.
        let is_resumed = self.visits.last().is_some_and(|last| last.depth > depth);
        let values = self.values(now, id);
        self.waiting.extend(values);
        if progress.visiting.contains(self.lane) || is_resumed && !self.waiting.is_empty() {
            self.visits.push(LineVisit { probe: now.shown_probe(self.lane).unwrap_or(id), depth, values: Vec::new() });
        }
        let Some(visit) = self.visits.last_mut().filter(|last| last.depth >= depth) else { return };
        for (name, value) in self.waiting.drain(..) {
            visit.values.retain(|(earlier, _)| *earlier != name);
            if visit.values.len() < MOST_VALUES_A_VISIT {
                visit.values.push((name, value));
            }
        }
    }

    /// Of the variables and elements that the instruction has written. Without variables, what it has loaded is the
    /// best that there is.
    fn values(&mut self, now: &Now<'_>, id: HookId) -> Vec<(String, String)> {
        let code = now.code();
        let probe = &code.probes.points[id];
        let has_variables = code.kernel.ptx().debug;
        let Some(view) = now.view(self.lane) else { return Vec::new() };
        let accesses = self.accesses.drain(..).filter(|&(.., is_load)| !is_load || !has_variables);
        let elements = accesses
            .take(MOST_VALUES_A_VISIT)
            .filter_map(|(address, bytes, _)| names::element(now, self.lane, address, bytes));
        let mut values: Vec<_> = elements.map(|value| (value.name().to_owned(), value.summary(&view))).collect();
        if code.line(id).is_some() && matches!(probe.kind, ProbeKind::Done(_) | ProbeKind::Returned) {
            let assigned = |&register| now.subject.assigned_by(id, register, view.value(register)?.0);
            values.extend(probe.writes.iter().filter_map(assigned).map(|it| (it.name().to_owned(), it.summary(&view))));
        }
        values
    }
}
