//! Adapts an nvcc command line, as projects and tutorials write them, to the virtual GPU.

mod architecture;
mod unoptimised;

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use architecture::{ArchitectureChoice, Requests};
pub(crate) use architecture::{OLDEST_ARCHITECTURE, own_architecture};
use report::Mode;
use unoptimised::without_optimisation;

use crate::cache::setting;
use crate::{Error, Result};

/// nvcc puts the words of these variables before and after its arguments.
pub(crate) const FLAG_VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

/// The command line as nvcc would see it. We adapt all of it, and so keep the variables from nvcc.
pub(crate) fn with_variables(arguments: &[OsString]) -> Vec<OsString> {
    let words = |name| -> Vec<OsString> {
        setting(name).unwrap_or_default().to_string_lossy().split_whitespace().map(OsString::from).collect()
    };
    let [before, after] = FLAG_VARIABLES.map(words);
    [&before, arguments, &after].concat()
}

/// What device code is compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    /// Optimised, with line numbers.
    Run,
    /// Unoptimised (`-G`): the optimiser assumes that there are no bugs, and so erases some.
    Check,
}

impl Purpose {
    /// Carries the purpose to compilers that the user's build or program starts.
    pub const VARIABLE: &str = "WARPGLASS_BUILD";

    pub fn of(mode: Mode) -> Self {
        if mode == Mode::Check { Self::Check } else { Self::Run }
    }

    pub fn from_env() -> Result<Self> {
        let Some(name) = setting(Self::VARIABLE) else { return Ok(Self::Run) };
        let known = [Self::Run, Self::Check].into_iter().find(|purpose| name == purpose.name());
        known.ok_or_else(|| Error::UnknownPurpose(name.to_string_lossy().into_owned()))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Check => "check",
        }
    }
}

/// The GPU and the purpose to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CompileTarget {
    /// 80 for `sm_80`.
    pub architecture: u32,
    pub purpose: Purpose,
    /// The program is for a real GPU, and gets NVIDIA's own runtime.
    pub is_real: bool,
}

