//! Timing models of a GPU's parts, and a GPU assembled from a topology.

pub mod gpu;

pub mod memory;
mod network;
mod topologies;

pub use topologies::TOPOLOGIES;
