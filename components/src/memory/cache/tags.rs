//! The tag array, laid out so that a set of up to 16 ways takes two cache lines of the host.

use serde::{Deserialize, Serialize};
use wide::{i8x16, i16x8, u8x16, u32x4};

use crate::memory::{LINE_BYTES, Sectors};
use crate::warm::warm;

const BLOCK_WAYS: usize = 16;
const WAY_NUMBERS: i8x16 = i8x16::from_array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);

/// The most ways that a set can have.
pub(super) const MAX_WAYS: usize = 64;

/// The most MSHRs that a [`Note`] can name.
pub(super) const MAX_MSHRS: u32 = Note::VALUE as u32;

/// Sixteen ways, field by field, so that a search is a few vector instructions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[repr(C, align(128))]
struct Block {
    /// The line's number plus one; zero in an empty way.
    tags: [u32; BLOCK_WAYS],
    /// Valid sectors in the low half, dirty ones in the high half.
    sectors: [u8; BLOCK_WAYS],
    ranks: [u8; BLOCK_WAYS],
    notes: [Note; BLOCK_WAYS],
}

/// A line's MSHR while it awaits a fill, and otherwise how many bytes its partly written sectors have received. Besides,
/// whether a twin has a copy.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Note(u16);

impl Note {
    const PENDING: u16 = 1 << 15;
    const SHARED: u16 = 1 << 14;
    const VALUE: u16 = Self::SHARED - 1;

    #[inline(always)]
    pub fn pending(self, mshr: u16) -> Self {
        Self(self.0 & Self::SHARED | Self::PENDING | mshr)
    }

    #[inline(always)]
    pub fn written(self, bytes: u32) -> Self {
        Self(self.0 & Self::SHARED | bytes as u16)
    }

    #[inline(always)]
    pub fn shared(self, shared: bool) -> Self {
        Self(self.0 & !Self::SHARED | if shared { Self::SHARED } else { 0 })
    }

    #[inline(always)]
    pub fn is_shared(self) -> bool {
        self.0 & Self::SHARED != 0
    }

    #[inline(always)]
    pub fn mshr(self) -> Option<u16> {
        (self.0 & Self::PENDING != 0).then_some(self.0 & Self::VALUE)
    }

    #[inline(always)]
    pub fn written_bytes(self) -> Option<u32> {
        (self.0 & Self::PENDING == 0).then_some((self.0 & Self::VALUE).into())
    }
}

/// One way of one set.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Slot(u32);

/// What a way holds, besides its tag.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Line {
    pub valid: Sectors,
    pub dirty: Sectors,
    pub note: Note,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tags {
    /// Empty until the first line arrives, so that an unused cache costs the host nothing.
    blocks: Vec<Block>,
    sets: u32,
    ways: u32,
    blocks_per_set: u32,
}

#[inline(always)]
fn tag_of(address: u64) -> u32 {
    ((address / LINE_BYTES) as u32).wrapping_add(1)
}

impl Block {
    /// The way that holds `tag`.
    #[inline(always)]
    fn find(&self, tag: u32) -> Option<usize> {
        let [a, b, c, d] = bytemuck::cast::<_, [u32x4; 4]>(self.tags).map(|tags| tags.simd_eq(u32x4::splat(tag)));
        let [low, high] = [[a, b], [c, d]].map(|pair| i16x8::from_i32x8_saturate(bytemuck::cast(pair)));
        let found = i8x16::from_i16x16_saturate(bytemuck::cast([low, high])).to_bitmask();
        (found != 0).then_some(found.trailing_zeros() as usize % BLOCK_WAYS)
    }

    /// Lowers the ranks above `old`, and gives `top` to `way`, if that is one of its own.
    #[inline(always)]
    fn promote(&mut self, way: usize, old: u8, top: u8) {
        let ranks: i8x16 = bytemuck::cast(self.ranks);
        let lowered = ranks + ranks.simd_gt(i8x16::splat(old as i8));
        let raised = WAY_NUMBERS.simd_eq(i8x16::splat(way as i8)) & i8x16::splat(top as i8);
        self.ranks = bytemuck::cast(bytemuck::cast::<_, u8x16>(lowered).max(bytemuck::cast(raised)));
    }

