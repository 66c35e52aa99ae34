//! The functional mode: the same executor and commits as the timed one, in rounds, with no timing model.
//!
//! In a round, every resident block runs for a few turns; then the SMs' logs commit. Which blocks are resident follows
//! from the topology alone, so results don't depend on the number of threads.

use std::collections::BTreeMap;

use heddle_engine::Time;
use heddle_ptx::exec::{Committed, Core, Executor};
use heddle_ptx::isa::FloatEnvironment;
use heddle_ptx::machine::{Clock, LaunchId, Observer, Stop};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde::{Deserialize, Serialize};

use super::Properties;
use super::shared::Shared;
use super::warm_up::RecentLines;
use crate::dispatch::{GridShape, Placement};
use crate::sm::{Footprint, Slots, ones, set_of};

/// How often a warp may run in one round. A turn ends at a barrier or another ordered operation.
const TURNS: u64 = 32;
/// The most instructions in one turn.
const TURN_BUDGET: u32 = 512;
/// The core cycles that a turn stands for.
const TURN_CYCLES: u64 = 32;
/// The core cycles that a round stands for.
pub(super) const ROUND_CYCLES: u64 = TURNS * TURN_CYCLES;
/// A round of fewer warps than this is over before other threads would wake.
const WARPS_WORTH_THREADS: u32 = 128;
const STACK_BYTES: usize = 8 << 20;

/// Warp instructions and thread instructions.
type Executed = (u64, u64);

#[derive(Serialize, Deserialize)]
struct Block {
    launch: LaunchId,
    slot: usize,
    warps: u64,
    done: bool,
    executed: Executed,
}

#[derive(Serialize, Deserialize)]
struct Sm {
    slots: Slots,
    blocks: Vec<Block>,
    runnable: u64,
    /// Warps, and the nanosecond at which they wake.
    sleepers: Vec<(usize, u64)>,
    /// Blocks that have been placed here, but not started.
    arrivals: Vec<(LaunchId, u64)>,
    /// Present if the caches are to be warmed, and empty between rounds.
    #[serde(skip)]
    footprint: Option<Footprint>,
}

/// What a round came to.
pub(super) struct Round {
    pub committed: Committed,
    /// The launches whose last block ended.
    pub finished: Vec<LaunchId>,
    /// Nothing ran, and nothing ever will.
    pub is_stuck: bool,
}

/// The state of the functional mode.
#[derive(Serialize, Deserialize)]
pub(super) struct Functional {
    placement: Placement,
    sms: Vec<Sm>,
    next_sm: usize,
    executed: BTreeMap<LaunchId, Executed>,
    pub recent_lines: Option<RecentLines>,
}

impl Functional {
    pub fn new(properties: &Properties, recent_lines: Option<RecentLines>) -> Self {
        let capacity = &properties.sm;
        let sm = |_| Sm {
            slots: Slots::new(capacity.warps, capacity.blocks, capacity.sub_cores),
            blocks: Vec::new(),
            runnable: 0,
            sleepers: Vec::new(),
            arrivals: Vec::new(),
            footprint: None,
        };
        Self {
            placement: Placement::new(capacity.clone(), properties.sms as usize),
            sms: (0..properties.sms).map(sm).collect(),
            next_sm: 0,
            executed: BTreeMap::new(),
            recent_lines,
        }
    }

    pub fn placement(&self) -> &Placement {
        &self.placement
    }

    /// The warp and thread instructions of a launch, which is then forgotten.
    pub fn take_executed(&mut self, launch: LaunchId) -> (u64, u64) {
        self.executed.remove(&launch).unwrap_or_default()
    }

    pub fn start(&mut self, grid: GridShape) {
        if self.placement.grids().is_empty() {
            self.next_sm = 0;
        }
        self.placement.add(grid);
    }

    /// Runs the round that begins at `now`.
    pub fn round(&mut self, shared: &Shared, now: Time, core: heddle_engine::Clock, pool: &mut Pool) -> Round {
        let warps =
            self.place() + self.sms.iter().map(|sm| sm.runnable.count_ones() + sm.sleepers.len() as u32).sum::<u32>();
        let clocks: [Clock; TURNS as usize] = std::array::from_fn(|turn| {
            let time = now + core.time_of(turn as u64 * TURN_CYCLES);
            Clock { cycles: core.cycle_at(time), nanoseconds: time.nanoseconds() }
        });
        let notes_lines = self.recent_lines.is_some();
        let run = |(index, sm): (usize, &mut Sm)| sm.run(index, shared, &clocks, notes_lines);
        let (executor, _environment) = (&shared.executor, FloatEnvironment::enter());
        match pool.for_warps(warps) {
            Some(pool) => pool.install(|| {
                self.sms.par_iter_mut().enumerate().with_max_len(1).for_each(run);
                commit_in_parallel(executor);
            }),
            None => {
                self.sms.iter_mut().enumerate().for_each(run);
                executor.commit_shard(0, 1);
            }
        }
        let committed = executor.commit_finish();
        for &sm in &committed.woken {
            self.sms[sm].runnable |= executor.core(sm).take_woken();
        }
        let is_live = |sm: &Sm| sm.runnable != 0 || !sm.sleepers.is_empty();
        let has_ended_block = |sm: &Sm| sm.blocks.iter().any(|block| block.done);
        let is_stuck = warps == 0 && !self.sms.iter().any(|sm| is_live(sm) || has_ended_block(sm));
        Round { committed, finished: self.collect(), is_stuck }
    }

