//! The attributes and the occupancy of kernels. Each call takes a `CUfunction`, a `CUkernel` or a host stub.

use std::ffi::c_char;

use super::launch_attributes::Config;
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, In, Out, Word};
use crate::ffi::call::Call;
use crate::ffi::version::runtime_version;
use crate::module::{Attribute, CachePreference, Function, FunctionId, ModuleId, Shape};

/// Gives the dynamic shared memory of a block of so many threads.
type SharedBytesOf = Option<extern "C" fn(u32) -> u64>;

/// The fields of `cudaFuncAttributes`: three sizes, then `int`s, each with the version of the runtime that added it.
const SIZE_FIELDS: [Attribute; 3] = [Attribute::SHARED_BYTES, Attribute::CONSTANT_BYTES, Attribute::LOCAL_BYTES];
const INT_FIELDS: [(Attribute, u32); 13] = [
    (Attribute::MAX_THREADS, 0),
    (Attribute::REGISTERS, 0),
    (Attribute::PTX_VERSION, 0),
    (Attribute::BINARY_VERSION, 0),
    (Attribute::CACHES_GLOBALS, 6000),
    (Attribute::MAX_DYNAMIC_SHARED_BYTES, 9000),
    (Attribute::CARVE_OUT, 9000),
    (Attribute::NEEDS_CLUSTER, 12000),
    (Attribute::CLUSTER_WIDTH, 12000),
    (Attribute::CLUSTER_HEIGHT, 12000),
    (Attribute::CLUSTER_DEPTH, 12000),
    (Attribute::CLUSTER_POLICY, 12000),
    (Attribute::ALLOWS_LARGE_CLUSTERS, 12000),
];

impl Call {
    fn described(&mut self, handle: Word) -> Result<&Function> {
        let function = self.function(handle.bits())?;
        self.modules.functions.get(function)
    }

    /// A kernel's function on a device: in the thread's context if that is there, else in the primary one.
    fn function_on(&mut self, kernel: Word, device: i32) -> Result<FunctionId> {
        let device = self.ordinal(device)?;
        let current = self.any_context().ok().filter(|_| self.current_device() == device);
        let context = current.map_or_else(|| self.activate_primary(device), Ok)?;
        self.function_in(kernel.bits(), context)
    }

    fn attributes_as_bytes(&self, function: FunctionId) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for field in SIZE_FIELDS {
            bytes.extend(i64::from(self.function_attribute(function, field)?).to_le_bytes());
        }
        for (field, _) in INT_FIELDS.into_iter().filter(|&(_, since)| runtime_version() >= since) {
            bytes.extend(self.function_attribute(function, field)?.to_le_bytes());
        }
        Ok(bytes)
    }

    fn prefer(&mut self, function: FunctionId, preference: CachePreference) -> Result {
        self.modules.functions.get_mut(function)?.cache_preference = preference.checked()?;
        Ok(())
    }

    fn count_clusters(&mut self, count: Out<u32>, function: Word, shape: &Shape) -> Result {
        let function = self.function(function.bits())?;
        count.set(self.resident_clusters(function, shape)?)
    }
}

