//! What CUDA reports of a device, and how many blocks fit on an SM.

use heddle_ptx::machine::WARP_SIZE;
use serde::{Deserialize, Serialize};

/// A GPU's data sheet. Counts and capacities are derived from its topology.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Properties {
    /// The product's name.
    pub name: String,
    /// The compute capability, as (major, minor).
    pub compute_capability: (u32, u32),
    /// The number of SMs.
    pub sms: u32,
    /// What one SM holds.
    pub sm: SmCapacity,
    /// The most blocks in a cluster; 1 if the GPU has no clusters.
    pub max_cluster_blocks: u32,
    /// The SMs' clock.
    pub core_hertz: u64,
    /// The DRAM's clock, as CUDA reports it.
    pub memory_hertz: u64,
    /// The width of all DRAM channels together.
    pub memory_bus_bits: u32,
    /// The device memory that a program can allocate.
    pub memory_bytes: u64,
    /// The peak bandwidth of all DRAM channels together.
    pub memory_bytes_per_second: f64,
    /// The capacity of the last cache level.
    pub l2_bytes: u64,
    /// The number of copies that can be under way at once.
    pub copy_engines: u32,
    /// Peak single-precision operations in a second.
    pub fp32_flops: f64,
    /// The same in double precision.
    pub fp64_flops: f64,
    /// The same for dense `f16` on the tensor cores.
    pub tensor_f16_flops: f64,
}

/// What one SM holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SmCapacity {
    /// Sub-cores, each with its own scheduler and its share of the warps and registers.
    pub sub_cores: u32,
    /// Resident warps.
    pub warps: u32,
    /// Resident blocks.
    pub blocks: u32,
    /// 32-bit registers, counting each lane's.
    pub registers: u32,
    /// The most shared memory that can be carved out of the L1.
    pub shared_bytes: u32,
    /// The shared memory that the driver keeps for each block.
    pub reserved_shared_bytes: u32,
    /// The sizes that the shared-memory carve-out can have, ascending.
    pub carve_outs: Vec<u32>,
}

/// What one block needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BlockNeeds {
    /// Threads.
    pub threads: u32,
    /// Registers of each thread.
    pub registers: u32,
    /// Static and dynamic shared memory, without the driver's reserve.
    pub shared_bytes: u32,
}

/// How many blocks of a kernel fit on an SM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// Zero if not even one does.
    pub blocks_per_sm: u32,
    /// What runs out first.
    pub limit: OccupancyLimit,
}

/// The resource that bounds occupancy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OccupancyLimit {
    /// Warp slots.
    #[default]
    Warps,
    /// Registers.
    Registers,
    /// Shared memory.
    SharedMemory,
    /// Block slots.
    Blocks,
}

/// A warp's registers are allocated in multiples of this.
const REGISTER_GRANULE: u32 = 256;
/// A block's shared memory is allocated in multiples of this.
const SHARED_GRANULE: u32 = 128;

impl BlockNeeds {
    /// A block of `threads`, each with `registers`.
    pub fn new(threads: u32, registers: u32, shared_bytes: u32) -> Self {
        Self { threads, registers, shared_bytes }
    }

    /// The warps of a block.
    pub fn warps(&self) -> u32 {
        self.threads.div_ceil(WARP_SIZE as u32).max(1)
    }

    /// The registers that each warp is allocated.
    pub(crate) fn warp_registers(&self) -> u32 {
        (self.registers.max(1) * WARP_SIZE as u32).next_multiple_of(REGISTER_GRANULE)
    }
}

impl SmCapacity {
    /// The most shared memory that one block can ask for.
    #[doc(hidden)]
    pub fn max_block_shared_bytes(&self) -> u32 {
        self.shared_bytes - self.reserved_shared_bytes
    }

    /// The shared memory that a block is allocated.
    pub(crate) fn shared_allocation(&self, needs: &BlockNeeds) -> u32 {
        let wanted = needs.shared_bytes.saturating_add(self.reserved_shared_bytes);
        wanted.checked_next_multiple_of(SHARED_GRANULE).unwrap_or(u32::MAX)
    }

    /// The most warps that the register files hold. No warp spans two sub-cores.
    #[doc(hidden)]
    pub fn warps_by_registers(&self, needs: &BlockNeeds) -> u32 {
        self.registers / self.sub_cores / needs.warp_registers() * self.sub_cores
    }

    /// The most registers that each thread of a block of `warps` can have.
    #[doc(hidden)]
    pub fn most_registers(&self, warps: u32) -> u32 {
        let each_warp = self.registers / self.sub_cores / warps.div_ceil(self.sub_cores);
        each_warp / REGISTER_GRANULE * REGISTER_GRANULE / WARP_SIZE as u32
    }

    /// How many such blocks fit on an SM.
    pub fn occupancy(&self, needs: &BlockNeeds) -> Occupancy {
        let by_shared = self.shared_bytes.checked_div(self.shared_allocation(needs)).unwrap_or(u32::MAX);
        let bounds = [
            (self.warps / needs.warps(), OccupancyLimit::Warps),
            (self.warps_by_registers(needs) / needs.warps(), OccupancyLimit::Registers),
            (by_shared, OccupancyLimit::SharedMemory),
            (self.blocks, OccupancyLimit::Blocks),
        ];
        let (blocks_per_sm, limit) = bounds.into_iter().min_by_key(|bound| bound.0).unwrap_or(bounds[0]);
        Occupancy { blocks_per_sm, limit }
    }

    /// The least carve-out that lets the kernel reach its occupancy.
    pub(crate) fn carve_out(&self, needs: &BlockNeeds) -> u32 {
        let wanted = self.occupancy(needs).blocks_per_sm * self.shared_allocation(needs);
        self.carve_outs.iter().copied().find(|&size| size >= wanted).unwrap_or(self.shared_bytes)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) fn h100_sm() -> SmCapacity {
        SmCapacity {
            sub_cores: 4,
            warps: 64,
            blocks: 32,
            registers: 65536,
            shared_bytes: 228 << 10,
            reserved_shared_bytes: 1024,
            carve_outs: [0, 8, 16, 32, 64, 100, 132, 164, 196, 228].map(|kib| kib << 10).into(),
        }
    }

    fn blocks(registers: u32, shared_bytes: u32) -> [u32; 8] {
        [1, 32, 65, 96, 192, 256, 640, 1024]
            .map(|threads| h100_sm().occupancy(&BlockNeeds { threads, registers, shared_bytes }).blocks_per_sm)
    }

    #[test]
    fn occupancy_is_what_an_h100_reports() {
        assert_eq!(blocks(8, 0), [32, 32, 21, 21, 10, 8, 3, 2]);
        assert_eq!(blocks(8, 6273), [31, 31, 21, 21, 10, 8, 3, 2]);
        assert_eq!(blocks(40, 0), [32, 32, 16, 16, 8, 6, 2, 1]);
        assert_eq!(blocks(72, 0), [28, 28, 9, 9, 4, 3, 1, 0]);
    }

    #[test]
    fn the_carve_out_is_the_least_that_keeps_occupancy() {
        let needs = BlockNeeds { threads: 256, registers: 64, shared_bytes: 8448 };
        assert_eq!(h100_sm().occupancy(&needs).limit, OccupancyLimit::Registers);
        assert_eq!(h100_sm().carve_out(&needs), 64 << 10);
    }
}