    /// The lowest rank, and its first way, among the first `ways` that await no fill.
    #[inline(always)]
    fn least_recent(&self, ways: usize) -> Option<(u8, usize)> {
        // Both a pending note and a way that is none are negative.
        let pending = i8x16::from_i16x16_saturate(bytemuck::cast(self.notes.map(|note| note.0)));
        let barred = (pending | (i8x16::splat(ways as i8 - 1) - WAY_NUMBERS)) & i8x16::splat(i8::MIN);
        let keys = u8x16::from_array(self.ranks) | bytemuck::cast::<_, u8x16>(barred);
        let least = keys.reduce_min();
        let way = keys.simd_eq(u8x16::splat(least)).to_bitmask().trailing_zeros();
        (least.cast_signed() >= 0).then_some((least, way as usize % BLOCK_WAYS))
    }
}

impl Tags {
    pub fn new(sets: u32, ways: u32) -> Self {
        Self { blocks: Vec::new(), sets, ways, blocks_per_set: ways.div_ceil(BLOCK_WAYS as u32) }
    }

    pub fn sets(&self) -> u32 {
        self.sets
    }

    pub fn ways(&self) -> usize {
        self.ways as usize
    }

    /// Empties the array, and gives it `sets` sets.
    pub fn reset(&mut self, sets: u32) {
        self.blocks.clear();
        self.sets = sets;
    }

    /// Fibonacci hashing spreads consecutive keys evenly, and strided ones well, over any number of sets.
    #[inline(always)]
    pub fn set_of(&self, key: u32) -> usize {
        ((u64::from(key.wrapping_mul(0x9e37_79b9)) * u64::from(self.sets)) >> 32) as usize
    }

    #[inline(always)]
    fn first_block(&self, set: usize) -> usize {
        set * self.blocks_per_set as usize
    }

    #[inline(always)]
    fn blocks(&self, set: usize) -> &[Block] {
        self.blocks.get(self.first_block(set)..self.first_block(set + 1)).unwrap_or(&[])
    }

    #[inline(always)]
    fn blocks_mut(&mut self, set: usize) -> &mut [Block] {
        let range = self.first_block(set)..self.first_block(set + 1);
        &mut self.blocks[range]
    }

    #[inline(always)]
    pub fn slot(&self, set: usize, way: usize) -> Slot {
        Slot((self.first_block(set) * BLOCK_WAYS + way) as u32)
    }

    /// Asks the host to start loading a set.
    #[inline(always)]
    pub fn warm(&self, set: usize) {
        if let Some(block) = self.blocks.get(self.first_block(set)) {
            warm(block);
        }
    }

    /// Loads every set. The host would drop most of so many prefetches, so this reads a word of each of its lines.
    pub fn warm_all(&self) {
        let mixed = self.blocks.iter().fold(0, |mixed, block| mixed ^ block.tags[0] ^ u32::from(block.ranks[0]));
        std::hint::black_box(mixed);
    }

    /// Asks the host to start loading all of a set but its tags.
    #[inline(always)]
    pub fn warm_lines(&self, set: usize) {
        if let Some(block) = self.blocks.get(self.first_block(set)) {
            warm(&block.sectors[0]);
        }
    }

    /// The way of `set` that holds the line at `address`.
    #[inline(always)]
    pub fn find(&self, set: usize, address: u64) -> Option<usize> {
        let tag = tag_of(address);
        if self.blocks_per_set == 1 {
            return self.blocks.get(set)?.find(tag);
        }
        self.blocks(set).iter().enumerate().find_map(|(index, block)| Some(index * BLOCK_WAYS + block.find(tag)?))
    }

    #[inline(always)]
    pub fn line(&self, slot: Slot) -> Line {
        let (block, way) = (&self.blocks[slot.0 as usize / BLOCK_WAYS], slot.0 as usize % BLOCK_WAYS);
        let sectors = block.sectors[way];
        Line { valid: Sectors::from_bits(sectors), dirty: Sectors::from_bits(sectors >> 4), note: block.notes[way] }
    }

