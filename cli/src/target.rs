//! What a command simulates: a CUDA program, or a launch file. Either runs in a child process, so that its statistics
//! survive however it ends.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result};
use heddle_cuda::Settings;
use heddle_cuda::launch_file::LaunchFile;
use serde::{Deserialize, Serialize};

use crate::inject::Library;
use crate::statistics::{Recording, ReportOptions};
use crate::{options, process};

/// Something to simulate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    /// A program and its arguments.
    Program(Vec<OsString>),
    LaunchFile(PathBuf),
    /// The demo's launch file, whose temporary path means nothing.
    Demo(PathBuf),
}

impl Target {
    /// The words that stand for it in statistics and checkpoints.
    pub(crate) fn words(&self) -> Vec<String> {
        match self {
            Self::Program(words) => words.iter().map(|word| word.to_string_lossy().into_owned()).collect(),
            Self::LaunchFile(path) => vec![path.display().to_string()],
            Self::Demo(_) => vec!["demo".to_owned()],
        }
    }

    /// The files that decide what it does, as far as they can be known without running it.
    pub(crate) fn files(&self) -> Result<Vec<PathBuf>> {
        match self {
            Self::Program(words) => {
                let program = words.first().context("no program was named")?;
                let searched = env::var_os("PATH").filter(|_| !program.as_encoded_bytes().contains(&b'/'));
                let found = match searched {
                    Some(path) => env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.is_file()),
                    None => Some(PathBuf::from(program)).filter(|path| path.is_file()),
                };
                Ok(vec![found.with_context(|| format!("can't run {}: No such file", program.display()))?])
            }
            Self::LaunchFile(path) | Self::Demo(path) => Ok(LaunchFile::open(path)?.files()?),
        }
    }

    /// Runs it to its end and reports. The status is the program's, or a failure if heddle could not do as asked.
    pub(crate) fn simulate(
        &self,
        mut settings: Settings,
        report: &ReportOptions,
        library: Library,
    ) -> Result<ExitStatus> {
        // The default GPU needs no check, which saves a short run the time of loading it twice.
        if !settings.overrides.is_empty() || settings.gpu != Settings::default().gpu {
            options::expanded_topology(&settings)?;
        }
        let (mut command, _library) = match self {
            Self::Program(words) => {
                let (program, arguments) = words.split_first().context("no program was named")?;
                let (mut command, unpacked) = (Command::new(program), library.unpack()?);
                unpacked.preload_into(command.args(arguments));
                (command, Some(unpacked))
            }
            Self::LaunchFile(path) | Self::Demo(path) => {
                LaunchFile::open(path)?;
                let mut command = Command::new(env::current_exe()?);
                command.args(["launch-here", "--"]).arg(path);
                (command, None)
            }
        };
        let _checkpoints = crate::resume::prepare(self, &mut settings)?;
        let recording = Recording::start(report, &mut settings)?;
        let status =
            process::run(command.env(Settings::VARIABLE, serde_json::to_string(&settings)?), || recording.ask_where())?;
        recording.finish(self.words(), status)
    }
}
