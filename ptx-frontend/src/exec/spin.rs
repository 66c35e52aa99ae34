//! Finds warps that spin, by looking at them now and then. A run only notes that the warp has run.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::code::{Action, Op};
use super::executor::Executor;
use super::launch::Launch;
use super::outbox::Origin;
use super::storage::RegisterFile;
use super::warp::{Path, Warp};
use super::{Place, ones};
use crate::ir::AtomicOp;
use crate::isa::Slot;
use crate::machine::WARP_SIZE;

/// How many looks must find a warp as it was.
const LOOKS: u8 = 20;
/// A loop may pause at several places, so this many looks in a row may find its registers otherwise.
const LOOKS_ELSEWHERE: u8 = 8;

/// What the looks at one warp have found.
#[derive(Clone, Debug, Default)]
pub struct Sightings {
    pub has_run: bool,
    registers: Streak,
    /// For a loop that counts its turns, whose registers never repeat.
    polled_address: Streak,
}

#[derive(Clone, Debug, Default)]
struct Streak {
    hash: Option<u64>,
    hits: u8,
    misses: u8,
}

impl Streak {
    /// Whether `hash` has now been seen often enough.
    fn see(&mut self, hash: Option<u64>, misses_allowed: u8) -> bool {
        if hash.is_some() && hash == self.hash {
            (self.hits, self.misses) = (self.hits.saturating_add(1), 0);
        } else if self.hits > 0 && self.misses < misses_allowed {
            self.misses += 1;
        } else {
            *self = Self { hash, hits: hash.is_some().into(), misses: 0 };
        }
        self.hits >= LOOKS
    }
}

impl Executor {
    /// Looks at one warp of each SM that has run since the last look, and tells where those are that spin.
    pub fn look_for_spins(&self) -> Vec<Place> {
        let mut places = Vec::new();
        for core in &self.cores {
            let (core, mut has_looked) = (&mut *core.0.write(), false);
            for (block, launch) in core.state.blocks.iter().zip(&core.launches) {
                let Some(launch) = launch else { continue };
                for slot in ones(block.live.into()).map(|warp| block.slots[warp]) {
                    let (warp, storage) = &mut core.state.warps[usize::from(slot)];
                    if std::mem::take(&mut warp.sightings.has_run)
                        && !std::mem::replace(&mut has_looked, true)
                        && let Some(Path { pc, lanes, .. }) = spinning_path(warp, &mut storage.file, launch)
                    {
                        let thread = u32::from(warp.index) * WARP_SIZE as u32 + lanes.trailing_zeros();
                        places.push(launch.place(Origin { thread, pc, ..block.origin() }));
                    }
                }
            }
        }
        places
    }
}

fn spinning_path(warp: &mut Warp, file: &mut RegisterFile, launch: &Launch) -> Option<Path> {
    let mut path = *warp.paths.iter().find(|path| path.is_runnable())?;
    if let Some(pending) = warp.pending {
        (path.pc, path.frame, path.lanes) = (pending.pc, pending.frame, pending.lanes);
    }
    let all = FxBuildHasher.hash_one((path.pc, bytemuck::cast_slice::<_, u8>(&file.rows), &file.predicates));
    let registers = file.registers(&warp.frames[path.frame as usize], launch.pool.rows());
    let address = polled_address(&launch.executable.ops[path.pc as usize]);
    let polled = address.map(|address| FxBuildHasher.hash_one((path.pc, registers.row(address).0)));
    let seen = &mut warp.sightings;
    (seen.registers.see(Some(all), LOOKS_ELSEWHERE) | seen.polled_address.see(polled, 0)).then_some(path)
}

/// The register with the address, if `op` is of a kind that tests a flag or takes a lock.
fn polled_address(op: &Op) -> Option<Slot> {
    match &op.action {
        Action::Transfer(transfer) if op.ordered => transfer.loads_from(),
        Action::Atomic(atomic) if matches!(atomic.op, AtomicOp::Cas | AtomicOp::Exch) => Some(atomic.operands.srcs[0]),
        _ => None,
    }
}
