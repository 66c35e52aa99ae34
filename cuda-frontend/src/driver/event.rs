//! Events: marks in a stream that the host and other streams can wait for, and that remember their time.

use super::{Command, ContextId, Host, StreamId};
use crate::error::{Code, Result};
use crate::graph::Frontier;
use crate::handle::{Handle, Kind, Resource};
use crate::timeline::Ticket;

pub(crate) type EventId = Handle<Event>;

pub(crate) struct Event {
    pub context: ContextId,
    pub is_timed: bool,
    pub recorded: Recorded,
}

/// An event's latest record.
#[derive(Clone)]
pub(crate) enum Recorded {
    Never,
    InStream(Ticket),
    InCapture(Frontier),
    InEndedCapture,
}

impl Resource for Event {
    const KIND: Kind = Kind::Event;
}

impl Event {
    /// The task that it stands for, if it has been recorded.
    pub(super) fn ticket(&self) -> Result<Option<&Ticket>> {
        match &self.recorded {
            Recorded::Never => Ok(None),
            Recorded::InStream(ticket) => Ok(Some(ticket)),
            Recorded::InCapture(_) => Err(Code::CapturedEvent.into()),
            Recorded::InEndedCapture => Err(Code::InvalidValue.into()),
        }
    }
}

impl Host<'_> {
    pub(crate) fn record_event(&mut self, event: EventId, stream: StreamId) -> Result {
        Code::InvalidHandle.unless(self.events.get(event)?.context == self.streams.get(stream)?.context)?;
        match self.live_frontier(stream)?.cloned() {
            Some(frontier) => self.events.get_mut(event).map(|event| event.recorded = Recorded::InCapture(frontier)),
            None => self.submit(stream, Command::RecordEvent(event)),
        }
    }

    /// Holds a stream back until the event's latest record, as of now, has been reached.
    pub(crate) fn await_event(&mut self, stream: StreamId, event: EventId) -> Result {
        let is_capturing = self.live_frontier(stream)?.is_some();
        match self.events.get(event)?.recorded.clone() {
            Recorded::Never => Ok(()),
            Recorded::InEndedCapture => Err(Code::InvalidValue.into()),
            Recorded::InCapture(frontier) => self.join_capture(stream, frontier),
            Recorded::InStream(_) if is_capturing => Err(self.break_capture(stream, Code::CaptureIsolation)),
            Recorded::InStream(_) => self.submit(stream, Command::AwaitEvent(event)),
        }
    }

    pub(crate) fn synchronize_event(&mut self, event: EventId) -> Result {
        let event = self.events.get(event)?;
        let (context, ticket) = (event.context, event.ticket()?.cloned());
        if let Some(ticket) = ticket {
            self.wait(&ticket);
        }
        self.trim_pools();
        self.status_of(context)
    }

    pub(crate) fn query_event(&mut self, event: EventId) -> Result {
        let event = self.events.get(event)?;
        let (context, ticket) = (event.context, event.ticket()?.cloned());
        let is_reached = self.poll(ticket.as_slice());
        self.status_of(context)?;
        Code::NotReady.unless(is_reached)
    }

    /// The simulated milliseconds between two events.
    pub(crate) fn elapsed(&mut self, start: EventId, end: EventId) -> Result<f32> {
        let ticket_of = |event| {
            let event = self.events.get(event)?;
            event.ticket()?.filter(|_| event.is_timed).cloned().ok_or_else(|| Code::InvalidHandle.into())
        };
        let tickets: [Result<Ticket>; 2] = [ticket_of(start), ticket_of(end)];
        let tickets = tickets.into_iter().collect::<Result<Vec<_>>>()?;
        let are_reached = self.poll(&tickets);
        match (tickets[0].finished(), tickets[1].finished()) {
            (Some(start), Some(end)) if are_reached => Ok(end.milliseconds_since(start) as f32),
            _ => Err(Code::NotReady.into()),
        }
    }
}
