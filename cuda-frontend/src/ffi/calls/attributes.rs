//! Device attributes, by the numbers that `CUdevice_attribute` and `cudaDeviceAttr` share.
//!
//! Counts, capacities and clocks come from the topology. The limits of textures and surfaces are an H100's.

use heddle_components::gpu::Properties;
use heddle_ptx::machine;

use crate::module::{self, DEFAULT_SHARED_BYTES, MAX_BLOCK, MAX_GRID};

/// Attributes up to this one that are not listed are features that the simulated GPU lacks.
const LAST_ATTRIBUTE: u32 = 147;

pub(super) fn pci_bus(ordinal: usize) -> usize {
    ordinal + 1
}

macro_rules! attributes {
    (|$device:ident, $ordinal:ident| $($number:literal $name:ident = $value:expr;)*) => {
        $(pub(super) const $name: u32 = $number;)*

        /// An attribute of the device with this ordinal. A value too large for C's `int` saturates.
        pub(super) fn attribute($device: &Properties, $ordinal: usize, attribute: u32) -> Option<i32> {
            match attribute {
                $($name => Some(saturate($value)),)*
                _ => (1..=LAST_ATTRIBUTE).contains(&attribute).then_some(0),
            }
        }
    };
}

fn saturate(value: impl TryInto<i32>) -> i32 {
    value.try_into().unwrap_or(i32::MAX)
}

