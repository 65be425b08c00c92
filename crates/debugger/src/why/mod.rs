//! `why`: where a value came from.
//!
//! Within a thread that is a [`mod@slice`] of its [`log`], which ends at loads and shuffles. Each load's [writer](writers) is
//! another thread at another moment, and so on. Loads that are alike are shown as one, and one of them is followed.

mod loads;
mod log;
mod slice;
mod writers;

use std::ops::Range;

use engine::{AccessKind, Thread, WARP};
use inspect::{Expression, InspectedThread as _, InspectedValue, ReadResult, ValuePlace};
use ir::probes::{ProbeKind, ProbedWork};
use ir::{HookId, Space};
use report::text::dimensions;
use rustc_hash::FxHashSet;

use crate::code::DebuggedCode;
use crate::examination::{Examination, evaluate};
use crate::floats::non_finite;
use crate::replay::Moment;
use crate::view::lane_of;
use crate::{DebugResult, names};
use log::{LogEntry, ReplayLog};
use slice::{BackwardSlice, SliceCell};
use writers::{LastWrite, Writer, writers};

/// So many stores and shuffles are followed for one answer, since each costs two runs of a block.
const MOST_FOLLOWED: usize = 24;
const MOST_VARIABLES: usize = 8;
const LARGEST_VALUE: u64 = 16;

struct Inquiry<'a> {
    examination: &'a mut Examination,
    code: std::sync::Arc<DebuggedCode>,
    text: String,
    followed: usize,
    /// The stores that have been followed to their end. Another like one of them would say the same.
    explained: FxHashSet<HookId>,
    /// A value may go into the one that is asked about by several ways, and is shown once.
    mentioned: FxHashSet<String>,
}

/// Where in a thread's log an inquiry starts.
enum Start {
    Cells(Vec<SliceCell>),
    /// The instruction that is under way stores to these addresses.
    Store(Range<u64>),
    /// It is a shuffle, which hands its value to another lane.
    Shuffle,
}

impl Examination {
    pub fn why(&mut self, text: &str, frame: usize) -> DebugResult<String> {
        let shown = self.frame_for(text, frame)?;
        let view = shown.view;
        let value = evaluate(text, &shown)?;
        let heading = format!("{text} = {}", value.summary(&view));
        let registers = |names: &[String]| {
            let ids = names.iter().flat_map(|name| view.pieces(name));
            ids.map(|&id| SliceCell::Register(view.entered(), id)).collect()
        };
        let mut place = None;
        let cells: Vec<SliceCell> = match value.place() {
            Some(ValuePlace::Memory { bytes, .. }) if bytes > LARGEST_VALUE => {
                return Err(format!("`{text}` has many values: ask about one of its elements."));
            }
            Some(ValuePlace::Memory { address, bytes }) => match Space::of_window(address) {
                Some(Space::Parameter) => return Ok(format!("{heading}, an argument of the launch\n")),
                Some(Space::Local) => (address..address + bytes).map(SliceCell::Local).collect(),
                _ => {
                    let pieces = (address..address + bytes).filter_map(|address| view.register_at(address));
                    place = Some((address..address + bytes, view.read(address, &mut [0]) == ReadResult::Unwritten));
                    pieces.map(|(id, _)| SliceCell::Register(view.entered(), id)).collect()
                }
            },
            Some(ValuePlace::Registers(_)) => registers(&Vec::from_iter(value.register().map(str::to_owned))),
            None => {
                let bound =
                    Expression::parse(text).and_then(|it| it.bind(&shown.scope())).map_err(|it| it.to_string())?;
                if bound.reads_memory() {
                    return Err(format!("`{text}` is computed by the debugger: ask about one of its parts."));
                }
                registers(&bound.registers())
            }
        };
        let moment = self.scene_as_it_is()?.moment;
        let thread = self.thread;
        let code = self.subject().code.clone();
        let mut inquiry = Inquiry {
            examination: self,
            code,
            text: String::new(),
            followed: 0,
            explained: FxHashSet::default(),
            mentioned: FxHashSet::default(),
        };
        match place.filter(|_| cells.is_empty()) {
            Some((addresses, is_unwritten)) => inquiry.memory(text, &value, heading, addresses, is_unwritten)?,
            None => {
                inquiry.say(0, format!("{heading} in {}", inquiry.examination.subject().describe(thread)));
                inquiry.thread(thread, moment, Start::Cells(cells), 1)?;
            }
        }
        Ok(inquiry.text)
    }
}

