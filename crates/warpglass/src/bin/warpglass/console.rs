//! What the command says for itself.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;

use report::Stop;
use report::terminal::{ProgressLine, Terminal};

use crate::{CommandFailure, Result, supervisor};

/// Writes to standard error. If that is closed there is nobody to tell, and the exit status still holds.
pub fn say(text: &str) {
    // The user has quit the debugger, and wants no report of half a run.
    if supervisor::interruption().is_some() && remote::Folder::from_env().is_some() {
        return;
    }
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn note(text: &str) {
    say(&Terminal::for_stderr().notice(&text.replace('\n', "\n      ")));
}

pub fn warn(message: &str) {
    say(&Terminal::for_stderr().warning(message, ""));
}

pub fn stop(stop: &Stop) {
    say(&Terminal::for_stderr().stop(stop));
}

/// Writes a command's answer to standard output.
pub fn answer(text: impl AsRef<[u8]>) -> Result<u8> {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(0),
        Err(cause) => Err(CommandFailure::new(format!("cannot write to standard output: {cause}"), "")),
    }
}

/// Keeps the step under way on the progress line, until it is dropped.
pub struct ShownProgress(Arc<Mutex<ConsoleState>>);

#[derive(Default)]
struct ConsoleState {
    step: String,
    line: Option<ProgressLine>,
}

impl ShownProgress {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    fn shown(&self) -> MutexGuard<'_, ConsoleState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn tick(shown: &Mutex<ConsoleState>) {
    loop {
        thread::sleep(ProgressLine::PERIOD);
        let Ok(mut shown) = shown.lock() else { return };
        let ConsoleState { step, line: Some(line) } = &mut *shown else { return };
        if line.is_due() {
            line.show(step);
        }
    }
}

impl toolkit::Progress for ShownProgress {
    fn notice(&self, text: &str) {
        let mut shown = self.shown();
        if let Some(line) = &mut shown.line {
            line.erase();
        }
        note(text);
    }

    fn working(&self, step: &str) {
        let mut shown = self.shown();
        shown.step = step.to_owned();
        if shown.line.is_none()
            && let Some(line) = ProgressLine::start()
        {
            shown.line = Some(line);
            let shared = Arc::clone(&self.0);
            thread::spawn(move || tick(&shared));
        }
    }
}

/// For a tool inside someone else's build, which owns the terminal: it draws no progress line.
pub struct ToolNotices;

impl toolkit::Progress for ToolNotices {
    fn notice(&self, text: &str) {
        note(text);
    }
}

impl Drop for ShownProgress {
    fn drop(&mut self) {
        self.shown().line = None;
    }
}
