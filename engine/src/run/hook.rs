//! The end of an epoch, at which state that islands share may change.

use super::crew::Crew;
use crate::{Component, Graph, JobId, Node, NodeId, Statistics, Time};

/// Publishes shared state at the end of each epoch in which a component ran. No component runs meanwhile.
pub trait EpochHook: Send + Sync {
    /// Whether [`parallel`](Self::parallel) has anything to do this time.
    fn has_parallel_work(&self) -> bool {
        false
    }

    /// Does one share of the work, while other threads do the others. The result must not depend on `shards`, which
    /// may change from one epoch to the next.
    fn parallel(&self, _shard: usize, _shards: usize) {}

    /// Finishes the epoch on one thread.
    fn serial(&self, epoch: &mut Epoch);
}

/// What the serial phase of an [`EpochHook`] can see and do.
pub struct Epoch<'a> {
    pub(super) graph: &'a Graph,
    pub(super) crew: &'a mut Crew,
    pub(super) stop: &'a mut bool,
    pub(super) origin: Time,
    /// Counted from the origin.
    pub(super) end: Time,
}

impl Epoch<'_> {
    /// The time of the epoch's end.
    pub fn now(&self) -> Time {
        self.origin + self.end
    }

    /// Wakes a component at its first cycle of the next epoch.
    pub fn wake(&mut self, node: NodeId) {
        self.crew.wake(node, self.end);
    }

    /// Makes [`Simulation::run`](crate::Simulation::run) return now.
    pub fn stop(&mut self) {
        *self.stop = true;
    }

    /// A component, if it is a `C`.
    pub fn component<C: Component>(&self, node: NodeId) -> Option<&C> {
        self.crew.component(node)
    }

    /// A component, if it is a `C`. It is woken as by [`wake`](Self::wake).
    pub fn component_mut<C: Component>(&mut self, node: NodeId) -> Option<&mut C> {
        self.crew.component_mut(node, self.end)
    }

    /// What one component has counted for `job` so far.
    pub fn statistics(&mut self, node: NodeId, job: JobId) -> Statistics {
        self.crew.cell_mut(node).read(Some(job)).named(self.graph, Node::path)
    }
}
