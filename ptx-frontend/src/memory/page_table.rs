//! The lock-free table from an address to the allocation that holds it.
//!
//! Only the holder of the address space's write lock changes it. A reader that races with a change may see the
//! bounds of two different allocations, which is harmless: both lie in the zone's arena.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{ALIGNMENT, Kind, MAX_CAPACITY, PAGE_BYTES};

const PAGES_PER_LEAF: u64 = 512;
const LEAF_BYTES: u64 = PAGES_PER_LEAF * PAGE_BYTES;
const GRANULES_PER_PAGE: u64 = PAGE_BYTES / ALIGNMENT;

/// What a page is, and which devices may use it (a bit each).
#[derive(Clone, Copy)]
pub(super) struct Attributes {
    pub kind: Kind,
    pub readers: u16,
    pub writers: u16,
}

impl Attributes {
    const KINDS: [Option<Kind>; 8] =
        [None, Some(Kind::Device), Some(Kind::Pinned), Some(Kind::Managed), None, Some(Kind::Mapped), None, None];

    fn pack(self) -> u64 {
        (self.kind as u64 + 1) | u64::from(self.readers) << 16 | u64::from(self.writers) << 32
    }

    #[inline(always)]
    fn unpack(bits: u64) -> Option<Self> {
        Some(Attributes {
            kind: Self::KINDS[bits as usize & 7]?,
            readers: (bits >> 16) as u16,
            writers: (bits >> 32) as u16,
        })
    }
}

/// A small allocation fits in one word: its offset, above this many bits of size.
const SMALL_SIZE_BITS: u32 = 24;

#[derive(Default)]
pub(super) struct Page {
    attributes: AtomicU64,
    /// The bounds of the one allocation that owns the page; empty if small allocations share it.
    start: AtomicU64,
    end: AtomicU64,
    /// For each granule of a shared page, the start and size of the allocation there.
    granules: OnceLock<Box<[AtomicU64]>>,
}

impl Page {
    #[inline(always)]
    pub fn attributes(&self) -> Option<Attributes> {
        Attributes::unpack(self.attributes.load(Acquire))
    }

    /// The bounds of the allocation that holds `offset`, a place in this page.
    #[inline(always)]
    pub fn allocation(&self, offset: u64) -> Option<Range<u64>> {
        let whole = self.start.load(Relaxed)..self.end.load(Acquire);
        if whole.contains(&offset) {
            return Some(whole);
        }
        let word = self.granules.get()?[(offset / ALIGNMENT % GRANULES_PER_PAGE) as usize].load(Acquire);
        let start = word >> SMALL_SIZE_BITS;
        Some(start..start + (word & ((1 << SMALL_SIZE_BITS) - 1))).filter(|small| small.contains(&offset))
    }
}

/// The pages of one zone, by offset. Leaves appear on first use.
pub(super) struct PageTable {
    leaves: Box<[OnceLock<Box<[Page]>>]>,
}

impl PageTable {
    pub fn new() -> Self {
        PageTable { leaves: (0..MAX_CAPACITY / LEAF_BYTES).map(|_| OnceLock::new()).collect() }
    }

    #[inline(always)]
    pub fn page(&self, offset: u64) -> Option<&Page> {
        self.leaves.get((offset / LEAF_BYTES) as usize)?.get()?.get((offset / PAGE_BYTES % PAGES_PER_LEAF) as usize)
    }

    /// Maps the pages that `range` touches, or with `None` unmaps them.
    pub fn set_attributes(&self, range: Range<u64>, attributes: Option<Attributes>) {
        self.pages(range).for_each(|page| page.attributes.store(attributes.map_or(0, Attributes::pack), Release));
    }

    /// Records, or forgets, an allocation that has its pages to itself.
    pub fn set_large(&self, range: Range<u64>, live: bool) {
        for page in self.pages(range.clone()) {
            page.start.store(range.start, Relaxed);
            page.end.store(if live { range.end } else { 0 }, Release);
        }
    }

    /// Records, or forgets, an allocation that shares its pages.
    pub fn set_small(&self, range: Range<u64>, live: bool) {
        let word = if live { range.start << SMALL_SIZE_BITS | (range.end - range.start) } else { 0 };
        for offset in range.step_by(ALIGNMENT as usize) {
            let empty = || (0..GRANULES_PER_PAGE).map(|_| AtomicU64::new(0)).collect();
            let granules = self.page_or_new(offset).granules.get_or_init(empty);
            granules[(offset / ALIGNMENT % GRANULES_PER_PAGE) as usize].store(word, Release);
        }
    }

    fn pages(&self, range: Range<u64>) -> impl Iterator<Item = &Page> {
        (range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)).map(|page| self.page_or_new(page * PAGE_BYTES))
    }

    fn page_or_new(&self, offset: u64) -> &Page {
        let empty = || (0..PAGES_PER_LEAF).map(|_| Page::default()).collect();
        &self.leaves[(offset / LEAF_BYTES) as usize].get_or_init(empty)[(offset / PAGE_BYTES % PAGES_PER_LEAF) as usize]
    }
}
