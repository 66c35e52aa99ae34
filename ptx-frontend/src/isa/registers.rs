//! A warp's register file, and the pool of values that all warps of a launch share.
//!
//! A value of up to 32 bits takes one [`Row`], a wider one consecutive rows, low word first. The bits of a row above a
//! narrow value mean nothing: whoever reads the value ignores them. A predicate is a mask with a bit for each lane.

use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::syntax::Type;
use crate::{Error, Result};

/// The threads of a warp.
pub const LANES: usize = 32;

/// One 32-bit word for each lane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable, Serialize, Deserialize)]
#[repr(C, align(64))]
pub struct Row(pub [u32; LANES]);

impl Row {
    /// The same word in each lane.
    #[inline(always)]
    pub const fn splat(word: u32) -> Self {
        Self([word; LANES])
    }

    /// Whether `mask` has `lane`, in a way that vectorises on every host.
    #[inline(always)]
    #[doc(hidden)]
    pub fn holds(mask: u32, lane: usize) -> bool {
        const BITS: [u32; LANES] = {
            let (mut bits, mut lane) = ([0; LANES], 0);
            while lane < LANES {
                bits[lane] = 1 << lane;
                lane += 1;
            }
            bits
        };
        mask & BITS[lane] != 0
    }

    /// Takes the words of `new` in the lanes of `mask`.
    #[inline(always)]
    #[doc(hidden)]
    pub fn merge(&mut self, new: &Row, mask: u32) {
        if mask == u32::MAX {
            *self = *new;
        } else {
            for lane in 0..LANES {
                let keep = u32::from(!Self::holds(mask, lane)).wrapping_neg();
                self.0[lane] = (self.0[lane] & keep) | (new.0[lane] & !keep);
            }
        }
    }
}

/// Where an operand is: a row of the warp, a row of the pool, or a predicate. The operand's type tells which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Slot(u16);

impl Slot {
    /// Marks a row as the pool's, and a predicate as negated.
    const FLAG: u16 = 1 << 15;
    /// The most rows of a warp, rows of a pool, or predicates.
    pub const LIMIT: usize = Self::FLAG as usize - 8;
    /// A destination, of any type, whose value is dropped.
    pub const SINK: Self = Self(Self::LIMIT as u16);
    /// The predicate that holds in no lane.
    pub const FALSE: Self = Self::SINK;
    /// The predicate that holds in every lane.
    pub const TRUE: Self = Self::FALSE.negated();

    /// A row of the warp; `index` is below [`Self::LIMIT`].
    pub const fn row(index: usize) -> Self {
        Self(index as u16)
    }

    /// A row of the pool; `index` is below [`Self::LIMIT`].
    pub const fn pool(index: usize) -> Self {
        Self(index as u16 | Self::FLAG)
    }

    /// A predicate; `index` is below [`Self::LIMIT`].
    pub const fn predicate(index: usize) -> Self {
        Self(index as u16)
    }

    /// The opposite of a predicate, as a source.
    pub const fn negated(self) -> Self {
        Self(self.0 ^ Self::FLAG)
    }

    /// The row that holds word `word` of a wide value.
    #[inline(always)]
    pub const fn word(self, word: usize) -> Self {
        Self(self.0 + word as u16)
    }

    /// The number of the row or predicate.
    #[inline(always)]
    pub const fn index(self) -> usize {
        (self.0 & !Self::FLAG) as usize
    }

    /// Whether a row is the pool's, and so the same in every lane.
    #[inline(always)]
    pub const fn is_pool(self) -> bool {
        self.0 & Self::FLAG != 0
    }
}

/// What one warp's instructions read and write.
pub struct Registers<'a> {
    /// The warp's rows.
    pub rows: &'a mut [Row],
    /// The warp's predicates.
    pub predicates: &'a mut [u32],
    /// The rows of the launch's [`Pool`].
    pub pool: &'a [Row],
}

