//! The kernels and variables that a program has made known, by the addresses or handles that it names them with.
//!
//! Registration happens before `main` and only takes notes. Device code is read when it is first needed, or with
//! the first call if there is little of it.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::{Arc, Mutex, OnceLock, RwLock};

use gpu::sync::{lock, read, write};
use gpu::{Allocation, Call, Code, Kernel, Mistake, Module, Result};

use crate::abi::{Address, In, Out};

static REGISTRY: RwLock<Registry> =
    RwLock::new(Registry { binaries: BTreeMap::new(), functions: BTreeMap::new(), variables: BTreeMap::new() });

struct Registry {
    binaries: BTreeMap<Address, Arc<DeviceCode>>,
    functions: BTreeMap<Address, Arc<RegisteredKernel>>,
    variables: BTreeMap<Address, (Arc<DeviceCode>, String)>,
}

/// The device code of one source file, or of one device link.
pub struct DeviceCode {
    image: In<u8>,
    module: OnceLock<Result<Arc<Module>>>,
    /// The host's pointers to `__managed__` variables that are yet to be filled in.
    managed: Mutex<Vec<(Out<Address>, String)>>,
    /// The handles of the kernels that have been asked for by name.
    named: Mutex<BTreeMap<CString, Address>>,
}

// SAFETY: the pointers lead into the program's own data, which stays until it unregisters the binary.
unsafe impl Send for DeviceCode {}
// SAFETY: as above; the image is only read, and the managed pointers are written under their lock.
unsafe impl Sync for DeviceCode {}

pub struct RegisteredKernel {
    pub binary: Arc<DeviceCode>,
    pub symbol: CString,
    kernel: OnceLock<Result<Arc<Kernel>>>,
}

impl DeviceCode {
    /// Returns the handle.
    pub fn register(image: In<u8>) -> Address {
        DeviceCode::insert(image, OnceLock::new())
    }

    /// The same for code that has been loaded, or whose first use is to fail.
    pub fn adopt(module: Result<Arc<Module>>) -> Address {
        DeviceCode::insert(In::NULL, module.into())
    }

    fn insert(image: In<u8>, module: OnceLock<Result<Arc<Module>>>) -> Address {
        let binary = Arc::new(DeviceCode { image, module, managed: Mutex::default(), named: Mutex::default() });
        let handle = Arc::as_ptr(&binary) as Address;
        write(&REGISTRY).binaries.insert(handle, binary);
        handle
    }

    pub fn find(handle: Address) -> Result<Arc<DeviceCode>> {
        let binary = read(&REGISTRY).binaries.get(&handle).cloned();
        binary.ok_or_else(|| Code::InvalidResourceHandle.because("the module was never loaded, or has been unloaded"))
    }

    /// Forgets its names, whose addresses may come to mean something else. Queued launches keep their code.
    pub fn unregister(self: &Arc<DeviceCode>) {
        let mut registry = write(&REGISTRY);
        registry.binaries.remove(&(Arc::as_ptr(self) as Address));
        registry.functions.retain(|_, function| !Arc::ptr_eq(&function.binary, self));
        registry.variables.retain(|_, (binary, _)| !Arc::ptr_eq(binary, self));
    }

    /// A template's kernel is registered by every file that uses it, under one address: the first counts.
    pub fn add_function(self: &Arc<DeviceCode>, address: Address, symbol: CString) {
        let function = || Arc::new(RegisteredKernel { binary: self.clone(), symbol, kernel: OnceLock::new() });
        write(&REGISTRY).functions.entry(address).or_insert_with(function);
    }

    /// The handle of the kernel with this name.
    pub fn function(self: &Arc<DeviceCode>, call: &Call, symbol: &CStr) -> Result<Address> {
        let mut named = lock(&self.named);
        if let Some(&handle) = named.get(symbol) {
            return Ok(handle);
        }
        let kernel = Ok(call.kernel(self.module(call)?, &symbol.to_string_lossy())?).into();
        let function = Arc::new(RegisteredKernel { binary: self.clone(), symbol: symbol.to_owned(), kernel });
        let handle = Arc::as_ptr(&function) as Address;
        write(&REGISTRY).functions.insert(handle, function);
        named.insert(symbol.to_owned(), handle);
        Ok(handle)
    }

    pub fn add_variable(self: &Arc<DeviceCode>, shadow: Address, name: String) {
        write(&REGISTRY).variables.entry(shadow).or_insert((self.clone(), name));
    }

