//! Estimates the cycles of the launches that sampling ran functionally, from those that it timed.
//!
//! Launches of one kernel, block shape and shared size form a group. Within a group, cycles are taken to be a function
//! of warp instructions, which the functional mode counts exactly: a curve through the means of similar samples.
//! Launches that also agree in their grid and instructions, as those of a loop do, form a group of their own.

use std::collections::BTreeMap;

use heddle_components::gpu::Mode;
use serde::{Deserialize, Serialize};

use super::file::KernelEntry;
use super::recorded::Outline;

/// Samples whose instruction counts are within this factor of each other share a point of the curve.
const SIMILAR: f64 = 1.2;
/// The most samples that are left out, one at a time, to measure a curve's error.
const MOST_TRIALS: usize = 200;
/// The fewest samples for which identical launches are estimated apart from the rest of their kernel's.
const FEWEST_IDENTICAL: usize = 5;
/// Added to every margin, for what all samples may share and so their scatter can't show: warmed caches are close to
/// those of a timed run, not the same.
const BIAS: f64 = 0.01;

/// The range in which a figure lies with 95% confidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Interval {
    pub low: u64,
    pub high: u64,
}

/// A sampled run as a whole.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Sampling {
    /// Timed and estimated cycles together.
    pub cycles: u64,
    pub cycles_interval: Interval,
    pub timed_launches: u64,
    pub estimated_launches: u64,
    /// The part of all warp instructions that was timed, from 0 to 1.
    pub timed_share: f64,
}

/// Name, block and shared size; for identical launches, also grid and warp instructions.
type GroupKey = (String, [u32; 3], u32, Option<([u32; 3], u64)>);

#[derive(Clone, Copy, Debug)]
struct Sample {
    instructions: f64,
    cycles: f64,
}

/// The timed launches of a run.
#[derive(Debug, Default)]
pub(super) struct Samples {
    groups: BTreeMap<GroupKey, Vec<Sample>>,
    launches: u64,
    cycles: f64,
    nanoseconds: f64,
}

/// Fills in the other launches, and keeps the totals.
#[derive(Debug)]
pub(super) struct Estimator {
    groups: BTreeMap<GroupKey, Group>,
    cycle_nanoseconds: f64,
    measured_cycles: f64,
    timed_launches: u64,
    instructions: u64,
    timed_instructions: u64,
}

#[derive(Debug)]
struct Group {
    curve: Curve,
    samples: usize,
    /// The 95% margin of one launch's estimate, as a share of it.
    margin: f64,
    estimated_launches: u64,
    estimated_cycles: f64,
}

/// Points in ascending order of instructions, joined by straight lines.
#[derive(Debug)]
struct Curve(Vec<Sample>);

/// The launch's groups, the narrower first.
fn keys(kernel: &Outline) -> [GroupKey; 2] {
    [Some((kernel.grid, kernel.warp_instructions)), None]
        .map(|work| (kernel.name.clone(), kernel.block, kernel.shared_bytes, work))
}

impl Samples {
    pub(super) fn add(&mut self, entry: &KernelEntry<Outline>) {
        let kernel = &entry.record;
        if kernel.mode != Mode::Timed {
            return;
        }
        let sample = Sample { instructions: kernel.warp_instructions.max(1) as f64, cycles: kernel.cycles as f64 };
        self.launches += 1;
        self.cycles += sample.cycles;
        self.nanoseconds += kernel.nanoseconds;
        if !entry.unfinished {
            keys(kernel).into_iter().for_each(|key| self.groups.entry(key).or_default().push(sample));
        }
    }

    pub(super) fn fit(mut self) -> Estimator {
        self.groups.retain(|(.., work), samples| work.is_none() || samples.len() >= FEWEST_IDENTICAL);
        Estimator {
            groups: self.groups.into_iter().map(|(key, samples)| (key, Group::fit(samples))).collect(),
            cycle_nanoseconds: self.nanoseconds / self.cycles.max(1.0),
            measured_cycles: self.cycles,
            timed_launches: self.launches,
            instructions: 0,
            timed_instructions: 0,
        }
    }
}

impl Estimator {
    /// Gives a launch that was not timed its cycles, their interval, and its time.
    pub(super) fn estimate(&mut self, entry: &mut KernelEntry<Outline>) {
        let kernel = &mut entry.record;
        self.instructions += kernel.warp_instructions;
        if kernel.mode == Mode::Timed {
            self.timed_instructions += kernel.warp_instructions;
            return;
        }
        let key = keys(kernel).into_iter().find(|key| self.groups.contains_key(key));
        let Some(group) = key.and_then(|key| self.groups.get_mut(&key)) else { return };
        let cycles = group.curve.at(kernel.warp_instructions as f64).round();
        group.estimated_launches += 1;
        group.estimated_cycles += cycles;
        (kernel.cycles, kernel.nanoseconds) = (cycles as u64, cycles * self.cycle_nanoseconds);
        entry.estimated = Some(Interval::around(cycles, cycles * (group.margin + BIAS)));
    }

