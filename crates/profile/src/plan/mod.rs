//! What can be worked out about a kernel before it runs: what ptxas will make of its instructions, and where a warp
//! must wait for its loads. It is done once a kernel, so that an event costs only a lookup.

mod atomics;
mod folding;
mod idioms;
mod instructions;
mod loops;
mod merge;
mod phases;
mod source;
mod spills;
#[cfg(test)]
mod tests;
mod vanished;
mod waits;

pub use atomics::Combining;
use hardware::DeviceModel;
pub use instructions::{Mix, Pipe};
use ir::{BarrierKind, BlockId, FunctionId, IndexVec, Op, SharedLayout, SiteId, index_vec};
pub use loops::ROUNDS;
pub use merge::Merge;
use report::{Location, Sources};
pub use source::{Declaration, KernelSource};
pub use spills::PlacedSpill;

type Definitions<'a> = IndexVec<ir::Value, Option<&'a ir::Instruction>>;

/// What only `ptxas` can tell of a kernel's local memory.
#[derive(Debug, Default)]
pub struct MachineFrame {
    /// Whether the arrays that the PTX has there have become registers.
    pub is_in_registers: bool,
    pub spills: Vec<toolkit::SpillingBlock>,
}

#[derive(Debug)]
pub struct Plan {
    pub sites: IndexVec<SiteId, SitePlan>,
    /// The basic blocks of all functions, one function after the other.
    pub blocks: Vec<BlockPlan>,
    first_blocks: IndexVec<FunctionId, usize>,
    /// How many there are of those that sites and blocks name.
    pub phases: usize,
    pub table: ir::Sites,
    pub shared_names: Vec<String>,
    pub local_names: Vec<ir::LocalVariable>,
    pub optimised_away: Vec<Location>,
    /// That which holds the kernel's body, and what it tells.
    pub file: Option<ir::FileId>,
    pub source: KernelSource,
    /// Whether it has a `cp.async`.
    pub copies_asynchronously: bool,
    /// Whether a header of the toolkit defines the kernel.
    pub is_library: bool,
    pub has_lines: bool,
    pub can_be_traced: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SitePlan {
    pub merge: Merge,
    pub combining: Combining,
    /// Whether it cannot issue until the loads before it have returned.
    pub waits: bool,
    /// Whether it is a store, and the last access beyond the SM in its basic block was one too.
    pub follows_store: bool,
    /// Whether its address is a fixed place in the frame.
    pub is_fixed_local: bool,
    /// The instructions that pick among registers in its place, if its array is kept there.
    pub selects: u16,
    /// Whether nothing is left of it once its loop is unrolled.
    pub is_folded: bool,
    pub phase: u16,
}

#[derive(Clone, Debug, Default)]
pub struct BlockPlan {
    pub mix: Mix,
    /// The cycles that a warp needs for it, when it never waits for global memory or for another warp.
    pub cycles: f32,
    /// Whether it uses what an earlier block loaded and left unused.
    pub waits_at_start: bool,
    /// Whether it uses what it loads.
    pub waits_at_end: bool,
    /// Whether it is a loop whose loads are issued [`ROUNDS`] rounds at a time.
    pub overlaps_rounds: bool,
    /// Its machine instructions, by source line.
    pub lines: Vec<(ir::Place, f32)>,
    pub spills: Vec<PlacedSpill>,
    pub idioms: idioms::Idioms,
    pub phase: u16,
}

impl Plan {
    pub fn new(kernel: &ir::Kernel, shared: &SharedLayout, device: &DeviceModel, frame: &MachineFrame) -> Plan {
        let mut sites = index_vec![SitePlan::default(); kernel.sites.len()];
        let mut blocks = Vec::new();
        let mut first_blocks = IndexVec::new();
        let mut spills = spills::place(kernel, &frame.spills);
        for (id, function) in kernel.functions.iter_enumerated() {
            merge::find(function, shared, &mut sites);
            atomics::find(kernel, id, &mut sites);
            mark_fixed_locals(function, &mut sites);
            if frame.is_in_registers {
                keep_locals_in_registers(function, &mut sites);
            }
            let definitions = function.definitions();
            folding::find(function, &definitions, &mut sites);
            let start = blocks.len();
            first_blocks.push(start);
            blocks.extend(function.blocks.iter_enumerated().map(|(index, block)| {
                let spills = spills.remove(&(id, index)).unwrap_or_default();
                instructions::plan_block(block, &definitions, spills, &sites, &kernel.sites, device)
            }));
            waits::find(function, &mut sites, &mut blocks[start..]);
            loops::find_unrolled(function, &sites, &mut blocks[start..]);
        }
        // A function that is called may run in any phase.
        let phases = match &kernel.functions.raw[..] {
            [only] => phases::find(only, &mut sites, &mut blocks),
            _ => 1,
        };
        let locals = kernel.functions[ir::Kernel::ENTRY].locals.iter().flat_map(|local| {
            local.variables.iter().map(|v| ir::LocalVariable { offset: local.offset + v.offset, ..v.clone() })
        });
        let last_place = last_place(kernel);
        let is_library = last_place.is_some_and(|place| kernel.sites[place.file].is_library());
        let inside = last_place.filter(|_| !is_library);
        let mut sources = Sources::default();
        let lines = inside.and_then(|place| sources.lines(&kernel.sites[place.file].path)).unwrap_or_default();
        let tokens = report::cpp::tokens(lines);
        let name = report::kernel_name(&kernel.name);
        let ops = kernel.functions.iter().flat_map(|function| function.instructions()).map(|it| &it.op);
        Plan {
            sites,
            blocks,
            first_blocks,
            phases,
            table: kernel.sites.clone(),
            shared_names: kernel.shared.iter().map(|variable| report::variable_name(&variable.name)).collect(),
            local_names: locals.collect(),
            optimised_away: inside.map(|inside| vanished::find(kernel, inside, &tokens)).unwrap_or_default(),
            file: inside.map(|place| place.file),
            source: inside.map(|place| KernelSource::read(lines, &tokens, place.line, &name)).unwrap_or_default(),
            copies_asynchronously: ops.filter_map(Op::access).any(|access| access.order == ir::MemoryOrder::Async),
            is_library,
            has_lines: last_place.is_some(),
            can_be_traced: can_be_traced(kernel),
        }
    }

