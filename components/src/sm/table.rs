//! An array that lies within its owner and needs no check of an index, for what every issue touches.

use std::ops::{Deref, DerefMut, Index, IndexMut};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// `N` is a power of two, and an index wraps round.
#[derive(Debug)]
pub(super) struct Table<T, const N: usize>([T; N]);

impl<T, const N: usize> Table<T, N> {
    pub fn from_fn(element: impl FnMut(usize) -> T) -> Self {
        const { assert!(N.is_power_of_two()) };
        Self(std::array::from_fn(element))
    }
}

impl<T: Default, const N: usize> Default for Table<T, N> {
    fn default() -> Self {
        Self::from_fn(|_| T::default())
    }
}

impl<T, const N: usize> Index<usize> for Table<T, N> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: usize) -> &T {
        &self.0[index % N]
    }
}

impl<T, const N: usize> IndexMut<usize> for Table<T, N> {
    #[inline(always)]
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index % N]
    }
}

impl<T, const N: usize> Deref for Table<T, N> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for Table<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Serialize, const N: usize> Serialize for Table<T, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..].serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>, const N: usize> Deserialize<'de> for Table<T, N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let elements = Vec::deserialize(deserializer)?.try_into();
        elements.map(Self).map_err(|other: Vec<T>| de::Error::invalid_length(other.len(), &"a whole table"))
    }
}
