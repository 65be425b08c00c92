//! Sources to a program, compiling only what has changed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter, thread};

use crate::error::InCache;
use crate::flags::{Flags, own_architecture, with_variables};
use crate::locate::{host_compiler, identity};
use crate::memo::{BuildProduct, recall_or_make};
use crate::process::capture;
use crate::ptxas::{self, KernelResources, PtxasJob, skim};
use crate::source::{self, Mirror};
use crate::{CacheKey, Error, Nvcc, Progress, Result};

/// Raise this when the same [`Build`] would be compiled differently.
const RECIPE: u32 = 4;
/// The variables that change what nvcc, g++ and ld make.
const ENVIRONMENT: [&str; 7] = [
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "LD_RUN_PATH",
];

/// What a program is made from.
#[derive(Clone, Debug, Default, Hash)]
pub struct Build {
    /// Source files, and any object files or archives to link with them.
    pub sources: Vec<PathBuf>,
    /// `NAME` or `NAME=VALUE`, taken literally.
    pub defines: Vec<String>,
    pub include_folders: Vec<PathBuf>,
    /// Any other arguments for nvcc.
    pub flags: Vec<OsString>,
}

impl Build {
    /// Names the first source that is missing, empty or no file at all.
    pub fn validate(&self) -> Result<()> {
        self.sources.iter().try_for_each(|path| source::read(path).map(drop))
    }

    /// The flags as one line, as nvcc records them beside the PTX.
    pub fn options(&self) -> String {
        with_variables(&self.flags).join(" ".as_ref()).to_string_lossy().into_owned()
    }

    fn parsed_flags(&self) -> Flags {
        Flags::parse(&with_variables(&self.flags))
    }
}

impl Nvcc {
    /// The program, from the cache if nothing that went into it has changed.
    pub fn program(&self, build: &Build, progress: &dyn Progress) -> Result<BuildProduct> {
        recall_or_make(&self.cache, "program", self.key(build)?, |staging| {
            let first = self.compile_and_link(build, staging, progress);
            let reason = match &first {
                _ if build.parsed_flags().relocatable() => return first,
                Err(Error::Compile { output, .. }) if ptxas::needs_device_runtime(output) => "uses the device runtime",
                Err(Error::Compile { output, .. }) if build.sources.len() > 1 && ptxas::needs_device_link(output) => {
                    "calls across files"
                }
                _ => return first,
            };
            let flags = [&build.flags[..], &["-rdc=true".into()]].concat();
            let mut program = self.compile_and_link(&Build { flags, ..build.clone() }, staging, progress)?;
            program.notes.push(format!("device code {reason}, so it was compiled with `-rdc=true`"));
            Ok(program)
        })
    }

    /// The PTX of each source that has device code. Nothing is linked, so no `main` is needed. A `.ptx` file is its own.
    pub fn ptx(&self, build: &Build, progress: &dyn Progress) -> Result<Vec<String>> {
        let mut modules = Vec::new();
        for source in &build.sources {
            if source::extension(source) == "ptx" {
                modules.push(report::text::decode(&source::read(source)?));
            } else {
                modules.extend(self.device_code(source, build, progress)?.0);
            }
        }
        Ok(modules)
    }

    /// The PTX of one source, if it has device code, and its object file with what the compiler said.
    pub fn device_code(
        &self,
        source: &Path,
        build: &Build,
        progress: &dyn Progress,
    ) -> Result<(Option<String>, BuildProduct)> {
        let object = self.cached_object(source, build, progress)?;
        let bytes = fs::read(&object.path).in_cache(&object.path)?;
        Ok((ptxas::embedded_ptx(&bytes).pop().map(str::to_owned), object))
    }

    /// The resources of every kernel in the sources, on the target GPU.
    pub fn kernels(&self, build: &Build, progress: &dyn Progress) -> Result<KernelResources> {
        let mut kernels = KernelResources::new();
        for ptx in self.ptx(build, progress)? {
            let job = PtxasJob::new(&ptx, self.target.architecture, &build.options());
            kernels.extend(job.resources(&self.cache, &self.toolkit)?);
        }
        Ok(kernels)
    }

