//! The user's cache folder.
//!
//! Everything is made in `staging/` and then renamed into place, so a reader sees a whole file or none, whatever
//! happens to the writer. Locks only save work; the kernel drops them when their holder dies.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};
use std::{env, io};

use tempfile::TempDir;

use crate::error::InCache;
use crate::{CacheKey, Error, Result};

const DEFAULT_MEGABYTES: u64 = 2048;
/// An entry used this recently may be about to run, so it is never evicted.
const IN_USE: Duration = Duration::from_secs(60);
/// nvcc's intermediate files for a small source, with room to spare.
const WORKING_SPACE: u64 = 16 << 20;
const STICKY: u32 = 0o1000;

#[derive(Clone, Debug)]
pub struct Cache {
    root: PathBuf,
    limit: u64,
}

/// A folder to work in, on the cache's file system. It goes when dropped, or with the next sweep after a kill.
pub struct WorkFolder {
    folder: TempDir,
    _claim: File,
}

impl WorkFolder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl Cache {
    /// Opens `$WARPGLASS_CACHE`, else `$XDG_CACHE_HOME/warpglass`, else `~/.cache/warpglass`.
    pub fn open() -> Result<Self> {
        let folder = |name| setting(name).map(PathBuf::from);
        let root = folder("WARPGLASS_CACHE")
            .or_else(|| Some(folder("XDG_CACHE_HOME")?.join("warpglass")))
            .or_else(|| Some(env::home_dir()?.join(".cache/warpglass")))
            .ok_or(Error::NoCacheFolder)?;
        Self::at(&root, megabytes().unwrap_or(DEFAULT_MEGABYTES).saturating_mul(1 << 20))
    }

    /// What to tell the user, if [`Cache::open`] passes over a setting that it cannot read.
    pub fn ignored_setting() -> Option<String> {
        let text = megabytes().err()?;
        Some(format!(
            "WARPGLASS_CACHE_MB is `{}`, which is no whole number of megabytes, so the default of {DEFAULT_MEGABYTES} \
             holds",
            text.display()
        ))
    }

