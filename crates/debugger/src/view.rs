//! A warp at one moment of a replay, and each of its threads as an expression sees it.

use std::sync::Arc;

use engine::{Lanes, OnChip, Thread, WARP, coordinates};
use gpu::KeptLaunch;
use inspect::{Builtin, InspectedValue, ReadResult, Scope};
use ir::cluster::{address_in, offset_of, rank_of};
use ir::probes::{ProbeKind, ProbeRole, RegisterId};
use ir::{HookId, SharedLayout, Space};
use report::Frame;
use report::text::dimensions;

use crate::code::{DebuggedCode, SourceLine};
use crate::memory::ReplayMemory;
use crate::replay::Moment;
use crate::state::{DebuggedBlock, Strand, Warp};

/// A function's `.param` variables are kept in registers. They get addresses here, by their first register.
const REGISTER_WINDOW: u64 = 0x9000 << 32;
const PARAMETER_BITS: u32 = 16;

/// A launch, and all that stays the same in its replays.
pub struct DebuggedLaunch {
    pub kept: Arc<KeptLaunch>,
    pub code: Arc<DebuggedCode>,
    pub shared: SharedLayout,
    /// The name, element type and address of each pointer that DWARF may not know of.
    pointers: Vec<(String, &'static str, u64)>,
}

#[derive(Clone, Copy)]
pub struct Now<'a> {
    pub subject: &'a DebuggedLaunch,
    pub memory: &'a ReplayMemory,
    pub moment: Moment,
    pub cluster: u64,
    pub block: &'a DebuggedBlock,
    pub warp: u32,
    pub lanes: Lanes,
    /// Empty but at a probe.
    pub on_chip: OnChip<'a>,
}

/// One lane, in one of its calls.
#[derive(Clone, Copy)]
pub struct LaneView<'a> {
    now: Now<'a>,
    warp: &'a Warp,
    strand: &'a Strand,
    lane: usize,
    call: usize,
}

/// A frame that the user sees.
pub struct ShownFrame<'a> {
    pub frame: Frame,
    pub view: LaneView<'a>,
    probe: HookId,
    level: usize,
}

pub fn generic(space: Space, address: u64) -> u64 {
    space.window().map_or(address, |window| window + u64::from(address as u32))
}

pub fn lane_of(thread: Thread) -> usize {
    thread.thread as usize % WARP
}

impl DebuggedLaunch {
    pub fn new(kept: &Arc<KeptLaunch>, code: Arc<DebuggedCode>) -> DebuggedLaunch {
        let launch = &kept.launch;
        let tensors = launch.tensors.iter().flat_map(|known| &known.tensors);
        let named = tensors.filter_map(|it| Some((it.parameter.clone()?, it.tensor.data_type, it.tensor.address)));
        let mut pointers: Vec<_> = named.collect();
        if !launch.kernel.ptx().debug {
            for (position, bytes) in launch.kernel.signature().parameters.iter().enumerate() {
                let word = launch.parameters[bytes.start as usize..bytes.end as usize].try_into();
                let address = word.ok().map(u64::from_le_bytes).filter(|&address| kept.original(address).is_some());
                let address = address.filter(|address| pointers.iter().all(|(.., named)| named != address));
                pointers.extend(address.map(|address| (format!("arg{position}"), "unsigned char", address)));
            }
        }
        DebuggedLaunch { kept: kept.clone(), shared: kept.shared_layout(), code, pointers }
    }

    pub fn scope(&self, probe: HookId, level: usize) -> Scope {
        let add =
            |scope: Scope, (name, element, address): &(String, &str, u64)| scope.with_pointer(name, element, *address);
        self.pointers.iter().fold(self.code.scope(probe, level), add)
    }

    /// That of the user's innermost function.
    pub fn scope_at(&self, probe: HookId) -> Scope {
        self.scope(probe, self.code.innermost_level(probe))
    }

    /// The variable that gets these bits when the probe's instruction writes them to a register.
    pub fn assigned_by(&self, probe: HookId, register: RegisterId, bits: u64) -> Option<InspectedValue> {
        let line = self.code.line(probe).filter(|_| self.code.kernel.ptx().debug)?;
        let scope = self.scope_at(probe);
        let variable = scope.assigned_by(&self.code.probes.registers[register].name, bits)?;
        Some(variable).filter(|it| !line.is_in_library() || scope.variables().iter().any(|name| name == it.name()))
    }

    /// Of the block, then of the thread.
    pub fn coordinates(&self, thread: Thread) -> [[u32; 3]; 2] {
        let shape = &self.kept.launch.shape;
        [coordinates(thread.block, shape.grid), coordinates(thread.thread.into(), shape.block)]
    }

    pub fn thread_at(&self, block: [u32; 3], thread: [u32; 3]) -> Option<Thread> {
        let shape = &self.kept.launch.shape;
        Some(Thread { block: number_in(block, shape.grid)?, thread: number_in(thread, shape.block)? as u32 })
    }

