//! The options that travel from the command to the library, and on to child processes, in the environment.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::Audience;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Run,
    Check,
    Profile,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Engine {
    #[default]
    Auto,
    Jit,
    Interpreter,
}

/// What `cudaEventElapsedTime` measures.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventClock {
    #[default]
    Wall,
    Model,
}

/// The default is what a program gets when it is started without the command.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub mode: Mode,
    /// The name of a device model, or the absolute path of a device file.
    pub gpu: String,
    /// The number of devices.
    pub gpus: u32,
    /// CPU threads that run blocks. `None` is all cores.
    pub threads: Option<usize>,
    pub engine: Engine,
    /// The `warpglass` executable, which runs LLVM for the JIT. Without one, it is sought on `PATH`.
    pub command: Option<PathBuf>,
    /// When `--timeout` runs out: a moment rather than a span, so that child processes share it.
    pub deadline: Option<SystemTime>,
    /// The span that `--timeout` gave, for messages.
    pub timeout: Option<Duration>,
    pub max_instructions: Option<u64>,
    pub max_memory: Option<u64>,
    /// A regular expression: only kernels whose names it matches are observed.
    pub kernel: Option<String>,
    /// `check` holds the program to the memory model with no allowance.
    pub strict: bool,
    pub audience: Audience,
    pub clock: EventClock,
    /// The file that records are appended to. Without one, findings go straight to standard error.
    pub records: Option<PathBuf>,
    pub capture: Option<CaptureSettings>,
    /// A replay runs only so many blocks of its launch.
    pub blocks: Option<u64>,
    /// A replay's results are compared with the real GPU's.
    pub compares: bool,
    /// Each kernel's IR goes to standard error at its first launch.
    pub prints_ir: bool,
}

/// How launches are written to files, by the virtual GPU or on a real one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaptureSettings {
    pub folder: PathBuf,
    /// Otherwise each file is needed only until it has been replayed.
    pub is_kept: bool,
    /// Of each kernel.
    pub launches: u32,
    /// Whether memory is read after a launch too.
    pub with_results: bool,
    pub cupti: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            mode: Mode::Run,
            gpu: "a100".to_owned(),
            gpus: 1,
            threads: None,
            engine: Engine::Auto,
            command: None,
            deadline: None,
            timeout: None,
            max_instructions: None,
            max_memory: None,
            kernel: None,
            strict: false,
            audience: Audience::Program,
            clock: EventClock::Wall,
            records: None,
            capture: None,
            blocks: None,
            compares: false,
            prints_ir: false,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("the variable {name} is not as `warpglass` sets it ({0}); unset it", name = Settings::VARIABLE)]
    Read(serde_json::Error),
    #[error("the settings cannot be passed to the program ({0}); use a temporary folder named in UTF-8")]
    Write(serde_json::Error),
}

impl Settings {
    /// The environment variable that holds the settings, as JSON.
    pub const VARIABLE: &str = "WARPGLASS_SETTINGS";

    /// The value to give [`Settings::VARIABLE`].
    pub fn to_env(&self) -> Result<String, SettingsError> {
        serde_json::to_string(self).map_err(SettingsError::Write)
    }

    pub fn from_env() -> Result<Settings, SettingsError> {
        match std::env::var_os(Self::VARIABLE) {
            Some(value) => serde_json::from_slice(value.as_encoded_bytes()).map_err(SettingsError::Read),
            None => Ok(Settings::default()),
        }
    }
}
