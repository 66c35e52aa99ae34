//! The floating-point dot products of a tensor core, for a 16 × 8 tile at a time.
//!
//! Products are exact. They and the addend are cut toward zero to a fixed number of bits below the largest exponent
//! (a product's being the sum of its factors'), and added in one step. Three routes give the same bits: plain host
//! arithmetic when the operands' ranges prove that nothing is cut, vector integer sums while exponents are moderate,
//! and a scalar loop for the rest.

use bytemuck::{Pod, Zeroable};
use smallvec::SmallVec;

use crate::isa::{Row, SimdLevel};

/// A word for each of a tile's 16 rows, often the bits of an `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Column(pub [u32; ROWS]);

pub(super) const ROWS: usize = 16;
pub(super) const COLUMNS: usize = 8;
pub(super) const CANONICAL_NAN: u32 = 0x7fff_ffff;
const MAGNITUDE: u32 = 0x7fff_ffff;
const EXPONENT: u32 = 0x7f80_0000;

#[inline(always)]
fn float(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
pub(super) const fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((127 + exponent) as u32) << 23)
}

/// Keeps the compiler from vectorising the loop that calls it. It would do so with gathers, when the loop's body is
/// a vector operation already.
#[inline(always)]
pub(crate) fn outer_loop() {
    std::hint::black_box(());
}

/// Bounds for each row of some columns: its values are multiples of a power of two above `finest`, and none exceeds
/// `largest`. Both are the bits of an `f32`, which order as integers do.
#[derive(Clone, Copy)]
pub(super) struct Span {
    finest: [u32; ROWS],
    largest: [u32; ROWS],
}

impl Span {
    /// `largest` is NaN or infinite if a value is. A subnormal's exponent is that of `least_normal`.
    #[inline(always)]
    pub fn of(values: &[Column], least_normal: f32) -> Span {
        let (mut finest, mut largest) = ([power_of_two(60).to_bits(); ROWS], [least_normal.to_bits(); ROWS]);
        for Column(values) in values {
            outer_loop();
            for row in 0..ROWS {
                let magnitude = values[row] & MAGNITUDE;
                let lowest_bit = float(magnitude) - float(magnitude & magnitude.wrapping_sub(1));
                // Less one, so that zeros wrap around and drop out of the minimum.
                finest[row] = finest[row].min(lowest_bit.to_bits().wrapping_sub(1));
                largest[row] = largest[row].max(magnitude);
            }
        }
        Span { finest, largest }
    }

    /// The finest and the largest of all rows.
    #[inline(always)]
    fn overall(&self) -> (f32, f32) {
        // Read through memory, which the compiler reduces with vectors.
        let Span { finest, largest } = std::hint::black_box(self);
        (
            float(finest.iter().fold(u32::MAX, |least, &bits| least.min(bits))),
            float(largest.iter().fold(0, |most, &bits| most.max(bits))),
        )
    }
}

/// How one kind of instruction adds.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    /// The bits kept below the largest exponent.
    pub fraction_bits: u32,
    /// Whether sums are rounded to the nearest `f16`, not cut to an `f32` of at most `fraction_bits`.
    pub half_sums: bool,
    /// The least normal values of A's type and B's.
    pub least_normal: [f32; 2],
}

/// A's columns and B's registers, for `STEPS` steps of four along k. Entry `k` of B's column `n` is lane
/// `4 n + k % 4` of register `k / 4`.
#[derive(Clone, Copy)]
pub(super) struct Factors<'a, const STEPS: usize> {
    pub a: &'a [[Column; 4]; STEPS],
    pub a_span: &'a Span,
    pub b: &'a [Row; STEPS],
}

