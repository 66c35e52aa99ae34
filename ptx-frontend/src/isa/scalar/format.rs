//! The floating-point formats, as bit patterns.

use super::rounding::{power_of_two, shift_right};
use crate::isa::{Flags, Rounding};
use crate::syntax::Type;

/// A binary floating-point format.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Format {
    exponent_bits: u32,
    pub mantissa_bits: u32,
}

impl Format {
    pub const F64: Self = Self { exponent_bits: 11, mantissa_bits: 52 };
    /// The one format with no infinity.
    const E4M3: Self = Self { exponent_bits: 4, mantissa_bits: 3 };

    /// The format of a type's elements. A tf32 has 19 bits here.
    #[inline(always)]
    pub const fn of(ty: Type) -> Self {
        let (exponent_bits, mantissa_bits) = match ty.element() {
            Type::E4M3 => (4, 3),
            Type::E5M2 => (5, 2),
            Type::F16 => (5, 10),
            Type::BF16 => (8, 7),
            Type::TF32 => (8, 10),
            Type::F32 => (8, 23),
            _ => (11, 52),
        };
        Self { exponent_bits, mantissa_bits }
    }

    pub const fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The NaN that the GPU gives, in every format but f64.
    pub const fn nan(self) -> u64 {
        self.sign() - 1
    }

    pub const fn least_normal(self) -> u64 {
        1 << self.mantissa_bits
    }

    pub const fn infinity(self) -> u64 {
        self.sign() - self.least_normal()
    }

    const fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    pub const fn one(self) -> u64 {
        (self.bias() as u64) << self.mantissa_bits
    }

    fn greatest(self) -> u64 {
        if self == Self::E4M3 { self.nan() - 1 } else { self.infinity() - 1 }
    }

    pub const fn magnitude(self, bits: u64) -> u64 {
        bits & (self.sign() - 1)
    }

    pub fn is_nan(self, bits: u64) -> bool {
        self.magnitude(bits) > self.greatest() + u64::from(self != Self::E4M3)
    }

    /// A source as an instruction sees it: under `.ftz`, a subnormal is a zero.
    pub fn flush(self, flags: Flags, bits: u64) -> u64 {
        if flags.any(Flags::FTZ) && self.magnitude(bits) < self.least_normal() { bits & self.sign() } else { bits }
    }

    /// The exact value.
    pub fn widen(self, bits: u64) -> f64 {
        if self == Self::F64 {
            return f64::from_bits(bits);
        }
        let magnitude = self.magnitude(bits);
        let size = if self.is_nan(bits) {
            f64::NAN
        } else if magnitude > self.greatest() {
            f64::INFINITY
        } else {
            let exponent = (magnitude >> self.mantissa_bits).max(1);
            let significand = magnitude - ((exponent - 1) << self.mantissa_bits);
            significand as f64
                * power_of_two(-(self.mantissa_bits as i32))
                * power_of_two(exponent as i32 - self.bias())
        };
        if bits & self.sign() == 0 { size } else { -size }
    }

    /// Rounds `x` to this format, and applies `.ftz`, `.sat`, `.relu` and `.satfinite`.
    pub fn narrow(self, x: f64, rounding: Rounding, flags: Flags) -> u64 {
        let negative = x.is_sign_negative();
        if x.is_nan() {
            return if flags.any(Flags::SAT) { 0 } else { self.nan() };
        }
        if negative && flags.any(Flags::SAT | Flags::RELU) {
            return 0;
        }
        let toward_zero = [Rounding::Zero, if negative { Rounding::Up } else { Rounding::Down }].contains(&rounding);
        let limit = if flags.any(Flags::SAT) {
            self.one()
        } else if flags.any(Flags::SATFINITE) || (toward_zero && x.is_finite()) {
            self.greatest()
        } else {
            self.infinity()
        };
        self.round(x, rounding, flags.any(Flags::FTZ)).min(limit) | if negative { self.sign() } else { 0 }
    }

    /// The bits of the magnitude of `x`, were there no greatest exponent.
    fn round(self, x: f64, rounding: Rounding, flush: bool) -> u64 {
        let magnitude = x.abs().to_bits();
        let field = (magnitude >> 52).max(1);
        let significand = magnitude - ((field - 1) << 52);
        let rounded = |shift: u32| shift_right(significand, shift.min(63), x.is_sign_negative(), rounding);
        let extra_bits = 52 - self.mantissa_bits;
        let above_least = field as i32 - 1024 + self.bias();
        let bits = match u64::try_from(above_least) {
            Ok(above_least) => (above_least << self.mantissa_bits) + rounded(extra_bits),
            // The hardware flushes what is subnormal after rounding as if there were no least exponent.
            Err(_) if flush && above_least == -1 => rounded(extra_bits) / 2,
            Err(_) => rounded(extra_bits + above_least.unsigned_abs()),
        };
        if flush && bits < self.least_normal() { 0 } else { bits }
    }
}
