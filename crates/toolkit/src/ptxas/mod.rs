//! What each kernel takes of an SM, according to the real `ptxas`.

mod listing;
mod nvdisasm;
pub(crate) mod skim;
pub(crate) mod spills;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::error::InCache;
use crate::flags::OLDEST_ARCHITECTURE;
use crate::process::capture;
use crate::{Cache, CacheKey, Error, Overlay, Result, Toolkit};

/// What nvcc makes of `-G`.
const DEBUG_OPTIONS: [&str; 3] = ["-g", "--dont-merge-basicblocks", "--return-at-end"];

/// One kernel's needs. All but `shared_bytes` are per thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    pub stack_bytes: u32,
    pub spill_store_bytes: u32,
    pub spill_load_bytes: u32,
    /// Static shared memory, per block.
    pub shared_bytes: u32,
}

/// Resources by the name of the kernel's `.entry`.
pub type KernelResources = BTreeMap<String, Resources>;

/// The resources of the kernels in `ptx` when it is assembled for `architecture` (80 for `sm_80`).
///
/// `build_options` are the options that were recorded beside the PTX, of which `-maxrregcount` matters. Answers are
/// cached, and our own compilations of [small modules](crate::SMALL_MODULE) leave theirs behind. This never installs a
/// toolkit.
pub fn kernel_resources(ptx: &str, architecture: u32, build_options: &str) -> Result<KernelResources> {
    let cache = Cache::open()?;
    PtxasJob::new(ptx, architecture, build_options).resources(&cache, &Toolkit::find(&cache)?)
}

/// The same if they are held to so many registers, whatever their launch bounds ask for.
pub fn kernel_resources_within(ptx: &str, architecture: u32, registers: u32) -> Result<KernelResources> {
    let cache = Cache::open()?;
    let assembly =
        PtxasJob { max_registers: Some(registers), overrides_bounds: true, ..PtxasJob::new(ptx, architecture, "") };
    assembly.resources(&cache, &Toolkit::find(&cache)?)
}

/// One run of `ptxas`.
#[derive(Hash)]
pub(crate) struct PtxasJob<'a> {
    ptx: &'a str,
    architecture: u32,
    max_registers: Option<u32>,
    overrides_bounds: bool,
}

impl<'a> PtxasJob<'a> {
    pub fn new(ptx: &'a str, architecture: u32, options: &str) -> Self {
        // What surrounds the text depends on who took it out of the fat binary.
        let start = if ptx.starts_with(".version") { 0 } else { ptx.find("\n.version").map_or(0, |at| at + 1) };
        let limit = options.rsplit_once("-maxrregcount").map(|(_, rest)| rest.trim_start_matches([' ', '=']));
        Self {
            ptx: ptx[start..].trim_end_matches(|c: char| c == '\0' || c.is_whitespace()),
            architecture: architecture.max(OLDEST_ARCHITECTURE),
            max_registers: limit.and_then(leading_number),
            overrides_bounds: false,
        }
    }

    pub fn resources(&self, cache: &Cache, toolkit: &Toolkit) -> Result<KernelResources> {
        match cache.read(self.key(toolkit)).and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
            Some(known) => Ok(known),
            None => Ok(self.remember(cache, toolkit, &self.run(cache, &Overlay::open(cache, toolkit)?)?)),
        }
    }

    fn key(&self, toolkit: &Toolkit) -> CacheKey {
        CacheKey::of(("resources", toolkit.identity(), self))
    }

    /// Keeps what `log`, the output of `ptxas -v`, says. A cache that cannot be written only costs time.
    pub fn remember(&self, cache: &Cache, toolkit: &Toolkit, log: &str) -> KernelResources {
        let kernels = parse(log);
        if let Ok(bytes) = serde_json::to_vec(&kernels) {
            let _ = cache.write(self.key(toolkit), &bytes);
        }
        kernels
    }

    fn run(&self, cache: &Cache, overlay: &Overlay) -> Result<String> {
        self.run_in(cache.staging()?.path(), overlay, &[])
    }

    /// Gives what `ptxas -v` prints with these further options.
    fn run_in(&self, folder: &Path, overlay: &Overlay, options: &[&str]) -> Result<String> {
        fs::write(folder.join("module.ptx"), format!("{}\n", self.ptx)).in_cache(folder)?;
        let target = self.ptx.lines().find_map(|line| line.trim_start().strip_prefix(".target")).unwrap_or_default();
        // A target such as `sm_90a` must be assembled under that very name, whatever the GPU.
        let plain = format!("sm_{}", self.architecture);
        let is_specific = |name: &&str| name.starts_with("sm_") && name.ends_with(['a', 'f']);
        let name = target.split(',').map(str::trim).find(is_specific).unwrap_or(&plain);
        let assemble = |extra: &[&str]| {
            let mut ptxas = Command::new(overlay.ptxas());
            ptxas.current_dir(folder).env("TMPDIR", folder).env_remove("LD_PRELOAD");
            ptxas.args(["-v", "-arch", name, "module.ptx"]).args(options).args(extra);
            ptxas.args(self.max_registers.map(|count| format!("-maxrregcount={count}")));
            ptxas.args(self.overrides_bounds.then_some("--override-directive-values"));
            ptxas.args(DEBUG_OPTIONS.iter().filter(|_| target.contains("debug")));
            capture(ptxas)
        };
        let mut finished = assemble(&[])?;
        if needs_device_link(&finished.output) {
            finished = assemble(&["--compile-only"])?;
        }
        if finished.status.success() {
            Ok(finished.output)
        } else {
            Err(Error::Assemble { output: without_statistics(&finished.output).trim_end().to_owned() })
        }
    }
}

