//! Fills a launch's record from the components' counters, and derives ratios from them.

use heddle_engine::{Group, Histogram, LinkStatistics, Metric, Statistics, Time};

use super::{ComponentRecord, KernelRecord, LinkRecord, Named, Percentiles, Properties};

/// A ratio in a kernel's `metrics`.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MetricInfo {
    /// Its key.
    pub name: &'static str,
    /// Its unit.
    pub unit: &'static str,
    /// What it means.
    pub meaning: &'static str,
    /// The metric of Nsight Compute that measures the same thing, or nothing.
    pub twin: &'static str,
    /// Its numerator and denominator. It is left out where the denominator is zero.
    ratio: fn(&Counts<'_>) -> (f64, f64),
}

struct Counts<'a> {
    statistics: &'a Statistics,
    record: &'a KernelRecord,
    gpu: &'a Properties,
}

impl Counts<'_> {
    fn of(&self, kind: &str, name: &str) -> f64 {
        self.statistics.total(kind, name) as f64
    }

    fn sm(&self, name: &str) -> f64 {
        self.of("Sm", name)
    }

    fn sm_cycles(&self) -> f64 {
        self.record.cycles as f64 * f64::from(self.gpu.sms)
    }

    fn dram_bytes(&self) -> f64 {
        self.of("Dram", "bytes_read") + self.of("Dram", "bytes_written")
    }
}

