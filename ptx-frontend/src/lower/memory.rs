//! Loads, stores, atomics, and the instructions that compute addresses.

use super::Builder;
use super::builder::integer;
use super::operands::exactly;
use crate::exec::builtin::{Pointer, address};
use crate::exec::window;
use crate::ir::{AddressSpace, AtomicOp, MemoryOp, Opcode, Operand, Order, Scope};
use crate::isa::{Compare, Op};
use crate::machine::CacheHint;
use crate::syntax::Type::{self, *};
use crate::syntax::ast;
use crate::{Error, Result};

pub(super) const DATA_TYPES: &[Type] =
    &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F16, F16x2, BF16, BF16x2, F32, F64];
const ADDRESS_TYPES: &[Type] = &[U32, U64];
/// The most bytes that a lane loads or stores at once, and that it updates atomically.
const MAX_LANE_BYTES: u32 = 32;
const MAX_ATOMIC_BYTES: u32 = 16;

/// The types on which an atomic operation exists.
pub(super) fn atomic_types(op: AtomicOp) -> &'static [Type] {
    match op {
        AtomicOp::Add => &[U32, S32, U64, S64, F16, F16x2, BF16, BF16x2, F32, F64],
        AtomicOp::Min | AtomicOp::Max => &[U32, S32, U64, S64, F16, F16x2, BF16, BF16x2],
        AtomicOp::Inc | AtomicOp::Dec => &[U32],
        AtomicOp::And | AtomicOp::Or | AtomicOp::Xor => &[B32, B64, U32, S32, U64, S64],
        AtomicOp::Exch => &[B32, B64, B128, U32, S32, U64, S64],
        AtomicOp::Cas => &[B16, B32, B64, B128, U32, S32, U64, S64],
    }
}

impl<'a> Builder<'a> {
    /// An address for a built-in instruction. Its base joins `srcs`.
    pub(super) fn pointer(
        &mut self,
        operand: &ast::Operand<'a>,
        space: AddressSpace,
        srcs: &mut Vec<Operand>,
    ) -> Result<Pointer> {
        let (base, offset) = self.address(operand, space)?;
        srcs.push(base);
        Ok(Pointer { source: srcs.len() - 1, space, offset })
    }

