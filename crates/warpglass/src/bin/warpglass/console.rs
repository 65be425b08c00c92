//! What the command says for itself.

use std::io::{self, IsTerminal, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, thread};

use report::Stop;
use report::terminal::Terminal;
use report::text::printable;

use crate::{Failure, Result};

/// Work that ends sooner than this shows no progress line.
const PATIENCE: Duration = Duration::from_millis(500);
const ERASE_LINE: &str = "\r\x1b[K";

/// Writes to standard error. If that is closed there is nobody to tell, and the exit status still holds.
pub fn say(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn note(text: &str) {
    say(&Terminal::for_stderr().notice(&text.replace('\n', "\n      ")));
}

pub fn stop(stop: &Stop) {
    say(&Terminal::for_stderr().stop(stop));
}

/// Writes a command's answer to standard output.
pub fn answer(text: impl AsRef<[u8]>) -> Result<u8> {
    let mut stdout = io::stdout();
    match stdout.write_all(text.as_ref()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(0),
        Err(cause) => Err(Failure::new(format!("cannot write to standard output: {cause}"), "")),
    }
}

/// A line on the terminal that names the step under way and counts seconds, until it is dropped.
pub struct Progress(Arc<Mutex<Line>>);

#[derive(Default)]
struct Line {
    step: String,
    ticking: bool,
    shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    fn line(&self) -> MutexGuard<'_, Line> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn start_ticking(&self) {
        let (line, started) = (Arc::clone(&self.0), Instant::now());
        thread::spawn(move || {
            loop {
                thread::sleep(PATIENCE);
                let Some(mut line) = line.lock().ok().filter(|line| line.ticking) else { break };
                // With wrapping off, a long line stays one line, which can be erased.
                say(&format!("{ERASE_LINE}\x1b[?7l{:3} s  {}\x1b[?7h", started.elapsed().as_secs(), line.step));
                line.shown = true;
            }
        });
    }
}

impl Line {
    fn erase(&mut self) {
        if std::mem::take(&mut self.shown) {
            say(ERASE_LINE);
        }
    }
}

impl toolkit::Progress for Progress {
    fn notice(&self, text: &str) {
        let mut line = self.line();
        line.erase();
        note(text);
    }

    fn working(&self, step: &str) {
        let mut line = self.line();
        line.step = printable(step).replace('\n', " ");
        if !line.ticking && io::stderr().is_terminal() && env::var_os("TERM").is_none_or(|term| term != "dumb") {
            line.ticking = true;
            self.start_ticking();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        let mut line = self.line();
        line.ticking = false;
        line.erase();
    }
}
