//! Installs NVIDIA's compiler from its Python wheels.

use std::path::{Path, PathBuf};

use crate::pip::{FetchObstacle, Pip};
use crate::{Cache, CacheKey, Error, Progress, Result};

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
    format!("wheels-{}", CacheKey::of_bytes(WHEELS.concat().as_bytes()).short())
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

fn installer() -> Result<Pip> {
    Pip::find().map_err(|obstacle| match obstacle {
        FetchObstacle::Forbidden => Error::InstallForbidden,
        FetchObstacle::NoPip => Error::NoPip,
    })
}

fn fetch(pip: Pip, cache: &Cache, target: &Path, progress: &dyn Progress) -> Result<()> {
    progress.working("starting pip");
    progress.notice(&format!(
        "there is no nvcc on PATH, so pip is fetching NVIDIA's, once, into {} (480 MB on disk)\n\
         packages: {}\n\
         licence: NVIDIA's own, https://docs.nvidia.com/cuda/eula/ (WARPGLASS_NO_INSTALL=1 forbids this download)",
        cache.root().display(),
        WHEELS.join(" ").replace("==", "-"),
    ));
    let finished = pip.install(cache, &WHEELS, target, &|line| {
        if let Some(step) = describe(line) {
            progress.working(&step);
        }
    })?;
    if !finished.status.success() || !target.join(NVCC).exists() {
        cache.check_space()?;
        return Err(Error::Install {
            subject: "NVIDIA's compiler".to_owned(),
            output: finished.output.trim_end().to_owned(),
        });
    }
    Ok(())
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
