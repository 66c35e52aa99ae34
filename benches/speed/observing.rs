//! What statistics, observers and a large report cost.

use std::fs;

use anyhow::{Context, Result};
use heddle_tests::Program;

use crate::costs::churn;
use crate::measure::{command, cost_of, heddle};

const ROUNDS: usize = 7;

pub fn costs() -> Result<()> {
    statistics()?;
    observers()
}

/// Statistics can't be switched off, so heddle times its own work on them.
fn statistics() -> Result<()> {
    println!("\n--stats, --threads 1: shares of the wall time");
    println!("{:<14}{:>9}{:>11}{:>11}{:>12}{:>8}", "", "launches", "gathering", "recording", "assembling", "all");
    for (suite, name, size) in
        [("workloads", "sgemm_tiled", "small"), ("workloads", "bfs", "small"), ("long", "training", "full")]
    {
        let run = heddle(1, "--threads 1", &Program::new(suite, name).build(), &[size])?;
        let percent = |path| {
            let seconds = run.statistics["host"].pointer(path).and_then(|seconds| seconds.as_f64());
            seconds.map(|seconds| 100.0 * seconds / run.cost.wall_seconds).context(path)
        };
        let gathering = percent("/processes/0/engines/0/statistics_seconds")?;
        let (recording, assembling) = (percent("/processes/0/record_seconds")?, percent("/assembly_seconds")?);
        let launches = run.statistics["kernels"].as_array().map_or(0, Vec::len);
        let all = gathering + recording + assembling;
        println!("{name:<14}{launches:>9}{gathering:>10.1}%{recording:>10.1}%{assembling:>11.1}%{all:>7.1}%");
    }
    Ok(())
}

/// The first two rows are the same, and so show the noise. The third runs every test that an observer adds to an issue,
/// and observes nothing: observers that are off run only the first of those tests.
fn observers() -> Result<()> {
    println!("\nsgemm_tiled, small, --threads 1: CPU time with each flag, best of {ROUNDS} taken in turn");
    let program = Program::new("workloads", "sgemm_tiled").build();
    let flags = [
        "",
        "",
        "--trace-instructions out --trace-kernel none",
        "--csv out",
        "--timeline out",
        "--profile-lines",
        "--trace-memory out",
        "--trace-instructions out",
    ];
    let mut best = flags.map(|_| f64::INFINITY);
    for _ in 0..ROUNDS {
        for (flag, best) in flags.iter().zip(&mut best) {
            *best = best.min(heddle(1, &format!("--threads 1 {flag}"), &program, &["small"])?.cost.cpu_seconds);
        }
    }
    for (flag, seconds) in flags.iter().zip(best) {
        println!("{flag:<46}{seconds:6.3} s{:+7.1}%", 100.0 * (seconds / best[0] - 1.0));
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
