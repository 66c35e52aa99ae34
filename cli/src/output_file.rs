//! A file that a command writes at its end, and checks at its start.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A path that is known to be writable. What it held stays until [`OutputFile::write`].
#[derive(Debug)]
pub(crate) struct OutputFile {
    path: PathBuf,
    file: File,
    remove_on_drop: bool,
}

impl OutputFile {
    /// Fails now, not after hours of simulation, if `path` can't be written.
    pub(crate) fn claim(path: &Path) -> Result<Self> {
        let remove_on_drop = path.symlink_metadata().is_err();
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("can't write {}", path.display()))?;
        Ok(Self { path: path.to_owned(), file, remove_on_drop })
    }

    /// Replaces the file's contents.
    pub(crate) fn write(mut self, contents: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        self.remove_on_drop = false;
        let write = || {
            // Pipes and devices, such as /dev/stderr, can't be truncated. An empty file isn't: ext4 would flush it.
            if self.file.metadata().map(|metadata| metadata.is_file() && metadata.len() > 0)? {
                self.file.set_len(0)?;
            }
            let mut buffered = BufWriter::with_capacity(64 << 10, &self.file);
            contents(&mut buffered)?;
            anyhow::Ok(buffered.flush()?)
        };
        write().with_context(|| format!("can't write {}", self.path.display()))
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if self.remove_on_drop {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claim_that_is_never_written_changes_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let (old, new) = (folder.path().join("old"), folder.path().join("new"));
        fs::write(&old, "results").unwrap();
        drop((OutputFile::claim(&old).unwrap(), OutputFile::claim(&new).unwrap()));
        assert_eq!((fs::read_to_string(&old).unwrap().as_str(), new.exists()), ("results", false));

        OutputFile::claim(&old).unwrap().write(|file| Ok(write!(file, "new")?)).unwrap();
        assert_eq!(fs::read_to_string(&old).unwrap(), "new");
    }
}
