//! Clusters: their barrier, and their blocks' access to each other's shared memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::FaultKind;
use super::block::Block;
use super::commit::Commit;
use super::context::Context;
use super::outbox::{Origin, Outbox, Remote, Request};
use crate::machine::{LaneMask, LaunchId};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    /// The SM and the slot of each block that is resident, by rank.
    members: BTreeMap<u32, (usize, usize)>,
    /// The ranks that have arrived at the barrier, and those that are done.
    arrived: u64,
    gone: u64,
}

/// The clusters that have a resident block, by launch and number.
pub type Clusters = BTreeMap<(LaunchId, u64), Cluster>;

impl Block {
    /// Stands for the block as a whole.
    pub fn origin(&self) -> Origin {
        Origin { launch: self.launch, block: self.index, thread: 0, slot: 0, pc: 0 }
    }

    /// Lets the block arrive at its cluster's barrier once all its warps have.
    pub fn check_cluster_arrival(&mut self, outbox: &mut Outbox) {
        if self.cluster_arrivals == 0 || self.live & !self.cluster_arrivals != 0 {
            return;
        }
        self.cluster_arrivals = 0;
        if self.cluster_blocks == 1 {
            self.finish_cluster_phase()
        } else {
            outbox.requests.push((self.origin(), Request::Arrive))
        }
    }

    fn finish_cluster_phase(&mut self) {
        self.cluster_phase = self.cluster_phase.wrapping_add(1);
        self.wake_remote_waiters();
    }
}

impl Context<'_> {
    /// Lets lanes arrive at the cluster's barrier, and the warp once all its lanes have.
    pub fn arrive_at_cluster(&mut self, lanes: LaneMask) {
        self.warp.cluster_arrivals |= lanes;
        self.warp.cluster_phase = self.block.cluster_phase.wrapping_add(1);
        if self.warp.live & !self.warp.cluster_arrivals == 0 {
            self.warp.cluster_arrivals = 0;
            self.block.cluster_arrivals |= 1 << self.warp.index;
            self.block.check_cluster_arrival(self.outbox);
        }
    }
}

impl Commit<'_> {
    /// The cluster of the block that asked, and the block's rank.
    fn membership(&self) -> ((LaunchId, u64), u32) {
        let blocks = u64::from(self.launch.info().blocks_per_cluster());
        ((self.origin.launch, self.origin.block / blocks), (self.origin.block % blocks) as u32)
    }

    pub fn join_cluster(&mut self, block_slot: usize) {
        let (key, rank) = self.membership();
        self.common.clusters.entry(key).or_default().members.insert(rank, (self.sm, block_slot));
    }

    /// A block arrives at the barrier, or `leaves` for good.
    pub fn pass_cluster_barrier(&mut self, leaves: bool) {
        let ((key, rank), all) = (self.membership(), u64::MAX >> (64 - self.launch.info().blocks_per_cluster()));
        let Some(cluster) = self.common.clusters.get_mut(&key) else { return };
        if leaves {
            cluster.members.remove(&rank);
            cluster.gone |= 1 << rank;
        } else {
            cluster.arrived |= 1 << rank;
        }
        if cluster.gone == all {
            self.common.clusters.remove(&key);
        } else if cluster.arrived != 0 && cluster.arrived | cluster.gone == all {
            cluster.arrived = 0;
            for rank in cluster.members.keys().copied().collect::<Vec<_>>() {
                self.with_member(rank, Block::finish_cluster_phase);
            }
        }
    }

    /// Acts on a block of the cluster, if it is resident.
    fn with_member<T>(&mut self, rank: u32, act: impl FnOnce(&mut Block) -> T) -> Option<T> {
        let (key, own_rank) = self.membership();
        let &(sm, slot) = self.common.clusters.get(&key)?.members.get(&rank)?;
        let state = &mut self.executor.cores[sm].0.write().state;
        let (block, index) = (&mut state.blocks[slot], self.origin.block - u64::from(own_rank) + u64::from(rank));
        let result = (block.live != 0 && (block.launch, block.index) == (key.0, index)).then(|| act(block))?;
        state.woken |= block.take_woken();
        if state.woken != 0 {
            self.committed.woken.push(sm);
        }
        Some(result)
    }

    pub fn access_remote(&mut self, rank: u32, offset: u32, action: Remote) {
        let outside = || format!("shared address {offset:#x} is out of range in block {rank} of the cluster");
        let outcome = self.with_member(rank, |block| {
            Ok(match &action {
                Remote::Read(bytes) => {
                    Some((0, block.shared_range(offset, *bytes as usize).ok_or_else(outside)?.to_vec()))
                }
                Remote::Write(bytes) => {
                    block.shared_range(offset, bytes.len()).ok_or_else(outside)?.copy_from_slice(bytes);
                    None
                }
                Remote::Modify(change) => {
                    let bytes = change.ty.bytes() as usize;
                    let old = change.apply(block.shared_range(offset, bytes).ok_or_else(outside)?);
                    change.reply.map(|at| (at, old[..bytes].to_vec()))
                }
                Remote::Signal(signal) => block.signal(offset, *signal).map(|_| None)?,
            })
        });
        let absent = format!("an access to the shared memory of block {rank} of the cluster, which is not running");
        match outcome {
            Some(Ok(reply)) => reply.into_iter().for_each(|(at, bytes)| self.reply(at.into(), &bytes)),
            Some(Err(cause)) => self.fault(FaultKind::IllegalAddress, cause),
            None if matches!(action, Remote::Read(_))
                || matches!(action, Remote::Modify(change) if change.reply.is_some()) =>
            {
                self.fault(FaultKind::IllegalAddress, absent);
            }
            // The block may have left in this very epoch, after the access.
            None => self.warn(&absent),
        }
    }
}
