//! The statistics of a launch and of a device, as the statistics file holds them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Activity, BlockSpan, Occupancy, Properties};

/// Figures by name.
pub type Named<T> = BTreeMap<String, T>;

/// How a launch is simulated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mode {
    /// Cycle by cycle.
    #[default]
    Timed,
    /// For its results alone.
    Functional,
}

/// What one launch did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct KernelRecord {
    /// The kernel's name in its PTX.
    pub name: String,
    /// Its position among the device's launches, device-side ones included.
    pub launch: u32,
    /// How it was simulated.
    pub mode: Mode,
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// Registers of each thread.
    pub registers: u32,
    /// Whether `registers` is an estimate, for want of the compiler's figure.
    pub registers_estimated: bool,
    /// Static and dynamic shared memory of each block.
    pub shared_bytes: u32,
    /// How many blocks fit on an SM, and why no more.
    pub occupancy: Occupancy,
    /// The device's time at the launch.
    pub start_nanoseconds: f64,
    /// Simulated time from launch to completion.
    pub nanoseconds: f64,
    /// Core cycles from launch to completion, launch latency included. Zero in the functional mode.
    pub cycles: u64,
    /// Lowered instructions, counted once for each warp.
    pub warp_instructions: u64,
    /// Lowered instructions, counted once for each active lane.
    pub thread_instructions: u64,
    /// Ratios derived from the counters.
    pub metrics: Named<f64>,
    /// Counters and latencies, summed over the components of each name.
    pub components: Named<ComponentRecord>,
    /// The traffic on each link while it ran, that of other launches included.
    pub links: Named<LinkRecord>,
    /// Warp instructions over time.
    pub activity: Activity,
    /// Where and when each block ran, if blocks were observed.
    pub blocks: Vec<BlockSpan>,
    /// Figures for each line of PTX that ran, if lines were profiled.
    pub lines: Vec<LineRecord>,
    /// The launches that this one made on the device.
    pub children: Vec<KernelRecord>,
}

/// What a GPU is, and what each of its parts has done for all launches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceRecord {
    /// Its data sheet.
    pub properties: Properties,
    /// Each component, by path.
    pub components: Named<ComponentRecord>,
    /// Each link, by name.
    pub links: Named<LinkRecord>,
}

/// The traffic in one direction of a link. The key of the way back ends in `.back`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkRecord {
    /// Messages sent.
    pub messages: u64,
    /// Their size on the wire.
    pub bytes: u64,
    /// The share of the time for which the mean port of the busier side was busy.
    pub utilisation: f64,
    /// How long the mean message was queued after it arrived.
    pub queued_nanoseconds: f64,
}

/// The figures of all components of one name, such as every `l2` slice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ComponentRecord {
    /// The kind of component, as the registry names it.
    pub kind: String,
    /// How many there are.
    pub count: u32,
    /// Their counters, summed.
    pub counters: Named<u64>,
    /// Their histograms, merged.
    pub latencies: Named<Percentiles>,
}

/// A latency distribution, in cycles of its component's clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Percentiles {
    pub samples: u64,
    pub mean: f64,
    pub min: u64,
    pub p10: u64,
    pub p25: u64,
    pub p50: u64,
    pub p75: u64,
    pub p90: u64,
    pub p99: u64,
    pub max: u64,
}

/// What the operations of one line of PTX did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LineRecord {
    /// The line in the kernel's PTX.
    pub line: u32,
    /// Its text.
    pub text: String,
    /// The file and line of source that it was compiled from, if the PTX says.
    pub source: Option<(String, u32)>,
    /// Warp instructions issued.
    pub warp_instructions: u64,
    /// The active lanes of those, summed.
    pub thread_instructions: u64,
    /// Cycles that warps waited to issue them, by reason.
    pub stall_cycles: Named<u64>,
    /// Sectors that they asked the L1 for.
    pub sectors: u64,
    /// Extra passes through shared memory that their bank conflicts cost.
    pub bank_conflicts: u64,
}

impl LineRecord {
    /// The time that warps spent on the line: issuing it, and waiting to.
    pub fn warp_cycles(&self) -> u64 {
        self.warp_instructions + self.stall_cycles.values().sum::<u64>()
    }

    /// Adds the counts of `other`.
    #[doc(hidden)]
    pub fn add(&mut self, other: &LineRecord) {
        self.warp_instructions += other.warp_instructions;
        self.thread_instructions += other.thread_instructions;
        self.sectors += other.sectors;
        self.bank_conflicts += other.bank_conflicts;
        for (reason, cycles) in &other.stall_cycles {
            *self.stall_cycles.entry(reason.clone()).or_default() += cycles;
        }
    }
}
