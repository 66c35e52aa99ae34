//! Asynchronous copies. Their bytes move at once, which no correct program can tell; only timing and the `mbarrier`
//! that they signal take longer.

use std::mem::MaybeUninit;

use super::mbarrier::Signal;
use super::{Builtin, ORDERED, Pointer, TOUCHES_MEMORY};
use crate::exec::access::check_alignment;
use crate::exec::footprint::Footprint;
use crate::exec::log::Filter;
use crate::exec::{FaultKind, Trap, WarpView};
use crate::ir::{AddressSpace, AtomicOp, MemoryOp};
use crate::isa::lanes;
use crate::machine::{Access, AccessKind, Addresses, AsyncGroup, CacheHint, Space, Unit};
use crate::memory::PAGE_BYTES;
use crate::syntax::Type;

const BULK_ALIGNMENT: usize = 16;

pub fn commit_group(group: AsyncGroup) -> Builtin {
    Builtin::new("LDGDEPBAR", Unit::Commit(group), TOUCHES_MEMORY, |_| Ok(()))
}

pub fn wait_group(group: AsyncGroup, pending: u8) -> Builtin {
    Builtin::new("DEPBAR", Unit::Await(group, pending), TOUCHES_MEMORY, |_| Ok(()))
}

impl Pointer {
    fn memory_op(self, bytes: u32, hint: CacheHint) -> MemoryOp {
        MemoryOp { vector: (bytes / 4) as u8, offset: self.offset, hint, ..MemoryOp::new(self.space, Type::B32) }
    }
}

const COPY_LOAD: AccessKind = AccessKind::AsyncLoad(AsyncGroup::Copy);
const COPY_STORE: AccessKind = AccessKind::AsyncStore(AsyncGroup::Copy);

/// `cp.async`: the third source is how many of the `bytes` come from memory. The rest are zeros.
pub fn small(to: Pointer, from: Pointer, bytes: u32, hint: CacheHint) -> Builtin {
    let ends = [to.memory_op(bytes, hint), from.memory_op(bytes, hint)];
    Builtin::new("LDGSTS", Unit::Memory, TOUCHES_MEMORY, move |warp| {
        let (op, mask, size) = (warp.first_op, warp.lanes, bytes as usize);
        let copied = warp.context.device.simd.run(
            #[inline(always)]
            || copy_whole(warp, &ends, size),
        );
        if copied.is_some() {
            return Ok(());
        }
        let (targets, sources, mut readers) = (warp.addresses(to), warp.addresses(from), 0);
        for lane in lanes(mask) {
            let (value, filled) = (&mut [0; 16][..size], warp.source(2).0[lane].min(bytes) as usize);
            if filled > 0 {
                check_alignment(lane, sources[lane], size)?;
                warp.read(lane, from.space, sources[lane], &mut value[..filled])?;
                readers |= 1 << lane;
            }
            check_alignment(lane, targets[lane], size)?;
            warp.write(lane, to.space, targets[lane], value)?;
        }
        warp.context.report_lanes(Some(op), COPY_LOAD, &ends[1], readers, &sources);
        warp.context.report_lanes(Some(op), COPY_STORE, &ends[0], mask, &targets);
        Ok(())
    })
}

/// The usual `cp.async`: every lane copies all its bytes, from one allocation that the SM has not stored to. For any
/// other, it changes nothing and gives `None`.
#[inline(always)]
fn copy_whole(warp: &mut WarpView<'_, '_>, ends: &[MemoryOp; 2], bytes: usize) -> Option<()> {
    let (simd, srcs, mask) = (warp.context.device.simd, &warp.operands.srcs, warp.lanes);
    let [first_room, second_room] = &mut [MaybeUninit::uninit(); 2];
    let target = Footprint::of(simd, &ends[0], bytes, srcs[0], &warp.registers, mask, first_room)?;
    let source = Footprint::of(simd, &ends[1], bytes, srcs[1], &warp.registers, mask, second_room)?;
    let filled = warp.source(2);
    let region =
        warp.memory().region(source.start).filter(|region| region.contains(source.start, source.span() as u64))?;
    if lanes(warp.lanes).any(|lane| filled.0[lane] as usize != bytes)
        || warp.context.outbox.log.may_have_stores(Filter::of(&region))
    {
        return None;
    }
    let shared = warp.context.block.shared_range(target.start.try_into().ok()?, target.span())?;
    for lane in lanes(warp.lanes) {
        let (into, address) = (&mut shared[target.offset(lane)..][..bytes], source.start + source.offset(lane) as u64);
        match <&mut [u8; 16]>::try_from(&mut *into) {
            Ok(into) => *into = region.load(address),
            Err(_) => region.read(address, into),
        }
    }
    let (op, hint, lane_bytes) = (warp.first_op, ends[0].hint, bytes as u32);
    let access = |kind, space, addresses| Access { op, kind, space, hint, lanes: mask, lane_bytes, addresses };
    warp.context.report(&access(COPY_LOAD, Space::Global, source.addresses(region.timing_address(source.start))));
    warp.context.report(&access(COPY_STORE, Space::Shared, target.addresses(target.start)));
    Some(())
}

