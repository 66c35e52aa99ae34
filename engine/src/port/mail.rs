//! Messages and credits on their way from one component to another.

use super::Payload;
use crate::prefetch::prefetch_line;
use crate::{Cycle, Time};

/// How many envelopes ahead a bag's memory is fetched.
const WRITE_AHEAD: usize = 8;

/// A component and one of its inputs or outputs, packed so that an array's ports are evenly spaced numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Address(pub u32);

impl Address {
    pub const MAX_PORTS: usize = 1 << 8;

    pub fn new(node: usize, port: usize) -> Address {
        Address((node * Self::MAX_PORTS + port) as u32)
    }

    #[inline(always)]
    pub fn node(self) -> usize {
        self.0 as usize / Self::MAX_PORTS
    }

    #[inline(always)]
    pub fn port(self) -> usize {
        self.0 as usize % Self::MAX_PORTS
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Envelope {
    /// In the receiver's cycles.
    pub arrival: Cycle,
    pub to: Address,
    /// The sender, as the receiver numbers its peers.
    pub peer: u16,
    pub bytes: u16,
    pub payload: Payload,
}

impl Envelope {
    /// Its rank in a queue. Equal ones stay in the order in which they were sent.
    #[inline(always)]
    pub fn order(&self) -> u64 {
        self.arrival << 16 | u64::from(self.peer)
    }
}

/// Room for one more message, on its way back to the sender.
#[derive(Clone, Copy, Default)]
pub(crate) struct Credit {
    /// In the sender's cycles.
    pub arrival: Cycle,
    pub to: Address,
    pub peer: u16,
}

#[derive(Default)]
pub(crate) struct Mail {
    pub messages: Vec<Envelope>,
    /// The island that each is for, apart, so that they can be sorted without being read.
    pub islands: Vec<u32>,
    pub credits: Vec<Credit>,
}

impl Mail {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.credits.is_empty()
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.messages.clear();
        self.islands.clear();
        self.credits.clear();
    }
}

/// How many windows an island runs at a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Stride {
    #[default]
    Single,
    Double,
}

impl Stride {
    pub const ALL: [Stride; 2] = [Stride::Single, Stride::Double];

    /// Which of an outbox's bags is for the islands of this stride that `worker` has.
    #[inline(always)]
    pub fn bag(self, worker: usize) -> usize {
        worker * Self::ALL.len() + self as usize
    }
}

/// Where a component is: its island, its position there, and the worker that has the island.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub stride: Stride,
    pub worker: u32,
    pub island: u32,
    pub member: u32,
}

/// What one worker's components have sent during a window.
#[derive(Default)]
pub(crate) struct Outbox {
    /// Mail for each worker and stride, then mail that the running island needs within this window.
    pub bags: Vec<Mail>,
    /// The place of every component.
    pub places: std::sync::Arc<[Place]>,
    /// For each stride, no mail of this window arrives before this.
    pub earliest: [Time; 2],
}

impl Outbox {
    /// Posts a message that arrives at `time`.
    #[inline(always)]
    pub fn post(&mut self, envelope: Envelope, within_window: bool, time: Time) {
        let island = self.places[envelope.to.node()].island;
        let bag = self.bag(envelope.to, within_window, time);
        prefetch_line(bag.messages.as_ptr_range().end.wrapping_add(WRITE_AHEAD));
        prefetch_line(bag.islands.as_ptr_range().end.wrapping_add(4 * WRITE_AHEAD));
        bag.messages.push(envelope);
        bag.islands.push(island);
    }

    /// Posts a credit that arrives at `time`.
    #[inline(always)]
    pub fn post_credit(&mut self, credit: Credit, within_window: bool, time: Time) {
        let credits = &mut self.bag(credit.to, within_window, time).credits;
        prefetch_line(credits.as_ptr_range().end.wrapping_add(2 * WRITE_AHEAD));
        credits.push(credit);
    }

    /// The bag for mail to `to` that arrives at `time`.
    #[inline(always)]
    fn bag(&mut self, to: Address, within_window: bool, time: Time) -> &mut Mail {
        let index = if within_window {
            self.bags.len() - 1
        } else {
            let Place { stride, worker, .. } = self.places[to.node()];
            self.earliest[stride as usize] = self.earliest[stride as usize].min(time);
            stride.bag(worker as usize)
        };
        &mut self.bags[index]
    }
}
