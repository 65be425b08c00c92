//! Copies: linear, pitched, of volumes, of symbols and between devices.

use gpu::{
    BoxLayout, Call, CallForm, Code, Direction, Error, Extent, Memcpy, Mistake, Result, Side, StreamId, require,
};

use super::memory::{PitchedPointer, Size3};
use crate::abi::{Address, In, ordinal};
use crate::entry::calls;
use crate::registry;

/// `cudaMemcpyKind`
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct CopyKind(pub u32);

impl CopyKind {
    pub const DEVICE_TO_DEVICE: CopyKind = CopyKind(3);
    pub const INFERRED: CopyKind = CopyKind(4);

    pub fn direction(self) -> Result<Direction> {
        let side = |is_device| Some(if is_device { Side::Device } else { Side::Host });
        match self.0 {
            0..=3 => Ok(Direction { from: side(self.0 & 2 != 0), to: side(self.0 & 1 != 0) }),
            4 => Ok(Direction::default()),
            other => Err(Code::InvalidMemcpyDirection.because(format!("{other} is no `cudaMemcpyKind`"))),
        }
    }

    pub fn of(direction: Direction) -> CopyKind {
        let is_device = |side| u32::from(side == Side::Device);
        direction
            .from
            .zip(direction.to)
            .map_or(CopyKind::INFERRED, |(from, to)| CopyKind(2 * is_device(from) + is_device(to)))
    }
}

/// One side of `cudaMemcpy3DParms`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Volume {
    pub array: Address,
    /// x counts bytes, or the elements of an array.
    pub position: [u64; 3],
    pub pointer: PitchedPointer,
}

/// `cudaMemcpy3DParms`
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct VolumeCopy {
    pub source: Volume,
    pub destination: Volume,
    pub extent: Size3,
    pub kind: CopyKind,
}

/// `cudaMemcpy3DPeerParms`
#[derive(Clone, Copy)]
#[repr(C)]
struct PeerVolumeCopy {
    source: Volume,
    source_device: i32,
    destination: Volume,
    destination_device: i32,
    extent: Size3,
}

impl Volume {
    /// Where a box of `extent` bytes lies in pitched memory.
    pub fn layout(self, extent: Extent) -> Result<BoxLayout> {
        let [x, y, z] = self.position;
        let PitchedPointer { address, pitch, height, .. } = self.pointer;
        let has_rows = extent.height > 1 || extent.depth > 1;
        if has_rows && x.saturating_add(extent.width) > pitch {
            let message = format!("{} bytes from byte {x} of a row do not fit a pitch of {pitch}", extent.width);
            let code = if extent.width > pitch { Code::InvalidPitchValue } else { Code::InvalidValue };
            return Err(code.because(message).help("without an array, widths and x positions count bytes"));
        }
        let has_slices = extent.depth > 1 || z > 0 || (height != 0 && extent.bytes() != 0);
        if has_slices && y.saturating_add(extent.height) > height {
            let is_pitch = extent.depth > 1 && extent.height > height;
            let code = if is_pitch { Code::InvalidPitchValue } else { Code::InvalidValue };
            return Err(code.because("the box is higher than a slice"));
        }
        let slice_pitch = pitch.saturating_mul(height);
        let offset = z.saturating_mul(slice_pitch).saturating_add(y.saturating_mul(pitch)).saturating_add(x);
        Ok(BoxLayout { address: address.saturating_add(offset), pitch, slice_pitch })
    }
}

/// Every copy of the API is planned here.
pub fn plan(call: &Call, to: BoxLayout, from: BoxLayout, extent: Extent, kind: CopyKind) -> Result<Memcpy> {
    call.ensure_usable()?;
    // SAFETY: CUDA asks the program to keep host memory valid for as long as a copy or a graph uses it.
    let copy = unsafe { call.plan_copy(to, from, extent, kind.direction()?) }?;
    Ok(copy.with_buffers(call))
}

pub fn plan_linear(call: &Call, to: Address, from: Address, count: u64, kind: CopyKind) -> Result<Memcpy> {
    let extent = Extent::linear(count);
    plan(call, BoxLayout::packed(to, extent), BoxLayout::packed(from, extent), extent, kind)
}

