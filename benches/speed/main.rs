//! How fast whole programs simulate: `cargo bench -p heddle-tests --bench speed -- --help`.

mod costs;
mod long_runs;
mod measure;
mod observing;
mod paired;
mod peer;
mod workloads;

use std::path::{self, PathBuf};

use anyhow::Result;
use clap::Parser;

/// Measures heddle on this machine, which should be otherwise idle. It needs nvcc.
#[derive(Parser)]
struct Arguments {
    /// What to measure [default: workloads, start-up and grid]
    #[command(subcommand)]
    part: Option<Part>,
    /// Measure this executable, and not the one that is built with the benchmark
    #[arg(long, value_name = "FILE", global = true)]
    heddle: Option<PathBuf>,
    /// Cargo passes this.
    #[arg(long, hide = true, global = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Part {
    /// Rates and peak memory of the workloads, and the ratio to GPGPU-Sim
    Workloads(workloads::Options),
    /// A process that runs one empty kernel
    StartUp,
    /// Time and memory against the size of the grid
    Grid,
    /// A machine of 1,024 SMs against the H100: the time to load it, and for each instruction
    Scale,
    /// What statistics, profiles, timelines and traces cost
    Observing,
    /// CPU time over that of another build
    Against {
        /// The other build's executable
        other: PathBuf,
    },
    /// The size of a report of 10,000 launches, and the time that Chromium takes to show it
    Report,
    /// Time and memory over a million launches, allocations and copies
    Calls,
    /// What a checkpoint every minute costs, with 1 GiB of device data
    Checkpoints,
    /// The error of sampling on three iterative programs
    Sampling,
    /// Memory over a run of 10 billion warp instructions
    Soak,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    if let Some(file) = arguments.heddle.map(path::absolute).transpose()? {
        measure::EXECUTABLE.get_or_init(|| file);
    }
    match arguments.part {
        Some(Part::Workloads(options)) => workloads::report(&options),
        Some(Part::StartUp) => costs::start_up(),
        Some(Part::Grid) => costs::grid(),
        Some(Part::Scale) => costs::scale(),
        Some(Part::Observing) => observing::costs(),
        Some(Part::Against { other }) => paired::against(&path::absolute(other)?),
        Some(Part::Report) => observing::report(),
        Some(Part::Calls) => costs::calls(),
        Some(Part::Checkpoints) => long_runs::checkpoints(),
        Some(Part::Sampling) => long_runs::sampling(),
        Some(Part::Soak) => long_runs::soak(),
        None => {
            workloads::report(&workloads::Options::parse_from(["workloads"]))?;
            costs::start_up()?;
            costs::grid()
        }
    }
}
