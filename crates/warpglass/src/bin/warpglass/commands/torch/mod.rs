//! What the hook in `python/hook` runs before PyTorch loads.

pub mod health;
mod survey;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use toolkit::{Absent, CacheKey, Error, Toolkit};

use crate::build_tools::BuildTools;
use crate::console::{self, ToolNotices};
use crate::{Result, supervisor};

pub const SUBCOMMAND: &str = "prepare-torch";

/// Answers with the `NAME=VALUE` of variables to set and the paths of libraries to load, each ended by a null byte.
///
/// `folder` holds PyTorch's shared libraries.
pub fn prepare(folder: &Path) -> Result<u8> {
    supervisor::take_charge()?;
    let build_tools = BuildTools::open(None)?;
    let mut answer = Vec::new();
    // PyTorch's own operators need no compiler, so a machine that cannot have one goes on without.
    let toolkit = match Toolkit::find_or_install(&build_tools.cache, &ToolNotices) {
        Err(Error::InstallForbidden | Error::NoPip) => None,
        found => Some(found?),
    };
    let mut real = vec![];
    if let Some(toolkit) = toolkit {
        let tools = build_tools.tools(&toolkit)?;
        if !tools.are_in_environment() {
            for (name, value) in &tools.variables {
                answer.extend([name.as_bytes(), b"=", value.as_bytes(), b"\0"].concat());
            }
        }
        real.push(tools.overlay.libraries());
    }
    real.extend(listing(&folder.join("../../nvidia"))?.into_iter().map(|package| package.join("lib")));

    for stand_in in listing(&stand_ins(&build_tools, folder)?)? {
        // NVRTC needs no GPU, so the real one serves.
        let soname = stand_in.file_name().filter(|name| name.as_bytes().starts_with(b"libnvrtc"));
        let nvrtc = soname.and_then(|name| real.iter().map(|folder| folder.join(name)).find(|path| path.exists()));
        answer.extend([nvrtc.unwrap_or(stand_in).as_os_str().as_bytes(), b"\0"].concat());
    }
    console::answer(answer)
}

fn stand_ins(build_tools: &BuildTools, folder: &Path) -> Result<PathBuf> {
    let mut files = listing(folder)?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "so"));
    let identity = |file: &PathBuf| fs::metadata(file).map(|it| (it.len(), it.mtime(), it.mtime_nsec())).ok();
    let key = CacheKey::of((&files, files.iter().map(identity).collect::<Vec<_>>()));
    Ok(Absent::folder(&build_tools.cache, &build_tools.library, key, || {
        survey::survey(&files, &build_tools.library.file())
    })?)
}

/// What a folder holds, in order; nothing if it does not exist.
fn listing(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
