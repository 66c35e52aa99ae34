//! Checkpoints. `docs/formats.md` describes their files.
//!
//! The host program can't be saved, so it runs again from its start. While a run is live, a [`journal`] keeps every
//! answer that the GPUs gave it. On resuming, the driver does all its own work again but takes those answers from the
//! journal, so no kernel runs. Where the journal ends, device memory and the GPUs' state come from a [`snapshot`], and
//! the run is live again.

mod frames;
mod journal;
mod journalled;
pub(crate) mod pages;
mod saver;
mod snapshot;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use self::watch::with_checkpoints;
use crate::error::{Code, Error, Result};

/// Where and when a process saves itself. It also saves on SIGTERM and SIGINT, which then end it, and at its exit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckpointSettings {
    /// Each process that uses CUDA has a folder in this one.
    pub folder: PathBuf,
    /// Wall time between saves.
    pub every_seconds: f64,
    /// Whether the folder may hold a checkpoint already.
    pub resume: bool,
    /// Go on even if the resumed program gives the GPU other data than it did.
    pub ignore_changed_data: bool,
    /// Tells apart builds of heddle, whose internal state may differ.
    pub build: String,
}

impl CheckpointSettings {
    /// A save every five minutes.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, every_seconds: 300.0, resume: false, ignore_changed_data: false, build: String::new() }
    }

    /// Reads all that resuming will, and changes nothing.
    pub fn verify(&self) -> Result {
        let folders = (0..).map(|process| self.folder_of(process)).take_while(|folder| folder.exists());
        folders.into_iter().try_for_each(|folder| saver::verify(&folder))
    }

    fn folder_of(&self, process: u64) -> PathBuf {
        self.folder.join(format!("process-{process}"))
    }
}

fn damaged(path: &Path) -> Error {
    Code::InvalidValue.because(format!("{} is damaged: it was cut short or altered", path.display())).fatal()
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Code::OperatingSystem.because(format!("can't use {}: {error}", path.display())).fatal()
}
