//! Arrays, and the texture and surface objects and references that give kernels a view of them.

mod array;
mod description;
mod format;
mod object;
mod reference;

pub(crate) use array::{ArrayId, ArrayShape, Role};
pub(crate) use description::{Description, RuntimeDescription};
pub(crate) use format::{ChannelDescription, DriverFormat, TexelFormat};
pub(crate) use object::{ALIGNMENT, MAX_BUFFER_TEXELS, Object, ObjectId, Texels, View};
pub(crate) use reference::{Reference, ReferenceId};

use crate::driver::ContextId;
use crate::handle::Table;

/// All the arrays, objects and references of a process.
#[derive(Default)]
pub(crate) struct Textures {
    pub arrays: Table<array::Array>,
    pub objects: Table<Object>,
    pub references: Table<Reference>,
}

impl Textures {
    /// Forgets what a context made. Its memory is freed with its other allocations.
    pub(crate) fn forget(&mut self, context: ContextId) {
        self.arrays.retain(|array| array.context != context);
        self.objects.retain(|object| object.context != context);
        self.references.retain(|reference| reference.context != context);
    }
}
