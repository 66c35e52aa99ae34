//! The textures and surfaces that a launch can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Image, Sampler};

/// A texture or a surface.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binding {
    /// The texels.
    pub image: Image,
    /// How a texture's coordinates become values. A surface has none.
    pub sampler: Option<Sampler>,
}

/// Bindings by handle. A clone costs one reference count, and later changes don't touch it, so a launch keeps the
/// bindings of its moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TextureBindings {
    by_handle: Arc<BTreeMap<u64, Arc<Binding>>>,
}

impl TextureBindings {
    /// Binds an object's handle, or a [`reference_handle`].
    pub fn bind(&mut self, handle: u64, binding: Binding) {
        if self.get(handle) != Some(&binding) {
            Arc::make_mut(&mut self.by_handle).insert(handle, Arc::new(binding));
        }
    }

    /// Removes a binding, if there is one.
    pub fn unbind(&mut self, handle: u64) {
        if self.get(handle).is_some() {
            Arc::make_mut(&mut self.by_handle).remove(&handle);
        }
    }

    /// What `handle` names.
    #[inline]
    pub fn get(&self, handle: u64) -> Option<&Binding> {
        self.by_handle.get(&handle).map(Arc::as_ref)
    }

    /// Every handle and its binding.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &Binding)> {
        self.by_handle.iter().map(|(handle, binding)| (*handle, binding.as_ref()))
    }
}

/// The handle that stands for the `.texref`, `.surfref` or `.samplerref` variable `name`. No object has it.
pub fn reference_handle(name: &str) -> u64 {
    // FNV-1a, because stored launches hold these handles and so the function must never change.
    let hash =
        name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    hash | 1 << 63
}
