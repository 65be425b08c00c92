//! Arrays, textures and surfaces, as the driver describes them.

use gpu::texture::{AddressMode, ArrayFlags, ArrayId, ArrayShape, ChannelKind, Filter, MipmapId, TextureResource};
use gpu::texture::{Sampler, TexelFormat, TextureDescription};
use gpu::{Error, Result};

use crate::abi::{Address, In, Out};
use crate::entry::calls;
use crate::runtime::texture::object::{ADDRESS_MODES, FILTERS, ViewDesc, named};

/// The values of `CUarray_format`, with the bits of a channel.
const FORMATS: [(u32, ChannelKind, u32); 8] = [
    (0x01, ChannelKind::Unsigned, 8),
    (0x02, ChannelKind::Unsigned, 16),
    (0x03, ChannelKind::Unsigned, 32),
    (0x08, ChannelKind::Signed, 8),
    (0x09, ChannelKind::Signed, 16),
    (0x0a, ChannelKind::Signed, 32),
    (0x10, ChannelKind::Float, 16),
    (0x20, ChannelKind::Float, 32),
];

/// A `CUarray_format` and a number of channels.
#[derive(Clone, Copy)]
#[repr(C)]
struct Format(u32, u32);

impl Format {
    fn texel(self) -> Result<TexelFormat> {
        match FORMATS.into_iter().find(|(number, ..)| *number == self.0) {
            Some((_, kind, bits)) => TexelFormat::new(kind, bits, self.1),
            None if self.0 > 0x20 => Err(Error::unsupported("a normalised, planar or block-compressed array format")),
            None => Err(Error::invalid(format!("{} is no `CUarray_format`", self.0))),
        }
    }

    fn of(texel: TexelFormat) -> Result<Format> {
        let known =
            FORMATS.into_iter().find(|(_, kind, bits)| (*kind, *bits) == (texel.kind(), 8 * texel.channel_bytes()));
        known
            .map(|(number, ..)| Format(number, texel.channels()))
            .ok_or_else(|| Error::unsupported("describing a normalised array"))
    }
}

/// `CUDA_ARRAY_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
struct Flat([u64; 2], Format);

/// `CUDA_ARRAY3D_DESCRIPTOR`
#[derive(Clone, Copy)]
#[repr(C)]
struct Deep([u64; 3], Format, u32);

impl Deep {
    fn shape(self) -> Result<ArrayShape> {
        Ok(ArrayShape { extent: self.0, format: self.1.texel()?, flags: ArrayFlags(self.2) })
    }
}

/// `CUDA_RESOURCE_DESC`. Each member of its union starts like the longest.
#[derive(Clone, Copy)]
#[repr(C)]
struct ResourceDescription {
    kind: u32,
    target: Address,
    format: Format,
    width: u64,
    height: u64,
    pitch: u64,
}

impl ResourceDescription {
    fn resource(self) -> Result<TextureResource> {
        let ResourceDescription { kind, target: address, format, width, height, pitch } = self;
        Ok(match kind {
            0 => TextureResource::Array(ArrayId(address)),
            1 => TextureResource::Mipmap(MipmapId(address)),
            2 => TextureResource::Linear { address, format: format.texel()?, bytes: width },
            3 => TextureResource::Pitched { address, format: format.texel()?, width, height, pitch },
            _ => return Err(Error::invalid(format!("{kind} is no `CUresourcetype`"))),
        })
    }
}

/// `CUDA_TEXTURE_DESC`
#[derive(Clone, Copy)]
#[repr(C)]
struct Sampling {
    address_modes: [u32; 3],
    filter: u32,
    flags: u32,
    max_anisotropy: u32,
    level_filter: u32,
    level_bias: f32,
    min_level: f32,
    max_level: f32,
    border: [u32; 4],
}

impl Sampling {
    /// Unlike the runtime, the driver reads narrow integers as fractions unless told otherwise.
    fn sampler(self, texel: TexelFormat) -> Result<Sampler> {
        let has = |flag: u32| self.flags & flag != 0;
        let [x, y, z]: [Result<AddressMode>; 3] =
            self.address_modes.map(|mode| named(&ADDRESS_MODES, mode, "CUaddress_mode"));
        let [filter, level_filter]: [Result<Filter>; 2] =
            [self.filter, self.level_filter].map(|mode| named(&FILTERS, mode, "CUfilter_mode"));
        let is_narrow_integer =
            matches!(texel.kind(), ChannelKind::Signed | ChannelKind::Unsigned) && texel.channel_bytes() < 4;
        Ok(Sampler {
            address_modes: [x?, y?, z?],
            filter: filter?,
            normalised_values: is_narrow_integer && !has(0x01),
            normalised_coordinates: has(0x02),
            srgb: has(0x10),
            exact_trilinear: has(0x20),
            seamless_cubemap: has(0x40),
            border: self.border,
            max_anisotropy: self.max_anisotropy,
            level_filter: level_filter?,
            level_bias: self.level_bias,
            min_level: self.min_level,
            max_level: self.max_level,
        })
    }
}

calls! {
    fn cuArrayCreate_v2(call, out: Out<ArrayId>, description: In<Flat>) {
        let Flat([width, height], format) = description.get()?;
        out.set_with(|| call.create_array(Deep([width, height, 0], format, 0).shape()?))
    }

    fn cuArray3DCreate_v2(call, out: Out<ArrayId>, description: In<Deep>) {
        out.set_with(|| call.create_array(description.get()?.shape()?))
    }

    fn cuMipmappedArrayCreate(call, out: Out<MipmapId>, description: In<Deep>, levels: u32) {
        out.set_with(|| call.create_mipmap(description.get()?.shape()?, levels))
    }

    fn cuArrayGetDescriptor_v2(call, out: Out<Flat>, array: ArrayId) {
        let shape = call.array_shape(array)?;
        out.set(Flat([shape.extent[0], shape.extent[1]], Format::of(shape.format)?))
    }

    fn cuArray3DGetDescriptor_v2(call, out: Out<Deep>, array: ArrayId) {
        let shape = call.array_shape(array)?;
        out.set(Deep(shape.extent, Format::of(shape.format)?, shape.flags.0))
    }

    fn cuTexObjectCreate(
        call, out: Out<u64>, resource: In<ResourceDescription>, sampling: In<Sampling>, view: In<ViewDesc>,
    ) {
        let resource = resource.get()?.resource()?;
        let view = view.get().ok().map(ViewDesc::view).transpose()?;
        let texel = match resource {
            TextureResource::Array(array) => call.array_shape(array)?.format,
            TextureResource::Mipmap(mipmap) => call.array_shape(call.mipmap_level(mipmap, 0)?)?.format,
            TextureResource::Linear { format, .. } | TextureResource::Pitched { format, .. } => format,
        };
        let sampler = sampling.get()?.sampler(view.as_ref().and_then(|view| view.format).unwrap_or(texel))?;
        out.set_with(|| call.create_texture(TextureDescription { resource, sampler, view }))
    }

    fn cuSurfObjectCreate(call, out: Out<u64>, resource: In<ResourceDescription>) {
        let TextureResource::Array(array) = resource.get()?.resource()? else {
            return Err(Error::invalid("a surface needs an array"));
        };
        out.set_with(|| call.create_surface(array))
    }
}
