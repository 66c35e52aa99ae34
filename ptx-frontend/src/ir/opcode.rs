//! What an instruction does.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{BlockId, Effects, Extension};
use crate::isa::Form;
use crate::link::FunctionId;
use crate::machine::CacheHint;
use crate::syntax::Type;

/// What an instruction does, and what its operands are.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Opcode {
    /// Registers from registers.
    Compute(Form),
    /// From `[address]` to one register an element. An element is extended to the width of its register.
    Load(MemoryOp),
    /// Reads `[address, elements..]`.
    Store(MemoryOp),
    /// Reads `[address, elements..]`, and for compare-and-swap `[address, expected, new]`. It has no destination if
    /// the old value is not wanted.
    Atomic(MemoryOp, AtomicOp),
    /// Reads a special register that varies within a launch.
    Special(Special),
    /// An exchange between the lanes that its last source names.
    Collective(Collective),
    /// A named barrier. Reads `[barrier, threads]`, where 0 threads means all; a reduction then reads a predicate.
    Barrier(BarrierOp),
    /// Passes and returns 32-bit words. An indirect call reads the function's address first.
    Call(Callee),
    /// Anything else.
    Extension(Arc<dyn Extension>),
    /// Ends the lanes that its guard selects, or all. Control goes on to the next instruction.
    ExitIf,
    /// A terminator.
    Jump(BlockId),
    /// A terminator: to the first block where its guard holds, else to the second.
    Branch([BlockId; 2]),
    /// A terminator: to the block that its source indexes.
    Switch(Vec<BlockId>),
    /// A terminator: returns its sources, 32-bit words, to the caller.
    Return,
    /// A terminator: ends the thread.
    Exit,
}

impl Opcode {
    /// The blocks that a terminator can go to.
    pub fn targets(&self) -> &[BlockId] {
        match self {
            Self::Jump(target) => std::slice::from_ref(target),
            Self::Branch(targets) => targets,
            Self::Switch(targets) => targets,
            _ => &[],
        }
    }

    /// The same, to be changed.
    pub fn targets_mut(&mut self) -> &mut [BlockId] {
        match self {
            Self::Jump(target) => std::slice::from_mut(target),
            Self::Branch(targets) => targets,
            Self::Switch(targets) => targets,
            _ => &mut [],
        }
    }

    /// Whether it ends a block.
    pub fn is_terminator(&self) -> bool {
        matches!(self, Self::Jump(_) | Self::Branch(_) | Self::Switch(_) | Self::Return | Self::Exit)
    }

    /// What it does beyond its registers.
    pub fn effects(&self) -> Effects {
        let none = Effects::NONE;
        match self {
            Self::Compute(_) => none,
            Self::Load(memory) => Effects { reads: true, ordered: memory.order != Order::Weak, ..none },
            Self::Store(memory) => Effects { writes: true, ordered: memory.order != Order::Weak, ..none },
            Self::Special(Special::Clock | Special::GlobalTimer) => Effects { ordered: true, ..none },
            Self::Special(Special::ActiveMask) => Effects { convergent: true, ..none },
            Self::Special(_) => none,
            Self::Collective(Collective::Sync) => Effects { reads: true, writes: true, convergent: true, ..none },
            Self::Collective(_) => Effects { convergent: true, ..none },
            Self::Extension(extension) => extension.effects(),
            Self::Atomic(..) => Effects { reads: true, writes: true, ordered: true, ..none },
            _ => Effects { reads: true, writes: true, ordered: true, convergent: true },
        }
    }
}

/// The space of an address. Shared, local and parameter addresses have 32 bits, and the others 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AddressSpace {
    /// Any of the others, by the window that the address is in.
    Generic,
    /// Device memory.
    Global,
    /// Constant memory, whose addresses are those of device memory.
    Const,
    /// Shared memory, of this block or of another in its cluster.
    Shared,
    /// The thread's stack.
    Local,
    /// The kernel's argument bytes.
    Param,
}

impl AddressSpace {
    /// Whether its addresses have 64 bits.
    pub fn is_wide(self) -> bool {
        matches!(self, Self::Generic | Self::Global | Self::Const)
    }
}

