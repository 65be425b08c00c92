//! From a finding to the moment just before it happens.

use engine::{Lanes, Thread};
use ir::Space;
use ir::probes::{ProbeKind, ProbedWork};
use remote::{DebugStop, Reason};
use report::{Finding, Kind};

use crate::DebugResult;
use crate::examination::Examination;
use crate::floats::non_finite;
use crate::replay::{Happening, Moment, stop_if};
use crate::view::{Now, generic, lane_of};

/// How well a moment on the finding's line matches it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum MomentMatch {
    Visit,
    Exact,
}

struct Suspect<'a> {
    finding: &'a Finding,
    /// None for any thread of the block.
    thread: Option<Thread>,
    block: u64,
}

impl Examination {
    pub fn go_to_finding(&mut self, finding: Finding) -> DebugResult<DebugStop> {
        let witness = finding.evidence.as_ref().and_then(|evidence| evidence.threads.first().copied());
        let thread = witness.and_then(|it| self.subject().thread_at(it.block, it.thread.unwrap_or_default()));
        let (witness, thread) = witness.zip(thread).ok_or("the finding names no thread of it")?;
        let suspect = Suspect { finding: &finding, thread: witness.thread.map(|_| thread), block: thread.block };
        // What ends a launch is found at a thread's last visit, and all else at its first.
        let ends_launch = matches!(finding.kind, Kind::Deadlock | Kind::ApiError);
        let mut best: Option<(MomentMatch, Moment, Thread)> = None;
        let mut previous_probe = Moment::default();
        let mut first_line = None;
        let ending = self.replay.detail(self.subject().cluster_of(thread.block), &mut |now, happening| {
            let lanes = suspect.lanes(now);
            if lanes.is_empty() {
                return stop_if(false);
            }
            if let Some(lane) = (lanes & happening.visiting()).into_iter().next() {
                first_line = first_line.or(Some((now.moment, now.thread(lane))));
                if suspect.is_on_line(now, lane) && (best.is_none() || ends_launch) {
                    best = Some((MomentMatch::Visit, now.moment, now.thread(lane)));
                }
            }
            if let Some(lane) = suspect.culprit(now, happening, lanes).filter(|&lane| suspect.is_on_line(now, lane)) {
                best = Some((MomentMatch::Exact, previous_probe, now.thread(lane)));
            }
            if happening.is_probe() {
                previous_probe = now.moment;
            }
            stop_if(best.is_some_and(|(likeness, ..)| likeness == MomentMatch::Exact))
        });
        let found = best.map(|(_, moment, thread)| (moment, thread));
        let (moment, thread) = found.or(first_line).ok_or_else(|| ending.obstacle())?;
        let mut stop = self.go_to(moment, thread, Reason::Finding(Box::new(finding)))?;
        if found.is_none() {
            stop.notes.push("In the replay the thread never comes to that line, so this is its first.".to_owned());
        }
        Ok(stop)
    }
}

impl Suspect<'_> {
    fn lanes(&self, now: &Now<'_>) -> Lanes {
        match self.thread {
            Some(thread) if now.has(thread, now.lanes) => Lanes::only(lane_of(thread)),
            None if now.block.number == self.block => now.lanes,
            _ => Lanes::NONE,
        }
    }

    /// In code without lines, any place may be meant. So may any in a library's kernel, which is located at its launch.
    fn is_on_line(&self, now: &Now<'_>, lane: usize) -> bool {
        let Some(line) = now.line(lane) else { return false };
        let mut places = self.finding.locations.iter().filter(|place| !place.stack.is_empty());
        places.next().is_none_or(|place| place.line == line.number && place.file == now.code().path(line))
    }

    /// The lane that does here the very thing that was found.
    fn culprit(&self, now: &Now<'_>, happening: &Happening<'_>, lanes: Lanes) -> Option<usize> {
        match *happening {
            Happening::Probe(id, _) if self.finding.kind == Kind::NonFinite => {
                let probe = &now.code().probes.points[id];
                let ProbeKind::Done(ProbedWork::Float(ty)) = probe.kind else { return None };
                let result = self.finding.evidence.as_ref()?.arithmetic.as_ref();
                let wants_nan = result.is_some_and(|arithmetic| arithmetic.result.eq_ignore_ascii_case("nan"));
                lanes.into_iter().find(|&lane| {
                    let bits = now.view(lane).zip(probe.writes.first()).and_then(|(view, &it)| view.value(it));
                    bits.and_then(|(bits, _)| non_finite(ty, bits)).is_some_and(|it| it.is_nan() == wants_nan)
                })
            }
            Happening::Request { request, vetoed } if self.finding.kind != Kind::NonFinite => {
                let address = self.finding.evidence.as_ref()?.address;
                let is_meant = |&lane: &usize| {
                    let own = request.addresses[lane];
                    let covers = |start: u64, address: u64| address.wrapping_sub(start) < request.access.bytes().into();
                    // `check` lays out local memory in a way of its own.
                    let has_address = |address| covers(own, address) || covers(generic(request.space, own), address);
                    request.space != Space::Local && address.is_some_and(has_address)
                        || vetoed.contains(lane) && self.finding.kind == Kind::OutOfBounds
                };
                lanes.into_iter().find(is_meant)
            }
            _ => None,
        }
    }
}
