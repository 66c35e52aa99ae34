//! Each figure of the microbenchmarks, on heddle and on the H100.

use std::path::Path;

use anyhow::{Context, Result};
use heddle_tests::accuracy::{mean, simulate};
use heddle_tests::{Program, programs};
use serde::Deserialize;

use crate::table;

const SUITE: &str = "../../benches/micro";
const TARGET: &str = "-gencode=arch=compute_90a,code=[sm_90a,compute_90a]";
/// The program whose figures are its launches' cycles with cold caches.
const TIMED_FROM_OUTSIDE: &str = "launch";
const BAR_PERCENT: f64 = 10.0;

#[derive(Deserialize)]
struct Figure {
    program: String,
    figure: String,
    value: f64,
    unit: String,
}

pub fn errors(heddle: &Path) -> Result<String> {
    let mut recording = csv::Reader::from_path(programs().join(SUITE).join("h100.csv"))?;
    let recorded: Vec<Figure> = recording.deserialize().collect::<Result<_, _>>()?;
    let (mut summary, mut rows) = (Vec::new(), Vec::new());
    for figures in recorded.chunk_by(|a, b| a.program == b.program) {
        let program = &figures[0].program;
        let mut errors = Vec::new();
        for (Figure { figure, value, unit, .. }, simulated) in figures.iter().zip(simulated(heddle, program)?) {
            let error = 100.0 * (simulated / value - 1.0);
            errors.push(error.abs());
            rows.push(vec![
                format!("{figure} ({unit})"),
                format!("{value}"),
                format!("{simulated}"),
                format!("{error:+.1}%"),
            ]);
        }
        let within = errors.iter().filter(|&&error| error <= BAR_PERCENT).count();
        summary.push(vec![
            program.clone(),
            format!("{within} of {}", figures.len()),
            format!("{:.1}%", mean(errors.into_iter())),
        ]);
    }
    Ok(format!(
        "{}\n<details><summary>Every figure</summary>\n\n{}\n</details>\n",
        table(&["Program", "Figures within 10%", "Mean error"], summary),
        table(&["Figure", "H100", "heddle", "Error"], rows)
    ))
}

/// In the order in which the program prints them.
fn simulated(heddle: &Path, name: &str) -> Result<Vec<f64>> {
    let program = Program::new(SUITE, name).with_flags(&[TARGET]);
    if name == TIMED_FROM_OUTSIDE {
        let (_, kernels) = simulate(heddle, &["--cold-caches"], &program, &[])?;
        return Ok(kernels.iter().filter_map(|kernel| kernel["cycles"].as_f64()).collect());
    }
    let (printed, _) = simulate(heddle, &[], &program, &[])?;
    let value = |line: &str| line.split(' ').nth(1)?.parse().ok();
    printed.lines().map(|line| value(line).with_context(|| format!("{name} printed `{line}`"))).collect()
}
