//! The words for one launch: its lines, its threads and the objects that it touches.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use engine::{Dim, Thread};
use gpu::{Allocation, Language, Running};
use ir::{IndexVec, SharedId, SharedLayout, SiteId, Space};
use report::text::dimensions;
pub use report::variable_name;
use report::{Action, AddressEvidence, Evidence, Gap, Location, ObjectKind, Unchecked, Witness};

use crate::pools::{PoolLayout, PoolRegion};
use crate::tensors::{self, Passed};

/// For each access, the offset of the kernel's argument that its address was formed from, where the code shows it.
pub type ArgumentsBySite = IndexVec<SiteId, Option<u32>>;

/// All that a finding about a launch needs. Nothing is worded until it is asked for.
pub struct Scene<'a> {
    pub code: &'a ir::Kernel,
    pub shared: SharedLayout,
    /// The program's own, if it had any when it asked for the launch.
    pub pools: Option<Arc<PoolLayout>>,
    /// Empty unless the launch comes from PyTorch.
    pub tensors: Vec<Passed<'a>>,
    /// Known only if there are tensors.
    pub arguments: Option<Arc<ArgumentsBySite>>,
    /// See [`report::Settings::strict`].
    pub is_strict: bool,
    grid: Dim,
    block: Dim,
    running: Option<&'a Running<'a>>,
}

/// What an address points into.
#[derive(Clone, Debug)]
pub struct PointedObject {
    /// The variable, or the kernel's parameter that points into the allocation.
    pub name: Option<String>,
    /// From the start of the object.
    pub offset: i64,
    /// None in shared memory.
    pub allocation: Option<Arc<Allocation>>,
}