/// The shape and manner of a load, store or atomic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MemoryOp {
    /// The space of the address.
    pub space: AddressSpace,
    /// The type of one element.
    pub ty: Type,
    /// How many elements each lane moves, from an address aligned to them all.
    pub vector: u8,
    /// Bytes added to the address.
    pub offset: i32,
    /// Its place in the memory model.
    pub order: Order,
    /// The threads that `order` is about.
    pub scope: Scope,
    /// How it may be cached.
    pub hint: CacheHint,
    /// Whether nothing writes the memory while the kernel runs: `.nc`, constants and arguments.
    pub read_only: bool,
    /// Whether only timing sees it. It is to local memory, at one address in every lane.
    pub moves_nothing: bool,
}

impl MemoryOp {
    /// A weak access to one element.
    pub fn new(space: AddressSpace, ty: Type) -> Self {
        let read_only = matches!(space, AddressSpace::Const | AddressSpace::Param);
        let (order, scope, hint) = (Order::Weak, Scope::Gpu, CacheHint::All);
        Self { space, ty, vector: 1, offset: 0, order, scope, hint, read_only, moves_nothing: false }
    }

    /// The bytes that each lane moves.
    #[inline]
    pub fn lane_bytes(&self) -> u32 {
        self.ty.bytes() * u32::from(self.vector)
    }
}

/// The ordering of a memory operation. Volatile accesses are `Relaxed`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "PTX's own names")]
#[non_exhaustive]
pub enum Order {
    Weak,
    Relaxed,
    Acquire,
    Release,
    AcqRel,
}

/// The threads that a memory operation synchronises with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "PTX's own names")]
#[non_exhaustive]
pub enum Scope {
    Cta,
    Cluster,
    Gpu,
    Sys,
}

/// How an atomic or a reduction updates a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "PTX's own names")]
#[non_exhaustive]
pub enum AtomicOp {
    Add,
    Min,
    Max,
    Inc,
    Dec,
    And,
    Or,
    Xor,
    Exch,
    Cas,
}

impl AtomicOp {
    /// The operation that a modifier names.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "add" => Self::Add,
            "min" => Self::Min,
            "max" => Self::Max,
            "inc" => Self::Inc,
            "dec" => Self::Dec,
            "and" => Self::And,
            "or" => Self::Or,
            "xor" => Self::Xor,
            "exch" => Self::Exch,
            "cas" => Self::Cas,
            _ => return None,
        })
    }
}

/// 0, 1 or 2 for x, y or z.
pub type Axis = u8;

/// A special register that varies within a launch. All have 32 bits but the two clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Special {
    /// `%tid`
    Thread(Axis),
    /// `%ctaid`
    Block(Axis),
    /// `%clusterid`
    Cluster(Axis),
    /// `%cluster_ctaid`
    BlockInCluster(Axis),
    /// `%cluster_ctarank`
    ClusterRank,
    /// `%laneid`
    Lane,
    /// `%lanemask_eq` and its kin: the lanes for which the comparison with this lane holds.
    LaneMask(crate::isa::Compare),
    /// `%warpid`
    WarpSlot,
    /// `%smid`
    Sm,
    /// `%clock64`
    Clock,
    /// `%globaltimer`
    GlobalTimer,
    /// `activemask`
    ActiveMask,
    /// The local address of a device function's variables.
    FrameBase,
}

/// An exchange between lanes. The last source is always the member mask.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Collective {
    /// `bar.warp.sync`
    Sync,
    /// `[value, in range] = shfl [value, lane, clamp, members]`
    Shuffle(ShuffleMode),
    /// `vote [predicate, members]`
    Vote(VoteMode),
    /// `match.any [value, members]`
    MatchAny(Type),
    /// `[mask, all equal] = match.all [value, members]`
    MatchAll(Type),
    /// `redux [value, members]`
    Reduce(AtomicOp, Type),
    /// `[lane, is leader] = elect [members]`
    Elect,
}

/// How a shuffle picks its source lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "PTX's own names")]
#[non_exhaustive]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}

/// What a vote asks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "PTX's own names")]
#[non_exhaustive]
pub enum VoteMode {
    All,
    Any,
    Uniform,
    Ballot,
}

/// What a warp does at a named barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum BarrierOp {
    /// Arrives and goes on.
    Arrive,
    /// Arrives and waits.
    Sync,
    /// Waits, and counts the threads whose predicate holds.
    Count,
    /// Waits, and tells if all predicates hold.
    All,
    /// Waits, and tells if any predicate holds.
    Any,
}

/// What a call reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Callee {
    /// This function.
    Direct(FunctionId),
    /// The function whose address is the first source.
    Indirect,
}
