//! Where each lane of a warp is in the code.
//!
//! Lanes at the same operation of the same call form a path. The path that is deepest in calls, and then earliest in
//! the code, runs first; with the emitter's layout, paths then meet again at their post-dominator. A path that seems
//! to spin is parked so that the others run, which gives every lane progress.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::code::{Pc, Routine};
use super::spin::Sightings;
use crate::isa::Row;
use crate::machine::LaneMask;

/// How much looping a path may do while others wait, before it is parked for the first time and later.
const FIRST_PATIENCE: u32 = 2048;
const LATER_PATIENCE: u32 = 128;
/// A loop around an ordered operation is much likelier to be a spin than one that merely uses up its budget.
const ORDERED_LOOP_COST: u32 = 64;
/// One that sleeps is backing off, each time for longer, and the lock's holder may be among those that wait.
const SLEEP_COST: u32 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PathState {
    Ready,
    /// It runs when no path is ready.
    Parked,
    /// Its operation wants the whole warp, and runs when no other path can.
    Converging,
    /// Its operation is a collective or a barrier that other lanes must reach too.
    Meeting,
    /// It has arrived at a barrier, whose result it awaits.
    Reducing,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Path {
    pub pc: Pc,
    pub lanes: LaneMask,
    pub frame: u32,
    pub state: PathState,
}

impl Path {
    pub fn is_runnable(&self) -> bool {
        matches!(self.state, PathState::Ready | PathState::Parked)
    }
}

/// One activation of a function. Frames of different lanes may share rows, since each lane has its own column.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Frame {
    /// The lanes that are in it or in its callees. Without any, it is free.
    pub lanes: LaneMask,
    pub caller: u32,
    pub call: Pc,
    pub depth: u32,
    pub rows: (u32, u32),
    /// Where the rows of its callees begin.
    pub callee_rows: u32,
    pub predicates: (u32, u32),
    pub stack_base: u32,
    pub stack_top: u32,
    /// Each lane's own top, once `alloca` has run.
    pub lane_tops: Option<Box<Row>>,
}

/// An operation whose results come with the next commit.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Pending {
    pub pc: Pc,
    pub frame: u32,
    pub lanes: LaneMask,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Warp {
    pub block_slot: u8,
    /// Its number in its block.
    pub index: u8,
    pub live: LaneMask,
    pub has_storage: bool,
    /// Whether a path has gone back since the last ordered operation.
    pub looped: bool,
    /// The operation that has waited for a commit, and runs first in the next run.
    pub retrying: Option<Pc>,
    has_parked: bool,
    impatience: u32,
    pub paths: SmallVec<[Path; 2]>,
    pub pending: Option<Pending>,
    pub frames: SmallVec<[Frame; 1]>,
    /// How often in a row it has found an `mbarrier` incomplete.
    pub failed_waits: u32,
    /// That `mbarrier`, until a wait succeeds.
    pub awaited_mbarrier: Option<u32>,
    /// The lanes that have arrived at the cluster's barrier, and the phase that this completes.
    pub cluster_arrivals: LaneMask,
    pub cluster_phase: u32,
    /// The words of [`Self::pending`]'s results.
    replies: Vec<Row>,
    /// What `cudaGetLastError` would give each lane.
    pub last_errors: Option<Box<Row>>,
    #[serde(skip)]
    pub sightings: Sightings,
}

/// The most words in a reply.
pub const REPLY_WORDS: usize = 8;

impl Warp {
    pub fn start(&mut self, block_slot: u8, index: u8, live: LaneMask, kernel: &Routine) {
        let replies = std::mem::take(&mut self.replies);
        *self = Self { block_slot, index, live, replies, ..Self::default() };
        self.paths.push(Path { pc: kernel.entry, lanes: live, frame: 0, state: PathState::Ready });
        let (rows, predicates) = ((0, kernel.rows), (0, kernel.predicates));
        let (callee_rows, stack_top) = (kernel.kept_rows, kernel.frame_bytes);
        self.frames.push(Frame { lanes: live, rows, callee_rows, predicates, stack_top, ..Frame::default() });
    }

