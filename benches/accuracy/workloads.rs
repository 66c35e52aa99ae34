//! The errors on whole workloads, at their `full` size.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use heddle_tests::accuracy::{Comparison, HELD_OUT, Study, WORKLOADS, mean};
use serde_json::json;

use crate::table;

type Error = fn(&Comparison) -> Option<f64>;

const ERRORS: [(&str, &str, Error); 5] = [
    ("Cycles", "%", |it| Some(it.cycle_error())),
    ("Instructions", "%", |it| Some(it.instruction_error())),
    ("DRAM reads", "%", Comparison::dram_error),
    ("Occupancy", "", |it| Some(it.occupancy_error())),
    ("L1 hits", "", |it| Some(it.l1_hit_error())),
];

/// Simulates each suite once on each GPU.
pub struct Runs<'a> {
    heddle: &'a Path,
    done: BTreeMap<(&'static str, &'static str), Vec<Comparison>>,
}

impl<'a> Runs<'a> {
    pub fn new(heddle: &'a Path) -> Self {
        Self { heddle, done: BTreeMap::new() }
    }

    fn run(&mut self, suite: &'static str, gpu: &'static str) -> Result<&[Comparison]> {
        if !self.done.contains_key(&(suite, gpu)) {
            self.done.insert((suite, gpu), Study { heddle: self.heddle, suite, gpu, size: "full" }.run()?);
        }
        Ok(&self.done[&(suite, gpu)])
    }

    pub fn errors(&mut self, suite: &'static str) -> Result<String> {
        let comparisons = self.run(suite, "h100")?;
        let rows = comparisons.iter().map(|comparison| {
            let (measured, simulated) = total_cycles(comparison);
            let errors = ERRORS
                .map(|(_, unit, error)| error(comparison).map_or(String::new(), |error| format!("{error:.1}{unit}")));
            [comparison.name.clone(), format!("{measured}"), format!("{simulated}")].into_iter().chain(errors).collect()
        });
        let means =
            ERRORS.map(|(_, unit, error)| format!("**{:.1}{unit}**", mean(comparisons.iter().filter_map(error))));
        let means = ["**Mean**", "", ""].map(String::from).into_iter().chain(means).collect();
        let header = [["Workload", "H100 cycles", "heddle"].as_slice(), &ERRORS.map(|(name, ..)| name)].concat();
        Ok(table(&header, rows.chain([means])))
    }

    pub fn speed_ups(&mut self) -> Result<String> {
        let (mut rows, mut errors) = (Vec::new(), Vec::new());
        for suite in [WORKLOADS, HELD_OUT] {
            let before: Vec<(f64, f64)> = self.run(suite, "h100")?.iter().map(total_cycles).collect();
            for (before, comparison) in before.into_iter().zip(self.run(suite, "h200")?) {
                let after = total_cycles(comparison);
                let (measured, simulated) = (before.0 / after.0, before.1 / after.1);
                let error = 100.0 * (simulated / measured - 1.0);
                errors.push(error.abs());
                rows.push(vec![
                    comparison.name.clone(),
                    format!("{measured:.3}"),
                    format!("{simulated:.3}"),
                    format!("{error:+.1}%"),
                ]);
            }
        }
        rows.push(vec![
            "**Mean**".into(),
            String::new(),
            String::new(),
            format!("**{:.1}%**", mean(errors.into_iter())),
        ]);
        Ok(table(&["Workload", "Measured", "heddle", "Error"], rows))
    }

    /// Has `heddle correlate` plot the cycles of every launch of both suites.
    pub fn plot(&mut self, path: &Path) -> Result<()> {
        let (mut kernels, mut csv) = (Vec::new(), String::from("ID,Kernel Name,gpc__cycles_elapsed.max\n"));
        for suite in [WORKLOADS, HELD_OUT] {
            for comparison in self.run(suite, "h100")? {
                for (kernel, (measured, _)) in comparison.simulated.iter().zip(comparison.cycles()) {
                    csv += &format!("{},{},{measured}\n", kernels.len(), kernel["name"]);
                    kernels.push(kernel.clone());
                }
            }
        }
        let folder = tempfile::tempdir()?;
        let [stats, measured] = ["stats.json", "h100.csv"].map(|name| folder.path().join(name));
        fs::write(&stats, json!({"format": 1, "cold_caches": true, "kernels": kernels}).to_string())?;
        fs::write(&measured, csv)?;
        let mut command = Command::new(self.heddle);
        command.arg("correlate").args([stats, measured]).arg("--plot").arg(path).stdout(Stdio::null());
        ensure!(command.status()?.success(), "{command:?} failed");
        Ok(())
    }
}

/// Measured, and simulated.
fn total_cycles(comparison: &Comparison) -> (f64, f64) {
    comparison.cycles().fold((0.0, 0.0), |sum, launch| (sum.0 + launch.0, sum.1 + launch.1))
}
