//! The manifest of a checkpoint, and the contents of device memory that it lists.

use std::collections::BTreeSet;
use std::io;

use heddle_ptx::memory::{Allocation, Memory};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::pages::{self, PAGE_FILE_BYTES, PageName, PageStore};
use crate::error::Result;

/// What a checkpoint consists of. Replacing this file is what makes a new checkpoint count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// A moment at which no kernel ran, which any later version can resume from.
    pub boundary: Option<Snapshot>,
    /// The last save, which only the build that made it can resume from.
    pub latest: Option<Latest>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Latest {
    pub build: String,
    pub snapshot: Snapshot,
    /// The state of the simulated GPUs, in pieces.
    pub hardware: Vec<PageName>,
}

/// Device memory, as it was when the journal had a given length. Memory that the host can see is not in it: the program
/// and the journal rebuild that.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub journal_bytes: u64,
    /// How many kernels had ended.
    pub kernels: u64,
    pages: Vec<Page>,
}

/// A page file, and the address and length of each range that is in it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Page {
    name: PageName,
    ranges: Vec<(u64, u64)>,
}

impl Manifest {
    pub(super) fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.boundary.iter().chain(self.latest.iter().map(|latest| &latest.snapshot))
    }

    pub(super) fn page_names(&self) -> BTreeSet<PageName> {
        let hardware = self.latest.iter().flat_map(|latest| latest.hardware.iter().copied());
        self.snapshots().flat_map(|snapshot| &snapshot.pages).map(|page| page.name).chain(hardware).collect()
    }
}

pub(super) fn device_allocations(memory: &Memory) -> Vec<Allocation> {
    memory.allocations().into_iter().filter(|allocation| !allocation.kind.is_host_visible()).collect()
}

/// The address and length of all device memory but what was never touched, which is zero on resuming too.
pub(super) fn used_ranges(memory: &Memory) -> Vec<(u64, u64)> {
    let of_allocation = |allocation: &Allocation| match allocation.bytes {
        ..=PAGE_FILE_BYTES => vec![(allocation.start, allocation.bytes)],
        _ => memory.touched_ranges(allocation).iter().map(|range| (range.start, range.end - range.start)).collect(),
    };
    device_allocations(memory).iter().flat_map(of_allocation).collect()
}

impl Snapshot {
    pub(super) fn take(memory: &Memory, store: &PageStore, journal_bytes: u64, kernels: u64) -> io::Result<Self> {
        let groups = pages::groups(used_ranges(memory).into_iter());
        let save = |buffer: &mut Vec<u8>, ranges: Vec<(u64, u64)>| {
            pages::gather(memory, &ranges, buffer);
            Ok(Page { name: store.put(buffer)?, ranges })
        };
        let pages = groups.into_par_iter().map_init(Vec::new, save).collect::<io::Result<_>>()?;
        Ok(Self { journal_bytes, kernels, pages })
    }

    pub(super) fn restore(&self, memory: &Memory, store: &PageStore) -> Result {
        self.pages.par_iter().try_for_each(|page| {
            let is_whole = pages::scatter(memory, &page.ranges, &store.get(page.name)?);
            if is_whole { Ok(()) } else { Err(super::damaged(&store.path(page.name))) }
        })
    }
}
