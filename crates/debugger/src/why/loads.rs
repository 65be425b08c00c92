//! The loads that have gone into a value. Those that are alike are shown as one, which is then followed.

use engine::Thread;
use inspect::InspectedValue;
use ir::HookId;
use rustc_hash::{FxHashMap, FxHashSet};

use super::log::{LogEntry, LoggedAccess, LoggedBytes, ReplayLog};
use super::slice::BackwardSlice;
use super::writers::{Writer, writers};
use super::{Inquiry, show};
use crate::DebugResult;
use crate::view::lane_of;

const MOST_GROUPS: usize = 8;

#[derive(Clone, Copy)]
struct Load<'a> {
    entry: &'a LogEntry,
    access: &'a LoggedAccess,
    writer: &'a Writer,
}

impl Inquiry<'_> {
    pub(super) fn loads(
        &mut self,
        slice: &BackwardSlice<'_>,
        log: &ReplayLog,
        thread: Thread,
        epoch: u64,
        depth: usize,
    ) -> DebugResult<()> {
        if slice.loads.is_empty() {
            return Ok(());
        }
        let cluster = self.examination.subject().cluster_of(thread.block);
        let questions: Vec<_> = slice.loads.iter().map(|(_, access)| (access.address, access.tick)).collect();
        let writers = writers(&mut self.examination.replay, epoch, cluster, &questions)?;
        let loads = slice.loads.iter().zip(&writers).map(|((entry, access), writer)| Load { entry, access, writer });
        let groups = self.alike(loads.rev());
        for group in groups.iter().take(MOST_GROUPS) {
            self.group(group, log, thread, depth)?;
        }
        if groups.len() > MOST_GROUPS {
            self.say(depth, format!("and {} more loads", groups.len() - MOST_GROUPS));
        }
        Ok(())
    }

    /// By the place that loads, the object, and the place that has stored.
    fn alike<'a>(&self, loads: impl Iterator<Item = Load<'a>>) -> Vec<Vec<Load<'a>>> {
        let code = &self.code;
        let place = |probe: HookId| code.sites()[code.probes.points[probe].site].place;
        let mut groups: Vec<Vec<Load<'a>>> = Vec::new();
        let mut positions = FxHashMap::default();
        for load in loads {
            // Optimised code has many instructions for one place, and under `-G` two loads may have the same.
            let instruction = code.kernel.ptx().debug.then_some(load.entry.probe);
            let object = self.examination.subject().kept.original(load.access.address).map(|it| it.addresses.start);
            let store = match load.writer {
                Writer::Known(write) => Some((place(write.probe), write.lost.is_some())),
                _ => None,
            };
            let key = (place(load.entry.shown), instruction, object, store, load.access.is_unwritten);
            let position = *positions.entry(key).or_insert(groups.len());
            groups.resize(groups.len().max(position + 1), Vec::new());
            groups[position].push(load);
        }
        groups
    }

    fn group(&mut self, group: &[Load<'_>], log: &ReplayLog, thread: Thread, depth: usize) -> DebugResult<()> {
        let (first_name, element) = self.as_loaded(group[0], log)?;
        // One that is not finite is the likeliest culprit.
        let is_odd = |load: &&Load<'_>| element.as_ref().is_some_and(|it| it.is_non_finite_in(&load.access.found));
        let chosen @ Load { entry, access, writer } = *group.iter().find(is_odd).unwrap_or(&group[0]);
        let mut text = self.as_loaded(chosen, log)?.0;
        if let (canonical, Some(_)) = self.name(access.address, access.found.len() as u32)?
            && canonical != text
        {
            text += &format!(" ({canonical})");
        }
        if !access.is_unwritten {
            text += &format!(" = {}", show(element.as_ref(), &access.found));
        }
        let origin = self.origin(writer, access.is_unwritten, Some(thread));
        if !self.mention(depth, format!("{text}, loaded at {}, {origin}", self.code.place(entry.shown))) {
            return Ok(());
        }
        if let [_, .., last] = group {
            let values: Vec<&LoggedBytes> = group.iter().map(|load| &load.access.found).collect();
            let range = format!("{first_name} to {}", self.as_loaded(*last, log)?.0);
            let values = sample(element.as_ref(), &values);
            self.say(depth + 1, format!("(one of {} such loads, {range}{values})", group.len()));
        }
        self.follow(writer, access.addresses(), element.as_ref(), depth + 1)
    }

    /// Names the element by the pointer variable that the load has gone through, if there is one.
    fn as_loaded(
        &self,
        Load { entry, access, .. }: Load<'_>,
        log: &ReplayLog,
    ) -> DebugResult<(String, Option<InspectedValue>)> {
        let now = self.examination.scene_as_it_is()?;
        let view = now.view(lane_of(self.examination.thread));
        let bytes = access.found.len() as u32;
        let points = &self.code.probes.points;
        let mut wanted: FxHashSet<_> = points[entry.probe].addresses.iter().copied().collect();
        let earlier = log.entries.range(..log.entries.partition_point(|it| it.tick < entry.tick)).rev();
        for step in earlier.take_while(|step| step.tick >= entry.call).filter(|step| step.call == entry.call) {
            let probe = &points[step.probe];
            if !probe.writes.first().is_some_and(|register| wanted.remove(register)) {
                continue;
            }
            match step.assigned(now.subject).filter(|_| self.code.line(step.probe).is_some()) {
                None => wanted.extend(&probe.reads),
                Some(variable) => {
                    if let Some(element) = view.and_then(|view| variable.element_at(access.address, bytes, &view)) {
                        let canonical = self.name(access.address, bytes)?;
                        // A parameter that the kernel has moved on would give the same name another meaning.
                        let is_ambiguous = canonical.0.split('[').next() == Some(variable.name());
                        return Ok(if is_ambiguous { canonical } else { (element.name().to_owned(), Some(element)) });
                    }
                }
            }
            if wanted.is_empty() {
                break;
            }
        }
        self.name(access.address, bytes)
    }
}

/// ", all 2" or ": 1, 2, 3, ..., 32"
fn sample(element: Option<&InspectedValue>, values: &[&LoggedBytes]) -> String {
    const SHOWN: usize = 6;
    if values.iter().all(|value| *value == values[0]) {
        return format!(", all {}", show(element, values[0]));
    }
    let mut shown: Vec<String> = values.iter().take(SHOWN).map(|value| show(element, value)).collect();
    if let Some(last) = values.last().filter(|_| values.len() > SHOWN) {
        shown.extend((values.len() > SHOWN + 1).then(|| "...".to_owned()));
        shown.push(show(element, last));
    }
    format!(": {}", shown.join(", "))
}
