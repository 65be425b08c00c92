//! What the command is going to start.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::build_tools::{Variables, preloading};
use crate::commands::replay;

pub struct UserProgram {
    pub path: PathBuf,
    /// What it is called by.
    pub name: OsString,
    pub arguments: Vec<OsString>,
    pub variables: Variables,
}

impl UserProgram {
    /// This command again, with one of the subcommands of [`replay`].
    pub fn replayer(subcommand: &str, words: Vec<OsString>) -> Result<UserProgram> {
        let arguments = [vec![subcommand.into()], words].concat();
        Ok(UserProgram { path: env::current_exe()?, name: "warpglass".into(), arguments, variables: Vec::new() })
    }

    /// With NVIDIA's driver told to load `library`, which also stands in front of NVRTC. If the launches `are_replayed`,
    /// it runs under the process that does that.
    pub fn captured(mut self, library: PathBuf, are_replayed: bool) -> Result<UserProgram> {
        // The library's folder has the virtual GPU too, so it must stay out of the loader's path.
        if !library.as_os_str().as_encoded_bytes().contains(&b' ') {
            self.variables.extend(preloading(&library));
        }
        self.variables.push(("CUDA_INJECTION64_PATH", library.into()));
        self.variables.extend(build_variables());
        if !are_replayed {
            return Ok(self);
        }
        let words = [vec![self.path.into(), self.name], self.arguments].concat();
        Ok(UserProgram { variables: self.variables, ..UserProgram::replayer(replay::CAPTURE, words)? })
    }

    pub fn command(self) -> Command {
        let mut command = Command::new(self.path);
        command.arg0(self.name).args(self.arguments).envs(self.variables);
        command
    }
}

/// What a program builds as it goes, such as an extension of PyTorch, needs PTX and line numbers to be replayed.
fn build_variables() -> Variables {
    let flags = env::var("NVCC_APPEND_FLAGS").unwrap_or_default();
    let mut variables = vec![("NVCC_APPEND_FLAGS", format!("{flags} -lineinfo").into())];
    if let Ok(list) = env::var("TORCH_CUDA_ARCH_LIST") {
        let names = list.split([' ', ';']).filter(|name| !name.is_empty());
        let with_ptx: Vec<String> = names.map(|name| format!("{}+PTX", name.trim_end_matches("+PTX"))).collect();
        variables.push(("TORCH_CUDA_ARCH_LIST", with_ptx.join(";").into()));
    }
    variables
}
