//! The policy that chooses a channel's next access.

use heddle_engine::{AnyPolicy, Policy, Result, SlotKind, parameters, register_policy};
use serde::{Deserialize, Serialize};

use super::device::{Access, Device};
use crate::memory::Origin;

/// A scheduler's view of the reads that wait, or during a drain the writes. Index 0 is the oldest.
pub struct Queue<'a> {
    pub(super) device: &'a Device,
    pub(super) accesses: &'a [Access],
    pub(super) origin: &'a dyn Fn(u8) -> Origin,
    pub(super) row_hits: u64,
    /// When the bus is next free.
    pub(super) earliest: u64,
}

impl Queue<'_> {
    /// How many accesses wait: at least one, at most 64.
    #[inline(always)]
    pub fn waiting(&self) -> usize {
        self.accesses.len()
    }

    /// A bit for each access whose row is open.
    #[inline(always)]
    pub fn row_hits(&self) -> u64 {
        self.row_hits
    }

    /// An access's bank, below 128.
    #[inline(always)]
    pub fn bank(&self, index: usize) -> u32 {
        self.accesses[index].bank.into()
    }

    /// How many cycles the bus would idle if this access were next.
    #[inline(always)]
    pub fn delay(&self, index: usize) -> u64 {
        self.device.plan(&self.accesses[index], self.earliest).column - self.earliest
    }

    /// How many cycles an access will have waited when the bus is next free.
    #[inline(always)]
    pub fn age(&self, index: usize) -> u64 {
        self.earliest.saturating_sub(self.accesses[index].arrival)
    }

    /// Whose an access is.
    pub fn origin(&self, index: usize) -> Origin {
        (self.origin)(self.accesses[index].ticket)
    }
}

/// Chooses a channel's next access.
pub trait DramScheduler: AnyPolicy {
    /// The index of the access to serve. If it can't start soon, the channel asks again later.
    fn pick(&mut self, queue: &Queue<'_>) -> usize;
}

impl SlotKind for dyn DramScheduler {
    const NAME: &str = "DRAM scheduler";
    type Setup = ();
}

#[derive(Serialize, Deserialize)]
struct Fcfs;

register_policy!(Fcfs as dyn DramScheduler, "First come, first served.");

impl Policy<dyn DramScheduler> for Fcfs {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self)
    }
}

impl DramScheduler for Fcfs {
    fn pick(&mut self, _: &Queue<'_>) -> usize {
        0
    }
}

parameters! {
    struct FrFcfs {
        /// An access that has waited this long goes first.
        starvation: u64 [cycles] = 4096,
    }
}

register_policy!(FrFcfs as dyn DramScheduler, "First ready: row hits, then the oldest access whose bank is ready.");

impl Policy<dyn DramScheduler> for FrFcfs {
    type Parameters = Self;

    fn build(parameters: Self, _: &()) -> Result<Self> {
        Ok(parameters)
    }
}

/// How many row misses the scheduler prepares banks for at once.
const LOOK_AHEAD: usize = 8;

/// The indices of the bits that are set, ascending.
fn indices(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}

impl DramScheduler for FrFcfs {
    fn pick(&mut self, queue: &Queue<'_>) -> usize {
        if queue.waiting() == 1 || queue.age(0) >= self.starvation {
            return 0;
        }
        let mut soonest = (u64::MAX, 0);
        let mut wanted_banks = 0_u128;
        for index in indices(queue.row_hits()) {
            soonest = soonest.min((queue.delay(index), index));
            if soonest.0 == 0 {
                return index;
            }
            wanted_banks |= 1 << queue.bank(index);
        }
        let misses = indices(!queue.row_hits() & (u64::MAX >> (64 - queue.waiting())));
        // Only the oldest access of a bank counts, and none closes a row that others still want.
        let is_first_of_bank = |&index: &usize| {
            let bank = 1 << queue.bank(index);
            let is_first = wanted_banks & bank == 0;
            wanted_banks |= bank;
            is_first
        };
        for index in misses.filter(is_first_of_bank).take(LOOK_AHEAD) {
            soonest = soonest.min((queue.delay(index), index));
            if soonest.0 == 0 {
                break;
            }
        }
        soonest.1
    }
}
