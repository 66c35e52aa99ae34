//! Events.

use crate::driver::{Command, Event, EventId, Recorded, StreamId};
use crate::error::{Code, Result, require};
use crate::ffi::arguments::Out;
use crate::ffi::call::Call;

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
/// Asks a capture for a node of its own, in place of an edge.
const EXTERNAL: u32 = 1;

impl Call {
    fn give_event(&mut self, event: Out<EventId>, flags: u32) -> Result {
        let (context, is_timed) = (self.context()?, flags & DISABLE_TIMING == 0);
        require(flags < 8 && !(is_timed && flags & INTERPROCESS != 0))?;
        event.with(|| Ok(self.events.insert(Event { context, is_timed, recorded: Recorded::Never })))
    }

    /// Whether a record or a wait is to become a node.
    fn is_external(&self, stream: StreamId, flags: u32) -> Result<bool> {
        require(flags <= EXTERNAL)?;
        Code::IllegalState.unless(flags == 0 || self.live_frontier(stream)?.is_some()).map(|()| flags == EXTERNAL)
    }

    /// Waiting for an event breaks the capture that it is part of, and is unsafe during any other.
    fn before_waiting(&mut self, event: EventId) -> Result {
        match &self.events.get(event)?.recorded {
            Recorded::InCapture(frontier) => {
                let graph = frontier.graph;
                Err(self.break_capture_into(graph, Code::CapturedEvent))
            }
            _ => self.outside_capture(),
        }
    }

    fn record(&mut self, event: EventId, stream: StreamId, flags: u32) -> Result {
        let (stream, event) = (self.stream(stream)?, self.event(event)?);
        if self.is_external(stream, flags)? {
            return self.submit(stream, Command::RecordEvent(event));
        }
        self.record_event(event, stream)
    }
}

entry_points! {
    fn cudaEventCreate(call, event: Out<EventId>) { call.give_event(event, 0) }
    fn cudaEventCreateWithFlags | cuEventCreate(call, event: Out<EventId>, flags: u32) { call.give_event(event, flags) }
    fn cudaEventDestroy | cuEventDestroy | cuEventDestroy_v2(call, event: EventId) {
        call.event(event).and_then(|event| call.events.remove(event).map(drop))
    }
    fn cudaEventRecord/ptsz | cuEventRecord/ptsz(call, event: EventId, stream: StreamId) {
        call.record(event, stream, 0)
    }
    fn cudaEventRecordWithFlags/ptsz | cuEventRecordWithFlags/ptsz(call, event: EventId, stream: StreamId, flags: u32) {
        call.record(event, stream, flags)
    }
    fn cudaStreamWaitEvent/ptsz | cuStreamWaitEvent/ptsz(call, stream: StreamId, event: EventId, flags: u32) {
        let (stream, event) = (call.stream(stream)?, call.event(event)?);
        if call.is_external(stream, flags)? {
            return call.submit(stream, Command::AwaitEvent(event));
        }
        call.await_event(stream, event)
    }
    fn cudaEventQuery | cuEventQuery(call, event: EventId) {
        call.before_waiting(event).and_then(|()| call.query_event(event))
    }
    fn cudaEventSynchronize | cuEventSynchronize(call, event: EventId) {
        call.before_waiting(event).and_then(|()| call.synchronize_event(event))
    }
    fn cudaEventElapsedTime | cudaEventElapsedTime_v2 | cuEventElapsedTime | cuEventElapsedTime_v2(
        call, milliseconds: Out<f32>, start: EventId, end: EventId,
    ) {
        let (start, end) = (call.event(start)?, call.event(end)?);
        milliseconds.with(|| call.elapsed(start, end))
    }
}
