//! How close heddle comes to real GPUs: `cargo bench -p heddle-tests --bench accuracy -- --help`.

mod micro;
mod workloads;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use heddle_tests::accuracy::{HELD_OUT, WORKLOADS};

/// Compares heddle with the recordings of real GPUs, and prints the tables of docs/accuracy.md. It needs nvcc.
#[derive(Parser)]
struct Arguments {
    /// What to compare [default: all]
    parts: Vec<Part>,
    /// Put the tables and the plot into docs/
    #[arg(long)]
    write: bool,
    /// Another build of heddle, such as a plug-in crate's
    #[arg(long, value_name = "FILE", default_value = env!("CARGO_BIN_EXE_heddle-under-test"))]
    heddle: PathBuf,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The 24 workloads on the H100
    Workloads,
    /// The 16 held-out workloads on the H100
    HeldOut,
    /// The H200's speed-up over the H100
    H200,
    /// Every figure of the microbenchmarks
    Micro,
}

fn main() -> Result<()> {
    let Arguments { parts, write, heddle, .. } = Arguments::parse();
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs");
    let mut runs = workloads::Runs::new(&heddle);
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        let table = match part {
            Part::Workloads => runs.errors(WORKLOADS)?,
            Part::HeldOut => runs.errors(HELD_OUT)?,
            Part::H200 => runs.speed_ups()?,
            Part::Micro => micro::errors(&heddle)?,
        };
        let name = part.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default();
        println!("{name}\n\n{table}");
        if write {
            replace_section(&docs.join("accuracy.md"), &name, &table)?;
        }
        if write && matches!(part, Part::Workloads | Part::HeldOut) {
            runs.plot(&docs.join("accuracy.svg"))?;
        }
    }
    Ok(())
}

/// Replaces what lies between `<!-- NAME -->` and the next `<!-- end -->`.
fn replace_section(page: &Path, name: &str, text: &str) -> Result<()> {
    let (old, start, end) = (fs::read_to_string(page)?, format!("<!-- {name} -->\n"), "<!-- end -->");
    let missing = || format!("{} has no section for {name}", page.display());
    let (before, rest) = old.split_once(&start).with_context(missing)?;
    let (_, after) = rest.split_once(end).with_context(missing)?;
    Ok(fs::write(page, format!("{before}{start}{text}{end}{after}"))?)
}

/// A Markdown table whose first column is text, and the others figures.
fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rule = format!("|---|{}\n", "--:|".repeat(header.len() - 1));
    let rows = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | ")));
    [format!("| {} |\n", header.join(" | ")), rule].into_iter().chain(rows).collect()
}
