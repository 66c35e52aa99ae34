//! What statistics, observers and a large report cost.

use std::fs;

use anyhow::{Context, Result};
use heddle_tests::Program;

use crate::costs::churn;
use crate::measure::{command, cost_of, heddle};
use crate::paired::{self, Excess};
use crate::workloads::all_names;

pub fn costs() -> Result<()> {
    statistics()?;
    let observers = [
        "",
        "--stats out",
        "--csv out",
        "--timeline out",
        "--profile-lines --stats out",
        "--trace-memory out",
        "--trace-instructions out",
    ];
    compare(("workloads", "sgemm_tiled", "small"), &observers, 51)?;
    compare(("long", "training", "full"), &["", "--stats out"], 21)
}

/// The work on statistics is too small a part of a run for a comparison of runs to resolve, so heddle times it itself.
fn statistics() -> Result<()> {
    const RUNS: usize = 5;
    println!("\n--stats, --threads 1: shares of the wall time in the quickest of {RUNS} runs");
    println!("{:<16}{:>9}{:>11}{:>11}{:>12}{:>8}", "", "launches", "gathering", "recording", "assembling", "all");
    let share = |suite, name: &str, size| {
        let run = heddle(RUNS, "--threads 1", &Program::new(suite, name).build(), &[size])?;
        let percent = |path| {
            let seconds = run.statistics["host"].pointer(path).and_then(|seconds| seconds.as_f64());
            seconds.map(|seconds| 100.0 * seconds / run.cost.wall_seconds).context(path)
        };
        let gathering = percent("/processes/0/engines/0/statistics_seconds")?;
        let (recording, assembling) = (percent("/processes/0/record_seconds")?, percent("/assembly_seconds")?);
        let launches = run.statistics["kernels"].as_array().map_or(0, Vec::len);
        let all = gathering + recording + assembling;
        println!("{name:<16}{launches:>9}{gathering:>10.1}%{recording:>10.1}%{assembling:>11.1}%{all:>7.1}%");
        anyhow::Ok(all)
    };
    for size in ["small", "full"] {
        let shares = all_names()?.iter().map(|name| share("workloads", name, size)).collect::<Result<Vec<_>>>()?;
        let (mean, most) = (shares.iter().sum::<f64>() / shares.len() as f64, shares.into_iter().fold(0.0, f64::max));
        println!("{size}: {mean:.1}% on average, {most:.1}% at most\n");
    }
    share("long", "training", "full").map(drop)
}

/// A row with no flag shows what noise is left.
fn compare((suite, name, size): (&str, &str, &str), flags: &[&str], pairs: usize) -> Result<()> {
    println!("\n{name}, {size}, --threads 1: CPU time over that with no flag; median of {pairs} pairs, 95% interval");
    let program = Program::new(suite, name).build();
    for flag in flags {
        let run = |flag| paired::run(command(""), flag, &program, size);
        let excess = Excess::over_pairs((0..pairs).map(|_| [run(""), run(flag)]))?;
        println!("{flag:<30}{excess}");
    }
    Ok(())
}

/// Chromium's time is from its start to a screenshot.
pub fn report() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    cost_of(command("run --threads 1 --stats run.json --").arg(churn()).args(["2", "1", "10000", "0"]), folder)?;
    let writing = cost_of(&mut command("report run.json -o report.html"), folder)?;
    let megabytes = fs::metadata(folder.join("report.html"))?.len() as f64 / 1e6;
    println!("\na report of 10,000 launches: {megabytes:.1} MB, written in {:.2} s", writing.wall_seconds);
    fs::write(folder.join("empty.html"), "")?;
    let show = |page: &str| {
        let mut chromium = heddle_tests::chromium().context("Chromium was not found")?;
        cost_of(chromium.arg("--screenshot=page.png").arg(folder.join(page)), folder).map(|cost| cost.wall_seconds)
    };
    // The first start also makes a profile.
    let [_, empty, report] = ["empty.html", "empty.html", "report.html"].map(show);
    let (empty, report) = (empty?, report?);
    println!("Chromium starts and shows it in {report:.2} s, and an empty page in {empty:.2} s");
    Ok(())
}
