//! Steps each warp through its trace, works out when its next operation can issue, and has it run ahead again.

use heddle_engine::{Context, Cycle};
use heddle_ptx::machine::{AsyncGroup, Clock, LaneMask, Stop, Token, Unit, Wait};
use serde::{Deserialize, Serialize};

use super::Sm;
use super::bits::ones;
use super::counters::Stall;
use super::pending::{Close, Pending};
use super::program::Action;
use super::trace::{RUN_AHEAD, Recorder};
use super::warp::{FENCE_SLOT, Target, Waiter, group_index};

/// Something that is due at a known cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Timer {
    Complete(u32),
    Resume(u8, Stall),
    Retire(u8),
}

impl Sm {
    /// Makes the warp's next operation, which could issue at `earliest` but for its operands, the present one.
    #[inline(always)]
    pub(super) fn fetch(&mut self, index: usize, earliest: Cycle, reason: Stall, now: Cycle) {
        let warp = &mut self.warps[index];
        let op = &self.programs[warp.block.into()][warp.next as usize];
        let pipe = std::hint::select_unpredictable(warp.next == warp.entry_op, warp.entry_pipe, op.pipe);
        (warp.op, warp.ready_at, warp.reason) = (*op, earliest, reason);
        warp.op.pipe = pipe;
        if op.action == Action::Synchronize {
            self.start_fence(index);
            self.await_synchronization(index, now);
        } else if op.waits == 0 {
            self.enqueue(index, pipe, earliest, now);
        } else {
            self.await_results(index, (Pending::default(), Stall::Dependence), now);
        }
    }

    /// Queues the warp for the cycle at which its operands are ready, or leaves it until a reply comes.
    #[inline(always)]
    fn await_operands(&mut self, index: usize, now: Cycle) {
        match self.warps[index].op.action {
            Action::Synchronize => self.await_synchronization(index, now),
            _ => self.await_results(index, (Pending::default(), Stall::Dependence), now),
        }
    }

    #[inline(never)]
    fn await_synchronization(&mut self, index: usize, now: Cycle) {
        let awaited = self.synchronization(index);
        self.await_results(index, awaited, now);
    }

    /// Waits for the results in the scoreboard, and for something `other`.
    #[inline(always)]
    fn await_results(&mut self, index: usize, other: (Pending, Stall), now: Cycle) {
        let warp = &mut self.warps[index];
        let is_long = u32::from(warp.op.waits) & warp.long_slots != 0;
        let own = (warp.results(warp.op.waits), if is_long { Stall::LongScoreboard } else { Stall::ShortScoreboard });
        let (latest, reason) = if other.0 > own.0 { other } else { own };
        let Some(ready_at) = latest.ready_at() else {
            self.owed |= 1 << index;
            return;
        };
        let ready_at = ready_at.max(now + 1);
        warp.reason = std::hint::select_unpredictable(ready_at > warp.ready_at, reason, warp.reason);
        warp.ready_at = ready_at.max(warp.ready_at);
        let (pipe, ready_at) = (warp.op.pipe, warp.ready_at);
        self.enqueue(index, pipe, ready_at, now);
    }

    #[inline(always)]
    fn enqueue(&mut self, index: usize, pipe: u8, ready_at: Cycle, now: Cycle) {
        self.wanting[usize::from(pipe)] |= 1 << index;
        let pipe_free_at = self.sub_cores[usize::from(self.warps[index].sub_core)].free_at[usize::from(pipe)];
        self.wheel.insert(index, ready_at.max(pipe_free_at), now);
    }

    /// Takes a reply for which a warp waits, with data that is ready at `cycle`.
    #[inline(always)]
    pub(super) fn deliver(&mut self, waiter: Waiter, cycle: Cycle, now: Cycle) {
        let (index, target) = (waiter.warp(), waiter.target());
        if let Target::Drain(resident) = target {
            return self.drain_reply(resident.into());
        }
        let pending = self.warps[index].pending(target);
        pending.reply(cycle);
        if pending.ready_at().is_none() {
            return;
        }
        if let Target::Batch { group, .. } = target {
            self.release_tokens(index, group);
        }
        if self.owed >> index & 1 == 1 {
            self.owed &= !(1 << index);
            if self.warps[index].is_exiting { self.exit(index, now) } else { self.await_operands(index, now) }
        }
    }

