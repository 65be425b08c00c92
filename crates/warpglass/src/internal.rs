//! What the command needs of the library beyond its public face. No part of this is stable.

use std::path::Path;
use std::time::SystemTime;

use embed::requests::{Allocate, Replay};
use embed::{Memory, Replayed};
use report::{Mode, Policy, Settings};

pub use crate::carried::unpack;
pub use crate::device::mark_failed;
pub use crate::number::cpp_name;
pub use crate::peaks::peaks;
pub use crate::records::RecordFile;
pub use crate::signature::{scalar_pointee, split_list};
pub use crate::source::CompiledPtx;
use crate::{Argument, Buffer, Device, Error, Kernel, Module, Result, Source};

/// Compiles before any device is open, so that its timeout does not count the compiler's time.
pub fn compile(
    source: &Source,
    mode: Mode,
    gpu: &hardware::DeviceModel,
    progress: &dyn toolkit::Progress,
) -> Result<CompiledPtx> {
    source.compile(mode, gpu, progress)
}

/// A device that appends to the record file of the settings, and names no line of its caller. What its kernels print
/// is written at once, or if it `is_silent` never.
pub fn open(mut settings: Settings, is_silent: bool) -> Result<Device> {
    settings.deadline = settings.timeout.and_then(|timeout| SystemTime::now().checked_add(timeout));
    Device::open_for(settings, Policy::default(), is_silent)
}

pub fn build_options(code: &CompiledPtx) -> &str {
    &code.build_options
}

/// The parameter space that a launch with these arguments would get.
pub fn parameters(kernel: &Kernel, arguments: &[&dyn Argument]) -> Result<Vec<u8>> {
    kernel.parameter_space(arguments)
}

pub fn parameter_offsets(kernel: &Kernel) -> Vec<usize> {
    kernel.signature().parameters.iter().map(|parameter| parameter.offset).collect()
}

/// The name in the PTX.
pub fn variable_symbol(module: &Module, name: &str) -> Result<String> {
    module.variable_symbol(name)
}

/// Replays a saved launch on a device of its own, whose records are whole on return. The settings' deadline holds.
pub fn replay(settings: Settings, path: &Path, is_silent: bool) -> Result<Replayed> {
    let device = Device::open_for(settings, Policy::default(), is_silent)?;
    match device.ask(Replay { path: path.to_owned() }) {
        Err(Error::Failed(_) | Error::Stopped(_)) => Ok(Replayed::default()),
        replayed => replayed,
    }
}

pub fn load(device: &Device, code: CompiledPtx) -> Result<Module<'_>> {
    device.load(code)
}

/// Unset device memory that findings call by this name.
pub fn named_buffer<'d>(device: &'d Device, name: &str, bytes: usize) -> Result<Buffer<'d, u8>> {
    let request = Allocate { memory: Memory::Device, bytes: bytes as u64, name: Some(name.to_owned()) };
    Buffer::new(device, device.ask(request)?, true)
}
