//! The policy that chooses which line leaves a set.

use heddle_engine::{AnyPolicy, Policy, Result, SlotKind, ensure, parameters, register_policy};
use serde::{Deserialize, Serialize};

use super::Geometry;
use crate::memory::random::Generator;
use crate::memory::{CacheHint, Request};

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
pub trait Replacement: AnyPolicy {
    /// `request` found its line in `way`.
    fn touch(&mut self, set: Set<'_>, way: usize, request: &Request);

    /// `request` put its line into `way`.
    fn insert(&mut self, set: Set<'_>, way: usize, request: &Request);

    /// Picks a way whose bit is set in `candidates`, which is never zero. The others await a fill.
    fn victim(&mut self, set: Set<'_>, candidates: u64) -> usize;
}

impl SlotKind for dyn Replacement {
    const NAME: &str = "replacement";
    type Setup = Geometry;
}

impl Set<'_> {
    /// Gives `way` the highest rank, and keeps the order of the others.
    pub fn promote(&mut self, way: usize) {
        let old = self.ranks[way];
        self.ranks.iter_mut().filter(|rank| **rank > old).for_each(|rank| *rank -= 1);
        self.ranks[way] = self.ranks.len() as u8;
    }

    /// The first of `candidates` whose rank is lowest.
    pub fn lowest(&self, candidates: u64) -> usize {
        (0..self.ranks.len()).filter(|way| candidates >> way & 1 == 1).min_by_key(|&way| self.ranks[way]).unwrap_or(0)
    }
}

/// The cache core has a faster form of this built in, which a test holds to it.
#[derive(Serialize, Deserialize)]
struct Lru;

register_policy!(Lru as dyn Replacement, "Evicts the least recently used line.");

impl Policy<dyn Replacement> for Lru {
    type Parameters = ();

    fn build(_: (), _: &Geometry) -> Result<Self> {
        Ok(Self)
    }
}

impl Replacement for Lru {
    fn touch(&mut self, mut set: Set<'_>, way: usize, _: &Request) {
        set.promote(way);
    }

    fn insert(&mut self, mut set: Set<'_>, way: usize, request: &Request) {
        if request.hint != CacheHint::EvictFirst || set.ranks[way] == 0 {
            set.promote(way);
        }
    }

    fn victim(&mut self, set: Set<'_>, candidates: u64) -> usize {
        set.lowest(candidates)
    }
}

#[derive(Serialize, Deserialize)]
struct Fifo;

register_policy!(Fifo as dyn Replacement, "Evicts the line that came first, used or not.");

impl Policy<dyn Replacement> for Fifo {
    type Parameters = ();

    fn build(_: (), _: &Geometry) -> Result<Self> {
        Ok(Self)
    }
}

impl Replacement for Fifo {
    fn touch(&mut self, _: Set<'_>, _: usize, _: &Request) {}

    fn insert(&mut self, mut set: Set<'_>, way: usize, _: &Request) {
        set.promote(way);
    }

    fn victim(&mut self, set: Set<'_>, candidates: u64) -> usize {
        set.lowest(candidates)
    }
}

parameters! {
    /// A line's rank is the highest prediction less its own: zero means a distant reuse.
    struct Srrip {
        /// The width of a line's prediction, from 1 to 7.
        bits: u8 = 2,
    }
}

register_policy!(Srrip as dyn Replacement, "Static re-reference interval prediction: reused lines outlast a scan.");

impl Policy<dyn Replacement> for Srrip {
    type Parameters = Self;

    fn build(parameters: Self, _: &Geometry) -> Result<Self> {
        ensure!((1..=7).contains(&parameters.bits), "`bits` must be from 1 to 7, not {}", parameters.bits);
        Ok(parameters)
    }
}

impl Replacement for Srrip {
    fn touch(&mut self, set: Set<'_>, way: usize, _: &Request) {
        set.ranks[way] = (1 << self.bits) - 1;
    }

    fn insert(&mut self, set: Set<'_>, way: usize, request: &Request) {
        set.ranks[way] = match request.hint {
            CacheHint::EvictFirst => 0,
            CacheHint::EvictLast => (1 << self.bits) - 1,
            _ => 1,
        };
    }

    fn victim(&mut self, set: Set<'_>, candidates: u64) -> usize {
        let way = set.lowest(candidates);
        let age = set.ranks[way];
        set.ranks.iter_mut().for_each(|rank| *rank = rank.saturating_sub(age));
        way
    }
}

parameters! {
    struct RandomParameters {
        /// Where the sequence starts.
        seed: u64 = 1,
    }
}

#[derive(Serialize, Deserialize)]
struct Random(Generator);

register_policy!(Random as dyn Replacement, "Evicts any line, by a seeded sequence.");

impl Policy<dyn Replacement> for Random {
    type Parameters = RandomParameters;

    fn build(parameters: RandomParameters, _: &Geometry) -> Result<Self> {
        Ok(Self(Generator::new(parameters.seed)))
    }
}

impl Replacement for Random {
    fn touch(&mut self, _: Set<'_>, _: usize, _: &Request) {}

    fn insert(&mut self, _: Set<'_>, _: usize, _: &Request) {}

    fn victim(&mut self, _: Set<'_>, candidates: u64) -> usize {
        let skipped = self.0.below(candidates.count_ones().into());
        (0..skipped).fold(candidates, |ways, _| ways & (ways - 1)).trailing_zeros() as usize
    }
}