    /// Moves the warp to the next run of its trace, running it ahead first if there is none.
    pub(super) fn begin_run(&mut self, index: usize, earliest: Cycle, reason: Stall, context: &mut Context) {
        let warp = &self.warps[index];
        let mut start = (earliest, reason).max((warp.fetched_at, Stall::Fetch));
        let lanes_before = if warp.runs_begun == 0 { LaneMask::MAX } else { warp.lanes() };
        if usize::from(warp.runs_begun) == warp.trace.runs.len() {
            self.is_disturbed = true;
            match warp.stop {
                Stop::Yielded => self.run_ahead(index, start.0, context),
                _ => return self.stop(index, start.0, context.now()),
            }
        }
        let warp = &mut self.warps[index];
        let Some(&run) = warp.trace.runs.get(usize::from(warp.runs_begun)) else {
            return match warp.stop {
                Stop::Yielded => self.set_timer(start.0, Timer::Resume(index as u8, start.1)),
                _ => self.stop(index, start.0, context.now()),
            };
        };
        let (pipes, switches) = (&self.parameters.pipes, run.lanes & lanes_before == 0);
        if (run.first != warp.end || switches) && reason == Stall::Dependence {
            let cycles = if switches { pipes.path_switch } else { pipes.taken_branch };
            start = start.max((earliest + u64::from(cycles), Stall::Branch));
        }
        if run.first < warp.end && self.parameters.take_turns {
            // With fewer than three on a sub-core, the order makes no difference that would be worth its cost.
            let block = self.blocks[usize::from(warp.block)] & self.live;
            if block.count_ones() > 2 * self.parameters.sub_cores {
                self.ages.demote(index, block);
            }
        }
        (warp.next, warp.end) = (run.first, run.end);
        warp.runs_begun += 1;
        warp.look_ahead();

        let resident = &mut self.residents[usize::from(warp.resident)];
        warp.fetched_at = resident.code.fetch(run.first, run.end, start.0);
        let instructions = u64::from(run.end - run.first);
        resident.unreported += instructions;
        let counters = self.counters.of(warp.job);
        counters.warp_instructions += instructions;
        counters.thread_instructions += instructions * u64::from(run.lanes.count_ones());
        self.warm_access(index);
        self.fetch(index, start.0, start.1, context.now());
    }

    /// Has the executor fill the warp's trace.
    #[inline(never)]
    fn run_ahead(&mut self, index: usize, cycle: Cycle, context: &Context) {
        let warp = &mut self.warps[index];
        warp.forget_trace();
        let mut recorder = Recorder {
            trace: &mut warp.trace,
            code: &self.residents[usize::from(warp.resident)].program.code,
            analyser: self.analyser,
            keeps_values: self.is_watched && self.shared.observe.trace.registers,
        };
        let time = context.time() + context.clock().time_of(cycle - context.now());
        let clock = Clock { cycles: context.clock().cycle_at(time), nanoseconds: time.nanoseconds() };
        let mut core = self.shared.executor.core(self.index);
        warp.stop = core.run(index, clock, RUN_AHEAD, Some(&mut recorder));
        self.woken |= core.take_woken();
    }

    /// When the warp at `position` leaves a barrier that completed at `cycle`.
    fn barrier_release(&self, cycle: Cycle, position: usize) -> Cycle {
        cycle
            + u64::from(self.parameters.barrier_latency)
            + position as u64 * u64::from(self.parameters.barrier_interval)
    }

    /// The warp has issued all of its trace, and the executor can't go on with it at once.
    fn stop(&mut self, index: usize, cycle: Cycle, now: Cycle) {
        match self.warps[index].stop {
            Stop::Exited => {
                // Its last instructions may still be on their way.
                let warp = &mut self.warps[index];
                warp.slots[usize::from(FENCE_SLOT)].delay(warp.fetched_at);
                self.exit(index, now);
            }
            Stop::Sleeping(nanoseconds) => {
                let sleep = self.clock.cycle_from(heddle_engine::Time::from_nanoseconds(nanoseconds.into()));
                self.set_timer(cycle + sleep, Timer::Resume(index as u8, Stall::Sleeping));
            }
            stop => {
                self.parked |= 1 << index;
                // A commit may have ended the wait while the warp's trace was still being replayed.
                self.parked_for_commit &= !(1 << index);
                if stop != Stop::Waiting(Wait::Barrier) {
                    self.parked_for_commit |= 1 << index;
                    self.woken |= self.shared.executor.core(self.index).take_woken();
                }
            }
        }
    }

    /// Lets the parked warps that the executor has woken go on.
    #[inline(never)]
    pub(super) fn resume_woken(&mut self, context: &mut Context) {
        while let resumed @ 1.. = self.woken & self.parked {
            self.woken &= !resumed;
            self.parked &= !resumed;
            self.warm_warps(resumed);
            self.shared.executor.core(self.index).prefetch(resumed);
            for (position, index) in ones(resumed).enumerate() {
                match self.warps[index].stop {
                    Stop::Waiting(Wait::Commit) => self.resume(index, context.now() + 1, Stall::Fence, context),
                    _ => self.resume(
                        index,
                        self.barrier_release(context.now(), position).max(context.now() + 1),
                        Stall::Barrier,
                        context,
                    ),
                }
            }
        }
    }

