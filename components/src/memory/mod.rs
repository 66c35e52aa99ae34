//! The memory system: its messages, caches, DRAM, address maps and routes.
//!
//! Timing components carry addresses, never data, so nothing here can change what a program computes.

mod address_map;
pub mod cache;
pub mod contract;
pub mod dram;
mod ideal;
mod layout;
mod message;
mod outlet;
mod port;
mod random;
mod routes;
mod sectors;
mod summary;
mod traffic;
pub mod translation;

pub use address_map::AddressMap;
pub use layout::{MEMORY_TAG, Region};
pub use message::{
    CacheHint, Downstream, Kind, LINE_BYTES, Operation, Origin, PHYSICAL_BITS, Reply, Request, Upstream,
};
pub use outlet::Outlet;
pub use port::MemoryPort;
pub use routes::Routes;
pub use sectors::{SECTOR_BYTES, Sectors};
#[doc(hidden)]
pub use summary::Summary;
pub use translation::{Contents, Translator};
