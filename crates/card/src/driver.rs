//! The table of the driver's functions, and the simplest questions to it.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;

use libloading::os::unix::{Library, RTLD_NOW};

use crate::{DriverStatus, Error, KernelNode, functions};

/// A context, a stream, an event, a module, a library, a kernel, a graph or one of its nodes.
pub type DriverHandle = usize;

const LIMIT_HEAP_BYTES: u32 = 2;

functions!(Driver {
    cuCtxGetDevice(*mut c_int);
    cuCtxGetLimit(*mut usize, u32);
    cuCtxSetCurrent(DriverHandle);
    cuCtxSynchronize();
    cuDeviceGetAttribute(*mut c_int, u32, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut DriverHandle, c_int);
    cuEventCreate(*mut DriverHandle, u32);
    cuEventDestroy_v2(DriverHandle);
    cuEventElapsedTime(*mut f32, DriverHandle, DriverHandle);
    cuEventQuery(DriverHandle);
    cuEventRecord(DriverHandle, DriverHandle);
    cuFuncGetAttribute(*mut c_int, u32, DriverHandle);
    cuFuncGetModule(*mut DriverHandle, DriverHandle);
    cuFuncGetName(*mut *const c_char, DriverHandle);
    cuFuncSetAttribute(DriverHandle, u32, c_int);
    cuGetErrorName(DriverStatus, *mut *const c_char);
    cuGraphClone(*mut DriverHandle, DriverHandle);
    cuGraphDestroy(DriverHandle);
    cuGraphDestroyNode(DriverHandle);
    cuGraphExecDestroy(DriverHandle);
    cuGraphExecGetFlags(DriverHandle, *mut u64);
    cuGraphGetEdges_v2(DriverHandle, *mut DriverHandle, *mut DriverHandle, *mut u64, *mut usize);
    cuGraphGetNodes(DriverHandle, *mut DriverHandle, *mut usize);
    cuGraphInstantiateWithFlags(*mut DriverHandle, DriverHandle, u64);
    cuGraphKernelNodeGetAttribute(DriverHandle, u32, *mut [u64; 8]);
    cuGraphKernelNodeGetParams_v2(DriverHandle, *mut KernelNode);
    cuGraphKernelNodeSetParams_v2(DriverHandle, *const KernelNode);
    cuGraphLaunch(DriverHandle, DriverHandle);
    cuGraphNodeFindInClone(*mut DriverHandle, DriverHandle, DriverHandle);
    cuGraphNodeGetType(DriverHandle, *mut u32);
    cuGraphUpload(DriverHandle, DriverHandle);
    cuInit(u32);
    cuKernelGetFunction(*mut DriverHandle, DriverHandle);
    cuKernelGetLibrary(*mut DriverHandle, DriverHandle);
    cuKernelGetName(*mut *const c_char, DriverHandle);
    cuLaunchCooperativeKernel(DriverHandle, u32, u32, u32, u32, u32, u32, u32, DriverHandle, *const *const u8);
    cuLaunchKernel(DriverHandle, u32, u32, u32, u32, u32, u32, u32, DriverHandle, *const *const u8, *mut c_void);
    cuLibraryGetGlobal(*mut u64, *mut usize, DriverHandle, *const c_char);
    cuLibraryGetKernel(*mut DriverHandle, DriverHandle, *const c_char);
    cuLibraryGetManaged(*mut u64, *mut usize, DriverHandle, *const c_char);
    cuLibraryGetModule(*mut DriverHandle, DriverHandle);
    cuLibraryLoadData(*mut DriverHandle, *const c_char, *const u32, *const usize, u32, *const u32, *const usize, u32);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemcpy(*mut u8, u64, usize);
    cuMemcpyHtoD_v2(u64, *const u8, usize);
    cuModuleGetFunction(*mut DriverHandle, DriverHandle, *const c_char);
    cuModuleGetGlobal_v2(*mut u64, *mut usize, DriverHandle, *const c_char);
    cuModuleLoadData(*mut DriverHandle, *const u8);
    cuStreamIsCapturing(DriverHandle, *mut u32);
    cuStreamQuery(DriverHandle);
});

