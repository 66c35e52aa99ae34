//! One thread's islands, and its share of a window.

use super::host::Sample;
use super::island::{Failure, Island};
use super::post::Post;
use crate::context::Signals;
use crate::port::{Mail, Outbox, Place, Stride};
use crate::prefetch::prefetch;
use crate::{Cycle, Time};
use std::time::{Duration, Instant};

/// So few stay in the host's cache from one window to the next, and need no prefetching.
const FEW_ISLANDS: usize = 8;

/// A stretch of time that islands run through apart.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub end: Time,
    /// The islands that run.
    pub stride: Stride,
    /// The time of cycle 0.
    pub origin: Time,
    /// Whether to measure each island's host time.
    pub timed: bool,
}

/// What a worker tells the conductor after a window.
pub(super) struct Summary {
    /// For each stride, the first event that this window has shown.
    pub next_events: [Time; 2],
    pub ran: bool,
    pub failure: Option<Failure>,
    pub sample: Sample,
}

impl Default for Summary {
    fn default() -> Summary {
        Summary { next_events: [Time::NEVER; 2], ran: false, failure: None, sample: Sample::default() }
    }
}

/// When each of a worker's islands is due. Those that wait for mail aren't even looked at.
struct Schedule {
    due: Vec<Time>,
    /// A bit for each island that is ever due.
    armed: Vec<u64>,
    /// A bit for each island whose stride is double.
    doubles: Vec<u64>,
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
    /// The islands with mail or an event in this window.
    pub ready: Vec<u32>,
    /// For each island, whether it has run here since the crew last asked.
    pub has_run: Vec<bool>,
    /// For each stride, the order turns round with every window: the islands that ran last are still in the host's cache.
    is_reversed: [bool; 2],
    schedule: Schedule,
    /// Room to sort mail in.
    keys: Vec<u64>,
}

