//! What a timing model sees of a kernel: its operations as the hardware would run them, and a report of which ran.
//!
//! Nothing here is PTX, so a front end for machine code could feed the same timing model.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// The threads in a warp.
pub const WARP_SIZE: usize = 32;

/// One bit for each lane of a warp, lane 0 lowest.
pub type LaneMask = u32;

/// The position of an operation in its kernel's code.
pub type OpIndex = u32;

/// Identifies a launch on its device. Ids grow in launch order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct LaunchId(pub u32);

/// A value that carries a dependence between operations. Numbers are dense and unique within a kernel's code, and
/// have nothing to do with where the executor keeps values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MachineReg(pub u32);

/// The operations of a kernel and of every function that it can call.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[doc(hidden)]
pub struct MachineCode {
    /// In layout order: an operation falls through to the next one.
    pub ops: Vec<MachineOp>,
    /// How many of the last operations are detours: routines that a warp runs between two others, for rare operands.
    #[doc(hidden)]
    pub detour_ops: u32,
}

/// One instruction of the hardware, which takes one issue slot.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MachineOp {
    /// What the hardware's disassembler would call it, for listings and traces.
    pub mnemonic: &'static str,
    /// What executes it.
    pub unit: Unit,
    /// The values that it produces.
    pub writes: SmallVec<[MachineReg; 4]>,
    /// The values that it waits for, its guard included.
    pub reads: SmallVec<[MachineReg; 4]>,
    /// Where control goes next.
    #[doc(hidden)]
    pub flow: Flow,
    /// The line of PTX that it comes from.
    pub line: u32,
    /// Whether it is an atomic whose lanes are combined where they share an address, and so cost as one.
    #[doc(hidden)]
    pub merges_lanes: bool,
    /// What an atomic computes in.
    #[doc(hidden)]
    pub arithmetic: Arithmetic,
    /// Whether an atomic carries a second operand, to compare with.
    #[doc(hidden)]
    pub compares: bool,
    /// Whether a load is of constants or arguments, which don't go through the load/store unit.
    #[doc(hidden)]
    pub reads_constants: bool,
    /// Whether the last value that it reads is a predicate that it needs at issue, sooner than an operand.
    #[doc(hidden)]
    pub is_guarded: bool,
    /// Whether it is a barrier at which the warp waits for its block.
    #[doc(hidden)]
    pub awaits_block: bool,
}

/// The numbers of an atomic, on which the length of its turns depends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub enum Arithmetic {
    #[default]
    Integer,
    Float,
    Double,
}

impl MachineOp {
    /// An operation that falls through to the next.
    pub fn new(
        mnemonic: &'static str,
        unit: Unit,
        writes: impl IntoIterator<Item = MachineReg>,
        reads: impl IntoIterator<Item = MachineReg>,
    ) -> Self {
        let (writes, reads) = (writes.into_iter().collect(), reads.into_iter().collect());
        Self {
            mnemonic,
            unit,
            writes,
            reads,
            flow: Flow::Next,
            line: 0,
            merges_lanes: false,
            arithmetic: Arithmetic::Integer,
            compares: false,
            reads_constants: false,
            is_guarded: false,
            awaits_block: false,
        }
    }

    /// Makes it wait for the predicate that guards it.
    pub(crate) fn guard(&mut self, predicate: &[MachineReg]) {
        self.reads.extend_from_slice(predicate);
        self.is_guarded |= !predicate.is_empty();
    }
}

/// The operations that can follow one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Flow {
    /// The next one. A guarded exit is this too.
    Next,
    /// The target or the next one.
    Branch(OpIndex),
    /// The target.
    Jump(OpIndex),
    /// A call, a return or an indexed branch: results in flight are awaited first.
    Indirect,
    /// None.
    End,
}

