//! Unpacks the Python code that adapts PyTorch to the virtual GPU.

use std::fs;
use std::path::PathBuf;

use crate::error::InCache;
use crate::{Cache, CacheKey, Result, UnpackedLibrary};

/// Findings name the innermost line of Python that is not in a folder of this name.
const INSTALLED: &str = "site-packages";

/// The folder for `PYTHONPATH`. `files` are paths within it, with their text.
pub fn unpack_hook(cache: &Cache, library: &UnpackedLibrary, files: &[(&str, &str)]) -> Result<PathBuf> {
    // It lies beside the version of our library that it calls, and goes with it.
    let name = library.folder().join(format!("hook-{}", CacheKey::of(files).short()));
    let folder = cache.ensure_folder(name, |draft| {
        for (name, text) in files {
            let path = draft.join(INSTALLED).join(name);
            path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&path, text)).in_cache(&path)?;
        }
        Ok(())
    })?;
    Ok(folder.join(INSTALLED))
}
