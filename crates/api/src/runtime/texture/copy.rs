//! Copies to and from CUDA arrays. Once an array's side has been found, they are ordinary pitched copies.

use gpu::texture::ArrayId;
use gpu::{
    BoxLayout, Call, CallForm, Code, Direction, Error, Extent, Memcpy, Mistake, Result, Side, StreamId, require,
};

use crate::abi::Address;
use crate::entry::calls;
use crate::runtime::copy::{CopyKind, Volume, VolumeCopy, plan, rows};

/// One side of a copy that has at most two dimensions.
#[derive(Clone, Copy)]
enum End {
    /// With the byte and the row at which the copy starts.
    Array(ArrayId, [u64; 2]),
    Memory(BoxLayout),
}

/// How much is copied.
#[derive(Clone, Copy)]
enum Amount {
    /// Bytes of each row, and rows.
    Rectangle(u64, u64),
    /// Bytes, which run on from one row of an array to the next.
    Run(u64),
}

fn copy(call: &Call, to: End, from: End, amount: Amount, kind: CopyKind, order: CallForm) -> Result<()> {
    let extent = match amount {
        Amount::Rectangle(width, height) => Extent { width, height, depth: 1 },
        Amount::Run(bytes) => Extent::linear(bytes),
    };
    let layout = |end, side| match (end, amount) {
        (End::Memory(layout), _) => Ok(layout),
        _ if side == Some(Side::Host) => {
            let message = "the direction says that the array is on the host";
            Err(Error::new(Code::InvalidMemcpyDirection, Mistake::WrongSpace, message).help("use `cudaMemcpyDefault`"))
        }
        (End::Array(array, [x, y]), Amount::Rectangle(..)) => call.array_box(array, [x, y, 0], extent),
        (End::Array(array, at), Amount::Run(bytes)) => call.array_run(array, at, bytes),
    };
    let direction = kind.direction()?;
    call.copy(plan(call, layout(to, direction.to)?, layout(from, direction.from)?, extent, kind)?, order)
}

fn memory(address: Address, pitch: u64) -> End {
    End::Memory(rows(address, pitch))
}

/// `cudaMemcpy3D` with an array on one side or both. Widths then count its texels.
pub fn plan_with_array(call: &Call, VolumeCopy { source, destination, extent, kind }: VolumeCopy) -> Result<Memcpy> {
    let array = |side: Volume| (side.array != 0).then_some(ArrayId(side.array));
    let texel_bytes = |array| call.array_shape(array).map(|shape| u64::from(shape.format.bytes()));
    let sizes = [source, destination].into_iter().filter_map(array).map(texel_bytes).collect::<Result<Vec<_>>>()?;
    require(sizes.iter().all(|&size| size == sizes[0]), "the texels of the two arrays differ in size")?;
    let in_bytes = |texels: u64| texels.saturating_mul(sizes[0]);
    let texels = extent.width;
    let extent = Extent::from(extent);
    let extent = Extent { width: in_bytes(extent.width), ..extent };
    let layout = |side: Volume| {
        let Some(array) = array(side) else {
            // The runtime holds the pitch against the width in texels, and the driver against that in bytes.
            let passes_runtime = texels <= side.pointer.pitch;
            return side.layout(extent).map_err(|error| match passes_runtime {
                true => Error { code: Code::InvalidValue, ..error },
                false => error,
            });
        };
        require(side.pointer.address == 0, "one side of the copy is given both as an array and as a pointer")?;
        let [x, y, z] = side.position;
        call.array_box(array, [in_bytes(x), y, z], extent)
    };
    // This call overlooks a direction that puts an array on the host.
    let corrected = |side, said: Option<Side>| said.map(|said| if array(side).is_some() { Side::Device } else { said });
    let Direction { from, to } = kind.direction()?;
    let kind = CopyKind::of(Direction { from: corrected(source, from), to: corrected(destination, to) });
    plan(call, layout(destination)?, layout(source)?, extent, kind)
}

calls! {
    #[kind(Transfer)]
    fn cudaMemcpy2DToArray | cudaMemcpy2DToArray_ptds (
        call, to: ArrayId, x: u64, y: u64, from: Address, pitch: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        let amount = Amount::Rectangle(width, height);
        copy(call, End::Array(to, [x, y]), memory(from, pitch), amount, kind, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpy2DToArrayAsync | cudaMemcpy2DToArrayAsync_ptsz (
        call, to: ArrayId, x: u64, y: u64, from: Address, pitch: u64, width: u64, height: u64, kind: CopyKind,
        stream: StreamId,
    ) {
        let amount = Amount::Rectangle(width, height);
        copy(call, End::Array(to, [x, y]), memory(from, pitch), amount, kind, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpy2DFromArray | cudaMemcpy2DFromArray_ptds (
        call, to: Address, pitch: u64, from: ArrayId, x: u64, y: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        let amount = Amount::Rectangle(width, height);
        copy(call, memory(to, pitch), End::Array(from, [x, y]), amount, kind, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpy2DFromArrayAsync | cudaMemcpy2DFromArrayAsync_ptsz (
        call, to: Address, pitch: u64, from: ArrayId, x: u64, y: u64, width: u64, height: u64, kind: CopyKind,
        stream: StreamId,
    ) {
        let amount = Amount::Rectangle(width, height);
        copy(call, memory(to, pitch), End::Array(from, [x, y]), amount, kind, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpy2DArrayToArray | cudaMemcpy2DArrayToArray_ptds (
        call, to: ArrayId, to_x: u64, to_y: u64, from: ArrayId, from_x: u64, from_y: u64, width: u64, height: u64,
        kind: CopyKind,
    ) {
        let to = End::Array(to, [to_x, to_y]);
        let from = End::Array(from, [from_x, from_y]);
        copy(call, to, from, Amount::Rectangle(width, height), kind, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpyToArray | cudaMemcpyToArray_ptds (
        call, to: ArrayId, x: u64, y: u64, from: Address, count: u64, kind: CopyKind,
    ) {
        copy(call, End::Array(to, [x, y]), memory(from, count), Amount::Run(count), kind, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpyToArrayAsync | cudaMemcpyToArrayAsync_ptsz (
        call, to: ArrayId, x: u64, y: u64, from: Address, count: u64, kind: CopyKind, stream: StreamId,
    ) {
        copy(call, End::Array(to, [x, y]), memory(from, count), Amount::Run(count), kind, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpyFromArray | cudaMemcpyFromArray_ptds (
        call, to: Address, from: ArrayId, x: u64, y: u64, count: u64, kind: CopyKind,
    ) {
        copy(call, memory(to, count), End::Array(from, [x, y]), Amount::Run(count), kind, CallForm::Synchronous)
    }

    #[kind(Transfer)]
    fn cudaMemcpyFromArrayAsync | cudaMemcpyFromArrayAsync_ptsz (
        call, to: Address, from: ArrayId, x: u64, y: u64, count: u64, kind: CopyKind, stream: StreamId,
    ) {
        copy(call, memory(to, count), End::Array(from, [x, y]), Amount::Run(count), kind, CallForm::In(stream))
    }

    #[kind(Transfer)]
    fn cudaMemcpyArrayToArray | cudaMemcpyArrayToArray_ptds (
        call, to: ArrayId, to_x: u64, to_y: u64, from: ArrayId, from_x: u64, from_y: u64, count: u64, kind: CopyKind,
    ) {
        let to = End::Array(to, [to_x, to_y]);
        let from = End::Array(from, [from_x, from_y]);
        copy(call, to, from, Amount::Run(count), kind, CallForm::Synchronous)
    }
}
