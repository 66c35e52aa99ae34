//! The issue stage: in each cycle, each sub-core issues from one ready warp.
//!
//! Most pipes are busy for one more cycle at most, in which a mask stops the warps that want them. For any other, a
//! warp waits in the wheel; one that was due there before the pipe was taken is only found out when it is picked.

use std::borrow::Cow;
use std::hint::select_unpredictable;

use heddle_engine::{Choice, Context, Cycle, NEVER, Result, Slot};
use serde::{Deserialize, Serialize};

use super::ages::narrowed;
use super::bits::ones;
use super::counters::Stall;
use super::holds::ByPipe;
use super::pipes::Pipe;
use super::program::Action;
use super::{Sm, WarpId, WarpScheduler, WarpSet, Warps};

pub(super) const MAX_SUB_CORES: usize = 16;

/// A scheduler and its pipes.
#[derive(Default, Serialize, Deserialize)]
#[repr(C)]
pub(super) struct SubCore {
    /// Its warp slots.
    pub warps: u64,
    /// The warp that issued last, if any has.
    current: u64,
    last_admitted: WarpId,
    /// Greedy, then oldest, without a call, if there is none.
    pub scheduler: Option<Slot<dyn WarpScheduler>>,
    /// When each pipe accepts the next operation.
    pub free_at: ByPipe<Cycle>,
    /// When the tensor core will have done the asynchronous operations that it has accepted.
    pub tensor_done_at: Cycle,
}

impl SubCore {
    pub fn new(warps: u64, scheduler: &Choice<dyn WarpScheduler>) -> Result<Self> {
        let scheduler = (scheduler.name() != "GreedyThenOldest").then(|| scheduler.build(&())).transpose()?;
        Ok(Self { warps, scheduler, ..Self::default() })
    }

    /// Makes `pipe` accept nothing before `cycle`, whatever its interval.
    #[inline]
    pub fn hold(&mut self, pipe: u8, cycle: Cycle) {
        self.free_at[usize::from(pipe)] = cycle;
    }

    /// A full queue before the L1 that has made room admits the warps that want it in turn, whatever the scheduler
    /// would prefer. Returns those whose turn it isn't.
    #[inline]
    fn behind_in_queue(&mut self, wanting: u64) -> u64 {
        let Some(first) = WarpSet(wanting).next_after(self.last_admitted) else { return 0 };
        self.last_admitted = first;
        wanting & !(1 << first.0)
    }
}

impl Sm {
    /// Returns the next cycle at which a warp that is still ready may issue.
    #[inline(always)]
    pub(super) fn issue_cycle(&mut self, now: Cycle, context: &mut Context) -> Cycle {
        let (behind, until) = std::mem::replace(&mut self.behind, (0, now + 1));
        self.stopped = select_unpredictable(until == now, behind, 0);
        if self.holds.matter(now) {
            self.stopped |= self.holds.stopped(&self.wanting, now);
        }
        let (mut busy, later) = (self.sub_cores_of(self.ready & !self.stopped), u64::MAX << self.first_sub_core);
        while busy != 0 {
            let sub_core = narrowed(busy, later).trailing_zeros() as usize;
            busy &= !(1 << sub_core);
            if let Some(warp) = self.pick(sub_core, now, context) {
                self.issue(sub_core, warp, now, context);
            }
        }
        if self.holds.matter(now) && self.ready & !self.holds.stopped(&self.wanting, now) == 0 {
            return self.holds.first_release(&self.wanting, self.ready);
        }
        if self.ready == 0 { NEVER } else { now + 1 }
    }

    #[inline(always)]
    fn sub_core_count(&self) -> usize {
        self.parameters.sub_cores as usize
    }

    #[inline(always)]
    pub(super) fn sub_cores(&self) -> &[SubCore] {
        &(*self.sub_cores)[..self.sub_core_count()]
    }

    /// A bit for each sub-core that has one of `warps`.
    #[inline(always)]
    fn sub_cores_of(&self, warps: u64) -> u64 {
        if self.sub_core_count() == 4 {
            return [32, 16, 8, 4].into_iter().fold(warps, |warps, shift| warps | warps >> shift) & 0xf;
        }
        self.sub_cores().iter().rev().fold(0, |set, sub_core| set << 1 | u64::from(warps & sub_core.warps != 0))
    }

    /// Stops every sub-core from issuing to `pipes` before `cycle`. Another goes first when they may again.
    #[inline(always)]
    pub(super) fn hold_all(&mut self, pipes: &[Pipe], cycle: Cycle) {
        for &pipe in pipes {
            self.holds.extend(pipe, cycle);
            self.stopped |= self.wanting[pipe as usize];
        }
        self.first_sub_core =
            if self.first_sub_core + 1 == self.sub_core_count() { 0 } else { self.first_sub_core + 1 };
    }

    #[inline(always)]
    fn pick(&mut self, index: usize, now: Cycle, context: &mut Context) -> Option<usize> {
        let sub_core = &mut self.sub_cores[index];
        let mut ready = self.ready & !self.stopped & sub_core.warps;
        if self.holds.matter(now) {
            for pipe in [Pipe::Global as usize, Pipe::Texture as usize] {
                if self.holds.until(pipe) == now {
                    ready &= !sub_core.behind_in_queue(self.wanting[pipe] & ready);
                }
            }
        }
        if ready == 0 {
            return None;
        }
        let picked = select_unpredictable(ready & sub_core.current == 0, self.ages.oldest(ready), sub_core.current);
        let warp = picked.trailing_zeros() as usize;
        if self.has_policies {
            return self.pick_by_policy(index, ready, now, context);
        }
        if sub_core.free_at[self.warps[warp].op.pipe.into()] > now {
            return self.pick_again(index, ready, now);
        }
        sub_core.current = picked;
        Some(warp)
    }

