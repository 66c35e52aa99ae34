//! A sectored cache that serves at any level.

mod core;
mod mshr;
mod replacement;
mod tags;

pub use self::core::{CacheCore, Eviction, Geometry, Lookup, Miss, Written};
pub use replacement::{Replacement, Set};
