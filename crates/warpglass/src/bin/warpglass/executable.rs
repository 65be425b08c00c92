//! Looks at a program that was built elsewhere, to say beforehand why it cannot run.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol, ReadCache, elf};
use report::Stop;

use crate::{CommandFailure, Result};

/// The file that the command `name` runs.
pub fn resolve(name: &OsStr) -> Result<PathBuf> {
    toolkit::find_program(name).ok_or_else(|| not_runnable(Path::new(name)))
}

/// A real GPU has NVIDIA's own runtime and libraries, so nothing is refused there.
pub fn require_fit_for_virtual_gpu(program: &Path) -> Result<()> {
    obstacle(program).map_or(Ok(()), |stop| Err(CommandFailure(Box::new(stop))))
}

fn not_runnable(path: &Path) -> CommandFailure {
    let name = path.display();
    let forms = "name source files (.cu, .cpp or .c), or a program";
    if path.is_dir() {
        CommandFailure::new(format!("{name} is a directory"), forms)
    } else if toolkit::find_program(Path::new(".").join(path)).is_some() {
        CommandFailure::new(format!("`{name}` is not on PATH"), format!("for the one in this folder, write `./{name}`"))
    } else if path.exists() && path.extension().is_some_and(|extension| extension == "ptx") {
        CommandFailure::new(format!("{name} has no host code"), "`warpglass launch` runs one of its kernels")
    } else if path.exists() {
        CommandFailure::new(format!("{name} is neither a source file nor executable"), forms)
    } else {
        CommandFailure::new(format!("{name} does not exist, as a file or as a command on PATH"), forms)
    }
}

fn obstacle(program: &Path) -> Option<Stop> {
    let data = ReadCache::new(File::open(program).ok()?);
    let file = ElfFile64::<Endianness, _>::parse(&data).ok()?;
    let dynamic = file.elf_dynamic_table().ok()?;
    let needed =
        dynamic.iter().filter(|entry| entry.tag == elf::DT_NEEDED).filter_map(|entry| dynamic.string(entry).ok());
    let imports = |part: &str| {
        file.dynamic_symbols()
            .any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(|name| name.contains(part)))
    };
    // Programs link nvJitLink for the sake of cuSPARSE and cuSOLVER too, and then never call it.
    let is_used = |library: &&str| !library.starts_with("libnvJitLink") || imports("nvJitLink");
    let mut used = needed.filter_map(|name| str::from_utf8(name).ok()).filter(is_used);
    if let Some(advice) = used.find_map(toolkit::missing_library_advice) {
        return Some(Stop::unsupported(advice));
    }
    let has_kernels = file.section_by_name(".nvFatBinSegment").is_some();
    // With host code alone, nvcc still links an empty fat binary, which is never registered.
    let asks_us = imports("__cudaRegisterFatBinary") || imports("__cudaUnregisterFatBinary");
    (has_kernels && !asks_us).then(|| {
        Stop::unsupported(format!(
            "{} has NVIDIA's CUDA runtime linked into it, which cannot be replaced",
            program.display()
        ))
        .help("rebuild it with `warpglass nvcc`, or after `eval \"$(warpglass env)\"`, or with `nvcc -cudart shared`")
    })
}
