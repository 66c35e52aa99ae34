//! Texture and surface objects.

use crate::error::{Code, Result};
use crate::ffi::arguments::{In, Out, Word};
use crate::ffi::call::Call;
use crate::ffi::status::Face;
use crate::ffi::version::runtime_version;
use crate::texture::{
    ArrayId, ChannelDescription, Description, DriverFormat, MAX_BUFFER_TEXELS, Object, ObjectId, RuntimeDescription,
    TexelFormat, Texels, View,
};

/// The used part of a `cudaResourceDesc` or a `CUDA_RESOURCE_DESC`, which differ in how they name a format.
#[derive(Clone, Copy)]
#[repr(C)]
struct ResourceDescription<F> {
    kind: u32,
    /// An array, or an address.
    start: u64,
    format: F,
    /// A size in bytes; or a width, a height and a pitch.
    sizes: [u64; 3],
}

impl<F> ResourceDescription<F> {
    fn texels(self, format: fn(F) -> Result<TexelFormat>) -> Result<Texels> {
        let (address, [first, height, pitch]) = (self.start, self.sizes);
        Ok(match self.kind {
            0 => Texels::Array(ArrayId::from_bits(address)),
            1 => Texels::Mipmapped(ArrayId::from_bits(address)),
            2 => Texels::Linear { address, format: format(self.format)?, bytes: first },
            3 => Texels::Pitched { address, format: format(self.format)?, size: [first, height], pitch },
            _ => return Err(Code::InvalidValue.into()),
        })
    }

    fn of(texels: Texels, name: fn(TexelFormat) -> F) -> Self
    where
        F: Default,
    {
        let (kind, start, format, sizes) = match texels {
            Texels::Array(array) => (0, array.bits(), None, [0; 3]),
            Texels::Mipmapped(array) => (1, array.bits(), None, [0; 3]),
            Texels::Linear { address, format, bytes } => (2, address, Some(format), [bytes, 0, 0]),
            Texels::Pitched { address, format, size, pitch } => (3, address, Some(format), [size[0], size[1], pitch]),
        };
        Self { kind, start, format: format.map(name).unwrap_or_default(), sizes }
    }
}

/// The words of a `cudaTextureDesc` in the program's runtime. Before CUDA 12 the last came only with `_v2` calls.
fn description_words(call: &Call) -> usize {
    size_of::<RuntimeDescription>() / 4 - usize::from(runtime_version() < 12000 && !call.symbol.ends_with("_v2"))
}

impl Call {
    fn texels(&self, resource: Word) -> Result<Texels> {
        match self.face {
            Face::Runtime => resource.input::<ResourceDescription<_>>().get()?.texels(TexelFormat::from_runtime),
            Face::Driver => resource.input::<ResourceDescription<_>>().get()?.texels(TexelFormat::from_driver),
        }
    }

    fn object(&mut self, resource: Word, description: Option<Description>, view: Option<View>) -> Result<Object> {
        Ok(Object { context: self.context()?, texels: self.texels(resource)?, description, view })
    }

    fn description(&self, texture: ObjectId) -> Result<Description> {
        self.textures.objects.get(texture)?.description.ok_or_else(|| Code::InvalidValue.into())
    }
}

entry_points! {
    fn cudaCreateTextureObject | cudaCreateTextureObject_v2(
        call, texture: Out<ObjectId>, resource: Word, description: Word, view: In<View>,
    ) {
        let mut words = description.array::<u32>().read(description_words(call))?;
        words.resize(size_of::<RuntimeDescription>() / 4, 0);
        let description: RuntimeDescription = bytemuck::cast_slice(&words)[0];
        let object = call.object(resource, Some(description.for_driver()), view.optional())?;
        let (_, format) = call.binding_of(&object)?;
        // Linear memory is never filtered.
        let filter = if matches!(object.texels, Texels::Linear { .. }) { 0 } else { description.filter };
        RuntimeDescription { filter, ..description }.check(format)?;
        texture.with(|| call.create_object(object))
    }
    fn cuTexObjectCreate(call, texture: Out<ObjectId>, resource: Word, description: In<Description>, view: In<View>) {
        let object = call.object(resource, Some(description.get()?), view.optional())?;
        texture.with(|| call.create_object(object))
    }
    fn cudaCreateSurfaceObject | cuSurfObjectCreate(call, surface: Out<ObjectId>, resource: Word) {
        let object = call.object(resource, None, None)?;
        surface.with(|| call.create_object(object))
    }
    fn cudaDestroyTextureObject | cudaDestroySurfaceObject | cuTexObjectDestroy | cuSurfObjectDestroy(
        call, object: ObjectId,
    ) {
        call.context().and_then(|_| call.destroy_object(object))
    }

    fn cudaGetTextureObjectResourceDesc | cudaGetSurfaceObjectResourceDesc(
        call, resource: Out<ResourceDescription<ChannelDescription>>, object: ObjectId,
    ) {
        resource.set(ResourceDescription::of(call.textures.objects.get(object)?.texels, TexelFormat::for_runtime))
    }
    fn cuTexObjectGetResourceDesc | cuSurfObjectGetResourceDesc(
        call, resource: Out<ResourceDescription<DriverFormat>>, object: ObjectId,
    ) {
        resource.set(ResourceDescription::of(call.textures.objects.get(object)?.texels, TexelFormat::for_driver))
    }
    fn cudaGetTextureObjectTextureDesc | cudaGetTextureObjectTextureDesc_v2(
        call, description: Word, texture: ObjectId,
    ) {
        let whole = [call.description(texture)?.for_runtime()];
        description.array::<u32>().write(&bytemuck::cast_slice(&whole)[..description_words(call)])
    }
    fn cuTexObjectGetTextureDesc(call, description: Out<Description>, texture: ObjectId) {
        description.set(call.description(texture)?)
    }
    fn cudaGetTextureObjectResourceViewDesc | cuTexObjectGetResourceViewDesc(call, view: Out<View>, texture: ObjectId) {
        view.set(call.textures.objects.get(texture)?.view.ok_or(Code::InvalidValue)?)
    }

    fn cudaDeviceGetTexture1DLinearMaxWidth(call, width: Out<u64>, format: In<ChannelDescription>, device: i32) {
        call.ordinal(device).and(TexelFormat::from_runtime(format.get()?))?;
        width.set(MAX_BUFFER_TEXELS)
    }
    fn cuDeviceGetTexture1DLinearMaxWidth(call, width: Out<u64>, code: u32, channels: u32, device: i32) {
        call.ordinal(device).and(TexelFormat::from_driver(DriverFormat { code, channels }))?;
        width.set(MAX_BUFFER_TEXELS)
    }
}
