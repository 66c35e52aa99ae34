//! The commonest product, of `f16` factors into `f32` sums, straight from the registers with AVX-512.
//!
//! It serves only operands whose ranges prove that the tensor core cuts no term, so that plain arithmetic in any order
//! gives its bits. The layout is that of [`product`](super::product).

#![expect(clippy::needless_range_loop, reason = "iterators and closures would stay calls to baseline code")]

use std::arch::x86_64::*;

use bytemuck::{cast_mut, cast_ref};

use super::dot::power_of_two;
use crate::isa::{Row, SimdLevel};

const MANTISSA_BITS: u32 = 10;
const SPECIAL_EXPONENT: i32 = 31;
/// The addend and the sum of the products each have at most so many bits, which leaves room for their total.
const TERM_BITS: i32 = 22;

/// Puts the product of a 16 × 16 A and a 16 × 8 B, plus the addends, into `sums`. Says whether the host and the values
/// allow this route.
#[inline(always)]
pub(super) fn multiply_add(
    simd: SimdLevel,
    a: [&Row; 4],
    b: [&Row; 2],
    addends: [&Row; 4],
    sums: &mut [Row; 4],
) -> bool {
    // SAFETY: the host has the instructions.
    simd.has_avx512() && unsafe { with_avx512(a, b, addends, sums) }
}

/// Two exponents: every `f16` of `rows` is a multiple of 2 to the first, and below 2 to the second.
#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn range<const N: usize>(rows: [&Row; N]) -> Option<(i32, i32)> {
    let ones = _mm512_set1_epi16(-1);
    let (mut least, mut most, mut bits) = (ones, _mm512_setzero_si512(), _mm512_setzero_si512());
    for index in 0..2 * N {
        let values = cast_ref::<_, [__m512i; 2]>(rows[index / 2])[index % 2];
        let magnitudes = _mm512_and_si512(values, _mm512_set1_epi16(i16::MAX));
        // Less one, so that zeros wrap around and drop out of the minimum.
        least = _mm512_min_epu16(least, _mm512_add_epi16(magnitudes, ones));
        (most, bits) = (_mm512_max_epu16(most, magnitudes), _mm512_or_si512(bits, magnitudes));
    }
    let low = i32::from(minimum(least).saturating_add(1) >> MANTISSA_BITS).clamp(1, SPECIAL_EXPONENT);
    let high = i32::from(!minimum(_mm512_xor_si512(most, ones)) >> MANTISSA_BITS).max(1);
    let bits = _mm512_reduce_or_epi32(bits);
    let unused = (bits | bits >> 16 | 1 << MANTISSA_BITS).trailing_zeros() as i32;
    if high < SPECIAL_EXPONENT { Some((low - 25 + unused, high - 14)) } else { None }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn minimum(values: __m512i) -> u16 {
    let values = _mm256_min_epu16(_mm512_castsi512_si256(values), _mm512_extracti64x4_epi64::<1>(values));
    let values = _mm_min_epu16(_mm256_castsi256_si128(values), _mm256_extracti128_si256::<1>(values));
    _mm_cvtsi128_si32(_mm_minpos_epu16(values)) as u16
}

/// Four lines of eight `f16` each, as `f32`.
#[inline]
#[target_feature(enable = "avx512f")]
fn widen(lines: __m512i) -> [__m512; 2] {
    [_mm512_cvtph_ps(_mm512_castsi512_si256(lines)), _mm512_cvtph_ps(_mm512_extracti64x4_epi64::<1>(lines))]
}

/// Whether every addend is a multiple of 2 to the `unit`, of at most [`TERM_BITS`] bits.
#[inline]
#[target_feature(enable = "avx512f")]
fn fit(addends: &[__m512; 8], unit: i32) -> bool {
    // Adding this rounds to such a multiple.
    let shifter = _mm512_set1_ps(1.5 * power_of_two(unit + 23));
    let (mut changed, mut largest) = (_mm512_setzero_si512(), _mm512_setzero_si512());
    for index in 0..8 {
        let magnitude = _mm512_abs_ps(addends[index]);
        let rounded = _mm512_castps_si512(_mm512_sub_ps(_mm512_add_ps(magnitude, shifter), shifter));
        changed = _mm512_or_si512(changed, _mm512_xor_si512(rounded, _mm512_castps_si512(magnitude)));
        largest = _mm512_max_epu32(largest, _mm512_castps_si512(magnitude));
    }
    let limit = _mm512_castps_si512(_mm512_set1_ps(power_of_two(unit + TERM_BITS)));
    _mm512_test_epi32_mask(changed, changed) | _mm512_cmpge_epu32_mask(largest, limit) == 0
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw")]
fn with_avx512(a: [&Row; 4], b: [&Row; 2], addends: [&Row; 4], results: &mut [Row; 4]) -> bool {
    let (Some((a_unit, a_top)), Some((b_unit, b_top))) = (range(a), range(b)) else { return false };
    let mut sums = [_mm512_setzero_ps(); 8];
    for index in 0..8 {
        // Adding zero makes a negative zero positive, as the hardware does.
        sums[index] = _mm512_add_ps(sums[index], cast_ref::<_, [__m512; 2]>(addends[index / 2])[index % 2]);
    }
    if a_top + b_top + 4 > a_unit + b_unit + TERM_BITS || !fit(&sums, a_unit + b_unit) {
        return false;
    }

    // Lane `4 g + t` of a vector of sums takes from line `g` of four rows of A, and from line `t` of four columns of B.
    let of_row = _mm512_setr_epi32(0, 0, 0, 0, 8, 8, 8, 8, 16, 16, 16, 16, 24, 24, 24, 24);
    let of_column = _mm512_broadcast_i32x4(_mm_setr_epi32(0, 8, 16, 24));
    for half_k in 0..2 {
        let [first, second] = *cast_ref::<_, [__m512i; 2]>(b[half_k]);
        let even = widen(_mm512_shuffle_i32x4::<0b10_00_10_00>(first, second));
        let odd = widen(_mm512_shuffle_i32x4::<0b11_01_11_01>(first, second));
        let [top, bottom] = [cast_ref::<_, [__m512i; 2]>(a[2 * half_k]), cast_ref(a[2 * half_k + 1])];
        let rows = [widen(top[0]), widen(top[1]), widen(bottom[0]), widen(bottom[1])];
        for k in 0..8 {
            let in_rows = _mm512_add_epi32(of_row, _mm512_set1_epi32(k));
            let in_columns = _mm512_add_epi32(of_column, _mm512_set1_epi32(k));
            let even = _mm512_permutex2var_ps(even[0], in_columns, even[1]);
            let odd = _mm512_permutex2var_ps(odd[0], in_columns, odd[1]);
            for quarter in 0..4 {
                let factors = _mm512_permutex2var_ps(rows[quarter][0], in_rows, rows[quarter][1]);
                let at = quarter / 2 * 4 + quarter % 2;
                sums[at] = _mm512_fmadd_ps(factors, even, sums[at]);
                sums[at + 2] = _mm512_fmadd_ps(factors, odd, sums[at + 2]);
            }
        }
    }
    *cast_mut(results) = sums;
    true
}
