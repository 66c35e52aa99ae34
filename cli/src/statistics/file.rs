//! The format of the statistics file.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use heddle_components::gpu::KernelRecord;
use heddle_cuda::{Settings, records};
use serde::{Deserialize, Serialize};

/// The version of the format. Keys may be added within a version; none changes its meaning.
pub(super) const FORMAT: u32 = 1;

/// All that is known of one run. Only `host` depends on the machine or the thread count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Statistics {
    /// The program and its arguments, or the launch file.
    pub command: Vec<String>,
    /// The GPU's name or file.
    pub gpu: String,
    /// What `--set` changed in it.
    pub overrides: Vec<String>,
    pub functional: bool,
    pub cold_caches: bool,
    /// The program's exit code, unless a signal ended it.
    pub exit_code: Option<i32>,
    /// The signal that ended the program.
    pub signal: Option<i32>,
    /// In launch order, process by process. They are too many to hold, so [`super::assemble`] streams them.
    #[serde(skip_serializing)]
    pub kernels: Vec<KernelEntry>,
    pub copies: Vec<OfProcess<records::Copy>>,
    pub ranges: Vec<OfProcess<records::Range>>,
    pub devices: Vec<OfProcess<records::Device>>,
    /// What went wrong, as it was said on stderr.
    pub failures: Vec<String>,
    pub host: HostStatistics,
}

/// One launch from the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelEntry {
    #[serde(flatten)]
    pub record: KernelRecord,
    pub process: usize,
    /// Its place among its process's launches from the host, which `--time-launches` and ranges count.
    pub index: u64,
    pub device: usize,
    pub stream: u64,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// A record, and the process that it is from. Processes count from 0, in the order of their first CUDA calls.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OfProcess<T> {
    pub process: usize,
    #[serde(flatten)]
    pub record: T,
}

/// What the run cost.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HostStatistics {
    /// The version of heddle.
    pub version: String,
    pub wall_seconds: f64,
    pub processes: Vec<OfProcess<records::Host>>,
}

impl Statistics {
    pub(super) fn new(command: &[OsString], settings: &Settings, status: Option<ExitStatus>) -> Self {
        Self {
            command: command.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            gpu: settings.gpu.clone(),
            overrides: settings.overrides.clone(),
            functional: settings.functional,
            cold_caches: settings.cold_caches,
            exit_code: status.and_then(|status| status.code()),
            signal: status.and_then(|status| status.signal()),
            host: HostStatistics { version: env!("CARGO_PKG_VERSION").to_owned(), ..HostStatistics::default() },
            ..Self::default()
        }
    }
}
