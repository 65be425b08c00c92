//! Carries out the commands, and words their answers.

use std::collections::HashSet;
use std::process::Stdio;

use remote::{BreakTarget, DebugRequest, DebugStop, Motion, Reason, Reply, lane_ranges};
use report::terminal::{Terminal, takes_colour};
use report::text::{dimensions, file_name, printable, seconds, table};
use report::{Frame, Sources};

use super::client::{ClientEvent, ClientResult, DebugClient};
use super::grammar::{self, DebuggerCommand};
use crate::console;

/// As `--timeout` gives elsewhere.
const OUT_OF_TIME: i32 = 124;
const LINES_AROUND: u32 = 5;

pub struct Shell {
    pub client: DebugClient,
    /// Otherwise the commands come from there.
    lends_input: bool,
    sources: Sources,
    stop: Option<Box<DebugStop>>,
    frame: usize,
    has_started: bool,
    has_stopped: bool,
    hit: HashSet<u32>,
    /// That of the program, once it has ended by itself.
    status: Option<i32>,
}

fn say(text: &str) {
    _ = console::answer(text);
}

/// For text with parts that are the user's.
pub fn tell(text: impl AsRef<str>) {
    say(&format!("{}\n", printable(text.as_ref().trim_end())));
}

impl Shell {
    pub fn new(client: DebugClient, lends_input: bool) -> Shell {
        Shell {
            client,
            lends_input,
            sources: Sources::default(),
            stop: None,
            frame: 0,
            has_started: false,
            has_stopped: false,
            hit: HashSet::new(),
            status: None,
        }
    }

    pub fn obey(&mut self, order: DebuggerCommand) {
        if let Err(reason) = self.try_to_obey(order) {
            tell(reason);
        }
    }

    /// A program that is ending anyway may say its last words. Gives the debugger's own exit status.
    pub fn close(mut self) -> u8 {
        if self.client.is_stopped() && self.stop.as_ref().is_some_and(|stop| stop.reason == Reason::Exit) {
            self.client.orders = remote::Orders::default();
            if self.client.travel(Motion::Leave).is_ok()
                && let ClientEvent::Exited(status) = self.client.wait()
            {
                self.status = Some(status);
            }
        }
        // What has been found is the very reason for debugging, and no failure of it.
        let is_failure = |&status: &i32| !self.has_stopped || [OUT_OF_TIME, crate::TOOL_ERROR.into()].contains(&status);
        self.status.filter(is_failure).unwrap_or(0) as u8
    }

    /// All that an expression could start with here.
    pub fn names(&mut self) -> Vec<String> {
        if let Ok(Reply::Names(names)) = self.client.ask(&DebugRequest::Names { frame: self.frame }) {
            names
        } else {
            Vec::new()
        }
    }

    fn try_to_obey(&mut self, order: DebuggerCommand) -> ClientResult<()> {
        match order {
            DebuggerCommand::Break(target, condition) => {
                let place = describe(&target, condition.as_deref());
                tell(format!("Breakpoint {} at {place}", self.client.add_breakpoint(target, condition)));
            }
            DebuggerCommand::Watch(expression) => {
                let (number, reach) = self.client.add_watchpoint(&expression, self.frame)?;
                tell(format!(
                    "Watchpoint {number} on {expression}{}",
                    reach.map_or(String::new(), |it| format!(": {it}"))
                ));
            }
            DebuggerCommand::Delete(number) => self.delete(number)?,
            DebuggerCommand::Breakpoints => self.list_breakpoints(),
            DebuggerCommand::Findings(stops) => self.client.orders.stops_at_findings = stops,
            DebuggerCommand::Run => self.start(false)?,
            DebuggerCommand::Start => self.start(true)?,
            DebuggerCommand::Move(Motion::Continue) if !self.has_started => self.start(false)?,
            DebuggerCommand::Move(Motion::Step(_)) if !self.has_started => self.start(true)?,
            DebuggerCommand::Help => say(&grammar::help()),
            DebuggerCommand::Quit => {}
            question => {
                self.start_for(&question)?;
                self.ask(question)?;
            }
        }
        Ok(())
    }

    /// A question that comes before `run` is put at the first stop. `why` is about results, so it passes findings.
    fn start_for(&mut self, question: &DebuggerCommand) -> ClientResult<()> {
        if self.has_started {
            return Ok(());
        }
        let stops_at_findings = self.client.orders.stops_at_findings;
        self.client.orders.stops_at_findings &= !matches!(question, DebuggerCommand::Why(_));
        let started = self.start(false);
        self.client.orders.stops_at_findings = stops_at_findings;
        started
    }

