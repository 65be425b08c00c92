//! The memory that a texture or surface object can be made of.

use std::ops::RangeInclusive;

use hardware::{TEXTURE_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT};

use super::image::{TexelImage, TexelStorage, Texels};
use super::{ArrayFlags, ArrayId, MipmapId, TexelFormat, limits};
use crate::memory::Backed;
use crate::sync::lock;
use crate::{Call, Code, Error, Mistake, Result, require};

/// `cudaResourceDesc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextureResource {
    Array(ArrayId),
    Mipmap(MipmapId),
    Linear { address: u64, format: TexelFormat, bytes: u64 },
    Pitched { address: u64, format: TexelFormat, width: u64, height: u64, pitch: u64 },
}

/// `cudaResourceViewDesc`: some levels and layers of an array, perhaps read in another format of the same size.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceView {
    pub format: Option<TexelFormat>,
    pub extent: [u64; 3],
    pub levels: RangeInclusive<u32>,
    pub layers: RangeInclusive<u32>,
}

fn within(what: &str, asked: u64, limit: u32) -> Result<u32> {
    let excess = || Error::limit(Code::InvalidValue, what, asked, limit.into());
    u32::try_from(asked).ok().filter(|asked| *asked <= limit).ok_or_else(excess)
}

impl Call<'_> {
    pub(super) fn texels_of(&self, resource: TextureResource) -> Result<Texels> {
        match resource {
            TextureResource::Array(array) => self.texels_of_arrays(&[array], TexelStorage::Array),
            TextureResource::Mipmap(mipmap) => {
                let levels = lock(&self.shared.textures).levels(mipmap)?.to_vec();
                self.texels_of_arrays(&levels, TexelStorage::Mipmap)
            }
            TextureResource::Linear { address, format, bytes } => {
                let width = within("texels", bytes / u64::from(format.bytes()), limits::TEXTURE_1D_LINEAR)?;
                self.texels_in_memory(
                    address,
                    format,
                    TexelImage { offset: 0, size: [width, 1, 1], pitch: bytes },
                    TexelStorage::Linear,
                )
            }
            TextureResource::Pitched { address, format, width, height, pitch } => {
                let [widest, tallest, longest_pitch] = limits::TEXTURE_2D_LINEAR;
                let size = [within("texels of width", width, widest)?, within("rows", height, tallest)?.max(1), 1];
                within("bytes of pitch", pitch, longest_pitch)?;
                require(width != 0, "the width is 0")?;
                if height == 0 {
                    self.tolerate(&Error::invalid("the height is 0"));
                }
                if !pitch.is_multiple_of(TEXTURE_PITCH_ALIGNMENT.into()) {
                    let message = format!("the pitch of {pitch} bytes is no multiple of {TEXTURE_PITCH_ALIGNMENT}");
                    return Err(Error::invalid(message).help("allocate the memory with `cudaMallocPitch`"));
                }
                if width * u64::from(format.bytes()) > pitch {
                    self.tolerate(&Error::invalid("a row is longer than the pitch; the width counts texels"));
                }
                self.texels_in_memory(address, format, TexelImage { offset: 0, size, pitch }, TexelStorage::Pitched)
            }
        }
    }

    fn texels_of_arrays(&self, levels: &[ArrayId], storage: TexelStorage) -> Result<Texels> {
        let textures = lock(&self.shared.textures);
        let first = textures.array(levels[0])?;
        let levels = levels.iter().map(|&level| Ok(textures.array(level)?.image)).collect::<Result<_>>()?;
        Ok(Texels {
            address: first.allocation.address,
            format: first.shape.format,
            levels,
            storage,
            flags: first.shape.flags,
            dimensions: first.shape.dimensions(),
        })
    }

    fn texels_in_memory(
        &self,
        address: u64,
        format: TexelFormat,
        image: TexelImage,
        storage: TexelStorage,
    ) -> Result<Texels> {
        const ROLE: &str = "the texture's memory";
        let Some(Backed { allocation, .. }) = self.shared.locate(address, 1, ROLE)? else {
            let error = Error::new(Code::InvalidValue, Mistake::WrongSpace, format!("{ROLE} is pageable host memory"));
            return Err(error.help("copy it to device memory first"));
        };
        if let Some(rows) = allocation.rows.filter(|rows| image.size[1] > 1 && !image.pitch.is_multiple_of(rows.pitch))
        {
            let message = format!("the texture's pitch is {} bytes, but its memory's is {}", image.pitch, rows.pitch);
            let error = Error::new(Code::InvalidValue, Mistake::PitchPadding, message).about(&allocation);
            self.tolerate(&error.help("set `pitchInBytes` to the pitch that the allocation returned"));
        }
        if !address.is_multiple_of(TEXTURE_ALIGNMENT.into()) {
            let error = Error::invalid(format!("{ROLE} does not start on a multiple of {TEXTURE_ALIGNMENT} bytes"));
            return Err(error.help("pass the start of the allocation, and add the offset to the coordinates"));
        }
        // A texture that overhangs its allocation does no harm until it is read there.
        let reach = image.pitch * u64::from(image.size[1] - 1) + u64::from(image.size[0]) * u64::from(format.bytes());
        if let Err(overhang) = self.shared.locate(address, reach, ROLE) {
            self.tolerate(&overhang);
        }
        let dimensions = if storage == TexelStorage::Linear { 1 } else { 2 };
        Ok(Texels { address, format, levels: vec![image], storage, flags: ArrayFlags::default(), dimensions })
    }
}

impl ResourceView {
    pub(super) fn narrow(&self, texels: &mut Texels) -> Result<()> {
        require(texels.is_array(), "only an array can have a view")?;
        let format = self.format.unwrap_or(texels.format);
        require(format.bytes() == texels.format.bytes(), "the view's texels differ in size from the array's")?;
        let extent = self.extent.map(|side| side.max(1));
        let size = texels.levels[0].size.map(u64::from);
        require(extent == size, "the view's width, height and depth must be the array's")?;
        let has = |range: &RangeInclusive<u32>, count: u32| !range.is_empty() && *range.end() < count;
        require(has(&self.levels, texels.levels.len() as u32), "the view names a level that the array lacks")?;
        require(has(&self.layers, texels.layers().max(1)), "the view names a layer that the array lacks")?;
        texels.format = format;
        texels.levels = texels.levels[*self.levels.start() as usize..=*self.levels.end() as usize].to_vec();
        if texels.layers() != 0 {
            let slices = texels.slices_per_layer();
            for image in &mut texels.levels {
                image.offset += u64::from(self.layers.start() * slices) * image.slice_bytes();
                image.size[2] = (self.layers.end() - self.layers.start() + 1) * slices;
            }
        }
        Ok(())
    }
}
