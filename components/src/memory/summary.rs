//! The memory system's line on a data sheet.

use heddle_engine::{Graph, Node, Result};

use super::layout::{Extent, Layout};
use super::{cache, dram};

/// Capacities and peaks, derived from a topology.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The capacity of all memories.
    pub memory_bytes: u64,
    /// The clock of the first memory.
    pub memory_hertz: u64,
    /// The width of all DRAM channels together.
    pub bus_bits: u32,
    /// What those channels can move together.
    pub bytes_per_second: f64,
    /// The capacity of the write-back caches, at which all SMs see the same data.
    pub l2_bytes: u64,
}

impl Summary {
    /// Adds up the memories and caches of `graph`.
    pub fn of(graph: &Graph) -> Result<Self> {
        let memories: Vec<&Node> = Layout::new(graph)?.memories.iter().map(|&id| graph.node(id)).collect();
        let mut summary = Self {
            memory_bytes: memories.iter().fold(0, |sum: u64, node| sum.saturating_add(Extent::of(node).capacity)),
            memory_hertz: ((memories[0].clock().hertz() / 1e6).round() * 1e6) as u64,
            l2_bytes: graph.nodes().iter().filter_map(cache::write_back_bytes).fold(0, u64::saturating_add),
            ..Self::default()
        };
        for node in memories {
            if let Some(specification) = dram::specification(node).transpose()? {
                summary.bus_bits = summary.bus_bits.saturating_add(specification.bus_bits);
                summary.bytes_per_second += specification.bytes_per_cycle() * node.clock().hertz();
            }
        }
        Ok(summary)
    }
}
