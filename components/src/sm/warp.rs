//! The timing state of one warp.

use heddle_engine::{Cycle, JobId};
use heddle_ptx::machine::{AsyncGroup, LaneMask, OpIndex, Stop};
use serde::{Deserialize, Serialize};

use super::bits::ones;
use super::counters::Stall;
use super::pending::{Batches, Pending};
use super::pipes::Pipe;
use super::program::{TimedOp, UNTRACKED};
use super::scoreboard::{SLOTS, SlotSet};
use super::trace::{Entry, Trace};

/// The slot in which a warp awaits its fence.
pub(super) const FENCE_SLOT: u8 = UNTRACKED + 1;

/// What every issue touches comes first, in one line of the host's cache.
#[derive(Debug, Serialize, Deserialize)]
#[repr(C, align(64))]
pub(super) struct Warp {
    /// The operation that issues next.
    pub op: TimedOp,
    /// Its index.
    pub next: OpIndex,
    /// The end of its run.
    pub end: OpIndex,
    pub job: JobId,
    /// The first cycle after the last issue.
    pub since: Cycle,
    /// When `op` can issue; while replies are owed, when it could but for them.
    pub ready_at: Cycle,
    /// The slots whose results come from beyond the SM's own memories.
    pub long_slots: u32,
    /// The trace's next entry.
    pub entry: u32,
    /// The operation of the present run that it belongs to, or none that exists.
    pub entry_op: OpIndex,
    /// How many of the trace's runs have begun.
    pub runs_begun: u16,
    /// Its launch, among those on the SM.
    pub resident: u16,
    /// Why it can't issue before `ready_at`.
    pub reason: Stall,
    /// The pipe that `entry_op` takes.
    pub entry_pipe: u8,
    pub block: u8,
    pub sub_core: u8,
    pub is_exiting: bool,

    /// It shares the second line with what an access reads of the trace.
    pub block_index: u64,
    pub trace: Trace,
    /// Why the executor stopped at the trace's end.
    pub stop: Stop,
    /// When the instructions of the present run will have been fetched.
    pub fetched_at: Cycle,
    pub slots: [Pending; SLOTS + 2],
    pub started_at: Cycle,
    /// By [`group_index`]. Most warps have none.
    pub batches: Option<Box<[Batches; 3]>>,
}

/// Where a reply's data is awaited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Slot(u8),
    Batch {
        group: u8,
        number: u16,
    },
    /// The end of a launch, by its place on the SM.
    Drain(u16),
}

/// A warp and a [`Target`], packed into the id of a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Waiter(pub u32);

impl Waiter {
    const SLOT: u32 = 3;
    const DRAIN: u32 = 4;

    #[inline(always)]
    pub fn new(warp: usize, target: Target) -> Self {
        let (kind, number) = match target {
            Target::Batch { group, number } => (group.into(), number),
            Target::Slot(slot) => (Self::SLOT, slot.into()),
            Target::Drain(resident) => (Self::DRAIN, resident),
        };
        Self(kind << 24 | (warp as u32) << 16 | u32::from(number))
    }

    #[inline(always)]
    pub fn warp(self) -> usize {
        (self.0 >> 16) as usize % 64
    }

    #[inline(always)]
    pub fn is_bulk(self) -> bool {
        self.0 >> 24 == u32::from(group_index(AsyncGroup::Bulk))
    }

    #[inline(always)]
    pub fn target(self) -> Target {
        match self.0 >> 24 {
            Self::SLOT => Target::Slot(self.0 as u8),
            Self::DRAIN => Target::Drain(self.0 as u16),
            group => Target::Batch { group: group as u8, number: self.0 as u16 },
        }
    }
}

pub(super) fn group_index(group: AsyncGroup) -> u8 {
    match group {
        AsyncGroup::Copy => 0,
        AsyncGroup::Bulk => 1,
        _ => 2,
    }
}

