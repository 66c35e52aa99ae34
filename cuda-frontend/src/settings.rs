//! What a simulation is asked to do, and how that reaches a CUDA program's process.

use std::path::PathBuf;

use heddle_components::gpu::Observe;
use serde::{Deserialize, Serialize};

use crate::{CheckpointSettings, Limits, Selection};

/// The choices that shape one simulation. Start from `Settings::default()` and change fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The name of a built-in GPU, or the path of a RON topology.
    pub gpu: String,
    /// Changes to the topology, each as `PATH=VALUE`.
    pub overrides: Vec<String>,
    /// How many such GPUs the program sees.
    #[doc(hidden)]
    pub gpus: usize,
    /// Compute results only, with no timing model.
    pub functional: bool,
    /// Host threads that simulate; `None` is one for each core.
    pub threads: Option<usize>,
    /// Empty every cache before each kernel.
    pub cold_caches: bool,
    /// Make an access just outside an allocation an error instead of a warning.
    pub strict: bool,
    /// Use no embedded PTX for an architecture above this one, such as 80.
    #[doc(hidden)]
    pub max_sm: Option<u32>,
    /// A folder of PTX files that run in place of the embedded ones.
    #[doc(hidden)]
    pub ptx: Option<PathBuf>,
    /// What to record beyond the default statistics.
    pub observe: Observe,
    /// Log each CUDA call on stderr.
    #[doc(hidden)]
    pub trace_api: bool,
    /// The folder to which [records](crate::records) stream; `None` keeps them in memory.
    #[doc(hidden)]
    pub records: Option<PathBuf>,
    /// Which launches are timed or recorded.
    #[doc(hidden)]
    pub selection: Selection,
    /// For the `heddle` command alone, since they end the process.
    #[doc(hidden)]
    pub limits: Limits,
    /// Likewise, since they take over the process's signals.
    #[doc(hidden)]
    pub checkpoints: Option<CheckpointSettings>,
}

impl Settings {
    /// The environment variable that carries the settings, as JSON, into a CUDA program's process.
    #[doc(hidden)]
    pub const VARIABLE: &str = "HEDDLE_SETTINGS";

    pub(crate) fn thread_count(&self) -> usize {
        self.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            gpu: "h100".to_owned(),
            overrides: Vec::new(),
            gpus: 1,
            functional: false,
            threads: None,
            cold_caches: false,
            strict: false,
            max_sm: None,
            ptx: None,
            observe: Observe::default(),
            trace_api: false,
            records: None,
            selection: Selection::default(),
            limits: Limits::default(),
            checkpoints: None,
        }
    }
}
