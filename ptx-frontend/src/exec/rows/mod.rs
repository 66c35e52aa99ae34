//! Whole-row arithmetic on addresses, and the moves between memory and rows.
//!
//! Nearly all here is plain loops that are always inlined, so that they become the vector code of their caller's level.
//! Iterator adapters and closures would stay calls to baseline code.

#![expect(clippy::needless_range_loop, reason = "see above")]

use crate::isa::{LANES, Row, SimdLevel};

#[cfg(target_arch = "x86_64")]
mod avx512;

pub const LANE_NUMBERS: Row = {
    let (mut row, mut lane) = (Row::splat(0), 0);
    while lane < LANES {
        row.0[lane] = lane as u32;
        lane += 1;
    }
    row
};

/// A compiler that knows these numbers treats some lanes apart, and so builds a row from pieces that are slow to load.
#[inline(always)]
pub fn opaque_lane_numbers() -> &'static Row {
    std::hint::black_box(&LANE_NUMBERS)
}

/// All ones in the lanes of `mask`.
#[inline(always)]
pub fn spread(mask: u32) -> Row {
    let (mut row, numbers) = (Row::default(), opaque_lane_numbers());
    for lane in 0..LANES {
        row.0[lane] = (mask.wrapping_shr(numbers.0[lane]) & 1).wrapping_neg();
    }
    row
}

/// The addresses of the lanes in `mask`, whose high words should all be `top`.
pub struct Lanes<'a> {
    pub low: &'a Row,
    pub high: &'a Row,
    pub top: u32,
    pub mask: u32,
}

/// The least of some addresses, each lane's distance from it (0 if idle), and the greatest distance.
pub struct Offsets {
    pub least: u32,
    pub row: Row,
    pub greatest: u32,
}

impl Lanes<'_> {
    /// `lane * stride` in each lane, if the addresses are that far from `first`.
    #[inline(always)]
    pub fn as_ramp(&self, simd: SimdLevel, first: u32, stride: u32) -> Option<Row> {
        #[cfg(target_arch = "x86_64")]
        if simd.has_avx512() {
            // SAFETY: the host has the instructions.
            return unsafe { avx512::as_ramp(self, first, stride) };
        }
        let (active, numbers, mut offsets, mut differences) =
            (spread(self.mask), opaque_lane_numbers(), Row::default(), 0);
        for lane in 0..LANES {
            offsets.0[lane] = numbers.0[lane].wrapping_mul(stride);
            let low = self.low.0[lane] ^ first.wrapping_add(offsets.0[lane]);
            differences |= (low | self.high.0[lane] ^ self.top) & active.0[lane];
        }
        if differences == 0 { Some(offsets) } else { None }
    }

    /// Like [`as_offsets`](Self::as_offsets), if `least` and `greatest` are right, which is quicker to check than to find.
    #[inline(always)]
    pub fn as_offsets_within(
        &self,
        simd: SimdLevel,
        added: u32,
        alignment: u32,
        least: u32,
        greatest: u32,
    ) -> Option<Offsets> {
        #[cfg(target_arch = "x86_64")]
        if simd.has_avx512() {
            // SAFETY: the host has the instructions.
            return unsafe { avx512::as_offsets_within(self, added, alignment, least, greatest) };
        }
        let (active, mut row, mut strays) = (spread(self.mask), Row::default(), 0);
        for lane in 0..LANES {
            row.0[lane] = self.low.0[lane].wrapping_add(added).wrapping_sub(least) & active.0[lane];
            strays |= row.0[lane] & (alignment - 1) | (self.high.0[lane] ^ self.top) & active.0[lane];
            strays |= u32::from(row.0[lane] > greatest);
        }
        if strays == 0 { Some(Offsets { least, row, greatest }) } else { None }
    }

    /// The low words with `added` to each, if they differ by multiples of `alignment`, a power of two.
    #[inline(always)]
    pub fn as_offsets(&self, simd: SimdLevel, added: u32, alignment: u32) -> Option<Offsets> {
        #[cfg(target_arch = "x86_64")]
        if simd.has_avx512() {
            // SAFETY: the host has the instructions.
            return unsafe { avx512::as_offsets(self, added, alignment) };
        }
        let (active, mut row, mut least, mut greatest, mut strays) =
            (spread(self.mask), Row::default(), u32::MAX, 0, 0);
        for lane in 0..LANES {
            least = least.min(self.low.0[lane].wrapping_add(added) | !active.0[lane]);
        }
        for lane in 0..LANES {
            row.0[lane] = self.low.0[lane].wrapping_add(added).wrapping_sub(least) & active.0[lane];
            greatest = greatest.max(row.0[lane]);
            strays |= row.0[lane] & (alignment - 1) | (self.high.0[lane] ^ self.top) & active.0[lane];
        }
        if strays == 0 { Some(Offsets { least, row, greatest }) } else { None }
    }
}

