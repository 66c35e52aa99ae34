//! Allocating and freeing device, managed and pinned memory.

use heddle_ptx::memory::ALIGNMENT;

use super::copy_shapes::{Extent, PitchedPointer};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Out, Word};
use crate::ffi::call::Call;
use crate::ffi::status::Face;
use crate::memory::{Pointer, Source};

/// `cudaHostAllocMapped`, which is always in force.
const MAPPED: u32 = 2;

impl Call {
    /// The runtime answers a request for nothing with null, and the driver refuses it.
    fn give_memory(&mut self, address: Out<u64>, source: Source, bytes: u64) -> Result {
        let context = self.context_outside_capture()?;
        address.with(|| match (bytes, source) {
            (0, Source::Pinned { .. }) => Ok(0),
            (0, _) => require(self.face == Face::Runtime).map(|()| 0),
            _ => self.allocate(context, source, bytes),
        })
    }

    /// Allocates rows, and gives their pitch.
    fn give_rows(&mut self, address: Out<u64>, width: u64, rows: u64) -> Result<u64> {
        let pitch = width.checked_next_multiple_of(ALIGNMENT).ok_or(Code::OutOfMemory)?;
        self.give_memory(address, Source::Device, pitch.saturating_mul(rows))
            .map(|()| if rows == 0 { 0 } else { pitch })
    }

    fn take_back(&mut self, address: u64, expected: fn(Source) -> bool) -> Result {
        self.context_outside_capture()?;
        if address == 0 { Ok(()) } else { self.free(address, expected) }
    }
}

entry_points! {
    fn cudaMalloc | cuMemAlloc_v2(call, address: Out<u64>, bytes: u64) {
        call.give_memory(address, Source::Device, bytes)
    }
    fn cuMemAllocPitch_v2(call, address: Out<u64>, pitch: Out<u64>, width: u64, rows: u64, element_bytes: u32) {
        require(matches!(element_bytes, 4 | 8 | 16))?;
        pitch.with(|| call.give_rows(address, width, rows))
    }
    fn cudaMallocPitch(call, address: Out<u64>, pitch: Out<u64>, width: u64, rows: u64) {
        pitch.with(|| call.give_rows(address, width, rows))
    }
    fn cudaMalloc3D(call, volume: Out<PitchedPointer>, extent: Extent) {
        let [width, rows, slices] = extent.0;
        let pitch = call.give_rows(volume.cast(), width, rows.saturating_mul(slices))?;
        volume.set(PitchedPointer { pointer: volume.cast().get()?, pitch, width, rows })
    }
    fn cudaMallocManaged | cuMemAllocManaged(call, address: Out<u64>, bytes: u64, flags: u32) {
        const ATTACH_GLOBAL: u32 = 1;
        const ATTACH_HOST: u32 = 2;
        require(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        call.give_memory(address, Source::Managed, bytes)
    }
    fn cudaFree | cuMemFree_v2(call, address: Word) {
        call.take_back(address.bits(), |source| !matches!(source, Source::Pinned { .. } | Source::Registered { .. }))
    }
    fn cudaMemGetInfo | cuMemGetInfo_v2(call, available: Out<u64>, total: Out<u64>) {
        let context = call.context()?;
        let memory = &call.device_of(context)?.memory;
        available.offer(memory.available());
        total.offer(memory.capacity());
        Ok(())
    }

    fn cudaMallocHost | cuMemAllocHost_v2(call, address: Out<u64>, bytes: u64) {
        call.give_memory(address, Source::Pinned { flags: MAPPED }, bytes)
    }
    fn cudaHostAlloc | cuMemHostAlloc(call, address: Out<u64>, bytes: u64, flags: u32) {
        require(flags < 8)?;
        call.give_memory(address, Source::Pinned { flags: flags | MAPPED }, bytes)
    }
    fn cudaFreeHost | cuMemFreeHost(call, address: Word) {
        call.take_back(address.bits(), |source| matches!(source, Source::Pinned { .. }))
    }
    fn cudaHostRegister | cuMemHostRegister | cuMemHostRegister_v2(call, start: Pointer, bytes: u64, flags: u32) {
        let context = call.context_outside_capture()?;
        require(flags < 16)?;
        call.register(context, start, bytes, flags | MAPPED)
    }
    fn cudaHostUnregister | cuMemHostUnregister(call, start: Pointer) {
        call.context_outside_capture()?;
        require(!start.is_null())?;
        Code::HostMemoryNotRegistered.unless(call.address_space().allocation(start.address()).is_some())?;
        call.free(start.address(), |source| matches!(source, Source::Registered { .. }))
    }
    fn cudaHostGetDevicePointer | cuMemHostGetDevicePointer_v2(call, address: Out<u64>, host: Pointer, flags: u32) {
        call.context()?;
        require(
            flags == 0
                && call.address_space().allocation(host.address()).is_some_and(|known| known.kind.is_host_visible()),
        )?;
        address.set(host.address())
    }
    fn cudaHostGetFlags | cuMemHostGetFlags(call, given: Out<u32>, host: Pointer) {
        match call.owner(host.address()).map(|owner| owner.source) {
            Some(Source::Pinned { flags } | Source::Registered { flags }) => given.set(flags),
            _ => Err(Code::InvalidValue.into()),
        }
    }
}
