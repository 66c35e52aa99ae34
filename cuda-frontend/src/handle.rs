//! The opaque handles that programs hold.
//!
//! A handle is a number, never an address: it is the same on every run, and a stale or foreign one is an error.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;

use crate::error::{Code, Result};

/// Every kind of thing that has handles. No two kinds share a handle.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Context = 1,
    Stream,
    Event,
    Library,
    LibraryKernel,
    Module,
    Function,
    Link,
    Pool,
    Graph,
    Node,
    Executable,
    UserObject,
    Array,
    TextureObject,
    TextureReference,
    GraphicsBuffer,
}

/// Something that programs refer to by handle.
pub(crate) trait Resource {
    const KIND: Kind;
    /// The answer to a handle that refers to nothing.
    const INVALID: Code = Code::InvalidHandle;
}

/// Refers to a `T` in a [`Table`]. In C it is a pointer.
#[repr(transparent)]
pub(crate) struct Handle<T>(u64, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub(crate) const NULL: Self = Self::from_bits(0);

    pub(crate) const fn from_bits(bits: u64) -> Self {
        Self(bits, PhantomData)
    }

    pub(crate) const fn bits(self) -> u64 {
        self.0
    }

    pub(crate) fn non_null(self) -> Option<Self> {
        (self.0 != 0).then_some(self)
    }
}

// Written out because deriving would ask the same of `T`.
impl<T> Copy for Handle<T> {}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl<T> Eq for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Ord for Handle<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> PartialOrd for Handle<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// The live resources of one kind, in order of creation.
pub(crate) struct Table<T> {
    entries: BTreeMap<Handle<T>, T>,
    created: u64,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { entries: BTreeMap::new(), created: 0 }
    }
}

impl<T: Resource> Table<T> {
    /// How many have ever been inserted.
    pub(crate) fn created(&self) -> u64 {
        self.created
    }

    /// The handle that the next insertion gets. It looks like an aligned pointer, which some bindings expect.
    pub(crate) fn next_handle(&self) -> Handle<T> {
        Handle::from_bits((T::KIND as u64) << 40 | self.created << 4)
    }

    pub(crate) fn insert(&mut self, resource: T) -> Handle<T> {
        let handle = self.next_handle();
        self.created += 1;
        self.entries.insert(handle, resource);
        handle
    }

    pub(crate) fn contains(&self, handle: Handle<T>) -> bool {
        self.entries.contains_key(&handle)
    }

    pub(crate) fn get(&self, handle: Handle<T>) -> Result<&T> {
        self.entries.get(&handle).ok_or_else(|| T::INVALID.into())
    }

    pub(crate) fn get_mut(&mut self, handle: Handle<T>) -> Result<&mut T> {
        self.entries.get_mut(&handle).ok_or_else(|| T::INVALID.into())
    }

    pub(crate) fn remove(&mut self, handle: Handle<T>) -> Result<T> {
        self.entries.remove(&handle).ok_or_else(|| T::INVALID.into())
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.entries.retain(|_, resource| keep(resource));
    }

    /// The handles of those that are `wanted`.
    pub(crate) fn select(&self, wanted: impl Fn(&T) -> bool) -> Vec<Handle<T>> {
        self.entries.iter().filter(|(_, resource)| wanted(resource)).map(|(&handle, _)| handle).collect()
    }

    pub(crate) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.entries.values_mut()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct Thing;

    impl Resource for Thing {
        const KIND: Kind = Kind::Event;
    }

    #[test]
    fn a_stale_handle_never_comes_back_to_life() {
        let mut table = Table::default();
        let stale = table.insert(Thing);
        table.remove(stale).unwrap();
        assert_ne!(table.insert(Thing), stale);
        assert_eq!(table.get(stale).unwrap_err().code, Code::InvalidHandle);
    }
}
