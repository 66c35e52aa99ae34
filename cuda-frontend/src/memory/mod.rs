//! What CUDA adds to the address space: who owns each allocation, pools, hints, and copies.

mod advice;
mod copy;
#[expect(unsafe_code, reason = "it copies the program's own memory")]
mod pointer;
mod pool;
mod transfer;

use std::collections::BTreeMap;

use heddle_ptx::memory::{ALIGNMENT, Kind, MemoryError};

pub(crate) use advice::{Advice, Location};
pub(crate) use copy::{ArrayLayout, Blocking, CopyRequest, End, FillRequest, Place};
pub(crate) use pointer::Pointer;
pub(crate) use pool::{Pool, PoolId, Usage};
pub(crate) use transfer::Transfer;

use crate::driver::{ContextId, Host, State};
use crate::error::{Code, Error, Result, require};

/// The allocations that programs have made, by first address. A module's variables are not among them.
#[derive(Default)]
pub(crate) struct Allocations {
    owners: BTreeMap<u64, Owner>,
    made: u64,
}

/// CUDA's side of an allocation.
pub(crate) struct Owner {
    pub context: ContextId,
    pub source: Source,
    /// No other allocation has had it.
    pub serial: u64,
    advice: advice::Advices,
}

/// How an allocation was made, which decides how it can be freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Device,
    Managed,
    Pinned { flags: u32 },
    Registered { flags: u32 },
    Pool(PoolId),
    Graph,
}

impl From<MemoryError> for Error {
    fn from(error: MemoryError) -> Self {
        match error {
            MemoryError::OutOfMemory(_) => Code::OutOfMemory.into(),
            MemoryError::Host(_) => Code::OutOfMemory.because(error),
            MemoryError::TooManyDevices => Code::InvalidDevice.because(error),
            _ => Code::InvalidValue.into(),
        }
    }
}

impl Allocations {
    pub(crate) fn insert(&mut self, address: u64, context: ContextId, source: Source) {
        self.made += 1;
        self.owners.insert(address, Owner { context, source, serial: self.made, advice: Default::default() });
    }

    pub(crate) fn remove(&mut self, address: u64) {
        self.owners.remove(&address);
    }

    /// How the allocation that starts at `address` was made.
    pub(crate) fn source(&self, address: u64) -> Option<Source> {
        self.owners.get(&address).map(|owner| owner.source)
    }
}

impl State {
    /// Allocates device, managed or pinned memory.
    pub(crate) fn allocate(&mut self, context: ContextId, source: Source, bytes: u64) -> Result<u64> {
        let kind = match source {
            Source::Managed => Kind::Managed,
            Source::Pinned { .. } => Kind::Pinned,
            _ => Kind::Device,
        };
        let address = self.device_of(context)?.memory.allocate_as(kind, bytes, ALIGNMENT)?;
        self.allocations.insert(address, context, source);
        Ok(address)
    }

    /// Lets the devices use the program's own memory.
    pub(crate) fn register(&mut self, context: ContextId, start: Pointer, bytes: u64, flags: u32) -> Result {
        const READ_ONLY: u32 = 8;
        let memory = &self.device_of(context)?.memory;
        let is_allocated = memory.allocation(start.address()).is_some_and(|known| known.kind != Kind::Registered);
        require(!is_allocated && start.is_mapped(bytes))?;
        match start.register(memory, bytes, flags & READ_ONLY != 0) {
            Err(MemoryError::InUse(_)) => return Err(Code::HostMemoryAlreadyRegistered.into()),
            outcome => outcome?,
        }
        self.allocations.insert(start.address(), context, Source::Registered { flags });
        Ok(())
    }

    /// The owner of the allocation that holds `address`.
    pub(crate) fn owner(&self, address: u64) -> Option<&Owner> {
        self.allocations.owners.get(&self.address_space().allocation(address)?.start)
    }

    /// Frees the allocation at `address`, which no queued work uses.
    fn release(&mut self, address: u64) -> Result {
        match self.allocations.source(address).ok_or(Code::InvalidValue)? {
            Source::Graph => return self.retire_graph_allocation(address),
            Source::Pool(pool) => self.return_to_pool(pool, address, None)?,
            Source::Registered { .. } => self.address_space().unregister(address)?,
            _ => drop(self.address_space().free(address)?),
        }
        self.allocations.remove(address);
        Ok(())
    }

    pub(crate) fn free_allocations_of(&mut self, context: ContextId) {
        let owned = self.allocations.owners.iter().filter(|(_, owner)| owner.context == context);
        for address in owned.map(|(&address, _)| address).collect::<Vec<_>>() {
            // Each is a live allocation, so none is refused.
            let _ = self.release(address);
        }
    }
}

impl Host<'_> {
    /// Waits for the work that could use an allocation, and frees it if it was made in a way that is `expected`.
    pub(crate) fn free(&mut self, address: u64, expected: fn(Source) -> bool) -> Result {
        let owner = self.allocations.owners.get(&address).filter(|owner| expected(owner.source));
        let &Owner { context, source, .. } = owner.ok_or(Code::InvalidValue)?;
        // Any device may be using memory that the host can see.
        let is_private = matches!(source, Source::Device | Source::Pool(_) | Source::Graph);
        if is_private { self.drain(context) } else { self.drain_all() }?;
        self.status_of(context)?;
        self.release(address)
    }
}