/// Loads the same bytes for every lane.
///
/// # Safety
/// `BYTES` at `place` must be readable, and `WORDS` must be just enough for them.
#[inline(always)]
pub unsafe fn broadcast<const BYTES: usize, const WORDS: usize>(place: *const u8) -> [Row; WORDS] {
    let mut rows = [Row::default(); WORDS];
    for word in 0..WORDS {
        // SAFETY: the word lies within the bytes.
        rows[word] = Row::splat(unsafe { narrow_word::<BYTES>(place.add(word * 4)) });
    }
    rows
}

/// Loads consecutive values of at most a word.
///
/// # Safety
/// `BYTES` for each lane must be readable at `first`.
#[inline(always)]
pub unsafe fn consecutive<const BYTES: usize>(first: *const u8) -> Row {
    let mut row = Row::default();
    for lane in 0..LANES {
        // SAFETY: these are the lane's bytes.
        row.0[lane] = unsafe { narrow_word::<BYTES>(first.add(lane * BYTES)) };
    }
    row
}

/// Loads each lane from its offset.
///
/// # Safety
/// `span` bytes at `first` must be readable, and have `BYTES` at each offset, a multiple of `BYTES`. `WORDS` must be
/// just enough for those.
#[inline(always)]
pub unsafe fn gather<const BYTES: usize, const WORDS: usize>(
    simd: SimdLevel,
    first: *const u8,
    offsets: &Row,
    span: usize,
) -> [Row; WORDS] {
    #[cfg(target_arch = "x86_64")]
    if BYTES >= 4 && span <= avx512::MOST_PERMUTED_BYTES && simd.has_avx512() {
        // SAFETY: the host has the instructions, and the caller vouches for the rest.
        return unsafe { avx512::gather(first, offsets, span) };
    }
    // Two addresses are usual where a block is 16 threads wide.
    let (last, mut others) = ((span - BYTES) as u32, 0);
    for lane in 0..LANES {
        others |= offsets.0[lane].min(offsets.0[lane] ^ last);
    }
    // SAFETY: the caller vouches for the whole span.
    unsafe {
        if others != 0 {
            return gather_by_lane::<BYTES, WORDS>(first, offsets);
        }
        let (mut rows, far) = (broadcast::<BYTES, WORDS>(first), broadcast::<BYTES, WORDS>(first.add(last as usize)));
        for word in 0..WORDS {
            for lane in 0..LANES {
                rows[word].0[lane] = if offsets.0[lane] == 0 { rows[word].0[lane] } else { far[word].0[lane] };
            }
        }
        rows
    }
}

/// This alone stays baseline code: the compiler's vector gathers take twice as long or more.
///
/// # Safety
/// `BYTES` at each offset from `first` must be readable, and `WORDS` must be just enough for them.
#[inline(never)]
unsafe fn gather_by_lane<const BYTES: usize, const WORDS: usize>(first: *const u8, offsets: &Row) -> [Row; WORDS] {
    let mut rows = [Row::default(); WORDS];
    #[cfg(target_arch = "x86_64")]
    if WORDS > 1 {
        use std::arch::x86_64::*;
        for lane in (0..LANES).step_by(4) {
            // SAFETY: each load has `BYTES`, every such host has SSE2, and a vector is four words.
            unsafe {
                let [a, b, c, d] = std::array::from_fn(|index| {
                    let place = first.add(offsets.0[lane + index] as usize).cast();
                    if WORDS == 2 { _mm_loadl_epi64(place) } else { _mm_loadu_si128(place) }
                });
                let low = [_mm_unpacklo_epi32(a, b), _mm_unpacklo_epi32(c, d)];
                let high = [_mm_unpackhi_epi32(a, b), _mm_unpackhi_epi32(c, d)];
                for word in 0..WORDS {
                    let [ab, cd] = if word < 2 { low } else { high };
                    let four = if word % 2 == 0 { _mm_unpacklo_epi64(ab, cd) } else { _mm_unpackhi_epi64(ab, cd) };
                    _mm_storeu_si128(rows[word].0[lane..lane + 4].as_mut_ptr().cast(), four);
                }
            }
        }
        return rows;
    }
    for lane in 0..LANES {
        for word in 0..WORDS {
            // SAFETY: the word lies within the lane's bytes.
            rows[word].0[lane] = unsafe { narrow_word::<BYTES>(first.add(offsets.0[lane] as usize + word * 4)) };
        }
    }
    rows
}

