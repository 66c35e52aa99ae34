//! The functional state of one SM.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::block::Block;
use super::builtin::mbarrier::Signal;
use super::context::Context;
use super::executor::Device;
use super::launch::Launch;
use super::outbox::{Origin, Outbox, Remote, Request};
use super::storage::Storage;
use super::warp::Warp;
use super::{FaultKind, ones, rows, window};
use crate::isa::Row;
use crate::machine::{Clock, Observer, Stop, Token, WARP_SIZE, Wait};

/// Counts of machine operations.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Executed {
    pub warp_instructions: u64,
    pub thread_instructions: u64,
}

/// What an `mbarrier` is told when an asynchronous operation completes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Completion {
    pub origin: Origin,
    pub block_slot: u8,
    /// Its shared address, perhaps in another block.
    pub mbarrier: u32,
    pub signal: Signal,
    pub repeats: u32,
}

/// The completions that wait for timing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tokens {
    completions: Vec<Option<Completion>>,
    free: Vec<Token>,
}

impl Tokens {
    pub fn issue(&mut self, completion: Completion) -> Token {
        let token = self.free.pop().unwrap_or_else(|| {
            self.completions.push(None);
            Token(self.completions.len() as u32 - 1)
        });
        self.completions[token.0 as usize] = Some(completion);
        token
    }

    fn redeem(&mut self, token: Token) -> Option<Completion> {
        self.completions.get_mut(token.0 as usize)?.take().inspect(|_| self.free.push(token))
    }
}

/// All of a core that a checkpoint holds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct CoreState {
    pub warps: Vec<(Warp, Storage)>,
    pub blocks: Vec<Block>,
    /// Shared memory passes from block to block uncleared, so what a thread finds there depends on this SM alone.
    spare_shared: Vec<Vec<Row>>,
    tokens: Tokens,
    pub woken: u64,
    pub awaiting_commit: u64,
    executed: Executed,
}

/// The warps and blocks that are resident on one SM.
pub struct Core {
    sm: usize,
    device: Arc<Device>,
    pub(super) state: CoreState,
    /// The launch of each resident block.
    pub(super) launches: Vec<Option<Arc<Launch>>>,
    pub(super) outbox: Outbox,
}

impl Core {
    pub(super) fn new(sm: usize, device: Arc<Device>) -> Self {
        Self { sm, device, state: CoreState::default(), launches: Vec::new(), outbox: Outbox::default() }
    }

    /// Makes the `index`th block of a launch resident, in free slots. It has one of `warp_slots` for each warp.
    pub fn start_block(&mut self, launch: &Arc<Launch>, index: u64, block_slot: usize, warp_slots: &[u8]) {
        let (state, info) = (&mut self.state, launch.info());
        if state.blocks.len() <= block_slot {
            state.blocks.resize_with(block_slot + 1, Block::default);
            self.launches.resize(block_slot + 1, None);
        }
        self.launches[block_slot] = Some(launch.clone());
        let mut shared = state.spare_shared.pop().unwrap_or_default();
        shared.resize(launch.shared_rows, Row::default());
        let (block, cluster_blocks) = (&mut state.blocks[block_slot], info.blocks_per_cluster());
        let mut barriers = std::mem::take(&mut block.barriers);
        barriers.named.clear();
        *block = Block {
            launch: launch.id(),
            index,
            coordinates: info.block_coordinates(index),
            rank: (index % u64::from(cluster_blocks)) as u32,
            cluster_blocks,
            live: u32::MAX >> (32 - warp_slots.len()),
            shared,
            slots: warp_slots.into(),
            barriers,
            ..Block::default()
        };
        if cluster_blocks > 1 {
            self.outbox.requests.push((block.origin(), Request::Join { block_slot }));
        }

        let threads = info.threads_per_block() as usize;
        for (number, &slot) in warp_slots.iter().enumerate() {
            if state.warps.len() <= slot.into() {
                state.warps.resize_with(usize::from(slot) + 1, Default::default);
            }
            let lanes = u32::MAX >> ((number + 1) * WARP_SIZE).saturating_sub(threads);
            state.warps[usize::from(slot)].0.start(
                block_slot as u8,
                number as u8,
                lanes,
                &launch.executable.routines[0],
            );
        }
    }

