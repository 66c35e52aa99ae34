//! Launch files: PTX kernels with their data, to run with no host program. People write them, and so does recording.

mod elements;
mod format;
mod record;
mod run;
mod set_up;

use std::path::{Path, PathBuf};

use self::format::{Contents, FORMAT, Fill};
pub(crate) use self::record::Recorder;
use crate::error::{Code, Error, Result};
use crate::ron_file;

/// A launch file that has been read. Its paths count from its own folder.
#[derive(Debug)]
pub struct LaunchFile {
    path: PathBuf,
    contents: Contents,
}

impl LaunchFile {
    /// Reads the file itself, and none of those that it names.
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self { path: path.to_owned(), contents: ron_file::read(path, FORMAT)? })
    }

    /// The launch files that can run side by side in place of this one: its parts, or else itself.
    pub fn split(&self) -> Vec<PathBuf> {
        match (&self.contents.parts[..], &self.contents.launches[..]) {
            (parts @ [_, ..], []) => parts.iter().map(|part| self.resolve(part)).collect(),
            _ => vec![self.path.clone()],
        }
    }

    /// Every file that a run reads.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let Contents { ptx, buffers, checks, .. } = &self.contents;
        let fills = buffers.iter().map(|buffer| &buffer.fill).chain(checks.iter().map(|check| &check.equals));
        let named = ptx.iter().chain(fills.flat_map(Fill::files)).map(|path| self.resolve(path));
        let mut files: Vec<_> = [self.path.clone()].into_iter().chain(named).collect();
        for part in self.parts() {
            files.extend(part?.files()?);
        }
        Ok(files)
    }

    fn parts(&self) -> impl Iterator<Item = Result<Self>> {
        self.contents.parts.iter().map(|path| match Self::open(&self.resolve(path))? {
            part if part.contents.parts.is_empty() => Ok(part),
            _ => Err(self.mistake(format!("its part {} has parts of its own", path.display()))),
        })
    }

    fn resolve(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    fn mistake(&self, cause: impl std::fmt::Display) -> Error {
        Code::InvalidValue.because(format!("{}: {cause}", self.path.display()))
    }
}
