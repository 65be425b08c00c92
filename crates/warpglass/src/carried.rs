//! The shared library that holds the GPU, as `build.rs` made it: unpacked into the cache, and loaded from there.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use libloading::os::unix::{RTLD_LOCAL, RTLD_NOW};
use toolkit::{Cache, UnpackedLibrary};

use crate::{Error, Result};

static LIBRARY: &[u8] = include_bytes!(env!("WARPGLASS_LIBRARY"));
static SERVER: &[u8] = include_bytes!(env!("WARPGLASS_SERVER"));

/// The library on disk, for programs to link and load.
pub fn unpack(cache: &Cache) -> toolkit::Result<UnpackedLibrary> {
    UnpackedLibrary::unpack(cache, env!("WARPGLASS_LIBRARY_DIGEST"), LIBRARY)
}

/// The library in this process. It is never unloaded, and keeps nothing for its sessions in common.
#[derive(Clone)]
pub(crate) struct LoadedLibrary {
    pub entry: embed::EmbedEntry,
    /// The executable that runs LLVM for the JIT.
    pub server: PathBuf,
}

pub(crate) fn load() -> Result<LoadedLibrary> {
    static LOADED: Mutex<Option<LoadedLibrary>> = Mutex::new(None);
    let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(loaded) = &*loaded {
        return Ok(loaded.clone());
    }
    let library = unpack(&Cache::open()?)?;
    let server = library.folder().join("llvm-server");
    unpack_server(&server, library.folder()).map_err(|cause| toolkit::Error::Cache { path: server.clone(), cause })?;
    Ok(loaded.insert(LoadedLibrary { entry: open(library.file())?, server }).clone())
}

fn unpack_server(path: &Path, folder: &Path) -> io::Result<()> {
    if fs::read(path).is_ok_and(|bytes| bytes == SERVER) {
        return Ok(());
    }
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o700)).tempfile_in(folder)?;
    draft.write_all(SERVER)?;
    Ok(draft.into_temp_path().persist(path)?)
}

/// With `RTLD_LOCAL`, its stand-ins for CUDA and for parts of the C library take over nothing in this process.
fn open(file: PathBuf) -> Result<embed::EmbedEntry> {
    // SAFETY: the library is our own, in which the symbol has this type, and it is never unloaded.
    let opened = unsafe {
        let library = libloading::os::unix::Library::open(Some(&file), RTLD_NOW | RTLD_LOCAL).map(ManuallyDrop::new);
        library.and_then(|library| library.get::<embed::EmbedEntry>(embed::SYMBOL.to_bytes()).map(|entry| *entry))
    };
    opened.map_err(|reason| {
        let help = "set WARPGLASS_CACHE to a folder from which code may run";
        Error::refused(format!("cannot load the virtual GPU: {reason}"), help)
    })
}
