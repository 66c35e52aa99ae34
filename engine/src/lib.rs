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

pub use component::{Build, Catalog, Component, ComponentType, SectionType};
pub use config::{Choices, Parameter, ParameterInfo, Reader, Value};
pub use context::Context;
pub use error::{Error, Result};
pub use graph::{Array, Channel, Connection, Graph, Link, Node, NodeId};
pub use policy::{AnyPolicy, Choice, Policy, PolicyType, Slot, SlotKind};
pub use port::{Duplex, Input, MAX_MESSAGE_SIZE, Message, MessageType, Output, Peer, Port, PortInfo, Ports};
pub use run::{Epoch, EpochHook, HostStatistics, LinkStatistics, Outcome, Simulation, Threads, WorkerStatistics};
pub use services::{Service, Services};
pub use statistics::{Breakdown, Counter, CounterInfo, Counters, Group, Histogram, JobId, Metric, Peak, PerJob};
pub use statistics::{Report, Statistics};
pub use test_bench::{TestBench, TestBenchSetup};
pub use time::{Clock, Cycle, NEVER, Time};
pub use topology::Topology;

/// The registry, for whatever has no macro of its own.
pub use inventory;
#[doc(hidden)]
pub use {policy::PolicyMaker, port::PortBinder, prefetch::prefetch, serde};
