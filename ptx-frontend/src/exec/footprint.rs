//! The bytes that the lanes of one access touch, and the moves between those and rows.
//!
//! All here is inlined into its callers, so that it becomes their host's vector code.

use std::mem::MaybeUninit;

use crate::ir::{AddressSpace, MemoryOp};
use crate::isa::{Registers, Row, SimdLevel, Slot, lanes};
use crate::machine::{Addresses, LaneMask, WARP_SIZE};
use crate::memory::Region;

use super::{rows, window};

const NO_HIGH_WORD: Row = Row::splat(0);
const HOST_LINE_BYTES: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Same,
    Consecutive,
    Gather,
}

/// Aligned accesses of `lane_bytes` each, all in one space and within 4 GiB.
///
/// Every lane's bytes, even an idle lane's, lie in `start..start + span`. The unchecked moves rely on that.
pub struct Footprint<'o> {
    /// Never generic.
    pub space: AddressSpace,
    pub start: u64,
    span: usize,
    lane_bytes: usize,
    shape: Shape,
    /// From `start`. They lie apart, so that the rest can stay in the host's registers.
    offsets: &'o Row,
}

impl<'o> Footprint<'o> {
    /// `None` if the lanes are misaligned or far apart. `lane_bytes` is a power of two, and `mask` is not empty.
    #[inline(always)]
    pub fn of(
        simd: SimdLevel,
        memory: &MemoryOp,
        lane_bytes: usize,
        address: Slot,
        registers: &Registers,
        mask: LaneMask,
        room: &'o mut MaybeUninit<Row>,
    ) -> Option<Self> {
        let (first, last) = (mask.trailing_zeros() % WARP_SIZE as u32, (mask | 1).ilog2());
        let (stride, low) = (lane_bytes as u32, registers.row(address));
        // An offset wraps with a narrow address, and carries into the high word of a wide one.
        let (high, base, offset) = match memory.space.is_wide() {
            true => (registers.row(address.word(1)), i64::from(memory.offset), 0),
            false => (&NO_HIGH_WORD, 0, memory.offset as u32),
        };
        let (leader, follower, top) = (low.0[first as usize], low.0[last as usize], high.0[first as usize]);
        let step = if leader == follower { 0 } else { stride };
        let origin = leader.wrapping_sub(first * step);

        let addresses = rows::Lanes { low, high, top, mask };
        let (shape, least, span, offsets) = if follower == origin.wrapping_add(last * step)
            && origin.wrapping_add(offset) <= u32::MAX - WARP_SIZE as u32 * step
            && let Some(offsets) = addresses.as_ramp(simd, origin, step)
        {
            let (shape, lanes) = if step == 0 { (Shape::Same, 1) } else { (Shape::Consecutive, WARP_SIZE) };
            (shape, origin.wrapping_add(offset), lanes * lane_bytes, offsets)
        } else {
            // The first and the last lane are usually the outermost.
            let ends = [leader.wrapping_add(offset), follower.wrapping_add(offset)];
            let (least, greatest) = (ends[0].min(ends[1]), ends[0].abs_diff(ends[1]));
            let rows::Offsets { least, row, greatest } =
                match addresses.as_offsets_within(simd, offset, stride, least, greatest) {
                    Some(offsets) => offsets,
                    None => addresses.as_offsets(simd, offset, stride)?,
                };
            (Shape::Gather, least, greatest as usize + lane_bytes, row)
        };

        let base = (u64::from(top) << 32).wrapping_add_signed(base);
        let (mut space, mut start) = (memory.space, base.wrapping_add(least.into()));
        if space == AddressSpace::Generic {
            space = window::space_of(start);
            start -= window::base(space);
        }
        if start as usize & (lane_bytes - 1) == 0 {
            Some(Self { space, start, span, lane_bytes, shape, offsets: room.write(offsets) })
        } else {
            None
        }
    }

