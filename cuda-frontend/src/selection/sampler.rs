//! Picks the launches that sampling times. It must decide before a launch runs, and without knowing what follows.
//!
//! Launches fall into strata by their kernel, the size of their grid, and the work that the last such launch did, which
//! follows a frontier that grows or a system that shrinks. Each stratum is sampled at a steady rate, as far as a budget
//! allows.

use std::collections::BTreeMap;

use heddle_ptx::{Dimensions, KernelInfo};

/// A kind's first launches are always timed: one that finds the caches cold, and two that show the scatter.
const FIRST_TIMED: u64 = 3;
/// The mean distance between a stratum's samples.
const PERIOD: f64 = 16.0;
/// No launch is sampled if that would take the timed share of all instructions past this.
const BUDGET: f64 = 0.09;
/// Its multiples are spread evenly, so that the samples fall in step with no loop.
const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;

/// Launches whose cycles one curve estimates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    name: String,
    block: Dimensions,
    shared_bytes: u32,
}

/// What is known of a launch before it runs.
#[derive(Clone, Debug)]
pub(super) struct Shape {
    kind: Kind,
    grid: Dimensions,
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
    /// By the logarithms of the grid's sides.
    sizes: BTreeMap<Dimensions, Size>,
    last_instructions: u64,
}

#[derive(Default)]
struct Size {
    last_instructions: Option<u64>,
    /// How many launches each stratum lets pass before its next sample, by the logarithm of its work.
    waits: BTreeMap<u32, u64>,
}

fn logarithm(count: impl Into<u64>) -> u32 {
    count.into().max(1).ilog2()
}

impl Shape {
    pub(super) fn of_launch(info: &KernelInfo) -> Self {
        let name = info.kernel.name().to_owned();
        Self { kind: Kind { name, block: info.block, shared_bytes: info.dynamic_shared_bytes }, grid: info.grid }
    }
}

impl Sampler {
    /// Whether to time this launch.
    pub(super) fn chooses(&mut self, Shape { kind, grid }: Shape) -> bool {
        let history = self.kinds.entry(kind).or_default();
        history.launches += 1;
        let size = history.sizes.entry(grid.map(logarithm)).or_default();
        let expected = size.last_instructions.unwrap_or(history.last_instructions);
        let is_affordable =
            (self.timed_instructions + expected) as f64 <= BUDGET * (self.instructions + expected) as f64;
        let wait = size.waits.entry(logarithm(expected)).or_default();
        let is_chosen = history.launches <= FIRST_TIMED || (*wait == 0 && is_affordable);
        *wait = wait.saturating_sub(1);
        if is_chosen {
            self.samples += 1;
            *wait = (PERIOD * (0.5 + (self.samples as f64 * GOLDEN_RATIO).fract())) as u64;
        }
        is_chosen
    }

    pub(super) fn learn(&mut self, Shape { kind, grid }: Shape, instructions: u64, was_timed: bool) {
        let history = self.kinds.entry(kind).or_default();
        history.last_instructions = instructions;
        history.sizes.entry(grid.map(logarithm)).or_default().last_instructions = Some(instructions);
        self.instructions += instructions;
        self.timed_instructions += if was_timed { instructions } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a launch, and says whether it was timed.
    fn launch(sampler: &mut Sampler, name: &str, grid: Dimensions, instructions: u64) -> bool {
        let shape = Shape { kind: Kind { name: name.into(), block: [32, 1, 1], shared_bytes: 0 }, grid };
        let is_chosen = sampler.chooses(shape.clone());
        sampler.learn(shape, instructions, is_chosen);
        is_chosen
    }

    #[test]
    fn every_launch_of_a_loop_is_sampled_though_several_are_of_one_kernel() {
        let body =
            [("a", [4, 2, 1], 26_000), ("b", [32, 1, 1], 900), ("a", [4, 2, 1], 11_000), ("a", [2, 4, 1], 11_000)];
        let (mut sampler, mut samples) = (Sampler::default(), [0; 4]);
        for (step, (name, grid, instructions)) in body.into_iter().enumerate().cycle().take(4 * 320) {
            samples[step] += u32::from(launch(&mut sampler, name, grid, instructions));
        }
        assert!(samples.iter().all(|count| (15..30).contains(count)), "{samples:?}");
    }

    #[test]
    fn growing_work_is_sampled_at_every_size_within_the_budget() {
        let (mut sampler, mut sizes) = (Sampler::default(), Vec::new());
        for instructions in (1..=1000).map(|launch| 100 * launch) {
            sizes.extend(launch(&mut sampler, "step", [1; 3], instructions).then_some(instructions.ilog2()));
        }
        assert!(sampler.timed_instructions * 10 <= sampler.instructions);
        assert!((13..=16).all(|size| sizes.contains(&size)), "{sizes:?}");
    }
}
