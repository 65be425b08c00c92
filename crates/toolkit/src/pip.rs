//! The user's own pip, and so its mirror and proxy.

use std::path::Path;
use std::process::Command;

use crate::cache::setting;
use crate::process::{Finished, capture, find_program, follow};
use crate::{Cache, Result};

/// The user's settings for Python environments, made void. They have no bearing on a folder in our cache, but pip would
/// stop on them or install elsewhere. A variable overrides pip's files.
const VOID_SETTINGS: [(&str, &str); 4] =
    [("PIP_USER", "0"), ("PIP_REQUIRE_VIRTUALENV", "0"), ("PIP_ROOT", "/"), ("PIP_CONSTRAINT", "/dev/null")];

/// Why nothing can be fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FetchObstacle {
    Forbidden,
    NoPip,
}

pub(crate) struct Pip(Command);

impl Pip {
    pub fn find() -> std::result::Result<Self, FetchObstacle> {
        if setting("WARPGLASS_NO_INSTALL").is_some_and(|value| value != "0") {
            return Err(FetchObstacle::Forbidden);
        }
        let candidates: [(&str, &[&str]); 4] =
            [("python3", &["-m", "pip"]), ("pip3", &[]), ("pip", &[]), ("uv", &["pip"])];
        candidates.into_iter().find_map(|(name, arguments)| Self::called(name, arguments)).ok_or(FetchObstacle::NoPip)
    }

    fn called(name: &str, arguments: &[&str]) -> Option<Self> {
        let program = find_program(name)?;
        let command = |last| {
            let mut command = Command::new(&program);
            command.args(arguments).arg(last).env_remove("LD_PRELOAD");
            command
        };
        let mut install = capture(command("--help")).ok()?.status.success().then(|| command("install"))?;
        // pip passes over an empty variable, so only an argument can void this setting.
        install.args((name != "uv").then_some("--prefix="));
        Some(Self(install))
    }

    /// Leaves no copy of the wheels in pip's own cache.
    pub fn without_cache(mut self) -> Self {
        self.0.arg("--no-cache-dir");
        self
    }

    /// Unpacks exactly these wheels into `target`, and shows each line of pip's output to `watch`.
    pub fn install(self, cache: &Cache, wheels: &[&str], target: &Path, watch: &dyn Fn(&str)) -> Result<Finished> {
        let Self(mut pip) = self;
        let temporary = cache.staging()?;
        pip.args(["--no-deps", "--only-binary", ":all:", "--target"]).arg(target).args(wheels).envs(VOID_SETTINGS);
        pip.env("PIP_PROGRESS_BAR", "off").env("PYTHONUNBUFFERED", "1").env("TMPDIR", temporary.path());
        follow(pip, watch)
    }
}
