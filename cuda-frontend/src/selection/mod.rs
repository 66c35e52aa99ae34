//! Which launches are timed or recorded, and when a run stops early.

mod region;
mod sampler;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use heddle_components::gpu::{KernelRecord, Mode};
use heddle_ptx::memory::Memory;
use serde::{Deserialize, Serialize};

use self::region::Regions;
use self::sampler::{Sampler, Shape};
use crate::Settings;
use crate::error::Result;
use crate::hardware::Launch;
use crate::launch_file::Recorder;

/// The launches of interest: those that meet every criterion that is given. The others run functionally.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Regular expressions, one of which is found in the kernel's name, mangled or not.
    pub kernels: Vec<String>,
    /// Places among the launches of a process, from 0.
    pub launches: Vec<RangeInclusive<u64>>,
    /// Between `cudaProfilerStart` and `cudaProfilerStop`.
    pub profiler: bool,
    /// Regular expressions, one of which is found in the name of an open NVTX range.
    pub nvtx: Vec<String>,
    /// Have a timed launch find in the caches what the functional ones before it used. Sampling always does.
    pub warm_caches: bool,
    /// Time only a sample of the launches.
    pub sample: bool,
    /// Save the launches of interest in this folder.
    pub record: Option<PathBuf>,
}

/// The process ends, with status 0, once it has simulated this much.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Core cycles during which a timed kernel ran.
    pub cycles: Option<u64>,
    /// Warp instructions.
    pub instructions: Option<u64>,
    /// Launches from the host that have ended.
    pub kernels: Option<u64>,
}

impl Selection {
    /// Fails if a pattern is not a regular expression.
    pub fn check(&self) -> Result {
        Regions::new(self).map(drop)
    }
}

/// Decides, as each kernel starts, how it is simulated, and counts what has been.
pub(crate) struct Selector {
    functional: bool,
    regions: Regions,
    sampler: Option<Sampler>,
    recorder: Option<Recorder>,
    /// Running launches, by their place among all.
    timed: BTreeSet<u64>,
    limits: Limits,
    timed_nanoseconds: u64,
    instructions: u64,
    kernels: u64,
}

impl Selector {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        let selection = &settings.selection;
        Ok(Self {
            functional: settings.functional,
            regions: Regions::new(selection)?,
            sampler: selection.sample.then(Sampler::default),
            recorder: selection.record.as_deref().map(Recorder::new).transpose()?,
            timed: BTreeSet::new(),
            limits: settings.limits,
            timed_nanoseconds: 0,
            instructions: 0,
            kernels: 0,
        })
    }

    pub(crate) fn starting(&mut self, launch: &Launch, memory: &Memory) -> Result<Mode> {
        if !self.regions.contain(launch.ordinal, launch.info.kernel.name(), &launch.region) {
            return Ok(Mode::Functional);
        }
        if let Some(recorder) = &mut self.recorder {
            recorder.save(&launch.info, memory)?;
        }
        let is_passed_over = |sampler: &mut Sampler| !sampler.chooses(Shape::of_launch(&launch.info));
        if self.functional || self.sampler.as_mut().is_some_and(is_passed_over) {
            return Ok(Mode::Functional);
        }
        self.timed.insert(launch.ordinal);
        Ok(Mode::Timed)
    }

    pub(crate) fn ended(&mut self, launch: &Launch, record: &KernelRecord) {
        let instructions = record.warp_instructions;
        let was_timed = self.timed.remove(&launch.ordinal);
        self.kernels += 1;
        self.instructions += instructions;
        if let Some(sampler) = &mut self.sampler {
            sampler.learn(Shape::of_launch(&launch.info), instructions, was_timed);
        }
    }

    /// Notes that the running kernels have run for this long.
    pub(crate) fn ran_for(&mut self, nanoseconds: u64) {
        self.timed_nanoseconds += if self.timed.is_empty() { 0 } else { nanoseconds };
    }

    /// How long kernels may still run before the limit of cycles is reached.
    pub(crate) fn nanoseconds_left(&self, core_hertz: u64) -> u64 {
        let Some(cycles) = self.limits.cycles.filter(|_| !self.timed.is_empty()) else { return u64::MAX };
        let limit = (u128::from(cycles) * 1_000_000_000).div_ceil(core_hertz.into());
        u64::try_from(limit).unwrap_or(u64::MAX).saturating_sub(self.timed_nanoseconds)
    }

    /// The limit that has been reached, if any. `under_way` counts the instructions of the running kernels.
    pub(crate) fn reached_limit(&self, core_hertz: u64, under_way: impl FnOnce() -> u64) -> Option<String> {
        let Limits { cycles, instructions, kernels } = self.limits;
        let reached = [
            (cycles.filter(|_| self.nanoseconds_left(core_hertz) == 0), "cycles"),
            (instructions.filter(|&limit| self.instructions + under_way() >= limit), "warp instructions"),
            (kernels.filter(|&limit| self.kernels >= limit), "kernels"),
        ];
        reached.into_iter().find_map(|(limit, unit)| Some(format!("the limit of {} {unit}", limit?)))
    }
}
