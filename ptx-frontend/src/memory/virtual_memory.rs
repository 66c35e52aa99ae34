//! Virtual memory management: addresses and physical memory that a program obtains apart, and joins itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::allocator::Record;
use super::arena::shareable_memory;
use super::free_list::FreeList;
use super::space::{MAPPED_ZONE, State, zone_start};
use super::{Allocation, Kind, MAX_CAPACITY, Memory, MemoryError, PAGE_BYTES};

const START: u64 = zone_start(MAPPED_ZONE);
const NO_SUCH_MEMORY: MemoryError = MemoryError::Invalid("no such physical memory");

/// Names physical memory. Never zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PhysicalId(pub u64);

/// What a device may do with a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rights {
    /// Nothing, as after [`Memory::map`].
    None,
    /// Load.
    Read,
    /// Load and store.
    ReadWrite,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Physical {
    pub bytes: u64,
    device: usize,
    /// Handles and mappings. The memory goes with the last.
    references: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct VirtualLayout {
    free: FreeList,
    /// The end of each reservation, by its start.
    reservations: BTreeMap<u64, u64>,
    pub physical: BTreeMap<PhysicalId, Physical>,
    /// The memory behind each mapping, and the offset into it.
    pub mappings: BTreeMap<u64, (PhysicalId, u64)>,
    last_id: u64,
}

impl Default for VirtualLayout {
    fn default() -> Self {
        VirtualLayout {
            free: FreeList::of(START..START + MAX_CAPACITY),
            reservations: BTreeMap::new(),
            physical: BTreeMap::new(),
            mappings: BTreeMap::new(),
            last_id: 0,
        }
    }
}

impl State {
    fn release_physical(&mut self, id: PhysicalId) -> Result<(), MemoryError> {
        let physical = self.layout.virtual_memory.physical.get_mut(&id).ok_or(NO_SUCH_MEMORY)?;
        physical.references -= 1;
        if physical.references == 0 {
            self.layout.devices[physical.device].used -= physical.bytes;
            self.layout.virtual_memory.physical.remove(&id);
            self.physical_files.remove(&id);
        }
        Ok(())
    }

    /// The mappings that make up exactly `bytes` at `address`.
    fn whole_mappings(&self, address: u64, bytes: u64) -> Result<Vec<Record>, MemoryError> {
        let end = address.saturating_add(bytes);
        let records: Vec<Record> = self.layout.records.range(address..end).map(|(_, record)| *record).collect();
        let reached = records.iter().try_fold(address, |next, Record { allocation, .. }| {
            (allocation.start == next && allocation.kind == Kind::Mapped).then(|| allocation.end())
        });
        if bytes > 0 && reached == Some(end) { Ok(records) } else { Err(MemoryError::OutOfRange { address, bytes }) }
    }
}

fn check_whole_pages(bytes: u64, places: &[u64]) -> Result<(), MemoryError> {
    let whole =
        bytes > 0 && bytes <= MAX_CAPACITY && places.iter().chain([&bytes]).all(|n| n.is_multiple_of(PAGE_BYTES));
    if whole { Ok(()) } else { Err(MemoryError::Invalid("virtual memory comes in whole 2 MiB pages, 512 GiB at most")) }
}

impl Memory {
    /// Reserves addresses: at `hint` if those are free, else at a multiple of `alignment` (0 for the default).
    pub fn reserve(&self, bytes: u64, alignment: u64, hint: u64) -> Result<u64, MemoryError> {
        check_whole_pages(bytes, &[hint])?;
        if alignment != 0 && !alignment.is_power_of_two() {
            return Err(MemoryError::Invalid("an alignment is a power of two"));
        }
        let layout = &mut self.space.state.write().layout.virtual_memory;
        let start = if layout.free.take_exactly(hint..hint.saturating_add(bytes)) {
            hint
        } else {
            layout.free.take(bytes, alignment.max(PAGE_BYTES)).ok_or(MemoryError::OutOfMemory(bytes))?
        };
        layout.reservations.insert(start, start + bytes);
        Ok(start)
    }

    /// Ends a whole reservation, in which nothing is mapped.
    pub fn unreserve(&self, address: u64, bytes: u64) -> Result<(), MemoryError> {
        let layout = &mut self.space.state.write().layout;
        let end = address.saturating_add(bytes);
        if layout.virtual_memory.reservations.get(&address) != Some(&end) {
            return Err(MemoryError::NotAllocated(address));
        }
        if layout.last_overlapping(address..end).is_some() {
            return Err(MemoryError::InUse(address));
        }
        layout.virtual_memory.reservations.remove(&address);
        layout.virtual_memory.free.give_back(address..end);
        Ok(())
    }

    /// Takes physical memory from this device. It has no address until it is mapped.
    pub fn create_physical(&self, bytes: u64) -> Result<PhysicalId, MemoryError> {
        let state = &mut *self.space.state.write();
        if bytes > state.layout.devices[self.device].available() {
            return Err(MemoryError::OutOfMemory(bytes));
        }
        check_whole_pages(bytes, &[])?;
        let id = PhysicalId(state.layout.virtual_memory.last_id + 1);
        state.physical_files.insert(id, shareable_memory(bytes)?);
        state.layout.devices[self.device].used += bytes;
        state.layout.virtual_memory.last_id = id.0;
        state.layout.virtual_memory.physical.insert(id, Physical { bytes, device: self.device, references: 1 });
        Ok(id)
    }

    /// Another handle to the physical memory that is mapped at `address`.
    pub fn retain_physical(&self, address: u64) -> Result<PhysicalId, MemoryError> {
        let layout = &mut self.space.state.write().layout;
        let start = layout.find(address).ok_or(NO_SUCH_MEMORY)?.allocation.start;
        let &(id, _) = layout.virtual_memory.mappings.get(&start).ok_or(NO_SUCH_MEMORY)?;
        layout.virtual_memory.physical.get_mut(&id).ok_or(NO_SUCH_MEMORY)?.references += 1;
        Ok(id)
    }

    /// The device whose memory this is.
    pub fn physical_device(&self, id: PhysicalId) -> Result<usize, MemoryError> {
        Ok(self.space.state.read().layout.virtual_memory.physical.get(&id).ok_or(NO_SUCH_MEMORY)?.device)
    }

    /// Drops a handle. The memory lives on while it is mapped.
    pub fn release_physical(&self, id: PhysicalId) -> Result<(), MemoryError> {
        let state = &mut *self.space.state.write();
        let layout = &state.layout.virtual_memory;
        let mappings = layout.mappings.values().filter(|(mapped, _)| *mapped == id).count();
        layout.physical.get(&id).filter(|physical| physical.references > mappings).ok_or(NO_SUCH_MEMORY)?;
        state.release_physical(id)
    }

    /// Shows `bytes` of physical memory from `offset` on at reserved addresses. No device may use them yet.
    pub fn map(&self, address: u64, bytes: u64, id: PhysicalId, offset: u64) -> Result<(), MemoryError> {
        check_whole_pages(bytes, &[address, offset])?;
        let state = &mut *self.space.state.write();
        let (layout, end) = (&state.layout.virtual_memory, address.saturating_add(bytes));
        let reached = layout.reservations.iter().fold(
            address,
            |next, (&start, &end)| {
                if (start..end).contains(&next) { end } else { next }
            },
        );
        let physical = layout.physical.get(&id).ok_or(NO_SUCH_MEMORY)?;
        if reached < end || offset.saturating_add(bytes) > physical.bytes {
            return Err(MemoryError::OutOfRange { address, bytes });
        }
        if state.layout.last_overlapping(address..end).is_some() {
            return Err(MemoryError::InUse(address));
        }
        let allocation = Allocation { start: address, bytes, kind: Kind::Mapped, device: physical.device };
        self.space.backed_zone(state, MAPPED_ZONE, end - START)?;
        state.arenas[&MAPPED_ZONE].alias(address - START, bytes, &state.physical_files[&id], offset)?;
        state.layout.virtual_memory.physical.entry(id).and_modify(|physical| physical.references += 1);
        state.layout.virtual_memory.mappings.insert(address, (id, offset));
        self.space.publish(state, Record { allocation, timing_start: address, readers: 0, writers: 0 });
        Ok(())
    }

    /// Maps new memory at `address`, for this device to read and write.
    pub(super) fn map_fresh(&self, address: u64, bytes: u64) -> Result<(), MemoryError> {
        if self.reserve(bytes, 0, address)? != address {
            return Err(MemoryError::InUse(address));
        }
        let id = self.create_physical(bytes)?;
        self.map(address, bytes, id, 0)?;
        self.release_physical(id)?;
        self.set_rights(address, bytes, Rights::ReadWrite)
    }

    /// Removes the mappings that make up exactly `bytes` at `address`.
    pub fn unmap(&self, address: u64, bytes: u64) -> Result<(), MemoryError> {
        let state = &mut *self.space.state.write();
        let records = state.whole_mappings(address, bytes)?;
        let (_, zone) = self.space.zone_of(address).ok_or(MemoryError::NotAllocated(address))?;
        let offsets = address - START..address - START + bytes;
        zone.pages.set_attributes(offsets.clone(), None);
        zone.pages.set_large(offsets.clone(), false);
        state.arenas[&MAPPED_ZONE].clear(offsets.start, bytes);
        for record in records {
            state.layout.records.remove(&record.allocation.start);
            if let Some((id, _)) = state.layout.virtual_memory.mappings.remove(&record.allocation.start) {
                state.release_physical(id)?;
            }
        }
        Ok(())
    }

    /// Sets what this device may do with the mappings that make up exactly `bytes` at `address`.
    pub fn set_rights(&self, address: u64, bytes: u64, rights: Rights) -> Result<(), MemoryError> {
        let state = &mut *self.space.state.write();
        let with = |devices: u16, allowed: bool| devices & !(1 << self.device) | u16::from(allowed) << self.device;
        for record in state.whole_mappings(address, bytes)? {
            let readers = with(record.readers, rights != Rights::None);
            let writers = with(record.writers, rights == Rights::ReadWrite);
            self.space.publish(state, Record { readers, writers, ..record });
        }
        Ok(())
    }

    /// What this device may do at `address`.
    pub fn rights(&self, address: u64) -> Rights {
        match self.region(address) {
            Some(region) if region.is_writable() => Rights::ReadWrite,
            Some(_) => Rights::Read,
            None => Rights::None,
        }
    }
}
