//! The statistics of a run: gathered from the records of its processes, written as JSON, and summed up in a table.

mod assemble;
mod estimate;
mod file;
mod summary;

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Instant;

use anyhow::{Context, Result};
use heddle_cuda::Settings;
use tempfile::TempDir;

pub(crate) use self::file::{KernelEntry, Statistics};
use self::summary::Summary;
pub(crate) use self::summary::Totals;
use crate::output_file::OutputFile;
use crate::progress::ProgressDisplay;

/// What to say of a run.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Results")]
pub(crate) struct ReportOptions {
    /// Write the statistics, as JSON, even if the run fails or is interrupted
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,
    /// Show no progress bar, and no table of kernels
    #[arg(long, short)]
    pub quiet: bool,
}

/// Collects the records of a run that is under way.
#[derive(Debug)]
pub(crate) struct Recording {
    progress: Option<ProgressDisplay>,
    folder: TempDir,
    stats: Option<OutputFile>,
    quiet: bool,
    settings: Settings,
    started: Instant,
}

impl Recording {
    /// Checks the output paths, and has `settings` send records here.
    pub(crate) fn start(options: &ReportOptions, settings: &mut Settings) -> Result<Self> {
        let stats = options.stats.as_deref().map(OutputFile::claim).transpose()?;
        let folder = tempfile::Builder::new().prefix("heddle-records-").tempdir();
        let folder = folder.context("can't make a temporary folder for the statistics; set TMPDIR")?;
        settings.records = Some(folder.path().to_owned());
        let progress = (!options.quiet).then(|| ProgressDisplay::on_terminal(folder.path().to_owned())).flatten();
        Ok(Self { progress, folder, stats, quiet: options.quiet, settings: settings.clone(), started: Instant::now() })
    }

    /// Has the simulation say where it is, when it next reports its progress.
    pub(crate) fn ask_where(&self) {
        crate::text::tell(format_args!(
            "{:.0} s into the run; a kernel that is running will say where it is",
            self.started.elapsed().as_secs_f64()
        ));
        let _ = std::fs::write(self.folder.path().join(heddle_cuda::records::WHERE_REQUEST), "");
    }

    /// Writes the statistics and shows the table. Gives the program's `status`, unless that is a success although heddle
    /// could not do what the program asked.
    pub(crate) fn finish(self, command: Vec<String>, status: ExitStatus) -> Result<ExitStatus> {
        drop(self.progress);
        let mut statistics = Statistics::new(command, &self.settings, status);
        statistics.host.wall_seconds = self.started.elapsed().as_secs_f64();
        let mut summary = Summary::default();
        let mut assemble =
            |file: &mut dyn Write| assemble::write(self.folder.path(), &mut statistics, file, |it| summary.add(it));
        match self.stats {
            Some(file) => file.write(assemble)?,
            None => assemble(&mut io::sink())?,
        }
        if !self.quiet && (status.success() || !summary.is_empty()) {
            let _ = write!(io::stderr(), "{}", summary.table(&statistics));
        }
        Ok(if status.success() && statistics.incomplete { ExitStatus::from_raw(1 << 8) } else { status })
    }
}

/// The record file of each process that used CUDA, in the order in which they began to.
pub(crate) fn record_files(folder: &Path) -> impl Iterator<Item = PathBuf> {
    (0_u64..).map(move |number| folder.join(format!("{number}.jsonl"))).take_while(|path| path.exists())
}