impl Rule {
    /// Adds A × B to `sums`. `takes_part(row, k)` tells A's real zeros from the holes of a sparse matrix, which
    /// matters only beside an infinity or a NaN.
    #[inline(always)]
    pub fn accumulate<const STEPS: usize>(
        &self,
        factors: Factors<'_, STEPS>,
        sums: &mut [Column; COLUMNS],
        takes_part: &dyn Fn(usize, usize) -> bool,
    ) {
        let (a, c) = (factors.a_span, Span::of(sums, self.least_normal_sum()));
        let (finest_b, largest_b) = Span::of(bytemuck::cast_slice(factors.b), self.least_normal[1]).overall();
        let (mut is_moderate, mut is_exact) = (true, true);
        for row in 0..ROWS {
            let bound = float(c.largest[row]) + float(a.largest[row]) * ((4 * STEPS) as f32 * largest_b);
            let finest = c.finest[row].min((float(a.finest[row]) * finest_b).to_bits());
            is_moderate &= (bound < power_of_two(100)) & (finest > power_of_two(-100).to_bits());
            is_exact &= bound < float(finest) * power_of_two(self.kept_bits() as i32 + 1);
        }
        if !is_moderate {
            self.add_extremes(factors.a.as_flattened(), factors.b, sums, takes_part);
        } else if is_exact {
            match SimdLevel::best().has_fma() {
                true => add_exactly(factors, sums, f32::mul_add),
                false => add_exactly(factors, sums, |a, b, sum| a * b + sum),
            }
            if self.half_sums {
                for sum in bytemuck::cast_mut::<_, [u32; ROWS * COLUMNS]>(sums) {
                    *sum = round_to_half(float(*sum).into());
                }
            }
        } else {
            self.add_aligned(factors, sums);
        }
    }

    #[inline(always)]
    fn kept_bits(&self) -> u32 {
        self.fraction_bits.min(23)
    }

    #[inline(always)]
    fn least_normal_sum(&self) -> f32 {
        if self.half_sums { power_of_two(-14) } else { f32::MIN_POSITIVE }
    }

    /// The mask that cuts an `f64` to the result's precision.
    #[inline(always)]
    fn kept_mask(&self) -> u64 {
        u64::MAX << (52 - self.kept_bits())
    }

    #[inline(always)]
    fn add_aligned<const STEPS: usize>(&self, Factors { a, b, .. }: Factors<'_, STEPS>, sums: &mut [Column; COLUMNS]) {
        let (mut a_scales, mut b_scales) = (*a, *b);
        to_scales(bytemuck::cast_slice_mut(&mut a_scales), self.least_normal[0]);
        to_scales(bytemuck::cast_slice_mut(&mut b_scales), self.least_normal[1]);
        for (n, Column(sums)) in sums.iter_mut().enumerate() {
            let mut top = [0; ROWS];
            for row in 0..ROWS {
                top[row] = scale(sums[row], self.least_normal_sum()).max(power_of_two(-101).to_bits());
            }
            for (a, Row(b)) in a_scales.iter().zip(&b_scales) {
                outer_loop();
                for (row, top) in top.iter_mut().enumerate() {
                    let product = |k: usize| (float(a[k].0[row]) * float(b[4 * n + k])).to_bits();
                    *top = (*top).max(product(0).max(product(1)).max(product(2).max(product(3))));
                }
            }
            // Two sums, since seventeen terms can overflow one.
            let (mut to_units, mut units) = ([0.0; ROWS], [[0; ROWS]; 2]);
            for row in 0..ROWS {
                to_units[row] = float(((254 + self.fraction_bits) << 23) - top[row]);
                units[0][row] = whole_part(float(sums[row]) * to_units[row]);
            }
            for (a, Row(b)) in a.iter().zip(b) {
                outer_loop();
                for row in 0..ROWS {
                    let term = |k: usize| whole_part(float(a[k].0[row]) * float(b[4 * n + k]) * to_units[row]);
                    units[0][row] += term(0) + term(1);
                    units[1][row] += term(2) + term(3);
                }
            }
            let mut exact = [0.0; ROWS];
            for row in 0..ROWS {
                let unit = float(top[row] - (self.fraction_bits << 23));
                exact[row] = (f64::from(units[0][row]) + f64::from(units[1][row])) * f64::from(unit);
            }
            if self.half_sums {
                sums.iter_mut().zip(exact).for_each(|(sum, exact)| *sum = round_to_half(exact));
            } else {
                let cut = |exact: f64| f64::from_bits(exact.to_bits() & self.kept_mask()) as f32;
                sums.iter_mut().zip(exact).for_each(|(sum, exact)| *sum = cut(exact).to_bits());
            }
        }
    }

