//! The work that the host has submitted and the devices have not finished: a graph of tasks in simulated time.
//!
//! Streams, events and CUDA graphs all come down to edges between tasks. The timeline says which task is due next;
//! what a task does is its owner's business.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::time::Time;

/// A task's place in the order of submission, which also breaks ties in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TaskId(u64);

/// A claim on a task, which outlives it and remembers when it finished.
#[derive(Clone, Debug)]
pub(crate) struct Ticket {
    task: TaskId,
    finished: Arc<OnceLock<Time>>,
}

impl Ticket {
    pub(crate) fn finished(&self) -> Option<Time> {
        self.finished.get().copied()
    }

    pub(crate) fn finished_by(&self, time: Time) -> bool {
        self.finished().is_some_and(|finished| finished <= time)
    }
}

/// What is due to happen to a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Turn {
    Start,
    Finish,
}

struct Entry<T> {
    task: T,
    submitted: Time,
    unfinished_predecessors: u32,
    successors: SmallVec<[TaskId; 2]>,
    finished: Arc<OnceLock<Time>>,
}

/// Unfinished tasks of type `T`, and the devices' clock.
pub(crate) struct Timeline<T> {
    now: Time,
    entries: BTreeMap<TaskId, Entry<T>>,
    due: BinaryHeap<Reverse<(Time, TaskId, Turn)>>,
    submissions: u64,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self { now: Time::default(), entries: BTreeMap::new(), due: BinaryHeap::new(), submissions: 0 }
    }
}

impl<T> Timeline<T> {
    pub(crate) fn now(&self) -> Time {
        self.now
    }

    pub(crate) fn advance_to(&mut self, time: Time) {
        self.now = self.now.max(time);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// How many tasks have ever been added.
    pub(crate) fn submissions(&self) -> u64 {
        self.submissions
    }

    /// Adds a task that starts once it has been `submitted` and all its `predecessors` have finished.
    pub(crate) fn add(&mut self, task: T, submitted: Time, predecessors: &[Ticket]) -> Ticket {
        let id = TaskId(self.submissions);
        self.submissions += 1;
        let mut unfinished_predecessors = 0;
        for predecessor in predecessors {
            if let Some(entry) = self.entries.get_mut(&predecessor.task) {
                entry.successors.push(id);
                unfinished_predecessors += 1;
            }
        }
        if unfinished_predecessors == 0 {
            self.schedule(id, submitted, Turn::Start);
        }
        let finished = Arc::default();
        let ticket = Ticket { task: id, finished: Arc::clone(&finished) };
        self.entries
            .insert(id, Entry { task, submitted, unfinished_predecessors, successors: SmallVec::new(), finished });
        ticket
    }

    pub(crate) fn get(&self, id: TaskId) -> Option<&T> {
        self.entries.get(&id).map(|entry| &entry.task)
    }

    /// Has a task that has started start again once an unfinished one has finished, and lends it to be changed.
    pub(crate) fn restart_after(&mut self, id: TaskId, predecessor: &Ticket) -> Option<&mut T> {
        self.entries.get_mut(&predecessor.task)?.successors.push(id);
        let entry = self.entries.get_mut(&id)?;
        entry.unfinished_predecessors += 1;
        Some(&mut entry.task)
    }

    pub(crate) fn schedule(&mut self, id: TaskId, time: Time, turn: Turn) {
        self.due.push(Reverse((time.max(self.now), id, turn)));
    }

    /// When the next turn is due, if any is scheduled.
    pub(crate) fn next_due(&self) -> Option<Time> {
        self.due.peek().map(|Reverse((time, ..))| *time)
    }

    /// Takes the next turn whose time has come.
    pub(crate) fn take_due(&mut self) -> Option<(TaskId, Turn)> {
        self.next_due().filter(|&time| time <= self.now)?;
        self.due.pop().map(|Reverse((_, id, turn))| (id, turn))
    }

    /// Ends a task now, and schedules the start of those that waited for nothing else.
    pub(crate) fn finish(&mut self, id: TaskId) -> Option<T> {
        let entry = self.entries.remove(&id)?;
        entry.finished.get_or_init(|| self.now);
        for successor in entry.successors {
            let Some(waiting) = self.entries.get_mut(&successor) else { continue };
            waiting.unfinished_predecessors -= 1;
            if waiting.unfinished_predecessors == 0 {
                let submitted = waiting.submitted;
                self.schedule(successor, submitted, Turn::Start);
            }
        }
        Some(entry.task)
    }

    /// Every unfinished task, oldest first.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = (TaskId, &T)> {
        self.entries.iter().map(|(&id, entry)| (id, &entry.task))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs tasks that are their own durations.
    fn run(timeline: &mut Timeline<Time>) {
        while let Some(time) = timeline.next_due() {
            timeline.advance_to(time);
            match timeline.take_due().unwrap() {
                (id, Turn::Start) => timeline.schedule(id, time + *timeline.get(id).unwrap(), Turn::Finish),
                (id, Turn::Finish) => drop(timeline.finish(id)),
            }
        }
    }

    #[test]
    fn a_task_waits_for_its_submission_and_all_its_predecessors() {
        let mut timeline = Timeline::default();
        let short = timeline.add(Time(10), Time(1), &[]);
        let long = timeline.add(Time(50), Time(2), &[]);
        let join = timeline.add(Time(5), Time(3), &[short.clone(), long]);
        let late = timeline.add(Time(5), Time(100), std::slice::from_ref(&short));
        run(&mut timeline);
        assert_eq!([short, join, late].map(|ticket| ticket.finished().unwrap().0), [11, 57, 105]);
        assert!(timeline.is_empty());
    }

    #[test]
    fn a_finished_predecessor_holds_nothing_back() {
        let mut timeline = Timeline::default();
        let first = timeline.add(Time(10), Time(0), &[]);
        run(&mut timeline);
        let second = timeline.add(Time(1), Time(4), &[first]);
        run(&mut timeline);
        assert_eq!(second.finished(), Some(Time(11)));
    }
}
