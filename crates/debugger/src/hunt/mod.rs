//! The search for the next or the last hit of a breakpoint or watchpoint.
//!
//! Only a detailed run can tell a hit. All else here serves to find the few epochs that need one.

mod breakpoints;
mod watches;

use std::ops::ControlFlow;

use breakpoints::Breakpoints;
use engine::{Lanes, Thread, coordinates};
use inspect::Requirement;
use remote::{Breakpoint, Reason};
pub use watches::BoundWatchpoint;
use watches::WatchFollower;

use crate::DebugResult;
use crate::replay::{Happening, Moment, Replay, ReplayEnding, ReplayLimit, Sighting, stop_if};
use crate::state::ProbeProgress;

/// A hit within so many clusters is found without a sprint, after which all before it must run again.
const NEAR: u64 = 16;

pub struct Hit {
    pub moment: Moment,
    pub thread: Thread,
    pub reason: Reason,
    pub note: Option<String>,
}

pub struct Hunt<'a> {
    replay: &'a mut Replay,
    breakpoints: Breakpoints,
    watches: &'a [BoundWatchpoint],
    /// The thread to stop in, of several in a warp that hit.
    favourite: Thread,
    sparse: Option<engine::Kernel>,
}

impl<'a> Hunt<'a> {
    /// None if nothing in this launch could be hit.
    pub fn new(
        replay: &'a mut Replay,
        breakpoints: &[Breakpoint],
        watches: &'a [BoundWatchpoint],
        favourite: Thread,
    ) -> Option<Self> {
        let breakpoints = Breakpoints::new(&replay.subject, breakpoints);
        let has_quarry = !breakpoints.is_empty() || !watches.is_empty();
        has_quarry.then_some(Hunt { replay, breakpoints, watches, favourite, sparse: None })
    }

    /// `heed` hears of each hit in one epoch, and may end the run.
    fn detail(
        &mut self,
        epoch: u64,
        mut heed: impl FnMut(Moment, Option<Hit>) -> ControlFlow<()> + Send,
    ) -> ReplayEnding {
        let mut watchers: Vec<_> = self.watches.iter().map(WatchFollower::new).collect();
        self.replay.detail(epoch, &mut |now, happening| {
            let by_watchpoint = watchers.iter_mut().filter_map(|watcher| watcher.hear(now, happening)).last();
            let by_breakpoint = match *happening {
                Happening::Probe(id, progress) => self.breakpoints.hit(now, id, progress, self.favourite),
                _ => None,
            };
            heed(now.moment, by_watchpoint.or(by_breakpoint))
        })
    }

    /// `heed` hears of the epochs from the checkpoint on that may have a hit, once or more, and may end the run.
    fn skim(&mut self, limit: ReplayLimit, mut heed: impl FnMut(u64) -> ControlFlow<()> + Send) -> ReplayEnding {
        let subject = &self.replay.subject;
        let sparse = self.sparse.get_or_insert_with(|| {
            let needed = self.breakpoints.needs(&subject.code);
            // The first probe of all tells of each block.
            let tells_of_blocks = !self.watches.iter().all(BoundWatchpoint::is_global);
            subject.code.sparse(&subject.kept, |id| needed.contains(&id) || tells_of_blocks && id.index() == 0)
        });
        self.replay.skim(sparse, limit, &mut |now, happening| {
            // Without the other lines' probes, any pass may be a visit.
            let anyhow = ProbeProgress { visiting: now.lanes, entering: now.lanes, ..ProbeProgress::default() };
            let may_hit = |id| self.breakpoints.hit(now, id, anyhow, self.favourite).is_some();
            let is_near = matches!(*happening, Happening::Probe(id, _) if may_hit(id))
                || self.watches.iter().any(|watch| watch.is_near(now, happening));
            if is_near { heed(now.moment.epoch) } else { ControlFlow::Continue(()) }
        })
    }

    /// The next epoch that may have a hit, which is then the checkpoint. Cheap ways to tell come first.
    fn next_candidate(&mut self) -> Result<u64, ReplayEnding> {
        let start = self.first_admitted().ok_or(ReplayEnding::Next(self.replay.clusters()))?;
        self.replay.seek(start)?;
        let mut is_found = false;
        let near = self.skim(ReplayLimit::Cluster(start + NEAR), |_| {
            is_found = true;
            ControlFlow::Break(())
        });
        if near != ReplayEnding::Stopped {
            return Err(near);
        }
        if !is_found {
            let alarmed = self.first_alarm()?;
            self.replay.seek(alarmed)?;
            match self.skim(ReplayLimit::None, |_| ControlFlow::Break(())) {
                ReplayEnding::Stopped => {}
                other => return Err(other),
            }
        }
        Ok(self.replay.memory.checkpoint)
    }

