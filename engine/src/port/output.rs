//! The wire and the credits behind an output.

use super::wiring::FRACTION_BITS;
use super::{Credit, Envelope, Message, Outbox, Payload, Wiring};
use crate::{Clock, Cycle, NEVER};
use serde::{Deserialize, Serialize};
use std::any::TypeId;

/// Set in a peer's count of used credits while the component waits for one.
const WANTED: u16 = 1 << 15;

/// Credits come back lazily: those on their way are only looked at when a peer seems to have none left.
#[derive(Clone, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Flow {
    /// How many peers are `WANTED`.
    wanted: u32,
    /// When the wire is free, in fractions of a cycle.
    free: u64,
    /// The earliest arrival in `returning`.
    first_return: Cycle,
    /// The arrival and the peer of each credit on its way back, in no order.
    returning: Vec<(Cycle, u16)>,
    /// For each peer, the credits in use.
    used: Box<[u16]>,
}

impl Flow {
    fn new(peers: usize) -> Flow {
        Flow { wanted: 0, free: 0, first_return: NEVER, returning: Vec::new(), used: vec![0; peers].into() }
    }

    /// Counts the credits that have arrived by `now`.
    #[inline(never)]
    fn collect(&mut self, now: Cycle) {
        let mut first_return = NEVER;
        self.returning.retain(|&(arrival, peer)| {
            if arrival > now {
                first_return = first_return.min(arrival);
                return true;
            }
            let used = &mut self.used[usize::from(peer)];
            self.wanted -= u32::from(*used & WANTED != 0);
            *used = (*used & !WANTED) - 1;
            false
        });
        self.first_return = first_return;
    }
}

#[repr(C)]
pub(crate) struct OutputState {
    pub flow: Flow,
    message: TypeId,
    pub wiring: Wiring,
}

impl OutputState {
    pub const MAX_CREDITS: u16 = WANTED - 1;

    pub fn new(message: TypeId, wiring: Wiring) -> OutputState {
        OutputState { flow: Flow::new(wiring.peers()), message, wiring }
    }

    #[inline]
    pub fn free_at(&self) -> Cycle {
        self.flow.free >> FRACTION_BITS
    }

    /// Whether `peer` has room. If not, its next credit wakes the component.
    #[inline]
    pub fn has_credit(&mut self, peer: usize, now: Cycle) -> bool {
        let Some(&used) = self.flow.used.get(peer) else { self.no_such_peer(peer) };
        let credits = self.wiring.run(peer as u16).credits;
        used < credits || credits == 0 || self.wait_for_credit(peer, now)
    }

    #[cold]
    fn no_such_peer(&self, peer: usize) -> ! {
        panic!("sent to peer {peer} of a port that has {}", self.flow.used.len())
    }

    /// Takes back one credit of `peer` if it has arrived. Those of other peers that are waited for stay, to wake
    /// the component.
    fn wait_for_credit(&mut self, peer: usize, now: Cycle) -> bool {
        let flow = &mut self.flow;
        let before = flow.used[peer];
        if flow.first_return <= now {
            if flow.wanted == u32::from(before & WANTED != 0) {
                flow.collect(now);
            } else if let Some(index) = flow.returning.iter().position(|c| usize::from(c.1) == peer && c.0 <= now) {
                flow.returning.remove(index);
                flow.wanted -= u32::from(before & WANTED != 0);
                flow.used[peer] = (before & !WANTED) - 1;
            }
        }
        if flow.used[peer] != before {
            return true;
        }
        flow.wanted += u32::from(before & WANTED == 0);
        flow.used[peer] |= WANTED;
        false
    }

    /// Sends to a peer that has room, no sooner than `earliest`. Returns the cycle of departure.
    #[inline]
    pub fn send<M: Message>(
        &mut self,
        peer: usize,
        message: M,
        earliest: Cycle,
        clock: Clock,
        outbox: &mut Outbox,
    ) -> Cycle {
        assert!(self.message == TypeId::of::<M>(), "this output belongs to another component");
        let run = self.wiring.run_mut(peer as u16);
        let bytes = u16::try_from(message.wire_bytes()).unwrap_or(u16::MAX);
        let duration = run.carry(bytes);
        let start = self.flow.free.max(earliest << FRACTION_BITS);
        self.flow.free = start + duration;
        self.flow.used[peer] += u16::from(run.credits != 0);
        let (to, peer) = run.far_end(peer as u16);
        let (time, arrival) = run.arrival(clock.time_of(start >> FRACTION_BITS));
        let envelope = Envelope { arrival, to, peer, bytes, payload: Payload::new(message) };
        outbox.bag(to, run.within_window, time).messages.push(envelope);
        start >> FRACTION_BITS
    }

    /// Notes a credit on its way to a component last woken at `woken`, and returns its cycle if it is waited for.
    #[inline]
    pub fn deliver(&mut self, credit: &Credit, woken: Cycle) -> Cycle {
        let flow = &mut self.flow;
        if flow.returning.len() == flow.returning.capacity() && flow.first_return <= woken {
            flow.collect(woken);
            flow.returning.reserve(flow.returning.len());
        }
        flow.returning.push((credit.arrival, credit.peer));
        flow.first_return = flow.first_return.min(credit.arrival);
        if flow.wanted > 0 && flow.used[usize::from(credit.peer)] & WANTED != 0 { credit.arrival } else { NEVER }
    }

    /// When the first credit arrives that a component, last woken at `woken`, still waits for.
    #[inline]
    pub fn next_wake(&mut self, woken: Cycle) -> Cycle {
        if self.flow.wanted == 0 { NEVER } else { self.first_wanted_return(woken) }
    }

    fn first_wanted_return(&mut self, woken: Cycle) -> Cycle {
        let flow = &mut self.flow;
        if flow.first_return <= woken {
            flow.collect(woken);
        }
        let wanted = flow.returning.iter().filter(|credit| flow.used[usize::from(credit.1)] & WANTED != 0);
        wanted.map(|credit| credit.0).min().unwrap_or(NEVER)
    }

    /// The peers that the component waits for room at.
    pub fn wanted_peers(&self) -> impl Iterator<Item = usize> {
        self.flow.used.iter().enumerate().filter(|(_, used)| *used & WANTED != 0).map(|(peer, _)| peer)
    }

    /// Takes the state from a checkpoint, if that has as many peers.
    pub fn restore(&mut self, flow: Flow) -> bool {
        let fits = flow.used.len() == self.flow.used.len();
        if fits {
            self.flow = flow;
        }
        fits
    }

    /// Frees the wire and takes back every credit.
    pub fn restart(&mut self) {
        self.flow = Flow::new(self.flow.used.len());
    }
}
