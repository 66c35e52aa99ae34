//! Turns texels into values, and blends them, to the same last bit as Hopper.

use super::footprint::{Tap, WHOLE};
use super::texel::Channels;
use super::{ChannelKind, Format, Lanes, Sampler, each, srgb};
use crate::isa::LANES;
use crate::tensor::widen_halves;

/// What the bits of one channel mean to a sampler.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    Integer,
    Single,
    Half,
    Srgb,
    /// A fraction of this greatest value.
    Normalized(i32),
}

impl Encoding {
    #[inline(always)]
    pub fn of(format: Format, sampler: &Sampler, channel: usize) -> Self {
        let is_alpha = channel > 0 && channel + 1 == usize::from(format.channels);
        match (format.kind, format.channel_bytes) {
            (ChannelKind::Float, 2) => Self::Half,
            (ChannelKind::Float, _) => Self::Single,
            (_, bytes) if bytes == 4 || !sampler.normalized_values => Self::Integer,
            (ChannelKind::Unsigned, 1) if sampler.srgb && !is_alpha => Self::Srgb,
            (kind, bytes) => Self::Normalized((1 << (8 * bytes - u8::from(kind == ChannelKind::Signed))) - 1),
        }
    }

    /// The values of unfiltered texels.
    #[inline(always)]
    pub fn values(self, bits: &Lanes<u32>) -> Lanes<u32> {
        match self {
            Self::Integer | Self::Single => *bits,
            Self::Half => widen_halves(bits),
            Self::Srgb => each(|lane| srgb::to_linear(bits[lane] as u8)),
            Self::Normalized(most) => each(|lane| fraction(bits[lane] as i32, most)),
        }
    }

    /// The bits of a float's fraction.
    #[inline(always)]
    fn precision(self) -> u32 {
        if self == Self::Single { 23 } else { 10 }
    }
}

#[inline(always)]
fn fraction(value: i32, most: i32) -> u32 {
    (value.max(-most) as f32 / most as f32).to_bits()
}

/// The weighted sum of one channel so far, which is exact.
#[derive(Clone, Copy)]
pub(super) struct Blend(Lanes<f64>);

impl Blend {
    pub const EMPTY: Self = Blend([-0.0; LANES]);

    /// Adds up to four texels. Floats are first cut to a fixed number of bits below the largest's exponent.
    #[inline(always)]
    pub fn add(&mut self, encoding: Encoding, taps: &[Tap], texels: &[Channels], channel: usize) {
        let (mut values, mut top) = ([[0; LANES]; 4], [f32::MIN_POSITIVE.to_bits(); LANES]);
        for ((tap, texel), values) in taps.iter().zip(texels).zip(&mut values) {
            if matches!(encoding, Encoding::Normalized(_) | Encoding::Integer) {
                self.0 =
                    each(|lane| self.0[lane] + f64::from(tap.weight[lane]) * f64::from(texel[channel][lane] as i32));
                continue;
            }
            let all = encoding.values(&texel[channel]);
            let is_zero = |lane: usize| {
                let exponent = all[lane] & 0x7f80_0000;
                let counts = (tap.weight[lane] != 0) | ((tap.lanes >> lane & 1 != 0) & (exponent == 0x7f80_0000));
                !counts | (exponent == 0)
            };
            *values = each(|lane| if is_zero(lane) { all[lane] & 1 << 31 } else { all[lane] });
            top = each(|lane| top[lane].max(values[lane] & 0x7f80_0000));
        }
        if matches!(encoding, Encoding::Normalized(_) | Encoding::Integer) {
            return;
        }
        let kept_bits = if encoding == Encoding::Srgb { 7 } else { encoding.precision() + 4 };
        let unit = each(|lane| u64::from((top[lane] >> 23) + 1023 - 127 - kept_bits) << 52);
        for (tap, values) in taps.iter().zip(&values) {
            self.0 = each(|lane| {
                let units = f64::from(f32::from_bits(values[lane])) * f64::from_bits((2046 << 52) - unit[lane]);
                let term = units.trunc() * f64::from_bits(unit[lane]) * f64::from(tap.weight[lane].max(1));
                if tap.lanes >> lane & 1 == 0 { self.0[lane] } else { self.0[lane] + term }
            });
        }
    }

    #[inline(always)]
    pub fn finish(&self, encoding: Encoding) -> Lanes<u32> {
        let sum = |lane: usize| self.0[lane] as i32;
        match encoding {
            Encoding::Integer => each(|lane| (self.0[lane] / f64::from(WHOLE)) as i64 as u32),
            // Fractions of eight bits are widened to sixteen, signed ones by an approximation.
            Encoding::Normalized(255) => each(|lane| fraction((sum(lane) * 257 + 128) >> 8, 65535)),
            Encoding::Normalized(127) => {
                each(|lane| fraction(sum(lane) + ((sum(lane) + (sum(lane) >> 12 << 4) + 64) >> 7), 32767))
            }
            Encoding::Normalized(most) => each(|lane| fraction((sum(lane) + 128) >> 8, most)),
            Encoding::Single => each(|lane| self.rounded(lane, encoding, f32::MIN_POSITIVE.into())),
            Encoding::Half | Encoding::Srgb => {
                // Adding the least normal half gives a subnormal one its last place.
                const LEAST_NORMAL: f64 = 1.0 / 16384.0;
                let raise = each(|lane| {
                    if self.0[lane].abs() < LEAST_NORMAL * 256.0 {
                        (LEAST_NORMAL * 256.0).copysign(self.0[lane])
                    } else {
                        0.0
                    }
                });
                let raised = Blend(each(|lane| self.0[lane] + raise[lane]));
                each(|lane| {
                    let value = f32::from_bits(raised.rounded(lane, encoding, 0.0));
                    if raise[lane] == 0.0 { value } else { (value.abs() - LEAST_NORMAL as f32).copysign(value) }
                        .to_bits()
                })
            }
        }
    }

    /// What is less than `least` becomes zero.
    #[inline(always)]
    fn rounded(&self, lane: usize, encoding: Encoding, least: f64) -> u32 {
        let value = round_half_away(self.0[lane] / f64::from(WHOLE), encoding.precision());
        let value = if value.abs() < least { 0f64.copysign(value) } else { value };
        if self.0[lane].is_nan() {
            u32::MAX << (23 - encoding.precision()) & 0x7fff_ffff
        } else {
            (value as f32).to_bits()
        }
    }
}

#[inline(always)]
pub(super) fn round_half_away(value: f64, precision: u32) -> f64 {
    let last_place = 1 << (52 - precision);
    f64::from_bits(value.to_bits().wrapping_add(last_place / 2) & !(last_place - 1))
}
