//! A published study: Rogers, O'Connor and Aamodt, "Cache-Conscious Wavefront Scheduling" (MICRO 2012).
//!
//! A warp that misses on a line which it brought into the L1 itself has lost locality to other warps. Its score
//! rises, which pushes the warps with the lowest scores out of a fixed budget; they may not load until the scores have
//! faded. Try it with `--set sm.extension=CacheConscious`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};

use heddle_components::memory::Request;
use heddle_components::sm::{SmExtension, SmShape, WarpId, WarpSet};
use heddle_engine::{Cycle, Policy, Result, ensure, parameters, register_policy};
use serde::{Deserialize, Serialize};

/// Each resident warp has this score at least, and adds as much to the budget.
const BASE_SCORE: u32 = 100;

parameters! {
    struct CacheConsciousParameters {
        /// The evicted lines that are remembered for each warp.
        victim_tags: usize [lines] = 64,
        /// A warp's score after it loses locality. At 400 it keeps three others from loading.
        lost_score: u32 = 600,
        /// How often the scores fade by an eighth.
        fade_interval: u64 [cycles] = 512,
    }
}

#[derive(Serialize, Deserialize)]
struct Warp {
    started: Cycle,
    score: u32,
    victims: VecDeque<u64>,
}

#[derive(Serialize, Deserialize)]
struct CacheConscious {
    parameters: CacheConsciousParameters,
    warps: BTreeMap<WarpId, Warp>,
    /// The warp that brought each line into the L1.
    owners: BTreeMap<u64, WarpId>,
    held: WarpSet,
    next_fade: Cycle,
}

register_policy!(
    CacheConscious as dyn SmExtension,
    "Holds warps back from loading while others lose lines that they reuse."
);

impl CacheConscious {
    fn throttle(&mut self) {
        let mut warps: Vec<_> = self.warps.iter().collect();
        warps.sort_by_key(|(_, warp)| (Reverse(warp.score), warp.started));
        let mut budget = BASE_SCORE * warps.len() as u32;
        self.held = WarpSet::default();
        for (&id, warp) in warps {
            if budget == 0 {
                self.held.insert(id);
            }
            budget = budget.saturating_sub(warp.score);
        }
    }
}

impl Policy<dyn SmExtension> for CacheConscious {
    type Parameters = CacheConsciousParameters;

    fn build(parameters: CacheConsciousParameters, _: &SmShape) -> Result<Self> {
        ensure!(parameters.fade_interval > 0, "`fade_interval` must be at least 1");
        Ok(Self { parameters, warps: BTreeMap::new(), owners: BTreeMap::new(), held: WarpSet::default(), next_fade: 0 })
    }
}

impl SmExtension for CacheConscious {
    fn started(&mut self, now: Cycle, warp: WarpId) {
        self.warps.insert(warp, Warp { started: now, score: BASE_SCORE, victims: VecDeque::new() });
        self.throttle();
    }

    fn finished(&mut self, _: Cycle, warp: WarpId) {
        self.warps.remove(&warp);
        self.throttle();
    }

    fn missed(&mut self, _: Cycle, request: &Request) {
        let id = WarpId(request.origin.warp);
        self.owners.insert(request.address, id);
        let Some(warp) = self.warps.get_mut(&id) else { return };
        if warp.score < self.parameters.lost_score && warp.victims.contains(&request.address) && !self.held.contains(id)
        {
            warp.score = self.parameters.lost_score;
            self.throttle();
        }
    }

    fn evicted(&mut self, _: Cycle, address: u64, _: &Request) {
        if let Some(warp) = self.owners.remove(&address).and_then(|owner| self.warps.get_mut(&owner)) {
            warp.victims.push_front(address);
            warp.victims.truncate(self.parameters.victim_tags);
        }
    }

    fn held_from_memory(&self) -> WarpSet {
        self.held
    }

    fn next_timer(&self) -> Cycle {
        self.next_fade
    }

    fn timer(&mut self, now: Cycle) {
        self.warps.values_mut().for_each(|warp| warp.score = (warp.score - warp.score / 8).max(BASE_SCORE));
        self.throttle();
        self.next_fade = now + self.parameters.fade_interval;
    }
}
