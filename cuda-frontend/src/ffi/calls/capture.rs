//! Stream capture.

use super::graphs::{NO_EDGE_DATA, has_edge_data};
use crate::driver::StreamId;
use crate::error::{Code, Result, require};
use crate::ffi::arguments::{Array, Out, Word};
use crate::ffi::call::Call;
use crate::ffi::entry::conclude;
use crate::ffi::status::{Face, Status};
use crate::ffi::thread::{thread_key, with_thread};
use crate::ffi::version::runtime_version;
use crate::graph::{CaptureMode, Frontier, GraphId, NodeId};

/// In the order of `cudaStreamCaptureMode`.
const MODES: [CaptureMode; 3] = [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

/// Where the parts of `cudaStreamGetCaptureInfo`'s answer go. Older versions ask for fewer.
#[derive(Default)]
struct Questions {
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<GraphId>,
    nodes: Out<*const NodeId>,
    edges: Out<*const u64>,
    count: Out<usize>,
}

fn mode_of(number: u32) -> Result<CaptureMode> {
    MODES.get(number as usize).copied().ok_or_else(|| Code::InvalidValue.into())
}

fn exchange_mode(mode: Out<u32>) -> Result {
    let new = mode_of(mode.get()?)?;
    mode.set(with_thread(|thread| std::mem::replace(&mut thread.capture_mode, new)) as u32)
}

impl Call {
    fn begin(&mut self, stream: StreamId, mode: CaptureMode, into: Option<Frontier>) -> Result {
        let stream = self.stream(stream)?;
        self.begin_capture(stream, thread_key(), mode, into)
    }

    fn describe_capture(&mut self, stream: StreamId, questions: &Questions) -> Result {
        const NONE: u32 = 0;
        const ACTIVE: u32 = 1;
        const INVALIDATED: u32 = 2;
        let stream = self.stream(stream)?;
        Code::CaptureImplicit.unless(!self.implies_capture(stream)?)?;
        let frontier = match self.live_frontier(stream) {
            Ok(Some(frontier)) => frontier,
            Ok(None) => return questions.status.set(NONE),
            Err(_) => return questions.status.set(INVALIDATED),
        };
        questions.id.offer(frontier.graph.bits());
        questions.graph.offer(frontier.graph);
        questions.nodes.offer(frontier.nodes.as_ptr());
        require(questions.edges.is_null() || frontier.nodes.len() <= NO_EDGE_DATA.len())?;
        questions.edges.offer(NO_EDGE_DATA.as_ptr());
        questions.count.offer(frontier.nodes.len());
        questions.status.set(ACTIVE)
    }

    fn update_frontier(&mut self, stream: StreamId, nodes: Vec<NodeId>, flags: u32) -> Result {
        const REPLACE: u32 = 1;
        let stream = self.stream(stream)?;
        let graph = self.live_frontier(stream)?.ok_or(Code::IllegalState)?.graph;
        require(
            flags <= REPLACE
                && nodes.iter().all(|&node| self.graphs.nodes.get(node).is_ok_and(|node| node.graph == graph)),
        )?;
        if flags == REPLACE {
            self.streams.get_mut(stream)?.frontier = None;
        }
        self.join_capture(stream, Frontier { graph, nodes })
    }
}

direct_entry_points! {
    fn cudaThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Status { conclude(Face::Runtime, exchange_mode(mode)) }
    fn cuThreadExchangeStreamCaptureMode(mode: Out<u32>) -> Status { conclude(Face::Driver, exchange_mode(mode)) }
}

entry_points! {
    fn cudaStreamBeginCapture/ptsz | cuStreamBeginCapture_v2/ptsz(call, stream: StreamId, mode: u32) {
        let has_mode = call.face == Face::Driver || runtime_version() >= 10010;
        call.begin(stream, if has_mode { mode_of(mode)? } else { CaptureMode::Global }, None)
    }
    fn cuStreamBeginCapture/ptsz(call, stream: StreamId) { call.begin(stream, CaptureMode::Global, None) }
    fn cudaStreamBeginCaptureToGraph/ptsz | cuStreamBeginCaptureToGraph/ptsz(
        call, stream: StreamId, graph: GraphId, nodes: Array<NodeId>, _edges: Word, count: usize, mode: u32,
    ) {
        call.begin(stream, mode_of(mode)?, Some(Frontier { graph, nodes: nodes.read(count)? }))
    }
    fn cudaStreamEndCapture/ptsz | cuStreamEndCapture/ptsz(call, stream: StreamId, graph: Out<GraphId>) {
        let stream = call.stream(stream)?;
        let captured = call.end_capture(stream, thread_key());
        graph.offer(captured.clone().unwrap_or_default());
        captured.map(drop)
    }

    fn cudaStreamIsCapturing/ptsz | cuStreamIsCapturing/ptsz(call, stream: StreamId, status: Out<u32>) {
        call.describe_capture(stream, &Questions { status, ..Questions::default() })
    }
    fn cuStreamGetCaptureInfo/ptsz(call, stream: StreamId, status: Out<u32>, id: Out<u64>) {
        call.describe_capture(stream, &Questions { status, id, ..Questions::default() })
    }
    fn cudaStreamGetCaptureInfo_v2/ptsz | cuStreamGetCaptureInfo_v2/ptsz(
        call, stream: StreamId, status: Out<u32>, id: Out<u64>, graph: Out<GraphId>, nodes: Out<*const NodeId>,
        count: Out<usize>,
    ) {
        call.describe_capture(stream, &Questions { status, id, graph, nodes, count, ..Questions::default() })
    }
    fn cudaStreamGetCaptureInfo_v3/ptsz | cuStreamGetCaptureInfo_v3/ptsz(
        call, stream: StreamId, status: Out<u32>, id: Out<u64>, graph: Out<GraphId>, nodes: Out<*const NodeId>,
        edges: Out<*const u64>, count: Out<usize>,
    ) {
        call.describe_capture(stream, &Questions { status, id, graph, nodes, edges, count })
    }
    fn cudaStreamGetCaptureInfo/ptsz(
        call, stream: StreamId, status: Out<u32>, id: Out<u64>, graph: Word, nodes: Word, edges: Word, count: Word,
    ) {
        let mut questions = Questions { status, id, ..Questions::default() };
        if has_edge_data() {
            questions = Questions {
                graph: graph.output(),
                nodes: nodes.output(),
                edges: edges.output(),
                count: count.output(),
                ..questions
            };
        }
        call.describe_capture(stream, &questions)
    }

    fn cuStreamUpdateCaptureDependencies/ptsz(call, stream: StreamId, nodes: Array<NodeId>, count: usize, flags: u32) {
        call.update_frontier(stream, nodes.read(count)?, flags)
    }
    fn cudaStreamUpdateCaptureDependencies_v2/ptsz | cuStreamUpdateCaptureDependencies_v2/ptsz(
        call, stream: StreamId, nodes: Array<NodeId>, _edges: Word, count: usize, flags: u32,
    ) {
        call.update_frontier(stream, nodes.read(count)?, flags)
    }
    fn cudaStreamUpdateCaptureDependencies/ptsz(
        call, stream: StreamId, nodes: Array<NodeId>, third: usize, fourth: usize, fifth: u32,
    ) {
        let (count, flags) = if has_edge_data() { (fourth, fifth) } else { (third, fourth as u32) };
        call.update_frontier(stream, nodes.read(count)?, flags)
    }
}
