//! The process that replays launches. The command starts it in place of a program, and gathers its records as usual.

mod sift;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, SystemTime};

use report::{Recorder, Settings, Stop};
use warpglass::internal::{self, RecordFile};

use crate::{CommandFailure, Result};
use sift::Sieve;

/// Followed by files.
pub const FILES: &str = "replay-files";
/// Followed by a program, the name to call it by, and its arguments.
pub const CAPTURE: &str = "replay-capture";

const POLL: Duration = Duration::from_millis(10);

struct Replayer {
    settings: Settings,
    recorder: Recorder,
    /// The program has run its kernels itself, and printed what they print.
    is_beside_program: bool,
}

impl Replayer {
    fn new(is_beside_program: bool) -> Result<Replayer> {
        let settings = Settings::from_env()?;
        Ok(Replayer { recorder: Recorder::new(settings.records.as_deref()), settings, is_beside_program })
    }

    /// On a device of its own, since the buffers of two launches may have had the same addresses.
    fn replay(&self, path: &Path) {
        if let Err(CommandFailure(stop)) = self.try_to_replay(path) {
            self.recorder.stop(*stop);
        }
    }

    fn try_to_replay(&self, path: &Path) -> Result<()> {
        let launch = saved::Launch::read_heading(path)?;
        let time_left = self.settings.deadline.map(|end| end.duration_since(SystemTime::now()).unwrap_or_default());
        if time_left == Some(Duration::ZERO) {
            return Err(CommandFailure(Box::new(Stop::timeout("the time ran out before all launches were replayed"))));
        }
        let records = RecordFile::new()?;
        let settings = Settings { records: Some(records.path()), capture: None, ..self.settings.clone() };
        let replayed = internal::replay(settings, path, self.is_beside_program).map_err(|error| match error {
            warpglass::Error::Refused(stop) => CommandFailure(stop),
            other => other.into(),
        })?;
        let sieve = Sieve { launch: &launch, settings: &self.settings, is_beside_program: self.is_beside_program };
        sieve.sift(records.read().collect(), replayed).iter().for_each(|record| self.recorder.record(record));
        Ok(())
    }
}

pub fn files(paths: &[OsString]) -> Result<u8> {
    let replayer = Replayer::new(false)?;
    paths.iter().for_each(|path| replayer.replay(path.as_ref()));
    Ok(0)
}

/// Runs the program, replays each launch that appears in the capture's folder, and ends as the program did.
pub fn capture(words: &[OsString]) -> Result<u8> {
    let replayer = Replayer::new(true)?;
    let (Some(capture), [program, name, arguments @ ..]) = (&replayer.settings.capture, words) else {
        return Err(CommandFailure::new(
            format!("`{CAPTURE}` is not for use by hand"),
            "use `warpglass check --hardware`",
        ));
    };
    let mut seen: HashSet<_> = saved::listing(&capture.folder).into_iter().collect();
    let mut child = Command::new(program).arg0(name).args(arguments).spawn().map_err(|cause| {
        let stop = Stop::tool_error(format!("cannot start {}: {cause}", program.display()));
        replayer.recorder.stop(stop.clone());
        CommandFailure(Box::new(stop))
    })?;
    loop {
        let ending = child.try_wait()?;
        for path in saved::listing(&capture.folder).into_iter().filter(|path| seen.insert(path.clone())) {
            replayer.replay(&path);
            if !capture.is_kept {
                // Its name stays taken, and its room is given back.
                _ = fs::write(&path, "");
            }
        }
        match ending {
            Some(status) => return Ok(imitate(status)),
            None => std::thread::sleep(POLL),
        }
    }
}

fn imitate(status: ExitStatus) -> u8 {
    if let Some(signal) = status.signal() {
        // SAFETY: these take integers only. The program has left a core file if one is wanted.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
    }
    crate::supervisor::exit_code(status) as u8
}
