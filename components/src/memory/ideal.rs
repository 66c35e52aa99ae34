//! A memory with no banks and no queues, for limit studies.

use heddle_engine::{Build, Catalog, Component, Context, Cycle, Node, PerJob, Report, Result};
use heddle_engine::{counters, parameters, ports, register_component};
use serde::{Deserialize, Serialize};

use super::layout::Extent;
use super::{MEMORY_TAG, Operation, Outlet, Reply, Upstream};

parameters! {
    struct IdealMemoryParameters {
        /// How much it holds.
        capacity: u64 [bytes] = 1 << 30,
        /// The first physical address of its array. By default the arrays share the addresses evenly.
        start: Option<u64> [bytes] = None,
        /// From a request to its reply.
        latency: u32 [cycles] = 0,
    }
}

ports! {
    struct IdealMemoryPorts {
        /// Whoever sends requests.
        upstream: Upstream,
    }
}

counters! {
    struct IdealMemoryCounters {
        /// Data read.
        bytes_read: u64 [bytes] = "dram__bytes_read.sum",
        /// Data written.
        bytes_written: u64 [bytes] = "dram__bytes_write.sum",
    }
}

#[derive(Serialize, Deserialize)]
struct IdealMemory {
    upstream: Upstream,
    replies: Outlet<Reply>,
    latency: Cycle,
    counters: PerJob<IdealMemoryCounters>,
}

register_component!(IdealMemory, "A memory that answers any number of requests after a fixed time.");

pub(super) fn extent(node: &Node) -> Option<Extent> {
    node.parameters().map(|&IdealMemoryParameters { start, capacity, .. }| Extent { start, capacity })
}

impl Component for IdealMemory {
    type Parameters = IdealMemoryParameters;
    type Ports = IdealMemoryPorts;
    const TAGS: &[&str] = &[MEMORY_TAG];

    fn build(parameters: &IdealMemoryParameters, ports: IdealMemoryPorts, _: &Build) -> Result<Self> {
        let (upstream, latency) = (ports.upstream, parameters.latency.into());
        Ok(Self { upstream, replies: Outlet::new(upstream.output), latency, counters: PerJob::default() })
    }

    fn wake(&mut self, context: &mut Context) {
        self.replies.flush(context);
        while let Some((peer, request)) = self.upstream.input.recv(context) {
            let (counters, bytes) = (self.counters.of(request.origin.job()), u64::from(request.sectors.bytes()));
            counters.bytes_read += if request.operation == Operation::Write { 0 } else { bytes };
            counters.bytes_written += if request.operation == Operation::Read { 0 } else { bytes };
            if request.operation.is_answered() {
                self.replies.send_at(context, peer, request.reply(), context.now() + self.latency);
            }
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<IdealMemoryCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }

    fn waiting_for(&self) -> Option<String> {
        (self.replies.backlog() > 0).then(|| format!("room for {} replies", self.replies.backlog()))
    }
}
