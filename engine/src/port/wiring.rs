//! Where each peer of a port is. Regular wiring compresses to a run or two, however many peers there are.

use super::Address;
use crate::{Clock, Cycle, Time};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Ports count busy time in fractions of a cycle, so that a width need not divide a message's size.
pub(crate) const FRACTION_BITS: u32 = 16;

/// What has passed through a port to or from the peers of one run.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Traffic {
    pub messages: u64,
    pub bytes: u64,
    /// Cycles that messages spent in an input's queue after they arrived.
    pub queued_cycles: u64,
}

/// Consecutive peers that lie evenly spaced behind the same link.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub first_peer: u16,
    pub count: u16,
    pub address: Address,
    pub address_step: u32,
    /// What the first peer calls this port.
    pub remote_peer: u16,
    pub remote_peer_step: u16,
    /// Messages that may be unreceived at once for each peer; 0 for no limit.
    pub credits: u16,
    /// Whether mail may arrive in the window in which it is sent, as it only can within an island.
    pub within_window: bool,
    /// Fractions of this port's cycle that a byte occupies it.
    pub byte_time: u32,
    /// Of messages from an output, and of credits from an input.
    pub latency: Time,
    pub remote_clock: Clock,
    /// The link's position in the graph, twice, plus one for its backward direction.
    pub channel: u32,
    pub traffic: Traffic,
}

impl Run {
    /// The fractions of a cycle of `clock` that a byte takes at a bandwidth.
    pub fn byte_time(clock: Clock, bytes_per_second: Option<f64>) -> u32 {
        bytes_per_second.map_or(0, |rate| (clock.hertz() / rate * f64::from(1 << FRACTION_BITS)).round() as u32)
    }

    /// Counts a message, and returns the fractions of a cycle that it occupies the port.
    #[inline(always)]
    pub fn carry(&mut self, bytes: u16) -> u64 {
        self.traffic.messages += 1;
        self.traffic.bytes += u64::from(bytes);
        u64::from(bytes) * u64::from(self.byte_time)
    }

    /// The address of `peer`, and what it calls this port.
    #[inline(always)]
    pub fn far_end(&self, peer: u16) -> (Address, u16) {
        let offset = peer - self.first_peer;
        let address = self.address.0.wrapping_add(self.address_step.wrapping_mul(offset.into()));
        (Address(address), self.remote_peer.wrapping_add(self.remote_peer_step.wrapping_mul(offset)))
    }

    /// When something that leaves at `departure` arrives: the time, and the far end's next cycle.
    #[inline(always)]
    pub fn arrival(&self, departure: Time) -> (Time, Cycle) {
        let cycle = self.remote_clock.cycle_from(departure + self.latency);
        (self.remote_clock.time_of(cycle), cycle)
    }

    /// Takes in the single peer of `next` if it continues this run.
    fn absorb(&mut self, next: &Run) -> bool {
        let mut grown = *self;
        if self.count == 1 {
            grown.address_step = next.address.0.wrapping_sub(self.address.0);
            grown.remote_peer_step = next.remote_peer.wrapping_sub(self.remote_peer);
        }
        let link = |run: &Run| (run.channel, run.within_window, run.remote_clock);
        let continues = link(self) == link(next) && grown.far_end(next.first_peer) == (next.address, next.remote_peer);
        if continues {
            *self = Run { count: self.count + 1, ..grown };
        }
        continues
    }
}

#[derive(Default)]
pub(crate) struct Wiring(pub SmallVec<[Run; 1]>);

impl Wiring {
    /// Adds the next peer, given as a run of one.
    pub fn push(&mut self, peer: Run) {
        if !self.0.last_mut().is_some_and(|last| last.absorb(&peer)) {
            self.0.push(peer);
        }
    }

    #[inline(always)]
    pub fn peers(&self) -> usize {
        self.0.last().map_or(0, |run| usize::from(run.first_peer) + usize::from(run.count))
    }

    #[inline(always)]
    pub fn run_mut(&mut self, peer: u16) -> &mut Run {
        match &mut self.0[..] {
            [only] => only,
            runs => &mut runs[position_of(peer, runs)],
        }
    }

    /// The run of `peer`, which must exist.
    #[inline(always)]
    pub fn run(&self, peer: u16) -> &Run {
        match &self.0[..] {
            [only] => only,
            runs => &runs[position_of(peer, runs)],
        }
    }
}

#[inline(never)]
fn position_of(peer: u16, runs: &[Run]) -> usize {
    runs.partition_point(|run| run.first_peer <= peer) - 1
}