/// The kind of work that an operation is. A timing model gives each a pipe, a width and a latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Unit {
    /// Integer add, logic, shift, permute, select, minimum and maximum; comparisons of integers and of `f32`.
    Alu,
    /// A move or plain integer add, which the compiler gives to whichever of the ALU and the multiplier is less busy.
    Move,
    /// 32-bit integer multiply-add and dot product.
    Imad,
    /// Integer multiply-add with a 64-bit result.
    ImadWide,
    /// The same where the upper half is awaited, which comes last.
    ImadHigh,
    /// `f32` add, multiply and fused multiply-add.
    Fp32,
    /// Packed half-precision arithmetic.
    Fp16,
    /// Double-precision arithmetic and comparison.
    Fp64,
    /// Reciprocal, root, exponential, logarithm and sine approximations; bit counts and searches.
    Special,
    /// Conversions that the ALU can't do.
    Convert,
    /// Arithmetic and constant loads done once for a whole warp.
    Uniform,
    /// A branch, call or return, or a point where lanes rejoin. With [`Flow::Next`], it is a jump to the next operation.
    Branch,
    /// Bookkeeping that only takes a slot: naming a point of reconvergence, warp synchronisation, exit.
    Control,
    /// A read of a special register, such as the thread's index.
    SpecialRegister,
    /// An exchange between lanes that goes through the load/store unit: shuffle, match.
    Shuffle,
    /// A reduction over a warp's lanes.
    Reduce,
    /// A load, store, atomic, constant load, texture fetch or asynchronous copy. Its accesses tell which.
    Memory,
    /// A block, cluster or `mbarrier` arrival or wait.
    Barrier,
    /// A fence at the scope of the device or wider: the warp's earlier stores and atomics must complete.
    Fence,
    /// A matrix multiply-accumulate of one warp.
    Tensor(MatrixWork),
    /// One warp's quarter of an asynchronous matrix multiply-accumulate, in the group [`AsyncGroup::Tensor`].
    AsyncTensor {
        /// This warp's share of the arithmetic.
        work: MatrixWork,
        /// This warp's share of the operand bytes that the warpgroup reads from shared memory.
        shared_bytes: u32,
        /// Whether A is among them, and not in registers.
        is_a_shared: bool,
    },
    /// Closes the warp's current group of asynchronous operations.
    Commit(AsyncGroup),
    /// Waits until at most so many of the warp's closed groups are incomplete.
    Await(AsyncGroup, u8),
    /// A plug-in instruction, for the pipe of this name.
    Plugin(&'static str),
}

/// The arithmetic of a matrix operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct MatrixWork {
    /// The type of the factors.
    pub element: MatrixElement,
    /// The multiply-adds performed: m × n × k, halved if sparse.
    pub multiply_adds: u32,
}

impl MatrixWork {
    /// So many multiply-adds of such factors.
    pub const fn new(element: MatrixElement, multiply_adds: u32) -> Self {
        Self { element, multiply_adds }
    }
}

/// The type of a matrix operation's factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names are PTX's types")]
pub enum MatrixElement {
    F16,
    Bf16,
    Tf32,
    F64,
    Fp8,
    Int8,
    Int4,
    Bit,
}

/// A kind of asynchronous operation that a warp waits for in groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AsyncGroup {
    /// `cp.async`.
    Copy,
    /// Bulk and tensor copies.
    Bulk,
    /// `wgmma`.
    Tensor,
}

/// Stands for an asynchronous operation whose `mbarrier` advances only when the timing model completes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[doc(hidden)]
pub struct Token(pub u32);

/// The memory that one operation of one warp touched. An operation may have none, or several.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub struct Access<'a> {
    /// The [`Unit::Memory`] operation.
    pub op: OpIndex,
    /// What it does.
    pub kind: AccessKind,
    /// Where, with generic addresses resolved.
    pub space: Space,
    /// How it may be cached.
    pub hint: CacheHint,
    /// The lanes that take part.
    pub lanes: LaneMask,
    /// The bytes that each lane moves.
    pub lane_bytes: u32,
    /// Where each lane's bytes begin.
    pub addresses: Addresses<'a>,
}