pub fn rows(address: Address, pitch: u64) -> BoxLayout {
    BoxLayout { address, pitch, slice_pitch: 0 }
}

/// A single row may leave its pitches at 0.
fn plan_rectangle(call: &Call, to: BoxLayout, from: BoxLayout, extent: Extent, kind: CopyKind) -> Result<Memcpy> {
    let fits = |side: BoxLayout| extent.height != 1 || side.pitch == 0 || side.pitch >= extent.width;
    require(fits(to) && fits(from), "the row is wider than a pitch")?;
    plan(call, to, from, extent, kind)
}

/// A copy of no bytes succeeds, whatever else it is given.
fn copy_bytes(call: &Call, count: u64, order: CallForm, plan: impl FnOnce() -> Result<Memcpy>) -> Result<()> {
    if count == 0 { Ok(()) } else { call.copy(plan()?, order) }
}

pub fn plan_volume(call: &Call, copy: VolumeCopy) -> Result<Memcpy> {
    if copy.source.array != 0 || copy.destination.array != 0 {
        return super::texture::copy::plan_with_array(call, copy);
    }
    let extent = copy.extent.into();
    plan(call, copy.destination.layout(extent)?, copy.source.layout(extent)?, extent, copy.kind)
}

pub fn plan_to_symbol(
    call: &Call,
    symbol: Address,
    from: Address,
    count: u64,
    offset: u64,
    kind: CopyKind,
) -> Result<Memcpy> {
    plan_linear(call, symbol_address(call, symbol, offset, kind.direction()?.to)?, from, count, kind)
}

pub fn plan_from_symbol(
    call: &Call,
    to: Address,
    symbol: Address,
    count: u64,
    offset: u64,
    kind: CopyKind,
) -> Result<Memcpy> {
    plan_linear(call, to, symbol_address(call, symbol, offset, kind.direction()?.from)?, count, kind)
}

fn symbol_address(call: &Call, symbol: Address, offset: u64, side: Option<Side>) -> Result<Address> {
    let variable = registry::variable(call, symbol)?;
    if side == Some(Side::Host) {
        let message = "the direction says that the symbol is on the host";
        return Err(
            Error::new(Code::InvalidMemcpyDirection, Mistake::WrongSpace, message).help("leave the direction out")
        );
    }
    if offset > variable.size {
        let message = format!("the offset {offset} is past the end of {variable}");
        return Err(Error::new(Code::InvalidValue, Mistake::OutOfBounds, message).help("the offset counts bytes"));
    }
    Ok(variable.address + offset)
}

/// A copy between devices that is not given a stream is ordered with the legacy streams of both.
pub fn copy_between(call: &Call, devices: [i32; 2], copy: Result<Memcpy>, order: CallForm) -> Result<()> {
    let peers = [call.on(ordinal(devices[0]))?.device(), call.on(ordinal(devices[1]))?.device()];
    match order {
        CallForm::In(_) => call.copy(copy?, order),
        CallForm::Synchronous => call.copy_between(copy?, peers),
    }
}

fn copy_volume_between(call: &Call, copy: PeerVolumeCopy, order: CallForm) -> Result<()> {
    let PeerVolumeCopy { source, source_device, destination, destination_device, extent } = copy;
    let copy = plan_volume(call, VolumeCopy { source, destination, extent, kind: CopyKind::DEVICE_TO_DEVICE });
    copy_between(call, [source_device, destination_device], copy, order)
}

