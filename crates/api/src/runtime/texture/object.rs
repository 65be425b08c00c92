//! Texture and surface objects, and the structures that describe them.

use gpu::texture::{
    AddressMode, ArrayId, Filter, MipmapId, ResourceView, Sampler, TextureDescription, TextureResource,
};
use gpu::{Call, Code, Error, Result};

use super::format::{Channels, ViewFormat};
use crate::abi::{Address, In, Out};
use crate::entry::calls;

/// The values of each C enum, from 0.
pub const ADDRESS_MODES: [AddressMode; 4] =
    [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
pub const FILTERS: [Filter; 2] = [Filter::Point, Filter::Linear];
const READ_MODES: [bool; 2] = [false, true];

pub fn named<T: Copy>(values: &[T], number: u32, name: &str) -> Result<T> {
    let unknown =
        || Error::invalid(format!("{number} is no `{name}`")).help("clear the structure before filling it in");
    values.get(number as usize).copied().ok_or_else(unknown)
}

fn number<T: PartialEq>(values: &[T], value: T) -> u32 {
    values.iter().take_while(|other| **other != value).count() as u32
}

/// `cudaResourceDesc`, as far as CUDA 12 and 13 agree. Each member of its union starts like the longest.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct ResourceDesc {
    kind: u32,
    /// An array, a mipmap or an address.
    target: Address,
    channels: Channels,
    /// In bytes for linear memory, in texels for pitched.
    width: u64,
    height: u64,
    pitch: u64,
}

impl ResourceDesc {
    fn resource(self) -> Result<TextureResource> {
        let ResourceDesc { kind, target: address, channels, width, height, pitch } = self;
        match kind {
            0 => Ok(TextureResource::Array(ArrayId(address))),
            1 => Ok(TextureResource::Mipmap(MipmapId(address))),
            2 => Ok(TextureResource::Linear { address, format: channels.format()?, bytes: width }),
            3 => Ok(TextureResource::Pitched { address, format: channels.format()?, width, height, pitch }),
            _ => Err(Error::invalid(format!("{kind} is no `cudaResourceType`"))),
        }
    }

    fn of(resource: TextureResource) -> ResourceDesc {
        let start = |kind, target| ResourceDesc { kind, target, ..ResourceDesc::default() };
        match resource {
            TextureResource::Array(array) => start(0, array.0),
            TextureResource::Mipmap(mipmap) => start(1, mipmap.0),
            TextureResource::Linear { address, format, bytes } => {
                ResourceDesc { channels: Channels::of(format), width: bytes, ..start(2, address) }
            }
            TextureResource::Pitched { address, format, width, height, pitch } => {
                ResourceDesc { channels: Channels::of(format), width, height, pitch, ..start(3, address) }
            }
        }
    }
}

/// `cudaTextureDesc`
#[derive(Clone, Copy)]
#[repr(C)]
struct TextureDesc {
    address_modes: [u32; 3],
    filter: u32,
    read_mode: u32,
    srgb: u32,
    border: [u32; 4],
    normalised_coordinates: u32,
    max_anisotropy: u32,
    level_filter: u32,
    level_bias: f32,
    min_level: f32,
    max_level: f32,
    exact_trilinear: u32,
    seamless_cubemap: u32,
}

impl TextureDesc {
    fn sampler(self) -> Result<Sampler> {
        let [x, y, z] = self.address_modes.map(|mode| named(&ADDRESS_MODES, mode, "cudaTextureAddressMode"));
        let [filter, level_filter] =
            [self.filter, self.level_filter].map(|mode| named(&FILTERS, mode, "cudaTextureFilterMode"));
        Ok(Sampler {
            address_modes: [x?, y?, z?],
            filter: filter?,
            normalised_values: named(&READ_MODES, self.read_mode, "cudaTextureReadMode")?,
            srgb: self.srgb != 0,
            border: self.border,
            normalised_coordinates: self.normalised_coordinates != 0,
            max_anisotropy: self.max_anisotropy,
            level_filter: level_filter?,
            level_bias: self.level_bias,
            min_level: self.min_level,
            max_level: self.max_level,
            exact_trilinear: self.exact_trilinear != 0,
            seamless_cubemap: self.seamless_cubemap != 0,
        })
    }

