//! Schedulers that stay with one warp for as long as it can issue.

use heddle_engine::{Policy, Result, register_policy};
use serde::{Deserialize, Serialize};

use super::{WarpId, WarpScheduler, WarpSet, Warps};

type GreedyThenOldest = Greedy<true>;
type GreedyThenYoungest = Greedy<false>;

#[derive(Serialize, Deserialize)]
struct Greedy<const OLDEST: bool> {
    /// The warp that issued last, if any has.
    current: WarpSet,
}

impl<const OLDEST: bool> Policy<dyn WarpScheduler> for Greedy<OLDEST> {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self { current: WarpSet::default() })
    }
}

impl<const OLDEST: bool> WarpScheduler for Greedy<OLDEST> {
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId> {
        let candidates = warps.ready.preferring(self.current);
        let warp = if OLDEST { warps.oldest(candidates) } else { warps.youngest(candidates) }?;
        self.current = WarpSet::from_iter([warp]);
        Some(warp)
    }
}

register_policy!(GreedyThenOldest as dyn WarpScheduler, "Stays with a warp until it stalls, then takes the oldest.");
register_policy!(
    GreedyThenYoungest as dyn WarpScheduler,
    "Stays with a warp until it stalls, then takes the youngest."
);
