//! The life of texture and surface objects.

use std::sync::Arc;

use engine::Texture;

use super::sampled::SampledTexture;
use super::surface::Surface;
use super::{ArrayFlags, ArrayId, Filter, ResourceView, Sampler, TextureResource};
use crate::platform::SharedPlatform;
use crate::sync::lock;
use crate::{Call, DeviceId, Doomed, Error, OperationId, Result, require};

/// Programs destroy an object right after launching the kernel that uses it, so this many are kept for such kernels.
const REMEMBERED_OBJECTS: usize = 1 << 14;

/// A texture object as the program asked for it.
#[derive(Clone, Debug, PartialEq)]
pub struct TextureDescription {
    pub resource: TextureResource,
    pub sampler: Sampler,
    pub view: Option<ResourceView>,
}

#[derive(Clone)]
enum ObjectRole {
    Texture(Box<TextureDescription>),
    Surface(ArrayId),
}

pub(super) struct TextureObject {
    pub device: DeviceId,
    origin: ObjectRole,
    texture: Arc<dyn Texture>,
    /// The first operation to be enqueued after its destruction.
    gone_from: Option<OperationId>,
}

impl SharedPlatform {
    /// The object that a kernel finds under `handle`.
    pub(crate) fn texture(&self, handle: u64, device: DeviceId, launch: OperationId) -> Option<Arc<dyn Texture>> {
        let textures = lock(&self.textures);
        let object = textures.objects.get(&handle).filter(|object| object.device == device)?;
        object.gone_from.is_none_or(|gone| launch < gone).then(|| object.texture.clone())
    }
}

fn unknown(what: &str) -> Error {
    Error::invalid(format!("the {what} object was never created, or has been destroyed"))
}

impl Call<'_> {
    pub fn create_texture(&self, description: TextureDescription) -> Result<u64> {
        self.ensure_usable()?;
        let mut texels = self.texels_of(description.resource)?;
        description.view.iter().try_for_each(|view| view.narrow(&mut texels))?;
        // This goes for linear memory too, though that is never filtered.
        if description.sampler.filter == Filter::Linear {
            texels.format.require_filterable(description.sampler.normalised_values)?;
        }
        let is_cubemap = texels.has(ArrayFlags::CUBEMAP);
        require(is_cubemap || !description.sampler.seamless_cubemap, "only a cubemap can have `seamlessCubemap`")?;
        let texture = SampledTexture::new(texels, description.sampler)?;
        Ok(self.add_object(Arc::new(texture), ObjectRole::Texture(Box::new(description))))
    }

    pub fn create_surface(&self, array: ArrayId) -> Result<u64> {
        self.ensure_usable()?;
        let texels = self.texels_of(TextureResource::Array(array))?;
        if !texels.has(ArrayFlags::SURFACE) {
            let error = Error::invalid("the array was not allocated for use as a surface");
            self.tolerate(&error.help("give `cudaArraySurfaceLoadStore` as its flag"));
        }
        Ok(self.add_object(Arc::new(Surface(texels)), ObjectRole::Surface(array)))
    }

    pub fn texture_description(&self, handle: u64) -> Result<TextureDescription> {
        match self.origin(handle) {
            Some(ObjectRole::Texture(description)) => Ok(*description),
            _ => Err(unknown("texture")),
        }
    }

    pub fn surface_array(&self, handle: u64) -> Result<ArrayId> {
        match self.origin(handle) {
            Some(ObjectRole::Surface(array)) => Ok(array),
            _ => Err(unknown("surface")),
        }
    }

    pub fn destroy_texture(&self, handle: u64) -> Result<()> {
        self.texture_description(handle)?;
        self.destroy_object(handle, Doomed::Texture(handle))
    }

    pub fn destroy_surface(&self, handle: u64) -> Result<()> {
        self.surface_array(handle)?;
        self.destroy_object(handle, Doomed::Surface(handle))
    }

    fn add_object(&self, texture: Arc<dyn Texture>, origin: ObjectRole) -> u64 {
        let handle = self.shared.handles.next();
        let object = TextureObject { device: self.device, origin, texture, gone_from: None };
        lock(&self.shared.textures).objects.insert(handle, object);
        handle
    }

    fn origin(&self, handle: u64) -> Option<ObjectRole> {
        let textures = lock(&self.shared.textures);
        textures.objects.get(&handle).filter(|object| object.gone_from.is_none()).map(|object| object.origin.clone())
    }

    fn destroy_object(&self, handle: u64, object: Doomed<'_>) -> Result<()> {
        self.ensure_usable()?;
        self.announce_destruction(object);
        let next_operation = self.shared.handles.next_operation();
        let mut textures = lock(&self.shared.textures);
        textures.objects.entry(handle).and_modify(|object| object.gone_from = Some(next_operation));
        textures.destroyed.push_back(handle);
        if textures.destroyed.len() > REMEMBERED_OBJECTS
            && let Some(oldest) = textures.destroyed.pop_front()
        {
            textures.objects.remove(&oldest);
        }
        Ok(())
    }
}
