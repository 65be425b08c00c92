//! What can go wrong, each worded with its cause and its fix.

use std::io;
use std::path::{Path, PathBuf};

use crate::FetchObstacle;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no folder for the cache: set HOME or WARPGLASS_CACHE")]
    NoCacheFolder,
    #[error("cannot write to the cache at {path}: {cause}; {}", cache_fix(cause))]
    Cache { path: PathBuf, cause: io::Error },
    #[error("the cache at {path} {fault}: set WARPGLASS_CACHE to another folder")]
    UnfitCache { path: PathBuf, fault: &'static str },
    #[error(
        "nvcc needs a C++ compiler for the host, and `{0}` was not found: install it \
         (Debian and Ubuntu: `sudo apt install g++`; Fedora: `sudo dnf install gcc-c++`)"
    )]
    NoHostCompiler(String),
    #[error("there is no nvcc on PATH and none in the cache: `warpglass doctor --install` fetches one")]
    NoToolkit,
    #[error(
        "there is no nvcc on PATH, and WARPGLASS_NO_INSTALL forbids fetching one: \
         put the nvcc of CUDA 12 or 13 on PATH, or unset that variable"
    )]
    InstallForbidden,
    #[error(
        "there is no nvcc on PATH, and no pip to fetch one with: install pip \
         (Debian and Ubuntu: `sudo apt install python3-pip`), or put the nvcc of CUDA 12 or 13 on PATH"
    )]
    NoPip,
    #[error("the headers of {title} are not on this machine, and {}", headers_fix(name, *obstacle))]
    NoHeaders { title: &'static str, name: &'static str, obstacle: FetchObstacle },
    #[error("pip could not install {subject}; check the network, the free space and `pip config list`\n{output}")]
    Install { subject: String, output: String },
    #[error("{path} {fault}: set WARPGLASS_NVCC to the nvcc of CUDA 12 or 13")]
    UnfitNvcc { path: PathBuf, fault: String },
    #[error("cannot start {program}: {cause}")]
    Start { program: PathBuf, cause: io::Error },
    #[error("{path} {fault}")]
    Source { path: PathBuf, fault: String },
    /// `output` is the compiler's own; `advice` is what we can add to it.
    #[error("the program did not compile")]
    Compile { output: String, advice: Vec<String> },
    #[error("cannot link the library that stands in front of {title}\n{output}")]
    StandIn { title: &'static str, output: String },
    #[error("WARPGLASS_BUILD is `{0}`: set it to `run` or `check`")]
    UnknownPurpose(String),
    #[error("ptxas refused the PTX\n{output}")]
    Assemble { output: String },
    #[error("there is no `nvdisasm` on PATH, and {}", why_not_fetched(*.0))]
    NoDisassembler(FetchObstacle),
    #[error("a capture needs CUPTI, which the toolkit lacks, and {}", why_not_fetched(*.0))]
    NoCupti(FetchObstacle),
    #[error("`nvdisasm` failed: {output}")]
    Disassemble { output: String },
}

fn headers_fix(name: &str, obstacle: FetchObstacle) -> String {
    match obstacle {
        FetchObstacle::Forbidden => format!(
            "WARPGLASS_NO_INSTALL forbids fetching them: run `warpglass doctor --install {name}` without that \
             variable, or name a folder that has them with `-I`"
        ),
        FetchObstacle::NoPip => "there is no pip to fetch them with: install pip (Debian and Ubuntu: \
                            `sudo apt install python3-pip`), or name a folder that has them with `-I`"
            .to_owned(),
    }
}

fn why_not_fetched(obstacle: FetchObstacle) -> &'static str {
    match obstacle {
        FetchObstacle::Forbidden => "WARPGLASS_NO_INSTALL forbids fetching it",
        FetchObstacle::NoPip => "no pip to fetch it with",
    }
}

fn cache_fix(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            "free some space, or set WARPGLASS_CACHE to a folder on another disk"
        }
        _ => "set WARPGLASS_CACHE to a folder that you can write to",
    }
}

/// Blames a failed file operation on a place in the cache.
pub(crate) trait InCache<T> {
    fn in_cache(self, path: &Path) -> Result<T>;
}

impl<T> InCache<T> for io::Result<T> {
    fn in_cache(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Cache { path: path.to_owned(), cause })
    }
}
