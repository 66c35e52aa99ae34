//! The bytes that the lanes of one access touch, and the moves between those and rows.
//!
//! All here is inlined into its callers, so that it becomes their host's vector code.

use std::array::from_fn;

use crate::ir::{AddressSpace, MemoryOp};
use crate::isa::{Registers, Row, Slot, lanes};
use crate::machine::{Addresses, LaneMask, WARP_SIZE};
use crate::memory::Region;

use super::window;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Same,
    Consecutive,
    Gather,
}

/// Aligned accesses of `lane_bytes` each, all in one space and within 4 GiB.
///
/// Every lane's bytes, even an idle lane's, lie in `start..start + span`. The unchecked moves rely on that.
pub struct Footprint {
    /// Never generic.
    pub space: AddressSpace,
    pub start: u64,
    span: usize,
    lane_bytes: usize,
    shape: Shape,
    /// From `start`. Only a gather has them.
    offsets: Row,
}

/// All ones in the lanes of `mask`.
#[inline(always)]
fn spread(mask: LaneMask) -> Row {
    Row(from_fn(|lane| u32::from(mask & 1 << lane != 0).wrapping_neg()))
}

#[inline(always)]
fn any(bits: impl Fn(usize) -> u32) -> u32 {
    (0..WARP_SIZE).fold(0, |all, lane| all | bits(lane))
}

impl Footprint {
    /// `None` if the lanes are misaligned or far apart. `lane_bytes` is a power of two, and `mask` is not empty.
    #[inline(always)]
    pub fn of(
        memory: &MemoryOp,
        lane_bytes: usize,
        address: Slot,
        registers: &Registers,
        mask: LaneMask,
    ) -> Option<Self> {
        let (active, first, stride) = (spread(mask), mask.trailing_zeros() as usize % WARP_SIZE, lane_bytes as u32);
        let (mut low, mut base) = (*registers.row(address), 0);
        if memory.space.is_wide() {
            let high = registers.row(address.word(1));
            if any(|lane| (high.0[lane] ^ high.0[first]) & active.0[lane]) != 0 {
                return None;
            }
            base = (u64::from(high.0[first]) << 32).wrapping_add_signed(memory.offset.into());
        } else {
            low = Row(from_fn(|lane| low.0[lane].wrapping_add_signed(memory.offset)));
        }
        let leader =
            registers.row(address).0[first].wrapping_add_signed(if memory.space.is_wide() { 0 } else { memory.offset });
        let origin = leader.wrapping_sub(first as u32 * stride);

        let mut offsets = Row::default();
        let (shape, least, span) = if any(|lane| (low.0[lane] ^ leader) & active.0[lane]) == 0 {
            (Shape::Same, leader, lane_bytes)
        } else if origin <= u32::MAX - WARP_SIZE as u32 * stride
            && any(|lane| (low.0[lane] ^ origin.wrapping_add(lane as u32 * stride)) & active.0[lane]) == 0
        {
            (Shape::Consecutive, origin, WARP_SIZE * lane_bytes)
        } else {
            let least = (0..WARP_SIZE).fold(u32::MAX, |least, lane| least.min(low.0[lane] | !active.0[lane]));
            offsets = Row(from_fn(|lane| low.0[lane].wrapping_sub(least) & active.0[lane]));
            if any(|lane| offsets.0[lane] & (stride - 1)) != 0 {
                return None;
            }
            (Shape::Gather, least, offsets.0.iter().fold(0, |most, &offset| offset.max(most)) as usize + lane_bytes)
        };

        let (mut space, mut start) = (memory.space, base.wrapping_add(least.into()));
        if space == AddressSpace::Generic {
            space = window::space_of(start);
            start -= window::base(space);
        }
        (start as usize & (lane_bytes - 1) == 0).then_some(Self { space, start, span, lane_bytes, shape, offsets })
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
        match self.shape {
            Shape::Same => 0,
            Shape::Consecutive => lane % WARP_SIZE * self.lane_bytes,
            Shape::Gather => self.offsets.0[lane] as usize,
        }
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
        lanes(mask).any(|lane| test(self.start + self.offset(lane) as u64, self.lane_bytes))
    }

