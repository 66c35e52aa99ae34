//! A warp's product of one A of 16 rows with tiles of B of 8 columns, on operands as they lie in registers.
//!
//! Every type has the same layout in 32-bit words. Lane `4 g + t` of A's register `h + 2 r` holds word `4 r + t` of
//! row `g + 8 h`; that lane of B's register `r` holds word `4 r + t` of column `g`; and of the sums it holds rows `g`
//! and `g + 8` of columns `2 t` and `2 t + 1`. The arithmetic runs on whole columns, which suits the host's vectors.

use super::dot::{CANONICAL_NAN, COLUMNS, Column, Factors, ROWS, Rule, Span, outer_loop, power_of_two, round_to_half};
use super::element::Element;
use super::sparse::Metadata;
use crate::isa::{Row, SimdLevel};

/// What is multiplied, and how.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Product {
    pub a: Element,
    pub b: Element,
    pub addend: Element,
    pub sum: Element,
    /// The words in a row of A as it is stored: 4 or 8.
    pub words: usize,
    /// Integer sums saturate.
    pub saturate: bool,
    /// Bits are joined by exclusive or, not by and.
    pub exclusive: bool,
    pub negate: bool,
    /// 8-bit floats go straight into the tensor core, as in `wgmma`. In `mma` they are widened to `f16` first.
    pub native_fp8: bool,
}

/// Eight columns of B, and the sums that they add to.
#[derive(Clone, Copy, Default)]
pub(super) struct Tile {
    pub b: [Row; 4],
    pub sums: [Row; 4],
}

/// A's words by column, spread out if it is sparse.
struct Words {
    columns: [Column; 16],
    count: usize,
}

impl Product {
    /// What most kernels use. It gets code of its own, with these fields as constants.
    pub const COMMON: Product = Product {
        a: Element::F16,
        b: Element::F16,
        addend: Element::F32,
        sum: Element::F32,
        words: 8,
        saturate: false,
        exclusive: false,
        negate: false,
        native_fp8: false,
    };

    /// Replaces each tile's addends with its sums.
    pub fn apply(&self, a: &[Row; 4], metadata: Option<&Metadata>, tiles: &mut [Tile]) {
        if *self == Self::COMMON && metadata.is_none() {
            SimdLevel::best().run(
                #[inline(always)]
                || Self::COMMON.apply_steps::<4>(a, None, u32::MAX, tiles),
            );
        } else if self.sum == Element::S32 {
            SimdLevel::best().run(
                #[inline(always)]
                || self.apply_integers(a, metadata, tiles),
            );
        } else if self.a.bits() == 8 && !self.native_fp8 {
            tiles.iter_mut().for_each(|tile| self.apply_widened(a, metadata, tile));
        } else {
            self.apply_floats(a, metadata, u32::MAX, tiles);
        }
    }

    /// As ptxas does it: one product for the low half of each word of A, one for the high half, and then the addend.
    fn apply_widened(&self, a: &[Row; 4], metadata: Option<&Metadata>, tile: &mut Tile) {
        let addends = read_sums(&std::mem::take(&mut tile.sums), self.addend);
        for half in [0xffff, 0xffff_0000] {
            Product { addend: self.sum, ..*self }.apply_floats(a, metadata, half, std::slice::from_mut(tile));
        }
        let mut sums = read_sums(&tile.sums, self.sum);
        for (sum, addend) in
            sums.iter_mut().flat_map(|sums| &mut sums.0).zip(addends.iter().flat_map(|column| column.0))
        {
            let total = f32::from_bits(*sum) + f32::from_bits(addend);
            *sum = if total.is_nan() { CANONICAL_NAN } else { total.to_bits() };
        }
        write_sums(&sums, self.sum, &mut tile.sums);
    }

    /// Only the elements of A that `mask` selects in each word take part.
    fn apply_floats(&self, a: &[Row; 4], metadata: Option<&Metadata>, mask: u32, tiles: &mut [Tile]) {
        let steps = (self.words << usize::from(metadata.is_some())) * 8 / self.a.bits() as usize;
        SimdLevel::best().run(
            #[inline(always)]
            || match steps {
                ..=2 => self.apply_steps::<2>(a, metadata, mask, tiles),
                4 => self.apply_steps::<4>(a, metadata, mask, tiles),
                8 => self.apply_steps::<8>(a, metadata, mask, tiles),
                _ => self.apply_steps::<16>(a, metadata, mask, tiles),
            },
        );
    }

