//! Remembers a compiled file for as long as the files that went into it keep their content.
//!
//! A file is hashed again only when `stat` says that it may have changed, so recalling costs one `stat` a header.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::InCache;
use crate::{Cache, CacheKey, Result};

/// A file can change again within one tick of its file system's clock, which is this long at worst.
const CLOCK_TICK: Duration = Duration::from_secs(2);

/// A compiled file and how it came about.
#[derive(Clone, Debug, Default)]
pub struct BuildProduct {
    pub path: PathBuf,
    /// The compiler's warnings, the same whether or not it had to run.
    pub messages: String,
    /// What we did beyond what was asked, to make it compile.
    pub notes: Vec<String>,
    /// The files that were read, and those whose absence mattered.
    pub(crate) inputs: BTreeSet<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Manifest {
    entry: String,
    size: u64,
    messages: String,
    notes: Vec<String>,
    inputs: Vec<Input>,
}

#[derive(Serialize, Deserialize)]
struct Input {
    path: OsString,
    /// `None` for a file that does not exist.
    content: Option<CacheKey>,
    /// `None` when the file was too fresh for its times to vouch for it.
    stat: Option<CacheKey>,
}

/// The product kept under `key`, or else what `make` builds in the folder that it is given.
///
/// Calls may nest if their `kind` differs.
pub(crate) fn recall_or_make(
    cache: &Cache,
    kind: &str,
    key: CacheKey,
    make: impl FnOnce(&Path) -> Result<BuildProduct>,
) -> Result<BuildProduct> {
    let key = CacheKey::of((kind, key));
    if let Some(product) = recall(cache, key) {
        return Ok(product);
    }
    // Of many simultaneous runs one compiles and the others wait. Keys share locks, to keep their number bounded.
    let _alone = cache.lock(&format!("{kind}-{}", &key.short()[..2]))?;
    if let Some(product) = recall(cache, key) {
        return Ok(product);
    }
    let staging = cache.staging()?;
    let started = SystemTime::now();
    let mut product = make(staging.path())?;
    product.inputs.retain(|input| !input.starts_with(staging.path()));
    let bytes = fs::read(&product.path).in_cache(&product.path)?;
    let entry = format!("{}-{}", product.path.file_name().unwrap_or_default().display(), CacheKey::of_bytes(&bytes));
    product.path = cache.adopt(&product.path, &entry)?;

    let inputs = product.inputs.iter().map(|path| Input::of(path)).collect();
    let compiling = started..SystemTime::now();
    let edited_meanwhile = |path: &PathBuf| stat(path).is_some_and(|(_, changed)| compiling.contains(&changed));
    // Headers that were fetched for this compilation are new, but nobody edits them.
    if !product.inputs.iter().filter(|input| !input.starts_with(cache.root())).any(edited_meanwhile) {
        let messages = product.messages.clone();
        let notes = product.notes.clone();
        Manifest { entry, size: bytes.len() as u64, messages, notes, inputs }.save(cache, key);
    }
    Ok(product)
}

fn recall(cache: &Cache, key: CacheKey) -> Option<BuildProduct> {
    let mut manifest: Manifest = serde_json::from_slice(&cache.read(key)?).ok()?;
    let mut restamped = false;
    for input in &mut manifest.inputs {
        if input.stat.is_none() || input.stat != stat(input.path.as_ref()).map(|(stat, _)| stat) {
            let now = Input::of(input.path.as_ref());
            if now.content != input.content {
                return None;
            }
            restamped |= now.stat != input.stat;
            *input = now;
        }
    }
    let path = cache.use_entry(&manifest.entry)?;
    if fs::metadata(&path).ok()?.len() != manifest.size {
        return None;
    }
    if restamped {
        manifest.save(cache, key);
    }
    let inputs = manifest.inputs.into_iter().map(|input| input.path.into()).collect();
    Some(BuildProduct { path, messages: manifest.messages, notes: manifest.notes, inputs })
}

impl Manifest {
    /// Failing to save only costs the next run its time.
    fn save(&self, cache: &Cache, key: CacheKey) {
        if let Ok(bytes) = serde_json::to_vec(self) {
            let _ = cache.write(key, &bytes);
        }
    }
}

impl Input {
    fn of(path: &Path) -> Self {
        let stat = stat(path);
        let content = stat.and_then(|_| fs::read(path).ok()).map(|bytes| CacheKey::of_bytes(&bytes));
        let settled = stat.filter(|(_, changed)| changed.elapsed().is_ok_and(|age| age > CLOCK_TICK));
        Self { path: path.into(), content, stat: settled.map(|(stat, _)| stat) }
    }
}

/// A digest of a file's metadata, and when it last changed. That time, unlike `mtime`, cannot be set back.
fn stat(path: &Path) -> Option<(CacheKey, SystemTime)> {
    let metadata = fs::metadata(path).ok().filter(|metadata| metadata.is_file())?;
    let changed = SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    Some((CacheKey::of((metadata.ino(), metadata.len(), metadata.modified().ok(), changed)), changed))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::cache::tests::scratch_cache;

    /// "Compiles" a header by copying it, and counts how often.
    struct Copier {
        cache: Cache,
        header: PathBuf,
        runs: AtomicU32,
        _folder: tempfile::TempDir,
    }

    impl Copier {
        fn new() -> Self {
            let (folder, cache) = scratch_cache();
            Self { cache, header: folder.path().join("header.h"), runs: AtomicU32::new(0), _folder: folder }
        }

        fn build_then(&self, meanwhile: impl FnOnce()) -> BuildProduct {
            let make = |staging: &Path| {
                self.runs.fetch_add(1, Ordering::Relaxed);
                let path = staging.join("copy");
                fs::write(&path, fs::read(&self.header).unwrap_or_default()).unwrap();
                meanwhile();
                Ok(BuildProduct {
                    path,
                    messages: "warning".into(),
                    notes: vec![],
                    inputs: [self.header.clone()].into(),
                })
            };
            recall_or_make(&self.cache, "copy", CacheKey::of(()), make).unwrap()
        }

        fn build(&self) -> (String, u32) {
            let product = self.build_then(|| ());
            assert_eq!(product.messages, "warning");
            (fs::read_to_string(product.path).unwrap(), self.runs.load(Ordering::Relaxed))
        }
    }

    #[test]
    fn content_decides_and_not_time() {
        let copier = Copier::new();
        assert_eq!(copier.build(), ("".into(), 1));
        for (text, runs) in [("one", 2), ("one", 2), ("two", 3), ("two", 3)] {
            fs::write(&copier.header, text).unwrap();
            assert_eq!(copier.build(), (text.into(), runs));
        }
    }

    #[test]
    fn an_edit_during_the_compilation_is_not_lost() {
        let copier = Copier::new();
        copier.build_then(|| {
            std::thread::sleep(Duration::from_millis(30));
            fs::write(&copier.header, "late").unwrap();
        });
        assert_eq!(copier.build(), ("late".into(), 2));
    }

    #[test]
    fn a_truncated_product_is_made_again() {
        let copier = Copier::new();
        fs::write(&copier.header, "whole").unwrap();
        fs::write(copier.build_then(|| ()).path, "wh").unwrap();
        assert_eq!(copier.build(), ("whole".into(), 2));
    }

    #[test]
    fn twenty_at_once_compile_once() {
        let copier = Copier::new();
        fs::write(&copier.header, "shared").unwrap();
        std::thread::scope(|scope| {
            for _ in 0..20 {
                scope.spawn(|| assert_eq!(copier.build(), ("shared".into(), 1)));
            }
        });
    }
}
