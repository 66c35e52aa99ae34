//! Copies.

use super::copy_shapes::{CopyKind, DriverCopy, DriverCopy2D, RuntimeCopy, RuntimePeerCopy};
use crate::driver::{ContextId, StreamId};
use crate::error::Result;
use crate::ffi::arguments::{Array, In, Word};
use crate::ffi::call::Call;
use crate::memory::{Blocking, CopyRequest, Place, Pointer};

fn device(address: Word) -> Place {
    Place::Device(address.bits())
}

fn rows(to: (Pointer, u64), from: (Pointer, u64), [width, rows]: [u64; 2], kind: CopyKind) -> Result<CopyRequest> {
    let places = kind.places(to.0, from.0)?;
    Ok(CopyRequest { to: places.0.pitched(to.1), from: places.1.pitched(from.1), extent: [width, rows, 1] })
}

impl Call {
    /// Copies as the calls without a stream do.
    pub(crate) fn copy_now(&mut self, request: CopyRequest) -> Result {
        let stream = self.default_stream()?;
        self.copy(stream, request, Blocking::Synchronous)
    }

    /// Copies as the calls with `Async` in their names do.
    pub(crate) fn copy_in(&mut self, stream: StreamId, request: CopyRequest) -> Result {
        let stream = self.stream(stream)?;
        self.copy(stream, request, Blocking::Asynchronous)
    }

    fn copy_batch(
        &mut self,
        to: Array<Pointer>,
        from: Array<Pointer>,
        sizes: Array<u64>,
        count: usize,
        stream: StreamId,
    ) -> Result {
        (0..count).try_for_each(|index| {
            let (to, from) = (Place::Any(to.element(index).get()?), Place::Any(from.element(index).get()?));
            self.copy_in(stream, CopyRequest::linear(to, from, sizes.element(index).get()?))
        })
    }
}

