//! Runs a saved launch on a platform that has done nothing else, with each buffer at the address that it had.

use std::sync::Arc;

use ir::Op;
use report::{Finding, Gap};
use saved::{SavedBuffer, SavedMemory};

use crate::memory::Backed;
use crate::sync::read;
use crate::{ALIGNMENT, Call, ClusterRequest, Error, Kernel, Language, LaunchTensors, MemoryKind, Module};
use crate::{AllocationRequest, HostSite, LaunchShape, PtxSource, Result, StreamId};

/// What a replay has to say, beside what the observer has recorded.
#[derive(Debug, Default)]
pub struct Replayed {
    pub gap: Option<Gap>,
    /// Only if the launch has a GPU's results.
    pub mismatch: Option<Finding>,
}

pub(super) fn operations(code: &ir::Kernel) -> impl Iterator<Item = &ir::Instruction> {
    code.functions.iter().flat_map(ir::Function::instructions)
}

/// A saved launch has neither their handles nor their texels.
pub(super) fn uses_textures(code: &ir::Kernel) -> bool {
    operations(code).any(|instruction| matches!(instruction.op, Op::Texture(_)))
}

impl Call<'_> {
    /// Its tensor maps must be in this GPU's layout by now.
    pub fn replay(&self, launch: &saved::Launch) -> Result<Replayed> {
        let source =
            |it: &saved::SavedSource| PtxSource { ptx: it.ptx.clone(), build_options: it.build_options.clone() };
        let module = self.load(launch.sources.iter().map(source).collect())?;
        let kernel = self.kernel(&module, &launch.kernel)?;
        let code = self.shared.plain(&kernel).ir();
        // A real GPU's pointers to functions are addresses of its machine code.
        let calls_by_pointer = operations(code).any(|instruction| instruction.op == Op::CallIndirect);
        if uses_textures(code) || (calls_by_pointer && launch.outcome.is_some()) {
            return Ok(Replayed { gap: Some(Gap::UnreplayableKernel), ..Replayed::default() });
        }
        let buffers = self.restore(&module, launch)?;
        let planned = self.plan_replay(&kernel, launch)?;
        let is_partial = planned.blocks_to_run(self.shared.settings.blocks) < planned.shape.blocks();
        self.enqueue(StreamId::DEFAULT, crate::Work::Launch(planned))?;
        // A fault has been recorded as a finding, and leaves results that can still be compared.
        _ = self.synchronize();
        let mut replayed = Replayed::default();
        // The blocks that were left out would have added to the same sums.
        let has_atomics =
            operations(code).any(|it| matches!(it.op, Op::Atomic(_, access) if access.space != ir::Space::Shared));
        if launch.has_results() && !(is_partial && has_atomics) {
            replayed.mismatch = super::compare::first_mismatch(&kernel, launch, &buffers, is_partial);
        }
        if is_partial {
            replayed.gap = Some(Gap::BlockLimit);
        }
        if replayed.mismatch.is_some() && super::compare::depends_on_timing(code) {
            replayed.mismatch = None;
            replayed.gap = Some(Gap::UnrepeatableLaunch);
        }
        // Else they would count as leaks.
        let live: Vec<_> = read(&self.shared.memory).live().cloned().collect();
        live.iter().for_each(|allocation| self.shared.release(allocation, &HostSite::default()));
        Ok(replayed)
    }

    fn plan_replay(&self, kernel: &Arc<Kernel>, launch: &saved::Launch) -> Result<Arc<crate::Launch>> {
        let saved::SavedShape { grid, block, cluster, dynamic_shared_bytes, cooperative } = launch.shape;
        // Whatever the launch had to opt in to, it has.
        if dynamic_shared_bytes > self.max_dynamic_shared_bytes(kernel) {
            self.set_max_dynamic_shared_bytes(kernel, dynamic_shared_bytes)?;
        }
        let cluster = ClusterRequest { size: cluster, allows_non_portable: Some(true), ..ClusterRequest::default() };
        let shape =
            LaunchShape { grid, block, cluster, dynamic_shared_bytes: dynamic_shared_bytes.into(), cooperative };
        let triton = || Box::new(LaunchTensors { language: Language::Triton, tensors: Vec::new() });
        self.plan_launch_on(launch.is_triton.then(triton), kernel, shape, launch.parameters.clone())
    }

    /// Gives the memory of each of the launch's buffers.
    fn restore(&self, module: &Module, launch: &saved::Launch) -> Result<Vec<Backed>> {
        self.options(|options| options.limits.heap_bytes = launch.heap_bytes);
        let mut restored = Vec::new();
        for (position, buffer) in launch.buffers.iter().enumerate() {
            let next = launch.buffers.get(position + 1).map_or(u64::MAX, |next| next.address);
            restored.push(self.restore_buffer(module, buffer, next)?);
        }
        let fill = |(buffer, backed): (&SavedBuffer, Option<Backed>)| {
            let backed = backed.map_or_else(|| self.saved_variable(module, buffer), Ok)?;
            // SAFETY: no kernel has run yet, and the storage has `size` bytes, which is no less than the contents.
            unsafe { backed.storage.bytes().copy_from_nonoverlapping(buffer.before.as_ptr(), buffer.before.len()) };
            Ok(backed)
        };
        launch.buffers.iter().zip(restored).map(fill).collect()
    }

    /// None for a variable, which is placed with the rest of its module's. The next buffer starts at `next`.
    fn restore_buffer(&self, module: &Module, buffer: &SavedBuffer, next: u64) -> Result<Option<Backed>> {
        let kind = match &buffer.memory {
            SavedMemory::Device => MemoryKind::Device,
            SavedMemory::Managed => MemoryKind::Managed,
            SavedMemory::Pinned => MemoryKind::Pinned,
            SavedMemory::Heap => MemoryKind::Heap,
            SavedMemory::Variable(name) => {
                // A GPU packs its variables, and the others are better checked apart.
                if buffer.is_pointed_at {
                    module.pin_variable(name, buffer.address..buffer.end());
                }
                return Ok(None);
            }
        };
        let end = buffer.end().checked_next_multiple_of(ALIGNMENT).map_or(next, |end| end.min(next));
        let rows = buffer.rows.filter(|rows| (1..=rows.pitch).contains(&rows.width));
        let rows = rows.map(|saved::SavedRows { width, pitch }| crate::PitchedRows {
            width,
            pitch,
            count: buffer.size / pitch,
        });
        let request = AllocationRequest {
            rows,
            restores: Some(buffer.address..end),
            ..AllocationRequest::new(kind, buffer.size)
        };
        let site = buffer.allocated_at.clone().map(HostSite::at).unwrap_or_default();
        let backed = self.shared.allocate(request, self.device, site)?;
        if buffer.is_freed {
            self.shared.release(&backed.allocation, &HostSite::default());
        }
        Ok(Some(backed))
    }

    fn saved_variable(&self, module: &Module, buffer: &SavedBuffer) -> Result<Backed> {
        let unlike = || Error::invalid("a saved variable is not as the PTX declares it");
        let SavedMemory::Variable(name) = &buffer.memory else { return Err(unlike()) };
        let variable = self.variable(module, name)?;
        let backed = read(&self.shared.memory).at(variable.address).and_then(|entry| entry.backed());
        backed.filter(|_| variable.size == buffer.size).ok_or_else(unlike)
    }
}