impl Inquiry<'_> {
    fn say(&mut self, depth: usize, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "  ".repeat(depth), line.as_ref());
    }

    /// False if the same has been said before.
    fn mention(&mut self, depth: usize, line: String) -> bool {
        let is_new = self.mentioned.insert(line.clone());
        if is_new {
            self.say(depth, line);
        }
        is_new
    }

    fn writer(&mut self, address: u64, before: Moment, thread: Thread) -> DebugResult<Writer> {
        let cluster = self.examination.subject().cluster_of(thread.block);
        Ok(writers(&mut self.examination.replay, before.epoch, cluster, &[(address, before.tick)])?.remove(0))
    }

    /// The question is about shared or global memory.
    fn memory(
        &mut self,
        text: &str,
        value: &InspectedValue,
        heading: String,
        addresses: Range<u64>,
        is_unwritten: bool,
    ) -> DebugResult<()> {
        let thread = self.examination.thread;
        let is_shared = Space::of_window(addresses.start).is_some();
        let scene = self.examination.scene_as_it_is()?.moment;
        let end = Moment { epoch: self.examination.replay.clusters(), tick: 0 };
        let before = if self.examination.moment.is_some() || is_shared { scene } else { end };
        let mut writer = self.writer(addresses.start, before, thread)?;
        let mut heading = heading;
        if matches!(writer, Writer::Nobody) && !is_shared && before != end {
            // The user has stopped early, and most likely means the launch's result.
            if let Writer::Known(later) = self.writer(addresses.start, end, thread)? {
                self.say(0, format!("{heading}, and the launch has yet to write it. Later:"));
                let shown = if later.bytes.is_empty() {
                    String::new()
                } else {
                    format!(" = {}", value.show_bytes(&later.bytes))
                };
                heading = format!("{text}{shown}");
                writer = Writer::Known(later);
            }
        }
        let origin = self.origin(&writer, is_unwritten, None);
        self.say(0, format!("{heading}, {origin}"));
        self.follow(&writer, addresses, Some(value), 1)
    }

    /// "stored at sum.cu:12 by thread (3,0,0)". `reader` is the thread that the text is about.
    fn origin(&self, writer: &Writer, is_unwritten: bool, reader: Option<Thread>) -> String {
        match writer {
            Writer::Nobody if is_unwritten => "never written".to_owned(),
            Writer::Nobody => "as it was before the launch".to_owned(),
            Writer::Unknown => "stored by an earlier block".to_owned(),
            Writer::Known(write) => {
                let verb = match write {
                    LastWrite { source: Some(_), .. } => "copied",
                    LastWrite { kind: AccessKind::Atomic, .. } => "updated atomically",
                    _ => "stored",
                };
                format!("{verb} at {} by {}", self.code.place(write.probe), self.who(write.thread, reader))
            }
        }
    }

    fn who(&self, thread: Thread, reader: Option<Thread>) -> String {
        let subject = self.examination.subject();
        match reader {
            Some(reader) if reader == thread => "the same thread".to_owned(),
            Some(reader) if reader.block == thread.block => {
                format!("thread {}", dimensions(subject.coordinates(thread)[1]))
            }
            _ => subject.describe(thread),
        }
    }

    /// Goes on from a write to what went into it. `element` tells the type of its bytes.
    fn follow(
        &mut self,
        writer: &Writer,
        addresses: Range<u64>,
        element: Option<&InspectedValue>,
        depth: usize,
    ) -> DebugResult<()> {
        let Writer::Known(write) = writer else { return Ok(()) };
        if let Some(lost) = &write.lost {
            let length = lost.bytes.len().min((addresses.end - addresses.start) as usize);
            let old = if length == 0 {
                "what".to_owned()
            } else {
                format!("the {} that", show(element, &lost.bytes[..length]))
            };
            let who = self.who(lost.thread, None);
            let place = self.code.place(lost.probe);
            self.say(depth, format!("note: this overwrote {old} {who} had stored at {place}, which nobody had read"));
        }
        if self.explained.contains(&write.probe) {
            return Ok(());
        }
        if let Some(source) = write.source {
            let name = self.name(source, (addresses.end - addresses.start) as u32)?.0;
            let writer = self.writer(source, write.moment, write.thread)?;
            let origin = self.origin(&writer, false, Some(write.thread));
            self.say(depth, format!("from {name}, {origin}"));
            return self.follow(&writer, source..source + (addresses.end - addresses.start), element, depth + 1);
        }
        self.thread(write.thread, write.moment, Start::Store(addresses), depth)?;
        self.explained.insert(write.probe);
        Ok(())
    }

    fn name(&self, address: u64, bytes: u32) -> DebugResult<(String, Option<InspectedValue>)> {
        let now = self.examination.scene_as_it_is()?;
        let element = names::element(&now, lane_of(self.examination.thread), address, bytes);
        Ok((element.as_ref().map_or_else(|| names::anonymous(&now, address), |it| it.name().to_owned()), element))
    }

    /// Says what went into some values of one thread.
    fn thread(&mut self, thread: Thread, until: Moment, start: Start, depth: usize) -> DebugResult<()> {
        self.followed += 1;
        if self.followed > MOST_FOLLOWED {
            self.say(depth, "...: choose that thread, and ask again");
            return Ok(());
        }
        let code = self.code.clone();
        let log = ReplayLog::of(&mut self.examination.replay, thread, until, !matches!(start, Start::Cells(_)))?;
        let mut entries = log.entries.iter().rev();
        let mut slice = match start {
            Start::Cells(cells) => BackwardSlice::wanting(cells),
            Start::Store(_) | Start::Shuffle => {
                let Some(last) = entries.next() else { return Ok(()) };
                BackwardSlice::of_inputs(&code.probes, last, if let Start::Store(it) = start { Some(it) } else { None })
            }
        };
        slice.follow(&code.probes, entries);
        self.remark(&slice, &log, depth);
        self.variables(&slice, depth)?;
        self.loads(&slice, &log, thread, until.epoch, depth)?;
        self.shuffles(&slice, thread, until.epoch, depth)?;
        if slice.loads.is_empty() && slice.shuffles.is_empty() {
            self.say(depth, "from no memory: only constants, indices or the launch's arguments");
        }
        Ok(())
    }

    fn remark(&mut self, slice: &BackwardSlice<'_>, log: &ReplayLog, depth: usize) {
        let code = self.code.clone();
        let kind = |entry: &LogEntry| code.probes.points[entry.probe].kind;
        let made = |entry: &LogEntry| match kind(entry) {
            ProbeKind::Done(ProbedWork::Float(ty)) => non_finite(ty, entry.value),
            _ => None,
        };
        let first_nan = slice.entries.iter().rev().find(|entry| made(entry).is_some_and(f32::is_nan));
        if let Some(entry) = first_nan {
            self.say(depth, format!("note: the first arithmetic to give a NaN here is at {}", code.place(entry.shown)));
        }
        if let Some(entry) = slice.entries.iter().find(|entry| kind(entry) == ProbeKind::Done(ProbedWork::Matrix)) {
            let place = code.place(entry.shown);
            self.say(
                depth,
                format!("note: the matrix instruction at {place} mixes all lanes, and only this one is followed"),
            );
        }
        if log.is_cut && slice.unwritten().next().is_some() {
            self.say(depth, "note: the thread has run too long for its earliest steps to be followed");
        } else if slice.unwritten().any(|cell| matches!(cell, SliceCell::Local(_))) {
            self.say(depth, "note: some of it comes from a local variable that was never written");
        }
    }

    /// The last assignment to each variable on the way.
    fn variables(&mut self, slice: &BackwardSlice<'_>, depth: usize) -> DebugResult<()> {
        let now = self.examination.scene_as_it_is()?;
        let Some(view) = now.view(lane_of(self.examination.thread)) else { return Ok(()) };
        let mut seen = FxHashSet::default();
        let mut names = FxHashSet::default();
        let entries = slice.entries.iter().filter(|it| self.code.line(it.probe).is_some() && seen.insert(it.probe));
        let assignments = entries.filter_map(|entry| Some((entry, entry.assigned(now.subject)?)));
        let latest = assignments.filter(|(_, value)| names.insert(value.name().to_owned())).take(MOST_VARIABLES);
        let describe = |(entry, value): (&&LogEntry, InspectedValue)| {
            format!("{} = {}, set at {}", value.name(), value.summary(&view), self.code.place(entry.shown))
        };
        latest.map(describe).collect::<Vec<_>>().into_iter().for_each(|line| _ = self.mention(depth, line));
        Ok(())
    }

    fn shuffles(&mut self, slice: &BackwardSlice<'_>, thread: Thread, epoch: u64, depth: usize) -> DebugResult<()> {
        let mut shuffles = slice.shuffles.clone();
        shuffles.reverse();
        for alike in shuffles
            .chunk_by(|a, b| self.code.line(a.shown) == self.code.line(b.shown))
            .map(<[_]>::to_vec)
            .collect::<Vec<_>>()
        {
            let sources: Vec<(usize, u64)> = alike.iter().filter_map(|entry| entry.shuffle).collect();
            let lanes: Vec<String> = sources.iter().take(WARP).map(|(lane, _)| lane.to_string()).collect();
            let (lane, tick) = sources[0];
            let place = self.code.place(alike[0].shown);
            match &lanes[..] {
                [only] => self.say(depth, format!("a value shuffled at {place} from lane {only}")),
                _ => self.say(depth, format!("values shuffled at {place} from lanes {}", lanes.join(", "))),
            }
            let source = Thread { thread: thread.thread - lane_of(thread) as u32 + lane as u32, ..thread };
            if self.explained.insert(alike[0].shown) {
                self.thread(source, Moment { epoch, tick }, Start::Shuffle, depth + 1)?;
            }
        }
        Ok(())
    }
}

fn show(element: Option<&InspectedValue>, bytes: &[u8]) -> String {
    element.map_or_else(|| names::raw(bytes), |element| element.show_bytes(bytes))
}
