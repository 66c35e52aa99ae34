//! Allocation, registration and peer access.
//!
//! As in CUDA, small allocations share pages and a large one has whole pages to itself.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::free_list::FreeList;
use super::page_table::Attributes;
use super::space::{HOST_ZONE, REGISTERED_ZONE, Space, State, zone_start};
use super::virtual_memory::VirtualLayout;
use super::{ALIGNMENT, Allocation, Kind, MAX_CAPACITY, Memory, MemoryError, PAGE_BYTES, UNUSED_ADDRESSES};

const LARGEST_SMALL: u64 = PAGE_BYTES / 2;
const ALL_DEVICES: u16 = u16::MAX;

/// An allocation, and the devices that may use it (a bit each).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    pub allocation: Allocation,
    pub timing_start: u64,
    pub readers: u16,
    pub writers: u16,
}

impl Record {
    fn is_small(&self) -> bool {
        self.allocation.bytes <= LARGEST_SMALL
    }
}

/// The offsets of one zone that are free.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Heap {
    pub capacity: u64,
    pub used: u64,
    pages: FreeList,
    /// The gaps in the pages that small allocations share.
    gaps: BTreeMap<Kind, FreeList>,
    /// The devices that may use this memory.
    users: u16,
}

impl Default for Heap {
    fn default() -> Self {
        Heap::new(MAX_CAPACITY, ALL_DEVICES)
    }
}

impl Heap {
    fn new(capacity: u64, users: u16) -> Self {
        // The first page is never handed out: see `with_lead`.
        Heap { capacity, used: 0, pages: FreeList::of(PAGE_BYTES..MAX_CAPACITY), gaps: BTreeMap::new(), users }
    }

    pub fn available(&self) -> u64 {
        self.capacity - self.used
    }

    fn take(&mut self, bytes: u64, alignment: u64, kind: Kind) -> Option<u64> {
        if bytes > LARGEST_SMALL {
            return self.take_pages(bytes.checked_next_multiple_of(PAGE_BYTES)?, alignment);
        }
        let bytes = bytes.next_multiple_of(ALIGNMENT);
        self.gaps.entry(kind).or_default().take(bytes, alignment).or_else(|| {
            let page = self.take_pages(PAGE_BYTES, alignment)?;
            self.gaps.entry(kind).or_default().give_back(page + bytes..page + PAGE_BYTES);
            Some(page)
        })
    }

    /// Takes the place that `take` once gave, if it is free.
    fn take_at(&mut self, start: u64, bytes: u64, kind: Kind) -> bool {
        let end = start.saturating_add(bytes).min(2 * MAX_CAPACITY);
        if bytes > LARGEST_SMALL {
            return start.is_multiple_of(PAGE_BYTES) && self.take_pages_at(start..end.next_multiple_of(PAGE_BYTES));
        }
        for page in (start / PAGE_BYTES * PAGE_BYTES..end).step_by(PAGE_BYTES as usize) {
            if self.take_pages_at(page..page + PAGE_BYTES) {
                self.gaps.entry(kind).or_default().give_back(page..page + PAGE_BYTES);
            }
        }
        start.is_multiple_of(ALIGNMENT)
            && self.gaps.entry(kind).or_default().take_exactly(start..end.next_multiple_of(ALIGNMENT))
    }

    fn take_pages_at(&mut self, pages: Range<u64>) -> bool {
        let bytes = pages.end - pages.start;
        let is_free = bytes <= self.available() && self.pages.take_exactly(pages);
        self.used += if is_free { bytes } else { 0 };
        is_free
    }

    fn take_pages(&mut self, bytes: u64, alignment: u64) -> Option<u64> {
        let start = if bytes <= self.available() { self.pages.take(bytes, alignment)? } else { return None };
        self.used += bytes;
        Some(start)
    }

    /// Frees an allocation, and returns the pages that this leaves empty.
    fn give_back(&mut self, start: u64, bytes: u64, kind: Kind) -> Vec<Range<u64>> {
        let touched = start / PAGE_BYTES * PAGE_BYTES..(start + bytes).next_multiple_of(PAGE_BYTES);
        let emptied = if bytes > LARGEST_SMALL {
            Vec::from([touched])
        } else {
            let gaps = self.gaps.entry(kind).or_default();
            gaps.give_back(start..start + bytes.next_multiple_of(ALIGNMENT));
            let pages = touched.step_by(PAGE_BYTES as usize).map(|page| page..page + PAGE_BYTES);
            pages.filter(|page| gaps.take_exactly(page.clone())).collect()
        };
        for pages in &emptied {
            self.used -= pages.end - pages.start;
            self.pages.give_back(pages.clone());
        }
        emptied
    }
}

