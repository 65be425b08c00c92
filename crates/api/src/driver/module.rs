//! Modules and libraries, which are the same thing here, as are functions and kernels.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use gpu::{Call, Code, PtxSource, Result};

use super::text::judged;
use crate::abi::{Address, In, Out};
use crate::context::Context;
use crate::entry::calls;
use crate::image;
use crate::registry::{DeviceCode, RegisteredKernel};

const LAZY_LOADING: u32 = 2;
/// The options that give a log's buffer. The next gives its size.
const INFORMATION_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;

/// Options for the driver's compiler. None changes a result here, but some ask for its logs.
#[derive(Clone, Copy)]
pub struct JitOptions {
    pub count: u32,
    pub keys: In<u32>,
    pub values: Out<Address>,
}

/// The buffer that a program gave for errors, and its size.
pub type ErrorLog = Option<(Out<c_char>, usize)>;

impl JitOptions {
    fn value(self, key: u32) -> Option<In<Address>> {
        let index = (0..self.count as usize).find(|index| self.keys.get_at(*index).ok() == Some(key))?;
        Some(self.values.readable().skip(index))
    }

    /// Leaves the logs empty.
    pub fn open_logs(self) -> Result<ErrorLog> {
        self.keys.list(self.count as usize)?;
        let log = |key| {
            let buffer = self.value(key)?.cast::<Out<c_char>>().get().ok()?;
            let size = self.value(key + 1)?.get().ok()? as u32 as usize;
            buffer.set_text("", size).ok().map(|()| (buffer, size))
        };
        log(INFORMATION_LOG);
        Ok(log(ERROR_LOG))
    }

    /// Logs the error of `action`, and leaves the length of the text where the size of its buffer was.
    fn logging<T>(self, action: impl FnOnce() -> Result<T>) -> Result<T> {
        let log = self.open_logs()?;
        let outcome = logged(log, action());
        if let Some(((buffer, _), size)) = log.zip(self.value(ERROR_LOG + 1)).filter(|_| outcome.is_err()) {
            size.writable().set(buffer.readable().c_str()?.count_bytes() as Address)?;
        }
        outcome
    }
}

pub fn logged<T>(log: ErrorLog, outcome: Result<T>) -> Result<T> {
    if let (Some((buffer, size)), Err(error)) = (log, &outcome) {
        buffer.set_text(&error.to_string(), size)?;
    }
    outcome
}

pub fn read_file(call: &Call, path: In<c_char>) -> Result<Vec<PtxSource>> {
    let path = path.path()?;
    let unreadable = |error| Code::FileNotFound.because(format!("cannot read {}: {error}", path.display()));
    read_bytes(call, &std::fs::read(path).map_err(unreadable)?)
}

pub fn read_bytes(call: &Call, bytes: &[u8]) -> Result<Vec<PtxSource>> {
    judged(call, bytes, image::sources_in(call, bytes)?)
}

fn read_image(call: &Call, code: In<u8>) -> Result<Vec<PtxSource>> {
    judged(call, code.cast().c_str()?.to_bytes(), image::sources(call, code)?)
}

fn load(call: &Call, out: Out<Address>, sources: Result<Vec<PtxSource>>) -> Result<()> {
    out.set_with(|| Ok(DeviceCode::adopt(Ok(call.load(sources?)?))))
}

/// A GPU compiles a library when it is first used, and only then finds fault with its PTX.
fn load_lazily(call: &Call, out: Out<Address>, options: JitOptions, sources: Result<Vec<PtxSource>>) -> Result<()> {
    out.set_with(|| match options.logging(|| call.load(sources?)) {
        Err(error) if !matches!(error.code, Code::InvalidPtx | Code::UnsupportedPtxVersion) => Err(error),
        module => Ok(DeviceCode::adopt(module)),
    })
}

fn functions(call: &Call, module: Address) -> Result<Vec<Address>> {
    let binary = DeviceCode::find(module)?;
    let names =
        binary.module(call)?.program().kernels().iter().map(|kernel| CString::new(&*kernel.name).unwrap_or_default());
    names.map(|name| binary.function(call, &name)).collect()
}

calls! {
    fn cuModuleLoad(call, out: Out<Address>, path: In<c_char>) {
        Context::current().and_then(|_| load(call, out, read_file(call, path)))
    }

    fn cuModuleLoadData | cuModuleLoadFatBinary (call, out: Out<Address>, code: In<u8>) {
        Context::current().and_then(|_| load(call, out, read_image(call, code)))
    }

    fn cuModuleLoadDataEx(call, out: Out<Address>, code: In<u8>, count: u32, keys: In<u32>, values: Out<Address>) {
        Context::current()?;
        JitOptions { count, keys, values }.logging(|| load(call, out, read_image(call, code)))
    }

    fn cuLibraryLoadData | cudaLibraryLoadData (
        call, out: Out<Address>, code: In<u8>, keys: In<u32>, values: Out<Address>, count: u32,
    ) {
        load_lazily(call, out, JitOptions { count, keys, values }, read_image(call, code))
    }

    fn cuLibraryLoadFromFile | cudaLibraryLoadFromFile (
        call, out: Out<Address>, path: In<c_char>, keys: In<u32>, values: Out<Address>, count: u32,
    ) {
        load_lazily(call, out, JitOptions { count, keys, values }, read_file(call, path))
    }

    fn cuModuleUnload | cuLibraryUnload | cudaLibraryUnload (call, module: Address) {
        let binary = DeviceCode::find(module)?;
        binary.unregister();
        binary.module(call).map_or(Ok(()), |module| call.unload(module))
    }

    fn cuModuleGetFunction | cuLibraryGetKernel | cudaLibraryGetKernel (
        call, out: Out<Address>, module: Address, name: In<c_char>,
    ) {
        out.set(DeviceCode::find(module)?.function(call, name.c_str()?)?)
    }

    fn cuModuleGetFunctionCount | cuLibraryGetKernelCount | cudaLibraryGetKernelCount (
        call, out: Out<u32>, module: Address,
    ) {
        out.set(DeviceCode::find(module)?.module(call)?.program().kernels().len() as u32)
    }

    fn cuModuleEnumerateFunctions | cuLibraryEnumerateKernels | cudaLibraryEnumerateKernels (
        call, out: Out<Address>, count: u32, module: Address,
    ) {
        let mut wanted = functions(call, module)?.into_iter().take(count as usize).enumerate();
        wanted.try_for_each(|(index, function)| out.set_at(index, function))
    }

    fn cuModuleGetGlobal_v2 | cuLibraryGetGlobal | cuLibraryGetManaged | cudaLibraryGetGlobal | cudaLibraryGetManaged (
        call, address: Out<Address>, size: Out<u64>, module: Address, name: In<c_char>,
    ) {
        let variable = call.variable(DeviceCode::find(module)?.module(call)?, &name.text()?)?;
        address.offer(variable.address);
        size.offer(variable.size);
        Ok(())
    }

    fn cuModuleGetLoadingMode(_, out: Out<u32>) {
        out.set(LAZY_LOADING)
    }

    fn cuLibraryGetModule(_, out: Out<Address>, library: Address) {
        DeviceCode::find(library).and_then(|_| out.set(library))
    }

    fn cuFuncGetModule | cuKernelGetLibrary (_, out: Out<Address>, function: Address) {
        out.set(Arc::as_ptr(&RegisteredKernel::find(function)?.binary) as Address)
    }
}
