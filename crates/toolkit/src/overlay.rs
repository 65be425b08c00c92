//! A CUDA root of links, in which NVIDIA's compiler and headers stand beside our library.
//!
//! ```text
//! warpglass-cuda-ID/
//!     bin/       NVIDIA's programs, but `nvcc` is a script that calls `warpglass nvcc`
//!     include/   the toolkit's headers, and those of libraries that were fetched for it
//!     lib/       our library under all its names, and NVIDIA's libraries that need no GPU
//!     nvidia/    the real nvcc, with a profile that makes this folder its root
//!     gcc-front-ends/, nvvm, lib64
//! ```
//!
//! Reports tell the toolkit's headers from the user's by the folder's name.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::InCache;
use crate::locate::{ORIGIN_LINK, ToolkitLayout};
use crate::names::names;
use crate::ptxas::skim;
use crate::{Cache, CacheKey, Error, Result, Toolkit, front_end, headers, library, source};

/// Raise this when `fill` changes.
const FORMAT: u32 = 4;
const LEGACY_HEADER: &str = include_str!("legacy.h");
/// Libraries that compile, and so work without a GPU.
const COMPILER_LIBRARIES: [&str; 5] = ["libcudadevrt", "libnvrtc", "libnvvm", "libnvJitLink", "libculibos"];
/// Link lines name these because NVIDIA's libraries need them. Ours does not, so an empty archive will do.
const DEPENDENCIES: [&str; 7] = [
    "culibos",
    "nvJitLink",
    "nvJitLink_static",
    "cusolver_lapack_static",
    "cusolver_metis_static",
    "lapack_static",
    "metis_static",
];
const EMPTY_ARCHIVE: &str = "!<arch>\n";
/// The link to the toolkit's own include folder.
const TOOLKIT_HEADERS: &str = "original-include";

/// Our library has one soname, so this file in a program's run path tells it which release's calls to expect.
pub const CUDA_12_MARK: &str = "built-with-cuda-12";

#[derive(Clone, Debug)]
pub struct Overlay {
    root: PathBuf,
}