/// The machine code of a whole module, for a real GPU.
pub fn cubin(ptx: &str, architecture: u32, options: &str) -> Result<Vec<u8>> {
    let cache = Cache::open()?;
    let overlay = Overlay::open(&cache, &Toolkit::find(&cache)?)?;
    let staging = cache.staging()?;
    PtxasJob::new(ptx, architecture, options).run_in(staging.path(), &overlay, &["-o", "module.cubin"])?;
    fs::read(staging.path().join("module.cubin")).in_cache(staging.path())
}

/// Whether `ptxas` stopped at a name that another file may define.
pub(crate) fn needs_device_link(log: &str) -> bool {
    log.contains("Unresolved extern")
}

/// Whether nvcc stopped at a launch from a kernel, or at another call that only relocatable code can make.
pub(crate) fn needs_device_runtime(log: &str) -> bool {
    log.contains("requires separate compilation mode") || log.contains("Unresolved extern function '__cudaCDP2")
}

/// The uncompressed PTX texts in an object file.
pub(crate) fn embedded_ptx(object: &[u8]) -> Vec<&str> {
    let texts = object.split(|&byte| byte == 0).filter_map(|piece| str::from_utf8(piece).ok());
    texts.filter(|text| text.trim_start().starts_with(".version") && text.contains("\n.target")).collect()
}

/// A compiler's output less what `ptxas -v` added to it.
pub(crate) fn without_statistics(log: &str) -> String {
    let statistic = |line: &str| line.starts_with("ptxas info") || line.contains(" bytes stack frame, ");
    log.split_inclusive('\n').filter(|line| !statistic(line)).collect()
}

pub(crate) fn parse(log: &str) -> KernelResources {
    let mut kernels = KernelResources::new();
    // Device functions have properties too, so figures count only while their subject is a kernel.
    let mut kernel = "";
    let mut subject = "";
    for line in log.lines() {
        if let Some((_, rest)) = line.split_once("Compiling entry function '") {
            kernel = rest.split('\'').next().unwrap_or(rest);
            kernels.insert(kernel.to_owned(), Resources::default());
        } else if let Some((_, name)) = line.split_once("Function properties for ") {
            subject = name.trim();
        } else if let Some(resources) = kernels.get_mut(kernel) {
            let figure = |unit| line.split_once(unit)?.0.rsplit(' ').next()?.parse::<u32>().ok();
            if let (Some(stack), true) = (figure(" bytes stack frame"), subject == kernel) {
                resources.stack_bytes = stack;
                resources.spill_store_bytes = figure(" bytes spill stores").unwrap_or(0);
                resources.spill_load_bytes = figure(" bytes spill loads").unwrap_or(0);
            } else if line.contains(": Used ") {
                resources.registers = figure(" registers").unwrap_or(0);
                resources.shared_bytes = figure(" bytes smem").unwrap_or(0);
                resources.stack_bytes = figure(" bytes cumulative stack size").unwrap_or(resources.stack_bytes);
            }
        }
    }
    kernels
}

pub(crate) fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOG: &str = "\
a.cu(3): warning #177-D: variable \"x\" was declared but never referenced
ptxas info    : 0 bytes gmem
ptxas info    : Compiling entry function 'tiled' for 'sm_80'
ptxas info    : Function properties for tiled
    16 bytes stack frame, 12 bytes spill stores, 8 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 40 bytes cumulative stack size, 2048 bytes smem, 380 bytes cmem[0]
ptxas info    : Function properties for helper
    24 bytes stack frame, 4 bytes spill stores, 4 bytes spill loads
ptxas info    : Compiling entry function 'plain' for 'sm_80'
ptxas info    : Function properties for plain
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 8 registers, used 0 barriers, 360 bytes cmem[0]
";

    #[test]
    fn figures_belong_to_kernels_and_not_to_their_callees() {
        let tiled = Resources {
            registers: 32,
            stack_bytes: 40,
            spill_store_bytes: 12,
            spill_load_bytes: 8,
            shared_bytes: 2048,
        };
        let plain = Resources { registers: 8, ..Resources::default() };
        assert_eq!(parse(LOG), [("tiled".to_owned(), tiled), ("plain".to_owned(), plain)].into());
    }

    #[test]
    fn warnings_outlive_the_statistics() {
        assert_eq!(without_statistics(LOG).lines().collect::<Vec<_>>(), [LOG.lines().next().unwrap()]);
    }

    #[test]
    fn padding_and_the_spelling_of_options_do_not_change_the_job() {
        let job = |ptx, options| CacheKey::of(PtxasJob::new(ptx, 80, options));
        let text = ".version 9.0\n.target sm_80";
        assert_eq!(
            job("\n\n.version 9.0\n.target sm_80\n\0\0", "-v -maxrregcount=32 "),
            job(text, "--maxrregcount 32")
        );
        assert_ne!(job(text, "-maxrregcount=32"), job(text, ""));
    }
}
