//! Picks the launches that sampling times. It must decide before a launch runs, and without knowing what follows.
//!
//! Launches fall into strata by their kind and by the work that the last launch of that kind did, which follows a
//! frontier that grows or a system that shrinks. Each stratum is sampled at a steady rate, as far as a budget allows.
//!
//! A functional launch leaves the caches stale, which would make the sample after it slow. So a sample that is due waits
//! until the kind of launch that came before it has come again, and has been timed to warm them.

use std::collections::{BTreeMap, BTreeSet};

use heddle_ptx::{Dimensions, KernelInfo};

use super::region::Interest;

/// A kind's first launches are always timed: one that finds the caches cold, and two that show the scatter.
const FIRST_TIMED: u64 = 3;
/// The mean distance between a stratum's samples.
const PERIOD: f64 = 24.0;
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
    last: Option<(Kind, Interest)>,
    asked_to_warm: BTreeSet<Kind>,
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
    pub(super) fn interest(&mut self, kind: Kind) -> Interest {
        let history = self.kinds.entry(kind.clone()).or_default();
        history.launches += 1;
        let expected = history.last_instructions;
        let is_affordable =
            (self.timed_instructions + 2 * expected) as f64 <= BUDGET * (self.instructions + 2 * expected) as f64;
        let wait = history.waits.entry(expected.max(1).ilog2()).or_default();
        let is_due = *wait == 0;
        *wait = wait.saturating_sub(1);
        let is_asked_to_warm = self.asked_to_warm.remove(&kind);
        let interest = match self.last.take() {
            _ if history.launches <= FIRST_TIMED => Interest::Chosen,
            Some((_, Interest::WarmUp)) if is_due => Interest::Chosen,
            Some((_, Interest::Chosen)) if is_due && is_affordable => Interest::Chosen,
            _ if is_asked_to_warm && is_affordable => Interest::WarmUp,
            Some((forerunner, _)) if is_due && is_affordable => {
                self.asked_to_warm.insert(forerunner);
                Interest::None
            }
            _ => Interest::None,
        };
        if interest == Interest::Chosen {
            self.samples += 1;
            *wait = (PERIOD * (0.5 + (self.samples as f64 * GOLDEN_RATIO).fract())) as u64;
        }
        self.last = Some((kind, interest));
        interest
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
    fn every_kernel_of_a_loop_is_sampled_and_only_after_a_timed_launch() {
        let (mut sampler, mut last, mut samples) = (Sampler::default(), Interest::Chosen, [0; 3]);
        for step in (0..3).cycle().take(3000) {
            let kind = Kind { name: step.to_string(), block: [32, 1, 1], shared_bytes: 0 };
            let interest = sampler.interest(kind.clone());
            sampler.learn(kind, 1000, interest != Interest::None);
            assert!(interest != Interest::Chosen || last != Interest::None);
            samples[step] += u32::from(interest == Interest::Chosen);
            last = interest;
        }
        assert!(samples.iter().all(|count| (20..80).contains(count)), "{samples:?}");
    }

    #[test]
    fn growing_work_is_sampled_at_every_size_within_the_budget() {
        let (mut sampler, mut sizes) = (Sampler::default(), Vec::new());
        for instructions in (1..=1000).map(|launch| 100 * launch) {
            let kind = Kind { name: "step".into(), block: [32, 1, 1], shared_bytes: 0 };
            let interest = sampler.interest(kind.clone());
            sampler.learn(kind, instructions, interest != Interest::None);
            sizes.extend((interest == Interest::Chosen).then_some(instructions.ilog2()));
        }
        sizes.dedup();
        assert!(sampler.timed_instructions * 10 <= sampler.instructions);
        assert!((13..=16).all(|size| sizes.contains(&size)), "{sizes:?}");
    }
}
