//! Picks the launches that sampling times. It must decide before a launch runs, and without knowing what follows.
//!
//! Launches fall into strata by their kind and by the work that the last launch of that kind did, which follows a
//! frontier that grows or a system that shrinks. Each stratum is sampled at a steady rate, as far as a budget allows.

use std::collections::BTreeMap;

use heddle_ptx::{Dimensions, KernelInfo};

/// A kind's first launches are always timed: one that finds the caches cold, and two that show the scatter.
const FIRST_TIMED: u64 = 3;
/// The mean distance between a stratum's samples.
const PERIOD: f64 = 16.0;
/// No launch is sampled if that would take the timed share of all instructions past this.
const BUDGET: f64 = 0.08;
/// Its multiples are spread evenly, so that the samples fall in step with no loop.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// Launches whose cycles one curve estimates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    name: String,
    block: Dimensions,
    shared_bytes: u32,
}

#[derive(Default)]
pub(super) struct Sampler {
    kinds: BTreeMap<Kind, History>,
    samples: u64,
    timed_instructions: u64,
    instructions: u64,
}

#[derive(Default)]
struct History {
    launches: u64,
    last_instructions: u64,
    /// How many launches each stratum lets pass before its next sample, by the logarithm of its work.
    waits: BTreeMap<u32, u64>,
}

impl Kind {
    pub(super) fn of_launch(info: &KernelInfo) -> Self {
        Self { name: info.kernel.name().to_owned(), block: info.block, shared_bytes: info.dynamic_shared_bytes }
    }
}

impl Sampler {
    pub(super) fn wants(&mut self, kind: Kind) -> bool {
        let history = self.kinds.entry(kind).or_default();
        history.launches += 1;
        let expected = history.last_instructions;
        let is_affordable =
            (self.timed_instructions + expected) as f64 <= BUDGET * (self.instructions + expected) as f64;
        let wait = history.waits.entry(expected.max(1).ilog2()).or_default();
        let is_wanted = history.launches <= FIRST_TIMED || (*wait == 0 && is_affordable);
        if is_wanted {
            self.samples += 1;
            *wait = (PERIOD * (0.5 + (self.samples as f64 * GOLDEN_RATIO).fract())) as u64;
        } else {
            *wait = wait.saturating_sub(1);
        }
        is_wanted
    }

    pub(super) fn learn(&mut self, kind: Kind, instructions: u64, was_timed: bool) {
        self.kinds.entry(kind).or_default().last_instructions = instructions;
        self.instructions += instructions;
        self.timed_instructions += if was_timed { instructions } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_work_is_sampled_at_every_size_within_the_budget() {
        let (mut sampler, mut sizes) = (Sampler::default(), Vec::new());
        for instructions in (1..=1000).map(|launch| 100 * launch) {
            let kind = Kind { name: "step".into(), block: [32, 1, 1], shared_bytes: 0 };
            let is_timed = sampler.wants(kind.clone());
            sampler.learn(kind, instructions, is_timed);
            sizes.extend(is_timed.then_some(instructions.ilog2()));
        }
        sizes.dedup();
        assert!(sampler.timed_instructions * 10 <= sampler.instructions);
        assert!((11..=16).all(|size| sizes.contains(&size)), "{sizes:?}");
    }
}
