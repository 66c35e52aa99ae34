//! The statistics of a run: gathered from the records of its processes, written as JSON, and summed up in a table.

mod assemble;
mod estimate;
mod file;
mod machine;
mod options;
mod recorded;
mod streams;
mod summary;
mod tidy;
mod timeline;

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result};
use heddle_cuda::Settings;
use tempfile::TempDir;

pub(crate) use self::file::{KernelEntry, Statistics};
pub(crate) use self::machine::Machine;
pub(crate) use self::options::ReportOptions;
use self::recorded::RecordedKernel;
use self::summary::Summary;
pub(crate) use self::summary::Totals;
use crate::output_file::OutputFile;
use crate::progress::ProgressDisplay;

/// Collects the records of a run that is under way.
#[derive(Debug)]
pub(crate) struct Recording {
    progress: Option<ProgressDisplay>,
    folder: TempDir,
    machine: Option<JoinHandle<Result<Machine>>>,
    stats: Option<OutputFile>,
    csv: Option<OutputFile>,
    timeline: Option<OutputFile>,
    quiet: bool,
    settings: Settings,
    started: Instant,
}

impl Recording {
    /// Checks the output paths, and has `settings` send records here.
    pub(crate) fn start(options: &ReportOptions, settings: &mut Settings) -> Result<Self> {
        let claim = |path: &Option<PathBuf>| path.as_deref().map(OutputFile::claim).transpose();
        let (stats, csv, timeline) = (claim(&options.stats)?, claim(&options.csv)?, claim(&options.timeline)?);
        settings.observe = options.observe()?;
        // The run that resumes a checkpoint may ask for the files that this one doesn't.
        settings.observe.omit_counters =
            stats.is_none() && csv.is_none() && timeline.is_none() && settings.checkpoints.is_none();
        let folder = tempfile::Builder::new().prefix("heddle-records-").tempdir();
        let folder = folder.context("can't make a temporary folder for the statistics; set TMPDIR")?;
        settings.records = Some(folder.path().to_owned());
        let progress = (!options.quiet).then(|| ProgressDisplay::on_terminal(folder.path().to_owned())).flatten();
        let machine = stats.is_some().then(|| Machine::describe(settings)).transpose()?;
        Ok(Self {
            progress,
            folder,
            machine,
            stats,
            csv,
            timeline,
            quiet: options.quiet,
            settings: settings.clone(),
            started: Instant::now(),
        })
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
        let ended = Instant::now();
        statistics.host.wall_seconds = (ended - self.started).as_secs_f64();
        let mut summary = Summary::default();
        let folder = self.folder.path();
        let blank = statistics.clone();
        // If the topology is wrong, the run has said so, and its other statistics must still be written.
        statistics.machine = self.machine.and_then(|machine| machine.join().ok()?.ok());
        let mut add = |kernel: &RecordedKernel| {
            summary.add(&kernel.entry);
            Ok(())
        };
        match self.stats {
            Some(file) => file.write(|file| assemble::write(folder, &mut statistics, ended, file, &mut add))?,
            None => assemble::read(folder, &mut statistics, &mut add)?,
        }
        // Each further file reads the records again, so that the kernels are never all in memory.
        let each_kernel = |add: &mut dyn FnMut(&KernelEntry) -> Result<()>| {
            assemble::read(folder, &mut blank.clone(), &mut |kernel| add(&kernel.parse()?))
        };
        if let Some(file) = self.csv {
            file.write(|file| {
                let mut table = tidy::Tidy::new(file)?;
                each_kernel(&mut |kernel| table.add(kernel))?;
                table.finish(&statistics)
            })?;
        }
        if let Some(file) = self.timeline {
            file.write(|file| {
                let mut timeline = timeline::Timeline::new(file)?;
                each_kernel(&mut |kernel| timeline.add(kernel))?;
                timeline.finish(&statistics)
            })?;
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
