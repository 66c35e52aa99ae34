//! Sweeps: a [`Study`] is expanded into points, each point into jobs, and the jobs' statistics into one table.

mod job;
mod plan;
mod plot;
mod results;
mod slurm;
mod study;

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs::TryLockError};

use anyhow::{Context, Result, bail};
use heddle_cuda::Settings;
use indicatif::ProgressBar;
use rayon::prelude::*;

pub(crate) use self::job::run_here as run_job;
use self::job::{Job, State};
pub(crate) use self::slurm::SlurmOptions;
pub(crate) use self::study::{Axis, Gpu, Study, Workload};
use crate::output_file::OutputFile;
use crate::{process, progress, text};

/// Where jobs run, and how many at once.
#[derive(Debug)]
pub(crate) struct Runner {
    pub jobs: Option<NonZeroUsize>,
    pub slurm: Option<SlurmOptions>,
}

/// Runs the jobs that `out` has no result for, and writes the table and the plot of all.
pub(crate) fn run(study: &Study, settings: &Settings, out: &Path, runner: &Runner) -> Result<ExitCode> {
    let points = plan::points(study, settings, out)?;
    let _lock = lock(out)?;
    let (table, plot) = (OutputFile::claim(&out.join("results.csv"))?, OutputFile::claim(&out.join("speedups.svg"))?);
    if runner.slurm.is_some() {
        // An earlier sweep may have been stopped while its jobs went on.
        slurm::wait(out, || ())?;
    }

    let jobs: Vec<&Job> = points.iter().flat_map(|point| &point.jobs).collect();
    let missing: Vec<&Job> = jobs.iter().copied().filter(|job| job.state() != State::Done).collect();
    text::tell(format_args!("{} points, {} jobs, {} to run", points.len(), jobs.len(), missing.len()));
    missing.iter().try_for_each(|job| job.prepare())?;
    let bar = progress::new_bar(missing.len() as u64, "jobs");
    match &runner.slurm {
        Some(options) => {
            options.submit(&missing, out, runner.jobs, settings.threads.unwrap_or(1))?;
            let ended = || missing.iter().filter(|job| job.state() != State::Unfinished).count();
            slurm::wait(out, || bar.set_position(ended() as u64))?;
        }
        None => run_locally(&missing, runner.jobs, settings.threads.unwrap_or(1), &bar)?,
    }
    bar.finish_and_clear();

    let rows = results::rows(&points, out)?;
    table.write(|file| results::write_csv(study, &rows, file))?;
    plot.write(|file| Ok(file.write_all(plot::speedups(&rows).as_bytes())?))?;
    let failures: Vec<String> = missing.iter().filter_map(|job| job.complaint()).collect();
    failures.iter().for_each(text::tell);
    text::tell(format_args!("the results are in {}\n{}", out.display(), results::table(&rows).trim_end()));
    Ok(if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn lock(out: &Path) -> Result<File> {
    let lock = fs::create_dir_all(out).and_then(|()| File::create(out.join(".lock")));
    let lock = lock.with_context(|| format!("can't write in {}", out.display()))?;
    if let Err(TryLockError::WouldBlock) = lock.try_lock() {
        bail!("another sweep is using {}", out.display());
    }
    Ok(lock)
}

fn run_locally(jobs: &[&Job], at_once: Option<NonZeroUsize>, threads: usize, bar: &ProgressBar) -> Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let at_once = at_once.map_or((cores / threads).max(1), NonZeroUsize::get).min(jobs.len().max(1));
    let heddle = env::current_exe()?;
    let run = |job: &&Job| {
        bar.set_message(job.title.clone());
        let mut command = Command::new(&heddle);
        command.arg("sweep-job").arg(&job.folder).stdin(Stdio::null());
        process::end_with_this_process(&mut command, libc::SIGTERM);
        command.status().context("can't start a job")?;
        bar.inc(1);
        Ok(())
    };
    let pool = rayon::ThreadPoolBuilder::new().num_threads(at_once).build()?;
    pool.install(|| jobs.par_iter().with_max_len(1).try_for_each(run))
}