    pub fn grid(&self) -> GridShape {
        let plan = self.kept.plan();
        GridShape { blocks: plan.grid, cluster: plan.cluster }
    }

    pub fn cluster_of(&self, block: u64) -> u64 {
        self.grid().cluster_of(block)
    }

    /// "thread (3,0,0) of block (0,0,0)"
    pub fn describe(&self, thread: Thread) -> String {
        let [block, thread] = self.coordinates(thread).map(dimensions);
        format!("thread {thread} of block {block}")
    }
}

/// In blocks.
#[derive(Clone, Copy)]
pub struct GridShape {
    pub blocks: [u32; 3],
    cluster: [u32; 3],
}

impl GridShape {
    pub fn cluster_of(self, block: u64) -> u64 {
        if self.cluster == [1; 3] {
            return block;
        }
        let in_clusters = |sides: [u32; 3]| [0, 1, 2].map(|axis| sides[axis] / self.cluster[axis]);
        number_in(in_clusters(coordinates(block, self.blocks)), in_clusters(self.blocks)).unwrap_or(0)
    }
}

fn number_in(place: [u32; 3], sides: [u32; 3]) -> Option<u64> {
    let add = |number: u64, axis: usize| {
        (place[axis] < sides[axis]).then(|| number * u64::from(sides[axis]) + u64::from(place[axis]))
    };
    [2, 1, 0].into_iter().try_fold(0, add)
}

impl<'a> Now<'a> {
    pub fn code(&self) -> &'a DebuggedCode {
        &self.subject.code
    }

    pub fn thread(&self, lane: usize) -> Thread {
        Thread { block: self.block.number, thread: self.warp * WARP as u32 + lane as u32 }
    }

    pub fn is_in_warp_of(&self, thread: Thread) -> bool {
        thread.block == self.block.number && thread.thread / WARP as u32 == self.warp
    }

    /// Whether the thread is among these lanes of the warp.
    pub fn has(&self, thread: Thread, lanes: Lanes) -> bool {
        self.is_in_warp_of(thread) && lanes.contains(lane_of(thread))
    }

    pub fn strand(&self, lane: usize) -> Option<&'a Strand> {
        self.block.warps.get(&self.warp)?.strand(lane)
    }

    /// The probe that stands for the lane's place in the source.
    pub fn shown_probe(&self, lane: usize) -> Option<HookId> {
        Some(self.strand(lane)?.shown_call(self.code())?.1.at)
    }

    pub fn line(&self, lane: usize) -> Option<SourceLine> {
        self.code().line(self.shown_probe(lane)?)
    }

    pub fn depth(&self, lane: usize) -> usize {
        self.strand(lane).map_or(0, |strand| strand.depth(self.code()))
    }

    /// In the lane's innermost call.
    pub fn view(&self, lane: usize) -> Option<LaneView<'a>> {
        let warp = self.block.warps.get(&self.warp)?;
        let strand = warp.strand(lane)?;
        Some(LaneView { now: *self, warp, strand, lane, call: strand.calls.len().checked_sub(1)? })
    }

    /// Innermost first.
    pub fn frames(&self, lane: usize) -> Vec<ShownFrame<'a>> {
        let Some(top) = self.view(lane) else { return Vec::new() };
        let of_call = |call: usize| {
            let view = LaneView { call, ..top };
            self.code().frames(view.probe()).map(move |(level, frame)| ShownFrame {
                frame,
                view,
                probe: view.probe(),
                level,
            })
        };
        (0..=top.call).rev().flat_map(of_call).collect()
    }

    /// The kernel's frame as at its first line, where its parameters are still those of the launch.
    pub fn entry(&self, lane: usize) -> Option<ShownFrame<'a>> {
        let view = LaneView { call: 0, ..self.view(lane)? };
        let points = &self.code().probes.points;
        let probe = points.position(|probe| probe.kind == ProbeKind::Line)?;
        Some(ShownFrame { frame: Frame::default(), view, probe, level: usize::MAX })
    }

    /// Whether these bytes of the block's shared memory have been written. None if they are another block's.
    pub fn is_shared_written(&self, address: u32, bytes: usize) -> Option<bool> {
        let start = offset_of(address) as usize;
        let flags = self.block.is_written.get(start..start + bytes).filter(|_| rank_of(address) == self.block.rank)?;
        Some(!flags.contains(&false))
    }
}

impl ShownFrame<'_> {
    pub fn scope(&self) -> Scope {
        self.view.now.subject.scope(self.probe, self.level)
    }
}

