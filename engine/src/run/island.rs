//! Components that run in step, because the links between them are shorter than a window.

use super::cell::Cell;
use super::panics;
use crate::context::Signals;
use crate::port::{Credit, Envelope, InputState, Outbox, OutputState};
use crate::prefetch::prefetch;
use crate::{Context, Cycle, Error, NEVER, NodeId, Time};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

const PREFETCHED_BYTES: usize = 4096;

/// An error of one component. Of several in a window, the earliest is reported.
pub(super) struct Failure {
    pub time: Time,
    pub node: NodeId,
    pub cycle: Cycle,
    pub error: Error,
}

#[repr(C, align(64))]
pub(super) struct Island {
    /// Whether it is one component that sends itself nothing within a window, and so needs no agenda.
    alone: bool,
    pub id: u32,
    pub cells: SmallVec<[Cell; 1]>,
    /// Members by the time of their next wake-up. An entry whose member has moved on is skipped.
    agenda: BinaryHeap<Reverse<(Time, u32)>>,
    /// Host nanoseconds in the windows that were timed; older ones fade.
    pub load: u64,
}

impl Island {
    pub fn new(id: usize, mut cells: SmallVec<[Cell; 1]>) -> Island {
        let alone = cells.len() == 1 && !cells[0].runs_mut().any(|run| run.within_window);
        let mut island = Island { alone, id: id as u32, cells, agenda: BinaryHeap::new(), load: 0 };
        island.reschedule();
        island
    }

    /// Rebuilds the agenda after its members' next wake-ups were set from outside.
    pub fn reschedule(&mut self) {
        let members = self.cells.iter().zip(0..).filter(|(cell, _)| !self.alone && cell.next != NEVER);
        self.agenda = members.map(|(cell, member)| Reverse((cell.due(), member))).collect();
    }

    /// The time of its next event.
    #[inline(always)]
    pub fn due(&mut self) -> Time {
        if self.alone {
            return self.cells[0].due();
        }
        while let Some(&Reverse((time, member))) = self.agenda.peek() {
            if self.cells[member as usize].due() == time {
                return time;
            }
            self.agenda.pop();
        }
        Time::NEVER
    }

    /// Wakes a member no later than `cycle`. Returns the time if that is sooner than before.
    #[inline(always)]
    pub fn wake(&mut self, member: u32, cycle: Cycle) -> Option<Time> {
        let cell = &mut self.cells[member as usize];
        if cycle >= cell.next {
            return None;
        }
        cell.next = cycle;
        if !self.alone {
            self.agenda.push(Reverse((cell.due(), member)));
        }
        Some(cell.due())
    }

    /// Delivers messages, which are in order, to one input.
    #[inline(always)]
    pub fn deliver_messages<'a>(
        &mut self,
        member: u32,
        input: usize,
        messages: impl DoubleEndedIterator<Item = &'a Envelope> + Clone,
    ) {
        let cycle = self.cells[member as usize].ports.inputs[input].deliver(messages);
        self.wake(member, cycle);
    }

    #[inline(always)]
    pub fn deliver_credit(&mut self, member: u32, credit: &Credit) {
        let ports = &mut self.cells[member as usize].ports;
        let cycle = ports.outputs[credit.to.port()].deliver(credit, ports.woken);
        self.wake(member, cycle);
    }

    /// Starts to fetch its first member and the state of that one's ports.
    #[inline(always)]
    pub fn prefetch_state(&self) {
        let Cell { ports, component, .. } = &self.cells[0];
        prefetch(&ports.inputs[..], PREFETCHED_BYTES);
        prefetch(&ports.outputs[..], PREFETCHED_BYTES);
        prefetch(&**component, PREFETCHED_BYTES);
    }

    /// Starts to fetch what that state points to.
    #[inline(always)]
    pub fn prefetch_queues(&self) {
        let ports = &self.cells[0].ports;
        ports.inputs.iter().for_each(InputState::prefetch);
        ports.outputs.iter().for_each(OutputState::prefetch);
    }

    /// Runs every event before `end`, given that cycle 0 was at `origin`.
    #[inline(always)]
    pub fn run(&mut self, end: Time, origin: Time, outbox: &mut Outbox, signals: &mut Signals) -> Result<(), Failure> {
        if self.alone {
            let cell = &mut self.cells[0];
            return run_cell(cell, cell.ports.clock.cycle_from(end), origin, outbox, signals);
        }
        while self.due() < end
            && let Some(Reverse((_, member))) = self.agenda.pop()
        {
            let cell = &mut self.cells[member as usize];
            let result = run_cell(cell, cell.next + 1, origin, outbox, signals);
            if cell.next != NEVER {
                self.agenda.push(Reverse((cell.due(), member)));
            }
            self.deliver_own_mail(outbox);
            result?;
        }
        Ok(())
    }

    fn deliver_own_mail(&mut self, outbox: &mut Outbox) {
        let Some(bag) = outbox.bags.last_mut() else { return };
        for envelope in &bag.messages {
            self.deliver_messages(outbox.places[envelope.to.node()].member, envelope.to.port(), [envelope].into_iter());
        }
        for credit in &bag.credits {
            self.deliver_credit(outbox.places[credit.to.node()].member, credit);
        }
        bag.clear();
    }
}

#[inline(always)]
fn run_cell(
    cell: &mut Cell,
    limit: Cycle,
    origin: Time,
    outbox: &mut Outbox,
    signals: &mut Signals,
) -> Result<(), Failure> {
    let mut context = Context { now: cell.next, limit, origin, ports: &mut cell.ports, outbox, signals };
    let result = panics::catch(|| cell.component.run(&mut context));
    let (cycle, time) = (context.now, context.time());
    let failed = signals.failure.take().map_or(result, Err);
    cell.next = failed.map_err(|error| Failure { time, node: cell.id, cycle, error })?;
    Ok(())
}
