//! `heddle run`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use heddle_cuda::Settings;

use crate::inject::Library;
use crate::options::SimulationOptions;
use crate::process;
use crate::target::Target;

const EXAMPLES: &str = "\
Examples:
  heddle run -- ./saxpy 1000000
  heddle run --gpu a100 --cold-caches --stats a100.json -- ./program
  heddle run --functional -- python3 script.py
  heddle run --kernel 'gemm.*' --launches 100-199 --warm-caches -- ./train
  heddle run --checkpoint saved --resume -- ./long

The program's stdout and exit status pass through; heddle speaks on stderr.";

/// Run a CUDA program on a simulated GPU
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    #[command(flatten)]
    simulation: SimulationOptions,
    #[command(flatten)]
    program: ProgramOptions,
}

/// A CUDA program, and what it finds when it looks for a GPU.
#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Program")]
pub(super) struct ProgramOptions {
    /// How many GPUs the program sees
    #[arg(long, value_name = "N", default_value = "1")]
    gpus: NonZeroUsize,
    /// Use no embedded PTX for an architecture above this one, such as 80
    #[arg(long, value_name = "NN")]
    max_sm: Option<u32>,
    /// Run the files that `heddle inspect --write-ptx DIR` wrote, in place of the embedded PTX
    #[arg(long, value_name = "DIR")]
    ptx: Option<PathBuf>,
    /// Log each CUDA call, with its arguments, result and simulated time
    #[arg(long)]
    trace_api: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl ProgramOptions {
    pub(super) fn apply(&self, settings: &mut Settings) -> Result<()> {
        settings.gpus = self.gpus.get();
        settings.max_sm = self.max_sm;
        settings.trace_api = self.trace_api;
        if let Some(folder) = &self.ptx {
            ensure!(folder.is_dir(), "--ptx needs a folder, and {} is not one", folder.display());
            settings.ptx = Some(std::path::absolute(folder).context("--ptx")?);
        }
        Ok(())
    }
}

impl Arguments {
    pub(super) fn execute(self, library: Library) -> Result<ExitCode> {
        let mut settings = self.simulation.settings()?;
        self.program.apply(&mut settings)?;
        let status = Target::Program(self.program.command).simulate(settings, &self.simulation.report, library)?;
        Ok(process::pass_on(status))
    }
}
