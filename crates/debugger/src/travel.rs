//! Moving through a launch: each motion is a search for a moment, in one or more replays.

use std::ops::ControlFlow;

use ir::probes::ProbeKind;
use remote::{DebugStop, Motion, Reason, StepKind, Watchpoint};
use report::text::dimensions;

use crate::DebugResult;
use crate::examination::Examination;
use crate::hunt::{BoundWatchpoint, Hit, Hunt};
use crate::replay::{Happening, Moment, ReplayEnding, ReplayLimit, stop_if};
use crate::view::{Now, lane_of};

/// After an interrupt, a block is replayed in detail for at most so many ticks. One that runs on is most likely in
/// the same loop by then.
const MOST_TICKS: u64 = 1 << 20;
/// The same in warp instructions, for finding that block.
const LONGEST_EPOCH: u64 = 1 << 24;

fn with_note(mut stop: DebugStop, note: impl Into<Option<String>>) -> DebugStop {
    stop.notes.extend(note.into());
    stop
}

impl Examination {
    /// None if the program is to go on.
    pub fn travel(&mut self, motion: Motion) -> DebugResult<Option<DebugStop>> {
        let stop = match (motion, self.moment) {
            (Motion::Leave, _) | (Motion::Continue, None) => return Ok(None),
            (Motion::Continue, Some(moment)) => return self.continue_after(moment),
            (Motion::ReverseContinue, moment) => self.reverse_continue(moment.unwrap_or(Moment::NEVER))?,
            (Motion::Step(_), None) => return Err("The launch has ended: `reverse-step` goes back into it.".to_owned()),
            (Motion::Step(stride), Some(moment)) => self.step(stride, moment)?,
            (Motion::ReverseStep(stride), moment) => self.reverse_step(stride, moment)?,
            (Motion::EndOfLaunch, _) => self.go_to_end(Reason::EndOfLaunch),
        };
        Ok(Some(stop))
    }

    /// The first line of the launch.
    pub fn enter(&mut self, reason: Reason) -> DebugResult<DebugStop> {
        self.stop_near(Moment::default(), reason)
    }

    /// To about where the real run is after so many warp instructions.
    pub fn catch_up(&mut self, instructions: u64) -> DebugResult<DebugStop> {
        self.replay.memory.reset();
        let limit = ReplayLimit::Instructions(instructions, LONGEST_EPOCH);
        let moment = match self.replay.skim_bare(limit, &mut |_, _| ControlFlow::Continue(())) {
            ReplayEnding::Interrupted(moment) => moment,
            _ => Moment { epoch: self.replay.memory.checkpoint, tick: MOST_TICKS },
        };
        self.stop_near(moment, Reason::Interrupt)
    }

    /// At the next visit of any thread, or else at the epoch's last.
    fn stop_near(&mut self, moment: Moment, reason: Reason) -> DebugResult<DebugStop> {
        let mut found = None;
        let ending = self.replay.detail(moment.epoch, &mut |now, happening| {
            let lanes = happening.visiting();
            if !lanes.is_empty() {
                found = Some((now.moment, now.thread(lanes.first())));
            }
            stop_if(!lanes.is_empty() && now.moment.tick >= moment.tick.min(MOST_TICKS))
        });
        let (moment, thread) = found.ok_or_else(|| ending.obstacle())?;
        self.go_to(moment, thread, reason)
    }

    pub fn watch(&mut self, watchpoint: &Watchpoint, frame: usize) -> DebugResult<String> {
        let thread = self.thread;
        let watch = BoundWatchpoint::new(watchpoint, &self.frame(frame)?, thread)?;
        let reach = watch.reach().to_owned();
        self.shelf.settled.push(watch.number);
        self.shelf.watches.push(watch);
        Ok(reach)
    }

    pub fn continue_from_start(&mut self) -> DebugResult<Option<DebugStop>> {
        let mut unsettled = self.folder.orders().watchpoints;
        unsettled.retain(|watchpoint| !self.shelf.settled.contains(&watchpoint.number));
        if !unsettled.is_empty() {
            self.enter(Reason::Entry)?;
            // One that means nothing in this kernel may in a later one.
            unsettled.iter().for_each(|watchpoint| _ = self.watch(watchpoint, 0));
        }
        self.continue_after(Moment::default())
    }