    /// Fills the SMs, and returns the number of new warps.
    fn place(&mut self) -> u32 {
        let (mut warps, mut placed) = (0, Vec::new());
        while let Some(grid) = self.placement.first_waiting()
            && let (launch, block_warps) = (grid.id(), grid.needs().warps())
            && let Some(sm) = self.placement.next_with_room(grid, self.next_sm)
            && self.placement.place(launch, sm, &mut placed)
        {
            for &(sm, index) in &placed {
                self.sms[sm].arrivals.push((launch, index));
                self.next_sm = sm + 1;
                warps += block_warps;
            }
        }
        warps
    }

    /// Counts the round's instructions and frees the blocks that ended. Returns the launches that have no more.
    fn collect(&mut self) -> Vec<LaunchId> {
        let mut finished = Vec::new();
        self.recent_lines.iter_mut().for_each(RecentLines::next_round);
        for (index, sm) in self.sms.iter_mut().enumerate() {
            if let Some((recent, footprint)) = self.recent_lines.as_mut().zip(sm.footprint.as_mut()) {
                footprint.lines.drain(..).for_each(|line| recent.note(index, line));
            }
            sm.blocks.retain_mut(|block| {
                let (warp_instructions, thread_instructions) = std::mem::take(&mut block.executed);
                let total = self.executed.entry(block.launch).or_default();
                *total = (total.0 + warp_instructions, total.1 + thread_instructions);
                self.placement.count(block.launch, index, warp_instructions);
                if block.done {
                    sm.slots.release(block.slot, block.warps);
                    finished.extend(self.placement.finish(block.launch, index).then_some(block.launch));
                }
                !block.done
            });
        }
        finished
    }
}

/// The threads of the functional mode, started when they are first worth it.
pub(super) struct Pool {
    threads: usize,
    started: Option<ThreadPool>,
}

impl Pool {
    pub fn new(threads: usize) -> Self {
        Self { threads, started: None }
    }

    fn for_warps(&mut self, warps: u32) -> Option<&ThreadPool> {
        if self.threads < 2 || warps < WARPS_WORTH_THREADS {
            return None;
        }
        if self.started.is_none() {
            // If the host has no threads to give, the calling one does the work.
            self.started = ThreadPoolBuilder::new().num_threads(self.threads).stack_size(STACK_BYTES).build().ok();
        }
        self.started.as_ref()
    }
}

fn commit_in_parallel(executor: &Executor) {
    let shards = rayon::current_num_threads();
    (0..shards).into_par_iter().with_max_len(1).for_each(|shard| {
        let _environment = FloatEnvironment::enter();
        executor.commit_shard(shard, shards);
    });
}

impl Sm {
    fn run(&mut self, index: usize, shared: &Shared, clocks: &[Clock], notes_lines: bool) {
        if self.blocks.is_empty() && self.arrivals.is_empty() {
            return;
        }
        let _environment = FloatEnvironment::enter();
        let mut core = shared.executor.core(index);
        // What timed launches ran here is theirs.
        core.take_executed();
        if notes_lines {
            self.footprint.get_or_insert_default();
        }
        for (warp, _) in self.sleepers.extract_if(.., |(_, until)| *until <= clocks[0].nanoseconds) {
            self.runnable |= 1 << warp;
        }
        for at in 0..self.blocks.len() {
            self.run_block(at, &mut core, clocks);
        }
        // Each block runs as it starts, while its registers are in the host's cache.
        let mut arrivals = std::mem::take(&mut self.arrivals);
        for (launch, index) in arrivals.drain(..) {
            let Some(active) = shared.launch(launch) else { continue };
            let (slot, warps) = self.slots.take(active.needs.warps());
            core.start_block(&active.launch, index, slot, &warps);
            self.runnable |= set_of(&warps);
            self.blocks.push(Block { launch, slot, warps: set_of(&warps), done: false, executed: Executed::default() });
            self.run_block(self.blocks.len() - 1, &mut core, clocks);
        }
        self.arrivals = arrivals;
    }

    fn run_block(&mut self, at: usize, core: &mut Core, clocks: &[Clock]) {
        let block = &mut self.blocks[at];
        for &clock in clocks {
            let turn = self.runnable & block.warps;
            if turn == 0 {
                break;
            }
            for warp in ones(turn) {
                let observer = self.footprint.as_mut().map(|footprint| footprint as &mut dyn Observer);
                let stop = core.run(warp, clock, TURN_BUDGET, observer);
                if let Some(footprint) = &mut self.footprint {
                    footprint.tokens.drain(..).for_each(|token| core.complete(token));
                }
                match stop {
                    Stop::Yielded => continue,
                    Stop::Sleeping(nanoseconds) => {
                        self.sleepers.push((warp, clock.nanoseconds + u64::from(nanoseconds)))
                    }
                    Stop::Exited => block.done = core.retire(warp),
                    _ => {}
                }
                self.runnable &= !(1 << warp);
            }
            self.runnable |= core.take_woken();
        }
        block.executed = core.take_executed();
    }
}
