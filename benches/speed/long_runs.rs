//! Checkpoints, sampling, and memory over a long run.

use anyhow::{Context, Result};
use heddle_tests::Program;

use crate::costs::churn;
use crate::measure::heddle;

const CHECKPOINT_INTERVAL_SECONDS: f64 = 60.0;

/// Each run ends with one save of all its data, which the program has just rewritten. That is a save's worst case.
/// Only the last save of a run waits for the disk: the others leave that to a thread.
pub fn checkpoints() -> Result<()> {
    let arguments = ["1024", "0", "1", "1024"];
    let [plain, saving] = ["", "--checkpoint saved"]
        .map(|flags| heddle(3, &format!("--functional --threads 1 {flags}"), &churn(), &arguments));
    let (plain, saving) = (plain?.cost, saving?.cost);
    println!("\nsaving 1 GiB of changed, random data, best of 3");
    for (name, seconds) in [
        ("CPU time", saving.cpu_seconds - plain.cpu_seconds),
        ("until it is on the disk", saving.wall_seconds - plain.wall_seconds),
    ] {
        println!("{name:<24}{seconds:5.2} s, or {:.1}% of a minute", 100.0 * seconds / CHECKPOINT_INTERVAL_SECONDS);
    }
    Ok(())
}

pub fn sampling() -> Result<()> {
    println!(
        "\n{:<10}{:>9}{:>13}{:>13}{:>8}{:>11}{:>8}{:>10}",
        "", "launches", "cycles", "estimate", "error", "interval", "timed", "speed-up"
    );
    for name in ["solver", "search", "training"] {
        let program = Program::new("long", name).build();
        let [full, sampled] =
            ["", "--sample"].map(|flags| heddle(1, &format!("--threads 1 {flags}"), &program, &["full"]));
        let (full, sampled) = (full?, sampled?);
        let figure = |path| sampled.statistics["sampling"].pointer(path).and_then(|value| value.as_f64()).context(path);
        let (cycles, estimate) = (full.total("cycles"), figure("/cycles")?);
        println!(
            "{name:<10}{:>9}{cycles:>13}{estimate:>13}{:>+7.2}%{:>10.2}%{:>7.1}%{:>9.1}x",
            figure("/timed_launches")? + figure("/estimated_launches")?,
            100.0 * (estimate / cycles - 1.0),
            100.0 * (figure("/cycles_interval/high")? / estimate - 1.0),
            100.0 * figure("/timed_share")?,
            full.cost.cpu_seconds / sampled.cost.cpu_seconds,
        );
    }
    Ok(())
}

pub fn soak() -> Result<()> {
    let run = heddle(1, "--threads 1", &churn(), &["1056", "600", "1000", "4"])?;
    let (billions, cost) = (run.total("warp_instructions") / 1e9, run.cost);
    println!(
        "\n{billions:.1} billion warp instructions, timed, in {:.0} s of CPU time\n{}",
        cost.cpu_seconds, cost.stdout
    );
    Ok(())
}
