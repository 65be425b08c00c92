//! Filling memory with a byte.

use gpu::{BoxLayout, Call, CallForm, Extent, Result, StreamId, require};

use super::copy::rows;
use super::memory::{PitchedPointer, Size3};
use crate::abi::Address;
use crate::entry::calls;

fn fill(call: &Call, to: BoxLayout, extent: Extent, value: i32, order: CallForm) -> Result<()> {
    call.ensure_usable()?;
    call.fill(call.plan_fill_in(order, to, extent, value as u32, 1)?, order)
}

fn fill_volume(call: &Call, to: PitchedPointer, value: i32, size: Size3, order: CallForm) -> Result<()> {
    let PitchedPointer { address, pitch, height, .. } = to;
    let extent = Extent::from(size);
    require(extent.bytes() == 0 || height == 0 || extent.height <= height, "the box is higher than a slice")?;
    fill(call, BoxLayout { address, pitch, slice_pitch: pitch.saturating_mul(height) }, extent, value, order)
}

calls! {
    #[kind(Fill)]
    fn cudaMemset | cudaMemset_ptds (call, to: Address, value: i32, count: u64) {
        fill(call, rows(to, count), Extent::linear(count), value, CallForm::Synchronous)
    }

    #[kind(Fill)]
    fn cudaMemsetAsync | cudaMemsetAsync_ptsz (call, to: Address, value: i32, count: u64, stream: StreamId) {
        fill(call, rows(to, count), Extent::linear(count), value, CallForm::In(stream))
    }

    #[kind(Fill)]
    fn cudaMemset2D | cudaMemset2D_ptds (call, to: Address, pitch: u64, value: i32, width: u64, height: u64) {
        fill(call, rows(to, pitch), Extent { width, height, depth: 1 }, value, CallForm::Synchronous)
    }

    #[kind(Fill)]
    fn cudaMemset2DAsync | cudaMemset2DAsync_ptsz (
        call, to: Address, pitch: u64, value: i32, width: u64, height: u64, stream: StreamId,
    ) {
        fill(call, rows(to, pitch), Extent { width, height, depth: 1 }, value, CallForm::In(stream))
    }

    #[kind(Fill)]
    fn cudaMemset3D | cudaMemset3D_ptds (call, to: PitchedPointer, value: i32, size: Size3) {
        fill_volume(call, to, value, size, CallForm::Synchronous)
    }

    #[kind(Fill)]
    fn cudaMemset3DAsync | cudaMemset3DAsync_ptsz (
        call, to: PitchedPointer, value: i32, size: Size3, stream: StreamId,
    ) {
        fill_volume(call, to, value, size, CallForm::In(stream))
    }
}
