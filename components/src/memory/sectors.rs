//! Which parts of a line a message or a cache entry covers.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use serde::{Deserialize, Serialize};

/// The size of a sector: the unit in which caches fill and links carry data.
pub const SECTOR_BYTES: u32 = 32;

/// A set of the four sectors of a line. `a - b` is the set difference.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sectors(u8);

impl Sectors {
    /// No sector.
    pub const NONE: Self = Self(0);
    /// The whole line.
    pub const ALL: Self = Self(0xf);

    /// The sectors whose bits are set among the low four.
    #[inline]
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits & 0xf)
    }

    /// The sector that holds the byte at `address`.
    #[inline]
    pub const fn containing(address: u64) -> Self {
        Self(1 << (address / SECTOR_BYTES as u64 % 4))
    }

    /// Bit `n` is set if sector `n` is in the set.
    #[inline]
    pub const fn bits(self) -> u8 {
        self.0
    }

    /// How many sectors there are.
    #[inline]
    pub const fn count(self) -> u32 {
        // A table in a constant: the baseline x86-64 has no population count.
        (0x4332_3221_3221_2110_u64 >> ((self.0 & 0xf) * 4)) as u32 & 0xf
    }

    /// How many bytes they hold.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.count() * SECTOR_BYTES
    }

    /// Whether there is none.
    #[inline]
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The aligned blocks of `bytes` (32, 64 or 128) that these sectors touch.
    #[inline]
    pub const fn widened_to(self, bytes: u32) -> Self {
        match bytes {
            ..=32 => self,
            33..=64 => Self(self.0 | (self.0 & 0b0101) << 1 | (self.0 & 0b1010) >> 1),
            _ if self.is_empty() => self,
            _ => Self::ALL,
        }
    }
}

impl BitOr for Sectors {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Sectors {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl BitAnd for Sectors {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl Sub for Sectors {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_agree_with_the_bits() {
        for bits in 0..16 {
            assert_eq!(Sectors::from_bits(bits).count(), bits.count_ones());
        }
    }

    #[test]
    fn widening_takes_whole_aligned_blocks() {
        let third = Sectors::containing(0x1044);
        assert_eq!([32, 64, 128].map(|bytes| third.widened_to(bytes).bits()), [0b0100, 0b1100, 0b1111]);
        assert_eq!(Sectors::NONE.widened_to(128), Sectors::NONE);
    }
}
