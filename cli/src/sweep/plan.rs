//! Expands a study into its points and their jobs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use heddle_cuda::Settings;
use heddle_cuda::launch_file::LaunchFile;

use super::job::{Job, Order};
use super::study::{Axis, Gpu, Study, Workload};
use crate::fingerprint::{self, Fingerprint};
use crate::options;
use crate::target::Target;

/// The most points of one sweep.
const MAX_POINTS: usize = 1_000_000;
const FOLDER_NAME_CHARS: usize = 60;

/// One workload on one machine: a row of the results.
#[derive(Debug)]
pub(super) struct Point {
    pub workload: String,
    pub machine: Machine,
    pub jobs: Vec<Job>,
}

/// One GPU with one value of each axis.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub gpu: String,
    pub values: Vec<String>,
    /// The GPU's name and the values, for people.
    pub label: String,
    settings: Settings,
    topology: Fingerprint,
}

/// Every point, workload by workload, each baseline first.
pub(super) fn points(study: &Study, settings: &Settings, out: &Path) -> Result<Vec<Point>> {
    check(study)?;
    let combinations = combinations(&study.axes);
    let pairs = study.gpus.iter().flat_map(|gpu| combinations.iter().map(move |values| (gpu, values)));
    let machines: Vec<_> = pairs.map(|(gpu, values)| Machine::new(study, settings, gpu, values)).collect();
    let heddle = fingerprint::of_files(&[std::env::current_exe()?])?;

    let mut points = Vec::new();
    for workload in &study.workloads {
        let parts = parts(workload, study.split)?;
        for machine in &machines {
            let job = |(number, (target, inputs)): (usize, &(Target, Fingerprint))| {
                let part = if parts.len() > 1 { format!(", part {number}") } else { String::new() };
                let title = format!("{} on {}{part}", workload.name, machine.label);
                let mut order = Order {
                    target: target.clone(),
                    directory: workload.directory.clone(),
                    settings: machine.settings.clone(),
                    fingerprint: Fingerprint::default(),
                };
                // Neither threads nor checkpoints change a result.
                let mut deciding = order.clone();
                (deciding.settings.threads, deciding.settings.checkpoints) = (None, None);
                order.fingerprint = fingerprint::of(&(deciding, heddle, inputs, machine.topology));
                Job { folder: out.join("jobs").join(folder_name(&title)), title, order }
            };
            let jobs = parts.iter().enumerate().map(job).collect();
            points.push(Point { workload: workload.name.clone(), machine: machine.clone(), jobs });
        }
    }
    Ok(points)
}

fn check(study: &Study) -> Result<()> {
    let distinct = |what: &str, names: Vec<&String>| {
        let mut seen = BTreeSet::new();
        names.into_iter().try_for_each(|name| {
            ensure!(seen.insert(name), "the {what} `{name}` is listed twice");
            Ok(())
        })
    };
    distinct("workload", study.workloads.iter().map(|workload| &workload.name).collect())?;
    distinct("GPU", study.gpus.iter().map(|gpu| &gpu.name).collect())?;
    distinct("parameter", study.axes.iter().map(|axis| &axis.path).collect())?;
    for axis in &study.axes {
        ensure!(!axis.values.is_empty(), "`{}` has no values to try", axis.path);
        distinct("value", axis.values.iter().collect())?;
    }
    let sizes = study.axes.iter().map(|axis| axis.values.len());
    let points = sizes.fold(study.workloads.len() * study.gpus.len(), usize::saturating_mul);
    ensure!(points <= MAX_POINTS, "the sweep has {points} points; the limit is {MAX_POINTS}");
    Ok(())
}

/// The cross product of the axes' values. The last axis changes fastest.
fn combinations(axes: &[Axis]) -> Vec<Vec<String>> {
    axes.iter().fold(vec![Vec::new()], |starts, axis| {
        let extended = |start: Vec<String>| {
            axis.values.iter().map(move |value| [&start[..], std::slice::from_ref(value)].concat())
        };
        starts.into_iter().flat_map(extended).collect()
    })
}

impl Machine {
    fn new(study: &Study, settings: &Settings, gpu: &Gpu, values: &[String]) -> Self {
        let varied: Vec<_> =
            study.axes.iter().zip(values).map(|(axis, value)| format!("{}={value}", axis.path)).collect();
        let mut settings = settings.clone();
        settings.gpu.clone_from(&gpu.location);
        settings.overrides = [&study.overrides[..], &varied].concat();
        // A topology that doesn't load fails its own jobs, whose logs say why, and no others.
        let topology = fingerprint::of(&options::expanded_topology(&settings).ok());
        let label = [std::slice::from_ref(&gpu.name), &varied].concat().join(" ");
        Self { gpu: gpu.name.clone(), values: values.to_vec(), label, settings, topology }
    }
}

/// What each job of a workload runs, and the fingerprint of the files that it reads.
fn parts(workload: &Workload, split: bool) -> Result<Vec<(Target, Fingerprint)>> {
    let targets = match &workload.target {
        Target::LaunchFile(path) if split => {
            LaunchFile::open(path)?.split().into_iter().map(Target::LaunchFile).collect()
        }
        whole => vec![whole.clone()],
    };
    let with_inputs = |target: Target| {
        // A missing program, too, fails its own jobs alone.
        let mut files = target.files().unwrap_or_default();
        if let Target::Program(words) = &target {
            files.extend(words.iter().skip(1).map(|word| workload.directory.join(word)));
        }
        let files: Vec<PathBuf> = files.into_iter().filter(|path| path.is_file()).collect();
        Ok((target, fingerprint::of_files(&files)?))
    };
    targets.into_iter().map(with_inputs).collect()
}

/// Readable, safe in any shell and file system, and different for each title.
fn folder_name(title: &str) -> String {
    let words: Vec<_> = title.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{:.FOLDER_NAME_CHARS$}-{}", words.join("-"), fingerprint::of(&title))
}
