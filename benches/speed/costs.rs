//! What starting, large grids and long runs cost.

use std::process::Command;

use anyhow::{Context, Result};
use heddle_tests::Program;

use crate::measure::{cost_of, heddle};

const CHECKPOINT_INTERVAL_SECONDS: f64 = 60.0;

/// `churn BLOCKS STEPS LAUNCHES MIB`: see its source.
fn churn() -> std::path::PathBuf {
    Program::new("long", "churn").build()
}

pub fn start_up() -> Result<()> {
    let cost = heddle(20, "", &churn(), &["1", "0", "1", "0"])?.cost;
    println!(
        "\nstart-up, one empty kernel and exit: {:.1} ms, {:.0} MiB (best of 20)",
        cost.wall_seconds * 1e3,
        cost.peak_mib
    );
    Ok(())
}

pub fn grid() -> Result<()> {
    println!("\nblocks of 256 threads, timed, --threads 1");
    for blocks in ["2000", "20000", "200000"] {
        let cost = heddle(3, "--threads 1", &churn(), &[blocks, "4", "1", "0"])?.cost;
        println!("{blocks:>7}{:9.3} s{:6.0} MiB", cost.wall_seconds, cost.peak_mib);
    }
    Ok(())
}

pub fn observing() -> Result<()> {
    println!("\nsgemm_tiled, small, --threads 1: CPU time with each flag, best of 5");
    let program = Program::new("workloads", "sgemm_tiled").build();
    for flag in ["", "--csv out", "--timeline out", "--profile-lines", "--trace-memory out", "--trace-instructions out"]
    {
        println!(
            "{flag:<26}{:7.3} s",
            heddle(5, &format!("--threads 1 {flag}"), &program, &["small"])?.cost.cpu_seconds
        );
    }
    Ok(())
}

/// The statistics file is left out, since it would hold a million records.
pub fn calls() -> Result<()> {
    println!("\na million calls, functional");
    let (program, folder) = (Program::new("host", "repeat").build(), tempfile::tempdir()?);
    for call in ["launch", "allocate", "pool", "copy"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle-under-test"));
        command.args(["run", "--functional", "--"]).arg(&program).args([call, "1000000"]);
        print!("{call:<10}{}", cost_of(&mut command, folder.path())?.stdout);
    }
    Ok(())
}

/// Each run ends with one save of all its data, which the program has just rewritten. That is a save's worst case.
pub fn checkpoints() -> Result<()> {
    let arguments = ["1024", "0", "1", "1024"];
    let [plain, saving] =
        ["--functional", "--functional --checkpoint saved"].map(|flags| heddle(3, flags, &churn(), &arguments));
    let seconds = saving?.cost.wall_seconds - plain?.cost.wall_seconds;
    let percent = 100.0 * seconds / CHECKPOINT_INTERVAL_SECONDS;
    println!(
        "\nsaving 1 GiB of changed, random data: {seconds:.2} s with the wait for the disk, or {percent:.1}% of a minute"
    );
    Ok(())
}

pub fn sampling() -> Result<()> {
    println!(
        "\n{:<10}{:>9}{:>13}{:>13}{:>8}{:>11}{:>8}{:>10}",
        "", "launches", "cycles", "estimate", "error", "interval", "timed", "speed-up"
    );
    for name in ["solver", "search", "training"] {
        let program = Program::new("long", name).build();
        let [full, sampled] = ["", "--sample"].map(|flags| heddle(1, flags, &program, &["full"]));
        let (full, sampled) = (full?, sampled?);
        let figure = |path| sampled.statistics["sampling"].pointer(path).and_then(|value| value.as_f64()).context(path);
        let (cycles, estimate) = (full.total("cycles"), figure("/cycles")?);
        println!(
            "{name:<10}{:>9}{cycles:>13}{estimate:>13}{:>+7.2}%{:>10.2}%{:>7.1}%{:>9.1}x",
            figure("/timed_launches")? + figure("/estimated_launches")?,
            100.0 * (estimate / cycles - 1.0),
            100.0 * (figure("/cycles_interval/high")? / estimate - 1.0),
            100.0 * figure("/timed_share")?,
            full.cost.wall_seconds / sampled.cost.wall_seconds,
        );
    }
    Ok(())
}

pub fn soak() -> Result<()> {
    let run = heddle(1, "", &churn(), &["1056", "600", "1000", "4"])?;
    let billions = run.total("warp_instructions") / 1e9;
    println!(
        "\n{billions:.1} billion warp instructions, timed, in {:.0} s\n{}",
        run.cost.wall_seconds, run.cost.stdout
    );
    Ok(())
}
