//! The unified address space of one simulation, and each device's view of it.
//!
//! Device memory has fixed addresses that the host can't dereference. Pinned and managed memory lives at its own
//! address, in the lowest free slot of a fixed host range, so it too gets the same addresses on every run.
//! Simulated code reaches bytes only through a [`Region`], which the page table hands out for what was allocated.

mod allocator;
mod arena;
mod error;
mod free_list;
mod host_stores;
mod page_table;
mod region;
mod space;
#[cfg(test)]
mod tests;
mod touched;
mod transfer;
mod virtual_memory;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use error::MemoryError;
pub(crate) use free_list::FreeList;
pub use region::{Region, Translation};
use space::Space;
pub use virtual_memory::{PhysicalId, Rights};

/// The size of a page: what the hardware maps at a time, and the granularity of virtual memory management.
pub const PAGE_BYTES: u64 = 2 << 20;
/// The alignment of every allocation.
pub const ALIGNMENT: u64 = 512;
/// The most devices that one simulation can have.
pub const MAX_DEVICES: usize = 16;
/// The most memory that one device can have, and the most pinned and managed memory of a simulation.
pub const MAX_CAPACITY: u64 = 512 << 30;
/// Addresses that are never memory: for the windows of the generic address space, and for functions.
pub const UNUSED_ADDRESSES: Range<u64> = 0x5000_0000_0000..0x5400_0000_0000;

/// How a range of addresses came to be memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    /// A device's own memory.
    Device,
    /// Page-locked host memory.
    Pinned,
    /// Managed memory, which host and devices share.
    Managed,
    /// The host program's own memory, registered.
    Registered,
    /// Device memory mapped through virtual memory management.
    Mapped,
}

impl Kind {
    /// Whether the host program can read and write such memory directly.
    #[inline]
    pub fn is_host_visible(self) -> bool {
        matches!(self, Kind::Pinned | Kind::Managed | Kind::Registered)
    }
}

/// A live allocation, mapping or registration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Allocation {
    /// Its first address.
    pub start: u64,
    /// Its size as requested.
    pub bytes: u64,
    /// What it is.
    pub kind: Kind,
    /// The ordinal of the device that made it.
    pub device: usize,
}

impl Allocation {
    /// The address after its last byte.
    pub fn end(&self) -> u64 {
        self.start + self.bytes
    }
}

/// One device's view of the address space.
pub struct Memory {
    space: Arc<Space>,
    device: usize,
}

impl Memory {
    /// A new address space, as seen by its device 0, which has `capacity` bytes (at most [`MAX_CAPACITY`]).
    pub fn new(capacity: u64) -> Self {
        let space = Arc::new(Space::new());
        space.state.write().layout.add_device(capacity);
        Memory { space, device: 0 }
    }

    /// Adds a device to the same address space. It shares pinned, managed and registered memory with the others.
    pub fn add_device(&self, capacity: u64) -> Result<Memory, MemoryError> {
        let layout = &mut self.space.state.write().layout;
        if layout.devices.len() == MAX_DEVICES {
            return Err(MemoryError::TooManyDevices);
        }
        Ok(Memory { space: self.space.clone(), device: layout.add_device(capacity) })
    }

    /// This device's ordinal.
    pub fn device(&self) -> usize {
        self.device
    }

    /// This device's total memory in bytes.
    pub fn capacity(&self) -> u64 {
        self.space.state.read().layout.devices[self.device].capacity
    }

    /// The bytes of this device's memory that no page uses.
    pub fn available(&self) -> u64 {
        self.space.state.read().layout.devices[self.device].available()
    }

    /// The allocation of any device that holds `address`. `None` means ordinary host memory, or nothing.
    pub fn allocation(&self, address: u64) -> Option<Allocation> {
        self.space.state.read().layout.find(address).map(|record| record.allocation)
    }

    /// Every live allocation of the address space, in address order.
    pub fn allocations(&self) -> Vec<Allocation> {
        self.space.state.read().layout.records.values().map(|record| record.allocation).collect()
    }

    /// A count that grows whenever [`Self::allocations`] changes.
    pub fn allocation_changes(&self) -> u64 {
        self.space.state.read().layout.changes
    }

    /// Whether `address` lies where device memory goes, allocated or not. The host must never dereference it.
    pub fn is_device_address(address: u64) -> bool {
        space::DEVICE_ADDRESSES.contains(&address)
    }

    /// Whether any pinned, managed or registered memory exists.
    pub fn has_host_visible(&self) -> bool {
        self.space.state.read().layout.host_visible > 0
    }

    /// The allocation that holds `address`, if this device may read it. Takes no lock, but for registered memory.
    #[inline(always)]
    pub fn region(&self, address: u64) -> Option<Region<'_>> {
        self.space.allocated_region(address, Some(self.device))
    }

    /// Where a kernel's access of `bytes` at `address` lands. A store must also check [`Region::is_writable`].
    #[inline]
    pub fn translate(&self, address: u64, bytes: u64) -> Translation<'_> {
        match self.region(address) {
            Some(region) if region.contains(address, bytes) => Translation::Allocated(region),
            _ => match self.space.page_region(address, Some(self.device)) {
                Some(page) if page.contains(address, bytes) => Translation::Padding(page),
                _ => Translation::Unmapped,
            },
        }
    }
}

impl std::fmt::Debug for Memory {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Memory").field("device", &self.device).finish_non_exhaustive()
    }
}
