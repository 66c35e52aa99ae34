//! All the workers, while none of them runs.

use super::cell::Cell;
use super::island::Island;
use super::worker::{Summary, Worker};
use crate::port::{Place, Stride};
use crate::{Component, NodeId, Time};
use std::any::Any;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Crew {
    #[expect(clippy::vec_box, reason = "workers move between threads by pointer")]
    pub workers: Vec<Box<Worker>>,
    /// The workers that have islands come first: one, or all of them.
    pub active: usize,
    /// The worker of each island.
    pub owners: Vec<u32>,
    places: Arc<[Place]>,
    /// For each stride, nothing happens before this.
    pub next_events: [Time; 2],
    /// For each component, as of the last call of [`take_unread`](Self::take_unread).
    unread: Vec<[bool; 2]>,
}

/// What a component may have for the statistics. A short job leaves most components alone, and they are passed over.
#[derive(Clone, Copy)]
pub(super) enum Unread {
    Traffic,
    Counters,
}

impl Crew {
    /// Gives every island to the first of `workers`.
    pub fn new(islands: Vec<Island>, strides: &[Stride], workers: usize) -> Crew {
        let mut places = vec![Place::default(); islands.iter().map(|island| island.cells.len()).sum()];
        let owners = vec![0; islands.len()];
        let mut workers: Vec<_> = (0..workers).map(|_| Box::new(Worker::new(strides, workers))).collect();
        for island in islands {
            for (cell, member) in island.cells.iter().zip(0..) {
                places[cell.id.index()] =
                    Place { stride: strides[island.id as usize], worker: 0, island: island.id, member };
            }
            workers[0].adopt(Box::new(island));
        }
        let (unread, places) = (vec![[true; 2]; places.len()], places.into());
        let mut crew =
            Crew { workers, active: 1, owners: owners.clone(), places, next_events: [Time::ZERO; 2], unread };
        crew.assign(owners, 1);
        crew
    }

    /// Moves the islands to their new `owners`. No mail may be under way.
    pub fn assign(&mut self, owners: Vec<u32>, active: usize) {
        for (island, (&old, &new)) in self.owners.iter().zip(&owners).enumerate().filter(|(_, (old, new))| old != new) {
            let island = self.workers[old as usize].release(island);
            self.workers[new as usize].adopt(island);
        }
        self.places =
            self.places.iter().map(|place| Place { worker: owners[place.island as usize], ..*place }).collect();
        self.workers.iter_mut().for_each(|worker| worker.outbox.places = self.places.clone());
        (self.owners, self.active) = (owners, active);
    }

    /// Nothing happens before this.
    pub fn next_event(&self) -> Time {
        self.next_events[0].min(self.next_events[1])
    }

    /// Sums up a window of `stride`, and sends borrowed islands home. Also says whether a component asked to stop.
    pub fn gather(&mut self, stride: Stride) -> (Summary, bool) {
        self.next_events[stride as usize] = Time::NEVER;
        let (mut total, mut stop) = (Summary { next_events: self.next_events, ..Summary::default() }, false);
        for index in 0..self.active {
            while let Some(island) = self.workers[index].borrowed.pop() {
                self.workers[self.owners[island.id as usize] as usize].adopt(island);
            }
            let summary = std::mem::take(&mut self.workers[index].summary);
            stop |= std::mem::take(&mut self.workers[index].signals.stop);
            total.expect(summary.next_events);
            total.ran |= summary.ran;
            total.sample.add(summary.sample);
            summary.failure.into_iter().for_each(|failure| total.fail(failure));
        }
        self.next_events = total.next_events;
        (total, stop)
    }

    pub fn island_mut(&mut self, island: usize) -> &mut Island {
        self.workers[self.owners[island] as usize].islands[island].as_mut().expect("the island is with its worker")
    }

    pub fn cell(&self, node: NodeId) -> &Cell {
        let Place { worker, island, member, .. } = self.places[node.index()];
        let island = self.workers[worker as usize].islands[island as usize].as_ref();
        &island.expect("the island is with its worker").cells[member as usize]
    }

    pub fn cell_mut(&mut self, node: NodeId) -> &mut Cell {
        let Place { island, member, .. } = self.places[node.index()];
        &mut self.island_mut(island as usize).cells[member as usize]
    }

    pub fn component<C: Component>(&self, node: NodeId) -> Option<&C> {
        (&*self.cell(node).component as &dyn Any).downcast_ref()
    }

    /// The component, which is woken at `now` to act on the change.
    pub fn component_mut<C: Component>(&mut self, node: NodeId, now: Time) -> Option<&mut C> {
        self.component::<C>(node)?;
        self.wake(node, now);
        self.mark_unread(node, Unread::Counters);
        (&mut *self.cell_mut(node).component as &mut dyn Any).downcast_mut()
    }

    /// Wakes a component at its first cycle from `now`.
    pub fn wake(&mut self, node: NodeId, now: Time) {
        let place = self.places[node.index()];
        let clock = self.cell(node).ports.clock;
        let cycle = clock.cycle_from(now);
        self.workers[place.worker as usize].wake(place, cycle);
        let next_event = &mut self.next_events[place.stride as usize];
        *next_event = clock.time_of(cycle).min(*next_event);
    }

    /// The components that may have something unread, which the caller must now read or mark again.
    pub fn take_unread(&mut self, what: Unread) -> Vec<NodeId> {
        for worker in &mut self.workers {
            for (unread, place) in self.unread.iter_mut().zip(&*self.places) {
                *unread = unread.map(|unread| unread | worker.has_run[place.island as usize]);
            }
            worker.has_run.fill(false);
        }
        let taken = self.unread.iter_mut().map(|unread| std::mem::take(&mut unread[what as usize]));
        taken.zip(0..).filter_map(|(is_unread, node)| is_unread.then_some(NodeId(node))).collect()
    }

    pub fn mark_unread(&mut self, node: NodeId, what: Unread) {
        self.unread[node.index()][what as usize] = true;
    }

    /// Takes note that the components' states and next wake-ups were set from outside.
    pub fn reschedule(&mut self, next_events: [Time; 2]) {
        self.unread.fill([true; 2]);
        for (id, &owner) in self.owners.iter().enumerate() {
            let mut island = self.workers[owner as usize].release(id);
            island.reschedule();
            self.workers[owner as usize].adopt(island);
        }
        self.next_events = next_events;
    }
}
