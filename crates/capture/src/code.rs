//! From the handle that a launch names to its kernel's PTX and variables.

use std::ffi::CString;
use std::sync::{Arc, OnceLock};

use card::{Driver, DriverHandle};
use report::Gap;
use rustc_hash::FxHashMap;
use saved::{SavedBuffer, SavedMemory};

use crate::image::{CapturedImage, Found};

/// What code was loaded as.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CodeOwner {
    Module(DriverHandle),
    Library(DriverHandle),
}

pub struct Kernel {
    pub symbol: String,
    pub name: String,
    /// Once this is known, a launch costs one look-up.
    pub refusal: OnceLock<Gap>,
}

pub struct CapturedUnit {
    owner: CodeOwner,
    pub ptx: Found,
    pub program: ir::Program,
}

#[derive(Default)]
pub struct CapturedCode {
    images: FxHashMap<CodeOwner, CapturedImage>,
    units: FxHashMap<CodeOwner, Option<Arc<CapturedUnit>>>,
    kernels: FxHashMap<DriverHandle, Arc<Kernel>>,
}

impl CapturedCode {
    pub fn loaded(&mut self, owner: CodeOwner, image: Option<CapturedImage>) {
        self.units.remove(&owner);
        self.images.remove(&owner);
        self.images.extend(image.map(|image| (owner, image)));
    }

    /// Handles are used again.
    pub fn unloaded(&mut self, handle: DriverHandle) {
        self.loaded(CodeOwner::Module(handle), None);
        self.loaded(CodeOwner::Library(handle), None);
        self.kernels.clear();
    }

    pub fn kernel(&mut self, handle: DriverHandle, symbol: &str) -> Arc<Kernel> {
        if let Some(known) = self.kernels.get(&handle).filter(|known| known.symbol == symbol) {
            return known.clone();
        }
        let kernel = Kernel { symbol: symbol.to_owned(), name: report::kernel_name(symbol), refusal: OnceLock::new() };
        self.kernels.entry(handle).insert_entry(Arc::new(kernel)).get().clone()
    }

    /// None if the kernel has no PTX.
    pub fn unit(
        &mut self,
        driver: &Driver,
        handle: DriverHandle,
        symbol: &str,
        architecture: u32,
    ) -> Option<Arc<CapturedUnit>> {
        let owner = self.owner(driver, handle)?;
        let image = self.images.get(&owner)?;
        let link = || {
            let ptx = image.ptx(symbol, architecture)?;
            let texts = ptx.sources.iter().map(|source| &source.ptx).filter(|text| !gpu::is_device_runtime(text));
            let modules =
                texts.map(|text| ptx::Module::parse(text.clone()).ok().map(Arc::new)).collect::<Option<_>>()?;
            Some(Arc::new(CapturedUnit { owner, program: ir::Program::link(modules).ok()?, ptx }))
        };
        self.units.entry(owner).or_insert_with(link).clone()
    }

    /// A launch may name a library's kernel, a module's function, or the function that a kernel is in some context.
    fn owner(&self, driver: &Driver, handle: DriverHandle) -> Option<CodeOwner> {
        let mut owner = 0;
        // SAFETY: each pointer leads to room for its answer, and the driver checks the handles.
        unsafe {
            if (driver.cuFuncGetModule)(&mut owner, handle).ok().is_none() {
                return (driver.cuKernelGetLibrary)(&mut owner, handle).ok().map(|()| CodeOwner::Library(owner));
            }
            let has_that_module = |other: &CodeOwner| {
                let mut module = 0;
                let &CodeOwner::Library(library) = other else { return false };
                (driver.cuLibraryGetModule)(&mut module, library).ok().is_some() && module == owner
            };
            let mut libraries = self.images.keys().copied();
            Some(CodeOwner::Module(owner))
                .filter(|it| self.images.contains_key(it))
                .or_else(|| libraries.find(has_that_module))
        }
    }
}

impl CapturedUnit {
    /// Those that the driver knows by name. The others are constants that the compiler has made, such as strings.
    pub fn variables(&self, driver: &Driver) -> Vec<SavedBuffer> {
        let variable = |global: &ir::Global| {
            let name = CString::new(&*global.name).ok()?;
            let (find, handle) = match self.owner {
                CodeOwner::Module(module) => (driver.cuModuleGetGlobal_v2, module),
                CodeOwner::Library(library) if global.managed => (driver.cuLibraryGetManaged, library),
                CodeOwner::Library(library) => (driver.cuLibraryGetGlobal, library),
            };
            let mut address = 0;
            let mut bytes = 0;
            // SAFETY: each pointer leads to room for its answer, and the name is a C string.
            unsafe { find(&mut address, &mut bytes, handle, name.as_ptr()) }.ok()?;
            let buffer = SavedBuffer::new(address, global.bytes, SavedMemory::Variable(global.name.to_string()));
            (bytes as u64 == global.bytes).then_some(buffer)
        };
        self.program.globals().iter().filter_map(variable).collect()
    }
}
