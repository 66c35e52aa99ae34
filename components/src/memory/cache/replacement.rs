//! The policy that chooses which line leaves a set.

use crate::memory::Request;

/// A policy's view of one set.
#[derive(Debug)]
#[non_exhaustive]
pub struct Set<'a> {
    /// Which set of the cache this is.
    pub index: usize,
    /// One byte for each way, the policy's to use. They are zero in an empty cache.
    pub ranks: &'a mut [u8],
}

/// Chooses which line leaves a set. The cache fills empty ways before it asks.
pub trait Replacement: Send {
    /// `request` found its line in `way`.
    fn touch(&mut self, set: Set<'_>, way: usize, request: &Request);

    /// `request` put its line into `way`.
    fn insert(&mut self, set: Set<'_>, way: usize, request: &Request);

    /// Picks a way whose bit is set in `candidates`, which is never zero. The others await a fill.
    fn victim(&mut self, set: Set<'_>, candidates: u64) -> usize;
}
