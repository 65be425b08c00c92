//! `warpglass gpus --measure`: runs `measure.cu` on the real GPU, shows its figures, and writes them as a device file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use report::text::{bytes, number, printable, seconds, table};
use toolkit::{Build, Purpose};

use crate::build_tools::BuildTools;
use crate::console::{self, ShownProgress};
use crate::{CommandFailure, Result, real_gpu};

const SOURCE: &str = include_str!("measure.cu");

/// The program's name for each, the user's, and what its size is of.
const MEMORIES: [(&str, &str, &str); 12] = [
    ("registers", "registers", "per SM"),
    ("shared", "shared", "per SM"),
    ("local", "local, in L1", ""),
    ("constant", "constant, in its cache", "per SM, measured"),
    ("texture", "texture, in its cache", "per SM, measured"),
    ("l1", "L1", "per SM, measured"),
    ("l2", "L2", "measured"),
    ("dram", "DRAM", ""),
    ("pinned-in", "pinned copy to the device", ""),
    ("pinned-out", "pinned copy to the host", ""),
    ("pageable-in", "pageable copy to the device", ""),
    ("pageable-out", "pageable copy to the host", ""),
];

/// The driver tells these, and the program names them as a device file does.
const PROPERTIES: [&str; 9] = [
    "sms",
    "clock_mhz",
    "threads_per_sm",
    "blocks_per_sm",
    "registers_per_sm",
    "l2_kib",
    "memory_mib",
    "memory_clock_mhz",
    "memory_bus_bits",
];

pub fn run(file: Option<PathBuf>) -> Result<u8> {
    let card = real_gpu::find()?;
    let file = file.map_or_else(|| unused_file_for(&card.product), Ok)?;
    let model = real_gpu::model_for(&card, &mut Vec::new())?;
    let figures = Figures::parse(&measure(&card, &model)?);
    console::answer(&*printable(&format!("{}\n{}", card.product, figures.table())))?;
    let written = fs::write(&file, figures.device_file(&card, &model)?);
    written.map_err(|cause| CommandFailure::new(format!("cannot write {}: {cause}", file.display()), ""))?;
    console::note(&format!("wrote {}, for `--gpu`; what is not in it is as in the `{model}` model", file.display()));
    Ok(0)
}

fn unused_file_for(product: &str) -> Result<PathBuf> {
    let words: Vec<&str> = product.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()).collect();
    let file = format!("{}.toml", words.join("-").to_lowercase());
    if Path::new(&file).exists() {
        return Err(CommandFailure::new(
            format!("{file} exists"),
            format!("to replace it, name it: `--measure {file}`"),
        ));
    }
    Ok(file.into())
}

fn measure(card: &saved::Gpu, model: &str) -> Result<String> {
    let build_tools = BuildTools::open(Some(model))?;
    let source = build_tools.library.add(&build_tools.cache, "measure.cu", SOURCE.as_bytes())?;
    let build = Build { sources: vec![source], flags: vec!["-std=c++17".into()], ..Build::default() };
    let progress = ShownProgress::new();
    let program = build_tools.compiler_for_card(card, Purpose::Run)?.program(&build, &progress)?;
    toolkit::Progress::working(&progress, "measuring");
    let output = Command::new(program.path).output()?;
    if !output.status.success() {
        let reason = String::from_utf8_lossy(&output.stderr);
        return Err(CommandFailure::new(format!("the measurement failed: {}", reason.trim()), "it needs an idle GPU"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

struct Figures(HashMap<String, f64>);

impl Figures {
    fn parse(output: &str) -> Figures {
        let figure = |line: &str| line.split_once(' ').and_then(|(name, it)| Some((name.to_owned(), it.parse().ok()?)));
        Figures(output.lines().filter_map(figure).collect())
    }

    fn get(&self, name: &str) -> Result<f64> {
        self.0.get(name).copied().ok_or_else(|| CommandFailure::new(format!("the measurement gave no `{name}`"), ""))
    }

    fn table(&self) -> String {
        let row = |(key, name, extent): (&str, &str, &str)| {
            let figure = |what: &str| self.0.get(&format!("{key}.{what}")).copied();
            let time = figure("cycles").zip(self.0.get("clock_mhz")).map(|(cycles, clock)| cycles / clock / 1e6);
            vec![
                name.to_owned(),
                figure("cycles").map(|cycles| format!("{cycles:.0} cycles")).unwrap_or_default(),
                time.or(figure("seconds")).map(seconds).unwrap_or_default(),
                figure("rate").map(|rate| format!("{} GB/s", number((rate / 1e9).round() as u64))).unwrap_or_default(),
                figure("bytes").map(|size| bytes(size as u64)).unwrap_or_default(),
                extent.to_owned(),
            ]
        };
        let header = ["memory", "latency", "", "bandwidth", "size", ""].map(str::to_owned).into();
        table("  ", "<>>>><", &[vec![header], MEMORIES.map(row).into()].concat())
    }

    fn device_file(&self, card: &saved::Gpu, model: &str) -> Result<String> {
        let (major, minor) = card.compute_capability;
        let mut text = format!("# Measured by `warpglass gpus --measure`.\nbase = \"{model}\"\n");
        text += &format!("product = {:?}\ncompute_capability = [{major}, {minor}]\n", card.product);
        for name in PROPERTIES {
            text += &format!("{name} = {}\n", self.get(name)?);
        }
        // Memory moves a bus's width on both edges of its clock.
        let peak = self.get("memory_clock_mhz")? * 1e6 * self.get("memory_bus_bits")? / 8.0 * 2.0;
        let timing = [
            ("shared_latency_cycles", self.get("shared.cycles")?),
            ("l1_latency_cycles", self.get("l1.cycles")?),
            ("l2_latency_cycles", self.get("l2.cycles")?),
            ("dram_latency_cycles", self.get("dram.cycles")?),
            ("texture_latency_cycles", (self.get("texture.cycles")? - self.get("l1.cycles")?).max(1.0)),
            ("l2_bytes_per_cycle", self.get("l2.rate")? / self.get("clock_mhz")? / 1e6),
            ("dram_efficiency", (self.get("dram.rate")? / peak).min(1.0)),
            ("pinned_copy_gb_per_s", self.get("pinned-in.rate")? / 1e9),
            ("pageable_copy_gb_per_s", self.get("pageable-in.rate")? / 1e9),
        ];
        text += "\n[timing]\n";
        text.extend(timing.map(|(name, value)| format!("{name} = {value:.2}\n")));
        Ok(text)
    }
}
