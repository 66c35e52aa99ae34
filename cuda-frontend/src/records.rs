//! What a simulation reports as it goes.
//!
//! With [`Settings::records`](crate::Settings::records) set, each simulation appends to a file of its own in that
//! folder, `N.jsonl`, numbered from 0 in the order in which they started. A line is one [`Record`] as JSON, written
//! as soon as it is known, so a crash loses at most an unfinished last line.
//! Times are simulated nanoseconds since the first CUDA call.

use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;

use heddle_components::gpu::{DeviceRecord, KernelRecord};
use heddle_engine::HostStatistics;
use serde::{Deserialize, Serialize};

/// A file of this name among the records asks the simulation to say where its kernels are.
pub const WHERE_REQUEST: &str = "where";

/// One fact about a run. A reader that only passes the bulky statistics on can take them as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Record<OfKernel = KernelRecord, OfDevice = DeviceRecord> {
    /// A kernel ended. Kernels appear in order of completion.
    Kernel(Box<Kernel<OfKernel>>),
    /// A copy or a fill ended.
    Copy(Copy),
    /// An NVTX range, or the span from `cudaProfilerStart` to `cudaProfilerStop`, closed.
    Range(Range),
    /// A device's totals so far. Each replaces the one before it.
    Device(Box<Device<OfDevice>>),
    /// Figures that depend on the host machine. Each replaces the one before it.
    Host(Host),
    /// Where a long run is, a few times a second.
    Progress(Progress),
    /// Something went wrong, and the program was given an error code. The text is already on stderr.
    Failure(String),
    /// A failure that is heddle's and not the program's: the hardware would have gone on.
    Fatal(String),
    /// The run ended early, at this limit.
    Stopped(String),
}

/// A finished kernel.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Kernel<S = KernelRecord> {
    /// Its place among the launches of its process, from 0.
    pub launch: u64,
    /// The device that ran it.
    pub device: usize,
    /// Its stream. Streams are numbered in order of creation; the first context's default stream is 0.
    pub stream: u64,
    /// When the device took it.
    pub start_nanoseconds: u64,
    /// When it completed.
    pub end_nanoseconds: u64,
    /// Whether a limit stopped the run in the middle of it.
    pub unfinished: bool,
    /// Its name, cycles and counters.
    pub statistics: S,
}

/// A finished copy or fill.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Copy {
    /// Where the bytes went.
    pub direction: Direction,
    /// How many bytes were written.
    pub bytes: u64,
    /// The device whose engine moved them.
    pub device: usize,
    /// The stream, numbered as for a [`Kernel`].
    pub stream: u64,
    /// When the engine took it.
    pub start_nanoseconds: u64,
    /// When it completed.
    pub end_nanoseconds: u64,
}

/// The two ends of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    /// From host memory to a device.
    HostToDevice,
    /// From a device to host memory.
    DeviceToHost,
    /// Within one device.
    DeviceToDevice,
    /// From one device to another.
    PeerToPeer,
    /// Within host memory.
    HostToHost,
    /// A repeated value, as `cudaMemset` writes.
    Fill,
}

/// A span of host time that the program named.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Range {
    /// The program's text for it.
    pub name: String,
    /// When it opened.
    pub start_nanoseconds: u64,
    /// When it closed.
    pub end_nanoseconds: u64,
    /// The [launches](Kernel::launch) made while it was open.
    pub launches: std::ops::Range<u64>,
}

/// One device's totals.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Device<S = DeviceRecord> {
    /// Its number, from 0.
    pub device: usize,
    /// The name that programs see.
    pub name: String,
    /// Its clock.
    pub time_nanoseconds: u64,
    /// Its counters over all kernels.
    pub statistics: S,
}

/// What the run cost the host.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Host {
    /// Threads that simulate.
    pub threads: usize,
    /// Wall time spent simulating.
    pub simulation_seconds: f64,
    /// Wall time spent writing these records.
    pub record_seconds: f64,
    /// CUDA calls that reached the simulator.
    pub api_calls: u64,
    /// How often the device ran on while the host spun or a host function lingered. Above 0, the overlap of streams
    /// may differ between runs.
    pub free_runs: u64,
    /// Where the timed mode's wall time went, for each device.
    pub engines: Vec<HostStatistics>,
}

/// Where a run is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// The oldest running kernel's name, as in the PTX.
    pub kernel: String,
    /// Its [place among the launches](Kernel::launch).
    pub launch: u64,
    /// Its blocks that have finished.
    pub blocks_done: u64,
    /// All its blocks.
    pub blocks: u64,
    /// The devices' time.
    pub time_nanoseconds: u64,
}

/// Where records go.
#[derive(Debug)]
pub(crate) enum Sink {
    Memory(Vec<Record>),
    File(BufWriter<File>),
}

impl Sink {
    /// Claims the first free number in `folder`.
    pub(crate) fn in_folder(folder: &Path) -> io::Result<Self> {
        let mut number = 0_u64;
        loop {
            match File::options().append(true).create_new(true).open(folder.join(format!("{number}.jsonl"))) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                opened => return opened.map(|file| Self::File(BufWriter::with_capacity(32 << 10, file))),
            }
        }
    }

    pub(crate) fn write(&mut self, record: Record) -> io::Result<()> {
        match self {
            Self::Memory(records) => records.push(record),
            Self::File(file) => {
                serde_json::to_writer(&mut *file, &record)?;
                file.write_all(b"\n")?;
                file.flush()?;
            }
        }
        Ok(())
    }
}
