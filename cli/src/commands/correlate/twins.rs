//! The figures that both heddle and Nsight Compute report.

use anyhow::{Result, anyhow};
use heddle_components::gpu::{KernelRecord, METRICS};
use heddle_engine::ComponentType;

pub(super) const CYCLES: &str = "gpc__cycles_elapsed.max";

#[derive(Clone)]
pub(super) struct Twin {
    /// heddle's name.
    pub name: String,
    pub nsight: &'static str,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Field(fn(&KernelRecord) -> f64),
    Ratio,
    /// Summed over the components of these kinds.
    Counter(Vec<&'static str>),
}

impl Twin {
    /// Plug-ins' counters are among them.
    pub fn all() -> Vec<Self> {
        let field = |name: &str, nsight, read| Self { name: name.into(), nsight, source: Source::Field(read) };
        let mut twins = vec![
            field("cycles", CYCLES, |kernel| kernel.cycles as f64),
            field("nanoseconds", "gpu__time_duration.sum", |kernel| kernel.nanoseconds),
            field("warp_instructions", "smsp__inst_executed.sum", |kernel| kernel.warp_instructions as f64),
        ];
        let ratios = METRICS.iter().filter(|metric| !metric.twin.is_empty());
        twins.extend(ratios.map(|metric| Self {
            name: metric.name.into(),
            nsight: metric.twin,
            source: Source::Ratio,
        }));
        for kind in ComponentType::all() {
            for counter in kind.counters().into_iter().filter(|counter| counter.twin.ends_with(".sum")) {
                match twins.iter_mut().find(|twin| twin.nsight == counter.twin) {
                    Some(Self { source: Source::Counter(kinds), .. }) => kinds.push(kind.name),
                    Some(_) => {}
                    None => twins.push(Self {
                        name: counter.name,
                        nsight: counter.twin,
                        source: Source::Counter(vec![kind.name]),
                    }),
                }
            }
        }
        twins
    }

    /// Those of `names`, or all if there are none.
    pub fn select(names: &[String]) -> Result<Vec<Self>> {
        let all = Self::all();
        let find = |name: &String| {
            all.iter().find(|twin| twin.name == *name || twin.nsight == name).cloned().ok_or_else(|| {
                let known: Vec<_> = all.iter().map(|twin| format!("  {} ({})", twin.nsight, twin.name)).collect();
                anyhow!("heddle has no twin of the metric `{name}`. It has:\n{}", known.join("\n"))
            })
        };
        if names.is_empty() { Ok(all) } else { names.iter().map(find).collect() }
    }

    pub fn is_percentage(&self) -> bool {
        self.nsight.contains(".pct")
    }

    /// Whether its sum over launches means anything.
    pub fn is_additive(&self) -> bool {
        !matches!(self.source, Source::Ratio)
    }

    /// In Nsight's base unit.
    pub fn simulated(&self, kernel: &KernelRecord) -> Option<f64> {
        match &self.source {
            Source::Field(read) => Some(read(kernel)),
            Source::Ratio => {
                kernel.metrics.get(&self.name).map(|ratio| ratio * if self.is_percentage() { 100.0 } else { 1.0 })
            }
            Source::Counter(kinds) => {
                let components =
                    kernel.components.values().filter(|component| kinds.contains(&component.kind.as_str()));
                components
                    .filter_map(|component| Some(*component.counters.get(&self.name)? as f64))
                    .reduce(|a, b| a + b)
            }
        }
    }
}
