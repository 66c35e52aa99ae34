//! `cudaDeviceProp`, whose layout changes with the runtime's version, and the driver's older `CUdevprop`.

use heddle_components::gpu::Properties;

#[allow(clippy::wildcard_imports, reason = "the layout names most attributes")]
use super::attributes::*;

/// The bytes of a structure, field by field.
struct Fields<'a> {
    bytes: Vec<u8>,
    device: &'a Properties,
    ordinal: usize,
    version: u32,
}

impl Fields<'_> {
    fn ints(&mut self, attributes: &[u32]) {
        for &number in attributes {
            self.bytes.extend(attribute(self.device, self.ordinal, number).unwrap_or_default().to_le_bytes());
        }
    }

    fn size(&mut self, value: u64) {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self.bytes.extend(value.to_le_bytes());
    }

    fn launch_bounds(&mut self) {
        self.ints(&[MAX_THREADS_PER_BLOCK, MAX_BLOCK_DIM_X, MAX_BLOCK_DIM_Y, MAX_BLOCK_DIM_Z]);
        self.ints(&[MAX_GRID_DIM_X, MAX_GRID_DIM_Y, MAX_GRID_DIM_Z]);
    }

    fn sizes(&mut self, attributes: &[u32]) {
        for &number in attributes {
            self.size(attribute(self.device, self.ordinal, number).unwrap_or_default() as u64);
        }
    }

    fn since(&mut self, version: u32, attributes: &[u32]) {
        self.ints(if self.version >= version { attributes } else { &[] });
    }

    fn dropped_in_13(&mut self, attributes: &[u32]) {
        self.ints(if self.version < 13000 { attributes } else { &[] });
    }

    /// Whether the structure goes on with the fields that this version added.
    fn has(&self, version: u32) -> Option<()> {
        (self.version >= version).then_some(())
    }
}

/// Identifies a simulated device. It is the same on every run.
pub(super) fn uuid(ordinal: usize) -> [u8; 16] {
    let mut uuid = *b"heddle-gpu\0\0\0\0\0\0";
    uuid[15] = ordinal as u8;
    uuid
}

/// A `cudaDeviceProp` as this version of the runtime lays it out.
pub(super) fn runtime_properties(device: &Properties, ordinal: usize, version: u32) -> Vec<u8> {
    const NAME_BYTES: usize = 256;
    const LUID_BYTES: usize = 12;
    let mut bytes: Vec<u8> = device.name.bytes().take(NAME_BYTES - 1).collect();
    bytes.resize(NAME_BYTES, 0);
    if version >= 10000 {
        bytes.extend(uuid(ordinal).into_iter().chain([0; LUID_BYTES]));
    }
    let mut fields = Fields { bytes, device, ordinal, version };
    fields.size(device.memory_bytes);
    if add_attributes(&mut fields).is_some() {
        // The rest is reserved, or tells of what is not simulated.
        fields.bytes.resize(if version >= 13000 { 1008 } else { 1032 }, 0);
    }
    fields.bytes
}

