//! The memory system: its messages, caches, DRAM, address maps and routes.
//!
//! Timing components carry addresses, never data, so nothing here can change what a program computes.

pub mod cache;
mod message;
mod sectors;

pub use message::{CacheHint, Kind, LINE_BYTES, Operation, Origin, PHYSICAL_BITS, Reply, Request};
pub use sectors::{SECTOR_BYTES, Sectors};