impl Warp {
    pub fn new(sub_core: u8) -> Self {
        Self {
            op: TimedOp::default(),
            next: 0,
            end: 0,
            job: JobId::default(),
            since: 0,
            ready_at: 0,
            long_slots: 0,
            entry: 0,
            entry_op: OpIndex::MAX,
            entry_pipe: 0,
            runs_begun: 0,
            resident: 0,
            reason: Stall::Fetch,
            block: 0,
            sub_core,
            block_index: 0,
            is_exiting: false,
            trace: Trace::default(),
            stop: Stop::Yielded,
            fetched_at: 0,
            slots: Default::default(),
            started_at: 0,
            batches: None,
        }
    }

    /// Gives the slot to a new warp. What the last one left in the scoreboard lies in the past.
    pub fn start(&mut self, job: JobId, resident: u16, (block, block_index): (u8, u64), now: Cycle) {
        (self.job, self.resident, self.block, self.block_index) = (job, resident, block, block_index);
        (self.since, self.started_at, self.fetched_at) = (now, now, 0);
        (self.end, self.is_exiting, self.stop) = (0, false, Stop::Yielded);
        self.forget_trace();
    }

    #[inline(always)]
    pub fn forget_trace(&mut self) {
        self.trace.runs.clear();
        self.trace.entries.clear();
        self.trace.values.clear();
        (self.runs_begun, self.entry) = (0, 0);
    }

    /// The lanes of the present run.
    pub fn lanes(&self) -> LaneMask {
        self.trace.runs[usize::from(self.runs_begun) - 1].lanes
    }

    /// Finds whose the next entry of the trace is, once that or the run has changed.
    #[inline(always)]
    pub fn look_ahead(&mut self) {
        let (op, run, pipe) = match self.trace.entries.get(self.entry as usize) {
            Some(Entry::Access(access)) => (access.op, access.run, access.pipe),
            Some(&Entry::Started { op, run, .. }) => (op, run, Pipe::Shared as u8),
            _ => (OpIndex::MAX, 0, 0),
        };
        self.entry_op = std::hint::select_unpredictable(run + 1 == self.runs_begun, op, OpIndex::MAX);
        self.entry_pipe = pipe;
    }

    /// All the entries of the operation that issues next.
    pub fn own_entries(&self) -> impl Iterator<Item = &Entry> {
        self.trace.entries[self.entry as usize..].iter().take_while(|entry| self.owns(entry))
    }

    #[inline(always)]
    fn owns(&self, entry: &Entry) -> bool {
        match *entry {
            Entry::Access(access) => (access.op, access.run + 1) == (self.next, self.runs_begun),
            Entry::Started { op, run, .. } => (op, run + 1) == (self.next, self.runs_begun),
            // Lines follow their access.
            Entry::Line(_) => true,
        }
    }

    /// Notes that the result of the operation being issued comes from within the SM, at `cycle`.
    #[inline(always)]
    pub fn expect_result(&mut self, cycle: Cycle) {
        self.slots[usize::from(self.op.slot)].delay(cycle);
        self.long_slots &= !(1 << self.op.slot);
    }

    /// When the results in `slots` are ready.
    #[inline(always)]
    pub fn results(&self, slots: SlotSet) -> Pending {
        let mut latest = Pending::default();
        for slot in ones(slots.into()) {
            latest = latest.max(self.slots[slot % SLOTS]);
        }
        latest
    }

    /// When nothing of the warp's is in flight any more.
    pub fn everything(&self) -> Pending {
        let latest = self.slots.iter().copied().fold(Pending::default(), Pending::max);
        self.batches.as_ref().map_or(latest, |batches| batches.iter().map(Batches::all).fold(latest, Pending::max))
    }

    pub fn batches(&mut self, group: u8) -> &mut Batches {
        &mut self.batches.get_or_insert_default()[usize::from(group)]
    }

    /// The batch that an operation of `group` joins now.
    pub fn open_batch(&mut self, group: AsyncGroup) -> Target {
        let group = group_index(group);
        Target::Batch { group, number: self.batches(group).open_number() }
    }

    #[inline(always)]
    pub fn pending(&mut self, target: Target) -> &mut Pending {
        match target {
            Target::Slot(slot) => &mut self.slots[usize::from(slot)],
            Target::Batch { group, number } => self.batches(group).numbered(number),
            Target::Drain(_) => &mut self.slots[usize::from(UNTRACKED)],
        }
    }
}
