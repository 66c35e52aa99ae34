//! What statistics, observers and a large report cost.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use heddle_tests::Program;

use crate::costs::churn;
use crate::measure::{command, cost_of, heddle};
use crate::workloads::all_names;

pub fn costs() -> Result<()> {
    statistics()?;
    // The third row runs every test that an observer adds to an issue, and observes nothing. Observers that are off run
    // only the first of those tests.
    let observers = [
        "",
        "--stats out",
        "--trace-instructions out --trace-kernel none",
        "--csv out",
        "--timeline out",
        "--profile-lines --stats out",
        "--trace-memory out",
        "--trace-instructions out",
    ];
    compare(("workloads", "sgemm_tiled", "small"), &observers, 101)?;
    compare(("long", "training", "full"), &["", "--stats out"], 41)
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

/// Each run with flags stands beside one without, first and second in turn, so that the host's drift cancels. A row
/// with no flag shows what noise is left.
fn compare((suite, name, size): (&str, &str, &str), flags: &[&str], pairs: usize) -> Result<()> {
    println!("\n{name}, {size}, --threads 1: CPU time over that with no flag; median of {pairs} pairs, 95% interval");
    let program = Program::new(suite, name).build();
    for flag in flags {
        let ratio = |pair: usize| {
            let mut seconds = [0.0; 2];
            for side in [pair % 2, 1 - pair % 2] {
                seconds[side] = cpu_seconds(["", flag][side], &program, size)?;
            }
            Ok(100.0 * (seconds[1] / seconds[0] - 1.0))
        };
        let [low, median, high] = median_with_interval((0..pairs).map(ratio).collect::<Result<_>>()?);
        println!("{flag:<46}{median:+7.1}%  ({low:+.1} to {high:+.1})");
    }
    Ok(())
}

fn cpu_seconds(flags: &str, program: &Path, size: &str) -> Result<f64> {
    let mut run = command(&format!("run --threads 1 {flags} --"));
    Ok(cost_of(run.arg(program).arg(size), tempfile::tempdir()?.path())?.cpu_seconds)
}

/// The number of samples below the true median is binomial, whatever their distribution.
fn median_with_interval(mut samples: Vec<f64>) -> [f64; 3] {
    samples.sort_by(f64::total_cmp);
    let (middle, reach) = (samples.len() / 2, (0.98 * (samples.len() as f64).sqrt()).ceil() as usize);
    [middle - reach, middle, middle + reach].map(|rank| samples[rank])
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
