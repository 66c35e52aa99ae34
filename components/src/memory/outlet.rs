//! An output with a queue of its own.

use std::collections::VecDeque;

use heddle_engine::{Context, Cycle, Message, NEVER, Output, Peer};
use serde::{Deserialize, Serialize};

/// An output that keeps, in order, what its peers have no room for. The returning credit wakes the component, which
/// calls [`flush`](Self::flush) at every wake-up, and stops taking work while the [`backlog`](Self::backlog) is long.
#[derive(Serialize, Deserialize)]
#[serde(bound = "M: Message")]
pub struct Outlet<M> {
    output: Output<M>,
    backlog: VecDeque<(Peer, Cycle, M)>,
}

impl<M: Message> Outlet<M> {
    /// An empty queue in front of `output`.
    pub fn new(output: Output<M>) -> Self {
        Self { output, backlog: VecDeque::new() }
    }

    /// Sends `message` no sooner than `cycle`, or keeps it until `peer` has room.
    #[inline(always)]
    pub fn send_at(&mut self, context: &mut Context, peer: Peer, message: M, cycle: Cycle) {
        if self.backlog.is_empty() && self.output.can_send(context, peer) {
            self.output.send_at(context, peer, message, cycle);
        } else {
            self.backlog.push_back((peer, cycle, message));
        }
    }

    /// Sends what there now is room for.
    #[inline(always)]
    pub fn flush(&mut self, context: &mut Context) {
        if !self.backlog.is_empty() {
            self.send_backlog(context);
        }
    }

    #[inline(never)]
    fn send_backlog(&mut self, context: &mut Context) {
        while let Some(&(peer, cycle, message)) = self.backlog.front()
            && self.output.can_send(context, peer)
        {
            self.output.send_at(context, peer, message, cycle);
            self.backlog.pop_front();
        }
    }

    /// When a [`flush`](Self::flush) will next send something, as far as is known.
    #[inline(always)]
    pub(crate) fn room_at(&self, context: &Context) -> Cycle {
        self.backlog.front().map_or(NEVER, |&(peer, ..)| self.output.room_at(context, peer))
    }

    /// How many messages wait for room.
    #[inline(always)]
    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }
}
