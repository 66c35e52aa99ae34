//! The queue behind an input.

use super::wiring::FRACTION_BITS;
use super::{Credit, Envelope, Message, MessageType, Outbox, Wiring};
use crate::{Clock, Cycle, NEVER, Result};
use std::any::TypeId;

#[repr(C)]
pub(crate) struct InputState {
    /// When the first message can be received; `NEVER` if there is none.
    ready: Cycle,
    /// The cycle after the last receive.
    retry: Cycle,
    /// When the wire is free, in fractions of a cycle.
    free: u64,
    /// `queue[head..]` waits, ordered by arrival, then sender, then order of sending.
    head: usize,
    queue: Vec<Envelope>,
    /// The type of every payload in the queue: links only join ports of one type.
    message: TypeId,
    pub wiring: Wiring,
}

impl InputState {
    pub fn new(message: TypeId, wiring: Wiring) -> InputState {
        InputState { ready: NEVER, retry: 0, free: 0, head: 0, queue: Vec::new(), message, wiring }
    }

    #[inline]
    pub fn ready(&self) -> Cycle {
        self.ready
    }

    pub fn waiting(&self) -> &[Envelope] {
        &self.queue[self.head..]
    }

    /// When to wake a component that was last woken at `woken`. A message that it saw then and left doesn't count,
    /// unless it took another and so may only have run out of time.
    #[inline]
    pub fn next_wake(&self, woken: Cycle) -> Cycle {
        let due = self.ready.max(self.retry);
        if due > woken { due } else { NEVER }
    }

    /// Queues a message, and returns its cycle if it is now the first.
    #[inline]
    pub fn deliver(&mut self, envelope: &Envelope) -> Cycle {
        if self.queue.len() == self.queue.capacity() && self.head * 2 >= self.queue.len() {
            self.queue.drain(..self.head);
            self.head = 0;
        }
        self.queue.push(*envelope);
        let order = |envelope: &Envelope| u128::from(envelope.arrival) << 16 | u128::from(envelope.peer);
        let waiting = &mut self.queue[self.head..];
        let mut position = waiting.len() - 1;
        while position > 0 && order(&waiting[position - 1]) > order(envelope) {
            waiting[position] = waiting[position - 1];
            position -= 1;
        }
        waiting[position] = *envelope;
        if position > 0 {
            return NEVER;
        }
        self.ready = envelope.arrival.max(self.free >> FRACTION_BITS);
        self.ready
    }

    #[inline]
    pub fn peek<M: Message>(&self, now: Cycle) -> Option<(u16, &M)> {
        if self.ready > now {
            return None;
        }
        assert!(self.message == TypeId::of::<M>(), "this input belongs to another component");
        let envelope = &self.queue[self.head];
        // SAFETY: every payload in the queue has the type `self.message`, which was just found to be `M`.
        Some((envelope.peer, unsafe { envelope.payload.get() }))
    }

    #[inline]
    pub fn messages<M: Message>(&self) -> impl Iterator<Item = &M> {
        assert!(self.message == TypeId::of::<M>(), "this input belongs to another component");
        // SAFETY: as in `peek`.
        self.waiting().iter().map(|envelope| unsafe { envelope.payload.get() })
    }

    /// Serialises the payload of each waiting message.
    pub fn save_payloads(&self, message: MessageType) -> Result<Vec<Vec<u8>>> {
        assert!(self.message == message.id, "this input has another type");
        // SAFETY: as in `peek`.
        self.waiting().iter().map(|envelope| unsafe { (message.save)(&envelope.payload) }).collect()
    }

    /// Removes the first message, which must be ready, and returns its credit.
    #[inline]
    pub fn pop(&mut self, now: Cycle, clock: Clock, outbox: &mut Outbox) {
        let Envelope { arrival, peer, bytes, .. } = self.queue[self.head];
        let run = self.wiring.run_mut(peer);
        self.free = self.free.max(now << FRACTION_BITS) + run.carry(bytes);
        self.retry = now + 1;
        run.traffic.queued_cycles += now - arrival;
        if run.credits != 0 {
            let (to, peer) = run.far_end(peer);
            let (time, arrival) = run.arrival(clock.time_of(now));
            outbox.bag(to, run.within_window, time).credits.push(Credit { arrival, to, peer });
        }
        self.head += 1;
        if let Some(next) = self.queue.get(self.head) {
            self.ready = next.arrival.max(self.free >> FRACTION_BITS);
        } else {
            self.queue.clear();
            (self.head, self.ready) = (0, NEVER);
        }
    }

    /// The timing state apart from the queue, for a checkpoint.
    pub fn timing(&self) -> [u64; 2] {
        [self.retry, self.free]
    }

    /// Empties the queue and sets the rest of the timing state.
    pub fn restart(&mut self, [retry, free]: [u64; 2]) {
        self.queue.clear();
        (self.ready, self.retry, self.free, self.head) = (NEVER, retry, free, 0);
    }
}
