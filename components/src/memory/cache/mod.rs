//! A sectored cache that serves at any level.

mod component;
mod core;
mod faces;
mod merging;
mod mshr;
mod parameters;
mod pipeline;
mod prefetch;
mod replacement;
mod tags;
#[cfg(test)]
mod tests;

pub use self::core::{CacheCore, Eviction, Geometry, Lookup, Miss, Policies, Written};
pub(crate) use parameters::is_cache;
pub(super) use parameters::write_back_bytes;
pub use prefetch::Prefetcher;
pub use replacement::{Replacement, Set};