/// `cp.async.bulk` or `cp.reduce.async.bulk`. The third source is the size, and the last the blocks of a multicast.
#[derive(Clone, Copy)]
pub struct BulkCopy {
    pub to: Pointer,
    pub from: Pointer,
    pub reduction: Option<(AtomicOp, Type)>,
    pub mbarrier: Option<Pointer>,
    pub multicasts: bool,
}

impl BulkCopy {
    pub fn builtin(self) -> Builtin {
        Builtin::new("UBLKCP", Unit::Memory, TOUCHES_MEMORY, move |warp| {
            lanes(warp.lanes).try_for_each(|lane| self.run(warp, lane))
        })
    }

    fn run(&self, warp: &mut WarpView<'_, '_>, lane: usize) -> Result<(), Trap> {
        let (to, from, bytes) =
            (warp.addresses(self.to)[lane], warp.addresses(self.from)[lane], warp.source(2).0[lane]);
        check_alignment(lane, to, BULK_ALIGNMENT)?;
        check_alignment(lane, from, BULK_ALIGNMENT)?;
        if !(bytes as usize).is_multiple_of(BULK_ALIGNMENT) || bytes as usize > warp.shared().len() {
            let cause =
                format!("a bulk copy of {bytes} bytes: the size must be a multiple of 16 that fits in shared memory");
            return Err(Trap::new(FaultKind::IllegalInstruction, lane, cause));
        }
        let mut data = vec![0; bytes as usize];
        warp.read(lane, self.from.space, from, &mut data)?;
        report_range(warp, lane, AccessKind::AsyncLoad(AsyncGroup::Bulk), self.from.space, from, bytes);

        let mbarrier = self.mbarrier.map(|mbarrier| warp.addresses(mbarrier)[lane] as u32);
        let blocks = if self.multicasts { warp.source(4).0[lane] & 0xffff } else { 1 };
        for rank in lanes(blocks) {
            let place = |address: u32| if self.multicasts { warp.map_shared(address, rank as u32) } else { address };
            let (to, mbarrier) = (if self.multicasts { place(to as u32).into() } else { to }, mbarrier.map(place));
            match self.reduction {
                Some((op, ty)) => warp.reduce(lane, self.to.space, to, op, ty, &data)?,
                None => warp.write(lane, self.to.space, to, &data)?,
            }
            report_range(warp, lane, AccessKind::AsyncStore(AsyncGroup::Bulk), self.to.space, to, bytes);
            mbarrier.map_or(Ok(()), |mbarrier| warp.complete_transaction(lane, mbarrier, bytes))?;
        }
        Ok(())
    }
}

fn report_range(
    warp: &mut WarpView<'_, '_>,
    lane: usize,
    kind: AccessKind,
    space: AddressSpace,
    address: u64,
    bytes: u32,
) {
    if bytes > 0 {
        let ((space, start), hint) = (warp.resolve(space, address), CacheHint::BypassL1);
        warp.report(Access {
            op: 0,
            kind,
            space,
            hint,
            lanes: 1 << lane,
            lane_bytes: bytes,
            addresses: Addresses::Range { start, bytes },
        });
    }
}

/// `cp.async.bulk.prefetch`: the second source is the size. Timing fetches what of it is allocated.
pub fn prefetch(from: Pointer) -> Builtin {
    Builtin::new("UBLKPF", Unit::Memory, TOUCHES_MEMORY, move |warp| {
        let addresses = warp.addresses(from);
        for lane in lanes(warp.lanes) {
            let allocated = warp.memory().region(addresses[lane]).map_or(0, |region| region.end() - addresses[lane]);
            let bytes = warp.source(1).0[lane].min(allocated.min(PAGE_BYTES) as u32);
            report_range(warp, lane, AccessKind::Prefetch, from.space, addresses[lane], bytes);
        }
        Ok(())
    })
}

/// `st.async`, or with an operation `red.async`. The elements follow the two addresses.
pub fn store(to: Pointer, mbarrier: Pointer, memory: MemoryOp, op: Option<AtomicOp>) -> Builtin {
    Builtin::new("STAS", Unit::Memory, ORDERED, move |warp| {
        let (targets, mbarriers, bytes) = (warp.addresses(to), warp.addresses(mbarrier), memory.lane_bytes());
        for lane in lanes(warp.lanes) {
            let words = (2..2 + usize::from(memory.vector))
                .flat_map(|source| (0..memory.ty.rows()).map(move |word| (source, word)));
            let value: Vec<u8> =
                words.flat_map(|(source, word)| warp.source_word(source, word).0[lane].to_le_bytes()).collect();
            check_alignment(lane, targets[lane], value.len())?;
            match op {
                Some(op) => warp.reduce(lane, to.space, targets[lane], op, memory.ty, &value)?,
                None => warp.write(lane, to.space, targets[lane], &value)?,
            }
            warp.signal(lane, mbarrier.space, mbarriers[lane], Signal::transactions(-(bytes as i32)))?;
        }
        let (first, kind) = (warp.first_op, if op.is_some() { AccessKind::Reduce } else { AccessKind::Store });
        warp.context.report_lanes(Some(first), kind, &memory, warp.lanes, &targets);
        Ok(())
    })
}