impl<'a> Scene<'a> {
    pub fn of(running: &'a Running<'a>, code: &'a ir::Kernel, pools: Option<Arc<PoolLayout>>) -> Scene<'a> {
        let gpu::LaunchShape { grid, block, .. } = running.launch.shape;
        let tensors = tensors::of_launch(running.launch);
        Scene {
            code,
            shared: running.shared_layout(),
            pools,
            tensors,
            arguments: None,
            is_strict: false,
            grid,
            block,
            running: Some(running),
        }
    }

    /// For a launch on the bare engine, which knows no allocation and no host line.
    #[cfg(test)]
    pub fn detached(code: &'a ir::Kernel, grid: Dim, block: Dim, shared: SharedLayout) -> Scene<'a> {
        Scene {
            code,
            shared,
            pools: None,
            tensors: Vec::new(),
            arguments: None,
            is_strict: false,
            grid,
            block,
            running: None,
        }
    }

    /// The user's line for a site; pass [`engine::At::user_site`].
    pub fn location(&self, site: SiteId) -> Option<Location> {
        gpu::device_location(&self.code.sites, site)
    }

    pub fn labelled(&self, site: SiteId, label: impl Into<String>) -> Option<Location> {
        self.location(site).map(|location| location.labelled(label))
    }

    /// "thread (3,0,0) of block (0,0,0)"
    pub fn thread(&self, thread: Thread) -> String {
        format!("thread {} of {}", self.thread_index(thread.thread), self.block(thread.block))
    }

    /// "(3,0,0)"
    pub fn thread_index(&self, thread: u32) -> String {
        dimensions(engine::coordinates(thread.into(), self.block))
    }

    /// "block (0,0,0)"
    pub fn block(&self, block: u64) -> String {
        format!("block {}", dimensions(engine::coordinates(block, self.grid)))
    }

    pub fn witness(&self, thread: Thread) -> Witness {
        Witness { thread: Some(engine::coordinates(thread.thread.into(), self.block)), ..self.witness_in(thread.block) }
    }

    /// Some thread of this block.
    pub fn witness_in(&self, block: u64) -> Witness {
        Witness { block: engine::coordinates(block, self.grid), thread: None }
    }

    pub fn kernel_name(&self) -> String {
        self.running.map_or_else(|| report::kernel_name(&self.code.name), |it| it.launch.kernel.name().to_owned())
    }

    /// Of something that a thread of this kernel does.
    pub fn evidence(&self, action: Action, thread: Thread) -> Evidence {
        Evidence::of(action).in_kernel(self.kernel_name()).by(self.witness(thread))
    }

    pub fn unchecked(&self, reason: Gap) -> Unchecked {
        let launched_at = self.running.and_then(|running| running.operation.task.site.labelled("launched here"));
        Unchecked::new(reason).in_kernel(self.kernel_name()).at(launched_at)
    }

    /// An address in shared, global or constant memory, with the nearest object.
    pub fn spot(&self, space: Space, address: u64) -> AddressEvidence {
        let Some(PointedObject { name, offset, allocation }) = self.target(space, address) else {
            return AddressEvidence::stray(address);
        };
        let spot = match (allocation, self.region_at(address)) {
            (None, _) => {
                let size = self.nearest_shared(address as u32).map_or(0, |id| self.shared.variables[id].len());
                AddressEvidence::inside(ObjectKind::Shared, size as u64, offset, address)
            }
            (Some(_), Some(region)) => region.spot(address),
            (Some(allocation), None) => allocation.spot(address),
        };
        spot.named(name)
    }

    /// None on the bare engine.
    pub fn running(&self) -> Option<&'a Running<'a>> {
        self.running
    }

    /// For [`report::Finding::context`]: "kernel sum<<<(4,1,1), (256,1,1)>>>, launched at sum.cu:31".
    pub fn context(&self) -> report::FindingContext {
        self.running.map_or_else(|| format!("kernel {}", self.kernel_name()).into(), Running::placed_context)
    }

    /// The nearest object to an offset in shared memory, or to an address in global or constant memory.
    pub fn target(&self, space: Space, address: u64) -> Option<PointedObject> {
        if space == Space::Shared {
            let id = self.nearest_shared(address as u32)?;
            let offset = offset_in_block(address as u32) - i64::from(self.shared.variables[id].start);
            return Some(PointedObject {
                name: Some(variable_name(&self.code.shared[id].name)),
                offset,
                allocation: None,
            });
        }
        let (allocation, _) = self.running?.nearest(address)?;
        let (name, start) = match self.region_at(address) {
            Some(region) => (self.name_of_region(region), region.addresses.start),
            None => (self.name_of(&allocation), allocation.address),
        };
        Some(PointedObject { name, offset: address.wrapping_sub(start) as i64, allocation: Some(allocation) })
    }

    /// The position among the tensors of the one whose pointer this access was formed from.
    pub fn source_of(&self, site: SiteId) -> Option<usize> {
        let place = (*self.arguments.as_ref()?.get(site)?)?;
        self.tensors.iter().position(|tensor| tensor.place == Some(place))
    }

    /// The tensor in this storage that an access was meant for.
    pub fn tensor_at(&self, site: SiteId, storage: &Allocation, address: u64) -> Option<&Passed<'a>> {
        let source = self.source_of(site).map(|position| &self.tensors[position]);
        source.filter(|tensor| tensor.is_in(storage)).or_else(|| tensors::nearest(&self.tensors, storage, address))
    }

    pub fn language(&self) -> Language {
        self.running.map_or(Language::Cuda, |running| running.launch.language())
    }

    pub fn region_at(&self, address: u64) -> Option<&PoolRegion> {
        self.pools.as_ref()?.region_at(address)
    }

    pub fn name_of_region(&self, region: &PoolRegion) -> Option<String> {
        region.name.as_deref().map(str::to_owned).or_else(|| self.parameter_into(region.addresses.clone()))
    }

    pub fn nearest_shared(&self, address: u32) -> Option<SharedId> {
        let offset = offset_in_block(address);
        let distance =
            |range: &Range<u32>| (i64::from(range.start) - offset).max(offset + 1 - i64::from(range.end)).max(0);
        self.shared.variables.iter_enumerated().min_by_key(|(_, range)| distance(range)).map(|(id, _)| id)
    }

    /// A variable's name, or that of the first of the kernel's parameters that points into the allocation.
    pub fn name_of(&self, allocation: &Allocation) -> Option<String> {
        if let Some(name) = &allocation.name {
            return Some(variable_name(name));
        }
        self.parameter_into(allocation.range())
    }

    fn parameter_into(&self, addresses: Range<u64>) -> Option<String> {
        let launch = self.running?.launch;
        let signature = launch.kernel.signature();
        let position = signature.parameters.iter().position(|place| {
            let bytes = launch.parameters.get(place.start as usize..place.end as usize);
            let pointer = bytes.and_then(|bytes| bytes.try_into().ok()).map(u64::from_le_bytes);
            pointer.is_some_and(|pointer| addresses.contains(&pointer))
        })?;
        let entry = self.code.functions[ir::Kernel::ENTRY].instructions().next()?;
        // What a library calls its parameters tells the user nothing.
        self.code.sites.user_place(entry.site)?;
        launch.kernel.module().program().parameter_name(signature, position).map(str::to_owned)
    }
}

impl PointedObject {
    /// The call that made the allocation, labelled.
    pub fn allocated_at(&self) -> Option<Location> {
        self.allocation.as_ref()?.site.labelled("allocated here")
    }
}

/// "`tile`", or "a device allocation of 400 bytes".
impl fmt::Display for PointedObject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.allocation) {
            (Some(name), _) => write!(formatter, "`{name}`"),
            (None, Some(allocation)) => allocation.fmt(formatter),
            (None, None) => formatter.write_str("memory"),
        }
    }
}

/// From the start of the nearest block's shared memory.
pub fn offset_in_block(address: u32) -> i64 {
    let rank_bits = u32::BITS - ir::cluster::RANK_SHIFT;
    i64::from((address << rank_bits) as i32 >> rank_bits)
}

pub fn is_same_line(a: &Location, b: &Location) -> bool {
    a.is_on_line_of(b)
}
