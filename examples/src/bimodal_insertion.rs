//! A replacement policy: bimodal insertion, after Qureshi et al., "Adaptive Insertion Policies for High Performance
//! Caching" (ISCA 2007).
//!
//! LRU misses on every line of a loop that is a little too large for the cache. Here a new line is usually the next
//! to leave, so that most of the loop stays. Try it with `--set l2.replacement=Bimodal`.

use heddle_components::memory::Request;
use heddle_components::memory::cache::{Geometry, Replacement, Set};
use heddle_engine::{Policy, Result, ensure, parameters, register_policy};
use serde::{Deserialize, Serialize};

parameters! {
    struct BimodalParameters {
        /// One new line in this many is treated as recently used, so that the cache follows a changing working set.
        period: u32 [lines] = 32,
    }
}

#[derive(Serialize, Deserialize)]
struct Bimodal {
    period: u32,
    inserted: u32,
}

register_policy!(Bimodal as dyn Replacement, "LRU, but most new lines start as the least recently used.");

impl Policy<dyn Replacement> for Bimodal {
    type Parameters = BimodalParameters;

    fn build(BimodalParameters { period }: BimodalParameters, _: &Geometry) -> Result<Self> {
        ensure!(period > 0, "`period` must be at least 1");
        Ok(Self { period, inserted: 0 })
    }
}

impl Replacement for Bimodal {
    fn touch(&mut self, mut set: Set<'_>, way: usize, _: &Request) {
        set.promote(way);
    }

    fn insert(&mut self, mut set: Set<'_>, way: usize, _: &Request) {
        self.inserted = (self.inserted + 1) % self.period;
        // Otherwise the line keeps the rank of its victim, which was the lowest.
        if self.inserted == 0 || set.ranks[way] == 0 {
            set.promote(way);
        }
    }

    fn victim(&mut self, set: Set<'_>, candidates: u64) -> usize {
        set.lowest(candidates)
    }
}
