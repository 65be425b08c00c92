//! The driver's copies, which name their direction in the function or in a structure.

use gpu::texture::ArrayId;
use gpu::{Call, CallForm, Direction, Error, ExecutableId, Extent, GraphId, Memcpy, NodeId, Result, Side, StreamId};

use crate::abi::{Address, In, Out};
use crate::context::Context;
use crate::entry::calls;
use crate::runtime::copy::{CopyKind, Volume, copy_between, plan, plan_linear};
use crate::runtime::graph::node::add;
use crate::runtime::graph::parameters::copying;
use crate::runtime::memory::{PitchedPointer, Size3};

const HOST_TO_DEVICE: CopyKind = CopyKind(1);
const DEVICE_TO_HOST: CopyKind = CopyKind(2);

/// The fields of a copy's side that say what it is.
#[derive(Clone, Copy)]
#[repr(C)]
struct CopyEndpoint {
    memory_type: u32,
    host: Address,
    device: Address,
    array: ArrayId,
}

/// One side of `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Plane {
    position: [u64; 2],
    target: CopyEndpoint,
    pitch: u64,
}

/// One side of `CUDA_MEMCPY3D`, or of `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Solid {
    position: [u64; 3],
    level: u64,
    target: CopyEndpoint,
    context: Address,
    pitch: u64,
    height: u64,
}

/// The source, the destination and the extent, whose width counts bytes.
#[derive(Clone, Copy)]
#[repr(C)]
struct Copy2(Plane, Plane, [u64; 2]);

#[derive(Clone, Copy)]
#[repr(C)]
struct Copy3(Solid, Solid, Size3);

impl Solid {
    fn locate(self, call: &Call, extent: Extent) -> Result<(gpu::BoxLayout, Option<Side>)> {
        let (address, side) = match self.target.memory_type {
            1 => (self.target.host, Some(Side::Host)),
            2 => (self.target.device, Some(Side::Device)),
            3 => return Ok((call.array_box(self.target.array, self.position, extent)?, Some(Side::Device))),
            4 => (self.target.device, None),
            _ => return Err(Error::invalid("a side of the copy has no valid memory type")),
        };
        // A pitch or height of 0 means that the rows are packed.
        let or = |given: u64, packed: u64| if given == 0 { packed } else { given };
        let pointer = PitchedPointer {
            address,
            pitch: or(self.pitch, extent.width),
            width: 0,
            height: or(self.height, self.position[1].saturating_add(extent.height)),
        };
        Ok((Volume { array: 0, position: self.position, pointer }.layout(extent)?, side))
    }
}

impl Copy3 {
    fn plan(self, call: &Call) -> Result<Memcpy> {
        let extent = self.2.into();
        let (source, from) = self.0.locate(call, extent)?;
        let (destination, to) = self.1.locate(call, extent)?;
        plan(call, destination, source, extent, CopyKind::of(Direction { from, to }))
    }
}

impl Copy2 {
    fn plan(self, call: &Call) -> Result<Memcpy> {
        let solid = |Plane { position: [x, y], target, pitch }| Solid {
            position: [x, y, 0],
            level: 0,
            target,
            context: 0,
            pitch,
            height: 0,
        };
        let [width, height] = self.2;
        Copy3(solid(self.0), solid(self.1), Size3 { width, height, depth: 1 }).plan(call)
    }
}

fn linear(call: &Call, to: Address, from: Address, count: u64, kind: CopyKind, order: CallForm) -> Result<()> {
    Context::current()?;
    call.copy(plan_linear(call, to, from, count, kind)?, order)
}

fn in_array(call: &Call, array: ArrayId, offset: u64, count: u64) -> Result<Address> {
    Ok(call.array_run(array, [offset, 0], count)?.address)
}

fn between(call: &Call, contexts: [Context; 2], copy: Result<Memcpy>, order: CallForm) -> Result<()> {
    let devices = [contexts[0].enter(call)?.device() as i32, contexts[1].enter(call)?.device() as i32];
    copy_between(call, devices, copy, order)
}

