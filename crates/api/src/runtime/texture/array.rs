//! Allocating, describing and freeing CUDA arrays.

use gpu::Result;
use gpu::texture::{ArrayFlags, ArrayId, ArrayShape, MipmapId, limits};

use super::format::Channels;
use crate::abi::{In, Out, ordinal};
use crate::entry::calls;

/// `cudaExtent`, in texels.
#[derive(Clone, Copy)]
#[repr(C)]
struct TexelExtent([u64; 3]);

fn shape(channels: In<Channels>, TexelExtent(extent): TexelExtent, flags: u32) -> Result<ArrayShape> {
    Ok(ArrayShape { format: channels.get()?.format()?, extent, flags: ArrayFlags(flags) })
}

calls! {
    fn cudaMallocArray(call, array: Out<ArrayId>, channels: In<Channels>, width: u64, height: u64, flags: u32) {
        array.set_with(|| call.create_array(shape(channels, TexelExtent([width, height, 0]), flags)?))
    }

    fn cudaMalloc3DArray(call, array: Out<ArrayId>, channels: In<Channels>, extent: TexelExtent, flags: u32) {
        array.set_with(|| call.create_array(shape(channels, extent, flags)?))
    }

    fn cudaMallocMipmappedArray(
        call, mipmap: Out<MipmapId>, channels: In<Channels>, extent: TexelExtent, levels: u32, flags: u32,
    ) {
        mipmap.set_with(|| call.create_mipmap(shape(channels, extent, flags)?, levels))
    }

    #[kind(Release)]
    fn cudaFreeArray | cuArrayDestroy (call, array: ArrayId) {
        if array.0 == 0 { call.ensure_usable() } else { call.free_array(array) }
    }

    #[kind(Release)]
    fn cudaFreeMipmappedArray | cuMipmappedArrayDestroy (call, mipmap: MipmapId) {
        if mipmap.0 == 0 { call.ensure_usable() } else { call.free_mipmap(mipmap) }
    }

    fn cudaGetMipmappedArrayLevel | cuMipmappedArrayGetLevel (call, array: Out<ArrayId>, mipmap: MipmapId, level: u32) {
        array.set(call.mipmap_level(mipmap, level)?)
    }

    fn cudaArrayGetInfo(call, channels: Out<Channels>, extent: Out<TexelExtent>, flags: Out<u32>, array: ArrayId) {
        let shape = call.array_shape(array)?;
        channels.offer(Channels::of(shape.format));
        extent.offer(TexelExtent(shape.extent));
        flags.offer(shape.flags.0);
        Ok(())
    }

    fn cudaGetChannelDesc(call, channels: Out<Channels>, array: ArrayId) {
        channels.set(Channels::of(call.array_shape(array)?.format))
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(call, width: Out<u64>, channels: In<Channels>, device: i32) {
        call.on(ordinal(device))?;
        channels.get()?.format()?;
        width.set(limits::TEXTURE_1D_LINEAR.into())
    }
}
