//! Timing models of a GPU's parts, and a GPU assembled from a topology.
//!
//! [`gpu::Gpu`] runs launches on the machine that a topology describes. The other modules hold the slots that a
//! plug-in can fill, and the messages that a plug-in component exchanges.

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