    /// The rule as it reads, for any values.
    #[inline(never)]
    pub fn add_extremes(
        &self,
        a: &[Column],
        b: &[Row],
        sums: &mut [Column; COLUMNS],
        takes_part: &dyn Fn(usize, usize) -> bool,
    ) {
        let term = |bits: u32, least_normal: f32| (f64::from(float(bits)), f64::from(float(scale(bits, least_normal))));
        let mut terms = SmallVec::<[(f64, f64); 65]>::new();
        for (n, Column(sums)) in sums.iter_mut().enumerate() {
            for (row, sum) in sums.iter_mut().enumerate() {
                terms.clear();
                terms.push(term(*sum, self.least_normal_sum()));
                for (k, a) in a.iter().enumerate() {
                    let (a, b) =
                        (term(a.0[row], self.least_normal[0]), term(b[k / 4].0[4 * n + k % 4], self.least_normal[1]));
                    if a.0 != 0.0 || (!b.0.is_finite() && takes_part(row, k)) {
                        terms.push((a.0 * b.0, a.1 * b.1));
                    }
                }
                *sum = self.add_terms(&terms);
            }
        }
    }

    /// Adds values, each given with the power of two of its exponent.
    fn add_terms(&self, terms: &[(f64, f64)]) -> u32 {
        let plain: f64 = terms.iter().map(|term| term.0).sum();
        if !plain.is_finite() {
            return if plain.is_nan() { CANONICAL_NAN } else { (plain as f32).to_bits() };
        }
        let top = terms.iter().fold(f64::from(power_of_two(-126)) / 128.0, |top, term| top.max(term.1));
        let unit = top / f64::from(1u32 << self.fraction_bits);
        let exact = terms.iter().map(|term| (term.0 / unit) as i64).sum::<i64>() as f64 * unit;
        if self.half_sums {
            return round_to_half(exact);
        }
        let least = f64::from(float(1));
        let is_subnormal = exact.abs() < f64::from(f32::MIN_POSITIVE);
        let cut = if is_subnormal {
            (exact / least).trunc() * least
        } else {
            f64::from_bits(exact.to_bits() & self.kept_mask())
        };
        (cut as f32 + 0.0).to_bits()
    }
}

#[inline(always)]
fn add_exactly<const STEPS: usize>(
    Factors { a, b, .. }: Factors<'_, STEPS>,
    sums: &mut [Column; COLUMNS],
    multiply_add: impl Fn(f32, f32, f32) -> f32,
) {
    for (n, Column(sums)) in sums.iter_mut().enumerate() {
        outer_loop();
        // Adding zero makes a negative zero positive, as the hardware does.
        let mut column = [0.0; ROWS];
        for row in 0..ROWS {
            column[row] += float(sums[row]);
        }
        for (a, Row(b)) in a.iter().zip(b) {
            outer_loop();
            for (row, sum) in column.iter_mut().enumerate() {
                let add = |sum: f32, k: usize| multiply_add(float(a[k].0[row]), float(b[4 * n + k]), sum);
                *sum = add(add(add(add(*sum, 0), 1), 2), 3);
            }
        }
        *sums = bytemuck::cast(column);
    }
}

/// The power of two of a value's exponent, or zero for a zero.
#[inline(always)]
fn scale(value: u32, least_normal: f32) -> u32 {
    if value & MAGNITUDE == 0 { 0 } else { (value & EXPONENT).max(least_normal.to_bits()) }
}

#[inline(always)]
fn to_scales(values: &mut [u32], least_normal: f32) {
    values.iter_mut().for_each(|value| *value = scale(*value, least_normal));
}

#[inline(always)]
fn whole_part(units: f32) -> i32 {
    // SAFETY: `accumulate` found every operand finite, and no term has more than 27 bits above the unit that its
    // row's largest exponent sets. A checked conversion would not be vectorised.
    unsafe { units.to_int_unchecked() }
}

/// The bits of the `f32` that equals `value` rounded to the precision of an `f16`. It may still be out of range.
#[inline(always)]
pub(super) fn round_to_half(value: f64) -> u32 {
    let exponent = (value.to_bits() & 0x7ff << 52).max((1023 - 14) << 52);
    // A number whose last place is that of the result: adding it rounds there.
    let shifter = f64::from_bits(exponent) * (1.5 * (1u64 << 42) as f64);
    (((value + shifter) - shifter) as f32).to_bits()
}
