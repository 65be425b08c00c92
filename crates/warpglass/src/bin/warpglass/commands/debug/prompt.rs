//! Where the commands come from: `-e`, a terminal, or a pipe.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use remote::Motion;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::{CompletionType, Config, Context, Editor};
use signal_hook::iterator::Signals;

use super::DebugTarget;
use super::client::DebugClient;
use super::grammar::{self, DebuggerCommand, VERBS};
use super::shell::{Shell, tell};
use crate::{CommandFailure, Result, console};

const PROMPT: &str = "(warpglass) ";
/// A kernel that runs has heeded Ctrl-C by then.
const PATIENCE: Duration = Duration::from_millis(300);

/// All are read first, so that a slip in the last does not waste a run.
pub fn execute(target: DebugTarget, commands: &[String]) -> Result<u8> {
    let parse =
        |command: &String| grammar::parse(command).map_err(|it| CommandFailure::new(format!("`-e '{command}'`"), it));
    let orders: Vec<DebuggerCommand> = commands.iter().map(parse).collect::<Result<_>>()?;
    let orders: Vec<DebuggerCommand> = orders.into_iter().take_while(|order| *order != DebuggerCommand::Quit).collect();
    let mut shell = open(target, true)?;
    let count = orders.len();
    for (position, order) in orders.into_iter().enumerate() {
        let only_runs = matches!(order, DebuggerCommand::Run | DebuggerCommand::Move(Motion::Continue));
        shell.client.orders.stops_at_exit = position + 1 < count || !only_runs;
        shell.obey(order);
    }
    Ok(shell.close())
}

pub fn converse(target: DebugTarget) -> Result<u8> {
    let is_terminal = io::stdin().is_terminal();
    let shell = RefCell::new(open(target, is_terminal)?);
    shell.borrow_mut().client.orders.stops_at_exit = true;
    let config = Config::builder().auto_add_history(is_terminal).completion_type(CompletionType::List).build();
    let mut editor: Editor<PromptCompleter<'_>, FileHistory> = Editor::with_config(config)?;
    editor.set_helper(Some(PromptCompleter(&shell)));
    let history =
        toolkit::Cache::open().ok().filter(|_| is_terminal).map(|cache| cache.root().join("debugger-history"));
    if let Some(history) = &history {
        _ = editor.load_history(history);
        tell("`run` stops at the first finding, and `help` lists the commands.");
    }
    let mut last_step = None;
    loop {
        let line = match editor.readline(PROMPT) {
            Ok(line) => line,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => break,
            Err(error) => return Err(error.into()),
        };
        let order = if line.trim().is_empty() { last_step.clone().map(Ok) } else { Some(grammar::parse(&line)) };
        match order {
            Some(Ok(DebuggerCommand::Quit)) => break,
            Some(Ok(order)) => {
                last_step =
                    Some(order.clone()).filter(|order| is_terminal && matches!(order, DebuggerCommand::Move(_)));
                shell.borrow_mut().obey(order);
            }
            Some(Err(reason)) => tell(reason),
            None => {}
        }
    }
    if let Some(history) = &history {
        _ = editor.append_history(history);
    }
    drop(editor);
    Ok(shell.into_inner().close())
}

fn open(target: DebugTarget, lends_input: bool) -> Result<Shell> {
    let client = DebugClient::new(target).map_err(|cause| {
        CommandFailure::new(
            format!("cannot make a socket in the temporary folder: {cause}"),
            "set TMPDIR to a short path",
        )
    })?;
    let interrupter = client.interrupter();
    let mut signals = Signals::new([libc::SIGINT])?;
    thread::Builder::new().spawn(move || {
        for _ in signals.forever() {
            if !interrupter.interrupt() {
                interrupter.end_program();
            }
            console::say("\n");
            thread::sleep(PATIENCE);
            if interrupter.is_unheeded() {
                console::say("No kernel is running: the next one will stop. Ctrl-C once more ends the program.\n");
            }
        }
    })?;
    Ok(Shell::new(client, lends_input))
}

/// Of commands, and after them of variables.
struct PromptCompleter<'a>(&'a RefCell<Shell>);

impl Completer for PromptCompleter<'_> {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        let is_verb = !typed.trim_start().contains(' ');
        let start = typed.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_' || is_verb && c == '-').len();
        let mut words: Vec<String> = match is_verb {
            true => VERBS.iter().map(|verb| verb.names[0].to_owned()).collect(),
            false => self.0.borrow_mut().names(),
        };
        words.retain(|word| word.starts_with(&typed[start..]));
        Ok((start, words))
    }
}

impl rustyline::hint::Hinter for PromptCompleter<'_> {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for PromptCompleter<'_> {}
impl rustyline::validate::Validator for PromptCompleter<'_> {}
impl rustyline::Helper for PromptCompleter<'_> {}