/// The word at `place`, or as much of it as `BYTES` have.
///
/// # Safety
/// Those bytes must be readable.
#[inline(always)]
unsafe fn narrow_word<const BYTES: usize>(place: *const u8) -> u32 {
    // SAFETY: no arm reads more than `BYTES`.
    unsafe {
        match BYTES {
            1 => place.read().into(),
            2 => place.cast::<u16>().read_unaligned().into(),
            _ => place.cast::<u32>().read_unaligned(),
        }
    }
}

/// The bytes of each lane, as memory would hold them.
#[inline(always)]
pub fn interleave<const BYTES: usize, const WORDS: usize>(rows: &[Row; WORDS]) -> [[u8; BYTES]; LANES] {
    let mut lanes = [[0; BYTES]; LANES];
    for lane in 0..LANES {
        let mut words = [0u32; WORDS];
        for word in 0..WORDS {
            words[word] = rows[word].0[lane];
        }
        lanes[lane].copy_from_slice(&bytemuck::bytes_of(&words)[..BYTES]);
    }
    lanes
}

/// Asks the host to bring a line into its second-level cache, since it drops requests for the first when many are
/// under way.
#[inline(always)]
pub fn prefetch(place: *const u8) {
    // SAFETY: a prefetch reads nothing, and faults on no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(place.cast());
    }
}

/// The same for each line of `value`.
#[inline(always)]
pub fn prefetch_all<T: ?Sized>(value: &T) {
    let start = std::ptr::from_ref(value).cast::<u8>();
    for offset in (0..size_of_val(value) + start.addr() % align_of::<Row>()).step_by(align_of::<Row>()) {
        prefetch(start.wrapping_add(offset));
    }
}

/// Gives each lane the word of the lane that it names.
#[inline(always)]
pub fn permute(simd: SimdLevel, values: &Row, sources: &Row) -> Row {
    let mut offsets = Row::default();
    for lane in 0..LANES {
        offsets.0[lane] = sources.0[lane] % LANES as u32 * 4;
    }
    // SAFETY: each offset is that of a word of `values`.
    unsafe { gather::<4, 1>(simd, values.0.as_ptr().cast(), &offsets, size_of::<Row>())[0] }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_gathers<const BYTES: usize, const WORDS: usize>() {
        let memory: Vec<u8> = (0..1u32 << 14).map(|index| (index.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
        let patterns: [fn(u32) -> u32; 5] =
            [|lane| lane, |lane| 31 - lane, |lane| lane % 3, |lane| lane / 16 * 900, |lane| lane * lane];
        for (simd, pattern) in SimdLevel::available().flat_map(|simd| patterns.map(|pattern| (simd, pattern))) {
            let offsets = Row(std::array::from_fn(|lane| pattern(lane as u32) * BYTES as u32));
            let span = *offsets.0.iter().max().unwrap() as usize + BYTES;
            // SAFETY: the slice has the whole span.
            let rows = unsafe { gather::<BYTES, WORDS>(simd, memory[..span].as_ptr(), &offsets, span) };
            for (bytes, offset) in interleave::<BYTES, WORDS>(&rows).iter().zip(offsets.0) {
                assert_eq!(bytes, &memory[offset as usize..][..BYTES]);
            }
        }
    }

    #[test]
    fn every_level_finds_the_same_pattern_among_the_active_lanes() {
        let (mut low, mut high) = (Row(LANE_NUMBERS.0.map(|lane| 100 + 8 * lane)), Row::splat(7));
        (low.0[0], high.0[31]) = (1, 8);
        for simd in SimdLevel::available() {
            let lanes = |mask| Lanes { low: &low, high: &high, top: 7, mask };
            assert_eq!(lanes(0x7fff_fffe).as_ramp(simd, 100, 8).map(|row| row.0[20]), Some(160));
            let Offsets { least, row, greatest } = lanes(0x10_0014).as_offsets(simd, 4, 8).unwrap();
            assert_eq!((least, row.0[3], row.0[4], greatest), (120, 0, 16, 144));
            let within =
                |greatest| lanes(0x10_0014).as_offsets_within(simd, 4, 8, 120, greatest).map(|found| found.row);
            assert_eq!((within(144), within(136)), (Some(row), None));
            for stray in [0x7fff_ffff, 0xffff_fffe] {
                assert!(lanes(stray).as_ramp(simd, 100, 8).is_none() && lanes(stray).as_offsets(simd, 0, 8).is_none());
            }
        }
    }

    #[test]
    fn every_level_gathers_the_same_bytes() {
        check_gathers::<1, 1>();
        check_gathers::<2, 1>();
        check_gathers::<4, 1>();
        check_gathers::<8, 2>();
        check_gathers::<16, 4>();
    }
}
