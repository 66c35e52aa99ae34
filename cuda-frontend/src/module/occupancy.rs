//! The occupancy calls.

use heddle_ptx::machine::WARP_SIZE;

use super::launch::volume;
use super::{Attribute, FunctionId, Shape};
use crate::driver::State;
use crate::error::{Code, Result, require};

impl State {
    /// How many blocks of a function fit on one SM.
    pub(crate) fn blocks_per_sm(&self, id: FunctionId, threads: u32, dynamic_shared_bytes: u64) -> Result<u32> {
        let (function, device) = self.function_on_device(id)?;
        require(threads > 0)?;
        let allowed = function.max_dynamic_shared_bytes()?.max(function.default_dynamic_shared_bytes()?);
        if dynamic_shared_bytes > allowed.into() || threads > super::launch::MAX_BLOCK_THREADS {
            return Ok(0);
        }
        let needs = function.needs(&device.sm, threads, dynamic_shared_bytes)?;
        let mut sm = device.sm.clone();
        if let Some(percent) = self.preferred_carve_out(id)? {
            // A preference gives way to what one block needs.
            let wanted = (sm.shared_bytes * percent / 100).max(needs.shared_bytes + sm.reserved_shared_bytes);
            sm.shared_bytes = sm.carve_outs.iter().copied().find(|&size| size >= wanted).unwrap_or(sm.shared_bytes);
        }
        Ok(sm.occupancy(&needs).blocks_per_sm)
    }

    /// The largest block, up to `limit` threads, that gives the most resident threads, and the blocks that then fill
    /// the device.
    pub(crate) fn best_block_size(
        &self,
        function: FunctionId,
        limit: u32,
        dynamic_shared_bytes: impl Fn(u32) -> u64,
    ) -> Result<(u32, u32)> {
        let limit = self.function_attribute(function, Attribute::MAX_THREADS)?.cast_unsigned().min(limit);
        let (mut best_threads, mut best_blocks) = (0, 0);
        for warps in (1..=limit.div_ceil(WARP_SIZE as u32)).rev() {
            let threads = limit.min(warps * WARP_SIZE as u32);
            let blocks = self.blocks_per_sm(function, threads, dynamic_shared_bytes(threads))?;
            if threads * blocks > best_threads * best_blocks {
                (best_threads, best_blocks) = (threads, blocks);
            }
        }
        Ok((best_threads, best_blocks * self.function_on_device(function)?.1.sms))
    }

    /// The dynamic shared memory that each of `blocks` blocks on one SM can have. Like CUDA, this overlooks the reserve.
    pub(crate) fn available_shared_bytes(&self, id: FunctionId, blocks: u32, threads: u32) -> Result<u32> {
        require(blocks > 0 && blocks <= self.blocks_per_sm(id, threads, 0)?)?;
        let (function, device) = self.function_on_device(id)?;
        const GRANULE: u32 = 128;
        let share =
            (device.sm.shared_bytes / blocks / GRANULE * GRANULE).saturating_sub(function.resources()?.shared_bytes);
        Ok(share.min(function.max_dynamic_shared_bytes()?))
    }

    /// The most blocks that a cluster of a function can have.
    pub(crate) fn max_cluster_blocks(&self, function: FunctionId) -> Result<u32> {
        const PORTABLE: u32 = 8;
        let (function, device) = self.function_on_device(function)?;
        let allowed = if function.allows_large_clusters { u32::MAX } else { PORTABLE };
        Ok(device
            .max_cluster_blocks
            .min(allowed)
            .min(function.kernel.directives().max_cluster_rank.unwrap_or(u32::MAX)))
    }

    /// How many clusters of a launch can be resident together.
    pub(crate) fn resident_clusters(&self, id: FunctionId, shape: &Shape) -> Result<u32> {
        let (function, device) = self.function_on_device(id)?;
        let cluster = self.cluster_of(id, function, shape)?.ok_or(Code::InvalidClusterSize)?;
        let threads = u32::try_from(volume(shape.block)).map_err(|_| Code::InvalidValue)?;
        Ok(self.blocks_per_sm(id, threads, shape.shared_bytes)? * device.sms / volume(cluster) as u32)
    }
}
