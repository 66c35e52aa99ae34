//! A warp's registers and local memory.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use super::warp::Frame;
use super::{ones, rows};
use crate::isa::{Registers, Row};

/// The most storage that a thread keeps for later warps: enough for the largest GPUs.
const MOST_SPARE: usize = 1 << 14;

thread_local! {
    /// The last one freed is the next one used, on whichever SM, so that it is still in the host's cache.
    static SPARE: RefCell<Vec<Storage>> = const { RefCell::new(Vec::new()) };
}

/// The registers of all a warp's frames.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RegisterFile {
    pub rows: Vec<Row>,
    pub predicates: Vec<u32>,
}

impl RegisterFile {
    /// Makes room for `frame`.
    #[inline]
    pub fn reach(&mut self, frame: &Frame) {
        if self.rows.len() < frame.rows.1 as usize {
            // Thousands of warps do this, so room to spare would be most of the simulator's memory.
            self.rows.reserve_exact(frame.rows.1 as usize - self.rows.len());
            self.rows.resize(frame.rows.1 as usize, Row::default());
        }
        if self.predicates.len() < frame.predicates.1 as usize {
            self.predicates.resize(frame.predicates.1 as usize, 0);
        }
    }

    /// Asks the host for these of a frame's first rows, all at once and not as each is missed.
    #[inline]
    pub fn prefetch(&self, frame: &Frame, wanted: u64) {
        let first = self.rows.as_ptr().wrapping_add(frame.rows.0 as usize).cast::<u8>();
        rows::prefetch(self.predicates.as_ptr().cast());
        for row in ones(wanted) {
            rows::prefetch(first.wrapping_add(row * size_of::<Row>()));
            rows::prefetch(first.wrapping_add(row * size_of::<Row>() + align_of::<Row>()));
        }
    }

    #[inline]
    pub fn registers<'a>(&'a mut self, frame: &Frame, pool: &'a [Row]) -> Registers<'a> {
        let rows = &mut self.rows[frame.rows.0 as usize..frame.rows.1 as usize];
        Registers {
            rows,
            predicates: &mut self.predicates[frame.predicates.0 as usize..frame.predicates.1 as usize],
            pool,
        }
    }
}

/// A warp's private memory. What a thread reads before it writes is zero, whoever had the memory before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Storage {
    pub file: RegisterFile,
    /// Local memory: row `i` has word `i` of each lane.
    pub stack: Vec<Row>,
}

impl Storage {
    /// Makes empty storage that of a new warp, with room for its kernel's frame.
    #[inline(always)]
    pub fn acquire(&mut self, kernel: &Frame) {
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if let Some(last) = spare.last_mut() {
                std::mem::swap(self, last);
                let rest = spare.len() - 1;
                spare.truncate(rest);
            }
        });
        self.file.rows.clear();
        self.file.predicates.clear();
        self.stack.clear();
        self.file.reach(kernel);
    }

    /// Keeps the memory for a later warp, and leaves this empty.
    #[inline]
    pub fn release(&mut self) {
        // A thread that is ending has nowhere to keep it.
        _ = SPARE.try_with(|spare| {
            let mut spare = spare.borrow_mut();
            if spare.len() < MOST_SPARE {
                spare.push(std::mem::take(self));
            }
        });
        *self = Self::default();
    }
}