    /// Opens the cache at `root`, whose entries may take `limit` bytes. We run what is in it, so it must be private.
    pub fn at(root: &Path, limit: u64) -> Result<Self> {
        let root = std::path::absolute(root).in_cache(root)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&root).in_cache(&root)?;
        let metadata = fs::metadata(&root).in_cache(&root)?;
        if metadata.uid() != rustix::process::geteuid().as_raw() || metadata.mode() & STICKY != 0 {
            return Err(Error::UnfitCache { path: root, fault: "is not yours alone" });
        }
        if metadata.mode() & 0o077 != 0 {
            fs::set_permissions(&root, Permissions::from_mode(0o700)).in_cache(&root)?;
        }
        Ok(Self { root, limit })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The bytes last written under `key`, unless they were evicted or damaged.
    pub fn read(&self, key: CacheKey) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.use_entry(&key.to_string())?).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(16)?);
        (checksum == CacheKey::of_bytes(&bytes).to_bytes()).then_some(bytes)
    }

    pub fn write(&self, key: CacheKey, bytes: &[u8]) -> Result<()> {
        self.put(key, bytes).map(|()| self.trim())
    }

    /// The same for one of many entries that a running program waits for. Making room lists the whole cache, so it is
    /// done for a process's first, and then for one in 32.
    pub fn write_small(&self, key: CacheKey, bytes: &[u8]) -> Result<()> {
        static WRITTEN: AtomicUsize = AtomicUsize::new(0);
        let makes_room = WRITTEN.fetch_add(1, Ordering::Relaxed).is_multiple_of(32);
        if makes_room { self.write(key, bytes) } else { self.put(key, bytes) }
    }

    fn put(&self, key: CacheKey, bytes: &[u8]) -> Result<()> {
        let staging = self.staging()?;
        let file = staging.path().join("entry");
        fs::write(&file, [bytes, &CacheKey::of_bytes(bytes).to_bytes()].concat()).in_cache(&self.root)?;
        self.adopt(&file, &key.to_string()).map(drop)
    }

    /// A file of this name and text. Its path follows from the text, so that its compilation is found next time.
    ///
    /// The Python package keeps sources in the same way: each in a folder of its own, whose time is its last use.
    pub fn keep_source(&self, name: &str, text: &str) -> Result<PathBuf> {
        let folder = self.folder(&format!("sources/{}", CacheKey::of_bytes(text.as_bytes())))?;
        let path = folder.join(name);
        let _ = File::open(&folder).and_then(|folder| folder.set_modified(SystemTime::now()));
        if !fs::read(&path).is_ok_and(|kept| kept == text.as_bytes()) {
            self.replace(&path, |draft| fs::write(draft, text))?;
            self.trim();
        }
        Ok(path)
    }

    /// Removes the unfinished work of runs that were killed.
    pub fn sweep(&self) {
        if listing(&self.root.join("staging")).next().is_some()
            && let Ok(_alone) = self.lock("staging")
        {
            self.remove_unclaimed();
        }
    }

    /// The bytes that entries and sources take, and may take.
    pub fn usage(&self) -> (u64, u64) {
        (self.entries().iter().map(|(_, size, _)| size).sum(), self.limit)
    }

    /// Fails if nothing could be compiled here.
    pub fn check_writable(&self) -> Result<()> {
        self.staging().and_then(|_| self.check_space())
    }

    /// Fails if the disk is too full for a compiler to work.
    pub(crate) fn check_space(&self) -> Result<()> {
        let disk = rustix::fs::statvfs(&self.root).map_err(io::Error::from).in_cache(&self.root)?;
        let full = disk.f_blocks > 0 && disk.f_bavail.saturating_mul(disk.f_frsize) < WORKING_SPACE;
        if full { Err(io::Error::from(rustix::io::Errno::NOSPC)).in_cache(&self.root) } else { Ok(()) }
    }

    /// The path of an entry if it exists, which then counts as just used.
    pub(crate) fn use_entry(&self, name: &str) -> Option<PathBuf> {
        let path = self.root.join("entries").join(name);
        let _ = File::open(&path).ok()?.set_modified(SystemTime::now());
        Some(path)
    }

    /// Moves a finished file out of staging.
    pub(crate) fn adopt(&self, file: &Path, name: &str) -> Result<PathBuf> {
        let path = self.folder("entries")?.join(name);
        fs::rename(file, &path).in_cache(&path)?;
        Ok(path)
    }

    /// Makes the folder `name` with `fill`, unless it exists. Others see it complete or not at all.
    pub(crate) fn ensure_folder(
        &self,
        name: impl AsRef<Path>,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let path = self.root.join(name);
        if !path.exists() {
            let staging = self.staging()?;
            let draft = staging.path().join("draft");
            fs::create_dir(&draft).in_cache(&self.root)?;
            fill(&draft)?;
            match fs::rename(&draft, &path) {
                Err(_) if path.exists() => {}
                renamed => renamed.in_cache(&path)?,
            }
        }
        Ok(path)
    }

    /// Replaces `path` in one step with what `make` creates at the path that it is given.
    pub(crate) fn replace(&self, path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
        let staging = self.staging()?;
        let draft = staging.path().join("draft");
        make(&draft).and_then(|()| fs::rename(&draft, path)).in_cache(path)
    }

    pub(crate) fn folder(&self, name: &str) -> Result<PathBuf> {
        let path = self.root.join(name);
        fs::create_dir_all(&path).in_cache(&path)?;
        Ok(path)
    }

    /// Waits for the lock `name`, and holds it until the file is dropped.
    pub(crate) fn lock(&self, name: &str) -> Result<File> {
        let path = self.folder("locks")?.join(name);
        let file = File::create(&path).in_cache(&path)?;
        // Where the file system has no locks, the worst outcome is work done twice.
        let _ = file.lock();
        Ok(file)
    }

    pub fn staging(&self) -> Result<WorkFolder> {
        let parent = self.folder("staging")?;
        // Held so that no sweep falls between making a folder and claiming it.
        let _alone = self.lock("staging")?;
        self.remove_unclaimed();
        let folder = tempfile::Builder::new().prefix("").tempdir_in(&parent).in_cache(&parent)?;
        let claim = File::open(folder.path()).in_cache(&parent)?;
        let _ = claim.lock();
        Ok(WorkFolder { folder, _claim: claim })
    }

    /// The caller holds the lock on staging.
    fn remove_unclaimed(&self) {
        for leftover in listing(&self.root.join("staging")).map(|entry| entry.path()) {
            if File::open(&leftover).is_ok_and(|claim| claim.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(leftover);
            }
        }
    }

    /// Every entry, and every source's folder, with its last use and size. The least recently used comes first.
    fn entries(&self) -> Vec<(SystemTime, u64, PathBuf)> {
        let describe = |entry: fs::DirEntry| {
            let metadata = entry.metadata().ok()?;
            let path = entry.path();
            let files = metadata.is_dir().then(|| listing(&path)).into_iter().flatten();
            let inside: u64 = files.filter_map(|file| Some(file.metadata().ok()?.len())).sum();
            Some((metadata.modified().ok()?, metadata.len() + inside, path))
        };
        let all = ["entries", "sources"].into_iter().flat_map(|name| listing(&self.root.join(name)));
        let mut entries: Vec<_> = all.filter_map(describe).collect();
        entries.sort();
        entries
    }

    fn trim(&self) {
        let entries = self.entries();
        let mut total: u64 = entries.iter().map(|(_, size, _)| size).sum();
        for (used, size, path) in entries {
            if total <= self.limit || used.elapsed().unwrap_or_default() < IN_USE {
                break;
            }
            let _ = fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path));
            total -= size;
        }
    }
}

