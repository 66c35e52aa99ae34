//! The texture and surface references of the runtime before CUDA 12.

use heddle_ptx::syntax::Type;

use crate::error::{Code, Result, require};
use crate::ffi::arguments::{In, Out, Text, Word};
use crate::ffi::call::Call;
use crate::ffi::registry::{Role, entity, register};
use crate::texture::{
    ALIGNMENT, ArrayId, ChannelDescription, MAX_BUFFER_TEXELS, Reference, ReferenceId, RuntimeDescription, TexelFormat,
    Texels,
};

/// The used part of a `textureReference`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Declaration {
    normalized_coordinates: u32,
    filter: u32,
    address_modes: [u32; 3],
    format: ChannelDescription,
    srgb: u32,
    max_anisotropy: u32,
    level_filter: u32,
    level_bias: f32,
    level_clamp: [f32; 2],
}

/// How the structure at a registered address says, now, that its texture is sampled.
fn declared_sampling(address: u64) -> Result<RuntimeDescription> {
    let Some(Role::Texture { declaration, reads_fractions }) = entity(address).map(|entity| entity.role) else {
        return Err(Code::InvalidTexture.into());
    };
    let Declaration {
        normalized_coordinates,
        filter,
        address_modes,
        srgb,
        max_anisotropy,
        level_filter,
        level_bias,
        level_clamp,
        ..
    } = declaration.input().get()?;
    Ok(RuntimeDescription {
        address_modes,
        filter,
        reads_fractions,
        srgb,
        normalized_coordinates,
        max_anisotropy,
        level_filter,
        level_bias,
        level_clamp,
        ..RuntimeDescription::default()
    })
}

impl Call {
    /// The reference that the program knows by the address of its structure.
    fn declared(&mut self, declaration: Word, ty: Type) -> Result<ReferenceId> {
        let invalid = if ty == Type::TexRef { Code::InvalidTexture } else { Code::InvalidSurface };
        let entity = entity(declaration.bits()).ok_or(invalid)?;
        let module = self.module_of(&entity)?;
        self.reference_named(module, &entity.name, ty).map_err(|_| invalid.into())
    }

    fn bind_declared(&mut self, declaration: Word, format: TexelFormat, bind: impl FnOnce(&mut Reference)) -> Result {
        let (id, sampling) = (self.declared(declaration, Type::TexRef)?, declared_sampling(declaration.bits())?);
        // Halves are declared as fractions, to be read as floats.
        RuntimeDescription {
            reads_fractions: sampling.reads_fractions * u32::from(format.has_fractions()),
            ..sampling
        }
        .check(format)?;
        self.change_reference(id, |reference| {
            (reference.format, reference.description, reference.offset) = (format, sampling.for_driver(), 0);
            reference.declaration = Some(declaration.bits());
            bind(reference);
        })
    }

    fn bind_declared_to_array(&mut self, declaration: Word, texels: Texels) -> Result {
        let (_, format) = self.image_of(texels)?;
        self.bind_declared(declaration, format, |reference| reference.texels = Some(texels))
    }

    /// Programs change a bound reference's structure between launches, and expect that to count.
    pub(super) fn reread_declared_textures(&mut self) {
        for id in self.textures.references.select(|reference| reference.declaration.is_some()) {
            let address = self.textures.references.get(id).ok().and_then(|reference| reference.declaration);
            if let Some(sampling) = address.and_then(|address| declared_sampling(address).ok()) {
                // Settings that make no sense leave the last good ones.
                let _ = self.change_reference(id, |reference| reference.description = sampling.for_driver());
            }
        }
    }
}

/// Tells the program how far before its address a texture starts, which it must ask unless that is nothing.
fn give_offset(offset: Out<u64>, address: u64) -> Result<u64> {
    offset.offer(address % ALIGNMENT);
    require(!offset.is_null() || address.is_multiple_of(ALIGNMENT)).map(|()| address % ALIGNMENT)
}

direct_entry_points! {
    fn __cudaRegisterTexture(
        binary: u64, declaration: Word, _address: Word, name: Text, _dimensions: i32, reads_fractions: u32,
    ) -> () {
        register(binary, declaration.bits(), name, Role::Texture { declaration, reads_fractions })
    }
    fn __cudaRegisterSurface(binary: u64, declaration: u64, _address: Word, name: Text) -> () {
        register(binary, declaration, name, Role::Variable)
    }
}

entry_points! {
    fn cudaBindTexture(
        call, offset: Out<u64>, texture: Word, address: u64, format: In<ChannelDescription>, bytes: u64,
    ) {
        let format = TexelFormat::from_runtime(format.get()?)?;
        // The default size is the greatest there is, and stands for the rest of the allocation.
        let rest = call.address_space().allocation(address).map_or(0, |allocation| allocation.end() - address);
        let most = MAX_BUFFER_TEXELS * u64::from(format.layout.bytes()) - give_offset(offset, address)?;
        call.bind_declared(texture, format, |reference| reference.bind_linear(address, bytes.min(rest).min(most)))
    }
    fn cudaBindTexture2D(
        call, offset: Out<u64>, texture: Word, address: u64, format: In<ChannelDescription>, width: u64, height: u64,
        pitch: u64,
    ) {
        let (format, offset) = (TexelFormat::from_runtime(format.get()?)?, give_offset(offset, address)?);
        let size = [width.saturating_add(offset / u64::from(format.layout.bytes())), height];
        let texels = Texels::Pitched { address: address - offset, format, size, pitch };
        call.bind_declared(texture, format, |reference| (reference.texels, reference.offset) = (Some(texels), offset))
    }
    fn cudaBindTextureToArray(call, texture: Word, array: ArrayId, _format: Word) {
        call.bind_declared_to_array(texture, Texels::Array(array))
    }
    fn cudaBindTextureToMipmappedArray(call, texture: Word, array: ArrayId, _format: Word) {
        call.bind_declared_to_array(texture, Texels::Mipmapped(array))
    }
    fn cudaUnbindTexture(call, texture: Word) {
        let id = call.declared(texture, Type::TexRef)?;
        call.change_reference(id, |reference| (reference.texels, reference.declaration) = (None, None))
    }
    fn cudaGetTextureAlignmentOffset(call, offset: Out<u64>, texture: Word) {
        let reference = call.declared(texture, Type::TexRef).and_then(|id| call.textures.references.get(id).copied())?;
        Code::InvalidTextureBinding.unless(reference.texels.is_some())?;
        offset.set(reference.offset)
    }
    fn cudaGetTextureReference(call, texture: Out<u64>, symbol: Word) {
        call.declared(symbol, Type::TexRef).and_then(|_| texture.set(symbol.bits()))
    }

    fn cudaBindSurfaceToArray(call, surface: Word, array: ArrayId, _format: Word) {
        let id = call.declared(surface, Type::SurfRef)?;
        call.change_reference(id, |reference| reference.texels = Some(Texels::Array(array)))
    }
    fn cudaGetSurfaceReference(call, surface: Out<u64>, symbol: Word) {
        call.declared(symbol, Type::SurfRef).and_then(|_| surface.set(symbol.bits()))
    }
}
