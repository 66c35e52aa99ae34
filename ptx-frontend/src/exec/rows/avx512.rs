//! The work on rows that mask registers and permutes do much better than what the compiler finds by itself.

use std::arch::x86_64::*;

use super::{LANE_NUMBERS, Lanes, Offsets};
use crate::isa::{LANES, Row};

/// Up to this span, it is faster to load all of it and pick the lanes' words in registers.
pub const MOST_PERMUTED_BYTES: usize = 1024;

#[inline(always)]
fn halves(row: &Row) -> [__m512i; 2] {
    // SAFETY: a row is two vectors of any bits.
    unsafe { std::mem::transmute(*row) }
}

#[inline(always)]
fn row(halves: [__m512i; 2]) -> Row {
    // SAFETY: as above.
    unsafe { std::mem::transmute(halves) }
}

/// See [`Lanes::as_ramp`].
#[inline]
#[target_feature(enable = "avx512f")]
pub fn as_ramp(lanes: &Lanes, first: u32, stride: u32) -> Option<Row> {
    let (low, high, mut offsets, mut differs) = (halves(lanes.low), halves(lanes.high), halves(&LANE_NUMBERS), 0);
    for half in 0..2 {
        offsets[half] = _mm512_mullo_epi32(offsets[half], _mm512_set1_epi32(stride as i32));
        let (active, expected) =
            ((lanes.mask >> (16 * half)) as u16, _mm512_add_epi32(offsets[half], _mm512_set1_epi32(first as i32)));
        differs |= _mm512_mask_cmpneq_epi32_mask(active, low[half], expected);
        differs |= _mm512_mask_cmpneq_epi32_mask(active, high[half], _mm512_set1_epi32(lanes.top as i32));
    }
    if differs == 0 { Some(row(offsets)) } else { None }
}

/// See [`Lanes::as_offsets_within`].
#[inline]
#[target_feature(enable = "avx512f")]
pub fn as_offsets_within(lanes: &Lanes, added: u32, alignment: u32, least: u32, greatest: u32) -> Option<Offsets> {
    let (mut words, high, mut strays) = (halves(lanes.low), halves(lanes.high), 0);
    for half in 0..2 {
        let active = (lanes.mask >> (16 * half)) as u16;
        words[half] = _mm512_maskz_add_epi32(active, words[half], _mm512_set1_epi32(added.wrapping_sub(least) as i32));
        strays |= _mm512_test_epi32_mask(words[half], _mm512_set1_epi32(alignment as i32 - 1));
        strays |= _mm512_cmpgt_epu32_mask(words[half], _mm512_set1_epi32(greatest as i32));
        strays |= _mm512_mask_cmpneq_epi32_mask(active, high[half], _mm512_set1_epi32(lanes.top as i32));
    }
    if strays == 0 { Some(Offsets { least, greatest, row: row(words) }) } else { None }
}

/// See [`Lanes::as_offsets`].
#[inline]
#[target_feature(enable = "avx512f")]
pub fn as_offsets(lanes: &Lanes, added: u32, alignment: u32) -> Option<Offsets> {
    let (mut words, high, active) =
        (halves(lanes.low), halves(lanes.high), [lanes.mask as u16, (lanes.mask >> 16) as u16]);
    for half in 0..2 {
        words[half] =
            _mm512_mask_add_epi32(_mm512_set1_epi32(-1), active[half], words[half], _mm512_set1_epi32(added as i32));
    }
    let least = _mm512_reduce_min_epu32(_mm512_min_epu32(words[0], words[1]));
    let mut strays = 0;
    for half in 0..2 {
        words[half] = _mm512_maskz_sub_epi32(active[half], words[half], _mm512_set1_epi32(least as i32));
        strays |= _mm512_test_epi32_mask(words[half], _mm512_set1_epi32(alignment as i32 - 1));
        strays |= _mm512_mask_cmpneq_epi32_mask(active[half], high[half], _mm512_set1_epi32(lanes.top as i32));
    }
    let greatest = _mm512_reduce_max_epu32(_mm512_max_epu32(words[0], words[1]));
    if strays == 0 { Some(Offsets { least, greatest, row: row(words) }) } else { None }
}

/// # Safety
/// As for [`super::gather`], of whole words.
#[inline]
#[target_feature(enable = "avx512f")]
pub unsafe fn gather<const WORDS: usize>(first: *const u8, offsets: &Row, span: usize) -> [Row; WORDS] {
    // SAFETY: a row is two vectors of any bits, and the masks keep the loads within the span.
    unsafe {
        let offsets = halves(offsets);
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