    /// None if nothing in this launch could be hit.
    fn hunt(&mut self) -> Option<Hunt<'_>> {
        let orders = self.folder.orders();
        self.shelf.watches.retain(|watch| orders.watchpoints.iter().any(|it| it.number == watch.number));
        Hunt::new(&mut self.replay, &orders.breakpoints, &self.shelf.watches, self.thread)
    }

    fn continue_after(&mut self, moment: Moment) -> DebugResult<Option<DebugStop>> {
        match self.hunt().map(|mut hunt| hunt.forwards(moment)) {
            Some(Ok(hit)) => self.go_to_hit(hit).map(Some),
            Some(Err(ReplayEnding::Interrupted(moment))) => self.stop_near(moment, Reason::Interrupt).map(Some),
            // The real run is going to report a failure.
            _ => Ok(None),
        }
    }

    fn reverse_continue(&mut self, moment: Moment) -> DebugResult<DebugStop> {
        match self.hunt().map(|mut hunt| hunt.backwards(moment)).transpose()?.flatten() {
            Some(hit) => self.go_to_hit(hit),
            None => Ok(with_note(self.enter(Reason::Entry)?, "This is the start of the launch.".to_owned())),
        }
    }

    fn go_to_hit(&mut self, Hit { moment, thread, reason, note }: Hit) -> DebugResult<DebugStop> {
        Ok(with_note(self.go_to(moment, thread, reason)?, note))
    }

    /// The deepest frame in which a step may end.
    fn deepest(&self, stride: StepKind) -> DebugResult<usize> {
        let depth = self.scene_as_it_is()?.depth(lane_of(self.thread));
        match stride {
            StepKind::Into => Ok(usize::MAX),
            StepKind::Over => Ok(depth),
            StepKind::Out if depth > 1 => Ok(depth - 1),
            StepKind::Out => Err("This is the kernel itself: `end` goes to the end of the launch.".to_owned()),
        }
    }

    fn step(&mut self, stride: StepKind, from: Moment) -> DebugResult<DebugStop> {
        let deepest = self.deepest(stride)?;
        let thread = self.thread;
        let mut found = None;
        let ending = self.replay.detail(from.epoch, &mut |now, happening| {
            // A step out ends in the middle of the caller's line.
            let is_back = stride == StepKind::Out && is_line(now, happening);
            let lanes = if is_back { now.lanes } else { happening.arriving(stride) };
            if now.moment > from && now.has(thread, lanes) && now.depth(lane_of(thread)) <= deepest {
                found = Some(now.moment);
            }
            stop_if(found.is_some())
        });
        match (found, ending) {
            (Some(moment), _) => self.go_to(moment, thread, Reason::Step),
            (None, ReplayEnding::Next(_)) => {
                let last = self.last_line_of_thread()?.max(from);
                Ok(with_note(self.go_to(last, thread, Reason::Step)?, "The thread ends here.".to_owned()))
            }
            (None, ending) => Err(ending.obstacle()),
        }
    }

    fn reverse_step(&mut self, stride: StepKind, from: Option<Moment>) -> DebugResult<DebugStop> {
        let deepest = if from.is_some() { self.deepest(stride)? } else { usize::MAX };
        let thread = self.thread;
        let mut found = None;
        let ending = self.replay.detail(self.cluster(), &mut |now, happening| {
            let has_arrived = now.moment >= from.unwrap_or(Moment::NEVER);
            if !has_arrived && now.has(thread, happening.arriving(stride)) && now.depth(lane_of(thread)) <= deepest {
                found = Some(now.moment);
            }
            stop_if(has_arrived)
        });
        ending.unless_interrupted()?;
        self.go_to(found.ok_or("This is the thread's first line.")?, thread, Reason::Step)
    }

    /// Its last probe on a line that is shown.
    pub fn last_line_of_thread(&mut self) -> DebugResult<Moment> {
        let thread = self.thread;
        let mut found = None;
        let ending = self.replay.detail(self.cluster(), &mut |now, happening| {
            let is_shown = matches!(*happening, Happening::Probe(id, _) if now.code().line(id).is_some());
            if is_shown && now.has(thread, now.lanes) {
                found = Some(now.moment);
            }
            ControlFlow::Continue(())
        });
        let ending = ending.unless_interrupted()?;
        found.ok_or_else(|| ending.obstacle())
    }

    /// Warps run one after the other, so another thread has mostly not begun or has ended. What the user wants of it is
    /// the same visit to the same line, and so time moves there.
    pub fn switch(&mut self, block: [u32; 3], thread: [u32; 3]) -> DebugResult<DebugStop> {
        let shape = self.subject().kept.launch.shape;
        let wanted = self.subject().thread_at(block, thread).ok_or_else(|| {
            let [grid, block] = [shape.grid, shape.block].map(dimensions);
            format!("There is no such thread: the grid has {grid} blocks, and a block {block} threads.")
        })?;
        let Some(moment) = self.moment else {
            self.thread = wanted;
            return Ok(self.go_to_end(Reason::Switch));
        };
        let now = self.scene_as_it_is()?;
        if now.has(wanted, now.lanes) {
            self.thread = wanted;
            return self.stop(Reason::Switch);
        }
        let line = now.line(lane_of(self.thread)).ok_or("The thread is on no line.")?;
        let is_there = |now: &Now<'_>, happening: &Happening<'_>, thread| {
            now.has(thread, happening.visiting()) && now.line(lane_of(thread)).is_some_and(|own| own.is_same_line(line))
        };
        let old = self.thread;
        let mut visits = 0;
        let counted = self.replay.detail(moment.epoch, &mut |now, happening| {
            visits += u64::from(is_there(now, happening, old));
            stop_if(now.moment >= moment)
        });
        counted.unless_interrupted()?;
        let mut first = None;
        let mut same_line = None;
        let mut own_visits = 0;
        let ending = self.replay.detail(self.subject().cluster_of(wanted.block), &mut |now, happening| {
            first = first.or(now.has(wanted, happening.visiting()).then_some(now.moment));
            if is_there(now, happening, wanted) {
                same_line = Some(now.moment);
                own_visits += 1;
            }
            stop_if(own_visits >= visits.max(1))
        });
        let ending = ending.unless_interrupted()?;
        let note = match same_line {
            None => Some("It never comes to that line, so this is its first.".to_owned()),
            Some(_) if own_visits < visits => {
                Some("It comes to this line less often, and this is its last time.".to_owned())
            }
            Some(_) => None,
        };
        let moment = same_line.or(first).ok_or_else(|| ending.obstacle())?;
        Ok(with_note(self.go_to(moment, wanted, Reason::Switch)?, note))
    }
}

fn is_line(now: &Now<'_>, happening: &Happening<'_>) -> bool {
    let &Happening::Probe(id, _) = happening else { return false };
    now.code().probes.points[id].kind == ProbeKind::Line && now.code().line(id).is_some()
}