    /// Adds a path, or its lanes to one that is at the same point.
    #[inline]
    pub fn add(&mut self, path: Path) {
        if path.lanes == 0 {
            return;
        }
        let joins = |other: &&mut Path| {
            (other.pc, other.frame) == (path.pc, path.frame)
                && (other.state == path.state || other.is_runnable() && path.is_runnable())
        };
        match self.paths.iter_mut().find(joins) {
            Some(other) => {
                other.lanes |= path.lanes;
                if path.state == PathState::Parked {
                    other.state = path.state;
                }
            }
            None => self.paths.push(path),
        }
    }

    /// Removes the path that runs next, and gives the addresses in which it meets no other.
    #[inline]
    pub fn take_next(&mut self) -> Option<(Path, std::ops::Range<Pc>)> {
        if let [only] = self.paths[..]
            && only.is_runnable()
        {
            self.paths.clear();
            (self.impatience, self.has_parked) = (0, false);
            return Some((Path { state: PathState::Ready, ..only }, 0..Pc::MAX));
        }
        self.take_next_of_several()
    }

    fn take_next_of_several(&mut self) -> Option<(Path, std::ops::Range<Pc>)> {
        let index = self.first(PathState::Ready).or_else(|| {
            self.paths.iter_mut().filter(|path| path.is_runnable()).for_each(|path| path.state = PathState::Ready);
            self.first(PathState::Ready).or_else(|| self.first(PathState::Converging))
        })?;
        let path = self.paths.swap_remove(index);
        let mut alone = 0..Pc::MAX;
        for other in self.paths.iter().filter(|other| other.frame == path.frame && other.is_runnable()) {
            if other.pc > path.pc {
                alone.end = alone.end.min(other.pc);
            } else {
                alone.start = alone.start.max(other.pc + 1);
            }
        }
        Some((path, alone))
    }

    fn first(&self, state: PathState) -> Option<usize> {
        let candidates = self.paths.iter().enumerate().filter(|(_, path)| path.state == state);
        candidates
            .min_by_key(|(_, path)| (Reverse(self.frames[path.frame as usize].depth), path.pc))
            .map(|entry| entry.0)
    }

    /// Notes that the running path has looped, at an ordered operation or else to the end of its budget, and tells
    /// whether it should now let the others run.
    pub fn has_spun(&mut self, at_ordered: bool) -> bool {
        if !std::mem::take(&mut self.looped) || !self.paths.iter().any(Path::is_runnable) {
            return false;
        }
        self.impatience += if at_ordered { ORDERED_LOOP_COST } else { 1 };
        let parks = self.impatience >= if self.has_parked { LATER_PATIENCE } else { FIRST_PATIENCE };
        if parks {
            (self.impatience, self.has_parked) = (0, true);
        }
        parks
    }

    /// Notes that the running path sleeps, which counts against it when it next loops.
    pub fn note_sleep(&mut self) {
        self.impatience = self.impatience.saturating_add(SLEEP_COST).min(FIRST_PATIENCE);
    }

    #[inline]
    pub fn replies(&mut self) -> &mut [Row] {
        if self.replies.is_empty() {
            self.replies = vec![Row::default(); REPLY_WORDS];
        }
        &mut self.replies
    }

    /// Writes `bytes` at `offset` in one lane's reply.
    #[inline]
    pub fn reply(&mut self, lane: usize, offset: usize, bytes: &[u8]) {
        match <[u8; 4]>::try_from(bytes) {
            Ok(word) if offset.is_multiple_of(4) => self.replies()[offset / 4].0[lane] = u32::from_le_bytes(word),
            _ => write_column(self.replies(), lane, offset, bytes),
        }
    }
}

/// Reads one lane's bytes from rows that interleave the lanes by words.
#[inline]
pub fn read_column(rows: &[Row], lane: usize, offset: usize, into: &mut [u8]) {
    for (at, byte) in (offset..).zip(into) {
        *byte = rows[at / 4].0[lane].to_le_bytes()[at % 4];
    }
}

/// Writes them.
#[inline]
pub fn write_column(rows: &mut [Row], lane: usize, offset: usize, from: &[u8]) {
    for (at, &byte) in (offset..).zip(from) {
        bytemuck::bytes_of_mut(&mut rows[at / 4].0[lane])[at % 4] = byte;
    }
}