    fn key(&self, build: &Build) -> Result<CacheKey> {
        let contents = build.sources.iter().map(|path| Ok(CacheKey::of_bytes(&source::read(path)?)));
        let contents = contents.collect::<Result<Vec<_>>>()?;
        let anywhere =
            build.flags.is_empty() && build.sources.iter().chain(&build.include_folders).all(|p| p.is_absolute());
        let folder = env::current_dir().ok().filter(|_| !anywhere);
        let tools = (RECIPE, self.overlay.root(), identity(&host_compiler()?), ENVIRONMENT.map(env::var_os));
        Ok(CacheKey::of((tools, self.target, build, contents, folder)))
    }

    fn compile_and_link(&self, build: &Build, staging: &Path, progress: &dyn Progress) -> Result<BuildProduct> {
        let mut objects = Vec::new();
        for batch in build.sources.chunks(thread::available_parallelism().map_or(1, NonZero::get)) {
            let compile = |source: &PathBuf| self.cached_object(source, build, progress);
            let results: Vec<_> = thread::scope(|scope| {
                let workers: Vec<_> = batch.iter().map(|source| scope.spawn(move || compile(source))).collect();
                workers.into_iter().map(|w| w.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
            });
            objects.extend(results.into_iter().collect::<Result<Vec<_>>>()?);
        }
        progress.working("linking");
        self.link(build, objects, staging, progress)
    }

    fn cached_object(&self, source: &Path, build: &Build, progress: &dyn Progress) -> Result<BuildProduct> {
        let alone = Build { sources: vec![source.to_owned()], ..build.clone() };
        recall_or_make(&self.cache, "object", self.key(&alone)?, |staging| {
            progress.working(&format!("compiling {}", source.display()));
            self.object(source, &alone, staging, progress)
        })
    }

    fn object(&self, source: &Path, build: &Build, staging: &Path, progress: &dyn Progress) -> Result<BuildProduct> {
        let path = staging.join("object");
        if !source::is_source(source) {
            fs::copy(source, &path).in_cache(self.cache.root())?;
            return Ok(BuildProduct { path, inputs: [source.to_owned()].into(), ..BuildProduct::default() });
        }
        let mut flags = build.parsed_flags();
        let flag_folders = flags.values("-I", "--include-path").into_iter().map(PathBuf::from);
        let folders: Vec<_> = build.include_folders.iter().cloned().chain(flag_folders).collect();
        let mirror = Mirror::new(source, &folders, staging).in_cache(self.cache.root())?;
        let ptxas_is_ours = !flags.wants_assembly(self.target.purpose);
        let dependencies = staging.join("dependencies");

        flags.rest.splice(0..0, mirror.include_flags());
        flags.rest.extend(build.defines.iter().map(|define| define_flag(define)));
        flags.rest.extend(["-c".into(), mirror.source.into(), "-o".into(), path.clone().into()]);
        flags.rest.extend(["-MD".into(), "-MF".into(), dependencies.clone().into()]);
        let architecture = flags.architecture(self.target.architecture, &own_architecture(self.target.architecture));
        let run = |mut nvcc: Command| {
            nvcc.args(ptxas_is_ours.then_some("-Xptxas=-v"));
            capture(nvcc)
        };
        let mut attempt = self.attempt(&flags, &architecture.name, &build.sources, staging, run, progress)?;
        let messages =
            if ptxas_is_ours { ptxas::without_statistics(&attempt.messages) } else { attempt.messages.clone() };
        if !attempt.status.success() {
            return Err(Error::Compile { output: messages, advice: attempt.notes });
        }

        attempt.notes.extend(architecture.note.filter(|_| flags.is_cuda(source)));
        if ptxas_is_ours && !skim::was_skimmed(&attempt.messages) {
            self.remember_resources(&path, &architecture.name, build, &attempt.messages)?;
        }
        let listed = prerequisites(&String::from_utf8_lossy(&fs::read(&dependencies).in_cache(&dependencies)?));
        let inputs =
            listed.into_iter().chain(mirror.consulted).chain(named_files(&with_variables(&build.flags))).collect();
        Ok(BuildProduct { path, messages, notes: attempt.notes, inputs })
    }

    /// Keeps what `ptxas` said in `log`, to save the library from running it again.
    fn remember_resources(&self, object: &Path, architecture: &str, build: &Build, log: &str) -> Result<()> {
        let object = fs::read(object).in_cache(object)?;
        if let ([ptx], Some(number)) = (&ptxas::embedded_ptx(&object)[..], ptxas::leading_number(architecture)) {
            PtxasJob::new(ptx, number, &build.options()).remember(&self.cache, &self.toolkit, log);
        }
        Ok(())
    }

    fn link(
        &self,
        build: &Build,
        objects: Vec<BuildProduct>,
        staging: &Path,
        progress: &dyn Progress,
    ) -> Result<BuildProduct> {
        let mut flags = build.parsed_flags();
        flags.language = None;
        let name = source::plain_name(build.sources.first().and_then(|first| first.file_stem()).unwrap_or_default());
        let mut program =
            BuildProduct { path: staging.join(name), inputs: libraries(&flags), ..BuildProduct::default() };
        let mut files = Vec::new();
        for (index, (object, source)) in objects.into_iter().zip(&build.sources).enumerate() {
            // nvcc goes by the extension, and a hard link outlives an eviction.
            let extension = if source.extension().is_some_and(|e| e == "a") { "a" } else { "o" };
            let name = format!("{index}-{}.{extension}", source::plain_name(source.file_stem().unwrap_or_default()));
            let file = staging.join(name);
            let _ = fs::remove_file(&file);
            fs::hard_link(&object.path, &file).or_else(|_| fs::copy(&object.path, &file).map(drop)).in_cache(&file)?;
            files.push(file.into());
            program.messages += &object.messages;
            program.notes.extend(object.notes);
            program.inputs.extend(object.inputs);
        }
        flags.rest.splice(0..0, files);
        flags.rest.extend((!flags.relocatable()).then(|| "--no-device-link".into()));
        flags.rest.extend(["-o".into(), program.path.clone().into()]);
        let architecture = flags.architecture(self.target.architecture, &own_architecture(self.target.architecture));
        let attempt = self.attempt(&flags, &architecture.name, &[], staging, capture, progress)?;
        program.messages += &attempt.messages.replace(&format!("{}/", staging.display()), "");
        if attempt.status.success() {
            program.notes.dedup();
            Ok(program)
        } else {
            Err(Error::Compile { output: program.messages, advice: attempt.notes })
        }
    }
}

/// nvcc splits the value at commas and drops one level of backslashes. Then a shell reads it, in double quotes.
fn define_flag(define: &str) -> OsString {
    let escapes = |c| match c {
        ',' | '"' => 1,
        '$' | '`' => 2,
        '\\' => 3,
        _ => 0,
    };
    let escaped: String = define.chars().flat_map(|c| iter::repeat_n('\\', escapes(c)).chain([c])).collect();
    format!("-D{escaped}").into()
}

/// The files after the colon of a makefile rule.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let list = rule.split_once(" : ").map_or("", |(_, list)| list);
    let path =
        |line: &str| line.trim_end_matches('\\').trim().replace("\\ ", " ").replace("\\#", "#").replace("$$", "$");
    list.lines().map(path).filter(|path| !path.is_empty()).map(PathBuf::from).collect()
}

/// Files that flags name, such as an options file or a linker script.
fn named_files(flags: &[OsString]) -> impl Iterator<Item = PathBuf> {
    let pieces = flags.iter().filter_map(|flag| flag.to_str()).flat_map(|flag| flag.split(['=', ',', '@']));
    pieces.map(PathBuf::from).filter(|path| path.is_file())
}

/// Every file that `-L` and `-l` could stand for.
fn libraries(flags: &Flags) -> BTreeSet<PathBuf> {
    let mut files = BTreeSet::new();
    for folder in flags.values("-L", "--library-path") {
        for name in flags.values("-l", "--library") {
            files.extend(["a", "so"].map(|extension| Path::new(&folder).join(format!("lib{name}.{extension}"))));
        }
    }
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_lists_its_files() {
        let rule = "/cache/object : my\\ sum.cu \\\n    /usr/include/stdio.h \\\n    a\\#1.h\n";
        assert_eq!(prerequisites(rule), ["my sum.cu", "/usr/include/stdio.h", "a#1.h"].map(PathBuf::from));
    }
}
