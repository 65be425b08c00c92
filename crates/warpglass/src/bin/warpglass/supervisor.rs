//! Watches over every process that the command starts, and theirs, so that none outlives it.
//!
//! Children stay in our process group, where they can use the terminal. We are their subreaper, so one whose parent
//! has gone is still ours to find.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, ptr, thread};

use libc::{SIGHUP, SIGINT, SIGKILL, SIGQUIT, SIGTERM, SIGXFSZ, c_int};
use rustix::process::{
    Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, set_parent_process_death_signal,
};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;

use crate::stand_in::{self, ORPHANED};

/// How long processes get to end by themselves. In this time the library says where its warps stand.
const GRACE: Duration = Duration::from_secs(2);
const LONGEST_POLL: Duration = Duration::from_millis(10);

static INTERRUPTION: AtomicI32 = AtomicI32::new(0);

/// How the program ended.
pub struct ProgramEnding {
    pub status: ExitStatus,
    pub timed_out: bool,
    /// The processes that it left running, which were killed.
    pub stragglers: usize,
}

/// From now on a signal to stop ends our descendants, and so lets the command clean up and report.
///
/// Call it before any other thread exists.
pub fn take_charge() -> io::Result<()> {
    let wanted: Vec<_> = [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_ignored(signal)).collect();
    let listen = || {
        wanted.iter().try_for_each(|&signal| note_at_once(signal))?;
        SignalsInfo::<WithRawSiginfo>::new(wanted.iter().chain(&[ORPHANED]))
    };
    let mut signals = stand_in::leave_behind(&wanted, listen)?;
    _ = set_child_subreaper(Some(getpid()));
    thread::Builder::new().spawn(move || {
        let Some(received) = signals.forever().next() else { return };
        let signal = if received.si_signo == ORPHANED { SIGKILL } else { received.si_signo };
        INTERRUPTION.store(signal, Ordering::Relaxed);
        // The terminal signals the whole group by itself.
        if received.si_code != libc::SI_KERNEL {
            signal_descendants(signal);
        }
        thread::sleep(GRACE);
        signal_descendants(SIGKILL);
        // Still here: the main thread waits for something other than a child, such as a lock.
        thread::sleep(GRACE);
        signal_descendants(SIGKILL);
        process::exit(128 + signal);
    })?;
    Ok(())
}

/// Ctrl-C reaches the program too, which may have ended before the thread that listens has woken.
fn note_at_once(signal: c_int) -> io::Result<()> {
    // SAFETY: the handler only stores to an atomic.
    unsafe { signal_hook::low_level::register(signal, move || INTERRUPTION.store(signal, Ordering::Relaxed)) }.map(drop)
}

/// Makes a write past `ulimit -f` fail like one to a full disk, where it would kill us with a file half written.
pub fn survive_file_limit() {
    if !is_ignored(SIGXFSZ) {
        // SAFETY: the handler does nothing. Unlike ignoring the signal, it is not inherited by the program.
        let _ = unsafe { signal_hook::low_level::register(SIGXFSZ, || ()) };
    }
}

/// The signal by which the user asked us to stop.
pub fn interruption() -> Option<c_int> {
    Some(INTERRUPTION.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
}

/// An exit status as a shell gives it.
pub fn exit_code(status: ExitStatus) -> i32 {
    match status.signal() {
        Some(SIGKILL) => 128 + interruption().unwrap_or(SIGKILL),
        Some(signal) => 128 + signal,
        None => status.code().unwrap_or_default(),
    }
}

/// Runs the program until it and all its descendants have ended.
pub fn run(command: &mut Command, timeout: Option<Duration>) -> io::Result<ProgramEnding> {
    // SAFETY: `prctl` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(_ = set_parent_process_death_signal(Some(Signal::KILL)))) };
    let started = Instant::now();
    let program = Pid::from_child(&command.spawn()?);
    if let Some(timeout) = timeout {
        thread::Builder::new().spawn(move || {
            thread::sleep(timeout + GRACE);
            signal_descendants(SIGKILL);
        })?;
    }
    let status = loop {
        match reap(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == program => break status,
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    };
    let timed_out = timeout.is_some_and(|timeout| started.elapsed() >= timeout);
    Ok(ProgramEnding { status, timed_out, stragglers: end_stragglers() })
}

/// Waits out the grace period if any descendant is left, then kills them. Returns how many it killed.
fn end_stragglers() -> usize {
    let started = Instant::now();
    let mut killed = 0;
    // Without children, there are no descendants either.
    while let Ok(reaped) = reap(WaitOptions::NOHANG) {
        if reaped.is_none() {
            match started.elapsed() {
                waited if waited > 2 * GRACE => break,
                waited if waited > GRACE => killed = killed.max(signal_descendants(SIGKILL)),
                _ => {}
            }
            // Most often it is the compile server, which is gone in a moment.
            thread::sleep(LONGEST_POLL.min(started.elapsed() / 4));
        }
    }
    killed
}

fn reap(options: WaitOptions) -> io::Result<Option<(Pid, ExitStatus)>> {
    Ok(rustix::process::wait(options)?.map(|(pid, status)| (pid, ExitStatus::from_raw(status.as_raw()))))
}

fn signal_descendants(signal: c_int) -> usize {
    let processes: Vec<_> = fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parentage).collect();
    let mut family = vec![getpid()];
    let mut visited = 0;
    while let Some(&elder) = family.get(visited) {
        family.extend(processes.iter().filter(|(_, parent)| *parent == elder).map(|(pid, _)| pid));
        visited += 1;
    }
    let Some(signal) = Signal::from_named_raw(signal) else { return 0 };
    family[1..].iter().filter(|&&pid| kill_process(pid, signal).is_ok()).count()
}

/// A process and its parent, from `PID (NAME) STATE PARENT ...`.
fn parentage(entry: fs::DirEntry) -> Option<(Pid, Pid)> {
    let pid = entry.file_name().to_str()?.parse().ok()?;
    let stat = fs::read(entry.path().join("stat")).ok()?;
    let parent = String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()?;
    Some((Pid::from_raw(pid)?, Pid::from_raw(parent)?))
}

/// As under `nohup`, whose wish the program must inherit.
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zero is a valid `sigaction`, and with a null new action the call only reads.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}
