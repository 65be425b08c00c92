//! A kernel's launch of another: the compiler asks for a buffer, stores the arguments there, and launches the buffer.

use std::sync::Arc;

use engine::RuntimeReply;
use ir::Space;
use report::Mode;

use super::calls::Caller;
use crate::wording::nested::{RAISE_THE_LIMIT, many_pending, private_argument};
use crate::{CallKind, Code, Error, Kernel, Launch, LaunchShape, Result, Work};

impl Caller<'_> {
    pub fn plain_buffer(&mut self) -> Result<RuntimeReply> {
        let _alignment = self.arguments.scalar();
        let bytes = self.arguments.scalar();
        Ok(RuntimeReply::of(&[self.runtime.buffers.open(&self.call, bytes, None)?]))
    }

    pub fn buffer_for_launch(&mut self) -> Result<RuntimeReply> {
        let pointer = self.arguments.scalar();
        let shape = self.shape();
        let bytes = self.kernel_at(pointer)?.signature().parameter_bytes;
        Ok(RuntimeReply::of(&[self.runtime.buffers.open(&self.call, bytes.into(), Some((pointer, shape)))?]))
    }

    pub fn launch_as_planned(&mut self) -> Result<RuntimeReply> {
        let buffer = self.runtime.buffers.close(self.arguments.scalar())?;
        let planned = buffer.launch.ok_or_else(|| Error::invalid("the buffer is not from `cudaGetParameterBufferV2`"));
        let (pointer, shape) = planned?;
        self.launch(pointer, shape, self.runtime.buffers.contents(&buffer))
    }

    /// A kernel without parameters needs no buffer.
    pub fn launch_as_told(&mut self) -> Result<RuntimeReply> {
        let pointer = self.arguments.scalar();
        let address = self.arguments.scalar();
        let shape = self.shape();
        let buffer = (address != 0).then(|| self.runtime.buffers.close(address)).transpose()?;
        self.launch(pointer, shape, buffer.map(|buffer| self.runtime.buffers.contents(&buffer)).unwrap_or_default())
    }

    fn shape(&mut self) -> LaunchShape {
        let grid = self.arguments.dim();
        let block = self.arguments.dim();
        LaunchShape { dynamic_shared_bytes: self.arguments.scalar(), ..LaunchShape::new(grid, block) }
    }

    pub fn kernel_at(&self, pointer: u64) -> Result<Arc<Kernel>> {
        self.call.kernel_at(self.running.launch.kernel.module(), pointer).ok_or_else(|| {
            Code::InvalidDeviceFunction
                .because(format!("{pointer:#x} is not the address of a kernel"))
                .help("take the kernel's address in device code: the host's address for it means nothing there")
        })
    }

    fn launch(&mut self, pointer: u64, shape: LaunchShape, mut parameters: Vec<u8>) -> Result<RuntimeReply> {
        let kernel = self.kernel_at(pointer)?;
        self.launched = Some(kernel.name().to_owned());
        let signature = kernel.signature();
        let needed = signature.parameters.last().map_or(0, |last| last.end as usize);
        crate::require(parameters.len() >= needed, "the buffer is smaller than the kernel's parameters")?;
        parameters.resize(signature.parameter_bytes as usize, 0);
        let launch = self.call.plan_launch(&kernel, shape, parameters).map_err(|error| match error.code {
            Code::InvalidValue => Error { code: Code::InvalidConfiguration, ..error },
            _ => error,
        })?;
        if self.call.shared.settings.mode == Mode::Check && self.passes_private_memory(&launch) {
            return Ok(RuntimeReply::default());
        }
        self.enqueue(Work::Launch(launch))
    }

    /// Reports a pointer that means something else in the child. All that the child would find follows from that.
    fn passes_private_memory(&self, launch: &Launch) -> bool {
        let Some((position, space)) = private_pointer(launch) else { return false };
        let finding = private_argument(self.running, &self.call.site(), launch, position, space);
        self.call.shared.recorder.finding(finding);
        self.call.shared.observe(|observer| observer.failed(CallKind::Launch, &Code::InvalidValue.into()));
        true
    }

    /// A GPU has room for only so many launches that have not ended. Those of this grid's tail stream cannot have, nor
    /// those that it is nested in. Others may or may not, so `check` warns of them.
    pub fn keep_to_pending_limit(&self) -> Result<()> {
        const WHAT: &str = "pending launches";
        let limit = self.call.pending_launch_limit();
        let children = &self.runtime.children;
        let certain = self.running.operation.depth() + children.count_in_tail() as u64 + 1;
        if certain > limit {
            return Err(Error::limit(Code::LaunchPendingCountExceeded, WHAT, certain, limit).help(RAISE_THE_LIMIT));
        }
        if children.count() as u64 == limit && self.call.shared.settings.mode == Mode::Check {
            self.call.shared.recorder.finding(many_pending(self.running, &self.call.site(), limit));
        }
        Ok(())
    }
}

/// The first parameter with a pointer into shared, local or parameter memory, which may be a member of a structure.
fn private_pointer(launch: &Launch) -> Option<(usize, Space)> {
    let signature = launch.kernel.signature();
    let program = launch.kernel.module().program();
    let space_of = |word: &[u8; 8]| {
        let pointer = u64::from_le_bytes(*word);
        Space::of_window(pointer).filter(|_| ir::cluster::offset_of(pointer as u32) < hardware::MAX_LOCAL_PER_THREAD)
    };
    let places = signature.parameters.iter().enumerate();
    places.filter(|(position, _)| program.may_hold_pointers(signature, *position)).find_map(|(position, place)| {
        let (words, _) = launch.parameters[place.start as usize..place.end as usize].as_chunks();
        Some((position, words.iter().find_map(space_of)?))
    })
}
