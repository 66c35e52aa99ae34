//! The copies that name an array among their arguments. Those that take a structure are with the other copies.

use super::copy_shapes::CopyKind;
use crate::driver::StreamId;
use crate::error::{Result, require};
use crate::ffi::arguments::Word;
use crate::ffi::call::Call;
use crate::memory::{CopyRequest, End, Place, Pointer};

/// One end of a copy.
#[derive(Clone, Copy)]
enum Side {
    /// An array's handle, and a byte and a row in it.
    Array(Word, u64, u64),
    /// Memory, and the pitch of its rows.
    Memory(Place, u64),
}

impl Side {
    fn source(from: Pointer, pitch: u64, kind: CopyKind) -> Result<Side> {
        Ok(Side::Memory(kind.source_for_device(from)?, pitch))
    }

    fn target(to: Pointer, pitch: u64, kind: CopyKind) -> Result<Side> {
        Ok(Side::Memory(kind.target_for_device(to)?, pitch))
    }
}

impl Call {
    fn end(&self, side: Side, extent: [u64; 3]) -> Result<End> {
        match side {
            Side::Array(array, x, y) => self.array_layout(array.bits())?.end(array.bits(), [x, y, 0], extent),
            Side::Memory(place, pitch) => Ok(place.pitched(pitch)),
        }
    }

    fn copy_on(&mut self, stream: Option<StreamId>, request: CopyRequest) -> Result {
        match stream {
            Some(stream) => self.copy_in(stream, request),
            None => self.copy_now(request),
        }
    }

    fn copy_rows(&mut self, to: Side, from: Side, [width, rows]: [u64; 2], stream: Option<StreamId>) -> Result {
        let extent = [width, rows, 1];
        self.copy_on(stream, CopyRequest { to: self.end(to, extent)?, from: self.end(from, extent)?, extent })
    }

    /// The length of a side's rows, once it is known to hold `bytes`. Memory is one endless row.
    fn row_bytes(&self, side: Side, bytes: u64) -> Result<u64> {
        let Side::Array(array, x, y) = side else { return Ok(u64::MAX) };
        let layout = self.array_layout(array.bits())?;
        let (row, rows) = (layout.size[0] * layout.element_bytes, layout.size[1]);
        require(x <= row && y <= rows && (y * row + x).saturating_add(bytes) <= row * rows).map(|()| row)
    }

    /// Copies bytes that run on from the end of an array's row to the start of the next.
    fn copy_run(&mut self, to: Side, from: Side, bytes: u64, stream: Option<StreamId>) -> Result {
        let sides = [(to, self.row_bytes(to, bytes)?), (from, self.row_bytes(from, bytes)?)];
        let mut done = 0;
        while done < bytes {
            let places = sides.map(|(side, row)| match side {
                Side::Array(array, x, y) => {
                    (Side::Array(array, (x + done) % row, y + (x + done) / row), row - (x + done) % row)
                }
                Side::Memory(..) => (side, u64::MAX),
            });
            let width = places[0].1.min(places[1].1).min(bytes - done);
            let in_whole_rows = sides.iter().all(|&(_, row)| row == width || row == u64::MAX);
            let extent = [width, if in_whole_rows { (bytes - done) / width } else { 1 }, 1];
            let [to, from] = places.map(|(side, _)| match side {
                Side::Memory(place, _) => Ok(End { position: [done, 0, 0], ..place.pitched(width) }),
                Side::Array(..) => self.end(side, extent),
            });
            self.copy_on(stream, CopyRequest { to: to?, from: from?, extent })?;
            done += width * extent[1];
        }
        Ok(())
    }
}