    /// The built-in choice, after one whose pipe was busy.
    #[inline(never)]
    fn pick_again(&mut self, index: usize, mut ready: u64, now: Cycle) -> Option<usize> {
        while ready != 0 {
            let picked = self.ages.oldest(narrowed(ready, self.sub_cores[index].current));
            let warp = picked.trailing_zeros() as usize;
            if self.postpone_if_busy(index, warp, now) {
                ready &= self.ready;
            } else {
                self.sub_cores[index].current = picked;
                return Some(warp);
            }
        }
        None
    }

    #[inline(never)]
    fn pick_by_policy(&mut self, index: usize, mut ready: u64, now: Cycle, context: &mut Context) -> Option<usize> {
        ones(ready).for_each(|warp| _ = self.postpone_if_busy(index, warp, now));
        ready &= self.ready;
        if let Some(extension) = &self.extension {
            let from_memory = self.wanting[Pipe::Global as usize] | self.wanting[Pipe::Texture as usize];
            ready &= !(extension.held().0 | extension.held_from_memory().0 & from_memory);
        }
        if ready == 0 {
            return None;
        }
        let sub_core = &mut self.sub_cores[index];
        let warps = Warps {
            now,
            ready: WarpSet(ready),
            waiting: WarpSet((self.owed | self.parked) & sub_core.warps),
            resident: WarpSet(self.live & sub_core.warps),
            arrivals: &self.arrivals,
            ages: Cow::Borrowed(&self.ages),
        };
        let by_extension = self.extension.as_mut().and_then(|extension| extension.pick(&warps));
        let warp = by_extension.or_else(|| match &mut sub_core.scheduler {
            Some(scheduler) => scheduler.pick(&warps),
            None => warps.oldest(warps.ready.preferring(WarpSet(sub_core.current))),
        })?;
        if warp.0 >= 64 || !warps.ready.contains(warp) {
            context.fail(format!("the scheduler picked warp {}, which is not ready", warp.0));
            return None;
        }
        sub_core.current = 1 << warp.0;
        Some(warp.index())
    }

    /// If the pipe that `warp` wants is busy, moves all the ready warps that want it to the wheel.
    #[inline(always)]
    fn postpone_if_busy(&mut self, sub_core: usize, warp: usize, now: Cycle) -> bool {
        let (sub_core, pipe) = (&self.sub_cores[sub_core], self.warps[warp].op.pipe.into());
        let is_busy = sub_core.free_at[pipe] > now;
        if is_busy {
            let wanting = self.wanting[pipe] & sub_core.warps & self.ready;
            self.wheel.insert_all(wanting, sub_core.free_at[pipe], now);
            self.ready &= !wanting;
        }
        is_busy
    }

    #[inline(always)]
    fn issue(&mut self, sub_core: usize, index: usize, now: Cycle, context: &mut Context) {
        let (warp, pipes) = (&mut self.warps[index], &mut self.sub_cores[sub_core]);
        let (pipe, interval) = (usize::from(warp.op.pipe), u64::from(warp.op.interval));
        self.ready &= !(1 << index);
        self.wanting[pipe] &= !(1 << index);
        self.behind.0 |= select_unpredictable(interval > 1, self.wanting[pipe] & pipes.warps, 0);
        let pipe_free_at = std::mem::replace(&mut pipes.free_at[pipe], now + interval);

        let (kind, reason) = self.kinds[pipe];
        let issuable_at = pipe_free_at.max(self.holds.until(pipe)).max(warp.ready_at).min(now);
        let (for_operands, for_pipe) = (warp.ready_at - warp.since, issuable_at - warp.ready_at);
        let counters = self.counters.of(warp.job);
        counters.stall[warp.reason] += for_operands;
        counters.stall[reason] += for_pipe;
        counters.stall[Stall::NotSelected] += now - issuable_at;
        counters.pipe_cycles[kind] += interval;
        warp.since = now + 1;

        if !cfg!(without_observers) && self.is_watched {
            let stalls = [(warp.reason, for_operands), (reason, for_pipe), (Stall::NotSelected, now - issuable_at)];
            self.watch_issue(index, stalls, context);
        }
        if self.warps[index].op.action != Action::Nothing {
            self.act(sub_core, index, context);
        }

        let warp = &mut self.warps[index];
        let earliest = now + u64::from(warp.op.stall);
        warp.next += 1;
        if warp.next == warp.end {
            return self.begin_run(index, earliest, Stall::Dependence, context);
        }
        self.fetch(index, earliest, Stall::Dependence, now);
    }

    /// A `match` would be a jump table, which many hosts mispredict nearly always.
    #[inline(always)]
    fn act(&mut self, sub_core: usize, index: usize, context: &mut Context) {
        let (warp, now) = (&mut self.warps[index], context.now());
        if warp.op.action == Action::Memory {
            self.access_memory(index, now, context);
        } else if warp.op.action == Action::Result {
            warp.expect_result(now + u64::from(warp.op.latency));
        } else {
            self.act_rarely(sub_core, index, now);
        }
    }

    #[inline(never)]
    fn act_rarely(&mut self, sub_core: usize, index: usize, now: Cycle) {
        match self.warps[index].op.action {
            Action::Shuffle => self.shuffle(index, now),
            _ => self.synchronize(sub_core, index, now),
        }
    }
}