entry_points! {
    fn cudaMemcpy/ptds(call, to: Pointer, from: Pointer, bytes: u64, kind: CopyKind) {
        call.copy_now(kind.linear(to, from, bytes)?)
    }
    fn cudaMemcpyAsync/ptsz(call, to: Pointer, from: Pointer, bytes: u64, kind: CopyKind, stream: StreamId) {
        call.copy_in(stream, kind.linear(to, from, bytes)?)
    }
    fn cudaMemcpyPeer(call, to: Word, to_device: i32, from: Word, from_device: i32, bytes: u64) {
        call.ordinal(to_device).and(call.ordinal(from_device))?;
        call.copy_now(CopyRequest::linear(device(to), device(from), bytes))
    }
    fn cudaMemcpyPeerAsync(call, to: Word, to_device: i32, from: Word, from_device: i32, bytes: u64, stream: StreamId) {
        call.ordinal(to_device).and(call.ordinal(from_device))?;
        call.copy_in(stream, CopyRequest::linear(device(to), device(from), bytes))
    }
    fn cudaMemcpyToSymbol/ptds(call, symbol: Word, from: Pointer, bytes: u64, offset: u64, kind: CopyKind) {
        let request = call.copy_to_symbol(symbol.bits(), from, bytes, offset, kind)?;
        call.copy_now(request)
    }
    fn cudaMemcpyToSymbolAsync/ptsz(
        call, symbol: Word, from: Pointer, bytes: u64, offset: u64, kind: CopyKind, stream: StreamId,
    ) {
        let request = call.copy_to_symbol(symbol.bits(), from, bytes, offset, kind)?;
        call.copy_in(stream, request)
    }
    fn cudaMemcpyFromSymbol/ptds(call, to: Pointer, symbol: Word, bytes: u64, offset: u64, kind: CopyKind) {
        let request = call.copy_from_symbol(to, symbol.bits(), bytes, offset, kind)?;
        call.copy_now(request)
    }
    fn cudaMemcpyFromSymbolAsync/ptsz(
        call, to: Pointer, symbol: Word, bytes: u64, offset: u64, kind: CopyKind, stream: StreamId,
    ) {
        let request = call.copy_from_symbol(to, symbol.bits(), bytes, offset, kind)?;
        call.copy_in(stream, request)
    }
    fn cudaMemcpy2D/ptds(
        call, to: Pointer, to_pitch: u64, from: Pointer, from_pitch: u64, width: u64, height: u64, kind: CopyKind,
    ) {
        call.copy_now(rows((to, to_pitch), (from, from_pitch), [width, height], kind)?)
    }
    fn cudaMemcpy2DAsync/ptsz(
        call, to: Pointer, to_pitch: u64, from: Pointer, from_pitch: u64, width: u64, height: u64, kind: CopyKind,
        stream: StreamId,
    ) {
        call.copy_in(stream, rows((to, to_pitch), (from, from_pitch), [width, height], kind)?)
    }
    fn cudaMemcpy3D/ptds(call, copy: In<RuntimeCopy>) {
        copy.get()?.request(call).and_then(|request| call.copy_now(request))
    }
    fn cudaMemcpy3DAsync/ptsz(call, copy: In<RuntimeCopy>, stream: StreamId) {
        copy.get()?.request(call).and_then(|request| call.copy_in(stream, request))
    }
    fn cudaMemcpy3DPeer/ptds(call, copy: In<RuntimePeerCopy>) {
        copy.get()?.request(call).and_then(|request| call.copy_now(request))
    }
    fn cudaMemcpy3DPeerAsync/ptsz(call, copy: In<RuntimePeerCopy>, stream: StreamId) {
        copy.get()?.request(call).and_then(|request| call.copy_in(stream, request))
    }

    fn cudaMemcpyBatchAsync/ptsz(
        call, to: Array<Pointer>, from: Array<Pointer>, sizes: Array<u64>, count: usize, _attributes: Word,
        _indices: Word, _attribute_count: usize, stream: StreamId, old_stream: StreamId,
    ) {
        // Before CUDA 13 the index of a failed copy came before the stream.
        let stream = if crate::ffi::version::runtime_version() >= 13000 { stream } else { old_stream };
        call.copy_batch(to, from, sizes, count, stream)
    }
    fn cuMemcpyBatchAsync/ptsz(
        call, to: Array<Pointer>, from: Array<Pointer>, sizes: Array<u64>, count: usize, _attributes: Word,
        _indices: Word, _attribute_count: usize, _failed: Word, stream: StreamId,
    ) {
        call.copy_batch(to, from, sizes, count, stream)
    }
    fn cuMemcpyBatchAsync_v2/ptsz(
        call, to: Array<Pointer>, from: Array<Pointer>, sizes: Array<u64>, count: usize, _attributes: Word,
        _indices: Word, _attribute_count: usize, stream: StreamId,
    ) {
        call.copy_batch(to, from, sizes, count, stream)
    }

    fn cuMemcpy/ptds(call, to: Pointer, from: Pointer, bytes: u64) {
        call.copy_now(CopyRequest::linear(Place::Any(to), Place::Any(from), bytes))
    }
    fn cuMemcpyAsync/ptsz(call, to: Pointer, from: Pointer, bytes: u64, stream: StreamId) {
        call.copy_in(stream, CopyRequest::linear(Place::Any(to), Place::Any(from), bytes))
    }
    fn cuMemcpyHtoD_v2/ptds(call, to: Word, from: Pointer, bytes: u64) {
        call.copy_now(CopyRequest::linear(device(to), Place::Host(from), bytes))
    }
    fn cuMemcpyHtoDAsync_v2/ptsz(call, to: Word, from: Pointer, bytes: u64, stream: StreamId) {
        call.copy_in(stream, CopyRequest::linear(device(to), Place::Host(from), bytes))
    }
    fn cuMemcpyDtoH_v2/ptds(call, to: Pointer, from: Word, bytes: u64) {
        call.copy_now(CopyRequest::linear(Place::Host(to), device(from), bytes))
    }
    fn cuMemcpyDtoHAsync_v2/ptsz(call, to: Pointer, from: Word, bytes: u64, stream: StreamId) {
        call.copy_in(stream, CopyRequest::linear(Place::Host(to), device(from), bytes))
    }
    fn cuMemcpyDtoD_v2/ptds(call, to: Word, from: Word, bytes: u64) {
        call.copy_now(CopyRequest::linear(device(to), device(from), bytes))
    }
    fn cuMemcpyDtoDAsync_v2/ptsz(call, to: Word, from: Word, bytes: u64, stream: StreamId) {
        call.copy_in(stream, CopyRequest::linear(device(to), device(from), bytes))
    }
    fn cuMemcpyPeer/ptds(call, to: Word, _to_context: ContextId, from: Word, _from_context: ContextId, bytes: u64) {
        call.copy_now(CopyRequest::linear(device(to), device(from), bytes))
    }
    fn cuMemcpyPeerAsync/ptsz(
        call, to: Word, _to_context: ContextId, from: Word, _from_context: ContextId, bytes: u64, stream: StreamId,
    ) {
        call.copy_in(stream, CopyRequest::linear(device(to), device(from), bytes))
    }
    fn cuMemcpy2D_v2/ptds | cuMemcpy2DUnaligned_v2/ptds(call, copy: In<DriverCopy2D>) {
        copy.get()?.request(call).and_then(|request| call.copy_now(request))
    }
    fn cuMemcpy2DAsync_v2/ptsz(call, copy: In<DriverCopy2D>, stream: StreamId) {
        copy.get()?.request(call).and_then(|request| call.copy_in(stream, request))
    }
    fn cuMemcpy3D_v2/ptds | cuMemcpy3DPeer/ptds(call, copy: In<DriverCopy>) {
        copy.get()?.request(call).and_then(|request| call.copy_now(request))
    }
    fn cuMemcpy3DAsync_v2/ptsz | cuMemcpy3DPeerAsync/ptsz(call, copy: In<DriverCopy>, stream: StreamId) {
        copy.get()?.request(call).and_then(|request| call.copy_in(stream, request))
    }
}
