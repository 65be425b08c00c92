//! What a kernel can ask about errors, the device and other kernels.

use std::ffi::CStr;

use engine::RuntimeReply;

use super::calls::{Caller, giving};
use crate::sync::lock;
use crate::{AllocationRequest, Attribute, Code, HostSite, MemoryKind, Result, require};

impl Caller<'_> {
    /// Each text is put in the device's memory once.
    pub fn error_text(&mut self, success: &'static CStr, of: fn(Code) -> &'static CStr) -> Result<RuntimeReply> {
        let text = match self.arguments.scalar() as i32 {
            0 => success,
            number => Code::from_number(number).map_or(c"unrecognized error code", of),
        };
        let mut texts = lock(&self.call.shared.devices[self.call.device].texts);
        if let Some(&address) = texts.get(text) {
            return Ok(RuntimeReply::of(&[address]));
        }
        let bytes = text.to_bytes_with_nul();
        let request = AllocationRequest::new(MemoryKind::Internal, bytes.len() as u64);
        let backed = self.call.shared.allocate(request, self.call.device, HostSite::default())?;
        // SAFETY: the storage is new, so nobody else uses it, and has room for the text.
        unsafe { backed.storage.bytes().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        texts.insert(text, backed.allocation.address);
        Ok(RuntimeReply::of(&[backed.allocation.address]))
    }

    pub fn attribute(&mut self) -> Result<RuntimeReply> {
        let attribute = Attribute::from_number(self.arguments.scalar() as i32)?;
        let device = self.call.on(self.arguments.scalar() as i32 as usize)?;
        Ok(giving(attribute.of(&device) as u32))
    }

    pub fn kernel_attributes(&mut self) -> Result<RuntimeReply> {
        let pointer = self.arguments.scalar();
        let kernel = self.kernel_at(pointer)?;
        Ok(RuntimeReply::of(&[
            0,
            self.call.static_shared_bytes(&kernel).into(),
            kernel.module().constant_bytes(),
            kernel.resources().map_or(0, |resources| resources.stack_bytes.into()),
            self.call.max_threads(&kernel).into(),
            self.call.registers(&kernel).into(),
            kernel.ptx().architecture.into(),
            self.call.model().sm_version().into(),
        ]))
    }

    pub fn occupancy(&mut self) -> Result<RuntimeReply> {
        let pointer = self.arguments.scalar();
        let threads = self.arguments.scalar() as i32;
        let shared_bytes = self.arguments.scalar();
        require(threads > 0, "the block size is not positive")?;
        Ok(giving(self.call.blocks_per_sm(&*self.kernel_at(pointer)?, threads as u32, shared_bytes)))
    }
}
