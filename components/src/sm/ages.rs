//! The order in which an SM's warps arrived.

use serde::{Deserialize, Serialize};

/// Each resident warp's rank, from 0 for the oldest. Plane `n` is the set of warps whose rank lacks bit `n`, so the
/// oldest of any set is found in six steps with no branch.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Ages {
    planes: [u64; 6],
}

impl Ages {
    fn rank(&self, warp: usize) -> u32 {
        self.planes.iter().rev().fold(0, |rank, plane| rank << 1 | (!plane >> warp & 1) as u32)
    }

    pub fn insert(&mut self, warp: usize, rank: u32) {
        for (bit, plane) in self.planes.iter_mut().enumerate() {
            *plane = *plane & !(1 << warp) | u64::from(!rank >> bit & 1) << warp;
        }
    }

    /// Moves up each warp that is younger than `warp`.
    pub fn remove(&mut self, warp: usize) {
        self.move_up(warp, u64::MAX);
    }

    /// Makes `warp` the youngest of `block`, whose ranks are consecutive.
    #[inline(never)]
    pub fn demote(&mut self, warp: usize, block: u64) {
        let passed = self.move_up(warp, block);
        self.insert(warp, self.rank(warp) + passed.count_ones());
    }

    /// Moves up those of `warps` that are younger than `warp`, and returns them.
    fn move_up(&mut self, warp: usize, warps: u64) -> u64 {
        let (mut equal, mut younger) = (warps, 0);
        for plane in self.planes.iter().rev().map(|plane| !plane) {
            let own = (plane >> warp & 1).wrapping_neg();
            younger |= equal & plane & !own;
            equal &= !(plane ^ own);
        }
        let mut borrow = younger;
        for plane in &mut self.planes {
            *plane ^= borrow;
            borrow &= !*plane;
        }
        younger
    }

    /// The set that holds only the oldest of `warps`.
    #[inline(always)]
    pub fn oldest(&self, warps: u64) -> u64 {
        self.planes.iter().rev().fold(warps, |warps, &plane| narrowed(warps, plane))
    }

    #[inline(always)]
    pub fn youngest(&self, warps: u64) -> u64 {
        self.planes.iter().rev().fold(warps, |warps, plane| narrowed(warps, !plane))
    }
}

/// Those of `warps` that are `preferred`, or all if none is.
#[inline(always)]
pub(super) fn narrowed(warps: u64, preferred: u64) -> u64 {
    std::hint::select_unpredictable(warps & preferred == 0, warps, warps & preferred)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_demoted_warp_stays_ahead_of_later_blocks() {
        let mut ages = Ages::default();
        (0..8).for_each(|warp| ages.insert(warp, warp as u32));
        ages.demote(3, 0b0011_1100);
        assert_eq!(std::array::from_fn(|warp| ages.rank(warp)), [0, 1, 2, 5, 3, 4, 6, 7]);
    }

    #[test]
    fn ranks_close_up_when_a_warp_leaves() {
        let mut order: Vec<usize> = (0..64).map(|rank| rank * 37 % 64).collect();
        let mut ages = Ages::default();
        order.iter().zip(0..).for_each(|(&warp, rank)| ages.insert(warp, rank));
        while order.len() > 1 {
            ages.remove(order.remove(order.len() * 5 / 13));
            assert!(order.iter().zip(0..).all(|(&warp, rank)| ages.rank(warp) == rank));
            let all = order.iter().fold(0, |set, warp| set | 1 << warp);
            assert_eq!((ages.oldest(all), ages.youngest(all)), (1 << order[0], 1 << order[order.len() - 1]));
        }
    }
}