    /// The operands less the cache policy, which changes no value.
    pub(super) fn without_policy<'o>(&mut self, operands: &'o [ast::Operand<'a>]) -> Result<&'o [ast::Operand<'a>]> {
        match operands.split_last() {
            Some((policy, rest)) if self.modifiers.l2_hints() => self.source(policy, B64).map(|_| rest),
            _ => Ok(operands),
        }
    }

    /// Takes the modifiers that all accesses have.
    fn memory_op(&mut self, types: &[Type], order: Order, most_bytes: u32) -> Result<MemoryOp> {
        let modifiers = &mut self.modifiers;
        let mut memory = MemoryOp::new(modifiers.space(), modifiers.ty(types)?);
        memory.vector = modifiers.vector();
        // Older code spins on `ld.cv`, which fetches again each time.
        memory.order = modifiers.order().or(modifiers.take("cv").then_some(Order::Relaxed)).unwrap_or(order);
        memory.scope = modifiers.scope().unwrap_or(Scope::Gpu);
        memory.read_only |= modifiers.take("nc");
        modifiers.ignore(&["mmio", "ca", "wb", "wt", "L1::evict_normal", "L1::evict_unchanged", "L1::evict_last"]);
        let hint = modifiers.pick(|name| match name {
            "cg" | "L1::no_allocate" => Some(CacheHint::BypassL1),
            "cs" | "lu" | "L1::evict_first" => Some(CacheHint::Streaming),
            _ => None,
        });
        let is_coherent = memory.order != Order::Weak && memory.scope != Scope::Cta;
        memory.hint = if is_coherent { CacheHint::BypassL1 } else { hint.unwrap_or_default() };
        if memory.lane_bytes() > most_bytes {
            return Err(Error::invalid(format!("a thread can access at most {most_bytes} bytes at once")));
        }
        Ok(memory)
    }

    /// Fills in the offset, and gives the base. A device function's parameters that have addresses are on its stack.
    fn locate(&mut self, address: &ast::Operand<'a>, memory: &mut MemoryOp) -> Result<Operand> {
        if memory.space == AddressSpace::Param && !self.function.is_kernel {
            (memory.space, memory.read_only) = (AddressSpace::Local, false);
        }
        let base;
        (base, memory.offset) = self.address(address, memory.space)?;
        Ok(base)
    }

    pub(super) fn load(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [to, address] = exactly(self.without_policy(operands)?)?;
        let mut memory = self.memory_op(DATA_TYPES, Order::Weak, MAX_LANE_BYTES)?;
        let elements = self.vector(to, memory.vector)?;
        let dsts =
            elements.iter().map(|element| self.wide_destination(element, memory.ty)).collect::<Result<Vec<_>>>()?;
        if memory.ty != B128 && dsts.iter().any(|&dst| self.function.register_type(dst) == B128) {
            return Err(Error::invalid("only a load of type .b128 fills a register of that type"));
        }
        if let Some(place) = self.in_words(address, &memory)? {
            self.load_words(place, memory.ty, &dsts);
        } else {
            let base = self.locate(address, &mut memory)?;
            self.emit(Opcode::Load(memory), dsts, [base]);
        }
        Ok(())
    }

    pub(super) fn store(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [address, from] = exactly(self.without_policy(operands)?)?;
        let mut memory = self.memory_op(DATA_TYPES, Order::Weak, MAX_LANE_BYTES)?;
        let values = self.element_values(from, &memory)?;
        if let Some(place) = self.in_words(address, &memory)? {
            self.store_words(place, memory.ty, &values);
            return Ok(());
        }
        let base = self.locate(address, &mut memory)?;
        if memory.read_only {
            return Err(Error::invalid("constant memory and a kernel's parameters cannot be written"));
        }
        self.emit(Opcode::Store(memory), [], [base].into_iter().chain(values));
        Ok(())
    }

    pub(super) fn element_values(&mut self, operand: &ast::Operand<'a>, memory: &MemoryOp) -> Result<Vec<Operand>> {
        self.vector(operand, memory.vector)?.iter().map(|element| self.source(element, memory.ty)).collect()
    }

    pub(super) fn atomic_op(&mut self) -> Result<AtomicOp> {
        self.modifiers.take("noftz");
        self.modifiers
            .pick(AtomicOp::from_name)
            .ok_or_else(|| Error::invalid("the instruction needs an operation, as `.add`"))
    }

    /// `atom`, which `returns` the old value, or `red`.
    pub(super) fn atomic(&mut self, returns: bool, operands: &[ast::Operand<'a>]) -> Result<()> {
        let (op, operands) = (self.atomic_op()?, self.without_policy(operands)?);
        let mut memory = self.memory_op(atomic_types(op), Order::Relaxed, MAX_ATOMIC_BYTES)?;
        let (address, count) = (usize::from(returns), 1 + usize::from(op == AtomicOp::Cas));
        if operands.len() != address + 1 + count {
            return Err(Error::invalid(format!("expected {} operands, found {}", address + 1 + count, operands.len())));
        }
        if !matches!(memory.space, AddressSpace::Generic | AddressSpace::Global | AddressSpace::Shared) {
            return Err(Error::invalid("atomics exist only in global and shared memory"));
        }
        if memory.vector > 1 && (!memory.ty.is_float() || memory.ty == F64) {
            return Err(Error::invalid(format!("there are no atomics on vectors of {}", memory.ty)));
        }
        let mut srcs = vec![self.locate(&operands[address], &mut memory)?];
        for operand in &operands[address + 1..] {
            srcs.extend(self.element_values(operand, &memory)?);
        }
        let elements = match operands.first() {
            Some(to) if returns && *to != ast::Operand::Sink => self.vector(to, memory.vector)?,
            _ => Vec::new(),
        };
        let dsts = elements.iter().map(|element| self.destination(element, memory.ty)).collect::<Result<Vec<_>>>()?;
        self.emit(Opcode::Atomic(memory, op), dsts, srcs);
        Ok(())
    }

    fn stated_space(&mut self) -> Result<AddressSpace> {
        match self.modifiers.space() {
            AddressSpace::Generic => Err(Error::invalid("the instruction needs a state space")),
            space => Ok(space),
        }
    }

    /// `cvta`
    pub(super) fn convert_address(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [to, from] = exactly(operands)?;
        let (space, ty, to_space) =
            (self.stated_space()?, self.modifiers.ty(ADDRESS_TYPES)?, self.modifiers.take("to"));
        if ty == U32 && !to_space {
            return Err(Error::unsupported("generic addresses have 64 bits; compile with -m64"));
        }
        let space = if space == AddressSpace::Param && !self.function.is_kernel { AddressSpace::Local } else { space };
        let (dst, mut value) = (self.destination(to, ty)?, self.source(from, ty)?);
        if space == AddressSpace::Const && !to_space {
            // The address may have been a short pointer.
            value = self.value(
                Op::Or,
                B64,
                &[value, Operand::Imm(B64, self.unit.module.variables().constants().start >> 32 << 32)],
            );
        }
        let base = window::base(space);
        match if to_space { base.wrapping_neg() } else { base } & ty.mask() {
            0 => self.compute(Op::Mov, ty, dst, &[value]),
            distance => self.compute(Op::Add, integer(ty), dst, &[value, Operand::Imm(ty, distance)]),
        }
        Ok(())
    }

    /// `isspacep`
    pub(super) fn test_space(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [to, address] = exactly(operands)?;
        let whole_cluster = self.modifiers.0.contains(&"shared::cluster");
        let (space, dst, address) = (self.stated_space()?, self.destination(to, Pred)?, self.source(address, U64)?);
        let constants = self.unit.module.variables().constants();
        let mut within = |start: u64, bytes: u64| {
            let offset = self.offset(address, U64, start.wrapping_neg() as i64);
            self.compare(Compare::Lt, U64, offset, Operand::Imm(U64, bytes))
        };
        let holds = match space {
            AddressSpace::Shared if !whole_cluster => within(window::SHARED, 1 << window::RANK_SHIFT),
            AddressSpace::Const => within(constants.start, constants.end - constants.start),
            AddressSpace::Global | AddressSpace::Generic => {
                // The window of parameters lies within the global one; that of constants does not.
                let beyond_windows = within(window::PARAM, window::SHARED.wrapping_sub(window::PARAM));
                let beyond_constants = within(constants.end, constants.start.wrapping_sub(constants.end));
                let holds = self.value(Op::And, Pred, &[beyond_windows, beyond_constants]);
                if constants.is_empty() { beyond_windows } else { holds }
            }
            _ => within(window::base(space), 1 << 32),
        };
        self.compute(Op::Mov, Pred, dst, &[holds]);
        Ok(())
    }

    /// `mapa`. A shared address is the low word of its generic one, so only that word changes.
    pub(super) fn map_address(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [to, from, rank] = exactly(operands)?;
        let (_, ty) = (self.modifiers.space(), self.modifiers.ty(ADDRESS_TYPES)?);
        let (dst, srcs) = (self.destination(to, ty)?, [self.source(from, ty)?, self.source(rank, U32)?]);
        self.builtin(address::map(ty), &[dst], &srcs);
        Ok(())
    }

    /// `getctarank`
    pub(super) fn rank_of_address(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        let [to, from] = exactly(operands)?;
        let (_, ty) = (self.modifiers.space(), self.modifiers.ty(ADDRESS_TYPES)?);
        let (dst, address) = (self.destination(to, U32)?, self.source(from, ty)?);
        self.builtin(address::rank(), &[dst], &[address]);
        Ok(())
    }

    /// `prefetch`, `prefetchu`, `applypriority` and `discard`, none of which needs to change a value.
    pub(super) fn cache_control(&mut self, opcode: &str, operands: &[ast::Operand<'a>]) -> Result<()> {
        let prefetches = opcode.starts_with("prefetch");
        let address = if prefetches { &exactly::<1>(operands)?[0] } else { &exactly::<2>(operands)?[0] };
        let hint = if self.modifiers.take("L1") { CacheHint::All } else { CacheHint::BypassL1 };
        self.modifiers.ignore(&["L2", "L2::evict_last", "L2::evict_normal", "tensormap"]);
        let (space, mut srcs) = (self.modifiers.space(), Vec::new());
        let pointer = self.pointer(address, space, &mut srcs)?;
        self.builtin(address::cache_control(pointer, prefetches.then_some(hint)), &[], &srcs);
        Ok(())
    }

    /// `createpolicy`. A policy is opaque, and no access depends on it.
    pub(super) fn create_policy(&mut self, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.require(&[("fractional", ()), ("range", ()), ("cvt", ())])?;
        self.modifiers.ignore(&["global", "L2", "L2::evict_unchanged", "b64"]);
        self.modifiers.l2_hints();
        let dst = self.destination(operands.first().ok_or_else(|| Error::invalid("expected a destination"))?, B64)?;
        self.compute(Op::Mov, B64, dst, &[Operand::Imm(B64, 0)]);
        Ok(())
    }

    /// `alloca`, `stacksave` and `stackrestore`.
    pub(super) fn stack(&mut self, opcode: &str, operands: &[ast::Operand<'a>]) -> Result<()> {
        self.modifiers.take("local");
        let ty = self.modifiers.ty(ADDRESS_TYPES)?;
        let (to, srcs) = match (opcode, operands) {
            ("stackrestore", [top]) => {
                let top = self.source(top, ty)?;
                self.builtin(address::restore_stack(), &[], &[top]);
                return Ok(());
            }
            ("stacksave", [to]) => (to, [Operand::Imm(ty, 0), Operand::word(1)]),
            ("alloca", [to, bytes]) => (to, [self.source(bytes, ty)?, Operand::word(8)]),
            ("alloca", [to, bytes, alignment]) => (to, [self.source(bytes, ty)?, self.source(alignment, U32)?]),
            _ => return Err(Error::invalid(format!("`{opcode}` does not take {} operand(s)", operands.len()))),
        };
        let dst = self.destination(to, ty)?;
        self.builtin(address::allocate_stack(ty), &[dst], &srcs);
        Ok(())
    }
}
