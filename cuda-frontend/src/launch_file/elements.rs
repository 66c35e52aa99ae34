//! The types of a buffer's elements, and the numbers that fill and check them.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Element {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F16,
    BF16,
    F32,
    F64,
}

/// A number as it was written, so that integers of 64 bits stay exact.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number")]
pub(super) enum Number {
    Signed(i64),
    Unsigned(u64),
    Float(f64),
}

impl Number {
    pub(super) fn float(self) -> f64 {
        match self {
            Self::Signed(value) => value as f64,
            Self::Unsigned(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    fn integer(self) -> Option<i128> {
        match self {
            Self::Signed(value) => Some(value.into()),
            Self::Unsigned(value) => Some(value.into()),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }
}

impl Element {
    pub(super) fn bytes(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The bits of `start + steps * step`, if the type can hold that.
    pub(super) fn ramp(self, start: Number, step: Number, steps: u64) -> Option<u64> {
        if self.is_float() {
            Some(self.float_bits(start.float() + steps as f64 * step.float()))
        } else {
            self.integer_bits(start.integer()?.checked_add(step.integer()?.checked_mul(steps.into())?)?)
        }
    }

    /// The bits of the value that lies `fraction` / 2⁶⁴ of the way from `low` to `high`.
    pub(super) fn between(self, low: Number, high: Number, fraction: u64) -> Option<u64> {
        if self.is_float() {
            let fraction = (fraction >> 11) as f64 / (1_u64 << 53) as f64;
            return Some(self.float_bits(low.float() + fraction * (high.float() - low.float())));
        }
        let span = u64::try_from(high.integer()?.checked_sub(low.integer()?)?).ok()?;
        self.integer_bits(low.integer()? + ((u128::from(span) * u128::from(fraction)) >> 64).cast_signed())
    }

    fn float_bits(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::BF16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }

    fn integer_bits(self, value: i128) -> Option<u64> {
        let values = 1_i128 << (8 * self.bytes());
        let least = if self.is_signed() { -values / 2 } else { 0 };
        (least..least + values).contains(&value).then_some(value as u64)
    }

    /// The value of one little-endian element.
    pub(super) fn decode(self, bytes: &[u8]) -> Number {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let unused = 64 - 8 * self.bytes();
        match self {
            Self::F16 => Number::Float(f16::from_bits(bits as u16).into()),
            Self::BF16 => Number::Float(bf16::from_bits(bits as u16).into()),
            Self::F32 => Number::Float(f32::from_bits(bits as u32).into()),
            Self::F64 => Number::Float(f64::from_bits(bits)),
            _ if self.is_signed() => Number::Signed((bits << unused).cast_signed() >> unused),
            _ => Number::Unsigned(bits),
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Signed(value) => write!(formatter, "{value}"),
            Self::Unsigned(value) => write!(formatter, "{value}"),
            Self::Float(value) => write!(formatter, "{value:?}"),
        }
    }
}

/// The `index`th number of the SplitMix64 sequence that starts from `seed`. Stored files depend on it.
pub(super) fn random(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

#[cfg(test)]
mod tests {
    use super::Number::{Float, Signed, Unsigned};
    use super::*;

    #[test]
    fn a_value_that_the_type_cannot_hold_is_refused() {
        assert_eq!(Element::I8.ramp(Signed(-126), Signed(-1), 2).map(|bits| bits as u8), Some(0x80));
        assert_eq!(Element::I8.ramp(Signed(-126), Signed(-1), 3), None);
        assert_eq!(Element::U32.ramp(Float(0.5), Signed(0), 0), None);
        assert_eq!(Element::U64.ramp(Unsigned(u64::MAX), Signed(-1), 1), Some(u64::MAX - 1));
        assert_eq!(Element::F16.ramp(Signed(1), Float(0.5), 1), Some(0x3e00));
    }

    #[test]
    fn random_numbers_are_the_published_sequence_and_stay_in_range() {
        assert_eq!([random(0, 0), random(0, 1)], [0xe220_a839_7b1d_cdaf, 0x6e78_9e6a_a1b9_65f4]);
        assert_eq!([0, u64::MAX].map(|at| Element::U8.between(Signed(3), Signed(256), at)), [Some(3), Some(255)]);
        assert_eq!(Element::I16.decode(&[0xfe, 0xff]), Signed(-2));
    }
}
