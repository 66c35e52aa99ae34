//! The stores of one SM since the last commit, by line.

use std::ops::Range;

use super::rows;
use crate::isa::Row;
use crate::memory::{Memory, Region, Translation};

pub const LINE_BYTES: usize = size_of::<Row>();
const FIRST_TABLE_SIZE: usize = 64;
/// How many lines ahead a commit asks the host for memory.
pub const PREFETCH_DISTANCE: usize = 16;
const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A line that has a store or a queued atomic.
struct Entry {
    line: u64,
    /// One bit for each byte that was stored.
    dirty: u128,
    /// Its place in the table.
    place: u32,
    has_updates: bool,
    host_visible: bool,
}

/// A set of allocations that may hold more than it was given. It spares nearly all loads the search of the log.
#[derive(Clone, Copy, Debug, Default)]
pub struct Filter(u64);

impl Filter {
    /// For an access that is not within one allocation.
    pub const ALL: Self = Self(u64::MAX);

    #[inline(always)]
    pub fn of(allocation: &Region<'_>) -> Self {
        Self(1 << (allocation.start().wrapping_mul(GOLDEN_RATIO) >> 58))
    }
}

#[derive(Default)]
pub struct StoreLog {
    /// Open addressing: one more than an index into `entries`, or 0.
    table: Vec<u32>,
    entries: Vec<Entry>,
    /// The bytes of each entry. It never shrinks, so a new entry costs no clearing.
    data: Vec<Row>,
    stored: Filter,
    updated: Filter,
}

/// The parts of `bytes` at `address` that lie in one line each: the line, the range in it, and the offset in the whole.
#[inline(always)]
fn pieces(address: u64, bytes: usize) -> impl Iterator<Item = (u64, Range<usize>, usize)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let (at, offset) = (address.wrapping_add(done as u64), done);
        let start = at as usize % LINE_BYTES;
        let length = (bytes - done).min(LINE_BYTES - start);
        done += length;
        (length > 0).then_some((at / LINE_BYTES as u64, start..start + length, offset))
    })
}

#[inline(always)]
fn bits(range: &Range<usize>) -> u128 {
    u128::MAX >> (LINE_BYTES - range.len()) << range.start
}

/// The runs of consecutive ones.
#[inline(always)]
pub fn runs(mut set: u128) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = (set != 0).then(|| set.trailing_zeros() as usize)?;
        let run = start..start + (set >> start).trailing_ones() as usize;
        set &= !bits(&run);
        Some(run)
    })
}

/// Which of `shards` commits an address. What the host can see goes to one, so that it keeps its order.
#[inline]
pub fn shard_of(address: u64, host_visible: bool, shards: usize) -> usize {
    if host_visible { 0 } else { ((((address >> 12).wrapping_mul(GOLDEN_RATIO) >> 32) * shards as u64) >> 32) as usize }
}

