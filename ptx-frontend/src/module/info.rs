//! The snapshot of a launch.

use std::sync::Arc;

use super::Kernel;
use crate::machine::WARP_SIZE;
use crate::texture::TextureBindings;

/// Sizes or coordinates along x, y and z.
pub type Dimensions = [u32; 3];

/// All that a launch is, as of the call that made it. Shared behind an `Arc`, it never changes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// What runs.
    #[doc(hidden)]
    pub kernel: Arc<Kernel>,
    /// The blocks of the grid.
    pub grid: Dimensions,
    /// The threads of a block.
    pub block: Dimensions,
    /// The blocks of a cluster, if the launch or the kernel asks for clusters. They divide the grid.
    pub cluster: Option<Dimensions>,
    /// Whether all blocks must be resident together, so that the grid can synchronise.
    pub cooperative: bool,
    /// The arguments, each at the alignment of its parameter.
    pub arguments: Vec<u8>,
    /// Dynamic shared memory for each block.
    pub dynamic_shared_bytes: u32,
    /// The stream, as its front end numbers it.
    pub stream: u64,
    /// The textures and surfaces that were bound.
    #[doc(hidden)]
    pub textures: TextureBindings,
    /// The stack that each thread has for recursion and `alloca`: `cudaLimitStackSize`.
    pub stack_bytes: u32,
    /// The size of the heap, should this launch be the first to call `malloc`: `cudaLimitMallocHeapSize`.
    pub heap_bytes: u64,
}

impl KernelInfo {
    /// An ordinary launch on stream 0, with CUDA's default limits.
    #[doc(hidden)]
    pub fn new(kernel: Arc<Kernel>, grid: Dimensions, block: Dimensions, arguments: Vec<u8>) -> Self {
        Self {
            cluster: kernel.directives().required_cluster,
            kernel,
            grid,
            block,
            cooperative: false,
            arguments,
            dynamic_shared_bytes: 0,
            stream: 0,
            textures: TextureBindings::default(),
            stack_bytes: 1024,
            heap_bytes: 8 << 20,
        }
    }

    /// The blocks in the grid.
    pub fn blocks(&self) -> u64 {
        volume(self.grid)
    }

    /// The threads in a block.
    pub fn threads_per_block(&self) -> u32 {
        volume(self.block).try_into().unwrap_or(u32::MAX)
    }

    /// The warps in a block.
    pub fn warps_per_block(&self) -> u32 {
        self.threads_per_block().div_ceil(WARP_SIZE as u32)
    }

    /// The shape of a cluster; without clusters, one block.
    pub fn cluster_size(&self) -> Dimensions {
        self.cluster.unwrap_or([1; 3])
    }

    /// The blocks in a cluster.
    pub fn blocks_per_cluster(&self) -> u32 {
        volume(self.cluster_size()).try_into().unwrap_or(u32::MAX)
    }

    /// `%ctaid` of the block that is dispatched `index`th. The blocks of a cluster are consecutive, by rank.
    pub fn block_coordinates(&self, index: u64) -> Dimensions {
        let Some(size) = self.cluster else { return coordinates(index, self.grid) };
        let cluster = coordinates(index / volume(size), std::array::from_fn(|axis| self.grid[axis] / size[axis]));
        let within = coordinates(index % volume(size), size);
        std::array::from_fn(|axis| cluster[axis] * size[axis] + within[axis])
    }

    /// `%tid` of a block's `index`th thread.
    pub fn thread_coordinates(&self, index: u32) -> Dimensions {
        coordinates(index.into(), self.block)
    }
}

fn volume(size: Dimensions) -> u64 {
    size.iter().fold(1, |product, &side| product.saturating_mul(side.into()))
}

fn coordinates(index: u64, [width, height, _]: Dimensions) -> Dimensions {
    let (width, height) = (u64::from(width.max(1)), u64::from(height.max(1)));
    let row = index / width;
    [(index % width) as u32, (row % height) as u32, (row / height) as u32]
}