    #[inline(always)]
    pub fn span(&self) -> usize {
        self.span
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    #[inline(always)]
    pub fn offset(&self, lane: usize) -> usize {
        self.offsets.0[lane] as usize
    }

    /// The addresses for timing, which has its own `start`.
    #[inline(always)]
    pub fn addresses(&self, start: u64) -> Addresses<'_> {
        match self.shape {
            Shape::Same => Addresses::Same(start),
            Shape::Consecutive => Addresses::Consecutive(start),
            Shape::Gather => Addresses::Offsets { base: start, offsets: &self.offsets.0 },
        }
    }

    /// Whether `test` holds for some range of bytes that the lanes may touch.
    #[inline(always)]
    pub fn touches(&self, mask: LaneMask, test: impl Fn(u64, usize) -> bool) -> bool {
        if self.span <= WARP_SIZE * 16 {
            return test(self.start, self.span);
        }
        let (start, offsets, bytes) = (self.start, self.offsets, self.lane_bytes);
        lanes(mask).any(move |lane| test(start + u64::from(offsets.0[lane]), bytes))
    }

    /// The bytes of the span in `memory`, which is indexed by address.
    #[inline(always)]
    pub fn in_slice<'m>(&'m self, memory: &'m [u8]) -> Option<Source<'m>> {
        self.in_copy(memory.get(self.start as usize..)?)
    }

    /// The same in a copy whose first byte is the one at `start`.
    #[inline(always)]
    pub fn in_copy<'m>(&'m self, copy: &'m [u8]) -> Option<Source<'m>> {
        if copy.len() >= self.span { Some(Source { footprint: self, first: copy.as_ptr() }) } else { None }
    }

    #[inline(always)]
    pub fn in_region<'m>(&'m self, region: &Region<'m>) -> Option<Source<'m>> {
        let first = region.host_pointer(self.start);
        if self.shape == Shape::Consecutive {
            // The next warps most likely read what follows.
            for offset in (self.span..3 * self.span).step_by(HOST_LINE_BYTES) {
                rows::prefetch(first.wrapping_add(offset));
            }
        }
        if region.contains(self.start, self.span as u64) { Some(Source { footprint: self, first }) } else { None }
    }

    /// Writes to memory whose first byte is at `start`, and which has the whole span. The highest lane wins.
    #[inline(always)]
    pub fn write<const BYTES: usize>(&self, memory: &mut [u8], values: &[[u8; BYTES]; WARP_SIZE], mask: LaneMask) {
        if self.shape == Shape::Consecutive && mask == LaneMask::MAX {
            return memory[..WARP_SIZE * BYTES].copy_from_slice(values.as_flattened());
        }
        let mut left = self.writers(mask);
        while left != 0 {
            let lane = left.trailing_zeros() as usize;
            memory[self.offset(lane)..self.offset(lane) + BYTES].copy_from_slice(&values[lane]);
            left &= left - 1;
        }
    }

    /// The lanes whose stores can show.
    #[inline(always)]
    pub fn writers(&self, mask: LaneMask) -> LaneMask {
        if self.shape == Shape::Same { 1 << mask.ilog2() } else { mask }
    }
}

/// A footprint, and memory that has its whole span.
pub struct Source<'m> {
    footprint: &'m Footprint<'m>,
    first: *const u8,
}

impl Source<'_> {
    /// Loads every lane, and hands the words to `deliver`. That is inlined for each shape, which keeps them in
    /// vector registers.
    #[inline(always)]
    pub fn read<const BYTES: usize, const WORDS: usize>(self, simd: SimdLevel, deliver: impl FnOnce(&[Row])) {
        let Self { footprint: Footprint { span, lane_bytes, shape, offsets, .. }, first } = self;
        assert!(BYTES == *lane_bytes && WORDS == BYTES.div_ceil(4));
        // SAFETY: the span is readable, and has each lane's bytes at an aligned offset.
        unsafe {
            match shape {
                Shape::Same => deliver(&rows::broadcast::<BYTES, WORDS>(first)),
                Shape::Consecutive if WORDS == 1 => deliver(&[rows::consecutive::<BYTES>(first)]),
                _ => deliver(&rows::gather::<BYTES, WORDS>(simd, first, offsets, *span)),
            }
        }
    }
}
