//! What travels through the memory system: a [`Request`] for part of one line, and its [`Reply`].

use serde::{Deserialize, Serialize};

use super::Sectors;

/// The size of a cache line. No request crosses one.
pub const LINE_BYTES: u64 = 128;

/// Physical addresses are below 2 to this power (256 GiB), which keeps a cache tag in 32 bits.
pub const PHYSICAL_BITS: u32 = 38;

/// What a request asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Operation {
    /// Fetches sectors. The reply carries them.
    #[default]
    Read,
    /// Stores into sectors. It is posted: there is no reply.
    Write,
    /// A read-modify-write whose reply carries the old values.
    Atomic,
    /// A read-modify-write whose result is unused. It is posted: there is no reply.
    Reduce,
    /// Follows the sender's posted requests to the home of its address, and is answered once they are performed.
    Fence,
}

impl Operation {
    /// Whether exactly one [`Reply`] comes back. Otherwise none does.
    #[inline]
    pub fn is_answered(self) -> bool {
        !matches!(self, Self::Write | Self::Reduce)
    }
}

/// Why a request exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Kind {
    /// An access to global memory.
    #[default]
    Data,
    /// An access to a thread's stack.
    Local,
    /// A texture fetch.
    Texture,
    /// A fill of a constant cache.
    Constant,
    /// A fill of an instruction cache.
    Instruction,
    /// A dirty line that leaves a cache.
    WriteBack,
    /// A read that nothing waits for yet.
    Prefetch,
    /// A read of a page table.
    PageWalk,
}

/// What the instruction says about caching.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CacheHint {
    /// Nothing.
    #[default]
    Normal,
    /// The data won't be used again soon (`.cs`, `.lu`, `evict_first`).
    EvictFirst,
    /// The data should stay (`evict_last`).
    EvictLast,
    /// The access must see other SMs' stores (`.cg`, `.cv`, volatile and scoped accesses), so it skips the L1.
    Coherent,
}

/// Whose a request is. Replies and derived requests inherit it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The launch, under which every component counts the request.
    pub launch: u32,
    /// The block's linear index in its grid.
    pub block: u32,
    /// The instruction's index in its kernel.
    pub pc: u32,
    /// The SM's index.
    pub sm: u16,
    /// The warp's slot in its SM.
    pub warp: u8,
    /// The address space, for studies in which several processes share a GPU.
    pub address_space: u8,
}

/// An access to some sectors of one line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Request {
    /// The physical address of the line's first byte.
    pub address: u64,
    /// Whose it is.
    pub origin: Origin,
    /// Any number by which the requester recognises the reply.
    pub id: u32,
    /// Free for plug-ins. Replies and derived requests inherit it.
    pub tag: u32,
    /// The component that awaits the reply, by which a network finds the way back.
    pub requester: u16,
    /// The payload on the wire: nothing for a read, whole sectors for a write.
    pub wire_bytes: u16,
    /// What it asks for.
    pub operation: Operation,
    /// Why it exists.
    pub kind: Kind,
    /// What the instruction says about caching.
    pub hint: CacheHint,
    /// The sectors that it touches.
    pub sectors: Sectors,
    /// Those of a write's sectors that it doesn't cover entirely.
    pub partial: Sectors,
    /// How many bytes a write stores into its `partial` sectors.
    pub partial_bytes: u8,
    /// How many lanes take part in an atomic.
    pub lanes: u8,
    /// The most lanes of an atomic that share one address, and so take turns.
    pub depth: u8,
}

impl Request {
    #[inline]
    fn new(operation: Operation, address: u64, sectors: Sectors, origin: Origin) -> Self {
        Self { address: address & !(LINE_BYTES - 1), origin, operation, sectors, ..Self::default() }
    }

    /// A read of `sectors` of the line that holds `address`.
    #[inline]
    pub fn read(address: u64, sectors: Sectors, origin: Origin) -> Self {
        Self::new(Operation::Read, address, sectors, origin)
    }

    /// A write that covers `sectors` entirely.
    #[inline]
    pub fn write(address: u64, sectors: Sectors, origin: Origin) -> Self {
        Self { wire_bytes: sectors.bytes() as u16, ..Self::new(Operation::Write, address, sectors, origin) }
    }

    /// Says that this write stores only `bytes`, in all, into the sectors `partial`.
    #[inline]
    pub fn with_partial(self, partial: Sectors, bytes: u8) -> Self {
        Self { partial, partial_bytes: bytes, ..self }
    }

    /// An atomic of `lanes` lanes, at most `depth` of them on one address, whose old values come back.
    #[inline]
    pub fn atomic(address: u64, sectors: Sectors, lanes: u8, depth: u8, origin: Origin) -> Self {
        let wire_bytes = sectors.bytes().max(4 * u32::from(lanes)) as u16;
        Self { lanes, depth, wire_bytes, ..Self::new(Operation::Atomic, address, sectors, origin) }
    }

    /// Like [`Request::atomic`], with no reply.
    #[inline]
    pub fn reduce(address: u64, sectors: Sectors, lanes: u8, depth: u8, origin: Origin) -> Self {
        Self { operation: Operation::Reduce, ..Self::atomic(address, sectors, lanes, depth, origin) }
    }

    /// A fence behind the posted requests to the home of `address`.
    #[inline]
    pub fn fence(address: u64, origin: Origin) -> Self {
        Self::new(Operation::Fence, address, Sectors::NONE, origin)
    }

    /// The answer to this request.
    #[inline]
    pub fn reply(&self) -> Reply {
        let wire_bytes = match self.operation {
            Operation::Atomic => self.wire_bytes,
            _ => self.sectors.bytes() as u16,
        };
        let Self { address, origin, id, tag, requester, operation, kind, hint, sectors, .. } = *self;
        Reply { address, origin, id, tag, requester, wire_bytes, operation, kind, hint, sectors }
    }
}

/// The answer to a [`Request`], whose fields it repeats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reply {
    /// The physical address of the line's first byte.
    pub address: u64,
    /// Whose it is.
    pub origin: Origin,
    /// The request's `id`.
    pub id: u32,
    /// Free for plug-ins.
    pub tag: u32,
    /// The component that awaits it.
    pub requester: u16,
    /// The payload on the wire.
    pub wire_bytes: u16,
    /// What was asked for.
    pub operation: Operation,
    /// Why it was asked for.
    pub kind: Kind,
    /// What the instruction said about caching.
    pub hint: CacheHint,
    /// The sectors that were asked for.
    pub sectors: Sectors,
}

const _: () = assert!(size_of::<Request>() <= 48 && size_of::<Reply>() <= 40);
