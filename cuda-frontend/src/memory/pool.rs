//! Stream-ordered allocation.
//!
//! An allocation gets its address at once. A freed block stays in its pool: its own stream may have it again straight
//! away, and anyone once the host has seen that stream pass the free.

use std::collections::BTreeMap;

use super::Source;
use crate::driver::{Command, Host, State, StreamId};
use crate::error::{Code, Result, require};
use crate::handle::{Handle, Kind, Resource};
use crate::timeline::Ticket;

pub(crate) type PoolId = Handle<Pool>;

pub(crate) struct Pool {
    pub device: usize,
    /// The idle memory that it may keep when the host synchronizes.
    pub release_threshold: u64,
    /// The three `REUSE_*` attributes, which change nothing here.
    pub reuse_policies: [i32; 3],
    /// The access that other devices have been given.
    pub access: BTreeMap<usize, u32>,
    pub used: Usage,
    pub reserved: Usage,
    /// Freed blocks by size and address, each with the free that it waits for.
    idle: BTreeMap<(u64, u64), Option<PendingFree>>,
    /// Destroyed by the program, but with blocks still out.
    is_orphan: bool,
}

/// A number of bytes, and its peak.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub current: u64,
    pub high: u64,
}

pub(super) struct PendingFree {
    stream: StreamId,
    ticket: Ticket,
}

impl Resource for Pool {
    const KIND: Kind = Kind::Pool;
    const INVALID: Code = Code::InvalidValue;
}

impl Usage {
    pub(crate) fn add(&mut self, bytes: u64) {
        self.current += bytes;
        self.high = self.high.max(self.current);
    }
}

impl Pool {
    pub(crate) fn new(device: usize) -> Self {
        Self {
            device,
            release_threshold: 0,
            reuse_policies: [1; 3],
            access: BTreeMap::new(),
            used: Usage::default(),
            reserved: Usage::default(),
            idle: BTreeMap::new(),
            is_orphan: false,
        }
    }
}

impl State {
    pub(super) fn return_to_pool(&mut self, pool: PoolId, address: u64, free: Option<PendingFree>) -> Result {
        let bytes = self.address_space().allocation(address).ok_or(Code::InvalidValue)?.bytes;
        let pool = self.pools.get_mut(pool)?;
        pool.used.current -= bytes;
        pool.idle.insert((bytes, address), free);
        Ok(())
    }

    /// Gives a pool's idle blocks back to its device, until it holds no more than `keep` bytes.
    pub(crate) fn trim_pool(&mut self, pool: PoolId, keep: u64) -> Result {
        let Pool { device, idle, reserved, .. } = self.pools.get_mut(pool)?;
        idle.retain(|&(bytes, address), free| {
            let is_spare =
                reserved.current > keep && free.as_ref().is_none_or(|free| free.ticket.finished_by(self.host_time));
            let is_freed = is_spare && self.devices[*device].memory.free(address).is_ok();
            reserved.current -= if is_freed { bytes } else { 0 };
            !is_freed
        });
        Ok(())
    }

    /// Trims every pool to its threshold, as happens whenever the host synchronizes.
    pub(crate) fn trim_pools(&mut self) {
        for id in self.pools.select(|pool| pool.reserved.current > pool.release_threshold) {
            // The pool was found just now, so neither step is refused.
            let _ = self.pools.get(id).map(|pool| pool.release_threshold).and_then(|keep| self.trim_pool(id, keep));
        }
        self.pools.retain(|pool| !pool.is_orphan || pool.reserved.current > 0);
    }

    pub(crate) fn destroy_pool(&mut self, id: PoolId) -> Result {
        let pool = self.pools.get_mut(id)?;
        let device = &mut self.devices[pool.device];
        require(id != device.default_pool && !pool.is_orphan)?;
        if device.current_pool == id {
            device.current_pool = device.default_pool;
        }
        (pool.is_orphan, pool.release_threshold) = (true, 0);
        self.trim_pools();
        Ok(())
    }

    /// A block of exactly `bytes` that work in `stream` may use.
    fn take_block(&mut self, id: PoolId, stream: StreamId, bytes: u64) -> Result<u64> {
        let pool = self.pools.get_mut(id)?;
        let is_ready = |free: &PendingFree| free.stream == stream || free.ticket.finished_by(self.host_time);
        let ready =
            pool.idle.range((bytes, 0)..=(bytes, u64::MAX)).find(|(_, free)| free.as_ref().is_none_or(is_ready));
        let address = match ready.map(|(&block, _)| block) {
            Some(block @ (_, address)) => {
                pool.idle.remove(&block);
                address
            }
            None => self.devices[pool.device].memory.allocate(bytes).inspect(|_| pool.reserved.add(bytes))?,
        };
        pool.used.add(bytes);
        Ok(address)
    }
}

impl Host<'_> {
    /// Allocates in stream order, from `pool` or else from the current pool of the stream's device.
    pub(crate) fn allocate_in_order(&mut self, stream: StreamId, pool: Option<PoolId>, bytes: u64) -> Result<u64> {
        if bytes == 0 {
            return Ok(0);
        }
        let origin = self.origin(stream)?;
        let pool = pool.unwrap_or(self.devices[origin.device].current_pool);
        if self.live_frontier(stream)?.is_some() {
            let device = self.pools.get(pool)?.device;
            let allocation = self.allocate_for_graph(device, bytes)?;
            let address = allocation.address;
            return self.submit(stream, Command::Allocate(allocation)).map(|()| address);
        }
        let address = self.take_block(pool, stream, bytes).or_else(|_| {
            // Frees that are still queued may make room.
            self.drain(origin.context)?;
            self.trim_pool(pool, 0)?;
            self.take_block(pool, stream, bytes)
        })?;
        self.allocations.insert(address, origin.context, Source::Pool(pool));
        Ok(address)
    }

    /// Frees in stream order.
    pub(crate) fn free_in_order(&mut self, stream: StreamId, address: u64) -> Result {
        if self.is_graph_allocation(address) {
            return self.submit(stream, Command::Free(address));
        }
        require(self.live_frontier(stream)?.is_none())?;
        let Some(Source::Pool(pool)) = self.allocations.source(address) else {
            return self.free(address, |source| source == Source::Device);
        };
        let ticket = self.enqueue(stream, |state, origin, after| state.add_command(origin, &Command::Empty, after))?;
        self.allocations.remove(address);
        self.return_to_pool(pool, address, Some(PendingFree { stream, ticket }))
    }
}