impl Overlay {
    pub fn open(cache: &Cache, toolkit: &Toolkit) -> Result<Self> {
        if !source::nvcc_can_name(cache.root()) || cache.root().as_os_str().as_bytes().contains(&b':') {
            let fault = "has punctuation in its path that nvcc cannot handle";
            return Err(Error::UnfitCache { path: cache.root().to_owned(), fault });
        }
        let name = format!(
            "warpglass-cuda-{}",
            CacheKey::of((FORMAT, toolkit.identity(), LEGACY_HEADER, skim::SCRIPTS)).short()
        );
        let root = cache.ensure_folder(name, |root| {
            let layout = toolkit.layout(cache.staging()?.path())?;
            fill(root, toolkit, &layout).in_cache(cache.root())?;
            if toolkit.version()?.starts_with("12.") {
                fs::write(root.join("lib").join(CUDA_12_MARK), "").in_cache(cache.root())?;
            }
            Ok(())
        })?;
        let overlay = Self { root };
        // A cache that cannot be written still serves what it has.
        let _ = headers::catch_up(&overlay.toolkit_headers(), &overlay.headers());
        Ok(overlay)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn libraries(&self) -> PathBuf {
        self.root.join("lib")
    }

    pub fn headers(&self) -> PathBuf {
        self.root.join("include")
    }

    /// For [`front_end::SEARCH_PATH`].
    pub fn front_ends(&self) -> PathBuf {
        self.root.join(front_end::FOLDER)
    }

    /// Makes `bin/nvcc` and GCC's front ends call `warpglass`. Returns the former, since build systems want the
    /// compiler to be one executable.
    pub fn install_wrappers(&self, cache: &Cache, warpglass: &Path) -> Result<PathBuf> {
        for name in front_end::PROGRAMS {
            let arguments = format!("{} {name}", front_end::SUBCOMMAND);
            self.install_wrapper(cache, &self.front_ends().join(name), warpglass, &arguments)?;
        }
        let nvcc = self.root.join("bin/nvcc");
        self.install_wrapper(cache, &nvcc, warpglass, "nvcc")?;
        Ok(nvcc)
    }

    fn install_wrapper(&self, cache: &Cache, path: &Path, warpglass: &Path, arguments: &str) -> Result<()> {
        let script = [
            &b"#!/bin/sh\nexport WARPGLASS_CACHE="[..],
            &shell_word(cache.root().as_os_str()),
            b" WARPGLASS_NVCC=",
            &shell_word(self.root.join(ORIGIN_LINK).as_os_str()),
            b"\nexec ",
            &shell_word(warpglass.as_os_str()),
            format!(" {arguments} \"$@\"\n").as_bytes(),
        ]
        .concat();
        if fs::read(path).ok().as_ref() != Some(&script) {
            cache.replace(path, |draft| write_script(draft, script))?;
        }
        Ok(())
    }

    pub(crate) fn toolkit_headers(&self) -> PathBuf {
        self.root.join(TOOLKIT_HEADERS)
    }

    pub(crate) fn nvcc(&self) -> PathBuf {
        self.root.join("nvidia/bin/nvcc")
    }

    pub(crate) fn ptxas(&self) -> PathBuf {
        self.root.join("bin/ptxas")
    }

    pub(crate) fn nvrtc(&self) -> Option<PathBuf> {
        nvrtc_in(&self.libraries()).map(|name| self.libraries().join(name))
    }

    pub(crate) fn legacy_header(&self) -> PathBuf {
        self.root.join("nvidia/bin/../include-legacy/legacy.h")
    }

    /// Written on demand, since few programs and few toolkits need it.
    pub(crate) fn dot_products_header(&self, cache: &Cache) -> Result<PathBuf> {
        let text = include_str!("dot_products.h");
        let path = self.root.join(format!("nvidia/dot_products-{}.h", CacheKey::of(text).short()));
        if !path.exists() {
            cache.replace(&path, |draft| fs::write(draft, text))?;
        }
        Ok(path)
    }
}

/// `text` as one word of a POSIX shell.
pub fn shell_word(text: &OsStr) -> Vec<u8> {
    let pieces: Vec<&[u8]> = text.as_bytes().split(|&byte| byte == b'\'').collect();
    [&b"'"[..], &pieces.join(&b"'\\''"[..]), b"'"].concat()
}

fn fill(root: &Path, toolkit: &Toolkit, layout: &ToolkitLayout) -> io::Result<()> {
    for folder in ["bin", "include", "lib", "nvidia/bin", "nvidia/include-legacy", "nvvm", front_end::FOLDER] {
        fs::create_dir_all(root.join(folder))?;
    }
    symlink(toolkit.nvcc(), root.join(ORIGIN_LINK))?;
    link_programs(root, layout)?;
    symlink(&layout.headers, root.join(TOOLKIT_HEADERS))?;
    headers::link_toolkit(&layout.headers, &root.join("include"))?;
    symlink("../include", root.join("nvidia/include"))?;
    symlink(&layout.cicc, root.join("nvvm/bin"))?;
    symlink(&layout.libdevice, root.join("nvvm/libdevice"))?;
    let nvvm_libraries = layout.cicc.join("../lib64");
    symlink(if nvvm_libraries.exists() { &nvvm_libraries } else { Path::new("../lib") }, root.join("nvvm/lib64"))?;
    link_libraries(&root.join("lib"), layout)?;
    symlink("lib", root.join("lib64"))?;
    fs::write(root.join("nvidia/bin/nvcc.profile"), profile(layout))?;
    fs::write(root.join("nvidia/include-legacy/legacy.h"), LEGACY_HEADER)
}

fn link_programs(root: &Path, layout: &ToolkitLayout) -> io::Result<()> {
    // By name, because the folder may be one that all of a system's or an environment's programs share.
    let tools = "__nvcc_device_query bin2c crt cu++filt cudafe++ cuobjdump fatbinary nvdisasm nvlink nvprune ptxas";
    for name in tools.split(' ') {
        let beside_nvcc = Some(layout.programs.join(name)).filter(|path| path.exists());
        if let Some(tool) = beside_nvcc.or_else(|| crate::find_program(name)) {
            symlink(&tool, root.join("bin").join(name))?;
            let for_nvcc = root.join("nvidia/bin").join(name);
            match skim::SCRIPTS.iter().find(|(tool, _)| *tool == name) {
                Some((_, script)) => write_script(&for_nvcc, script)?,
                None => symlink(&tool, for_nvcc)?,
            }
        }
    }
    // nvcc reads the profile beside the path that it was called by, without resolving links.
    symlink(layout.programs.join("nvcc"), root.join("nvidia/bin/nvcc"))
}

fn write_script(path: &Path, script: impl AsRef<[u8]>) -> io::Result<()> {
    fs::write(path, script)?;
    fs::set_permissions(path, Permissions::from_mode(0o755))
}

fn link_libraries(folder: &Path, layout: &ToolkitLayout) -> io::Result<()> {
    for name in names() {
        symlink(library::latest_from_overlay(), folder.join(name))?;
    }
    symlink(".", folder.join("stubs"))?;
    for entry in layout.libraries.iter().flat_map(fs::read_dir).flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if COMPILER_LIBRARIES.iter().any(|wanted| name.starts_with(wanted)) {
            // The wheels lack the unversioned names that a linker looks for.
            let unversioned = name.split_once(".so.").map(|(stem, _)| format!("{stem}.so"));
            for name in [Some(name), unversioned].into_iter().flatten().filter(|name| !folder.join(name).exists()) {
                symlink(entry.path(), folder.join(name))?;
            }
        }
    }
    for archive in DEPENDENCIES.map(|name| folder.join(format!("lib{name}.a"))) {
        if !archive.exists() {
            fs::write(archive, EMPTY_ARCHIVE)?;
        }
    }
    // `-lnvrtc` must bring our library first, whatever else the command line has.
    let Some(nvrtc) = nvrtc_in(folder) else { return Ok(()) };
    fs::remove_file(folder.join("libnvrtc.so"))?;
    fs::write(folder.join("libnvrtc.so"), format!("INPUT(libcuda.so {nvrtc})\n"))
}

fn nvrtc_in(folder: &Path) -> Option<&'static str> {
    ["libnvrtc.so.13", "libnvrtc.so.12"].into_iter().find(|name| folder.join(name).exists())
}

fn profile(layout: &ToolkitLayout) -> String {
    let mut profile = String::from(
        "TOP = $(_HERE_)/../..\n\
         CICC_PATH = $(TOP)/nvvm/bin\n\
         NVVMIR_LIBRARY_DIR = $(TOP)/nvvm/libdevice\n\
         LD_LIBRARY_PATH += $(TOP)/lib:\n\
         PATH += $(CICC_PATH):$(_HERE_):\n\
         INCLUDES += \"-I$(_HERE_)/../include\" $(_SPACE_)\n\
         LIBRARIES =+ $(_SPACE_) \"-L$(TOP)/lib\"\n",
    );
    if layout.headers.join("cccl").is_dir() {
        profile.push_str("SYSTEM_INCLUDES += \"-isystem\" \"$(_HERE_)/../include/cccl\" $(_SPACE_)\n");
    }
    profile
}
