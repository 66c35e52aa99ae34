//! The memory system under synthetic traffic.

mod built_in;
mod cache;
mod contract;
mod dram;
mod network;
mod refusals;

use heddle_components::TOPOLOGIES;
use heddle_engine::{Metric, Result, Services, Simulation, Statistics, Threads, Time, Topology};

/// A topology of one 1 GHz clock, so that a cycle is a nanosecond.
fn machine(components: &str, links: &str) -> String {
    format!("(format: 1, components: ({components}), links: ({links}))")
}

/// A link of one cycle each way that holds nothing back.
fn wire(name: &str, from: &str, to: &str, pattern: &str) -> String {
    format!(r#"{name}: (from: "{from}", to: "{to}", pattern: {pattern}, credits: Unlimited),"#)
}

fn try_run(text: &str, settings: &[&str]) -> Result<Run> {
    let mut topology = Topology::parse_with("test.ron", text, TOPOLOGIES)?;
    settings.iter().try_for_each(|setting| topology.set(setting))?;
    let mut simulation = Simulation::new(topology.expand()?, Services::default(), Threads::exactly(1))?;
    simulation.run(Time::from_seconds(1.0))?;
    simulation.deadlock().map_or_else(|| Ok(Run(simulation.totals())), Err)
}

fn run(text: &str, settings: &[&str]) -> Run {
    try_run(text, settings).unwrap_or_else(|error| panic!("{error}"))
}

struct Run(Statistics);

impl Run {
    fn total(&self, owner: &str, name: &str) -> u64 {
        self.0.total(owner, name)
    }

    fn cycles(&self) -> f64 {
        self.0.select("Traffic", "finished").map(Metric::count).max().unwrap() as f64
    }

    fn bytes_per_cycle(&self) -> f64 {
        self.total("Traffic", "bytes") as f64 / self.cycles()
    }

    fn latency(&self, quantile: f64) -> u64 {
        self.0.histogram("Traffic", "latency").quantile(quantile)
    }

    fn mean_latency(&self) -> f64 {
        self.0.histogram("Traffic", "latency").mean()
    }
}

#[track_caller]
fn assert_near(measured: f64, expected: f64, tolerance: f64) {
    assert!((measured / expected - 1.0).abs() <= tolerance, "measured {measured}, expected {expected}");
}