    fn ask(&mut self, question: DebuggerCommand) -> ClientResult<()> {
        let frame = self.frame;
        match question {
            DebuggerCommand::Move(motion) => match self.client.travel(motion)? {
                Some(stop) => self.show_stop(stop),
                None => self.wait(),
            },
            DebuggerCommand::Thread(Some([block, thread])) => {
                if let Reply::Stopped(stop) = self.client.ask(&DebugRequest::Thread { block, thread })? {
                    self.show_stop(stop);
                }
            }
            DebuggerCommand::Thread(None) => tell(whereabouts(self.stop.as_ref().ok_or("No thread is stopped.")?)),
            DebuggerCommand::Backtrace => {
                let row = |(number, frame)| vec![format!("#{number}"), describe_frame(&frame)];
                tell(table("", "<<", &self.client.frames()?.into_iter().enumerate().map(row).collect::<Vec<_>>()));
            }
            DebuggerCommand::Frame(number) => self.choose_frame(number)?,
            DebuggerCommand::Up => self.choose_frame(frame + 1)?,
            DebuggerCommand::Down => self.choose_frame(frame.checked_sub(1).ok_or("This is the innermost frame.")?)?,
            DebuggerCommand::List => {
                let place = self.client.frames()?.into_iter().nth(frame).unwrap_or_default();
                let lines = place.line.saturating_sub(LINES_AROUND)..=place.line + LINES_AROUND;
                let text: String = lines.filter_map(|line| self.source_line(&place, line)).collect();
                tell(if text.is_empty() { format!("{} cannot be read.", place.file) } else { text });
            }
            DebuggerCommand::Print(expression) => {
                for value in self.client.values(&DebugRequest::Evaluate { expression: expression.clone(), frame })? {
                    tell(assignment(&expression, &value.text));
                }
            }
            DebuggerCommand::Locals => {
                let locals = self.client.values(&DebugRequest::Locals { frame })?;
                locals.iter().for_each(|local| tell(assignment(&local.expression, &local.summary)));
                locals.is_empty().then(|| tell("No variables are known here: only code built with `-G` has them."));
            }
            DebuggerCommand::Lanes(expression) => tell(self.client.text(&DebugRequest::Lanes { expression, frame })?),
            DebuggerCommand::Why(expression) => tell(self.client.text(&DebugRequest::Why { expression, frame })?),
            DebuggerCommand::Warps => tell(self.client.text(&DebugRequest::Warps)?),
            DebuggerCommand::Trace => tell(self.client.text(&DebugRequest::Trace)?),
            _ => {}
        }
        Ok(())
    }

    fn start(&mut self, stops_at_entry: bool) -> ClientResult<()> {
        self.client.orders.stops_at_entry = stops_at_entry;
        let input = if self.lends_input { Stdio::inherit() } else { Stdio::null() };
        self.client.start(|command| _ = command.stdin(input))?;
        self.has_started = true;
        self.stop = None;
        // They may have been edited since the last run.
        self.sources = Sources::default();
        self.wait();
        Ok(())
    }

    fn wait(&mut self) {
        let ending = match self.client.wait() {
            ClientEvent::Stopped(stop) => return self.show_stop(stop),
            ClientEvent::Exited(status) => {
                self.status = Some(status);
                self.note_idle_breakpoints();
                format!("The program has ended, and `check` would exit with {status}.")
            }
            ClientEvent::TimedOut(timeout) => {
                self.status = Some(OUT_OF_TIME);
                format!(
                    "The program was stopped after running for {}, as `--timeout` says.",
                    seconds(timeout.as_secs_f64())
                )
            }
            ClientEvent::Killed => "The program was ended.".to_owned(),
        };
        self.stop = None;
        tell(ending);
    }

    fn note_idle_breakpoints(&mut self) {
        for breakpoint in self.client.orders.breakpoints.iter().filter(|it| self.hit.insert(it.number)) {
            let place = describe(&breakpoint.target, breakpoint.condition.as_deref());
            tell(format!("Breakpoint {} was never hit: no thread of a kernel came to {place}.", breakpoint.number));
        }
        for watchpoint in self.client.orders.watchpoints.iter().filter(|it| self.hit.insert(it.number)) {
            tell(format!("Watchpoint {} on {} was never hit.", watchpoint.number, watchpoint.expression));
        }
    }

