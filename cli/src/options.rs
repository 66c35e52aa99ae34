//! Flags that several commands share.

use std::collections::BTreeMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::ops::RangeInclusive;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use heddle_cuda::{CheckpointSettings, Limits, Selection, Settings};
use heddle_engine::Topology;

use crate::statistics::ReportOptions;

/// All that `run`, `launch` and `demo` take.
#[derive(Debug, clap::Args)]
pub(crate) struct SimulationOptions {
    #[command(flatten)]
    gpu: GpuOptions,
    #[command(flatten)]
    mode: ModeOptions,
    #[command(flatten)]
    pub report: ReportOptions,
    #[command(flatten)]
    regions: RegionOptions,
    #[command(flatten)]
    checkpoints: CheckpointOptions,
}

/// Which GPU to simulate.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "GPU")]
pub(crate) struct GpuOptions {
    /// A built-in GPU (see `heddle topology list`) or a topology file
    #[arg(long, value_name = "NAME|FILE.ron", default_value = "h100")]
    pub gpu: String,
    /// Change a parameter or a count of the topology
    #[arg(long = "set", value_name = "PATH=VALUE")]
    pub overrides: Vec<String>,
}

/// How to simulate it.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Simulation")]
pub(crate) struct ModeOptions {
    /// Compute results only, with no timing
    #[arg(long)]
    pub functional: bool,
    /// Host threads to simulate on [default: the cores that affinity and cgroups allow]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Empty every cache before each kernel, as Nsight Compute does
    #[arg(long)]
    pub cold_caches: bool,
    /// Make an access just outside an allocation an error, not a warning
    #[arg(long)]
    pub strict: bool,
}

/// Which launches matter, and when to stop.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Regions of interest (a launch that misses any criterion runs functionally)")]
pub(crate) struct RegionOptions {
    /// Kernels whose name has a match of this regular expression
    #[arg(long, value_name = "REGEX")]
    kernel: Vec<String>,
    /// Launches by number, from 0, as in 5,10-19,100-
    #[arg(long, value_name = "RANGES", value_delimiter = ',', value_parser = range)]
    launches: Vec<RangeInclusive<u64>>,
    /// Launches between cudaProfilerStart and cudaProfilerStop
    #[arg(long)]
    profiler_range: bool,
    /// Launches within an NVTX range whose name has a match of this regular expression
    #[arg(long, value_name = "REGEX")]
    nvtx: Vec<String>,
    /// Have a timed launch find in the caches what the functional ones before it used
    #[arg(long, conflicts_with_all = ["functional", "cold_caches"])]
    warm_caches: bool,
    /// Time a few of the launches that behave alike, and estimate the others
    #[arg(long, conflicts_with_all = ["functional", "kernel", "launches", "profiler_range", "nvtx"])]
    sample: bool,
    /// Stop after this many timed cycles
    #[arg(long, value_name = "N", conflicts_with = "functional")]
    max_cycles: Option<NonZeroU64>,
    /// Stop after this many warp instructions
    #[arg(long, value_name = "N")]
    max_instructions: Option<NonZeroU64>,
    /// Stop after this many kernels
    #[arg(long, value_name = "N")]
    max_kernels: Option<NonZeroU64>,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Checkpoints")]
struct CheckpointOptions {
    /// Save the run in this folder at intervals, on SIGTERM or Ctrl-C, and at its end
    #[arg(long, value_name = "DIR")]
    checkpoint: Option<PathBuf>,
    /// Wall time between saves [default: 300]
    #[arg(long, value_name = "SECONDS", requires = "checkpoint", value_parser = seconds)]
    checkpoint_every: Option<f64>,
    /// Go on from the folder's checkpoint, if it has one
    #[arg(long, requires = "checkpoint", conflicts_with = "trace")]
    resume: bool,
    /// Resume even if the program gives the GPU other bytes than before, as uninitialised padding makes it do
    #[arg(long, requires = "resume")]
    ignore_changed_data: bool,
}

impl SimulationOptions {
    pub(crate) fn settings(&self) -> Result<Settings> {
        let mut settings = self.gpu.settings()?;
        self.mode.apply(&mut settings);
        self.regions.apply(&mut settings)?;
        let CheckpointOptions { checkpoint, checkpoint_every, resume, ignore_changed_data } = &self.checkpoints;
        if let Some(folder) = checkpoint {
            let checkpoints = settings.checkpoints.insert(CheckpointSettings::new(path::absolute(folder)?));
            checkpoints.every_seconds = checkpoint_every.unwrap_or(checkpoints.every_seconds);
            (checkpoints.resume, checkpoints.ignore_changed_data) = (*resume, *ignore_changed_data);
        }
        Ok(settings)
    }
}

impl RegionOptions {
    pub(crate) fn apply(&self, settings: &mut Settings) -> Result<()> {
        settings.selection = Selection {
            kernels: self.kernel.clone(),
            launches: self.launches.clone(),
            profiler: self.profiler_range,
            nvtx: self.nvtx.clone(),
            warm_caches: self.warm_caches,
            sample: self.sample,
            record: None,
        };
        let [cycles, instructions, kernels] =
            [self.max_cycles, self.max_instructions, self.max_kernels].map(|limit| limit.map(NonZeroU64::get));
        settings.limits = Limits { cycles, instructions, kernels };
        Ok(settings.selection.check()?)
    }
}

impl GpuOptions {
    /// The default settings for this GPU. A file's path is made absolute, since programs change folder.
    pub(crate) fn settings(&self) -> Result<Settings> {
        let mut settings = Settings::default();
        settings.gpu = absolute_if_file(&self.gpu)?;
        settings.overrides = self.overrides.clone();
        Ok(settings)
    }
}

/// A built-in GPU or a topology file, changed by `overrides`.
pub(crate) fn load_topology<'a>(gpu: &str, overrides: impl IntoIterator<Item = &'a String>) -> Result<Topology> {
    let mut topology = Topology::load(gpu, heddle_components::TOPOLOGIES)?;
    overrides.into_iter().try_for_each(|assignment| topology.set(assignment))?;
    Ok(topology)
}

