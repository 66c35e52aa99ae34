//! Simulated time.

use std::fmt;
use std::ops::{Add, AddAssign};

use serde::{Deserialize, Serialize};

/// Simulated nanoseconds: a span, or an instant counted from the first CUDA call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time(pub u64);

impl Time {
    pub(crate) const NEVER: Self = Self(u64::MAX);

    pub(crate) const fn microseconds(count: u64) -> Self {
        Self(count * 1000)
    }

    /// Negative if `self` is before `start`.
    pub(crate) fn milliseconds_since(self, start: Self) -> f64 {
        self.0.wrapping_sub(start.0).cast_signed() as f64 / 1e6
    }
}

impl Add for Time {
    type Output = Self;

    fn add(self, span: Self) -> Self {
        Self(self.0.saturating_add(span.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, span: Self) {
        *self = *self + span;
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{:03} us", self.0 / 1000, self.0 % 1000)
    }
}
