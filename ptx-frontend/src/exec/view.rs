//! What an [`Extension`](crate::ir::Extension) sees of the warp that runs it.

use super::builtin::mbarrier::Signal;
use super::code::Operands;
use super::context::Context;
use super::core::Completion;
use super::outbox::Modification;
use super::{Trap, access, window};
use crate::KernelInfo;
use crate::ir::{AddressSpace, AtomicOp};
use crate::isa::{Registers, Row};
use crate::machine::{Access, AccessKind, Addresses, AsyncGroup, CacheHint, LaneMask, OpIndex, Space};
use crate::memory::Memory;
use crate::syntax::Type;

/// A warp at one instruction: the operands, by their index in it, and the memory that the warp can reach.
pub struct WarpView<'a, 'b> {
    pub(super) context: &'a mut Context<'b>,
    pub(super) registers: Registers<'a>,
    pub(super) operands: &'a Operands,
    pub(super) lanes: LaneMask,
    pub(super) first_op: OpIndex,
}

impl<'b> WarpView<'_, 'b> {
    /// The lanes that run the instruction. Only theirs are written.
    #[inline]
    pub fn lanes(&self) -> LaneMask {
        self.lanes
    }

    /// The warp's number in its block.
    #[inline]
    pub fn warp_in_block(&self) -> u32 {
        self.context.warp.index.into()
    }

    /// The launch.
    #[inline]
    pub fn info(&self) -> &'b KernelInfo {
        self.context.launch.info()
    }

    /// Device memory as of the last commit.
    #[inline]
    pub(crate) fn memory(&self) -> &'b Memory {
        &self.context.device.memory
    }

    /// The low 32 bits of a source.
    #[inline]
    pub fn source(&self, index: usize) -> &Row {
        self.source_word(index, 0)
    }

    /// One row of a wide source.
    #[inline]
    pub fn source_word(&self, index: usize, word: usize) -> &Row {
        self.registers.row(self.operands.srcs[index].word(word))
    }

    /// One lane of a 64-bit source.
    #[inline]
    pub fn source_u64(&self, index: usize, lane: usize) -> u64 {
        self.registers.lane(self.operands.srcs[index], Type::U64, lane)
    }

    /// The lanes in which a predicate holds.
    #[inline]
    pub fn source_predicate(&self, index: usize) -> LaneMask {
        self.registers.predicate(self.operands.srcs[index])
    }

    /// Writes the low 32 bits of a destination.
    #[inline]
    pub fn set(&mut self, index: usize, value: &Row) {
        self.set_word(index, 0, value);
    }

    /// Writes one row of a wide destination.
    #[inline]
    pub fn set_word(&mut self, index: usize, word: usize, value: &Row) {
        self.registers.set_row(self.operands.dsts[index].word(word), value, self.lanes);
    }

    /// Writes a predicate.
    #[inline]
    pub fn set_predicate(&mut self, index: usize, value: LaneMask) {
        self.registers.set_predicate(self.operands.dsts[index], value, self.lanes);
    }

    /// The block's shared memory, indexed by shared address.
    #[inline]
    pub fn shared(&mut self) -> &mut [u8] {
        self.context.block.shared()
    }

    /// Reads for `lane`, at any alignment, and sees the SM's own stores. Timing is not told: see [`Self::report_access`].
    #[inline]
    pub fn read(&mut self, lane: usize, space: AddressSpace, address: u64, into: &mut [u8]) -> Result<(), Trap> {
        self.context.read(lane, space, address, into)
    }

    /// Writes likewise.
    #[inline]
    pub fn write(&mut self, lane: usize, space: AddressSpace, address: u64, from: &[u8]) -> Result<(), Trap> {
        self.context.write(lane, space, address, from)
    }

    /// Updates consecutive elements of type `ty` with `values`, each atomically.
    pub fn reduce(
        &mut self,
        lane: usize,
        space: AddressSpace,
        address: u64,
        op: AtomicOp,
        ty: Type,
        values: &[u8],
    ) -> Result<(), Trap> {
        let bytes = ty.bytes() as usize;
        access::check_alignment(lane, address, bytes)?;
        for (offset, value) in (0..).step_by(bytes).zip(values.chunks_exact(bytes)) {
            let value = value.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
            let change = Modification { op, ty, operands: [value, 0], reply: None };
            self.context.modify(lane, space, address.wrapping_add(offset), change)?;
        }
        Ok(())
    }

    /// The space and the address that timing sees.
    #[inline]
    pub fn resolve(&self, space: AddressSpace, address: u64) -> (Space, u64) {
        self.context.resolve(0, space, address, 4)
    }

    /// The shared address that `address` has in the cluster's block of `rank`.
    pub fn map_shared(&self, address: u32, rank: u32) -> u32 {
        let block = if rank == self.context.block.rank { 0 } else { rank.wrapping_add(1) };
        block << window::RANK_SHIFT | (address % (1 << window::RANK_SHIFT))
    }

    /// Whether timing wants to be told of accesses.
    #[inline]
    pub(crate) fn is_observed(&self) -> bool {
        self.context.observer.is_some()
    }

    /// Tells timing that each lane of this instruction moved `lane_bytes`, in the space and at the addresses that
    /// [`Self::resolve`] gives. `op` is the place of a `Memory` operation among those that the instruction expands to.
    pub fn report_access(
        &mut self,
        op: OpIndex,
        kind: AccessKind,
        space: Space,
        lane_bytes: u32,
        addresses: Addresses<'_>,
    ) {
        self.report(Access { op, kind, space, hint: CacheHint::All, lanes: self.lanes, lane_bytes, addresses });
    }

    /// Tells timing of an access. Its `op` counts from this instruction's first machine operation.
    #[inline]
    pub(crate) fn report(&mut self, access: Access<'_>) {
        self.context.report(&Access { op: self.first_op + access.op, ..access });
    }

    /// Takes `bytes` off the transaction count of the `mbarrier` at a shared address, once timing has completed the
    /// bulk accesses that were reported so far.
    pub fn complete_transaction(&mut self, lane: usize, mbarrier: u32, bytes: u32) -> Result<(), Trap> {
        self.signal_later(lane, mbarrier, Signal::transactions(-(bytes as i32)), 1, AsyncGroup::Bulk)
    }

    pub(super) fn signal_later(
        &mut self,
        lane: usize,
        mbarrier: u32,
        signal: Signal,
        repeats: u32,
        group: AsyncGroup,
    ) -> Result<(), Trap> {
        self.mbarrier_place(lane, AddressSpace::Shared, mbarrier.into())?;
        let (op, context) = (self.first_op, &mut *self.context);
        let completion =
            Completion { origin: context.origin(lane), block_slot: context.warp.block_slot, mbarrier, signal, repeats };
        match &mut context.observer {
            Some(observer) => observer.started(op, group, context.tokens.issue(completion)),
            None => completion.apply(context.block, context.outbox),
        }
        Ok(())
    }
}
