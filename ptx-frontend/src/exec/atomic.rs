//! Atomics and reductions. Those on the block's own shared memory happen at once, and all others at the commit.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering};

use half::{bf16, f16};

use super::access::{self, Target};
use super::code::Operands;
use super::context::{Context, Pause};
use super::footprint::Footprint;
use super::log::{Filter, PREFETCH_DISTANCE};
use super::outbox::{Modification, Remote, ReplyTo, Request, Update};
use super::transfer::unpack;
use super::{FaultKind, Trap, rows};
use crate::ir::{AddressSpace, AtomicOp, MemoryOp};
use crate::isa::{Registers, Slot, lanes};
use crate::machine::{Access, AccessKind, LaneMask, OpIndex, Space, WARP_SIZE};
use crate::memory::Region;
use crate::syntax::Type;

/// The new value of a word of up to 64 bits. In device memory, an `f32` sum `flushes` subnormals to zero.
#[inline(always)]
pub fn combine(op: AtomicOp, ty: Type, old: u64, [a, b]: [u64; 2], flushes: bool) -> u64 {
    if ty.is_float() {
        return combine_floats(op, ty, old, a, flushes);
    }
    let is_less = if ty.is_signed() { (ty.extend(a) as i64) < ty.extend(old) as i64 } else { a < old };
    ty.mask()
        & match op {
            AtomicOp::Add => old.wrapping_add(a),
            AtomicOp::Min => {
                if is_less {
                    a
                } else {
                    old
                }
            }
            AtomicOp::Max => {
                if is_less {
                    old
                } else {
                    a
                }
            }
            AtomicOp::Inc => {
                if old >= a {
                    0
                } else {
                    old + 1
                }
            }
            AtomicOp::Dec => {
                if old == 0 || old > a {
                    a
                } else {
                    old - 1
                }
            }
            AtomicOp::And => old & a,
            AtomicOp::Or => old | a,
            AtomicOp::Xor => old ^ a,
            AtomicOp::Exch => a,
            AtomicOp::Cas => {
                if old == a {
                    b
                } else {
                    old
                }
            }
        }
}

fn combine_floats(op: AtomicOp, ty: Type, old: u64, operand: u64, flushes: bool) -> u64 {
    let flush = |value: f32| if flushes && value.is_subnormal() { 0f32.copysign(value) } else { value };
    // A NaN is the GPU's own, all ones but the sign. Halves go through `f32`, where rounding twice changes no sum.
    let apply = |widen: fn(u64) -> f32, narrow: fn(f32) -> u64| {
        let (x, y) = (widen(old), widen(operand));
        let result = match op {
            AtomicOp::Add if ty == Type::F32 => flush(flush(x) + flush(y)),
            AtomicOp::Add => x + y,
            _ if x.is_nan() || y.is_nan() => x.max(y),
            _ => {
                if x.total_cmp(&y).is_lt() == (op == AtomicOp::Min) {
                    x
                } else {
                    y
                }
            }
        };
        if result.is_nan() { ty.mask() >> 1 } else { narrow(result) }
    };
    match ty {
        Type::F32 | Type::TF32 => apply(|bits| f32::from_bits(bits as u32), |value| value.to_bits().into()),
        Type::F16 => apply(|bits| f16::from_bits(bits as u16).to_f32(), |value| f16::from_f32(value).to_bits().into()),
        Type::BF16 => {
            apply(|bits| bf16::from_bits(bits as u16).to_f32(), |value| bf16::from_f32(value).to_bits().into())
        }
        // Device memory leaves a NaN as it is, even a signalling one.
        Type::F64 if flushes && f64::from_bits(old).is_nan() => old,
        Type::F64 => (f64::from_bits(old) + f64::from_bits(operand)).to_bits(),
        _ => [0, 16]
            .map(|shift| combine_floats(op, ty.element(), old >> shift, operand >> shift, false) << shift)
            .iter()
            .sum(),
    }
}

impl Modification {
    /// Updates the bytes of a value, and gives what they were.
    pub fn apply(&self, bytes: &mut [u8]) -> [u8; 16] {
        let mut old = [0; 16];
        old[..bytes.len()].copy_from_slice(bytes);
        let (value, [a, b]) = (u128::from_le_bytes(old), self.operands);
        let new = match (self.ty, self.op) {
            (Type::B128, AtomicOp::Cas) => {
                if value == a {
                    b
                } else {
                    value
                }
            }
            (Type::B128, _) => a,
            _ => combine(self.op, self.ty, value as u64, [a as u64, b as u64], false).into(),
        };
        bytes.copy_from_slice(&new.to_le_bytes()[..bytes.len()]);
        old
    }
}

