//! Unpacks the shared library that stands in for `libcudart`, `libcuda` and NVIDIA's libraries of kernels.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::cache::listing;
use crate::error::InCache;
use crate::names::names;
use crate::{Cache, Result};

/// nvJitLink makes machine code, and clients that do without it let the driver link their PTX. They first look for it
/// among the libraries that are loaded, so a link to ours, which has none of its functions, hides one in a wheel too.
const HIDDEN: [&str; 2] = ["libnvJitLink.so.12", "libnvJitLink.so.13"];
const HIDING_FOLDER: &str = "hidden";
const FILE: &str = "libwarpglass.so";
const LATEST: &str = "latest";
const KEPT_VERSIONS: usize = 4;
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// One version of our library, on disk.
///
/// Programs are linked to the version last used, by a path that never changes. So a new version of Warpglass
/// recompiles nothing, and programs built by an old one still start.
#[derive(Clone, Debug)]
pub struct UnpackedLibrary {
    folder: PathBuf,
}

impl UnpackedLibrary {
    /// `digest` names the content, so `bytes` are read only the first time.
    pub fn unpack(cache: &Cache, digest: &str, bytes: &[u8]) -> Result<Self> {
        let versions = cache.folder("library")?;
        let folder = cache.ensure_folder(format!("library/{digest}"), |draft| {
            evict(&versions);
            fill(draft, bytes).in_cache(&versions)
        })?;
        let library = Self { folder };
        if fs::metadata(library.file()).map(|metadata| metadata.len()).ok() != Some(bytes.len() as u64) {
            cache.replace(&library.file(), |draft| fs::write(draft, bytes))?;
        }
        let _ = File::open(&library.folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        let latest = versions.join(LATEST);
        if fs::read_link(&latest).ok().as_deref() != Some(Path::new(digest)) {
            cache.replace(&latest, |draft| symlink(digest, draft))?;
        }
        Ok(library)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn file(&self) -> PathBuf {
        self.folder.join(FILE)
    }

    /// Puts another file of the same version beside it.
    pub fn add(&self, cache: &Cache, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.folder.join(name);
        if fs::read(&path).ok().as_deref() != Some(bytes) {
            cache.replace(&path, |draft| fs::write(draft, bytes))?;
        }
        Ok(path)
    }

    /// On the loader's path of a process that preloads the library, this folder hides nvJitLink.
    pub fn hiding_folder(&self) -> PathBuf {
        self.folder.join(HIDING_FOLDER)
    }
}

fn fill(folder: &Path, bytes: &[u8]) -> io::Result<()> {
    fs::write(folder.join(FILE), bytes)?;
    names().try_for_each(|name| symlink(FILE, folder.join(name)))?;
    fs::create_dir(folder.join(HIDING_FOLDER))?;
    HIDDEN.iter().try_for_each(|name| symlink(Path::new("..").join(FILE), folder.join(HIDING_FOLDER).join(name)))
}

/// The version last used, as seen from an overlay's `lib`.
pub(crate) fn latest_from_overlay() -> PathBuf {
    ["../../library", LATEST, FILE].iter().collect()
}

fn evict(versions: &Path) {
    let last_use = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok().filter(|metadata| metadata.is_dir())?;
        Some((metadata.modified().ok()?.elapsed().unwrap_or_default(), entry.path()))
    };
    let mut ages: Vec<_> = listing(versions).filter_map(last_use).collect();
    ages.sort();
    for (_, folder) in ages.into_iter().skip(KEPT_VERSIONS).filter(|(age, _)| *age > KEPT_FOR) {
        let _ = fs::remove_dir_all(folder);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cache::tests::scratch_cache;

    #[test]
    fn overlays_see_the_version_last_used_and_damage_is_repaired() {
        let (_folder, cache) = scratch_cache();
        let linked = cache.folder("cuda/lib").unwrap().join(latest_from_overlay());
        let old = UnpackedLibrary::unpack(&cache, "old", b"old code").unwrap();
        UnpackedLibrary::unpack(&cache, "new", b"new code").unwrap();
        assert_eq!(fs::read(&linked).unwrap(), b"new code");
        assert_eq!(fs::read(old.folder().join("libcuda.so.1")).unwrap(), b"old code");

        fs::write(old.file(), b"old").unwrap();
        UnpackedLibrary::unpack(&cache, "old", b"old code").unwrap();
        assert_eq!(fs::read(&linked).unwrap(), b"old code");
    }
}
