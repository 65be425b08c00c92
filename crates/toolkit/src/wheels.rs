//! Installs NVIDIA's compiler from its Python wheels, through the user's own pip and so its mirror and proxy.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::setting;
use crate::process::{capture, find_program, follow};
use crate::{Cache, Error, Key, Progress, Result};

/// Each is pinned, since the `cuda-toolkit` meta package has paired parts that reject each other's PTX.
const WHEELS: [&str; 7] = [
    "nvidia-cuda-nvcc==13.4.92",
    "nvidia-nvvm==13.4.92",
    "nvidia-cuda-crt==13.4.92",
    "nvidia-cuda-runtime==13.4.92",
    "nvidia-cuda-nvrtc==13.4.92",
    "nvidia-cuda-profiler-api==13.4.92",
    "nvidia-cuda-cccl==13.3.5.0.6",
];
const NVCC: &str = "nvidia/cu13/bin/nvcc";

fn folder_name() -> String {
    format!("wheels-{}", Key::of_bytes(WHEELS.concat().as_bytes()).short())
}

pub(crate) fn installed(cache: &Cache) -> Option<PathBuf> {
    Some(cache.root().join(folder_name()).join(NVCC)).filter(|nvcc| nvcc.exists())
}

/// Returns the path of nvcc.
pub(crate) fn install(cache: &Cache, progress: &dyn Progress) -> Result<PathBuf> {
    let pip = installer()?;
    progress.working("waiting for another Warpglass to install nvcc");
    let _alone = cache.lock("wheels")?;
    let folder = cache.ensure_folder(folder_name(), |draft| fetch(pip, cache, draft, progress))?;
    Ok(folder.join(NVCC))
}

/// Fails if nvcc could not be fetched when it is needed.
pub fn check_installable() -> Result<()> {
    installer().map(drop)
}

fn installer() -> Result<Command> {
    if setting("WARPGLASS_NO_INSTALL").is_some_and(|value| value != "0") {
        return Err(Error::InstallForbidden);
    }
    pip_install().ok_or(Error::NoPip)
}

fn fetch(mut pip: Command, cache: &Cache, target: &Path, progress: &dyn Progress) -> Result<()> {
    progress.working("starting pip");
    progress.notice(&format!(
        "there is no nvcc on PATH, so pip is fetching NVIDIA's, once, into {} (480 MB on disk)\n\
         packages: {}\n\
         licence: NVIDIA's own, https://docs.nvidia.com/cuda/eula/ (WARPGLASS_NO_INSTALL=1 forbids this download)",
        cache.root().display(),
        WHEELS.join(" ").replace("==", "-"),
    ));
    let temporary = cache.staging()?;
    pip.args(["--no-deps", "--only-binary", ":all:", "--target"]).arg(target).args(WHEELS);
    // These two settings guard Python environments. They have no bearing on `--target`, but pip would stop on them.
    pip.env("PIP_USER", "0").env("PIP_REQUIRE_VIRTUALENV", "0");
    pip.env("PIP_PROGRESS_BAR", "off").env("PYTHONUNBUFFERED", "1").env("TMPDIR", temporary.path());
    let finished = follow(pip, &|line| {
        if let Some(step) = describe(line) {
            progress.working(&step);
        }
    })?;
    if !finished.status.success() || !target.join(NVCC).exists() {
        cache.check_space()?;
        return Err(Error::Install { output: finished.output.trim_end().to_owned() });
    }
    Ok(())
}

fn pip_install() -> Option<Command> {
    let candidates: [(&str, &[&str]); 4] = [("python3", &["-m", "pip"]), ("pip3", &[]), ("pip", &[]), ("uv", &["pip"])];
    candidates.into_iter().find_map(|(program, arguments)| {
        let program = find_program(program)?;
        let command = |last| {
            let mut command = Command::new(&program);
            command.args(arguments).arg(last);
            command
        };
        capture(command("--help")).ok()?.status.success().then(|| command("install"))
    })
}

/// The step that a line of pip's output begins.
fn describe(line: &str) -> Option<String> {
    if line.starts_with("Installing collected packages") {
        return Some("unpacking nvcc".to_owned());
    }
    let wheel = line.strip_prefix("Collecting ")?;
    let number = WHEELS.iter().position(|pinned| wheel.starts_with(pinned))? + 1;
    Some(format!("fetching {wheel} ({number} of {})", WHEELS.len()))
}
