//! The state that the warps of a block share.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::barrier::Barriers;
use super::ones;
use crate::Dimensions;
use crate::isa::Row;
use crate::machine::LaunchId;

/// One bit for each warp of a block, by its number in the block.
pub type WarpMask = u32;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub launch: LaunchId,
    /// Its place in the order of dispatch.
    pub index: u64,
    pub coordinates: Dimensions,
    /// Its rank in its cluster, and how many blocks that has.
    pub rank: u32,
    pub cluster_blocks: u32,
    /// The warps that are not retired. Without any, the slot is free.
    pub live: WarpMask,
    pub shared: Vec<Row>,
    /// The slot of each warp.
    pub slots: SmallVec<[u8; 32]>,
    /// The warps that wait for an `mbarrier` or for the cluster, and those that may go on but are not yet reported.
    pub remote_waiters: WarpMask,
    pub woken: WarpMask,
    /// The warps that have arrived at the cluster's barrier, and how often that has completed.
    pub cluster_arrivals: WarpMask,
    pub cluster_phase: u32,
    /// The streams that its threads have made.
    pub streams: u32,
    pub barriers: Barriers,
}

impl Block {
    #[inline]
    pub fn shared(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.shared)
    }

    pub fn shared_range(&mut self, offset: u32, bytes: usize) -> Option<&mut [u8]> {
        self.shared().get_mut(offset as usize..)?.get_mut(..bytes)
    }

    /// Lets the waiting warps look again at what they wait for.
    pub fn wake_remote_waiters(&mut self) {
        self.woken |= std::mem::take(&mut self.remote_waiters);
    }

    /// The slots of the warps woken since the last call.
    #[inline]
    pub fn take_woken(&mut self) -> u64 {
        ones(std::mem::take(&mut self.woken).into()).fold(0, |slots, warp| slots | 1 << self.slots[warp])
    }
}