entry_points! {
    fn cudaFuncGetAttributes(call, attributes: Array<u8>, function: Word) {
        let function = call.function(function.bits())?;
        attributes.write(&call.attributes_as_bytes(function)?)
    }
    fn cuFuncGetAttribute(call, value: Out<i32>, attribute: Attribute, function: Word) {
        let function = call.function(function.bits())?;
        value.set(call.function_attribute(function, attribute)?)
    }
    fn cudaFuncSetAttribute | cuFuncSetAttribute(call, function: Word, attribute: Attribute, value: i32) {
        let function = call.function(function.bits())?;
        call.set_function_attribute(function, attribute, value)
    }
    fn cuKernelGetAttribute(call, value: Out<i32>, attribute: Attribute, kernel: Word, device: i32) {
        let function = call.function_on(kernel, device)?;
        value.set(call.function_attribute(function, attribute)?)
    }
    fn cuKernelSetAttribute(call, attribute: Attribute, value: i32, kernel: Word, device: i32) {
        let function = call.function_on(kernel, device)?;
        call.set_function_attribute(function, attribute, value)
    }
    fn cudaKernelSetAttributeForDevice(call, kernel: Word, attribute: Attribute, value: i32, device: i32) {
        let function = call.function_on(kernel, device)?;
        call.set_function_attribute(function, attribute, value)
    }
    fn cudaFuncSetCacheConfig | cuFuncSetCacheConfig(call, function: Word, preference: CachePreference) {
        let function = call.function(function.bits())?;
        call.prefer(function, preference)
    }
    fn cuKernelSetCacheConfig(call, kernel: Word, preference: CachePreference, device: i32) {
        let function = call.function_on(kernel, device)?;
        call.prefer(function, preference)
    }
    // Banks have one width only.
    fn cudaFuncSetSharedMemConfig | cuFuncSetSharedMemConfig(call, function: Word, config: u32) {
        call.function(function.bits()).and(require(config <= 2))
    }

    fn cudaGetFuncBySymbol | cuKernelGetFunction(call, function: Out<FunctionId>, kernel: Word) {
        function.with(|| call.function(kernel.bits()))
    }
    fn cudaFuncGetName | cuFuncGetName(call, name: Out<*const c_char>, function: Word) {
        name.set(call.described(function)?.name.as_ptr())
    }
    fn cuFuncGetModule(call, module: Out<ModuleId>, function: Word) { module.set(call.described(function)?.module) }
    fn cudaFuncGetParamInfo | cuFuncGetParamInfo | cuKernelGetParamInfo(
        call, function: Word, index: usize, offset: Out<usize>, bytes: Out<usize>,
    ) {
        let parameter = *call.described(function)?.kernel.parameters().get(index).ok_or(Code::InvalidValue)?;
        bytes.offer(parameter.bytes);
        offset.set(parameter.offset)
    }
    fn cuFuncLoad(call, function: Word) { call.described(function).map(drop) }
    fn cuFuncIsLoaded(call, is_loaded: Out<u32>, function: Word) {
        is_loaded.with(|| call.described(function).map(|_| 1))
    }

    fn cudaOccupancyMaxActiveBlocksPerMultiprocessor | cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        | cuOccupancyMaxActiveBlocksPerMultiprocessor | cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
        call, blocks: Out<u32>, function: Word, threads: u32, shared_bytes: u64,
    ) {
        let function = call.function(function.bits())?;
        blocks.set(call.blocks_per_sm(function, threads, shared_bytes)?)
    }
    fn cudaOccupancyAvailableDynamicSMemPerBlock | cuOccupancyAvailableDynamicSMemPerBlock(
        call, bytes: Out<u64>, function: Word, blocks: u32, threads: u32,
    ) {
        let function = call.function(function.bits())?;
        bytes.set(call.available_shared_bytes(function, blocks, threads)?.into())
    }
    fn cuOccupancyMaxPotentialBlockSize | cuOccupancyMaxPotentialBlockSizeWithFlags(
        call, blocks: Out<u32>, threads: Out<u32>, function: Word, shared_bytes_of: SharedBytesOf, shared_bytes: u64,
        limit: u32,
    ) {
        let (function, limit) = (call.function(function.bits())?, if limit == 0 { u32::MAX } else { limit });
        let best =
            call.best_block_size(function, limit, |threads| shared_bytes_of.map_or(shared_bytes, |of| of(threads)))?;
        threads.set(best.0).and(blocks.set(best.1))
    }
    fn cudaOccupancyMaxPotentialClusterSize | cuOccupancyMaxPotentialClusterSize(
        call, blocks: Out<u32>, function: Word, _config: Word,
    ) {
        let function = call.function(function.bits())?;
        blocks.set(call.max_cluster_blocks(function)?)
    }
    fn cudaOccupancyMaxActiveClusters(call, clusters: Out<u32>, function: Word, config: In<Config<u64>>) {
        call.count_clusters(clusters, function, &config.get()?.shape()?)
    }
    fn cuOccupancyMaxActiveClusters(call, clusters: Out<u32>, function: Word, config: In<Config<u32>>) {
        call.count_clusters(clusters, function, &config.get()?.shape()?)
    }
}
