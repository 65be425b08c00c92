//! What we can add to a compiler's errors: the cause behind them, and the fix.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use report::Sources;
use report::text::name_non_ascii;

use crate::source;

/// A paste may have spoilt every line.
const MOST_NON_ASCII_LINES: usize = 10;

/// NVIDIA's libraries of ready-made kernels that ours does not stand in for, as the start of their file and header names.
const KERNEL_LIBRARIES: [(&str, &str); 5] =
    [("cusparseLt", "cuSPARSELt"), ("cutensor", "cuTENSOR"), ("nccl", "NCCL"), ("npp", "NPP"), ("nvjpeg", "nvJPEG")];

/// What `legacy.h` puts back: how an error mentions it, and what to write instead.
const REMOVED: [(&str, &str); 17] = [
    ("cudaThreadSynchronize", "cudaDeviceSynchronize"),
    ("cudaThreadExit", "cudaDeviceReset"),
    ("cudaThreadSetLimit", "cudaDeviceSetLimit"),
    ("cudaThreadGetLimit", "cudaDeviceGetLimit"),
    ("cudaThreadSetCacheConfig", "cudaDeviceSetCacheConfig"),
    ("cudaThreadGetCacheConfig", "cudaDeviceGetCacheConfig"),
    ("clockRate", "cudaDevAttrClockRate"),
    ("memoryClockRate", "cudaDevAttrMemoryClockRate"),
    ("deviceOverlap", "asyncEngineCount"),
    ("computeMode", "cudaDevAttrComputeMode"),
    ("kernelExecTimeoutEnabled", "cudaDevAttrKernelExecTimeout"),
    ("maxTexture1DLinear", "cudaDeviceGetTexture1DLinearMaxWidth"),
    ("singleToDoublePrecisionPerfRatio", "cudaDevAttrSingleToDoublePrecisionPerfRatio"),
    ("cooperativeMultiDeviceLaunch", "cooperativeLaunch"),
    ("cudaMemPrefetchAsync", LOCATION),
    ("cudaMemAdvise", LOCATION),
    (LOCATION, LOCATION),
];
const LOCATION: &str = "cudaMemLocation";

/// Why a program that needs the library or header of this name cannot run, if it is one of NVIDIA's that we lack.
pub fn missing_library_advice(file: &str) -> Option<String> {
    if file == "nvJitLink.h" || file.starts_with("libnvJitLink.so") {
        return Some(format!(
            "the program needs nvJitLink (`{file}`), which makes machine code that Warpglass cannot run: link the PTX \
             with the driver's `cuLinkAddData` instead"
        ));
    }
    if file == "nvml.h" || file.starts_with("libnvidia-ml.") {
        return Some(format!(
            "the program needs NVML (`{file}`), which watches real hardware: build without it, or ask \
             `cudaDeviceGetAttribute` for clocks and sizes"
        ));
    }
    let name = file.strip_prefix("lib").unwrap_or(file);
    let (_, library) = KERNEL_LIBRARIES.iter().find(|(start, _)| name.starts_with(start))?;
    Some(format!(
        "the program needs {library} (`{file}`), whose kernels are closed machine code that Warpglass cannot run: \
         build without it, or do that step with a kernel of your own, Thrust, CUB or the CPU"
    ))
}

