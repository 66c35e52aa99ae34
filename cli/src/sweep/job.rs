//! One simulation of a sweep. All that it needs and all that it leaves is in one folder, so it can run on any node.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use heddle_cuda::Settings;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::slurm;
use crate::fingerprint::Fingerprint;
use crate::inject::Library;
use crate::statistics::ReportOptions;
use crate::target::Target;
use crate::{process, text};

const ORDER: &str = "order.json";
const OUTCOME: &str = "outcome.json";
const STATISTICS: &str = "stats.json";
const STDOUT: &str = "stdout.txt";
const LOG: &str = "log.txt";
const CHECKPOINT: &str = "checkpoint";
const LOG_LINES_SHOWN: usize = 6;

/// A job, as the sweep sees it.
#[derive(Debug)]
pub(super) struct Job {
    pub title: String,
    pub folder: PathBuf,
    pub order: Order,
}

/// What to simulate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Order {
    pub target: Target,
    pub directory: PathBuf,
    pub settings: Settings,
    /// Changes with whatever could change the result.
    pub fingerprint: Fingerprint,
}

/// Written last, and only by a job that ran to its end.
#[derive(Debug, Serialize, Deserialize)]
struct Outcome {
    fingerprint: Fingerprint,
    failure: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum State {
    Unfinished,
    Failed(String),
    Done,
}

impl Job {
    pub(super) fn state(&self) -> State {
        match read::<Outcome>(&self.folder.join(OUTCOME)) {
            Ok(outcome) if outcome.fingerprint != self.order.fingerprint => State::Unfinished,
            Ok(Outcome { failure: Some(failure), .. }) => State::Failed(failure),
            Ok(_) if self.statistics().exists() => State::Done,
            _ => State::Unfinished,
        }
    }

    pub(super) fn statistics(&self) -> PathBuf {
        self.folder.join(STATISTICS)
    }

    /// Writes the order. Only an interrupted run of the same order keeps its checkpoint and its log.
    pub(super) fn prepare(&self) -> Result<()> {
        let is_same = read::<Order>(&self.folder.join(ORDER)).is_ok_and(|it| it.fingerprint == self.order.fingerprint);
        let write = || {
            if !is_same || self.folder.join(OUTCOME).exists() {
                remove_folder(&self.folder)?;
            }
            fs::create_dir_all(&self.folder)?;
            fs::write(self.folder.join(ORDER), serde_json::to_vec(&self.order)?)
        };
        write().with_context(|| format!("can't write in {}", self.folder.display()))
    }

    /// Why it has no result, with the end of its log.
    pub(super) fn complaint(&self) -> Option<String> {
        let cause = match self.state() {
            State::Done => return None,
            State::Failed(failure) => format!("failed ({failure})"),
            State::Unfinished => "did not finish".to_owned(),
        };
        let path = self.folder.join(LOG);
        let log = fs::read(&path).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let skipped = log.lines().count().saturating_sub(LOG_LINES_SHOWN);
        let end: String = log.lines().skip(skipped).flat_map(|line| ["\n  | ", line]).collect();
        Some(format!("{} {cause}; its log is {}{end}", self.title, path.display()))
    }
}

/// Does the job in `folder`, in this process. Under Slurm, `folder` is that of the whole array.
pub(crate) fn run_here(folder: &Path, is_array: bool, library: Library) -> Result<ExitCode> {
    let folder = &if is_array { slurm::folder_of_this_task(folder)? } else { folder.to_owned() };
    // A resumed program prints everything again, so stdout starts afresh; the log goes on.
    let log = File::options().append(true).create(true).open(folder.join(LOG))?;
    process::redirect_output(&File::create(folder.join(STDOUT))?, &log)?;
    let Order { target, directory, mut settings, fingerprint } = read(&folder.join(ORDER))?;
    if let Some(checkpoints) = &mut settings.checkpoints {
        checkpoints.folder = folder.join(CHECKPOINT);
        checkpoints.resume = true;
    }
    let report = ReportOptions { stats: Some(folder.join(STATISTICS)), ..ReportOptions::default() };
    let status = std::env::set_current_dir(&directory)
        .with_context(|| format!("can't enter {}", directory.display()))
        .and_then(|()| target.simulate(settings, &report, library));

    let failure = match status {
        Ok(status) if matches!(status.signal(), Some(libc::SIGTERM | libc::SIGINT)) => {
            if is_array {
                slurm::requeue_if_out_of_time()?;
            }
            return Ok(ExitCode::FAILURE);
        }
        Ok(status) => (!status.success()).then(|| status.to_string()),
        Err(error) => {
            text::tell(format_args!("{error:#}"));
            Some("it could not start".to_owned())
        }
    };
    let code = if failure.is_some() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
    fs::write(folder.join(OUTCOME), serde_json::to_vec(&Outcome { fingerprint, failure })?)?;
    remove_folder(&folder.join(CHECKPOINT))?;
    Ok(code)
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let parse = || anyhow::Ok(serde_json::from_slice(&fs::read(path)?)?);
    parse().with_context(|| format!("can't read {}", path.display()))
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}
