//! Whether the real `ptxas` accepts a text of PTX.

use std::fs;
use std::process::Command;

use crate::error::InCache;
use crate::process::capture;
use crate::{Cache, CacheKey, Error, Overlay, Result, Toolkit};

/// Has `ptxas` check `ptx` for a virtual architecture such as `compute_90a`, which makes no machine code and so reads
/// megabytes in a second. A refusal is [`Error::Assemble`], and an approval is cached. This never installs a toolkit.
pub fn check_ptx(ptx: &str, architecture: &str) -> Result<()> {
    let cache = Cache::open()?;
    let toolkit = Toolkit::find(&cache)?;
    let key = CacheKey::of(("approval", toolkit.identity(), architecture, ptx));
    if cache.read(key).is_some() {
        return Ok(());
    }
    let staging = cache.staging()?;
    fs::write(staging.path().join("module.ptx"), format!("{}\n", ptx.trim_end_matches('\0'))).in_cache(cache.root())?;
    let mut ptxas = Command::new(Overlay::open(&cache, &toolkit)?.ptxas());
    ptxas.current_dir(staging.path()).env("TMPDIR", staging.path()).env_remove("LD_PRELOAD");
    ptxas.args(["-arch", architecture, "module.ptx"]);
    let finished = capture(ptxas)?;
    if !finished.status.success() {
        return Err(Error::Assemble { output: finished.output });
    }
    // A cache that cannot be written only costs time.
    let _ = cache.write_small(key, &[]);
    Ok(())
}