    fn show_stop(&mut self, stop: Box<DebugStop>) {
        let last = self.stop.take();
        let heading = match &stop.reason {
            Reason::Breakpoint(number) => {
                self.hit.insert(*number);
                format!("Breakpoint {number}")
            }
            Reason::Watchpoint { number, expression, old, new } => {
                self.hit.insert(*number);
                format!("Watchpoint {number}: {expression} = {new}, was {old}")
            }
            Reason::Finding(finding) => {
                say(&Terminal::new(takes_colour(&std::io::stdout())).finding(finding));
                format!("Stopped just before this `{}`", finding.kind)
            }
            Reason::Interrupt => "Interrupted".to_owned(),
            Reason::EndOfLaunch => "The launch has ended.".to_owned(),
            Reason::Exit => {
                self.note_idle_breakpoints();
                format!("The program is ending. This is the end of its last launch: {}", stop.launch)
            }
            Reason::Entry | Reason::Step | Reason::Switch => String::new(),
        };
        let is_new_launch = last.as_ref().is_none_or(|last| last.launch != stop.launch);
        let launch = is_new_launch && !matches!(stop.reason, Reason::Exit | Reason::Finding(_));
        let is_as_before =
            last.is_some_and(|last| whereabouts(&last) == whereabouts(&stop)) && stop.reason == Reason::Step;
        let has_thread = !is_as_before && (stop.place.is_some() || stop.reason == Reason::Switch);
        let lines = [
            Some(heading).filter(|heading| !heading.is_empty()),
            launch.then(|| format!("In {}", stop.launch)),
            has_thread.then(|| whereabouts(&stop)),
            stop.place.as_ref().map(|place| self.excerpt(place)),
        ];
        lines.iter().flatten().chain(&stop.notes).for_each(tell);
        self.frame = 0;
        self.has_stopped = true;
        self.stop = Some(stop);
    }

    fn excerpt(&mut self, place: &Frame) -> String {
        let source = self.sources.line(&place.file, place.line).unwrap_or_default().trim();
        format!("{}:{}  {source}", file_name(&place.file), place.line)
    }

    fn source_line(&mut self, place: &Frame, line: u32) -> Option<String> {
        let mark = if line == place.line { '>' } else { ' ' };
        self.sources.line(&place.file, line).map(|text| format!("{mark} {line:>4}  {text}\n"))
    }

    fn choose_frame(&mut self, number: usize) -> ClientResult<()> {
        let frame = self.client.frames()?.into_iter().nth(number).ok_or(format!("There is no frame {number}."))?;
        self.frame = number;
        tell(format!("#{number}  {}\n{}", describe_frame(&frame), self.excerpt(&frame)));
        Ok(())
    }

    fn delete(&mut self, number: Option<u32>) -> ClientResult<()> {
        let orders = &mut self.client.orders;
        let count = orders.breakpoints.len() + orders.watchpoints.len();
        orders.breakpoints.retain(|it| number.is_some_and(|number| number != it.number));
        orders.watchpoints.retain(|it| number.is_some_and(|number| number != it.number));
        match number.filter(|_| count == orders.breakpoints.len() + orders.watchpoints.len()) {
            Some(number) => Err(format!("There is no breakpoint {number}.")),
            None => Ok(()),
        }
    }

    fn list_breakpoints(&self) {
        let orders = &self.client.orders;
        let breakpoints =
            orders.breakpoints.iter().map(|it| (it.number, describe(&it.target, it.condition.as_deref())));
        let watchpoints = orders.watchpoints.iter().map(|it| (it.number, format!("watch {}", it.expression)));
        let mut all: Vec<_> = breakpoints.chain(watchpoints).collect();
        all.sort();
        all.iter().for_each(|(number, text)| tell(format!("{number}  {text}")));
        all.is_empty().then(|| tell("There are none."));
    }
}

fn assignment(name: &str, value: &str) -> String {
    if value.starts_with('\n') { format!("{name} ={value}") } else { format!("{name} = {value}") }
}

fn describe(target: &BreakTarget, condition: Option<&str>) -> String {
    let place = match target {
        BreakTarget::Line { file, line } if file.is_empty() => format!("line {line}"),
        BreakTarget::Line { file, line } => format!("{file}:{line}"),
        BreakTarget::Function(name) => name.clone(),
    };
    condition.map_or(place.clone(), |condition| format!("{place} if {condition}"))
}

fn describe_frame(frame: &Frame) -> String {
    format!("{} at {}:{}", frame.function, file_name(&frame.file), frame.line).trim_start().to_owned()
}

/// Says too that a lane does not move alone.
pub fn whereabouts(stop: &DebugStop) -> String {
    let thread = format!("Thread {} of block {}", dimensions(stop.thread), dimensions(stop.block));
    match &stop.place {
        Some(place) => {
            let noun = if stop.lanes.count_ones() == 1 { "lane" } else { "lanes" };
            let lanes = lane_ranges(stop.lanes);
            format!("{thread}, in {}; it steps with warp {}, {noun} {lanes}", place.function, stop.warp)
        }
        None => thread,
    }
}
