//! The rates at which the workloads simulate.

use anyhow::{Result, anyhow};
use heddle_tests::{Program, programs};

use crate::measure;
use crate::peer::Peer;

#[derive(clap::Parser)]
pub struct Options {
    /// Workloads to run [default: all]
    names: Vec<String>,
    /// Sizes. GPGPU-Sim is compared on `small`, on one thread
    #[arg(long, value_delimiter = ',', default_value = "small,full", value_parser = ["small", "full"])]
    sizes: Vec<String>,
    /// Thread counts
    #[arg(long, value_delimiter = ',', default_value = "1,2")]
    threads: Vec<usize>,
    /// Of how many runs the quickest counts
    #[arg(long, default_value = "1")]
    runs: usize,
    #[command(flatten)]
    peer: Peer,
}

pub fn all_names() -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in programs().join("workloads").read_dir()? {
        names.extend(entry?.file_name().to_string_lossy().strip_suffix(".cu").map(String::from));
    }
    names.sort();
    Ok(names)
}

pub fn report(options: &Options) -> Result<()> {
    let names = if options.names.is_empty() { all_names()? } else { options.names.clone() };
    for size in &options.sizes {
        for functional in [false, true] {
            options.threads.iter().try_for_each(|&threads| table(options, &names, size, functional, threads))?;
        }
    }
    Ok(())
}

fn table(options: &Options, names: &[String], size: &str, functional: bool, threads: usize) -> Result<()> {
    let (mode, flag) = if functional { ("functional", "--functional") } else { ("timed", "") };
    let compares = size == "small" && threads == 1;
    println!("\n{size}, {mode}, --threads {threads}; rates are of the whole process's wall time");
    println!(
        "{:<16}{:>9}{:>16}{:>12}{:>10}{:>13}",
        "", "seconds", "M warp inst./s", "k cycles/s", "peak MiB", "x GPGPU-Sim"
    );
    let mut rows = Vec::new();
    for name in names {
        let program = Program::new("workloads", name);
        let run = measure::heddle(options.runs, &format!("{flag} --threads {threads}"), &program.build(), &[size])?;
        program.compare(Some(size), &run.cost.stdout).map_err(|difference| anyhow!(difference))?;
        let theirs = if compares { options.peer.cpu_seconds(name, functional)? } else { None };
        let seconds = run.cost.wall_seconds;
        let row = [
            Some(seconds),
            Some(run.total("warp_instructions") / seconds / 1e6),
            (!functional).then(|| run.total("cycles") / seconds / 1e3),
            Some(run.cost.peak_mib),
            theirs.map(|theirs| theirs / run.cost.cpu_seconds),
        ];
        print_row(name, row);
        rows.push(row);
    }
    print_row(
        "geometric mean",
        std::array::from_fn(|column| geometric_mean(rows.iter().filter_map(|row| row[column]))),
    );
    if compares {
        println!("The last column compares CPU times; GPGPU-Sim's were {}.", options.peer.provenance());
    }
    Ok(())
}

fn print_row(name: &str, figures: [Option<f64>; 5]) {
    let cell = |(figure, (width, digits)): (Option<f64>, (usize, usize))| match figure {
        Some(figure) => format!("{figure:width$.digits$}"),
        None => format!("{:>width$}", "-"),
    };
    println!(
        "{name:<16}{}",
        figures.into_iter().zip([(9, 3), (16, 1), (12, 0), (10, 0), (13, 0)]).map(cell).collect::<String>()
    );
}

fn geometric_mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let logarithms: Vec<f64> = values.map(f64::ln).collect();
    (!logarithms.is_empty()).then(|| (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp())
}
