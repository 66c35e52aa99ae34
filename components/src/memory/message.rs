//! What travels through the memory system: a [`Request`] for part of one line, and its [`Reply`].

use heddle_engine::{Duplex, JobId, Message};
use heddle_ptx::machine::Arithmetic;
use serde::{Deserialize, Serialize};

use super::{SECTOR_BYTES, Sectors};

/// The size of a cache line. No request crosses one.
pub const LINE_BYTES: u64 = 128;

/// Physical addresses are below 2 to this power (256 GiB), which keeps a cache tag in 32 bits.
pub const PHYSICAL_BITS: u32 = 38;

/// A request's header: its address, and byte masks if it needs them.
const HEADER_BYTES: u32 = SECTOR_BYTES;

/// A port towards the memory: it sends requests, and receives their replies.
pub type Downstream = Duplex<Request, Reply>;

/// A port towards the SMs: it receives requests, and sends their replies.
pub type Upstream = Duplex<Reply, Request>;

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
    /// Tells a twin to drop its copy of a line. It is posted, and goes no further.
    Invalidate,
}

impl Operation {
    /// Whether exactly one [`Reply`] comes back. Otherwise none does.
    #[inline(always)]
    pub fn is_answered(self) -> bool {
        !matches!(self, Self::Write | Self::Reduce | Self::Invalidate)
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

impl Origin {
    /// The job under which to count.
    #[inline(always)]
    pub fn job(&self) -> JobId {
        JobId(self.launch)
    }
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
    /// Its size on the wire, header included.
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
    #[doc(hidden)]
    pub partial_bytes: u8,
    /// How many lanes take part in an atomic.
    #[doc(hidden)]
    pub lanes: u8,
    /// The most lanes of an atomic that share one address, and so take turns.
    #[doc(hidden)]
    pub depth: u8,
    /// What an atomic computes in.
    #[doc(hidden)]
    pub arithmetic: Arithmetic,
}

impl Request {
    #[inline(always)]
    fn new(operation: Operation, address: u64, sectors: Sectors, origin: Origin) -> Self {
        let (address, wire_bytes) = (address & !(LINE_BYTES - 1), HEADER_BYTES as u16);
        Self { address, origin, operation, sectors, wire_bytes, ..Self::default() }
    }

    /// A read of `sectors` of the line that holds `address`.
    #[inline(always)]
    pub fn read(address: u64, sectors: Sectors, origin: Origin) -> Self {
        Self::new(Operation::Read, address, sectors, origin)
    }

    /// A write that covers `sectors` entirely.
    #[inline(always)]
    pub fn write(address: u64, sectors: Sectors, origin: Origin) -> Self {
        // Two whole sectors or more carry their address beside them, with no header.
        let wire_bytes = sectors.bytes().max(HEADER_BYTES + SECTOR_BYTES) as u16;
        Self { wire_bytes, ..Self::new(Operation::Write, address, sectors, origin) }
    }

    /// Says that this write stores only `bytes`, in all, into the sectors `partial`.
    #[inline(always)]
    pub fn with_partial(self, partial: Sectors, bytes: u8) -> Self {
        let wire_bytes =
            if partial.is_empty() { self.wire_bytes } else { (HEADER_BYTES + self.sectors.bytes()) as u16 };
        Self { partial, partial_bytes: bytes, wire_bytes, ..self }
    }

    /// An atomic of `lanes` lanes, at most `depth` of them on one address, whose old values come back.
    #[inline(always)]
    pub fn atomic(address: u64, sectors: Sectors, lanes: u8, depth: u8, origin: Origin) -> Self {
        let request = Self { lanes, depth, ..Self::new(Operation::Atomic, address, sectors, origin) };
        // Each turn is a packet of its own, whose header has room for the operand of one lane.
        let data = if lanes > depth { request.sector_turns() * SECTOR_BYTES } else { 0 };
        let wire_bytes = u32::from(depth) * HEADER_BYTES + data;
        Self { wire_bytes: wire_bytes as u16, ..request }
    }

    /// The sectors that an atomic touches, summed over its turns.
    #[inline(always)]
    #[doc(hidden)]
    pub fn sector_turns(&self) -> u32 {
        (self.sectors.count() * u32::from(self.depth)).min(self.lanes.into())
    }

    /// Like [`Request::atomic`], with no reply.
    #[inline(always)]
    pub fn reduce(address: u64, sectors: Sectors, lanes: u8, depth: u8, origin: Origin) -> Self {
        Self { operation: Operation::Reduce, ..Self::atomic(address, sectors, lanes, depth, origin) }
    }

    /// A fence behind the posted requests to the home of `address`.
    #[inline(always)]
    pub fn fence(address: u64, origin: Origin) -> Self {
        Self::new(Operation::Fence, address, Sectors::NONE, origin)
    }

    /// A read of `sectors` on behalf of this request, such as a cache makes when it misses.
    #[inline(always)]
    pub fn fetch(&self, sectors: Sectors, id: u32) -> Self {
        Self { id, tag: self.tag, kind: self.kind, hint: self.hint, ..Self::read(self.address, sectors, self.origin) }
    }

    /// The answer to this request.
    #[inline(always)]
    pub fn reply(&self) -> Reply {
        let wire_bytes = match self.operation {
            Operation::Atomic => (self.sector_turns() * SECTOR_BYTES) as u16,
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
    /// Its size on the wire.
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

impl Message for Request {
    #[inline(always)]
    fn wire_bytes(&self) -> u32 {
        self.wire_bytes.into()
    }
}

impl Message for Reply {
    #[inline(always)]
    fn wire_bytes(&self) -> u32 {
        self.wire_bytes.into()
    }
}
