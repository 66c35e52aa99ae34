//! Best-fit bookkeeping of free address ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Free ranges, with neighbours merged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct FreeList {
    end_by_start: BTreeMap<u64, u64>,
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeList {
    pub fn of(range: Range<u64>) -> Self {
        let mut list = FreeList::default();
        list.link(range);
        list
    }

    /// Takes `bytes` from the smallest range that has them at a multiple of `alignment`.
    pub fn take(&mut self, bytes: u64, alignment: u64) -> Option<u64> {
        let start = self.by_size.range((bytes, 0)..).find_map(|&(size, start)| {
            let aligned = start.checked_next_multiple_of(alignment)?;
            (aligned - start <= size - bytes).then_some(aligned)
        })?;
        self.take_exactly(start..start + bytes).then_some(start)
    }

    /// Takes `range` if all of it is free.
    pub fn take_exactly(&mut self, range: Range<u64>) -> bool {
        match self.end_by_start.range(..=range.start).next_back() {
            Some((&start, &end)) if range.end <= end => {
                self.unlink(start..end);
                self.link(start..range.start);
                self.link(range.end..end);
                true
            }
            _ => false,
        }
    }

    pub fn give_back(&mut self, mut range: Range<u64>) {
        if let Some((&start, &end)) = self.end_by_start.range(..range.start).next_back()
            && end == range.start
        {
            self.unlink(start..end);
            range.start = start;
        }
        if let Some(&end) = self.end_by_start.get(&range.end) {
            self.unlink(range.end..end);
            range.end = end;
        }
        self.link(range);
    }

    fn link(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.end_by_start.insert(range.start, range.end);
            self.by_size.insert((range.end - range.start, range.start));
        }
    }

    fn unlink(&mut self, range: Range<u64>) {
        self.end_by_start.remove(&range.start);
        self.by_size.remove(&(range.end - range.start, range.start));
    }
}
