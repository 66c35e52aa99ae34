//! A checked copy or fill, and the moving of its bytes.

use heddle_ptx::memory::{Memory, MemoryError};

use super::Pointer;
use crate::checkpoint::pages;
use crate::records::Direction;

/// A box of bytes to copy or fill: slices of rows.
pub(crate) struct Transfer {
    pub direction: Direction,
    pub(super) to: Side,
    pub(super) from: Contents,
    /// Bytes in a row, rows in a slice, and slices.
    pub(super) extent: [u64; 3],
}

/// Where a box lies.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub start: Start,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Start {
    /// In the simulated address space.
    Unified(u64),
    /// In the program's ordinary memory.
    Pageable(Pointer),
}

/// What a transfer writes.
pub(super) enum Contents {
    Memory(Side),
    /// Rows that were read when the copy was asked for, with no gaps between them.
    Staged(Vec<u8>),
    /// The first `bytes` of `value`, over and over.
    Pattern {
        value: [u8; 8],
        bytes: usize,
    },
}

impl Side {
    fn row(&self, slice: u64, row: u64) -> Start {
        let offset = slice * self.slice_pitch + row * self.row_pitch;
        match self.start {
            Start::Unified(address) => Start::Unified(address + offset),
            Start::Pageable(pointer) => Start::Pageable(pointer.offset(offset)),
        }
    }

    /// The distance from the box's first byte to just after its last.
    pub(super) fn span(&self, [width, rows, slices]: [u64; 3]) -> Option<u64> {
        let last_slice = slices.checked_sub(1)?.checked_mul(self.slice_pitch)?;
        let last_row = rows.checked_sub(1)?.checked_mul(self.row_pitch)?;
        last_slice.checked_add(last_row)?.checked_add(width)
    }
}

impl Start {
    fn write(self, memory: &Memory, bytes: &[u8]) -> Result<(), MemoryError> {
        match self {
            Self::Unified(address) => memory.write(address, bytes)?,
            Self::Pageable(pointer) => pointer.write(bytes.len() as u64, |row| row.copy_from_slice(bytes)),
        }
        Ok(())
    }

    fn copy_from(self, source: Self, memory: &Memory, bytes: u64) -> Result<(), MemoryError> {
        match (self, source) {
            (Self::Unified(to), Self::Unified(from)) => memory.copy(to, from, bytes)?,
            (Self::Unified(to), Self::Pageable(from)) => from.read(bytes, |row| memory.write(to, row))?,
            (Self::Pageable(to), Self::Unified(from)) => to.write(bytes, |row| memory.read(from, row))?,
            (Self::Pageable(to), Self::Pageable(from)) => to.copy_from(from, bytes),
        }
        Ok(())
    }
}

impl Transfer {
    /// How many bytes it writes.
    pub(crate) fn bytes(&self) -> u64 {
        self.extent.iter().fold(1, |product, &factor| product.saturating_mul(factor))
    }

    /// Whether either end is ordinary host memory.
    pub(crate) fn is_pageable(&self) -> bool {
        let is_pageable = |side: &Side| matches!(side.start, Start::Pageable(_));
        is_pageable(&self.to)
            || matches!(&self.from, Contents::Staged(_))
            || matches!(&self.from, Contents::Memory(side) if is_pageable(side))
    }

    /// The slice and row of each row.
    fn rows(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        let [width, rows, slices] = self.extent;
        (0..if width == 0 { 0 } else { slices }).flat_map(move |slice| (0..rows).map(move |row| (slice, row)))
    }

    /// Reads a source in ordinary host memory now, so that the program may change it.
    pub(super) fn stage(&mut self) {
        let Contents::Memory(side) = self.from else { return };
        let mut staged = Vec::with_capacity(self.bytes() as usize);
        for (slice, row) in self.rows() {
            let Start::Pageable(pointer) = side.row(slice, row) else { return };
            pointer.read(self.extent[0], |bytes| staged.extend_from_slice(bytes));
        }
        self.from = Contents::Staged(staged);
    }

    /// The source, if it is device memory that the host can't see.
    fn source_on_device(&self) -> Option<Side> {
        let Contents::Memory(side @ Side { start: Start::Unified(address), .. }) = self.from else { return None };
        Memory::is_device_address(address).then_some(side)
    }

    /// The address and length of each row that it carries from device memory to where the host can see it.
    pub(crate) fn rows_shown_to_host(&self) -> Vec<(u64, u64)> {
        let is_to_device = matches!(self.to.start, Start::Unified(address) if Memory::is_device_address(address));
        let Some(side) = self.source_on_device().filter(|_| !is_to_device) else { return Vec::new() };
        let range = |(slice, row)| {
            if let Start::Unified(address) = side.row(slice, row) { Some((address, self.extent[0])) } else { None }
        };
        self.rows().filter_map(range).collect()
    }

    /// Feeds `hasher` the bytes that the host gives, if the source is the host's.
    pub(crate) fn hash_host_source(&self, memory: &Memory, hasher: &mut impl std::hash::Hasher) {
        let mut piece = Vec::new();
        match &self.from {
            Contents::Staged(rows) => hasher.write(rows),
            Contents::Pattern { value, bytes } => hasher.write(&value[..*bytes]),
            Contents::Memory(_) if self.source_on_device().is_some() => {}
            Contents::Memory(side) => self.rows().for_each(|(slice, row)| match side.row(slice, row) {
                Start::Pageable(pointer) => pointer.read(self.extent[0], |bytes| hasher.write(bytes)),
                Start::Unified(start) => pages::pieces(start, self.extent[0]).for_each(|range| {
                    pages::gather(memory, &[range], &mut piece);
                    hasher.write(&piece);
                }),
            }),
        }
    }

    pub(crate) fn perform(&self, memory: &Memory) -> Result<(), MemoryError> {
        let width = self.extent[0];
        for (index, (slice, row)) in self.rows().enumerate() {
            match (self.to.row(slice, row), &self.from) {
                (to, Contents::Memory(from)) => to.copy_from(from.row(slice, row), memory, width)?,
                (to, Contents::Staged(rows)) => to.write(memory, &rows[index * width as usize..][..width as usize])?,
                (Start::Unified(to), Contents::Pattern { value, bytes }) => {
                    memory.fill(to, &value[..*bytes], width / *bytes as u64)?;
                }
                (Start::Pageable(to), Contents::Pattern { .. }) => return Err(MemoryError::NotAllocated(to.address())),
            }
        }
        Ok(())
    }
}
