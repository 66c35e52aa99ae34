//! Simulated time and clock domains.

use serde::{Deserialize, Serialize};
use std::ops::{Add, AddAssign, Sub};

/// A count of one clock's cycles, or the number of one of its edges.
pub type Cycle = u64;

/// The cycle that never comes: asking to be woken then asks for nothing.
pub const NEVER: Cycle = Cycle::MAX;

const FEMTOSECONDS_PER_SECOND: f64 = 1e15;

/// An instant or a duration, in femtoseconds. It reaches five simulated hours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(pub u64);

impl Time {
    /// The start of the simulation.
    pub const ZERO: Time = Time(0);
    /// Later than every event.
    pub const NEVER: Time = Time(u64::MAX);

    /// A duration of whole nanoseconds.
    pub const fn from_nanoseconds(nanoseconds: u64) -> Time {
        Time(nanoseconds.saturating_mul(1_000_000))
    }

    /// The duration nearest to `seconds`.
    pub fn from_seconds(seconds: f64) -> Time {
        Time((seconds * FEMTOSECONDS_PER_SECOND).round() as u64)
    }

    /// Whole nanoseconds, rounded down.
    pub const fn nanoseconds(self) -> u64 {
        self.0 / 1_000_000
    }

    /// This time in seconds.
    pub fn seconds(self) -> f64 {
        self.0 as f64 / FEMTOSECONDS_PER_SECOND
    }
}

impl Add for Time {
    type Output = Time;
    #[inline]
    fn add(self, other: Time) -> Time {
        Time(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Time {
    fn add_assign(&mut self, other: Time) {
        *self = *self + other;
    }
}

impl Sub for Time {
    type Output = Time;
    #[inline]
    fn sub(self, other: Time) -> Time {
        Time(self.0.saturating_sub(other.0))
    }
}

/// A clock domain. Its period is a whole number of femtoseconds, so its edges never drift.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    period: u64,
    /// `u64::MAX / period`, which turns each division into a multiplication.
    reciprocal: u64,
}

impl Clock {
    /// The clock whose period is nearest to that of `hertz`: within a part in a million at 2 GHz.
    pub fn from_hertz(hertz: f64) -> Clock {
        let period = Time::from_seconds(1.0 / hertz).0.max(1);
        Clock { period, reciprocal: u64::MAX / period }
    }

    /// The frequency.
    pub fn hertz(self) -> f64 {
        FEMTOSECONDS_PER_SECOND / self.period as f64
    }

    /// The length of one cycle.
    pub fn period(self) -> Time {
        Time(self.period)
    }

    /// The time of an edge, or the length of so many cycles.
    #[inline]
    pub fn time_of(self, cycle: Cycle) -> Time {
        Time(cycle.saturating_mul(self.period))
    }

    /// The last edge at or before `time`.
    #[inline]
    pub fn cycle_at(self, time: Time) -> Cycle {
        let estimate = ((u128::from(time.0) * u128::from(self.reciprocal)) >> 64) as u64;
        estimate + u64::from(time.0 - estimate * self.period >= self.period)
    }

    /// The first edge at or after `time`.
    #[inline]
    pub fn cycle_from(self, time: Time) -> Cycle {
        self.cycle_at(time + Time(self.period - 1))
    }
}

impl Default for Clock {
    /// 1 GHz.
    fn default() -> Clock {
        Clock::from_hertz(1e9)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reciprocal_divides_exactly() {
        for hertz in [1.0, 877e6, 1e9, 1755e6, 2619e6, 1e15] {
            let clock = Clock::from_hertz(hertz);
            let period = clock.period().0;
            for cycle in [1, 2, 63, 1000, u64::MAX / period / 3, u64::MAX / period - 1] {
                for time in [cycle * period - 1, cycle * period, cycle * period + 1] {
                    assert_eq!(clock.cycle_at(Time(time)), time / period);
                }
                assert_eq!(clock.cycle_from(clock.time_of(cycle - 1) + Time(1)), cycle);
            }
        }
    }
}
