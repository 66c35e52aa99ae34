//! `heddle report`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::output_file::OutputFile;
use crate::report::{self, Run};
use crate::statistics::Statistics;

const EXAMPLES: &str = "\
Examples:
  heddle run --profile-lines --stats h100.json -- ./program
  heddle report h100.json -o report.html
  heddle report h100.json h200.json -o comparison.html";

/// Write a page that says what limits each kernel, and compares runs
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Arguments {
    /// Statistics files; the first is the baseline
    #[arg(value_name = "STATS.json", required = true)]
    files: Vec<PathBuf>,
    /// The page to write
    #[arg(long, short, value_name = "FILE.html")]
    output: PathBuf,
}

impl Arguments {
    pub(super) fn execute(self) -> Result<ExitCode> {
        let target = self.output.canonicalize().ok();
        let is_target = |file: &PathBuf| target.is_some() && file.canonicalize().ok() == target;
        ensure!(!self.files.iter().any(is_target), "{} would be overwritten by its own report", self.output.display());
        let output = OutputFile::claim(&self.output)?;
        let open = |path: &PathBuf| {
            let is_ambiguous = self.files.iter().filter(|other| other.file_stem() == path.file_stem()).count() > 1;
            let name = path.file_stem().filter(|_| !is_ambiguous).unwrap_or(path.as_os_str());
            Ok(Run { name: name.to_string_lossy().into_owned(), statistics: Statistics::open(path)? })
        };
        let runs = self.files.iter().map(open).collect::<Result<Vec<_>>>()?;
        output.write(|file| Ok(file.write_all(report::page(&runs).as_bytes())?))?;
        Ok(ExitCode::SUCCESS)
    }
}
