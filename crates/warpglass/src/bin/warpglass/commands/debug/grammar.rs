//! The debugger's commands, as they are typed.

use remote::{BreakTarget, Motion, StepKind};
use report::text::table;

use super::client::ClientResult;

#[derive(Clone, Debug, PartialEq)]
pub enum DebuggerCommand {
    Break(BreakTarget, Option<String>),
    Watch(String),
    /// All of them, without a number.
    Delete(Option<u32>),
    Breakpoints,
    Findings(bool),
    Run,
    Start,
    Move(Motion),
    Thread(Option<[[u32; 3]; 2]>),
    Backtrace,
    Frame(usize),
    Up,
    Down,
    List,
    Print(String),
    Locals,
    Lanes(String),
    Warps,
    Why(String),
    Trace,
    Help,
    Quit,
}

pub struct Verb {
    /// The full one first.
    pub names: &'static [&'static str],
    operands: &'static str,
    meaning: &'static str,
    parse: fn(&str) -> Option<DebuggerCommand>,
}

const fn verb(
    names: &'static [&'static str],
    operands: &'static str,
    meaning: &'static str,
    parse: fn(&str) -> Option<DebuggerCommand>,
) -> Verb {
    Verb { names, operands, meaning, parse }
}

#[rustfmt::skip]
pub const VERBS: &[Verb] = &[
    verb(&["run", "r"], "", "start the program, and stop at a breakpoint or the first finding", |rest| alone(rest, DebuggerCommand::Run)),
    verb(&["start"], "", "start it, and stop at the first line of the first kernel", |rest| alone(rest, DebuggerCommand::Start)),
    verb(&["break", "b"], "FILE:LINE|NAME [if EXPR]", "stop at a line, or where a kernel or function begins", breakpoint),
    verb(&["watch"], "EXPR", "stop when memory is written, or a variable changes", |rest| text(rest).map(DebuggerCommand::Watch)),
    verb(&["delete", "d"], "[NUMBER]", "remove one of those, or all", |rest| alone(rest, DebuggerCommand::Delete(None)).or_else(|| Some(DebuggerCommand::Delete(Some(rest.parse().ok()?))))),
    verb(&["breakpoints"], "", "list them", |rest| alone(rest, DebuggerCommand::Breakpoints)),
    verb(&["findings"], "on|off", "whether to stop at what `check` finds", |rest| ["on", "off"].contains(&rest).then(|| DebuggerCommand::Findings(rest == "on"))),
    verb(&["continue", "c"], "", "go on to the next stop", |rest| motion(rest, Motion::Continue)),
    verb(&["step", "s"], "", "go to this thread's next line; its warp moves with it", |rest| motion(rest, Motion::Step(StepKind::Into))),
    verb(&["next", "n"], "", "the same, over calls and over a loop within the line", |rest| motion(rest, Motion::Step(StepKind::Over))),
    verb(&["finish"], "", "go on until the function returns", |rest| motion(rest, Motion::Step(StepKind::Out))),
    verb(&["end"], "", "go to the end of the launch", |rest| motion(rest, Motion::EndOfLaunch)),
    verb(&["reverse-continue", "rc"], "", "go back to the last stop in this launch", |rest| motion(rest, Motion::ReverseContinue)),
    verb(&["reverse-step", "rs"], "", "go back one line", |rest| motion(rest, Motion::ReverseStep(StepKind::Into))),
    verb(&["reverse-next", "rn"], "", "the same, over calls", |rest| motion(rest, Motion::ReverseStep(StepKind::Over))),
    verb(&["reverse-finish"], "", "go back to the line that called the function", |rest| motion(rest, Motion::ReverseStep(StepKind::Out))),
    verb(&["thread", "t"], "[X,Y,Z X,Y,Z]", "go to this line in another block and thread", thread),
    verb(&["backtrace", "bt", "where"], "", "list the calls that lead here", |rest| alone(rest, DebuggerCommand::Backtrace)),
    verb(&["frame", "f"], "NUMBER", "look at one of them", |rest| rest.parse().ok().map(DebuggerCommand::Frame)),
    verb(&["up"], "", "look at the caller", |rest| alone(rest, DebuggerCommand::Up)),
    verb(&["down"], "", "look at the function that it has called", |rest| alone(rest, DebuggerCommand::Down)),
    verb(&["list", "l"], "", "show the source around here", |rest| alone(rest, DebuggerCommand::List)),
    verb(&["print", "p"], "EXPR", "show the value of a C expression; `p[0]@8` is eight elements", |rest| text(rest).map(DebuggerCommand::Print)),
    verb(&["locals"], "", "show all variables", |rest| alone(rest, DebuggerCommand::Locals)),
    verb(&["lanes"], "EXPR", "show a value across the warp", |rest| text(rest).map(DebuggerCommand::Lanes)),
    verb(&["warps"], "", "show where each warp of the block stands", |rest| alone(rest, DebuggerCommand::Warps)),
    verb(&["why"], "EXPR", "say who stored a value, and what went into it", |rest| text(rest).map(DebuggerCommand::Why)),
    verb(&["trace"], "", "list this thread's lines, each with what it sets", |rest| alone(rest, DebuggerCommand::Trace)),
    verb(&["help", "h"], "", "list the commands", |_| Some(DebuggerCommand::Help)),
    verb(&["quit", "q", "exit"], "", "end the program and the debugger", |rest| alone(rest, DebuggerCommand::Quit)),
];

