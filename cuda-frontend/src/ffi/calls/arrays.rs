//! Arrays and mipmapped arrays.

use super::copy_shapes::Extent;
use crate::error::{Code, Result};
use crate::ffi::arguments::{In, Out};
use crate::ffi::call::Call;
use crate::texture::{ALIGNMENT, ArrayId, ArrayShape, ChannelDescription, DriverFormat, Role, TexelFormat};

/// A `CUDA_ARRAY_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Descriptor2D {
    pub size: [u64; 2],
    pub format: DriverFormat,
}

/// A `CUDA_ARRAY3D_DESCRIPTOR`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Descriptor {
    extent: [u64; 3],
    format: DriverFormat,
    flags: u32,
}

impl Descriptor {
    fn shape(self) -> Result<ArrayShape> {
        Ok(ArrayShape { extent: self.extent, format: TexelFormat::from_driver(self.format)?, flags: self.flags })
    }
}

fn runtime_shape(format: In<ChannelDescription>, extent: [u64; 3], flags: u32) -> Result<ArrayShape> {
    Ok(ArrayShape { extent, format: TexelFormat::from_runtime(format.get()?)?, flags })
}

impl Call {
    fn give_array(&mut self, array: Out<ArrayId>, shape: ArrayShape, levels: Option<u32>) -> Result {
        let context = self.context_outside_capture()?;
        array.with(|| self.create_array(context, shape, levels))
    }

    /// The runtime lets a program free no array.
    fn free_array(&mut self, array: ArrayId, role: Role) -> Result {
        self.context_outside_capture()?;
        array.non_null().map_or(Ok(()), |array| self.destroy_array(array, role))
    }
}

direct_entry_points! {
    fn cudaCreateChannelDesc(x: i32, y: i32, z: i32, w: i32, kind: u32) -> ChannelDescription {
        ChannelDescription { bits: [x, y, z, w], kind }
    }
}

entry_points! {
    fn cudaMallocArray(call, array: Out<ArrayId>, format: In<ChannelDescription>, width: u64, height: u64, flags: u32) {
        call.give_array(array, runtime_shape(format, [width, height, 0], flags)?, None)
    }
    fn cudaMalloc3DArray(call, array: Out<ArrayId>, format: In<ChannelDescription>, extent: Extent, flags: u32) {
        call.give_array(array, runtime_shape(format, extent.0, flags)?, None)
    }
    fn cudaMallocMipmappedArray(
        call, array: Out<ArrayId>, format: In<ChannelDescription>, extent: Extent, levels: u32, flags: u32,
    ) {
        call.give_array(array, runtime_shape(format, extent.0, flags)?, Some(levels))
    }
    fn cuArrayCreate_v2(call, array: Out<ArrayId>, descriptor: In<Descriptor2D>) {
        let Descriptor2D { size: [width, height], format } = descriptor.get()?;
        call.give_array(array, Descriptor { extent: [width, height, 0], format, flags: 0 }.shape()?, None)
    }
    fn cuArray3DCreate_v2(call, array: Out<ArrayId>, descriptor: In<Descriptor>) {
        call.give_array(array, descriptor.get()?.shape()?, None)
    }
    fn cuMipmappedArrayCreate(call, array: Out<ArrayId>, descriptor: In<Descriptor>, levels: u32) {
        call.give_array(array, descriptor.get()?.shape()?, Some(levels))
    }

    fn cudaFreeArray(call, array: ArrayId) { call.free_array(array, Role::Plain) }
    fn cudaFreeMipmappedArray(call, array: ArrayId) { call.free_array(array, Role::Mipmapped) }
    fn cuArrayDestroy(call, array: ArrayId) { call.destroy_array(array, Role::Plain) }
    fn cuMipmappedArrayDestroy(call, array: ArrayId) { call.destroy_array(array, Role::Mipmapped) }

    fn cudaGetMipmappedArrayLevel | cuMipmappedArrayGetLevel(call, level: Out<ArrayId>, array: ArrayId, number: u32) {
        level.set(*call.array(array, true)?.levels.get(number as usize).ok_or(Code::InvalidValue)?)
    }
    fn cudaGetChannelDesc(call, format: Out<ChannelDescription>, array: ArrayId) {
        format.set(call.array(array, false)?.shape.format.for_runtime())
    }
    fn cudaArrayGetInfo(call, format: Out<ChannelDescription>, extent: Out<[u64; 3]>, flags: Out<u32>, array: ArrayId) {
        let shape = call.array(array, false)?.shape;
        format.offer(shape.format.for_runtime());
        extent.offer(shape.extent);
        flags.offer(shape.flags);
        Ok(())
    }
    fn cuArrayGetDescriptor_v2(call, descriptor: Out<Descriptor2D>, array: ArrayId) {
        let ArrayShape { extent: [width, height, _], format, .. } = call.array(array, false)?.shape;
        descriptor.set(Descriptor2D { size: [width, height], format: format.for_driver() })
    }
    fn cuArray3DGetDescriptor_v2(call, descriptor: Out<Descriptor>, array: ArrayId) {
        let ArrayShape { extent, format, flags } = call.array(array, false)?.shape;
        descriptor.set(Descriptor { extent, format: format.for_driver(), flags })
    }
    fn cudaArrayGetMemoryRequirements | cudaMipmappedArrayGetMemoryRequirements | cuArrayGetMemoryRequirements
        | cuMipmappedArrayGetMemoryRequirements(call, size_and_alignment: Out<[u64; 2]>, array: ArrayId, _device: i32) {
        size_and_alignment.set([call.textures.arrays.get(array)?.bytes, ALIGNMENT])
    }
}