calls! {
    #[kind(Transfer)]
    fn cudaMemcpy | cudaMemcpy_ptds (call, to: Address, from: Address, count: u64, kind: CopyKind) {
        copy_bytes(call, count, CallForm::Synchronous, || plan_linear(call, to, from, count, kind))
    }

    #[kind(Transfer)]
    fn cudaMemcpyAsync | cudaMemcpyAsync_ptsz (
        call, to: Address, from: Address, count: u64, kind: CopyKind, stream: StreamId,
    ) {
        copy_bytes(call, count, CallForm::In(stream), || plan_linear(call, to, from, count, kind))
    }

    #[kind(Transfer)]
    fn cudaMemcpy2D | cudaMemcpy2D_ptds (
        call, to: Address, to_pitch: u64, from: Address, from_pitch: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        let extent = Extent { width, height, depth: 1 };
        call.copy(plan_rectangle(call, rows(to, to_pitch), rows(from, from_pitch), extent, kind)?, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpy2DAsync | cudaMemcpy2DAsync_ptsz (
        call, to: Address, to_pitch: u64, from: Address, from_pitch: u64, width: u64, height: u64, kind: CopyKind,
        stream: StreamId,
    ) {
        let extent = Extent { width, height, depth: 1 };
        call.copy(plan_rectangle(call, rows(to, to_pitch), rows(from, from_pitch), extent, kind)?, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpy3D | cudaMemcpy3D_ptds (call, copy: In<VolumeCopy>) {
        call.copy(plan_volume(call, copy.get()?)?, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpy3DAsync | cudaMemcpy3DAsync_ptsz (call, copy: In<VolumeCopy>, stream: StreamId) {
        call.copy(plan_volume(call, copy.get()?)?, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpyToSymbol | cudaMemcpyToSymbol_ptds (
        call, symbol: Address, from: Address, count: u64, offset: u64, kind: CopyKind,
    ) {
        copy_bytes(call, count, CallForm::Synchronous, || plan_to_symbol(call, symbol, from, count, offset, kind))
    }

    #[kind(Transfer)]
    fn cudaMemcpyToSymbolAsync | cudaMemcpyToSymbolAsync_ptsz (
        call, symbol: Address, from: Address, count: u64, offset: u64, kind: CopyKind, stream: StreamId,
    ) {
        copy_bytes(call, count, CallForm::In(stream), || plan_to_symbol(call, symbol, from, count, offset, kind))
    }

    #[kind(Transfer)]
    fn cudaMemcpyFromSymbol | cudaMemcpyFromSymbol_ptds (
        call, to: Address, symbol: Address, count: u64, offset: u64, kind: CopyKind,
    ) {
        copy_bytes(call, count, CallForm::Synchronous, || plan_from_symbol(call, to, symbol, count, offset, kind))
    }

    #[kind(Transfer)]
    fn cudaMemcpyFromSymbolAsync | cudaMemcpyFromSymbolAsync_ptsz (
        call, to: Address, symbol: Address, count: u64, offset: u64, kind: CopyKind, stream: StreamId,
    ) {
        copy_bytes(call, count, CallForm::In(stream), || plan_from_symbol(call, to, symbol, count, offset, kind))
    }

    #[kind(Transfer)]
    fn cudaMemcpyPeer(call, to: Address, to_device: i32, from: Address, from_device: i32, count: u64) {
        let copy = plan_linear(call, to, from, count, CopyKind::DEVICE_TO_DEVICE);
        copy_between(call, [from_device, to_device], copy, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpyPeerAsync(
        call, to: Address, to_device: i32, from: Address, from_device: i32, count: u64, stream: StreamId,
    ) {
        let copy = plan_linear(call, to, from, count, CopyKind::DEVICE_TO_DEVICE);
        copy_between(call, [from_device, to_device], copy, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpy3DPeer | cudaMemcpy3DPeer_ptds (call, copy: In<PeerVolumeCopy>) {
        copy_volume_between(call, copy.get()?, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpy3DPeerAsync | cudaMemcpy3DPeerAsync_ptsz (call, copy: In<PeerVolumeCopy>, stream: StreamId) {
        copy_volume_between(call, copy.get()?, CallForm::In(stream))
    }

    // The attributes only allow a copy to read its source later or sooner than we do.
    #[kind(Transfer)]
    fn cudaMemcpyBatchAsync | cudaMemcpyBatchAsync_ptsz | cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz (
        call, to: In<Address>, from: In<Address>, sizes: In<u64>, count: usize, _attributes: Address,
        _indices: Address, _attribute_count: usize, stream: StreamId,
    ) {
        let sides = to.list(count)?.into_iter().zip(from.list(count)?).zip(sizes.list(count)?);
        let copies = sides.map(|((to, from), size)| plan_linear(call, to, from, size, CopyKind::INFERRED));
        copies.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(|copy| call.copy(copy, CallForm::In(stream)))
    }
}
