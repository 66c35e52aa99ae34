//! Memory pools, and allocation in stream order.

use super::managed::MemoryLocation;
use crate::driver::StreamId;
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::Call;
use crate::memory::{Pool, PoolId, Usage};

/// A `cudaMemPoolProps`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct PoolProperties {
    allocation_type: u32,
    handle_types: u32,
    pub location: MemoryLocation,
    rest: [u64; 9],
}

/// A `cudaMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Access {
    pub location: MemoryLocation,
    pub flags: u32,
}

pub(super) const PINNED_TYPE: u32 = 1;
pub(super) const READ_WRITE: u32 = 3;

const RELEASE_THRESHOLD: u32 = 4;
const RESERVED: u32 = 5;
const RESERVED_HIGH: u32 = 6;
const USED: u32 = 7;
const USED_HIGH: u32 = 8;

impl PoolProperties {
    pub(super) fn of_device(device: usize) -> Self {
        Self { allocation_type: PINNED_TYPE, location: MemoryLocation::of_device(device), ..Self::default() }
    }
}

/// Setting a peak to zero starts it afresh.
pub(super) fn reset_peak(usage: &mut Usage, value: Word) -> Result {
    require(value.input::<u64>().get()? == 0).map(|()| usage.high = usage.current)
}

impl Call {
    fn choose_pool(&mut self, device: usize, pool: PoolId) -> Result {
        require(self.pools.get(pool)?.device == device).map(|()| self.devices[device].current_pool = pool)
    }

    /// Access goes by device, not by pool, so granting it is the same as enabling peer access.
    pub(super) fn grant(&mut self, owner: usize, accesses: &[Access]) -> Result {
        for access in accesses {
            let device = access.location.device(self)?;
            if device != owner && access.flags != 0 {
                self.devices[device].memory.set_peer_access(owner, true)?;
            }
        }
        Ok(())
    }
}

entry_points! {
    fn cudaMallocAsync/ptsz | cuMemAllocAsync/ptsz(call, address: Out<u64>, bytes: u64, stream: StreamId) {
        let stream = call.stream_outside_capture(stream)?;
        address.with(|| call.allocate_in_order(stream, None, bytes))
    }
    fn cudaMallocFromPoolAsync/ptsz | cuMemAllocFromPoolAsync/ptsz(
        call, address: Out<u64>, bytes: u64, pool: PoolId, stream: StreamId,
    ) {
        let stream = call.stream_outside_capture(stream)?;
        address.with(|| call.allocate_in_order(stream, Some(pool), bytes))
    }
    fn cudaFreeAsync/ptsz | cuMemFreeAsync/ptsz(call, address: Word, stream: StreamId) {
        let stream = call.stream_outside_capture(stream)?;
        if address.bits() == 0 { Ok(()) } else { call.free_in_order(stream, address.bits()) }
    }

    fn cudaMemPoolCreate | cuMemPoolCreate(call, pool: Out<PoolId>, properties: In<PoolProperties>) {
        let properties = properties.get()?;
        let device = properties.location.device(call)?;
        require(properties.allocation_type == PINNED_TYPE)?;
        pool.with(|| Ok(call.pools.insert(Pool::new(device))))
    }
    fn cudaMemPoolDestroy | cuMemPoolDestroy(call, pool: PoolId) { call.destroy_pool(pool) }
    fn cudaMemPoolTrimTo | cuMemPoolTrimTo(call, pool: PoolId, keep: u64) { call.trim_pool(pool, keep) }

    fn cudaDeviceGetDefaultMemPool | cuDeviceGetDefaultMemPool(call, pool: Out<PoolId>, device: i32) {
        pool.set(call.device(device)?.default_pool)
    }
    fn cudaDeviceGetMemPool | cuDeviceGetMemPool(call, pool: Out<PoolId>, device: i32) {
        pool.set(call.device(device)?.current_pool)
    }
    fn cudaDeviceSetMemPool | cuDeviceSetMemPool(call, device: i32, pool: PoolId) {
        let device = call.ordinal(device)?;
        call.choose_pool(device, pool)
    }
    fn cudaMemGetDefaultMemPool | cuMemGetDefaultMemPool(
        call, pool: Out<PoolId>, location: In<MemoryLocation>, kind: u32,
    ) {
        Code::NotSupported.unless(kind == PINNED_TYPE)?;
        pool.set(call.devices[location.get()?.device(call)?].default_pool)
    }
    fn cudaMemGetMemPool | cuMemGetMemPool(call, pool: Out<PoolId>, location: In<MemoryLocation>, kind: u32) {
        Code::NotSupported.unless(kind == PINNED_TYPE)?;
        pool.set(call.devices[location.get()?.device(call)?].current_pool)
    }
    fn cudaMemSetMemPool | cuMemSetMemPool(call, location: In<MemoryLocation>, kind: u32, pool: PoolId) {
        Code::NotSupported.unless(kind == PINNED_TYPE)?;
        let device = location.get()?.device(call)?;
        call.choose_pool(device, pool)
    }

    fn cudaMemPoolGetAttribute | cuMemPoolGetAttribute(call, pool: PoolId, attribute: u32, value: Word) {
        let pool = call.pools.get(pool)?;
        value.output().set(match attribute {
            1..RELEASE_THRESHOLD => return value.output().set(pool.reuse_policies[attribute as usize - 1]),
            RELEASE_THRESHOLD => pool.release_threshold,
            RESERVED => pool.reserved.current,
            RESERVED_HIGH => pool.reserved.high,
            USED => pool.used.current,
            USED_HIGH => pool.used.high,
            _ => return Err(Code::InvalidValue.into()),
        })
    }
    fn cudaMemPoolSetAttribute | cuMemPoolSetAttribute(call, pool: PoolId, attribute: u32, value: Word) {
        let pool = call.pools.get_mut(pool)?;
        match attribute {
            1..RELEASE_THRESHOLD => {
                value.input().get().map(|policy| pool.reuse_policies[attribute as usize - 1] = policy)
            }
            RELEASE_THRESHOLD => value.input().get().map(|bytes| pool.release_threshold = bytes),
            RESERVED_HIGH => reset_peak(&mut pool.reserved, value),
            USED_HIGH => reset_peak(&mut pool.used, value),
            _ => Err(Code::InvalidValue.into()),
        }
    }
    fn cudaMemPoolSetAccess | cuMemPoolSetAccess(call, pool: PoolId, accesses: Array<Access>, count: usize) {
        let (owner, accesses) = (call.pools.get(pool)?.device, accesses.read(count)?);
        call.grant(owner, &accesses)?;
        for access in accesses {
            let device = access.location.device(call)?;
            call.pools.get_mut(pool)?.access.insert(device, access.flags);
        }
        Ok(())
    }
    fn cudaMemPoolGetAccess | cuMemPoolGetAccess(call, flags: Out<u32>, pool: PoolId, location: In<MemoryLocation>) {
        let (pool, device) = (call.pools.get(pool)?, location.get()?.device(call)?);
        flags.set(if device == pool.device { READ_WRITE } else { pool.access.get(&device).copied().unwrap_or(0) })
    }
}
