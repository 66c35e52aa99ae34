//! Streams, and host functions in them.

use std::sync::Arc;

use super::launch_attributes::PRIORITY;
use crate::driver::{Command, ContextId, HostFunction, Stream, StreamId};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{In, Out};
use crate::ffi::call::Call;
use crate::ffi::status::Status;

/// A `cudaHostFn_t`.
pub(super) type HostFn = Option<extern "C" fn(usize)>;
/// A `cudaStreamCallback_t`.
type Callback = Option<extern "C" fn(StreamId, Status, usize)>;

const NON_BLOCKING: u32 = 1;

/// A function that is called with `data`, unless its context has failed.
pub(super) fn host_function(function: HostFn, data: usize) -> Result<HostFunction> {
    let function = function.ok_or(Code::InvalidValue)?;
    let call = Arc::new(move |status: Result| status.into_iter().for_each(|()| function(data)));
    Ok(HostFunction { call, declaration: [function as usize, data] })
}

impl Call {
    fn give_stream(&mut self, stream: Out<StreamId>, flags: u32, priority: i32) -> Result {
        let context = self.context()?;
        require(flags <= NON_BLOCKING)?;
        stream.with(|| Ok(self.create_stream(context, flags != NON_BLOCKING, priority)))
    }

    fn stream_settings(&mut self, stream: StreamId) -> Result<&mut Stream> {
        let stream = self.stream(stream)?;
        self.streams.get_mut(stream)
    }
}

entry_points! {
    fn cudaStreamCreate(call, stream: Out<StreamId>) { call.give_stream(stream, 0, 0) }
    fn cudaStreamCreateWithFlags | cuStreamCreate(call, stream: Out<StreamId>, flags: u32) {
        call.give_stream(stream, flags, 0)
    }
    fn cudaStreamCreateWithPriority | cuStreamCreateWithPriority(
        call, stream: Out<StreamId>, flags: u32, priority: i32,
    ) {
        call.give_stream(stream, flags, priority)
    }
    fn cudaStreamDestroy | cuStreamDestroy | cuStreamDestroy_v2(call, stream: StreamId) {
        call.stream(stream).and_then(|_| call.destroy_stream(stream))
    }
    fn cudaStreamSynchronize/ptsz | cuStreamSynchronize/ptsz(call, stream: StreamId) {
        call.stream_outside_capture(stream).and_then(|stream| call.synchronize_stream(stream))
    }
    fn cudaStreamQuery/ptsz | cuStreamQuery/ptsz(call, stream: StreamId) {
        call.stream_outside_capture(stream).and_then(|stream| call.query_stream(stream))
    }

    fn cudaLaunchHostFunc/ptsz | cuLaunchHostFunc/ptsz(call, stream: StreamId, function: HostFn, data: usize) {
        let stream = call.stream(stream)?;
        call.submit(stream, Command::Host(host_function(function, data)?))
    }
    fn cudaStreamAddCallback/ptsz | cuStreamAddCallback/ptsz(
        call, handle: StreamId, callback: Callback, data: usize, flags: u32,
    ) {
        let (stream, face) = (call.stream(handle)?, call.face);
        let callback = callback.filter(|_| flags == 0).ok_or(Code::InvalidValue)?;
        if call.live_frontier(stream)?.is_some() {
            return Err(call.break_capture(stream, Code::CaptureUnsupported));
        }
        let function = Arc::new(move |status| callback(handle, Status::new(face, &status), data));
        call.submit(stream, Command::Host(HostFunction { call: function, declaration: [callback as usize, data] }))
    }

    fn cudaStreamGetFlags/ptsz | cuStreamGetFlags/ptsz(call, stream: StreamId, flags: Out<u32>) {
        flags.set(if call.stream_settings(stream)?.is_blocking { 0 } else { NON_BLOCKING })
    }
    fn cudaStreamGetPriority/ptsz | cuStreamGetPriority/ptsz(call, stream: StreamId, priority: Out<i32>) {
        priority.set(call.stream_settings(stream)?.priority)
    }
    fn cudaStreamGetId/ptsz | cuStreamGetId/ptsz(call, stream: StreamId, id: Out<u64>) {
        id.set(call.stream_settings(stream)?.number)
    }
    fn cudaStreamGetDevice/ptsz | cuStreamGetDevice/ptsz(call, stream: StreamId, device: Out<i32>) {
        let stream = call.stream(stream)?;
        device.set(call.origin(stream)?.device as i32)
    }
    fn cuStreamGetCtx/ptsz(call, stream: StreamId, context: Out<ContextId>) {
        context.set(call.stream_settings(stream)?.context)
    }
    fn cuStreamGetCtx_v2/ptsz(call, stream: StreamId, context: Out<ContextId>, green_context: Out<u64>) {
        green_context.offer(0);
        context.set(call.stream_settings(stream)?.context)
    }

    fn cudaStreamSetAttribute/ptsz | cuStreamSetAttribute/ptsz(call, stream: StreamId, id: u32, value: In<[u64; 4]>) {
        // No attribute of a stream reaches further into its union than this.
        let [first, second, third, fourth] = value.get()?;
        let stream = call.stream_settings(stream)?;
        if id == PRIORITY {
            stream.set_priority(first as i32);
        } else {
            stream.attributes.insert(id, [first, second, third, fourth]);
        }
        Ok(())
    }
    fn cudaStreamGetAttribute/ptsz | cuStreamGetAttribute/ptsz(call, stream: StreamId, id: u32, value: Out<[u64; 4]>) {
        let stream = call.stream_settings(stream)?;
        let priority = [stream.priority.cast_unsigned().into(), 0, 0, 0];
        value.set(if id == PRIORITY { priority } else { stream.attributes.get(&id).copied().unwrap_or_default() })
    }
    fn cudaStreamCopyAttributes/ptsz | cuStreamCopyAttributes/ptsz(call, to: StreamId, from: StreamId) {
        let attributes = call.stream_settings(from)?.attributes.clone();
        call.stream_settings(to).map(|stream| stream.attributes = attributes)
    }
}