impl Update {
    /// Performs the update, with the host's atomics if the host can race with it.
    #[inline]
    pub fn commit(&self, region: &Region<'_>) {
        let (address, operands) = (self.address, [self.first.load(Ordering::Relaxed), self.second]);
        let new = |old: u64| combine(self.op, self.ty, old, operands, true);
        macro_rules! update {
            ($word:ty, $atomic:ident) => {
                u64::from(if self.host_visible {
                    let update = |old: $word| Some(new(old.into()) as $word);
                    region.$atomic(address).fetch_update(Ordering::SeqCst, Ordering::SeqCst, update).unwrap_or_default()
                } else {
                    let old: $word = region.load(address);
                    region.store(address, new(old.into()) as $word);
                    old
                })
            };
        }
        let old = match self.ty.bytes() {
            2 => update!(u16, atomic_u16),
            4 => update!(u32, atomic_u32),
            _ => update!(u64, atomic_u64),
        };
        if self.reply.is_some() {
            self.first.store(old, Ordering::Relaxed);
        }
    }
}

/// An `atom` or a `red`.
pub struct Atomic {
    pub memory: MemoryOp,
    pub op: AtomicOp,
    /// The machine operation that timing is told of.
    pub access: Option<OpIndex>,
    pub operands: Operands,
}

impl Atomic {
    pub(super) fn execute(&self, context: &mut Context, registers: &mut Registers, mask: LaneMask) -> Result<(), Trap> {
        if context.releases_to_host(&self.memory) && context.retry_after_commit() {
            return Ok(());
        }
        let awaits = match context.device.simd.run(
            #[inline(always)]
            || self.on_words(context, registers, mask),
        ) {
            Some(awaits) => awaits,
            None => self.by_lane(context, registers, mask)?,
        };
        if self.returns() {
            if awaits {
                context.pause(Pause::Reply(mask));
            } else {
                unpack(self.memory.ty, &self.operands.dsts, 0, registers, context.warp.replies(), mask);
            }
        }
        Ok(())
    }

    fn returns(&self) -> bool {
        !self.operands.dsts.is_empty()
    }

    fn kind(&self) -> AccessKind {
        if self.returns() { AccessKind::Atomic } else { AccessKind::Reduce }
    }

    /// The operands for one element of a vector.
    fn operand_slots(&self, element: usize) -> [Slot; 2] {
        let srcs = &self.operands.srcs;
        [srcs[1 + element], srcs[if self.op == AtomicOp::Cas { 2 } else { 1 + element }]]
    }

    /// The usual case: scalars of 32 bits in one allocation. Tells whether the results must await the commit.
    #[inline(always)]
    fn on_words(&self, context: &mut Context, registers: &Registers, mask: LaneMask) -> Option<bool> {
        let (op, ty) = (self.op, self.memory.ty);
        if self.memory.vector != 1 || ty.bytes() != 4 {
            return None;
        }
        let (simd, room) = (context.device.simd, &mut MaybeUninit::uninit());
        let footprint = Footprint::of(simd, &self.memory, 4, self.operands.srcs[0], registers, mask, room)?;
        let (start, [a, b]) = (footprint.start, self.operand_slots(0));
        let (a, b) = (&registers.row(a).0, &registers.row(b).0);
        let (space, seen_at) = match footprint.space {
            AddressSpace::Shared => {
                let words: &mut [u32] =
                    bytemuck::cast_slice_mut(context.block.shared_range(start.try_into().ok()?, footprint.span())?);
                if op == AtomicOp::Add && !ty.is_float() && !self.returns() {
                    // An idle lane adds nothing, to a word that is in range.
                    let active = rows::spread(mask);
                    for lane in 0..WARP_SIZE {
                        let word = &mut words[footprint.offset(lane) / 4];
                        *word = word.wrapping_add(a[lane] & active.0[lane]);
                    }
                } else {
                    let old = &mut context.warp.replies()[0].0;
                    for lane in lanes(mask) {
                        let word = &mut words[footprint.offset(lane) / 4];
                        old[lane] = *word;
                        *word = combine(op, ty, (*word).into(), [a[lane].into(), b[lane].into()], false) as u32;
                    }
                }
                (Space::Shared, start)
            }
            AddressSpace::Global => {
                let region = context.device.memory.region(start)?;
                if !region.is_writable() || !region.contains(start, footprint.span() as u64) {
                    return None;
                }
                for lane in lanes(mask) {
                    let change = Modification {
                        op,
                        ty,
                        operands: [a[lane].into(), b[lane].into()],
                        reply: self.returns().then_some(0),
                    };
                    context.queue_update(
                        lane,
                        start + footprint.offset(lane) as u64,
                        &change,
                        &region,
                        Filter::of(&region),
                    );
                }
                (Space::Global, region.timing_address(start))
            }
            _ => return None,
        };
        if let Some(op) = self.access {
            let (kind, hint, addresses) = (self.kind(), self.memory.hint, footprint.addresses(seen_at));
            context.report(&Access { op, kind, space, hint, lanes: mask, lane_bytes: 4, addresses });
        }
        Some(space == Space::Global)
    }

