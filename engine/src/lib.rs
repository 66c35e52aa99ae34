//! A deterministic parallel discrete-event engine with typed plug-in components.
//!
//! A component is a serde struct. It declares its parameters, ports and counters once, and registers by name:
//!
//! ```
//! use heddle_engine::*;
//! use serde::{Deserialize, Serialize};
//!
//! #[derive(Clone, Copy, Serialize, Deserialize)]
//! struct Parcel { job: JobId, bytes: u32 }
//! impl Message for Parcel {
//!     fn wire_bytes(&self) -> u32 { self.bytes }
//! }
//!
//! parameters! {
//!     struct DepotParameters {
//!         /// How long a parcel stays.
//!         latency: u64 [cycles] = 10,
//!     }
//! }
//! ports! {
//!     struct DepotPorts {
//!         /// Parcels to forward.
//!         inbound: Input<Parcel>,
//!         /// The next depot.
//!         outbound: Output<Parcel>,
//!     }
//! }
//! counters! {
//!     struct DepotCounters {
//!         /// Parcels sent on.
//!         forwarded: u64 [parcels],
//!     }
//! }
//!
//! #[derive(Serialize, Deserialize)]
//! struct Depot { latency: Cycle, ports: DepotPorts, counters: PerJob<DepotCounters> }
//!
//! impl Component for Depot {
//!     type Parameters = DepotParameters;
//!     type Ports = DepotPorts;
//!
//!     fn build(parameters: &DepotParameters, ports: DepotPorts, _: &Build) -> Result<Self> {
//!         Ok(Depot { latency: parameters.latency, ports, counters: PerJob::default() })
//!     }
//!
//!     fn wake(&mut self, context: &mut Context) {
//!         let DepotPorts { inbound, outbound } = self.ports;
//!         // With no room ahead the parcel stays queued, and the returning credit wakes the depot.
//!         while outbound.can_send(context, 0) && let Some((_, parcel)) = inbound.recv(context) {
//!             outbound.send_at(context, 0, parcel, context.now() + self.latency);
//!             self.counters.of(parcel.job).forwarded += 1;
//!         }
//!     }
//!
//!     fn counters(catalog: &mut Catalog) { catalog.add::<DepotCounters>("") }
//!     fn statistics(&mut self, report: &mut Report) { report.add("", &mut self.counters) }
//! }
//! register_component!(Depot, "Forwards parcels after a delay.");
//! ```
//!
//! What these pages do not show is there for heddle's other crates, and is no part of the API.

// The macros name this crate, and it uses them itself.
extern crate self as heddle_engine;

mod component;
mod config;
mod context;
mod error;
mod graph;
mod policy;
mod port;
mod prefetch;
mod run;
mod services;
mod statistics;
mod test_bench;
mod time;
mod topology;

pub use component::{Build, Catalog, Component, ComponentType};
pub use config::{Choices, Parameter};
pub use context::Context;
pub use error::{Error, Result};
pub use graph::{Channel, Connection, Graph, Link, Node, NodeId};
/// The registry, for whatever has no macro of its own.
pub use inventory;
pub use policy::{AnyPolicy, Choice, Policy, Slot, SlotKind};
pub use port::{Duplex, Input, MAX_MESSAGE_SIZE, Message, MessageType, Output, Peer, Port, PortInfo, Ports};
pub use run::{Epoch, EpochHook, Outcome, Simulation, Threads};
pub use services::{Service, Services};
pub use statistics::{Breakdown, Counter, Counters, Group, Histogram, JobId, Metric, Peak, PerJob, Report, Statistics};
pub use test_bench::{TestBench, TestBenchSetup};
pub use time::{Clock, Cycle, NEVER, Time};
pub use topology::Topology;
#[doc(hidden)]
pub use {
    component::SectionType,
    config::{ParameterInfo, Reader, Value},
    graph::Array,
    policy::{PolicyMaker, PolicyType},
    port::PortBinder,
    prefetch::prefetch,
    run::{HostStatistics, LinkStatistics, WorkerStatistics},
    serde,
    statistics::CounterInfo,
};