    #[inline]
    pub fn block_index(&self, function: FunctionId, block: BlockId) -> usize {
        self.first_blocks[function] + block.index()
    }

    /// The user's line for a site. Without line information that is a line of the PTX.
    pub fn location(&self, site: SiteId) -> Location {
        match self.table.shown_place(site) {
            Some(place) => Location::new(&*self.table[place.file].path, place.line, place.column),
            None => Location::new("<ptx>", self.table[site].ptx_line, 0),
        }
    }

    /// The calls that lead to [`Plan::location`], as far as they are in the kernel's own file, innermost first.
    pub fn calls(&self, site: SiteId) -> Vec<Location> {
        let shown = self.table.shown_place(site);
        let beyond = self.table.places(site).skip_while(|&place| Some(place) != shown).skip(1);
        let own = beyond.filter(|place| Some(place.file) == self.file);
        own.map(|place| Location::new(&*self.table[place.file].path, place.line, 0)).collect()
    }
}

/// The last place in the kernel's own body that has any code.
fn last_place(kernel: &ir::Kernel) -> Option<ir::Place> {
    let entry = &kernel.functions[ir::Kernel::ENTRY];
    let sites = entry.instructions().map(|i| i.site).chain(entry.blocks.iter().map(|block| block.terminator_site));
    sites.filter_map(|site| kernel.sites.places(site).last()).max_by_key(|place| place.line)
}

/// Whether the engine's records have all that must be known of a kernel, in a launch without clusters.
///
/// They do not name a barrier, or tell an mbarrier's state. And they come late: when a kernel has freed memory, it is
/// no longer known what they point into.
fn can_be_traced(kernel: &ir::Kernel) -> bool {
    kernel.functions.iter().all(|function| {
        let definitions = function.definitions();
        let is_zero = |&operand: &ir::Value| definitions[operand].is_some_and(|found| found.op == Op::Constant(0));
        function.instructions().all(|instruction| match instruction.op {
            Op::Barrier {
                kind: BarrierKind::Wait | BarrierKind::Count | BarrierKind::All | BarrierKind::Any, ..
            } => instruction.operands.iter().take(2).all(is_zero),
            Op::Barrier { .. } => false,
            Op::Service(service) if service.frees() => false,
            ref op => !op.enqueues() && !op.access().is_some_and(|access| access.is_mbarrier),
        })
    })
}

fn mark_fixed_locals(function: &ir::Function, sites: &mut IndexVec<SiteId, SitePlan>) {
    let mut is_fixed = index_vec![false; function.types.len()];
    for block in ir::analysis::Cfg::order_of(function) {
        for instruction in &function.blocks[block].instructions {
            let fixed_operands = |count| instruction.operands.iter().take(count).all(|&operand| is_fixed[operand]);
            if let Some(access) = instruction.op.access() {
                sites[instruction.site].is_fixed_local = fixed_operands(access.address_operands());
            } else if matches!(instruction.op, Op::Allocate(_) | Op::Constant(_) | Op::Arith(_)) {
                is_fixed[instruction.results[0]] = fixed_operands(usize::MAX);
            }
        }
    }
}

/// An index that is known only at run time selects among all the words.
fn keep_locals_in_registers(function: &ir::Function, sites: &mut IndexVec<SiteId, SitePlan>) {
    for instruction in function.instructions() {
        if instruction.op.access().is_some_and(|access| access.space == ir::Space::Local) {
            let site = &mut sites[instruction.site];
            let selects = function.frame_bytes / 4 + 2;
            site.merge = Merge::Absorbed;
            site.selects = if site.is_fixed_local { 0 } else { selects as u16 };
        }
    }
}