    /// Reads from memory whose first byte is at `start`.
    #[inline(always)]
    pub fn read<const BYTES: usize, const WORDS: usize>(&self, memory: &[u8]) -> Option<[Row; WORDS]> {
        // SAFETY: the slice has the whole span.
        (memory.len() >= self.span).then(|| unsafe { self.read_unchecked::<BYTES, WORDS>(memory.as_ptr()) })
    }

    #[inline(always)]
    pub fn read_region<const BYTES: usize, const WORDS: usize>(&self, region: &Region<'_>) -> Option<[Row; WORDS]> {
        // SAFETY: the region has the whole span, and is readable.
        (region.contains(self.start, self.span as u64))
            .then(|| unsafe { self.read_unchecked::<BYTES, WORDS>(region.host_pointer(self.start)) })
    }

    /// # Safety
    /// `span` bytes at `first` must be readable.
    #[inline(always)]
    unsafe fn read_unchecked<const BYTES: usize, const WORDS: usize>(&self, first: *const u8) -> [Row; WORDS] {
        assert!(BYTES == self.lane_bytes && WORDS == BYTES.div_ceil(4));
        // SAFETY: each offset below is a lane's, and the word lies within that lane's bytes.
        let word = |offset: usize, word: usize| unsafe {
            match BYTES {
                1 => first.add(offset).read().into(),
                2 => first.add(offset).cast::<u16>().read_unaligned().into(),
                _ => first.add(offset + word * 4).cast::<u32>().read_unaligned(),
            }
        };
        let mut rows = [Row::default(); WORDS];
        match self.shape {
            Shape::Same => rows = from_fn(|index| Row::splat(word(0, index))),
            Shape::Consecutive => {
                for lane in 0..WARP_SIZE {
                    rows.iter_mut().enumerate().for_each(|(index, row)| row.0[lane] = word(lane * BYTES, index));
                }
            }
            Shape::Gather => {
                for (lane, &offset) in self.offsets.0.iter().enumerate() {
                    rows.iter_mut().enumerate().for_each(|(index, row)| row.0[lane] = word(offset as usize, index));
                }
            }
        }
        rows
    }

    /// Writes to memory whose first byte is at `start`, and which has the whole span. The highest lane wins.
    #[inline(always)]
    pub fn write<const BYTES: usize, const WORDS: usize>(
        &self,
        memory: &mut [u8],
        rows: &[Row; WORDS],
        mask: LaneMask,
    ) {
        let memory = &mut memory[..self.span];
        if self.shape == Shape::Consecutive && mask == LaneMask::MAX {
            let places = memory[..WARP_SIZE * BYTES].as_chunks_mut::<BYTES>().0.iter_mut();
            places.enumerate().for_each(|(lane, place)| *place = lane_bytes(rows, lane));
            return;
        }
        for lane in lanes(self.writers(mask)) {
            memory[self.offset(lane)..][..BYTES].copy_from_slice(&lane_bytes::<BYTES, WORDS>(rows, lane));
        }
    }

    /// The lanes whose stores can show.
    #[inline(always)]
    pub fn writers(&self, mask: LaneMask) -> LaneMask {
        if self.shape == Shape::Same { 1 << mask.ilog2() } else { mask }
    }
}

/// What one lane stores.
#[inline(always)]
pub fn lane_bytes<const BYTES: usize, const WORDS: usize>(rows: &[Row; WORDS], lane: usize) -> [u8; BYTES] {
    let words: [u32; WORDS] = from_fn(|word| rows[word].0[lane]);
    bytemuck::pod_read_unaligned(&bytemuck::bytes_of(&words)[..BYTES])
}
