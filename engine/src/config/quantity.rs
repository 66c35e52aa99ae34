//! Numbers with units.

use std::fmt;

/// The powers of bytes, seconds and cycles in a unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Dimension([i8; 3]);

impl Dimension {
    pub const NONE: Dimension = Dimension([0, 0, 0]);
    pub const BYTES: Dimension = Dimension([1, 0, 0]);
    pub const SECONDS: Dimension = Dimension([0, 1, 0]);
    pub const CYCLES: Dimension = Dimension([0, 0, 1]);
    pub const HERTZ: Dimension = Dimension([0, -1, 1]);
    pub const BYTES_PER_SECOND: Dimension = Dimension([1, -1, 0]);
    pub const BYTES_PER_CYCLE: Dimension = Dimension([1, 0, -1]);

    /// The dimension of a product (`power` 1) or a quotient (`power` -1).
    pub fn combine(self, other: Dimension, power: i8) -> Dimension {
        Dimension(std::array::from_fn(|i| self.0[i].saturating_add(other.0[i].saturating_mul(power))))
    }

    /// What a person calls a quantity of this dimension.
    pub fn name(self) -> &'static str {
        match self {
            Dimension::NONE => "a plain number",
            Dimension::BYTES => "a size",
            Dimension::SECONDS => "a time",
            Dimension::CYCLES => "a number of cycles",
            Dimension::HERTZ => "a frequency",
            Dimension::BYTES_PER_SECOND => "a bandwidth",
            Dimension::BYTES_PER_CYCLE => "a width in bytes per cycle",
            _ => "a quantity of mixed units",
        }
    }
}

/// Every unit, each dimension's largest first. A quantity is shown in the first one that it fills.
const UNITS: &[(&str, f64, Dimension)] = &[
    ("TiB", (1u64 << 40) as f64, Dimension::BYTES),
    ("GiB", (1 << 30) as f64, Dimension::BYTES),
    ("MiB", (1 << 20) as f64, Dimension::BYTES),
    ("KiB", 1024.0, Dimension::BYTES),
    ("B", 1.0, Dimension::BYTES),
    ("bytes", 1.0, Dimension::BYTES),
    ("TB", 1e12, Dimension::BYTES),
    ("GB", 1e9, Dimension::BYTES),
    ("MB", 1e6, Dimension::BYTES),
    ("kB", 1e3, Dimension::BYTES),
    ("bits", 0.125, Dimension::BYTES),
    ("s", 1.0, Dimension::SECONDS),
    ("ms", 1e-3, Dimension::SECONDS),
    ("us", 1e-6, Dimension::SECONDS),
    ("ns", 1e-9, Dimension::SECONDS),
    ("ps", 1e-12, Dimension::SECONDS),
    ("seconds", 1.0, Dimension::SECONDS),
    ("microseconds", 1e-6, Dimension::SECONDS),
    ("nanoseconds", 1e-9, Dimension::SECONDS),
    ("picoseconds", 1e-12, Dimension::SECONDS),
    ("cycles", 1.0, Dimension::CYCLES),
    ("cycle", 1.0, Dimension::CYCLES),
    ("MHz", 1e6, Dimension::HERTZ),
    ("kHz", 1e3, Dimension::HERTZ),
    ("Hz", 1.0, Dimension::HERTZ),
    ("GHz", 1e9, Dimension::HERTZ),
    ("hertz", 1.0, Dimension::HERTZ),
    ("GB/s", 1e9, Dimension::BYTES_PER_SECOND),
    ("B/s", 1.0, Dimension::BYTES_PER_SECOND),
    ("bytes_per_second", 1.0, Dimension::BYTES_PER_SECOND),
    ("B/cycle", 1.0, Dimension::BYTES_PER_CYCLE),
    ("bytes_per_cycle", 1.0, Dimension::BYTES_PER_CYCLE),
];

/// A number of bytes, seconds, cycles, their ratios, or of nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Quantity {
    pub value: f64,
    pub dimension: Dimension,
}

impl Quantity {
    pub fn plain(value: f64) -> Quantity {
        Quantity { value, dimension: Dimension::NONE }
    }

    /// One of the unit called `name`.
    pub fn unit(name: &str) -> Option<Quantity> {
        UNITS.iter().find(|unit| unit.0 == name).map(|&(_, value, dimension)| Quantity { value, dimension })
    }

    pub fn unit_names() -> impl Iterator<Item = &'static str> {
        UNITS.iter().map(|unit| unit.0)
    }

    /// How many of `unit` this is. A plain number is taken to be in that unit already, and a clock of `hertz`
    /// converts between cycles and seconds.
    pub fn measured_in(self, unit: Quantity, hertz: f64) -> Option<f64> {
        if self.dimension == Dimension::NONE {
            return Some(self.value);
        }
        let fits = |power: &i8| self.dimension.combine(Dimension::HERTZ, *power) == unit.dimension;
        let power = [0, 1, -1].into_iter().find(fits).filter(|_| unit.dimension != Dimension::NONE)?;
        Some(self.value * hertz.powi(power.into()) / unit.value)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let units = || UNITS.iter().filter(|unit| unit.2 == self.dimension);
        // A size is shown exactly, and any other fraction to six digits.
        let suits = |size: f64| self.dimension != Dimension::BYTES || (self.value / size * 8.0).fract() == 0.0;
        let rounded = |value: f64| match self.dimension == Dimension::BYTES || value.fract() == 0.0 {
            true => value,
            false => format!("{value:.5e}").parse().unwrap_or(value),
        };
        match units().find(|unit| self.value.abs() >= unit.1 && suits(unit.1)).or(units().find(|unit| unit.1 == 1.0)) {
            Some((name, size, _)) => write!(f, "{} {name}", rounded(self.value / size)),
            None => write!(f, "{}", rounded(self.value)),
        }
    }
}
