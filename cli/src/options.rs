//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::{self, Path};

use anyhow::Result;
use heddle_cuda::Settings;
use heddle_engine::Topology;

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

pub(crate) fn absolute_if_file(gpu: &str) -> Result<String> {
    Ok(if names_a_file(gpu) { path::absolute(Path::new(gpu))?.display().to_string() } else { gpu.to_owned() })
}
