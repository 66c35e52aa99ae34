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

    #[inline]
    pub fn node(self) -> usize {
        self.0 as usize / Self::MAX_PORTS
    }

    #[inline]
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
    #[inline]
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
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.credits.is_empty()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.messages.clear();
        self.islands.clear();
        self.credits.clear();
    }
}

/// Where a component is: its island, its position there, and the worker that has the island.
#[derive(Clone, Copy, Default)]
pub(crate) struct Place {
    pub worker: u32,
    pub island: u32,
    pub member: u32,
}

/// What one worker's components have sent during a window.
#[derive(Default)]
pub(crate) struct Outbox {
    /// Mail for each worker, then mail that the running island needs within this window.
    pub bags: Vec<Mail>,
    /// The place of every component.
    pub places: std::sync::Arc<[Place]>,
    /// No mail in the workers' bags arrives before this.
    pub earliest: Time,
}

impl Outbox {
    /// Posts a message that arrives at `time`.
    #[inline]
    pub fn post(&mut self, envelope: Envelope, within_window: bool, time: Time) {
        let island = self.places[envelope.to.node()].island;
        let bag = self.bag(envelope.to, within_window, time);
        prefetch_line(bag.messages.as_ptr_range().end.wrapping_add(WRITE_AHEAD));
        bag.messages.push(envelope);
        bag.islands.push(island);
    }

    /// The bag for mail to `to` that arrives at `time`.
    #[inline]
    pub fn bag(&mut self, to: Address, within_window: bool, time: Time) -> &mut Mail {
        let index = if within_window {
            self.bags.len() - 1
        } else {
            self.earliest = self.earliest.min(time);
            self.places[to.node()].worker as usize
        };
        &mut self.bags[index]
    }
}
