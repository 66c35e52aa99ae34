//! The issue stage: in each cycle, each sub-core issues from one ready warp.

use std::borrow::Cow;

use heddle_engine::{Context, Cycle, NEVER, Slot};
use serde::{Deserialize, Serialize};

use super::bits::ones;
use super::counters::Stall;
use super::pipes::{MAX_PIPES, Pipe};
use super::program::Action;
use super::{Sm, WarpId, WarpScheduler, WarpSet, Warps};

/// The interval of the common pipes.
const BRIEF: u16 = 2;

/// A scheduler and its pipes.
#[derive(Serialize, Deserialize)]
pub(super) struct SubCore {
    /// Its warp slots.
    pub warps: u64,
    /// The pipes that may be busy for more than [`BRIEF`] cycles. Warps wait out the others in the wheel.
    busy: u32,
    last_admitted: WarpId,
    scheduler: Slot<dyn WarpScheduler>,
    free_at: [Cycle; MAX_PIPES],
    /// When the tensor core will have done the asynchronous operations that it has accepted.
    pub tensor_done_at: Cycle,
}

impl SubCore {
    pub fn new(warps: u64, scheduler: Slot<dyn WarpScheduler>) -> Self {
        Self { warps, busy: 0, last_admitted: WarpId::default(), scheduler, free_at: [0; MAX_PIPES], tensor_done_at: 0 }
    }

    pub fn scheduler(&mut self) -> &mut Slot<dyn WarpScheduler> {
        &mut self.scheduler
    }

    /// A full queue before the L1 that has made room admits the warps that want it in turn, whatever the scheduler would prefer.
    /// Returns those whose turn it isn't.
    #[inline]
    fn behind_in_queue(&mut self, pipe: usize, wanting: u64) -> u64 {
        let is_queue = pipe == Pipe::Global as usize || pipe == Pipe::Texture as usize;
        let Some(first) = WarpSet(wanting).next_after(self.last_admitted).filter(|_| is_queue) else { return 0 };
        self.last_admitted = first;
        wanting & !(1 << first.0)
    }

    pub fn warm(&self) {
        crate::warm::warm(&*self.scheduler);
    }

    /// When `pipe` is free, or, if that is not soon, a cycle at which to look again.
    #[inline]
    pub fn briefly_busy_until(&self, pipe: u8, now: Cycle) -> Cycle {
        self.free_at[usize::from(pipe)].min(now + u64::from(BRIEF))
    }

    /// Makes `pipe` accept nothing before `cycle`, whatever was said before.
    #[inline]
    pub fn hold(&mut self, pipe: u8, cycle: Cycle) {
        self.free_at[usize::from(pipe)] = cycle;
        self.busy |= 1 << pipe;
    }

    /// Makes `pipe` accept nothing before `cycle`, at least.
    #[inline]
    pub fn hold_longer(&mut self, pipe: u8, cycle: Cycle) {
        self.hold(pipe, self.free_at[usize::from(pipe)].max(cycle));
    }
}

/// What a cycle of the issue stage came to.
pub(super) struct Issued {
    /// The next cycle at which a warp that is still ready may issue.
    pub retry_at: Cycle,
    /// Whether more may have happened than that warps moved on by one operation.
    pub has_side_effects: bool,
}

impl Issued {
    pub const NOTHING: Self = Self { retry_at: NEVER, has_side_effects: false };
}

impl Sm {
    #[inline]
    pub(super) fn issue_cycle(&mut self, now: Cycle, context: &mut Context) -> Issued {
        let (mut next, mut has_side_effects) = (NEVER, self.is_watched);
        let held = self.held();
        let count = self.sub_cores.len();
        let mut index = self.first_sub_core;
        for _ in 0..count {
            let sub_core = &mut self.sub_cores[index];
            let mut ready = self.ready & sub_core.warps;
            if ready != 0 {
                for pipe in ones(sub_core.busy.into()) {
                    let (free_at, wanting) = (sub_core.free_at[pipe], self.wanting[pipe] & ready);
                    let is_busy = free_at > now;
                    sub_core.busy &= !(u32::from(!is_busy) << pipe);
                    ready &= !(if is_busy { wanting } else { sub_core.behind_in_queue(pipe, wanting) });
                    next = next.min(if is_busy && wanting != 0 { free_at } else { NEVER });
                }
            }
            if ready != 0 {
                next = now + 1;
                if let Some(warp) = self.pick(index, ready & !held, now, context) {
                    has_side_effects |= self.issue(index, warp, now, context);
                }
            }
            index = if index + 1 == count { 0 } else { index + 1 };
        }
        Issued { retry_at: next, has_side_effects }
    }

