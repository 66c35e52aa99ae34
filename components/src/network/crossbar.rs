//! Networks of one hop.

use heddle_engine::{parameters, ports};

use super::plane::Shape;
use super::switch::{Passage, switch_component};
use crate::memory::{Downstream, Upstream};

ports! {
    struct CrossbarPorts {
        /// Whoever sends requests.
        upstream: Upstream,
        /// Whoever answers them.
        downstream: Downstream,
    }
}

impl CrossbarPorts {
    fn passages(self) -> [Passage; 1] {
        [Passage { from: ("upstream", Some(self.upstream)), to: ("downstream", Some(self.downstream)) }]
    }
}

parameters! {
    struct CrossbarParameters {
        /// From a message's arrival to its exit.
        latency: u32 [cycles] = 4,
        /// What each exit sends in a cycle. A message takes whole flits.
        flit: u32 [bytes] = 32,
        /// How many messages can wait at each exit. While one finds its exit full, all behind it wait.
        buffer: u32 [messages] = 64,
    }
}

fn crossbar(parameters: &CrossbarParameters, ports: CrossbarPorts) -> (Shape, [Passage; 1]) {
    let &CrossbarParameters { latency, flit, buffer } = parameters;
    (Shape { latency: latency.into(), flit_bytes: Some(flit), buffer: buffer as usize }, ports.passages())
}

switch_component!(
    Crossbar,
    CrossbarParameters,
    CrossbarPorts,
    crossbar,
    "A switch with a buffer and a wire for each peer."
);

parameters! {
    struct IdealNetworkParameters {
        /// From a message's arrival to its exit.
        latency: u32 [cycles] = 0,
    }
}

fn ideal(parameters: &IdealNetworkParameters, ports: CrossbarPorts) -> (Shape, [Passage; 1]) {
    (Shape { latency: parameters.latency.into(), flit_bytes: None, buffer: usize::MAX }, ports.passages())
}

switch_component!(
    IdealNetwork,
    IdealNetworkParameters,
    CrossbarPorts,
    ideal,
    "A switch with no limit of width or room."
);
