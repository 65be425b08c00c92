//! Making and freeing arrays, and finding a copy's bytes in them.

use std::sync::Arc;

use super::image::TexelImage;
use super::{ArrayShape, Textures};
use crate::sync::lock;
use crate::{
    ALIGNMENT, Allocation, AllocationRequest, BoxLayout, Call, Code, Error, Extent, MemoryKind, Mistake, Result,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct ArrayId(pub u64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct MipmapId(pub u64);

/// An array of its own, or one level of a mipmap. The levels share an allocation.
#[derive(Clone)]
pub(super) struct CudaArray {
    pub shape: ArrayShape,
    pub allocation: Arc<Allocation>,
    pub image: TexelImage,
    is_level: bool,
}

impl CudaArray {
    fn layout(&self, at: [u64; 3]) -> BoxLayout {
        let address = self.allocation.address + self.image.locate(at.map(|index| index as u32));
        BoxLayout { address, pitch: self.image.pitch, slice_pitch: self.image.slice_bytes() }
    }

    fn overrun(&self, message: String) -> Error {
        let [width, height, depth] = self.image.size;
        let bytes = self.shape.format.bytes();
        let message = format!("{message} an array of {width} by {height} by {depth} texels of {bytes} bytes");
        Error::new(Code::InvalidValue, Mistake::OutOfBounds, message)
            .help("widths and x offsets count bytes, except that `cudaMemcpy3D` counts an array's texels")
            .about(&self.allocation)
    }
}

impl Textures {
    pub(super) fn array(&self, id: ArrayId) -> Result<&CudaArray> {
        self.arrays.get(&id).ok_or_else(|| Error::stale("array"))
    }

    pub(super) fn levels(&self, id: MipmapId) -> Result<&[ArrayId]> {
        self.mipmaps.get(&id).map(Vec::as_slice).ok_or_else(|| Error::stale("mipmapped array"))
    }
}

impl Call<'_> {
    pub fn create_array(&self, shape: ArrayShape) -> Result<ArrayId> {
        Ok(self.create_levels(shape, None)?[0])
    }

    /// The number of levels is clamped to what the shape allows.
    pub fn create_mipmap(&self, shape: ArrayShape, levels: u32) -> Result<MipmapId> {
        let levels = self.create_levels(shape, Some(levels))?;
        let id = MipmapId(self.shared.handles.next());
        lock(&self.shared.textures).mipmaps.insert(id, levels);
        Ok(id)
    }

    fn create_levels(&self, shape: ArrayShape, levels: Option<u32>) -> Result<Vec<ArrayId>> {
        shape.validate(levels.is_some())?;
        let mut size = 0u64;
        let place = |shape: ArrayShape| {
            let image = TexelImage::of_array(&shape, size.next_multiple_of(ALIGNMENT));
            size = image.offset + image.bytes();
            (shape, image)
        };
        let images: Vec<_> = shape.levels().take(levels.unwrap_or(1).max(1) as usize).map(place).collect();
        let allocation = self.allocate(AllocationRequest::new(MemoryKind::Array, size))?;
        let mut textures = lock(&self.shared.textures);
        let register = |(shape, image)| {
            let id = ArrayId(self.shared.handles.next());
            textures
                .arrays
                .insert(id, CudaArray { shape, allocation: allocation.clone(), image, is_level: levels.is_some() });
            id
        };
        Ok(images.into_iter().map(register).collect())
    }

    pub fn free_array(&self, id: ArrayId) -> Result<()> {
        let array = self.array(id).map_err(Error::in_freeing)?;
        if array.is_level {
            return Err(Error::invalid("the array is a level of a mipmap")
                .help("use `cudaFreeMipmappedArray`")
                .in_freeing());
        }
        self.free(array.allocation.address, |kind| kind == MemoryKind::Array)?;
        lock(&self.shared.textures).arrays.remove(&id);
        Ok(())
    }

    pub fn free_mipmap(&self, id: MipmapId) -> Result<()> {
        let first = self.mipmap_level(id, 0).map_err(Error::in_freeing)?;
        self.free(self.array(first)?.allocation.address, |kind| kind == MemoryKind::Array)?;
        let mut textures = lock(&self.shared.textures);
        for level in textures.mipmaps.remove(&id).unwrap_or_default() {
            textures.arrays.remove(&level);
        }
        Ok(())
    }

    pub fn mipmap_level(&self, id: MipmapId, level: u32) -> Result<ArrayId> {
        let textures = lock(&self.shared.textures);
        let levels = textures.levels(id)?;
        let missing = || Error::invalid(format!("there is no level {level} among the mipmap's {}", levels.len()));
        levels.get(level as usize).copied().ok_or_else(missing)
    }

    pub fn array_shape(&self, id: ArrayId) -> Result<ArrayShape> {
        Ok(self.array(id)?.shape)
    }

    /// One side of a copy: the box of `extent` that starts `at` a byte, a row and a slice of an array.
    pub fn array_box(&self, id: ArrayId, at: [u64; 3], extent: Extent) -> Result<BoxLayout> {
        let array = self.array(id)?;
        let sides = [extent.width, extent.height, extent.depth];
        let room = [array.image.pitch, array.image.size[1].into(), array.image.size[2].into()];
        if extent.bytes() != 0 && (0..3).any(|axis| at[axis].saturating_add(sides[axis]) > room[axis]) {
            let [width, height, depth] = sides;
            let [x, y, z] = at;
            return Err(array.overrun(format!("{width} bytes by {height} by {depth} at ({x}, {y}, {z}) do not fit")));
        }
        let is_whole = |bytes: u64| bytes.is_multiple_of(array.shape.format.bytes().into());
        if !is_whole(at[0]) || !is_whole(extent.width) {
            self.tolerate(&Error::invalid("the offset and width, in bytes, must cover whole texels"));
        }
        Ok(array.layout(at))
    }

    /// One side of a copy of `bytes` that starts `at` a byte and a row of an array, and runs on from row to row.
    pub fn array_run(&self, id: ArrayId, [x, y]: [u64; 2], bytes: u64) -> Result<BoxLayout> {
        let array = self.array(id)?;
        let end = y.saturating_mul(array.image.pitch).saturating_add(x).saturating_add(bytes);
        if bytes != 0 && (x >= array.image.pitch || end > array.image.slice_bytes()) {
            return Err(array.overrun(format!("{bytes} bytes from ({x}, {y}) do not fit")));
        }
        Ok(array.layout([x, y, 0]))
    }

    fn array(&self, id: ArrayId) -> Result<CudaArray> {
        lock(&self.shared.textures).array(id).cloned()
    }
}
