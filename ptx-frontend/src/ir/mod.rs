//! The intermediate representation: basic blocks of instructions over virtual registers.
//!
//! It is not in SSA form. An instruction reads its guard and [`Inst::srcs`] and writes its [`Inst::dsts`], whatever
//! its opcode, and [`Opcode::effects`] tells the rest. A guarded instruction leaves its destinations as they were in
//! the lanes where the guard fails.

mod extension;
pub(crate) mod graph;
pub(crate) mod liveness;
mod opcode;

pub use extension::{Effects, Extension, PluginInstruction};
pub use opcode::{
    AddressSpace, AtomicOp, Axis, BarrierOp, Callee, Collective, MemoryOp, Opcode, Order, Scope, ShuffleMode, Special,
    VoteMode,
};
use smallvec::SmallVec;

#[doc(inline)]
pub use crate::isa::{Compare, Form, Op};
use crate::machine::MachineOp;
#[doc(inline)]
pub use crate::syntax::Type;

/// A virtual register: an index into [`Function::registers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Reg(pub u32);

impl Reg {
    /// The register's number.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An index into [`Function::blocks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(pub u32);

impl BlockId {
    /// Where a function starts.
    pub const ENTRY: Self = Self(0);

    /// The block's number.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A source. One that is wider than the operation needs gives its low bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operand {
    /// A register.
    Reg(Reg),
    /// A constant.
    Imm(Type, u64),
    /// A value that the launch fixes.
    Uniform(Uniform),
}

impl Operand {
    /// A 32-bit constant.
    pub fn word(value: u32) -> Self {
        Self::Imm(Type::B32, value.into())
    }

    /// The register, if it is one.
    pub fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }
}

impl From<Reg> for Operand {
    fn from(reg: Reg) -> Self {
        Self::Reg(reg)
    }
}

/// A value that is the same throughout a launch, which the hardware reads from a constant bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Uniform {
    /// The kernel's argument bytes at `offset`, read as `ty` and extended to 64 bits.
    Argument {
        /// Where in the argument bytes.
        offset: u32,
        /// At most 64 bits.
        ty: Type,
    },
    /// `%ntid`
    BlockSize(Axis),
    /// `%nctaid`
    GridSize(Axis),
    /// `%cluster_nctaid`
    ClusterSize(Axis),
    /// `%nclusterid`
    Clusters(Axis),
    /// `%cluster_nctarank`
    ClusterBlocks,
    /// `%is_explicit_cluster`, as 0 or 1.
    IsExplicitCluster,
    /// `%dynamic_smem_size`
    DynamicSharedBytes,
    /// `%total_smem_size`
    TotalSharedBytes,
    /// The shared address at which dynamic shared memory starts.
    DynamicSharedStart,
    /// `%nsmid`
    Sms,
    /// `%nwarpid`
    WarpSlots,
    /// `%gridid`
    GridId,
    /// `%envreg`
    Environment(u8),
}

/// Limits an instruction to the lanes in which a predicate holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Guard {
    /// The predicate.
    pub predicate: Reg,
    /// Whether it is the lanes in which it does not hold.
    pub negated: bool,
}

/// One instruction.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// The lanes that do it, if not all. Of the terminators, only [`Opcode::Branch`] has one.
    pub guard: Option<Guard>,
    /// What it writes. A result that nobody wants goes to a register that nothing reads.
    pub dsts: SmallVec<[Reg; 4]>,
    /// What it reads.
    pub srcs: SmallVec<[Operand; 4]>,
    /// The line of PTX that it comes from.
    pub line: u32,
    /// What the hardware runs for it, with values numbered for this function alone. Expansion fills this last, and
    /// leaves each operation's `flow` and `line` to the emitter.
    #[doc(hidden)]
    pub machine: Vec<MachineOp>,
}

impl Inst {
    /// An instruction with no guard.
    pub fn new(
        opcode: Opcode,
        dsts: impl IntoIterator<Item = Reg>,
        srcs: impl IntoIterator<Item = Operand>,
        line: u32,
    ) -> Self {
        let (dsts, srcs) = (dsts.into_iter().collect(), srcs.into_iter().collect());
        Self { opcode, guard: None, dsts, srcs, line, machine: Vec::new() }
    }

    /// The registers that it reads, its guard included.
    pub fn uses(&self) -> impl Iterator<Item = Reg> {
        self.srcs.iter().filter_map(|source| source.reg()).chain(self.guard.map(|guard| guard.predicate))
    }
}

/// A basic block. Its last instruction, and no other, is a terminator.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Block {
    /// The instructions.
    pub insts: Vec<Inst>,
    /// Whether it starts a loop that must not be unrolled: `.pragma "nounroll"`.
    pub keep_rolled: bool,
}

impl Block {
    /// The blocks that can follow it.
    pub fn successors(&self) -> &[BlockId] {
        self.insts.last().map_or(&[], |last| last.opcode.targets())
    }
}

/// A kernel or a device function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Function {
    /// Whether it is a kernel.
    pub is_kernel: bool,
    /// The declared type of each register.
    pub registers: Vec<Type>,
    /// The 32-bit registers in which a device function receives its arguments.
    pub parameters: Vec<Reg>,
    /// The blocks, in the order of the source. The emitter lays them out, and drops those that nothing reaches.
    pub blocks: Vec<Block>,
    /// The local memory of its variables, for each thread.
    pub frame_bytes: u32,
    /// The registers for each thread that the real compiler gave the kernel, if known.
    #[doc(hidden)]
    pub compiled_registers: Option<u32>,
    /// The local memory for each thread that the real compiler gave the kernel, if known.
    #[doc(hidden)]
    pub compiled_local_bytes: Option<u32>,
    /// Whether it is a device function that saves the registers it uses, as all do that a kernel with recursion or
    /// indirect calls can reach.
    #[doc(hidden)]
    pub saves_registers: bool,
}

impl Function {
    /// Adds a register.
    pub fn new_register(&mut self, ty: Type) -> Reg {
        self.registers.push(ty);
        Reg(self.registers.len() as u32 - 1)
    }

    /// Adds an empty block.
    pub fn new_block(&mut self) -> BlockId {
        self.blocks.push(Block::default());
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// The declared type of a register.
    pub fn register_type(&self, reg: Reg) -> Type {
        self.registers[reg.index()]
    }

    /// Every instruction.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}
