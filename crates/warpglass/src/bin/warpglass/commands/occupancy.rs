//! `warpglass occupancy`: how many blocks an SM holds, for the kernels of a file or for bare numbers.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;
use hardware::{BlockResources, DeviceModel, MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK};
use report::terminal::brief_name;
use report::text::printable;
use toolkit::{Build, Purpose, Resources};

use crate::build_tools::BuildTools;
use crate::console::{self, ShownProgress};
use crate::quantities::bytes;
use crate::{CommandFailure, Result};

const LONGEST_NAME: usize = 100;

#[derive(Args)]
pub struct OccupancyCommand {
    /// A source file, whose registers and static shared memory come from ptxas
    file: Option<PathBuf>,
    /// One of its kernels [default: all]
    #[arg(requires = "file")]
    kernel: Option<String>,

    /// Threads in a block
    #[arg(long, visible_alias = "threads", value_name = "X[,Y,Z]", default_value = "256", value_parser = threads)]
    block: u32,
    /// Registers per thread [default: the kernel's, or 32]
    #[arg(long, visible_alias = "regs", value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(MAX_REGISTERS_PER_THREAD)))]
    registers: Option<u32>,
    /// Shared memory per block, beside a kernel's static arrays, such as 4096 or 48K
    #[arg(long, value_name = "BYTES", default_value = "0", value_parser = shared_bytes)]
    shared: u32,
    /// The preferred carve-out for shared memory
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u32).range(..=100))]
    carveout: Option<u32>,
    /// A model from `warpglass gpus`, or a TOML file that describes another [default: a100]
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,

    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]", requires = "file", help_heading = "Compiler")]
    defines: Vec<String>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "FOLDER", requires = "file", help_heading = "Compiler")]
    include_folders: Vec<PathBuf>,
    /// Pass one argument to nvcc
    #[arg(
        long = "nvcc-flag",
        value_name = "FLAG",
        allow_hyphen_values = true,
        requires = "file",
        help_heading = "Compiler"
    )]
    nvcc_flags: Vec<OsString>,
}

impl OccupancyCommand {
    pub fn run(self) -> Result<u8> {
        let build_tools = BuildTools::open(self.gpu.as_deref())?;
        let Some(file) = &self.file else {
            return console::answer(
                self.describe(&build_tools.device, Resources { registers: 32, ..Resources::default() }),
            );
        };
        let build = Build {
            sources: vec![file.clone()],
            defines: self.defines.clone(),
            include_folders: self.include_folders.clone(),
            flags: self.nvcc_flags.clone(),
        };
        build.validate()?;
        let kernels = match build_tools.compiler(Purpose::Run)?.kernels(&build, &ShownProgress::new()) {
            Err(toolkit::Error::Compile { output, advice }) => {
                console::say(&printable(&output));
                return Err(CommandFailure::new(format!("{} did not compile", file.display()), advice.join("; ")));
            }
            kernels => kernels?,
        };
        let mut sections = Vec::new();
        for (symbol, resources) in kernels.iter().filter(|(symbol, _)| self.chooses(symbol)) {
            let spills = match resources.spill_store_bytes {
                0 => String::new(),
                spilled => format!(" (spills {spilled} bytes a thread)"),
            };
            let name = brief_name(&report::kernel_name(symbol), LONGEST_NAME);
            sections.push(format!("{}{spills}\n{}", printable(&name), self.describe(&build_tools.device, *resources)));
        }
        if sections.is_empty() {
            let names: Vec<_> = kernels.keys().map(|symbol| report::kernel_name(symbol)).collect();
            return Err(match self.kernel.as_ref().filter(|_| !names.is_empty()) {
                Some(name) => CommandFailure::new(
                    format!("{} has no kernel `{name}`", file.display()),
                    format!("it has {}", names.join(", ")),
                ),
                None => CommandFailure::new(
                    format!("{} has no kernel", file.display()),
                    "a template counts once it is instantiated",
                ),
            });
        }
        console::answer(sections.join("\n"))
    }

    /// A template's name chooses all its instances.
    fn chooses(&self, symbol: &str) -> bool {
        let name = report::kernel_name(symbol);
        let template = name.split('<').next().unwrap_or_default();
        let names = [symbol, &name, template, template.rsplit("::").next().unwrap_or_default()];
        self.kernel.as_deref().is_none_or(|wanted| names.contains(&wanted))
    }

    fn describe(&self, device: &DeviceModel, kernel: Resources) -> String {
        device.describe_occupancy(BlockResources {
            threads: self.block,
            registers: self.registers.unwrap_or(kernel.registers),
            shared_bytes: kernel.shared_bytes.saturating_add(self.shared),
            preferred_carveout: self.carveout,
        })
    }
}

fn threads(text: &str) -> std::result::Result<u32, String> {
    let product = text.split([',', 'x']).try_fold(1u32, |product, side| product.checked_mul(side.trim().parse().ok()?));
    let fitting = product.filter(|threads| (1..=MAX_THREADS_PER_BLOCK).contains(threads));
    fitting.ok_or_else(|| format!("expected 1 to {MAX_THREADS_PER_BLOCK} threads in all, such as 256 or 16,16"))
}

/// Too much is no misuse here: the answer is that no block fits.
fn shared_bytes(text: &str) -> std::result::Result<u32, &'static str> {
    if text == "0" { Ok(0) } else { bytes(text).map(|bytes| bytes.try_into().unwrap_or(u32::MAX)) }
}
