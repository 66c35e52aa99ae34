//! How fast whole programs simulate: `cargo bench -p heddle-tests --bench speed -- --help`.

mod costs;
mod measure;
mod peer;
mod workloads;

use anyhow::Result;
use clap::Parser;

/// Measures heddle on this machine, which should be otherwise idle. It needs nvcc.
#[derive(Parser)]
struct Arguments {
    /// What to measure [default: workloads, start-up and grid]
    #[command(subcommand)]
    part: Option<Part>,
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
    /// What profiles, timelines and traces cost
    Observing,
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
    match Arguments::parse().part {
        Some(Part::Workloads(options)) => workloads::report(&options),
        Some(Part::StartUp) => costs::start_up(),
        Some(Part::Grid) => costs::grid(),
        Some(Part::Observing) => costs::observing(),
        Some(Part::Calls) => costs::calls(),
        Some(Part::Checkpoints) => costs::checkpoints(),
        Some(Part::Sampling) => costs::sampling(),
        Some(Part::Soak) => costs::soak(),
        None => {
            workloads::report(&workloads::Options::parse_from(["workloads"]))?;
            costs::start_up()?;
            costs::grid()
        }
    }
}
