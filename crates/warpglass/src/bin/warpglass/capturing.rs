//! The options that take launches out of a program: on a real GPU, or into files.

use std::fs;
use std::num::NonZero;
use std::path::PathBuf;

use clap::{Args, ValueHint};
use report::{CaptureSettings, Mode};

use crate::{CommandFailure, Result};

const DEFAULT_LAUNCHES: u32 = 2;

#[derive(Args)]
#[command(next_help_heading = "Real GPU and saved launches")]
pub struct CaptureOptions {
    /// Run on this machine's real GPU; `check` and `profile` capture launches there, and replay them here
    #[arg(long)]
    pub hardware: bool,
    /// Keep each captured launch as a .launch file, which can be a TARGET
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    pub save_launches: Option<PathBuf>,
    /// Capture at most this many launches of each kernel [default: 2]
    #[arg(long, value_name = "N")]
    launches: Option<NonZero<u32>>,
    /// Replay only the first N blocks of each launch [default: all]
    #[arg(long, value_name = "N")]
    pub blocks: Option<NonZero<u64>>,
}

/// Where the target's kernels run first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Venue {
    Virtual,
    Real,
    /// They have run already, and the target is their files.
    Saved,
}

impl CaptureOptions {
    /// Refuses what would have no effect.
    pub fn validate(&self, venue: Venue, mode: Mode) -> Result<()> {
        let replays = venue == Venue::Saved || (venue == Venue::Real && mode != Mode::Run);
        if venue == Venue::Saved && (self.hardware || self.save_launches.is_some()) {
            let message = "a saved launch is replayed on the virtual GPU, and not captured again";
            return Err(CommandFailure::new(message, "leave out `--hardware` and `--save-launches`"));
        }
        if self.launches.is_some() && (venue == Venue::Saved || !replays && self.save_launches.is_none()) {
            let help = "use it with `check --hardware`, `profile --hardware`, `compare` or `--save-launches`";
            return Err(CommandFailure::new("`--launches` bounds a capture, and there is none", help));
        }
        if self.blocks.is_some() && !replays {
            let help = "use it with `check --hardware`, `profile --hardware`, `compare` or a .launch file";
            return Err(CommandFailure::new("`--blocks` bounds a replay, and there is none", help));
        }
        Ok(())
    }

    /// Into the user's folder, which is made if need be.
    pub fn kept(&self) -> Result<Option<CaptureSettings>> {
        let Some(folder) = &self.save_launches else { return Ok(None) };
        let made =
            fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).and_then(|_| folder.canonicalize());
        let failure = |cause| CommandFailure::new(format!("cannot save launches in {}: {cause}", folder.display()), "");
        Ok(Some(CaptureSettings { is_kept: true, ..self.capture(made.map_err(failure)?) }))
    }

    pub fn capture(&self, folder: PathBuf) -> CaptureSettings {
        let launches = self.launches.map_or(DEFAULT_LAUNCHES, NonZero::get);
        CaptureSettings { folder, is_kept: false, launches, with_results: false, cupti: None }
    }
}