impl Driver {
    pub fn find() -> Result<Driver, Error> {
        // SAFETY: the signatures are those of `cuda.h`, and the library is never closed.
        unsafe {
            let library =
                ManuallyDrop::new(Library::open(Some("libcuda.so.1"), RTLD_NOW).map_err(|_| Error::NoDriver)?);
            if library.get::<embed::EmbedEntry>(embed::SYMBOL.to_bytes()).is_ok() {
                return Err(Error::Virtual);
            }
            Driver::of(&library).map_err(Error::OldDriver)
        }
    }

    /// Starts the driver, and gives the first GPU that it sees.
    pub fn first_gpu(&self) -> Result<saved::Gpu, Error> {
        const NO_DEVICE: DriverStatus = DriverStatus(100);
        // SAFETY: it takes a number.
        match unsafe { (self.cuInit)(0) } {
            NO_DEVICE => Err(Error::NoDevice),
            status => self.check(status).and_then(|()| self.gpu(0)),
        }
    }

    /// That of the current context.
    pub fn current_gpu(&self) -> Result<saved::Gpu, Error> {
        let mut device = 0;
        // SAFETY: the pointer leads to room for the answer.
        self.check(unsafe { (self.cuCtxGetDevice)(&mut device) })?;
        self.gpu(device)
    }

    fn gpu(&self, device: c_int) -> Result<saved::Gpu, Error> {
        const CAPABILITY: [u32; 2] = [75, 76];
        let mut name = [0u8; 256];
        let mut capability = [0; 2];
        // SAFETY: each pointer leads to room for its answer.
        unsafe {
            self.check((self.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int, device))?;
            for (number, attribute) in capability.iter_mut().zip(CAPABILITY) {
                self.check((self.cuDeviceGetAttribute)(number, attribute, device))?;
            }
        }
        let product = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        Ok(saved::Gpu { product, compute_capability: (capability[0] as u32, capability[1] as u32) })
    }

    /// Whether work that is put in the stream becomes a node of a graph, and does not run.
    pub fn is_recording(&self, stream: DriverHandle) -> bool {
        let mut status = 0;
        // SAFETY: the pointer leads to room for the answer, and the driver checks the handle.
        unsafe { (self.cuStreamIsCapturing)(stream, &mut status) }.ok().is_some() && status != 0
    }

    /// Whether kernels may launch this executable graph.
    pub fn is_for_the_device(&self, executable: DriverHandle) -> bool {
        const DEVICE_LAUNCH: u64 = 4;
        let mut flags = 0;
        // SAFETY: the pointer leads to room for the answer, and the caller has the handle from the driver.
        unsafe { (self.cuGraphExecGetFlags)(executable, &mut flags) };
        flags & DEVICE_LAUNCH != 0
    }

    pub fn heap_bytes(&self) -> u64 {
        let mut bytes = 0;
        // SAFETY: the pointer leads to room for the answer.
        unsafe { (self.cuCtxGetLimit)(&mut bytes, LIMIT_HEAP_BYTES) };
        bytes as u64
    }

    pub fn read(&self, address: u64, size: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; size as usize];
        // SAFETY: the bytes have room for the copy, which is done on return. The driver checks the source.
        self.check(unsafe { (self.cuMemcpy)(bytes.as_mut_ptr(), address, bytes.len()) })?;
        Ok(bytes)
    }

    pub(crate) fn check(&self, status: DriverStatus) -> Result<(), Error> {
        status.ok().ok_or_else(|| {
            let mut name = std::ptr::null();
            // SAFETY: the driver gives a C string that lasts, or none.
            let name = unsafe { (self.cuGetErrorName)(status, &mut name).ok().map(|()| CStr::from_ptr(name)) };
            Error::Failed(
                name.map_or_else(|| format!("error {}", status.0), |name| name.to_string_lossy().into_owned()),
            )
        })
    }
}
