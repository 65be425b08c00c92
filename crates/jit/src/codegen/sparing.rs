//! Which slots a segment must write under its mask.
//!
//! Machine code runs only warps of one strand. There, the lanes that are not running all wait at the other side or the
//! rejoin point of an enclosing branch, so only the slots that are live in those places hold anything of theirs.

use engine::native::{Exit, File, Listing, Segment, SegmentId, Slot, Source};

/// One bit for each of a frame's first 64 words and first 64 doubles. Other slots are always spared.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct SlotSet(u128);

impl SlotSet {
    fn of(slots: impl IntoIterator<Item = Slot>) -> SlotSet {
        SlotSet(slots.into_iter().fold(0, |set, slot| set | SlotSet::bit(slot).unwrap_or(0)))
    }

    fn bit(slot: Slot) -> Option<u128> {
        let number = Some(slot.offset / slot.form.bytes()).filter(|&number| number < 64)?;
        match slot.file {
            File::Words => Some(1 << number),
            File::Doubles => Some(1 << (64 + number)),
            _ => None,
        }
    }

    pub fn must_spare(self, slot: Slot) -> bool {
        SlotSet::bit(slot).map_or(slot.file != File::Scratch, |bit| self.0 & bit != 0)
    }

    /// What is live before something that reads `used` and writes `defined`, given that this is live after it.
    fn before(self, used: SlotSet, defined: SlotSet) -> SlotSet {
        SlotSet(self.0 & !defined.0 | used.0)
    }
}

pub fn spared_slots(listing: &Listing) -> Vec<SlotSet> {
    let (segments, live_in) = (listing.segments(), live_slots(listing));
    let mut spared = vec![SlotSet::default(); segments.len()];
    let (mut visit, mut visits) = (vec![0; segments.len()], 0);
    for segment in segments {
        let Exit::Fork { targets, first, rejoin, .. } = segment.exit else { continue };
        for (running, waiting) in [(&targets[first..=first], targets[1 - first]), (&targets[..], rejoin)] {
            let Some(held) = live_in.get(waiting as usize) else { continue };
            let mut pending = running.to_vec();
            visits += 1;
            while let Some(id) = pending.pop() {
                if id != rejoin && std::mem::replace(&mut visit[id as usize], visits) != visits {
                    spared[id as usize].0 |= held.0;
                    pending.extend(successors(&segments[id as usize]));
                }
            }
        }
    }
    spared
}

fn successors(segment: &Segment) -> &[SegmentId] {
    match &segment.exit {
        Exit::Jump(next) | Exit::Then(_, next) => std::slice::from_ref(next),
        Exit::UniformBranch { targets, .. } | Exit::Fork { targets, .. } => targets,
        Exit::Return(_) | Exit::End | Exit::Fail(_) => &[],
    }
}

fn live_slots(listing: &Listing) -> Vec<SlotSet> {
    let effects: Vec<_> = listing.segments().iter().map(|segment| effect(listing, segment)).collect();
    let mut live_in = vec![SlotSet::default(); effects.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (id, (segment, &(used, defined))) in listing.segments().iter().zip(&effects).enumerate().rev() {
            let live_out = SlotSet(successors(segment).iter().fold(0, |set, &next| set | live_in[next as usize].0));
            let live = live_out.before(used, defined);
            changed |= std::mem::replace(&mut live_in[id], live) != live;
        }
    }
    live_in
}

/// The slots that a segment reads before writing them, and those that it writes.
fn effect(listing: &Listing, segment: &Segment) -> (SlotSet, SlotSet) {
    let of_slots = |slots: &[Slot]| SlotSet::of(slots.iter().copied());
    let of_values =
        |values: &[ir::Value]| SlotSet::of(values.iter().map(|&value| listing.slot(segment.function, value)));
    let of_exit = match &segment.exit {
        Exit::Then(control, _) => (of_slots(&control.operands), of_slots(&control.results)),
        Exit::Return(values) => (of_slots(values), SlotSet::default()),
        _ => Default::default(),
    };
    segment.sources.iter().rev().fold(of_exit, |(live, written), &source| {
        let (used, defined) = match source {
            Source::Instruction(block, position) => {
                let instruction = &listing.kernel().functions[segment.function].blocks[block].instructions[position];
                (of_values(&instruction.operands), of_values(&instruction.results))
            }
            Source::Copy { to, from } => (SlotSet::of([from]), SlotSet::of([to])),
            Source::Event(slot) => (SlotSet::of(slot), SlotSet::default()),
        };
        (live.before(used, defined), SlotSet(written.0 | defined.0))
    })
}
