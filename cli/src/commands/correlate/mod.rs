//! `heddle correlate`: a simulation against Nsight Compute's measurements of the same program.

mod numbers;
mod pairing;
mod profile;
#[cfg(test)]
mod tests;
mod twins;

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};

use self::pairing::Pair;
use self::twins::{CYCLES, Twin};
use crate::output_file::OutputFile;
use crate::plot::{Axis, Mark, Plot, Series};
use crate::statistics::Statistics;
use crate::text;

const EXAMPLES: &str = "\
Examples:
  ncu --clock-control none --csv --log-file gpu.csv ./program     On the real GPU
  heddle run --cold-caches --stats stats.json -- ./program
  heddle correlate stats.json gpu.csv --plot error.svg
  heddle correlate stats.json gpu.csv --metric dram__bytes_read.sum";
const LONGEST_NAME: usize = 48;

/// Compare a simulation with Nsight Compute's measurements of a real GPU
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The statistics of `heddle run --stats`
    stats: PathBuf,
    /// What `ncu --csv` wrote, with or without `--page raw`
    csv: PathBuf,
    /// Compare only this metric, by Nsight's name or heddle's [default: cycles, and all others that both files have]
    #[arg(long = "metric", value_name = "NAME")]
    metrics: Vec<String>,
    /// Write a scatter plot of simulated against measured figures, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let plot_file = self.plot.as_deref().map(OutputFile::claim).transpose()?;
        let statistics = Statistics::open(&self.stats)?;
        let csv = fs::read(&self.csv).with_context(|| format!("can't read {}", self.csv.display()))?;
        let comparisons = correlate(&statistics, &String::from_utf8_lossy(&csv), &self.metrics)
            .with_context(|| format!("can't compare {} with {}", self.stats.display(), self.csv.display()))?;
        if !statistics.cold_caches {
            text::tell(
                "ncu empties the caches before each kernel unless told not to; `heddle run --cold-caches` does the same",
            );
        }
        text::print(report(&comparisons))?;
        if let Some(file) = plot_file {
            file.write(|file| Ok(file.write_all(scatter_plot(&comparisons).svg().as_bytes())?))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// One metric over all kernels.
struct Comparison {
    twin: Twin,
    points: Vec<Point>,
}

struct Point {
    kernel: String,
    measured: f64,
    simulated: f64,
}

fn correlate(statistics: &Statistics, csv: &str, names: &[String]) -> Result<Vec<Comparison>> {
    ensure!(!statistics.kernels.is_empty(), "the program launched no kernel");
    ensure!(
        statistics.kernels.iter().any(|kernel| kernel.record.cycles > 0),
        "no kernel was timed: simulate again without --functional"
    );
    let twins = Twin::select(names)?;
    let advice =
        |cause| anyhow!("{cause:#}\nThis makes the file that is needed:\n  {}", ncu_command(statistics, &twins));
    let launches = profile::read(csv, &Twin::all()).map_err(advice)?;
    let pairs = pairing::pair(&statistics.kernels, &launches).map_err(advice)?;
    let is_required = |twin: &&Twin| !names.is_empty() || twin.nsight == CYCLES;
    for twin in twins.iter().filter(is_required) {
        if let Some(pair) = pairs.iter().find(|pair| !pair.measured.metrics.contains_key(twin.nsight)) {
            return Err(advice(anyhow!("the CSV has no {} for launch {}", twin.nsight, pair.label)));
        }
    }
    let comparisons = twins.into_iter().map(|twin| Comparison::of(twin, &pairs));
    Ok(comparisons.filter(|comparison| !comparison.points.is_empty()).collect())
}

fn ncu_command(statistics: &Statistics, twins: &[Twin]) -> String {
    let caches = if statistics.cold_caches { "all" } else { "none" };
    let metrics: Vec<&str> = twins.iter().map(|twin| twin.nsight).collect();
    let program: Vec<String> = statistics.command.iter().map(|word| shell_quoted(word)).collect();
    format!(
        "ncu --clock-control none --cache-control {caches} --csv --log-file gpu.csv --metrics {} {}",
        metrics.join(","),
        program.join(" ")
    )
}

fn shell_quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "_-./=,:+".contains(it));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', "'\\''")) }
}

