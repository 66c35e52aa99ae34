//! A warp scheduler: it issues from the ready warp that has issued least, so that a block's warps advance together
//! and reach their barriers at about the same time. Try it with `--set sm.scheduler=FairShare`.

use heddle_components::sm::{WarpId, WarpScheduler, Warps};
use heddle_engine::{Policy, Result, register_policy};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Account {
    /// Tells the warp in a slot from the one that was there before.
    arrival: u32,
    issued: u64,
}

#[derive(Serialize, Deserialize)]
struct FairShare {
    /// By warp slot.
    accounts: Vec<Account>,
}

register_policy!(FairShare as dyn WarpScheduler, "Takes the ready warp that has issued the fewest instructions.");

impl Policy<dyn WarpScheduler> for FairShare {
    type Parameters = ();

    fn build(_: (), _: &()) -> Result<Self> {
        Ok(Self { accounts: vec![Account::default(); 64] })
    }
}

impl WarpScheduler for FairShare {
    fn pick(&mut self, warps: &Warps<'_>) -> Option<WarpId> {
        let issued = |warp: WarpId| {
            let account = self.accounts[warp.index()];
            if account.arrival == warps.arrival(warp) { account.issued } else { 0 }
        };
        let warp = warps.ready.iter().min_by_key(|&warp| (issued(warp), warps.arrival(warp)))?;
        self.accounts[warp.index()] = Account { arrival: warps.arrival(warp), issued: issued(warp) + 1 };
        Some(warp)
    }
}