pub fn parse(line: &str) -> ClientResult<DebuggerCommand> {
    let (word, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    let verb = VERBS.iter().find(|verb| verb.names.contains(&word));
    let verb = verb.ok_or_else(|| format!("There is no command `{word}`: `help` lists them."))?;
    (verb.parse)(rest.trim()).ok_or_else(|| format!("That is written `{}`.", verb.usage()))
}

pub fn help() -> String {
    let row =
        |verb: &Verb| vec![verb.usage(), verb.names.get(1).copied().unwrap_or_default().into(), verb.meaning.into()];
    let rows: Vec<_> = VERBS.iter().map(row).collect();
    table("  ", "<<<", &rows) + "Ctrl-C stops a kernel that runs. An empty line repeats the last step.\n"
}

impl Verb {
    fn usage(&self) -> String {
        format!("{} {}", self.names[0], self.operands).trim_end().to_owned()
    }
}

fn alone(rest: &str, order: DebuggerCommand) -> Option<DebuggerCommand> {
    rest.is_empty().then_some(order)
}

fn motion(rest: &str, motion: Motion) -> Option<DebuggerCommand> {
    alone(rest, DebuggerCommand::Move(motion))
}

fn text(rest: &str) -> Option<String> {
    (!rest.is_empty()).then(|| rest.to_owned())
}

fn breakpoint(rest: &str) -> Option<DebuggerCommand> {
    let (place, condition) = match rest.split_once(" if ").or_else(|| rest.strip_suffix(" if").map(|it| (it, ""))) {
        Some((place, condition)) => (place.trim(), Some(text(condition.trim())?)),
        None => (rest, None),
    };
    let (file, line) = place.rsplit_once(':').unwrap_or(("", place));
    let target = match line.parse() {
        Ok(line) => BreakTarget::Line { file: file.trim_start_matches("./").to_owned(), line },
        Err(_) if place.contains('.') => return None,
        Err(_) => BreakTarget::Function(text(place)?),
    };
    Some(DebuggerCommand::Break(target, condition))
}

/// As findings write them, coordinates may have brackets. Those that are left out are 0.
fn thread(rest: &str) -> Option<DebuggerCommand> {
    let coordinates = |word: &str| {
        let mut all = [0; 3];
        for (axis, number) in word.trim_matches(['(', ')']).split(',').enumerate() {
            *all.get_mut(axis)? = number.parse().ok()?;
        }
        Some(all)
    };
    match rest.replace(", ", ",").split_whitespace().collect::<Vec<_>>()[..] {
        [] => Some(DebuggerCommand::Thread(None)),
        [block, thread] => Some(DebuggerCommand::Thread(Some([coordinates(block)?, coordinates(thread)?]))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn places_and_threads_are_read_as_people_write_them() {
        let line = |file: &str, line| BreakTarget::Line { file: file.into(), line };
        assert_eq!(
            parse("b ./my k.cu:12 if a ? b : c"),
            Ok(DebuggerCommand::Break(line("my k.cu", 12), Some("a ? b : c".into())))
        );
        assert_eq!(parse(" break 7 "), Ok(DebuggerCommand::Break(line("", 7), None)));
        assert_eq!(
            parse("break ns::sum<float>"),
            Ok(DebuggerCommand::Break(BreakTarget::Function("ns::sum<float>".into()), None))
        );
        assert_eq!(parse("thread (1, 2,0) 37"), Ok(DebuggerCommand::Thread(Some([[1, 2, 0], [37, 0, 0]]))));
        for wrong in ["break", "break k.cu", "break 7 if", "thread 1", "thread 1,2,3,4 0", "step 3", "print"] {
            assert!(parse(wrong).unwrap_err().starts_with("That is written"), "{wrong}");
        }
    }
}