impl StoreLog {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline(always)]
    pub fn may_have_stores(&self, filter: Filter) -> bool {
        self.stored.0 & filter.0 != 0
    }

    #[inline(always)]
    pub fn may_have_updates(&self, filter: Filter) -> bool {
        self.updated.0 & filter.0 != 0
    }

    /// Whether a store has any of these bytes.
    #[inline]
    pub fn has_stores(&self, address: u64, bytes: usize) -> bool {
        pieces(address, bytes)
            .any(|(line, range, _)| self.find(line).is_ok_and(|index| self.entries[index].dirty & bits(&range) != 0))
    }

    /// Whether a queued atomic has any of the lines of these bytes.
    #[inline]
    pub fn has_updates(&self, address: u64, bytes: usize) -> bool {
        pieces(address, bytes).any(|(line, ..)| self.find(line).is_ok_and(|index| self.entries[index].has_updates))
    }

    /// Copies the logged bytes over those that were read from memory.
    pub fn overlay(&self, address: u64, bytes: &mut [u8]) {
        for (line, range, offset) in pieces(address, bytes.len()) {
            let Ok(index) = self.find(line) else { continue };
            for run in runs(self.entries[index].dirty & bits(&range)) {
                bytes[offset + run.start - range.start..][..run.len()]
                    .copy_from_slice(&bytemuck::bytes_of(&self.data[index])[run]);
            }
        }
    }

    pub fn write(&mut self, address: u64, bytes: &[u8], filter: Filter, host_visible: bool) {
        for (_, range, offset) in pieces(address, bytes.len()) {
            let (at, bytes) = (address + offset as u64, &bytes[offset..]);
            match bytes.first_chunk::<LINE_BYTES>().filter(|_| range.start == 0) {
                Some(line) => self.write_in_line(at, line, filter, host_visible),
                None => self.write_in_line(at, &bytes[..range.len()], filter, host_visible),
            }
        }
    }

    #[inline(always)]
    pub fn write_in_line(&mut self, address: u64, bytes: &[u8], filter: Filter, host_visible: bool) {
        let (index, start) = (self.entry(address / LINE_BYTES as u64, host_visible), address as usize % LINE_BYTES);
        self.entries[index].dirty |= bits(&(start..start + bytes.len()));
        bytemuck::bytes_of_mut(&mut self.data[index])[start..][..bytes.len()].copy_from_slice(bytes);
        self.stored.0 |= filter.0;
    }

    /// Notes that an atomic on `address` is queued.
    #[inline]
    pub fn mark_update(&mut self, address: u64, filter: Filter, host_visible: bool) {
        let index = self.entry(address / LINE_BYTES as u64, host_visible);
        self.entries[index].has_updates = true;
        self.updated.0 |= filter.0;
    }

    /// Writes one shard's share of the log to memory.
    pub fn commit(&self, memory: &Memory, shard: usize, shards: usize) {
        let mut target = Target { memory, last: None };
        for (index, (entry, data)) in self.entries.iter().zip(&self.data).enumerate() {
            if let (Some(ahead), Some(region)) = (self.entries.get(index + PREFETCH_DISTANCE), &target.last)
                && shard_of(ahead.line * LINE_BYTES as u64, ahead.host_visible, shards) == shard
            {
                let line = region.host_pointer(ahead.line * LINE_BYTES as u64);
                rows::prefetch(line.wrapping_add(ahead.dirty.trailing_zeros() as usize));
                rows::prefetch(line.wrapping_add(LINE_BYTES - 1).wrapping_sub(ahead.dirty.leading_zeros() as usize));
            }
            let address = entry.line * LINE_BYTES as u64;
            if shard_of(address, entry.host_visible, shards) != shard {
                continue;
            }
            for run in runs(entry.dirty) {
                let (at, bytes) = (address + run.start as u64, &bytemuck::bytes_of(data)[run]);
                if entry.host_visible {
                    memory.note_host_visible_store(at, bytes.len());
                }
                match (target.region(at, bytes.len()), bytes) {
                    (Some(region), _) if bytes.len() == LINE_BYTES => region.store(at, *data),
                    (Some(region), &[a, b, c, d]) => region.store(at, [a, b, c, d]),
                    (Some(region), _) => region.write(at, bytes),
                    // Two registered ranges may meet within a line.
                    (None, _) => (at..).zip(bytes).for_each(|(at, &byte)| {
                        target.region(at, 1).into_iter().for_each(|region| region.store(at, byte))
                    }),
                }
            }
        }
    }

    pub fn clear(&mut self) {
        self.entries.drain(..).for_each(|entry| self.table[entry.place as usize] = 0);
        (self.stored, self.updated) = Default::default();
    }

    /// The index of a line's entry, or else the place in the table where it would go.
    #[inline(always)]
    fn find(&self, line: u64) -> Result<usize, usize> {
        let mask = self.table.len().wrapping_sub(1);
        let mut place = (line.wrapping_mul(GOLDEN_RATIO) >> 40) as usize & mask;
        while let Some(index) = self.table.get(place).and_then(|&index| (index as usize).checked_sub(1)) {
            if self.entries[index].line == line {
                return Ok(index);
            }
            place = (place + 1) & mask;
        }
        Err(place)
    }

    #[inline(always)]
    fn entry(&mut self, line: u64, host_visible: bool) -> usize {
        if self.entries.last().is_some_and(|last| last.line == line) {
            return self.entries.len() - 1;
        }
        if self.entries.len() * 4 >= self.table.len() {
            self.grow();
        }
        self.find(line).unwrap_or_else(
            #[inline(always)]
            |place| {
                self.entries.push(Entry { line, dirty: 0, place: place as u32, has_updates: false, host_visible });
                self.table[place] = self.entries.len() as u32;
                if self.data.len() < self.entries.len() {
                    self.data.push(Row::default());
                }
                let next = self.data.as_ptr().wrapping_add(self.entries.len() + 1).cast::<u8>();
                rows::prefetch(next);
                rows::prefetch(next.wrapping_add(LINE_BYTES / 2));
                self.entries.len() - 1
            },
        )
    }

    #[cold]
    fn grow(&mut self) {
        self.table = vec![0; (self.table.len() * 2).max(FIRST_TABLE_SIZE)];
        for index in 0..self.entries.len() {
            if let Err(place) = self.find(self.entries[index].line) {
                (self.table[place], self.entries[index].place) = (index as u32 + 1, place as u32);
            }
        }
    }
}

/// Finds the memory behind addresses that were checked when they were queued.
pub struct Target<'m> {
    pub memory: &'m Memory,
    pub last: Option<Region<'m>>,
}

impl<'m> Target<'m> {
    /// `None` if the memory has been freed since.
    #[inline(always)]
    pub fn region(&mut self, address: u64, bytes: usize) -> Option<&Region<'m>> {
        if !self.last.is_some_and(|last| last.contains(address, bytes as u64)) {
            self.last = match self.memory.translate(address, bytes as u64) {
                Translation::Allocated(region) | Translation::Padding(region) => {
                    Some(region).filter(Region::is_writable)
                }
                Translation::Unmapped => None,
            };
        }
        self.last.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn own_loads_see_stores_that_memory_gets_only_at_the_commit() {
        let memory = Memory::new(1 << 30);
        let start = memory.allocate(1 << 16).unwrap();
        let (mut log, mut expected) = (StoreLog::default(), vec![0; 1 << 16]);
        for step in 0..500usize {
            let (offset, bytes) = (step * 7919 % 65000, vec![step as u8 | 1; step % 300 + 1]);
            log.write(start + offset as u64, &bytes, Filter::ALL, false);
            expected[offset..][..bytes.len()].copy_from_slice(&bytes);
        }
        let mut seen = vec![0; 1 << 16];
        memory.read(start, &mut seen).unwrap();
        assert!(seen.iter().all(|&byte| byte == 0));
        log.overlay(start, &mut seen);
        assert_eq!(seen, expected);

        (0..3).for_each(|shard| log.commit(&memory, shard, 3));
        log.clear();
        assert!(!log.has_stores(start, 1 << 16));
        memory.read(start, &mut seen).unwrap();
        assert_eq!(seen, expected);
    }
}
