//! Files of frames: a line that names the kind and version, then pieces that are each compressed and checksummed.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{damaged, pages, unusable};
use crate::error::{Code, Result};

/// The version of all files of a checkpoint. Keys may be added within a version; none changes its meaning.
const FORMAT: u32 = 1;
const MAX_FRAME_BYTES: usize = 1 << 30;
const MAX_HEADING_BYTES: u64 = 64;

pub(super) struct Writer {
    file: BufWriter<File>,
    position: u64,
}

pub(super) struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    position: u64,
}

impl Writer {
    pub(super) fn create(path: &Path, kind: &str) -> io::Result<Self> {
        let heading = format!("heddle {kind} {FORMAT}\n");
        let mut file = BufWriter::new(File::create(path)?);
        file.write_all(heading.as_bytes())?;
        Ok(Self { file, position: heading.len() as u64 })
    }

    /// Goes on from `position`, and drops what follows it.
    pub(super) fn reopen(path: &Path, position: u64) -> io::Result<Self> {
        let mut file = File::options().write(true).open(path)?;
        file.set_len(position)?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self { file: BufWriter::new(file), position })
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > MAX_FRAME_BYTES {
            return Err(io::Error::other(format!("one entry is larger than the limit of {MAX_FRAME_BYTES} bytes")));
        }
        let (form, packed) = pages::pack(bytes);
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&[form]);
        checksum.update(&packed);
        let length = packed.len() as u32 + 1;
        for part in [&length.to_le_bytes()[..], &checksum.finalize().to_le_bytes(), &[form], &packed] {
            self.file.write_all(part)?;
            self.position += part.len() as u64;
        }
        Ok(())
    }

    pub(super) fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        self.bytes(&serde_json::to_vec(value)?)
    }

    /// Hands all that was written to the system, and gives a handle with which to wait for the disk.
    pub(super) fn flush(&mut self) -> io::Result<File> {
        self.file.flush()?;
        self.file.get_ref().try_clone()
    }
}

impl Reader {
    pub(super) fn open(path: &Path, kind: &str) -> Result<Self> {
        let mut file = BufReader::new(File::open(path).map_err(unusable(path))?);
        let mut heading = String::new();
        let position = file.by_ref().take(MAX_HEADING_BYTES).read_line(&mut heading).unwrap_or(0) as u64;
        let version = || heading.strip_prefix(&format!("heddle {kind} "))?.strip_suffix('\n')?.parse().ok();
        match version().ok_or_else(|| damaged(path))? {
            1..=FORMAT => Ok(Self { path: path.to_owned(), file, position }),
            format => Err(Code::InvalidValue
                .because(format!("{} has format {format}, and this heddle reads up to {FORMAT}", path.display()))),
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut read = || {
            let mut words = [[0; 4]; 2];
            self.file.read_exact(words.as_flattened_mut()).ok()?;
            let [length, checksum] = words.map(u32::from_le_bytes);
            let mut stored = Vec::new();
            self.file.by_ref().take(length.into()).read_to_end(&mut stored).ok()?;
            self.position += size_of_val(&words) as u64 + u64::from(length);
            let is_whole = stored.len() == length as usize && crc32fast::hash(&stored) == checksum;
            is_whole.then(|| pages::unpack(&stored, MAX_FRAME_BYTES))?
        };
        read().ok_or_else(|| damaged(&self.path))
    }

    pub(super) fn json<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_json::from_slice(&self.bytes()?).map_err(|_| damaged(&self.path))
    }
}

/// Replaces a file of one frame, atomically, and waits for the disk.
pub(super) fn replace(path: &Path, kind: &str, value: &impl Serialize) -> io::Result<()> {
    let unfinished = path.with_extension("unfinished");
    let mut writer = Writer::create(&unfinished, kind)?;
    writer.json(value)?;
    writer.flush()?.sync_all()?;
    std::fs::rename(unfinished, path)?;
    path.parent().map_or(Ok(()), |folder| File::open(folder)?.sync_all())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn every_truncation_and_every_altered_byte_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        replace(&path, "test", &vec![3; 40]).unwrap();
        let read = || Reader::open(&path, "test")?.json::<Vec<u32>>();
        assert_eq!(read(), Ok(vec![3; 40]));
        let whole = fs::read(&path).unwrap();
        for index in 0..whole.len() {
            let mut altered = whole.clone();
            altered[index] ^= 2;
            for bytes in [&altered[..], &whole[..index]] {
                fs::write(&path, bytes).unwrap();
                assert!(read().unwrap_err().to_string().contains("file"), "byte {index}");
            }
        }
    }
}
