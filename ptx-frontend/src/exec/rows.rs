//! Whole-row arithmetic on addresses, and the moves between memory and rows.
//!
//! Nearly all here is plain loops that are always inlined, so that they become the vector code of their caller's level.
//! Iterator adapters and closures would stay calls to baseline code.

#![expect(clippy::needless_range_loop, reason = "see above")]

use crate::isa::{LANES, Row, SimdLevel};

/// All ones in the lanes of `mask`.
#[inline(always)]
pub fn spread(mask: u32) -> Row {
    let mut row = Row::default();
    for lane in 0..LANES {
        row.0[lane] = if mask & 1 << lane != 0 { u32::MAX } else { 0 };
    }
    row
}

/// `lane * stride` in each lane.
#[inline(always)]
pub fn ramp(stride: u32) -> Row {
    let mut row = Row::default();
    for lane in 0..LANES {
        row.0[lane] = lane as u32 * stride;
    }
    row
}

/// Whether each `active` lane of `low` holds `first + lane * stride`, and each of `high` holds `top`.
#[inline(always)]
pub fn is_ramp(low: &Row, first: u32, stride: u32, high: &Row, top: u32, active: &Row) -> bool {
    let mut differences = 0;
    for lane in 0..LANES {
        differences |= (low.0[lane] ^ first.wrapping_add(lane as u32 * stride) | high.0[lane] ^ top) & active.0[lane];
    }
    differences == 0
}

/// Adds `offset` to the `active` lanes, and gives the least sum and each lane's distance from it, 0 if idle.
#[inline(always)]
pub fn distances(row: &Row, offset: u32, active: &Row) -> (u32, Row) {
    let (mut least, mut distances) = (u32::MAX, Row::default());
    for lane in 0..LANES {
        least = least.min(row.0[lane].wrapping_add(offset) | !active.0[lane]);
    }
    for lane in 0..LANES {
        distances.0[lane] = row.0[lane].wrapping_add(offset).wrapping_sub(least) & active.0[lane];
    }
    (least, distances)
}

/// The greatest of `offsets`, if all are multiples of `alignment` and each `active` lane of `high` holds `top`.
#[inline(always)]
pub fn greatest(offsets: &Row, alignment: u32, high: &Row, top: u32, active: &Row) -> Option<u32> {
    let (mut greatest, mut strays) = (0, 0);
    for lane in 0..LANES {
        greatest = greatest.max(offsets.0[lane]);
        strays |= offsets.0[lane] & (alignment - 1) | (high.0[lane] ^ top) & active.0[lane];
    }
    if strays == 0 { Some(greatest) } else { None }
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
    if BYTES >= 4 && span <= MOST_PERMUTED_BYTES && simd.has_avx512() {
        // SAFETY: the host has the instructions, and the caller vouches for the rest.
        return unsafe { gather_by_permuting(first, offsets, span) };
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

/// Up to this span, it is faster to load all of it and pick the lanes' words in registers.
#[cfg(target_arch = "x86_64")]
const MOST_PERMUTED_BYTES: usize = 1024;

/// # Safety
/// As for [`gather`], of whole words.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f")]
unsafe fn gather_by_permuting<const WORDS: usize>(first: *const u8, offsets: &Row, span: usize) -> [Row; WORDS] {
    use std::arch::x86_64::*;
    // SAFETY: a row is two vectors of any bits, and the masks keep the loads within the span.
    unsafe {
        let offsets = std::mem::transmute::<Row, [__m512i; 2]>(*offsets);
        let mut rows = [[_mm512_setzero_si512(); 2]; WORDS];
        for start in (0..span).step_by(size_of::<Row>()) {
            let within = u32::MAX >> LANES.saturating_sub((span - start) / 4);
            let low = _mm512_maskz_loadu_epi32(within as u16, first.add(start).cast());
            let high = _mm512_maskz_loadu_epi32((within >> 16) as u16, first.wrapping_add(start + 64).cast());
            for half in 0..2 {
                // A later window overwrites the lanes that are beyond this one.
                let reached = _mm512_cmpge_epu32_mask(offsets[half], _mm512_set1_epi32(start as i32));
                for word in 0..WORDS {
                    let indices =
                        _mm512_add_epi32(_mm512_srli_epi32::<2>(offsets[half]), _mm512_set1_epi32(word as i32));
                    rows[word][half] =
                        _mm512_mask_mov_epi32(rows[word][half], reached, _mm512_permutex2var_epi32(low, indices, high));
                }
            }
        }
        std::mem::transmute_copy(&rows)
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

/// Asks the host to bring a line into its cache.
#[inline(always)]
pub fn prefetch(place: *const u8) {
    // SAFETY: a prefetch reads nothing, and faults on no address.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place.cast());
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
    fn every_level_gathers_the_same_bytes() {
        check_gathers::<1, 1>();
        check_gathers::<2, 1>();
        check_gathers::<4, 1>();
        check_gathers::<8, 2>();
        check_gathers::<16, 4>();
    }
}
