//! The files of one process's checkpoint, and the order of writing that keeps the last one whole at every moment.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Instant;

use heddle_ptx::memory::Memory;
use rayon::prelude::*;

use super::frames::{self, Reader, Writer};
use super::journal::Entry;
use super::pages::{self, PAGE_FILE_BYTES, PageName, PageStore};
use super::snapshot::{self, Latest, Manifest, Snapshot};
use super::{damaged, unusable};
use crate::error::Result;

const MANIFEST: &str = "checkpoint";
const JOURNAL: &str = "journal";
const PAGES: &str = "pages";
/// Boundaries are saved no faster than this, which keeps their cost near 1% of the run.
const BOUNDARY_BYTES_PER_SECOND: f64 = 5e6;
/// What saving a boundary costs besides its bytes, counted as bytes.
const BOUNDARY_OVERHEAD_BYTES: u64 = 50_000;

/// A checkpoint as it was found.
pub(super) struct Found {
    folder: PathBuf,
    pub store: Arc<PageStore>,
    pub manifest: Manifest,
}

/// Appends to the journal and saves checkpoints.
pub(super) struct Saver {
    folder: PathBuf,
    store: Arc<PageStore>,
    journal: Writer,
    /// The pages that the manifest on disk lists, which have all reached the disk.
    committed: BTreeSet<PageName>,
    boundary: Option<Snapshot>,
    boundary_taken: Instant,
    /// Waits for the disk while the simulation goes on.
    commit: Option<JoinHandle<io::Result<BTreeSet<PageName>>>>,
}

fn read_manifest(folder: &Path) -> Result<Manifest> {
    let path = folder.join(MANIFEST);
    if path.exists() { Reader::open(&path, MANIFEST)?.json() } else { Ok(Manifest::default()) }
}

pub(super) fn verify(folder: &Path) -> Result {
    let manifest = read_manifest(folder)?;
    if let Some(end) = manifest.snapshots().map(|snapshot| snapshot.journal_bytes).max() {
        let mut journal = Reader::open(&folder.join(JOURNAL), JOURNAL)?;
        while journal.position() < end {
            journal.bytes()?;
        }
    }
    manifest
        .page_names()
        .par_iter()
        .try_for_each(|name| pages::read(&folder.join(PAGES).join(name.to_string())).map(drop))
}

impl Found {
    pub(super) fn open(folder: PathBuf) -> Result<Self> {
        let store = Arc::new(PageStore::open(folder.join(PAGES))?);
        Ok(Self { manifest: read_manifest(&folder)?, store, folder })
    }

    pub(super) fn journal(&self) -> Result<Reader> {
        Reader::open(&self.folder.join(JOURNAL), JOURNAL)
    }

    pub(super) fn damaged_journal(&self) -> crate::Error {
        damaged(&self.folder.join(JOURNAL))
    }

    /// Goes on from the last snapshot of `self.manifest`, which may have lost its latest since it was read.
    pub(super) fn saver(&self) -> Result<Saver> {
        let path = self.folder.join(JOURNAL);
        let open = || {
            // The journal may be about to lose its end, so no manifest on disk may refer to that.
            frames::replace(&self.folder.join(MANIFEST), MANIFEST, &self.manifest)?;
            match self.manifest.snapshots().last() {
                Some(snapshot) => Writer::reopen(&path, snapshot.journal_bytes),
                None => Writer::create(&path, JOURNAL),
            }
        };
        self.store.trust(self.manifest.page_names());
        Ok(Saver {
            journal: open().map_err(unusable(&self.folder))?,
            folder: self.folder.clone(),
            store: Arc::clone(&self.store),
            committed: self.manifest.page_names(),
            boundary: self.manifest.boundary.clone(),
            boundary_taken: Instant::now(),
            commit: None,
        })
    }
}

impl Saver {
    pub(super) fn append(&mut self, entry: &Entry, memory: &Memory) -> io::Result<()> {
        self.journal.json(entry)?;
        for group in pages::groups(entry.shown.iter().copied()) {
            let mut bytes = Vec::new();
            pages::gather(memory, &group, &mut bytes);
            self.journal.bytes(&bytes)?;
        }
        Ok(())
    }

    /// Notes a moment at which no kernel runs, unless the last such note is recent for the amount of memory.
    pub(super) fn offer_boundary(&mut self, memory: &Memory, kernels: u64) -> io::Result<()> {
        let allowance = (self.boundary_taken.elapsed().as_secs_f64() * BOUNDARY_BYTES_PER_SECOND) as u64;
        let bytes = || snapshot::device_allocations(memory).iter().map(|allocation| allocation.bytes).sum::<u64>();
        if allowance < BOUNDARY_OVERHEAD_BYTES || allowance < BOUNDARY_OVERHEAD_BYTES + bytes() {
            return Ok(());
        }
        self.wait_for_disk()?;
        self.boundary = Some(Snapshot::take(memory, &self.store, self.journal.position(), kernels)?);
        self.boundary_taken = Instant::now();
        let pending = Manifest { boundary: self.boundary.clone(), latest: None }.page_names();
        self.store.keep_only(&(&pending | &self.committed))
    }

    /// Starts a save, which [`Self::wait_for_disk`] sees to its end.
    pub(super) fn save(
        &mut self,
        memory: &Memory,
        kernels: u64,
        is_idle: bool,
        hardware: &[u8],
        build: &str,
    ) -> io::Result<()> {
        self.wait_for_disk()?;
        let snapshot = Snapshot::take(memory, &self.store, self.journal.position(), kernels)?;
        if is_idle {
            (self.boundary, self.boundary_taken) = (Some(snapshot.clone()), Instant::now());
        }
        let hardware = hardware.par_chunks(PAGE_FILE_BYTES as usize).map(|piece| self.store.put(piece));
        let latest = Latest { build: build.to_owned(), snapshot, hardware: hardware.collect::<io::Result<_>>()? };
        let manifest = Manifest { boundary: self.boundary.clone(), latest: Some(latest) };

        let (names, journal) = (manifest.page_names(), self.journal.flush()?);
        let new: Vec<_> = names.difference(&self.committed).map(|&name| self.store.path(name)).collect();
        let (folder, store) = (self.folder.clone(), Arc::clone(&self.store));
        let commit = move || {
            new.iter().chain([&folder.join(PAGES)]).try_for_each(|path| File::open(path)?.sync_all())?;
            journal.sync_all()?;
            frames::replace(&folder.join(MANIFEST), MANIFEST, &manifest)?;
            store.keep_only(&names)?;
            Ok(names)
        };
        self.commit = Some(thread::Builder::new().name("heddle-commit".into()).spawn(commit)?);
        Ok(())
    }

    pub(super) fn wait_for_disk(&mut self) -> io::Result<()> {
        if let Some(commit) = self.commit.take() {
            self.committed = commit.join().map_err(|_| io::Error::other("its thread panicked"))??;
        }
        Ok(())
    }
}
