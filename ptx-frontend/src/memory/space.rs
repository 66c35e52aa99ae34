//! The zones of the address space, and translation through their page tables.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::sync::OnceLock;

use parking_lot::{Mutex, RwLock};

use super::allocator::Layout;
use super::arena::Arena;
use super::page_table::{Attributes, PageTable};
use super::{Kind, MAX_CAPACITY, MAX_DEVICES, MemoryError, PAGE_BYTES, PhysicalId, Region};

/// Each device has a zone of [`MAX_CAPACITY`] addresses, numbered as it is. These follow.
pub(super) const MAPPED_ZONE: usize = MAX_DEVICES;
pub(super) const HOST_ZONE: usize = MAX_DEVICES + 1;
/// Registered memory is wherever the program has it; its zone only lends it timing addresses.
pub(super) const REGISTERED_ZONE: usize = MAX_DEVICES + 2;

pub(super) const DEVICE_ADDRESSES: Range<u64> = zone_start(0)..zone_start(HOST_ZONE);

/// A zone's first timing address; for device memory, also its first address.
pub(super) const fn zone_start(zone: usize) -> u64 {
    0x4000_0000_0000 + zone as u64 * MAX_CAPACITY
}

/// What translation needs of a zone in use.
pub(super) struct Zone {
    /// The first address, as programs see it.
    pub start: u64,
    host: u64,
    timing: u64,
    pub pages: PageTable,
}

impl Zone {
    #[inline(always)]
    fn region(&self, offsets: Range<u64>, attributes: Attributes, device: Option<usize>) -> Option<Region<'_>> {
        let allows = |devices: u16| device.is_none_or(|device| devices >> device & 1 != 0);
        let Range { start, end } = offsets;
        let (kind, writable) = (attributes.kind, allows(attributes.writers));
        // SAFETY: the page table only ever holds offsets to which the zone's arena has grown, and the arena stays
        // readable and writable as long as the `Space` that owns it and `self`.
        allows(attributes.readers).then(|| unsafe {
            Region::new(self.start + start, end - start, self.host + start, self.timing + start, kind, writable)
        })
    }
}

/// What changes under the lock.
#[derive(Default)]
pub(super) struct State {
    pub layout: Layout,
    pub arenas: BTreeMap<usize, Arena>,
    pub physical_files: BTreeMap<PhysicalId, File>,
}

pub(super) struct Space {
    zones: [OnceLock<Zone>; HOST_ZONE + 1],
    pub state: RwLock<State>,
    pub host_visible_stores: Mutex<Option<Vec<(u64, u64)>>>,
}

impl Space {
    pub fn new() -> Self {
        Space { zones: Default::default(), state: RwLock::default(), host_visible_stores: Mutex::default() }
    }

    /// Zone `index`, with host memory behind its first `bytes`.
    pub fn backed_zone(&self, state: &mut State, index: usize, bytes: u64) -> Result<&Zone, MemoryError> {
        let arena = match state.arenas.entry(index) {
            std::collections::btree_map::Entry::Occupied(arena) => arena.into_mut(),
            std::collections::btree_map::Entry::Vacant(slot) => {
                slot.insert(if index == HOST_ZONE { Arena::claim_lowest()? } else { Arena::claim_highest()? })
            }
        };
        arena.grow_to(bytes.next_multiple_of(PAGE_BYTES))?;
        let (host, timing) = (arena.base(), zone_start(index));
        let start = if index == HOST_ZONE { host } else { timing };
        Ok(self.zones[index].get_or_init(|| Zone { start, host, timing, pages: PageTable::new() }))
    }

    /// The zone in use that spans `address`, and its number.
    #[inline(always)]
    pub fn zone_of(&self, address: u64) -> Option<(usize, &Zone)> {
        let index = if DEVICE_ADDRESSES.contains(&address) {
            ((address - zone_start(0)) / MAX_CAPACITY) as usize
        } else {
            HOST_ZONE
        };
        let zone = self.zones[index].get()?;
        (address.wrapping_sub(zone.start) < MAX_CAPACITY).then_some((index, zone))
    }

    /// The allocation at `address` as `device` may use it, or with no device as the copy engines may.
    #[inline(always)]
    pub fn allocated_region(&self, address: u64, device: Option<usize>) -> Option<Region<'_>> {
        let Some((_, zone)) = self.zone_of(address) else { return self.registered_region(address) };
        let offset = address - zone.start;
        let page = zone.pages.page(offset)?;
        zone.region(page.allocation(offset)?, page.attributes()?, device)
    }

    /// The whole mapped page at `address`.
    #[cold]
    pub fn page_region(&self, address: u64, device: Option<usize>) -> Option<Region<'_>> {
        let (_, zone) = self.zone_of(address)?;
        let offset = (address - zone.start) / PAGE_BYTES * PAGE_BYTES;
        zone.region(offset..offset + PAGE_BYTES, zone.pages.page(offset)?.attributes()?, device)
    }

    #[cold]
    fn registered_region(&self, address: u64) -> Option<Region<'_>> {
        let record = *self.state.read().layout.find(address)?;
        let (start, bytes, timing) = (record.allocation.start, record.allocation.bytes, record.timing_start);
        // SAFETY: the caller of `Memory::register` vouched for the range while kernels can use it.
        (record.allocation.kind == Kind::Registered)
            .then(|| unsafe { Region::new(start, bytes, start, timing, Kind::Registered, record.writers != 0) })
    }
}
