//! Finding, describing and choosing devices.

use super::attributes::{attribute, pci_bus};
use super::properties::{driver_properties, runtime_properties, uuid};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, In, Out, Text};
use crate::ffi::call::Call;
use crate::ffi::thread::with_thread;
use crate::ffi::version::runtime_version;

fn give_properties(call: &Call, properties: Array<u8>, device: i32, version: u32) -> Result {
    require(!properties.is_null())?;
    properties.write(&runtime_properties(&call.device(device)?.properties, call.ordinal(device)?, version))
}

/// The bus of `[domain:]bus:device[.function]`.
fn bus_of(id: &str) -> Option<usize> {
    usize::from_str_radix(id.rsplit(':').nth(1)?, 16).ok()
}

entry_points! {
    fn cudaGetDeviceCount | cuDeviceGetCount(call, count: Out<i32>) { count.set(call.devices.len() as i32) }
    fn cuDeviceGet(call, handle: Out<i32>, device: i32) { handle.with(|| call.ordinal(device).map(|_| device)) }
    fn cudaGetDevice(call, device: Out<i32>) { device.set(call.current_device() as i32) }
    fn cudaSetDevice | cudaGLSetGLDevice(call, device: i32) {
        let device = call.ordinal(device)?;
        call.use_primary(device).map(drop)
    }
    fn cudaInitDevice(call, device: i32, _device_flags: u32, _flags: u32) {
        let device = call.ordinal(device)?;
        call.activate_primary(device).map(drop)
    }
    // The devices are all alike.
    fn cudaChooseDevice(_call, device: Out<i32>, wanted: In<u8>) { device.with(|| wanted.get().map(|_| 0)) }
    fn cudaSetValidDevices(call, devices: Array<i32>, count: i32) {
        let devices = devices.read(count.try_into().map_err(|_| Code::InvalidValue)?)?;
        let devices = devices.into_iter().map(|device| call.ordinal(device)).collect::<Result<Vec<_>>>()?;
        with_thread(|thread| thread.device = devices.first().copied().unwrap_or_default());
        Ok(())
    }

    fn cudaDeviceGetAttribute | cuDeviceGetAttribute(call, value: Out<i32>, number: u32, device: i32) {
        value.set(attribute(&call.device(device)?.properties, call.ordinal(device)?, number).ok_or(Code::InvalidValue)?)
    }
    fn cudaGetDeviceProperties(call, properties: Array<u8>, device: i32) {
        // CUDA 12 renamed the call, and kept this name for the layout before its own.
        let version = if runtime_version() / 1000 == 12 { 11080 } else { runtime_version() };
        give_properties(call, properties, device, version)
    }
    fn cudaGetDeviceProperties_v2(call, properties: Array<u8>, device: i32) {
        give_properties(call, properties, device, 12000)
    }
    fn cuDeviceGetProperties(call, properties: Array<u8>, device: i32) {
        properties.write(&driver_properties(&call.device(device)?.properties, call.ordinal(device)?))
    }
    fn cuDeviceGetName(call, name: Array<u8>, room: i32, device: i32) {
        name.write_text(room.max(0) as usize, &call.device(device)?.properties.name).map(drop)
    }
    fn cuDeviceGetUuid | cuDeviceGetUuid_v2(call, id: Out<[u8; 16]>, device: i32) {
        id.set(uuid(call.ordinal(device)?))
    }
    fn cuDeviceTotalMem_v2(call, bytes: Out<u64>, device: i32) {
        bytes.set(call.device(device)?.properties.memory_bytes)
    }
    fn cuDeviceComputeCapability(call, major: Out<u32>, minor: Out<u32>, device: i32) {
        let capability = call.device(device)?.properties.compute_capability;
        major.set(capability.0).and(minor.set(capability.1))
    }
    fn cudaDeviceGetPCIBusId | cuDeviceGetPCIBusId(call, id: Array<u8>, room: i32, device: i32) {
        id.write_text(room.max(0) as usize, &format!("0000:{:02X}:00.0", pci_bus(call.ordinal(device)?))).map(drop)
    }
    fn cudaDeviceGetByPCIBusId | cuDeviceGetByPCIBusId(call, device: Out<i32>, id: Text) {
        let bus = bus_of(&id.get()?).ok_or(Code::InvalidValue)?;
        device.set((0..call.devices.len()).find(|&ordinal| pci_bus(ordinal) == bus).ok_or(Code::InvalidDevice)? as i32)
    }

    fn cudaDeviceCanAccessPeer | cuDeviceCanAccessPeer(call, can: Out<i32>, device: i32, peer: i32) {
        can.set((call.ordinal(device)? != call.ordinal(peer)?).into())
    }
    fn cudaDeviceGetP2PAttribute | cuDeviceGetP2PAttribute(call, value: Out<i32>, number: u32, device: i32, peer: i32) {
        Code::InvalidDevice.unless(call.ordinal(device)? != call.ordinal(peer)?)?;
        // The rank of the link, then: access, atomics, access to arrays, and only some atomics.
        value.set(*[0, 1, 1, 1, 0].get(number.wrapping_sub(1) as usize).ok_or(Code::InvalidValue)?)
    }
}