    pub(super) fn totals(&self) -> Sampling {
        let estimated = || self.groups.values().filter(|group| group.estimated_launches > 0);
        // The curve's own error is shared by a group's launches, while their scatter around it averages out.
        let squared_margin = |group: &Group| {
            let shrinkage = 1.0 / group.samples as f64 + 1.0 / group.estimated_launches as f64;
            (group.margin * group.estimated_cycles).powi(2) * shrinkage
        };
        let cycles = self.measured_cycles + estimated().map(|group| group.estimated_cycles).sum::<f64>();
        let scatter = estimated().map(squared_margin).sum::<f64>().sqrt();
        Sampling {
            cycles: cycles as u64,
            cycles_interval: Interval::around(cycles, scatter + BIAS * cycles),
            timed_launches: self.timed_launches,
            estimated_launches: estimated().map(|group| group.estimated_launches).sum(),
            timed_share: self.timed_instructions as f64 / self.instructions.max(1) as f64,
        }
    }
}

impl Group {
    /// `samples` are in launch order.
    fn fit(mut samples: Vec<Sample>) -> Self {
        // A kernel's first launch finds the caches cold, as the later ones don't.
        if samples.len() > 2 {
            samples.remove(0);
        }
        samples.sort_by(|one, other| one.instructions.total_cmp(&other.instructions));
        let squared_error = |left_out: usize| {
            let others = [&samples[..left_out], &samples[left_out + 1..]].concat();
            (samples[left_out].cycles / Curve::through(&others).at(samples[left_out].instructions) - 1.0).powi(2)
        };
        let margin = if samples.len() > 1 {
            let trials: Vec<f64> =
                (0..samples.len()).step_by(samples.len().div_ceil(MOST_TRIALS)).map(squared_error).collect();
            student_t(trials.len() - 1) * (trials.iter().sum::<f64>() / trials.len() as f64).sqrt()
        } else {
            // One sample tells nothing of the scatter.
            1.0
        };
        Self {
            curve: Curve::through(&samples),
            samples: samples.len(),
            margin,
            estimated_launches: 0,
            estimated_cycles: 0.0,
        }
    }
}

impl Curve {
    /// `samples` are sorted, and there is at least one.
    fn through(mut samples: &[Sample]) -> Self {
        let mut points = Vec::new();
        while let Some(first) = samples.first() {
            let similar;
            (similar, samples) =
                samples.split_at(samples.partition_point(|it| it.instructions <= first.instructions * SIMILAR));
            let (sum, count) = (Sample::sum(similar), similar.len() as f64);
            points.push(Sample { instructions: sum.instructions / count, cycles: sum.cycles / count });
        }
        Self(points)
    }

    fn at(&self, instructions: f64) -> f64 {
        let (first, last) = (self.0[0], self.0[self.0.len() - 1]);
        let slope =
            |from: Sample, to: Sample| (to.cycles - from.cycles) / (to.instructions - from.instructions).max(1.0);
        let (anchor, slope) = match self.0.partition_point(|point| point.instructions < instructions) {
            above if above > 0 && above < self.0.len() => (self.0[above], slope(self.0[above - 1], self.0[above])),
            // Beyond the samples, cycles neither fall with more work nor grow faster than it.
            above => {
                let end = if above == 0 { first } else { last };
                (end, slope(first, last).clamp(0.0, end.cycles / end.instructions))
            }
        };
        (anchor.cycles + slope * (instructions - anchor.instructions)).max(1.0)
    }
}

impl Sample {
    fn sum(samples: &[Self]) -> Self {
        Self {
            instructions: samples.iter().map(|sample| sample.instructions).sum(),
            cycles: samples.iter().map(|sample| sample.cycles).sum(),
        }
    }
}

impl Interval {
    fn around(value: f64, margin: f64) -> Self {
        Self { low: (value - margin).floor() as u64, high: (value + margin).ceil() as u64 }
    }
}

/// The 97.5th percentile of Student's distribution, exact at each step and generous between them.
fn student_t(degrees_of_freedom: usize) -> f64 {
    let steps =
        [(120, 1.98), (30, 2.04), (15, 2.13), (10, 2.23), (7, 2.36), (5, 2.57), (4, 2.78), (3, 3.18), (2, 4.30)];
    steps.into_iter().find(|step| degrees_of_freedom >= step.0).map_or(12.71, |step| step.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(samples: &[(f64, f64)]) -> Group {
        Group::fit(samples.iter().map(|&(instructions, cycles)| Sample { instructions, cycles }).collect())
    }

    #[test]
    fn the_curve_joins_the_samples_and_leaves_out_the_cold_first_one() {
        let group = group(&[(100.0, 9000.0), (100.0, 4100.0), (1000.0, 5000.0), (400.0, 4400.0)]);
        assert_eq!([50.0, 700.0, 2000.0].map(|instructions| group.curve.at(instructions)), [4050.0, 4700.0, 6000.0]);
        assert_eq!(group.margin, 0.0);
    }

    #[test]
    fn scatter_widens_the_margin() {
        let group = group(&[(1.0, 500.0), (1.0, 90.0), (1.0, 110.0), (1.0, 90.0), (1.0, 110.0)]);
        assert_eq!(group.curve.at(1.0), 100.0);
        assert!((0.4..0.45).contains(&group.margin), "{}", group.margin);
    }
}
