//! The format of the statistics file.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result, ensure};
use heddle_components::gpu::KernelRecord;
use heddle_cuda::{Settings, records};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::estimate::{Interval, Sampling};
use super::machine::Machine;
use super::streams::StreamTotals;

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
    /// What that comes to.
    pub machine: Option<Machine>,
    pub functional: bool,
    pub cold_caches: bool,
    pub sampled: bool,
    /// The program's exit code, unless a signal ended it.
    pub exit_code: Option<i32>,
    /// The signal that ended the program.
    pub signal: Option<i32>,
    /// In launch order, process by process. They are too many to hold, so [`super::assemble`] streams them.
    #[serde(skip_serializing)]
    pub kernels: Vec<KernelEntry>,
    pub copies: Vec<OfProcess<records::Copy>>,
    pub ranges: Vec<OfProcess<records::Range>>,
    pub streams: Vec<StreamTotals>,
    /// Large, and so written with no copy.
    #[serde(skip_serializing)]
    pub devices: Vec<DeviceEntry>,
    /// What went wrong, as it was said on stderr.
    pub failures: Vec<String>,
    /// Whether a failure was heddle's: the hardware would have gone on.
    pub incomplete: bool,
    /// The limit that ended the run early.
    pub stopped_at: Option<String>,
    /// The totals of a sampled run.
    pub sampling: Option<Sampling>,
    /// Written last, so that it can say what the rest took.
    #[serde(skip_serializing)]
    pub host: HostStatistics,
}

/// One launch from the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct KernelEntry<R = KernelRecord> {
    #[serde(flatten)]
    pub record: R,
    pub process: usize,
    /// Its place among its process's launches from the host, which `--launches` and ranges count.
    pub index: u64,
    pub device: usize,
    pub stream: u64,
    /// When its stream gave it to the device, and when the stream could go on.
    pub stream_start_nanoseconds: u64,
    pub stream_end_nanoseconds: u64,
    /// Whether a limit stopped the run in the middle of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// Present if its cycles and time are estimated by sampling: the cycles' confidence interval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub estimated: Option<Interval>,
}

impl<R> KernelEntry<R> {
    /// The same launch with another form of its record.
    pub(super) fn holding<T>(&self, record: T) -> KernelEntry<T> {
        KernelEntry {
            record,
            process: self.process,
            index: self.index,
            device: self.device,
            stream: self.stream,
            stream_start_nanoseconds: self.stream_start_nanoseconds,
            stream_end_nanoseconds: self.stream_end_nanoseconds,
            unfinished: self.unfinished,
            estimated: self.estimated,
        }
    }
}

/// The totals of one GPU of one process.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DeviceEntry {
    pub process: usize,
    pub device: usize,
    pub name: String,
    pub time_nanoseconds: u64,
    /// A [`DeviceRecord`](heddle_components::gpu::DeviceRecord). Its thousands of counters are parsed only for CSV.
    pub statistics: Box<RawValue>,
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
    /// The time after that in which the records were put together and written.
    pub assembly_seconds: f64,
    pub processes: Vec<OfProcess<records::Host>>,
}

impl Statistics {
    /// Reads a file of this version or an earlier one.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
            #[serde(rename = "kernels")]
            _kernels: serde::de::IgnoredAny,
        }
        let bytes = fs::read(path).with_context(|| format!("can't read {}", path.display()))?;
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let foreign = || format!("{} is not a statistics file of heddle's", path.display());
        let Versioned { format, .. } = serde_json::from_slice(json).with_context(foreign)?;
        ensure!(format <= FORMAT, "{} has format {format}, and this heddle reads up to {FORMAT}", path.display());
        serde_json::from_slice(json).with_context(foreign)
    }

    pub(super) fn new(command: Vec<String>, settings: &Settings, status: ExitStatus) -> Self {
        Self {
            command,
            gpu: settings.gpu.clone(),
            overrides: settings.overrides.clone(),
            functional: settings.functional,
            cold_caches: settings.cold_caches,
            sampled: settings.selection.sample,
            exit_code: status.code(),
            signal: status.signal(),
            host: HostStatistics { version: env!("CARGO_PKG_VERSION").to_owned(), ..HostStatistics::default() },
            ..Self::default()
        }
    }
}
