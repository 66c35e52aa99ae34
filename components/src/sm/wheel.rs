//! Keeps warps until the cycle at which they can issue, so that the SM never looks at one that is stalled.

use heddle_engine::{Cycle, NEVER};
use serde::{Deserialize, Serialize};

use super::bits::ones;

const SPAN: u64 = 64;

/// A set of warps for each of the next cycles.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Wheel {
    occupied: u64,
    /// The warps that are due beyond the wheel's span, and the first cycle at which one is within it.
    distant: u64,
    review_at: Cycle,
    due: [[u64; 32]; 2],
    distant_cycles: [[Cycle; 32]; 2],
}

impl Wheel {
    pub fn new() -> Self {
        Self { occupied: 0, distant: 0, review_at: NEVER, due: [[0; 32]; 2], distant_cycles: [[0; 32]; 2] }
    }

    /// Keeps `warp` until `cycle`, which is after `now`.
    #[inline(always)]
    pub fn insert(&mut self, warp: usize, cycle: Cycle, now: Cycle) {
        if cycle - now < SPAN {
            self.due.as_flattened_mut()[(cycle % SPAN) as usize] |= 1 << warp;
            self.occupied |= 1 << (cycle % SPAN);
        } else {
            std::hint::cold_path();
            self.distant |= 1 << warp;
            self.distant_cycles.as_flattened_mut()[warp % 64] = cycle;
            self.review_at = self.review_at.min(cycle - SPAN / 2);
        }
    }

    /// Keeps `warps` until `cycle`, which is after `now`, or as near to it as the wheel reaches.
    pub fn insert_all(&mut self, warps: u64, cycle: Cycle, now: Cycle) {
        let place = cycle.min(now + SPAN - 1) % SPAN;
        self.due.as_flattened_mut()[place as usize] |= warps;
        self.occupied |= 1 << place;
    }

    /// The warps that are due at `now`. No cycle that [`Wheel::next`] gives may be left out.
    #[inline(always)]
    pub fn take(&mut self, now: Cycle) -> u64 {
        if now >= self.review_at {
            self.review(now);
        }
        self.occupied &= !(1 << (now % SPAN));
        std::mem::take(&mut self.due.as_flattened_mut()[(now % SPAN) as usize])
    }

    #[cold]
    fn review(&mut self, now: Cycle) {
        self.review_at = NEVER;
        for warp in ones(std::mem::take(&mut self.distant)) {
            self.insert(warp, self.distant_cycles.as_flattened()[warp], now);
        }
    }

    /// The first cycle after `now` at which there is something to take.
    #[inline(always)]
    pub fn next(&self, now: Cycle) -> Cycle {
        let ahead = self.occupied.rotate_right((now % SPAN) as u32).trailing_zeros();
        if self.occupied == 0 { self.review_at } else { self.review_at.min(now + u64::from(ahead)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_warp_comes_out_at_its_cycle() {
        let cycles = [101, 163, 164, 165, 5000, 130];
        let (mut wheel, mut now, mut taken) = (Wheel::new(), 100, [0; 6]);
        cycles.iter().enumerate().for_each(|(warp, &cycle)| wheel.insert(warp, cycle, now));
        while wheel.next(now) != NEVER {
            now = wheel.next(now);
            ones(wheel.take(now)).for_each(|warp| taken[warp] = now);
        }
        assert_eq!(taken, cycles);
    }
}
