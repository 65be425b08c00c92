//! Which nvcc and which host compiler are in use.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::cache::setting;
use crate::flags::FLAG_VARIABLES;
use crate::headers::SYSTEM_HEADERS;
use crate::process::{capture, find_program};
use crate::{Cache, CacheKey, Error, Progress, Result, wheels};

/// In an overlay root, the link to the nvcc that it was made from.
pub(crate) const ORIGIN_LINK: &str = "original-nvcc";

/// NVIDIA's compiler, as it is installed.
#[derive(Clone, Debug)]
pub struct Toolkit {
    nvcc: PathBuf,
    origin: ToolkitSource,
    identity: CacheKey,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolkitSource {
    /// Named by `WARPGLASS_NVCC`.
    Setting,
    Path,
    /// The pinned wheels in the cache.
    Wheels,
}

/// Where a toolkit keeps its parts. Installers, distributions and wheels all differ, so nvcc is asked.
#[derive(Debug, PartialEq)]
pub(crate) struct ToolkitLayout {
    pub programs: PathBuf,
    pub headers: PathBuf,
    pub cicc: PathBuf,
    pub libdevice: PathBuf,
    pub libraries: Vec<PathBuf>,
}

impl Toolkit {
    /// `$WARPGLASS_NVCC`, else the nvcc on `PATH`, else the one in the cache. Starts no process.
    pub fn find(cache: &Cache) -> Result<Self> {
        if let Some(name) = setting("WARPGLASS_NVCC") {
            return Self::at(&find_program(&name).unwrap_or_else(|| name.into()), ToolkitSource::Setting);
        }
        match (find_program("nvcc"), wheels::installed(cache)) {
            (Some(nvcc), _) => Self::at(&nvcc, ToolkitSource::Path),
            (None, Some(nvcc)) => Self::at(&nvcc, ToolkitSource::Wheels),
            (None, None) => Err(Error::NoToolkit),
        }
    }

    /// As [`Toolkit::find`], but fetches NVIDIA's wheels when there is no nvcc.
    pub fn find_or_install(cache: &Cache, progress: &dyn Progress) -> Result<Self> {
        host_compiler()?;
        match Self::find(cache) {
            Err(Error::NoToolkit) => Self::at(&wheels::install(cache, progress)?, ToolkitSource::Wheels),
            found => found,
        }
    }

    fn at(nvcc: &Path, origin: ToolkitSource) -> Result<Self> {
        // After `warpglass env`, the nvcc on PATH is our own wrapper.
        let wrapped = nvcc.ancestors().nth(2).map(|root| root.join(ORIGIN_LINK)).filter(|link| link.exists());
        let unfit = |cause| Error::UnfitNvcc { path: nvcc.to_owned(), fault: format!("cannot be read ({cause})") };
        let nvcc = fs::canonicalize(wrapped.as_deref().unwrap_or(nvcc)).map_err(unfit)?;
        Ok(Self { identity: identity(&nvcc), nvcc, origin })
    }

    pub fn nvcc(&self) -> &Path {
        &self.nvcc
    }

    /// The folder of NVIDIA's runtime: `lib64` from an installer, and `lib` from a wheel.
    pub(crate) fn libraries(&self) -> PathBuf {
        let root = self.nvcc.ancestors().nth(2).unwrap_or(Path::new("/"));
        Some(root.join("lib64")).filter(|folder| folder.exists()).unwrap_or_else(|| root.join("lib"))
    }

    pub fn origin(&self) -> ToolkitSource {
        self.origin
    }

    /// Changes when the toolkit is replaced.
    pub(crate) fn identity(&self) -> CacheKey {
        self.identity
    }

    /// Such as `13.4.92`. Fails for a release that we cannot work with.
    pub fn version(&self) -> Result<String> {
        let output = self.ask(|nvcc| nvcc.arg("--version"))?;
        let version = output.split_once(", V").and_then(|(_, rest)| rest.split_whitespace().next());
        match version.and_then(|version| Some((version, version.split('.').next()?.parse::<u32>().ok()?))) {
            Some((version, 12..)) => Ok(version.to_owned()),
            Some((version, _)) => Err(self.unfit(format!("is from CUDA {version}, which is too old"))),
            None => Err(self.unfit("does not answer `--version` as nvcc does".to_owned())),
        }
    }

