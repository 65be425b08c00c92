//! Shared libraries that take the place of NVIDIA's for a program that only needs those to load.
//!
//! Each has the soname and the symbol versions that the program asks for, and depends on our library. What that does
//! not have is defined here, and refuses by name when it is called.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::InCache;
use crate::process::capture;
use crate::{Cache, CacheKey, Error, Result, UnpackedLibrary, host_compiler};

const PRELUDE: &str = include_str!("absent.h");

/// One of NVIDIA's libraries.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct AbsentLibrary {
    /// Its soname, up to `.so`.
    stem: &'static str,
    /// What its symbols start with.
    prefix: &'static str,
    title: &'static str,
}

/// Of two prefixes that both fit a symbol, the longer comes first.
static FAMILIES: [AbsentLibrary; 13] = [
    AbsentLibrary { stem: "libcublasLt", prefix: "cublasLt", title: "cuBLASLt" },
    AbsentLibrary { stem: "libcublas", prefix: "cublas", title: "cuBLAS" },
    AbsentLibrary { stem: "libcudnn", prefix: "cudnn", title: "cuDNN" },
    AbsentLibrary { stem: "libcufft", prefix: "cufft", title: "cuFFT" },
    AbsentLibrary { stem: "libcufile", prefix: "cuFile", title: "cuFile" },
    AbsentLibrary { stem: "libcupti", prefix: "cupti", title: "CUPTI" },
    AbsentLibrary { stem: "libcurand", prefix: "curand", title: "cuRAND" },
    AbsentLibrary { stem: "libcusolver", prefix: "cusolver", title: "cuSOLVER" },
    AbsentLibrary { stem: "libcusparseLt", prefix: "cusparseLt", title: "cuSPARSELt" },
    AbsentLibrary { stem: "libcusparse", prefix: "cusparse", title: "cuSPARSE" },
    AbsentLibrary { stem: "libnccl", prefix: "nccl", title: "NCCL" },
    AbsentLibrary { stem: "libnvrtc", prefix: "nvrtc", title: "NVRTC" },
    AbsentLibrary { stem: "libnvshmem_host", prefix: "nvshmem", title: "NVSHMEM" },
];

/// For those that scripts call without knowing.
const ADVICE: [(&str, &str); 3] = [
    ("CUPTI", ": use `warpglass profile` in place of `torch.profiler`"),
    ("NCCL", ": run on one device, without `torch.distributed`"),
    ("NVRTC", ", for want of a toolkit: `warpglass doctor --install` fetches one"),
];

impl AbsentLibrary {
    pub fn of_soname(soname: &str) -> Option<&'static Self> {
        let (stem, _) = soname.split_once(".so")?;
        FAMILIES.iter().find(|family| family.stem == stem)
    }

    pub fn of_symbol(symbol: &str) -> Option<&'static Self> {
        FAMILIES.iter().find(|family| symbol.starts_with(family.prefix))
    }
}

/// What a program wants of one library, beyond what ours has.
#[derive(Debug)]
pub struct Absent {
    pub soname: String,
    pub family: &'static AbsentLibrary,
    pub versions: BTreeSet<String>,
    pub functions: BTreeSet<String>,
    pub variables: BTreeSet<String>,
}

impl Absent {
    pub fn new(soname: &str) -> Option<Self> {
        Some(Self {
            soname: soname.to_owned(),
            family: AbsentLibrary::of_soname(soname).filter(|_| is_plain(soname))?,
            versions: [soname.to_owned()].into(),
            functions: BTreeSet::new(),
            variables: BTreeSet::new(),
        })
    }

    /// The folder of the libraries for the program that `key` names. Only the first time is `survey` called.
    pub fn folder(
        cache: &Cache,
        library: &UnpackedLibrary,
        key: CacheKey,
        survey: impl FnOnce() -> Vec<Self>,
    ) -> Result<PathBuf> {
        // They lie beside the version of our library whose gaps they fill, and go with it.
        let name = library.folder().join(format!("absent-{}", CacheKey::of((key, PRELUDE, &FAMILIES, ADVICE)).short()));
        cache.ensure_folder(name, |draft| survey().iter().try_for_each(|absent| absent.link(cache, library, draft)))
    }

    fn link(&self, cache: &Cache, library: &UnpackedLibrary, folder: &Path) -> Result<()> {
        let staging = cache.staging()?;
        let nodes: String = plain(&self.versions).map(|version| format!("{version} {{}};\n")).collect();
        fs::write(staging.path().join("versions"), nodes).in_cache(cache.root())?;
        fs::write(staging.path().join("absent.c"), self.source()).in_cache(cache.root())?;
        let mut compiler = Command::new(host_compiler()?);
        crate::front_end::bypass(&mut compiler);
        compiler.current_dir(staging.path()).env_remove("LD_PRELOAD");
        compiler.args(["-shared", "-fPIC", "-nostdlib", "-x", "c", "absent.c", "-x", "none"]);
        compiler.arg(format!("-Wl,--no-as-needed,--version-script=versions,-soname={}", self.soname));
        compiler.arg(library.file()).arg("-o").arg(folder.join(&self.soname));
        let linked = capture(compiler)?;
        if linked.status.success() {
            Ok(())
        } else {
            Err(Error::StandIn { title: self.family.title, output: linked.output })
        }
    }

    fn source(&self) -> String {
        let title = self.family.title;
        let advice = ADVICE.iter().find(|(library, _)| *library == title).map_or("", |(_, advice)| advice);
        let mut source = format!("#define LIBRARY \"{title}\"\n#define ADVICE \"{advice}\"\n{PRELUDE}");
        for name in plain(&self.functions) {
            let form = match name.as_str() {
                "cuptiGetResultString" => "WORDS_THROUGH_POINTER",
                _ if name.ends_with("GetErrorString") || name.ends_with("GetLastError") => "WORDS",
                _ => "FUNCTION",
            };
            let _ = writeln!(source, "{form}({name})");
        }
        for name in plain(&self.variables) {
            let _ = writeln!(source, "VARIABLE({name})");
        }
        source
    }
}

/// Names come from the program's files, and go into source text.
fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
}

fn plain(names: &BTreeSet<String>) -> impl Iterator<Item = &String> {
    names.iter().filter(|name| is_plain(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_belongs_to_the_library_with_the_longest_prefix() {
        for (symbol, soname) in [("cusparseLtInit", "libcusparseLt.so.0"), ("cusparseCreate", "libcusparse.so.12")] {
            assert_eq!(AbsentLibrary::of_symbol(symbol).unwrap(), AbsentLibrary::of_soname(soname).unwrap());
        }
        assert_eq!(AbsentLibrary::of_symbol("cudaMalloc"), None);
    }
}
