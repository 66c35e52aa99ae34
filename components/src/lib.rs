//! Timing models of a GPU's parts, and a GPU assembled from a topology.
//!
//! [`sm`], [`dispatch`] and [`memory`] hold the slots that a plug-in can fill, and the messages that a plug-in component
//! exchanges. [`gpu`] holds a GPU's data sheet and a kernel's statistics. To run kernels, use `heddle::Simulation`.
//!
//! What these pages do not show is there for heddle's other crates, and is no part of the API.

pub mod dispatch;
pub mod gpu;
pub mod memory;
mod network;
pub mod sm;
mod topologies;
mod warm;

#[doc(hidden)]
pub use inventory;
pub use topologies::TOPOLOGIES;