impl Worker {
    pub fn new(strides: &[Stride], workers: usize) -> Worker {
        let islands = strides.len();
        let bits = |word: &[Stride]| word.iter().rev().fold(0, |bits, &stride| bits << 1 | stride as u64);
        let doubles = strides.chunks(64).map(bits).collect();
        Worker {
            summary: Summary::default(),
            signals: Signals::default(),
            borrowed: Vec::new(),
            busy: Duration::ZERO,
            outbox: Outbox {
                bags: (0..=workers * Stride::ALL.len()).map(|_| Mail::default()).collect(),
                ..Outbox::default()
            },
            islands: (0..islands).map(|_| None).collect(),
            ready: Vec::new(),
            has_run: vec![false; islands],
            is_reversed: [false; 2],
            keys: Vec::new(),
            schedule: Schedule { due: vec![Time::NEVER; islands], armed: vec![0; islands.div_ceil(64)], doubles },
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

    /// Wakes a member of one of its islands no later than `cycle`.
    pub fn wake(&mut self, place: Place, cycle: Cycle) {
        let island = self.islands[place.island as usize].as_mut().expect("the island is with its worker");
        self.schedule.lower(place.island as usize, island.wake(place.member, cycle));
    }

    /// Moves what it has sent to its own islands into its `post`. It is the worker at `index`.
    pub fn post_own_mail(&mut self, post: &mut Post, index: usize) {
        Stride::ALL.into_iter().for_each(|stride| post.receive(stride, &mut self.outbox.bags[stride.bag(index)]));
    }

    /// Delivers all of `post` at once, between windows.
    pub fn deliver(&mut self, post: &mut Post) {
        for stride in Stride::ALL {
            let mut addressed: Vec<u32> = post.sort(stride, &self.outbox.places).collect();
            addressed.sort_unstable();
            addressed.dedup();
            for island in addressed {
                let mut island = self.release(island as usize);
                post.deliver(&mut island, &self.outbox.places, &mut self.keys);
                self.adopt(island);
            }
        }
    }

    /// Lists the islands that are `ready`: those that are due, and those with mail in `post`.
    pub fn begin(&mut self, window: Window, post: &mut Post) {
        post.sort(window.stride, &self.outbox.places)
            .for_each(|island| self.schedule.lower(island as usize, Some(Time::ZERO)));
        self.outbox.earliest = [Time::NEVER; 2];
        self.ready.clear();
        let mut later = Time::NEVER;
        for (word, (armed, &doubles)) in self.schedule.armed.iter().zip(&self.schedule.doubles).enumerate() {
            let mut bits = armed & if window.stride == Stride::Double { doubles } else { !doubles };
            while bits != 0 {
                let island = word * 64 + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                match self.schedule.due[island] {
                    due if due < window.end => self.ready.push(island as u32),
                    due => later = later.min(due),
                }
            }
        }
        self.summary.next_events[window.stride as usize] = later;
        let is_reversed = &mut self.is_reversed[window.stride as usize];
        *is_reversed = !*is_reversed;
        if *is_reversed {
            self.ready.reverse();
        }
    }

    /// Gives one island, its own or another's, its share of `post`, and runs it through the window.
    #[inline]
    pub fn run(&mut self, island: &mut Island, post: &Post, window: Window) {
        let start = window.timed.then(Instant::now);
        post.deliver(island, &self.outbox.places, &mut self.keys);
        if island.due() < window.end {
            (self.summary.ran, self.has_run[island.id as usize]) = (true, true);
            if let Err(failure) = island.run(window.end, window.origin, &mut self.outbox, &mut self.signals) {
                self.summary.fail(failure);
            }
        }
        if let Some(start) = start {
            let nanoseconds = start.elapsed().as_nanos() as u64;
            island.load += nanoseconds;
            self.summary.sample.add(Sample { work: nanoseconds, longest: nanoseconds });
        }
        let mut events = self.outbox.earliest;
        events[window.stride as usize] = events[window.stride as usize].min(island.due());
        self.summary.expect(events);
    }

    /// Runs its own islands as `next` gives them. Meanwhile the next three are fetched from the host's memory, each
    /// one pointer deeper than the one behind it.
    #[inline]
    pub fn run_all(&mut self, post: &Post, window: Window, mut next: impl FnMut(&mut Self) -> Option<Box<Island>>) {
        let mut line: [Option<Box<Island>>; 3] = [None, None, None];
        loop {
            let [first, second, third] = line;
            line = [second, third, next(self)];
            if let Some(island) = &line[2] {
                prefetch(&**island, usize::MAX);
            }
            if let Some(island) = &line[1] {
                island.prefetch_state();
                post.prefetch_index(island.id);
            }
            if let Some(island) = &line[0] {
                island.prefetch_queues();
                post.prefetch_messages(island.id);
            }
            if let Some(mut island) = first {
                self.run(&mut island, post, window);
                self.adopt(island);
            } else if line.iter().all(Option::is_none) {
                return;
            }
        }
    }

    /// Runs a whole window as the only worker.
    pub fn run_alone(&mut self, window: Window, post: &mut Post) {
        self.post_own_mail(post, 0);
        self.begin(window, post);
        if self.ready.len() <= FEW_ISLANDS {
            while let Some(id) = self.ready.pop() {
                let mut island = self.release(id as usize);
                self.run(&mut island, post, window);
                self.adopt(island);
            }
        } else {
            self.run_all(post, window, |worker| worker.ready.pop().map(|id| worker.release(id as usize)));
        }
    }
}

impl Summary {
    /// Takes note of an event of each stride.
    #[inline]
    pub fn expect(&mut self, events: [Time; 2]) {
        self.next_events = [0, 1].map(|stride| self.next_events[stride].min(events[stride]));
    }

    #[cold]
    pub fn fail(&mut self, failure: Failure) {
        if self.failure.as_ref().is_none_or(|first| (failure.time, failure.node) < (first.time, first.node)) {
            self.failure = Some(failure);
        }
    }
}
