//! Saves a launch of the virtual GPU, just before it runs.

use report::Gap;
use saved::{ReachedBuffers, SavedBuffer, SavedMemory, TooLarge};

use super::LaunchKeeper;
use crate::sync::{lock, read};
use crate::{Allocation, Language, MemoryKind, Running};

impl Running<'_> {
    /// What is left out here is still checked, so it gets a notice and is no gap.
    pub(crate) fn save(&self, keeper: &LaunchKeeper) {
        let kernel = &self.launch.kernel;
        let symbol = &kernel.signature().name;
        if self.operation.parent.is_some() || keeper.refusal(symbol, kernel.name()).is_some() {
            return;
        }
        keeper.count(symbol);
        let reason = match self.reachable_buffers(keeper.most_bytes) {
            _ if super::replay::uses_textures(self.plain().ir()) => Gap::UnreplayableKernel,
            Ok(reached) => {
                keeper.keep(&self.as_saved(reached));
                return;
            }
            Err(TooLarge) => Gap::LargeLaunch,
        };
        self.shared.recorder.notice(format!("`{}` was not saved: {}", kernel.name(), reason.message()));
    }

    fn as_saved(&self, ReachedBuffers { buffers, left_out }: ReachedBuffers) -> saved::Launch {
        let launch = self.launch;
        let model = self.model();
        saved::Launch {
            gpu: saved::Gpu { product: model.product.clone(), compute_capability: model.compute_capability },
            kernel: launch.kernel.signature().name.to_string(),
            sources: launch.kernel.module().sources(),
            is_triton: launch.language() != Language::Cuda,
            shape: saved::SavedShape {
                grid: launch.asked.grid,
                block: launch.asked.block,
                cluster: launch.cluster.unwrap_or_default(),
                dynamic_shared_bytes: launch.shape.dynamic_shared_bytes as u32,
                cooperative: launch.shape.cooperative,
            },
            launched_at: self.operation.task.site.location(),
            heap_bytes: lock(&self.shared.devices[launch.device].contexts).greatest(|limits| limits.heap_bytes),
            parameters: launch.parameters.clone(),
            buffers,
            left_out,
            tensor_maps: Vec::new(),
            outcome: None,
        }
    }

    fn reachable_buffers(&self, most_bytes: u64) -> Result<ReachedBuffers, TooLarge> {
        let memory = read(&self.shared.memory);
        let describe = |(allocation, is_live): (&Allocation, bool)| {
            let buffer = SavedBuffer::new(allocation.address, allocation.size, self.memory_of(allocation)?);
            let rows = allocation.rows.map(|rows| saved::SavedRows { width: rows.width, pitch: rows.pitch });
            Some(SavedBuffer { rows, is_freed: !is_live, ..buffer })
        };
        let all = memory.known().filter_map(describe).collect();
        let contents = |buffer: &SavedBuffer| {
            let backed = memory.at(buffer.address)?.backed()?;
            // SAFETY: the storage is held, and has at least `size` bytes.
            let bytes = unsafe { std::slice::from_raw_parts(backed.pointer(buffer.address), buffer.size as usize) };
            Some((bytes.to_vec(), Vec::new()))
        };
        let mut reached = saved::reachable(all, saved::words(&self.launch.parameters), most_bytes, contents)?;
        let sites: Vec<_> =
            reached.buffers.iter().map(|buffer| Some(memory.at(buffer.address)?.allocation.site.clone())).collect();
        drop(memory);
        for (buffer, site) in reached.buffers.iter_mut().zip(sites) {
            buffer.allocated_at = site.and_then(|site| site.location());
            // A variable that was put anywhere might take the place of one that must not be.
            buffer.is_pointed_at = true;
        }
        Ok(reached)
    }

    /// None for what no pointer of the kernel's leads to.
    fn memory_of(&self, allocation: &Allocation) -> Option<SavedMemory> {
        let mut variables =
            self.launch.kernel.module().program().globals().iter().zip(self.launch.variable_addresses());
        if allocation.kind.is_variable()
            && let Some((variable, _)) = variables.find(|(_, address)| **address == allocation.address)
        {
            return Some(SavedMemory::Variable(variable.name.to_string()));
        }
        match allocation.kind {
            MemoryKind::Physical | MemoryKind::Array | MemoryKind::Internal => None,
            MemoryKind::Heap => Some(SavedMemory::Heap),
            kind if kind.is_managed() => Some(SavedMemory::Managed),
            kind if kind.is_host() => Some(SavedMemory::Pinned),
            _ => Some(SavedMemory::Device),
        }
    }
}
