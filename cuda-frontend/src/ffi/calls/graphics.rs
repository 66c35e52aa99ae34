//! OpenGL buffers.

use crate::driver::StreamId;
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Out};
use crate::ffi::call::Call;
use crate::graphics::{BufferId, require_opengl};

impl Call {
    /// The older calls know a buffer by OpenGL's name for it.
    fn buffer_named(&mut self, name: u32) -> Result<BufferId> {
        let context = self.context()?;
        self.buffers
            .select(|buffer| buffer.name == name && buffer.context == context)
            .pop()
            .ok_or_else(|| Code::InvalidHandle.into())
    }

    fn map_named(&mut self, name: u32, stream: StreamId, address: Out<u64>, size: Out<u64>) -> Result {
        let (buffer, stream) = (self.buffer_named(name)?, self.stream(stream)?);
        require(!address.is_null())?;
        self.map_buffer(buffer, stream)?;
        self.give_mapping(buffer, address, size)
    }

    fn unmap_named(&mut self, name: u32, stream: StreamId) -> Result {
        let (buffer, stream) = (self.buffer_named(name)?, self.stream(stream)?);
        self.unmap_buffer(buffer, stream)
    }

    fn give_mapping(&self, buffer: BufferId, address: Out<u64>, size: Out<u64>) -> Result {
        let (start, bytes) = self.buffers.get(buffer)?.mapping()?;
        address.offer(start);
        size.offer(bytes);
        Ok(())
    }
}

entry_points! {
    fn cudaGraphicsGLRegisterBuffer | cuGraphicsGLRegisterBuffer(call, buffer: Out<BufferId>, name: u32, flags: u32) {
        let context = call.context()?;
        buffer.with(|| call.register_buffer(context, name, flags))
    }
    fn cudaGraphicsUnregisterResource | cuGraphicsUnregisterResource(call, buffer: BufferId) {
        call.unregister_buffer(buffer)
    }
    fn cudaGraphicsResourceSetMapFlags | cuGraphicsResourceSetMapFlags | cuGraphicsResourceSetMapFlags_v2(
        call, buffer: BufferId, flags: u32,
    ) {
        call.buffers.get_mut(buffer)?.set_flags(flags)
    }
    fn cudaGraphicsMapResources | cuGraphicsMapResources/ptsz(
        call, count: u32, buffers: Array<BufferId>, stream: StreamId,
    ) {
        let stream = call.stream(stream)?;
        (0..count as usize).try_for_each(|index| call.map_buffer(buffers.element(index).get()?, stream))
    }
    fn cudaGraphicsUnmapResources | cuGraphicsUnmapResources/ptsz(
        call, count: u32, buffers: Array<BufferId>, stream: StreamId,
    ) {
        let stream = call.stream(stream)?;
        (0..count as usize).try_for_each(|index| call.unmap_buffer(buffers.element(index).get()?, stream))
    }
    fn cudaGraphicsResourceGetMappedPointer | cuGraphicsResourceGetMappedPointer_v2(
        call, address: Out<u64>, size: Out<u64>, buffer: BufferId,
    ) {
        call.give_mapping(buffer, address, size)
    }

    fn cudaGLGetDevices | cuGLGetDevices | cuGLGetDevices_v2(
        _call, count: Out<u32>, devices: Out<i32>, room: u32, _which: u32,
    ) {
        require_opengl()?;
        if room > 0 {
            devices.offer(0);
        }
        count.set(1)
    }
    fn cuGLInit(call) { call.context().map(drop) }
    fn cudaGLRegisterBufferObject | cuGLRegisterBufferObject(call, name: u32) {
        let context = call.context()?;
        call.register_buffer(context, name, 0).map(drop)
    }
    fn cudaGLUnregisterBufferObject | cuGLUnregisterBufferObject(call, name: u32) {
        call.buffer_named(name).and_then(|buffer| call.unregister_buffer(buffer))
    }
    fn cudaGLSetBufferObjectMapFlags | cuGLSetBufferObjectMapFlags(call, name: u32, flags: u32) {
        call.buffer_named(name).and_then(|buffer| call.buffers.get_mut(buffer)?.set_flags(flags))
    }
    fn cudaGLMapBufferObject(call, address: Out<u64>, name: u32) {
        call.map_named(name, StreamId::NULL, address, Out::default())
    }
    fn cudaGLMapBufferObjectAsync(call, address: Out<u64>, name: u32, stream: StreamId) {
        call.map_named(name, stream, address, Out::default())
    }
    fn cuGLMapBufferObject_v2/ptds(call, address: Out<u64>, size: Out<u64>, name: u32) {
        call.map_named(name, StreamId::NULL, address, size)
    }
    fn cuGLMapBufferObjectAsync_v2/ptsz(call, address: Out<u64>, size: Out<u64>, name: u32, stream: StreamId) {
        call.map_named(name, stream, address, size)
    }
    fn cudaGLUnmapBufferObject | cuGLUnmapBufferObject(call, name: u32) { call.unmap_named(name, StreamId::NULL) }
    fn cudaGLUnmapBufferObjectAsync | cuGLUnmapBufferObjectAsync(call, name: u32, stream: StreamId) {
        call.unmap_named(name, stream)
    }
}
