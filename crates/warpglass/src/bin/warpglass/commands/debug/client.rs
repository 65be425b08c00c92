//! The program under the debugger, as the prompt and the editor both see it.

use std::io;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, thread};

use remote::{Breakpoint, Channel, DebugRequest, DebugStop, Folder, Motion, Orders, Reason, Reply, Watchpoint};
use report::{Finding, Mode, Record, RunOutcome};
use rustix::process::{Pid, Signal, kill_process, set_parent_process_death_signal};
use tempfile::TempDir;

use super::{DebugTarget, TARGET};
use crate::supervisor;

pub const POLL: Duration = Duration::from_millis(1);

/// A sentence on why nothing was done.
pub type ClientResult<T> = Result<T, String>;

pub enum ClientEvent {
    Stopped(Box<DebugStop>),
    Exited(i32),
    /// It has been ended, after running so long.
    TimedOut(Duration),
    /// It has been ended at the user's wish.
    Killed,
}

pub struct DebugClient {
    pub target: DebugTarget,
    pub orders: Orders,
    interrupter: Interrupter,
    listener: UnixListener,
    child: Option<Child>,
    /// While the program is stopped.
    channel: Option<Channel>,
    /// The time that it has run before its last stop, and when it went on.
    has_run: Duration,
    resumed: Instant,
    last_number: u32,
    _folder: TempDir,
}

/// Lets another thread stop a kernel, or end the program.
#[derive(Clone)]
pub struct Interrupter {
    folder: Folder,
    must_end: Arc<AtomicBool>,
}

impl Interrupter {
    /// False if no kernel has yet heeded the last one.
    pub fn interrupt(&self) -> bool {
        self.folder.interrupt()
    }

    pub fn is_unheeded(&self) -> bool {
        self.folder.has_interrupt()
    }

    pub fn end_program(&self) {
        self.must_end.store(true, Relaxed);
        self.folder.interrupt();
    }
}

impl DebugClient {
    pub fn new(target: DebugTarget) -> io::Result<DebugClient> {
        let temporary = tempfile::Builder::new().prefix("warpglass-debug").tempdir()?;
        let folder = Folder::at(&std::path::absolute(temporary.path())?);
        let listener = folder.listen()?;
        listener.set_nonblocking(true)?;
        Ok(DebugClient {
            target,
            orders: Orders { stops_at_findings: true, ..Orders::default() },
            interrupter: Interrupter { folder, must_end: Arc::default() },
            listener,
            child: None,
            channel: None,
            has_run: Duration::ZERO,
            resumed: Instant::now(),
            last_number: 0,
            _folder: temporary,
        })
    }

    pub fn interrupter(&self) -> Interrupter {
        self.interrupter.clone()
    }

    pub fn is_alive(&self) -> bool {
        self.child.is_some()
    }

    pub fn is_stopped(&self) -> bool {
        self.channel.is_some()
    }

    /// A change of the orders holds from this call on.
    pub fn give_orders(&self) -> ClientResult<()> {
        self.interrupter
            .folder
            .give_orders(&self.orders)
            .map_err(|cause| format!("The program cannot be told: {cause}."))
    }

    pub fn add_breakpoint(&mut self, target: remote::BreakTarget, condition: Option<String>) -> u32 {
        self.last_number += 1;
        self.orders.breakpoints.push(Breakpoint { number: self.last_number, target, condition });
        self.last_number
    }

    /// Gives its number, and what it covers if the program is there to say.
    pub fn add_watchpoint(&mut self, expression: &str, frame: usize) -> ClientResult<(u32, Option<String>)> {
        let watchpoint = Watchpoint { number: self.last_number + 1, expression: expression.to_owned() };
        let request = DebugRequest::Watch { watchpoint: watchpoint.clone(), frame };
        let reach = self.is_stopped().then(|| self.text(&request)).transpose()?;
        self.last_number += 1;
        self.orders.watchpoints.push(watchpoint);
        Ok((self.last_number, reach))
    }