/// The size that the user allows, or the text that is none.
fn megabytes() -> std::result::Result<u64, OsString> {
    let Some(text) = setting("WARPGLASS_CACHE_MB") else { return Ok(DEFAULT_MEGABYTES) };
    text.to_str().and_then(|text| text.parse().ok()).ok_or(text)
}

/// What a folder holds; nothing if it cannot be read.
pub(crate) fn listing(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

/// An environment variable that is set and not empty.
pub(crate) fn setting(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn scratch_cache() -> (TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::at(&folder.path().join("cache"), 2500).unwrap();
        (folder, cache)
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let (_folder, cache) = scratch_cache();
        let key = CacheKey::of("entry");
        cache.write(key, b"machine code").unwrap();
        assert_eq!(cache.read(key).unwrap(), b"machine code");
        let path = cache.use_entry(&key.to_string()).unwrap();
        for length in [20, 3, 0] {
            File::options().write(true).open(&path).unwrap().set_len(length).unwrap();
            assert_eq!(cache.read(key), None);
        }
    }

    #[test]
    fn the_least_recently_used_entry_is_evicted() {
        let (_folder, cache) = scratch_cache();
        for name in ["read", "forgotten"] {
            cache.write(CacheKey::of(name), &[0; 1000]).unwrap();
            let path = cache.use_entry(&CacheKey::of(name).to_string()).unwrap();
            File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        cache.read(CacheKey::of("read")).unwrap();
        cache.write(CacheKey::of("new"), &[0; 1000]).unwrap();
        assert_eq!(
            ["read", "forgotten", "new"].map(|name| cache.read(CacheKey::of(name)).is_some()),
            [true, false, true]
        );
    }

    #[test]
    fn sources_count_towards_the_limit_and_are_evicted_too() {
        let (_folder, cache) = scratch_cache();
        let keep = |letter: &str| cache.keep_source("kernel.cu", &letter.repeat(2000)).unwrap();
        let [used, forgotten] = ["a", "b"].map(keep);
        assert!(cache.usage().0 >= 4000);
        for path in [&used, &forgotten] {
            File::open(path.parent().unwrap()).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        assert_eq!(keep("a"), used);
        assert_eq!([&keep("c"), &used, &forgotten].map(|path| path.parent().unwrap().exists()), [true, true, false]);
    }

    #[test]
    fn only_abandoned_staging_is_swept() {
        let (_folder, cache) = scratch_cache();
        let claimed = cache.staging().unwrap();
        let abandoned = cache.folder("staging/killed/deep").unwrap();
        cache.staging().unwrap();
        assert!(claimed.path().exists() && !abandoned.exists());
    }

    #[test]
    fn a_folder_that_fails_to_fill_does_not_appear() {
        let (_folder, cache) = scratch_cache();
        assert!(cache.ensure_folder("half", |_| Err(Error::NoPip)).is_err());
        assert!(!cache.root().join("half").exists());
    }

    #[test]
    fn the_cache_is_made_private_and_a_public_folder_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        fs::set_permissions(&folder, Permissions::from_mode(0o775)).unwrap();
        Cache::at(folder.path(), 0).unwrap();
        assert_eq!(fs::metadata(&folder).unwrap().mode() & 0o777, 0o700);
        fs::set_permissions(&folder, Permissions::from_mode(0o1777)).unwrap();
        assert!(matches!(Cache::at(folder.path(), 0), Err(Error::UnfitCache { .. })));
    }
}
