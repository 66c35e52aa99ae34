//! `mbarrier`, and the copies and stores that complete later.

use super::Builder;
use super::memory::atomic_types;
use super::operands::exactly;
use crate::exec::builtin::copy::{self, BulkCopy};
use crate::exec::builtin::{Pointer, mbarrier};
use crate::ir::{AddressSpace, MemoryOp, Operand};
use crate::isa::Op;
use crate::machine::{AsyncGroup, CacheHint};
use crate::syntax::Type::*;
use crate::syntax::ast::{self, Immediate};
use crate::{Error, Result};

const COMPLETES_TRANSACTION: &str = "mbarrier::complete_tx::bytes";

fn constant(operand: &ast::Operand<'_>) -> Result<i64> {
    match *operand {
        ast::Operand::Immediate(Immediate::Integer(value @ 0..)) => Ok(value),
        _ => Err(Error::invalid("expected a constant that is not negative")),
    }
}

fn wrong_operands() -> Error {
    Error::invalid("the operands do not fit this form of the instruction")
}

impl<'a> Builder<'a> {
    pub(super) fn mbarrier(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let names = [
            "init",
            "inval",
            "arrive",
            "arrive_drop",
            "expect_tx",
            "complete_tx",
            "test_wait",
            "try_wait",
            "pending_count",
        ];
        let action = self.modifiers.require(&names.map(|name| (name, name)))?;
        self.modifiers.order();
        self.modifiers.scope();
        self.modifiers.ignore(&["b64", "noComplete"]);
        let (space, mut srcs, mut dsts) = (self.modifiers.space(), Vec::new(), Vec::new());
        let builtin = match (action, operands) {
            ("pending_count", [to, state]) => {
                dsts.push(self.destination(to, U32)?);
                srcs.push(self.source(state, B64)?);
                mbarrier::pending_count()
            }
            ("inval", [address]) => mbarrier::invalidate(self.pointer(address, space, &mut srcs)?),
            ("init" | "expect_tx" | "complete_tx", [address, count]) => {
                let pointer = self.pointer(address, space, &mut srcs)?;
                srcs.push(self.source(count, U32)?);
                if action == "init" {
                    mbarrier::initialize(pointer)
                } else {
                    mbarrier::transact(pointer, action == "expect_tx")
                }
            }
            ("arrive" | "arrive_drop", [to, address, count @ ..]) if count.len() <= 1 => {
                let pointer = self.pointer(address, space, &mut srcs)?;
                let count = count.first().map_or(Ok(Operand::word(1)), |count| self.source(count, U32))?;
                let expects = self.modifiers.take("expect_tx");
                srcs.extend(if expects { [Operand::word(1), count] } else { [count, Operand::word(0)] });
                dsts.push(self.destination(to, B64)?);
                mbarrier::arrive(pointer, action == "arrive_drop")
            }
            ("test_wait" | "try_wait", [to, address, phase, time_limit @ ..]) if time_limit.len() <= 1 => {
                let (pointer, parity) = (self.pointer(address, space, &mut srcs)?, self.modifiers.take("parity"));
                srcs.push(self.source(phase, if parity { U32 } else { B64 })?);
                dsts.push(self.destination(to, Pred)?);
                mbarrier::test(pointer, parity)
            }
            _ => return Err(wrong_operands()),
        };
        self.builtin(builtin, &dsts, &srcs);
        Ok(())
    }

    /// `cp.async` and `cp.reduce.async`, but for tensors.
    pub(super) fn copy(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.require(&[("async", ())])?;
        let group = if self.modifiers.take("bulk") { AsyncGroup::Bulk } else { AsyncGroup::Copy };
        let waits_for_all = self.modifiers.take("wait_all");
        if waits_for_all || self.modifiers.take("commit_group") {
            let [] = exactly(operands)?;
            self.builtin(copy::commit_group(group), &[], &[]);
            if waits_for_all {
                self.builtin(copy::wait_group(group, 0), &[], &[]);
            }
        } else if self.modifiers.take("wait_group") {
            self.modifiers.take("read");
            let pending = constant(&exactly::<1>(operands)?[0])?.try_into().unwrap_or(u8::MAX);
            self.builtin(copy::wait_group(group, pending), &[], &[]);
        } else if self.modifiers.take("mbarrier") {
            self.modifiers.ignore(&["arrive", "b64"]);
            let (space, counted, mut srcs) = (self.modifiers.space(), self.modifiers.take("noinc"), Vec::new());
            let pointer = self.pointer(&exactly::<1>(operands)?[0], space, &mut srcs)?;
            self.builtin(mbarrier::arrive_after_copies(pointer, counted), &[], &srcs);
        } else {
            let operands = self.without_policy(operands)?;
            if group == AsyncGroup::Bulk { self.bulk_copy(operands)? } else { self.small_copy(operands)? }
        }
        Ok(())
    }