/// Adds the fields after `totalGlobalMem`. `None` says that the structure of an old version ended early.
fn add_attributes(fields: &mut Fields) -> Option<()> {
    fields.sizes(&[MAX_SHARED_MEMORY_PER_BLOCK]);
    fields.ints(&[MAX_REGISTERS_PER_BLOCK, WARP_SIZE]);
    fields.sizes(&[MAX_PITCH]);
    fields.launch_bounds();
    fields.dropped_in_13(&[CLOCK_RATE]);
    fields.sizes(&[TOTAL_CONSTANT_MEMORY]);
    fields.ints(&[COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR]);
    fields.sizes(&[TEXTURE_ALIGNMENT, TEXTURE_PITCH_ALIGNMENT]);
    fields.dropped_in_13(&[GPU_OVERLAP]);
    fields.ints(&[MULTIPROCESSOR_COUNT]);
    fields.dropped_in_13(&[KERNEL_EXEC_TIMEOUT]);
    fields.ints(&[INTEGRATED, CAN_MAP_HOST_MEMORY]);
    fields.dropped_in_13(&[COMPUTE_MODE]);
    fields.ints(&[MAX_TEXTURE1D_WIDTH, MAX_TEXTURE1D_MIPMAPPED_WIDTH]);
    fields.dropped_in_13(&[MAX_TEXTURE1D_LINEAR_WIDTH]);
    fields.ints(&[
        MAX_TEXTURE2D_WIDTH,
        MAX_TEXTURE2D_HEIGHT,
        MAX_TEXTURE2D_MIPMAPPED_WIDTH,
        MAX_TEXTURE2D_MIPMAPPED_HEIGHT,
        MAX_TEXTURE2D_LINEAR_WIDTH,
        MAX_TEXTURE2D_LINEAR_HEIGHT,
        MAX_TEXTURE2D_LINEAR_PITCH,
        MAX_TEXTURE2D_GATHER_WIDTH,
        MAX_TEXTURE2D_GATHER_HEIGHT,
        MAX_TEXTURE3D_WIDTH,
        MAX_TEXTURE3D_HEIGHT,
        MAX_TEXTURE3D_DEPTH,
    ]);
    fields.since(5050, &[MAX_TEXTURE3D_WIDTH_ALTERNATE, MAX_TEXTURE3D_HEIGHT_ALTERNATE, MAX_TEXTURE3D_DEPTH_ALTERNATE]);
    fields.ints(&[
        MAX_TEXTURECUBEMAP_WIDTH,
        MAX_TEXTURE1D_LAYERED_WIDTH,
        MAX_TEXTURE1D_LAYERED_LAYERS,
        MAX_TEXTURE2D_LAYERED_WIDTH,
        MAX_TEXTURE2D_LAYERED_HEIGHT,
        MAX_TEXTURE2D_LAYERED_LAYERS,
        MAX_TEXTURECUBEMAP_LAYERED_WIDTH,
        MAX_TEXTURECUBEMAP_LAYERED_LAYERS,
        MAX_SURFACE1D_WIDTH,
        MAX_SURFACE2D_WIDTH,
        MAX_SURFACE2D_HEIGHT,
        MAX_SURFACE3D_WIDTH,
        MAX_SURFACE3D_HEIGHT,
        MAX_SURFACE3D_DEPTH,
        MAX_SURFACE1D_LAYERED_WIDTH,
        MAX_SURFACE1D_LAYERED_LAYERS,
        MAX_SURFACE2D_LAYERED_WIDTH,
        MAX_SURFACE2D_LAYERED_HEIGHT,
        MAX_SURFACE2D_LAYERED_LAYERS,
        MAX_SURFACECUBEMAP_WIDTH,
        MAX_SURFACECUBEMAP_LAYERED_WIDTH,
        MAX_SURFACECUBEMAP_LAYERED_LAYERS,
    ]);
    fields.sizes(&[SURFACE_ALIGNMENT]);
    fields.ints(&[
        CONCURRENT_KERNELS,
        ECC_ENABLED,
        PCI_BUS_ID,
        PCI_DEVICE_ID,
        PCI_DOMAIN_ID,
        TCC_DRIVER,
        ASYNC_ENGINE_COUNT,
        UNIFIED_ADDRESSING,
    ]);
    fields.dropped_in_13(&[MEMORY_CLOCK_RATE]);
    fields.ints(&[GLOBAL_MEMORY_BUS_WIDTH, L2_CACHE_SIZE]);
    fields.since(11000, &[MAX_PERSISTING_L2_CACHE_SIZE]);
    fields.ints(&[MAX_THREADS_PER_MULTIPROCESSOR]);
    fields.has(5050)?;
    fields.ints(&[STREAM_PRIORITIES_SUPPORTED]);
    fields.has(6000)?;
    fields.ints(&[GLOBAL_L1_CACHE_SUPPORTED, LOCAL_L1_CACHE_SUPPORTED]);
    fields.sizes(&[MAX_SHARED_MEMORY_PER_MULTIPROCESSOR]);
    fields.ints(&[MAX_REGISTERS_PER_MULTIPROCESSOR, MANAGED_MEMORY, MULTI_GPU_BOARD, MULTI_GPU_BOARD_GROUP_ID]);
    fields.has(8000)?;
    fields.ints(&[HOST_NATIVE_ATOMIC_SUPPORTED]);
    fields.dropped_in_13(&[SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO]);
    fields.ints(&[PAGEABLE_MEMORY_ACCESS, CONCURRENT_MANAGED_ACCESS]);
    fields.has(9000)?;
    fields.ints(&[COMPUTE_PREEMPTION_SUPPORTED, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, COOPERATIVE_LAUNCH]);
    fields.dropped_in_13(&[COOPERATIVE_MULTI_DEVICE_LAUNCH]);
    fields.sizes(&[MAX_SHARED_MEMORY_PER_BLOCK_OPTIN]);
    fields.has(9020)?;
    fields.ints(&[PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES, DIRECT_MANAGED_MEM_ACCESS_FROM_HOST]);
    fields.has(11000)?;
    fields.ints(&[MAX_BLOCKS_PER_MULTIPROCESSOR, MAX_ACCESS_POLICY_WINDOW_SIZE]);
    fields.sizes(&[RESERVED_SHARED_MEMORY_PER_BLOCK]);
    fields.has(12000)?;
    fields.ints(&[
        HOST_REGISTER_SUPPORTED,
        SPARSE_CUDA_ARRAY_SUPPORTED,
        READ_ONLY_HOST_REGISTER_SUPPORTED,
        TIMELINE_SEMAPHORE_INTEROP_SUPPORTED,
        MEMORY_POOLS_SUPPORTED,
        GPU_DIRECT_RDMA_SUPPORTED,
        GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS,
        GPU_DIRECT_RDMA_WRITES_ORDERING,
        MEMPOOL_SUPPORTED_HANDLE_TYPES,
        DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED,
        IPC_EVENT_SUPPORTED,
        CLUSTER_LAUNCH,
        UNIFIED_FUNCTION_POINTERS,
    ]);
    Some(())
}

/// A `CUdevprop`.
pub(super) fn driver_properties(device: &Properties, ordinal: usize) -> Vec<u8> {
    let mut fields = Fields { bytes: Vec::new(), device, ordinal, version: 0 };
    fields.launch_bounds();
    fields.ints(&[
        MAX_SHARED_MEMORY_PER_BLOCK,
        TOTAL_CONSTANT_MEMORY,
        WARP_SIZE,
        MAX_PITCH,
        MAX_REGISTERS_PER_BLOCK,
        CLOCK_RATE,
        TEXTURE_ALIGNMENT,
    ]);
    fields.bytes
}
