//! Streams, and the rules that order the legacy default stream with the others.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::{Command, ContextId, Host, Origin, State};
use crate::error::{Code, Result};
use crate::graph::Frontier;
use crate::handle::{Handle, Kind, Resource};
use crate::timeline::Ticket;

pub(crate) type StreamId = Handle<Stream>;

/// From the most urgent to the least.
pub(crate) const PRIORITIES: RangeInclusive<i32> = -5..=0;
/// A host that is between one and two such batches of tasks ahead of a stream waits, as it does for a real queue.
const BATCH: u64 = 2048;
/// With more tails than this, a context forgets the finished ones.
const TAILS_WORTH_PRUNING: usize = 64;

/// Tells host threads apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ThreadKey(pub usize);

/// A queue of work.
pub(crate) struct Stream {
    pub context: ContextId,
    pub number: u64,
    /// Whether it is ordered with the legacy default stream.
    pub is_blocking: bool,
    pub priority: i32,
    /// Hints that the program has set, by `CUlaunchAttributeID`.
    pub attributes: BTreeMap<u32, [u64; 4]>,
    /// Where it stands in a capture, if it is part of one.
    pub frontier: Option<Frontier>,
    tasks_in_batch: u64,
    end_of_last_batch: Option<Ticket>,
}

impl Resource for Stream {
    const KIND: Kind = Kind::Stream;
}

impl Stream {
    pub(crate) fn set_priority(&mut self, priority: i32) {
        self.priority = nearest_priority(priority);
    }
}

fn nearest_priority(wanted: i32) -> i32 {
    wanted.clamp(*PRIORITIES.start(), *PRIORITIES.end())
}

/// The last task of a stream.
pub(super) struct Tail {
    pub ticket: Ticket,
    is_blocking: bool,
}

impl State {
    pub(crate) fn create_stream(&mut self, context: ContextId, is_blocking: bool, priority: i32) -> StreamId {
        self.streams.insert(Stream {
            context,
            number: self.streams.created(),
            is_blocking,
            priority: nearest_priority(priority),
            attributes: BTreeMap::new(),
            frontier: None,
            tasks_in_batch: 0,
            end_of_last_batch: None,
        })
    }

    pub(crate) fn legacy_stream(&self, context: ContextId) -> Result<StreamId> {
        Ok(self.contexts.get(context)?.legacy_stream)
    }

    pub(crate) fn per_thread_stream(&mut self, context: ContextId, thread: ThreadKey) -> Result<StreamId> {
        if let Some(&stream) = self.contexts.get(context)?.per_thread_streams.get(&thread) {
            return Ok(stream);
        }
        let stream = self.create_stream(context, true, 0);
        self.contexts.get_mut(context)?.per_thread_streams.insert(thread, stream);
        Ok(stream)
    }

    /// Its queued work still runs.
    pub(crate) fn destroy_stream(&mut self, stream: StreamId) -> Result {
        self.abandon_capture_begun_in(stream);
        self.streams.remove(stream).map(drop)
    }

    pub(crate) fn origin(&self, stream: StreamId) -> Result<Origin> {
        let &Stream { context, number, priority, .. } = self.streams.get(stream)?;
        Ok(Origin {
            context,
            device: self.contexts.get(context)?.device,
            stream: number,
            priority,
            submitted: self.host_time,
        })
    }

    /// The tasks that the next one in a stream must wait for.
    fn predecessors(&mut self, id: StreamId) -> Result<SmallVec<[Ticket; 2]>> {
        let &Stream { context: context_id, is_blocking, .. } = self.streams.get(id)?;
        let legacy = self.legacy_stream(context_id)?;
        if id == legacy {
            self.refuse_if_capturing(Code::CaptureImplicit, |other| other.context == context_id && other.is_blocking)?;
        }
        let tails = &self.contexts.get(context_id)?.tails;
        Ok(if id == legacy {
            tails.values().filter(|tail| tail.is_blocking).map(|tail| tail.ticket.clone()).collect()
        } else {
            let streams = [Some(id), is_blocking.then_some(legacy)].into_iter().flatten();
            streams.filter_map(|stream| Some(tails.get(&stream)?.ticket.clone())).collect()
        })
    }

    fn set_tail(&mut self, id: StreamId, ticket: Ticket) -> Result {
        let &Stream { context, is_blocking, .. } = self.streams.get(id)?;
        let tails = &mut self.contexts.get_mut(context)?.tails;
        if tails.len() > TAILS_WORTH_PRUNING && !tails.contains_key(&id) {
            tails.retain(|_, tail| !tail.ticket.finished_by(self.host_time));
        }
        tails.insert(id, Tail { ticket, is_blocking });
        Ok(())
    }

    /// What a host that waits for a stream waits for. A capturing stream has nothing to wait for, and says so.
    fn outstanding(&mut self, stream: StreamId) -> Result<SmallVec<[Ticket; 2]>> {
        if self.streams.get(stream)?.frontier.is_some() {
            return Err(self.break_capture(stream, Code::CaptureUnsupported));
        }
        self.predecessors(stream)
    }
}

impl Host<'_> {
    /// Queues a command, or adds it to the graph that the stream is capturing.
    pub(crate) fn submit(&mut self, stream: StreamId, command: Command) -> Result {
        if self.streams.get(stream)?.frontier.is_some() {
            return self.capture(stream, command);
        }
        self.enqueue(stream, |state, origin, predecessors| state.add_command(origin, &command, predecessors)).map(drop)
    }

    /// Has `add` put tasks behind a stream's work, and makes the one that it returns the stream's last.
    pub(crate) fn enqueue(
        &mut self,
        id: StreamId,
        add: impl FnOnce(&mut State, Origin, &[Ticket]) -> Result<Ticket>,
    ) -> Result<Ticket> {
        let (origin, predecessors) = (self.origin(id)?, self.predecessors(id)?);
        let before = self.timeline.submissions();
        let ticket = add(self, origin, &predecessors)?;
        self.set_tail(id, ticket.clone())?;
        self.hold_back(id, self.timeline.submissions() - before, &ticket)?;
        Ok(ticket)
    }

    /// Keeps the host from running ever further ahead of a stream.
    fn hold_back(&mut self, id: StreamId, new_tasks: u64, last: &Ticket) -> Result {
        let stream = self.streams.get_mut(id)?;
        stream.tasks_in_batch += new_tasks;
        if stream.tasks_in_batch >= BATCH {
            stream.tasks_in_batch = 0;
            if let Some(earlier) = stream.end_of_last_batch.replace(last.clone()) {
                self.wait(&earlier);
            }
        }
        Ok(())
    }

    pub(crate) fn synchronize_stream(&mut self, stream: StreamId) -> Result {
        let context = self.streams.get(stream)?.context;
        for ticket in &self.outstanding(stream)? {
            self.wait(ticket);
        }
        self.trim_pools();
        self.status_of(context)
    }

    pub(crate) fn query_stream(&mut self, stream: StreamId) -> Result {
        let context = self.streams.get(stream)?.context;
        let tickets = self.outstanding(stream)?;
        let is_idle = self.poll(&tickets);
        self.status_of(context)?;
        Code::NotReady.unless(is_idle)
    }
}