calls! {
    #[kind(Transfer)]
    fn cuMemcpy | cuMemcpy_ptds (call, to: Address, from: Address, count: u64) {
        linear(call, to, from, count, CopyKind::INFERRED, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyAsync | cuMemcpyAsync_ptsz (call, to: Address, from: Address, count: u64, stream: StreamId) {
        linear(call, to, from, count, CopyKind::INFERRED, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds (call, to: Address, from: Address, count: u64) {
        linear(call, to, from, count, HOST_TO_DEVICE, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz (
        call, to: Address, from: Address, count: u64, stream: StreamId,
    ) {
        linear(call, to, from, count, HOST_TO_DEVICE, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds (call, to: Address, from: Address, count: u64) {
        linear(call, to, from, count, DEVICE_TO_HOST, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz (
        call, to: Address, from: Address, count: u64, stream: StreamId,
    ) {
        linear(call, to, from, count, DEVICE_TO_HOST, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds (call, to: Address, from: Address, count: u64) {
        linear(call, to, from, count, CopyKind::DEVICE_TO_DEVICE, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz (
        call, to: Address, from: Address, count: u64, stream: StreamId,
    ) {
        linear(call, to, from, count, CopyKind::DEVICE_TO_DEVICE, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds (call, to: ArrayId, offset: u64, from: Address, count: u64) {
        linear(call, in_array(call, to, offset, count)?, from, count, HOST_TO_DEVICE, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds (call, to: Address, from: ArrayId, offset: u64, count: u64) {
        linear(call, to, in_array(call, from, offset, count)?, count, DEVICE_TO_HOST, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds (call, to: ArrayId, offset: u64, from: Address, count: u64) {
        linear(call, in_array(call, to, offset, count)?, from, count, CopyKind::DEVICE_TO_DEVICE, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds (call, to: Address, from: ArrayId, offset: u64, count: u64) {
        linear(call, to, in_array(call, from, offset, count)?, count, CopyKind::DEVICE_TO_DEVICE, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds | cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds (
        call, copy: In<Copy2>,
    ) {
        call.copy(copy.get()?.plan(call)?, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz (call, copy: In<Copy2>, stream: StreamId) {
        call.copy(copy.get()?.plan(call)?, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds (call, copy: In<Copy3>) {
        call.copy(copy.get()?.plan(call)?, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz | cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz (
        call, copy: In<Copy3>, stream: StreamId,
    ) {
        call.copy(copy.get()?.plan(call)?, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuMemcpy3DPeer | cuMemcpy3DPeer_ptds (call, copy: In<Copy3>) {
        let copy = copy.get()?;
        between(call, [Context(copy.0.context), Context(copy.1.context)], copy.plan(call), CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyPeer | cuMemcpyPeer_ptds (
        call, to: Address, to_in: Context, from: Address, from_in: Context, count: u64,
    ) {
        between(call, [from_in, to_in], plan_linear(call, to, from, count, CopyKind::DEVICE_TO_DEVICE), CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz (
        call, to: Address, to_in: Context, from: Address, from_in: Context, count: u64, stream: StreamId,
    ) {
        between(call, [from_in, to_in], plan_linear(call, to, from, count, CopyKind::DEVICE_TO_DEVICE), CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cuGraphAddMemcpyNode(call, out: Out<NodeId>, graph: GraphId, after: In<NodeId>, count: usize, copy: In<Copy3>) {
        add(call, out, graph, after, count, call.action(copying(copy.get()?.plan(call))?)?)
    }

    #[kind(Transfer)]
    fn cuGraphMemcpyNodeSetParams(call, node: NodeId, copy: In<Copy3>) {
        call.set_node(node, call.action(copying(copy.get()?.plan(call))?)?)
    }

    #[kind(Transfer)]
    fn cuGraphExecMemcpyNodeSetParams(call, executable: ExecutableId, node: NodeId, copy: In<Copy3>) {
        call.set_executable_node(executable, node, &call.action(copying(copy.get()?.plan(call))?)?)
    }
}