    fn of(sampler: Sampler) -> TextureDesc {
        TextureDesc {
            address_modes: sampler.address_modes.map(|mode| number(&ADDRESS_MODES, mode)),
            filter: number(&FILTERS, sampler.filter),
            read_mode: number(&READ_MODES, sampler.normalised_values),
            srgb: sampler.srgb.into(),
            border: sampler.border,
            normalised_coordinates: sampler.normalised_coordinates.into(),
            max_anisotropy: sampler.max_anisotropy,
            level_filter: number(&FILTERS, sampler.level_filter),
            level_bias: sampler.level_bias,
            min_level: sampler.min_level,
            max_level: sampler.max_level,
            exact_trilinear: sampler.exact_trilinear.into(),
            seamless_cubemap: sampler.seamless_cubemap.into(),
        }
    }
}

/// `cudaResourceViewDesc`, without the reserve that CUDA 13 added.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ViewDesc {
    format: ViewFormat,
    extent: [u64; 3],
    /// The first and the last.
    levels: [u32; 2],
    layers: [u32; 2],
}

impl ViewDesc {
    pub fn view(self) -> Result<ResourceView> {
        let [levels, layers] = [self.levels, self.layers].map(|[first, last]| first..=last);
        Ok(ResourceView { format: self.format.format()?, extent: self.extent, levels, layers })
    }

    fn of(view: ResourceView) -> ViewDesc {
        let [levels, layers] = [view.levels, view.layers].map(|range| range.into_inner().into());
        ViewDesc { format: ViewFormat::of(view.format), extent: view.extent, levels, layers }
    }
}

/// What stands for the view of a texture that was given none.
fn plain_view(call: &Call, resource: TextureResource) -> Result<ResourceView> {
    let array = match resource {
        TextureResource::Array(array) => array,
        TextureResource::Mipmap(mipmap) => call.mipmap_level(mipmap, 0)?,
        _ => return Err(Error::invalid("only a texture of an array has a view")),
    };
    Ok(ResourceView { format: None, extent: call.array_shape(array)?.extent, levels: 0..=0, layers: 0..=0 })
}

calls! {
    fn cudaCreateTextureObject(
        call, texture: Out<u64>, resource: In<ResourceDesc>, sampler: In<TextureDesc>, view: In<ViewDesc>,
    ) {
        let resource = resource.get()?.resource()?;
        let sampler = sampler.get().map_err(|error| Error { code: Code::InvalidResourceHandle, ..error })?.sampler()?;
        let view = view.get().ok().map(ViewDesc::view).transpose()?;
        texture.set_with(|| call.create_texture(TextureDescription { resource, sampler, view }))
    }

    #[kind(Release)]
    fn cudaDestroyTextureObject | cuTexObjectDestroy (call, texture: u64) {
        if texture == 0 { call.ensure_usable() } else { call.destroy_texture(texture) }
    }

    fn cudaGetTextureObjectResourceDesc(call, resource: Out<ResourceDesc>, texture: u64) {
        resource.set(ResourceDesc::of(call.texture_description(texture)?.resource))
    }

    fn cudaGetTextureObjectTextureDesc(call, sampler: Out<TextureDesc>, texture: u64) {
        sampler.set(TextureDesc::of(call.texture_description(texture)?.sampler))
    }

    fn cudaGetTextureObjectResourceViewDesc(call, view: Out<ViewDesc>, texture: u64) {
        let description = call.texture_description(texture)?;
        view.set(ViewDesc::of(description.view.map_or_else(|| plain_view(call, description.resource), Ok)?))
    }

    fn cudaCreateSurfaceObject(call, surface: Out<u64>, resource: In<ResourceDesc>) {
        let TextureResource::Array(array) = resource.get()?.resource()? else {
            return Err(Error::invalid("a surface needs a CUDA array").help("set `resType` to `cudaResourceTypeArray`"));
        };
        surface.set_with(|| call.create_surface(array))
    }

    #[kind(Release)]
    fn cudaDestroySurfaceObject | cuSurfObjectDestroy (call, surface: u64) {
        if surface == 0 { call.ensure_usable() } else { call.destroy_surface(surface) }
    }

    fn cudaGetSurfaceObjectResourceDesc(call, resource: Out<ResourceDesc>, surface: u64) {
        resource.set(ResourceDesc::of(TextureResource::Array(call.surface_array(surface)?)))
    }
}