impl Registers<'_> {
    /// A row of the warp or of the pool.
    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        &(if slot.is_pool() { self.pool } else { &*self.rows })[slot.index()]
    }

    /// The two rows of a 64-bit value.
    #[inline(always)]
    pub fn wide(&self, slot: Slot) -> [&Row; 2] {
        let rows = &(if slot.is_pool() { self.pool } else { &*self.rows })[..slot.index() + 2];
        [&rows[slot.index()], &rows[slot.index() + 1]]
    }

    /// Writes a 64-bit value in the lanes of `mask`.
    #[inline(always)]
    pub fn set_wide(&mut self, slot: Slot, value: &[Row; 2], mask: u32) {
        if let Some([low, high]) = self.rows.get_mut(usize::from(slot.0)..usize::from(slot.0) + 2) {
            low.merge(&value[0], mask);
            high.merge(&value[1], mask);
        }
    }

    /// Writes the lanes of `mask`.
    #[inline(always)]
    pub fn set_row(&mut self, slot: Slot, value: &Row, mask: u32) {
        if let Some(row) = self.rows.get_mut(usize::from(slot.0)) {
            row.merge(value, mask);
        }
    }

    /// The lanes in which a predicate holds.
    #[inline(always)]
    pub fn predicate(&self, slot: Slot) -> u32 {
        self.predicates.get(slot.index()).copied().unwrap_or(0) ^ u32::from(slot.0 >> 15).wrapping_neg()
    }

    /// Writes a predicate in the lanes of `mask`.
    #[inline(always)]
    pub fn set_predicate(&mut self, slot: Slot, value: u32, mask: u32) {
        if let Some(predicate) = self.predicates.get_mut(usize::from(slot.0)) {
            *predicate = (*predicate & !mask) | (value & mask);
        }
    }

    /// One lane's value of up to 64 bits, extended with zeros.
    #[inline]
    pub fn lane(&self, slot: Slot, ty: Type, lane: usize) -> u64 {
        match ty.rows() {
            0 => (self.predicate(slot) >> lane & 1).into(),
            1 => u64::from(self.row(slot).0[lane]) & ty.mask(),
            _ => u64::from(self.row(slot).0[lane]) | u64::from(self.row(slot.word(1)).0[lane]) << 32,
        }
    }

    /// Writes one lane's value of up to 64 bits.
    #[inline]
    pub fn set_lane(&mut self, slot: Slot, ty: Type, lane: usize, value: u64) {
        if ty == Type::Pred {
            self.set_predicate(slot, (value as u32 & 1) << lane, 1 << lane);
        }
        for word in 0..ty.rows().min(2) {
            if let Some(row) = self.rows.get_mut(usize::from(slot.0) + word) {
                row.0[lane] = (value >> (32 * word)) as u32;
            }
        }
    }
}

/// The lanes of a mask, from the lowest.
#[inline(always)]
pub fn lanes(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Rows that are the same in every lane and warp of a launch: immediates, parameters, the grid's size.
#[derive(Clone, Debug, Default)]
pub struct Pool {
    rows: Vec<Row>,
    constants: FxHashMap<(u64, usize), Slot>,
}

impl Pool {
    /// The slot of an immediate. Equal ones share their rows, and a predicate needs none.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Result<Slot> {
        if ty == Type::Pred {
            return Ok(if bits == 0 { Slot::FALSE } else { Slot::TRUE });
        }
        let key = (bits & ty.mask(), ty.rows());
        if let Some(&slot) = self.constants.get(&key) {
            return Ok(slot);
        }
        let slot = self.reserve(ty)?;
        self.set(slot, ty, key.0);
        self.constants.insert(key, slot);
        Ok(slot)
    }

    /// Zeroed rows for a value that each launch will [`set`](Self::set) in its own copy of the pool.
    pub fn reserve(&mut self, ty: Type) -> Result<Slot> {
        let start = self.rows.len();
        if start + ty.rows() > Slot::LIMIT {
            return Err(Error::limit(format!("a kernel may use at most {} words of constants", Slot::LIMIT)));
        }
        self.rows.resize(start + ty.rows(), Row::default());
        Ok(Slot::pool(start))
    }

    /// Fills reserved rows.
    pub fn set(&mut self, slot: Slot, ty: Type, bits: u64) {
        for word in 0..ty.rows().min(2) {
            self.rows[slot.index() + word] = Row::splat((bits >> (32 * word)) as u32);
        }
    }

    /// The rows, for [`Registers::pool`].
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }
}
