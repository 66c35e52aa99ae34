//! Tells where the resident warps are, and what they wait for.

use std::collections::BTreeMap;

use super::block::Block;
use super::builtin::mbarrier;
use super::code::Pc;
use super::executor::Executor;
use super::outbox::Origin;
use super::warp::{PathState, Warp};
use super::{Place, ones};
use crate::machine::{LaunchId, WARP_SIZE};

/// The most places that a description lists.
const MAX_PLACES: usize = 32;

/// Warps that are at the same operation, in the same kind of state.
struct Group {
    warps: usize,
    /// What the first of them does, and where.
    doing: String,
    place: Place,
}

impl Executor {
    /// One paragraph for each line at which warps wait or run: how many, and the first one's thread and state.
    pub fn describe_waits(&self) -> Vec<String> {
        let mut groups = BTreeMap::<(LaunchId, Pc, bool), Group>::new();
        let mut left_out = 0;
        for sm in 0..self.cores.len() {
            let core = self.core(sm);
            for (block, launch) in core.state.blocks.iter().zip(&core.launches) {
                let Some(launch) = launch else { continue };
                for slot in ones(block.live.into()).map(|warp| block.slots[warp]) {
                    let warp = &core.state.warps[usize::from(slot)].0;
                    let wait = describe_wait(warp, block);
                    let at_barrier = block.barriers.named.iter().any(|barrier| barrier.waiting >> warp.index & 1 != 0);
                    for path in &warp.paths {
                        let pc = path.pc - Pc::from(at_barrier && path.state == PathState::Ready);
                        let key = (launch.id(), pc, wait.is_some());
                        if groups.len() == MAX_PLACES && !groups.contains_key(&key) {
                            left_out += 1;
                            continue;
                        }
                        let describe = || {
                            let thread = u32::from(warp.index) * WARP_SIZE as u32 + path.lanes.trailing_zeros();
                            let running =
                                if path.is_runnable() { "running" } else { "waiting for other lanes of the warp" };
                            let doing = wait.clone().unwrap_or_else(|| running.to_owned());
                            Group { warps: 0, doing, place: launch.place(Origin { thread, pc, ..block.origin() }) }
                        };
                        groups.entry(key).or_insert_with(describe).warps += 1;
                    }
                }
            }
        }
        let paragraph = |Group { warps, doing, place }| match warps {
            1 => format!("1 warp is {doing}, in {place}"),
            _ => format!("{warps} warps are here; the first is {doing}, in {place}"),
        };
        let rest = (left_out > 0).then(|| format!("{left_out} more warps are at other lines"));
        groups.into_values().map(paragraph).chain(rest).collect()
    }
}

fn describe_wait(warp: &Warp, block: &Block) -> Option<String> {
    let warps = |mask: u32| ones(mask.into()).map(|warp| warp.to_string()).collect::<Vec<_>>().join(", ");
    let me = 1 << warp.index;
    if let Some((number, barrier)) =
        block.barriers.named.iter().enumerate().find(|(_, barrier)| barrier.waiting & me != 0)
    {
        let expected = if barrier.expected == 0 { block.live.count_ones() } else { barrier.expected.into() };
        let (arrived, missing) = (barrier.arrivals, warps(block.live & !barrier.arrived));
        return Some(format!(
            "waiting at barrier {number}, which has {arrived} of its {expected} warps (not yet: {missing})"
        ));
    }
    if let Some(address) = warp.awaited_mbarrier {
        let state = bytemuck::cast_slice::<_, u64>(&block.shared).get(address as usize / 8).copied().unwrap_or(0);
        return Some(format!("waiting on the mbarrier at shared address {address:#x}, {}", mbarrier::describe(state)));
    }
    (block.remote_waiters & me != 0).then(|| "waiting at its cluster's barrier".to_owned())
}
