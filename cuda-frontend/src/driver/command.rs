//! What a program can put in a stream or a graph, and the task that each such command becomes.

use std::sync::Arc;

use super::{ContextId, EventId, HostFunction, Recorded, State};
use crate::error::{Code, Result};
use crate::graph::{Branch, Finalizer, GraphAllocation, GraphId, Plan};
use crate::hardware::Launch;
use crate::memory::{CopyRequest, FillRequest, Transfer};
use crate::module::KernelCall;
use crate::time::Time;
use crate::timeline::Ticket;

/// One piece of work as the program described it. A graph keeps it, and submits it at each launch.
#[derive(Clone)]
pub(crate) enum Command {
    Kernel(KernelCall),
    Copy(CopyRequest),
    Fill(FillRequest),
    Host(HostFunction),
    /// Only in a graph, whose executable submits the child's own commands.
    Child(GraphId),
    /// Only in a graph, too.
    Branch(Branch<GraphId>),
    Empty,
    AwaitEvent(EventId),
    RecordEvent(EventId),
    Allocate(GraphAllocation),
    Free(u64),
    AwaitValue(ValueWait),
}

/// Holds a stream back until a word of memory compares as wanted.
#[derive(Clone, Copy)]
pub(crate) struct ValueWait {
    pub address: u64,
    /// 4 or 8.
    pub bytes: usize,
    pub comparison: Comparison,
    pub operand: u64,
}

#[derive(Clone, Copy)]
pub(crate) enum Comparison {
    /// In the cyclic sense: the difference, as a signed number, is not negative.
    AtLeast,
    Equal,
    And,
    Nor,
    /// Any value will do: it is only read.
    Any,
}

impl ValueWait {
    pub(crate) fn is_over(&self, value: u64) -> bool {
        let unused_bits = 64 - 8 * self.bytes;
        let (value, operand) = (value << unused_bits, self.operand << unused_bits);
        match self.comparison {
            Comparison::AtLeast => value.wrapping_sub(operand).cast_signed() >= 0,
            Comparison::Equal => value == operand,
            Comparison::Any => true,
            Comparison::And => value & operand != 0,
            Comparison::Nor => !(value | operand) >> unused_bits != 0,
        }
    }
}

/// Where and when a task was submitted.
#[derive(Clone, Copy)]
pub(crate) struct Origin {
    pub context: ContextId,
    pub device: usize,
    /// The stream's number in the records.
    pub stream: u64,
    pub priority: i32,
    /// The earliest that it can start.
    pub submitted: Time,
}

/// A command with everything that it refers to looked up and frozen.
pub(crate) enum Work {
    /// Takes no time: it marks the moment at which its predecessors have finished.
    Marker,
    /// A marker that keeps the user objects of a graph alive until it is reached.
    Hold(#[expect(dead_code, reason = "held to be dropped")] Vec<Arc<Finalizer>>),
    Kernel(Launch),
    Transfer(Transfer),
    Branch(Branch<Plan>),
    Host(HostFunction),
    AwaitValue(ValueWait),
}

pub(super) struct Task {
    pub origin: Origin,
    pub work: Work,
}

impl State {
    /// Whether all submitted work has finished.
    pub(crate) fn is_idle(&self) -> bool {
        self.timeline.is_empty()
    }

    /// Puts work on the timeline, behind its `predecessors`.
    pub(crate) fn add_task(&mut self, origin: Origin, work: Work, predecessors: &[Ticket]) -> Ticket {
        if let Some(tally) = self.activity.tally(&work) {
            *tally += 1;
        }
        self.timeline.add(Task { origin, work }, origin.submitted, predecessors)
    }

    /// Puts a command on the timeline, behind its `predecessors`.
    pub(crate) fn add_command(
        &mut self,
        mut origin: Origin,
        command: &Command,
        predecessors: &[Ticket],
    ) -> Result<Ticket> {
        let work = match command {
            Command::Kernel(call) => {
                // A graph's kernels run where they were loaded, whichever stream launches it.
                origin.context = self.context_of_function(call.function)?;
                origin.device = self.contexts.get(origin.context)?.device;
                let info = self.freeze(call, origin)?;
                let (ordinal, region) = self.ranges.count_launch();
                Work::Kernel(Launch { info, ordinal, region, priority: call.shape.priority.unwrap_or(origin.priority) })
            }
            Command::Copy(request) => Work::Transfer(self.resolve_copy(request)?),
            Command::Fill(request) => Work::Transfer(self.resolve_fill(request)?),
            Command::Host(function) => Work::Host(function.clone()),
            Command::AwaitValue(wait) => {
                self.address_space().check_range(wait.address, wait.bytes as u64)?;
                Work::AwaitValue(*wait)
            }
            Command::AwaitEvent(event) => {
                let recorded = self.events.get(*event)?.ticket()?.cloned();
                let predecessors: Vec<_> = predecessors.iter().cloned().chain(recorded).collect();
                return Ok(self.add_task(origin, Work::Marker, &predecessors));
            }
            Command::RecordEvent(event) => {
                Code::InvalidHandle.unless(self.events.contains(*event))?;
                let ticket = self.add_task(origin, Work::Marker, predecessors);
                self.events.get_mut(*event)?.recorded = Recorded::InStream(ticket.clone());
                return Ok(ticket);
            }
            Command::Allocate(allocation) => self.revive_graph_allocation(allocation).map(|()| Work::Marker)?,
            Command::Free(address) => self.retire_graph_allocation(*address).map(|()| Work::Marker)?,
            Command::Child(_) | Command::Branch(_) | Command::Empty => Work::Marker,
        };
        Ok(self.add_task(origin, work, predecessors))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_32_bit_wait_compares_cyclically_and_ignores_the_high_word() {
        let wait = |comparison, operand| ValueWait { address: 0, bytes: 4, comparison, operand };
        assert!(wait(Comparison::AtLeast, 0xffff_fff0).is_over(3));
        assert!(!wait(Comparison::AtLeast, 4).is_over(3));
        assert!(!wait(Comparison::Nor, 0xffff_0000).is_over(0xffff));
        assert!(wait(Comparison::Nor, 0xffff_0000).is_over(0xfffe));
    }
}
