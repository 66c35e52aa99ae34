//! `heddle demo`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};

use crate::inject::Library;
use crate::options::SimulationOptions;
use crate::target::Target;
use crate::{process, text};

const LAUNCH_FILE: &str = "demo.ron";
const FILES: [(&str, &str); 2] =
    [(LAUNCH_FILE, include_str!("../../demo/demo.ron")), ("transpose.ptx", include_str!("../../demo/transpose.ptx"))];

const EXAMPLES: &str = "\
Examples:
  heddle demo
  heddle demo --gpu v100 --stats v100.json
  heddle demo --write example";

/// Transpose a matrix in two ways on a simulated GPU, and check the result
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// Write the demo's launch file and PTX into a folder, as a start for your own, and run nothing
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
    #[command(flatten)]
    simulation: SimulationOptions,
}

impl Arguments {
    pub(super) fn execute(self, library: Library) -> Result<ExitCode> {
        if let Some(folder) = &self.write {
            write_files(folder)?;
            text::tell(format_args!("run it with `heddle launch {}`", folder.join(LAUNCH_FILE).display()));
            return Ok(ExitCode::SUCCESS);
        }
        let folder = tempfile::tempdir().context("can't make a temporary folder; set TMPDIR")?;
        let target = Target::Demo(write_files(folder.path())?);
        let status = target.simulate(self.simulation.settings()?, &self.simulation.report, library)?;
        drop(folder);
        Ok(process::pass_on(status))
    }
}

/// Gives the launch file's path.
fn write_files(folder: &Path) -> Result<PathBuf> {
    for (name, contents) in FILES {
        let path = folder.join(name);
        ensure!(!path.exists(), "{} exists already", path.display());
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, contents));
        written.with_context(|| format!("can't write {}", path.display()))?;
    }
    Ok(folder.join(LAUNCH_FILE))
}
