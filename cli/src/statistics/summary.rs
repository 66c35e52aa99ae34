//! The table of kernels that ends a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_components::gpu::KernelRecord;

use super::file::{KernelEntry, Statistics};
use crate::text;

const MOST_ROWS: usize = 12;
const NAME_WIDTH: usize = 44;

/// Totals by kernel name.
#[derive(Debug, Default)]
pub(super) struct Summary {
    by_name: BTreeMap<String, Totals>,
    all: Totals,
}

#[derive(Clone, Copy, Debug, Default)]
struct Totals {
    launches: u64,
    warp_instructions: u64,
    /// Those of the launches that have cycles.
    timed_instructions: u64,
    cycles: u64,
    nanoseconds: f64,
}

impl Totals {
    fn add(&mut self, kernel: &KernelRecord) {
        self.launches += 1;
        self.warp_instructions += kernel.warp_instructions;
        if kernel.cycles > 0 {
            self.timed_instructions += kernel.warp_instructions;
            self.cycles += kernel.cycles;
            self.nanoseconds += kernel.nanoseconds;
        }
    }

    fn row(&self, name: &str) -> Vec<String> {
        let mut row = vec![name.to_owned(), text::grouped(self.launches), text::grouped(self.warp_instructions)];
        if self.cycles > 0 {
            let per_cycle = self.timed_instructions as f64 / self.cycles as f64;
            row.extend([text::grouped(self.cycles), text::duration(self.nanoseconds), format!("{per_cycle:.1}")]);
        }
        row
    }
}

impl Summary {
    pub(super) fn add(&mut self, kernel: &KernelEntry) {
        self.by_name.entry(kernel.record.name.clone()).or_default().add(&kernel.record);
        self.all.add(&kernel.record);
    }

    /// The longest kernels and the total, under a line that says where they ran.
    pub(super) fn table(&self, statistics: &Statistics) -> String {
        if self.by_name.is_empty() {
            return "heddle: no kernel ran to its end\n".to_owned();
        }
        let mut kernels: Vec<_> = self.by_name.iter().collect();
        kernels.sort_by_key(|(_, totals)| Reverse((totals.cycles, totals.warp_instructions)));

        let headings = ["kernel", "launches", "warp instructions", "cycles", "time", "IPC"];
        let columns = self.all.row("").len();
        let mut rows = vec![headings[..columns].iter().map(|&heading| heading.to_owned()).collect()];
        for (name, totals) in kernels.iter().take(MOST_ROWS) {
            rows.push(totals.row(&text::shortened(&text::demangled(name), NAME_WIDTH)));
        }
        if kernels.len() > MOST_ROWS {
            rows.push(vec![format!("({} more)", kernels.len() - MOST_ROWS)]);
        }
        if kernels.len() > 1 {
            rows.push(self.all.row("total"));
        }
        let gpu = statistics.devices.first().map_or(&statistics.gpu, |device| &device.record.name);
        let mode = if statistics.functional { "functional" } else { "timed" };
        format!("heddle: {gpu}, {mode}, simulated in {:.2} s\n{}", statistics.host.wall_seconds, text::table(&rows))
    }
}
