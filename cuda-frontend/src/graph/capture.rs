//! Stream capture: commands become nodes instead of running, and events become edges.

use super::{GraphId, NodeId};
use crate::driver::{Command, ContextId, Recorded, State, Stream, StreamId, ThreadKey};
use crate::error::{Code, Error, Result, require};

/// Where a stream, or an event recorded in it, stands in a capture.
#[derive(Clone)]
pub(crate) struct Frontier {
    pub graph: GraphId,
    /// What the next node depends on.
    pub nodes: Vec<NodeId>,
}

/// Which threads' unsafe calls break a capture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CaptureMode {
    Global,
    ThreadLocal,
    Relaxed,
}

/// A capture under way.
pub(super) struct Capture {
    origin: StreamId,
    thread: ThreadKey,
    mode: CaptureMode,
    /// Whether the graph was the program's already, and so outlives a failure.
    is_borrowed: bool,
    /// Its first node: those before it were in the graph already.
    first_node: NodeId,
    is_broken: bool,
}

impl State {
    /// Starts to capture into a new graph, or behind some nodes of the program's own.
    pub(crate) fn begin_capture(
        &mut self,
        origin: StreamId,
        thread: ThreadKey,
        mode: CaptureMode,
        into: Option<Frontier>,
    ) -> Result {
        let stream = self.streams.get(origin)?;
        Code::CaptureUnsupported.unless(origin != self.legacy_stream(stream.context)?)?;
        Code::IllegalState.unless(stream.frontier.is_none())?;
        let is_borrowed = into.is_some();
        let frontier = into.unwrap_or_else(|| Frontier { graph: self.graphs.create(), nodes: Vec::new() });
        require(self.graphs.graphs.contains(frontier.graph) && !self.graphs.captures.contains_key(&frontier.graph))?;
        let first_node = self.graphs.nodes.next_handle();
        let capture = Capture { origin, thread, mode, is_borrowed, first_node, is_broken: false };
        self.graphs.captures.insert(frontier.graph, capture);
        self.streams.get_mut(origin)?.frontier = Some(frontier);
        Ok(())
    }

    pub(crate) fn end_capture(&mut self, stream: StreamId, thread: ThreadKey) -> Result<GraphId> {
        let Frontier { graph, nodes } = self.streams.get(stream)?.frontier.clone().ok_or(Code::IllegalState)?;
        let capture = self.graphs.captures.get(&graph).ok_or(Code::IllegalState)?;
        if capture.origin != stream {
            return Err(self.break_capture(stream, Code::CaptureUnmatched));
        }
        Code::CaptureWrongThread.unless(capture.mode == CaptureMode::Relaxed || capture.thread == thread)?;
        let outcome = match capture.is_broken {
            true => Err(Code::CaptureInvalidated.into()),
            false => Code::CaptureUnjoined.unless(self.is_joined(graph, capture.first_node, &nodes)?),
        };
        self.close_capture(graph, outcome.is_ok());
        outcome.map(|()| graph)
    }

    /// Whether every other stream's work in a capture comes before the origin's `frontier`.
    fn is_joined(&self, graph: GraphId, first_node: NodeId, frontier: &[NodeId]) -> Result<bool> {
        let (mut reached, mut to_visit) = (std::collections::BTreeSet::new(), frontier.to_vec());
        while let Some(node) = to_visit.pop() {
            if reached.insert(node) {
                to_visit.extend(&self.graphs.nodes.get(node)?.dependencies);
            }
        }
        let is_loose = |frontier: &Frontier| {
            frontier.graph == graph && frontier.nodes.iter().any(|node| *node >= first_node && !reached.contains(node))
        };
        Ok(self.streams.select(|stream| stream.frontier.as_ref().is_some_and(is_loose)).is_empty())
    }

    fn close_capture(&mut self, graph: GraphId, succeeded: bool) {
        for stream in self.streams.values_mut() {
            stream.frontier.take_if(|frontier| frontier.graph == graph);
        }
        for event in self.events.values_mut() {
            if matches!(&event.recorded, Recorded::InCapture(frontier) if frontier.graph == graph) {
                event.recorded = Recorded::InEndedCapture;
            }
        }
        if self.graphs.captures.remove(&graph).is_some_and(|capture| !succeeded && !capture.is_borrowed) {
            // The graph is the capture's own, so it exists.
            let _ = self.graphs.destroy(graph);
        }
    }

