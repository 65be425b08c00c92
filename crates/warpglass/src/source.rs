//! From CUDA source to PTX.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use report::Mode;
use toolkit::{Build, Cache, CompileTarget, Nvcc, Progress, Purpose, Toolkit};

use crate::{Error, Result};

/// The start of the names of the variables that make nvcc instantiate templates, and tell their symbols.
pub(crate) const INSTANCE: &str = "warpglass_instance_";

/// CUDA source, and how to compile it. It needs no `main`, and host code in it is never run.
///
/// ```
/// use warpglass::Source;
///
/// let source = Source::text("template <class T> __global__ void fill(T* out) { out[threadIdx.x] = VALUE; }")
///     .define("VALUE=7")
///     .instantiate("fill<short>");
/// let gpu = warpglass::Device::new()?;
/// let out = gpu.unset::<i16>(2)?;
/// gpu.compile(&source)?.kernel("fill<short>")?.launch(1, 2, &[&out])?;
/// assert_eq!(out.to_vec()?, [7, 7]);
/// # Ok::<(), warpglass::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Source {
    origin: SourceInput,
    build: Build,
    instances: Vec<String>,
}

#[derive(Clone, Debug)]
enum SourceInput {
    File(PathBuf),
    Text(String),
}

/// PTX, and what its compilation tells.
#[derive(Debug, Default)]
pub struct CompiledPtx {
    /// The text.
    pub ptx: String,
    /// The compiler's warnings.
    pub messages: String,
    /// What Warpglass did to make it compile.
    pub notes: Vec<String>,
    pub(crate) build_options: String,
    pub(crate) source: String,
    /// Each instance that was asked for, as it was spelled, and its symbol.
    pub(crate) instances: Vec<(String, String)>,
}

impl Source {
    /// A `.cu` or `.cuh` file; or a `.ptx` file, which needs no compiler.
    pub fn file(path: impl Into<PathBuf>) -> Source {
        Source { origin: SourceInput::File(path.into()), build: Build::default(), instances: Vec::new() }
    }

    /// The text of a `.cu` file. Findings call it `kernel.cu`.
    pub fn text(text: impl Into<String>) -> Source {
        Source { origin: SourceInput::Text(text.into()), build: Build::default(), instances: Vec::new() }
    }

    /// Defines a macro: `NAME` or `NAME=VALUE`.
    pub fn define(mut self, define: impl Into<String>) -> Source {
        self.build.defines.push(define.into());
        self
    }

    /// Looks for headers in this folder too.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Source {
        self.build.include_folders.push(folder.into());
        self
    }

    /// Passes one argument to nvcc.
    pub fn flag(mut self, flag: impl Into<OsString>) -> Source {
        self.build.flags.push(flag.into());
        self
    }

    /// Instantiates a kernel template, such as `reduce<float, 256>`, which no host code launches.
    pub fn instantiate(mut self, kernel: impl Into<String>) -> Source {
        self.instances.push(kernel.into());
        self
    }

    /// For `check` it is not optimised, since the optimiser erases some bugs.
    pub(crate) fn compile(
        &self,
        mode: Mode,
        gpu: &hardware::DeviceModel,
        progress: &dyn Progress,
    ) -> Result<CompiledPtx> {
        let cache = Cache::open()?;
        let path = match &self.origin {
            SourceInput::File(path) => path.clone(),
            SourceInput::Text(text) => cache.keep_source("kernel.cu", text)?,
        };
        let mut build = Build { sources: vec![path.clone()], ..self.build.clone() };
        build.validate()?;
        let text = fs::read(&path).map(|bytes| report::text::decode(&bytes));
        let text = text.map_err(|cause| Error::refused(format!("{} cannot be read: {cause}", path.display()), ""))?;
        let build_options = build.options();
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("ptx") if build.defines.is_empty() && build.include_folders.is_empty() => {
                return Ok(CompiledPtx { ptx: text, build_options, ..CompiledPtx::default() });
            }
            Some("ptx") => return Err(Error::refused("PTX takes no macros and no headers", "it is compiled already")),
            Some("cu") if self.instances.is_empty() => {}
            Some("cu" | "cuh") => self.wrap(&path, &mut build, &cache)?,
            _ => {
                let message = format!("{} is neither CUDA source nor PTX", path.display());
                return Err(Error::refused(message, "the name must end in .cu, .cuh or .ptx"));
            }
        }
        let target = CompileTarget { architecture: gpu.sm_version(), purpose: Purpose::of(mode), is_real: false };
        let compiler = Nvcc::new(&cache, Toolkit::find_or_install(&cache, progress)?, target)?;
        let (ptx, object) = compiler.device_code(&build.sources[0], &build, progress)?;
        let ptx = ptx.ok_or_else(|| Error::refused(format!("{} has no device code", path.display()), ""))?;
        let symbol = |(index, name): (usize, &String)| {
            let (_, rest) = ptx.split_once(&format!("{INSTANCE}{index} = "))?;
            Some((name.clone(), rest.split_once(';')?.0.to_owned()))
        };
        let instances = self.instances.iter().enumerate().filter_map(symbol).collect();
        Ok(CompiledPtx { ptx, messages: object.messages, notes: object.notes, build_options, source: text, instances })
    }

    /// Has `build` compile a file that includes the source, and takes the address of each instance.
    fn wrap(&self, path: &Path, build: &mut Build, cache: &Cache) -> Result<()> {
        let name = path.file_name().and_then(|name| name.to_str()).filter(|name| !name.contains(['>', '"', '\n']));
        let name = name.ok_or_else(|| Error::refused(format!("{} cannot be included", path.display()), "rename it"))?;
        let mut text = format!("#include <{name}>\n");
        for (index, instance) in self.instances.iter().enumerate() {
            text += &format!("extern \"C\" {{ __device__ void* {INSTANCE}{index} = (void*)&{instance}; }}\n");
        }
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        build.include_folders.insert(0, std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()));
        build.sources = vec![cache.keep_source("instances.cu", &text)?];
        Ok(())
    }
}
