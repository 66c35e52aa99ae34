//! A short route for the commonest fetches: one level of 32-bit channels in one or two dimensions, with every texel
//! inside the image or clamped to it. It gives the same bits and the same traffic as the general route.

use super::filter::round_half_away;
use super::footprint::{Pick, WHOLE, fixed_point, split_weight};
use super::texel::Texels;
use super::{AddressMode, ChannelKind, Lanes, Shape, each, mask_of};
use crate::exec::WarpView;
use crate::isa::{LANES, Row};
use crate::machine::LaneMask;
use crate::tensor::outer_loop;

const EXPONENT: u32 = 0x7f80_0000;
/// The bits that a filter keeps below the largest texel's exponent.
const KEPT_BITS: u32 = 27;

/// Fetches at the coordinates in sources `x` and `x + 1` into the four destinations. If it can't, it does nothing
/// and gives `None`.
#[inline(always)]
pub(super) fn fetch(warp: &mut WarpView<'_, '_>, texels: &Texels<'_>, x: usize, pick: Pick) -> Option<()> {
    let (image, region) = (texels.image, texels.region?);
    let (level, bytes) = (&image.levels[0], image.format.bytes());
    let is_filtered = pick == Pick::Linear;
    if image.format.channel_bytes != 4
        || image.shape == Shape::Cubemap
        || (is_filtered && image.format.kind != ChannelKind::Float)
    {
        return None;
    }
    let (Row(x), Row(y)) = (position(texels, warp.source(x), 0, pick)?, position(texels, warp.source(x + 1), 1, pick)?);
    let (shift, pitch) = (if pick == Pick::Index { 0 } else { 8 }, level.pitch as u32);
    let (left, top) = (each(|lane| (x[lane] >> shift).wrapping_mul(bytes)), each(|lane| y[lane] >> shift));
    let mut results = [Row::default(); 4];
    let channels = (level.address..).step_by(4).zip(&mut results[..image.format.channels.into()]);

    if is_filtered {
        let (across, down) = (each(|lane| x[lane] as i32 & 255), each(|lane| y[lane] as i32 & 255));
        let right = each(|lane| left[lane].wrapping_add(if across[lane] != 0 { bytes } else { 0 }));
        let bottom = each(|lane| top[lane].wrapping_add((down[lane] != 0).into()));
        let weights = split_weight(&[WHOLE; LANES], &across, &down);
        let (upper, lower) = (
            [offsets(&left, &top, pitch), offsets(&right, &top, pitch)],
            [offsets(&left, &bottom, pitch), offsets(&right, &bottom, pitch)],
        );
        for (base, result) in channels {
            let quad = [
                region.gather(base, &upper[0]),
                region.gather(base, &upper[1]),
                region.gather(base, &lower[0]),
                region.gather(base, &lower[1]),
            ];
            *result = blend(&quad, &weights, texels.lanes)?;
        }
        if warp.is_observed() {
            let columns = [(&left, u32::MAX), (&right, mask_of(|lane| across[lane] != 0))];
            for (row, in_row) in [(&top, u32::MAX), (&bottom, mask_of(|lane| down[lane] != 0))] {
                for (column, in_column) in columns {
                    texels.report(
                        warp,
                        in_row & in_column,
                        &each(|lane| image.timing_offset(pitch, column[lane], row[lane])),
                    );
                }
            }
        }
    } else {
        for (base, result) in channels {
            *result = Row(region.gather(base, &offsets(&left, &top, pitch)));
        }
        if warp.is_observed() {
            texels.report(warp, u32::MAX, &each(|lane| image.timing_offset(pitch, left[lane], top[lane])));
        }
    }
    for (index, result) in results.iter().enumerate() {
        warp.set(index, result);
    }
    Some(())
}

#[inline(always)]
fn offsets(column: &Lanes<u32>, row: &Lanes<u32>, pitch: u32) -> Lanes<u32> {
    each(|lane| row[lane].wrapping_mul(pitch).wrapping_add(column[lane]))
}

/// A coordinate as an index, or else in 256ths of a texel; `None` if a lane's needs an address mode other than clamp.
#[inline(always)]
fn position(texels: &Texels<'_>, Row(bits): &Row, axis: usize, pick: Pick) -> Option<Row> {
    let size = texels.image.levels[0].size[axis];
    let (mut position, mut last) = (*bits, size.checked_sub(1)?);
    if pick != Pick::Index {
        let is_normalized = texels.sampler.is_normalized_for(texels.image);
        let mode = texels.sampler.address_mode(axis, is_normalized);
        let fixed = fixed_point(bits, &[size as i32; LANES], is_normalized, mode, pick);
        last = last << 8 | if pick == Pick::Nearest { 255 } else { 0 };
        if mode == AddressMode::Clamp {
            return Some(Row(each(|lane| (fixed[lane].max(0) as u32).min(last))));
        }
        position = each(|lane| fixed[lane] as u32);
    }
    (mask_of(|lane| position[lane] > last) & texels.lanes == 0).then_some(Row(position))
}

/// `None` if a lane meets an infinity, a NaN or only tiny values.
#[inline(always)]
fn blend(texels: &[Lanes<u32>; 4], weights: &[Lanes<i32>; 4], lanes: LaneMask) -> Option<Row> {
    let mut top = [0; LANES];
    for (texels, weights) in texels.iter().zip(weights) {
        outer_loop();
        for lane in 0..LANES {
            let exponent = texels[lane] & EXPONENT;
            top[lane] = top[lane].max(if (weights[lane] != 0) | (exponent == EXPONENT) { exponent } else { 0 });
        }
    }
    let is_positive_zero = |lane: usize| texels[0][lane] | texels[1][lane] | texels[2][lane] | texels[3][lane] == 0;
    let least = (KEPT_BITS + 10) << 23;
    if mask_of(|lane| (top[lane] == EXPONENT) | ((top[lane] < least) & !is_positive_zero(lane))) & lanes != 0 {
        return None;
    }
    Some(Row(each(|lane| {
        let top = top[lane].max(least);
        let to_units = f32::from_bits(((254 + KEPT_BITS) << 23) - top);
        let term = |tap: usize| {
            let texel = if weights[tap][lane] != 0 { f32::from_bits(texels[tap][lane]) } else { 0.0 };
            f64::from((texel * to_units).trunc()) * f64::from(weights[tap][lane])
        };
        let sum = round_half_away((term(0) + term(1)) + (term(2) + term(3)), 23);
        (sum as f32 * f32::from_bits(top - ((KEPT_BITS + 8) << 23))).to_bits()
    })))
}
