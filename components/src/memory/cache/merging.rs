//! Finds the reads that can share the look-up and the reply of an earlier one, which the network then multicasts.

use heddle_engine::Cycle;
use serde::{Deserialize, Serialize};

use crate::memory::{LINE_BYTES, Request, Sectors};

const ENTRIES: usize = 32;
/// One reply serves at most so many further reads.
const MOST_RIDERS: u8 = 3;

/// The latest read of a line.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Entry {
    line: u32,
    /// The low bits of its cycle.
    cycle: u16,
    sectors: Sectors,
    room: u8,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Merging {
    window: u16,
    entries: [Entry; ENTRIES],
}

impl Merging {
    pub fn new(window: u32) -> Self {
        Self { window: window.try_into().unwrap_or(u16::MAX), entries: Default::default() }
    }

    #[inline]
    fn place(request: &Request) -> (usize, u32) {
        let line = (request.address / LINE_BYTES) as u32;
        ((line.wrapping_mul(0x9e37_79b9) >> (u32::BITS - ENTRIES.ilog2())) as usize, line)
    }

    /// Whether a read can ride with an earlier one.
    #[inline]
    pub fn rides(&self, request: &Request, now: Cycle) -> bool {
        let (place, line) = Self::place(request);
        let entry = self.entries[place];
        entry.line == line
            && entry.room > 0
            && (now as u16).wrapping_sub(entry.cycle) < self.window
            && (request.sectors - entry.sectors).is_empty()
    }

    /// Notes a read that has been served.
    #[inline]
    pub fn note(&mut self, request: &Request, rode: bool, now: Cycle) {
        let (place, line) = Self::place(request);
        let entry = &mut self.entries[place];
        *entry = match rode {
            true => Entry { room: entry.room - 1, ..*entry },
            false => Entry { line, cycle: now as u16, sectors: request.sectors, room: MOST_RIDERS },
        };
    }
}
