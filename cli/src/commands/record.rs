//! `heddle record`.

use std::fs;
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use heddle_cuda::launch_file::LaunchFile;

use super::run::ProgramOptions;
use crate::inject::Library;
use crate::options::{GpuOptions, ModeOptions, RegionOptions};
use crate::statistics::ReportOptions;
use crate::target::Target;
use crate::{process, text};

const EXAMPLES: &str = "\
Examples:
  heddle record --out recorded --kernel gemm --launches 0-99 -- ./program
  heddle launch --cold-caches recorded/launches.ron

With no flag that chooses, every launch is recorded. The program runs functionally unless --timed is given.";

/// Save a program's launches, with their PTX and data, for `heddle launch`
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// A new or empty folder
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Time the program too. Data that depends on the order of atomics is then what a timed run gives
    #[arg(long, conflicts_with = "functional")]
    timed: bool,
    #[command(flatten)]
    gpu: GpuOptions,
    #[command(flatten)]
    mode: ModeOptions,
    #[command(flatten)]
    regions: RegionOptions,
    #[command(flatten)]
    report: ReportOptions,
    #[command(flatten)]
    program: ProgramOptions,
}

impl Arguments {
    pub(super) fn execute(self, library: Library) -> Result<ExitCode> {
        let mut settings = self.gpu.settings()?;
        self.mode.apply(&mut settings);
        self.regions.apply(&mut settings)?;
        self.program.apply(&mut settings)?;
        settings.functional = !self.timed;
        settings.selection.record = Some(path::absolute(&self.out).context("--out")?);

        let entries = fs::create_dir_all(&self.out).and_then(|()| fs::read_dir(&self.out));
        let mut entries = entries.with_context(|| format!("can't write in {}", self.out.display()))?;
        ensure!(entries.next().is_none(), "{} is not empty; record into a new folder", self.out.display());

        let status = Target::Program(self.program.command).simulate(settings, &self.report, library)?;
        match LaunchFile::index_recording(&self.out)
            .with_context(|| format!("can't write in {}", self.out.display()))?
        {
            (_, 0) => {
                // Leaves the folder fit for another try.
                let _ = fs::remove_dir(self.out.join("data"));
                ensure!(!status.success(), "no launch was chosen, so none is recorded");
            }
            (index, count) => text::tell(format_args!(
                "launches recorded: {count}; replay them with `heddle launch {}`",
                index.display()
            )),
        }
        Ok(process::pass_on(status))
    }
}
