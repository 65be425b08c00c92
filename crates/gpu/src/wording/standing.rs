//! Where the warps of a launch stand, when it is deadlocked or out of budget.

use engine::{Activity, Standing, Thread};
use report::text::{counted, number};
use report::{Action, Finding, Kind, Location, Stop};

use crate::Running;
use crate::findings::{Budget, Impasse};

/// More places than this say no more.
const MOST_PLACES: usize = 8;

/// The threads that do the same at one line.
struct StandingGroup {
    place: Option<Location>,
    doing: &'static str,
    first: Thread,
    threads: u64,
    warps: u64,
}

impl Running<'_> {
    /// One location for each line at which threads stand, those that poll first; notes for those without a line.
    pub fn standings(&self, standings: &[Standing]) -> (Vec<Location>, Vec<String>) {
        let mut sorted: Vec<_> = standings.iter().collect();
        sorted.sort_by_key(|standing| (activity(standing.activity).0, standing.block, standing.warp));
        let mut groups: Vec<StandingGroup> = Vec::new();
        for standing in sorted {
            let place = self.location(standing.trail.user_site(self.sites()));
            let doing = activity(standing.activity).1;
            let line = |place: &Option<Location>| place.as_ref().map(|place| (place.line, place.file.clone()));
            let at = groups.iter().position(|group| group.doing == doing && line(&group.place) == line(&place));
            let at = at.unwrap_or_else(|| {
                let first = standing.first_thread();
                groups.push(StandingGroup { place, doing, first, threads: 0, warps: 0 });
                groups.len() - 1
            });
            groups[at].threads += u64::from(standing.lanes.0.count_ones());
            groups[at].warps += 1;
        }
        let mut locations = Vec::new();
        let mut notes = Vec::new();
        let left_out: u64 = groups.iter().skip(MOST_PLACES).map(|group| group.threads).sum();
        for StandingGroup { place, doing, first, threads, warps } in groups.into_iter().take(MOST_PLACES) {
            let label = match threads {
                1 => format!("{doing}: {}", self.thread(first)),
                _ => format!(
                    "{doing}: {} threads in {}, from {}",
                    number(threads),
                    counted(warps, "warp"),
                    self.thread(first)
                ),
            };
            match place {
                Some(place) => locations.push(place.labelled(label)),
                None => notes.push(label),
            }
        }
        notes.extend((left_out > 0).then(|| format!("{} more stand elsewhere", counted(left_out, "thread"))));
        (locations, notes)
    }

    pub(crate) fn deadlock(&self, standings: &[Standing], impasse: &Impasse) -> Finding {
        let general = Finding::new(
            Kind::Deadlock,
            format!("no thread of kernel `{}` can make progress", self.launch.kernel.name()),
        );
        let mut finding = match impasse {
            Impasse::Polling { .. } => general.help(
                "make sure that what the loop waits for is written by a thread that is running: blocks beyond those that \
                 fit the device start only when others end",
            ),
            Impasse::Mbarriers(stuck) => self.stuck_mbarriers(stuck).unwrap_or(general),
            &Impasse::ClusterBarrier { block, warp } => self.stuck_cluster_barrier(block, warp),
            Impasse::Barriers => general.help("make sure that every thread that a barrier or a warp mask names comes to it"),
        };
        let (locations, notes) = self.standings(standings);
        finding.notes.extend(notes);
        if let Impasse::Polling { has_children: true, .. } = impasse {
            let note = "its children start only when it has ended, since CUDA does not promise that they run beside it: \
                        what needs their results belongs in `cudaStreamTailLaunch`";
            finding = finding.note(note);
        }
        if let Impasse::Polling { grace: Some(grace), .. } = impasse {
            let seconds = grace.as_secs();
            finding = finding.note(format!("the program's other threads were given {seconds} s to end the wait"));
        }
        let first = standings.iter().min_by_key(|it| (activity(it.activity).0, it.first_thread()));
        finding.evidence = first.map(|standing| self.evidence(Action::Synchronise, standing.first_thread()));
        self.on_users_line(Finding { locations, ..finding.context(self.placed_context()) })
    }

    pub(crate) fn out_of(&self, budget: Budget, standings: &[Standing]) -> Stop {
        let (locations, notes) = self.standings(standings);
        Stop { locations, notes, ..budget.stop() }.note(format!("in {}", self.context()))
    }
}

impl Budget {
    fn stop(self) -> Stop {
        match self {
            Budget::Instructions(limit) => {
                Stop::timeout(format!("the program ran more than {} warp instructions", number(limit)))
                    .help("look for a loop that does not end, or raise `--max-instructions`")
            }
            Budget::Time(span) => {
                let span = span.map_or("its time".to_owned(), |span| format!("{} s", span.as_secs_f64()));
                Stop::timeout(format!("the program did not end within {span}"))
                    .help("look for a loop that does not end, or raise `--timeout`")
            }
        }
    }

    pub(crate) fn stop_while_idle(self) -> Stop {
        self.stop().note("no kernel was running at that moment")
    }
}

/// A rank, by how likely such threads are the cause, and what they do.
fn activity(activity: Activity) -> (u8, &'static str) {
    match activity {
        Activity::Polling => (0, "polling"),
        Activity::AtMbarrier { .. } => (0, "waiting for an mbarrier"),
        Activity::Running => (1, "running"),
        Activity::AtCollective { .. } => (2, "waiting for other lanes of the mask"),
        Activity::AtBarrier(_) => (3, "waiting at the barrier"),
        Activity::AtWarpgroup => (3, "waiting for the other warps of the warpgroup"),
        Activity::AtClusterBarrier { has_arrived: false } => (2, "at the cluster's barrier, without having arrived"),
        Activity::AtClusterBarrier { has_arrived: true } => (4, "waiting for the cluster"),
        Activity::Rejoining => (4, "waiting for the other side of a branch"),
    }
}
