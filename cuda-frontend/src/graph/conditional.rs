//! Conditional nodes: graphs that run, or run again, as a value that kernels set decides.

use std::sync::Arc;

use super::executable::Plan;
use super::{GraphAllocation, GraphId};
use crate::driver::{Comparison, State, ValueWait};
use crate::error::{Result, require};
use crate::memory::{FillRequest, Place};

const VALUE_BYTES: usize = 4;

/// A word of device memory that decides. Its address is the program's handle, and `cudaGraphSetConditional` stores there.
#[derive(Clone)]
pub(crate) struct Condition {
    memory: GraphAllocation,
    /// What each launch sets it to first.
    initial: Option<u32>,
}

/// A `cudaGraphConditionalNodeType`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Control {
    /// The first body if the value is not zero, else the second if there is one.
    If,
    While,
    /// The body that the value numbers, if there is one.
    Switch,
}

/// A conditional node with its bodies: graphs in a node, and plans once it is on the timeline.
#[derive(Clone)]
pub(crate) struct Branch<Body> {
    pub handle: u64,
    pub control: Control,
    pub bodies: Arc<[Body]>,
}

impl Condition {
    pub(super) fn reset(&self) -> Option<FillRequest> {
        let to = Place::Device(self.memory.address).linear();
        Some(FillRequest { to, value: self.initial?.into(), element_bytes: VALUE_BYTES as u64, extent: [1; 3] })
    }
}

impl Branch<Plan> {
    /// How to read the value that decides.
    pub(crate) fn question(&self) -> ValueWait {
        ValueWait { address: self.handle, bytes: VALUE_BYTES, comparison: Comparison::Any, operand: 0 }
    }

    /// The body to run next.
    pub(crate) fn choose(&self, value: u64) -> Option<&Plan> {
        self.bodies.get(if self.control == Control::Switch { value as usize } else { usize::from(value == 0) })
    }
}

impl State {
    /// Gives a graph a condition, and returns its handle.
    pub(crate) fn add_condition(&mut self, graph: GraphId, device: usize, initial: Option<u32>) -> Result<u64> {
        require(self.graphs.graphs.contains(graph))?;
        let memory = self.allocate_for_graph(device, VALUE_BYTES as u64)?;
        let handle = memory.address;
        self.graphs.graphs.get_mut(graph)?.conditions.push(Condition { memory, initial });
        Ok(handle)
    }

    /// A conditional node with `count` empty bodies, for the program to fill.
    pub(crate) fn new_branch(&mut self, handle: u64, control: Control, count: u32) -> Result<Branch<GraphId>> {
        let most = match control {
            Control::If => 2,
            Control::While => 1,
            Control::Switch => u16::MAX.into(),
        };
        require((1..=most).contains(&count) && self.is_graph_allocation(handle))?;
        Ok(Branch { handle, control, bodies: (0..count).map(|_| self.graphs.create()).collect() })
    }
}