    pub fn add_managed_variable(&self, pointer: Out<Address>, name: String) {
        lock(&self.managed).push((pointer, name));
    }

    pub fn module(&self, call: &Call) -> Result<&Arc<Module>> {
        // nvcc made this code, so if it cannot be read the fault is ours, whichever call meets it.
        let load = || {
            let sources = crate::image::sources(call, self.image).map_err(|error| self.blame(error))?;
            call.load(sources).map_err(|error| match error.code {
                Code::InvalidPtx => gpu::Error::new(error.code, Mistake::Unsupported, error.to_string()),
                _ => error,
            })
        };
        self.module.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    /// Adds the file to an error about missing PTX, since a program may load many that it did not build.
    fn blame(&self, error: gpu::Error) -> gpu::Error {
        let object = gpu::LoadedAt::at(self.image.address() as usize);
        match object.file {
            _ if error.code != Code::NoKernelImageForDevice => error,
            _ if object.is_pytorch() => {
                gpu::Error::new(error.code, Mistake::Unsupported, "this operator launches a kernel of PyTorch's own")
                    .help("that kernel is machine code; compute this step on the CPU, or from other operators")
            }
            Some(file) => error.help(format!("the code is in {}", file.to_string_lossy())),
            None => error,
        }
    }

    /// Points the host at the `__managed__` variables.
    pub fn place_managed_variables(self: &Arc<DeviceCode>, call: &Call) -> Result<()> {
        for (pointer, name) in lock(&self.managed).drain(..) {
            let address = call.variable(self.module(call)?, &name)?.address;
            self.add_variable(address, name);
            pointer.set(address)?;
        }
        Ok(())
    }
}

impl RegisteredKernel {
    pub fn find(address: Address) -> Result<Arc<RegisteredKernel>> {
        read(&REGISTRY).functions.get(&address).cloned().ok_or_else(|| {
            Code::InvalidDeviceFunction.because("the function is not a kernel").help("pass a `__global__` function")
        })
    }

    /// What to call it in a finding.
    pub fn name(address: Address) -> String {
        let known =
            RegisteredKernel::find(address).map(|function| report::kernel_name(&function.symbol.to_string_lossy()));
        known.unwrap_or_else(|_| format!("{address:#x}"))
    }

    fn kernel(&self, call: &Call) -> Result<&Arc<Kernel>> {
        let find = || {
            let kernel = call.kernel(self.binary.module(call)?, &self.symbol.to_string_lossy());
            kernel.map_err(|error| gpu::Error { code: Code::InvalidDeviceFunction, ..error })
        };
        self.kernel.get_or_init(find).as_ref().map_err(Clone::clone)
    }

    /// The address by which the program knows a kernel.
    pub fn address_of(kernel: &Arc<Kernel>) -> Option<Address> {
        let is_it = |function: &RegisteredKernel| matches!(function.kernel.get(), Some(Ok(known)) if Arc::ptr_eq(known, kernel));
        read(&REGISTRY).functions.iter().find(|(_, function)| is_it(function)).map(|(address, _)| *address)
    }
}

/// Loads the program's device code, if that is soon done, so that its kernels are prepared while it sets up its data.
pub fn load_if_small(call: &Call) {
    const MOST_BYTES: usize = 256 << 10;
    let binaries: Vec<_> = read(&REGISTRY).binaries.values().cloned().collect();
    let room_after = |room: usize, binary: &Arc<DeviceCode>| room.checked_sub(crate::image::size(binary.image)?);
    if binaries.iter().try_fold(MOST_BYTES, room_after).is_some() {
        // An error is kept for the call that needs the module.
        binaries.iter().for_each(|binary| _ = binary.module(call));
    }
}

pub fn kernel(call: &Call, address: Address) -> Result<Arc<Kernel>> {
    RegisteredKernel::find(address)?.kernel(call).cloned()
}

/// The variable, on the current device, of which `shadow` is the host's stand-in.
pub fn variable(call: &Call, shadow: Address) -> Result<Arc<Allocation>> {
    call.ensure_usable()?;
    let (binary, name) = read(&REGISTRY).variables.get(&shadow).cloned().ok_or_else(|| {
        Code::InvalidSymbol
            .because("the symbol is not a `__device__`, `__constant__` or `__managed__` variable")
            .help("pass the variable itself: no `&`, no quotes, no member or element")
    })?;
    call.variable(binary.module(call)?, &name).map_err(|error| gpu::Error { code: Code::InvalidSymbol, ..error })
}
