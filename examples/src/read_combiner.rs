//! A whole new component: it sits between a cluster of SMs and the network, and lets reads of the same sectors share
//! one request. `topologies/read_combiner.ron` puts it in place.

use std::collections::BTreeMap;

use heddle_components::memory::{CacheHint, Downstream, MemoryPort, Operation, Outlet, Reply, Request, Upstream};
use heddle_engine::{Build, Catalog, Component, Context, Peer, PerJob, Report, Result};
use heddle_engine::{counters, ports, register_component};
use serde::{Deserialize, Serialize};

ports! {
    struct CombinerPorts {
        /// The SMs of one cluster.
        upstream: Upstream,
        /// The memory system.
        downstream: Downstream,
    }
}

counters! {
    struct CombinerCounters {
        /// Reads that shared another's request.
        combined: u64 [requests],
    }
}

#[derive(Serialize, Deserialize)]
struct ReadCombiner {
    upstream: Upstream,
    replies: Outlet<Reply>,
    /// Knows the route to each address.
    memory: MemoryPort,
    /// Who waits for each request that is under way, by its line and the id that we gave it.
    waiting: BTreeMap<(u64, u32), Vec<(Peer, Request)>>,
    next_id: u32,
    counters: PerJob<CombinerCounters>,
}

register_component!(ReadCombiner, "Lets reads of the same sectors share one request.");

fn can_share(first: &Request, second: &Request) -> bool {
    let is_plain_read = |request: &Request| request.operation == Operation::Read && request.hint != CacheHint::Coherent;
    is_plain_read(first) && is_plain_read(second) && first.sectors == second.sectors
}

impl Component for ReadCombiner {
    type Parameters = ();
    type Ports = CombinerPorts;

    fn build(_: &(), CombinerPorts { upstream, downstream }: CombinerPorts, build: &Build) -> Result<Self> {
        let (replies, memory) = (Outlet::new(upstream.output), MemoryPort::new(downstream, build)?);
        Ok(Self { upstream, replies, memory, waiting: BTreeMap::new(), next_id: 0, counters: PerJob::default() })
    }

    fn wake(&mut self, context: &mut Context) {
        self.replies.flush(context);
        while let Some(reply) = self.memory.recv(context) {
            for (peer, request) in self.waiting.remove(&(reply.address, reply.id)).unwrap_or_default() {
                self.replies.send_at(context, peer, request.reply(), context.now());
            }
        }
        while self.memory.is_clear(context)
            && let Some((peer, mut request)) = self.upstream.input.recv(context)
        {
            let mut same_line = self.waiting.range_mut((request.address, 0)..=(request.address, u32::MAX));
            if let Some((_, waiters)) = same_line.find(|(_, waiters)| can_share(&waiters[0].1, &request)) {
                waiters.push((peer, request));
                self.counters.of(request.origin.job()).combined += 1;
                continue;
            }
            if request.operation.is_answered() {
                self.next_id = self.next_id.wrapping_add(1);
                self.waiting.insert((request.address, self.next_id), vec![(peer, request)]);
                request.id = self.next_id;
            }
            self.memory.send_at(context, request, context.now());
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<CombinerCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }

    fn waiting_for(&self) -> Option<String> {
        (!self.waiting.is_empty()).then(|| format!("{} replies", self.waiting.len()))
    }
}