    #[inline(always)]
    pub fn set_line(&mut self, slot: Slot, line: Line) {
        let (block, way) = (&mut self.blocks[slot.0 as usize / BLOCK_WAYS], slot.0 as usize % BLOCK_WAYS);
        block.sectors[way] = line.valid.bits() | line.dirty.bits() << 4;
        block.notes[way] = line.note;
    }

    /// Gives a way to the line at `address`, and returns the address of the line that it held.
    #[inline(always)]
    pub fn replace(&mut self, slot: Slot, address: u64) -> Option<u64> {
        let tag = &mut self.blocks[slot.0 as usize / BLOCK_WAYS].tags[slot.0 as usize % BLOCK_WAYS];
        std::mem::replace(tag, tag_of(address)).checked_sub(1).map(|line| u64::from(line) * LINE_BYTES)
    }

    /// Makes the array real, if it isn't yet.
    #[inline(always)]
    pub fn materialise(&mut self) {
        if self.blocks.is_empty() {
            std::hint::cold_path();
            self.blocks.resize(self.first_block(self.sets as usize), Block::default());
        }
    }

    /// Drops every line's data. Those that await a fill keep their ways.
    pub fn forget_data(&mut self) {
        for block in &mut self.blocks {
            block.sectors = [0; BLOCK_WAYS];
        }
    }

    /// A bit for each way of `set` that awaits no fill.
    pub fn settled_ways(&self, set: usize) -> u64 {
        let settled = |way: &usize| self.line(self.slot(set, *way)).note.mshr().is_none();
        (0..self.ways()).filter(settled).fold(0, |ways, way| ways | 1 << way)
    }

    /// Whether a way has never held a line.
    #[inline(always)]
    pub fn is_empty(&self, set: usize, way: usize) -> bool {
        self.blocks(set)[way / BLOCK_WAYS].tags[way % BLOCK_WAYS] == 0
    }

    /// Makes `way` the most recently used. A rank counts up from the least recently used way; an empty way's is zero.
    #[inline(always)]
    pub fn promote(&mut self, set: usize, way: usize) {
        let top = self.ways as u8;
        if self.blocks_per_set == 1 {
            let block = &mut self.blocks[set];
            return block.promote(way, block.ranks[way % BLOCK_WAYS], top);
        }
        let blocks = self.blocks_mut(set);
        let old = blocks[way / BLOCK_WAYS].ranks[way % BLOCK_WAYS];
        for (index, block) in blocks.iter_mut().enumerate() {
            block.promote(way.wrapping_sub(index * BLOCK_WAYS), old, top);
        }
    }

    /// The least recently used way of `set` that awaits no fill.
    #[inline(always)]
    pub fn least_recent(&self, set: usize) -> Option<usize> {
        if self.blocks_per_set == 1 {
            return Some(self.blocks.get(set)?.least_recent(self.ways())?.1);
        }
        let of_block = |(block, first): (&Block, usize)| {
            block.least_recent(self.ways() - first).map(|(rank, way)| (rank, first + way))
        };
        self.blocks(set).iter().zip((0..).step_by(BLOCK_WAYS)).filter_map(of_block).min().map(|(_, way)| way)
    }

    /// Lends the ranks of `set` as one slice.
    pub fn with_ranks<T>(&mut self, set: usize, visit: impl FnOnce(&mut [u8]) -> T) -> T {
        let ways = self.ways();
        let mut ranks = [[0; BLOCK_WAYS]; MAX_WAYS / BLOCK_WAYS];
        self.blocks(set).iter().zip(&mut ranks).for_each(|(block, ranks)| *ranks = block.ranks);
        let result = visit(&mut ranks.as_flattened_mut()[..ways]);
        self.blocks_mut(set).iter_mut().zip(ranks).for_each(|(block, ranks)| block.ranks = ranks);
        result
    }
}