attributes! { |device, ordinal|
    1 MAX_THREADS_PER_BLOCK = module::MAX_BLOCK_THREADS;
    2 MAX_BLOCK_DIM_X = MAX_BLOCK[0];
    3 MAX_BLOCK_DIM_Y = MAX_BLOCK[1];
    4 MAX_BLOCK_DIM_Z = MAX_BLOCK[2];
    5 MAX_GRID_DIM_X = MAX_GRID[0];
    6 MAX_GRID_DIM_Y = MAX_GRID[1];
    7 MAX_GRID_DIM_Z = MAX_GRID[2];
    8 MAX_SHARED_MEMORY_PER_BLOCK = DEFAULT_SHARED_BYTES.min(device.sm.max_block_shared_bytes());
    9 TOTAL_CONSTANT_MEMORY = 64 << 10;
    10 WARP_SIZE = machine::WARP_SIZE;
    11 MAX_PITCH = i32::MAX;
    12 MAX_REGISTERS_PER_BLOCK = device.sm.registers.min(64 << 10);
    13 CLOCK_RATE = device.core_hertz / 1000;
    14 TEXTURE_ALIGNMENT = 512;
    15 GPU_OVERLAP = 1;
    16 MULTIPROCESSOR_COUNT = device.sms;
    17 KERNEL_EXEC_TIMEOUT = 0;
    18 INTEGRATED = 0;
    19 CAN_MAP_HOST_MEMORY = 1;
    20 COMPUTE_MODE = 0;
    21 MAX_TEXTURE1D_WIDTH = 131_072;
    22 MAX_TEXTURE2D_WIDTH = 131_072;
    23 MAX_TEXTURE2D_HEIGHT = 65536;
    24 MAX_TEXTURE3D_WIDTH = 16384;
    25 MAX_TEXTURE3D_HEIGHT = 16384;
    26 MAX_TEXTURE3D_DEPTH = 16384;
    27 MAX_TEXTURE2D_LAYERED_WIDTH = 32768;
    28 MAX_TEXTURE2D_LAYERED_HEIGHT = 32768;
    29 MAX_TEXTURE2D_LAYERED_LAYERS = 2048;
    30 SURFACE_ALIGNMENT = 512;
    31 CONCURRENT_KERNELS = 1;
    32 ECC_ENABLED = 1;
    33 PCI_BUS_ID = pci_bus(ordinal);
    34 PCI_DEVICE_ID = 0;
    35 TCC_DRIVER = 0;
    36 MEMORY_CLOCK_RATE = device.memory_hertz / 1000;
    37 GLOBAL_MEMORY_BUS_WIDTH = device.memory_bus_bits;
    38 L2_CACHE_SIZE = device.l2_bytes;
    39 MAX_THREADS_PER_MULTIPROCESSOR = device.sm.warps as usize * machine::WARP_SIZE;
    40 ASYNC_ENGINE_COUNT = device.copy_engines;
    41 UNIFIED_ADDRESSING = 1;
    42 MAX_TEXTURE1D_LAYERED_WIDTH = 32768;
    43 MAX_TEXTURE1D_LAYERED_LAYERS = 2048;
    44 CAN_TEX2D_GATHER = 1;
    45 MAX_TEXTURE2D_GATHER_WIDTH = 32768;
    46 MAX_TEXTURE2D_GATHER_HEIGHT = 32768;
    47 MAX_TEXTURE3D_WIDTH_ALTERNATE = 8192;
    48 MAX_TEXTURE3D_HEIGHT_ALTERNATE = 8192;
    49 MAX_TEXTURE3D_DEPTH_ALTERNATE = 32768;
    50 PCI_DOMAIN_ID = 0;
    51 TEXTURE_PITCH_ALIGNMENT = 32;
    52 MAX_TEXTURECUBEMAP_WIDTH = 32768;
    53 MAX_TEXTURECUBEMAP_LAYERED_WIDTH = 32768;
    54 MAX_TEXTURECUBEMAP_LAYERED_LAYERS = 2046;
    55 MAX_SURFACE1D_WIDTH = 32768;
    56 MAX_SURFACE2D_WIDTH = 131_072;
    57 MAX_SURFACE2D_HEIGHT = 65536;
    58 MAX_SURFACE3D_WIDTH = 16384;
    59 MAX_SURFACE3D_HEIGHT = 16384;
    60 MAX_SURFACE3D_DEPTH = 16384;
    61 MAX_SURFACE1D_LAYERED_WIDTH = 32768;
    62 MAX_SURFACE1D_LAYERED_LAYERS = 2048;
    63 MAX_SURFACE2D_LAYERED_WIDTH = 32768;
    64 MAX_SURFACE2D_LAYERED_HEIGHT = 32768;
    65 MAX_SURFACE2D_LAYERED_LAYERS = 2048;
    66 MAX_SURFACECUBEMAP_WIDTH = 32768;
    67 MAX_SURFACECUBEMAP_LAYERED_WIDTH = 32768;
    68 MAX_SURFACECUBEMAP_LAYERED_LAYERS = 2046;
    69 MAX_TEXTURE1D_LINEAR_WIDTH = 1 << 28;
    70 MAX_TEXTURE2D_LINEAR_WIDTH = 131_072;
    71 MAX_TEXTURE2D_LINEAR_HEIGHT = 65000;
    72 MAX_TEXTURE2D_LINEAR_PITCH = 2_097_120;
    73 MAX_TEXTURE2D_MIPMAPPED_WIDTH = 32768;
    74 MAX_TEXTURE2D_MIPMAPPED_HEIGHT = 32768;
    75 COMPUTE_CAPABILITY_MAJOR = device.compute_capability.0;
    76 COMPUTE_CAPABILITY_MINOR = device.compute_capability.1;
    77 MAX_TEXTURE1D_MIPMAPPED_WIDTH = 32768;
    78 STREAM_PRIORITIES_SUPPORTED = 1;
    79 GLOBAL_L1_CACHE_SUPPORTED = 1;
    80 LOCAL_L1_CACHE_SUPPORTED = 1;
    81 MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = device.sm.shared_bytes;
    82 MAX_REGISTERS_PER_MULTIPROCESSOR = device.sm.registers;
    83 MANAGED_MEMORY = 1;
    84 MULTI_GPU_BOARD = 0;
    85 MULTI_GPU_BOARD_GROUP_ID = ordinal;
    86 HOST_NATIVE_ATOMIC_SUPPORTED = 0;
    87 SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO = 2;
    88 PAGEABLE_MEMORY_ACCESS = 0;
    89 CONCURRENT_MANAGED_ACCESS = 1;
    90 COMPUTE_PREEMPTION_SUPPORTED = 1;
    91 CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM = 1;
    95 COOPERATIVE_LAUNCH = 1;
    96 COOPERATIVE_MULTI_DEVICE_LAUNCH = 0;
    97 MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = device.sm.max_block_shared_bytes();
    99 HOST_REGISTER_SUPPORTED = 1;
    100 PAGEABLE_MEMORY_ACCESS_USES_HOST_PAGE_TABLES = 0;
    101 DIRECT_MANAGED_MEM_ACCESS_FROM_HOST = 0;
    102 VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED = 1;
    106 MAX_BLOCKS_PER_MULTIPROCESSOR = device.sm.blocks;
    108 MAX_PERSISTING_L2_CACHE_SIZE = device.l2_bytes / 8 * 5;
    109 MAX_ACCESS_POLICY_WINDOW_SIZE = 128 << 20;
    111 RESERVED_SHARED_MEMORY_PER_BLOCK = device.sm.reserved_shared_bytes;
    112 SPARSE_CUDA_ARRAY_SUPPORTED = 0;
    113 READ_ONLY_HOST_REGISTER_SUPPORTED = 1;
    114 TIMELINE_SEMAPHORE_INTEROP_SUPPORTED = 0;
    115 MEMORY_POOLS_SUPPORTED = 1;
    116 GPU_DIRECT_RDMA_SUPPORTED = 0;
    117 GPU_DIRECT_RDMA_FLUSH_WRITES_OPTIONS = 0;
    118 GPU_DIRECT_RDMA_WRITES_ORDERING = 0;
    119 MEMPOOL_SUPPORTED_HANDLE_TYPES = 0;
    120 CLUSTER_LAUNCH = device.max_cluster_blocks > 1;
    121 DEFERRED_MAPPING_CUDA_ARRAY_SUPPORTED = 0;
    122 CAN_USE_64_BIT_STREAM_MEM_OPS = 1;
    123 CAN_USE_STREAM_WAIT_VALUE_NOR = 1;
    125 IPC_EVENT_SUPPORTED = 0;
    126 MEM_SYNC_DOMAIN_COUNT = if device.compute_capability.0 >= 9 { 4 } else { 1 };
    127 TENSOR_MAP_ACCESS_SUPPORTED = device.compute_capability.0 >= 9;
    129 UNIFIED_FUNCTION_POINTERS = device.compute_capability.0 >= 9;
    131 NUMA_ID = -1;
}
