//! What every command that builds or runs needs: the cache, our library in it, a GPU model and a compiler.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use hardware::Device;
use report::Settings;
use toolkit::{Cache, Compiler, Library, Overlay, Purpose, Target, Toolkit};

use crate::Result;
use crate::console::Progress;

static LIBRARY: &[u8] = include_bytes!(env!("WARPGLASS_LIBRARY"));

/// Set to `check`, it makes `warpglass nvcc` compile as `warpglass check` does.
pub const BUILD_VARIABLE: &str = "WARPGLASS_BUILD";

pub type Variables = Vec<(&'static str, OsString)>;

pub struct Workshop {
    pub cache: Cache,
    pub library: Library,
    pub device: Device,
    /// The model's name or its file's absolute path, as [`Settings`] carries it.
    pub gpu: String,
}

impl Workshop {
    /// Without `gpu`, the model is the one that `warpglass env` or an outer `warpglass` chose.
    pub fn open(gpu: Option<&str>) -> Result<Self> {
        let mut gpu =
            gpu.map_or_else(|| Settings::from_env().map(|settings| settings.gpu), |gpu| Ok(gpu.to_owned()))?;
        let device = Device::load(&gpu)?;
        if Device::built_in_source(&gpu).is_none() {
            gpu = std::path::absolute(&gpu)?.display().to_string();
        }
        let cache = Cache::open()?;
        let library = Library::unpack(&cache, env!("WARPGLASS_LIBRARY_DIGEST"), LIBRARY)?;
        Ok(Self { cache, library, device, gpu })
    }

    /// The toolkit, which is installed if there is none.
    pub fn toolkit(&self) -> Result<Toolkit> {
        Ok(Toolkit::find_or_install(&self.cache, &Progress::new())?)
    }

    pub fn compiler(&self, purpose: Purpose) -> Result<Compiler> {
        Ok(Compiler::new(&self.cache, self.toolkit()?, Target { architecture: self.device.sm_version(), purpose })?)
    }

    /// A CUDA root whose nvcc is ours, and the variables by which tools find it.
    pub fn cuda_root(&self, toolkit: &Toolkit) -> Result<(Overlay, Variables)> {
        let overlay = Overlay::open(&self.cache, toolkit)?;
        let nvcc = overlay.install_wrapper(&self.cache, &env::current_exe()?)?;
        let roots =
            ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT"].map(|name| (name, overlay.root().into()));
        let mut variables = vec![prepend("PATH", &[overlay.root().join("bin")]), ("CUDACXX", nvcc.into())];
        variables.extend(roots);
        Ok((overlay, variables))
    }
}

/// The list of paths in the variable `name`, with `first` at its head and nowhere else.
pub fn prepend(name: &'static str, first: &[PathBuf]) -> (&'static str, OsString) {
    let current = env::var_os(name).filter(|list| !list.is_empty());
    let others: Vec<_> = current.iter().flat_map(env::split_paths).filter(|path| !first.contains(path)).collect();
    let paths: Vec<&OsStr> = first.iter().chain(&others).map(PathBuf::as_path).map(Path::as_os_str).collect();
    (name, paths.join(":".as_ref()))
}