const fn metric(
    name: &'static str,
    unit: &'static str,
    twin: &'static str,
    meaning: &'static str,
    ratio: fn(&Counts<'_>) -> (f64, f64),
) -> MetricInfo {
    MetricInfo { name, unit, meaning, twin, ratio }
}

/// Every ratio that a timed kernel's `metrics` can hold.
pub const METRICS: &[MetricInfo] = &[
    metric(
        "ipc",
        "instructions",
        "sm__inst_executed.avg.per_cycle_elapsed",
        "Warp instructions of each SM in each cycle of the launch.",
        |c| (c.sm("warp_instructions"), c.sm_cycles()),
    ),
    metric(
        "issue_utilisation",
        "fraction",
        "smsp__issue_active.avg.pct_of_peak_sustained_elapsed",
        "The share of the sub-cores' cycles in which they issued.",
        |c| (c.sm("warp_instructions"), c.sm_cycles() * f64::from(c.gpu.sm.sub_cores)),
    ),
    metric(
        "sm_activity",
        "fraction",
        "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
        "The share of the SMs' cycles in which they held a block.",
        |c| (c.sm("active_cycles"), c.sm_cycles()),
    ),
    metric(
        "achieved_occupancy",
        "fraction",
        "sm__warps_active.avg.pct_of_peak_sustained_active",
        "The share of an SM's warp slots that were taken while it held a block.",
        |c| (c.sm("warp_cycles"), c.sm("active_cycles") * f64::from(c.gpu.sm.warps)),
    ),
    metric(
        "active_lanes",
        "lanes",
        "smsp__thread_inst_executed_per_inst_executed.ratio",
        "Active lanes of the mean instruction.",
        |c| (c.sm("thread_instructions"), c.sm("warp_instructions")),
    ),
    metric(
        "bank_utilisation",
        "fraction",
        "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed",
        "The share of the SMs' cycles in which the banks of shared memory and the L1 were busy.",
        |c| (c.sm("bank_passes"), c.sm_cycles()),
    ),
    metric(
        "texture_utilisation",
        "fraction",
        "",
        "The share of the SMs' cycles in which the texture unit was busy.",
        |c| (c.sm("texture_cycles"), c.sm_cycles()),
    ),
    metric(
        "conflicts_per_shared_request",
        "passes",
        "",
        "Passes that bank conflicts added to the mean access to shared memory.",
        |c| (c.sm("shared_bank_conflicts"), c.sm("shared_requests")),
    ),
    metric(
        "sectors_per_request",
        "sectors",
        "l1tex__average_t_sectors_per_request.ratio",
        "Sectors that the mean global, local or texture access touched.",
        |c| (c.sm("l1_sectors"), c.sm("l1_requests")),
    ),
    metric(
        "l1_hit_rate",
        "fraction",
        "l1tex__t_sector_hit_rate.pct",
        "The share of those sectors that hit in the L1.",
        |c| (c.sm("l1_sector_hits"), c.sm("l1_sectors")),
    ),
    metric(
        "l2_read_hit_rate",
        "fraction",
        "lts__t_sector_op_read_hit_rate.pct",
        "The share of the sectors read from caches beyond the SMs that were there.",
        |c| (c.of("Cache", "read_hits"), c.of("Cache", "sectors_read")),
    ),
    metric("dram_row_hit_rate", "fraction", "", "The share of DRAM requests that found their row open.", |c| {
        (
            c.of("Dram", "row_hits"),
            ["row_hits", "row_misses", "row_conflicts"].map(|name| c.of("Dram", name)).iter().sum(),
        )
    }),
    metric(
        "dram_bytes_per_second",
        "bytes_per_second",
        "dram__bytes.sum.per_second",
        "Bytes read from and written to DRAM, over the launch's time.",
        |c| (c.dram_bytes(), c.record.nanoseconds / 1e9),
    ),
    metric(
        "dram_utilisation",
        "fraction",
        "dram__throughput.avg.pct_of_peak_sustained_elapsed",
        "The same, as a share of the peak.",
        |c| (c.dram_bytes(), c.record.nanoseconds / 1e9 * c.gpu.memory_bytes_per_second),
    ),
];

impl KernelRecord {
    /// Takes the counters of a timed launch whose `cycles` and `nanoseconds` are set.
    pub(super) fn count(&mut self, statistics: Statistics, array_sizes: &Named<usize>, gpu: &Properties) {
        let counts = Counts { statistics: &statistics, record: self, gpu };
        let ratios = METRICS.iter().map(|metric| (metric.name, (metric.ratio)(&counts)));
        self.metrics = ratios
            .filter(|(_, (_, whole))| *whole > 0.0)
            .map(|(name, (part, whole))| (name.to_owned(), part / whole))
            .collect();
        self.components = components(statistics.groups, |array| array_sizes.get(array).copied().unwrap_or(0));
    }
}

impl LinkRecord {
    /// The key and the record of one direction of a link over a stretch of time.
    pub(super) fn of(link: &LinkStatistics, elapsed: Time) -> (String, Self) {
        let key = format!("{}{}", link.link, if link.backward { ".back" } else { "" });
        let queued_nanoseconds = link.queued_picoseconds as f64 / 1e3 / link.received.max(1) as f64;
        (
            key,
            Self {
                messages: link.messages,
                bytes: link.bytes,
                utilisation: link.utilisation(elapsed),
                queued_nanoseconds,
            },
        )
    }
}

impl Percentiles {
    pub(super) fn of(histogram: &Histogram) -> Self {
        let [min, p10, p25, p50, p75, p90, p99, max] = histogram.quantiles([0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99, 1.0]);
        Self { samples: histogram.count(), mean: histogram.mean(), min, p10, p25, p50, p75, p90, p99, max }
    }
}

/// The counters of `groups` by path. `count` says how many components a path stands for.
pub(super) fn components(
    groups: impl IntoIterator<Item = Group>,
    count: impl Fn(&str) -> usize,
) -> Named<ComponentRecord> {
    let mut components = Named::new();
    for Group { path, kind, part, metrics, .. } in groups {
        let component = components.entry(path).or_insert_with_key(|path| ComponentRecord {
            kind: kind.into_owned(),
            count: count(path) as u32,
            ..Default::default()
        });
        for (name, metric) in metrics {
            let key = if part.is_empty() { name.into_owned() } else { [&part, ".", &name].concat() };
            match metric {
                Metric::Histogram(histogram) if histogram.count() == 0 => {}
                Metric::Histogram(histogram) => drop(component.latencies.insert(key, Percentiles::of(&histogram))),
                _ => *component.counters.entry(key).or_default() += metric.count(),
            }
        }
    }
    components
}
