//! `warpglass launch`: one kernel with no host code, run in this process through the Rust library.

mod array;
mod compare;
mod hostless;
mod job;
mod map;
mod npy;
mod on_card;
mod pattern;
mod session;
mod show;
mod spec;
mod suggest;
mod why;

use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use report::text::printable;
use report::{Audience, Mode, Settings, Stop};
use warpglass::internal::{self, CompiledPtx, RecordFile};
use warpglass::{Error, Source};

use crate::console::{self, ShownProgress};
use crate::options::Common;
use crate::{CommandFailure, real_gpu};
use hostless::{Hostless, LaunchFacts, unless_interrupted};
use job::LaunchJob;
pub use session::SessionCommand;
pub use suggest::suggestion;

const GRAMMAR: &str = "\
Arguments:
  1000, 2.5, true      a number, in its parameter's type; `u8=3` gives it a type of its own
  'f32[1000]=random'   a buffer; it may also be `zero`, `unset`, `count`, `random(-1,1)`, one value or a list
  'f32[64,64]=a.npy'   a NumPy file, converted; `a.npy` alone keeps its type and shape
  '{i32=4,f32[16]}'    a struct, with its members in order
  null, @x             a null pointer; the same buffer as parameter x

Example:
  warpglass launch saxpy.cu saxpy --grid 4 --block 256 --check \\
      --arg 1000 --arg 2 --arg 'f32[1000]=count' --arg 'f32[1000]=zero'";

#[derive(Args)]
#[command(after_help = GRAMMAR)]
pub struct LaunchCommand {
    /// A .cu, .cuh or .ptx file; it needs no `main`
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    #[command(flatten)]
    job: LaunchJob,
    /// Take the results from this machine's real GPU; `--check` and `--profile` run on the virtual one first
    #[arg(long)]
    hardware: bool,
    #[command(flatten)]
    hostless: Hostless,
}

impl LaunchCommand {
    pub fn checked(self) -> LaunchCommand {
        LaunchCommand { hostless: self.hostless.checked(), ..self }
    }

    pub fn common(&self) -> &Common {
        &self.hostless.common
    }

    pub fn run(self) -> crate::Result<u8> {
        self.hostless.run(&self.file.to_string_lossy(), |records, known| self.execute(records, known))
    }

    fn execute(&self, records: &RecordFile, known: &mut LaunchFacts) -> warpglass::Result<job::Done> {
        let refused = |CommandFailure(stop)| Error::Refused(stop);
        let mode = known.outcome.mode;
        let card = self.hardware.then(real_gpu::find).transpose().map_err(refused)?;
        let gpu = real_gpu::model(self.common().gpu.clone(), card.as_ref(), &mut known.notices).map_err(refused)?;
        let (settings, model) = self.hostless.prepare(gpu.as_deref(), records, known)?;
        let settings = Settings { audience: Audience::Kernel, ..settings };
        let inputs = self.job.inputs(settings.max_memory.unwrap_or(u64::MAX).min(model.memory_bytes()))?;

        let instance = self.job.kernel.iter().filter(|name| name.trim_end().ends_with('>'));
        let source = instance.fold(source(&self.file, self.common().build()), Source::instantiate);
        let code = compile(&source, mode, &model)?;
        known.outcome.compiler_output.clone_from(&code.messages);

        let cubin = card.map(|card| on_card::assemble(&code, &card)).transpose()?;
        let job = self.job.clone();
        unless_interrupted(move || job.run(settings, code, inputs, cubin))
    }
}

fn compile(source: &Source, mode: Mode, model: &hardware::DeviceModel) -> warpglass::Result<CompiledPtx> {
    let code = internal::compile(source, mode, model, &ShownProgress::new())?;
    console::say(&printable(&code.messages));
    code.notes.iter().for_each(|note| console::note(note));
    Ok(code)
}

fn source(file: &Path, options: toolkit::Build) -> Source {
    let source = options.defines.into_iter().fold(Source::file(file), Source::define);
    let source = options.include_folders.into_iter().fold(source, Source::include);
    options.flags.into_iter().fold(source, Source::flag)
}

fn refuse(message: impl ToString, help: impl Into<String>) -> Error {
    Stop::tool_error(message.to_string()).help(help).into()
}
