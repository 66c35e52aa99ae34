//! Hands out an SM's warp and block slots.

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The most warps, and the most blocks, that an SM can hold: a set of them is one word.
pub(crate) const MAX_SLOTS: u32 = 64;

/// The slots of one block's warps.
pub(crate) type WarpSlots = SmallVec<[u8; 32]>;

/// Which slots are free. Warp slot `n` belongs to sub-core `n % sub_cores`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Slots {
    free_warps: u64,
    free_blocks: u64,
    sub_cores: u32,
    /// Small blocks begin on different sub-cores, so that all get work.
    next_sub_core: u32,
}

impl Slots {
    pub fn new(warps: u32, blocks: u32, sub_cores: u32) -> Self {
        let first = |count: u32| u64::MAX >> (MAX_SLOTS - count);
        Self { free_warps: first(warps), free_blocks: first(blocks), sub_cores, next_sub_core: 0 }
    }

    /// The warp slots of a sub-core.
    pub fn of_sub_core(sub_core: u32, sub_cores: u32) -> u64 {
        (sub_core..MAX_SLOTS).step_by(sub_cores as usize).fold(0, |slots, slot| slots | 1 << slot)
    }

    /// A block slot and `warps` warp slots, dealt round the sub-cores. Placement has made sure that there is room.
    pub fn take(&mut self, warps: u32) -> (usize, WarpSlots) {
        let block = self.free_blocks.trailing_zeros() as usize;
        self.free_blocks &= self.free_blocks - 1;
        let first_sub_core = Self::of_sub_core(0, self.sub_cores);
        let take_warp = |_| {
            let preferred = self.free_warps & first_sub_core << self.next_sub_core;
            let slot = if preferred == 0 { self.free_warps } else { preferred }.trailing_zeros();
            self.free_warps &= !(1 << slot);
            self.next_sub_core = if self.next_sub_core + 1 == self.sub_cores { 0 } else { self.next_sub_core + 1 };
            slot as u8
        };
        (block, (0..warps).map(take_warp).collect())
    }

    /// Frees a block's slot and its set of warp slots.
    pub fn release(&mut self, block: usize, warps: u64) {
        self.free_blocks |= 1 << block;
        self.free_warps |= warps;
    }
}

/// The set of `slots`.
pub(crate) fn set_of(slots: &[u8]) -> u64 {
    slots.iter().fold(0, |set, slot| set | 1 << slot)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_warp_blocks_spread_over_the_sub_cores() {
        let mut slots = Slots::new(64, 32, 4);
        assert_eq!([(); 5].map(|()| slots.take(1).1[0] % 4), [0, 1, 2, 3, 0]);
    }

    #[test]
    fn every_slot_can_be_taken_and_freed() {
        let mut slots = Slots::new(7, 2, 3);
        let (block, warps) = slots.take(4);
        assert_eq!(set_of(&warps) | set_of(&slots.take(3).1), 0x7f);
        slots.release(block, set_of(&warps));
        assert_eq!(set_of(&slots.take(4).1), set_of(&warps));
    }
}