    fn by_lane(&self, context: &mut Context, registers: &Registers, mask: LaneMask) -> Result<bool, Trap> {
        let (memory, ty, mut awaits) = (&self.memory, self.memory.ty, false);
        let addresses = access::addresses(memory.space, self.operands.srcs[0], memory.offset, registers);
        for lane in lanes(mask) {
            access::check_alignment(lane, addresses[lane], memory.lane_bytes() as usize)?;
            let value = |slot: Slot| match ty {
                Type::B128 => [0, 2]
                    .map(|word| u128::from(registers.lane(slot.word(word), Type::B64, lane)) << (32 * word))
                    .iter()
                    .sum(),
                _ => registers.lane(slot, ty, lane).into(),
            };
            for element in 0..memory.vector {
                let offset = element * ty.bytes() as u8;
                let (operands, reply) =
                    (self.operand_slots(element.into()).map(value), self.returns().then_some(offset));
                let change = Modification { op: self.op, ty, operands, reply };
                awaits |= context.modify(lane, memory.space, addresses[lane] + u64::from(offset), change)?;
            }
        }
        context.report_lanes(self.access, self.kind(), memory, mask, &addresses);
        Ok(awaits)
    }
}

impl Context<'_> {
    /// Performs or queues an update of an aligned value, and tells whether it is queued.
    pub fn modify(
        &mut self,
        lane: usize,
        space: AddressSpace,
        address: u64,
        change: Modification,
    ) -> Result<bool, Trap> {
        let bytes = change.ty.bytes() as usize;
        match self.target(space, address) {
            Target::Shared(offset) => {
                let old = change.apply(self.shared(lane, offset, bytes)?);
                change.reply.into_iter().for_each(|offset| self.warp.reply(lane, offset.into(), &old[..bytes]));
                return Ok(false);
            }
            Target::Remote(rank, offset) => {
                self.request(lane, Request::Remote { rank, offset, action: Remote::Modify(change) })
            }
            Target::Device(address) => {
                let (region, filter) = self.region(lane, address, bytes, true)?;
                self.queue_update(lane, address, &change, &region, filter);
            }
            Target::Local(_) | Target::Param(_) => {
                let cause = format!("an atomic at address {address:#x}, which is neither global nor shared");
                return Err(Trap::new(FaultKind::InvalidAddressSpace, lane, cause));
            }
        }
        Ok(true)
    }

    #[inline(always)]
    fn queue_update(&mut self, lane: usize, address: u64, change: &Modification, region: &Region<'_>, filter: Filter) {
        let (host_visible, &Modification { op, ty, operands: [a, b], reply }) =
            (region.kind().is_host_visible(), change);
        // A warp that awaits the old value runs nothing before the commit, so no access can be ordered after it.
        if reply.is_none() {
            self.outbox.log.mark_update(address, filter, host_visible);
            self.outbox.updating_blocks |= 1 << self.warp.block_slot;
        }
        if self.outbox.updates.len() < PREFETCH_DISTANCE {
            rows::prefetch(region.host_pointer(address));
        }
        if ty == Type::B128 {
            return self.request(lane, Request::ModifyWide(address, *change));
        }
        let reply = reply.map(|offset| ReplyTo { slot: self.slot as u8, lane: lane as u8, offset });
        let first = AtomicU64::new(a as u64);
        self.outbox.updates.push(Update { address, first, second: b as u64, op, ty, host_visible, reply });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_compare_by_their_type_and_wrap() {
        assert_eq!(combine(AtomicOp::Min, Type::S32, 1, [0xffff_ffff, 0], false), 0xffff_ffff);
        assert_eq!(combine(AtomicOp::Min, Type::U32, 1, [0xffff_ffff, 0], false), 1);
        assert_eq!(combine(AtomicOp::Add, Type::U32, 2, [0xffff_ffff, 0], false), 1);
        assert_eq!(combine(AtomicOp::Inc, Type::U32, 5, [5, 0], false), 0);
        assert_eq!(combine(AtomicOp::Dec, Type::U32, 0, [5, 0], false), 5);
    }

    #[test]
    fn only_device_memory_flushes_subnormal_sums() {
        assert_eq!(combine(AtomicOp::Add, Type::F32, 1, [2, 0], false), 3);
        assert_eq!(combine(AtomicOp::Add, Type::F32, 1, [2, 0], true), 0);
        assert_eq!(combine(AtomicOp::Add, Type::F16x2, 0x3c00_0001, [0x3c00_0002, 0], true), 0x4000_0003);
    }
}
