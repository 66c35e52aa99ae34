//! Spreads the A of a sparse product out to the dense matrix that it stands for.

use super::dot::{Column, ROWS, outer_loop};
use crate::isa::Row;

/// Says where the stored half of A belongs.
#[derive(Clone, Copy)]
pub(super) struct Metadata<'a> {
    pub words: &'a Row,
    /// Which of the lanes of each four supply it.
    pub selector: usize,
}

impl Metadata<'_> {
    /// How many selectors a product has, whose rows of A take `words` words.
    pub fn selectors(words: usize, is_wide: bool) -> usize {
        (if is_wide { 16 } else { 8 }) / words
    }

    /// Each word of `stored` becomes two. Every four bits of metadata place two units among four; a unit has 16 bits
    /// for the wide types, and 8 for the others.
    #[inline(always)]
    pub fn spread(&self, stored: &[Column], is_wide: bool) -> [Column; 16] {
        let mut dense = [Column::default(); 16];
        for (quarter, (words, dense)) in stored.chunks(4).zip(dense.chunks_mut(8)).enumerate() {
            let places = self.places(self.selector * stored.len() / 4 + quarter, is_wide);
            for (index, (Column(words), [low, high])) in words.iter().zip(dense.as_chunks_mut().0).enumerate() {
                outer_loop();
                for row in 0..ROWS {
                    (low.0[row], high.0[row]) = if is_wide {
                        spread_halves(words[row], places[row] >> (4 * index))
                    } else {
                        let places = places[row] >> (8 * index);
                        (spread_bytes(words[row], places), spread_bytes(words[row] >> 16, places >> 4))
                    };
                }
            }
        }
        dense
    }

    /// Each row's metadata for four stored words. For wide types one lane has two rows' worth, else one.
    #[inline(always)]
    fn places(&self, group: usize, is_wide: bool) -> [u32; ROWS] {
        std::array::from_fn(|row| {
            let lanes = &self.words.0[4 * (row % 8)..];
            if is_wide { lanes[group] >> (16 * (row / 8)) } else { lanes[2 * group + row / 8] }
        })
    }
}

#[inline(always)]
fn spread_bytes(pair: u32, places: u32) -> u32 {
    (pair & 0xff) << (8 * (places & 3)) | (pair >> 8 & 0xff) << (8 * (places >> 2 & 3))
}

#[inline(always)]
fn spread_halves(pair: u32, places: u32) -> (u32, u32) {
    let (first, second) = ((pair & 0xffff) << (16 * (places & 1)), (pair >> 16) << (16 * (places >> 2 & 1)));
    let (first_high, second_high) = ((places >> 1 & 1).wrapping_neg(), (places >> 3 & 1).wrapping_neg());
    (first & !first_high | second & !second_high, first & first_high | second & second_high)
}
