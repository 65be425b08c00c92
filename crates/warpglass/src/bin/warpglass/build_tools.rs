//! What every command that builds or runs needs: the cache, our library in it, a GPU model and a compiler.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

use hardware::DeviceModel;
use report::{Mode, Settings};
use toolkit::{Cache, CacheKey, CompileTarget, Nvcc, Overlay, Purpose, StandIns, Toolkit, UnpackedLibrary, front_end};

use crate::Result;
use crate::console::{self, ShownProgress};

pub type Variables = Vec<(&'static str, OsString)>;

/// The files of `python/hook`, with their text.
const HOOK: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/hook.rs"));

pub struct Tools {
    pub overlay: Overlay,
    pub variables: Variables,
}

impl Tools {
    /// They are not if the toolkit was installed after the program had started.
    pub fn are_in_environment(&self) -> bool {
        env::var_os(front_end::SEARCH_PATH)
            .is_some_and(|list| env::split_paths(&list).any(|folder| folder == self.overlay.front_ends()))
    }
}

pub struct BuildTools {
    pub cache: Cache,
    pub library: UnpackedLibrary,
    pub device: DeviceModel,
    /// The model's name or its file's absolute path, as [`Settings`] carries it.
    pub gpu: String,
}

impl BuildTools {
    /// Without `gpu`, the model is the one that `warpglass env` or an outer `warpglass` chose.
    pub fn open(gpu: Option<&str>) -> Result<Self> {
        let mut gpu =
            gpu.map_or_else(|| Settings::from_env().map(|settings| settings.gpu), |gpu| Ok(gpu.to_owned()))?;
        let device = DeviceModel::load(&gpu)?;
        if DeviceModel::built_in_source(&gpu).is_none() {
            gpu = std::path::absolute(&gpu)?.display().to_string();
        }
        if let Some(message) = Cache::ignored_setting() {
            console::warn(&message);
        }
        let cache = Cache::open()?;
        cache.sweep();
        let library = warpglass::internal::unpack(&cache)?;
        Ok(Self { cache, library, device, gpu })
    }

    /// The toolkit, which is installed if there is none.
    pub fn toolkit(&self) -> Result<Toolkit> {
        Ok(Toolkit::find_or_install(&self.cache, &ShownProgress::new())?)
    }

    pub fn compiler(&self, purpose: Purpose) -> Result<Nvcc> {
        let target = CompileTarget { architecture: self.device.sm_version(), purpose, is_real: false };
        Ok(Nvcc::new(&self.cache, self.toolkit()?, target)?)
    }

    pub fn compiler_for_card(&self, card: &saved::Gpu, purpose: Purpose) -> Result<Nvcc> {
        let target = CompileTarget { architecture: crate::real_gpu::architecture(card), purpose, is_real: true };
        Ok(Nvcc::new(&self.cache, self.toolkit()?, target)?)
    }

    /// The library that NVIDIA's driver loads in order to capture launches.
    pub fn capture_library(&self) -> Result<PathBuf> {
        Ok(self.library.add(&self.cache, "libwarpglass_capture.so", include_bytes!(env!("WARPGLASS_CAPTURE")))?)
    }

    /// A CUDA root whose nvcc is ours, and the variables by which tools find it.
    pub fn cuda_root(&self, toolkit: &Toolkit) -> Result<(Overlay, Variables)> {
        let overlay = Overlay::open(&self.cache, toolkit)?;
        let nvcc = overlay.install_wrappers(&self.cache, &env::current_exe()?)?;
        let roots =
            ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT"].map(|name| (name, overlay.root().into()));
        let mut variables = vec![prepend("PATH", &[overlay.root().join("bin")]), ("CUDACXX", nvcc.into())];
        variables.extend(roots);
        variables.extend([
            // For makefiles that give the host compiler a CUDA folder that does not exist here.
            prepend("CPATH", &[overlay.headers()]),
            prepend("LIBRARY_PATH", &[overlay.libraries()]),
            prepend(front_end::SEARCH_PATH, &[overlay.front_ends()]),
        ]);
        Ok((overlay, variables))
    }

    /// What a program that compiles as it goes needs of a toolkit.
    pub fn tools(&self, toolkit: &Toolkit) -> Result<Tools> {
        let (overlay, mut variables) = self.cuda_root(toolkit)?;
        let mut folders = self.library_folders();
        if let Ok(stand_ins) = StandIns::open(&self.cache, &overlay, &self.library) {
            folders.push(stand_ins.libraries());
            variables.extend(stand_ins.variables(&self.library));
        }
        folders.push(overlay.libraries());
        variables.push(prepend("LD_LIBRARY_PATH", &folders));
        Ok(Tools { overlay, variables })
    }

    fn library_folders(&self) -> Vec<PathBuf> {
        vec![self.library.folder().to_owned(), self.library.hiding_folder()]
    }

    /// A name for the model's caches. A device file may be edited, and keep its path.
    fn model_name(&self) -> String {
        match DeviceModel::built_in_source(&self.gpu) {
            Some(_) => self.gpu.clone(),
            None => CacheKey::of(fs::read(&self.gpu).ok()).short(),
        }
    }

    /// The environment of a program that exists already, in which it and its children find the virtual GPU.
    ///
    /// It may compile as it goes, as `make test` does. But it may need no toolkit, so none is installed for it.
    pub fn surroundings(&self, mode: Mode, purpose: Purpose) -> Variables {
        let mut variables = toolkit::kernel_caches(&self.cache, mode, purpose, &self.model_name());
        variables.push((Purpose::VARIABLE, purpose.name().into()));
        match Toolkit::find(&self.cache).ok().and_then(|toolkit| self.tools(&toolkit).ok()) {
            Some(tools) => variables.extend(tools.variables),
            None => variables.push(prepend("LD_LIBRARY_PATH", &self.library_folders())),
        }
        match toolkit::unpack_hook(&self.cache, &self.library, HOOK) {
            Ok(hook) => variables.push(prepend("PYTHONPATH", &[hook])),
            Err(error) => console::warn(&format!("PyTorch will not run: {error}")),
        }
        // Only preloading wins over an RPATH, or a Python wheel, that leads to NVIDIA's own runtime.
        variables.extend(preloading(&self.library.file()));
        variables.push(toolkit::python_warnings());
        variables
    }
}

/// The list of preloaded libraries is split at spaces too. A bare name is then found through `LD_LIBRARY_PATH`.
pub fn preloading(library: &Path) -> Variables {
    let spaced = library.as_os_str().as_encoded_bytes().contains(&b' ');
    let preloaded = if spaced { library.file_name().unwrap_or_default().as_ref() } else { library };
    let asan = format!("verify_asan_link_order=0:{}", env::var("ASAN_OPTIONS").unwrap_or_default());
    vec![prepend("LD_PRELOAD", &[preloaded.to_owned()]), ("ASAN_OPTIONS", asan.into())]
}

/// The list of paths in the variable `name`, with `first` at its head and nowhere else.
pub fn prepend(name: &'static str, first: &[PathBuf]) -> (&'static str, OsString) {
    let current = env::var_os(name).filter(|list| !list.is_empty());
    let others: Vec<_> = current.iter().flat_map(env::split_paths).filter(|path| !first.contains(path)).collect();
    let paths: Vec<&OsStr> = first.iter().chain(&others).map(PathBuf::as_path).map(Path::as_os_str).collect();
    (name, paths.join(":".as_ref()))
}