/// What an access does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AccessKind {
    /// Reads into registers.
    Load,
    /// Writes from registers.
    Store,
    /// Updates, and returns the old value.
    Atomic,
    /// Updates, and returns nothing.
    Reduce,
    /// Brings into a cache.
    Prefetch,
    /// Reads for an asynchronous copy.
    AsyncLoad(AsyncGroup),
    /// Writes or updates for an asynchronous copy.
    AsyncStore(AsyncGroup),
}

/// The memory that an access reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Space {
    /// Device memory, at addresses that are the same on every run.
    Global,
    /// Threads' private memory, at device addresses that no allocation has, with a warp's lanes interleaved.
    Local,
    /// The block's shared memory, by offset.
    Shared,
    /// The shared memory of another block of the cluster, by offset.
    RemoteShared,
    /// Constant memory, at its device addresses.
    Constant,
    /// Texels, at device addresses. A filtered fetch is one access for each texel of the footprint.
    Texture,
}

/// How an access may be cached.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CacheHint {
    /// At every level.
    #[default]
    All,
    /// Not in the SM: `.cg`, and volatile, relaxed and acquire accesses.
    BypassL1,
    /// At every level, but first to be evicted.
    Streaming,
}

/// The addresses of an access, in the most compact form that the executor knows. Idle lanes' entries mean nothing.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Addresses<'a> {
    /// Every lane has this address.
    Same(u64),
    /// Lane `i` is `i × lane_bytes` past this address.
    Consecutive(u64),
    /// Lane `i` is at `base + offsets[i]`.
    Offsets {
        /// What the offsets count from.
        base: u64,
        /// One for each lane.
        offsets: &'a [u32; WARP_SIZE],
    },
    /// One address for each lane.
    Scattered(&'a [u64; WARP_SIZE]),
    /// One range for the whole warp, as a bulk copy moves.
    Range {
        /// The first byte.
        start: u64,
        /// The length.
        bytes: u32,
    },
}

/// Is told what a warp executes, so that timing can replay it.
///
/// What an operation did is reported first, in program order; the [`Observer::executed`] that covers it follows.
#[doc(hidden)]
pub trait Observer {
    /// These consecutive operations ran, with these lanes on their path.
    fn executed(&mut self, ops: Range<OpIndex>, lanes: LaneMask);

    /// An operation touched memory. Returns whether there is room for more: if not, the warp soon yields.
    fn accessed(&mut self, access: &Access<'_>) -> bool;

    /// A [`Unit::Memory`] operation yielded `token`, to be completed once the warp's asynchronous accesses of `group`
    /// so far, this operation's included, are done.
    fn started(&mut self, op: OpIndex, group: AsyncGroup, token: Token);

    /// Whether to be told of the values that this run writes, which slows it.
    fn wants_values(&self) -> bool {
        false
    }

    /// The instruction that ends in `op` wrote these words, low word first; a predicate is 0 or 1. Results that only
    /// a commit brings, such as a global atomic's, are not reported.
    fn wrote(&mut self, op: OpIndex, words: &[[u32; WARP_SIZE]]) {
        let _ = (op, words);
    }
}

/// The time that a warp reads from `%clock` and `%globaltimer`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub struct Clock {
    /// Core cycles.
    pub cycles: u64,
    /// Nanoseconds.
    pub nanoseconds: u64,
}

/// Why a warp stopped running ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Stop {
    /// It can go on once timing has caught up: its budget is spent, or its next operation is ordered.
    Yielded,
    /// It can go on after so many nanoseconds.
    Sleeping(u32),
    /// It can go on once the executor reports it woken.
    Waiting(Wait),
    /// All its lanes have exited.
    Exited,
    /// It faulted; the next commit returns the fault.
    Faulted,
}

/// What a warp waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Wait {
    /// The other warps of its block. Only this SM's warps can end the wait.
    Barrier,
    /// An `mbarrier` phase or the cluster's barrier. A commit can end the wait too.
    Remote,
    /// The next commit.
    Commit,
}