fn errors(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter_map(|line| Some(line.split_once(" error")?.1))
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

/// A note on the names that CUDA 13 removed, if the errors are about any.
pub(crate) fn removed_names(output: &str) -> Option<String> {
    let mentioned = |name: &str| errors(output).flat_map(words).any(|word| word == name);
    let describe = |&(old, new): &(&str, &str)| match new {
        LOCATION => format!("prefetch and advice by device number (use a `{LOCATION}`)"),
        _ => format!("`{old}` (use `{new}`)"),
    };
    let mut names: Vec<_> = REMOVED.iter().filter(|(old, _)| mentioned(old)).map(describe).collect();
    names.dedup();
    let list = names.join(", ");
    (!names.is_empty())
        .then(|| format!("CUDA 13 removed {list}; Warpglass accepts this code, but nvcc alone would not"))
}

pub(crate) fn for_failure(output: &str, sources: &[PathBuf]) -> Vec<String> {
    let mut advice = non_ascii_on_failed_lines(output);
    for path in sources {
        if text(path).contains("<<<") && source::extension(path) != "cu" && output.contains("<<<") {
            let name = path.display();
            advice.push(format!("{name} launches a kernel, which only CUDA source can: end its name in `.cu`"));
        }
    }
    advice.extend(output.lines().find_map(|line| missing_library_advice(missing_file(line)?)));
    let known_causes = [
        (
            errors(output).any(is_about_texture_references),
            "texture and surface references (`texture<...>`, `cudaBindTexture`) were removed in CUDA 12: make a \
             `cudaTextureObject_t` with `cudaCreateTextureObject`, and pass it to the kernel",
        ),
        (
            output.contains("undefined reference to `main'"),
            "there is no `main`: add one that allocates memory and launches the kernel",
        ),
        (
            crate::ptxas::needs_device_runtime(output),
            "a kernel launches another, or calls CUDA's runtime: compile and link with `-rdc=true`",
        ),
        (
            crate::ptxas::needs_device_link(output) && !crate::ptxas::needs_device_runtime(output),
            "device code uses a name that this file does not define: compile the file that does as well, with \
             `-rdc=true`",
        ),
        (
            is_beyond_the_target(output, &["wgmma", "setmaxnreg"]),
            "`wgmma` and `setmaxnreg` are only in Hopper's `sm_90a`: use `--gpu h100`, and if you name an \
             architecture, name `-gencode arch=compute_90a,code=sm_90a`",
        ),
        (
            is_beyond_the_target(output, &["tcgen05"]),
            "`tcgen05` needs `-arch=sm_100a`, and `--gpu rtx5090` to load. Warpglass then runs the program until a \
             thread reaches such an instruction, which it does not support",
        ),
        (
            output.contains("unsupported GNU version"),
            "this nvcc is older than your g++: install an older one and name it, as in `NVCC_CCBIN=g++-13`",
        ),
    ];
    advice.extend(known_causes.into_iter().filter(|(applies, _)| *applies).map(|(_, text)| text.to_owned()));
    advice
}

/// Whether `ptxas` has refused one of these instructions for the architecture.
fn is_beyond_the_target(output: &str, opcodes: &[&str]) -> bool {
    let refusals = errors(output).filter(|error| error.contains("not supported on .target"));
    refusals.flat_map(words).any(|word| opcodes.contains(&word))
}

fn text(path: &Path) -> String {
    source::read(path).map(|bytes| report::text::decode(&bytes)).unwrap_or_default()
}

/// Pasted code fails on characters that look like ASCII, and the compiler does not name them.
fn non_ascii_on_failed_lines(output: &str) -> Vec<String> {
    let places: BTreeSet<_> = output.lines().filter_map(place_of_error).collect();
    let mut sources = Sources::default();
    let advise = |(file, line)| {
        let names = name_non_ascii(sources.line(file, line)?.split("//").next()?)?;
        Some(format!("{file}:{line} has {names}: outside strings and comments, retype in ASCII"))
    };
    places.into_iter().filter_map(advise).take(MOST_NON_ASCII_LINES).collect()
}

/// From nvcc's `FILE(LINE): error` or g++'s `FILE:LINE:COLUMN: error`.
fn place_of_error(message: &str) -> Option<(&str, u32)> {
    let (place, _) = message.split_once(": error")?;
    let (file, line) = match place.strip_suffix(')') {
        Some(place) => place.rsplit_once('(')?,
        None => place.rsplit_once(':')?.0.rsplit_once(':')?,
    };
    Some((file, line.parse().ok()?))
}

/// The header or library that a line says is missing.
fn missing_file(line: &str) -> Option<&str> {
    match line.split_once("cannot find -l") {
        Some((_, library)) => library.split(':').next(),
        None => line.strip_suffix(": No such file or directory")?.rsplit([' ', '/']).next(),
    }
}

fn is_about_texture_references(error: &str) -> bool {
    let binds =
        |word: &str| ["cudaBindTexture", "cudaUnbindTexture", "cudaBindSurface"].iter().any(|s| word.starts_with(s));
    error.contains("texture is not a template")
        || error.contains("surface is not a template")
        || words(error).any(binds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removed_names_are_found_in_errors_only() {
        let output = "a.cu(3): error: class \"cudaDeviceProp\" has no member \"memoryClockRate\"\n\
                      \x20     printf(\"%d\", clockRate);\n\
                      b.cpp:4:5: error: ‘cudaThreadExit’ was not declared in this scope\n";
        let note = removed_names(output).unwrap();
        assert!(note.contains("`cudaThreadExit` (use `cudaDeviceReset`), `memoryClockRate` (use"), "{note}");
        assert!(!note.contains("`clockRate`"), "{note}");
        assert_eq!(removed_names("a.cu(3): warning: variable \"clockRate\" was never used"), None);
    }

    #[test]
    fn known_causes_are_named() {
        for (output, expected) in [
            ("a.cu:1:10: fatal error: nccl.h: No such file or directory", "needs NCCL (`nccl.h`)"),
            ("/usr/bin/ld: cannot find -lnppc: No such file or directory", "needs NPP (`nppc`)"),
            ("a.cu(2): error: texture is not a template", "cudaCreateTextureObject"),
            ("ptxas a.ptx, line 9; error   : Instruction 'wgmma.fence' not supported on .target 'sm_80'", "--gpu h100"),
            ("ptxas a.ptx, line 9; error   : Instruction 'tcgen05.ld' not supported on .target 'sm_90a'", "sm_100a"),
            ("(.text+0x17): undefined reference to `main'", "there is no `main`"),
        ] {
            let advice = for_failure(output, &[]);
            assert!(advice.len() == 1 && advice[0].contains(expected), "{advice:?}");
        }
        assert_eq!(for_failure("a.cu:1:10: fatal error: mine.h: No such file or directory", &[]), [""; 0]);
    }
}
