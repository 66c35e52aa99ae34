//! What a command simulates: a CUDA program, or a launch file. Either runs in a child process, so that its statistics
//! survive however it ends.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail};
use heddle_cuda::Settings;
use heddle_cuda::launch_file::LaunchFile;
use serde::{Deserialize, Serialize};

use crate::inject::Library;
use crate::statistics::{Recording, ReportOptions};
use crate::{options, process};

/// Where glibc looks for a program if there is no `PATH`.
const DEFAULT_PATH: &str = "/bin:/usr/bin";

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
                Ok(vec![find_program(Path::new(program))?])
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
                find_program(Path::new(program))?;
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

/// The file that a shell would run, or what to do in place of running it.
fn find_program(program: &Path) -> Result<PathBuf> {
    let name = program.display();
    match program.extension().and_then(OsStr::to_str) {
        Some("cu") => bail!("{name} is source code; build it first, as with `nvcc -arch=sm_90 {name} -o program`"),
        Some("ron") => bail!("{name} is no program; `heddle launch` takes a launch file, and `--gpu` a topology"),
        Some("ptx") => {
            bail!("{name} is no program; `heddle launch` runs PTX, from a file like `heddle demo --write`'s")
        }
        _ => {}
    }
    let is_bare = !program.as_os_str().as_encoded_bytes().contains(&b'/');
    let found = match env::var_os("PATH").unwrap_or(DEFAULT_PATH.into()) {
        path if is_bare => env::split_paths(&path).map(|folder| folder.join(program)).find(|it| it.is_file()),
        _ => Some(program.to_owned()).filter(|path| path.exists()),
    };
    let hint = if program.is_file() { format!(" on the PATH; did you mean ./{name}?") } else { String::new() };
    found.with_context(|| format!("can't run {name}: No such file{hint}"))
}
