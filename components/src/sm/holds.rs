//! The queues that all sub-cores share, which stop the warps that want them while they are full.

use heddle_engine::{Cycle, NEVER};
use serde::{Deserialize, Serialize};

use super::pipes::{MAX_PIPES, Pipe};
use super::table::Table;

const QUEUES: [Pipe; 4] = [Pipe::Shared, Pipe::Global, Pipe::Texture, Pipe::Constant];

/// For each pipe, the warps whose next operation needs it.
pub(super) type Wanting = ByPipe<u64>;
pub(super) type ByPipe<T> = Table<T, { MAX_PIPES.next_power_of_two() }>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Holds {
    /// The latest of `until`.
    end: Cycle,
    /// For each pipe, the first cycle in which its queue has room.
    until: ByPipe<Cycle>,
}

impl Holds {
    /// Whether a queue is full at `now`, or was until then.
    #[inline]
    pub fn matter(&self, now: Cycle) -> bool {
        now <= self.end
    }

    #[inline]
    pub fn until(&self, pipe: usize) -> Cycle {
        self.until[pipe]
    }

    /// Makes `pipe` accept nothing before `cycle`, at least.
    #[inline]
    pub fn extend(&mut self, pipe: Pipe, cycle: Cycle) {
        self.until[pipe as usize] = self.until[pipe as usize].max(cycle);
        self.end = self.end.max(cycle);
    }

    /// Ends the hold on `pipe`, whatever was said before.
    pub fn release(&mut self, pipe: Pipe, now: Cycle) {
        self.until[pipe as usize] = now;
        self.end = QUEUES.iter().fold(0, |end, &pipe| end.max(self.until[pipe as usize]));
    }

    /// The warps that are stopped at `now`.
    #[inline(always)]
    pub fn stopped(&self, wanting: &Wanting, now: Cycle) -> u64 {
        let stopped = |pipe: usize| wanting[pipe] & u64::from(self.until[pipe] > now).wrapping_neg();
        QUEUES.iter().fold(0, |warps, &pipe| warps | stopped(pipe as usize))
    }

    /// When the first of `warps`, all of which are stopped, can go on.
    #[inline(always)]
    pub fn first_release(&self, wanting: &Wanting, warps: u64) -> Cycle {
        let release = |pipe: usize| self.until[pipe] | u64::from(wanting[pipe] & warps == 0).wrapping_neg();
        QUEUES.iter().fold(NEVER, |first, &pipe| first.min(release(pipe as usize)))
    }
}
