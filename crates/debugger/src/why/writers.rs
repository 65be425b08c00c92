//! Who has last written some places of shared or global memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{ControlFlow, Range};

use engine::{AccessKind, Thread};
use ir::{HookId, Space};

use super::log::LoggedBytes;
use crate::DebugResult;
use crate::replay::{Happening, LaneTouch, Moment, Replay, ReplayLimit, Sighting, stop_if};
use crate::view::Now;

/// So many earlier blocks are run again for one question.
const MOST_EPOCHS: usize = 8;

#[derive(Clone)]
pub struct LastWrite {
    pub moment: Moment,
    pub thread: Thread,
    /// One that stands for its line, and tells it from the other stores there.
    pub probe: HookId,
    pub kind: AccessKind,
    /// For a transfer, where the bytes came from.
    pub source: Option<u64>,
    /// From the address that was asked for to the end of the store. Empty unless it is a plain one.
    pub bytes: LoggedBytes,
    /// Another thread's store that this one has replaced before anybody had read it.
    pub lost: Option<Box<LastWrite>>,
}

#[derive(Clone)]
pub enum Writer {
    Nobody,
    /// A thread of an earlier block, which has not been sought.
    Unknown,
    Known(LastWrite),
}

/// A generic address, and the tick before which it is asked about.
pub type Question = (u64, u64);

#[derive(Default)]
struct WriterHistory {
    last: Option<LastWrite>,
    is_read: bool,
}

/// The ticks are of `epoch`, and shared addresses of `cluster`. An epoch past the last stands for the launch's end.
pub fn writers(replay: &mut Replay, epoch: u64, cluster: u64, questions: &[Question]) -> DebugResult<Vec<Writer>> {
    let has_ended = epoch >= replay.clusters();
    let own = if has_ended { vec![None; questions.len()] } else { in_epoch(replay, epoch, cluster, questions)? };
    let mut answers: Vec<Writer> = own.into_iter().map(|write| write.map_or(Writer::Nobody, Writer::Known)).collect();
    let is_open = |&position: &usize| {
        let address = questions[position].0;
        let may_be_written = has_ended || epoch > 0 && replay.memory.has_changed(address);
        matches!(answers[position], Writer::Nobody) && Space::of_window(address).is_none() && may_be_written
    };
    let open: Vec<usize> = (0..questions.len()).filter(is_open).collect();
    if open.is_empty() {
        return Ok(answers);
    }
    let last_epochs = last_epochs(replay, epoch, open.iter().map(|&position| questions[position].0))?;
    let mut by_epoch: BTreeMap<u64, Vec<usize>> = BTreeMap::new();
    for position in open {
        if let Some(&epoch) = last_epochs.get(&questions[position].0) {
            by_epoch.entry(epoch).or_default().push(position);
            answers[position] = Writer::Unknown;
        }
    }
    let skipped = by_epoch.len().saturating_sub(MOST_EPOCHS);
    for (epoch, positions) in by_epoch.into_iter().skip(skipped) {
        let at_end: Vec<Question> = positions.iter().map(|&position| (questions[position].0, u64::MAX)).collect();
        for (position, write) in positions.into_iter().zip(in_epoch(replay, epoch, epoch, &at_end)?) {
            answers[position] = write.map_or(Writer::Unknown, Writer::Known);
        }
    }
    Ok(answers)
}

/// For each global address that is written before the epoch `before`, the last epoch that does so.
fn last_epochs(
    replay: &mut Replay,
    before: u64,
    addresses: impl Iterator<Item = u64>,
) -> DebugResult<BTreeMap<u64, u64>> {
    let addresses: BTreeSet<u64> = addresses.collect();
    let lowest = addresses.first().copied().unwrap_or(0);
    let highest = addresses.last().copied().unwrap_or(0);
    let mut epochs = BTreeMap::new();
    let mut note = |written: Range<u64>, epoch: u64| {
        if written.start <= highest && written.end > lowest {
            epochs.extend(addresses.range(written).map(|&address| (address, epoch)));
        }
    };
    replay.memory.reset();
    let bare = replay.subject.code.bare(&replay.subject.kept);
    let grid = replay.subject.grid();
    let sprinted = replay.sprint(&bare, before, &mut |block, sighting| {
        if let Sighting::Write(written) = sighting {
            note(written, grid.cluster_of(block));
        }
        ControlFlow::Continue(())
    });
    let ending = sprinted.unwrap_or_else(|| {
        replay.memory.reset();
        replay.skim_bare(ReplayLimit::Cluster(before), &mut |now, happening| {
            if happening.may_write() {
                happening.each_touch(now.lanes, |touch| note(touch.addresses, now.moment.epoch));
            }
            ControlFlow::Continue(())
        })
    });
    ending.unless_interrupted().map(|_| epochs)
}

fn in_epoch(
    replay: &mut Replay,
    epoch: u64,
    cluster: u64,
    questions: &[Question],
) -> DebugResult<Vec<Option<LastWrite>>> {
    let mut histories: BTreeMap<u64, WriterHistory> =
        questions.iter().map(|&(address, _)| (address, WriterHistory::default())).collect();
    let mut waiting: Vec<usize> = (0..questions.len()).collect();
    waiting.sort_by_key(|&position| std::cmp::Reverse(questions[position].1));
    let mut answers = vec![None; questions.len()];
    let ending = replay.detail(epoch, &mut |now, happening| {
        while let Some(position) = waiting.pop_if(|position| questions[*position].1 <= now.moment.tick) {
            answers[position] = histories[&questions[position].0].last.clone();
        }
        happening.each_touch(now.lanes, |touch| {
            if now.cluster == cluster || Space::of_window(touch.addresses.start).is_none() {
                for (&address, history) in histories.range_mut(touch.addresses.clone()) {
                    history.add(now, happening, &touch, address);
                }
            }
        });
        stop_if(waiting.is_empty())
    });
    ending.unless_interrupted()?;
    for position in waiting {
        answers[position] = histories[&questions[position].0].last.clone();
    }
    Ok(answers)
}

impl WriterHistory {
    fn add(&mut self, now: &Now<'_>, happening: &Happening<'_>, touch: &LaneTouch, address: u64) {
        self.is_read |= touch.kind != AccessKind::Store;
        let Some(probe) = now.shown_probe(touch.lane).filter(|_| touch.kind != AccessKind::Load) else { return };
        let thread = now.thread(touch.lane);
        let offset = address - touch.addresses.start;
        let bytes = match happening {
            Happening::Request { request, .. } if touch.kind == AccessKind::Store => {
                let size = request.access.element_bytes.into();
                let elements = request.values.iter().map(|value| value.lane(touch.lane).to_le_bytes());
                elements.flat_map(|element| element.into_iter().take(size)).skip(offset as usize).collect()
            }
            _ => LoggedBytes::new(),
        };
        let lost = self.last.take().filter(|last| !self.is_read && last.thread != thread && last.bytes != bytes);
        self.last = Some(LastWrite {
            moment: now.moment,
            thread,
            probe,
            kind: touch.kind,
            source: touch.source.map(|source| source + offset),
            bytes,
            lost: lost.map(|lost| Box::new(LastWrite { lost: None, ..lost })),
        });
        self.is_read = false;
    }
}
