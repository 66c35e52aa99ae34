//! One thread's islands, and its share of a window.

use super::host::Sample;
use super::island::{Failure, Island};
use crate::Time;
use crate::context::Signals;
use crate::port::{Mail, Outbox, Place};
use std::time::{Duration, Instant};

/// A stretch of time that islands run through apart.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub end: Time,
    /// The time of cycle 0.
    pub origin: Time,
    /// Whether to measure each island's host time.
    pub timed: bool,
}

/// What a worker tells the conductor after a window.
pub(super) struct Summary {
    /// Nothing that it knows of happens before this.
    pub next_event: Time,
    pub ran: bool,
    pub failure: Option<Failure>,
    pub sample: Sample,
}

impl Default for Summary {
    fn default() -> Summary {
        Summary { next_event: Time::NEVER, ran: false, failure: None, sample: Sample::default() }
    }
}

/// When each of a worker's islands is due. Those that wait for mail aren't even looked at.
struct Schedule {
    due: Vec<Time>,
    /// A bit for each island that is ever due.
    armed: Vec<u64>,
}

impl Schedule {
    #[inline]
    fn set(&mut self, island: usize, time: Time) {
        self.due[island] = time;
        let word = &mut self.armed[island / 64];
        *word = *word & !(1 << (island % 64)) | u64::from(time != Time::NEVER) << (island % 64);
    }

    #[inline]
    fn lower(&mut self, island: usize, time: Option<Time>) {
        if let Some(time) = time {
            self.due[island] = self.due[island].min(time);
            self.armed[island / 64] |= 1 << (island % 64);
        }
    }
}

#[repr(align(128))]
pub(super) struct Worker {
    pub summary: Summary,
    pub signals: Signals,
    /// Islands that it took from a busier worker for one window.
    #[expect(clippy::vec_box, reason = "islands move between workers by pointer")]
    pub borrowed: Vec<Box<Island>>,
    pub busy: Duration,
    pub outbox: Outbox,
    /// By id; `None` for other workers' islands.
    pub islands: Vec<Option<Box<Island>>>,
    /// The islands with an event in this window.
    pub ready: Vec<u32>,
    schedule: Schedule,
}

impl Worker {
    pub fn new(islands: usize, workers: usize) -> Worker {
        Worker {
            summary: Summary::default(),
            signals: Signals::default(),
            borrowed: Vec::new(),
            busy: Duration::ZERO,
            outbox: Outbox { bags: (0..=workers).map(|_| Mail::default()).collect(), ..Outbox::default() },
            islands: (0..islands).map(|_| None).collect(),
            ready: Vec::new(),
            schedule: Schedule { due: vec![Time::NEVER; islands], armed: vec![0; islands.div_ceil(64)] },
        }
    }

    #[inline]
    pub fn adopt(&mut self, mut island: Box<Island>) {
        let id = island.id as usize;
        self.schedule.set(id, island.due());
        self.islands[id] = Some(island);
    }

    #[inline]
    pub fn release(&mut self, island: usize) -> Box<Island> {
        self.schedule.set(island, Time::NEVER);
        self.islands[island].take().expect("the island is with its worker")
    }

    /// Lets `change` wake a member of one of its islands.
    #[inline]
    pub fn wake(&mut self, place: Place, change: impl FnOnce(&mut Island) -> Option<Time>) {
        let island = self.islands[place.island as usize].as_mut().expect("the island is with its worker");
        self.schedule.lower(place.island as usize, change(island));
    }

    /// Empties `mail` into the queues of its components.
    pub fn deliver(&mut self, mail: &mut Mail) {
        for envelope in &mail.messages {
            let place = self.outbox.places[envelope.to.node()];
            self.wake(place, |island| island.deliver_message(place.member, envelope));
        }
        for credit in &mail.credits {
            let place = self.outbox.places[credit.to.node()];
            self.wake(place, |island| island.deliver_credit(place.member, credit));
        }
        mail.messages.clear();
        mail.credits.clear();
    }

    /// Delivers what it sent to itself, as worker number `index`.
    pub fn deliver_own_mail(&mut self, index: usize) {
        if !self.outbox.bags[index].is_empty() {
            let mut mail = std::mem::take(&mut self.outbox.bags[index]);
            self.deliver(&mut mail);
            self.outbox.bags[index] = mail;
        }
    }

    /// Lists the islands that are `ready`.
    pub fn begin(&mut self, window: Window) {
        self.outbox.earliest = Time::NEVER;
        self.ready.clear();
        let mut later = Time::NEVER;
        for (word, &bits) in self.schedule.armed.iter().enumerate() {
            let mut bits = bits;
            while bits != 0 {
                let island = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                match self.schedule.due[island] {
                    due if due < window.end => self.ready.push(island as u32),
                    due => later = later.min(due),
                }
            }
        }
        self.summary.next_event = later;
    }

    /// Runs one island, its own or another's, through the window.
    #[inline]
    pub fn run(&mut self, island: &mut Island, window: Window) {
        let start = window.timed.then(Instant::now);
        if let Err(failure) = island.run(window.end, window.origin, &mut self.outbox, &mut self.signals) {
            self.summary.fail(failure);
        }
        if let Some(start) = start {
            let nanoseconds = start.elapsed().as_nanos() as u64;
            island.load += nanoseconds;
            self.summary.sample.add(Sample { work: nanoseconds, longest: nanoseconds });
        }
        self.summary.ran = true;
        self.summary.next_event = self.summary.next_event.min(island.due()).min(self.outbox.earliest);
    }

    /// Runs a whole window as the only worker.
    pub fn run_alone(&mut self, window: Window) {
        self.deliver_own_mail(0);
        self.begin(window);
        for position in 0..self.ready.len() {
            let mut island = self.release(self.ready[position] as usize);
            self.run(&mut island, window);
            self.adopt(island);
        }
    }
}

impl Summary {
    #[cold]
    pub fn fail(&mut self, failure: Failure) {
        if self.failure.as_ref().is_none_or(|first| (failure.time, failure.node) < (first.time, first.node)) {
            self.failure = Some(failure);
        }
    }
}