    /// Runs a warp ahead, for about `budget` operations or up to its next ordered one.
    ///
    /// Without an observer, tokens complete at once and a barrier need not be the first operation.
    pub fn run(&mut self, warp: usize, clock: Clock, budget: u32, observer: Option<&mut (dyn Observer + '_)>) -> Stop {
        let (slot, state) = (warp, &mut self.state);
        let (warp, storage) = &mut state.warps[slot];
        let Some(launch) = self.launches[usize::from(warp.block_slot)].as_deref().filter(|_| warp.live != 0) else {
            return Stop::Exited;
        };
        if !warp.has_storage {
            storage.acquire(&warp.frames[0]);
            warp.has_storage = true;
        } else if let (Some(_), Some(path)) = (&observer, warp.paths.last()) {
            // Timing has run many other warps since this one.
            storage.file.prefetch(&warp.frames[path.frame as usize], launch.executable.rows_ahead[path.pc as usize]);
        }
        let mut context = Context {
            device: &self.device,
            launch,
            ops: &launch.executable.ops,
            sm: self.sm,
            slot,
            block: &mut state.blocks[usize::from(warp.block_slot)],
            warp,
            stack: &mut storage.stack,
            outbox: &mut self.outbox,
            tokens: &mut state.tokens,
            executed: &mut state.executed,
            observer: observer.map(|observer| observer as &mut dyn Observer),
            clock,
            budget: budget.max(1),
            has_run: false,
            pc: 0,
            frame: 0,
            limit: 0,
            pause: None,
            recent: [None; 2],
        };
        let stop = self
            .device
            .simd
            .run(
                #[inline(always)]
                || context.run(&mut storage.file),
            )
            .unwrap_or_else(|trap| {
                let (kind, lane, cause) = *trap.0;
                context.request(lane, Request::Fault(kind, cause));
                Stop::Faulted
            });
        if context.pause != Some(super::context::Pause::Retry) {
            context.warp.retrying = None;
        }
        if context.block.woken != 0 {
            state.woken |= context.block.take_woken();
        }
        match stop {
            Stop::Waiting(Wait::Commit) => state.awaiting_commit |= 1 << slot,
            Stop::Exited => storage.release(),
            _ => {}
        }
        stop
    }

    /// Asks the host for what running or retiring these `warps` will touch first. It changes nothing.
    pub fn prefetch(&self, warps: u64) {
        for (warp, storage) in ones(warps).filter_map(|slot| self.state.warps.get(slot)) {
            rows::prefetch_all(warp);
            rows::prefetch_all(storage);
        }
        self.state.blocks.iter().for_each(rows::prefetch_all);
        rows::prefetch_all(&self.launches[..]);
    }

    /// Takes an exited warp out of its block, and so out of its barriers. Tells whether the block is now done.
    pub fn retire(&mut self, warp: usize) -> bool {
        let Warp { block_slot, index, .. } = self.state.warps[warp].0;
        let block = &mut self.state.blocks[usize::from(block_slot)];
        block.live &= !(1 << index);
        if block.live != 0 {
            block.release_barriers();
            block.check_cluster_arrival(&mut self.outbox);
            self.state.woken |= block.take_woken();
            return false;
        }
        if block.cluster_blocks > 1 {
            self.outbox.requests.push((block.origin(), Request::Leave));
        }
        self.state.spare_shared.push(std::mem::take(&mut block.shared));
        self.launches[usize::from(block_slot)] = None;
        true
    }

    /// The slots of the waiting warps that can go on, each reported once.
    #[inline]
    pub fn take_woken(&mut self) -> u64 {
        std::mem::take(&mut self.state.woken)
    }

    /// Completes an asynchronous operation, which advances its `mbarrier`.
    pub fn complete(&mut self, token: Token) {
        let Some(completion) = self.state.tokens.redeem(token) else { return };
        let block = &mut self.state.blocks[usize::from(completion.block_slot)];
        completion.apply(block, &mut self.outbox);
        self.state.woken |= block.take_woken();
    }

    /// The machine operations run since the last call: once for each warp, and once for each thread.
    pub fn take_executed(&mut self) -> (u64, u64) {
        let Executed { warp_instructions, thread_instructions } = std::mem::take(&mut self.state.executed);
        (warp_instructions, thread_instructions)
    }

    pub(super) fn needs_commit(&self) -> bool {
        self.state.awaiting_commit != 0 || !self.outbox.is_empty()
    }

    /// Hands the results of committed atomics to their warps, and empties the outbox.
    pub(super) fn settle(&mut self) {
        for (reply, value, bytes) in self.outbox.updates.iter().filter_map(|update| update.outcome()) {
            let warp = &mut self.state.warps[usize::from(reply.slot)].0;
            warp.reply(reply.lane.into(), reply.offset.into(), &value.to_le_bytes()[..bytes]);
        }
        self.outbox.clear();
    }
}

impl Completion {
    /// `block` is what the issuer's slot now holds.
    pub(super) fn apply(self, block: &mut Block, outbox: &mut Outbox) {
        let Self { origin, mbarrier, signal, .. } = self;
        let is_resident = block.live != 0 && (block.launch, block.index) == (origin.launch, origin.block);
        for _ in 0..self.repeats {
            match window::remote_place(mbarrier) {
                Some((rank, offset)) => {
                    outbox.requests.push((origin, Request::Remote { rank, offset, action: Remote::Signal(signal) }))
                }
                None if is_resident => {
                    if let Err(cause) = block.signal(mbarrier, signal) {
                        outbox.requests.push((origin, Request::Fault(FaultKind::IllegalInstruction, cause)));
                    }
                }
                None => {}
            }
        }
    }
}