impl LaneView<'_> {
    pub fn probe(&self) -> HookId {
        self.strand.calls[self.call].at
    }

    /// Tells this call from every other.
    pub fn entered(&self) -> u64 {
        self.strand.calls[self.call].entered
    }

    pub fn pieces(&self, name: &str) -> &[RegisterId] {
        self.now.code().registers(self.strand.calls[self.call].function, name)
    }

    /// With the tick at which this call has last written it.
    pub fn value(&self, register: RegisterId) -> Option<(u64, u64)> {
        let call = &self.strand.calls[self.call];
        let row = call.saved.as_deref().unwrap_or(&self.warp.registers).get(&register)?;
        Some((row.values[self.lane], row.ticks[self.lane])).filter(|&(_, tick)| tick >= call.entered)
    }

    fn named(&self, name: &str) -> Option<(u64, u64)> {
        self.pieces(name).iter().filter_map(|&register| self.value(register)).max_by_key(|&(_, tick)| tick)
    }

    fn read_shared(&self, address: u32, bytes: &mut [u8]) -> Option<bool> {
        let is_written = self.now.is_shared_written(address, bytes.len())?;
        bytes.copy_from_slice(self.now.on_chip.shared.get(offset_of(address) as usize..)?.get(..bytes.len())?);
        Some(is_written)
    }

    fn read_local(&self, address: u32, bytes: &mut [u8]) -> Option<bool> {
        let mut is_written = true;
        for (offset, byte) in (address as usize..).zip(bytes) {
            *byte = self.now.on_chip.local.get(offset / 4)?[self.lane].to_le_bytes()[offset % 4];
            is_written &= self.warp.written.get(offset).is_some_and(|lanes| lanes.contains(self.lane));
        }
        Some(is_written)
    }

    fn read_parameter(&self, address: u32, bytes: &mut [u8]) -> Option<bool> {
        bytes.copy_from_slice(self.now.subject.kept.launch.parameters.get(address as usize..)?.get(..bytes.len())?);
        Some(true)
    }

    /// The piece of a `.param` variable that holds an address of [`REGISTER_WINDOW`], and the byte of it.
    pub fn register_at(&self, address: u64) -> Option<(RegisterId, usize)> {
        let registers = &self.now.code().probes.registers;
        let within = address.checked_sub(REGISTER_WINDOW)?;
        let first = registers.raw.get((within >> PARAMETER_BITS) as usize)?;
        let wanted = (within % (1 << PARAMETER_BITS)) as u32;
        self.pieces(&first.name).iter().find_map(|&piece| match registers[piece].role {
            ProbeRole::Part { offset, bytes } if (offset..offset + bytes).contains(&wanted) => {
                Some((piece, (wanted - offset) as usize))
            }
            _ => None,
        })
    }

    fn read_registers(&self, address: u64, bytes: &mut [u8]) -> Option<bool> {
        for (address, byte) in (address..).zip(bytes) {
            let (piece, position) = self.register_at(address)?;
            *byte = self.value(piece)?.0.to_le_bytes()[position];
        }
        Some(true)
    }
}

impl inspect::InspectedThread for LaneView<'_> {
    fn register(&self, name: &str) -> Option<u64> {
        self.named(name).map(|(value, _)| value)
    }

    fn written_at(&self, register: &str) -> Option<u64> {
        self.named(register).map(|(_, tick)| tick)
    }

    fn symbol(&self, name: &str) -> Option<u64> {
        let DebuggedLaunch { kept, code, shared, .. } = self.now.subject;
        if let Some(&first) = self.pieces(name).first() {
            return match code.probes.registers[first].role {
                ProbeRole::Address => self.register(name),
                ProbeRole::Part { .. } => Some(REGISTER_WINDOW + ((first.index() as u64) << PARAMETER_BITS)),
            };
        }
        if let Some(id) = code.shared_variable(name) {
            return Some(generic(Space::Shared, address_in(self.now.block.rank, shared.variables[id].start).into()));
        }
        kept.plan().globals.get(code.kernel.module().program().find_global(name)?.index()).copied()
    }

    fn generic(&self, space: inspect::Space, address: u64) -> u64 {
        match space {
            inspect::Space::Global | inspect::Space::Constant => address,
            inspect::Space::Shared => generic(Space::Shared, address),
            inspect::Space::Local => generic(Space::Local, address),
            inspect::Space::Parameter => generic(Space::Parameter, address),
        }
    }

    fn read(&self, address: u64, bytes: &mut [u8]) -> ReadResult {
        let is_written = match Space::of_window(address) {
            Some(Space::Shared) => self.read_shared(address as u32, bytes),
            Some(Space::Local) => self.read_local(address as u32, bytes),
            Some(_) => self.read_parameter(address as u32, bytes),
            None if address >= REGISTER_WINDOW => self.read_registers(address, bytes),
            None => return self.now.memory.read(address, bytes),
        };
        match is_written {
            Some(true) => ReadResult::Written,
            Some(false) => ReadResult::Unwritten,
            None => ReadResult::Unreadable,
        }
    }

    fn builtin(&self, which: Builtin) -> [u32; 3] {
        let shape = &self.now.subject.kept.launch.shape;
        match which {
            Builtin::ThreadIdx => coordinates(self.now.thread(self.lane).thread.into(), shape.block),
            Builtin::BlockIdx => coordinates(self.now.block.number, shape.grid),
            Builtin::BlockDim => shape.block,
            Builtin::GridDim => shape.grid,
        }
    }
}
