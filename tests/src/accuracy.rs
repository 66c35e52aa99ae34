//! Runs workloads under heddle with cold caches, and sets each launch beside what a real GPU measured.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::{Program, programs};

/// The suite that the model was tuned on.
pub const WORKLOADS: &str = "workloads";
/// The suite that was written to test the model afterwards.
pub const HELD_OUT: &str = "../../benches/held-out";
/// DRAM reads count only above this, since below it they are mostly instructions and constants.
const LEAST_DRAM_BYTES: f64 = (1 << 20) as f64;

/// One launch, with the names of the recordings' columns.
#[derive(Debug, Deserialize)]
struct Launch {
    workload: String,
    size: String,
    cycles_cold: f64,
    warp_instructions: f64,
    dram_bytes_read: f64,
    occupancy_pct: f64,
    l1_hit_pct: f64,
}

/// A workload's launches as measured, and as simulated.
#[derive(Debug)]
pub struct Comparison {
    /// The workload's name.
    pub name: String,
    measured: Vec<Launch>,
    /// The `kernels` of the statistics.
    pub simulated: Vec<Value>,
}

/// What to run, and on what.
#[derive(Clone, Copy, Debug)]
pub struct Study<'a> {
    /// The `heddle` command.
    pub heddle: &'a Path,
    /// [`WORKLOADS`] or [`HELD_OUT`].
    pub suite: &'a str,
    /// A built-in GPU of which the suite has a recording.
    pub gpu: &'a str,
    /// `small` or `full`.
    pub size: &'a str,
}

impl Study<'_> {
    /// Every workload of the suite. Each must print what it printed on the hardware.
    pub fn run(&self) -> Result<Vec<Comparison>> {
        let recording = programs().join(self.suite).join(self.gpu).with_extension("csv");
        let mut comparisons: Vec<Comparison> = Vec::new();
        for launch in csv::Reader::from_path(recording)?.deserialize::<Launch>() {
            let launch = launch?;
            match comparisons.last_mut() {
                _ if launch.size != self.size => {}
                Some(last) if last.name == launch.workload => last.measured.push(launch),
                _ => comparisons.push(Comparison {
                    name: launch.workload.clone(),
                    measured: vec![launch],
                    simulated: Vec::new(),
                }),
            }
        }
        for Comparison { name, measured, simulated } in &mut comparisons {
            let program = Program::new(self.suite, name);
            let printed;
            (printed, *simulated) =
                simulate(self.heddle, &["--gpu", self.gpu, "--cold-caches"], &program, &[self.size])?;
            program.compare(Some(self.size), &printed).map_err(|difference| anyhow!(difference))?;
            ensure!(
                simulated.len() == measured.len(),
                "{name} made {} launches, not {}",
                simulated.len(),
                measured.len()
            );
        }
        Ok(comparisons)
    }
}

/// What a program prints under `heddle run FLAGS`, and the statistics of its kernels.
pub fn simulate(heddle: &Path, flags: &[&str], program: &Program, arguments: &[&str]) -> Result<(String, Vec<Value>)> {
    let stats = tempfile::NamedTempFile::new()?;
    let mut command = Command::new(heddle);
    command
        .args(["run", "--quiet"])
        .args(flags)
        .arg("--stats")
        .arg(stats.path())
        .arg("--")
        .arg(program.build())
        .args(arguments);
    let output = command.output().with_context(|| format!("can't run {}", heddle.display()))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    let mut statistics: Value = serde_json::from_slice(&std::fs::read(stats.path())?)?;
    Ok((String::from_utf8(output.stdout)?, serde_json::from_value(statistics["kernels"].take())?))
}

impl Comparison {
    /// The measured and the simulated cycles of each launch.
    pub fn cycles(&self) -> impl Iterator<Item = (f64, f64)> {
        self.pairs(|launch| launch.cycles_cold, |kernel| number(&kernel["cycles"]))
    }

    /// In percent, as are the next two.
    pub fn cycle_error(&self) -> f64 {
        relative_error(self.cycles())
    }

    /// In warp instructions.
    pub fn instruction_error(&self) -> f64 {
        relative_error(self.pairs(|launch| launch.warp_instructions, |kernel| number(&kernel["warp_instructions"])))
    }

    /// In bytes read from DRAM, if the hardware read enough.
    pub fn dram_error(&self) -> Option<f64> {
        let bytes_read = |kernel: &Value| {
            let components = kernel["components"].as_object().into_iter().flat_map(|components| components.values());
            components.filter(|it| it["kind"] == "Dram").map(|it| number(&it["counters"]["bytes_read"])).sum()
        };
        let pairs = || self.pairs(|launch| launch.dram_bytes_read, bytes_read);
        (pairs().map(|(measured, _)| measured).sum::<f64>() >= LEAST_DRAM_BYTES).then(|| relative_error(pairs()))
    }

    /// In points of achieved occupancy, for the mean launch.
    pub fn occupancy_error(&self) -> f64 {
        self.point_error(|launch| launch.occupancy_pct, "achieved_occupancy")
    }

    /// In points of L1 hit rate, for the mean launch.
    pub fn l1_hit_error(&self) -> f64 {
        self.point_error(|launch| launch.l1_hit_pct, "l1_hit_rate")
    }

    fn point_error(&self, measured: fn(&Launch) -> f64, metric: &str) -> f64 {
        let pairs = self.pairs(measured, |kernel| 100.0 * number(&kernel["metrics"][metric]));
        mean(pairs.map(|(measured, simulated)| (simulated - measured).abs()))
    }

    fn pairs(
        &self,
        measured: fn(&Launch) -> f64,
        simulated: impl Fn(&Value) -> f64,
    ) -> impl Iterator<Item = (f64, f64)> {
        self.measured.iter().map(measured).zip(self.simulated.iter().map(simulated))
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

/// Absolute errors are summed over launches, so that a slow one can't cancel a fast one.
fn relative_error(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (missed, total) = pairs.fold((0.0, 0.0), |(missed, total), (measured, simulated)| {
        (missed + f64::abs(simulated - measured), total + measured)
    });
    100.0 * missed / total
}

/// The arithmetic mean.
pub fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
