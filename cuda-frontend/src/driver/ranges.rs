//! The spans that a program marks, with NVTX or with `cudaProfilerStart` and `cudaProfilerStop`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{State, ThreadKey};
use crate::records::{Range, Record};

/// Names an open range.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RangeKey {
    Profiler,
    /// Pushed by a thread, at this depth.
    Nested(ThreadKey, usize),
    /// Started and ended by number, on any threads.
    Numbered(u64),
}

/// The marked spans that a launch was made in.
#[derive(Clone, Debug, Default)]
pub(crate) struct Region {
    /// Whether it was between `cudaProfilerStart` and `cudaProfilerStop`.
    pub is_profiled: bool,
    /// The names of the open NVTX ranges.
    pub ranges: Arc<[String]>,
}

#[derive(Default)]
pub(super) struct Ranges {
    open: BTreeMap<RangeKey, Range>,
    region: Region,
    launches: u64,
    numbered: u64,
}

impl Ranges {
    /// Numbers a launch, and says what it is part of.
    pub(super) fn count_launch(&mut self) -> (u64, Region) {
        self.launches += 1;
        (self.launches - 1, self.region.clone())
    }

    fn update_region(&mut self) {
        let named = self.open.iter().filter(|(key, _)| **key != RangeKey::Profiler);
        self.region = Region {
            is_profiled: self.open.contains_key(&RangeKey::Profiler),
            ranges: named.map(|(_, range)| range.name.clone()).collect(),
        };
    }
}

impl State {
    /// Does nothing if the range is open already.
    pub(crate) fn open_range(&mut self, key: RangeKey, name: String) {
        let launches = self.ranges.launches..self.ranges.launches;
        self.ranges.open.entry(key).or_insert(Range {
            name,
            start_nanoseconds: self.host_time.0,
            end_nanoseconds: 0,
            launches,
        });
        self.ranges.update_region();
    }

    /// Does nothing if the range is not open.
    pub(crate) fn close_range(&mut self, key: RangeKey) {
        let Some(mut range) = self.ranges.open.remove(&key) else { return };
        (range.end_nanoseconds, range.launches.end) = (self.host_time.0, self.ranges.launches);
        self.ranges.update_region();
        self.reporter.write(Record::Range(range));
    }

    pub(super) fn close_ranges(&mut self) {
        while let Some((&key, _)) = self.ranges.open.last_key_value() {
            self.close_range(key);
        }
    }

    /// How many ranges a thread has pushed and not popped.
    pub(crate) fn range_depth(&self, thread: ThreadKey) -> usize {
        self.ranges.open.range(RangeKey::Nested(thread, 0)..RangeKey::Nested(thread, usize::MAX)).count()
    }

    /// A number that no range has had. It is never 0.
    pub(crate) fn new_range_number(&mut self) -> u64 {
        self.ranges.numbered += 1;
        self.ranges.numbered
    }
}
