//! The ports that a component holds.

use super::Message;
use crate::{Context, Cycle};
use serde::{Deserialize, Serialize};
use std::marker::PhantomData;

/// One of the ports that a port is wired to. They are numbered from 0, in the order of the topology's links.
pub type Peer = usize;

/// Receives messages from any number of outputs, in one queue ordered by arrival, then by peer.
///
/// The component is woken when a message is first in the queue, has arrived, and the link's width allows it. It may
/// leave the message there, which holds the sender back; then it must itself arrange to be woken again.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Input<M> {
    index: u8,
    message: PhantomData<M>,
}

impl<M: Message> Input<M> {
    pub(crate) fn new(index: usize) -> Self {
        Input { index: index as u8, message: PhantomData }
    }

    /// The next message and its sender, if it can be received now. It stays in the queue.
    #[inline(always)]
    pub fn peek(self, context: &Context) -> Option<(Peer, M)> {
        let (peer, message) = context.ports.inputs[usize::from(self.index)].peek(context.now)?;
        Some((peer.into(), *message))
    }

    /// Takes the next message, if it can be received now, which starts a credit back to its sender.
    #[inline(always)]
    pub fn recv(self, context: &mut Context) -> Option<(Peer, M)> {
        let received = self.peek(context)?;
        context.ports.inputs[usize::from(self.index)].pop(context.now, context.ports.clock, context.outbox);
        Some(received)
    }

    /// The first cycle at which the next message can be received, perhaps a past one, or [`NEVER`](crate::NEVER).
    /// Before [`Context::limit`], no other message will come sooner.
    #[inline(always)]
    pub fn ready_at(self, context: &Context) -> Cycle {
        context.ports.inputs[usize::from(self.index)].ready()
    }

    /// The messages in the queue, including those yet to arrive, for prefetching the host's memory. A model must not
    /// depend on them.
    #[inline(always)]
    #[doc(hidden)]
    pub fn upcoming<'a>(self, context: &'a Context) -> impl Iterator<Item = &'a M> {
        context.ports.inputs[usize::from(self.index)].messages(0)
    }

    /// The one of the [`upcoming`](Self::upcoming) messages at `position`.
    #[inline(always)]
    #[doc(hidden)]
    pub fn upcoming_at<'a>(self, context: &'a Context, position: usize) -> Option<&'a M> {
        context.ports.inputs[usize::from(self.index)].messages(position).next()
    }

    /// How many outputs are wired to this input.
    #[inline(always)]
    pub fn peers(self, context: &Context) -> usize {
        context.ports.inputs[usize::from(self.index)].wiring.peers()
    }
}

/// Sends messages to any number of inputs over one wire, in order.
///
/// A message leaves when the wire is free, occupies it for its size over the link's width, and arrives the link's
/// latency after it left. It holds one of its peer's credits until that has travelled back from the receive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Output<M> {
    index: u8,
    message: PhantomData<M>,
}

impl<M: Message> Output<M> {
    pub(crate) fn new(index: usize) -> Self {
        Output { index: index as u8, message: PhantomData }
    }

    /// Whether `peer` has room for a message. If not, the component is woken when it has.
    #[inline(always)]
    pub fn can_send(self, context: &mut Context, peer: Peer) -> bool {
        context.ports.outputs[usize::from(self.index)].has_credit(peer, context.now)
    }

    /// When `peer`, which had no room, will have some, or [`NEVER`](crate::NEVER). Before [`Context::limit`], it won't
    /// have any sooner.
    #[inline(always)]
    pub fn room_at(self, context: &Context, peer: Peer) -> Cycle {
        context.ports.outputs[usize::from(self.index)].room_at(peer, context.now)
    }

    /// Sends `message` if `peer` has room, and says whether it did. If not, the component is woken when it has.
    #[inline(always)]
    #[must_use]
    pub fn try_send(self, context: &mut Context, peer: Peer, message: M) -> bool {
        let room = self.can_send(context, peer);
        if room {
            let output = &mut context.ports.outputs[usize::from(self.index)];
            output.send(peer, message, context.now, context.ports.clock, context.outbox);
        }
        room
    }

    /// Sends `message`, and returns the cycle at which it leaves.
    ///
    /// # Panics
    /// If `peer` has no room: ask [`can_send`](Self::can_send) first.
    #[inline(always)]
    pub fn send(self, context: &mut Context, peer: Peer, message: M) -> Cycle {
        self.send_at(context, peer, message, context.now)
    }

    /// Like [`send`](Self::send), but the message leaves no sooner than `cycle`, and later messages follow it. This
    /// models a pipeline's latency with no queue and no second wake-up.
    #[inline(always)]
    pub fn send_at(self, context: &mut Context, peer: Peer, message: M, cycle: Cycle) -> Cycle {
        assert!(self.can_send(context, peer), "sent to peer {peer}, which has no room");
        let output = &mut context.ports.outputs[usize::from(self.index)];
        output.send(peer, message, cycle.max(context.now), context.ports.clock, context.outbox)
    }

    /// The cycle, perhaps a past one, by which all that was sent has left.
    #[inline(always)]
    pub fn free_at(self, context: &Context) -> Cycle {
        context.ports.outputs[usize::from(self.index)].free_at()
    }

    /// How many inputs this output is wired to.
    #[inline(always)]
    pub fn peers(self, context: &Context) -> usize {
        context.ports.outputs[usize::from(self.index)].wiring.peers()
    }
}

/// A port that sends `S` and receives `R`, such as requests and their replies. One link wires it to a
/// `Duplex<R, S>`, and a peer has the same number in both directions.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Duplex<S, R> {
    /// The sending half.
    pub output: Output<S>,
    /// The receiving half.
    pub input: Input<R>,
}
