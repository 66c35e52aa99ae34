//! Differences of a few percent, from runs in pairs.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use heddle_tests::Program;

use crate::measure::{command, cost_of};
use crate::workloads::all_names;

/// How much more CPU time the second command of a pair takes, in percent: the median, and its 95% interval.
pub struct Excess([f64; 3]);

impl Excess {
    /// The two commands of a pair run first in turn, so that the host's drift cancels.
    pub fn over_pairs(pairs: impl Iterator<Item = [Command; 2]>) -> Result<Self> {
        let excess = |(number, mut pair): (usize, [Command; 2])| {
            let mut seconds = [0.0; 2];
            for side in [number % 2, 1 - number % 2] {
                seconds[side] = cost_of(&mut pair[side], tempfile::tempdir()?.path())?.cpu_seconds;
            }
            Ok(100.0 * (seconds[1] / seconds[0] - 1.0))
        };
        let mut samples = pairs.enumerate().map(excess).collect::<Result<Vec<_>>>()?;
        samples.sort_by(f64::total_cmp);
        // The number of samples below the true median is binomial, whatever their distribution.
        let (middle, reach) = (samples.len() / 2, (0.98 * (samples.len() as f64).sqrt()).ceil() as usize);
        Ok(Self([middle - reach, middle, middle + reach].map(|rank| samples[rank])))
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, median, high] = self.0;
        write!(formatter, "{median:+7.1}%  ({low:+.1} to {high:+.1})")
    }
}

/// Has `heddle` run a program on one thread.
pub fn run(mut heddle: Command, flags: &str, program: &Path, size: &str) -> Command {
    heddle.args(format!("run --threads 1 {flags} --").split_whitespace()).arg(program).arg(size);
    heddle
}

pub fn against(other: &Path) -> Result<()> {
    println!("\n--threads 1: CPU time over that of {}; median of all pairs, 95% interval", other.display());
    let programs: Vec<_> = all_names()?.iter().map(|name| Program::new("workloads", name).build()).collect();
    for (size, rounds) in [("small", 10), ("full", 2)] {
        let pair = |program: &Path| [Command::new(other), command("")].map(|heddle| run(heddle, "", program, size));
        let pairs = programs.iter().flat_map(|program| (0..rounds).map(move |_| pair(program)));
        println!("{size:<6}{:>4} pairs{}", rounds * programs.len(), Excess::over_pairs(pairs)?);
    }
    Ok(())
}