    /// Registers that a form lacks are zero, so a short k can be taken for a longer one.
    #[inline(always)]
    fn apply_steps<const STEPS: usize>(
        &self,
        a: &[Row; 4],
        metadata: Option<&Metadata>,
        mask: u32,
        tiles: &mut [Tile],
    ) {
        let per_word = (32 / self.a.bits()) as usize;
        let taking_part = std::cell::LazyCell::new(|| self.words_of(&[Row::splat(u32::MAX); 4], metadata, mask));
        let takes_part = |row: usize, k: usize| {
            let (word, element) = (k / 4 / per_word * 4 + k % 4, k / 4 % per_word);
            taking_part.columns[word].0[row] >> (element as u32 * self.a.bits()) & 1 != 0
        };
        let rule = self.rule();
        let words = self.words_of(a, metadata, mask);
        let (mut values, mut b) = ([[Column::default(); 4]; STEPS], [Row::default(); STEPS]);
        let place = |step: usize| (step >> per_word.ilog2(), step & (per_word - 1));
        for (step, values) in values.iter_mut().enumerate() {
            outer_loop();
            let (words, element) = (&words.columns.as_chunks::<4>().0[place(step).0], place(step).1);
            *values = bytemuck::cast(widen::<64>(bytemuck::cast_ref(words), self.a, element, self.negate));
        }
        let a_span = Span::of(values.as_flattened(), rule.least_normal[0]);
        for tile in tiles {
            for (step, b) in b.iter_mut().enumerate() {
                outer_loop();
                *b = Row(widen(&tile.b[place(step).0].0, self.b, place(step).1, false));
            }
            let mut sums = read_sums(&tile.sums, self.addend);
            rule.accumulate(Factors { a: &values, a_span: &a_span, b: &b }, &mut sums, &takes_part);
            write_sums(&sums, self.sum, &mut tile.sums);
        }
    }

    #[inline(always)]
    fn rule(&self) -> Rule {
        let least_normal = |element| match element {
            Element::E4m3 if self.native_fp8 => power_of_two(-6),
            Element::F16 | Element::E4m3 | Element::E5m2 => power_of_two(-14),
            _ => f32::MIN_POSITIVE,
        };
        Rule {
            fraction_bits: if self.a.bits() == 8 && self.native_fp8 { 13 } else { 25 },
            half_sums: self.addend == Element::F16 && self.sum == Element::F16,
            least_normal: [least_normal(self.a), least_normal(self.b)],
        }
    }

    #[inline(always)]
    fn apply_integers(&self, a: &[Row; 4], metadata: Option<&Metadata>, tiles: &mut [Tile]) {
        let words = self.words_of(a, metadata, u32::MAX);
        for tile in tiles {
            let mut dots = [[0; ROWS]; COLUMNS];
            for (a, b) in words.columns[..words.count].as_chunks().0.iter().zip(&tile.b) {
                match self.a {
                    Element::B1 if self.exclusive => add_terms(a, b, &mut dots, |a, b| (a ^ b).count_ones()),
                    Element::B1 => add_terms(a, b, &mut dots, |a, b| (a & b).count_ones()),
                    _ => {
                        for shift in (0..32).step_by(self.a.bits() as usize) {
                            let a = bytemuck::cast(extend::<64>(bytemuck::cast_ref(a), self.a, shift));
                            add_terms(&a, &Row(extend(&b.0, self.b, shift)), &mut dots, u32::wrapping_mul);
                        }
                    }
                }
            }
            let mut sums = read_sums(&tile.sums, Element::S32);
            for (sum, &dot) in bytemuck::cast_slice_mut::<_, u32>(&mut sums).iter_mut().zip(dots.as_flattened()) {
                *sum =
                    if self.saturate { (*sum as i32).saturating_add(dot as i32) as u32 } else { sum.wrapping_add(dot) };
            }
            write_sums(&sums, Element::S32, &mut tile.sums);
        }
    }

    #[inline(always)]
    fn words_of(&self, a: &[Row; 4], metadata: Option<&Metadata>, mask: u32) -> Words {
        let mut columns = [Column::default(); 16];
        for ([top, bottom], columns) in a.as_chunks().0.iter().zip(columns.as_chunks_mut().0) {
            outer_loop();
            *columns = to_columns(top, bottom);
            bytemuck::cast_mut::<_, [u32; 4 * ROWS]>(columns).iter_mut().for_each(|word| *word &= mask);
        }
        let mut count = self.words;
        if let Some(metadata) = metadata {
            (columns, count) = (metadata.spread(&columns[..count], self.a.bits() >= 16), 2 * count);
        }
        Words { columns, count }
    }
}

/// Lane `4 g + t` of `top` becomes row `g` of column `t`, and of `bottom` row `g + 8`.
#[inline(always)]
fn to_columns(top: &Row, bottom: &Row) -> [Column; 4] {
    let mut columns = [Column::default(); 4];
    for (t, column) in columns.iter_mut().enumerate() {
        for g in 0..8 {
            (column.0[g], column.0[g + 8]) = (top.0[4 * g + t], bottom.0[4 * g + t]);
        }
    }
    columns
}