/// Everything about an address space but its contents.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Layout {
    pub records: BTreeMap<u64, Record>,
    pub devices: Vec<Heap>,
    pub virtual_memory: VirtualLayout,
    /// How many records the host can see.
    pub host_visible: usize,
    /// How often a record has been added or removed.
    pub changes: u64,
    host: Heap,
    registered: Heap,
}

impl Layout {
    pub fn add_device(&mut self, capacity: u64) -> usize {
        self.devices.push(Heap::new(capacity.min(MAX_CAPACITY), 1 << self.devices.len()));
        self.devices.len() - 1
    }

    pub fn find(&self, address: u64) -> Option<&Record> {
        self.last_overlapping(address..address.checked_add(1)?)
    }

    pub fn last_overlapping(&self, range: Range<u64>) -> Option<&Record> {
        let (_, record) = self.records.range(..range.end).next_back()?;
        (record.allocation.end() > range.start).then_some(record)
    }

    fn heap(&mut self, zone: usize) -> &mut Heap {
        match zone {
            HOST_ZONE => &mut self.host,
            REGISTERED_ZONE => &mut self.registered,
            device => &mut self.devices[device],
        }
    }

    fn remove(&mut self, address: u64, is_expected: impl Fn(Kind) -> bool) -> Result<Record, MemoryError> {
        let record = self.records.get(&address).filter(|record| is_expected(record.allocation.kind));
        let record = *record.ok_or(MemoryError::NotAllocated(address))?;
        self.records.remove(&address);
        self.changes += 1;
        self.host_visible -= usize::from(record.allocation.kind.is_host_visible());
        Ok(record)
    }
}

/// Adds the page before a device's first one. On the hardware something is mapped there, and well-known programs read a
/// row before their first array.
fn with_lead(offsets: Range<u64>, kind: Kind) -> Range<u64> {
    if kind == Kind::Device && offsets.start / PAGE_BYTES == 1 { 0..offsets.end } else { offsets }
}

impl Space {
    /// Makes a record, new or changed, take effect. Its zone is backed already.
    pub(super) fn publish(&self, state: &mut State, record: Record) {
        let Allocation { start, bytes, kind, .. } = record.allocation;
        let is_new = state.layout.records.insert(start, record).is_none();
        state.layout.changes += u64::from(is_new);
        state.layout.host_visible += usize::from(is_new && kind.is_host_visible());
        let Some((index, zone)) = self.zone_of(start) else { return };
        let offsets = start - zone.start..start - zone.start + bytes;
        if record.is_small() {
            zone.pages.set_small(offsets.clone(), true);
        } else {
            zone.pages.set_large(offsets.clone(), true);
            state.arenas[&index].prefer_huge_pages(offsets.start, bytes.next_multiple_of(PAGE_BYTES));
        }
        let attributes = Attributes { kind, readers: record.readers, writers: record.writers };
        zone.pages.set_attributes(with_lead(offsets, kind), Some(attributes));
    }
}

impl Memory {
    /// Allocates device memory. Fresh pages read as zeros.
    pub fn allocate(&self, bytes: u64) -> Result<u64, MemoryError> {
        self.allocate_as(Kind::Device, bytes, ALIGNMENT)
    }

    /// Allocates device, pinned or managed memory at a multiple of `alignment`, a power of two.
    /// The host can dereference pinned and managed addresses as they are.
    pub fn allocate_as(&self, kind: Kind, bytes: u64, alignment: u64) -> Result<u64, MemoryError> {
        let index = match kind {
            _ if !alignment.is_power_of_two() => return Err(MemoryError::Invalid("an alignment is a power of two")),
            Kind::Device => self.device,
            Kind::Pinned | Kind::Managed => HOST_ZONE,
            Kind::Registered | Kind::Mapped => return Err(MemoryError::Invalid("such memory is not allocated")),
        };
        let bytes = bytes.max(1);
        let state = &mut *self.space.state.write();
        let offset = state.layout.heap(index).take(bytes, alignment, kind).ok_or(MemoryError::OutOfMemory(bytes))?;
        self.back(state, index, offset, bytes, kind)
    }

    /// Makes again an allocation of an earlier run, at the same address for programs and for timing. Device memory
    /// becomes this device's. Mapped memory comes back without its aliases, and registered memory can't come back.
    pub fn allocate_at(&self, address: u64, bytes: u64, kind: Kind) -> Result<(), MemoryError> {
        let index = match kind {
            Kind::Device => self.device,
            Kind::Pinned | Kind::Managed => HOST_ZONE,
            Kind::Mapped => return self.map_fresh(address, bytes),
            Kind::Registered => return Err(MemoryError::Invalid("registered memory is the host program's own")),
        };
        let state = &mut *self.space.state.write();
        let offset = address.wrapping_sub(self.space.backed_zone(state, index, 0)?.start);
        if offset >= MAX_CAPACITY || !state.layout.heap(index).take_at(offset, bytes.max(1), kind) {
            return Err(MemoryError::InUse(address));
        }
        self.back(state, index, offset, bytes.max(1), kind).map(drop)
    }

