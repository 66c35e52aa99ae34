//! The totals of each stream.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::file::{KernelEntry, Statistics};
use super::recorded::Outline;

/// What one stream did.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StreamTotals {
    pub process: usize,
    pub device: usize,
    pub stream: u64,
    pub launches: u64,
    pub cycles: u64,
    pub warp_instructions: u64,
    pub copies: u64,
    pub bytes_copied: u64,
    /// The time that its kernels and copies took.
    pub busy_nanoseconds: u64,
}

#[derive(Debug, Default)]
pub(super) struct Streams(BTreeMap<(usize, usize, u64), StreamTotals>);

impl Streams {
    fn of(&mut self, process: usize, device: usize, stream: u64) -> &mut StreamTotals {
        self.0.entry((process, device, stream)).or_insert(StreamTotals {
            process,
            device,
            stream,
            ..StreamTotals::default()
        })
    }

    pub fn add(&mut self, kernel: &KernelEntry<Outline>) {
        let totals = self.of(kernel.process, kernel.device, kernel.stream);
        totals.launches += 1;
        totals.cycles += kernel.record.cycles;
        totals.warp_instructions += kernel.record.warp_instructions;
        totals.busy_nanoseconds += kernel.stream_end_nanoseconds.saturating_sub(kernel.stream_start_nanoseconds);
    }

    /// Adds the copies of `statistics`.
    pub fn finish(mut self, statistics: &Statistics) -> Vec<StreamTotals> {
        for copy in &statistics.copies {
            let totals = self.of(copy.process, copy.record.device, copy.record.stream);
            totals.copies += 1;
            totals.bytes_copied += copy.record.bytes;
            totals.busy_nanoseconds += copy.record.end_nanoseconds.saturating_sub(copy.record.start_nanoseconds);
        }
        self.0.into_values().collect()
    }
}