#[inline(always)]
fn from_columns([first, second, third, fourth]: [&Column; 4]) -> [Row; 2] {
    let mut rows = [[0; 4]; ROWS];
    for (g, lanes) in rows.iter_mut().enumerate() {
        *lanes = [first.0[g], second.0[g], third.0[g], fourth.0[g]];
    }
    bytemuck::cast(rows)
}

#[inline(always)]
fn read_sums(rows: &[Row; 4], element: Element) -> [Column; COLUMNS] {
    let mut sums = [Column::default(); COLUMNS];
    for odd in 0..2 {
        let columns = if element == Element::F16 {
            to_columns(&Row(widen(&rows[0].0, element, odd, false)), &Row(widen(&rows[1].0, element, odd, false)))
        } else {
            to_columns(&rows[odd], &rows[2 + odd])
        };
        (0..4).for_each(|t| sums[2 * t + odd] = columns[t]);
    }
    sums
}

#[inline(always)]
fn write_sums(sums: &[Column; COLUMNS], element: Element, rows: &mut [Row; 4]) {
    for odd in 0..2 {
        outer_loop();
        [rows[odd], rows[2 + odd]] = from_columns([&sums[odd], &sums[2 + odd], &sums[4 + odd], &sums[6 + odd]]);
    }
    if element == Element::F16 {
        let mut halves = *rows;
        bytemuck::cast_slice_mut(&mut halves).iter_mut().for_each(|word| *word = narrow(*word));
        for (row, [low, high]) in rows.iter_mut().zip(halves.as_chunks().0) {
            (0..32).for_each(|lane| row.0[lane] = low.0[lane] | high.0[lane] << 16);
        }
    }
}

/// Element `index` of each word, as the bits of an `f32`.
#[inline(always)]
pub(super) fn widen<const N: usize>(words: &[u32; N], element: Element, index: usize, negate: bool) -> [u32; N] {
    let (mut values, bits) = (*words, element.bits());
    let (shift, sign) = (32 - bits * (index as u32 + 1), u32::from(negate) << 31);
    let kept = if element == Element::Tf32 { u32::MAX << 13 } else { u32::MAX << (32 - bits) };
    // How much narrower the exponent is than an `f32`'s, and what the least pattern that is no number would mean.
    let (narrower, least_special, special) = match element {
        Element::F16 | Element::E5m2 => (3, 65536.0, 0x7f80_0000),
        Element::E4m3 => (4, 480.0, CANONICAL_NAN),
        _ => {
            values.iter_mut().for_each(|value| *value = (*value << shift & kept) ^ sign);
            return values;
        }
    };
    let (kept, rebias) =
        (1 << 31 | (kept & !(1 << 31)) >> narrower, f32::from_bits(sign | (255 - (128 >> narrower)) << 23));
    for value in &mut values {
        let finite = f32::from_bits(((*value << shift) as i32 >> narrower) as u32 & kept) * rebias;
        *value = finite.to_bits() | if finite.abs() >= least_special { special } else { 0 };
    }
    values
}

/// The `f16` in the low bits of each word, as the bits of an `f32`.
#[inline(always)]
pub(crate) fn widen_halves<const N: usize>(words: &[u32; N]) -> [u32; N] {
    widen(words, Element::F16, 0, false)
}

/// The `f16` nearest to the `f32` with these bits.
#[inline(always)]
pub(super) fn narrow(bits: u32) -> u32 {
    let magnitude = round_to_half(f32::from_bits(bits & 0x7fff_ffff).min(65536.0).into());
    let subnormal = (f32::from_bits(magnitude) + 0.5).to_bits() & 0x3ff;
    let finite = if magnitude < 113 << 23 { subnormal } else { (magnitude >> 13) - (112 << 10) };
    if f32::from_bits(bits).is_nan() { 0x7fff } else { bits >> 16 & 0x8000 | finite }
}

/// The integer at bit `shift` of each word.
#[inline(always)]
fn extend<const N: usize>(words: &[u32; N], element: Element, shift: u32) -> [u32; N] {
    let mask = (1 << element.bits()) - 1;
    let sign = if matches!(element, Element::S8 | Element::S4) { mask / 2 + 1 } else { 0 };
    let mut values = *words;
    values.iter_mut().for_each(|value| *value = (*value >> shift & mask ^ sign).wrapping_sub(sign));
    values
}

/// Adds the terms of four steps along k to integer dot products.
#[inline(always)]
fn add_terms(a: &[Column; 4], b: &Row, dots: &mut [[u32; ROWS]; COLUMNS], term: impl Fn(u32, u32) -> u32) {
    for (dots, b) in dots.iter_mut().zip(b.0.as_chunks::<4>().0) {
        outer_loop();
        for (row, dot) in dots.iter_mut().enumerate() {
            *dot = (0..4).fold(*dot, |dot, k| dot.wrapping_add(term(a[k].0[row], b[k])));
        }
    }
}