    /// Puts memory behind a place that was taken in zone `index`.
    fn back(&self, state: &mut State, index: usize, offset: u64, bytes: u64, kind: Kind) -> Result<u64, MemoryError> {
        let users = state.layout.heap(index).users;
        let zone = self.space.backed_zone(state, index, offset + bytes).inspect_err(|_| {
            state.layout.heap(index).give_back(offset, bytes, kind);
        })?;
        let allocation = Allocation { start: zone.start + offset, bytes, kind, device: self.device };
        let timing_start = zone_start(index) + offset;
        self.space.publish(state, Record { allocation, timing_start, readers: users, writers: users });
        Ok(allocation.start)
    }

    /// Frees the device, pinned or managed allocation that starts at `address`, whichever device made it.
    pub fn free(&self, address: u64) -> Result<Allocation, MemoryError> {
        let state = &mut *self.space.state.write();
        let (index, zone) = self.space.zone_of(address).ok_or(MemoryError::NotAllocated(address))?;
        let record = state.layout.remove(address, |kind| kind != Kind::Mapped)?;
        let Allocation { bytes, kind, .. } = record.allocation;
        let offset = address - zone.start;
        if record.is_small() {
            zone.pages.set_small(offset..offset + bytes, false);
        } else {
            zone.pages.set_large(offset..offset + bytes, false);
        }
        for pages in state.layout.heap(index).give_back(offset, bytes, kind) {
            let pages = with_lead(pages, kind);
            zone.pages.set_attributes(pages.clone(), None);
            state.arenas[&index].clear(pages.start, pages.end - pages.start);
        }
        Ok(record.allocation)
    }

    /// Lets every device use exactly `bytes` of the host's memory at `address`.
    ///
    /// # Safety
    /// The range must be readable, and writable unless `read_only`, until it is unregistered and no kernel or
    /// [`super::Region`] uses it.
    pub unsafe fn register(&self, address: u64, bytes: u64, read_only: bool) -> Result<(), MemoryError> {
        let end = address.checked_add(bytes).filter(|_| address != 0 && bytes != 0);
        let end = end.ok_or(MemoryError::Invalid("a registered range is neither null nor empty"))?;
        let state = &mut *self.space.state.write();
        let is_ours = (address < UNUSED_ADDRESSES.end && end > zone_start(0)) || self.space.zone_of(address).is_some();
        if is_ours || state.layout.last_overlapping(address..end).is_some() {
            return Err(MemoryError::InUse(address));
        }
        let offset = state.layout.registered.take(bytes, ALIGNMENT, Kind::Registered);
        let timing_start = zone_start(REGISTERED_ZONE) + offset.ok_or(MemoryError::OutOfMemory(bytes))?;
        let allocation = Allocation { start: address, bytes, kind: Kind::Registered, device: self.device };
        let writers = if read_only { 0 } else { ALL_DEVICES };
        self.space.publish(state, Record { allocation, timing_start, readers: ALL_DEVICES, writers });
        Ok(())
    }

    /// Ends the registration that starts at `address`.
    pub fn unregister(&self, address: u64) -> Result<(), MemoryError> {
        let layout = &mut self.space.state.write().layout;
        let record = layout.remove(address, |kind| kind == Kind::Registered)?;
        let offset = record.timing_start - zone_start(REGISTERED_ZONE);
        layout.registered.give_back(offset, record.allocation.bytes, Kind::Registered);
        Ok(())
    }

    /// Lets this device's kernels use the memory of device `peer`, or stops them. Returns the earlier setting.
    pub fn set_peer_access(&self, peer: usize, enabled: bool) -> Result<bool, MemoryError> {
        let state = &mut *self.space.state.write();
        let heap = state.layout.devices.get_mut(peer).filter(|_| peer != self.device);
        let heap = heap.ok_or(MemoryError::Invalid("a peer is another device"))?;
        let was_enabled = heap.users >> self.device & 1 != 0;
        heap.users = heap.users & !(1 << self.device) | u16::from(enabled) << self.device;
        let users = heap.users;
        let records: Vec<Record> =
            state.layout.records.range(zone_start(peer)..zone_start(peer + 1)).map(|(_, r)| *r).collect();
        for record in records {
            self.space.publish(state, Record { readers: users, writers: users, ..record });
        }
        Ok(was_enabled)
    }
}