    /// The destination and the source of a copy, whose spaces the modifiers give in that order.
    fn copy_ends(
        &mut self,
        to: &ast::Operand<'a>,
        from: &ast::Operand<'a>,
        srcs: &mut Vec<Operand>,
    ) -> Result<[Pointer; 2]> {
        use AddressSpace::{Global, Shared};
        match (self.modifiers.space(), self.modifiers.space()) {
            spaces @ ((Shared, Global | Shared) | (Global, Shared)) => {
                Ok([self.pointer(to, spaces.0, srcs)?, self.pointer(from, spaces.1, srcs)?])
            }
            _ => Err(Error::invalid("a copy goes from global to shared memory, or from shared memory to either")),
        }
    }

    fn small_copy(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let hint = self.modifiers.require(&[("ca", CacheHint::All), ("cg", CacheHint::BypassL1)])?;
        let [to, from, bytes, filled @ ..] = operands else { return Err(wrong_operands()) };
        let mut srcs = Vec::new();
        let ([to, from], bytes) = (self.copy_ends(to, from, &mut srcs)?, constant(bytes)?);
        if !matches!(bytes, 4 | 8 | 16) || from.space != AddressSpace::Global {
            return Err(Error::invalid("`cp.async` copies 4, 8 or 16 bytes from global to shared memory"));
        }
        let all = Operand::word(bytes as u32);
        srcs.push(match filled {
            [] => all,
            [ignore] if matches!(ignore, ast::Operand::Not(_)) || self.register_type(ignore) == Some(Pred) => {
                let ignore = self.source(ignore, Pred)?;
                self.value(Op::Selp, U32, &[Operand::word(0), all, ignore])
            }
            [filled] => self.source(filled, U32)?,
            _ => return Err(wrong_operands()),
        });
        self.builtin(copy::small(to, from, bytes as u32, hint), &[], &srcs);
        Ok(())
    }

    fn bulk_copy(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let mut srcs = Vec::new();
        if self.modifiers.take("prefetch") {
            self.modifiers.ignore(&["L2", "global"]);
            let [from, bytes] = exactly(operands)?;
            let from = self.pointer(from, AddressSpace::Global, &mut srcs)?;
            srcs.push(self.source(bytes, U32)?);
            self.builtin(copy::prefetch(from), &[], &srcs);
            return Ok(());
        }
        let [to, from, bytes, rest @ ..] = operands else { return Err(wrong_operands()) };
        let [to, from] = self.copy_ends(to, from, &mut srcs)?;
        srcs.push(self.source(bytes, U32)?);
        let mut bulk = BulkCopy { to, from, reduction: None, mbarrier: None, multicasts: false };
        if self.modifiers.take("reduce") {
            let op = self.atomic_op()?;
            bulk.reduction = Some((op, self.modifiers.ty(atomic_types(op))?));
        }
        let signals = self.modifiers.require(&[(COMPLETES_TRANSACTION, true), ("bulk_group", false)])?;
        bulk.multicasts = self.modifiers.take("multicast::cluster");
        if rest.len() != usize::from(signals) + usize::from(bulk.multicasts)
            || signals != (to.space == AddressSpace::Shared)
            || bulk.multicasts && !signals
        {
            return Err(wrong_operands());
        }
        if let [mbarrier, blocks @ ..] = rest {
            bulk.mbarrier = Some(self.pointer(mbarrier, AddressSpace::Shared, &mut srcs)?);
            srcs.extend(blocks.first().map(|blocks| self.source(blocks, B16)).transpose()?);
        }
        self.builtin(bulk.builtin(), &[], &srcs);
        Ok(())
    }

    /// `st.async`, or `red.async` if it `reduces`.
    pub(super) fn async_store(&mut self, reduces: bool, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.ignore(&["async", COMPLETES_TRANSACTION]);
        self.modifiers.order();
        self.modifiers.scope();
        let op = reduces.then(|| self.atomic_op()).transpose()?;
        let ty = self.modifiers.ty(op.map_or(&[B32, B64, U32, U64, S32, S64, F32, F64], atomic_types))?;
        let memory = MemoryOp { vector: self.modifiers.vector(), ..MemoryOp::new(self.modifiers.space(), ty) };
        let ([to, from, mbarrier], mut srcs) = (exactly(operands)?, Vec::new());
        if ty.bytes() < 4 || memory.lane_bytes() > 16 {
            return Err(Error::invalid("an asynchronous store has 4, 8 or 16 bytes"));
        }
        let (to, mbarrier) =
            (self.pointer(to, memory.space, &mut srcs)?, self.pointer(mbarrier, memory.space, &mut srcs)?);
        srcs.extend(self.element_values(from, &memory)?);
        self.builtin(copy::store(to, mbarrier, memory, op), &[], &srcs);
        Ok(())
    }
}
