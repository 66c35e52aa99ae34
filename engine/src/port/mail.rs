//! Messages and credits on their way from one component to another.

use super::Payload;
use crate::{Cycle, Time};

/// A component and one of its inputs or outputs, packed so that an array's ports are evenly spaced numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// Room for one more message, on its way back to the sender.
#[derive(Clone, Copy)]
pub(crate) struct Credit {
    /// In the sender's cycles.
    pub arrival: Cycle,
    pub to: Address,
    pub peer: u16,
}

#[derive(Default)]
pub(crate) struct Mail {
    pub messages: Vec<Envelope>,
    pub credits: Vec<Credit>,
}

impl Mail {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.credits.is_empty()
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
