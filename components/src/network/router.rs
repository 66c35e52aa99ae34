//! Routers for rings and meshes.
//!
//! Both cut through: a message's head moves on at once, and its flits then hold the wire. Neither can deadlock. Routes
//! prefer the port declared first, so a message finishes one dimension before the next; and within a ring, bubble
//! flow control keeps a place free.

use heddle_engine::{parameters, ports};

use super::plane::Shape;
use super::switch::{Passage, switch_component};
use crate::memory::{Downstream, Upstream};

parameters! {
    struct RouterParameters {
        /// From a message's arrival to its exit.
        latency: u32 [cycles] = 2,
        /// What each exit sends in a cycle. A message takes whole flits.
        flit: u32 [bytes] = 32,
        /// How many messages can wait at each exit, at least 2. The links' credits are the buffers at the inputs.
        buffer: u32 [messages] = 4,
    }
}

impl RouterParameters {
    fn shape(&self) -> Shape {
        Shape { latency: self.latency.into(), flit_bytes: Some(self.flit), buffer: self.buffer as usize }
    }
}

macro_rules! passages {
    ($ports:ident: $($from:ident => $to:ident),+) => {
        [$(Passage { from: (stringify!($from), $ports.$from), to: (stringify!($to), $ports.$to) }),+]
    };
}

ports! {
    struct RingPorts {
        /// Components at this stop that send requests.
        upstream: Option<Upstream>,
        /// Components at this stop that answer them.
        downstream: Option<Downstream>,
        /// The previous router's `next`.
        from_previous: Option<Upstream>,
        /// The next router's `from_previous`.
        next: Option<Downstream>,
        /// In a two-way ring, the next router's `previous`.
        from_next: Option<Upstream>,
        /// In a two-way ring, the previous router's `from_next`.
        previous: Option<Downstream>,
    }
}

fn ring(parameters: &RouterParameters, ports: RingPorts) -> (Shape, [Passage; 3]) {
    (parameters.shape(), passages!(ports: upstream => downstream, from_previous => next, from_next => previous))
}

switch_component!(RingRouter, RouterParameters, RingPorts, ring, "One stop of a one-way or two-way ring.");

ports! {
    struct MeshPorts {
        /// Components at this router that send requests.
        upstream: Option<Upstream>,
        /// Components at this router that answer them.
        downstream: Option<Downstream>,
        /// The western neighbour's `east`.
        from_west: Option<Upstream>,
        /// The eastern neighbour's `from_west`.
        east: Option<Downstream>,
        /// The eastern neighbour's `west`.
        from_east: Option<Upstream>,
        /// The western neighbour's `from_east`.
        west: Option<Downstream>,
        /// The northern neighbour's `south`.
        from_north: Option<Upstream>,
        /// The southern neighbour's `from_north`.
        south: Option<Downstream>,
        /// The southern neighbour's `north`.
        from_south: Option<Upstream>,
        /// The northern neighbour's `from_south`.
        north: Option<Downstream>,
    }
}

fn mesh(parameters: &RouterParameters, ports: MeshPorts) -> (Shape, [Passage; 5]) {
    let passages = passages!(
        ports: upstream => downstream, from_west => east, from_east => west, from_north => south, from_south => north
    );
    (parameters.shape(), passages)
}

switch_component!(
    MeshRouter,
    RouterParameters,
    MeshPorts,
    mesh,
    "One router of a mesh, or of a torus: first along a row."
);
