//! `heddle launch`, and the child process in which it runs the file.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use heddle_cuda::Settings;
use heddle_cuda::launch_file::LaunchFile;

use crate::inject::Library;
use crate::options::SimulationOptions;
use crate::target::Target;
use crate::{process, text};

const EXAMPLES: &str = "\
Examples:
  heddle demo --write example && heddle launch example/demo.ron
  heddle launch --gpu a100 --cold-caches recorded/launches.ron";

/// Run PTX kernels from a launch file, with no host program
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// The PTX files, buffers, launches and checks, written by hand or by `heddle record`
    #[arg(value_name = "FILE.ron")]
    file: PathBuf,
    #[command(flatten)]
    simulation: SimulationOptions,
}

impl Arguments {
    pub(super) fn execute(self, library: Library) -> Result<ExitCode> {
        let status =
            Target::LaunchFile(self.file).simulate(self.simulation.settings()?, &self.simulation.report, library)?;
        Ok(process::pass_on(status))
    }
}

/// Runs the file in this process, with the settings that its parent gave it.
pub(super) fn run_here(file: &Path) -> Result<ExitCode> {
    let settings: Settings = serde_json::from_str(&std::env::var(Settings::VARIABLE)?)?;
    match LaunchFile::open(file)?.run(&settings, &mut io::stdout())? {
        0 => {}
        1 => text::tell("the check passed"),
        checks => text::tell(format_args!("all {checks} checks passed")),
    }
    Ok(ExitCode::SUCCESS)
}
