//! Page files: pieces of memory, compressed, and named after a hash of their bytes.
//!
//! The name is the checksum, and a piece that is stored already costs only its hash.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::{fmt, process};

use heddle_ptx::memory::Memory;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash64;

use super::{damaged, unusable};
use crate::error::Result;

/// The most bytes of memory in one file.
pub(crate) const PAGE_FILE_BYTES: u64 = 4 << 20;
/// The first byte of packed data says how the rest is stored.
const PLAIN: u8 = 0;
const LZ4: u8 = 1;
/// Data is stored plainly unless this much of its middle shrinks by a quarter: LZ4 is slowest where it gains least.
const PROBE_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PageName(u64);

/// A folder of page files.
pub(crate) struct PageStore {
    folder: PathBuf,
    /// The files that this process has written or read whole. Any other may be what a crash left half done.
    sound: Mutex<BTreeSet<PageName>>,
}

impl PageName {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(XxHash64::oneshot(0, bytes))
    }
}

impl fmt::Display for PageName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

impl PageStore {
    pub(crate) fn open(folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder).map_err(unusable(&folder))?;
        Ok(Self { folder, sound: Mutex::default() })
    }

    pub(super) fn path(&self, name: PageName) -> PathBuf {
        self.folder.join(name.to_string())
    }

    pub(crate) fn put(&self, bytes: &[u8]) -> io::Result<PageName> {
        let name = PageName::of(bytes);
        if self.sound.lock().insert(name) {
            let (form, packed) = pack(bytes);
            write_whole(&self.path(name), &[&[form], &packed]).inspect_err(|_| _ = self.sound.lock().remove(&name))?;
        }
        Ok(name)
    }

    pub(super) fn get(&self, name: PageName) -> Result<Vec<u8>> {
        read(&self.path(name)).inspect(|_| self.trust([name]))
    }

    /// Takes files for whole that someone else has checked.
    pub(super) fn trust(&self, names: impl IntoIterator<Item = PageName>) {
        self.sound.lock().extend(names);
    }

    /// Deletes every other file.
    pub(super) fn keep_only(&self, names: &BTreeSet<PageName>) -> io::Result<()> {
        self.sound.lock().retain(|name| names.contains(name));
        let kept: BTreeSet<_> = names.iter().map(|&name| self.path(name)).collect();
        for entry in fs::read_dir(&self.folder)? {
            let path = entry?.path();
            if !kept.contains(&path) {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

/// The address and length of each piece of a range that one file holds.
pub(crate) fn pieces(start: u64, bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    (0..bytes)
        .step_by(PAGE_FILE_BYTES as usize)
        .map(move |offset| (start + offset, PAGE_FILE_BYTES.min(bytes - offset)))
}

/// Packs ranges of memory, in order, into groups that each fit in one file.
pub(super) fn groups(ranges: impl Iterator<Item = (u64, u64)>) -> Vec<Vec<(u64, u64)>> {
    let (mut groups, mut room): (Vec<Vec<_>>, _) = (Vec::new(), 0);
    for (address, bytes) in ranges.flat_map(|(start, bytes)| pieces(start, bytes)) {
        match groups.last_mut() {
            Some(group) if bytes <= room => group.push((address, bytes)),
            _ => {
                groups.push(vec![(address, bytes)]);
                room = PAGE_FILE_BYTES;
            }
        }
        room -= bytes;
    }
    groups
}

/// Reads a group's ranges, one after the other.
pub(crate) fn gather(memory: &Memory, group: &[(u64, u64)], into: &mut Vec<u8>) {
    into.resize(group.iter().map(|range| range.1 as usize).sum(), 0);
    let mut rest = &mut into[..];
    for &(address, bytes) in group {
        // What the program frees meanwhile it will free on resuming too, so it doesn't matter what is saved for that.
        let _ = memory.read(address, rest.split_off_mut(..bytes as usize).unwrap_or_default());
    }
}

/// Writes what [`gather`] read, and says whether that had the group's length.
pub(super) fn scatter(memory: &Memory, group: &[(u64, u64)], mut from: &[u8]) -> bool {
    let mut present = Vec::new();
    for &(address, bytes) in group {
        let Some(piece) = from.split_off(..bytes as usize) else { return false };
        present.resize(piece.len(), 0);
        // What the program allocated after the journal's last entry is not there yet, and it will fill that again.
        // Leaving equal bytes alone keeps untouched memory free.
        if memory.read(address, &mut present).is_ok() && present != piece {
            let _ = memory.write(address, piece);
        }
    }
    from.is_empty()
}

/// The bytes of a page file, which must agree with its name.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut stored = Vec::new();
    File::open(path)
        .and_then(|file| file.take(2 * PAGE_FILE_BYTES).read_to_end(&mut stored))
        .map_err(unusable(path))?;
    let is_named = |bytes: &Vec<u8>| path.file_name().is_some_and(|name| *name == *PageName::of(bytes).to_string());
    unpack(&stored, PAGE_FILE_BYTES as usize).filter(is_named).ok_or_else(|| damaged(path))
}

/// Writes a file so that it appears whole or not at all.
pub(crate) fn write_whole(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let unfinished = path.with_extension(format!("unfinished-{}", process::id()));
    let write = || {
        let mut file = File::create(&unfinished)?;
        parts.iter().try_for_each(|part| file.write_all(part))?;
        fs::rename(&unfinished, path)
    };
    write().inspect_err(|_| drop(fs::remove_file(&unfinished)))
}

/// The byte that says how `bytes` are stored, and what follows it.
pub(super) fn pack(bytes: &[u8]) -> (u8, std::borrow::Cow<'_, [u8]>) {
    let probe = bytes.get(bytes.len() / 2..bytes.len() / 2 + PROBE_BYTES);
    if probe.is_some_and(|probe| lz4_flex::block::compress(probe).len() > PROBE_BYTES * 3 / 4) {
        (PLAIN, bytes.into())
    } else {
        (LZ4, lz4_flex::block::compress_prepend_size(bytes).into())
    }
}

pub(super) fn unpack(stored: &[u8], limit: usize) -> Option<Vec<u8>> {
    match stored.split_first()? {
        (&PLAIN, bytes) => Some(bytes.to_vec()),
        (&LZ4, block) => {
            let (size, block) = lz4_flex::block::uncompressed_size(block).ok().filter(|(size, _)| *size <= limit)?;
            lz4_flex::block::decompress(block, size).ok().filter(|bytes| bytes.len() == size)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_come_back_whole_or_are_refused_by_name() {
        let folder = tempfile::tempdir().unwrap();
        let store = PageStore::open(folder.path().into()).unwrap();
        let noise: Vec<u8> = (0..100_000_u32).map(|index| PageName::of(&index.to_le_bytes()).0 as u8).collect();
        for (bytes, most_stored) in [(vec![7; 100_000], 1000), (noise, 100_001)] {
            let name = store.put(&bytes).unwrap();
            assert_eq!(store.get(name).unwrap(), bytes);
            let mut stored = fs::read(store.path(name)).unwrap();
            assert!(stored.len() <= most_stored);
            *stored.last_mut().unwrap() ^= 1;
            fs::write(store.path(name), stored).unwrap();
            assert!(store.get(name).unwrap_err().to_string().contains(&name.to_string()));
        }
    }
}
