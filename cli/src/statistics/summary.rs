//! The table of kernels that ends a run.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::file::{KernelEntry, Statistics};
use super::recorded::Outline;
use crate::text;

const MOST_ROWS: usize = 12;
const NAME_WIDTH: usize = 44;

/// Totals by kernel name.
#[derive(Debug, Default)]
pub(super) struct Summary {
    by_name: BTreeMap<String, Totals>,
    all: Totals,
}

/// Sums over launches.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub launches: u64,
    pub estimated_launches: u64,
    pub warp_instructions: u64,
    /// Those of the launches that have cycles.
    timed_instructions: u64,
    pub cycles: u64,
    pub nanoseconds: f64,
}

impl Totals {
    pub(crate) fn add(&mut self, kernel: &KernelEntry<Outline>) {
        let record = &kernel.record;
        self.launches += 1;
        self.estimated_launches += u64::from(kernel.estimated.is_some());
        self.warp_instructions += record.warp_instructions;
        if record.cycles > 0 {
            self.timed_instructions += record.warp_instructions;
            self.cycles += record.cycles;
            self.nanoseconds += record.nanoseconds;
        }
    }

    /// The cycles, after a `~` if some are estimated.
    pub(crate) fn cycles_text(&self) -> String {
        format!("{}{}", if self.estimated_launches > 0 { "~" } else { "" }, text::grouped(self.cycles))
    }

    fn row(&self, name: &str) -> Vec<String> {
        let mut row = vec![name.to_owned(), text::grouped(self.launches), text::grouped(self.warp_instructions)];
        if self.cycles > 0 {
            let per_cycle = self.timed_instructions as f64 / self.cycles as f64;
            row.extend([self.cycles_text(), text::duration(self.nanoseconds), format!("{per_cycle:.1}")]);
        }
        row
    }
}

impl Summary {
    pub(super) fn add(&mut self, kernel: &KernelEntry<Outline>) {
        self.by_name.entry(kernel.record.name.clone()).or_default().add(kernel);
        self.all.add(kernel);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    /// The longest kernels and the total, under a line that says where they ran.
    pub(super) fn table(&self, statistics: &Statistics) -> String {
        if self.is_empty() {
            return "heddle: no kernel ran\n".to_owned();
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
        let gpu = statistics.devices.first().map_or(&statistics.gpu, |device| &device.name);
        let mode = if statistics.functional { "functional" } else { "timed" };
        let (seconds, table) = (statistics.host.wall_seconds, text::table(&rows));
        let sampling = statistics.sampling.as_ref().map(|sampling| {
            let [low, high] = [sampling.cycles_interval.low, sampling.cycles_interval.high].map(text::grouped);
            let percent = 100.0 * sampling.timed_share;
            format!("~ estimated by timing {percent:.1}% of the instructions; in all {low} to {high} cycles, with 95% confidence\n")
        });
        format!("heddle: {gpu}, {mode}, simulated in {seconds:.2} s\n{table}{}", sampling.unwrap_or_default())
    }
}