    pub(super) fn resume(&mut self, index: usize, earliest: Cycle, reason: Stall, context: &mut Context) {
        self.warps[index].stop = Stop::Yielded;
        self.begin_run(index, earliest, reason, context);
    }

    /// Retires the warp once nothing of it is in flight.
    fn exit(&mut self, index: usize, now: Cycle) {
        let warp = &mut self.warps[index];
        warp.is_exiting = true;
        match warp.everything().ready_at() {
            None => self.owed |= 1 << index,
            Some(cycle) if cycle > now + 1 => self.set_timer(cycle, Timer::Retire(index as u8)),
            Some(_) => self.retire(index, now + 1),
        }
    }

    pub(super) fn set_timer(&mut self, cycle: Cycle, timer: Timer) {
        self.timers.push(std::cmp::Reverse((cycle, timer)));
    }

    pub(super) fn fire(&mut self, timer: Timer, context: &mut Context) {
        match timer {
            Timer::Complete(token) => {
                let mut core = self.shared.executor.core(self.index);
                core.complete(Token(token));
                self.woken |= core.take_woken();
            }
            Timer::Resume(index, reason) => self.resume(index.into(), context.now() + 1, reason, context),
            Timer::Retire(index) => self.retire(index.into(), context.now() + 1),
        }
    }

    pub(super) fn release_tokens(&mut self, index: usize, group: u8) {
        self.is_disturbed = true;
        let timers = &mut self.timers;
        let complete = |cycle, token: Token| timers.push(std::cmp::Reverse((cycle, Timer::Complete(token.0))));
        self.warps[index].batches(group).release_tokens(complete);
    }

    fn unit(&self, index: usize) -> Unit {
        let warp = &self.warps[index];
        self.residents[usize::from(warp.resident)].program.code.ops[warp.next as usize].unit
    }

    /// If the warp's next operation is a fence, sends it behind the SM's stores.
    #[cold]
    fn start_fence(&mut self, index: usize) {
        if self.unit(index) == Unit::Fence {
            let origin = self.origin(index);
            let warp = &mut self.warps[index];
            let fence = &mut warp.slots[usize::from(FENCE_SLOT)];
            fence.delay(warp.ready_at + u64::from(self.parameters.fence_latency));
            fence.expect(1);
            self.is_disturbed = true;
            self.l1.fence(origin, Waiter::new(index, Target::Slot(FENCE_SLOT)));
        }
    }

    /// What the warp's next operation waits for, other than registers.
    #[inline(never)]
    fn synchronization(&mut self, index: usize) -> (Pending, Stall) {
        let unit = self.unit(index);
        let warp = &mut self.warps[index];
        match unit {
            Unit::Fence => (warp.slots[usize::from(FENCE_SLOT)], Stall::Fence),
            Unit::Await(group, allowed) => (
                warp.batches(group_index(group)).all_but(allowed.into()),
                if group == AsyncGroup::Tensor { Stall::AsyncTensor } else { Stall::LongScoreboard },
            ),
            _ => (Pending::default(), Stall::Dependence),
        }
    }

    /// Issues a barrier or an asynchronous operation.
    #[inline(never)]
    pub(super) fn synchronize(&mut self, sub_core: usize, index: usize, now: Cycle) {
        let op = self.warps[index].op;
        match self.unit(index) {
            Unit::Barrier => self.warps[index].expect_result(now + u64::from(self.parameters.shared.latency)),
            Unit::Commit(group) => self.warps[index].batches(group_index(group)).close(Close::Commit, now),
            Unit::AsyncTensor { shared_bytes, .. } => {
                let operands_read_at = self.use_banks(index, shared_bytes.div_ceil(self.analyser.banks.count * 4), now);
                let sub_core = &mut self.sub_cores[sub_core];
                let start = sub_core.tensor_done_at.max(now);
                sub_core.tensor_done_at = operands_read_at.max(start + u64::from(op.interval));
                // One more can queue behind the one at work.
                sub_core.hold(op.pipe, start + 1);
                let warp = &mut self.warps[index];
                let batch = warp.open_batch(AsyncGroup::Tensor);
                warp.pending(batch).delay(sub_core.tensor_done_at + u64::from(op.latency));
            }
            _ => {}
        }
    }
}