impl Comparison {
    fn of(twin: Twin, pairs: &[Pair]) -> Self {
        let point = |pair: &Pair| {
            let measured = *pair.measured.metrics.get(twin.nsight)?;
            Some(Point { kernel: pair.label.clone(), measured, simulated: twin.simulated(pair.simulated)? })
        };
        Self { points: pairs.iter().filter_map(point).collect(), twin }
    }

    /// A rate errs by points, and a count by a share of the measured one.
    fn error(&self, difference: f64, measured: f64) -> Option<f64> {
        match self.twin.is_percentage() {
            true => Some(difference),
            false if difference == 0.0 => Some(0.0),
            false => (measured != 0.0).then(|| 100.0 * difference / measured),
        }
    }

    fn errors(&self) -> impl Iterator<Item = f64> {
        self.points
            .iter()
            .filter_map(|point| self.error(point.simulated - point.measured, point.measured))
            .map(f64::abs)
    }

    fn unit(&self) -> &'static str {
        if self.twin.is_percentage() { " points" } else { "%" }
    }

    fn table(&self) -> String {
        let header = [self.twin.nsight, "measured", "simulated", "error"].map(String::from).to_vec();
        let rows = self.points.iter().map(|point| {
            let error = self.error(point.simulated - point.measured, point.measured);
            let error = error.map_or("-".into(), |error| format!("{error:+.1}{}", self.unit()));
            vec![text::shortened(&point.kernel, LONGEST_NAME), figure(point.measured), figure(point.simulated), error]
        });
        text::table(&[header].into_iter().chain(rows).collect::<Vec<_>>())
    }

    fn summary(&self) -> Vec<String> {
        let shown = |error: Option<f64>| error.map_or("-".into(), |error| format!("{error:.1}{}", self.unit()));
        let count = self.errors().count();
        let mean = (count > 0).then(|| self.errors().sum::<f64>() / count as f64);
        let missed: f64 = self.points.iter().map(|point| (point.simulated - point.measured).abs()).sum();
        let total = self
            .error(missed, self.points.iter().map(|point| point.measured).sum())
            .filter(|_| self.twin.is_additive());
        vec![self.twin.name.clone(), shown(mean), shown(self.errors().reduce(f64::max)), shown(total)]
    }
}

fn figure(value: f64) -> String {
    if value >= 1000.0 || value.fract() == 0.0 { text::grouped(value.round() as u64) } else { format!("{value:.2}") }
}

fn report(comparisons: &[Comparison]) -> String {
    let header = ["absolute error", "mean", "worst", "weighted by size"].map(String::from).to_vec();
    let summary: Vec<_> = [header].into_iter().chain(comparisons.iter().map(Comparison::summary)).collect();
    comparisons.iter().map(|comparison| comparison.table() + "\n").chain([text::table(&summary)]).collect()
}

fn scatter_plot(comparisons: &[Comparison]) -> Plot {
    let dots = |comparison: &Comparison| {
        let points = comparison.points.iter().map(|point| (point.measured, point.simulated));
        let label =
            |point: &Point| format!("{}: {} against {}", point.kernel, figure(point.simulated), figure(point.measured));
        Series {
            labels: comparison.points.iter().map(label).collect(),
            ..Series::new(&comparison.twin.name, Mark::Dots, points)
        }
    };
    let measured =
        || comparisons.iter().flat_map(|it| &it.points).map(|point| point.measured).filter(|&value| value > 0.0);
    let ends = measured().reduce(f64::min).into_iter().chain(measured().reduce(f64::max));
    let exact = Series::new("", Mark::Guide, ends.map(|value| (value, value)));
    Plot {
        title: "Simulated against measured, for each launch".into(),
        x: Axis::Log("measured".into()),
        y: Axis::Log("simulated".into()),
        series: [exact].into_iter().chain(comparisons.iter().map(dots)).collect(),
    }
}