    #[inline]
    fn held(&self) -> u64 {
        self.extension.as_ref().map_or(0, |extension| {
            let from_memory = self.wanting[Pipe::Global as usize] | self.wanting[Pipe::Texture as usize];
            extension.held().0 | extension.held_from_memory().0 & from_memory
        })
    }

    #[inline]
    fn pick(&mut self, sub_core: usize, ready: u64, now: Cycle, context: &mut Context) -> Option<usize> {
        if ready == 0 {
            return None;
        }
        let sub_core = &mut self.sub_cores[sub_core];
        let warps = Warps {
            now,
            ready: WarpSet(ready),
            waiting: WarpSet((self.owed | self.parked) & sub_core.warps),
            resident: WarpSet(self.live & sub_core.warps),
            arrivals: &self.arrivals,
            ages: Cow::Borrowed(&self.ages),
        };
        let by_extension = self.extension.as_mut().and_then(|extension| extension.pick(&warps));
        let warp = by_extension.or_else(|| sub_core.scheduler.pick(&warps))?;
        if warp.0 >= 64 || !warps.ready.contains(warp) {
            refuse(warp.0, context);
            return None;
        }
        Some(warp.index())
    }

    /// Returns whether it may have had side effects.
    #[inline]
    fn issue(&mut self, sub_core: usize, index: usize, now: Cycle, context: &mut Context) -> bool {
        let warp = &mut self.warps[index];
        let op = warp.op;
        self.ready &= !(1 << index);
        self.wanting[usize::from(op.pipe)] &= !(1 << index);

        let pipes = &mut self.sub_cores[sub_core];
        let pipe_free_at = std::mem::replace(&mut pipes.free_at[usize::from(op.pipe)], now + u64::from(op.interval));
        pipes.busy |= u32::from(op.interval > BRIEF) << op.pipe;
        let behind = self.wanting[usize::from(op.pipe)] & pipes.warps & u64::from(op.interval > 1).wrapping_neg();
        self.wheel.skip_next_cycle(behind, self.ready & behind, now);
        self.ready &= !behind;

        let pipe = Pipe::at(op.pipe);
        let issuable_at = pipe_free_at.max(warp.ready_at).min(now);
        let stalls = [
            (warp.reason, warp.ready_at - warp.since),
            (Stall::on(pipe), issuable_at - warp.ready_at),
            (Stall::NotSelected, now - issuable_at),
        ];
        let counters = self.counters.of(warp.job);
        stalls.iter().for_each(|&(reason, cycles)| counters.stall[reason] += cycles);
        counters.pipe_cycles[pipe] += u64::from(op.interval);
        warp.since = now + 1;

        if self.is_watched {
            self.watch_issue(index, &stalls, context);
        }
        if op.action != Action::Nothing {
            self.act(sub_core, index, context);
        }

        let warp = &mut self.warps[index];
        let earliest = now + u64::from(op.stall);
        warp.next += 1;
        if warp.next == warp.end {
            self.begin_run(index, earliest, Stall::Dependence, context);
            return true;
        }
        self.fetch(index, earliest, Stall::Dependence, now);
        op.action == Action::Memory || self.warps[index].op.action == Action::Synchronize
    }

    #[inline(never)]
    fn act(&mut self, sub_core: usize, index: usize, context: &mut Context) {
        let (warp, now) = (&mut self.warps[index], context.now());
        match warp.op.action {
            Action::Nothing => {}
            Action::Result => warp.expect_result(now + u64::from(warp.op.latency)),
            Action::Memory => self.access_memory(index, now, context),
            Action::Shuffle => self.shuffle(index, now),
            Action::Synchronize => self.synchronize(sub_core, index, now),
        }
    }
}

#[cold]
fn refuse(warp: u8, context: &mut Context) {
    context.fail(format!("the scheduler picked warp {warp}, which is not ready"));
}
