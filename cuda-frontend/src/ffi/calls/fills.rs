//! Fills.

use super::copy_shapes::{Extent, Fill, PitchedPointer};
use crate::driver::StreamId;
use crate::error::Result;
use crate::ffi::arguments::Word;
use crate::ffi::call::Call;
use crate::memory::{Blocking, End, FillRequest, Place};

/// A fill with the type of `value`.
fn rows<T: Into<u32>>(to: Word, pitch: u64, value: T, width: u64, rows: u64) -> FillRequest {
    Fill { to: to.bits(), pitch, value: value.into(), element_bytes: size_of::<T>() as u32, width, rows }.request()
}

fn run<T: Into<u32>>(to: Word, value: T, count: u64) -> FillRequest {
    rows(to, 0, value, count, 1)
}

fn volume(to: PitchedPointer, value: u8, extent: Extent) -> FillRequest {
    let to = End { rows: to.rows, ..Place::Device(to.pointer.address()).pitched(to.pitch) };
    FillRequest { to, value: value.into(), element_bytes: 1, extent: extent.0 }
}

impl Call {
    fn fill_now(&mut self, request: FillRequest) -> Result {
        let stream = self.default_stream()?;
        self.fill(stream, request, Blocking::Synchronous)
    }

    fn fill_in(&mut self, stream: StreamId, request: FillRequest) -> Result {
        let stream = self.stream(stream)?;
        self.fill(stream, request, Blocking::Asynchronous)
    }
}

// C widens a narrow value to an `int`, and the runtime's calls take one outright.
entry_points! {
    fn cudaMemset/ptds | cuMemsetD8_v2/ptds(call, to: Word, value: u32, count: u64) {
        call.fill_now(run(to, value as u8, count))
    }
    fn cuMemsetD16_v2/ptds(call, to: Word, value: u32, count: u64) { call.fill_now(run(to, value as u16, count)) }
    fn cuMemsetD32_v2/ptds(call, to: Word, value: u32, count: u64) { call.fill_now(run(to, value, count)) }
    fn cudaMemsetAsync/ptsz | cuMemsetD8Async/ptsz(call, to: Word, value: u32, count: u64, stream: StreamId) {
        call.fill_in(stream, run(to, value as u8, count))
    }
    fn cuMemsetD16Async/ptsz(call, to: Word, value: u32, count: u64, stream: StreamId) {
        call.fill_in(stream, run(to, value as u16, count))
    }
    fn cuMemsetD32Async/ptsz(call, to: Word, value: u32, count: u64, stream: StreamId) {
        call.fill_in(stream, run(to, value, count))
    }

    fn cudaMemset2D/ptds | cuMemsetD2D8_v2/ptds(call, to: Word, pitch: u64, value: u32, width: u64, height: u64) {
        call.fill_now(rows(to, pitch, value as u8, width, height))
    }
    fn cuMemsetD2D16_v2/ptds(call, to: Word, pitch: u64, value: u32, width: u64, height: u64) {
        call.fill_now(rows(to, pitch, value as u16, width, height))
    }
    fn cuMemsetD2D32_v2/ptds(call, to: Word, pitch: u64, value: u32, width: u64, height: u64) {
        call.fill_now(rows(to, pitch, value, width, height))
    }
    fn cudaMemset2DAsync/ptsz | cuMemsetD2D8Async/ptsz(
        call, to: Word, pitch: u64, value: u32, width: u64, height: u64, stream: StreamId,
    ) {
        call.fill_in(stream, rows(to, pitch, value as u8, width, height))
    }
    fn cuMemsetD2D16Async/ptsz(call, to: Word, pitch: u64, value: u32, width: u64, height: u64, stream: StreamId) {
        call.fill_in(stream, rows(to, pitch, value as u16, width, height))
    }
    fn cuMemsetD2D32Async/ptsz(call, to: Word, pitch: u64, value: u32, width: u64, height: u64, stream: StreamId) {
        call.fill_in(stream, rows(to, pitch, value, width, height))
    }

    fn cudaMemset3D/ptds(call, to: PitchedPointer, value: u32, extent: Extent) {
        call.fill_now(volume(to, value as u8, extent))
    }
    fn cudaMemset3DAsync/ptsz(call, to: PitchedPointer, value: u32, extent: Extent, stream: StreamId) {
        call.fill_in(stream, volume(to, value as u8, extent))
    }
}
