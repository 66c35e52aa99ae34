//! The wire and the credits behind an output.

use super::wiring::FRACTION_BITS;
use super::{Credit, Envelope, Message, Outbox, Payload, Wiring};
use crate::prefetch::prefetch;
use crate::{Clock, Cycle, NEVER};
use serde::{Deserialize, Serialize};
use std::any::TypeId;

/// Set in a peer's count of used credits while the component waits for one.
const WANTED: u16 = 1 << 15;
const PREFETCHED_BYTES: usize = 512;

/// A credit on its way back: its arrival, above its peer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Returning(u64);

impl Returning {
    fn arrival(self) -> Cycle {
        self.0 >> 16
    }

    fn peer(self) -> usize {
        usize::from(self.0 as u16)
    }
}

/// Credits come back lazily: those on their way are only put in order when a peer seems to have none left.
#[derive(Clone, Serialize, Deserialize)]
#[repr(C)]
pub(crate) struct Flow {
    /// How many peers are `WANTED`.
    wanted: u32,
    /// Whether `returning` is in order, the latest first.
    sorted: bool,
    /// The arrival of the last credit that was waited for.
    awaited: Cycle,
    /// When the wire is free, in fractions of a cycle.
    free: u64,
    returning: Vec<Returning>,
    /// For each peer, the credits in use.
    used: Box<[u16]>,
}

impl Flow {
    fn new(peers: usize) -> Flow {
        Flow { wanted: 0, sorted: true, awaited: 0, free: 0, returning: Vec::new(), used: vec![0; peers].into() }
    }

    /// Counts the credits that have arrived by `now`.
    #[inline(never)]
    fn collect(&mut self, now: Cycle) {
        if !std::mem::replace(&mut self.sorted, true) {
            self.returning.sort_unstable_by(|first, second| second.cmp(first));
        }
        while let Some(credit) = self.returning.pop_if(|credit| credit.arrival() <= now) {
            let used = &mut self.used[credit.peer()];
            if *used & WANTED != 0 {
                (self.wanted, self.awaited) = (self.wanted - 1, credit.arrival());
            }
            *used = (*used & !WANTED) - 1;
        }
    }

    /// Counts the credits that had arrived by the last wake-up, none of which is waited for any more.
    #[inline(never)]
    fn make_room(&mut self, woken: Cycle) {
        let mut kept = 0;
        for index in 0..self.returning.len() {
            let credit = self.returning[index];
            self.used[credit.peer()] -= u16::from(credit.arrival() <= woken);
            self.returning[kept] = credit;
            kept += usize::from(credit.arrival() > woken);
        }
        self.returning.truncate(kept);
        self.returning.reserve(kept);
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

    #[inline(always)]
    pub fn free_at(&self) -> Cycle {
        self.flow.free >> FRACTION_BITS
    }

    /// Whether `peer` has room. If not, its next credit wakes the component.
    #[inline(always)]
    pub fn has_credit(&mut self, peer: usize, now: Cycle) -> bool {
        let Some(&used) = self.flow.used.get(peer) else { self.no_such_peer(peer) };
        let credits = self.wiring.run(peer as u16).credits;
        used < credits || credits == 0 || self.wait_for_credit(peer, credits, now)
    }

    #[cold]
    fn no_such_peer(&self, peer: usize) -> ! {
        panic!("sent to peer {peer} of a port that has {}", self.flow.used.len())
    }

    fn wait_for_credit(&mut self, peer: usize, credits: u16, now: Cycle) -> bool {
        let flow = &mut self.flow;
        flow.wanted -= u32::from(flow.used[peer] & WANTED != 0);
        flow.used[peer] &= !WANTED;
        flow.collect(now);
        if flow.used[peer] < credits {
            return true;
        }
        flow.wanted += 1;
        flow.used[peer] |= WANTED;
        false
    }

    /// When `peer`, which was refused, has room, as far as is known.
    pub fn room_at(&self, peer: usize, now: Cycle) -> Cycle {
        if self.flow.used[peer] & WANTED == 0 {
            return now;
        }
        let mut arrivals =
            self.flow.returning.iter().rev().filter(|credit| credit.peer() == peer).map(|credit| credit.arrival());
        if self.flow.sorted { arrivals.next() } else { arrivals.min() }.unwrap_or(NEVER)
    }

    /// Sends to a peer that has room, no sooner than `earliest`. Returns the cycle of departure.
    #[inline(always)]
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
        outbox.post(envelope, run.within_window, time);
        start >> FRACTION_BITS
    }

    /// Notes a credit on its way to a component last woken at `woken`, and returns its cycle if it is waited for.
    #[inline(always)]
    pub fn deliver(&mut self, credit: &Credit, woken: Cycle) -> Cycle {
        let flow = &mut self.flow;
        if flow.returning.len() == flow.returning.capacity() {
            flow.make_room(woken);
        }
        flow.returning.push(Returning(credit.arrival << 16 | u64::from(credit.peer)));
        flow.sorted = false;
        if flow.wanted > 0 && flow.used[usize::from(credit.peer)] & WANTED != 0 { credit.arrival } else { NEVER }
    }

    /// When the first credit arrives that a component, last woken at `woken`, still waits for.
    #[inline(always)]
    pub fn next_wake(&mut self, woken: Cycle) -> Cycle {
        match self.flow.awaited {
            // It came while the component worked on, which may not have looked again.
            awaited if awaited > woken => awaited,
            _ if self.flow.wanted == 0 => NEVER,
            _ => self.first_wanted_return(woken),
        }
    }

    fn first_wanted_return(&mut self, woken: Cycle) -> Cycle {
        let flow = &mut self.flow;
        flow.collect(woken);
        let first = flow.returning.iter().rfind(|credit| flow.wanted > 0 && flow.used[credit.peer()] & WANTED != 0);
        first.map_or(NEVER, |credit| credit.arrival())
    }

    /// Starts to fetch its credits.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(&self.flow.used[..], PREFETCHED_BYTES);
        prefetch(&self.flow.returning[..], PREFETCHED_BYTES);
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