/// Which CUDA runtime a program gets, with the folder that has it.
#[derive(Clone, Copy)]
pub(crate) enum RuntimeLibrary<'a> {
    Ours(&'a Path),
    Nvidias(&'a Path),
}

/// A command line, split into what we decide and what we pass on.
#[derive(Clone, Debug, Default)]
pub(crate) struct Flags {
    architectures: Requests,
    device_debug: bool,
    no_runtime: bool,
    cubin: bool,
    /// `-x LANGUAGE`, which must not reach a link step of our own.
    pub language: Option<String>,
    pub rest: Vec<OsString>,
}

/// Options whose value is a separate argument that may itself look like one of nvcc's options.
const FORWARDING: [&str; 11] = [
    "-Xcompiler",
    "--compiler-options",
    "-Xlinker",
    "--linker-options",
    "-Xptxas",
    "--ptxas-options",
    "-Xnvlink",
    "--nvlink-options",
    "-Xfatbin",
    "-Xcudafe",
    "-Xcicc",
];

impl Flags {
    pub fn parse(arguments: &[OsString]) -> Self {
        let mut flags = Self::default();
        flags.absorb(arguments, true);
        flags
    }

    fn absorb(&mut self, arguments: &[OsString], open_files: bool) {
        let mut arguments = arguments.iter();
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            let (name, attached) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
            let mut value = || match attached {
                Some(value) => value.to_owned(),
                None => arguments.next().map(|next| next.to_string_lossy().into_owned()).unwrap_or_default(),
            };
            match name {
                "-arch" | "--gpu-architecture" => self.architectures.arch(&value()),
                "-code" | "--gpu-code" => self.architectures.code(&value()),
                "-gencode" | "--generate-code" => self.architectures.gencode(&value()),
                "-cudart" | "--cudart" => self.no_runtime = value() == "none",
                "-x" | "--x" => self.language = Some(value()),
                "-compress-mode" | "--compress-mode" => drop(value()),
                "-optf" | "--options-file" if open_files => value().split(',').for_each(|file| self.absorb_file(file)),
                "-G" | "--device-debug" => self.device_debug = true,
                "-cubin" | "--cubin" => self.cubin = true,
                "-lineinfo" | "--generate-line-info" | "-no-compress" | "--no-compress" | "-concat" | "--concat" => {}
                // Link-time optimisation makes machine code, which we do not run; it implies separate compilation.
                "-dlto" | "--dlink-time-opt" | "-lto" | "--lto" => self.rest.push("-rdc=true".into()),
                _ => {
                    self.rest.push(argument.clone());
                    if attached.is_none() && FORWARDING.contains(&name) {
                        self.rest.extend(arguments.next().cloned());
                    }
                }
            }
        }
    }

    /// Most options files hold only paths, and are there to keep the command line short: those stay as they are.
    fn absorb_file(&mut self, file: &str) {
        let words = fs::read_to_string(file).ok().and_then(|text| shlex::split(&text)).unwrap_or_default();
        let words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
        let mut alone = Self::default();
        alone.absorb(&words, false);
        if without_optimisation(&alone.rest) == words {
            self.rest.extend(["--options-file".into(), file.into()]);
        } else {
            self.absorb(&words, false);
        }
    }

    /// The one architecture to build for a GPU of this one.
    pub fn architecture(&self, gpu: u32, unless_requested: &str) -> ArchitectureChoice {
        self.architectures.choose(gpu, unless_requested)
    }

    /// The command line for nvcc: PTX that `ptxas` has seen, line numbers, and the runtime.
    pub fn render(&self, architecture: &str, purpose: Purpose, runtime: RuntimeLibrary<'_>) -> Vec<OsString> {
        let mut line: Vec<OsString> = vec![architecture::only(architecture).into(), "--no-compress".into()];
        line.push(if self.device_debug || purpose == Purpose::Check { "-G" } else { "-lineinfo" }.into());
        if !self.has(&["-g", "--debug"]) {
            // Lines are enough, but `check` holds copies to the sizes of local variables too.
            line.push(if purpose == Purpose::Check { "-Xcompiler=-g" } else { "-Xcompiler=-g1" }.into());
        }
        let (linkage, libraries) = match runtime {
            RuntimeLibrary::Ours(libraries) => ("-cudart=shared", libraries),
            RuntimeLibrary::Nvidias(libraries) => ("-cudart=static", libraries),
        };
        line.push(if self.no_runtime { "-cudart=none" } else { linkage }.into());
        if let RuntimeLibrary::Nvidias(_) = runtime {
            // The nvcc of a wheel does not know where its libraries are.
            line.extend(["-L".into(), libraries.into()]);
        }
        // A RUNPATH yields to LD_LIBRARY_PATH, by which `warpglass` chooses its own version of the library.
        let mut search = OsString::from("-Xlinker=--enable-new-dtags,\"-rpath=");
        search.extend([libraries.as_os_str(), "\"".as_ref()]);
        line.push(search);
        line.extend(self.language.iter().map(|language| format!("-x={language}").into()));
        if self.cubin {
            // A fat binary loads wherever a cubin does, and keeps the PTX.
            line.push("-fatbin".into());
            if let (Some(source), false) = (self.sources().first(), self.has(&["-o", "--output-file"])) {
                let name = Path::new(source.file_name().unwrap_or_default()).with_extension("cubin");
                line.extend(["-o".into(), name.into()]);
            }
        }
        line.extend(self.passed_on(purpose));
        line
    }

    /// Whether the user has asked something of `ptxas`, or for what it makes.
    pub fn wants_assembly(&self, purpose: Purpose) -> bool {
        let rest = self.passed_on(purpose);
        let options = ["-Xptxas", "--ptxas-options", "-res-usage", "--resource-usage"];
        let files = ["-keep", "--keep", "-save-temps", "--save-temps", "-fatbin", "--fatbin"];
        let passed = Self { rest, ..Self::default() };
        self.cubin || passed.has(&options) || passed.has(&files)
    }

    fn passed_on(&self, purpose: Purpose) -> Vec<OsString> {
        if purpose == Purpose::Check { without_optimisation(&self.rest) } else { self.rest.clone() }
    }

    /// Whether one of the options is given, with or without `=VALUE`.
    pub fn has(&self, names: &[&str]) -> bool {
        let name = |flag: &OsString| flag.to_string_lossy().split('=').next().is_some_and(|name| names.contains(&name));
        self.rest.iter().any(name)
    }

    pub fn writes_dependencies(&self) -> bool {
        let long = |flag: &OsString| flag.to_string_lossy().contains("-dependencies");
        self.has(&["-M", "-MM", "-MD", "-MMD"]) || self.rest.iter().any(long)
    }

    /// Whether device code is compiled separately and then linked.
    pub fn relocatable(&self) -> bool {
        self.values("-rdc", "--relocatable-device-code").last().is_some_and(|value| value == "true")
    }

    /// The values of an option, in any of nvcc's spellings: `-Ia`, `-I a`, `-I=a,b`, `--include-path a`.
    pub fn values(&self, short: &str, long: &str) -> Vec<String> {
        let mut words = self.rest.iter().map(|word| word.to_string_lossy());
        let mut values = Vec::new();
        while let Some(word) = words.next() {
            let list = match word.strip_prefix(long).or_else(|| word.strip_prefix(short)) {
                Some("") => words.next().unwrap_or_default().into_owned(),
                Some(attached) => attached.strip_prefix('=').unwrap_or(attached).to_owned(),
                None => continue,
            };
            values.extend(list.split(',').map(str::to_owned));
        }
        values
    }

    /// Whether `source` is compiled for the device too.
    pub fn is_cuda(&self, source: &Path) -> bool {
        self.language.as_ref().map_or_else(|| crate::source::extension(source) == "cu", |language| language == "cu")
    }

    /// The source files among the arguments.
    pub fn sources(&self) -> Vec<PathBuf> {
        self.rest.iter().map(PathBuf::from).filter(|path| crate::is_source(path) && path.is_file()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn flags(line: &str) -> Flags {
        Flags::parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
    }

    fn rendered(line: &str, purpose: Purpose) -> String {
        flags(line)
            .render("80", purpose, RuntimeLibrary::Ours(Path::new("/lib")))
            .join(" ".as_ref())
            .into_string()
            .unwrap()
    }

    #[test]
    fn the_runtime_is_shared_and_lines_are_kept() {
        let line = rendered("-cudart static -O2 -lineinfo a.cu", Purpose::Run);
        assert!(line.starts_with("-arch=sm_80 --no-compress -lineinfo -Xcompiler=-g1 -cudart=shared "), "{line}");
        assert!(line.ends_with("\" -O2 a.cu"), "{line}");
        assert!(rendered("-g -lineinfo --cudart=none", Purpose::Check).contains("--no-compress -G -cudart=none"));
    }

    #[test]
    fn options_for_other_tools_are_left_alone() {
        assert_eq!(flags("-Xptxas -arch=sm_60 -Xcompiler -G").rest, ["-Xptxas", "-arch=sm_60", "-Xcompiler", "-G"]);
    }

    #[test]
    fn options_files_are_opened_only_when_they_need_adapting() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("options").display().to_string();
        fs::write(&file, "-I\"my headers\"").unwrap();
        assert_eq!(flags(&format!("--options-file {file}")).rest, ["--options-file", &file]);
        fs::write(&file, "-I\"my headers\" -arch=sm_50").unwrap();
        assert_eq!(flags(&format!("-optf={file}")).rest, ["-Imy headers"]);
        fs::write(&file, "-Xptxas -O3").unwrap();
        assert!(!rendered(&format!("-optf={file}"), Purpose::Check).contains("--options-file"));
    }

    #[test]
    fn values_are_found_in_every_spelling() {
        assert_eq!(
            flags("-Ia -I b -I=c,d --include-path e -O2").values("-I", "--include-path"),
            ["a", "b", "c", "d", "e"]
        );
        assert!(flags("-rdc true").relocatable() && flags("-dlto").relocatable() && !flags("-rdc=false").relocatable());
    }
}
