//! Keeps of a replay's records what is true of the program, and not only of the replay.

use embed::Replayed;
use report::{Finding, Gap, Kind, Record, Settings, Stop, Timeline, Unchecked};
use saved::{LaunchEnding, SavedMemory};

pub struct Sieve<'a> {
    pub launch: &'a saved::Launch,
    pub settings: &'a Settings,
    pub is_beside_program: bool,
}

fn finding_of(record: &Record) -> Option<&Finding> {
    if let Record::Finding(finding) = record { Some(finding) } else { None }
}

fn is_finding(record: &Record) -> bool {
    matches!(record, Record::Finding(_) | Record::Again { .. })
}

impl Sieve<'_> {
    pub fn sift(&self, mut records: Vec<Record>, replayed: Replayed) -> Vec<Record> {
        let Replayed { gap, mut mismatch } = replayed;
        let mut gaps = Vec::from_iter(gap);
        if records.iter().filter_map(finding_of).any(|finding| self.may_come_from_replay(finding)) {
            // Whatever else it has found may follow from that.
            records.retain(|record| matches!(record, Record::Launched { .. } | Record::Notice(_)));
            mismatch = None;
            gaps.push(Gap::IncompleteReplay);
        }
        if !records.iter().any(|record| matches!(record, Record::Launched { .. })) {
            records.push(Record::Launched { observed: false, count: 1 });
        }
        if self.launch.outcome.is_some_and(|outcome| outcome.ending == LaunchEnding::Failed) {
            let kernel = report::kernel_name(&self.launch.kernel);
            records.push(Record::Notice(format!("a launch of `{kernel}` failed on the {}", self.launch.gpu.product)));
        }
        if self.settings.compares {
            gaps.extend(self.keep_what_explains(&mut records, mismatch));
        } else {
            gaps.push(Gap::ReplayedLaunch);
        }
        let mut records: Vec<Record> = records.into_iter().filter_map(|record| self.adapt(record)).collect();
        records.extend(gaps.into_iter().map(|gap| self.left_out(gap)));
        records
    }

    /// Whether it may only show that the launch had something to do with the world beyond its file.
    fn may_come_from_replay(&self, finding: &Finding) -> bool {
        let ending = self.launch.outcome.map(|outcome| outcome.ending);
        let has_object = finding.evidence.as_ref().is_some_and(|evidence| evidence.object.is_some());
        let meets_host =
            self.launch.buffers.iter().any(|it| matches!(it.memory, SavedMemory::Managed | SavedMemory::Pinned));
        let address = finding.evidence.as_ref().and_then(|evidence| evidence.address);
        match finding.kind {
            _ if address.is_some_and(|address| self.launch.left_out.iter().any(|it| it.contains(&address))) => true,
            Kind::Deadlock => ending == Some(LaunchEnding::Finished) || meets_host || self.settings.blocks.is_some(),
            // The GPU would have failed too, had there been nothing at that address.
            Kind::OutOfBounds | Kind::WrongSpace | Kind::InvalidFree => {
                !has_object && ending.is_some_and(|ending| ending != LaunchEnding::Failed)
            }
            _ => false,
        }
    }

    /// `compare` shows the findings of a launch only if it has failed on the GPU, or its results differ.
    fn keep_what_explains(&self, records: &mut Vec<Record>, mismatch: Option<Finding>) -> Option<Gap> {
        let ending = self.launch.outcome.map(|outcome| outcome.ending);
        let is_explained = mismatch.is_some() || ending == Some(LaunchEnding::Failed);
        records.retain(|record| !matches!(record, Record::Unchecked(_)) && (is_explained || !is_finding(record)));
        if let Some(mismatch) = mismatch {
            let mismatch = match records.iter().find_map(finding_of) {
                Some(cause) => {
                    let place = cause.locations.first().map(|line| format!(" at {line}")).unwrap_or_default();
                    mismatch.help(format!("fix the `{}`{place}, which may explain it", cause.kind))
                }
                None => mismatch.help(
                    "the replay has no finding that explains it: look for a race with another stream or the host, and \
                     for results that the compiler is free to change",
                ),
            };
            records.push(Record::Finding(Box::new(mismatch)));
        }
        (!self.launch.has_results()).then_some(Gap::NoResults)
    }

    fn adapt(&self, record: Record) -> Option<Record> {
        match record {
            Record::Process(_) => None,
            Record::Finding(finding) => Some(Record::Finding(Box::new(Finding { command: String::new(), ..*finding }))),
            Record::Costs(mut costs) => {
                // The launch stands alone, so the times of the run around it are unknown.
                costs.timeline = Timeline::default();
                costs.note_measured(self.launch.outcome.and_then(|outcome| outcome.seconds));
                Some(Record::Costs(costs))
            }
            other => Some(other),
        }
    }

    fn left_out(&self, gap: Gap) -> Record {
        let kernel = report::kernel_name(&self.launch.kernel);
        if gap == Gap::UnreplayableKernel && !self.is_beside_program {
            return Record::Stop(Box::new(Stop::unsupported(format!(
                "`{kernel}` cannot be replayed: {}",
                gap.message()
            ))));
        }
        Record::Unchecked(Box::new(Unchecked::new(gap).in_kernel(kernel)))
    }
}
