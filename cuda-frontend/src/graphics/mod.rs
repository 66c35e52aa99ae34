//! OpenGL buffers that kernels use. Each has a twin in device memory, copied in when it is mapped and back after.

#[expect(unsafe_code, reason = "it calls the program's OpenGL")]
mod opengl;

use opengl::OpenGl;

use crate::driver::{ContextId, Host, StreamId};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};
use crate::memory::Source;

pub(crate) type BufferId = Handle<Buffer>;

/// A registered buffer.
#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub context: ContextId,
    /// OpenGL's name for it.
    pub name: u32,
    flags: u32,
    /// The address and size of its twin, which outlives a mapping so that the address stays the same.
    twin: Option<(u64, u64)>,
    is_mapped: bool,
}

impl Resource for Buffer {
    const KIND: Kind = Kind::GraphicsBuffer;
}

const READ_ONLY: u32 = 1;
const WRITE_DISCARD: u32 = 2;

impl Buffer {
    pub(crate) fn set_flags(&mut self, flags: u32) -> Result {
        require(flags <= WRITE_DISCARD)?;
        Code::AlreadyMapped.unless(!self.is_mapped).map(|()| self.flags = flags)
    }

    /// Its address and size.
    pub(crate) fn mapping(&self) -> Result<(u64, u64)> {
        self.twin.filter(|_| self.is_mapped).ok_or_else(|| Code::NotMapped.into())
    }
}

/// Fails unless the calling thread has an OpenGL context.
pub(crate) fn require_opengl() -> Result {
    OpenGl::current().map(drop)
}

impl Host<'_> {
    pub(crate) fn register_buffer(&mut self, context: ContextId, name: u32, flags: u32) -> Result<BufferId> {
        require(flags <= WRITE_DISCARD)?;
        OpenGl::current()?.size(name)?;
        Ok(self.buffers.insert(Buffer { context, name, flags, twin: None, is_mapped: false }))
    }

    pub(crate) fn unregister_buffer(&mut self, id: BufferId) -> Result {
        if let Buffer { context, is_mapped: true, .. } = *self.buffers.get(id)? {
            let stream = self.legacy_stream(context)?;
            self.unmap_buffer(id, stream)?;
        }
        self.free_twin(id)?;
        self.buffers.remove(id).map(drop)
    }

    pub(crate) fn map_buffer(&mut self, id: BufferId, stream: StreamId) -> Result {
        let (buffer, opengl) = (*self.buffers.get(id)?, OpenGl::current()?);
        Code::AlreadyMapped.unless(!buffer.is_mapped)?;
        let bytes = opengl.size(buffer.name)?;
        let address = match buffer.twin {
            Some((address, size)) if size == bytes => address,
            _ => self.free_twin(id).and_then(|()| self.allocate(buffer.context, Source::Device, bytes))?,
        };
        self.buffers.get_mut(id)?.twin = Some((address, bytes));
        if buffer.flags != WRITE_DISCARD {
            self.write_device(stream, address, &opengl.read(buffer.name, bytes)?)?;
        }
        self.buffers.get_mut(id).map(|buffer| buffer.is_mapped = true)
    }

    /// Waits for the stream, since OpenGL can't.
    pub(crate) fn unmap_buffer(&mut self, id: BufferId, stream: StreamId) -> Result {
        let buffer = *self.buffers.get(id)?;
        let (address, bytes) = buffer.mapping()?;
        if buffer.flags != READ_ONLY {
            let mut contents = vec![0; bytes as usize];
            self.read_device(stream, address, &mut contents)?;
            OpenGl::current()?.write(buffer.name, &contents);
        }
        self.buffers.get_mut(id).map(|buffer| buffer.is_mapped = false)
    }

    fn free_twin(&mut self, id: BufferId) -> Result {
        let twin = self.buffers.get_mut(id)?.twin.take();
        twin.map_or(Ok(()), |(address, _)| self.free(address, |source| source == Source::Device))
    }
}