entry_points! {
    fn cudaMemcpy2DToArray/ptds(
        call, to: Word, x: u64, y: u64, from: Pointer, pitch: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        call.copy_rows(Side::Array(to, x, y), Side::source(from, pitch, kind)?, [width, height], None)
    }
    fn cudaMemcpy2DToArrayAsync/ptsz(
        call, to: Word, x: u64, y: u64, from: Pointer, pitch: u64, width: u64, height: u64, kind: CopyKind,
        stream: StreamId,
    ) {
        call.copy_rows(Side::Array(to, x, y), Side::source(from, pitch, kind)?, [width, height], Some(stream))
    }
    fn cudaMemcpy2DFromArray/ptds(
        call, to: Pointer, pitch: u64, from: Word, x: u64, y: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        call.copy_rows(Side::target(to, pitch, kind)?, Side::Array(from, x, y), [width, height], None)
    }
    fn cudaMemcpy2DFromArrayAsync/ptsz(
        call, to: Pointer, pitch: u64, from: Word, x: u64, y: u64, width: u64, height: u64, kind: CopyKind,
        stream: StreamId,
    ) {
        call.copy_rows(Side::target(to, pitch, kind)?, Side::Array(from, x, y), [width, height], Some(stream))
    }
    fn cudaMemcpy2DArrayToArray/ptds(
        call, to: Word, to_x: u64, to_y: u64, from: Word, x: u64, y: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        kind.check_within_device()?;
        call.copy_rows(Side::Array(to, to_x, to_y), Side::Array(from, x, y), [width, height], None)
    }

    fn cudaMemcpyToArray/ptds(call, to: Word, x: u64, y: u64, from: Pointer, bytes: u64, kind: CopyKind) {
        call.copy_run(Side::Array(to, x, y), Side::source(from, 0, kind)?, bytes, None)
    }
    fn cudaMemcpyToArrayAsync/ptsz(
        call, to: Word, x: u64, y: u64, from: Pointer, bytes: u64, kind: CopyKind, stream: StreamId,
    ) {
        call.copy_run(Side::Array(to, x, y), Side::source(from, 0, kind)?, bytes, Some(stream))
    }
    fn cudaMemcpyFromArray/ptds(call, to: Pointer, from: Word, x: u64, y: u64, bytes: u64, kind: CopyKind) {
        call.copy_run(Side::target(to, 0, kind)?, Side::Array(from, x, y), bytes, None)
    }
    fn cudaMemcpyFromArrayAsync/ptsz(
        call, to: Pointer, from: Word, x: u64, y: u64, bytes: u64, kind: CopyKind, stream: StreamId,
    ) {
        call.copy_run(Side::target(to, 0, kind)?, Side::Array(from, x, y), bytes, Some(stream))
    }
    fn cudaMemcpyArrayToArray/ptds(
        call, to: Word, to_x: u64, to_y: u64, from: Word, x: u64, y: u64, bytes: u64, kind: CopyKind,
    ) {
        kind.check_within_device()?;
        call.copy_run(Side::Array(to, to_x, to_y), Side::Array(from, x, y), bytes, None)
    }

    fn cuMemcpyHtoA_v2/ptds(call, to: Word, offset: u64, from: Pointer, bytes: u64) {
        call.copy_run(Side::Array(to, offset, 0), Side::Memory(Place::Host(from), 0), bytes, None)
    }
    fn cuMemcpyHtoAAsync_v2/ptsz(call, to: Word, offset: u64, from: Pointer, bytes: u64, stream: StreamId) {
        call.copy_run(Side::Array(to, offset, 0), Side::Memory(Place::Host(from), 0), bytes, Some(stream))
    }
    fn cuMemcpyAtoH_v2/ptds(call, to: Pointer, from: Word, offset: u64, bytes: u64) {
        call.copy_run(Side::Memory(Place::Host(to), 0), Side::Array(from, offset, 0), bytes, None)
    }
    fn cuMemcpyAtoHAsync_v2/ptsz(call, to: Pointer, from: Word, offset: u64, bytes: u64, stream: StreamId) {
        call.copy_run(Side::Memory(Place::Host(to), 0), Side::Array(from, offset, 0), bytes, Some(stream))
    }
    fn cuMemcpyDtoA_v2/ptds(call, to: Word, offset: u64, from: Word, bytes: u64) {
        call.copy_run(Side::Array(to, offset, 0), Side::Memory(Place::Device(from.bits()), 0), bytes, None)
    }
    fn cuMemcpyAtoD_v2/ptds(call, to: Word, from: Word, offset: u64, bytes: u64) {
        call.copy_run(Side::Memory(Place::Device(to.bits()), 0), Side::Array(from, offset, 0), bytes, None)
    }
    fn cuMemcpyAtoA_v2/ptds(call, to: Word, to_offset: u64, from: Word, offset: u64, bytes: u64) {
        call.copy_run(Side::Array(to, to_offset, 0), Side::Array(from, offset, 0), bytes, None)
    }
}
