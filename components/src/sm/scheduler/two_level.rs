//! A scheduler that takes turns among a few active warps, and swaps out those that wait for long.

use heddle_engine::{Policy, Result, parameters, register_policy};
use serde::{Deserialize, Serialize};

use super::{WarpId, WarpScheduler, WarpSet, Warps};

parameters! {
    struct TwoLevelParameters {
        /// The warps that take turns.
        active: usize = 4,
    }
}

#[derive(Serialize, Deserialize)]
struct TwoLevel {
    size: usize,
    active: WarpSet,
    last: WarpId,
}

impl Policy<dyn WarpScheduler> for TwoLevel {
    type Parameters = TwoLevelParameters;

    fn build(parameters: TwoLevelParameters, _: &()) -> Result<Self> {
        match parameters.active {
            0 => Err("`active` must not be 0".into()),
            size => Ok(Self { size, active: WarpSet::default(), last: WarpId(63) }),
        }
    }
}

impl WarpScheduler for TwoLevel {
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId> {
        self.active = self.active.and(warps.resident).without(warps.waiting);
        // Active warps that spin must not keep out the one that they wait for.
        if self.active.and(warps.ready).is_empty() && self.active.len() == self.size {
            self.active.remove(warps.youngest(self.active)?);
        }
        while self.active.len() < self.size
            && let Some(oldest) = warps.oldest(warps.ready.without(self.active))
        {
            self.active.insert(oldest);
        }
        self.last = self.active.and(warps.ready).next_after(self.last)?;
        Some(self.last)
    }
}

register_policy!(
    TwoLevel as dyn WarpScheduler,
    "Takes turns among a few warps, and swaps out those that wait for long."
);
