//! Reads, writes, fills and copies on the host's behalf. They reach the memory of every device, and either do all
//! of their work or none.

use smallvec::SmallVec;

use super::{Kind, Memory, MemoryError, Region};

/// Part of a transfer: `bytes` at `address`, all in `region`.
struct Piece<'m> {
    region: Region<'m>,
    address: u64,
    bytes: usize,
}

impl Memory {
    /// Checks that a transfer could read `bytes` at `address`.
    pub fn check_range(&self, address: u64, bytes: u64) -> Result<(), MemoryError> {
        self.pieces(address, bytes, false).map(drop)
    }

    /// Fills `into` from `address`.
    pub fn read(&self, address: u64, into: &mut [u8]) -> Result<(), MemoryError> {
        for piece in self.pieces(address, into.len() as u64, false)? {
            piece.region.read(piece.address, &mut into[(piece.address - address) as usize..][..piece.bytes]);
        }
        Ok(())
    }

    /// Writes `from` at `address`.
    pub fn write(&self, address: u64, from: &[u8]) -> Result<(), MemoryError> {
        for piece in self.pieces(address, from.len() as u64, true)? {
            piece.region.write(piece.address, &from[(piece.address - address) as usize..][..piece.bytes]);
        }
        Ok(())
    }

    /// Writes `count` copies of `pattern` at `address`.
    pub fn fill(&self, address: u64, pattern: &[u8], count: u64) -> Result<(), MemoryError> {
        let bytes = count.saturating_mul(pattern.len() as u64);
        let pieces = self.pieces(address, bytes, true)?;
        if pattern.iter().all(|byte| *byte == pattern[0]) {
            pieces.iter().for_each(|piece| piece.region.fill(piece.address, pattern[0], piece.bytes));
            return Ok(());
        }
        let block = pattern.repeat(count.clamp(1, 4096) as usize);
        (0..bytes)
            .step_by(block.len())
            .try_for_each(|done| self.write(address + done, &block[..block.len().min((bytes - done) as usize)]))
    }

    /// Copies `bytes` from `from` to `to`. The ranges may overlap.
    pub fn copy(&self, to: u64, from: u64, bytes: u64) -> Result<(), MemoryError> {
        let (targets, sources) = (self.pieces(to, bytes, true)?, self.pieces(from, bytes, false)?);
        for target in &targets {
            for source in &sources {
                let (target_offset, source_offset) = (target.address - to, source.address - from);
                let start = target_offset.max(source_offset);
                let end = (target_offset + target.bytes as u64).min(source_offset + source.bytes as u64);
                if start < end {
                    target.region.copy_from(to + start, &source.region, from + start, (end - start) as usize);
                }
            }
        }
        Ok(())
    }

    /// A transfer stays in one allocation, but may run on from one mapping into the next.
    fn pieces(&self, address: u64, bytes: u64, writes: bool) -> Result<SmallVec<[Piece<'_>; 1]>, MemoryError> {
        let out_of_range = || MemoryError::OutOfRange { address, bytes };
        let end = address.checked_add(bytes).ok_or_else(out_of_range)?;
        let mut pieces = SmallVec::new();
        let mut next = address;
        while next < end {
            let region = self.space.allocated_region(next, None).ok_or_else(out_of_range)?;
            if (writes && !region.is_writable()) || (end > region.end() && region.kind() != Kind::Mapped) {
                return Err(out_of_range());
            }
            pieces.push(Piece { region, address: next, bytes: (end.min(region.end()) - next) as usize });
            next = region.end();
        }
        Ok(pieces)
    }
}
