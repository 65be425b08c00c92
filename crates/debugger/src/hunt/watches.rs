//! Watchpoints.

use std::ops::Range;

use engine::{Lanes, Thread};
use inspect::{BoundExpression, Expression, InspectedValue, ValuePlace};
use ir::{HookId, Space};
use remote::{Reason, Watchpoint};
use rustc_hash::FxHashMap;

use super::Hit;
use crate::DebugResult;
use crate::replay::Happening;
use crate::view::{Now, ShownFrame, lane_of};

/// A watchpoint whose meaning has been settled.
#[derive(Clone)]
pub struct BoundWatchpoint {
    pub number: u32,
    expression: Expression,
    /// The one in which it was set.
    thread: Thread,
    watched: WatchTarget,
}

#[derive(Clone)]
enum WatchTarget {
    /// Any write to these generic addresses.
    Memory(Range<u64>, InspectedValue),
    /// Any change of the expression's value, in the call that began at this tick.
    Value(u64),
}

impl BoundWatchpoint {
    pub fn new(watchpoint: &Watchpoint, frame: &ShownFrame<'_>, thread: Thread) -> DebugResult<BoundWatchpoint> {
        let expression = Expression::parse(&watchpoint.expression).map_err(|error| error.to_string())?;
        let bound = expression.bind(&frame.scope()).map_err(|error| error.to_string())?;
        let value = bound.evaluate(&frame.view).ok();
        let watched = match value.as_ref().and_then(InspectedValue::place).zip(value) {
            Some((ValuePlace::Memory { address, bytes }, value)) => {
                WatchTarget::Memory(address..address + bytes, value)
            }
            _ => WatchTarget::Value(frame.view.entered()),
        };
        Ok(BoundWatchpoint { number: watchpoint.number, expression, thread, watched })
    }

    /// Whether it means something to other blocks, and in other launches.
    pub fn is_global(&self) -> bool {
        matches!(&self.watched, WatchTarget::Memory(addresses, _) if Space::of_window(addresses.start).is_none())
    }

    pub fn reach(&self) -> &'static str {
        match &self.watched {
            _ if self.is_global() => "each write by any thread",
            WatchTarget::Memory(addresses, _) if Space::of_window(addresses.start) == Some(Space::Shared) => {
                "each write by a thread of this block"
            }
            WatchTarget::Memory(..) => "each write by this thread",
            WatchTarget::Value(_) => "each change in this thread",
        }
    }

    /// Whether a skim should have this epoch looked at in detail.
    pub fn is_near(&self, now: &Now<'_>, happening: &Happening<'_>) -> bool {
        if self.is_global() { self.writer(now, happening).is_some() } else { now.block.number == self.thread.block }
    }

    /// The same for a sprint, which tells only of global memory.
    pub fn overlaps(&self, written: &Range<u64>) -> bool {
        matches!(&self.watched, WatchTarget::Memory(watched, _) if written.start < watched.end && watched.start < written.end)
    }

    /// The only block in which it can be hit, if there is one.
    pub fn block(&self) -> Option<u64> {
        (!self.is_global()).then_some(self.thread.block)
    }

    fn can_see(&self, now: &Now<'_>) -> bool {
        match &self.watched {
            _ if self.is_global() => true,
            WatchTarget::Memory(addresses, _) if Space::of_window(addresses.start) == Some(Space::Shared) => {
                now.block.number == self.thread.block
            }
            _ => now.has(self.thread, now.lanes),
        }
    }

    fn writer(&self, now: &Now<'_>, happening: &Happening<'_>) -> Option<usize> {
        let WatchTarget::Memory(watched, _) = &self.watched else { return None };
        let is_local = Space::of_window(watched.start) == Some(Space::Local);
        let lanes = if is_local { Lanes::only(lane_of(self.thread)) } else { now.lanes };
        let mut writer = None;
        if happening.may_write() && self.can_see(now) {
            happening.each_touch(lanes, |touch| {
                if touch.addresses.start < watched.end && watched.start < touch.addresses.end {
                    writer = Some(touch.lane);
                }
            });
        }
        writer
    }
}

/// Follows one watchpoint through a detailed run.
pub struct WatchFollower<'a> {
    watch: &'a BoundWatchpoint,
    last: Option<String>,
    /// The lane whose write is under way.
    writer: Option<usize>,
    bound: FxHashMap<HookId, Option<BoundExpression>>,
}

impl<'a> WatchFollower<'a> {
    pub fn new(watch: &'a BoundWatchpoint) -> Self {
        WatchFollower { watch, last: None, writer: None, bound: FxHashMap::default() }
    }

    pub fn hear(&mut self, now: &Now<'_>, happening: &Happening<'_>) -> Option<Hit> {
        let BoundWatchpoint { number, expression, thread, watched } = self.watch;
        let &Happening::Probe(probe, _) = happening else {
            self.writer = self.watch.writer(now, happening).or(self.writer);
            return None;
        };
        if !self.watch.can_see(now) {
            return None;
        }
        let own_lane = if now.has(*thread, now.lanes) { lane_of(*thread) } else { now.lanes.first() };
        let writer = self.writer.take();
        let view = now.view(writer.unwrap_or(own_lane))?;
        let new = match watched {
            WatchTarget::Memory(..) if writer.is_none() && self.last.is_some() => return None,
            WatchTarget::Memory(_, value) => value.summary(&view),
            WatchTarget::Value(entered) if view.entered() != *entered => return None,
            WatchTarget::Value(_) => {
                let bind = || expression.bind(&now.subject.scope_at(probe)).ok();
                self.bound.entry(probe).or_insert_with(bind).as_ref()?.evaluate(&view).ok()?.summary(&view)
            }
        };
        let old = self.last.replace(new.clone()).filter(|old| writer.is_some() || *old != new)?;
        let reason = Reason::Watchpoint { number: *number, expression: expression.text().to_owned(), old, new };
        Some(Hit { moment: now.moment, thread: now.thread(writer.unwrap_or(own_lane)), reason, note: None })
    }
}
