//! Schedulers that stay with one warp for as long as it can issue.

use heddle_engine::{Policy, Result, register_policy};
use serde::{Deserialize, Serialize};

use super::{WarpId, WarpScheduler, Warps};

type GreedyThenOldest = Greedy<true>;
type GreedyThenYoungest = Greedy<false>;

#[derive(Serialize, Deserialize)]
struct Greedy<const OLDEST: bool> {
    current: Option<WarpId>,
}

impl<const OLDEST: bool> Policy<dyn WarpScheduler> for Greedy<OLDEST> {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self { current: None })
    }
}

impl<const OLDEST: bool> WarpScheduler for Greedy<OLDEST> {
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId> {
        if !self.current.is_some_and(|current| warps.ready.contains(current)) {
            self.current = if OLDEST { warps.oldest(warps.ready) } else { warps.youngest(warps.ready) };
        }
        self.current
    }
}

register_policy!(GreedyThenOldest as dyn WarpScheduler, "Stays with a warp until it stalls, then takes the oldest.");
register_policy!(
    GreedyThenYoungest as dyn WarpScheduler,
    "Stays with a warp until it stalls, then takes the youngest."
);