    /// The first cluster from the checkpoint on that its blocks' indices do not rule out.
    fn first_admitted(&self) -> Option<u64> {
        let plan = self.replay.subject.kept.plan();
        let admits = |block: u64| {
            let is_watched = self.watches.iter().any(|watch| watch.block().is_none_or(|own| own == block));
            is_watched || self.breakpoints.admit(coordinates(block, plan.grid))
        };
        let has_such =
            |&cluster: &u64| (0..plan.cluster_blocks()).any(|rank| admits(plan.block_in_cluster(cluster, rank)));
        (self.replay.memory.checkpoint..plan.clusters()).find(has_such)
    }

    /// A cluster before which there is no hit, by a sprint from the checkpoint.
    fn first_alarm(&mut self) -> Result<u64, ReplayEnding> {
        let subject = &self.replay.subject;
        let grid = subject.grid();
        let start = self.replay.memory.checkpoint;
        let alarms = self.breakpoints.alarms(&subject.code);
        let code = subject.code.sparse(&subject.kept, |id| alarms.contains_key(&id));
        let own_blocks = self.watches.iter().filter_map(BoundWatchpoint::block).map(|block| grid.cluster_of(block));
        let end = own_blocks.filter(|&cluster| cluster >= start).min().unwrap_or(self.replay.clusters());
        let ending = self.replay.sprint(&code, end, &mut |block, sighting| {
            let is_alarm = match sighting {
                Sighting::Write(addresses) => self.watches.iter().any(|watch| watch.overlaps(&addresses)),
                Sighting::Probe(id, lanes, values) => {
                    let passes = |(position, requirement): &(usize, Requirement)| {
                        let values = values[*position].to_array();
                        !(lanes & Lanes::matching(|lane| requirement.admits(values[lane]))).is_empty()
                    };
                    alarms[&id].iter().any(|alarm| alarm.as_ref().is_none_or(passes))
                        && self.breakpoints.admit(coordinates(block, grid.blocks))
                }
            };
            stop_if(is_alarm)
        });
        match ending {
            None => Ok(start),
            Some(ReplayEnding::Next(next)) if next < self.replay.clusters() => Ok(next),
            Some(other) => Err(other),
        }
    }

    pub fn forwards(&mut self, after: Moment) -> Result<Hit, ReplayEnding> {
        let mut epoch = after.epoch;
        let mut is_candidate = after.tick > 0;
        self.replay.seek(epoch)?;
        loop {
            if !is_candidate {
                epoch = self.next_candidate()?;
            }
            let mut found = None;
            let ending = self.detail(epoch, |moment, hit| {
                found = hit.filter(|_| moment > after);
                stop_if(found.is_some())
            });
            match (found, ending) {
                (Some(hit), _) => return Ok(hit),
                (None, ReplayEnding::Next(next)) if next < self.replay.clusters() => self.replay.memory.commit(next),
                (None, other) => return Err(other),
            }
            is_candidate = false;
        }
    }

    pub fn backwards(&mut self, before: Moment) -> DebugResult<Option<Hit>> {
        if before != Moment::NEVER
            && let Some(hit) = self.last_hit(before.epoch, before)?
        {
            return Ok(Some(hit));
        }
        let mut epochs = Vec::new();
        self.replay.memory.reset();
        let skimmed = self.skim(ReplayLimit::Cluster(before.epoch), |epoch| {
            if epochs.last() != Some(&epoch) {
                epochs.push(epoch);
            }
            ControlFlow::Continue(())
        });
        skimmed.unless_interrupted()?;
        epochs.into_iter().rev().find_map(|epoch| self.last_hit(epoch, before).transpose()).transpose()
    }

    fn last_hit(&mut self, epoch: u64, before: Moment) -> DebugResult<Option<Hit>> {
        let mut found = None;
        let ending = self.detail(epoch, |moment, hit| {
            found = hit.filter(|_| moment < before).or(found.take());
            stop_if(moment >= before)
        });
        ending.unless_interrupted().map(|_| found)
    }
}
