//! Virtual memory management.

use heddle_ptx::memory::{PAGE_BYTES, PhysicalId, Rights};

use super::managed::MemoryLocation;
use super::pools::{Access, PINNED_TYPE, READ_WRITE};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::Call;

/// A `CUmemAllocationProp`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct AllocationProperties {
    allocation_type: u32,
    handle_types: u32,
    location: MemoryLocation,
    rest: [u64; 2],
}

/// Each `CUmemAccess_flags`.
const RIGHTS: [(u32, Rights); 3] = [(0, Rights::None), (1, Rights::Read), (READ_WRITE, Rights::ReadWrite)];

impl AllocationProperties {
    fn device(&self, call: &Call) -> Result<usize> {
        require(self.allocation_type == PINNED_TYPE).and_then(|()| self.location.device(call))
    }
}

entry_points! {
    fn cuMemGetAllocationGranularity(call, bytes: Out<u64>, properties: In<AllocationProperties>, _which: u32) {
        bytes.with(|| properties.get()?.device(call).map(|_| PAGE_BYTES))
    }
    fn cuMemAddressReserve(call, address: Out<u64>, bytes: u64, alignment: u64, hint: Word, flags: u64) {
        require(flags == 0)?;
        address.with(|| Ok(call.address_space().reserve(bytes, alignment, hint.bits())?))
    }
    fn cuMemAddressFree(call, address: Word, bytes: u64) { Ok(call.address_space().unreserve(address.bits(), bytes)?) }

    fn cuMemCreate(call, handle: Out<u64>, bytes: u64, properties: In<AllocationProperties>, flags: u64) {
        require(flags == 0)?;
        handle.with(|| Ok(call.devices[properties.get()?.device(call)?].memory.create_physical(bytes)?.0))
    }
    fn cuMemRelease(call, handle: u64) { Ok(call.address_space().release_physical(PhysicalId(handle))?) }
    fn cuMemRetainAllocationHandle(call, handle: Out<u64>, address: Word) {
        handle.with(|| Ok(call.address_space().retain_physical(address.bits())?.0))
    }
    fn cuMemGetAllocationPropertiesFromHandle(call, properties: Out<AllocationProperties>, handle: u64) {
        let location = MemoryLocation::of_device(call.address_space().physical_device(PhysicalId(handle))?);
        properties.set(AllocationProperties { allocation_type: PINNED_TYPE, location, ..Default::default() })
    }

    fn cuMemMap(call, address: Word, bytes: u64, offset: u64, handle: u64, flags: u64) {
        require(flags == 0)?;
        Ok(call.address_space().map(address.bits(), bytes, PhysicalId(handle), offset)?)
    }
    fn cuMemUnmap(call, address: Word, bytes: u64) {
        call.drain_all()?;
        Ok(call.address_space().unmap(address.bits(), bytes)?)
    }
    fn cuMemSetAccess(call, address: Word, bytes: u64, accesses: Array<Access>, count: usize) {
        accesses.read(count)?.into_iter().try_for_each(|Access { location, flags }| {
            let (_, rights) = RIGHTS.into_iter().find(|&(known, _)| known == flags).ok_or(Code::InvalidValue)?;
            Ok(call.devices[location.device(call)?].memory.set_rights(address.bits(), bytes, rights)?)
        })
    }
    fn cuMemGetAccess(call, flags: Out<u64>, location: In<MemoryLocation>, address: Word) {
        require(call.address_space().allocation(address.bits()).is_some())?;
        let rights = call.devices[location.get()?.device(call)?].memory.rights(address.bits());
        flags.set(RIGHTS.into_iter().find(|&(_, known)| known == rights).map_or(0, |(flags, _)| flags.into()))
    }
}
