//! What libraries that compile kernels as they run, such as Triton or tinygrad, need in order to hand over PTX.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use report::Mode;

use crate::cache::setting;
use crate::error::InCache;
use crate::process::capture;
use crate::{Cache, CacheKey, Error, Overlay, Purpose, Result, UnpackedLibrary, host_compiler};

/// Answers as `ptxas` does, and refuses what that would, but its output is its input.
///
/// LLVM numbers the lines of inline assembly as if they were in the source file. Triton's loads are several such lines,
/// and would be placed below the line of Python that they come from, so those numbers are dropped.
const PTXAS: &str = r#"#!/bin/sh
"$(dirname "$0")/../bin/ptxas" "$@" || exit
for word; do
    case "$previous" in -o | --output-file) output=$word ;; *) case "$word" in *.ptx) input=$word ;; esac ;; esac
    previous=$word
done
[ -z "$input" ] || [ -z "$output" ] || sed '/begin inline asm/,/end inline asm/{/^\s*\.loc\s/d}' "$input" > "$output"
"#;

/// Variables that give the clients caches of their own. Otherwise machine code from an earlier run would reach us,
/// our PTX a real GPU, optimised kernels `check`, and the choices of one clock's autotuning another's.
///
/// `gpu` tells models apart, and is fit for a file's name.
pub fn kernel_caches(cache: &Cache, mode: Mode, purpose: Purpose, gpu: &str) -> Vec<(&'static str, OsString)> {
    // An extension takes minutes to build, so `profile` uses the build of `run`, which it would only repeat.
    let built = cache.root().join("clients").join(purpose.name()).join(gpu);
    let tuned = if mode == Mode::Profile { built.join("profile") } else { built.clone() };
    // The others make their own folders.
    let _ = fs::create_dir_all(built.join("pycuda"));
    let places = [
        ("CACHEDB", built.join("tinygrad/cache.db")),
        ("NUMBA_CACHE_DIR", built.join("numba")),
        ("PYCUDA_CACHE_DIR", built.join("pycuda")),
        ("TORCH_EXTENSIONS_DIR", built.join("torch-extensions")),
        ("TORCHINDUCTOR_CACHE_DIR", tuned.join("inductor")),
        ("TRITON_CACHE_DIR", tuned.join("triton")),
    ];
    let mut variables: Vec<_> = places.map(|(name, place)| (name, place.into())).into();
    // For builds in folders of the program's own choosing.
    variables.push(("WARPGLASS_BUILD_NAME", format!("{}-{gpu}", purpose.name()).into()));
    variables
}

/// Silences cuda.core's complaint about the nvJitLink that [`UnpackedLibrary::hiding_folder`] puts in its way.
pub fn python_warnings() -> (&'static str, OsString) {
    let mut filters = setting("PYTHONWARNINGS").unwrap_or_default();
    filters.push(",ignore:libnvJitLink.so* is too old");
    ("PYTHONWARNINGS", filters)
}

/// A folder of an overlay, with stand-ins for the tools that clients reach by other ways than `PATH` and the linker.
pub struct StandIns {
    folder: PathBuf,
}

impl StandIns {
    pub fn open(cache: &Cache, overlay: &Overlay, library: &UnpackedLibrary) -> Result<Self> {
        let name = overlay.root().join(format!("stand-ins-{}", CacheKey::of(PTXAS).short()));
        let folder = cache.ensure_folder(name, |draft| {
            let ptxas = draft.join("ptxas");
            let written = fs::write(&ptxas, PTXAS);
            written.and_then(|()| fs::set_permissions(ptxas, Permissions::from_mode(0o755))).in_cache(cache.root())?;
            let Some(nvrtc) = overlay.nvrtc() else { return Ok(()) };
            // `dlsym` on a handle passes over preloaded libraries, but searches the handle's dependencies in order.
            // So this library is empty, and depends on ours and then on NVIDIA's.
            let mut link = Command::new(host_compiler()?);
            link.args(["-shared", "-nostdlib", "-Wl,--no-as-needed", "-o"]).arg(draft.join("libnvrtc.so"));
            link.args([library.file(), nvrtc]);
            let linked = capture(link)?;
            if linked.status.success() { Ok(()) } else { Err(Error::StandIn { title: "NVRTC", output: linked.output }) }
        })?;
        Ok(Self { folder })
    }

    /// For the loader's path, before the overlay's libraries.
    pub fn libraries(&self) -> PathBuf {
        self.folder.clone()
    }

    pub fn variables(&self, library: &UnpackedLibrary) -> Vec<(&'static str, OsString)> {
        let ptxas = || self.folder.join("ptxas").into();
        vec![
            ("TRITON_PTXAS_PATH", ptxas()),
            ("TRITON_PTXAS_BLACKWELL_PATH", ptxas()),
            ("TRITON_LIBCUDA_PATH", library.folder().into()),
        ]
    }
}
