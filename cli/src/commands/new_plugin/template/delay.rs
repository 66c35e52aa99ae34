//! A component for the memory system: it holds each request back for a while.

use std::collections::BTreeMap;

use heddle_components::memory::{Downstream, Upstream};
use heddle_engine::{Build, Catalog, Component, Context, Cycle, Peer, PerJob, Report, Result};
use heddle_engine::{counters, ensure, parameters, ports, register_component};
use serde::{Deserialize, Serialize};

parameters! {
    struct DelayParameters {
        /// How long a request is held.
        latency: u64 [cycles] = 100,
    }
}

ports! {
    struct DelayPorts {
        /// Whoever sends requests.
        upstream: Upstream,
        /// The one component that they go on to.
        downstream: Downstream,
    }
}

counters! {
    struct DelayCounters {
        /// Requests passed on.
        requests: u64 [requests],
    }
}

/// All of this goes into checkpoints.
#[derive(Serialize, Deserialize)]
struct Delay {
    latency: Cycle,
    ports: DelayPorts,
    /// The peer that leads to each requester, which is the way back for its replies.
    peers: BTreeMap<u16, Peer>,
    counters: PerJob<DelayCounters>,
}

register_component!(Delay, "Holds each request back for a while.");

impl Component for Delay {
    type Parameters = DelayParameters;
    type Ports = DelayPorts;

    fn build(parameters: &DelayParameters, ports: DelayPorts, build: &Build) -> Result<Self> {
        ensure!(build.peers("downstream") == 1, "`downstream` must lead to just one component");
        Ok(Self { latency: parameters.latency, ports, peers: BTreeMap::new(), counters: PerJob::default() })
    }

    /// A message that has no room ahead stays in its queue, and the credit that makes room wakes us again.
    fn wake(&mut self, context: &mut Context) {
        let DelayPorts { upstream, downstream } = self.ports;
        while let Some((_, reply)) = downstream.input.peek(context)
            && upstream.output.try_send(context, self.peers[&reply.requester], reply)
        {
            downstream.input.recv(context);
        }
        while downstream.output.can_send(context, 0)
            && let Some((peer, request)) = upstream.input.recv(context)
        {
            self.peers.insert(request.requester, peer);
            downstream.output.send_at(context, 0, request, context.now() + self.latency);
            self.counters.of(request.origin.job()).requests += 1;
        }
    }

    fn counters(catalog: &mut Catalog) {
        catalog.add::<DelayCounters>("");
    }

    fn statistics(&mut self, report: &mut Report) {
        report.add("", &mut self.counters);
    }
}

#[cfg(test)]
mod tests {
    use heddle_components::memory::{Origin, Reply, Request, Sectors};
    use heddle_engine::TestBench;

    use super::*;

    #[test]
    fn a_request_is_held_and_its_reply_finds_the_way_back() -> Result<()> {
        let mut bench = TestBench::new::<Delay>(DelayParameters { latency: 50 }).peers("upstream", 2).start()?;
        let request = Request::read(0x1000, Sectors::ALL, Origin::default());
        bench.send("upstream", 1, request);
        bench.finish(1000)?;
        // Each link takes one cycle.
        assert_eq!(bench.received::<Request>("downstream"), [(52, 0, request)]);

        bench.send("downstream", 0, request.reply());
        bench.finish(1000)?;
        assert_eq!(bench.received::<Reply>("upstream")[0].1, 1);
        assert_eq!(bench.statistics().total("Delay", "requests"), 1);
        Ok(())
    }
}
