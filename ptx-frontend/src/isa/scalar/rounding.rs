//! Rounding in any direction, on a host that rounds to nearest.
//!
//! A result narrower than f64 is first computed in f64, rounded "to odd": an inexact value gets its last bit set, so
//! a second rounding in any direction gives what one rounding of the exact value would.

use crate::isa::Rounding;

/// `magnitude / 2^shift`, rounded as part of a number with the given sign. `shift` is below 64.
pub fn shift_right(magnitude: u64, shift: u32, negative: bool, rounding: Rounding) -> u64 {
    let (kept, lost) = (magnitude >> shift, magnitude & !(u64::MAX << shift));
    let half = (1 << shift) >> 1;
    let away = match rounding {
        _ if lost == 0 => false,
        Rounding::Zero => false,
        Rounding::Down => negative,
        Rounding::Up => !negative,
        Rounding::NearestAway => lost >= half,
        _ => lost > half || (lost == half && kept & 1 == 1),
    };
    kept + u64::from(away)
}

/// A rounding mode as the directions in which it corrects the nearest value.
#[derive(Clone, Copy)]
pub struct Direction {
    /// A positive result may not exceed the exact value; a negative one may not either.
    down: [bool; 2],
    /// A positive result may not be less than the exact value; a negative one may not either.
    up: [bool; 2],
}

impl Direction {
    #[inline(always)]
    pub fn of(rounding: Rounding) -> Self {
        let (down, up, zero) = (rounding == Rounding::Down, rounding == Rounding::Up, rounding == Rounding::Zero);
        Self { down: [down | zero, down], up: [up, up | zero] }
    }

    /// Whether `nearest` must take a step down, and whether a step up.
    #[inline(always)]
    fn steps(self, nearest: f64, exact: f64) -> (bool, bool) {
        let negative = exact < 0.0;
        let applies = |[if_positive, if_negative]: [bool; 2]| (if_positive & !negative) | (if_negative & negative);
        (applies(self.down) & (nearest > exact), applies(self.up) & (nearest < exact))
    }

    /// `x` rounded to an integer.
    #[inline(always)]
    pub fn integral(self, x: f64) -> f64 {
        let nearest = nearest_integral(x);
        let (down, up) = self.steps(nearest, x);
        (if down {
            nearest - 1.0
        } else if up {
            nearest + 1.0
        } else {
            nearest
        })
        .copysign(x)
    }

    /// `x` rounded to f32.
    #[inline(always)]
    pub fn single(self, x: f64) -> f32 {
        let nearest = x as f32;
        let (down, up) = self.steps(nearest.into(), x);
        let step = i32::from(up) - i32::from(down);
        f32::from_bits(nearest.to_bits().wrapping_add_signed(if nearest.is_sign_negative() { -step } else { step }))
    }

    /// `a + b`, rounded to odd.
    #[inline(always)]
    pub fn odd_sum(self, a: f64, b: f64) -> f64 {
        // Terms that cancel give -0 when rounding down, and +0 otherwise.
        let sum = if self.down[1] { -(-a - b) } else { a + b };
        let b_part = sum - a;
        let error = (a - (sum - b_part)) + (b - b_part);
        let inexact = error.abs() > 0.0;
        let overshot = inexact & ((error < 0.0) != (sum < 0.0));
        f64::from_bits(sum.to_bits().wrapping_sub(overshot.into()) | u64::from(inexact))
    }
}

/// 2^52: from here on, every f64 is an integer.
const INTEGERS_ONLY: f64 = (1u64 << 52) as f64;

/// `round_ties_even`, which on SSE2 would be a call.
#[inline(always)]
pub fn nearest_integral(x: f64) -> f64 {
    if x.abs() < INTEGERS_ONLY { (x.abs() + INTEGERS_ONLY - INTEGERS_ONLY).copysign(x) } else { x }
}

/// The low 32 bits of an integer below 2^51 in size. A cast would saturate, which keeps it out of vector code.
#[inline(always)]
pub fn low_word(integral: f64) -> u32 {
    (integral + 1.5 * INTEGERS_ONLY).to_bits() as u32
}

/// 2^exponent, for an exponent from -1022 to 1023.
#[inline(always)]
pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits((exponent.wrapping_add(1023) as u64) << 52)
}