    /// From the beginning. `prepare` chooses its streams and its folder.
    pub fn start(&mut self, prepare: impl FnOnce(&mut Command)) -> ClientResult<&mut Child> {
        self.kill();
        self.give_orders()?;
        let failure = |cause: io::Error| format!("The program cannot be started: {cause}.");
        let mut command = Command::new(env::current_exe().map_err(failure)?);
        command.arg(TARGET).args(&self.target.words).env(Folder::VARIABLE, self.interrupter.folder.path());
        prepare(&mut command);
        // SAFETY: both calls are async-signal-safe, and take integers only.
        unsafe {
            command.pre_exec(|| {
                // Ctrl-C reaches the terminal's whole group, and is meant for us.
                libc::signal(libc::SIGINT, libc::SIG_IGN);
                _ = set_parent_process_death_signal(Some(Signal::TERM));
                Ok(())
            })
        };
        self.has_run = Duration::ZERO;
        self.resumed = Instant::now();
        Ok(self.child.insert(command.spawn().map_err(failure)?))
    }

    /// Ends the program and all that it has started.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            _ = kill_process(Pid::from_child(&child), Signal::TERM);
            _ = child.wait();
        }
        self.channel = None;
        while self.listener.accept().is_ok() {}
        self.interrupter.folder.take_interrupt();
        self.interrupter.must_end.store(false, Relaxed);
    }

    /// What the running program has done, if anything yet.
    pub fn poll(&mut self) -> Option<ClientEvent> {
        if self.interrupter.must_end.load(Relaxed) {
            self.kill();
            return Some(ClientEvent::Killed);
        }
        if let Ok((stream, _)) = self.listener.accept() {
            let mut channel = Channel::new(stream);
            let Ok(Reply::Stopped(stop)) = channel.receive() else { return None };
            self.channel = Some(channel);
            self.has_run += self.resumed.elapsed();
            if matches!(&stop.reason, Reason::Finding(finding) if self.is_allowed(finding)) {
                _ = self.travel(Motion::Leave);
                return None;
            }
            self.orders.stops_at_entry = false;
            return Some(ClientEvent::Stopped(stop));
        }
        if let Some(timeout) = self.target.timeout.filter(|&it| self.has_run + self.resumed.elapsed() > it) {
            self.kill();
            return Some(ClientEvent::TimedOut(timeout));
        }
        let status = self.child.as_mut()?.try_wait().ok()??;
        self.child = None;
        Some(ClientEvent::Exited(supervisor::exit_code(status)))
    }

    pub fn wait(&mut self) -> ClientEvent {
        loop {
            match self.poll() {
                Some(event) => return event,
                None => thread::sleep(POLL),
            }
        }
    }

    /// By `--allow`, or by a comment on its line.
    fn is_allowed(&self, finding: &Finding) -> bool {
        let outcome = RunOutcome { mode: Mode::Check, ..RunOutcome::default() };
        report::gather([Record::Finding(Box::new(finding.clone()))], outcome, &self.target.policy).findings.is_empty()
    }

    pub fn ask(&mut self, request: &DebugRequest) -> ClientResult<Reply> {
        self.give_orders()?;
        // One that came too late for what it was meant for.
        self.interrupter.folder.take_interrupt();
        let channel = self.channel.as_mut().ok_or("The program is not stopped: `run` starts it.")?;
        match channel.send(request).and_then(|()| channel.receive()) {
            Ok(Reply::Refused(reason)) => Err(reason),
            Ok(Reply::Left) => {
                self.channel = None;
                self.resumed = Instant::now();
                Ok(Reply::Left)
            }
            Ok(reply) => Ok(reply),
            Err(_) => {
                self.kill();
                Err("The program has ended while it was stopped.".to_owned())
            }
        }
    }

    /// None if the program has gone on.
    pub fn travel(&mut self, motion: Motion) -> ClientResult<Option<Box<DebugStop>>> {
        self.ask(&DebugRequest::Move(motion))
            .map(|reply| if let Reply::Stopped(stop) = reply { Some(stop) } else { None })
    }

    pub fn text(&mut self, request: &DebugRequest) -> ClientResult<String> {
        self.ask(request).map(|reply| if let Reply::Text(text) = reply { text } else { String::new() })
    }

    pub fn values(&mut self, request: &DebugRequest) -> ClientResult<Vec<remote::ShownValue>> {
        self.ask(request).map(|reply| if let Reply::Values(values) = reply { values } else { Vec::new() })
    }

    pub fn frames(&mut self) -> ClientResult<Vec<report::Frame>> {
        self.ask(&DebugRequest::Backtrace)
            .map(|reply| if let Reply::Frames(frames) = reply { frames } else { Vec::new() })
    }
}

impl Drop for DebugClient {
    fn drop(&mut self) {
        self.kill();
    }
}