    pub(crate) fn abandon_capture_begun_in(&mut self, stream: StreamId) {
        if let Some((&graph, _)) = self.graphs.captures.iter().find(|(_, capture)| capture.origin == stream) {
            self.close_capture(graph, false);
        }
    }

    pub(crate) fn abandon_captures_of(&mut self, context: ContextId) {
        for stream in self.streams.select(|stream| stream.context == context && stream.frontier.is_some()) {
            self.abandon_capture_begun_in(stream);
        }
    }

    /// A stream's frontier if it is capturing; an error if that capture is broken.
    pub(crate) fn live_frontier(&self, stream: StreamId) -> Result<Option<&Frontier>> {
        let Some(frontier) = &self.streams.get(stream)?.frontier else { return Ok(None) };
        let is_live = self.graphs.captures.get(&frontier.graph).is_some_and(|capture| !capture.is_broken);
        Code::CaptureInvalidated.unless(is_live).map(|()| Some(frontier))
    }

    /// Adds a command to the graph that a stream is capturing.
    pub(crate) fn capture(&mut self, stream: StreamId, command: Command) -> Result {
        let Frontier { graph, nodes } = self.live_frontier(stream)?.cloned().ok_or(Code::IllegalState)?;
        let node = self.graphs.add_node(graph, nodes, command)?;
        self.streams.get_mut(stream)?.frontier = Some(Frontier { graph, nodes: vec![node] });
        Ok(())
    }

    /// Makes a stream's next node depend on those of `joined`, and the stream part of that capture.
    pub(crate) fn join_capture(&mut self, stream: StreamId, joined: Frontier) -> Result {
        Code::CaptureImplicit.unless(stream != self.legacy_stream(self.streams.get(stream)?.context)?)?;
        let empty = Frontier { graph: joined.graph, nodes: Vec::new() };
        let frontier = self.streams.get_mut(stream)?.frontier.get_or_insert(empty);
        if frontier.graph != joined.graph {
            return Err(self.break_capture(stream, Code::CaptureMerge));
        }
        for node in joined.nodes {
            if !frontier.nodes.contains(&node) {
                frontier.nodes.push(node);
            }
        }
        Ok(())
    }

    /// Breaks the capture that a stream is part of, and gives the error of the call that did so.
    pub(crate) fn break_capture(&mut self, stream: StreamId, code: Code) -> Error {
        let graph = self.streams.get(stream).ok().and_then(|stream| Some(stream.frontier.as_ref()?.graph));
        self.break_capture_into(graph.unwrap_or_default(), code)
    }

    pub(crate) fn break_capture_into(&mut self, graph: GraphId, code: Code) -> Error {
        if let Some(capture) = self.graphs.captures.get_mut(&graph) {
            capture.is_broken = true;
        }
        code.into()
    }

    /// Whether using a stream would order it with one that is capturing.
    pub(crate) fn implies_capture(&self, id: StreamId) -> Result<bool> {
        let context = self.streams.get(id)?.context;
        let is_ordered = |stream: &Stream| stream.context == context && stream.is_blocking && stream.frontier.is_some();
        Ok(!self.graphs.captures.is_empty()
            && id == self.legacy_stream(context)?
            && !self.streams.select(is_ordered).is_empty())
    }

    /// Refuses a call that would wait for streams, if any that it `affects` is capturing.
    pub(crate) fn refuse_if_capturing(&mut self, code: Code, affects: impl Fn(&Stream) -> bool) -> Result {
        if self.graphs.captures.is_empty() {
            return Ok(());
        }
        let capturing = self.streams.select(|stream| stream.frontier.is_some() && affects(stream));
        capturing.into_iter().map(|stream| self.break_capture(stream, code)).last().map_or(Ok(()), Err)
    }

    /// Refuses a call that a graph could not repeat, such as `cudaMalloc`, if a capture's mode forbids it.
    pub(crate) fn refuse_unsafe_call(&mut self, thread: ThreadKey, thread_mode: CaptureMode) -> Result {
        let mut outcome = Ok(());
        for capture in self.graphs.captures.values_mut() {
            let is_forbidden = match (thread_mode, capture.mode) {
                (CaptureMode::Relaxed, _) | (_, CaptureMode::Relaxed) => false,
                (CaptureMode::Global, CaptureMode::Global) => true,
                _ => capture.thread == thread,
            };
            if is_forbidden {
                capture.is_broken = true;
                outcome = Err(Code::CaptureUnsupported.into());
            }
        }
        outcome
    }
}
