//! One run's part of the page: its totals, its kernels and its machine.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use heddle_components::gpu::{KernelRecord, Properties};

use super::html::{self, bar, grid, note, panel, section, table, text};
use super::kernel::{Kernel, marked};
use super::{bottleneck, figures};
use crate::statistics::Statistics;
use crate::text::{duration, grouped};

/// The kernels that get a part of their own. The rest have a row in the table.
const KERNELS_IN_DETAIL: usize = 40;

/// The statistics of a run, and what to call it.
pub(crate) struct Run {
    pub name: String,
    pub statistics: Statistics,
}

impl Run {
    pub(super) fn command(&self) -> String {
        let mut words = self.statistics.command.iter().map(String::as_str);
        let program = words.next().map(|path| path.rsplit('/').next().unwrap_or(path));
        program.into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn gpu(&self) -> Option<&Properties> {
        self.statistics.machine.as_ref().map(|machine| &machine.properties)
    }

    /// The launches by kernel, device-side ones included, longest first.
    pub(super) fn kernels(&self) -> Vec<Kernel<'_>> {
        let mut by_name: BTreeMap<&str, Vec<&KernelRecord>> = BTreeMap::new();
        let mut unseen: Vec<_> = self.statistics.kernels.iter().rev().map(|entry| &entry.record).collect();
        while let Some(launch) = unseen.pop() {
            by_name.entry(&launch.name).or_default().push(launch);
            unseen.extend(launch.children.iter().rev());
        }
        let mut kernels: Vec<_> = by_name.into_values().filter_map(Kernel::new).collect();
        kernels.sort_by_key(|kernel| Reverse((kernel.cycles, kernel.warp_instructions)));
        kernels
    }

    /// The simulated time of all the host's launches.
    pub(super) fn nanoseconds(&self) -> f64 {
        self.statistics
            .kernels
            .iter()
            .filter(|entry| entry.record.cycles > 0)
            .map(|entry| entry.record.nanoseconds)
            .sum()
    }

    pub(super) fn html(&self, number: usize, is_one_of_several: bool) -> String {
        let (statistics, kernels) = (&self.statistics, self.kernels());
        let gpu_name = self.gpu().map_or(&statistics.gpu, |gpu| &gpu.name);
        let cycles: u64 = statistics.kernels.iter().map(|entry| entry.record.cycles).sum();
        let mut overview = html::figures(&[
            (marked(cycles, kernels.iter().any(Kernel::is_estimated)), "cycles"),
            (duration(self.nanoseconds()), "in kernels"),
            (grouped(statistics.kernels.len() as u64), "launches"),
            (grouped(kernels.iter().map(|kernel| kernel.warp_instructions).sum()), "warp instructions"),
        ]);
        overview.extend(statistics.overrides.iter().map(|change| note(&format!("With {change}."))));
        overview.extend(statistics.failures.iter().map(|failure| note(&format!("Failure: {failure}"))));
        if let Some(sampling) = &statistics.sampling {
            let [estimated, low, high] =
                [sampling.estimated_launches, sampling.cycles_interval.low, sampling.cycles_interval.high].map(grouped);
            overview += &note(&format!(
                "Sampled: the cycles of {estimated} launches are estimated, and marked with ~. \
                 All together lie between {low} and {high}, with 95% confidence."
            ));
        }
        overview += &self.kernel_table(&kernels, number);
        let mut page = section(
            &if is_one_of_several { format!("{}: {gpu_name}", self.name) } else { gpu_name.clone() },
            &overview,
        );

        if let Some(machine) = &statistics.machine {
            let timed = kernels.iter().enumerate().filter(|(_, kernel)| !kernel.longest.components.is_empty());
            for (position, kernel) in timed.take_while(|(position, _)| *position < KERNELS_IN_DETAIL) {
                page += &kernel.html(machine, &anchor(number, position));
            }
            let panels = [
                panel("Instruction roofline", &figures::roofline(&kernels, &machine.properties)),
                panel("Launches over time", &figures::launches(statistics)),
            ];
            if panels.iter().any(|panel| !panel.is_empty()) {
                page += &section("All kernels", &grid(&panels));
            }
        }
        page
    }

    fn kernel_table(&self, kernels: &[Kernel<'_>], number: usize) -> String {
        let all_cycles = kernels.iter().map(|kernel| kernel.cycles).sum::<u64>().max(1);
        let row = |(position, kernel): (usize, &Kernel<'_>)| {
            let name = format!("<code>{}</code>", text(&kernel.name()));
            let has_detail = position < KERNELS_IN_DETAIL && !kernel.longest.components.is_empty();
            vec![
                if has_detail { format!("<a href=\"#{}\">{name}</a>", anchor(number, position)) } else { name },
                grouped(kernel.launches.len() as u64),
                marked(kernel.cycles, kernel.is_estimated()),
                bar(kernel.cycles as f64 / all_cycles as f64, ""),
                text(&self.gpu().map(|gpu| bottleneck::find(kernel.longest, gpu).sentence).unwrap_or_default()),
            ]
        };
        match kernels {
            [] => note("No kernel ran."),
            _ => {
                table(&["Kernel ", "Launches", "Cycles", "Share ", "Bottleneck "], kernels.iter().enumerate().map(row))
            }
        }
    }
}

fn anchor(run: usize, kernel: usize) -> String {
    format!("run{run}-kernel{kernel}")
}
