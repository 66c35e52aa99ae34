//! The memory of allocation nodes.
//!
//! Its address is fixed when the node is made. Each launch brings it to life until it is freed, and it goes back to
//! the device once it is neither alive nor part of a graph.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use crate::driver::State;
use crate::error::{Code, Result, require};
use crate::memory::{Source, Usage};

/// What an allocation node holds.
#[derive(Clone)]
pub(crate) struct GraphAllocation {
    pub address: u64,
    pub bytes: u64,
    pub device: usize,
    _hold: Arc<()>,
}

#[derive(Default)]
pub(crate) struct GraphMemory {
    blocks: BTreeMap<u64, Block>,
    /// The live bytes of each device.
    pub usage: BTreeMap<usize, Usage>,
}

struct Block {
    bytes: u64,
    device: usize,
    holders: Weak<()>,
}

impl State {
    pub(crate) fn allocate_for_graph(&mut self, device: usize, bytes: u64) -> Result<GraphAllocation> {
        require(bytes > 0)?;
        self.trim_graph_memory();
        let (address, hold) = (self.devices[device].memory.allocate(bytes)?, Arc::new(()));
        self.graphs.memory.blocks.insert(address, Block { bytes, device, holders: Arc::downgrade(&hold) });
        Ok(GraphAllocation { address, bytes, device, _hold: hold })
    }

    pub(crate) fn is_graph_allocation(&self, address: u64) -> bool {
        self.graphs.memory.blocks.contains_key(&address)
    }

    pub(super) fn is_alive(&self, allocation: &GraphAllocation) -> bool {
        self.allocations.source(allocation.address).is_some()
    }

    pub(crate) fn revive_graph_allocation(&mut self, allocation: &GraphAllocation) -> Result {
        require(!self.is_alive(allocation))?;
        self.allocations.insert(allocation.address, self.devices[allocation.device].primary, Source::Graph);
        self.graphs.memory.usage.entry(allocation.device).or_default().add(allocation.bytes);
        Ok(())
    }

    pub(crate) fn retire_graph_allocation(&mut self, address: u64) -> Result {
        require(self.allocations.source(address) == Some(Source::Graph))?;
        let block = self.graphs.memory.blocks.get(&address).ok_or(Code::InvalidValue)?;
        self.graphs.memory.usage.entry(block.device).or_default().current -= block.bytes;
        self.allocations.remove(address);
        Ok(())
    }

    /// Frees what no graph can bring back to life. While work is queued, some of it may still use that.
    pub(crate) fn trim_graph_memory(&mut self) {
        if !self.is_idle() {
            return;
        }
        self.graphs.memory.blocks.retain(|&address, block| {
            let is_needed = block.holders.strong_count() > 0 || self.allocations.source(address).is_some();
            is_needed || self.devices[block.device].memory.free(address).is_err()
        });
    }
}
