//! The slot by which a sub-core picks the warp that issues.

mod greedy;
mod round_robin;
mod two_level;

use std::borrow::Cow;

use heddle_engine::{AnyPolicy, Cycle, SlotKind};
use serde::{Deserialize, Serialize};

use super::ages::{Ages, narrowed};
use super::bits::ones;

/// A warp's slot in its SM, below 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WarpId(pub u8);

impl WarpId {
    /// The slot, for indexing a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }
}

/// Some of an SM's warps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WarpSet(pub(super) u64);

impl WarpSet {
    /// Whether `warp` is in the set.
    #[inline]
    pub fn contains(self, warp: WarpId) -> bool {
        self.0 >> (warp.0 % 64) & 1 == 1
    }

    /// Adds `warp`.
    #[inline]
    pub fn insert(&mut self, warp: WarpId) {
        self.0 |= 1 << (warp.0 % 64);
    }

    /// Takes `warp` out.
    #[inline]
    pub fn remove(&mut self, warp: WarpId) {
        self.0 &= !(1 << (warp.0 % 64));
    }

    /// The warps that are in both sets.
    #[inline]
    pub fn and(self, other: WarpSet) -> WarpSet {
        WarpSet(self.0 & other.0)
    }

    /// The warps that are not in `other`.
    #[inline]
    pub fn without(self, other: WarpSet) -> WarpSet {
        WarpSet(self.0 & !other.0)
    }

    /// The warps that are also in `preferred`, or all of them if none is.
    #[inline]
    pub fn preferring(self, preferred: WarpSet) -> WarpSet {
        WarpSet(narrowed(self.0, preferred.0))
    }

    /// How many warps there are.
    #[inline]
    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether there is none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The warps, by slot.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = WarpId> {
        ones(self.0).map(|slot| WarpId(slot as u8))
    }

    /// The first warp after `warp`, going round.
    #[inline]
    pub fn next_after(self, warp: WarpId) -> Option<WarpId> {
        let start = u32::from(warp.0) + 1;
        (!self.is_empty()).then(|| WarpId(((self.0.rotate_right(start).trailing_zeros() + start) % 64) as u8))
    }
}

impl FromIterator<WarpId> for WarpSet {
    fn from_iter<I: IntoIterator<Item = WarpId>>(warps: I) -> Self {
        WarpSet(warps.into_iter().fold(0, |set, warp| set | 1 << (warp.0 % 64)))
    }
}

/// What a scheduler sees of its sub-core in one cycle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Warps<'a> {
    /// The cycle.
    pub now: Cycle,
    /// The warps that can issue: their operands are ready and their pipe is free. There is at least one.
    pub ready: WarpSet,
    /// The warps that wait for memory or at a barrier.
    pub waiting: WarpSet,
    /// All the sub-core's warps.
    pub resident: WarpSet,
    pub(super) arrivals: &'a [u32],
    pub(super) ages: Cow<'a, Ages>,
}

impl<'a> Warps<'a> {
    /// A view to test a scheduler with, in which every resident warp is ready. `arrivals` is by slot.
    pub fn new(ready: WarpSet, arrivals: &'a [u32]) -> Self {
        let mut ages = Ages::default();
        let mut order: Vec<_> = ready.iter().collect();
        order.sort_by_key(|warp| arrivals[warp.index()]);
        order.iter().zip(0..).for_each(|(warp, rank)| ages.insert(warp.index(), rank));
        Self { now: 0, ready, waiting: WarpSet::default(), resident: ready, arrivals, ages: Cow::Owned(ages) }
    }

    /// How many warps came to the SM before `warp`.
    #[inline]
    pub fn arrival(&self, warp: WarpId) -> u32 {
        self.arrivals[warp.index()]
    }

    /// The one of `warps` that came first.
    #[inline]
    pub fn oldest(&self, warps: WarpSet) -> Option<WarpId> {
        WarpSet(self.ages.oldest(warps.0)).iter().next()
    }

    /// The one of `warps` that came last.
    #[inline]
    pub fn youngest(&self, warps: WarpSet) -> Option<WarpId> {
        WarpSet(self.ages.youngest(warps.0)).iter().next()
    }
}

/// Picks the warp that a sub-core issues from. Each sub-core has its own.
pub trait WarpScheduler: AnyPolicy {
    /// One of `warps.ready`, which then issues; or `None`, to leave the cycle idle and be asked again in the next.
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId>;
}

impl SlotKind for dyn WarpScheduler {
    const NAME: &str = "warp scheduler";
    type Setup = ();
}

#[cfg(test)]
mod tests {
    use heddle_engine::Choice;

    use super::*;

    /// What the scheduler picks from each set in turn. Warps in higher slots are older.
    fn picks<const N: usize>(name: &str, sets: [u64; N]) -> [u8; N] {
        let arrivals: Vec<u32> = (0..64).rev().collect();
        let mut scheduler = Choice::<dyn WarpScheduler>::named(name).build(&()).unwrap();
        sets.map(|set| {
            let warps = Warps { ready: WarpSet(set), ..Warps::new(WarpSet(u64::MAX), &arrivals) };
            scheduler.pick(&warps).unwrap().0
        })
    }

    #[test]
    fn greedy_schedulers_stay_with_a_warp_until_it_stalls() {
        assert_eq!(picks("GreedyThenOldest", [0b0110, 0b1110, 0b1010]), [2, 2, 3]);
        assert_eq!(picks("GreedyThenYoungest", [0b1100, 0b1110, 0b1010]), [2, 2, 1]);
    }

    #[test]
    fn round_robin_takes_turns() {
        assert_eq!(picks("RoundRobin", [0b10110; 4]), [1, 2, 4, 1]);
    }

    #[test]
    fn two_level_keeps_to_its_active_warps() {
        assert_eq!(picks("TwoLevel", [0xff; 8]), [4, 5, 6, 7, 4, 5, 6, 7]);
        assert_eq!(picks("TwoLevel", [0xf0, 0x01]), [4, 0]);
    }
}
