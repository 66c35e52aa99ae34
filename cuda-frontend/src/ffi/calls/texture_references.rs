//! The driver's texture and surface references.

use heddle_ptx::syntax::Type;

use super::arrays::Descriptor2D;
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{In, Out, Text};
use crate::ffi::call::Call;
use crate::module::ModuleId;
use crate::texture::{ALIGNMENT, ArrayId, Description, DriverFormat, Reference, ReferenceId, TexelFormat, Texels};

impl Call {
    fn sampling(&self, reference: ReferenceId) -> Result<Description> {
        Ok(self.textures.references.get(reference)?.description)
    }

    fn set_sampling(&mut self, reference: ReferenceId, change: impl FnOnce(&mut Description)) -> Result {
        self.change_reference(reference, |reference| change(&mut reference.description))
    }

    fn bound(&self, reference: ReferenceId) -> Result<Texels> {
        self.textures.references.get(reference)?.texels.ok_or_else(|| Code::InvalidValue.into())
    }

    fn bind(&mut self, reference: ReferenceId, texels: Texels) -> Result {
        self.change_reference(reference, |reference| reference.texels = Some(texels))
    }
}

entry_points! {
    fn cuModuleGetTexRef(call, reference: Out<ReferenceId>, module: ModuleId, name: Text) {
        reference.with(|| call.reference_named(module, &name.get()?, Type::TexRef))
    }
    fn cuModuleGetSurfRef(call, reference: Out<ReferenceId>, module: ModuleId, name: Text) {
        reference.with(|| call.reference_named(module, &name.get()?, Type::SurfRef))
    }
    fn cuTexRefCreate(call, reference: Out<ReferenceId>) {
        let context = call.context()?;
        reference.with(|| Ok(call.textures.references.insert(Reference::new(context))))
    }
    fn cuTexRefDestroy(call, reference: ReferenceId) { call.textures.references.remove(reference).map(drop) }

    fn cuTexRefSetArray | cuSurfRefSetArray(call, reference: ReferenceId, array: ArrayId, _flags: u32) {
        call.bind(reference, Texels::Array(array))
    }
    fn cuTexRefSetMipmappedArray(call, reference: ReferenceId, array: ArrayId, _flags: u32) {
        call.bind(reference, Texels::Mipmapped(array))
    }
    fn cuTexRefSetAddress_v2(call, offset: Out<u64>, reference: ReferenceId, address: u64, bytes: u64) {
        require(!offset.is_null() || address.is_multiple_of(ALIGNMENT))?;
        offset.offer(address % ALIGNMENT);
        call.change_reference(reference, |reference| reference.bind_linear(address, bytes))
    }
    fn cuTexRefSetAddress2D_v2 | cuTexRefSetAddress2D_v3(
        call, reference: ReferenceId, descriptor: In<Descriptor2D>, address: u64, pitch: u64,
    ) {
        let Descriptor2D { size, format } = descriptor.get()?;
        call.bind(reference, Texels::Pitched { address, format: TexelFormat::from_driver(format)?, size, pitch })
    }
    fn cuTexRefSetFormat(call, reference: ReferenceId, code: u32, channels: u32) {
        let format = TexelFormat::from_driver(DriverFormat { code, channels })?;
        call.change_reference(reference, |reference| reference.format = format)
    }

    fn cuTexRefSetAddressMode(call, reference: ReferenceId, axis: u32, mode: u32) {
        require(axis < 3)?;
        call.set_sampling(reference, |sampling| sampling.address_modes[axis as usize] = mode)
    }
    fn cuTexRefSetFilterMode(call, reference: ReferenceId, filter: u32) {
        call.set_sampling(reference, |sampling| sampling.filter = filter)
    }
    fn cuTexRefSetMipmapFilterMode(call, reference: ReferenceId, filter: u32) {
        call.set_sampling(reference, |sampling| sampling.level_filter = filter)
    }
    fn cuTexRefSetMipmapLevelBias(call, reference: ReferenceId, bias: f32) {
        call.set_sampling(reference, |sampling| sampling.level_bias = bias)
    }
    fn cuTexRefSetMipmapLevelClamp(call, reference: ReferenceId, least: f32, most: f32) {
        call.set_sampling(reference, |sampling| sampling.level_clamp = [least, most])
    }
    fn cuTexRefSetMaxAnisotropy(call, reference: ReferenceId, most: u32) {
        call.set_sampling(reference, |sampling| sampling.max_anisotropy = most)
    }
    fn cuTexRefSetBorderColor(call, reference: ReferenceId, colour: In<[u32; 4]>) {
        let colour = colour.get()?;
        call.set_sampling(reference, |sampling| sampling.border = colour)
    }
    fn cuTexRefSetFlags(call, reference: ReferenceId, flags: u32) {
        call.set_sampling(reference, |sampling| sampling.flags = flags)
    }

    fn cuTexRefGetAddress_v2(call, start: Out<u64>, reference: ReferenceId) {
        match call.bound(reference)? {
            Texels::Linear { address, .. } | Texels::Pitched { address, .. } => start.set(address),
            _ => Err(Code::InvalidValue.into()),
        }
    }
    fn cuTexRefGetArray | cuSurfRefGetArray(call, array: Out<ArrayId>, reference: ReferenceId) {
        if let Texels::Array(bound) = call.bound(reference)? {
            array.set(bound)
        } else {
            Err(Code::InvalidValue.into())
        }
    }
    fn cuTexRefGetMipmappedArray(call, array: Out<ArrayId>, reference: ReferenceId) {
        if let Texels::Mipmapped(bound) = call.bound(reference)? {
            array.set(bound)
        } else {
            Err(Code::InvalidValue.into())
        }
    }
    fn cuTexRefGetFormat(call, code: Out<u32>, channels: Out<u32>, reference: ReferenceId) {
        let format = call.textures.references.get(reference)?.format.for_driver();
        code.offer(format.code);
        channels.offer(format.channels);
        Ok(())
    }
    fn cuTexRefGetAddressMode(call, mode: Out<u32>, reference: ReferenceId, axis: u32) {
        mode.set(*call.sampling(reference)?.address_modes.get(axis as usize).ok_or(Code::InvalidValue)?)
    }
    fn cuTexRefGetFilterMode(call, filter: Out<u32>, reference: ReferenceId) {
        filter.set(call.sampling(reference)?.filter)
    }
    fn cuTexRefGetMipmapFilterMode(call, filter: Out<u32>, reference: ReferenceId) {
        filter.set(call.sampling(reference)?.level_filter)
    }
    fn cuTexRefGetMipmapLevelBias(call, bias: Out<f32>, reference: ReferenceId) {
        bias.set(call.sampling(reference)?.level_bias)
    }
    fn cuTexRefGetMipmapLevelClamp(call, least: Out<f32>, most: Out<f32>, reference: ReferenceId) {
        let clamp = call.sampling(reference)?.level_clamp;
        least.set(clamp[0]).and(most.set(clamp[1]))
    }
    fn cuTexRefGetMaxAnisotropy(call, most: Out<u32>, reference: ReferenceId) {
        most.set(call.sampling(reference)?.max_anisotropy)
    }
    fn cuTexRefGetBorderColor(call, colour: Out<[u32; 4]>, reference: ReferenceId) {
        colour.set(call.sampling(reference)?.border)
    }
    fn cuTexRefGetFlags(call, flags: Out<u32>, reference: ReferenceId) { flags.set(call.sampling(reference)?.flags) }
}