    /// `scratch` is a folder for nvcc's temporary files.
    pub(crate) fn layout(&self, scratch: &Path) -> Result<ToolkitLayout> {
        self.version()?;
        let plan = self.ask(|nvcc| nvcc.args(["--dryrun", "-c", "layout.cu"]).env("TMPDIR", scratch))?;
        ToolkitLayout::parse(&plan)
            .ok_or_else(|| self.unfit(format!("does not say where its parts are ({})", plan.trim())))
    }

    fn ask(&self, question: impl FnOnce(&mut Command) -> &mut Command) -> Result<String> {
        let mut command = Command::new(&self.nvcc);
        for name in FLAG_VARIABLES {
            command.env_remove(name);
        }
        question(command.env_remove("LD_PRELOAD"));
        Ok(capture(command)?.output)
    }

    fn unfit(&self, fault: String) -> Error {
        Error::UnfitNvcc { path: self.nvcc.clone(), fault }
    }
}

impl ToolkitLayout {
    /// Reads the `#$ NAME=VALUE` lines of a dry run.
    fn parse(plan: &str) -> Option<Self> {
        let value = |name: &str| plan.lines().rev().find_map(|line| line.strip_prefix(&format!("#$ {name}=")));
        let folders = |name, flag| -> Vec<PathBuf> {
            let words = value(name).and_then(shlex::split).unwrap_or_default();
            words.iter().filter_map(|word| word.strip_prefix(flag)).map(PathBuf::from).collect()
        };
        let programs = PathBuf::from(value("_HERE_")?);
        Some(Self {
            // A distribution's package names no folder, as its headers are among the system's.
            headers: folders("INCLUDES", "-I").into_iter().next().unwrap_or_else(|| SYSTEM_HEADERS.into()),
            cicc: value("CICC_PATH").map_or_else(|| programs.join("../nvvm/bin"), PathBuf::from),
            libdevice: value("NVVMIR_LIBRARY_DIR")?.into(),
            libraries: folders("LIBRARIES", "-L").into_iter().filter(|folder| !folder.ends_with("stubs")).collect(),
            programs,
        })
    }
}

/// The C++ compiler that nvcc will use: `$NVCC_CCBIN`, else `g++`.
pub fn host_compiler() -> Result<PathBuf> {
    let mut name = PathBuf::from(setting("NVCC_CCBIN").unwrap_or_else(|| "g++".into()));
    if name.is_dir() {
        name.push("g++");
    }
    find_program(&name).ok_or_else(|| Error::NoHostCompiler(name.display().to_string()))
}

/// Tells one installed program from another without reading it.
pub(crate) fn identity(program: &Path) -> CacheKey {
    CacheKey::of((program, fs::metadata(program).ok().map(|metadata| (metadata.len(), metadata.mtime()))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_installer_layout_is_read_from_a_dry_run() {
        let plan = "#$ _HERE_=/my cuda/bin\n#$ CICC_PATH=/my cuda/nvvm/bin\n#$ NVVMIR_LIBRARY_DIR=/my cuda/libdevice\n\
                    #$ INCLUDES=\"-I/my cuda/targets/x/include\"  \n\
                    #$ LIBRARIES=  \"-L/my cuda/targets/x/lib/stubs\" \"-L/my cuda/targets/x/lib\"\n";
        let layout = ToolkitLayout {
            programs: "/my cuda/bin".into(),
            headers: "/my cuda/targets/x/include".into(),
            cicc: "/my cuda/nvvm/bin".into(),
            libdevice: "/my cuda/libdevice".into(),
            libraries: vec!["/my cuda/targets/x/lib".into()],
        };
        assert_eq!(ToolkitLayout::parse(plan), Some(layout));
        assert_eq!(ToolkitLayout::parse("gcc: not found"), None);
    }
}
