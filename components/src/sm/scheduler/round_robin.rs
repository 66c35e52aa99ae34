//! A scheduler that takes the ready warps in turn.

use heddle_engine::{Policy, Result, register_policy};
use serde::{Deserialize, Serialize};

use super::{WarpId, WarpScheduler, Warps};

#[derive(Serialize, Deserialize)]
struct RoundRobin {
    last: WarpId,
}

impl Policy<dyn WarpScheduler> for RoundRobin {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self { last: WarpId(63) })
    }
}

impl WarpScheduler for RoundRobin {
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId> {
        self.last = warps.ready.next_after(self.last)?;
        Some(self.last)
    }
}

register_policy!(RoundRobin as dyn WarpScheduler, "Takes the ready warps in turn.");
