//! Texture and surface objects.

use heddle_ptx::texture::{Binding, Image, Level, Shape};

use super::{ArrayId, Description, TexelFormat};
use crate::driver::{ContextId, State};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};

/// Of a texture's address.
pub(crate) const ALIGNMENT: u64 = 512;
const PITCH_ALIGNMENT: u64 = 32;
pub(crate) const MAX_BUFFER_TEXELS: u64 = 1 << 28;

pub(crate) type ObjectId = Handle<Object>;

pub(crate) struct Object {
    pub context: ContextId,
    pub texels: Texels,
    /// A surface has none.
    pub description: Option<Description>,
    pub view: Option<View>,
}

impl Resource for Object {
    const KIND: Kind = Kind::TextureObject;
    const INVALID: Code = Code::InvalidValue;
}

/// What a texture reads: a resource description.
#[derive(Clone, Copy)]
pub(crate) enum Texels {
    Array(ArrayId),
    Mipmapped(ArrayId),
    Linear { address: u64, format: TexelFormat, bytes: u64 },
    Pitched { address: u64, format: TexelFormat, size: [u64; 2], pitch: u64 },
}

/// The fields of a `cudaResourceViewDesc` or a `CUDA_RESOURCE_VIEW_DESC`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct View {
    format: u32,
    extent: [u64; 3],
    levels: [u32; 2],
    layers: [u32; 2],
}

impl View {
    fn apply(&self, image: &mut Image, format: &mut TexelFormat) -> Result {
        if self.format != 0 {
            *format = TexelFormat::from_view(self.format)?;
            require(format.layout.bytes() == image.format.bytes())?;
            image.format = format.layout;
        }
        let [first, last] = self.levels.map(|level| level as usize);
        image.levels = image.levels.get(first..=last).filter(|_| first <= last).ok_or(Code::InvalidValue)?.to_vec();
        let [first, last] = self.layers;
        if image.shape == Shape::Layered {
            require(first <= last && last < image.levels[0].size[2])?;
            for level in &mut image.levels {
                level.address += u64::from(first) * u64::from(level.size[1]) * level.pitch;
                level.size[2] = last - first + 1;
            }
        }
        Ok(())
    }
}

impl State {
    pub(crate) fn image_of(&self, texels: Texels) -> Result<(Image, TexelFormat)> {
        let (address, format, shape, [width, height], pitch) = match texels {
            Texels::Array(id) | Texels::Mipmapped(id) => {
                let array = self.array(id, matches!(texels, Texels::Mipmapped(_)))?;
                return Ok((array.image.clone(), array.shape.format));
            }
            Texels::Linear { address, format, bytes } => {
                (address, format, Shape::Buffer, [bytes / u64::from(format.layout.bytes()), 1], 0)
            }
            Texels::Pitched { address, format, size, pitch } => {
                require(
                    pitch.is_multiple_of(PITCH_ALIGNMENT) && pitch < 1 << 21 && size[0] <= 131_072 && size[1] <= 65000,
                )?;
                (address, format, Shape::Pitched, size.map(|size| size.max(1)), pitch)
            }
        };
        require(width <= MAX_BUFFER_TEXELS && address != 0 && address.is_multiple_of(ALIGNMENT))?;
        let level = Level { address, size: [width as u32, height as u32, 1], pitch };
        Ok((Image { format: format.layout, shape, levels: vec![level] }, format))
    }

    /// What a kernel will see of an object, and the format in which it reads.
    pub(crate) fn binding_of(&self, object: &Object) -> Result<(Binding, TexelFormat)> {
        let (mut image, mut format) = self.image_of(object.texels)?;
        require(object.description.is_some() || matches!(object.texels, Texels::Array(_)))?;
        if let Some(view) = object.view {
            require(matches!(object.texels, Texels::Array(_) | Texels::Mipmapped(_)))?;
            view.apply(&mut image, &mut format)?;
        }
        let sampler = object.description.map(|description| description.sampler(format)).transpose()?;
        Ok((Binding { image, sampler }, format))
    }

    pub(crate) fn create_object(&mut self, object: Object) -> Result<ObjectId> {
        let ((binding, _), id) = (self.binding_of(&object)?, self.textures.objects.next_handle());
        self.contexts.get_mut(object.context)?.textures.bind(id.bits(), binding);
        Ok(self.textures.objects.insert(object))
    }

    /// Launches that are queued keep it.
    pub(crate) fn destroy_object(&mut self, id: ObjectId) -> Result {
        if id != ObjectId::NULL {
            let context = self.textures.objects.remove(id)?.context;
            self.contexts.get_mut(context)?.textures.unbind(id.bits());
        }
        Ok(())
    }
}
