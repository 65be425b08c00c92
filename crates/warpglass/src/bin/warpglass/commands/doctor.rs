//! `warpglass doctor`.

use std::process::Command;

use clap::Args;
use clap::builder::PossibleValuesParser;
use report::text::{bytes, printable};
use toolkit::{Cache, Error, HEADER_SETS, HeaderSet, Headers, Overlay, Toolkit, ToolkitSource};

use super::torch;
use crate::console::{self, ShownProgress};
use crate::{Result, TOOL_ERROR};

const ALL_LIBRARIES: &str = "all";

#[derive(Args)]
pub struct Doctor {
    /// Fetch nvcc now if there is none, and the headers of these libraries, rather than on first use
    #[arg(long, value_name = "LIBRARY", num_args = 0.., value_delimiter = ',', value_parser = libraries())]
    install: Option<Vec<String>>,
}

fn libraries() -> PossibleValuesParser {
    PossibleValuesParser::new(HEADER_SETS.iter().map(|set| set.name).chain([ALL_LIBRARIES]))
}

impl Doctor {
    pub fn run(self) -> Result<u8> {
        let mut rows = vec![("host compiler", host_compiler()), ("nvcc", self.nvcc())];
        // Where no headers were asked for, a failure only repeats one of those above.
        rows.extend(Some(("headers", self.headers())).filter(|(_, state)| state.is_ok() || self.wants_headers()));
        rows.push(("cache", cache()));
        let mut text = format!("warpglass {}\n", env!("CARGO_PKG_VERSION"));
        for (subject, state) in &rows {
            let (verdict, detail) =
                state.as_ref().map_or_else(|error| ("FAIL", error.to_string()), |ok| ("ok", ok.clone()));
            text += &format!("{verdict:<5} {subject:<14} {}\n", printable(&detail));
        }
        // Programs run without these.
        for (subject, state) in [("LLVM", llvm()), ("PyTorch", torch::health::examine())] {
            let (verdict, detail) = state.map_or_else(|lack| ("none", lack), |ok| ("ok", ok));
            text += &format!("{verdict:<5} {subject:<14} {}\n", printable(&detail));
        }
        console::answer(text)?;
        Ok(if rows.iter().all(|(_, state)| state.is_ok()) { 0 } else { TOOL_ERROR })
    }

    fn nvcc(&self) -> toolkit::Result<String> {
        let cache = Cache::open()?;
        let found = if self.install.is_some() {
            Toolkit::find_or_install(&cache, &ShownProgress::new())
        } else {
            Toolkit::find(&cache)
        };
        let toolkit = match found {
            Err(Error::NoToolkit) => {
                toolkit::check_installable()?;
                return Ok("none yet: it is fetched on first use, or now by `warpglass doctor --install`".to_owned());
            }
            found => found?,
        };
        let origin = match toolkit.origin() {
            ToolkitSource::Setting => "named by WARPGLASS_NVCC",
            ToolkitSource::Path => "found on PATH",
            ToolkitSource::Wheels => "fetched by Warpglass",
        };
        Ok(format!("{}, {origin}: {}", toolkit.version()?, toolkit.nvcc().display()))
    }

    fn wants(&self, set: &HeaderSet) -> bool {
        self.install.iter().flatten().any(|name| name == set.name || name == ALL_LIBRARIES)
    }

    fn wants_headers(&self) -> bool {
        HEADER_SETS.iter().any(|set| self.wants(set))
    }

    fn headers(&self) -> toolkit::Result<String> {
        let cache = Cache::open()?;
        let overlay = Overlay::open(&cache, &Toolkit::find(&cache)?)?;
        let headers = Headers::new(&cache, &overlay);
        for set in HEADER_SETS.iter().filter(|set| self.wants(set)) {
            headers.install(set, &ShownProgress::new())?;
        }
        let list = |present: bool| {
            let sets = HEADER_SETS.iter().filter(|set| headers.are_present(set) == present);
            sets.map(|set| set.name).collect::<Vec<_>>().join(", ")
        };
        let later = "fetched on first use, or now by `warpglass doctor --install LIBRARY`";
        Ok(match [list(true), list(false)] {
            [present, absent] if absent.is_empty() => present,
            [present, absent] if present.is_empty() => format!("none yet; {later}: {absent}"),
            [present, absent] => format!("{present}; {later}: {absent}"),
        })
    }
}

fn host_compiler() -> toolkit::Result<String> {
    let program = toolkit::host_compiler()?;
    match Command::new(&program).arg("--version").output() {
        Ok(output) => {
            let version = String::from_utf8_lossy(&output.stdout);
            Ok(format!("{}: {}", version.lines().next().unwrap_or_default(), program.display()))
        }
        Err(cause) => Err(Error::Start { program, cause }),
    }
}

fn llvm() -> std::result::Result<String, String> {
    let llvm = llvm::Llvm::find().map_err(|error| format!("kernels are interpreted: {error}"))?;
    Ok(llvm.path().display().to_string())
}

fn cache() -> toolkit::Result<String> {
    let cache = Cache::open()?;
    cache.check_writable()?;
    let (used, limit) = cache.usage();
    Ok(format!("{} of sources and compiled files, at most {}: {}", bytes(used), bytes(limit), cache.root().display()))
}
