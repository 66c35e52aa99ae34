//! `heddle sweep`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, path};

use anyhow::{Context, Result, ensure};
use heddle_cuda::{CheckpointSettings, Settings};

use crate::options::{self, ModeOptions, RegionOptions};
use crate::sweep::{self, Axis, Runner, SlurmOptions, Study, Workload};
use crate::target::Target;

const EXAMPLES: &str = "\
Examples:
  heddle sweep --gpu a100 --gpu h100 --out study -- ./program
  heddle sweep --vary sms=66,132 --launch recorded/launches.ron --split --out study
  heddle sweep study.ron --out study --slurm --partition batch --time 4:00:00 --mem 8G

The first GPU with the first of each list of values is the baseline.
Run again, a sweep does only what is missing, failed or changed.";

/// Run programs on every combination of GPUs and parameter values
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A file that lists programs, launch files, GPUs and values; the flags add to it
    #[arg(value_name = "STUDY.ron")]
    study: Option<PathBuf>,
    /// The folder for results.csv, speedups.svg, and each job's statistics and log
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// A GPU to try [default: h100]
    #[arg(long, value_name = "NAME|FILE.ron")]
    gpu: Vec<String>,
    /// A parameter, and the values to try
    #[arg(long, value_name = "PATH=V1,V2")]
    vary: Vec<Axis>,
    /// A change to every GPU
    #[arg(long, value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// A launch file to run
    #[arg(long, value_name = "FILE.ron")]
    launch: Vec<PathBuf>,
    /// Make a job of each launch of a recorded program
    #[arg(long)]
    split: bool,
    /// Jobs to run at once [default: one for each core, or as many as Slurm allows]
    #[arg(long, short, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Checkpoint each job this often [default: 300 under Slurm, else never]
    #[arg(long, value_name = "SECONDS", value_parser = options::seconds)]
    checkpoint_every: Option<f64>,
    /// A program to run, and its arguments
    #[arg(value_name = "PROGRAM", last = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    mode: ModeOptions,
    #[command(flatten)]
    regions: RegionOptions,
    #[command(flatten)]
    slurm: SlurmOptions,
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let mut settings = Settings::default();
        self.mode.apply(&mut settings);
        self.regions.apply(&mut settings)?;
        // Jobs side by side use the cores better than threads do.
        settings.threads.get_or_insert(1);
        if self.slurm.enabled || self.checkpoint_every.is_some() {
            let mut checkpoints = CheckpointSettings::new(PathBuf::new());
            checkpoints.every_seconds = self.checkpoint_every.unwrap_or(checkpoints.every_seconds);
            settings.checkpoints = Some(checkpoints);
        }
        let study = self.study()?;
        let out = path::absolute(&self.out).context("--out")?;
        let runner = Runner { jobs: self.jobs, slurm: self.slurm.enabled.then_some(self.slurm) };
        sweep::run(&study, &settings, &out, &runner)
    }

    fn study(&self) -> Result<Study> {
        let mut study = self.study.as_deref().map(Study::open).transpose()?.unwrap_or_default();
        let here = env::current_dir()?;
        study.gpus.extend(self.gpu.iter().map(|gpu| sweep::Gpu::new(gpu, &here)));
        study.axes.extend(self.vary.iter().cloned());
        study.overrides.extend(self.set.iter().cloned());
        study.split |= self.split;
        let program = (!self.command.is_empty()).then(|| Target::Program(self.command.clone()));
        let targets = program.into_iter().chain(self.launch.iter().cloned().map(Target::LaunchFile));
        study.workloads.extend(targets.map(|target| Workload::new(None, target, &here)));
        ensure!(
            !study.workloads.is_empty(),
            "there is nothing to run: name a program after `--`, a --launch file or a study"
        );
        if study.gpus.is_empty() {
            study.gpus.push(sweep::Gpu::new(&Settings::default().gpu, &here));
        }
        Ok(study)
    }
}