impl ModeOptions {
    pub(crate) fn apply(&self, settings: &mut Settings) {
        settings.functional = self.functional;
        settings.threads = self.threads.map(NonZeroUsize::get);
        settings.cold_caches = self.cold_caches;
        settings.strict = self.strict;
    }
}

/// Whether `gpu` is a path, and not the name of a built-in GPU.
pub(crate) fn names_a_file(gpu: &str) -> bool {
    gpu.contains(['/', '.'])
}

fn absolute_if_file(gpu: &str) -> Result<String> {
    Ok(if names_a_file(gpu) { path::absolute(Path::new(gpu))?.display().to_string() } else { gpu.to_owned() })
}

/// Loads the topology of `settings`, and gives every value in it by its path, defaults included.
pub(crate) fn expanded_topology(settings: &Settings) -> Result<BTreeMap<String, String>> {
    Ok(load_topology(&settings.gpu, &settings.overrides)?.expand()?.settings().into_iter().collect())
}

pub(crate) fn seconds(text: &str) -> Result<f64> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e9).contains(seconds));
    seconds.context("expected a number of seconds from 0.001")
}

/// Reads `N`, `FIRST-LAST` or `FIRST-`.
pub(crate) fn range(text: &str) -> Result<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let last = if last.is_empty() { Ok(u64::MAX) } else { last.trim().parse() };
    let range = first.trim().parse().ok().zip(last.ok()).map(|(first, last)| first..=last);
    range.filter(|range| !range.is_empty()).context("expected N, FIRST-LAST or FIRST-")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_include_both_ends() {
        assert_eq!(["5", "10-19", "100-"].map(|text| range(text).unwrap()), [5..=5, 10..=19, 100..=u64::MAX]);
        assert!(["", "-3", "9-3", "a-b"].iter().all(|text| range(text).is_err()));
    }
}
