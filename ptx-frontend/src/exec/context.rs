//! What a running warp can reach.

use std::ops::Range;

use super::block::Block;
use super::code::{Op, Pc};
use super::core::{Executed, Tokens};
use super::executor::Device;
use super::launch::Launch;
use super::outbox::{Origin, Outbox, Request};
use super::storage::RegisterFile;
use super::warp::Warp;
use crate::isa::{Registers, Row};
use crate::machine::{Access, Clock, LaneMask, Observer, OpIndex, WARP_SIZE};
use crate::memory::Region;

/// Why an operation ends its warp's run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    /// It has done nothing, and runs again after the next commit.
    Retry,
    /// It has done nothing, and runs again when an `mbarrier` or the cluster's barrier completes.
    Blocked,
    /// It has arrived at a barrier, which is not complete.
    Barrier,
    /// It is done with the next commit.
    Commit,
    /// The next commit brings its results, for these lanes.
    Reply(LaneMask),
    /// It sleeps for so many nanoseconds.
    Sleep(u32),
}

/// One run of one warp. The registers go beside it, since they change with the frame.
pub struct Context<'a> {
    pub device: &'a Device,
    pub launch: &'a Launch,
    pub ops: &'a [Op],
    pub sm: usize,
    pub slot: usize,
    pub warp: &'a mut Warp,
    pub stack: &'a mut Vec<Row>,
    pub block: &'a mut Block,
    pub outbox: &'a mut Outbox,
    pub tokens: &'a mut Tokens,
    pub executed: &'a mut Executed,
    pub observer: Option<&'a mut dyn Observer>,
    pub clock: Clock,
    /// The operations that it may still run.
    pub budget: u32,
    /// Whether timing has any operation of this run to replay.
    pub has_run: bool,
    /// The current operation, and its frame.
    pub pc: Pc,
    pub frame: u32,
    /// Where the current path must stop. An operation lowers it to end the run.
    pub limit: Pc,
    pub pause: Option<Pause>,
    /// The allocations that were looked up last, the later one first.
    pub recent: [Option<Region<'a>>; 2],
}

impl<'a> Context<'a> {
    #[inline]
    pub fn registers<'f>(&self, file: &'f mut RegisterFile, frame: u32) -> Registers<'f>
    where
        'a: 'f,
    {
        file.registers(&self.warp.frames[frame as usize], self.launch.pool.rows())
    }

    /// Accounts for a straight run of operations.
    #[inline(always)]
    pub fn record(&mut self, ops: Range<Pc>, lanes: LaneMask) {
        if ops.is_empty() {
            return;
        }
        self.budget = self.budget.saturating_sub(ops.end - ops.start);
        self.record_machine(self.ops[ops.start as usize].machine..self.ops[ops.end as usize].machine, lanes);
    }

    #[inline(always)]
    pub fn record_machine(&mut self, machine: Range<OpIndex>, lanes: LaneMask) {
        if machine.is_empty() {
            return;
        }
        self.has_run = true;
        let count = u64::from(machine.end - machine.start);
        self.executed.warp_instructions += count;
        self.executed.thread_instructions += count * u64::from(lanes.count_ones());
        if let Some(observer) = &mut self.observer {
            observer.executed(machine, lanes);
        }
    }

    #[inline(always)]
    pub fn report(&mut self, access: &Access<'_>) {
        if let Some(observer) = &mut self.observer
            && !observer.accessed(access)
        {
            (self.budget, self.limit) = (0, 0);
        }
    }

    /// Ends the run after the current operation.
    pub fn pause(&mut self, pause: Pause) {
        (self.pause, self.limit) = (Some(pause), 0);
    }

    /// Makes the current operation run again after a commit, unless it has waited for one just now: what was queued
    /// since cannot have been ordered before it. Tells whether it must wait.
    pub fn retry_after_commit(&mut self) -> bool {
        let waits = self.has_run || self.warp.retrying != Some(self.pc);
        if waits {
            self.pause(Pause::Retry);
        }
        self.warp.retrying = waits.then_some(self.pc);
        waits
    }

    pub fn origin(&self, lane: usize) -> Origin {
        let thread = (usize::from(self.warp.index) * WARP_SIZE + lane) as u32;
        Origin { launch: self.launch.id(), block: self.block.index, thread, slot: self.slot as u8, pc: self.pc }
    }

    pub fn request(&mut self, lane: usize, request: Request) {
        let origin = self.origin(lane);
        self.outbox.requests.push((origin, request));
    }

    /// Warns about the current operation, which the user hears of once.
    #[cold]
    pub fn warn(&mut self, lane: usize, cause: impl FnOnce() -> String) {
        let key = (self.launch.id(), self.pc);
        if !self.outbox.warned.contains(&key) {
            self.outbox.warned.push(key);
            self.request(lane, Request::Warn(cause()));
        }
    }
}
