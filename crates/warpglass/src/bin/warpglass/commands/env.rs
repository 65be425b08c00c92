//! `warpglass env`.

use std::env;
use std::ffi::OsString;

use clap::Args;
use report::Settings;
use toolkit::{Purpose, StandIns, shell_word};

use crate::build_tools::{BuildTools, prepend};
use crate::{Result, console};

#[derive(Args)]
#[command(after_help = "Use it as:  eval \"$(warpglass env)\"")]
pub struct Env {
    /// Build for `warpglass check`: device code is not optimised (-G), so that no bug is erased
    #[arg(long)]
    check: bool,
    /// The model to build for and to run on [default: a100]
    #[arg(long, value_name = "NAME")]
    gpu: Option<String>,
}

impl Env {
    pub fn run(self) -> Result<u8> {
        let build_tools = BuildTools::open(Some(self.gpu.as_deref().unwrap_or(hardware::DEFAULT_DEVICE)))?;
        let (overlay, mut variables) = build_tools.cuda_root(&build_tools.toolkit()?)?;
        let stand_ins = StandIns::open(&build_tools.cache, &overlay, &build_tools.library)?;
        let libraries = [overlay.libraries()];
        variables.extend([
            prepend("LD_LIBRARY_PATH", &[stand_ins.libraries(), overlay.libraries()]),
            prepend("LD_RUN_PATH", &libraries),
            // CMake links with the host compiler, and its programs should start in any shell.
            ("LDFLAGS", linker_flags(&libraries[0].display().to_string())),
            (Purpose::VARIABLE, if self.check { Purpose::Check } else { Purpose::Run }.name().into()),
        ]);
        let mut script = Vec::new();
        match self.gpu {
            Some(_) => {
                let settings = Settings { gpu: build_tools.gpu, ..Settings::default() };
                variables.push((Settings::VARIABLE, settings.to_env()?.into()));
            }
            None => script.extend(format!("unset {};\n", Settings::VARIABLE).bytes()),
        }
        for (name, value) in variables {
            script.extend([b"export ", name.as_bytes(), b"=", &shell_word(&value), b";\n"].concat());
        }
        console::answer(script)
    }
}

fn linker_flags(libraries: &str) -> OsString {
    let quote = if libraries.contains(' ') { "\"" } else { "" };
    let ours = format!("-Wl,-rpath,{quote}{libraries}{quote}");
    let theirs = env::var("LDFLAGS").unwrap_or_default().replace(&ours, "");
    format!("{ours} {}", theirs.trim()).trim_end().into()
}
