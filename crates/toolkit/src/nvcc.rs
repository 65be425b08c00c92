//! One run of nvcc for the virtual GPU.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use crate::error::InCache;
use crate::flags::{FLAG_VARIABLES, Flags, OLDEST_ARCHITECTURE, RuntimeLibrary, with_variables};
use crate::process::Finished;
use crate::ptxas::skim;
use crate::rerun::Rerun;
use crate::source::Mirror;
use crate::{Cache, CompileTarget, Headers, Overlay, Progress, Result, Toolkit, advice, front_end};

const DOT_PRODUCTS: [&str; 6] = ["4a_s_s", "4a_u_u", "2a_lo_s_s", "2a_lo_u_u", "2a_hi_s_s", "2a_hi_u_u"];

/// A toolkit, set up to compile for one target. The library must have been [unpacked](crate::UnpackedLibrary) to link.
#[derive(Clone, Debug)]
pub struct Nvcc {
    pub(crate) cache: Cache,
    pub(crate) toolkit: Toolkit,
    pub(crate) overlay: Overlay,
    pub(crate) target: CompileTarget,
}

/// How a run of nvcc ended.
#[derive(Debug)]
pub struct NvccRun {
    pub status: ExitStatus,
    /// nvcc's own diagnostics.
    pub messages: String,
    /// What we did to make it compile, or what the user can do.
    pub notes: Vec<String>,
}

impl Nvcc {
    pub fn new(cache: &Cache, toolkit: Toolkit, target: CompileTarget) -> Result<Self> {
        Ok(Self { overlay: Overlay::open(cache, &toolkit)?, cache: cache.clone(), toolkit, target })
    }

    /// Does what nvcc does with these arguments, with the standard input and output of this process.
    pub fn nvcc(&self, arguments: &[OsString], progress: &dyn Progress) -> Result<NvccRun> {
        let staging = self.cache.staging()?;
        let mut flags = Flags::parse(&with_variables(arguments));
        let sources = flags.sources();
        // A dependency file must not name copies that will be gone.
        if !flags.writes_dependencies() {
            let folders: Vec<_> = flags.values("-I", "--include-path").into_iter().map(PathBuf::from).collect();
            for (index, source) in sources.iter().enumerate() {
                let folder = staging.path().join(index.to_string());
                let mirror = Mirror::new(source, &folders, &folder).in_cache(self.cache.root())?;
                if let Some(argument) = flags.rest.iter_mut().find(|argument| *argument == source) {
                    *argument = mirror.source.clone().into();
                }
                if mirror.source != *source {
                    flags.rest.splice(0..0, mirror.include_flags());
                }
            }
        }
        let architecture = flags.architecture(self.target.architecture, &OLDEST_ARCHITECTURE.to_string());
        let rerun = Rerun::new(arguments)?;
        let run = |nvcc| rerun.run(nvcc);
        let mut attempt = self.attempt(&flags, &architecture.name, &sources, staging.path(), run, progress)?;
        attempt.notes.extend(architecture.note.filter(|_| sources.iter().any(|source| flags.is_cuda(source))));
        rerun.write_output();
        Ok(attempt)
    }

    /// Runs nvcc; and again with a library's headers or one of ours, if the failure is one that they fix.
    pub(crate) fn attempt(
        &self,
        flags: &Flags,
        architecture: &str,
        sources: &[PathBuf],
        staging: &Path,
        run: impl Fn(Command) -> Result<Finished>,
        progress: &dyn Progress,
    ) -> Result<NvccRun> {
        let is_real = self.target.is_real;
        let libraries = if is_real { self.toolkit.libraries() } else { self.overlay.libraries() };
        let runtime = if is_real { RuntimeLibrary::Nvidias(&libraries) } else { RuntimeLibrary::Ours(&libraries) };
        let mut line = flags.render(architecture, self.target.purpose, runtime);
        let run_once = |line: &[OsString]| {
            let mut nvcc = Command::new(if is_real { self.toolkit.nvcc().to_owned() } else { self.overlay.nvcc() });
            // Advice rests on the tools' own words, and the cache replays them whatever the locale is by then.
            nvcc.args(line).env("TMPDIR", staging).env("LC_ALL", "C").env_remove("LD_PRELOAD");
            for name in FLAG_VARIABLES {
                nvcc.env_remove(name);
            }
            skim::allow(&mut nvcc, !flags.wants_assembly(self.target.purpose));
            front_end::bypass(&mut nvcc);
            run(nvcc)
        };
        // Headers alone are of no use where a library's own code must run.
        let run = |line: &[OsString]| match is_real {
            true => run_once(line),
            false => Headers::new(&self.cache, &self.overlay).compile(line, run_once, progress),
        };
        let mut finished = run(&line)?;
        let mut notes = Vec::new();
        if let Some(note) = advice::removed_names(&finished.output).filter(|_| !finished.status.success()) {
            line.extend(["-include".into(), self.overlay.legacy_header().into()]);
            finished = run(&line)?;
            notes.extend(advice::removed_names(&finished.output).is_none().then_some(note));
        }
        if !finished.status.success() && trips_on_dot_products(&finished.output) {
            line.extend(["-include".into(), self.overlay.dot_products_header(&self.cache)?.into()]);
            line.extend(DOT_PRODUCTS.map(|form| format!("-D__nv_idp{form}_impl=__warpglass_{form}").into()));
            finished = run(&line)?;
        }
        if !finished.status.success() {
            // The tools word a full disk in many ways, some of which blame the source.
            self.cache.check_space()?;
            notes.extend(advice::for_failure(&finished.output, sources));
        }
        Ok(NvccRun { status: finished.status, messages: finished.output, notes })
    }
}

/// The fault that `dot_products.h` describes.
fn trips_on_dot_products(output: &str) -> bool {
    output.lines().any(|line| line.contains("sm_61_intrinsics.hpp") && line.contains("unsupported operation"))
}
