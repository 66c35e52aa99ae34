//! The queue behind an input.

use super::wiring::FRACTION_BITS;
use super::{Credit, Envelope, Message, MessageType, Outbox, Wiring};
use crate::prefetch::{prefetch, prefetch_line};
use crate::{Clock, Cycle, NEVER, Result};
use std::any::TypeId;

const PREFETCHED_BYTES: usize = 8192;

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
    /// The size of the last delivery.
    delivered: usize,
    /// The type of every payload in the queue: links only join ports of one type.
    message: TypeId,
    pub wiring: Wiring,
}

impl InputState {
    pub fn new(message: TypeId, wiring: Wiring) -> InputState {
        InputState { ready: NEVER, retry: 0, free: 0, head: 0, queue: Vec::new(), delivered: 0, message, wiring }
    }

    #[inline(always)]
    pub fn ready(&self) -> Cycle {
        self.ready
    }

    pub fn waiting(&self) -> &[Envelope] {
        &self.queue[self.head..]
    }

    /// When to wake a component that was last woken at `woken`. A message that it saw then and left doesn't count,
    /// unless it took another and so may only have run out of time.
    #[inline(always)]
    pub fn next_wake(&self, woken: Cycle) -> Cycle {
        let due = self.ready.max(self.retry);
        if due > woken { due } else { NEVER }
    }

    /// Merges messages, which are in order, into the queue. Returns the first one's cycle if it now leads the queue.
    #[inline(always)]
    pub fn deliver<'a>(&mut self, new: impl DoubleEndedIterator<Item = &'a Envelope> + Clone) -> Cycle {
        if self.head * 2 >= self.queue.len() {
            self.queue.drain(..self.head);
            self.head = 0;
        }
        let mut old = self.queue.len();
        for envelope in new.clone() {
            self.queue.push(*envelope);
        }
        self.delivered = self.queue.len() - old;
        if old > self.head && self.queue[old - 1].order() > self.queue[old].order() {
            let mut free = self.queue.len();
            for envelope in new.rev() {
                while old > self.head && self.queue[old - 1].order() > envelope.order() {
                    (old, free) = (old - 1, free - 1);
                    self.queue[free] = self.queue[old];
                }
                free -= 1;
                self.queue[free] = *envelope;
            }
        }
        if old > self.head {
            return NEVER;
        }
        self.ready = self.queue[self.head].arrival.max(self.free >> FRACTION_BITS);
        self.ready
    }

    /// Starts to fetch what a delivery will move, and where it will put it.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(self.waiting(), PREFETCHED_BYTES);
        // The last delivery tells how much room the next will take.
        let room =
            self.queue.as_ptr().wrapping_add(if self.head * 2 >= self.queue.len() { 0 } else { self.queue.len() });
        (0..self.delivered.min(PREFETCHED_BYTES / size_of::<Envelope>()))
            .for_each(|index| prefetch_line(room.wrapping_add(index)));
    }

    #[inline(always)]
    pub fn peek<M: Message>(&self, now: Cycle) -> Option<(u16, &M)> {
        if self.ready > now {
            return None;
        }
        assert!(self.message == TypeId::of::<M>(), "this input belongs to another component");
        let envelope = &self.queue[self.head];
        // SAFETY: every payload in the queue has the type `self.message`, which was just found to be `M`.
        Some((envelope.peer, unsafe { envelope.payload.get() }))
    }

    #[inline(always)]
    pub fn messages<M: Message>(&self, skipped: usize) -> impl Iterator<Item = &M> {
        assert!(self.message == TypeId::of::<M>(), "this input belongs to another component");
        let envelopes = self.queue.get(self.head + skipped..).unwrap_or_default();
        // SAFETY: as in `peek`.
        envelopes.iter().map(|envelope| unsafe { envelope.payload.get() })
    }

    /// Serialises the payload of each waiting message.
    pub fn save_payloads(&self, message: MessageType) -> Result<Vec<Vec<u8>>> {
        assert!(self.message == message.id, "this input has another type");
        // SAFETY: as in `peek`.
        self.waiting().iter().map(|envelope| unsafe { (message.save)(&envelope.payload) }).collect()
    }

    /// Removes the first message, which must be ready, and returns its credit.
    #[inline(always)]
    pub fn pop(&mut self, now: Cycle, clock: Clock, outbox: &mut Outbox) {
        let Envelope { arrival, peer, bytes, .. } = self.queue[self.head];
        let run = self.wiring.run_mut(peer);
        self.free = self.free.max(now << FRACTION_BITS) + run.carry(bytes);
        self.retry = now + 1;
        run.traffic.queued_cycles += now - arrival;
        if run.credits != 0 {
            let (to, peer) = run.far_end(peer);
            let (time, arrival) = run.arrival(clock.time_of(now));
            outbox.post_credit(Credit { arrival, to, peer }, run.within_window, time);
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
