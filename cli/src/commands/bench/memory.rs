//! Throughput and latency of a part of the memory system, against the offered load.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use heddle_engine::{Histogram, Metric, Outcome, Services, Simulation, Threads, Time};
use rayon::prelude::*;

use super::Results;
use super::rig::Rig;
use crate::plot::{Axis, Mark, Plot, Series};

const GENERATOR: &str = "Traffic";
/// Requests a cycle that no component can take from one generator.
const FLOOD: f64 = 64.0;
/// The default loads, as shares of what the subject carries when it is flooded.
const SHARES_OF_PEAK: [f64; 8] = [0.05, 0.2, 0.4, 0.6, 0.8, 0.9, 0.97, 1.2];
const COLUMNS: &[&str] = &[
    "pattern",
    "offered_per_cycle",
    "carried_per_cycle",
    "gb_per_second",
    "mean_cycles",
    "p50_cycles",
    "p90_cycles",
    "p99_cycles",
];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Pattern {
    Streaming,
    Strided,
    Random,
    HotSpot,
    PointerChase,
    #[value(skip)]
    Trace,
}

/// The load on a part of the memory system.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Memory traffic")]
pub(super) struct TrafficOptions {
    /// Which addresses to ask for
    #[arg(long, value_delimiter = ',', default_value = "streaming,random")]
    pattern: Vec<Pattern>,
    /// Replay the addresses of a memory trace
    #[arg(long, value_name = "FILE.csv", conflicts_with = "pattern")]
    trace: Option<PathBuf>,
    /// Requests a cycle from all generators together [default: 5% to 120% of the peak]
    #[arg(long, value_name = "RATE", value_delimiter = ',')]
    load: Vec<f64>,
    /// How many generators drive the subject
    #[arg(long, value_name = "N", default_value = "1")]
    pub sources: NonZeroUsize,
    /// How many ideal memories lie behind it
    #[arg(long, value_name = "N", default_value = "1")]
    pub sinks: NonZeroUsize,
}

struct Point {
    offered: f64,
    carried: f64,
    bytes_per_second: f64,
    latency: Histogram,
}

struct Bench<'a> {
    rig: &'a Rig,
    options: &'a TrafficOptions,
    generators: usize,
}

impl Bench<'_> {
    fn point(&self, pattern: Pattern, offered: f64) -> Result<Point> {
        let mut settings = vec![
            format!("pattern={pattern:?}"),
            format!("rate={}", offered / self.generators as f64),
            format!("requests={}", (20_000 / self.generators).max(2_000)),
        ];
        settings.extend(self.options.trace.iter().map(|path| format!("trace={:?}", path.to_string_lossy())));
        let mut simulation = Simulation::new(self.rig.graph(&settings)?, Services::default(), Threads::up_to(1))?;
        while simulation.run(Time::NEVER)? != Outcome::Idle {}
        simulation.deadlock().map_or(Ok(()), Err)?;
        let totals = simulation.totals();
        let generator = simulation.graph().nodes().iter().find(|node| node.kind().name == GENERATOR);
        let hertz = generator.map_or(0.0, |node| node.clock().hertz());
        let cycles = totals.select(GENERATOR, "finished").map(Metric::count).max().unwrap_or(0).max(1) as f64;
        Ok(Point {
            offered,
            carried: totals.total(GENERATOR, "requests") as f64 / cycles,
            bytes_per_second: totals.total(GENERATOR, "bytes") as f64 / cycles * hertz,
            latency: totals.histogram(GENERATOR, "latency"),
        })
    }

    fn curve(&self, pattern: Pattern) -> Result<Vec<Point>> {
        let mut loads = self.options.load.clone();
        if loads.is_empty() {
            let peak = self.point(pattern, FLOOD * self.generators as f64)?;
            // A chase sets its own pace.
            if pattern == Pattern::PointerChase || peak.carried == 0.0 {
                return Ok(vec![Point { offered: peak.carried, ..peak }]);
            }
            loads = SHARES_OF_PEAK.map(|share| share * peak.carried).into();
        }
        loads.into_par_iter().map(|load| self.point(pattern, load)).collect::<Vec<_>>().into_iter().collect()
    }
}

pub(super) fn measure(rig: &Rig, options: &TrafficOptions) -> Result<Results> {
    ensure!(options.load.iter().all(|load| load.is_finite() && *load > 0.0), "each --load must be above zero");
    let generators = rig.graph(&[])?.nodes().iter().filter(|node| node.kind().name == GENERATOR).count();
    ensure!(generators > 0, "nothing sends requests");
    let bench = Bench { rig, options, generators };
    let (mut rows, mut series) = (Vec::new(), Vec::new());
    for &pattern in if options.trace.is_some() { &[Pattern::Trace][..] } else { &options.pattern } {
        let (name, points) = (format!("{pattern:?}"), bench.curve(pattern)?);
        // Writes have no reply, and so no latency.
        let timed = |point: &Point, cycles: f64| if point.latency.count() > 0 { cycles } else { f64::NAN };
        let quantile = |point: &Point, quantile| timed(point, point.latency.quantile(quantile) as f64);
        for point in &points {
            let load = [point.offered, point.carried, point.bytes_per_second / 1e9, timed(point, point.latency.mean())];
            rows.push((name.clone(), [&load[..], &[0.5, 0.9, 0.99].map(|share| quantile(point, share))].concat()));
        }
        for (label, share) in [("median", 0.5), ("99th percentile", 0.99)] {
            let curve = points.iter().map(|point| (point.bytes_per_second / 1e9, quantile(point, share)));
            series.push(Series::new(format!("{name}, {label}"), Mark::Line, curve));
        }
    }
    let (x, y) = (Axis::Linear("Throughput (GB/s)".into()), Axis::Log("Latency (cycles)".into()));
    Ok(Results { columns: COLUMNS, rows, plot: Plot { title: rig.title.clone(), x, y, series } })
}
